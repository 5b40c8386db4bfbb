"""Opening the pickles of releases 35295ab and f904198, which name private classes.

Those classes come back as bare records, from which `upgrade` builds today's state. This module is
imported with fairkit, so it loads nothing until a pickle asks for an old name.
"""

import importlib
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_OLD_MODULES = {
    "fairkit._core.encoding",
    "fairkit._core.group_model",
    "fairkit._core.scoring",
    "fairkit._core.view",
    "fairkit._rules.calibration",
    "fairkit._rules.choice",
    "fairkit._rules.group_free",
    "fairkit._rules.savings",
    "fairkit._rules.transport",
    "fairkit.datasets._as_trained",
    "fairkit.model_selection._as_trained",
    "fairkit.postprocessing._threshold_rule",
    "fairkit.postprocessing._transport",
    "fairkit.preprocessing._encoding",
}


class Record:
    """An object of an old class: its attributes, and in its type's name that of the class."""


def _old_class(name: str) -> type:
    if name.startswith("__"):
        raise AttributeError(name)
    if name == "AsTrained":  # a step of a Pipeline, which no estimator of ours could convert
        return importlib.import_module(f"{__name__}.as_trained").AsTrained
    return type(name, (Record,), {})


class _OldModules:
    """An import hook that answers for the old modules."""

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in _OLD_MODULES else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = _old_class


def install() -> None:
    """Let pickles import the old names."""
    sys.meta_path.append(_OldModules())
