"""Runs the `switchyard` entry point in a process that is forked with its modules already imported.

The imports take most of a short test's CPU time. Shell sessions and packaging tests run the installed program.
"""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from multiprocessing.connection import Connection, wait

from switchyard.cli.main import app

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["tests.support.preload"])
# `multiprocessing` reads an exit code once, in whichever thread polls or starts a process first.
_POLL_LOCK = threading.Lock()


class ForkedProcess:
    """The subset of `subprocess.Popen` that the tests use. Each stream is an open file."""

    def __init__(self, command, *, env, stdin, stdout, stderr, cwd=None):
        self.args = list(map(os.fsdecode, command))
        # A `Connection` is how `multiprocessing` passes a file descriptor to the child.
        streams = [Connection(os.dup(file.fileno())) for file in (stdin, stdout, stderr)]
        self._process = _CONTEXT.Process(target=_run_cli, args=(self.args, env, cwd, streams))
        with _POLL_LOCK:
            self._process.start()
        self.pid = self._process.pid
        for stream in streams:
            stream.close()

    @property
    def returncode(self):
        return self.poll()

    def poll(self):
        with _POLL_LOCK:
            return self._process.exitcode

    def wait(self, timeout=None):
        if self.poll() is None and not wait([self._process.sentinel], timeout):
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.poll()

    def send_signal(self, signal_number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, signal_number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


def _run_cli(command, environment, directory, streams):
    for descriptor, stream in enumerate(streams):
        os.dup2(stream.fileno(), descriptor)
        stream.close()
    sys.stdin = os.fdopen(0)
    os.environ.clear()
    os.environ.update(environment)
    if directory:
        os.chdir(directory)
    sys.argv = command
    app(prog_name="switchyard")
