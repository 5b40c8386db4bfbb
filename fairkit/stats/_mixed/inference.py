"""Each method's test, and the choice of the one to report."""

from collections import defaultdict
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fairkit._core.typing import Array
from fairkit.stats._mixed.contrasts import Adjustment
from fairkit.stats._mixed.fit import Fit
from fairkit.stats._mixed.formula import Term, term_name
from fairkit.stats._mixed.hypotheses import Hypotheses
from fairkit.stats._mixed.matrices import Matrices
from fairkit.stats._mixed.robust import Sandwich
from fairkit.stats._pvalues import critical_t, f_tail

METHODS = ("wald", "small_sample", "robust")
_CHECK_LEVEL = 0.05
# To miss a variance costs more than to allow for one in vain (Matuschek and others, 2017).
_DISPERSION_LEVEL = 0.2
_BATCH = 2_000_000  # rows of data times estimates, in one call of the sandwich
_NO_TEST = (np.nan, np.nan, np.nan)

Interval = Callable[[Array, Array], tuple[Array, Array]]


class TermTest(NamedTuple):
    """`statistics` has each method's F, df and error df."""

    statistics: dict[str, tuple[float, float, float]]
    method: str
    reason: str = ""
    equal_variance_p: float = np.nan
    sphericity_p: float = np.nan
    dispersion_p: float = np.nan
    variance_ratio: float = np.nan  # the robust variance over the model's


def symmetric(estimate: Array, margin: Array) -> tuple[Array, Array]:
    return estimate - margin, estimate + margin


