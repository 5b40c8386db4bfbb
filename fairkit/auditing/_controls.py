"""Like for like: each group against the reference, with other factors held constant.

Decisions get a logistic regression and amounts a linear one. Rows that agree in group, decision and
controls are fitted as one.
"""

import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import linalg
from scipy.special import ndtr, ndtri, stdtr, stdtrit

from fairkit._core.checks import listing, show
from fairkit._core.exceptions import FairnessWarning, InputError, Parameter
from fairkit._core.typing import Array
from fairkit.auditing._attributes import MEAN, Attribute
from fairkit.auditing._counting import MOMENTS, Counts
from fairkit.auditing._estimates import columns
from fairkit.auditing._groups import Bonferroni, GroupEstimates

MAX_TERMS = 500
# The design is dense, and fitting holds a few copies of it.
MAX_DESIGN = 100_000_000
# At log odds beyond this, a row's decision is as good as certain, and the row says nothing more.
_CERTAIN = 15


class Fit(NamedTuple):
    """Coefficients and standard errors, NaN where the rows leave them open."""

    coefficients: Array
    errors: Array
    n_separated: int = 0


class Controls:
    """The rows that have a value for every control. `counts` has a cell for each row."""

    def __init__(
        self,
        values: pd.DataFrame,
        counts: Counts,
        attributes: list[Attribute],
        notes: list[Warning],
    ) -> None:
        values, self._notes = values.loc[counts.cells.sums["row"]], notes
        rows = counts.cells.sums["rows"].to_numpy()
        self.is_number = {name: pd.api.types.is_numeric_dtype(values[name]) for name in values}
        complete = np.ones(len(values), dtype=bool)
        for name, column in values.items():
            if self.is_number[name]:
                complete &= np.isfinite(column.to_numpy(float, na_value=np.nan))
                continue
            complete &= column.notna().to_numpy()
            if (count := column.nunique()) > min(MAX_TERMS, max(20, rows.sum() / 2)):
                text = f": {show(name)} has {count:,} different values, like an id. Merge them."
                raise InputError(Parameter("controls"), text)
        if not complete.any():
            raise InputError(Parameter("controls"), ": every row lacks one of them; use fewer.")
        if not complete.all():
            self._warn(
                f"The comparison with controls leaves out {rows[~complete].sum():,.0f} of "
                f"{rows.sum():,.0f} rows, which lack a value for one."
            )
        self._values, self._counts = values[complete], counts.subset(complete)
        for attribute in attributes:
            held = self._held(attribute)
            sizes = (1 if self.is_number[n] else self._values[n].nunique() - 1 for n in held)
            if (n_terms := len(attribute.groups) + sum(sizes)) > MAX_TERMS:
                raise InputError(
                    Parameter("controls"),
                    f": their values and the groups by {attribute.name} are {n_terms:,} terms, and "
                    f"the limit is {MAX_TERMS}. Merge some values, or use fewer columns.",
                    n_terms=n_terms,
                )

    def adjust(self, groups: GroupEstimates, tests: Bonferroni) -> pd.DataFrame:
        """The raw and the adjusted comparison, for the rows of an attribute's table of groups.

        One regression holds all the attribute's groups, so they share the controls' effects.
        """
        attribute, reference, tail = groups.attribute, groups.reference, groups.settings.tail
        raw, adjusted = (self._fit(groups, held) for held in ([], self._held(attribute)))
        self._explain_gaps(groups, raw, adjusted)
        positions, table = np.arange(len(attribute.labels)), {}
        with np.errstate(all="ignore"):
            if groups.main == MEAN:
                gap, error, df = *adjusted[:2], groups[MEAN].df(positions, reference)  # type: ignore[attr-defined]
                half, name = (
                    np.where(error == 0, 0, -stdtrit(df, tail) * error),
                    "adjusted_mean_gap",
                )
                table = columns(name, (gap, gap - half, gap + half))
                table[f"{name}_p"] = 2 * stdtr(df, -np.abs(gap / error))
            else:
                for name, (log, error, _) in (
                    ("odds_ratio", raw),
                    ("adjusted_odds_ratio", adjusted),
                ):
                    half = -ndtri(tail) * error
                    table |= columns(name, tuple(np.exp([log, log - half, log + half])))
                    table[f"{name}_p"] = 2 * ndtr(-np.abs(log / error))
                table["adjusted_coefficient"] = adjusted.coefficients
        large = groups.large(groups.main)
        is_judged = np.isin(positions, large) & (reference in large)
        table["adjusted_se"] = adjusted.errors
        table["adjusted_is_clear"] = is_judged & tests.is_clear(table[f"{name}_p"])
        table["is_reversed"] = raw.coefficients.round(9) * adjusted.coefficients.round(9) < 0
        return pd.DataFrame(table)

    def _held(self, attribute: Attribute) -> list[Any]:
        return [name for name in self._values if name not in attribute.columns]

    def _fit(self, groups: GroupEstimates, held: list[Any]) -> Fit:
        """The coefficient of each group, with the reference's at zero."""
        counts, attribute = self._counts, groups.attribute
        codes, k = attribute.codes(counts.cells), len(attribute.groups)
        used = (codes < k) & (counts.cells.sums["weight"] > 0).to_numpy()
        found = np.full((2, k + 1), np.nan)
        if groups.reference not in codes[used]:
            return Fit(*found)
        names = ["rows", "weight", "weight_squared"]
        if groups.main == MEAN:
            names += [f"amount{suffix}" for suffix in MOMENTS]
        keys = [codes, counts.decided, *(self._values[name].to_numpy() for name in held)]
        sums = counts.cells.sums.loc[used, names].groupby([key[used] for key in keys]).sum()
        codes, decided, *controls = map(sums.index.get_level_values, range(len(keys)))

        others = np.delete(np.arange(k), groups.reference)
        is_number = [self.is_number[name] for name in held]
        X = _design(codes.to_numpy(), others, list(zip(controls, is_number, strict=True)))
        fit = (
            _linear(X, sums) if groups.main == MEAN else _logistic(X, decided.to_numpy(bool), sums)
        )
        found[:, groups.reference] = 0
        found[:, others] = np.array(fit[:2])[:, 1 : len(others) + 1]
        return Fit(found[0], found[1], fit.n_separated)

    def _explain_gaps(self, groups: GroupEstimates, raw: Fit, adjusted: Fit) -> None:
        """Say why a comparison is undefined."""
        attribute = groups.attribute
        name, labels = attribute.name, np.array(attribute.labels[:-1], dtype=object)
        no_raw, no_adjusted = (np.isnan(fit.coefficients[:-1]) for fit in (raw, adjusted))
        sizes = attribute.sizes(self._counts)[:-1]
        separation = (
            f"the controls foretell the decision in {adjusted.n_separated:,} of {sizes.sum():,} "
            "rows (separation)"
        )
        weights = self._counts.total("weight", attribute.codes(self._counts.cells), len(sizes) + 1)
        is_empty = no_raw & ((weights[:-1] == 0) | (weights[groups.reference] == 0))
        if is_empty.any():
            self._warn(
                f"No comparison with controls by {name} for {listing(labels[is_empty])}: the "
                "group, or the reference group, has no rows with a weight and all the controls."
            )
        if (is_alike := no_raw & ~is_empty).any():
            self._warn(
                f"No odds ratio by {name} for {listing(labels[is_alike])}: everyone in the group, "
                "or in the reference group, got the same decision (separation)."
            )
        if (lost := no_adjusted & ~no_raw).any():
            cause = separation if adjusted.n_separated else "the controls give away the group"
            self._warn(
                f"No adjusted comparison by {name} for {listing(labels[lost])}: {cause}, so no "
                "like cases are left to compare. Leave out the control that does so."
            )
        elif adjusted.n_separated and not no_raw.any():
            self._warn(f"The adjusted odds ratios by {name} rest on the other rows: {separation}.")

    def _warn(self, text: str) -> None:
        self._notes.append(FairnessWarning(text, kind="controls"))


