"""The tables of marginal means, of their contrasts and of simple slopes."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from fairkit._core.checks import check_choice, show
from fairkit._core.exceptions import InputError, Parameter
from fairkit._core.frames import Names
from fairkit._core.typing import Array
from fairkit.stats._comparisons import find_factors, level_table
from fairkit.stats._mixed import scales
from fairkit.stats._mixed.contrasts import make_contrasts
from fairkit.stats._mixed.fit import Fit
from fairkit.stats._mixed.formula import term_name, variables_of
from fairkit.stats._mixed.functions import as_numbers
from fairkit.stats._mixed.inference import METHODS, Inference, symmetric
from fairkit.stats._mixed.matrices import Matrices
from fairkit.stats._mixed.reference_grid import Axes, ReferenceGrid
from fairkit.stats._mixed.terms import held_at_zero
from fairkit.stats._mixed.variables import Variable

At = Mapping[str, Any] | None

_STEP = 1e-5  # of a covariate's SD, for its slope
_NOT_FOR_MEANS = ("t", "z", "p", "p_unadjusted", *(f"p_{method}" for method in METHODS))


class MarginalMeans:
    """`MixedModel`'s methods of the same names describe the parameters."""

    def __init__(self, matrices: Matrices, fit: Fit, family: str, inference: Inference) -> None:
        self._matrices, self._fit, self._family, self._inference = matrices, fit, family, inference
        self._variables = variables_of(matrices.formula.terms)
        self.grid = ReferenceGrid(matrices)

    def means(self, term: Names, scale: str, at: At) -> pd.DataFrame:
        axes, on_link = self.grid.axes(at), scales.is_on_link(scale, self._family)
        factors = self._find(term, axes, at, "term")
        shown = factors + self._covariates_in(at, factors)
        estimate, rows = self._on_link(self.grid.rows(axes, shown))
        labels, link_rows, interval = _labels(axes, shown), rows, symmetric
        if not on_link:
            estimates, by_answer = self._on_response(axes, shown)
            estimate, rows = np.concatenate(estimates), np.vstack(by_answer)
            labels, link_rows = self._by_answer(labels, link_rows)
            is_share = self._family in ("binomial", "ordinal")
            interval = scales.probability_interval if is_share else scales.rate_interval
        columns = self._inference.estimates(estimate, rows, link_rows=link_rows, interval=interval)
        return _table(labels, columns, without=_NOT_FOR_MEANS)

    def tested_means(self, name: str, scale: str) -> pd.Series:
        predictors, terms = self._matrices.predictors, self._matrices.formula.terms
        of_factors = {term_name(t): t for t in terms if t and set(t) <= set(predictors.levels)}
        check_choice("term", name, of_factors)
        on_link = scales.is_on_link(scale, self._family)
        if not on_link and self._family == "ordinal":
            raise InputError(Parameter("scale"), " must be 'link' for an ordinal model.")
        term, axes = of_factors[name], dict[Any, list](self.grid.axes(None))
        at_zero = held_at_zero(term, self._matrices)
        for variable in self._variables:
            (column, *others), levels = variable.columns, predictors.levels.get(variable)
            if variable in at_zero:
                axes[variable] = [np.zeros_like(as_numbers(predictors.values[variable])[0])]
            elif levels and (others or set(levels) != set(self.grid.factors.get(column, ()))):
                axes[variable] = levels  # not its column's, as in I(age > 40)
        shown: list[Any] = [v if v in axes else v.columns[0] for v in term]
        means = (
            self._on_link(self.grid.rows(axes, shown))[0]
            if on_link
            else self._on_response(axes, shown)[0][0]
        )
        names = [key.name if isinstance(key, Variable) else key for key in shown]
        cells = level_table({label: axes[key] for label, key in zip(names, shown, strict=True)})
        return pd.Series(means, pd.MultiIndex.from_frame(cells))

    def contrasts(
        self, term: Names, by: Names, against: Any, weights: Any, at: At, padjust: Any, scale: str
    ) -> pd.DataFrame:
        axes, on_link = self.grid.axes(at), scales.is_on_link(scale, self._family)
        compared, within = self._find(term, axes, at, "term"), self._find(by, axes, at, "by")
        within += self._covariates_in(at, compared + within)
        # One name gives plain levels, and a list gives tuples.
        term = compared[0] if isinstance(term, str) and len(compared) == 1 else compared
        found = make_contrasts(axes, term, within, against, weights, padjust)
        # A difference can be estimable where the means themselves are not.
        estimate, rows = self._on_link(found.weights @ self.grid.rows(axes, found.factors))
        labels, link_rows = found.labels, rows
        if not on_link:
            estimates, by_answer = self._on_response(axes, found.factors)
            estimate = np.concatenate([found.weights @ each for each in estimates])
            rows = np.vstack([found.weights @ each for each in by_answer])
            labels, link_rows = self._by_answer(labels, link_rows)
            # Off the link's scale, a contrast rests on the size of its means too.
            means = self._on_link(self.grid.rows(axes, found.factors))[1]
            is_unbounded = abs(found.weights) @ ~self._fit.is_bounded(means) > 0
            rows[np.resize(is_unbounded, len(rows))] = np.nan
        columns = self._inference.estimates(
            estimate, rows, link_rows=link_rows, adjustment=found.adjustment
        )
        table = _table(labels, columns)
        table.attrs.update(padjust=found.adjustment.method, estimate=self._contrast_name(on_link))
        return table

    def slopes(self, covariate: str, by: Names, at: At) -> pd.DataFrame:
        grid, predictors = self.grid, self._matrices.predictors
        functions = {
            v.name: v
            for v in self._variables
            if len(v.columns) == 1
            and v.columns[0] in grid.covariates
            and v not in predictors.levels
            and as_numbers(predictors.values[v]).ndim == 1
        }
        if covariate in grid.factors:
            text = f" must be numeric, and {show(covariate)} is a factor. Use contrasts for it."
            raise InputError(Parameter("covariate"), text)
        check_choice("covariate", covariate, {**grid.covariates, **functions})
        name = covariate if covariate in grid.covariates else functions[covariate].columns[0]
        axes = grid.axes(at)
        shown = self._find(by, axes, dict.fromkeys(axes), "by")
        for moderator in shown:
            if len(axes[moderator]) == 1 and moderator not in (at or {}):
                spread = grid.covariates[moderator].std(ddof=1) * np.array([-1, 0, 1])
                axes[moderator] = (axes[moderator][0] + spread).tolist()
        shown += self._covariates_in(at, shown)

        values, step = np.array(axes[name], dtype=float), _STEP * grid.covariates[name].std()
        ends = values - step, values + step
        low, high = (grid.rows(axes | {name: end.tolist()}, shown) for end in ends)
        labels, runs = _labels(axes, shown), ends[1] - ends[0]
        if covariate != name:
            variable = functions[covariate]
            first, last = (predictors.evaluate([variable], {name: end})[variable] for end in ends)
            runs = as_numbers(last) - as_numbers(first)
        if name in shown:
            positions = np.indices([len(axes[each]) for each in shown])[shown.index(name)]
            run = runs[positions.reshape(-1, 1)]
        else:
            run = runs.mean()
        columns = self._inference.estimates(*self._on_link((high - low) / run))
        table = _table(labels, columns, without=("p_unadjusted",))
        table.attrs.update(estimate="slope")
        return table

    def _find(self, term: Any, axes: Axes, at: At, parameter: str) -> list[str]:
        """The columns that `term` names, also as the formula has them: factor(session)."""
        names = {v.name: v.columns[0] for v in self._variables if len(v.columns) == 1}
        names |= {name: name for name in axes}
        found = [names[name] for name in find_factors(list(names), term, parameter)]
        for name in found:
            if len(axes[name]) == 1 and name not in (at or {}):
                raise InputError(
                    f"{show(name)} is a covariate, so it has slopes but no levels. Give its values "
                    "in ",
                    Parameter("at"),
                    f", or write factor({Variable.of(name)}) if its numbers are labels.",
                )
        return found

    def _covariates_in(self, at: At, shown: list[str]) -> list[str]:
        return [name for name in at or {} if name in self.grid.covariates and name not in shown]

    def _on_link(self, grid_rows: Array) -> tuple[Array, Array]:
        """The estimates of rows of the grid, and their derivatives by the fit's."""
        rows = self._inference.padded(self._matrices.fixed.transform(grid_rows[:, :-1]))
        return rows @ self._fit.estimates + grid_rows[:, -1], rows

    def _on_response(self, axes: Axes, shown: list[str]) -> tuple[list[Array], list[Array]]:
        """The same for each answer's probability, or for the one mean of other families."""
        if self._family != "ordinal":
            eta, rows = self._on_link(self.grid.rows(axes, shown))
            mean, slope = scales.inverse_link(self._family, eta)
            return [mean], [rows * slope[:, None]]
        n_fixed = self._matrices.fixed.width
        cuts = self._fit.estimates[n_fixed:]

        def probabilities(grid_rows: Array) -> Array:
            eta, rows = self._on_link(grid_rows)
            shares, by_cuts = (
                scales.answer_probabilities(eta, cuts),
                scales.answer_slopes(eta, cuts),
            )
            by_coefficients = -by_cuts.sum(axis=2, keepdims=True) * rows[:, None, :n_fixed]
            return np.dstack([shares[:, :, None], by_coefficients, by_cuts])

        means = self.grid.average(axes, shown, probabilities)
        means = means.reshape(len(means), len(cuts) + 1, -1).swapaxes(0, 1)
        return list(means[:, :, 0]), list(means[:, :, 1:])

    def _by_answer(self, labels: pd.DataFrame, rows: Array) -> tuple[pd.DataFrame, Array]:
        """Both once for each of an ordinal model's answers."""
        if self._family != "ordinal":
            return labels, rows
        answers = self._matrices.response.levels or []
        labels = pd.concat([labels.assign(answer=answer) for answer in answers], ignore_index=True)
        return labels, np.tile(rows, (len(answers), 1))

    def _contrast_name(self, on_link: bool) -> str:
        if self._family == "gaussian":
            return "difference"
        if self._family in ("poisson", "negative_binomial"):
            return "log rate ratio" if on_link else "difference"
        what = "log odds ratio" if on_link else "difference in probability"
        answers = self._matrices.response.levels
        return f"{what} of {show(answers[1])}" if answers and self._family == "binomial" else what


def _labels(axes: Axes, shown: list[str]) -> pd.DataFrame:
    return level_table({name: axes[name] for name in shown})


def _table(labels: pd.DataFrame, columns: dict[str, Any], without: tuple = ()) -> pd.DataFrame:
    figures = pd.DataFrame({name: x for name, x in columns.items() if name not in without})
    return pd.concat([labels, figures], axis=1)
