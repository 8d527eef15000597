"""Tracks the secrets that reach an execution as data, and redacts values before they are recorded."""

from collections.abc import Mapping, Sequence
from typing import Final

from switchyard.definition.graph import Graph
from switchyard.engine.messages import WaitResolved
from switchyard.engine.snapshot import Snapshot
from switchyard.engine.wait_tokens import parse_identity
from switchyard.nodes.outcomes import list_sensitive_fields
from switchyard.values.json import REDACTED, decode, encode
from switchyard.values.redaction import (
    Secret,
    create_inbound_secrets,
    find_secrets,
    redact_secrets,
    redact_truncated_secrets,
)
from switchyard.values.secrecy import FULLY_SENSITIVE, Secrecy, get_credentials_flag, redact_sensitive
from switchyard.values.secret_patterns import MIN_DISTINCTIVE_LENGTH
from switchyard.values.value_store import LazyValue

# Each tracked secret costs time at every node run, and space in every snapshot.
MAX_TRACKED_SECRETS: Final = 100
MAX_TRACKED_CHARACTERS: Final = 2**16
# The fields of an error that can hold data.
_DATA_FIELDS: Final = ("message", "details", "undo_failures")


def find_referenced_secrets(graph: Graph, secrets: Mapping[str, str], encoded: bytes) -> tuple[Secret, ...]:
    """Return the secrets that `graph` references and that occur in `encoded`, which is external JSON."""
    return find_secrets(
        encoded, create_inbound_secrets(secrets[name] for name in graph.secret_names if name in secrets)
    )


def add_referenced_secrets(graph: Graph, secrets: Mapping[str, str], resolution: WaitResolved) -> None:
    """Add to `resolution.secrets` those that `graph` references and `resolution` contains."""
    detected_secrets = find_referenced_secrets(
        graph, secrets, bytes(resolution.output) or encode([resolution.message, resolution.details])
    )
    # In the result of an effect or a child, a short secret that the request did not contain is a false positive.
    is_inbound = parse_identity(resolution.wait) is not None
    resolution.secrets += tuple(secret for secret in detected_secrets if is_inbound or not secret.is_exact)


def track_secrets(snapshot: Snapshot, secrets: Sequence[Secret]) -> bool:
    """Add `secrets` to `snapshot`. Return False if over the limits: the caller then redacts the whole value."""
    new_secrets = [secret for secret in dict.fromkeys(secrets) if secret not in snapshot.secrets]
    tracked = [*snapshot.secrets, *new_secrets]
    if new_secrets and (
        len(tracked) > MAX_TRACKED_SECRETS
        or sum(len(secret.text) for secret in tracked) > MAX_TRACKED_CHARACTERS
    ):
        return False
    snapshot.secrets += new_secrets
    return True


def redact_value(encoded: bytes, secrecy: Secrecy, secrets: Sequence[Secret]) -> bytes:
    if secrecy:
        encoded = redact_sensitive(encoded, secrecy)
    return redact_secrets(encoded, secrets) if secrets else encoded


def redact_output(output: LazyValue, secrets: Sequence[Secret]) -> bytes:
    if output.sensitive == FULLY_SENSITIVE:  # Avoids loading an external value.
        return encode(REDACTED)
    return redact_value(output.get_encoded(), output.sensitive, secrets)


def redact_error(error: LazyValue, secrets: Sequence[Secret]) -> bytes:
    if not error.sensitive and not secrets:
        return error.get_encoded()
    fields = decode(redact_sensitive(error.get_encoded(), get_credentials_flag(error.sensitive)))
    for name in list_sensitive_fields(error.sensitive):
        if fields[name] is not None:
            fields[name] = REDACTED
    fields["message"] = error.redacted_message or fields["message"]
    if secrets:
        # A `fail` node can compute its code. A short secret could match one of the built-in codes.
        long_secrets = [secret for secret in secrets if len(secret.text) >= MIN_DISTINCTIVE_LENGTH]
        fields["code"] = decode(redact_secrets(encode(fields["code"]), long_secrets))
        data = encode({name: fields[name] for name in _DATA_FIELDS if name in fields})
        fields |= decode(redact_secrets(data, secrets))
        fields["message"] = redact_truncated_secrets(fields["message"], secrets)
    return encode(fields)
