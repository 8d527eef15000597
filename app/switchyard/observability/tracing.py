"""Propagates a trigger's `traceparent` to its calls, and records spans if an exporter is configured."""

import os
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Final

from opentelemetry import trace
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

_TRACEPARENT: Final = re.compile(r"00-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}")
_ENDPOINT_VARIABLES: Final = ("OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")
_propagator: Final = TraceContextTextMapPropagator()


class Tracing:
    def __init__(self) -> None:
        self._tracer: trace.Tracer | None = None

    @contextmanager
    def export_spans(self) -> Iterator[None]:
        """Raises ImportError if an endpoint is set and the `tracing` extra is not installed."""
        if not any(map(os.environ.get, _ENDPOINT_VARIABLES)):
            yield
            return
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.resources import Resource
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor

        service = os.environ.get("OTEL_SERVICE_NAME", "switchyard")
        provider = TracerProvider(resource=Resource.create({"service.name": service}))
        provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
        self._tracer = provider.get_tracer("switchyard")
        try:
            yield
        finally:
            provider.shutdown()

    def start_span(
        self, name: str, parent: str | None, **attributes: object
    ) -> AbstractContextManager[str | None]:
        """Start a span. Yields the `traceparent` to propagate: the span's own, or else `parent`."""
        if parent and not _TRACEPARENT.fullmatch(parent):
            parent = None
        return (
            self._record_span(self._tracer, name, parent, attributes) if self._tracer else nullcontext(parent)
        )

    @contextmanager
    def _record_span(
        self, tracer: trace.Tracer, name: str, parent: str | None, attributes: dict[str, object]
    ) -> Iterator[str | None]:
        context = _propagator.extract({"traceparent": parent} if parent else {})
        span_attributes = {f"switchyard.{key}": str(value) for key, value in attributes.items()}
        # Exceptions are not recorded: their messages may contain user data.
        with tracer.start_as_current_span(
            name, context, attributes=span_attributes, record_exception=False, set_status_on_exception=False
        ):
            carrier: dict[str, str] = {}
            _propagator.inject(carrier)
            yield carrier.get("traceparent")

    def mark_span_failed(self, code: str) -> None:
        """Mark the current span as failed with `code`."""
        if self._tracer:
            trace.get_current_span().set_status(trace.StatusCode.ERROR, code)
