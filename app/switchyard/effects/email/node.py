"""The `email` node."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from switchyard.nodes.base import Context, FieldMarker, NodeConfig, Text, node_type
from switchyard.nodes.outcomes import EffectRequest

Addresses = Annotated[
    list[str],
    BeforeValidator(
        lambda value: [] if value is None else [value] if isinstance(value, str) else value,
        json_schema_input_type=str | list[str],
    ),
]


class EmailConfig(NodeConfig):
    at_least_one_of = ("text", "html")

    to: Addresses = Field(min_length=1, description="An address, or a list of them.")
    cc: Addresses = Field([], description="An address, or a list of them.")
    sender: str | None = Field(None, alias="from", description="Default: `SWITCHYARD_SMTP_FROM`.")
    subject: Text = Field(description="One line.")
    text: Text | None = Field(None, description="The message as plain text.")
    html: Annotated[str | None, FieldMarker.HTML] = Field(
        None, description="The message as HTML. Interpolated values are escaped."
    )


@node_type(
    "email", EmailConfig, ports=("success", "timeout"), supports_retry=True, is_outbound=True, icon="mail"
)
def email(config: EmailConfig, context: Context) -> EffectRequest:
    """Sends an email. Its output is the `message_id`."""
    return EffectRequest("email", "", context.deferred_config)
