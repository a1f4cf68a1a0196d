"""An app: definitions, and the handlers of their capabilities."""

from __future__ import annotations

import importlib
import inspect
import os
import sys
import sysconfig
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from quorumbus.definition.binding_model import DEADLINE_ENFORCER
from quorumbus.definition.builder import CaseBuilder
from quorumbus.definition.loader import load, to_stderr
from quorumbus.definition.model import Definition
from quorumbus.definition.problems import DefinitionError, Problem, spell_path
from quorumbus.engine.plan import Plan
from quorumbus.errors import SetupError
from quorumbus.task import Handler

Source = str | os.PathLike[str] | Definition | CaseBuilder
Function = TypeVar("Function", bound=Handler)


class App:
    def __init__(self, *sources: Source) -> None:
        """Files, folders or definitions built in Python. They are read when the app is first used.

        A relative path is looked for in the working directory, and then beside the file that makes the app.
        """
        beside = Path(sys._getframe(1).f_globals.get("__file__", ".")).resolve().parent
        self._sources = [_located(source, beside) for source in sources]
        self._handlers: dict[str, Handler] = {}
        self._plans: list[Plan] | None = None

    def capability(self, name: str) -> Callable[[Function], Function]:
        """Registers the handler of a capability: an async function, or a plain one, run on a thread."""
        if not isinstance(name, str):
            raise TypeError('give the capability\'s name, as in @app.capability("settlement")')

        def register(handler: Function) -> Function:
            if name == DEADLINE_ENFORCER:
                raise SetupError(f"{DEADLINE_ENFORCER} is built in, and takes no handler")
            if name in self._handlers:
                raise SetupError(f"the capability {name!r} has a handler already")
            self._handlers[name] = handler
            return handler

        return register

    def use_files(self, path: str | os.PathLike[str]) -> None:
        """Takes the definitions at `path` in place of the app's own files."""
        built = [source for source in self._sources if isinstance(source, Definition | CaseBuilder)]
        self._sources, self._plans = [Path(path), *built], None

    @property
    def plans(self) -> list[Plan]:
        return self.load()

    def load(self, warn: Callable[[str], None] = to_stderr) -> list[Plan]:
        """Reads the definitions, once. Raises DefinitionError."""
        if self._plans is None:
            sources = (
                source.build() if isinstance(source, CaseBuilder) else source for source in self._sources
            )
            self._plans = [Plan(definition) for definition in load(list(sources), warn=warn)]
        return self._plans

    @property
    def definitions(self) -> list[Definition]:
        return [plan.definition for plan in self.plans]

    @property
    def handlers(self) -> dict[str, Handler]:
        handlers = dict(self._handlers)
        for builder in (source for source in self._sources if isinstance(source, CaseBuilder)):
            for name, handler in builder.handlers.items():
                if handlers.setdefault(name, handler) is not handler:
                    raise SetupError(f"the capability {name!r} has two handlers")
        return handlers

    def require_handlers(self, plans: Sequence[Plan]) -> None:
        handlers = self.handlers
        for name, handler in handlers.items():
            try:
                inspect.signature(handler, follow_wrapped=False).bind("task")
            except TypeError:
                raise SetupError(
                    f"the handler of {name!r} must be a function of one argument, the task"
                ) from None
            except ValueError:
                pass  # a built-in that has no signature
        missing = {
            f"{name} (in {plan.name}{'' if plan in self.plans else ', an earlier version with live cases'})"
            for plan in plans
            for name, policy in plan.policies.used.items()
            if name not in handlers and not policy.capability.remote
        }
        if missing:
            fix = "add one with @app.capability(NAME), or declare the capability `remote: true`"
            if {plan.name for plan in plans} - {plan.name for plan in self.plans}:
                fix += ". If those cases are another app's, give this one its own --prefix"
            raise SetupError(f"no handler for {', '.join(sorted(missing))}; {fix}")


def import_app(reference: str) -> App:
    """Finds MODULE:APP from the working directory. MODULE may also be the path of a .py file."""
    module_name, _, attribute = reference.rpartition(":")
    if not module_name or not attribute.isidentifier():
        raise SetupError(f"{reference!r} is not MODULE:APP, such as app:app")
    folder = Path.cwd()
    if module_name.endswith(".py") or os.sep in module_name:
        folder, module_name = Path(module_name).resolve().parent, Path(module_name).stem
    sys.path.insert(0, str(folder))
    try:
        module = importlib.import_module(module_name)
    except (DefinitionError, SetupError):
        raise
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and f"{module_name}.".startswith(f"{error.name}."):
            raise SetupError(
                f"there is no module {module_name!r} in {folder} or on the Python path"
            ) from None
        raise DefinitionError(_import_problems(error, module_name)) from error
    found = getattr(module, attribute, None)
    if isinstance(found, CaseBuilder | Definition):
        return App(found)
    if not isinstance(found, App):
        raise SetupError(f"the module {module_name!r} has no App named {attribute!r}")
    return found


def _import_problems(error: Exception, module_name: str) -> list[Problem]:
    """Placed at the innermost line of the user's own code."""
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename[0] != "<"]
    libraries = (*map(sysconfig.get_path, ("stdlib", "purelib")), f"{Path(__file__).parent}{os.sep}")
    own = [frame for frame in frames if not frame.filename.startswith(libraries)]
    own = own or [frame for frame in frames if frame.name == "<module>"]
    file, line = (own[-1].filename, own[-1].lineno) if own else (module_name, None)
    causes = [f"{type(error).__name__}: {error}"]
    if isinstance(error, SyntaxError) and error.filename:
        file, line, causes = error.filename, error.lineno, [f"SyntaxError: {error.msg}"]
    elif isinstance(error, ValidationError):
        causes = [f"{error.title} {spell_path(found['loc'])}: {found['msg']}" for found in error.errors()]
    return [Problem((), cause, "", file, line) for cause in causes]


def _located(source: Source, beside: Path) -> Source:
    if (
        isinstance(source, Definition | CaseBuilder)
        or Path(source).exists()
        or not (beside / source).exists()
    ):
        return source
    return beside / source
