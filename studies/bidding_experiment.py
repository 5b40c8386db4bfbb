"""Wang, Liang and Yin's bidding experiment: its whole design at its size, on simulated people.

The folder gets counterparts of the paper's Table 1 and Figures 2 and 3, a figure of the influence
with intervals, and the first study's report. The paper's listings and responses are not used, so a
finding that recurs here was put in by the assumptions: this checks the pipeline and the design's
power, and is no evidence about people.
"""

import argparse
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from fairkit.datasets import make_listings
from fairkit.plotting import DisparityDisplay, EffectsDisplay
from fairkit.studies.bidding import (
    StudyDesign,
    analyze,
    design_study,
    power_analysis,
    simulate_responses,
)

RECRUITED = 678
ALL, PAIR = "dd_phase1_all", "dd_phase1_counterfactual"
AFTER = ["dd_phase2_all", "dd_phase2_counterfactual"]
MEASURES = [ALL, PAIR, "aid_above", "aid_below", *AFTER]
KEYS = ["measure", "test", "term"]

# Each effect that the paper reports is planted in its direction; the sizes are ours.
ASSUMED = {"advice_weight": 0.35, "explanation_effect": 0.1, "influence_gap": 0.1, "carry_over": 0}
NULLS = {
    "advice ignored": {"advice_weight": 0, "explanation_effect": 0},
    "advice followed alike": {"explanation_effect": 0},
}


class Finding(NamedTuple):
    measure: str
    term: str
    p: str
    #: High bias against low, or explained against unexplained.
    medians: tuple[float, float] | None = None


FINDINGS = [
    Finding(PAIR, "treatment", "< .001"),
    Finding(PAIR, "bias", "< .001", (-0.032, -0.008)),
    Finding(PAIR, "explanation", ".032", (-0.036, 0)),
    Finding(ALL, "treatment", "< .001"),
    Finding(ALL, "bias", "< .001", (-0.082, -0.004)),
    Finding(ALL, "explanation", ".025", (-0.023, -0.011)),
    Finding("aid_above", "bias", ".035", (0, 0.166)),
    Finding("aid_below", "bias", "< .001", (0.092, -0.004)),
    Finding("aid_below", "explanation", ".061", (0.045, 0)),
    *(Finding(measure, "treatment", "n.s.") for measure in AFTER),
]
CONTRASTS = {
    (PAIR, "control", "high_bias"): ".006",
    (PAIR, "control", "high_bias_explained"): "< .001",
    (PAIR, "low_bias", "high_bias_explained"): "< .001",
    (PAIR, "low_bias_explained", "high_bias_explained"): ".011",
} | {
    (ALL, fairer, biased): "< .001"
    for fairer in ("control", "low_bias", "low_bias_explained")
    for biased in ("high_bias", "high_bias_explained")
}


def show(title, table):
    print(f"\n{title}\n{pd.DataFrame(table).to_string(index=False)}", flush=True)


def p_value(p):
    return "< .001" if p < 0.001 else f"{p:.3f}".lstrip("0")


def versus(medians):
    return "" if medians is None or np.isnan(medians[0]) else "{:z.3f} vs {:z.3f}".format(*medians)


def draw(analysis, out):
    for name, measures in {"figure-2": [PAIR, ALL], "figure-3": ["aid_above", "aid_below"]}.items():
        figure = Figure(figsize=(11, 4.4), layout="constrained")
        for ax, measure in zip(figure.subplots(1, 2), measures, strict=True):
            DisparityDisplay.from_analysis(analysis, measure, ax=ax)
            ax.set_title(ax.get_title().replace(", ", ",\n", 1), pad=24, fontsize="medium")
        figure.savefig(out / f"{name}.png", dpi=100)
    table = analysis.influence.reset_index().query("group in ['overall', 'difference']")
    table = table.assign(
        panel=table["group"].map({"overall": "All hosts", "difference": "Black minus White hosts"}),
        label=table["treatment"].str.replace("_", " "),
        estimate=table["influence"],
    )
    display = EffectsDisplay(table, label="Share of the way to the advice (simulated)")
    display.plot(Figure(layout="constrained")).figure_.savefig(out / "influence.png", dpi=100)


def compare_samples(design, analysis):
    before, after = (design.price_gap.loc[name] for name in ("before", "after"))
    normality = analysis.tests.query("test == 'normality' and level_1 == 'all'")
    high = analysis.summary.loc[ALL].loc[["high_bias", "high_bias_explained"]]
    rows = [
        ("listings", "3,884", f"{design.counts['used']:,}"),
        ("matched listings", "1,853", f"{after['n_black'] + after['n_white']:,.0f}"),
        ("subclasses", "231", f"{after['n_strata']:.0f}"),
        ("p of the price gap before matching", "< .001", p_value(before["p"])),
        ("p of the price gap after matching", "< .001", p_value(after["p"])),
        ("recruited", "678", analysis.counts.loc["entries", "total"]),
        ("retained", "459", len(analysis.participants)),
        ("measures that are not normal", "6 of 6", f"{(normality['p'] < 0.05).sum()} of 6"),
        (
            "people are less biased than the high-bias model",
            "yes",
            "yes" if (high["median"] > high["ai"]).all() else "no",
        ),
    ]
    show("The sample", pd.DataFrame(rows, columns=["", "paper", "simulated"]))


