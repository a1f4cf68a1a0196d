"""What `worker` and `work` share: the log, the probes, traces, and stopping on a signal."""

from __future__ import annotations

import asyncio
import gc
import logging
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

import click

from quorumbus import times
from quorumbus.app import App, import_app
from quorumbus.cli import logs
from quorumbus.cli.connecting import Command, option
from quorumbus.definition.problems import DefinitionError
from quorumbus.errors import ServerError, SetupError
from quorumbus.runtime import tracing

if TYPE_CHECKING:
    from quorumbus.runtime.probes import Probes

log = logging.getLogger("quorumbus")
_SIGNALS = (signal.SIGTERM, signal.SIGINT)
_LEAVING_SECONDS = 8  # after the drain; the chart and the compose file allow 10


def _address(_: click.Context, __: click.Parameter, text: str | None) -> tuple[str, int] | None:
    if not text:
        return None
    host, port = text.strip().rpartition(":")[::2]
    if not (host and port.isdecimal() and 0 < int(port) < 65536):
        raise click.BadParameter(f"{text!r} is not HOST:PORT, such as 127.0.0.1:9464")
    return host.strip("[]"), int(port)


def _choice(*choices: str) -> click.Choice[str]:
    return click.Choice(choices, case_sensitive=False)


_OPTIONS = [
    option(
        "--definitions",
        type=click.Path(exists=True),
        help="A file or folder to use in place of the app's files.",
    ),
    option(
        "--drain-timeout",
        type=times.parse_duration,
        default="2s",
        show_default=True,
        metavar="DURATION",
        help="How long running handlers may take on SIGTERM.",
    ),
    option("--http", metavar="HOST:PORT", callback=_address, help="Serve /healthz, /readyz and /metrics."),
    option("--log-format", type=_choice("text", "json"), default="text", show_default=True),
    option(
        "--log-level", type=_choice("debug", "info", "warning", "error"), default="info", show_default=True
    ),
]


def serving_options(command: Command) -> Command:
    """The command passes them on to `Serving`."""
    for add in reversed(_OPTIONS):
        command = add(command)
    return command


def comma_separated(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


@dataclass
class Serving:
    definitions: str | None
    drain_timeout: int
    http: tuple[str, int] | None
    log_format: str
    log_level: str
    probes: Probes | None = None

    @contextmanager
    def process(self, reference: str) -> Iterator[App]:
        """Surrounds the whole life of the command, and gives its app."""
        logs.configure(self.log_format, self.log_level)
        for number in _SIGNALS:
            signal.signal(number, lambda *_: os._exit(0))  # nothing is held yet
        try:
            with ExitStack() as stack:
                if self.http:
                    from quorumbus.runtime.probes import Probes

                    self.probes = Probes()
                    stack.enter_context(self.probes.serving(*self.http))
                app = import_app(reference)
                if self.definitions:
                    app.use_files(self.definitions)
                app.load(warn=log.warning)
                stack.enter_context(tracing.exporting())
                yield app
        except Exception as error:
            is_explained = isinstance(error, DefinitionError | SetupError | ServerError)
            if is_explained and self.log_format == "text" and not _has_stuck_threads():
                raise
            log.critical("%s", error, exc_info=not is_explained)
            status = 2 if isinstance(error, DefinitionError | SetupError) else 1
            leave_stuck_threads(status)
            sys.exit(status)
        leave_stuck_threads()

    def settle_in(self, stop: Callable[[], None]) -> None:
        """From here on a signal stops it in good order, or at last without, which loses nothing either."""
        loop = asyncio.get_running_loop()
        last_resort = threading.Timer(self.drain_timeout / 1000 + _LEAVING_SECONDS, _give_up)
        last_resort.daemon = True

        def on_signal(*_: object) -> None:  # not the loop's own, since a handler may be blocking that
            for number in _SIGNALS:
                signal.signal(number, lambda *_: None)
            last_resort.start()
            if not loop.is_closed():
                loop.call_soon_threadsafe(stop)

        for number in _SIGNALS:
            signal.signal(number, on_signal)
        gc.freeze()  # all that is loaded by now stays for good


def leave_stuck_threads(status: int = 0) -> None:
    """A handler that is stuck on a thread must not keep the process alive."""
    if _has_stuck_threads():
        sys.stdout.flush()
        os._exit(status)


def _has_stuck_threads() -> bool:
    return any(
        not thread.daemon and thread is not threading.main_thread() for thread in threading.enumerate()
    )


def _give_up() -> None:
    log.warning("leaving now: a handler will not stop, or a server does not answer")
    os._exit(0)
