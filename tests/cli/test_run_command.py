import json
import signal
import subprocess
import sys

import pytest
from quorumbus.events.commands import Cancel, Retry, Signal, Vote

from tests.cli.invoking import EXAMPLE, event, json_lines, last_states, quorumbus

APP = """
import asyncio, time
from quorumbus import App

app = App("d.yaml")

@app.capability("work")
def work(task):
    print("a handler prints")
    time.sleep(0.02)

@app.capability("flaky")
async def flaky(task):
    if task.attempt == task.run == 1:
        raise ConnectionError("busy")

@app.capability("hang")
async def hang(task):
    await asyncio.Event().wait()

@app.capability("block")
def block(task):
    time.sleep(600)
"""


def write(folder, definition, *events):
    (folder / "handlers.py").write_text(APP)
    (folder / "d.yaml").write_text(definition)
    lines = [json.dumps(one if isinstance(one, dict) else one.to_event()) for one in events]
    (folder / "e.jsonl").write_text("\n".join(lines))
    return ["run", "handlers:app", "--json", *(["--events", "e.jsonl"] if events else [])]


def states(result):
    return last_states(json_lines(result.stdout))


def test_the_example_settles_two_trades_and_faults_one():
    command = [sys.executable, "-m", "quorumbus", "run", "app:app", "--events", "events.jsonl"]
    done = subprocess.run(command, cwd=EXAMPLE, capture_output=True, text=True, check=True)
    assert "T1 enrich-market-data CANCELLED (quorum-met)" in " ".join(done.stdout.split())
    assert done.stdout.endswith("3 cases: 2 COMPLETED, 1 FAULTED\n")
    assert done.stderr == "Running in memory: nothing is kept when this ends.\n"


def test_it_waits_for_retries_and_delays_but_not_for_distant_timers(folder):
    definition = """
    - {step: a, action: flaky, retry: {max: 2, delay: 100ms}}
    - {step: b, action: work, delay: 100ms}
    - {step: c, action: work, delay: 1h}
    """
    result = quorumbus(*write(folder, definition))
    assert states(result) == {"1": "RUNNING", "1:a": "COMPLETED", "1:b": "COMPLETED", "1:c": "RUNNING"}
    assert "  c: RUNNING for" in result.stderr and "Nothing new" not in result.stderr


def test_commands_and_votes_take_effect_in_the_order_of_the_file(folder):
    definition = """
    bindings:
      - {name: check, on: {cloudEvent: go}, capability: flaky}
      - {name: review, on: {cloudEvent: go}, requires: {bindings: [check]}, humanTask: {title: Review}}
      - name: pay
        on: {cloudEvent: go}
        requires: {bindings: [review]}
        steps: [{action: work, wait: funds}]
    """
    inputs = [
        event("go"),
        Retry("d", "K"),
        Vote("d", "K", "review", "u1", "approve"),
        Signal("d", "K", "funds"),
    ]
    result = quorumbus(
        *write(folder, definition, *inputs, event("stray"), event("go", None), Cancel("d", "X"))
    )
    assert states(result)["K"] == "COMPLETED"
    assert "e.jsonl:6: dead letter: d: no key" in result.stderr
    assert "e.jsonl:7: dead letter: d has no case 'X'" in result.stderr
    assert "1 of the events matched no trigger" in result.stderr


def test_a_vote_after_the_decision_does_not_let_the_next_task_expire(folder):
    definition = "bindings: [{name: ask, on: {cloudEvent: go}, humanTask: {title: Ask, expiresIn: 20s}}]"
    votes = [Vote("d", key, "ask", voter, "approve") for key, voter in ("K1", "K2", "L1")]
    result = quorumbus(*write(folder, definition, event("go"), event("go", "L"), *votes))
    assert states(result)["L"] == "COMPLETED" and "e.jsonl:4: dead letter" in result.stderr


def test_a_ticking_case_does_not_keep_it_running(folder):
    definition = """
    bindings:
      - {name: poll, on: {schedule: {every: 50ms}}, capability: work}
      - {name: end, on: {cloudEvent: done}}
    """
    result = quorumbus(*write(folder, definition), "--wait", "500ms")
    assert "waits for the event done" in result.stderr
    assert max(e["data"].get("run", 0) for e in json_lines(result.stdout)) > 1


@pytest.mark.parametrize("capability", ["hang", "block"])
def test_a_hanging_handler_is_given_up_and_named(folder, capability):
    command = [
        sys.executable,
        "-m",
        "quorumbus",
        *write(folder, f"- action: {capability}"),
        "--wait",
        "200ms",
    ]
    done = subprocess.run(command, capture_output=True, text=True, check=True, timeout=60)
    assert "--wait allows longer" in done.stderr and f"waits for the capability {capability}" in done.stderr


def test_ctrl_c_says_what_is_open(folder):
    command = [sys.executable, "-m", "quorumbus", *write(folder, "- parallel: [action: hang, action: block]")]
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job ignores it
    ) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        errors = process.communicate(timeout=60)[1]
    assert process.returncode == 130 and "1 case: 1 still open" in errors and "Traceback" not in errors


def test_a_bad_line_stops_it_before_any_handler_runs(folder):
    arguments = write(
        folder, "bindings: [{name: a, on: {cloudEvent: go}, capability: work}]", event("go"), {}
    )
    assert (
        quorumbus(*arguments, status=2).output == "e.jsonl:2: not a CloudEvent 1.0: specversion is missing\n"
    )


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (
            "from quorumbus.definition.binding_model import Requires\nRequires()",
            ".py:2: Requires bindings: Field",
        ),
        (
            "from quorumbus.definition.builder import CaseBuilder\nCaseBuilder('a', timeout='5')",
            ".py:2: `timeout`",
        ),
        ("\nimport absent_module", ".py:2: ModuleNotFoundError: No module named 'absent_module'"),
        ("\ndef (", ".py:2: SyntaxError: invalid syntax"),
        ("from quorumbus import App\napp = App('absent.yaml')", "absent.yaml: cannot be read"),
        ("app = 5", "has no App named 'app'"),
    ],
)
def test_an_app_that_cannot_be_loaded_gives_one_line(folder, source, message):
    (folder / "broken.py").write_text(source)
    (line,) = quorumbus("run", "broken:app", status=2).stderr.splitlines()
    assert message in line