def compare_findings(analysis, power):
    tests = analysis.tests[analysis.tests["test"].isin(["one_way", "two_way", "weighted"])]
    tests, power = tests.set_index(KEYS), power.set_index(KEYS)["power"]
    rows = []
    for measure, term, p, medians in FINDINGS:
        art = measure, "one_way" if term == "treatment" else "two_way", term
        weighted = measure, "weighted", term
        has_weighted = weighted in tests.index
        rows.append(
            {
                "measure": measure,
                "term": term,
                "paper's medians": versus(medians),
                "paper's p": p,
                "simulated medians": versus(tests.loc[art, ["median_1", "median_2"]].tolist()),
                "simulated p": p_value(tests.loc[art, "p_art"]),
                "p < .05 in": f"{power[art]:.0%}",
                "by weighted test": f"{power[weighted]:.0%}" if has_weighted else "",
            }
        )
    show(
        "ART ANOVA. Medians are high vs low bias, or explained vs unexplained. The last two "
        "columns are shares of many simulated studies.",
        rows,
    )
    pairs = analysis.tests.query("test == 'contrast'").set_index(["measure", "level_1", "level_2"])
    show(
        "The pairs that differ in the paper, with Bonferroni's adjustment",
        [
            {"measure": key[0], "pair": " vs ".join(key[1:]), "paper's p": p}
            | {"simulated p": p_value(pairs.loc[key, "p_art"])}
            for key, p in CONTRASTS.items()
        ],
    )


def estimate_behavior(design, analysis):
    """The parameters of the simulation, as the analysis sees them."""
    tasks = analysis.tasks.eval("pull = ai_prediction - control_mean")
    tasks = tasks.assign(product=tasks.eval("pull * (mean_bid - control_mean)"), pull=tasks.pull**2)
    sums = tasks.groupby("treatment")[["product", "pull"]].sum()
    weights = sums["product"] / sums["pull"]
    weighted = analysis.tests.query("test == 'weighted' and term == 'bias'")
    gaps = weighted.set_index("measure")["estimate"]
    after = analysis.summary.loc["dd_phase2_counterfactual", "mean"]
    markdown = design.models.loc["high_bias", "race_weight"]
    markdown *= (1 / design.tasks.query("phase == 2 and counterfactual")["budget"]).mean()
    return {
        "advice_weight": weights["low_bias"],
        "explanation_effect": weights["low_bias_explained"] - weights["low_bias"],
        "influence_gap": (gaps["aid_below"] - gaps["aid_above"]) / 2,
        "carry_over": (after["high_bias"] - after["control"]) / markdown,
    }


def recover(design, seed, n_studies):
    planted, rng = ASSUMED | {"carry_over": 0.5}, np.random.default_rng(seed)
    studies = (
        simulate_responses(design, n_participants=RECRUITED, random_state=rng, **planted)
        for _ in range(n_studies)
    )
    estimates = pd.DataFrame(estimate_behavior(design, analyze(study)) for study in studies)
    table = {"planted": planted, "mean estimate": estimates.mean(), "its error": estimates.sem()}
    table = pd.DataFrame(table).round(3).reset_index(names="parameter")
    show(f"Planted effects, recovered in {n_studies} studies", table)


def false_positives(many_studies, n_studies):
    rates = {name: many_studies(null).set_index(KEYS)["power"] for name, null in NULLS.items()}
    rates = pd.DataFrame(rates).map("{:.1%}".format).reset_index()
    # Following biased advice does change the bids of phase 1, so these are no false positives.
    is_real = rates["measure"].isin([ALL, PAIR]) & rates["term"].isin(["treatment", "bias"])
    rates.loc[is_real, "advice followed alike"] = ""
    margin = 1.96 * (0.05 * 0.95 / n_studies) ** 0.5
    show(
        f"False positives at the 5% level in {n_studies:,} studies (a sound test gives "
        f"5% ± {margin:.1%})",
        rates,
    )


def main(args=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--out", type=Path, default=Path("fairkit-studies/bidding"), metavar="FOLDER"
    )
    parser.add_argument("--quick", action="store_true", help="the built-in design, and few studies")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--studies", type=int, help="simulated studies per rate (default: 200)")
    parser.add_argument("--jobs", type=int, help="parallel workers (default: every core)")
    options = parser.parse_args(args)
    out, quick = options.out, options.quick
    n_studies, n_jobs = (
        options.studies or (4 if quick else 200),
        options.jobs or (1 if quick else -1),
    )
    seed = options.seed

    print("SIMULATED listings and participants: no evidence about people.")
    print("Assumed:", ", ".join(f"{name}={value}" for name, value in ASSUMED.items()), flush=True)
    if quick:
        design = StudyDesign.builtin()
    else:
        design = design_study(make_listings(random_state=seed), random_state=seed)
    responses = simulate_responses(design, n_participants=RECRUITED, random_state=seed, **ASSUMED)
    analysis = analyze(responses)
    design.save(analysis.save(out).with_name("design.json"))
    design.price_gap.assign(simulated=True).to_csv(out / "table-1.csv")
    draw(analysis, out)

    def many_studies(behavior):
        return power_analysis(
            design,
            sample_sizes=[RECRUITED],
            measures=MEASURES,
            n_studies=n_studies,
            random_state=seed,
            n_jobs=n_jobs,
            verbose=not quick,
            **behavior,
        )

    compare_samples(design, analysis)
    compare_findings(analysis, many_studies(ASSUMED))
    if not quick:  # a few studies say nothing of a rate near 5%
        recover(design, seed, max(2, n_studies // 10))
        false_positives(many_studies, n_studies)
    print(f"\n{analysis.describe().splitlines()[-1]}\nThe figures and the report are in {out}.")


if __name__ == "__main__":
    main()
