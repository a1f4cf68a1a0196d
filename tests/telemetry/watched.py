"""A small app, and ways to read what a worker tells of it."""

from prometheus_client.parser import text_string_to_metric_families

DEFINITION = """
capabilities: [{name: far, remote: true}]
layers: {}
bindings:
  - {name: first, on: {cloudEvent: go}, capability: near}
  - {name: second, on: {cloudEvent: more}, requires: {bindings: [first]}, capability: far}
"""
APP = """
import logging, threading, time, warnings
from opentelemetry import trace
from quorumbus import App

app = App("demo.yaml")

@app.capability("near")
def near(task):
    with trace.get_tracer("app").start_as_current_span("own work"):
        if task.key.startswith("bad"):
            warnings.warn("careful")
            logging.getLogger("app").info("%d", "no number")
            threading.Thread(target=lambda: 1 / 0).start()
            raise ValueError(task.key)
        if task.key == "deaf":
            time.sleep(600)
    return {"parent": task.traceparent}

@app.capability("far")
async def far(task):
    if task.key == "blocks":
        print("blocking", flush=True)
        time.sleep(600)
    return {}
"""


def write_app(folder):
    (folder / "demo.yaml").write_text(DEFINITION)
    (folder / "app.py").write_text(APP)
    return folder


def event(kind, key, **attributes):
    return {"specversion": "1.0", "source": "/t", "type": kind, "id": kind + key, "subject": key} | attributes


def samples_of(families):
    if isinstance(families, str):
        families = text_string_to_metric_families(families)
    return [sample for family in families for sample in family.samples]


def total(samples, name, **labels):
    """None if there is no such sample."""
    found = [s.value for s in samples if s.name == f"quorumbus_{name}" and labels.items() <= s.labels.items()]
    return sum(found) if found else None
