"""Types shared by all layers: JSON values, durations, timestamps, schemas and limits."""
