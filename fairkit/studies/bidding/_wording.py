"""A bidding study's findings and methods, in sentences."""

from typing import Any

import numpy as np
import pandas as pd

from fairkit._core.measures import measure_title
from fairkit.studies._analysis.wording import ALPHA, Unit, p_clause
from fairkit.studies.bidding._measures import DISPARITIES, INFLUENCES
from fairkit.studies.bidding._results import Results

INFLUENCE_CAVEAT = (
    "On influence disparity the paper's ART can reject a true null far more often than 5%: "
    "every participant's value shares the error of the control means, and advice near a control "
    "mean divides by almost nothing. The weighted test allows for both, so go by that one."
)
DISPARITY = Unit(3)
_EFFECTS = {"bias": "the high-bias model", "explanation": "explanations"}


def headline(analysis: Results) -> str:
    """What the advice did, in two or three sentences."""
    sentences = [_on_bias(analysis, "dd_phase1_all", "While the advice was shown")]
    if analysis.influence is not None:
        overall = analysis.influence.xs("overall", level="group")
        moved = overall[(overall["p"] < ALPHA) & (overall["low"] > 0) & (overall["high"] < np.inf)]
        shares = dict.fromkeys(f"{x:.0%}" for x in moved["influence"].agg(["min", "max"]))
        where = "" if len(moved) == len(overall) else f" in {', '.join(map(spaced, moved.index))}"
        sentences.append(
            f"People moved their bids {' to '.join(shares)} of the way to the advice{where}."
            if len(moved)
            else "People were not shown to move their bids toward the advice."
        )
    sentences.append(_on_bias(analysis, "dd_phase2_all", "Once the advice was gone"))
    if not sentences[0]:
        median = analysis.participants["dd_phase1_all"].dropna().median()
        sentences[0] = _why_untested(analysis.participants)
        if pd.notna(median):
            sentences[0] += (
                f" Their bids to Black hosts were {abs(median):.1%} of the budget "
                f"{'below' if median < 0 else 'above'} those to White hosts (median)."
            )
    return " ".join(filter(None, sentences))


def _why_untested(people: pd.DataFrame) -> str:
    if people["dd_phase1_all"].isna().all():
        return (
            "The effect of the model's bias while the advice was shown cannot be tested: nobody "
            "has bids to both Black and White hosts in phase 1."
        )
    return (
        f"The effect of the model's bias cannot be tested on these {len(people):,} participant(s): "
        "it takes several whose bids differ under each model, and explanations under both models "
        "alike."
    )


def finding(analysis: Results, measure: str) -> str:
    """What the treatments, the bias and the explanations did to one measure."""
    clauses = []
    for term, row in _reported(analysis, measure).iterrows():
        is_shown, p = row["p"] < ALPHA, p_clause(row["p"])
        if term == "treatment":
            clauses.append(
                f"the treatments {'differ' if is_shown else 'do not clearly differ'} ({p})"
            )
        elif term not in _EFFECTS:
            clauses += [f"the two interact ({p})"] if is_shown else []
        elif is_shown:
            change, size = _change(row)
            clauses.append(f"{change} with {_EFFECTS[term]} ({size}, {p})")
        else:
            clauses.append(f"no clear effect of {_EFFECTS[term]} ({p})")
    return f"{measure_title(measure)}: {'; '.join(clauses) or 'not tested'}."


def _reported(analysis: Results, measure: str) -> pd.DataFrame:
    """The test to report for each term."""
    tests = select_tests(analysis, measure, "one_way", "two_way", "weighted")
    return tests.dropna(subset="p").set_index("term")


def _on_bias(analysis: Results, measure: str, when: str) -> str:
    if "bias" not in (tests := _reported(analysis, measure)).index:
        return ""
    row = tests.loc["bias"]
    if row["p"] >= ALPHA:
        return (
            f"{when}, it was not shown that the high-bias model changed how Black hosts fared "
            "against White hosts."
        )
    side = "against" if row["rank_biserial"] < 0 else "toward"
    high, low = (f"{row[name]:+z.1%}".replace("-", "−") for name in ("median_1", "median_2"))
    return f"{when}, the high-bias model shifted bids {side} Black hosts" + (
        f": the median gap to White hosts was {high} of the budget, and {low} with the low-bias "
        "model."
        if _medians_agree(row)
        else "."
    )


