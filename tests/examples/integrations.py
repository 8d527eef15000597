"""Publishes an example integration against mock remote services, and sends it webhooks."""

import hmac

import httpx

from tests.docs.pages import ROOT
from tests.support.api import assert_status, generate_name
from tests.support.waiting import TIMEOUT_SECONDS

EXAMPLES = ROOT / "examples"
INTEGRATIONS = EXAMPLES / "integrations"
SECRETS = {
    name: f"{name.lower()}-value"
    for name in ("STRIPE_WEBHOOK", "STRIPE_KEY", "CARRIER_KEY", "CRM_KEY", "WAREHOUSE_KEY", "GITHUB_WEBHOOK")
}


def publish_integration(service, name, remote_services, replacements=None):
    """Publish example `name` with its https:// URLs redirected to `remote_services`. Return its key."""
    source = (INTEGRATIONS / f"{name}.yaml").read_text().replace("https://", f"{remote_services.url}/")
    for old, new in (replacements or {}).items():
        assert old in source
        source = source.replace(old, new)
    key, headers = generate_name(name), {"Content-Type": "application/yaml"}
    assert (
        assert_status(service.api.put(f"/workflows/{key}", content=source, headers=headers), 201)["warnings"]
        == []
    )
    return key


def compute_signature(secret, text):
    return hmac.digest(SECRETS[secret].encode(), text.encode(), "sha256").hex()


def post_unauthenticated(url, **request):
    """POST to `url` without an API key, like a remote service or a browser."""
    return httpx.post(url, trust_env=False, timeout=TIMEOUT_SECONDS, **request)
