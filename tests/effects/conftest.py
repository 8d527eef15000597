import ssl

import pytest
import trustme


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio", {"use_uvloop": True}


@pytest.fixture
def create_tls_context(tmp_path, monkeypatch):
    """Return a factory of server TLS contexts. Clients created afterwards trust the test CA."""
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "authority.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "authority.pem"))

    def issue_certificate(name="127.0.0.1", trusted=True):
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        (authority if trusted else trustme.CA()).issue_cert(name).configure_cert(context)
        return context

    return issue_certificate
