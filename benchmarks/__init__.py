"""Benchmarks of the real service. Run each from the project root, as in `python -m benchmarks.loops`."""
