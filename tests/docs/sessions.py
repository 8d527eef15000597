"""Runs the `console` blocks of a page in one shell, and checks each command's output and exit code."""

import os
import re
import subprocess
from typing import NamedTuple

from tests.docs.pages import list_code_blocks
from tests.support.service import ADMIN_KEY, SWITCHYARD
from tests.support.waiting import TIMEOUT_SECONDS

_END = "--- exit code"
# The commands that demonstrate a failure, by page name and command. Every other command must exit with 0.
_NONZERO_EXIT_CODES = {
    ("approvals.md", "switchyard watch $id"): 1,
    ("definitions.md", "switchyard validate faulty.yaml"): 1,
    ("api-keys.md", "SWITCHYARD_KEY=$key switchyard queue pause"): 1,
    ("retrying-cancelling-pausing.md", """switchyard run greeting.yaml --input '{"name": "reader"}'"""): 1,
    ("subflows.md", "switchyard run backup"): 1,
    ("compensation.md", "switchyard run release.yaml"): 1,
}


class Step(NamedTuple):
    command: str
    # An excerpt of its output in whole words, with any whitespace between them. … matches any text.
    expected_output: str
    expected_exit_code: int = 0

    def check(self, output, exit_code):
        is_match = re.search(_build_output_pattern(self.expected_output), output, re.DOTALL)
        message = (
            f"$ {self.command}\nexpected exit code {self.expected_exit_code} and:\n{self.expected_output}\n"
            f"got exit code {exit_code} and:\n{output}"
        )
        assert int(exit_code) == self.expected_exit_code, message
        assert is_match, message


def parse_steps(page):
    session = "".join(list_code_blocks(page, "console"))
    return [
        Step(command, expected_output, _NONZERO_EXIT_CODES.get((page.name, command), 0))
        for command, expected_output in re.findall(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", session, re.M)
    ]


def run_page_session(page, directory, service):
    steps = parse_steps(page)
    output = run_in_shell(
        "".join(f'{step.command}\necho "{_END} $?"\n' for step in steps), directory, service
    )
    for step, outcome in zip(steps, re.findall(rf"(.*?){_END} (\d+)\n", output, re.DOTALL), strict=True):
        step.check(*outcome)


def run_in_shell(lines, directory, service):
    """Return the output of `lines`, in a shell that is configured for `service`."""
    environment = os.environ | {
        "PATH": f"{SWITCHYARD.parent}{os.pathsep}{os.environ['PATH']}",
        "SWITCHYARD_URL": service.url,
        "SWITCHYARD_KEY": ADMIN_KEY,
    }
    return run_bash(lines, directory, environment)


def run_bash(lines, directory, environment):
    result = subprocess.run(
        ["bash", "-c", lines],
        cwd=directory,
        env=environment | {"no_proxy": "127.0.0.1"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=TIMEOUT_SECONDS * 2,
    )
    assert result.returncode == 0, result.stdout
    return result.stdout


def _build_output_pattern(expected_output):
    """Return a regex for `expected_output`. A word matches part of a longer one only where it adjoins `…`."""
    token_patterns = []
    for token in re.findall(r"[\w…]+|\S", expected_output):
        pattern = ".*".join(map(re.escape, token.split("…")))
        prefix = r"\b" if re.match(r"\w", token[0]) else ""
        suffix = r"\b" if re.match(r"\w", token[-1]) else ""
        token_patterns.append(prefix + pattern + suffix)
    return r"\s*".join(token_patterns)
