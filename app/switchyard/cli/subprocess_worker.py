"""A worker that runs a subprocess for each task of a queue."""

import logging
import os
import shutil
import signal
import subprocess
import tempfile
import threading
import time
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import IO, Final

import msgspec

from switchyard.cli.output.terminal import get_status_icon, print_stderr
from switchyard.client import Client, TaskError, Worker, current_task, task_cancelled
from switchyard.values.command_error import CommandError
from switchyard.values.formatting import format_duration
from switchyard.values.json import Json, decode_untrusted, encode

_TERMINATION_GRACE_SECONDS: Final = 5
_CANCEL_POLL_INTERVAL_SECONDS: Final = 0.1
# The highest payload limit that a server can be configured with.
_MAX_OUTPUT_BYTES: Final = 2**26
# The tail of standard error becomes the failure message.
_STDERR_TAIL_LINES: Final = 5
_MAX_LINE_BYTES: Final = 4096
_MAX_REASON_CHARS: Final = 1000


class SubprocessTaskHandler:
    def __init__(self, command: list[str]) -> None:
        if not (path := shutil.which(command[0])):
            raise CommandError(f"Cannot run {command[0]!r}. Check that it exists and is executable.")
        if _is_script_with_crlf(path):
            raise CommandError(f"Cannot run {command[0]!r}: its #! line ends in CRLF. Save it with LF.")
        self.command = command

    def __call__(self, input: Json) -> Json:
        task, started_at = current_task(), time.monotonic()
        name = f"{task.node} of {task.execution_id}"
        try:
            output = self._run_process(input)
        except TaskError as error:
            print_stderr(
                get_status_icon("cancelled" if task_cancelled() else "failed"), name, (f"  {error}", "dim")
            )
            raise
        print_stderr(
            get_status_icon("completed"), name, (f"  {format_duration(time.monotonic() - started_at)}", "dim")
        )
        return output

    def _run_process(self, input: Json) -> Json:
        # Files rather than pipes, so that the program's read and write order cannot cause a deadlock.
        with tempfile.TemporaryFile() as stdin, tempfile.TemporaryFile() as stdout:
            stdin.write(encode(input) + b"\n")
            stdin.seek(0)
            process = self._start_process(stdin, stdout)
            stderr_tail: deque[str] = deque(maxlen=_STDERR_TAIL_LINES)
            stderr_thread = threading.Thread(
                target=_forward_stderr, args=(process.stderr, stderr_tail), daemon=True
            )
            stderr_thread.start()
            has_exited = _wait_for_exit(process, stdout)
            _terminate_process_group(process)
            stderr_thread.join(_TERMINATION_GRACE_SECONDS)
            if os.fstat(stdout.fileno()).st_size > _MAX_OUTPUT_BYTES:
                raise TaskError(f"the program printed more than {_MAX_OUTPUT_BYTES:,} bytes", retryable=False)
            if not has_exited:
                raise TaskError("stopped")
            if exit_code := process.returncode:
                exit_description = (
                    f"exit code {exit_code}" if exit_code > 0 else f"killed by signal {-exit_code}"
                )
                reason = "\n".join(stderr_tail.copy())[-_MAX_REASON_CHARS:]
                raise TaskError(
                    f"{exit_description}: {reason}" if reason else exit_description,
                    retryable=exit_code != os.EX_DATAERR,
                )
            stdout.seek(0)
            return _parse_output(stdout.read(_MAX_OUTPUT_BYTES))

    def _start_process(self, stdin: IO[bytes], stdout: IO[bytes]) -> subprocess.Popen[bytes]:
        task = current_task()
        environment = os.environ | {
            "SWITCHYARD_TASK_ID": task.id,
            "SWITCHYARD_TASK_ATTEMPT": str(task.attempt),
            "SWITCHYARD_EXECUTION_ID": task.execution_id,
        }
        try:
            # A new session isolates it from Ctrl-C, and lets its whole process group be terminated.
            return subprocess.Popen(
                self.command,
                stdin=stdin,
                stdout=stdout,
                stderr=subprocess.PIPE,
                env=environment,
                start_new_session=True,
            )
        except OSError as error:
            raise TaskError(f"cannot run {self.command[0]}: {error.strerror}") from None


def run_worker_until_signal(
    client: Client, queue: str, handler: SubprocessTaskHandler, concurrency: int, lease_seconds: float
) -> None:
    worker = Worker(client, queue, handler, concurrency=concurrency, lease=lease_seconds)
    is_stopping = False

    def handle_signal(signal_number: int, _: object) -> None:
        nonlocal is_stopping
        worker.stop(abandon=is_stopping)
        if not is_stopping:
            with suppress(OSError):  # After SIGHUP there is no terminal.
                os.write(2, b"Finishing the running tasks. Press Ctrl-C again to abort them.\n")
        is_stopping = True

    for signal_number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(signal_number) != signal.SIG_IGN:  # `nohup` ignores SIGHUP.
            signal.signal(signal_number, handle_signal)
    log = logging.getLogger("switchyard.client")
    log.addHandler(_StderrLogHandler())
    log.setLevel(logging.INFO)
    worker.run()


class _StderrLogHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print_stderr((record.getMessage(), "yellow" if record.levelno > logging.INFO else "bold"))


def _is_script_with_crlf(path: str) -> bool:
    """Detect a CRLF shebang. The kernel reads the CR as part of the interpreter path, so exec would fail."""
    with suppress(OSError), Path(path).open("rb") as file:
        line = file.readline(_MAX_LINE_BYTES)
        return line.startswith(b"#!") and line.endswith(b"\r\n")
    return False


def _wait_for_exit(process: subprocess.Popen[bytes], stdout: IO[bytes]) -> bool:
    """Wait for `process` to exit. Return False if the task is cancelled or `stdout` exceeds its limit."""
    while not task_cancelled() and os.fstat(stdout.fileno()).st_size <= _MAX_OUTPUT_BYTES:
        with suppress(subprocess.TimeoutExpired):
            process.wait(_CANCEL_POLL_INTERVAL_SECONDS)
            return True
    return False


def _terminate_process_group(process: subprocess.Popen[bytes]) -> None:
    """Terminate `process` and its process group: SIGTERM, then SIGKILL after the grace period."""
    deadline = time.monotonic() + _TERMINATION_GRACE_SECONDS
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGTERM)
        while time.monotonic() < deadline:
            time.sleep(0.02)
            process.poll()
            os.killpg(process.pid, 0)
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def _forward_stderr(stderr: IO[bytes], stderr_tail: deque[str]) -> None:
    with stderr:
        while raw := stderr.readline(_MAX_LINE_BYTES):
            text = raw.decode(errors="replace").rstrip()
            stderr_tail.append(text)
            print_stderr("  ", text.expandtabs())


def _parse_output(stdout: bytes) -> Json:
    if not stdout.strip():
        return None
    try:
        return decode_untrusted(stdout)
    except (msgspec.MsgspecError, UnicodeError, RecursionError):
        pass
    try:
        return stdout.decode().removesuffix("\n")
    except UnicodeError:
        raise TaskError(
            "the program's output is not UTF-8; encode it, as with base64", retryable=False
        ) from None
