"""The paper's tests of each measure, as rows of one table."""

import warnings
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from fairkit.stats import ARTWarning, art_anova, art_contrasts
from fairkit.studies.bidding.design import CONTROL, EXPLAINED, MODEL_OF, MODELS, TREATMENTS

Row = dict[str, Any]

#: Each factor's two levels. A difference is the first minus the second.
FACTORS = {"bias": MODELS[::-1], "explanation": ("explained", "unexplained")}
_LABELS = ["measure", "test", "term", "level_1", "level_2"]
_FIGURES = [
    *("n", "statistic", "df", "df_res", "p", "p_unadjusted", "partial_eta_sq"),
    *("median_1", "median_2", "rank_biserial", "estimate", "ci_low", "ci_high"),
]
_MOST_FOR_SHAPIRO = 5_000


def as_table(rows: Iterable[Row]) -> pd.DataFrame:
    """The table of tests. A column that does not apply to a test is empty in its row."""
    table = pd.DataFrame(list(rows), columns=[*_LABELS, *_FIGURES])
    return table.astype(dict.fromkeys(_LABELS, "str") | dict.fromkeys(_FIGURES, float) | {"n": int})


def with_factors(participants: pd.DataFrame) -> pd.DataFrame:
    """Add the columns ``bias`` and ``explanation``, which are missing in the control."""
    arms = participants["treatment"]
    explanation = {name: FACTORS["explanation"][name not in EXPLAINED] for name in MODEL_OF}
    return participants.assign(bias=arms.map(MODEL_OF), explanation=arms.map(explanation))


class MeasureTests:
    """The tests of one measure. One that the data do not allow gives no row, but a note."""

    def __init__(self, participants: pd.DataFrame, measure: str) -> None:
        self.measure = measure
        self.notes: list[str] = []
        data = participants[["treatment", *FACTORS, measure]].dropna(subset=measure)
        # Equal disparities that were summed in different orders must still tie.
        self.data = data.assign(**{measure: data[measure].round(12)})

    def normality(self) -> Iterator[Row]:
        """A test on all participants, as in the paper, and one within each treatment."""
        import pingouin

        values = self.data[self.measure]
        for name in ("all", *TREATMENTS):
            sample = values if name == "all" else values[self.data["treatment"] == name]
            if len(sample) > 3 and sample.nunique() > 1:
                method = "shapiro" if len(sample) <= _MOST_FOR_SHAPIRO else "normaltest"
                result = pingouin.normality(sample, method=method).iloc[0]
                row = self._row("normality", method, len(sample), result["W"], result["pval"])
                yield row | {"level_1": name}

    def one_way(self) -> list[Row]:
        """ART over all the treatments."""
        return self._anova("one_way", self.data, ["treatment"])

    def contrasts(self) -> list[Row]:
        """All pairs of treatments, with Bonferroni's adjustment."""
        present = [name for name in TREATMENTS if (self.data["treatment"] == name).any()]
        data = self.data.assign(treatment=pd.Categorical(self.data["treatment"], present))
        pairs = self._run(
            art_contrasts, data, term="treatment", between="treatment", padjust="bonferroni"
        )
        return [
            self._row("contrast", "treatment", len(data), pair.t, pair.p)
            | {"df_res": pair.df, "p_unadjusted": pair.p_unadjusted}
            | self._compare(self.data, "treatment", pair.level_1, pair.level_2)
            for pair in pairs.itertuples()
        ]

    def two_way(self) -> list[Row]:
        """ART of bias × explanation without the control, or of the one factor that varies."""
        data = self.data[self.data["treatment"] != CONTROL]
        factors = [name for name in FACTORS if data[name].nunique() == 2]
        if data["treatment"].nunique() != 2 ** len(factors) or not factors:
            absent = [name for name in MODEL_OF if not (data["treatment"] == name).any()]
            return self._skip("two_way", f"nobody in {', '.join(absent)} has a value")
        return [
            row | self._compare(data, row["term"], *FACTORS[row["term"]])
            if row["term"] in FACTORS
            else row
            for row in self._anova("two_way", data, factors)
        ]

    def _anova(self, test: str, data: pd.DataFrame, factors: list[str]) -> list[Row]:
        spread = data.groupby("treatment")[self.measure].nunique()
        if len(spread) < 2:
            return self._skip(test, "fewer than two treatments have a value")
        if spread.max() < 2:
            return self._skip(test, "it does not vary within any treatment")
        terms = self._run(art_anova, data, between=factors).dropna(subset="p")
        return [
            self._row(test, term.term, len(data), term.F, term.p)
            | {"df": term.df, "df_res": term.df_res, "partial_eta_sq": term.partial_eta_sq}
            for term in terms.itertuples()
        ]

    def _run(self, test: Any, data: pd.DataFrame, **options: Any) -> pd.DataFrame:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", ARTWarning)
            result = test(data, dv=self.measure, **options)
        self.notes += [str(warning.message) for warning in caught]
        return result

    def _compare(self, data: pd.DataFrame, column: str, first: str, second: str) -> Row:
        a, b = (data.loc[data[column] == name, self.measure].to_numpy() for name in (first, second))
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

    def _skip(self, test: str, reason: str) -> list[Row]:
        self.notes.append(f"{self.measure} has no {test.replace('_', '-')} test: {reason}.")
        return []
