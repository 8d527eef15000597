"""`switchyard emit`."""

from typing import Annotated

import typer

from switchyard.cli.arguments import AsJson, IdempotencyKey, create_json_option, read_json_argument
from switchyard.cli.connection import open_client


def emit(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The event's name.")],
    key: Annotated[str, typer.Argument(metavar="KEY", help="The correlation key, such as an order number.")],
    payload: Annotated[str, create_json_option(description="The payload")] = "null",
    idempotency_key: IdempotencyKey = None,
    as_json: AsJson = False,
) -> None:
    """Send an event to the waits that are subscribed to it.

    If there is none, the event is buffered for 24 hours and delivered to the first that opens.
    """
    from switchyard.cli.output.terminal import print_result

    value = read_json_argument(payload, "--payload")
    with open_client() as client:
        client.emit(name, key, value, idempotency_key=idempotency_key)
    print_result({"accepted": True}, as_json, f"Sent {name} for {key}")
