"""Verdicts of an ART ANOVA that change under a test that assumes less."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fairkit._core.checks import show
from fairkit._core.exceptions import Parameter
from fairkit.stats._art.alignment import Aligner
from fairkit.stats._art.checks import (
    CROSS_CHECK,
    ARTWarning,
    concern,
    items_concern,
    outlier_concern,
)
from fairkit.stats._art.design import MIXED_MODEL, Term, term_basis
from fairkit.stats._art.items import Items
from fairkit.stats._art.least_squares import Model, sum_of_squares
from fairkit.stats._art.sphericity import LOW_EPSILON, OwnError
from fairkit.stats._pvalues import f_tail

_LEVEL = 0.05
_CLEARLY = 5  # a ratio of p-values that chance seldom gives
_LARGER_ERROR = 0.65  # standard errors above the pooled one
_ITEMS_P, _ORDER_P = 0.15, 0.02  # a column of items needs less proof than the rows' order
_METHODS = {"p_inverse_normal": "the inverse-normal test", "p_permutation": "the permutation test"}


def verdict_concerns(
    aligner: Aligner,
    model: Model,
    items: Items | None,
    table: pd.DataFrame,
    known: Collection[str],
    n_permutations: int,
) -> list[ARTWarning]:
    """The warnings, but for the kinds that are `known` already."""
    rows = list(zip(aligner.design.terms, table.itertuples(), strict=True))
    found = [(term, row) for term, row in rows if row.p < _LEVEL]
    checks = {
        "outlier": _outlier(aligner, model, rows),
        "leak": _leaks(aligner, model, rows),
        "items": _items(items, found),
        "own_effects": _own_effects(aligner, model, [] if "trials" in known else found),
        "spread": _spreads(aligner, model, found),
        "cross_check": _cross_checks(table, n_permutations),
    }
    return [warning for kind, check in checks.items() if kind not in known for warning in check]


def _disagree(p: float, other: float, ratio: float = _CLEARLY) -> bool:
    low, high = sorted([p, other])
    return low < _LEVEL <= high and high > ratio * low


def _p(model: Model, ranks: np.ndarray, term: Term) -> float:
    df, df_res, statistic = model.test(ranks, [term])[0]
    return float(f_tail(statistic, df, df_res))


def _outlier(aligner: Aligner, model: Model, rows: list[tuple[Term, Any]]) -> Iterator[ARTWarning]:
    design, (outliers, _, deviations) = aligner.design, aligner.design.outliers
    if not len(outliers) or len(design.factors) == 1:
        return
    largest = np.abs(np.delete(deviations, outliers)).max()
    tame = Aligner(
        replace(design, response=design.response - deviations + deviations.clip(-largest, largest))
    )
    for term, row in rows:
        if _disagree(row.p, without := _p(model, tame.ranks(tame.effect(term)), term), 2):
            change = (
                f"The p of {show(row.term)} is {row.p:.2g}, but {without:.2g} with it pulled in to "
                "the other rows."
            )
            yield outlier_concern(design, change)
            return


def _leaks(aligner: Aligner, model: Model, rows: list[tuple[Term, Any]]) -> Iterator[ARTWarning]:
    design = aligner.design
    if np.ptp(design.counts) == 0 or len(design.factors) == 1:
        return
    error = sum_of_squares(aligner.residuals / aligner.scale) / len(design.cell)
    for (term, row), clean in zip(rows, aligner.unweighted_effects(), strict=True):
        leak = (aligner.effect(term) - clean) / aligner.scale
        if design.counts @ (leak - leak.mean()) ** 2 < error / 4:
            continue  # half a standard error: not worth a second fit
        without = _p(model, aligner.ranks(clean), term)
        if _disagree(row.p, without, 2 if row.p < _LEVEL else _CLEARLY):
            finding = (
                f"Cells have unequal sizes ({design.counts.min():,} to {design.counts.max():,} "
                f"rows), so other effects leak into the alignment for {show(row.term)}: its p is "
                f"{row.p:.2g}, but {without:.2g} when aligned on equally weighted cell means."
            )
            yield concern("leak", finding, *CROSS_CHECK, f" {MIXED_MODEL} has no such leak.")


def _items(items: Items | None, found: list[tuple[Term, Any]]) -> Iterator[ARTWarning]:
    if items is None or items.p >= (_ORDER_P if items.column is None else _ITEMS_P):
        return
    if any(f_tail(row.F / items.ratio, row.df, items.df) >= _LEVEL for _, row in found):
        yield items_concern(items)


def _own_effects(
    aligner: Aligner, model: Model, found: list[tuple[Term, Any]]
) -> Iterator[ARTWarning]:
    design = aligner.design
    n_slots = len(design.subject_ids) * design.n_conditions
    if model.name == "between" or design.n_conditions < 3 or n_slots > 8 * len(design.cell):
        return
    for term, row in (pair for pair in found if pair[0][-1] >= design.n_between):
        own = OwnError(design, aligner.ranks(aligner.effect(term)), term)
        ratio, epsilon = 1 if model.name == "strata" else own.ratio, own.huynh_feldt
        df_res = min(row.df_res, own.df_subjects * own.size)
        p = float(f_tail(row.F / ratio, row.df * epsilon, df_res * epsilon))
        is_larger = ratio > 1 + _LARGER_ERROR * (2 / df_res) ** 0.5
        if not (p >= _LEVEL and (is_larger or epsilon < LOW_EPSILON)):
            continue
        finding = f"Subjects differ in their effect of {show(row.term)}"
        figures = f": its p is {row.p:.2g}, but {p:.2g} when that is allowed for."
        if is_larger:
            advice = f" gives each term its own error. With drop-outs, use {MIXED_MODEL}."
            yield concern("own_effects", finding + figures, Parameter("model", "strata"), advice)
        else:
            uneven = f", more between some levels than others (no sphericity, ε = {epsilon:.2f})"
            yield concern(
                "sphericity",
                finding + uneven + figures,
                "Report the corrected p of art_sphericity.",
            )


def _spreads(aligner: Aligner, model: Model, found: list[tuple[Term, Any]]) -> Iterator[ARTWarning]:
    """Where the cells' spreads differ (Brown-Forsythe), retest as Brunner, Dette and Munk do."""
    design, counts = aligner.design, aligner.design.counts
    if model.name != "between" or not found or counts.min() < 3:
        return
    distances = np.abs(design.response - design.cell_medians[design.cell]) / aligner.scale
    means = design.cell_means(distances)
    df, df_res = len(counts) - 1, len(distances) - len(counts)
    error = max(sum_of_squares(distances - means[design.cell]) / df_res, np.finfo(float).eps)
    if f_tail(counts @ (means - distances.mean()) ** 2 / df / error, df, df_res) >= _LEVEL:
        return
    for term, row in found:
        ranks, basis = aligner.ranks(aligner.effect(term)), term_basis(design.shape, term)
        centres = design.cell_means(ranks)
        variances = design.cell_means((ranks - centres[design.cell]) ** 2) / (counts - 1)
        covariance = basis * variances @ basis.T
        total = np.trace(covariance)
        own_df = variances.sum() ** 2 / (variances**2 / (counts - 1)).sum()
        p = float(
            f_tail(
                sum_of_squares(basis @ centres) / total,
                total**2 / sum_of_squares(covariance),
                own_df,
            )
        )
        if p >= _LEVEL:
            finding = (
                f"The cells of {show(design.dv)} differ in spread, and ART gives them one error: "
                f"the p of {show(row.term)} is {row.p:.2g}, but {p:.2g} when each has its own."
            )
            welch = " For means, use Welch's ANOVA (pingouin.welch_anova)." * (
                len(design.factors) == 1
            )
            yield concern("spread", finding, f"Report the second.{welch}")


def _cross_checks(table: pd.DataFrame, n_permutations: int) -> Iterator[ARTWarning]:
    for row in table.itertuples():
        others = [
            f"{getattr(row, column):.2g} by {method}"
            for column, method in _METHODS.items()
            if column in table
            and _disagree(row.p, getattr(row, column))
            # Too few shuffles cannot reach the level at all.
            and (column != "p_permutation" or n_permutations * _LEVEL >= 1)
        ]
        if others:
            finding = (
                f"The tests of {show(row.term)} disagree: p is {row.p:.2g} by ART, but "
                f"{' and '.join(others)}."
            )
            advice = (
                "Look for outliers, ties and unequal spreads. If none explains it, report all, "
                "and claim nothing."
            )
            yield concern("cross_check", finding, advice)
