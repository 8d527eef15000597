"""Cron triggers. Downtime is simulated by moving the next tick into the past."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.support.api import assert_status
from tests.support.nodes import value
from tests.support.waiting import wait_until

TICK_NODE = value("tick", "{{ trigger.scheduled_at }}")
LABELS = {"at": "{{ trigger.scheduled_at }}"}
DAY = timedelta(days=1)


@pytest.fixture(scope="module")
def service(effects_service):
    return effects_service


@pytest.fixture(scope="module")
def api(service):
    return service.api


def publish_cron_workflow(api, *triggers, node=TICK_NODE, key=None):
    return api.publish(node, key=key, labels=LABELS, triggers=[{"type": "cron"} | item for item in triggers])


def build_daily_trigger(**fields):
    """Return a daily trigger that is due in 12 hours, so that it does not fire during the test."""
    return {"expression": f"0 {(datetime.now(UTC).hour + 12) % 24} * * *", **fields}


def get_next_tick(api, workflow):
    tick = assert_status(api.get(f"/workflows/{workflow}"), 200)["triggers"][0].get("next_tick")
    return tick and datetime.fromisoformat(tick)


def rewind_next_tick(service, workflow, days):
    service.query(
        "UPDATE cron_ticks SET due_at = due_at - $2::interval WHERE workflow = $1", workflow, days * DAY
    )


def list_fired_ticks(api, workflow):
    """Return `(scheduled_at, version)` for each execution of `workflow`, oldest first."""
    executions = api.list_items("/executions", workflow=workflow, limit=1000)[::-1]
    return [(datetime.fromisoformat(item["labels"]["at"]), item["version"]) for item in executions]


@pytest.mark.parametrize(("missed", "days_ago"), [("latest", [1]), ("all", range(120, 0, -1)), ("skip", [])])
def test_missed_policy_selects_ticks_after_downtime(service, api, missed, days_ago):
    workflow = publish_cron_workflow(api, build_daily_trigger(missed=missed))
    expected_tick = get_next_tick(api, workflow)

    rewind_next_tick(service, workflow, 120)

    wait_until(lambda: get_next_tick(api, workflow) == expected_tick, "the schedule to catch up")
    assert list_fired_ticks(api, workflow) == [(expected_tick - days * DAY, 1) for days in days_ago]


def test_publishing_between_ticks_neither_skips_nor_duplicates(api):
    every_second = {"expression": "* * * * * *", "missed": "all"}
    workflow = publish_cron_workflow(api, every_second)
    wait_until(lambda: list_fired_ticks(api, workflow), "a tick")

    publish_cron_workflow(api, every_second, node=value("tick", 2), key=workflow)

    wait_until(lambda: list_fired_ticks(api, workflow)[-1][1] == 2, "a tick of the new version")
    assert_status(api.patch(f"/workflows/{workflow}", json={"enabled": False}), 200)
    ticks, versions = zip(*list_fired_ticks(api, workflow), strict=True)
    assert list(ticks) == [ticks[0] + timedelta(seconds=number) for number in range(len(ticks))]
    assert list(versions) == sorted(versions)


def test_new_schedule_replaces_old_without_missed_ticks(service, api):
    workflow = publish_cron_workflow(api, build_daily_trigger())

    publish_cron_workflow(
        api, {"expression": "0 0 29 2 *", "timezone": "Asia/Kolkata", "missed": "all"}, key=workflow
    )

    assert get_next_tick(api, workflow).strftime("%m-%d %H:%M") == "02-28 18:30"
    assert len(service.query("SELECT FROM cron_ticks WHERE workflow = $1", workflow)) == 1
    assert list_fired_ticks(api, workflow) == []


def test_disabled_workflow_has_no_next_tick_after_publish(api):
    workflow = publish_cron_workflow(api, build_daily_trigger())

    assert_status(api.patch(f"/workflows/{workflow}", json={"enabled": False}), 200)
    publish_cron_workflow(api, build_daily_trigger(input=1), key=workflow)

    assert get_next_tick(api, workflow) is None
    assert_status(api.patch(f"/workflows/{workflow}", json={"enabled": True}), 200)
    assert get_next_tick(api, workflow) > datetime.now(UTC)


def test_triggers_with_same_schedule_fire_with_own_input(service, api):
    workflow = publish_cron_workflow(
        api, build_daily_trigger(input="{{ north }}"), build_daily_trigger(input="south")
    )

    rewind_next_tick(service, workflow, 1)

    wait_until(lambda: len(list_fired_ticks(api, workflow)) == 2, "both ticks")
    executions = [
        api.wait_until_ended(item["id"]) for item in api.list_items("/executions", workflow=workflow)
    ]
    assert {(item["input"], item["actor"]) for item in executions} == {
        ("{{ north }}", "cron"),
        ("south", "cron"),
    }


def test_failed_tick_is_logged_and_schedule_advances(service, api):
    workflow = api.publish(
        TICK_NODE, labels={"shop": "{{ input.shop }}"}, triggers=[{"type": "cron"} | build_daily_trigger()]
    )
    expected_tick = get_next_tick(api, workflow)

    rewind_next_tick(service, workflow, 1)

    wait_until(lambda: get_next_tick(api, workflow) == expected_tick, "the schedule to go on")
    assert any(workflow in line and "input.shop" in line for line in service.log.splitlines())
