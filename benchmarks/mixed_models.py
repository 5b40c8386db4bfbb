"""Forty models from the documentation of lme4, ordinal and emmeans, here and in R.

micromamba create -p R -c conda-forge r-base r-lme4 r-lmertest r-ordinal r-emmeans r-jsonlite
PATH=R/bin:$PATH python benchmarks/mixed_models.py [DATA SET ...] [-DATA SET ...]

The tables are those packages' own, and come from R at run time. Both times cover the fit, the
table of coefficients and, for a linear model, the type III tests. R needs about three minutes for
VerbAgg, which -VerbAgg leaves out, and one for the rest.
"""

from _harness import best_time, target  # isort: skip

import json
import subprocess
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from _r_formulas import MODELS

from fairkit.stats import mixed_model

PEER_SECONDS = 900
# R's own searches stop this far from the optimum, and its Hessians are finite differences.
TOLERANCES = {"likelihood": 0.01, "estimate": 0.02, "se": 0.03, "F": 0.01, "df": 0.01}


def answers_of_r(models):
    script = Path(__file__).with_suffix(".R")
    with tempfile.TemporaryDirectory() as folder:
        given, found = Path(folder, "models.json"), Path(folder, "answers.json")
        given.write_text(json.dumps(models))
        subprocess.run(["Rscript", script, given, found], check=True, timeout=PEER_SECONDS)
        return json.loads(found.read_text())


def table_of(r):
    table = pd.DataFrame(r["columns"])
    for name, levels in dict(r["levels"]).items():
        table[name] = pd.Categorical(table[name], levels, ordered=True)
    return table


def fitted(table, case):
    model = mixed_model(table, case["formula"], family=case["family"], reml=case["reml"])
    return model, model.coefficients, model.tests if case["family"] == "gaussian" else None


def distances(model, case, r):
    """The largest gap to R: in log likelihood, in standard errors, and else as a share."""
    names = model.coefficients["term"].str.replace(r"[\[\]]", "", regex=True)
    ours = model.coefficients.set_index(names)
    theirs = pd.DataFrame(r["coefficients"]).set_index("term")
    if list(ours.index) != list(theirs.index):
        raise ValueError(f"The coefficients are {list(ours.index)}, and R's {list(theirs.index)}")
    if case["means"]:
        means = pd.DataFrame(r["means"], dtype=float)
        ours = pd.concat([ours, model.marginal_means(case["means"])], ignore_index=True)
        theirs = pd.concat([theirs, means], ignore_index=True)
    gaps = {
        "likelihood": [model.log_likelihood - r["log_likelihood"]],
        "estimate": (ours["estimate"] - theirs["estimate"]) / theirs["se"],
        "se": ours["se"] / theirs["se"] - 1,
    }
    if "tests" in r:
        tests = pd.DataFrame(r["tests"]).dropna()
        own = model.tests.set_index("term").loc[tests["term"]].reset_index()
        gaps |= {"F": own["F"] / tests["F"] - 1, "df": own["df_res"] / tests["df_res"] - 1}
    largest = {name: np.abs(values).max() for name, values in gaps.items()}
    if not ours["estimate"].isna().equals(theirs["estimate"].isna()):
        largest["estimate"] = np.inf  # only one of the two finds a mean estimable
    return largest


def report(models, answers):
    print(f"{'':64}{'Ours, s':>8}{'R, s':>8}{'Ratio':>7}", *(f"{name:>10}" for name in TOLERANCES))
    ratios, n_equal = [], 0
    for case, r in zip(models, answers, strict=True):
        table = table_of(r)
        gaps = distances(fitted(table, case)[0], case, r)
        seconds = best_time(partial(fitted, table, case), repeats=3)
        if "|" in case["formula"]:
            ratios.append(r["seconds"] / seconds)
        is_equal = all(gap <= TOLERANCES[name] for name, gap in gaps.items())
        n_equal += is_equal
        print(
            f"{case['formula'][:63]:64}{seconds:8.3f}{r['seconds']:8.3f}"
            f"{r['seconds'] / seconds:7.1f}",
            *(f"{gaps[name]:10.1e}" if name in gaps else " " * 10 for name in TOLERANCES),
            "" if is_equal else "DIFFERS",
            flush=True,
        )
    target("models that agree with R", n_equal, at_least=len(models))
    if ratios:
        target("least of R's time over ours, with random effects", min(ratios), at_least=2)


def large_study(n_people, n_items, family):
    """Each simulated person answers 20 of the items, with and without advice."""
    rng = np.random.default_rng(0)
    person, advice = np.repeat(np.arange(n_people), 20), np.tile([0, 1], 10 * n_people)
    item = np.concatenate([rng.choice(n_items, 20, replace=False) for _ in range(n_people)])
    effect = 0.5 + rng.normal(0, 0.5, n_people)[person] + rng.normal(0, 0.3, n_items)[item]
    y = rng.normal(size=n_people)[person] + rng.normal(0, 0.7, n_items)[item]
    y += effect * (advice - 0.5) + rng.logistic(size=len(item))
    columns = {"person": person, "item": item, "advice": advice == 1}
    return pd.DataFrame(columns | {"y": y if family == "gaussian" else y > 0})


def time_large_studies():
    for n_people, n_items, family, effects in [
        (1_000, 40, "binomial", "1 + advice"),
        (5_000, 3_000, "gaussian", "1"),
    ]:
        formula = f"y ~ advice + ({effects} | person) + ({effects} | item)"
        case = {"formula": formula, "family": family, "reml": True}
        seconds = best_time(
            partial(fitted, large_study(n_people, n_items, family), case), repeats=1
        )
        target(f"{n_people:,} people × {n_items:,} items, {family}, s", seconds, at_most=60)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    time_large_studies()
    unwanted = [word[1:] for word in sys.argv[1:] if word.startswith("-")]
    wanted = [word for word in sys.argv[1:] if not word.startswith("-")] or [""]
    chosen = [case for case in MODELS if any(word in case["data"] for word in wanted)]
    chosen = [case for case in chosen if not any(word in case["data"] for word in unwanted)]
    report(chosen, answers_of_r(chosen))
