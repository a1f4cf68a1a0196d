"""A network with only loopback. Restate asks the internet for updates, and has no switch for that."""

import fcntl
import os
import socket
import struct
import sys

import psutil

from rig import Unavailable, program

_INSIDE = "BENCHMARK_ISOLATED"
_SET_INTERFACE_FLAGS, _UP = 0x8914, 0x1  # SIOCSIFFLAGS and IFF_UP, from netdevice(7)


def enter_private_network() -> None:
    """Run this command again, from its start, in a new network namespace; there, bring up loopback."""
    if _INSIDE not in os.environ:
        unshare = program("unshare", "util-linux (the benchmark runs only on Linux)")
        as_root = ["--map-root-user"] if os.geteuid() else []
        command = [unshare, "--net", *as_root, sys.executable, *sys.orig_argv[1:]]
        os.execve(unshare, command, {**os.environ, _INSIDE: "1"})
    require_private_network()
    with socket.socket() as control:
        fcntl.ioctl(control, _SET_INTERFACE_FLAGS, struct.pack("16sH", b"lo", _UP).ljust(40, b"\0"))


def require_private_network() -> None:
    if others := [name for name, state in psutil.net_if_stats().items() if state.isup and name != "lo"]:
        raise Unavailable(f"the benchmark needs a network with only loopback, and this one has {others[0]}")
