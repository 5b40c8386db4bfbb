"""Signs that the p-values of an ART ANOVA cannot be taken at face value."""

import numpy as np
import pandas as pd
from scipy import special

from fairkit._core.checks import show
from fairkit._core.exceptions import Message, Parameter
from fairkit.stats._art.alignment import Aligner, midranks
from fairkit.stats._art.design import MIXED_MODEL, Design
from fairkit.stats._art.items import Items
from fairkit.stats._art.least_squares import Model
from fairkit.stats._diagnostics.outliers import GROSS, describe_outliers
from fairkit.stats._mixed.formula import Variable

_FEW_VALUES = 15
_PILE_SHARE = 0.2
_TIE_PRESSURE = 2.5
_SPREAD_RATIO = 1.4
_SPREAD_P = 0.005
_ERRORS_P = 0.01
_CENTRINGS = 100
CROSS_CHECK = ("Compare with the p-values of ", Parameter("cross_check", True), ".")


class ARTWarning(Message, UserWarning):
    """The data are of a kind on which the aligned rank transform can mislead.

    Read more in the :doc:`guide </guides/anova>`.

    Attributes
    ----------
    kind : str
        "outlier", "items", "trials", "own_effects", "sphericity", "ties", "spread", "leak",
        "cross_check" or "untestable".
    finding : str
        The message without its advice.

    Examples
    --------
    >>> import warnings
    >>> from fairkit.stats import ARTWarning
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("error", ARTWarning)  # stop at any doubtful result
    """

    kind: str
    finding: str


def concern(kind: str, finding: str, *advice: str | Parameter) -> ARTWarning:
    return ARTWarning(f"{finding} ", *advice, kind=kind, finding=finding)


def data_concerns(aligner: Aligner, model: Model, items: Items | None) -> list[ARTWarning]:
    """A warning on each feature of the data that is known to make ART mislead."""
    design = aligner.design
    outlier = _gross_outlier(design)
    found = (
        outlier,
        items_concern(items) if items and items.p < _ERRORS_P else None,
        _repeated_trials(design, model) or (None if outlier else _unlike_errors(design, model)),
        _ties(aligner),
        None if outlier else _spread(aligner),
    )
    return list(filter(None, found))


def outlier_concern(design: Design, harm: str) -> ARTWarning:
    """The warning that names the design's outlying rows."""
    (outliers, distance, _), trials = design.outliers, design.trials
    rows = design.rows[outliers]
    if len(trials.rows) > len(design.rows):  # name the trial that made the subject's value extreme
        assert design.subject is not None
        size = np.abs(trials.response - np.median(trials.response))
        owners = (
            (trials.subject == design.subject[i]) & (trials.cell == design.cell[i])
            for i in outliers[:5]
        )
        rows[:5] = [(size * is_own).argmax() for is_own in owners]
    column = pd.Series(trials.response, index=design.table.index, name=design.dv)
    finding = f"{describe_outliers(column, rows, distance)} {harm}"
    advice = "Correct it if it is a mistake. If it is real, trust the inverse-normal p of "
    return concern("outlier", finding, advice, Parameter("cross_check", True), ".")


def items_concern(items: Items) -> ARTWarning:
    sign = "the rows' order shows" if items.column is None else f"column {show(items.column)} shows"
    finding = (
        f"Subjects share a sample of items that differ from each other, as {sign}. ART cannot "
        "generalise over items: it takes their differences for effects, so its p-values can be "
        "far too small."
    )
    column = "item" if items.column is None else Variable(str(items.column))
    return concern("items", finding, f"Use {MIXED_MODEL}, with (1 | {column}) in the formula.")


def _gross_outlier(design: Design) -> ARTWarning | None:
    # Under one factor the ranks are those of the response, where an outlier is merely the last.
    if len(design.factors) == 1 or design.outliers[1] <= GROSS:
        return None
    return outlier_concern(
        design, "Aligning spreads it over its whole cell, which can hide effects or invent them."
    )


def _repeated_trials(design: Design, model: Model) -> ARTWarning | None:
    if design.subject is None or design.n_conditions == 1 or model.name in ("between", "strata"):
        return None
    slots = np.sort(design.subject * len(design.counts) + design.cell)
    if np.diff(slots).all():
        return None
    strata = [" and ", Parameter("model", "strata")] * (len(design.factors) - design.n_between > 1)
    finding = (
        f"Subjects have several trials in the same cell, and the {model.name} model counts them as "
        "independent evidence. If an effect differs between subjects, its p-value is far too small."
    )
    advice: tuple = "Test the subjects' means with ", Parameter("aggregate", "mean"), *strata, "."
    return concern("trials", finding, *advice, f" Or give them slopes in {MIXED_MODEL}.")