class Inference:
    """Tests of weighted sums of a fit's estimates.

    The model's own test is reported unless the design or a check of the term says that its
    variance may be wrong. An estimate follows the terms that it is made of.
    """

    def __init__(self, matrices: Matrices, fit: Fit) -> None:
        self._matrices, self._fit = matrices, fit
        self._is_linear = fit.residual_sd is not None
        self._own_method = "small_sample" if matrices.random or fit.dispersion else "wald"
        if fit.has_unbounded_variance:
            self._own_method = "none"
        self._term_tests: dict[Term, TermTest] = {}

    @cached_property
    def hypotheses(self) -> Hypotheses:
        return Hypotheses(self._matrices.fixed)

    @cached_property
    def _sandwich(self) -> Sandwich:
        return Sandwich(self._matrices, self._fit.working, is_linear=self._is_linear)

    def padded(self, rows: Array) -> Array:
        """Rows for the fixed columns, with zeros for the cut points."""
        return np.hstack([rows, np.zeros((len(rows), len(self._fit.estimates) - rows.shape[1]))])

    def tests(self) -> pd.DataFrame:
        """A row for each term."""
        fixed, rows = self._matrices.fixed, self.hypotheses.rows
        terms = [term for term in rows if term]
        found = [self._term_test(term) for term in terms]

        def statistics(methods: list[str]) -> Array:
            chosen = zip(found, methods, strict=True)
            return np.reshape([test.statistics.get(m, _NO_TEST) for test, m in chosen], (-1, 3)).T

        df = np.array([len(rows[term]) for term in terms], dtype=int)
        F, _, df_res = statistics(["wald"] * len(terms))
        table: dict[str, Any] = {"term": list(map(term_name, terms)), "df": df}
        table |= {"df_res": df_res, "F": F} if self._is_linear else {"chi_sq": F * df}
        methods = [test.method for test in found]
        reported = statistics(methods)
        table |= {"p": f_tail(*reported), "test": methods}

        effects, estimates = [], np.full(len(terms), np.nan)
        for i, term in enumerate(terms):
            is_single = df[i] == 1 and term not in self.hypotheses.confounded
            effects.append(fixed.names[fixed.columns_of(term)[0]] if is_single else None)
            if is_single:
                estimates[i] = rows[term][0] @ self._fit.estimates[: fixed.width]
        margins = [self._margin(term, test) for term, test in zip(terms, found, strict=True)]
        low, high = symmetric(estimates, np.array(margins))
        table |= {"effect": effects, "estimate": estimates, "low": low, "high": high}
        table |= zip(("F_reported", "df_reported", "df_res_reported"), reported, strict=True)
        table |= {f"p_{method}": f_tail(*statistics([method] * len(terms))) for method in METHODS}
        for name in ("equal_variance_p", "sphericity_p", "dispersion_p", "reason"):
            table[name] = [getattr(test, name) for test in found]
        return pd.DataFrame(table)

    def estimates(
        self,
        estimate: Array,
        rows: Array,
        *,
        link_rows: Array | None = None,
        adjustment: Adjustment | None = None,
        interval: Interval = symmetric,
        one_method: bool = True,
    ) -> dict[str, Any]:
        """The columns of a table. `rows` are the derivatives of `estimate` by the fit's estimates.

        `link_rows` are those of the same comparison on the link's scale. With `one_method`, all
        rows share a method, so that they can be compared.
        """
        adjustment = adjustment or Adjustment("none", 1, 2)
        link_rows = rows if link_rows is None else link_rows
        is_testable = self._fit.is_bounded(link_rows) & (np.abs(rows).max(axis=1) > 0)
        involved = self.hypotheses.involved(link_rows[:, : self._matrices.fixed.width])
        # The intercept decides only for itself.
        involved = [[term for term in terms if term] or terms for terms in involved]
        is_robust = is_testable & [
            any(self._term_test(term).reason for term in terms) for terms in involved
        ]
        methods = np.where(is_robust.any() if one_method else is_robust, "robust", self._own_method)
        methods = np.where(is_testable & (self._own_method != "none"), methods, "none")

        errors = self._standard_errors(np.where(is_testable[:, None], rows, np.nan), involved)
        reported = np.select([methods == m for m in METHODS], [errors[m] for m in METHODS], np.nan)
        p, ends = {}, {}
        for name, (se, df) in (errors | {"reported": reported}).items():
            p[name] = adjustment.p_values(estimate / se, df)
            ends[name] = interval(estimate, se * adjustment.critical_t(df, np.isfinite(se)))
        se, df = errors["wald"]
        table = {"estimate": estimate, "se": se, "df": df}
        table["t" if self._is_linear else "z"] = estimate / se
        table["low"], table["high"] = ends["reported"]
        table["p_unadjusted"] = f_tail((estimate / reported[0]) ** 2, 1, reported[1])
        table |= {"p": p["reported"], "test": methods}
        table["se_reported"], table["df_reported"] = reported
        table |= {f"p_{method}": p[method] for method in METHODS}
        for method in METHODS[:2]:
            table[f"low_{method}"], table[f"high_{method}"] = ends[method]
        return table

    def _standard_errors(self, rows: Array, involved: list[list[Term]]) -> dict[str, Array]:
        """Each method's standard errors and degrees of freedom."""
        fit = self._fit
        errors = {
            name: np.array([np.sqrt(covariance.variance(rows)), covariance.df(rows)])
            for name, covariance in (("wald", fit.wald), ("small_sample", fit.small_sample))
        }
        se, df = errors["small_sample"]
        errors["robust"] = np.full((2, len(rows)), np.nan)
        alike = defaultdict(list)
        for i in np.flatnonzero(se > 0):
            alike[self._related_variables(involved[i])].append(i)
        size = max(_BATCH // self._matrices.n_rows, 1)
        for variables, members in alike.items():
            for own in (members[start : start + size] for start in range(0, len(members), size)):
                test = self._sandwich.test((rows[own] / se[own, None])[:, None], df[own], variables)
                errors["robust"][:, own] = se[own] * np.sqrt(test.ratio), test.df_res
        return errors

    def _margin(self, term: Term, test: TermTest) -> float:
        """Half the interval of a term with one degree of freedom."""
        rows = self.padded(self.hypotheses.rows[term])
        if len(rows) != 1 or test.method == "none":
            return np.nan
        df_res = np.array(test.statistics[test.method][2])
        ratio = test.variance_ratio if test.method == "robust" else 1
        return np.sqrt(self._fit.small_sample.variance(rows)[0] * ratio) * critical_t(df_res)

    def _term_test(self, term: Term) -> TermTest:
        if term not in self._term_tests:
            self._term_tests[term] = self._test_and_check(term)
        return self._term_tests[term]

    def _test_and_check(self, term: Term) -> TermTest:
        fit, sandwich, rows = self._fit, self._sandwich, self.padded(self.hypotheses.rows[term])
        if not len(rows) or not fit.is_bounded(rows).all():
            return TermTest({}, "none")
        statistics = {}
        for name, covariance in (("wald", fit.wald), ("small_sample", fit.small_sample)):
            whitened = covariance.whiten(rows)
            F = float(np.mean((whitened @ fit.estimates) ** 2))
            statistics[name] = F, float(len(rows)), covariance.joint_df(whitened)
        variables = self._related_variables([term])
        robust = sandwich.test(whitened[None], np.array(statistics[name][2:]), variables)
        ratio, df, df_res, dispersion_p = (float(values[0]) for values in robust)
        statistics["robust"] = F / ratio, df, df_res

        equal_variance_p = sandwich.equal_variance_p(variables) if self._is_linear else np.nan
        sphericity_ps = list(sandwich.sphericity_ps(term, self.hypotheses.rows))
        reasons = {
            "unequal_spread": equal_variance_p < _CHECK_LEVEL,
            # Too few subjects to check it are no evidence for it.
            "sphericity": not all(p >= _CHECK_LEVEL for p in sphericity_ps),
            "unequal_sizes": self._is_linear and sandwich.has_unequal_sizes(variables),
            "dispersion": dispersion_p < _DISPERSION_LEVEL,
        }
        reason = next((name for name, holds in reasons.items() if holds), "")
        method = "robust" if reason else self._own_method
        if self._own_method == "none" or term in self.hypotheses.confounded:
            method = "none"
        sphericity_p = np.fmin.reduce([np.nan, *sphericity_ps])
        checks = equal_variance_p, sphericity_p, dispersion_p
        return TermTest(statistics, method, reason, *checks, ratio)

    def _related_variables(self, terms: list[Term]) -> frozenset:
        """The variables of `terms`, and those that they interact with."""
        own = {variable for term in terms for variable in term}
        return frozenset(v for term in self.hypotheses.rows if own & set(term) for v in term)
