"""Test each claim of the paper "Systemic Fairness" on simulated lending ecosystems.

A claim is a set of differences that should all be positive. Each is measured run by run, on the
same simulated people, and gets a 95% interval. The claim holds if every interval is above zero,
fails if any is below zero, and is otherwise unclear. Figures are the ecosystem's, averaged over
50 cycles; "TPR" alone is the mean of the two groups' rates.
"""

import argparse
import warnings
from collections import Counter
from functools import cache
from itertools import pairwise, product
from typing import NamedTuple

from scipy import stats
from sklearn.exceptions import UndefinedMetricWarning

from fairkit.simulation import Firm, LendingEcosystem

THRESHOLDS = (0.5, 0.6, 0.7, 0.8)
SOPHISTICATIONS = (0.7, 0.9)
RIVALS = ((0.7, 0.7), (0.6, 0.9))
TENTHS = [step / 10 for step in range(1, 10)]
OPEN_CHOICES = {
    "defaults": {},
    "means .5/.6": {"quality_mean": {"protected": 0.5, "other": 0.6}},
    "variance": {"noise": "variance"},
    "beta": {"quality_distribution": "beta"},
    "sd 0.25": {"quality_sd": 0.25},
}


class Lab:
    """Runs ecosystems under one set of assumptions, each only once."""

    def __init__(self, options, **assumptions):
        self.options, self.assumptions = options, assumptions
        self.market = cache(self._market)

    def _market(self, *firms):
        """Firms are (threshold, sophistication); a pair of values is (protected, other)."""
        built = [Firm(*map(by_group, firm)) for firm in firms]
        return self.measure(LendingEcosystem(built, **self.assumptions))

    def measure(self, ecosystem, verbose=False):
        """A row per run: mean figures, and their change from the first ten cycles to the last."""
        options = self.options
        result = ecosystem.run(
            50, options.runs, options.seed, options.jobs, keep_runs=True, verbose=verbose
        )
        rows = result.runs.query("firm == 'ecosystem'").set_index(["run", "cycle"])
        rows = rows.assign(tpr=(rows["tpr_protected"] + rows["tpr_other"]) / 2)
        rows = rows[["tpr", "tpr_gap", "parity_gap"]]
        early, late = (
            rows.query(cycles).groupby("run").mean() for cycles in ("cycle <= 10", "cycle > 40")
        )
        return rows.groupby("run").mean().join((late - early).add_suffix("_change"))


class Finding(NamedTuple):
    case: str
    mean: float
    low: float
    high: float


def by_group(value):
    return {"protected": value[0], "other": value[1]} if isinstance(value, tuple) else value


def judge(differences):
    """The verdict on a claim, the number of its cases that hold, and its weakest case."""
    findings = []
    for case, values in differences.items():
        margin = stats.t.ppf(0.975, values.count() - 1) * values.sem()
        findings.append(
            Finding(case, values.mean(), values.mean() - margin, values.mean() + margin)
        )
    n_held = sum(finding.low > 0 for finding in findings)
    against = [finding for finding in findings if finding.high < 0]
    verdict = "FAILS" if against else "holds" if n_held == len(findings) else "unclear"
    return verdict, n_held, min(against or findings, key=lambda finding: finding.low)


def describe(*firms):
    return " + ".join(f"(t {threshold}, s {s})" for threshold, s in firms)


def study_1_gaps(lab, gap="tpr_gap"):
    def raising_threshold(markets):
        return {
            f"{describe((low, s), *rivals)}, first t to {high}": lab.market((high, s), *rivals)[gap]
            - lab.market((low, s), *rivals)[gap]
            for rivals, s, (low, high) in product(markets, SOPHISTICATIONS, pairwise(THRESHOLDS))
        }

    def narrowing(position):
        return {
            describe(*pair): lab.market(pair[position])[gap] - lab.market(*pair)[gap]
            for pair in two_firm_markets()
        }

    return {
        "A sole firm's gap rises with its threshold": raising_threshold([()]),
        "So does the gap of two firms": raising_threshold([(rival,) for rival in RIVALS]),
        "Two firms have a smaller gap than the focal firm alone": narrowing(0),
        "Two firms have a smaller gap than the second firm alone": narrowing(1),
        "The gap falls over time": {
            describe(*firms): -lab.market(*firms)[f"{gap}_change"] for firms in study_1_markets()
        },
    }


