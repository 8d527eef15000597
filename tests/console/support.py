"""HTTP client for testing the console without a browser."""

import html
import re

import httpx

from tests.support.api import SSL_CONTEXT
from tests.support.waiting import TIMEOUT_SECONDS


class ConsoleClient(httpx.Client):
    """Sends the `RetryOrigin` header of a same-origin browser request. Paths are relative to `/console`."""

    def __init__(self, url):
        super().__init__(
            base_url=f"{url}/console",
            headers={"Origin": url},
            follow_redirects=True,
            timeout=TIMEOUT_SECONDS,
            trust_env=False,
            verify=SSL_CONTEXT,
        )

    def sign_in(self, key):
        assert self.post("/sign-in", data={"key": key}, follow_redirects=False).status_code == 303
        return self

    def get_page_text(self, path, /, **params):
        """Return the text of the page at `path`. Raises on an error status."""
        return extract_text(self.get(path, params=params or None).raise_for_status())


def extract_text(response):
    """Return the text of `response` without HTML tags, on one line."""
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", response.text)).split())
