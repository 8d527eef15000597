"""The node types that perform I/O, one package each, and the executor that runs their attempts."""