def _design(groups: Array, others: Array, controls: list[tuple[pd.Index, bool]]) -> Array:
    """An intercept, the groups, each number standardised, and each category but the first."""
    blocks = [np.ones((len(groups), 1), dtype=bool), groups[:, None] == others]
    for values, is_number in controls:
        if is_number:
            numbers = values.to_numpy(float)[:, None]
            blocks.append(
                (numbers - np.median(numbers)) / (numbers.std() if np.ptp(numbers) else np.inf)
            )
        else:
            codes, categories = pd.factorize(values)
            blocks.append(codes[:, None] == np.arange(1, len(categories)))
    if len(groups) * (n_terms := sum(block.shape[1] for block in blocks)) > MAX_DESIGN:
        raise InputError(
            Parameter("controls"),
            f": {len(groups):,} different rows times {n_terms} terms is over the limit of "
            f"{MAX_DESIGN:,}. Round the numbers among them, or audit a sample.",
        )
    return np.hstack(blocks, dtype=float)


def _aliasing(X: Array) -> tuple[Array, Array]:
    """A largest set of independent columns, and which coefficients do not hang on that choice."""
    gram = X.T @ X
    norms = np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), 1))
    gram = gram / np.outer(norms, norms)
    null = linalg.null_space(gram, rcond=1e-11)
    independent = linalg.qr(gram, mode="r", pivoting=True)[1][: len(gram) - null.shape[1]]
    return np.sort(independent), np.abs(null).max(axis=1, initial=0) < 1e-6


