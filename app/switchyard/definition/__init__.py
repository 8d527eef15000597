"""The workflow definition language: parsing, validation and compilation to a graph."""
