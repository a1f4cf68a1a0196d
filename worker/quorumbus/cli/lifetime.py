"""How a command that runs until it is told to stop comes to its end."""

import asyncio
import os
import signal
import sys
import threading
from collections.abc import Callable


def on_stop(action: Callable[[], None]) -> None:
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, action)


def leave_stuck_threads() -> None:
    """A handler that is stuck on a thread must not keep the process alive."""
    if any(not thread.daemon and thread is not threading.main_thread() for thread in threading.enumerate()):
        sys.stdout.flush()
        os._exit(0)
