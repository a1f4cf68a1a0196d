"""The metrics, logs, spans and exit status of real processes."""

import asyncio
import json
import os
import socket
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from quorumbus import Client
from watched import event, samples_of, total, write_app

from rig import Process, WorkerProcess, wait_until

TRACE = "a" * 32
FORGED = "bad\n2027-01-04T09:00:00.000Z ERROR forged\x1b[2J"


@pytest.fixture
def worker(kafka, redis_url, prefix, tmp_path):
    folder = write_app(tmp_path)
    given = {"folder": folder, "cwd": folder, "kafka": kafka, "redis": redis_url, "prefix": prefix}
    return lambda *args, **settings: WorkerProcess("app:app", *args, **given | {"partitions": 2} | settings)


@pytest.fixture
def publish(kafka, prefix):
    async def send(events):
        async with Client(kafka, prefix) as client:
            await client.publish(*events)

    return lambda *events: asyncio.run(send(events))


def scrape(*workers):
    return [sample for worker in workers for sample in samples_of(worker.get("/metrics")[1])]


def test_two_workers_count_each_thing_once_and_log_in_their_format(worker, publish):
    with worker(log_format="json") as one, worker(drain_timeout="100ms") as two:
        wait_until(
            lambda: [total(scrape(w), "partition_halted") for w in (one, two)] == [0, 0], "a share each"
        )
        wait_until(lambda: sum(s.name == "quorumbus_lag" for s in scrape(one, two)) == 10, "the rebalance")
        events = [event("go", key) for n in range(8) for key in (f"good{n}", f"{FORGED}{n}")]
        publish(*events, event("go", "deaf"), event("other", "K"), event("go", "") | {"subject": None})
        expected = {
            "open_cases": 9,
            "stalled_cases": 8,
            "lag": 0,
            "outbox_depth": 0,
            "timer_lateness_seconds": 0,
            "handler_seconds_count": 16,
            "handler_failures_total": 8,
            "handlers_running": 1,
            "quorum_verdicts_total": 16,
            "dead_letters_total": 1,
            "unmatched_events_total": 1,
            "records_total": 19,
        }
        found = {}

        def has_settled():
            samples = scrape(one, two)
            found.update({name: total(samples, name) for name in expected})
            return found == expected

        try:
            wait_until(has_settled, "the metrics", 30)
        finally:
            assert found == expected
        assert total(scrape(one, two), "quorum_verdicts_total", verdict="unreachable") == 8
        assert all(total(scrape(each), "oldest_wait_seconds") > 0 for each in (one, two))
        one.terminate()
        assert (two.stop(), one.wait()) == (0, 0)

    lines = [json.loads(line) for line in one.log.splitlines()]
    for told in ("`layers` is ignored", "careful", "a thread failed", "'%d'"):
        assert any(told in line["message"] for line in lines), told
    (failure,) = [line for line in lines if "key" in line]
    assert failure["key"].startswith(FORGED) and f"ValueError: {FORGED}" in failure["exception"]
    assert "\x1b" not in two.log and "\n  ValueError: bad\\n2027" in two.log
    assert not any(line.lstrip().startswith("2027-01-04T09:00:00.000Z") for line in two.log.splitlines())


@pytest.mark.parametrize("log_format", ["text", "json"])
def test_a_port_in_use_is_one_line(worker, log_format):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        process = worker("--http", address, log_format=log_format).start(wait=False)
        assert process.wait() == 2
    (line,) = process.log.splitlines()
    message = json.loads(line)["message"] if log_format == "json" else line
    assert f"cannot listen on {address}: Address already in use" in message


def test_an_app_that_fails_on_import_is_one_json_line(worker, tmp_path):
    (tmp_path / "app.py").write_text("raise OSError('no disk')")
    process = worker(log_format="json").start(wait=False)
    assert process.wait() == 2
    assert json.loads(process.log)["message"].endswith("OSError: no disk")


def test_sigterm_while_it_starts_exits_0(worker, tmp_path):
    (tmp_path / "app.py").write_text("import time; time.sleep(600)")
    process = worker().start(wait=False)
    try:
        wait_until(lambda: process.get("/healthz")[0] == 200, "the probes")
        assert process.get("/readyz") == (503, "starting\n")
    finally:
        assert process.stop() == 0


def test_sigterm_ends_a_process_whose_event_loop_is_blocked(worker, publish, tmp_path):
    (tmp_path / "demo.yaml").write_text("bindings: [{name: only, on: {cloudEvent: go}, capability: far}]")
    with worker(drain_timeout="1ms") as process:
        publish(event("go", "blocks"))
        wait_until(lambda: "blocking" in process.log, "the handler")
        assert process.stop() == 0
    assert "a handler will not stop" in process.log


def test_one_trace_runs_from_the_event_through_a_pool_to_the_end(worker, publish, kafka, prefix, tmp_path):
    decoding = pytest.importorskip("opentelemetry.proto.collector.trace.v1.trace_service_pb2")
    spans, services = {}, set()

    class Collector(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            for batch in decoding.ExportTraceServiceRequest.FromString(body).resource_spans:
                services.update(
                    a.value.string_value for a in batch.resource.attributes if a.key == "service.name"
                )
                spans.update(
                    {span.span_id.hex(): span for scope in batch.scope_spans for span in scope.spans}
                )
            self.send_response(200)
            self.end_headers()

    async def last_change():
        async with Client(kafka, prefix) as client, client.state_changes(from_start=True) as changes:
            async for change in changes:
                if change.data.item is None and change.data.to != "RUNNING":
                    return change

    def ancestry(span_id):
        span = spans.get(span_id)
        return [*ancestry(span.parent_span_id.hex()), span.name] if span else [span_id]

    with HTTPServer(("127.0.0.1", 0), Collector) as collector:
        threading.Thread(target=collector.serve_forever, args=(0.05,), daemon=True).start()
        otel = {"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{collector.server_port}"}
        work = [sys.executable, "-m", "quorumbus", "work", "app:app", "--kafka", kafka, "--prefix", prefix]
        env = os.environ | otel | {"OTEL_SERVICE_NAME": "pool"}
        with Process(work, tmp_path / "pool.log", env=env, cwd=tmp_path) as pool, worker(env=otel) as engine:
            traceparent = f"00-{TRACE}-{'b' * 16}-01"
            publish(event("more", "K", traceparent=traceparent), event("go", "K", traceparent=traceparent))
            last = asyncio.run(asyncio.wait_for(last_change(), 60))
            assert (pool.stop(), engine.stop()) == (0, 0)
        collector.shutdown()

    assert services == {"quorumbus", "pool"} and {span.trace_id.hex() for span in spans.values()} == {TRACE}
    assert ancestry(last.traceparent.split("-")[2]) == [
        "b" * 16,
        "process go",
        "handle near",
        "create quorumbus.task.requested",
        "handle far",
        "process quorumbus.task.result",
        "create quorumbus.case.state-changed",
    ]
    (own,) = [span_id for span_id, span in spans.items() if span.name == "own work"]
    assert ancestry(own)[-2:] == ["handle near", "own work"]
