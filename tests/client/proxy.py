"""A fault-injecting proxy that drops or corrupts the service's responses."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@contextmanager
def run_proxy(api, transform_body):
    """Yield the proxy's URL. `transform_body` maps a response body to the bytes to send, or None to close."""

    class Handler(BaseHTTPRequestHandler):
        def relay(self):
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            response = api.request(
                self.command, self.path.removeprefix("/v1"), content=body, headers=self.headers.items()
            )
            if (response_body := transform_body(response.content)) is not None:
                self.send_response_only(response.status_code)
                self.send_header("Content-Type", response.headers["content-type"])
                self.send_header("Content-Length", str(len(response.content)))
                self.end_headers()
                self.wfile.write(response_body)

        do_GET = do_POST = relay

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
