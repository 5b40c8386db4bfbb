"""What can be wrong with a fit, in plain words, with the formula to try instead."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fairkit._core.checks import listing, show
from fairkit._core.exceptions import Message, Parameter
from fairkit._core.typing import Array
from fairkit.stats._diagnostics.outliers import GROSS, describe_outliers, find_outliers
from fairkit.stats._mixed.coding import combine
from fairkit.stats._mixed.fit import HUGE_SD, Fit
from fairkit.stats._mixed.formula import Formula, RandomPart, Term, term_name, variables_of
from fairkit.stats._mixed.functions import Factor
from fairkit.stats._mixed.inference import Inference
from fairkit.stats._mixed.matrices import Matrices, RandomBlock
from fairkit.stats._mixed.robust import FEW_LEVELS
from fairkit.stats._mixed.variables import Variable

_ZERO_SD = 2e-3  # in units of the error's SD, or on the link's scale
_STRAY_STEPS = 3  # times the range of the other answers


class MixedModelWarning(Message, UserWarning):
    """A mixed model's results cannot all be taken at face value.

    Read more in the :doc:`guide </guides/mixed-models>`.

    Attributes
    ----------
    kind : str
        "singular", "convergence", "separation", "collinear", "outlier", "few_levels",
        "uncentred", "family", "missing_slope" or "missing_group".
    formula : str or None
        The formula to try instead.

    Examples
    --------
    >>> import warnings
    >>> from fairkit.stats import MixedModelWarning
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("error", MixedModelWarning)  # stop at any doubtful fit
    """

    kind: str
    formula: str | None


def model_warning(
    kind: str, *parts: str | Parameter, formula: Formula | None = None
) -> MixedModelWarning:
    ending = [] if formula is None else [f" {formula}"]
    return MixedModelWarning(*parts, *ending, kind=kind, formula=formula and str(formula))


def fit_warnings(
    matrices: Matrices, fit: Fit, inference: Inference, index: pd.Index
) -> list[MixedModelWarning]:
    """The warnings of a fit, the gravest first. `index` names the rows."""
    unbounded = [*_separation(matrices, fit, inference), *_constant_answers(matrices, fit)]
    return [
        *(unbounded or _convergence(matrices, fit) or _singular(matrices, fit)),
        *_collinear(matrices, inference),
        *(_stray_answer(matrices) if fit.residual_sd is None else _odd_numbers(matrices, index)),
        *_few_levels(matrices),
        *_uncentred(matrices),
    ]


def _separation(matrices: Matrices, fit: Fit, inference: Inference) -> Iterator[MixedModelWarning]:
    if fit.separated_directions is None:
        return
    formula, hypotheses = matrices.formula, inference.hypotheses.rows.items()
    terms = [t for t, rows in hypotheses if t and not fit.is_bounded(inference.padded(rows)).all()]
    cause, example = next(
        ((term, cell) for term in terms if (cell := _unanimous_cell(matrices, term))),
        (terms[-1] if terms else (), ""),
    )
    if not cause:
        text = "Separation: the model predicts some answers perfectly. Report the counts."
        yield model_warning("separation", text)
        return
    text = (
        f"Separation: {show(term_name(cause))} predicts some answers perfectly{example}. Its "
        f"effect has no finite estimate, so {listing(map(term_name, terms))} cannot be tested. "
        "Report the counts, or merge levels, or try:"
    )
    kept = tuple(term for term in formula.terms if not set(cause) <= set(term))
    yield model_warning("separation", text, formula=replace(formula, terms=kept))


def _unanimous_cell(matrices: Matrices, term: Term) -> str:
    """Words for a cell whose answers are all the lowest, or all the highest."""
    values, response = [matrices.predictors.values[v] for v in term], matrices.response
    factors = [each for each in values if isinstance(each, Factor)]
    if len(factors) < len(term):
        return ""
    cell = combine([each.codes for each in factors], matrices.n_rows)
    ends: list[tuple[Any, str]] = [(0, show(response.levels[0]) if response.levels else "0")]
    if response.levels:
        ends.append((len(response.levels) - 1, show(response.levels[-1])))
    elif response.trials is not None:
        ends.append((response.trials, "successes"))
    for end, answer in ends:
        for own in np.flatnonzero(np.bincount(cell, response.values != end) == 0):
            rows = np.flatnonzero(cell == own)
            levels = (show(each.levels[each.codes[rows[0]]]) for each in factors)
            where = ", ".join(f"{v.name}={level}" for v, level in zip(term, levels, strict=True))
            return f" (all {len(rows):,} answers with {where} are {answer})"
    return ""


def _constant_answers(matrices: Matrices, fit: Fit) -> Iterator[MixedModelWarning]:
    for block, factor in zip(matrices.random, fit.factors, strict=True):
        if fit.has_unbounded_variance and np.linalg.norm(factor) > HUGE_SD:
            yield model_warning(
                "separation",
                f"Separation: {block.part} predicts the answers almost perfectly, as when most "
                "subjects always give the same one. The estimates are unreliable, and nothing is "
                "tested. Analyse one summary for each subject instead.",
            )


def _convergence(matrices: Matrices, fit: Fit) -> list[MixedModelWarning]:
    if fit.converged:
        return []
    text = "The fit did not converge, so its estimates and p-values may be wrong."
    if not matrices.random:
        return [model_warning("convergence", text, " Leave out predictors, or merge rare answers.")]
    widest = max(reversed(matrices.random), key=lambda block: block.width)
    part = replace(widest.part, terms=widest.part.terms[:-1])
    simpler = _with_parts(matrices, [part if b is widest else b.part for b in matrices.random])
    return [model_warning("convergence", text, " Try the simpler formula:", formula=simpler)]


def _singular(matrices: Matrices, fit: Fit) -> list[MixedModelWarning]:
    findings, parts = [], []
    for block, factor in zip(matrices.random, fit.factors, strict=True):
        part = block.part
        if np.linalg.svd(factor, compute_uv=False).min() < _ZERO_SD:
            finding, part = _simplified(block, factor)
            findings.append(finding)
        parts.append(part)
    if not findings:
        return []
    text = (
        f"The fit is singular: {'; '.join(findings)}. The data cannot show all the variation that "
        "the formula allows. The tests can still be used."
    )
    if parts == [block.part for block in matrices.random]:
        return [model_warning("singular", text)]
    simpler = _with_parts(matrices, parts)
    return [model_warning("singular", text, " A simpler formula to try:", formula=simpler)]


def _simplified(block: RandomBlock, factor: Array) -> tuple[str, RandomPart]:
    """What is singular, and the part without it. A slope that varies is never dropped."""
    part, columns, group = block.part, block.columns, show(term_name(block.part.group))
    sds = np.linalg.norm(columns.inverse_scale @ factor, axis=1)
    is_zero = sds * np.linalg.norm(columns.scale, axis=0) < _ZERO_SD
    if is_zero.all() and () in part.terms:
        return f"the variance over {group} is estimated as zero", replace(part, terms=())
    if not is_zero.any():
        # With a factor, || keeps its levels' correlations, and so is no simpler.
        has_factor = any(v in columns.coding.predictors.levels for v in variables_of(part.terms))
        finding = f"the effects of {group} are perfectly correlated"
        return finding, replace(part, correlated=has_factor or len(part.terms) == 1)
    kept = list(part.terms)
    for term in reversed(part.terms):
        is_margin = any(set(term) < set(other) for other in kept)
        if is_zero[columns.columns_of(term)].all() and not is_margin:
            kept.remove(term)
    names = listing(np.array(columns.names)[is_zero].tolist())
    finding = f"the variance of {names} over {group} is estimated as zero"
    return finding, replace(part, terms=tuple(kept))


def _with_parts(matrices: Matrices, parts: list[RandomPart]) -> Formula:
    return replace(matrices.formula, random=tuple(part for part in parts if part.terms))


def _collinear(matrices: Matrices, inference: Inference) -> Iterator[MixedModelWarning]:
    if matrices.fixed.is_kept.all():
        return
    if terms := inference.hypotheses.confounded:
        yield model_warning(
            "collinear",
            f"{listing(map(term_name, terms))} cannot be told apart from the other terms, and so "
            "cannot be tested. Leave out a term that repeats another or, if b is nested in a, "
            "write a/b.",
        )


def _odd_numbers(matrices: Matrices, index: pd.Index) -> Iterator[MixedModelWarning]:
    y, X, name = matrices.response.values, matrices.fixed.values, matrices.formula.response.name
    if ((y == y.min()) | (y == y.max())).all():
        text = f"{show(name)} has only two values, which a linear model fits poorly. Use "
        yield model_warning("family", text, Parameter("family", "binomial"), ".")
        return
    # An outlier would drag a least-squares fit after it, and so hide.
    net, n_clipped = y - matrices.offset, len(y) // 20 + (len(y) > 3)
    tame = net.clip(*np.sort(net)[[n_clipped, -1 - n_clipped]])
    rows, distance = find_outliers(net - X @ (X.T @ tame) / len(y))
    if distance > GROSS:
        text = describe_outliers(pd.Series(y, index=index, name=name), rows, distance)
        harm = "One such value can hide a real effect. Correct it or, if it is real, leave it out."
        yield model_warning("outlier", f"{text} {harm}")


def _stray_answer(matrices: Matrices) -> Iterator[MixedModelWarning]:
    name, answers = matrices.formula.response.name, matrices.response.levels or []
    if len(answers) < 3 or not all(isinstance(answer, int | float) for answer in answers):
        return
    steps = np.abs(np.diff(answers))
    for answer, step in ((answers[0], steps[0]), (answers[-1], steps[-1])):
        if step > _STRAY_STEPS * (steps.sum() - step):
            text = f"{show(name)} holds {answer:g}, far from its other answers. It counts as an "
            fix = (
                "end of the scale. If it means missing, use ",
                Parameter("missing", [f"{name}={answer:g}"]),
            )
            yield model_warning(
                "outlier", text, *fix, " and ", Parameter("drop_missing", True), "."
            )


def _few_levels(matrices: Matrices) -> Iterator[MixedModelWarning]:
    for group, n_levels in {block.part.group: block.n_levels for block in matrices.random}.items():
        if n_levels < FEW_LEVELS:
            yield model_warning(
                "few_levels",
                f"{show(term_name(group))} has only {n_levels} levels, too few to estimate how "
                "they vary. Make it a fixed factor, and draw conclusions about these levels alone.",
            )


def _uncentred(matrices: Matrices) -> Iterator[MixedModelWarning]:
    terms = matrices.formula.terms
    for variable, values in matrices.predictors.values.items():
        if isinstance(values, Factor) or abs(values.mean()) <= values.std() / 2:
            continue
        margins = [set(term) - {variable} for term in terms if variable in term]
        if tested := [term_name(term) for term in terms if term and set(term) in margins]:
            fix = f"Write scale({variable}) to test at the mean"
            if variable.function is None:
                fix += f", or {Variable.of(variable.name, 'factor')} if its numbers are labels"
            yield model_warning(
                "uncentred",
                f"The test of {listing(tested)} is for {variable.name} = 0, since they interact, "
                f"but its mean is {values.mean():.3g}. {fix}.",
            )
