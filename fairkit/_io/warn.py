"""Where the judgements that reading a table took are reported."""

import warnings
from collections.abc import Callable

from fairkit._core.exceptions import TableWarning

# A caller that keeps them in its result gives a list's `append`.
Warn = Callable[[TableWarning], object]


def issue_warning(warning: TableWarning) -> None:
    """The default: a Python warning."""
    warnings.warn(warning, stacklevel=3)
