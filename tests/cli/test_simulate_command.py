import subprocess
import sys

import pytest

from tests.cli.invoking import EXAMPLE, json_lines, last_states, quorumbus

TRADE = EXAMPLE / "trade-settlement.yaml"
EXECUTED = "inputs:\n  - event: {type: trade.executed, subject: T}\n"


def simulate(folder, script, *options, definition=TRADE, status=0):
    (folder / "script.yaml").write_text(script, encoding="utf-8")
    return quorumbus("simulate", definition, "--script", "script.yaml", *options, status=status)


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("straggler", {"T1": "COMPLETED", "T1:enrich-market-data": "CANCELLED"}),
        ("instruction-first", {"T2": "COMPLETED"}),
        ("sanctions-hit", {"T3": "FAULTED", "T3:check-sanctions": "REJECTED"}),
        ("cut-off", {"T4": "FAULTED", "T4:settlement-deadline": "COMPLETED"}),
    ],
)
def test_the_example_scripts(script, expected):
    result = quorumbus("simulate", TRADE, "--script", EXAMPLE / "scripts" / f"{script}.yaml", "--json")
    assert expected.items() <= last_states(json_lines(result.stdout)).items()


def test_the_timeline_gives_times_reasons_and_what_is_still_open(folder):
    lines = simulate(folder, EXECUTED + "until: 1m").stdout.splitlines()
    assert "2s T enrich-counterparty COMPLETED [2 of 2 completed, 2 needed]" in [
        " ".join(x.split()) for x in lines
    ]
    assert "1 case: 1 still open" in lines
    assert "    waits for the event settlement.instruction" in lines


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("work:\n  check-kcy: {takes: 1s}", "script.yaml:2: `check-kcy` in `work` is no item"),
        ("work:\n  T:check-kcy: {}", "did you mean `check-kyc`?"),
        ("work:\n  T:settlement: {}", "after a key, name the item"),
        (
            "inputs:\n  - start:\n      key: K\n      definition: trade",
            "script.yaml:4: unknown definition `trade`",
        ),
        ("inputs:\n  - {at: 5, cancel: {key: K}}", "script.yaml:2: `at`: 5 is not a duration"),
        ("work:\n  check-kyc: {take: 1s}", "did you mean `takes`?"),
        ("input: []", "did you mean `inputs`?"),
        ("inputs:\n  - event: {subject: K}", "the event has no type"),
    ],
)
def test_a_bad_script_is_refused_at_its_line(folder, script, message):
    result = simulate(folder, script, status=2)
    assert message in result.stderr and not result.stdout


def test_what_had_no_effect_is_told_on_stderr(folder):
    script = EXECUTED + (
        "  - {at: 2s, cancel: {key: other}}\n"
        "  - event: {type: trade.execute}\n"
        "  - {at: 31d, cancel: {key: T}}\n"
        "work: {U:check-kyc: {}, T:check-kyc: {}}"
    )
    assert simulate(folder, script, "--json").stderr.splitlines()[:4] == [
        "dead letter at 2s, input-2: trade-settlement has no case 'other'",
        "no trigger takes the type `trade.execute`; did you mean `trade.executed`?",
        "1 of the inputs come after `until` (30d), and were not played",
        "`U:check-kyc` in `work` was not used, since no case has that key",
    ]


def test_keys_stay_as_they_were_typed(folder):
    script = "inputs: [{start: {key: 007}}, {event: {specversion: 1.0, type: trade.executed, subject: 1.10}}]"
    assert {e["data"]["key"] for e in json_lines(simulate(folder, script, "--json").stdout)} == {
        "007",
        "1.10",
    }


def test_a_key_cannot_move_the_cursor(folder):
    printed = simulate(folder, 'until: 1s\ninputs: [{start: {key: "a\\e[2J\\nb"}}]').output
    assert "a\\x1b[2J\\nb" in printed and "\x1b" not in printed


def test_a_scenario_needs_no_script(folder):
    (folder / "pair.yaml").write_text("- {step: a, action: work}")
    events = json_lines(quorumbus("simulate", "pair.yaml", "--json").stdout)
    assert last_states(events) == {"1": "COMPLETED", "1:a": "COMPLETED"}


def test_it_imports_no_client_of_a_server():
    command = [sys.executable, "-X", "importtime", "-m", "quorumbus", "simulate", TRADE]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "quorumbus.engine.core" in imported and not imported & {"aiokafka", "redis", "fastapi"}


def test_a_key_that_the_terminal_cannot_encode_is_spelt_out(folder):
    (folder / "script.yaml").write_text("inputs: [{start: {key: Zoë}}]", encoding="utf-8")
    command = [sys.executable, "-m", "quorumbus", "simulate", TRADE, "--script", "script.yaml"]
    done = subprocess.run(command, capture_output=True, env={"PYTHONIOENCODING": "ascii"}, check=True)
    assert b"Zo\\xeb" in done.stdout


def test_a_scenarios_unnamed_call_can_be_scripted_for_one_key(folder):
    (folder / "job.yaml").write_text("- action: x")
    script = "inputs: [{start: {key: A}}, {start: {key: B}}]\nwork: {'B:x': {error: down}}"
    result = simulate(folder, script, "--json", definition="job.yaml")
    assert last_states(json_lines(result.stdout)) == {"A": "COMPLETED", "B": "FAULTED"}
