"""Commands that start and follow an execution: `run` and `watch`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Final

import typer

from switchyard.cli.arguments import (
    AsJson,
    ExecutionId,
    IdempotencyKey,
    create_json_option,
    parse_labels,
    read_json_argument,
)
from switchyard.cli.connection import (
    EXECUTION_NOT_FOUND_HINT,
    LONG_RETRY_TIMEOUT_SECONDS,
    WORKFLOW_NOT_FOUND_HINT,
    open_client,
)
from switchyard.values.command_error import CommandError

if TYPE_CHECKING:
    from switchyard.client import Client, Execution

_SIGINT_EXIT_CODE: Final = 130

Stages = Annotated[bool, typer.Option("--stages", help="Print every stage of every node.")]


def run(
    workflow: Annotated[
        str,
        typer.Argument(
            metavar="FILE-OR-KEY", help="A definition, which is published first, or a workflow's key."
        ),
    ],
    input: Annotated[str, create_json_option("--input", "-i", description="The input")] = "{}",
    label: Annotated[
        list[str] | None, typer.Option("--label", "-l", metavar="NAME:VALUE", help="Add a label. Repeatable.")
    ] = None,
    version: Annotated[
        int | None, typer.Option(metavar="N", help="Run this version, not the current one.")
    ] = None,
    idempotency_key: IdempotencyKey = None,
    detach: Annotated[
        bool, typer.Option("--detach", "-d", help="Print the execution's id, and do not wait.")
    ] = False,
    stages: Stages = False,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print the whole execution, not just its output.")
    ] = False,
) -> None:
    """Start a workflow, follow it, and print its output.

    Progress and open waits go to standard error, and the output, as JSON, to standard output. Exits with 0 only if
    the execution completed. Ctrl-C does not cancel the execution.
    """
    from switchyard.cli.output.terminal import print_json, print_stderr, print_stdout

    input_value = read_json_argument(input, "--input")
    labels = parse_labels(label)
    sources = []
    if "/" in workflow or workflow.lower().endswith((".yaml", ".yml", ".json")):
        from switchyard.cli.publishing import load_definition_files, publish_definition_files

        if version is not None:
            raise CommandError("--version requires a workflow key, not a file.")
        sources = load_definition_files([Path(workflow)])
    with open_client(
        LONG_RETRY_TIMEOUT_SECONDS, not_found_hint="" if version else WORKFLOW_NOT_FOUND_HINT
    ) as client:
        if sources:
            [(published, _)] = publish_definition_files(client, sources)
            # Pin the version, in case another one is published concurrently.
            workflow, version = published.key, published.version
        execution = client.start(
            workflow, input_value, labels=labels, version=version, idempotency_key=idempotency_key
        )
        if not detach:
            print_stderr((workflow, "bold"), f" v{execution.version}  ", (execution.id, "dim"))
            if execution.pruned:
                print_stderr(
                    f"It ended as {execution.status} and has been pruned, so its output and error are gone."
                )
            else:
                execution = _follow_until_interrupted(client, execution.id, stages)
    if as_json:
        print_json(execution)
    elif detach:
        print_stdout(execution.id)
    elif execution.status == "completed" and not execution.pruned:
        print_json(execution.output)
    raise typer.Exit(0 if detach or execution.status == "completed" else 1)


def watch(id: ExecutionId, stages: Stages = False, as_json: AsJson = False) -> None:
    """Follow an execution until it ends.

    With --json, prints one event per line. Exits with 0 only if the execution completed.
    """
    from switchyard.cli.output.terminal import print_json, print_stderr

    with open_client(LONG_RETRY_TIMEOUT_SECONDS, not_found_hint=EXECUTION_NOT_FOUND_HINT) as client:
        if as_json:
            for event in client.stream(id):
                print_json(event, indent=0)
            execution = client.get(id)
        else:
            execution = client.get(id)
            print_stderr((execution.workflow, "bold"), f" v{execution.version}  ", (execution.id, "dim"))
            execution = _follow_until_interrupted(client, id, stages)
    raise typer.Exit(0 if execution.status == "completed" else 1)


def _follow_until_interrupted(client: "Client", id: str, show_stages: bool) -> "Execution":
    from switchyard.cli.output.progress import follow_execution
    from switchyard.cli.output.terminal import print_stderr

    try:
        return follow_execution(client, id, show_stages)
    except KeyboardInterrupt:
        print_stderr(f"The execution is still running. To cancel it: switchyard cancel {id}")
        raise typer.Exit(_SIGINT_EXIT_CODE) from None