def _unlike_errors(design: Design, model: Model) -> ARTWarning | None:
    """Look for a within-subject effect that varies between subjects more, or less, than others."""
    within = range(design.n_between, len(design.factors))
    if design.subject is None or len(within) < 2 or model.name in ("between", "strata"):
        return None
    subject, sizes = design.subject, np.bincount(design.subject)
    errors = design.response / np.abs(design.response).max()
    # With drop-outs, the means of cells and of subjects settle only in turns.
    for _ in range(_CENTRINGS):
        errors = errors - design.cell_means(errors)[design.cell]
        shifts = np.bincount(subject, errors) / sizes
        errors -= shifts[subject]
        if np.abs(shifts).max() <= 1e-3 * errors.std():
            break
    total, levels = errors @ errors, np.unravel_index(design.cell, design.shape)
    for factor in within:
        n_levels = design.shape[factor]
        slots = subject * n_levels + levels[factor]
        counts, sums = np.bincount(slots), np.bincount(slots, errors)
        n_slots, own = np.count_nonzero(counts), np.sum(sums**2 / np.maximum(counts, 1))
        df_own = n_slots - len(sizes) - design.n_groups * (n_levels - 1)
        df_rest = len(errors) - n_slots - design.n_groups * (design.n_conditions - n_levels)
        if min(df_own, df_rest) < 1 or total - own <= 1e-20 * len(errors):
            continue
        ratio = (own / df_own) / ((total - own) / df_rest)
        tail = min(special.fdtr(df_own, df_rest, ratio), special.fdtrc(df_own, df_rest, ratio))
        if 2 * len(within) * tail < _ERRORS_P and not 1 / _SPREAD_RATIO < ratio < _SPREAD_RATIO:
            finding = (
                f"Subjects differ in their within-subject effects: the error of "
                f"{show(design.factors[factor])} is {ratio:.2g} times that of the other terms. "
                f"The {model.name} model gives them one error, so some p-values are far too small."
            )
            advice = f" gives each its own. With drop-outs, use {MIXED_MODEL}."
            return concern("own_effects", finding, Parameter("model", "strata"), advice)
    return None


def _ties(aligner: Aligner) -> ARTWarning | None:
    design = aligner.design
    if len(design.factors) == 1:
        return None  # aligning one factor only subtracts the mean, which parts no ties
    ordered = np.sort(design.response)
    n_rows = len(ordered)
    starts = np.flatnonzero(np.concatenate([[True], np.diff(ordered) > aligner.tolerance]))
    counts = np.diff(starts, append=n_rows)
    pile = counts.max()
    commonest = f"{pile / n_rows:.0%} of rows are {ordered[starts[counts.argmax()]]:zg}"
    # Aligning parts tied values by cell. That moves a cell's mean rank in proportion to the
    # chance of a tie, while its standard error shrinks with the root of the sample size.
    pressure = counts @ (counts - 1) / n_rows**1.5
    if len(counts) <= min(_FEW_VALUES, n_rows / 2):
        finding = f"is discrete: it has only {len(counts)} distinct values, and {commonest}"
    elif pile >= max(5, _PILE_SHARE * n_rows) or pile**2 / n_rows**1.5 >= _TIE_PRESSURE:
        finding = f"is piled on one value: {commonest}"
    elif pressure >= _TIE_PRESSURE:
        finding = f"is discrete: {n_rows:,} rows share {len(counts):,} distinct values"
    else:
        return None
    harm = "Aligning breaks such ties by cell, so ART can reject a true null far more often than 5%"
    advice: tuple = CROSS_CHECK
    if len(counts) <= _FEW_VALUES:
        family = "binomial" if len(counts) == 2 else "ordinal"
        advice = (*advice, f" The {family} family of {MIXED_MODEL} is made for such answers.")
    return concern("ties", f"{show(design.dv)} {finding}. {harm}.", *advice)


def _spread(aligner: Aligner) -> ARTWarning | None:
    """Look for a clear and large trend in the distances from the cell medians."""
    design = aligner.design
    response, counts = design.response, design.counts
    medians = design.cell_medians
    usable = counts[design.cell] >= 4
    if not usable.any():
        return None
    cell = design.cell[usable]
    distance = np.abs(response[usable] - medians[cell])
    height = midranks(aligner.cell_means, aligner.tolerance)[cell]
    height -= height.mean()
    if not height.any():
        return None
    high, low = distance[height > 0].mean(), distance[height < 0].mean()
    if max(high, low) <= _SPREAD_RATIO * min(high, low):
        return None

    scores = height * (midranks(distance, aligner.tolerance) - (len(cell) + 1) / 2)
    if design.subject is not None:  # a subject's rows are one piece of evidence
        scores = np.bincount(design.subject[usable], scores)
    if len(scores) < 3:
        return None
    critical = -special.stdtrit(len(scores) - 1, _SPREAD_P / 2)
    if np.sign(high - low) * scores.mean() <= critical * scores.std(ddof=1) / len(scores) ** 0.5:
        return None
    finding = (
        f"The spread of {show(design.dv)} {'grows' if high > low else 'shrinks'} with the cell "
        f"mean: rows lie {high:.3g} from their cell's median in the higher cells, and {low:.3g} "
        "in the lower. "
    )
    if len(design.factors) > 1:
        finding += "ART assumes that effects add up, and finds false ones if they multiply."
        return concern(
            "spread", finding, "Transform the response (often its logarithm). ", *CROSS_CHECK
        )
    # No transformation changes the ranks of a single factor.
    other = (
        "Welch's ANOVA (pingouin.welch_anova) on one value per subject"
        if design.n_between
        else "the corrected p of art_sphericity"
    )
    if design.n_conditions == 2:
        return None  # the test is of each subject's one difference
    finding += "ART gives all levels one error, so it can take unequal spreads for a shift."
    return concern("spread", finding, f"Use {other}, which allows for them.")
