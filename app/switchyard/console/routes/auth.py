"""Signing in and out."""

from fastapi import Response

from switchyard.console.request import SESSION_COOKIE, ConsoleRequest
from switchyard.console.routing import ConsoleRouter
from switchyard.console.security_headers import BASE_PATH
from switchyard.services.auth import session_management
from switchyard.values.errors import UnauthorizedError

router = ConsoleRouter()


@router.register_route("GET /sign-in", is_public=True)
async def show_sign_in_form(request: ConsoleRequest) -> Response:
    return request.render_page("sign_in.html", error_message="")


@router.register_route("POST /sign-in", is_public=True)
async def sign_in(request: ConsoleRequest, next: str = "") -> Response:
    key = (await request.read_form_data()).get("key", "").strip()
    try:
        return _redirect_with_session(
            request, await session_management.sign_in_with_key(request.context, key), next
        )
    except UnauthorizedError as error:
        return request.render_page("sign_in.html", error.status, error_message=str(error))


@router.register_route("GET /sign-in/link", is_public=True)
async def sign_in_with_link(request: ConsoleRequest, token: str = "") -> Response:
    try:
        return _redirect_with_session(
            request, await session_management.sign_in_with_link(request.context, token), ""
        )
    except UnauthorizedError as error:
        return request.render_page("sign_in.html", error.status, error_message=str(error))


@router.register_route("POST /sign-out", is_public=True)
async def sign_out(request: ConsoleRequest) -> Response:
    await session_management.sign_out(request.context, request.cookies.get(SESSION_COOKIE, ""))
    response = request.redirect_to("/sign-in", "You have signed out.")
    response.delete_cookie(SESSION_COOKIE, BASE_PATH)
    return response


def _redirect_with_session(request: ConsoleRequest, token: str, next: str) -> Response:
    # Redirect only within the console, whatever `next` is (prevents an open redirect).
    response = request.redirect_to(next.removeprefix(BASE_PATH) if next.startswith(f"{BASE_PATH}/") else "/")
    max_age_seconds = int(session_management.TOKEN_LIFETIMES["session"].total_seconds())
    # SameSite=Lax, so that links in emails keep the session. No GET request changes state.
    response.set_cookie(
        SESSION_COOKIE,
        token,
        max_age_seconds,
        path=BASE_PATH,
        secure=_uses_https(request),
        httponly=True,
        samesite="lax",
    )
    return response


def _uses_https(request: ConsoleRequest) -> bool:
    """Return whether the browser uses HTTPS. TLS terminates at a proxy, so the scheme is unreliable."""
    is_public = request.context.public_url.startswith(f"https://{request.headers.get('host')}")
    return is_public or request.headers.get("origin", "").startswith("https:")