def two_firm_markets():
    return list(product(product(THRESHOLDS, SOPHISTICATIONS), RIVALS))


def study_1_markets():
    return [(firm,) for firm in product(THRESHOLDS, SOPHISTICATIONS)] + two_firm_markets()


def study_1(lab):
    return study_1_gaps(lab) | {
        "A sole firm's TPR falls as its threshold rises": {
            f"s {s}, t {low} to {high}": lab.market((low, s)).tpr - lab.market((high, s)).tpr
            for s, (low, high) in product(SOPHISTICATIONS, pairwise(THRESHOLDS))
        },
        "A second firm raises TPR": {
            describe(*pair): lab.market(*pair).tpr - lab.market(pair[0]).tpr
            for pair in two_firm_markets()
        },
        "TPR rises over time": {
            describe(*firms): lab.market(*firms).tpr_change for firms in study_1_markets()
        },
    }


def study_2(lab):
    def implicit(threshold):
        levels = {"biased": (0.7, 0.9), "s 0.9": 0.9, "s 0.8": 0.8, "s 0.7": 0.7}
        return {name: lab.market((threshold, s), (threshold, s)) for name, s in levels.items()}

    low, high = implicit(0.3), implicit(0.8)
    biased, best = low["biased"], low["s 0.9"]
    sharpest = high.pop("s 0.9")
    even, harsh, reverse = (0.8, 0.9), ((0.9, 0.8), 0.9), ((0.8, 0.9), 0.9)
    none, one, both, opposite = (
        lab.market(*firms).tpr_gap
        for firms in [(even, even), (harsh, even), (harsh, harsh), (harsh, reverse)]
    )
    return {
        "At t 0.3, s 0.9 for both groups beats implicit bias": {
            "TPR": best.tpr - biased.tpr,
            "gap": biased.tpr_gap - best.tpr_gap,
        },
        "At t 0.3, a lower but equal s also narrows the gap": {
            s: biased.tpr_gap - low[s].tpr_gap for s in ("s 0.8", "s 0.7")
        },
        "Those gaps are nearer to that of s 0.9 than to the biased one": {
            s: (biased.tpr_gap + best.tpr_gap) / 2 - low[s].tpr_gap for s in ("s 0.8", "s 0.7")
        },
        "At t 0.3, TPR falls with s, and s 0.7 is worse than bias": {
            f"{better} over {worse}": low[better].tpr - low[worse].tpr
            for better, worse in [("s 0.9", "s 0.8"), ("s 0.8", "s 0.7"), ("biased", "s 0.7")]
        },
        "At t 0.8, s 0.9 has the lowest TPR": {
            f"against {name}": other.tpr - sharpest.tpr for name, other in high.items()
        },
        "At t 0.8, s 0.9 has the widest gap": {
            f"against {name}": sharpest.tpr_gap - other.tpr_gap for name, other in high.items()
        },
        "Each explicitly biased firm widens the gap": {"first": one - none, "second": both - one},
        "Opposite biases leave a smaller gap": {
            "than one biased firm": one - opposite,
            "than two biased firms": both - opposite,
        },
    }


def study_3(lab):
    everywhere, few, lenient, costly = (
        lab.measure(LendingEcosystem.from_scenario(name, **lab.assumptions), verbose=True)
        for name in ("twenty-firms", "few-applications", "lenient-half", "costly-service")
    )

    def beats(better, worse):
        return {"TPR": better.tpr - worse.tpr, "gap": worse.tpr_gap - better.tpr_gap}

    return {
        "Applying to all 20 gives high TPR and a low gap (our bars: 0.95, 0.05)": {
            "TPR over 0.95": everywhere.tpr - 0.95,
            "gap under 0.05": 0.05 - everywhere.tpr_gap,
        },
        "Three applications at random lower TPR and widen the gap": beats(everywhere, few),
        "Choosing them among lower thresholds improves both": beats(lenient, few),
        "A cost of service at those firms worsens both": beats(lenient, costly),
        "Even so, those firms beat a random choice": beats(costly, few),
    }