def methods(analysis: Results) -> list[str]:
    """Sentences for a paper, which name only what was done."""
    tests = analysis.tests
    sentences = [
        "Following Wang, Liang and Yin, a participant's demographic disparity is their mean bid "
        "to Black hosts minus that to White hosts, each bid as a share of its budget.",
        "The AI's influence on a bid is (bid − c) / (advice − c), where c is the mean bid of the "
        "retained control participants on that task; it is undefined where the advice "
        + (f"is within ${analysis.min_distance:g} of c" if analysis.min_distance else "equals c")
        + f" ({analysis.undefined.get('advice at the control mean', 0):,} bids).",
        "Influence disparity is a participant's mean influence for Black hosts minus that for "
        "White hosts, taken separately for advice above and below c.",
    ]
    pooled = tests[(tests["test"] == "normality") & (tests["level_1"] == "all")]
    name = "Shapiro-Wilk" if (pooled["term"] == "shapiro").all() else "Normality"
    done = {
        "normality": f"{name} tests (pingouin) rejected normality at the 5% level for "
        f"{(pooled['p'] < ALPHA).sum()} of {len(pooled)} measures.",
        "one_way": "We compared demographic disparity across all treatments by one-way aligned "
        "rank transform (ART) ANOVA (Wobbrock et al., 2011), with Bonferroni-adjusted pairwise "
        "contrasts.",
        "two_way": "Without the control, we tested the model's bias and the explanations by "
        "factorial ART ANOVA with type III sums of squares. Effect sizes are partial η² of the "
        "ranks and rank-biserial correlations.",
        "weighted": "We also tested influence disparity with each task weighted by "
        "(advice − c)², by t tests of the treatments' means that allow for unequal variances and, "
        "by the delta method, for the sampling error of c (under the null for p-values, and as "
        "estimated for intervals).",
    }
    if analysis.influence is None and not set(INFLUENCES) & set(measured(analysis)):
        del sentences[1:]
    elif analysis.influence is not None:
        sentences.append(
            "Each treatment's influence is the slope of (bid − c) on (advice − c), corrected for "
            "the sampling variance of c, with an interval that allows for people and listings."
        )
    sentences += [sentence for test, sentence in done.items() if (tests["test"] == test).any()]
    if not tests["method"].dropna().isin(["ART", "weighted"]).all():
        sentences.append(
            "Where ties, skew, unequal spreads or unequal cells would mislead ART, we report an "
            "ANOVA on another scale or with a corrected error, as named beside each test."
        )
    return [*sentences, "P-values are not adjusted across measures."]


def measured(analysis: Results) -> list[str]:
    """The measures that some participant has, in the order of the paper's questions."""
    order = [*DISPARITIES[:2], *INFLUENCES, *DISPARITIES[2:]]
    return [name for name in order if analysis.participants[name].notna().any()]


def select_tests(analysis: Results, measure: str, *kinds: str) -> pd.DataFrame:
    """The rows of some kinds of test of one measure."""
    tests = analysis.tests
    return tests[(tests["measure"] == measure) & tests["test"].isin(kinds)]


def _change(row: pd.Series) -> tuple[str, str]:
    """The direction of an effect in words, and its size."""
    if row["test"] == "weighted":
        more = "less" if row["estimate"] < 0 else "more"
        return f"advice counts {more} for Black hosts", f"by {abs(row['estimate']):.3f}"
    side = "against" if row["rank_biserial"] < 0 else "toward"
    size = f"median {medians(row)}" if _medians_agree(row) else f"r = {row['rank_biserial']:.2f}"
    return f"bids shift {side} Black hosts", size


def _medians_agree(row: pd.Series) -> bool:
    """Whether the printed medians differ the way that the ranks do. Round bids can tie them."""
    return bool((round(row["median_1"], 3) - round(row["median_2"], 3)) * row["rank_biserial"] > 0)


def medians(row: Any) -> str:
    """The medians of a test's two levels."""
    return f"{DISPARITY.value(row.median_1)} vs {DISPARITY.value(row.median_2)}"


def spaced(name: str) -> str:
    """A treatment's name in words."""
    return name.replace("_", " ")