def _logistic(X: Array, y: Array, sums: pd.DataFrame) -> Fit:
    """Where some terms foretell the decision, those rows drop out, and the others are refitted."""
    from statsmodels.genmod.families import Binomial
    from statsmodels.genmod.generalized_linear_model import GLM

    rows = sums["rows"].to_numpy()
    scale = rows.sum() / sums["weight"].sum()
    weights, squares = (
        scale * sums["weight"].to_numpy(),
        scale**2 * sums["weight_squared"].to_numpy(),
    )
    found, full_rank = np.full((2, X.shape[1]), np.nan), len(_aliasing(X)[0])
    is_open = np.ones(len(y), dtype=bool)
    while True:
        if len(np.unique(y[is_open])) < 2:
            return Fit(found[0], found[1], int(rows.sum()))
        design = X if is_open.all() else X[is_open]
        independent, is_estimable = _aliasing(design)
        design = design if len(independent) == X.shape[1] else design[:, independent]
        start = _line_search_fit(design, y[is_open], weights[is_open])
        is_certain = np.where(y[is_open], 1, -1) * (design @ start) > _CERTAIN
        if not is_certain.any():
            break
        is_open[is_open] = ~is_certain

    y, weights, squares = y[is_open].astype(float), weights[is_open], squares[is_open]
    with warnings.catch_warnings(action="ignore"):  # of separation, which the audit reports
        model = GLM(y, design, Binomial(), var_weights=weights, hasconst=True)
        result = model.fit(start, method="newton", optim_hessian="eim", cov_type="eim", disp=False)
    if not result.mle_retvals["converged"]:
        return Fit(found[0], found[1], int(rows.sum()))
    covariance = result.cov_params()
    if not np.allclose(squares, weights):  # weights that differ need the sandwich
        covariance = _sandwich(design, covariance, squares * (y - result.fittedvalues) ** 2)
    found[:, independent] = result.params, np.sqrt(covariance.diagonal())
    found[:, ~is_estimable] = np.nan
    is_separated = len(independent) < full_rank
    return Fit(found[0], found[1], int(rows[~is_open].sum()) if is_separated else 0)


def _line_search_fit(X: Array, y: Array, weights: Array) -> Array:
    """Starting values. statsmodels takes full steps, which diverge on a skewed control."""
    from sklearn.linear_model import LogisticRegression

    model = LogisticRegression(C=np.inf, fit_intercept=False, solver="newton-cholesky", tol=1e-14)
    with warnings.catch_warnings(action="ignore"):  # separation leaves no optimum
        return model.fit(X, y, sample_weight=weights).coef_[0]


def _linear(X: Array, sums: pd.DataFrame) -> Fit:
    """Least squares with HC2 errors, which without controls are those of Welch's test."""
    from statsmodels.regression.linear_model import WLS

    found, (independent, is_estimable) = np.full((2, X.shape[1]), np.nan), _aliasing(X)
    design = X if len(independent) == X.shape[1] else X[:, independent]
    weights, squares = sums["weight"].to_numpy(), sums["weight_squared"].to_numpy()
    total, by_weight, squared = (sums[f"amount{suffix}"].to_numpy() for suffix in MOMENTS)
    result = WLS(total / weights, design, weights, hasconst=True).fit()
    fitted, inverse = result.fittedvalues, result.normalized_cov_params
    residuals = np.maximum(squared - 2 * fitted * by_weight + fitted**2 * squares, 0)
    leverage = np.einsum("ij,ij->i", design @ inverse, design) * squares / weights
    covariance = _sandwich(design, inverse, residuals / np.maximum(1 - leverage, 1e-6))
    found[:, independent] = result.params, np.sqrt(np.maximum(covariance.diagonal(), 0))
    found[:, ~is_estimable] = np.nan
    return Fit(found[0], found[1])


def _sandwich(X: Array, bread: Array, squared_residuals: Array) -> Array:
    return bread @ (X.T * squared_residuals) @ X @ bread
