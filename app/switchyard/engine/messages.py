"""The external inputs of an execution. Messages are queued in the inbox, so they are a stored format."""

from collections.abc import Callable
from typing import Final, TypeAlias

from msgspec import Raw, Struct, field

from switchyard.values.json import Json, create_decoder
from switchyard.values.redaction import Secret
from switchyard.values.secrecy import Secrecy
from switchyard.values.statuses import EndStatus

_NO_OUTPUT: Final = Raw()


class _Message(Struct, tag_field="kind", omit_defaults=True):
    pass


class Proceed(_Message, tag="proceed"):
    """Start or continue the execution."""


class WaitResolved(_Message, tag="answer"):
    """A wait was resolved by a callback, an event, a decision, an operator or a child execution."""

    wait: str
    status: EndStatus = "completed"
    # Empty when no value was given.
    output: Raw = _NO_OUTPUT
    # For a failure of the waiting node itself.
    code: str = ""
    message: str = ""
    redacted_message: str = ""
    details: Json = None
    # For a child that did not complete: its error, which propagates to the waiting node.
    error: Json = None
    retryable: bool = False
    retry_after: float = 0
    sensitive: Secrecy = 0
    # The secrets that occur in its output or error.
    secrets: tuple[Secret, ...] = ()
    # The call had been sent before, by a replica that lost its lease.
    is_resend: bool = False
    # True for a callback that arrived before its wait opened.
    is_early: bool = field(default=False, name="early")
    # Set if a user or an API key resolved it.
    actor: str | None = None
    action: str = "resume"

    def __post_init__(self) -> None:
        # Encoding omits only the default object itself. Any other empty `Raw` would produce invalid JSON.
        self.output = self.output or _NO_OUTPUT


class TimerFired(_Message, tag="due"):
    """A wait's deadline was reached."""

    wait: str


class RecordAction(_Message, tag="noted"):
    """An action that does not resolve a wait, but must be recorded in the history."""

    action: str
    actor: str
    wait: str | None = None
    # For a decision: all decisions so far, which a retry keeps.
    decisions: Json = None


class Cancel(_Message, tag="cancel"):
    reason: str
    force: bool = False
    actor: str | None = None
    # Set by a parent whose retry will resume inside this child.
    keeps_checkpoint: bool = False


Message: TypeAlias = Proceed | WaitResolved | TimerFired | RecordAction | Cancel

decode_message: Final[Callable[[bytes], Message]] = create_decoder(Message)  # type: ignore[arg-type]
