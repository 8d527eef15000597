"""Commands, grouped by subject. Heavy modules are imported inside each command to keep startup fast."""
