"""Whether `study analyze` recovers a planted main effect, and how often it finds absent terms.

python benchmarks/study_terms.py [STUDIES]

The three example studies, each with 300 simulated participants. The measure is the advice's
influence. Only that is computed, and the first study of each design checks it against `analyze`.
"""

import _harness  # isort: skip

import sys
import tempfile
import warnings
import zlib

import numpy as np
import pandas as pd

from fairkit import FairnessWarning
from fairkit.studies.advice import Study, analyze, create_study
from fairkit.studies.advice._measures import Measures
from fairkit.studies.advice._responses import screen
from fairkit.studies.advice._simulation import Behavior, draw_orders, simulate
from fairkit.studies.advice._trials import Trials

PARTICIPANTS, SIZE = 300, 0.15
IGNORED = Behavior(advice_weight=0, explanation_effect=0)
ALIKE = Behavior(explanation_effect=0)
# For each example, the term and the contrast that are planted, and who gets the effect.
PLANTED = {
    "factorial": ("explanation", "yes − no", ["fair_explained", "biased_explained"]),
    "timing": ("timing", "after own answer − at once", ["answer_first"]),
    "advisers": ("adviser", "expert − model", ["expert"]),
}


def influence_contrasts(responses, study):
    people = screen(responses, study)
    retained = responses["participant"].isin(people.index[people["reason"] == ""])
    measures = Measures(Trials(responses[retained], study))
    return measures.terms(["influence"])


def many_studies(study, orders, behavior, n_studies, rng):
    results = []
    for number in range(n_studies):
        responses = simulate(study, behavior, rng.choice(orders, PARTICIPANTS, False), rng)
        results.append(influence_contrasts(responses, study).assign(study=number))
        if number == 0:
            with warnings.catch_warnings(action="ignore", category=FairnessWarning):
                whole = analyze(responses, study, models=False).contrasts
            np.testing.assert_allclose(results[0]["p"], whole.query("measure == 'influence'")["p"])
    return pd.concat(results, ignore_index=True)


def as_terms(contrasts, term):
    """Each study's row of `terms`."""
    rows = contrasts[contrasts["term"] == term]
    return rows.sort_values("p").drop_duplicates("study")


def main(n_studies=500):
    print(
        f"{n_studies:,} studies each; 5% has a standard error of {(0.0475 / n_studies) ** 0.5:.1%}"
    )
    errors, false_rates = [], []
    for example, (planted, label, favoured) in PLANTED.items():
        with tempfile.TemporaryDirectory() as folder:
            study = Study.load(create_study(folder, example=example))
        rng = np.random.default_rng(zlib.crc32(example.encode()))
        orders = draw_orders(study, 2 * PARTICIPANTS, rng)
        with_effect, alike, ignored = (
            many_studies(study, orders, behavior, n_studies, rng)
            for behavior in (Behavior(effects=dict.fromkeys(favoured, SIZE)), ALIKE, IGNORED)
        )
        rows, terms = with_effect[with_effect["contrast"] == label], as_terms(with_effect, planted)
        errors.append(abs(rows["estimate"].mean() / SIZE - 1))
        print(
            f"{example}: {label}, planted at {SIZE}, is {rows['estimate'].mean():.3f} "
            f"(in terms, {terms['estimate'].mean():.3f}), "
            f"found in {(terms['p'] < 0.05).mean():.0%} "
            f"and inside {((rows['low'] < SIZE) & (rows['high'] > SIZE)).mean():.1%} of intervals"
        )
        # Each term is absent under one assumption or another.
        absent = dict.fromkeys(with_effect["term"], with_effect) | {
            planted: alike,
            "advice": ignored,
        }
        for term, contrasts in absent.items():
            false_rates.append((as_terms(contrasts, term)["p"] < 0.05).mean())
            print(f"  {term}, when absent, is found in {false_rates[-1]:.1%}", flush=True)
    _harness.target("largest error of a planted effect, %", 100 * max(errors), at_most=10)
    _harness.target("lowest rate of an absent term, %", 100 * min(false_rates), at_least=3)
    _harness.target("highest rate of an absent term, %", 100 * max(false_rates), at_most=7)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
