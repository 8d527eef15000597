"""Static CSS and JavaScript. URLs include a content hash, so browsers may cache them indefinitely."""

import hashlib
from pathlib import Path
from typing import Final

from fastapi import Response
from fastapi.staticfiles import StaticFiles
from starlette.types import Scope

from switchyard.console.security_headers import BASE_PATH, SECURITY_HEADERS

_STATIC_DIRECTORY: Final = Path(__file__).with_name("static")
_CONTENT_HASH: Final = hashlib.sha256(
    b"".join(map(Path.read_bytes, sorted(_STATIC_DIRECTORY.iterdir())))
).hexdigest()[:12]

ROUTE: Final = "/static/{content_hash}"
STATIC_URL: Final = BASE_PATH + ROUTE.format(content_hash=_CONTENT_HASH)


class StaticAssets(StaticFiles):
    def __init__(self) -> None:
        super().__init__(directory=_STATIC_DIRECTORY)

    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers.update(SECURITY_HEADERS)
        # During a rolling upgrade, the page may come from a replica whose assets have another hash.
        if scope["path_params"]["content_hash"] == _CONTENT_HASH:
            response.headers["Cache-Control"] = "max-age=31536000, immutable"
        return response
