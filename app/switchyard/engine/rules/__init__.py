"""The rules that apply outside a turn, as pure functions. Both the service and the simulation call them.

A caller reads the arguments from its storage, and writes the result to it. A rule rejects a request by
raising a `RequestError`. `tests/conformance` runs the same cases against both callers.
"""
