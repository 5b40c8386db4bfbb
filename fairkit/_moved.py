"""Private modules that have moved, which pickles made by earlier releases still name."""

import importlib
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

# Where the classes of each old module are now. Entries are never removed.
MOVED = {
    "fairkit._core.draws": "fairkit._meta.draws",
    "fairkit._core.group_model": "fairkit._meta.group_model",
    "fairkit._core.scoring": "fairkit._meta.scoring",
    "fairkit._core.tally": "fairkit._core.counts",
    "fairkit._core.view": "fairkit._meta.view",
    "fairkit.datasets._as_trained": "fairkit.model_selection._as_trained",
    "fairkit.metrics._constraints": "fairkit._core.constraints",
    "fairkit.metrics._tally": "fairkit._core.counts",
    "fairkit.postprocessing._threshold_rule": "fairkit._rules.choice",
    "fairkit.postprocessing._transport": "fairkit._rules.transport",
    "fairkit.preprocessing._encoding": "fairkit._core.encoding",
}


class _Aliases:
    """Answers an import of an old module with the new one, and loads nothing before that."""

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in MOVED else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = importlib.import_module(MOVED[module.__name__])


def install() -> None:
    """Let the old names be imported."""
    sys.meta_path.append(_Aliases())
