"""Redirects are relative, so they keep the client's scheme and host behind any reverse proxy."""

import pytest


@pytest.mark.parametrize(
    ("path", "location"),
    [
        ("/v1/hooks/shop/?a=b%20c&d", "/v1/hooks/shop?a=b%20c&d"),
        ("/v1/workflows/a%3Fb/", "/v1/workflows/a%3Fb"),
        ("/docs/", "/docs"),
        ("/static-offline-docs", "/static-offline-docs/"),
        ("/console/executions/", "/console/executions"),
        ("/console/static/edition", "/console/static/edition/"),
    ],
)
def test_trailing_slash_redirect_is_relative(service, path, location):
    response = service.api.post(service.url + path)

    assert (response.status_code, response.headers["Location"]) == (307, location)


@pytest.mark.parametrize("path", ["/v1/unknown/", "//other.example/", "/console/unknown/"])
def test_unknown_path_is_not_redirected(service, path):
    assert service.api.get(service.url + path).status_code == 404
