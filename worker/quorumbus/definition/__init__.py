"""Definitions: the model, and the files and Python that produce it. Names are imported on first use."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from quorumbus.definition.public import *  # noqa: F403
else:

    def __getattr__(name):
        # `from quorumbus.definition import loader` asks here first, and must not import everything.
        if name[0].isupper() or name in ("__all__", "definition_schema", "load", "to_yaml", "validate"):
            return getattr(import_module(f"{__name__}.public"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
