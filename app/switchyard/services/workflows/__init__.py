"""Use cases that publish and configure workflows."""
