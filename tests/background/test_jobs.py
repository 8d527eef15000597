"""The settings select background jobs from one table."""

from unittest.mock import Mock

from switchyard.background.jobs import create_jobs, select_roles
from switchyard.settings import Settings


def list_selected_jobs(**overrides):
    settings = Settings(**overrides)
    jobs = create_jobs(Mock(settings=settings), Mock())
    return [job for job in jobs if job.role in select_roles(settings) and job.is_available]


def test_every_job_runs_by_default_under_a_unique_name():
    assert len({job.name for job in list_selected_jobs()}) == len(create_jobs(Mock(), Mock()))


def test_api_only_replica_runs_only_notification_jobs():
    assert {job.role for job in list_selected_jobs(scheduler="off")} == {"notifications"}


def test_replica_behind_pooler_polls_without_listening():
    assert [job.name for job in list_selected_jobs(scheduler="off", pooler="transaction")] == [
        "subscription_poller"
    ]


def test_only_jobs_that_claim_new_work_stop_before_the_drain():
    names = {job.name for job in list_selected_jobs() if job.shutdown_phase == "before_drain"}

    assert names == {"scheduler", "outbox_worker", "rate_limited_outbox_worker"}
