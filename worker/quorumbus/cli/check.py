"""`quorumbus check`."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from quorumbus import values
from quorumbus.cli.sources import load_plans
from quorumbus.cli.terminal import safe
from quorumbus.definition.yaml_writer import dump_yaml
from quorumbus.errors import SetupError

if TYPE_CHECKING:
    from quorumbus.analysis.checker.report import Report


@click.command("check")
@click.argument("sources", metavar="FILE...", nargs=-1, required=True)
@click.option("--strict", is_flag=True, help="Exit 1 if there is a warning.")
@click.option("--allow", metavar="ID", multiple=True, help="Take this warning as intended. Repeatable.")
@click.option("--no-explore", is_flag=True, help="Only validate.")
@click.option("--json", "as_json", is_flag=True, help="Print the reports, scripts included, as JSON.")
@click.option(
    "--scripts",
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    help="Write each finding's `simulate` script here.",
)
@click.pass_context
def command(
    context: click.Context,
    sources: tuple[str, ...],
    strict: bool,
    allow: tuple[str, ...],
    no_explore: bool,
    as_json: bool,
    scripts: Path | None,
) -> None:
    """Validate definitions, and explore the orders in which things can happen to their cases.

    FILE is a file, a folder or MODULE:APP. Exits 2 if a definition is refused.
    """
    if no_explore and (scripts or allow):
        raise click.UsageError("--scripts and --allow need the exploration; leave out --no-explore")
    plans = load_plans(sources)
    if no_explore:
        valid = [{"definition": plan.name, "version": plan.version} for plan in plans]
        click.echo(values.encode(valid) if as_json else "\n".join(f"{plan.name}: valid" for plan in plans))
        return
    from quorumbus.analysis.checker.report import check  # validation alone need not wait for this

    reports = []
    for plan in plans:
        reports.append(report := check(plan, plans))
        for finding in report.findings:
            finding.level = "info" if finding.id in allow else finding.level
        if scripts:
            _write_scripts(report, scripts)
        for line in () if as_json else _lines(report):
            click.echo(safe(line))
    findings = [finding for report in reports for finding in report.findings]
    warned = any(finding.level == "warning" for finding in findings)
    if as_json:
        click.echo(values.encode(reports))
    elif scripts and findings:
        click.echo(
            safe(f"Replay one with: quorumbus simulate {' '.join(sources)} --script {scripts}/ID.yaml")
        )
    elif warned:
        click.echo("Add --scripts DIR for a `simulate` script that reproduces each finding.")
    for unused in sorted(set(allow) - {finding.id for finding in findings}):
        click.echo(safe(f"quorumbus: --allow {unused} matches no finding"), err=True)
    context.exit(int(strict and warned))


def _lines(report: Report) -> Iterator[str]:
    from quorumbus.analysis.checker.report import FATAL_FAILURE

    if report.exhausted:
        yield f"{report.definition}: valid; explored every order ({report.positions:,} states)"
    else:
        yield (
            f"{report.definition}: valid; too many orders to explore them all, so sampled "
            f"({report.positions:,} states and {report.samples:,} whole runs)"
        )
    for finding in report.findings:
        if finding.kind != FATAL_FAILURE:
            yield f"  {'warning' if finding.level == 'warning' else 'allowed'}: {finding.message}"
            yield from (f"    fix: {finding.fix}", f"    id: {finding.id}")
    if fatal := [finding.items[0] for finding in report.findings if finding.kind == FATAL_FAILURE]:
        yield f"  info: single failures that can fault the case: {', '.join(fatal)}"
    yield from (f"  note: {note}" for note in report.notes)


def _write_scripts(report: Report, folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for finding in report.findings:
            claim = f"It leaves the case {finding.claim.key} {finding.claim.state}."
            heading = f"# {safe(finding.message)}\n# {safe(claim)}\n"
            body = dump_yaml(finding.script, compact=True)
            (folder / f"{finding.id}.yaml").write_text(heading + body, encoding="utf-8")
    except OSError as error:
        raise SetupError(f"cannot write scripts to {folder}: {error.strerror}") from None
