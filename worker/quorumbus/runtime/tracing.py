"""OpenTelemetry spans. Without an SDK there is no `Tracing`, and a `traceparent` is only passed on."""

from __future__ import annotations

import logging
import os
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from quorumbus.events.inputs import AnyInput
from quorumbus.events.outgoing import Event, StateChange, TaskRequest
from quorumbus.task import Reject
from quorumbus.values import JsonObject

if TYPE_CHECKING:
    from opentelemetry.context import Context
    from opentelemetry.trace import Span

log = logging.getLogger(__name__)
_FLUSH_SECONDS = 2


class Tracing:
    def __init__(self) -> None:
        from opentelemetry import context, trace
        from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

        self._trace = trace
        self._empty = context.Context()
        self._tracer = trace.get_tracer("quorumbus")
        self._w3c = TraceContextTextMapPropagator()

    @classmethod
    def if_configured(cls) -> Tracing | None:
        trace = sys.modules.get("opentelemetry.trace")  # whoever set a provider has imported it
        unset = not trace or isinstance(
            trace.get_tracer_provider(), trace.ProxyTracerProvider | trace.NoOpTracerProvider
        )
        return None if unset else cls()

    def received(self, event: JsonObject, messages: Sequence[AnyInput], topic: str) -> None:
        """Makes all that the inputs cause descend from a span of their own."""
        for message in messages:
            attributes = _about(message.definition, message.key) | {"messaging.destination.name": topic}
            attributes |= {f"cloudevents.event_{name}": event[name] for name in ("id", "source", "type")}
            name, kind = f"process {event['type']}", self._trace.SpanKind.CONSUMER
            span = self._tracer.start_span(name, self._parent(message.traceparent), kind, attributes)
            span.end()
            message.traceparent = self._traceparent(span) or message.traceparent

    def publishing(self, events: Sequence[Event[Any]]) -> None:
        """Before the events are stored, so that a redelivery has the same `traceparent`."""
        for event in events:
            self._publishing(event)

    @contextmanager
    def handling(self, request: TaskRequest) -> Iterator[None]:
        """The span is current in the handler, and is the request's `traceparent` from here on."""
        attributes = _about(request.definition, request.key)
        attributes |= {"quorumbus.item": request.name, "quorumbus.attempt": request.attempt}
        with self._tracer.start_as_current_span(
            f"handle {request.capability}",
            self._parent(request.traceparent),
            attributes=attributes,
            set_status_on_exception=False,
        ) as span:
            request.traceparent = self._traceparent(span) or request.traceparent
            try:
                yield
            except Exception as error:
                if not isinstance(error, Reject):  # which is an answer
                    span.set_status(self._trace.StatusCode.ERROR, type(error).__name__)
                raise

    def _publishing(self, event: Event[Any]) -> None:
        data = event.data
        attributes = _about(data.definition, data.key)
        attributes |= {"cloudevents.event_id": event.id, "cloudevents.event_type": event.type}
        if isinstance(data, StateChange):
            told = {"item": data.item, "state": data.to, "reason": data.reason}
            attributes |= {f"quorumbus.{name}": value for name, value in told.items() if value}
        name, kind = f"create {event.type}", self._trace.SpanKind.PRODUCER
        span = self._tracer.start_span(name, self._parent(event.traceparent), kind, attributes)
        span.end()
        event.traceparent = self._traceparent(span) or event.traceparent

    def _parent(self, traceparent: str | None) -> Context:
        return self._w3c.extract({"traceparent": traceparent}, self._empty) if traceparent else self._empty

    def _traceparent(self, span: Span) -> str | None:
        carrier: dict[str, str] = {}
        self._w3c.inject(carrier, self._trace.set_span_in_context(span, self._empty))
        return carrier.get("traceparent")


def _about(definition: str, key: str) -> dict[str, Any]:
    return {"quorumbus.definition": definition, "quorumbus.key": key}


@contextmanager
def exporting() -> Iterator[None]:
    """Sets the SDK up if OTEL_* variables ask for it and the app has not. A mistake there stops no work."""
    provider = None
    try:
        provider = None if Tracing.if_configured() else _provider_from_environment()
    except ImportError:
        log.warning("no spans are exported: the OTEL_* variables need quorumbus's `otel` extra")
    except ValueError as error:
        log.warning("no spans are exported: %s", error)
    try:
        yield
    finally:
        if provider:  # on a thread, since a collector that is down would hold the exit up
            flush = threading.Thread(target=provider.shutdown, daemon=True)
            flush.start()
            flush.join(_FLUSH_SECONDS)


def _provider_from_environment() -> Any:
    def otlp(name: str) -> str | None:
        return os.getenv(f"OTEL_EXPORTER_OTLP_TRACES_{name}") or os.getenv(f"OTEL_EXPORTER_OTLP_{name}")

    wanted = (os.getenv("OTEL_TRACES_EXPORTER") or ("otlp" if otlp("ENDPOINT") else "none")).strip().lower()
    if wanted == "none" or os.getenv("OTEL_SDK_DISABLED", "").strip().lower() == "true":
        return None
    if wanted not in ("otlp", "console"):
        raise ValueError(f"OTEL_TRACES_EXPORTER is {wanted!r}, and may be otlp, console or none")
    if wanted == "otlp" and otlp("PROTOCOL") not in (None, "", "http/protobuf"):
        raise ValueError(f"the OTLP protocol is {otlp('PROTOCOL')!r}, and must be http/protobuf")

    from opentelemetry import trace
    from opentelemetry.sdk.resources import SERVICE_NAME, Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor, ConsoleSpanExporter, SpanExporter

    exporter: SpanExporter
    if wanted == "console":
        exporter = ConsoleSpanExporter(formatter=lambda span: span.to_json(indent=None) + "\n")
    else:
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter

        exporter = OTLPSpanExporter()
    resource = Resource.create()
    if str(resource.attributes[SERVICE_NAME]).startswith("unknown_service"):
        resource = resource.merge(Resource({SERVICE_NAME: "quorumbus"}))
    provider = TracerProvider(resource=resource, shutdown_on_exit=False)
    provider.add_span_processor(BatchSpanProcessor(exporter))
    trace.set_tracer_provider(provider)
    return provider
