import pytest
from quorumbus.runtime.tracing import Tracing, exporting


@pytest.mark.parametrize(
    ("variables", "warning"),
    [
        ({}, ""),
        ({"OTEL_TRACES_EXPORTER": "console", "OTEL_SDK_DISABLED": "TRUE"}, ""),
        ({"OTEL_TRACES_EXPORTER": "zipkin"}, "may be otlp, console or none"),
        ({"OTEL_TRACES_EXPORTER": "otlp", "OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"}, "must be http/protobuf"),
    ],
)
def test_without_a_usable_exporter_there_is_no_tracing(variables, warning, monkeypatch, caplog):
    monkeypatch.setattr("os.environ", variables)
    with exporting():
        assert Tracing.if_configured() is None
    assert warning in caplog.text and bool(warning) == bool(caplog.text)
