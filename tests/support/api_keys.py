"""API clients with their own API keys."""

from tests.support.api import ApiClient, assert_status, generate_name


def create_client_with_key(service, *scopes, name=None, **restrictions):
    """Return a client with a new API key. Its `key` is the response of `POST /keys`."""
    created_key = assert_status(
        service.api.post("/keys", json={"name": name or generate_name(), "scopes": scopes, **restrictions}),
        201,
    )
    client = ApiClient(service.url, created_key["key"])
    client.key = created_key
    return client
