"""The public function that audits a table of decisions."""

import warnings
from collections.abc import Mapping, Sequence
from contextlib import closing
from os import PathLike
from pathlib import Path
from typing import Any

import narwhals as nw
import pandas as pd

from fairkit._core.exceptions import InputError, Parameter
from fairkit._io.table import TableReader
from fairkit.auditing._analysis import analyze
from fairkit.auditing._batches import BatchSource
from fairkit.auditing._engines import EngineSource
from fairkit.auditing._readers import FrameReader, ParquetFolderReader
from fairkit.auditing._result import AuditResult
from fairkit.auditing._settings import Settings
from fairkit.auditing._sources import Source


def audit(
    data: Any,
    *,
    sensitive: str | Sequence[str] | None = None,
    group_probabilities: Sequence[str] | None = None,
    decision: str | None = None,
    target: str | None = None,
    score: str | None = None,
    threshold: float | str | None = None,
    top: float | str | None = None,
    count: str | None = None,
    reference_group: Any = None,
    min_group_size: int = 30,
    controls: str | Sequence[str] | None = None,
    by: str | None = None,
    period: str | None = None,
    cuts: Mapping[str, float | str | Sequence[float | str]] | None = None,
    pos_label: Any = None,
    favorable_label: Any = None,
    positive_decision: Any = None,
    weight: str | None = None,
    fp_cost: Any = None,
    fn_cost: Any = None,
    confidence: float = 0.95,
    constraint: str = "demographic_parity",
    max_gap: float | None = None,
    latest: bool = False,
    drop_missing: bool = False,
    verbose: bool = False,
    **reading: Any,
) -> AuditResult:
    """Audit decisions or scores: how each group fares, and which gaps are more than chance.

    No model is needed, and no true outcome. Everything is computed from counts, so the table can
    have any length, except with `controls`.
    :func:`~fairkit.reports.save_report` writes the result as a report.
    Read more in the :doc:`guide </guides/audit>`.

    Parameters
    ----------
    data : DataFrame, path or lazy frame
        A row per decision: a data frame, a file, a folder of Parquet files, or a Dask, DuckDB, lazy
        polars or Spark frame, whose :doc:`engine does the counting </guides/clusters>`.
    sensitive : str or list of str
        The columns of groups. Each is audited alone, and then their combinations. A blank, a
        spreadsheet's error value and such words as "Unknown" count as an unknown group.
    group_probabilities : list of str, optional
        In place of `sensitive`: a column for each group, named after it, with each row's
        probability of being in that group.
    decision : str, optional
        The column of decisions: labels, or amounts such as interest rates. Give this, or `score`,
        or both.
    target : str, optional
        The column of true outcomes, for error rates, AUC and calibration.
    score : str, optional
        A column of scores. Without `decision`, `threshold` or `top`, a score above the median of
        all rows is a positive decision.
    threshold : float or str, optional
        A score of this or more, such as 0.15 or "15%", is a positive decision.
    top : int, float or str, optional
        Select this many of the highest scores, or a share such as 0.1 or "10%". All who tie with
        the last are selected too.
    count : str, optional
        The column that says how many people a row stands for.
    reference_group : value, list or dict, optional
        The group that the others are compared with, such as ``"White"`` or
        ``{"race": "White", "sex": "Male"}``. By default it is the most favoured of those that
        have enough rows to compare with.
    min_group_size : int, default=30
        A rate with fewer rows than this in its denominator is listed, but sets no finding.
    controls : str or list of str, optional
        Legitimate factors to hold constant in a regression of the decision. They take at most
        2,000,000 rows, and no lazy frame.
    by : str, optional
        A column of months, branches or jobs, within each of which the gaps are measured.
    period : {"day", "week", "month", "quarter", "year"}, optional
        Gathers the dates in `by`.
    cuts : dict, optional
        Where to cut a column of numbers into bands, such as ``{"age": [40, 62]}``. A number equal
        to a cut goes in the band above.
    pos_label : label, optional
        The positive outcome; by default the last when sorted or, of SPSS or Stata value labels,
        "Yes" or else that of the higher code. Here and in the next two, a code names its label.
    favorable_label : label, optional
        The outcome that people want to have predicted; by default the positive one. Without a
        target it is a value of `decision` or, for scores alone and amounts, "high" or "low".
    positive_decision : value or list, optional
        The values of `decision` that are positive. By default they are those that spell the
        positive outcome or, without a target, such values as 1, yes and hired.
    weight : str, optional
        A column of sampling weights. Unlike a `count`, they add no precision.
    fp_cost, fn_cost : float, dict or str, optional
        The cost of a false positive and of a false negative: a number, a number for each group,
        or a column's name.
    confidence : float, default=0.95
        The intervals' coverage. A fair process gets a finding in at most the remaining share of
        audits.
    constraint : str, default="demographic_parity"
        The :doc:`constraint </constraints>` whose gap `max_gap` bounds, and whose rates `by`
        follows.
    max_gap : float, optional
        The largest gap that passes, between any two groups that are large enough to judge.
    latest : bool, default=False
        Check `max_gap` on the latest value of `by` alone.
    drop_missing : bool, default=False
        Leave out rows with a blank, and count them in a warning.
    verbose : bool, default=False
        Show progress on a long table.
    **reading
        `sheet`, `decimal`, `encoding`, `keep_case` and `missing` (your codes for a missing value),
        which :func:`~fairkit.datasets.read_table` describes.

    Returns
    -------
    AuditResult

    Notes
    -----
    The impact ratio of group g is P(favourable | g) / P(favourable | reference). Rates have
    Wilson's intervals, which are combined for a gap [1]_ and, on the log scale, for a ratio. Two
    rates are compared by Fisher's exact test, and Bonferroni's method shares the level among all
    tests. Amounts have Welch's intervals.

    With probabilities p, the groups' rates are the least-squares solution β of y ≈ p'β [2]_, with
    a sandwich covariance and Fieller's intervals for ratios. The weighted estimate is Σ p y / Σ p.

    References
    ----------
    .. [1] Newcombe (1998). Interval estimation for the difference between independent
       proportions: comparison of eleven methods. Statistics in Medicine 17, 873-890.
    .. [2] McCartan, Fisher, Goldin, Ho and Imai (2025). Estimating racial disparities when race is
       not observed. Journal of the American Statistical Association.
       doi:10.1080/01621459.2025.2526695

    Examples
    --------
    >>> import pandas as pd
    >>> from fairkit.auditing import audit
    >>> log = pd.DataFrame({"sex": ["f", "m"] * 100, "hired": [0, 1, 1, 1] * 50})
    >>> result = audit(log, sensitive="sex", decision="hired")
    >>> result.groups[["group", "n", "selection_rate", "impact_ratio", "shortfall"]]
      group    n  selection_rate  impact_ratio  shortfall
    0     f  100             0.5           0.5       50.0
    1     m  100             1.0           1.0        0.0
    """
    settings = Settings(
        sensitive=_several(sensitive),
        group_probabilities=_several(group_probabilities),
        decision=decision,
        target=target,
        score=score,
        threshold=threshold,
        top=top,
        count=count,
        reference_group=reference_group,
        min_group_size=min_group_size,
        controls=_several(controls),
        by=by,
        period=period,
        cuts=cuts or {},
        pos_label=pos_label,
        favorable_label=favorable_label,
        positive_decision=_several(positive_decision) or None,
        weight=weight,
        fp_cost=fp_cost,
        fn_cost=fn_cost,
        confidence=confidence,
        constraint=constraint,
        max_gap=max_gap,
        latest=latest,
        drop_missing=drop_missing,
    )
    notes: list[Warning] = []
    with closing(_open(data, settings, verbose, warn=notes.append, **reading)) as source:
        result = analyze(source, notes)
    for text, warning in {str(note): note for note in notes}.items():
        result.warnings.append(text)
        warnings.warn(warning, stacklevel=2)
    return result


def _open(data: Any, settings: Settings, verbose: bool, **reading: Any) -> Source:
    """The source for a path or a frame."""
    if isinstance(data, str | PathLike):
        path = Path(data).expanduser()
        reader: Any = ParquetFolderReader if path.is_dir() else TableReader
        return BatchSource(reader(path, expect=settings.columns, **reading), settings, verbose)
    if not isinstance(data, pd.DataFrame):
        frame = nw.from_native(data, pass_through=True)
        if isinstance(frame, nw.LazyFrame):
            return EngineSource(frame, settings, verbose, **reading)
        if not isinstance(frame, nw.DataFrame):
            kind = type(data).__name__
            raise InputError(Parameter("data"), f" must be a frame or a path; got a {kind}.")
    return BatchSource(FrameReader(data, expect=settings.columns, **reading), settings, verbose)


def _several(values: Any) -> list[Any]:
    values = values if pd.api.types.is_list_like(values) else [values]
    return list(dict.fromkeys(value for value in values if value is not None))
