import click

from quorumbus.cli.connecting import Servers, run, server_options
from quorumbus.cli.terminal import safe
from quorumbus.cli.timeline import counted
from quorumbus.runtime.recovery import Loss, Replay, find_losses, recover, replay_of


@click.command()
@server_options(redis=True)
@click.option("--dry-run", is_flag=True, help="Only say what would be replayed.")
def command(servers: Servers, dry_run: bool) -> None:
    """Resume partitions that stopped because Redis lost writes.

    Each goes on from what Redis still has, and reads its inbox again from there. Handlers may run again, and
    state changes are published again under new event ids. If a fuller copy of Redis exists, restore it first.
    """
    run(_recover(servers, dry_run))


async def _recover(servers: Servers, dry_run: bool) -> None:
    async with servers.backend() as backend:
        losses = await find_losses(backend)
        for loss in losses:
            _describe(loss, await replay_of(backend, loss))
            if not dry_run:
                click.echo(
                    "  recovered" if await recover(backend, loss) else "  someone else has recovered it"
                )
    if not losses:
        click.echo("No partition has lost writes.")
    elif dry_run:
        click.echo("Nothing was changed. Run again without --dry-run to resume.")


def _describe(loss: Loss, replay: Replay) -> None:
    click.echo(
        f"partition {loss.partition} lost writes: {counted(replay.inputs, 'input')} of "
        f"{counted(replay.cases, 'case')} to replay, from inbox offset {loss.offset}"
    )
    for definition, key in replay.first_cases:
        click.echo(safe(f"  {definition} {key}"))
    if unnamed := replay.cases - len(replay.first_cases):
        click.echo(f"  and {unnamed:,} more")
    if loss.expired:
        click.echo(f"  {loss.expired:,} earlier records have expired from Kafka, and cannot be replayed")
