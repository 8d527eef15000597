"""The composition root: builds and runs the service for `switchyard serve`."""
