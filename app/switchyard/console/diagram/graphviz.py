"""Subprocess entry point: reads DOT from stdin and writes Graphviz's JSON layout to stdout.

Graphviz holds the GIL while it runs and cannot be interrupted. In a subprocess it blocks no request, and its
memory is not retained by the service.
"""

import sys

import pygraphviz  # type: ignore[import-untyped]

if __name__ == "__main__":
    sys.stdout.buffer.write(pygraphviz.AGraph(string=sys.stdin.read()).draw(format="json0", prog="dot"))
