"""The names of Redis keys. A partition's share a hash tag, so that Redis Cluster keeps them together."""


def case_id(definition: str, key: str) -> str:
    return f"{definition}/{key}"


def split_case_id(identifier: str) -> tuple[str, str]:
    definition, _, key = identifier.partition("/")
    return definition, key


class PartitionKeys:
    def __init__(self, prefix: str, partition: int) -> None:
        self._base = f"{prefix}:{{{partition}}}"
        self.partition = f"{self._base}:partition"
        self.outbox = f"{self._base}:outbox"
        self.timers = f"{self._base}:timers"
        self.ballots = f"{self._base}:ballots"
        """The ids of cases with open ballots, by when the oldest was opened."""
        self.cases = f"{self._base}:case:"
        """To be followed by a case id."""

    def index(self, version: str, status: str) -> str:
        """Case ids, by start time while they are open and by end time afterwards."""
        return f"{self._base}:index:{version}:{status}"
