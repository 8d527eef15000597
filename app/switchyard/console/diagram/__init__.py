"""Workflow diagrams: the model, its layout, and an overlay of an execution's node runs."""
