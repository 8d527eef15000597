"""The pure workflow engine. A `Turn` advances one execution and performs no I/O.

Its input is messages, its output is history entries and commands, and all state between turns is in the
snapshot. A turn is a sequence of steps, and each step does all its reads before any write. A read can
therefore raise to request a stored value from the caller, and the step is then safe to rerun.
"""
