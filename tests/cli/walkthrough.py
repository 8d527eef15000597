"""Runs the shell sessions in a documentation page.

A fenced block that begins with a comment such as `# hello.yaml` is saved under that name. In a `console`
block, each `$` line is run in a shell, and must print the lines below it, where `…` stands for any text.
"""

import re
from pathlib import Path

from tests.cli.terminal import Terminal
from tests.support.service import SWITCHYARD

DOCS = Path(__file__).parents[2] / "docs"

# These run in the background.
_LONG_RUNNING_COMMANDS = ("switchyard serve", "switchyard work ", "python worker.py")
# Each command runs in a new shell, so variables are persisted in a file.
_PERSIST_VARIABLES_PREFIX = "set -a; touch .shell; . ./.shell; trap 'export -p >.shell' EXIT; "


class DocsRunner(Terminal):
    def __init__(self, directory, **settings):
        super().__init__(directory, "sh", **settings)
        self.environment["PATH"] = f"{Path(SWITCHYARD).parent}:{self.environment['PATH']}"

    def run_page(self, page):
        """Run the commands in `page`, and return their count."""
        command_count = 0
        for language, block in re.findall(r"^```(\w+)\n(.*?)^```$", (DOCS / page).read_text(), re.M | re.S):
            if name := re.match(r"# ([\w/-]+\.\w+)\n", block):
                self.write_file(name[1], block)
            elif language == "console":
                for command, expected_output in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block, re.M):
                    self._run_command(command, expected_output.splitlines())
                    command_count += 1
        return command_count

    def _run_command(self, command, expected_output):
        if command.startswith(_LONG_RUNNING_COMMANDS):
            # The only deviation from the page: the default port may be in use.
            port = " --port 0" if command == "switchyard serve" else ""
            self.start("-c", f"exec {command}{port} >&2").wait_for_stderr(
                expected_output[0].partition("…")[0]
            )
            return
        expects_failure = bool(expected_output) and expected_output[-1].startswith("✗")
        output = self(
            "-c", f"{_PERSIST_VARIABLES_PREFIX}exec 2>&1; {command}", code=int(expects_failure)
        ).stdout
        pattern = "".join(map(_build_line_pattern, expected_output))
        assert re.fullmatch(pattern, output), f"$ {command}\n{output}"


def _build_line_pattern(line):
    """Return a regex for `line`. A lone `…` matches any lines, and column widths are ignored."""
    if line == "…":
        return r"(?:.*\n)*"
    return ".*".join(" +".join(map(re.escape, re.split(" +", part))) for part in line.split("…")) + " *\n"
