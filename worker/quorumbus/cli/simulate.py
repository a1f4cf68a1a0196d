from collections.abc import Sequence

import click

from quorumbus import times
from quorumbus.cli.script_file import load_script
from quorumbus.cli.sources import load_plans
from quorumbus.cli.timeline import DEFAULT_KEY, EXPLAINED_CASES, Outcomes, Timeline, json_option, note
from quorumbus.definition.problems import closest
from quorumbus.engine.plan import Plan
from quorumbus.offline.script import Script, ScriptedInput, Start
from quorumbus.offline.simulation import Simulation


@click.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@click.option("--script", "script_file", metavar="FILE", help="What arrives when, and how work goes.")
@json_option
def command(files: tuple[str, ...], script_file: str | None, as_json: bool) -> None:
    """Play a script on a virtual clock, with scripted work in place of handlers.

    Each FILE is a definition, a folder or MODULE:APP. With no inputs, one case of the first is started.
    """
    plans = load_plans(files)
    script = load_script(script_file, plans) if script_file else Script()
    if "inputs" not in script.model_fields_set:
        script = script.model_copy(update={"inputs": [ScriptedInput(start=Start(key=DEFAULT_KEY))]})
    simulation = Simulation(plans, script)
    world, timeline, outcomes = simulation.world, Timeline(as_json, plans, simulation.start), Outcomes()
    for event in simulation.stream():
        timeline.show(event)
        outcomes.take(event)
    timeline.flush()
    for refusal in world.refusals:
        when = times.format_duration(refusal.time - simulation.start)
        note(f"dead letter at {when}, {refusal.id}: {refusal.reason}")
    _note_what_was_unused(script, plans, {key for _, key in outcomes.states})
    cases = [world.cases[address] for address in outcomes.open[:EXPLAINED_CASES]]
    timeline.close(outcomes, [(world.catalog.versions[c.header.version], c) for c in cases], world.now)


def _note_what_was_unused(script: Script, plans: Sequence[Plan], keys: set[str]) -> None:
    heard = {name for plan in plans for name in plan.triggers_by_type}
    for name in sorted({entry.event["type"] for entry in script.inputs if entry.event} - heard):
        likely = closest(name, heard)
        note(f"no trigger takes the type `{name}`" + (f"; did you mean `{likely}`?" if likely else ""))
    until = times.parse_duration(script.until)
    if late := sum(times.parse_duration(entry.at) > until for entry in script.inputs):
        note(f"{late:,} of the inputs come after `until` ({script.until}), and were not played")
    capabilities = {name for plan in plans for name in plan.policies.used}
    for entry in script.work:
        key = entry.rpartition(":")[0]
        if key and entry not in capabilities and keys.isdisjoint((key, key.rpartition(":")[0])):
            note(f"`{entry}` in `work` was not used, since no case has that key")
