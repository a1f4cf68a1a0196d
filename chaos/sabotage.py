"""Takes a safeguard out of a worker, to show that the checker then fails."""

from quorumbus.store import partitions


def _remove_from_commit(line: str) -> None:
    script = partitions.script
    if script("commit").count(line) != 1:
        raise RuntimeError(f"commit.lua no longer has the line {line!r}")
    partitions.script = lambda name: script(name).replace(line, "")  # type: ignore[assignment]


SABOTAGES = {
    "fencing": lambda: _remove_from_commit('if stored[1] ~= ARGV[1] then return "fenced" end'),
    "outbox": lambda: _remove_from_commit('if ARGV[5] ~= "" then redis.call("RPUSH", KEYS[2], ARGV[5]) end'),
}
