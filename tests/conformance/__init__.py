"""Runs the same cases for each rule in `engine/rules` against the simulation and a real server."""
