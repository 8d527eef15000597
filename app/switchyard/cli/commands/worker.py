"""`switchyard work`."""

from typing import Annotated

import typer

from switchyard.cli.connection import LONG_RETRY_TIMEOUT_SECONDS, open_client


def work(
    queue: Annotated[str, typer.Argument(metavar="QUEUE", help="The task queue to claim from.")],
    command: Annotated[
        list[str], typer.Argument(metavar="-- COMMAND...", help="The program, and its arguments.")
    ],
    concurrency: Annotated[
        int, typer.Option("--concurrency", "-c", min=1, max=1000, metavar="N", help="Maximum parallel tasks.")
    ] = 1,
    lease: Annotated[
        int,
        typer.Option(
            min=1, metavar="SECONDS", help="Delay before tasks are redelivered if this worker dies."
        ),
    ] = 30,
) -> None:
    """Run a program as a worker for a task queue.

    The program runs once per task, with the input as JSON on standard input. Its standard output is the result:
    JSON, or else text. A non-zero exit code fails the attempt, and 65 also prevents a retry. If the task is
    cancelled, the program gets SIGTERM, and SIGKILL 5 seconds later.

    Ctrl-C or SIGTERM lets running tasks finish. A second signal aborts them, for redelivery to another worker.
    """
    from switchyard.cli.subprocess_worker import SubprocessTaskHandler, run_worker_until_signal

    handler = SubprocessTaskHandler(command)
    with open_client(LONG_RETRY_TIMEOUT_SECONDS) as client:
        run_worker_until_signal(client, queue, handler, concurrency, lease)
