"""The guarantee violations that a run can detect."""

from collections import defaultdict
from enum import Enum


class Violation(Enum):
    LOST = "a trigger that got a 2xx has no execution"
    DUPLICATED = "something took effect more than once"
    UNFINISHED = "an execution or a scenario did not finish"
    WRONG_RESULT = "an execution has the wrong status, output or node runs"
    CALL_CHANGED = "a repeated call differed from the original"
    LEFTOVER_ROWS = "rows are left in a table that only live executions use"
    OVERLAP = "two executions held one concurrency key"
    TICKS = "a cron tick was skipped or repeated"
    UNEXPECTED_RESPONSE = "the API returned an unexpected response"
    REPLICA_ERROR = "a replica logged an exception or exited unexpectedly"
    INSUFFICIENT_COVERAGE = "the run did too little work to be conclusive"


class ViolationLog(defaultdict):
    """The occurrences of each violation."""

    def __init__(self):
        super().__init__(list)

    def __str__(self):
        lines = []
        for violation, cases in self.items():
            lines += [f"{len(cases):,} times, {violation.value}:", *(f"  {case}" for case in cases[:5])]
        return "\n".join(lines)