def appendix_c(lab):
    def steps(name, firm, figure, sign=1):
        return {
            f"{name} {low} to {high}": sign
            * (lab.market(firm(high))[figure] - lab.market(firm(low))[figure])
            for low, high in pairwise(TENTHS)
        }

    return {
        "TPR falls as t goes from 0.1 to 0.9": steps("t", lambda t: (t, 0.7), "tpr", -1),
        "The gap rises as t goes from 0.1 to 0.9": steps("t", lambda t: (t, 0.7), "tpr_gap"),
        "TPR rises as s goes from 0.1 to 0.9": steps("s", lambda s: (0.7, s), "tpr"),
        "The gap rises as s goes from 0.1 to 0.9": steps("s", lambda s: (0.7, s), "tpr_gap"),
    }


def report(title, claims):
    print(f"\n{title}")
    verdicts = Counter()
    for claim, differences in claims.items():
        verdict, n_held, weakest = judge(differences)
        verdicts[verdict] += 1
        print(f"  {verdict:8}{claim} ({n_held} of {len(differences)} cases)")
        print(
            f"{'':10}weakest: {weakest.mean:+.4f} [{weakest.low:+.4f}, {weakest.high:+.4f}]"
            f" for {weakest.case}",
            flush=True,
        )
    return verdicts


def report_open_choices(options):
    print("\nHow Studies 1 and 2 depend on what the paper leaves open", flush=True)
    labs = [Lab(options, **assumptions) for assumptions in OPEN_CHOICES.values()]
    columns = [study_1(lab) | study_2(lab) for lab in labs]
    print(" " * 64 + "".join(f"{name:15}" for name in OPEN_CHOICES).rstrip())
    for claim in columns[0]:
        cells = []
        for claims in columns:
            verdict, n_held, _ = judge(claims[claim])
            cells.append(f"{verdict} {n_held}/{len(claims[claim])}".ljust(15))
        print(f"  {claim:62}{''.join(cells).rstrip()}")


def main(args=None):
    parts = ["1", "2", "3", "A", "B", "C", "choices"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100, help="runs of each scenario")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=1, help="parallel workers")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts, help="parts to run")
    options = parser.parse_args(args)
    if options.runs < 2:
        parser.error(f"--runs must be at least 2 to give intervals; got {options.runs}.")
    # Only the ecosystem's rates are used, not those of firms that a group never applies to.
    warnings.simplefilter("ignore", UndefinedMetricWarning)

    print(f"{__doc__}\nRuns of each scenario: {options.runs}. t is threshold, s sophistication.")
    lab = Lab(options)
    sections = [
        ("1", "Study 1: one firm or two", study_1, lab),
        ("2", "Study 2: implicit and explicit bias", study_2, lab),
        ("3", "Study 3: 20 firms and selective applications", study_3, lab),
        ("A", "Appendix A: 13.6% protected", study_1, Lab(options, protected_share=0.136)),
        ("A", "Appendix A: 18.9% protected", study_1, Lab(options, protected_share=0.189)),
        ("B", "Appendix B: the parity gap", lambda lab: study_1_gaps(lab, "parity_gap"), lab),
        ("C", "Appendix C: the whole range of t and s", appendix_c, lab),
    ]
    verdicts = Counter()
    for part, title, study, its_lab in sections:
        if part in options.only:
            verdicts += report(title, study(its_lab))
    if verdicts:
        print(
            f"\nOf {verdicts.total()} claims, {verdicts['holds']} hold, {verdicts['FAILS']} fail "
            f"and {verdicts['unclear']} are unclear."
        )
    if "choices" in options.only:
        report_open_choices(options)


if __name__ == "__main__":
    main()
