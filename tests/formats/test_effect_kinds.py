"""Snapshots and outbox rows store an effect's kind, which is an open set, and its partition key."""

import pytest

from switchyard.effects.executor import get_partition_key
from switchyard.effects.registry import HANDLERS_BY_KIND
from switchyard.nodes.outcomes import EffectRequest


@pytest.mark.parametrize(
    ("kind", "target", "partition_key"),
    [
        ("http", "example.com:443", 9214519984211865097),
        ("email", "", -3825655397662036851),
        ("script", "", 8862615062258726831),
    ],
)
def test_stored_kind_has_a_handler_and_keeps_its_partition_key(kind, target, partition_key):
    assert kind in HANDLERS_BY_KIND
    assert get_partition_key(kind, target) == partition_key


def test_stored_kinds_of_the_engine_are_recognized():
    assert EffectRequest("task", "", None).is_task
    assert EffectRequest("subflow", "", None).is_child_execution
