"""Mixed models of the answers, as a sensitivity check of the terms."""

import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fairkit._core.parallel import progress
from fairkit._core.typing import Array
from fairkit.stats import MixedModel, MixedModelWarning, mixed_formula, mixed_model
from fairkit.studies._analysis.terms import ADVICE, sidak
from fairkit.studies.advice import _scales
from fairkit.studies.advice._measures import performance
from fairkit.studies.advice._trials import Trials

# A longer rating scale is as good as a number, and has too many thresholds to fit.
_MOST_RATINGS = 11


class _Outcome(NamedTuple):
    name: str
    values: Array
    family: str
    #: For each measure, the term of the model that tests it.
    terms: dict[str, str]


class MixedModels:
    """The models that test some `measures`, with random effects of participants and of cases."""

    def __init__(self, trials: Trials, measures: Sequence[str], *, verbose: bool) -> None:
        self._trials = trials
        self._fits: dict[str, tuple[MixedModel, str]] = {}
        self.notes: list[str] = []
        outcomes = list(_outcomes(trials, measures)) if len(trials.conditions) > 1 else []
        for outcome in progress(
            outcomes,
            total=len(outcomes),
            description="Mixed models",
            verbose=verbose and bool(outcomes),
        ):
            self._fit(outcome)
        rows = [
            (
                measure,
                model.family,
                model.formula,
                term,
                model.tests.set_index("term").at[term, "p"],
            )
            for measure, (model, term) in self._fits.items()
        ]
        #: A row per measure, with the test of any difference between the conditions.
        self.table = pd.DataFrame(rows, columns=["measure", "family", "formula", "term", "p"])

    def p_values(self, contrasts: pd.DataFrame) -> pd.Series:
        """The models' p for each of some contrasts, where a model tests its measure."""
        weights = self._contrast_weights()
        n_contrasts = Counter(term for term, _ in weights)
        p_values = {}
        for measure, (model, term) in self._fits.items():
            named = {str(n): _on_term(term, each) for n, each in enumerate(weights.values())}
            if named:
                tested = model.contrasts(term, weights=named, padjust="none")["p"]
                for key, p in zip(weights, tested, strict=True):
                    p_values[measure, *key] = sidak(p, n_contrasts[key[0]])
        keys = contrasts[["measure", "term", "contrast"]].itertuples(index=False, name=None)
        return pd.Series([p_values.get(key, np.nan) for key in keys], contrasts.index)

    def _contrast_weights(self) -> dict[tuple[str, str], dict[str, float]]:
        """Each condition's weight, by the term and the label of the contrast."""
        trials, weights = self._trials, {}
        if trials.advised and trials.baseline:
            advised = dict.fromkeys(trials.advised, 1 / len(trials.advised))
            weights[ADVICE, f"{ADVICE} − {trials.baseline}"] = advised | {trials.baseline: -1.0}
        for contrast in trials.design.contrasts(trials.advised):
            weights[contrast.term, contrast.label] = contrast.coefficients
        return weights

    def _fit(self, outcome: _Outcome) -> None:
        trials, name = self._trials, outcome.name
        data = pd.DataFrame(
            {
                "participant": trials.people,
                "case": _scales.sampling_units(trials.study)[trials.cases],
                "arm": trials.rows["condition"],
                "protected": np.where(trials.is_protected, "yes", "no"),
                name: outcome.values,
            }
        )[trials.rows["is_main"].to_numpy(bool)]
        factors = max(outcome.terms.values(), key=len).split(":")
        try:
            with warnings.catch_warnings(action="ignore", category=MixedModelWarning):
                formula = mixed_formula(
                    data, dv=name, factors=factors, subject="participant", item="case"
                )
                model = mixed_model(data, formula, family=outcome.family)
        except ValueError as error:
            self.notes.append(f"The mixed model of {name} could not be fitted: {error}")
            return
        # A variance at zero is common with small effects, and does the tests no harm.
        if doubts := [str(warning) for warning in model.warnings if warning.kind != "singular"]:
            self.notes.append(f"The mixed model of {name} is in doubt. {' '.join(doubts)}")
        self._fits |= {measure: (model, term) for measure, term in outcome.terms.items()}


def _on_term(term: str, weights: dict[str, float]) -> dict[Any, float]:
    """A contrast of the conditions or, on their interaction with the group, of their gaps."""
    if term == "arm":
        return weights
    signs = {"yes": 1, "no": -1}
    return {(name, side): w * sign for name, w in weights.items() for side, sign in signs.items()}


def _outcomes(trials: Trials, measures: Sequence[str]) -> Iterator[_Outcome]:
    answer = trials.study.answer
    if "answer" in measures:
        is_short = answer.type == "rating" and len(answer.options) <= _MOST_RATINGS
        family = "binomial" if answer.type == "choice" else "ordinal" if is_short else "gaussian"
        gap = {"disparity": "arm:protected"} if "disparity" in measures else {}
        yield _Outcome("answer", trials.values, family, {"answer": "arm"} | gap)
    if "agreement" in measures and len(set(map(trials.advice_source, trials.advised))) == 1:
        agrees = trials.rows["answer"].to_numpy() == trials.advice(next(iter(trials.advised)))
        yield _Outcome("agreement", agrees.astype(float), "binomial", {"agreement": "arm"})
    if trials.study.truth and measures:
        name, values = performance(trials)
        yield _Outcome(
            name, values, "binomial" if name == "accuracy" else "gaussian", {name: "arm"}
        )
