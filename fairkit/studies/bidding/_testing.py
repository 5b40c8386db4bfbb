"""The paper's tests of each measure, as rows of one table."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from fairkit._core.typing import Array
from fairkit._io.labels import TEXT
from fairkit.stats import ARTWarning, art_analysis, art_anova, art_contrasts
from fairkit.studies._analysis.terms import FactorialDesign, Row
from fairkit.studies.bidding._measures import INFLUENCES
from fairkit.studies.bidding._treatments import CONTROL, EXPLAINED, MODEL_OF, MODELS, TREATMENTS

#: Each factor's two levels. A difference is the first minus the second.
FACTORS = {"bias": MODELS[::-1], "explanation": ("explained", "unexplained")}
_LEVELS = {
    "treatment": {name: name for name in TREATMENTS},
    "bias": MODEL_OF,
    "explanation": {name: FACTORS["explanation"][name not in EXPLAINED] for name in MODEL_OF},
}
DESIGN = FactorialDesign(
    {factor: levels[::-1] for factor, levels in FACTORS.items()},
    {name: {factor: _LEVELS[factor][name] for factor in FACTORS} for name in MODEL_OF},
)
_LABELS = ["measure", "test", "term", "level_1", "level_2", "method"]
_FIGURES = [
    *("n", "statistic", "df", "df_res", "p", "p_unadjusted", "p_permutation", "partial_eta_sq"),
    *("median_1", "median_2", "rank_biserial", "estimate", "ci_low", "ci_high", "p_art"),
]
_COPIED = ("df", "df_res", "partial_eta_sq", "p_permutation", "p_art", "method")
_MOST_FOR_SHAPIRO = 5_000


def as_table(rows: Iterable[Row]) -> pd.DataFrame:
    """The table of tests. A column that does not apply to a test is empty in its row."""
    table = pd.DataFrame(list(rows), columns=[*_LABELS, *_FIGURES])
    return table.astype(dict.fromkeys(_LABELS, TEXT) | dict.fromkeys(_FIGURES, float) | {"n": int})


def _levels_of(treatments: Any, factor: str) -> Array:
    """Each participant's level of "treatment" or of a factor, which is "" in the control."""
    return np.array([_LEVELS[factor].get(name, "") for name in np.asarray(treatments)], dtype=str)


