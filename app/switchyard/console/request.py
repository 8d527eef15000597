"""The console's request class: its principal, form data, pages and redirects."""

from collections.abc import Sequence
from typing import Final
from urllib.parse import quote, urlencode

from fastapi import Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from switchyard.console.notices import Notice, decode_notice, encode_notice
from switchyard.console.rendering import get_template_environment
from switchyard.console.security_headers import BASE_PATH, SECURITY_HEADERS
from switchyard.services.auth.authorization import ANONYMOUS, Principal, Scope
from switchyard.services.context import AppContext
from switchyard.services.executions.inspection import RunIndexCache
from switchyard.values.errors import InvalidRequestError
from switchyard.web.body_reader import BodyReader
from switchyard.web.schema_forms import FormField, group_errors_by_field, normalize_form_text

SESSION_COOKIE: Final = "switchyard_session"
_NOTICE_COOKIE: Final = "switchyard_notice"


class ConsoleRequest(Request):
    @property
    def context(self) -> AppContext:
        context: AppContext = self.app.state.context
        return context

    @property
    def principal(self) -> Principal:
        """The session's principal. It has no scopes until the dependency `authenticate_session` has run."""
        return getattr(self.state, "principal", ANONYMOUS)

    @property
    def is_fetch_request(self) -> bool:
        """Whether the console's JavaScript sent the request, as opposed to a link or a form."""
        return "x-console" in self.headers

    @property
    def run_index_cache(self) -> RunIndexCache:
        cache: RunIndexCache = self.app.state.run_index_cache
        return cache

    def build_page_url(self, **overrides: object) -> str:
        """Return the current URL with `overrides` applied to its query. None removes a parameter."""
        retained_params = [
            (name, value) for name, value in self.query_params.multi_items() if name not in overrides
        ]
        query = urlencode(
            retained_params + [(name, value) for name, value in overrides.items() if value is not None]
        )
        return quote(self.scope["path"]) + (f"?{query}" if query else "")

    def has_any_scope(self, *scopes: Scope) -> bool:
        return not self.principal.scopes.isdisjoint(scopes)

    async def read_form_data(self) -> dict[str, str]:
        """Return the non-empty fields of the submitted form."""
        fields = await BodyReader(self, self.context.limits).read_form_fields()
        return {name: normalize_form_text(value) for name, value in fields.items() if value}

    def render_template(self, template: str, /, **context: object) -> str:
        html = (
            get_template_environment()
            .get_template(template)
            .render(context, request=self, has_scope=self.has_any_scope)
        )
        return self.principal.mask_tokens(html.encode()).decode()

    def render_page(self, template: str, status: int = 200, /, **context: object) -> Response:
        notice = None if self.is_fetch_request else decode_notice(self.cookies.get(_NOTICE_COOKIE, ""))
        response = HTMLResponse(
            self.render_template(template, notice=notice, **context), status, SECURITY_HEADERS
        )
        if notice:
            response.delete_cookie(_NOTICE_COOKIE, BASE_PATH)
        return response

    def render_form_page(
        self,
        template: str,
        fields: list[FormField],
        form_data: dict[str, str] | None,
        error: InvalidRequestError | None,
        /,
        **context: object,
    ) -> Response:
        """Render a schema-generated form: blank, or with the rejected `form_data` and its field errors."""
        status, field_errors = (error.status, group_errors_by_field(error.problems)) if error else (200, {})
        return self.render_page(
            template, status, fields=fields, form_data=form_data, field_errors=field_errors, **context
        )

    def redirect_to(self, path: str, notice: str = "", details: Sequence[str] = ()) -> Response:
        """Redirect to a page of the console, which shows `notice` and its `details` once."""
        return self.attach_notice(RedirectResponse(BASE_PATH + path, 303, SECURITY_HEADERS), notice, details)

    def attach_notice(self, response: Response, notice: str, details: Sequence[str] = ()) -> Response:
        if notice:
            cookie = encode_notice(Notice(notice, details))
            response.set_cookie(_NOTICE_COOKIE, cookie, 60, path=BASE_PATH, httponly=True)
        return response
