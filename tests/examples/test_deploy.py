import json
import os
import subprocess
import sys

import pytest

from tests.examples.integrations import (
    INTEGRATIONS,
    compute_signature,
    post_unauthenticated,
    publish_integration,
)
from tests.support.api import assert_status, generate_name
from tests.support.service import ADMIN_KEY, SWITCHYARD
from tests.support.waiting import TIMEOUT_SECONDS


@pytest.fixture
def get_deployed_version(integration_service, tmp_path):
    """Run the worker, and yield a function that reads an environment's version. Production starts at v1."""
    (tmp_path / "production.json").write_text('{"version": "v1", "previous": null}')
    worker = subprocess.Popen(
        [SWITCHYARD, "work", "deploys", "--", sys.executable, INTEGRATIONS / "deploy-worker.py"],
        cwd=tmp_path,
        env=os.environ | {"SWITCHYARD_URL": integration_service.url, "SWITCHYARD_KEY": ADMIN_KEY},
    )
    yield lambda environment: json.loads((tmp_path / f"{environment}.json").read_text())["version"]
    worker.terminate()
    worker.wait(TIMEOUT_SECONDS)


def send_release_webhook(service, remote_services, version):
    """Send GitHub's release webhook, and return the execution id and the approval id."""
    event = {"action": "published", "release": {"tag_name": version}, "repository": {"full_name": "our/shop"}}
    body = json.dumps(event)
    headers = {
        "Content-Type": "application/json",
        "X-GitHub-Event": "release",
        "X-GitHub-Delivery": generate_name("delivery"),
        "X-Hub-Signature-256": f"sha256={compute_signature('GITHUB_WEBHOOK', body)}",
    }
    url = f"{service.url}/v1/hooks/{publish_integration(service, 'deploy', remote_services)}"
    id = assert_status(post_unauthenticated(url, content=body, headers=headers), 202)["id"]
    return id, service.api.wait_until_waiting(id, "gate")["id"]


def approve_release(api, approval_id):
    decision = {"assignee": "release-manager", "decision": "approve"}
    assert_status(api.post(f"/approvals/{approval_id}/decisions", json=decision), 202)


def test_production_deploy_requires_approval(integration_service, remote_services, get_deployed_version):
    id, approval_id = send_release_webhook(integration_service, remote_services, "v2")
    assert (get_deployed_version("staging"), get_deployed_version("production")) == ("v2", "v1")

    approve_release(integration_service.api, approval_id)

    assert integration_service.api.wait_until_ended(id)["output"] == {"deployed": "v2", "previous": "v1"}
    assert get_deployed_version("production") == "v2"


def test_an_unhealthy_release_is_rolled_back(integration_service, remote_services, get_deployed_version):
    id, approval_id = send_release_webhook(integration_service, remote_services, "v2-broken")

    approve_release(integration_service.api, approval_id)

    assert "v2-broken is not healthy" in integration_service.api.wait_until_ended(id)["error"]["message"]
    assert get_deployed_version("production") == "v1"
