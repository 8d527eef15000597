"""Runs `switchyard` as a subprocess."""

import json
import os
import pty
import subprocess
import tempfile
from contextlib import ExitStack, suppress
from typing import NamedTuple

from tests.support.fork_server import ForkedProcess
from tests.support.service import SWITCHYARD
from tests.support.waiting import TIMEOUT_SECONDS, wait_until


def get_clean_environment():
    excluded_prefixes = ("SWITCHYARD_", "PYTHON", "FORCE_COLOR", "NO_COLOR", "TTY_", "COLUMNS", "VIRTUAL_ENV")
    return {name: value for name, value in os.environ.items() if not name.startswith(excluded_prefixes)}


class CommandResult(NamedTuple):
    exit_code: int
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout)


class RunningCommand:
    def __init__(self, process, stdout_file, stderr_file):
        self.process, self._stdout_file, self._stderr_file = process, stdout_file, stderr_file

    @property
    def stderr(self):
        return _read_text(self._stderr_file)

    def wait_for_stderr(self, text):
        wait_until(lambda: text in self.stderr or self.process.poll() is not None, repr(text))
        assert text in self.stderr

    def wait_for_exit(self, code=0):
        result = CommandResult(self.process.wait(TIMEOUT_SECONDS), _read_text(self._stdout_file), self.stderr)
        assert result.exit_code == code, result
        assert "Traceback" not in result.stderr
        return result


class Terminal(ExitStack):
    def __init__(self, directory, program=SWITCHYARD, **settings):
        super().__init__()
        self.directory, self.program, self.environment = directory, program, get_clean_environment()
        self.configure(**settings)

    def configure(self, **settings):
        """Set SWITCHYARD_* variables, named without the prefix. None is equivalent to unset."""
        self.environment |= {
            f"SWITCHYARD_{name.upper()}": str(value or "") for name, value in settings.items()
        }

    def write_file(self, name, content):
        path = self.directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content, indent=1))
        return name

    def start(self, *arguments, stdin=""):
        """With `stdin=None`, standard input is a pipe that the test writes to later."""
        stdin_file, stdout_file, stderr_file = [
            self.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            for _ in range(3)
        ]
        os.pwrite(stdin_file.fileno(), (stdin or "").encode(), 0)
        return RunningCommand(
            self._spawn_process(
                arguments, subprocess.PIPE if stdin is None else stdin_file, stdout_file, stderr_file
            ),
            stdout_file,
            stderr_file,
        )

    def __call__(self, *arguments, code=0, stdin=""):
        return self.start(*arguments, stdin=stdin).wait_for_exit(code)

    def run_expecting_error(self, *arguments, stdin=""):
        """Run a command that must fail with a single line on standard error, and return that line."""
        result = self(*arguments, code=1, stdin=stdin)
        assert not result.stdout
        [line] = result.stderr.splitlines()
        return line

    def run_in_pty(self, *arguments):
        """Run a command in a pseudo-terminal, and return its raw output."""
        master_fd, slave_fd = pty.openpty()
        self.environment |= {"TERM": "xterm-256color", "COLUMNS": "200"}
        process = self._spawn_process(arguments, subprocess.DEVNULL, slave_fd, slave_fd)
        os.close(slave_fd)
        output = b""
        with suppress(OSError):  # Linux raises EIO when the other end closes.
            while chunk := os.read(master_fd, 65536):
                output += chunk
        os.close(master_fd)
        process.wait(TIMEOUT_SECONDS)
        return output.decode()

    def _spawn_process(self, arguments, stdin, stdout, stderr):
        # Only files can be passed to a forked process, and only the development install can be forked.
        can_fork = self.program == SWITCHYARD and not isinstance(stdin, int)
        process = (ForkedProcess if can_fork else subprocess.Popen)(
            [self.program, *arguments],
            cwd=self.directory,
            env=self.environment,
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
        )
        self.callback(_terminate_process, process)
        return process


def _terminate_process(process):
    process.terminate()
    try:
        process.wait(TIMEOUT_SECONDS)
    finally:
        process.kill()


def _read_text(file):
    return os.pread(file.fileno(), 2**28, 0).decode(errors="replace")
