"""Power against sample size, for any study that can be simulated."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy import stats

from fairkit._core.checks import check_choice, check_integer, check_number
from fairkit._core.columns import as_keys
from fairkit._core.exceptions import InputError, Parameter
from fairkit._core.measures import measure_title
from fairkit._core.parallel import RandomState, draw_seeds, make_rng, run_jobs
from fairkit._core.text import join_words, text_table
from fairkit._core.typing import Array
from fairkit._io.writing import write_folder
from fairkit.plotting import PowerDisplay
from fairkit.reports.page import new_figure
from fairkit.studies._analysis.simulation import MAX_PARTICIPANTS
from fairkit.studies._analysis.wording import SIMULATED

MAX_STUDIES = 100_000
#: A test's measure, kind and term.
Test: TypeAlias = tuple[str, str, str]
#: Simulates and analyses a study of some size: the number retained, and each test's p-value.
Simulator: TypeAlias = Callable[[int, np.random.Generator], tuple[int, Mapping[Test, float]]]
_TARGET_POWER = 0.8
_KEYS = ["measure", "test", "term"]


def check_sizes(sample_sizes: Sequence[int], most: int = MAX_PARTICIPANTS) -> list[int]:
    """The distinct numbers to recruit, in order."""
    given = sample_sizes if isinstance(sample_sizes, range) else as_keys(sample_sizes)
    sizes = sorted({check_integer("sample_sizes", n, low=10, high=most) for n in given})
    if not sizes:
        raise InputError(Parameter("sample_sizes"), " is empty; give at least one.")
    return sizes


def check_measures(measures: Sequence[str], known: Sequence[str]) -> list[str]:
    """The distinct measures to test, where "all" stands for the `known` ones."""
    chosen = list(known if as_keys(measures) == ["all"] else dict.fromkeys(as_keys(measures)))
    if not chosen:
        raise InputError(Parameter("measures"), " is empty; give at least one.")
    for measure in chosen:
        check_choice("measures", measure, known)
    return chosen


def simulate_power(
    simulator: Simulator,
    planned: Sequence[Test],
    sizes: Sequence[int],
    *,
    n_studies: int,
    alpha: float,
    random_state: RandomState,
    n_jobs: int | None,
    verbose: bool,
    assumed: Mapping[str, float],
    is_null: bool,
    notes: Sequence[str],
    null_tests: Sequence[Test] = (),
    null_hint: str = "",
) -> pd.DataFrame:
    """The table of ``power_analysis``.

    Its report gives what was `assumed`, whether that `is_null` altogether or for some
    `null_tests`, a `null_hint` on how to give the first measure an effect, and the `notes`.
    """
    n_studies = check_integer("n_studies", n_studies, high=MAX_STUDIES)
    alpha = check_number("alpha", alpha, low=0, high=1, exclusive=True)
    # Sizes take turns, so that the progress bar moves evenly.
    studies = [(size, seed) for seed in draw_seeds(random_state, n_studies) for size in sizes]
    job = partial(_run_study, simulator, planned)
    results = run_jobs(job, studies, description="Studies", n_jobs=n_jobs, verbose=verbose)
    outcomes = np.array(list(results)).reshape(n_studies, len(sizes), -1)
    retained, p = outcomes[..., 0], outcomes[..., 1:]
    power = pd.DataFrame(
        dict(zip(_KEYS, test, strict=True))
        | {"n_participants": size, "n_retained": retained[:, i].mean()}
        | _rejection_rate(p[:, i, j], alpha)
        for j, test in enumerate(planned)
        for i, size in enumerate(sizes)
    )
    power.attrs.update(alpha=alpha, assumed=dict(assumed), is_null=is_null, notes=list(notes))
    power.attrs["null_tests"] = [test for test in planned if test in null_tests]
    power.attrs["null_hint"] = null_hint
    return power


def _run_study(
    simulator: Simulator, planned: Sequence[Test], study: tuple[int, int]
) -> list[float]:
    size, seed = study
    n_retained, p_values = simulator(size, make_rng(seed))
    return [n_retained, *(p_values.get(test, np.nan) for test in planned)]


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
    shares = shares.rename(index={"one_way": "one-way ART", "two_way": "two-way ART"}, level="test")
    title = f"Share of {power['n_studies'].max():,} studies with p < {alpha:g}, by number recruited"
    lines = [
        SIMULATED,
        "Assumed: " + ", ".join(f"{name}={x:g}" for name, x in assumed.items()) + "\n",
        text_table(shares.map("{:.0%}".format).reset_index(), title=title, n_labels=3) + "\n",
        *power.attrs.get("notes", ()),
    ]
    if power["n_untestable"].any():
        lines.append("Where answers were too few or never varied, a test counts as a miss.")
    lines += [
        "",
        _recommendation(power),
        f"Plot: {Path(folder, 'power.png')} (intervals are in power.csv)",
    ]
    return "\n".join(lines)


def _recommendation(power: pd.DataFrame) -> str:
    """The smallest size that gives the first measure's tests 80% power, and which it does not."""
    measure, most = power["measure"].iloc[0], power["n_participants"].max()
    rows = power[power["measure"] == measure]
    rows = rows[rows["test"] == "weighted"] if "weighted" in set(rows["test"]) else rows
    if (rows["n_untestable"] == rows["n_studies"]).all():
        return f"{measure_title(measure)} could not be tested in any study."
    if power.attrs.get("is_null"):
        return "The advice is assumed to have no effect, so these are rates of false positives."
    null = [term for name, _, term in power.attrs["null_tests"] if name == measure]
    rows = rows[~rows["term"].isin(null)]
    unplanned = (
        f"No effect was assumed for {join_words(f'“{term}”' for term in null)}, so that is a rate "
        f"of false positives. {power.attrs['null_hint']}"
        if null
        else ""
    )
    if rows.empty:
        return unplanned
    enough = rows[rows["power"] >= _TARGET_POWER]
    needed = enough.groupby("term", sort=False)["n_participants"].min()
    others = rows.groupby("term", sort=False)["power"].last().drop(needed.index)
    text = f"{measure_title(measure)}: to find an effect in {_TARGET_POWER:.0%} of studies, "
    if needed.empty:
        text += "none of these sizes is enough."
    else:
        text += f"recruit {', '.join(f'{n:,} for “{term}”' for term, n in needed.items())}."
    if not others.empty:
        text += (
            f" With {most:,}, {', '.join(f'“{term}” has {x:.0%}' for term, x in others.items())}."
        )
    return f"{text} {unplanned}".strip()


def _rejection_rate(p: Array, alpha: float) -> dict[str, Any]:
    hits = int((p < alpha).sum())
    interval = stats.binomtest(hits, len(p)).proportion_ci(method="wilson")
    return {
        "power": hits / len(p),
        "ci_low": interval.low,
        "ci_high": interval.high,
        "n_studies": len(p),
        "n_untestable": int(np.isnan(p).sum()),
    }
