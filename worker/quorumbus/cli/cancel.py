from quorumbus.cli.sending import case_command
from quorumbus.events.commands import Cancel


@case_command
def command(definition: str, key: str) -> Cancel:
    """Cancel a case, and the work that it has under way."""
    return Cancel(definition, key)
