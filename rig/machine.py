"""What the rig takes from the machine: programs, ports and a cache."""

import fcntl
import os
import random
import shutil
import socket
from collections.abc import Callable
from pathlib import Path

LOOPBACK = "127.0.0.1"

# Below the kernel's ephemeral range, so that no client takes a server's port while it restarts.
_PORTS = range(20_000, 32_000)
_ports_given: set[int] = set()


class Unavailable(Exception):
    """Something that is needed is not installed. The message says what to install."""


def program(name: str, install: str) -> str:
    """The path of a program on PATH; `install` says how to get it."""
    path = shutil.which(name)
    if path is None:
        raise Unavailable(f"{name} is not on PATH: install {install}")
    return path


def free_port() -> int:
    """A loopback port that nothing listens on, and that this process has not been given before."""
    while True:
        port = random.SystemRandom().choice(_PORTS)
        if port in _ports_given:
            continue
        with socket.socket() as probe:
            try:
                probe.bind((LOOPBACK, port))
            except OSError:
                continue
        _ports_given.add(port)
        return port


def cache_folder(name: str, fill: Callable[[Path], None]) -> Path:
    """A folder in the user's cache, which `fill` fills once however many processes ask for it."""
    root = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "quorumbus")
    folder = root / name
    complete = folder / ".complete"
    root.mkdir(parents=True, exist_ok=True)
    with open(root / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not complete.exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            fill(folder)
            complete.touch()
    return folder
