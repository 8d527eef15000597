"""Cooperative cancellation of a running turn."""

from switchyard.engine.messages import Cancel


class CancellationToken:
    """Holds a cancel request. The turn polls it between steps."""

    __slots__ = ("request",)

    def __init__(self) -> None:
        self.request: Cancel | None = None

    def cancel(self, request: Cancel) -> None:
        self.request = request

    def pop_request(self) -> Cancel | None:
        request, self.request = self.request, None
        return request