class MeasureTests:
    """The tests of one measure. One that the data do not allow gives no row, but a note.

    Only `in_full` are the paper's tests joined by the one to report and by a permutation test.
    """

    def __init__(self, participants: pd.DataFrame, measure: str, *, in_full: bool) -> None:
        self.measure, self.in_full = measure, in_full
        self.notes: list[str] = []
        values = participants[measure].to_numpy()
        known = ~np.isnan(values)
        # Equal disparities that were summed in different orders must still tie.
        self._values = values[known].round(12)
        arms = participants["treatment"].to_numpy()[known]
        # ART's messages name a row by its label, which must be the participant's.
        self._names = participants.index[known]
        self._levels = {name: _levels_of(arms, name) for name in _LEVELS}
        samples = {name: self._sample("treatment", name) for name in TREATMENTS}
        self._samples = {name: sample for name, sample in samples.items() if len(sample)}

    def normality(self) -> Iterator[Row]:
        """A test on all participants, as in the paper, and one within each treatment."""
        import pingouin

        for name, sample in ({"all": self._values} | self._samples).items():
            if len(sample) > 3 and np.ptp(sample) > 0:
                method = "shapiro" if len(sample) <= _MOST_FOR_SHAPIRO else "normaltest"
                result = pingouin.normality(sample, method=method).iloc[0]
                row = self._row("normality", method, len(sample), result["W"], result["pval"])
                yield row | {"level_1": name}

    def one_way(self) -> list[Row]:
        """ART over all the treatments."""
        return self._anova("one_way", list(self._samples), ["treatment"])

    def contrasts(self) -> list[Row]:
        """All pairs of treatments, with Bonferroni's adjustment."""
        arms = pd.Categorical(self._levels["treatment"], list(self._samples))
        data = pd.DataFrame({"treatment": arms, self.measure: self._values}, self._names)
        design: dict[str, Any] = {"between": "treatment", "padjust": "bonferroni"}
        pairs = self._run(art_contrasts, data, term="treatment", **design)
        reported = self._run(art_analysis, data, contrasts="treatment", **design).contrasts
        return [
            self._row("contrast", "treatment", len(data), pair.t, other.p)
            | {"df_res": pair.df, "p_unadjusted": pair.p_unadjusted}
            | {"p_art": pair.p, "method": other.test}
            | self._compare("treatment", pair.level_1, pair.level_2)
            for pair, other in zip(
                pairs.itertuples(), reported["treatment"].itertuples(), strict=True
            )
        ]

    def two_way(self) -> list[Row]:
        """ART of bias × explanation without the control, or of the one factor that varies."""
        arms = [name for name in self._samples if name != CONTROL]
        factors = [name for name in FACTORS if len(set(_levels_of(arms, name))) == 2]
        if len(arms) != 2 ** len(factors) or not factors:
            absent = [name for name in MODEL_OF if name not in arms]
            return self.skip("two_way", f"nobody in {', '.join(absent)} has a value")
        return [
            row | self._compare(row["term"], *FACTORS[row["term"]])
            if row["term"] in FACTORS
            else row
            for row in self._anova("two_way", arms, factors)
        ]

    def skip(self, test: str, reason: str) -> list[Row]:
        """Note why a test has no rows."""
        self.notes.append(f"{self.measure} has no {test.replace('_', '-')} test: {reason}.")
        return []

    def _anova(self, test: str, arms: list[str], factors: list[str]) -> list[Row]:
        if len(arms) < 2:
            return self.skip(test, "fewer than two treatments have a value")
        if not any(np.ptp(self._samples[name]) for name in arms):
            return self.skip(test, "it does not vary within any treatment")
        rows = np.isin(self._levels["treatment"], arms)
        columns = {name: self._levels[name][rows] for name in factors}
        data = pd.DataFrame(columns | {self.measure: self._values[rows]}, self._names[rows])
        cross_check = self.in_full and test == "two_way" and self.measure not in INFLUENCES
        table = self._run(art_anova, data, between=factors, cross_check=cross_check)
        table = table.assign(p_art=table["p"], p=np.nan)
        if self.in_full:
            checked = self._run(art_analysis, data, between=factors)
            outliers = (
                warning.finding for warning in checked.warnings if warning.kind == "outlier"
            )
            self.notes += [f"{text} A row is named by its participant." for text in outliers]
            # No test of the participants' values alone allows for the error that they share.
            if self.measure not in INFLUENCES:
                table = table.assign(p=checked.tests["p"], method=checked.tests["test"])
        return [
            self._row(test, term["term"], len(data), term["F"], term["p"])
            | {name: term[name] for name in _COPIED if name in term}
            for term in table.dropna(subset="p_art").to_dict("records")
        ]

    def _run(self, test: Callable[..., Any], data: pd.DataFrame, **options: Any) -> Any:
        # The reported test mends what ART warns of, or its result names it.
        with warnings.catch_warnings(action="ignore", category=ARTWarning):
            return test(data, dv=self.measure, **options)

    def _sample(self, factor: str, level: str) -> Array:
        return self._values[self._levels[factor] == level]

    def _compare(self, factor: str, first: str, second: str) -> Row:
        a, b = self._sample(factor, first), self._sample(factor, second)
        wins = stats.rankdata(np.concatenate([a, b]))[: len(a)].sum() - len(a) * (len(a) + 1) / 2
        return {
            "level_1": first,
            "level_2": second,
            "median_1": np.median(a),
            "median_2": np.median(b),
            "rank_biserial": 2 * wins / (len(a) * len(b)) - 1,
        }

    def _row(self, test: str, term: str, n: int, statistic: float, p: float) -> Row:
        names = {"measure": self.measure, "test": test, "term": term}
        return names | {"n": n, "statistic": statistic, "p": p}
