"""Power against sample size, for any study that can be simulated."""

from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from fairkit._core.checks import check_integer, check_number
from fairkit._core.columns import as_keys
from fairkit._core.exceptions import InputError, Parameter
from fairkit._core.measures import measure_title
from fairkit._core.parallel import RandomState, draw_seeds, run_jobs
from fairkit._io.text import text_table
from fairkit._io.writing import write_folder
from fairkit.plotting import PowerDisplay
from fairkit.reports.page import new_figure
from fairkit.studies._analysis.simulation import SIMULATED

MAX_PARTICIPANTS = MAX_STUDIES = 100_000
# A test's measure, kind and term.
Test = tuple[str, str, str]
_ENOUGH = 0.8
_KEYS = ["measure", "test", "term"]


def simulate_power(
    run_study: Callable[[tuple[int, int]], list[float]],
    planned: list[Test],
    sample_sizes: Sequence[int],
    n_studies: int,
    alpha: float,
    random_state: RandomState,
    **running: Any,
) -> pd.DataFrame:
    """`run_study((size, seed))` gives the number retained, then each planned test's p-value."""
    given = sample_sizes if isinstance(sample_sizes, range) else as_keys(sample_sizes)
    sizes = sorted({check_integer("sample_sizes", n, low=10, high=MAX_PARTICIPANTS) for n in given})
    if not sizes:
        raise InputError(Parameter("sample_sizes"), " is empty; give at least one.")
    n_studies = check_integer("n_studies", n_studies, high=MAX_STUDIES)
    alpha = check_number("alpha", alpha, low=0, high=1, exclusive=True)
    # Sizes take turns, so that the progress bar moves evenly.
    studies = [(size, seed) for seed in draw_seeds(random_state, n_studies) for size in sizes]
    results = run_jobs(run_study, studies, description="Studies", **running)
    outcomes = np.array(list(results)).reshape(n_studies, len(sizes), -1)
    retained, p = outcomes[..., 0], outcomes[..., 1:]
    power = pd.DataFrame(
        dict(zip(_KEYS, test, strict=True))
        | {"n_participants": size, "n_retained": retained[:, i].mean()}
        | _rate(p[:, i, j], alpha)
        for j, test in enumerate(planned)
        for i, size in enumerate(sizes)
    )
    power.attrs["alpha"] = alpha
    return power


def report_power(power: pd.DataFrame, folder: str | PathLike[str]) -> str:
    """Write ``power.csv`` and ``power.png``, and return the summary that the commands print.

    Read more in the :doc:`guide </guides/study-analysis>`.

    Parameters
    ----------
    power : DataFrame
        From a study's ``power_analysis``.
    folder : path
        Where the files go.

    Returns
    -------
    str

    Examples
    --------
    >>> from tempfile import mkdtemp
    >>> from fairkit.studies import report_power
    >>> from fairkit.studies.bidding import StudyDesign, power_analysis
    >>> power = power_analysis(StudyDesign.builtin(), sample_sizes=[40], n_studies=2)
    >>> report_power(power, mkdtemp())[:22]
    'SIMULATED participants'
    """
    if "assumed" not in getattr(power, "attrs", ()):
        raise InputError(Parameter("power"), " must be the table that power_analysis returned.")
    alpha, assumed = power.attrs["alpha"], power.attrs["assumed"]
    figure = PowerDisplay.from_result(power, ax=new_figure()).figure_
    table = power.assign(simulated=True, alpha=alpha, **assumed)
    write_folder(folder, {"power.csv": table, "power.png": figure})
    shares = power.pivot_table("power", _KEYS, "n_participants", sort=False)
    shares = shares.loc[pd.MultiIndex.from_frame(power[_KEYS]).unique()]
    shares = shares.rename(index=lambda name: name.replace("_way", "-way ART"))
    title = f"Share of {power['n_studies'].max():,} studies with p < {alpha:g}, by number recruited"
    lines = [
        SIMULATED,
        "Assumed: " + ", ".join(f"{name}={x:g}" for name, x in assumed.items()) + "\n",
        text_table(shares.map("{:.0%}".format).reset_index(), title=title, n_labels=3) + "\n",
        *power.attrs.get("notes", ()),
    ]
    if power["n_untestable"].any():
        lines.append("Where answers were too few or never varied, a test counts as a miss.")
    lines += ["", _answer(power), f"Plot: {Path(folder, 'power.png')} (intervals are in power.csv)"]
    return "\n".join(lines)


def _answer(power: pd.DataFrame) -> str:
    """The smallest size that gives the first measure's tests 80% power, and which it does not."""
    measure, most = power["measure"].iloc[0], power["n_participants"].max()
    rows = power[power["measure"] == measure]
    rows = rows[rows["test"] == "weighted"] if "weighted" in set(rows["test"]) else rows
    if (rows["n_untestable"] == rows["n_studies"]).all():
        return f"{measure_title(measure)} could not be tested in any study."
    if power.attrs.get("is_null"):
        return "The advice is assumed to have no effect, so these are rates of false positives."
    by_term = rows.groupby("term", sort=False)
    best = by_term["power"].last()
    needed = rows[rows["power"] >= _ENOUGH].groupby("term", sort=False)["n_participants"].min()
    enough = ", ".join(f"{n:,} for “{term}”" for term, n in needed.items())
    short = ", ".join(f"“{term}” has {x:.0%}" for term, x in best.drop(needed.index).items())
    return " ".join(
        [
            f"{measure_title(measure)}: to find an effect in {_ENOUGH:.0%} of studies,",
            f"recruit {enough}." if enough else "none of these sizes is enough.",
            *([f"With {most:,}, {short}."] if short else []),
        ]
    )


def _rate(p: np.ndarray, alpha: float) -> dict[str, Any]:
    hits = int((p < alpha).sum())
    interval = stats.binomtest(hits, len(p)).proportion_ci(method="wilson")
    return {
        "power": hits / len(p),
        "ci_low": interval.low,
        "ci_high": interval.high,
        "n_studies": len(p),
        "n_untestable": int(np.isnan(p).sum()),
    }
