"""Database triggers that break a guarantee, to show that the run detects it. The service is unchanged."""

from typing import NamedTuple

from tests.faults.violations import Violation


class InjectedDefect(NamedTuple):
    expected_violation: Violation
    statements: list[str]


def _build_trigger(event, table, body):
    name = f"defect_{table}"
    return [
        f"CREATE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {body} END $$",
        f"CREATE TRIGGER {name} BEFORE {event} ON {table} FOR EACH ROW EXECUTE FUNCTION {name}()",
    ]


def _build_rewrite_trigger(table, pattern, replacement):
    rewritten = f"regexp_replace(convert_from(NEW.body, 'UTF8'), '{pattern}', {replacement})"
    return _build_trigger("INSERT", table, f"NEW.body = convert_to({rewritten}, 'UTF8'); RETURN NEW;")


DEFECTS = {
    # Commits are acknowledged before they are flushed. It shows only if a crash comes in between.
    "durability": InjectedDefect(
        Violation.LOST,
        # Inside each transaction, since the service overrides a default of `off`.
        _build_trigger("INSERT", "inbox", "SET LOCAL synchronous_commit = off; RETURN NEW;"),
    ),
    # One workflow's triggers are acknowledged, and not stored.
    "triggers": InjectedDefect(
        Violation.LOST,
        _build_trigger(
            "INSERT", "executions", "IF NEW.workflow = 'account' THEN RETURN NULL; END IF; RETURN NEW;"
        ),
    ),
    # No request is recognised as a repeat.
    "idempotency": InjectedDefect(
        Violation.DUPLICATED,
        _build_trigger("INSERT", "idempotency_keys", "NEW.key = uuid_send(gen_random_uuid()); RETURN NEW;"),
    ),
    # Each attempt of a call gets a new idempotency key.
    "call-keys": InjectedDefect(
        Violation.CALL_CHANGED,
        _build_rewrite_trigger(
            "effect_outbox", '"unique":"[^"]+"', """'"unique":"' || gen_random_uuid() || '"'"""
        ),
    ),
    # A wait gets another payload than the one that was accepted.
    "callbacks": InjectedDefect(
        Violation.WRONG_RESULT, _build_rewrite_trigger("inbox", '"(left|right) 0"', """'"neither"'""")
    ),
    # A task's row outlives its result.
    "leases": InjectedDefect(Violation.LEFTOVER_ROWS, _build_trigger("DELETE", "tasks", "RETURN NULL;")),
}
