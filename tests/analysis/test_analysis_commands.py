import json
from pathlib import Path

import pytest
from click.testing import CliRunner
from quorumbus.cli import main

EXAMPLE = str(Path(__file__).parents[2] / "examples" / "trade-settlement" / "trade-settlement.yaml")
HOLE = "trade.bypassed-check.settle-trade.check-sanctions"


@pytest.fixture
def run(tmp_path, monkeypatch, trade_text):
    monkeypatch.chdir(tmp_path)
    Path("trade.yaml").write_text(trade_text)
    return lambda *arguments: CliRunner().invoke(main, arguments, catch_exceptions=False)


def test_warnings_fail_only_under_strict_and_unless_allowed(run):
    plain = run("check", "trade.yaml")
    assert (plain.exit_code, plain.stdout.count("warning:")) == (0, 2)
    assert run("check", "trade.yaml", "--strict", "--allow", HOLE).exit_code == 1
    both = ("--allow", HOLE, "--allow", HOLE.replace("sanctions", "kyc"), "--allow", "typo")
    allowed = run("check", "trade.yaml", "--strict", *both)
    assert (allowed.exit_code, allowed.stderr) == (0, "quorumbus: --allow typo matches no finding\n")


def test_the_example_passes_strict(run):
    result = run("check", EXAMPLE, "--strict")
    assert result.exit_code == 0
    assert "explored every order" in result.stdout and "warning" not in result.stdout


def test_a_refused_definition_exits_2(run):
    Path("bad.yaml").write_text("bindings: [{name: a}]")
    for arguments in (("check", "bad.yaml"), ("graph", "bad.yaml"), ("diff", "trade.yaml", "bad.yaml")):
        result = run(*arguments)
        assert (result.exit_code, result.stdout, result.stderr[:11]) == (2, "", "bad.yaml:1:")
    assert run("check", "trade.yaml", "--no-explore").stdout == "trade: valid\n"


def test_written_scripts_replay_through_simulate(run):
    Path("odd.yaml").write_text(
        """
        bindings:
          - {name: "09", on: {cloudEvent: "on"}, capability: c, when: ".a >\\n5"}
          - {name: "b", on: {cloudEvent: "1e3"}, steps: [{action: c, data: "${params.x}"}, {action: d}]}
        """
    )
    Path("parent.yaml").write_text(
        "bindings: [{name: s, on: {cloudEvent: go}, subCase: {name: odd}, forEach: {in: .list}},"
        " {name: t, on: {cloudEvent: go}, subCase: {name: trade}}]"
    )
    files = ("trade.yaml", "odd.yaml", "parent.yaml")
    reports = json.loads(run("check", *files, "--json", "--scripts", "out").stdout)
    findings = [(report["definition"], finding) for report in reports for finding in report["findings"]]
    assert len(findings) == len(list(Path("out").iterdir())) > 6
    for definition, finding in findings:
        played = run("simulate", *files, "--script", f"out/{finding['id']}.yaml", "--json")
        changes = [json.loads(line)["data"] for line in played.stdout.splitlines()]
        states = {
            change.get("item"): change["to"] for change in changes if change["definition"] == definition
        }
        claim = finding["claim"]
        assert states[None] == claim["state"]
        assert {name: states.get(name, "PENDING") for name in claim["items"]} == claim["items"]


def test_scripts_that_cannot_be_written_give_a_message(run):
    result = run("check", "trade.yaml", "--scripts", "trade.yaml/inside")
    assert (result.exit_code, "cannot write scripts" in result.stderr) == (2, True)


def test_graph_gives_each_format_of_the_chosen_definition(run):
    assert json.loads(run("graph", "trade.yaml").stdout)["barrierCount"] == 2
    assert run("graph", "trade.yaml", "--format", "mermaid").stdout.startswith("flowchart LR\n")
    assert ">requires 2 of 3, cancels the rest<" in run("graph", "trade.yaml", "--format", "svg").stdout
    assert json.loads(run("graph", EXAMPLE, "trade.yaml", "--definition", "trade").stdout)["name"] == "trade"
    assert "did you mean `trade`" in run("graph", "trade.yaml", "--definition", "trad").stderr


def test_diff_of_files_and_of_folders(run, trade_text):
    Path("new").mkdir()
    Path("new/trade.yaml").write_text(trade_text.replace("atLeast: 2", "atLeast: 3"))
    Path("new/extra.yaml").write_text("steps: [{action: c}]")
    assert "2 of 3 -> 3 of 3" in run("diff", "trade.yaml", "new/trade.yaml").stdout
    found = json.loads(run("diff", "trade.yaml", "new", "--json").stdout)
    changes = [(change["change"], change["name"]) for one in found for change in one["changes"]]
    assert changes == [("changed", "settle-trade"), ("added", "extra")]
