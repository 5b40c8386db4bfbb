"""Any result as a folder of files, or as text."""

import importlib
from os import PathLike
from pathlib import Path
from typing import Any

from fairkit._core.checks import listing
from fairkit._core.exceptions import InputError, Parameter
from fairkit._core.text import printable
from fairkit._io.writing import write_folder

# The module that reports each kind of result. It has `files(result)`, which maps every name that
# the report can have to its content or None, and `text(result)`. The results of studies, which
# lie above this package, have those as their methods `_report_files` and `_report_text`.
_MODULES = {
    "ARTAnalysis": "_anova",
    "AuditResult": "_audit",
    "Comparison": "_comparison",
    "CostOfFairness": "_comparison",
    "ErrorOfFairness": "_comparison",
    "MixedAnalysis": "_mixed",
    "PolicyComparison": "_market",
    "ScenarioComparison": "_lending",
}


def save_report(result: Any, folder: str | PathLike[str], **options: Any) -> list[Path]:
    """Write a result's report and tables: the files that its command writes.

    The folder's earlier results are replaced all together or not at all. A file that fairkit did
    not write there as this kind of result, or that has changed since, is never replaced: if one is
    in the way, nothing is written.

    Read more in the :doc:`guide </guides/price-of-fairness>`.

    Parameters
    ----------
    result : object
        A comparison, an audit or an analysis.
    folder : path
        Where the files go. It is made if need be.
    **options
        For an ANOVA or a mixed model, ``table_format``: "csv" (default), "markdown" or "latex".

    Returns
    -------
    list of Path
        The files written.

    Examples
    --------
    >>> import pandas as pd
    >>> from fairkit.reports import save_report
    >>> from fairkit.stats import art_analysis
    >>> data = pd.DataFrame({"arm": list("aaabbb"), "y": [1, 2, 3, 5, 6, 10]})
    >>> result = art_analysis(data, dv="y", between="arm")
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save_report(result, folder)[0].name
    'report.html'
    """
    if hasattr(result, "_report_files"):
        files = result._report_files(**options)
    else:
        files = _reporter(result).files(result, **options)
    kind = _MODULES.get(name := type(result).__name__, name).removeprefix("_")
    return write_folder(folder, files, source=getattr(result, "source", None), kind=kind)


def summarize(result: Any) -> str:
    """Give a result as the sentences and tables that its command prints.

    Read more in the :doc:`guide </guides/audit>`.

    Parameters
    ----------
    result : object
        A comparison, an audit or an analysis.

    Examples
    --------
    >>> import pandas as pd
    >>> from fairkit.reports import summarize
    >>> from fairkit.stats import art_analysis
    >>> data = pd.DataFrame({"arm": list("aaabbb"), "y": [1, 2, 3, 5, 6, 10]})
    >>> result = art_analysis(data, dv="y", between="arm")
    >>> "The data show an effect on y of arm (p = .021)." in summarize(result)
    True
    """
    if hasattr(result, "_report_text"):
        return printable(result._report_text())
    return printable(_reporter(result).text(result))


def _reporter(result: Any) -> Any:
    # By name, so that reporting one result does not load the packages of all the others.
    kind = type(result).__name__
    if kind not in _MODULES:
        raise InputError(Parameter("result"), f" must be one of {listing(_MODULES)}; got a {kind}.")
    return importlib.import_module(f"fairkit.reports.{_MODULES[kind]}")
