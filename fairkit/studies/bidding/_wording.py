"""An analysis in words and formatted tables, for the report and the terminal."""

from typing import Any

import numpy as np
import pandas as pd

import fairkit
from fairkit._core.measures import measure_title
from fairkit._io.text import format_df, format_p_value
from fairkit.studies.bidding._exclusions import REASONS
from fairkit.studies.bidding._measures import DISPARITIES, INFLUENCES
from fairkit.studies.bidding._results import Results

ALPHA = 0.05
INFLUENCE_CAVEAT = (
    "On influence disparity the paper's ART can reject a true null far more often than 5%: "
    "every participant's value shares the error of the control means, and advice near a control "
    "mean divides by almost nothing. The weighted test allows for both, so go by that one."
)
_TESTS = {"one_way": "one-way ART", "two_way": "two-way ART", "weighted": "weighted"}
_EFFECTS = {"bias": "the high-bias model", "explanation": "explanations"}


def answer(analysis: Results) -> str:
    """What the advice did, in two or three sentences."""
    sentences = [_on_bias(analysis, "dd_phase1_all", "While the advice was shown")]
    if analysis.influence is not None:
        overall = analysis.influence.xs("overall", level="group")
        moved = overall[(overall["p"] < ALPHA) & (overall["low"] > 0) & (overall["high"] < np.inf)]
        shares = dict.fromkeys(f"{x:.0%}" for x in moved["influence"].agg(["min", "max"]))
        where = "" if len(moved) == len(overall) else f" in {', '.join(map(_words, moved.index))}"
        sentences.append(
            f"People moved their bids {' to '.join(shares)} of the way to the advice{where}."
            if len(moved)
            else "People were not shown to move their bids toward the advice."
        )
    sentences.append(_on_bias(analysis, "dd_phase2_all", "Once the advice was gone"))
    if not sentences[0]:
        median = analysis.participants["dd_phase1_all"].dropna().median()
        sentences[0] = _why_untested(analysis.participants) + (
            f" Their bids to Black hosts were {abs(median):.1%} of the budget "
            f"{'below' if median < 0 else 'above'} those to White hosts (median)."
        ) * pd.notna(median)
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
    clauses = [
        f"{'the treatments differ' if p < ALPHA else 'the treatments do not clearly differ'} "
        f"({_p(p)})"
        for p in _select(analysis, measure, ["one_way"])["p"]
    ]
    for term, (row, n_significant, evidence) in _judged(analysis, measure).items():
        if n_significant == 1:
            clauses.append(
                f"the tests disagree on {_EFFECTS.get(term, 'an interaction')} ({evidence})"
            )
        elif term not in _EFFECTS:
            clauses += [f"the two interact ({evidence})"] if n_significant else []
        elif not n_significant:
            clauses.append(f"no clear effect of {_EFFECTS[term]} ({evidence})")
        else:
            change, size = _change(row)
            clauses.append(f"{change} with {_EFFECTS[term]} ({size}, {evidence})")
    return f"{measure_title(measure)}: {'; '.join(clauses) or 'not tested'}."


def _judged(analysis: Results, measure: str) -> dict[str, tuple[pd.Series, int, str]]:
    """Each term's main test, how many of its two tests find an effect, and their p-values."""
    art, weighted = (
        _select(analysis, measure, [test]).set_index("term") for test in ("two_way", "weighted")
    )
    judged = {}
    for term, row in (weighted if measure in INFLUENCES else art).iterrows():
        if measure in INFLUENCES:
            second = art.loc[term]
            evidence = f"weighted {_p(row['p'])}, ART {_p(second['p'])}"
            is_opposite = row["estimate"] * second["rank_biserial"] < 0
            if is_opposite and row["p"] < ALPHA and second["p"] < ALPHA:
                evidence += ", in opposite directions"
            # ART rejects too often here, so on its own it counts for nothing.
            n = int(row["p"] < ALPHA) * (1 + (second["p"] < ALPHA and not is_opposite))
        else:
            n = int(row["p"] < ALPHA) + int(row["p_permutation"] < ALPHA)
            evidence = _p(row["p"]) + f", by permutation {_p(row['p_permutation'])}" * (n == 1)
        judged[str(term)] = row, n, evidence
    return judged


def _on_bias(analysis: Results, measure: str, when: str) -> str:
    if "bias" not in (judged := _judged(analysis, measure)):
        return ""
    row, n_significant, _ = judged["bias"]
    question = "the high-bias model changed how Black hosts fared against White hosts"
    if n_significant == 1:
        return f"{when}, the tests disagree on whether {question}."
    if n_significant == 0:
        return f"{when}, it was not shown that {question}."
    side = "against" if row["rank_biserial"] < 0 else "toward"
    high, low = (f"{row[name]:+z.1%}".replace("-", "−") for name in ("median_1", "median_2"))
    return f"{when}, the high-bias model shifted bids {side} Black hosts" + (
        f": the median gap to White hosts was {high} of the budget, and {low} with the low-bias "
        "model."
        if _medians_agree(row)
        else "."
    )


def influence_cells(influence: pd.DataFrame) -> pd.DataFrame:
    """The influence in each treatment, with its interval: overall, by race, and the difference."""
    texts = [
        f"{row.influence:z.2f}" + f" ({row.low:z.2f} to {row.high:z.2f})" * pd.notna(row.low)
        for row in influence.itertuples()
    ]
    cells = pd.Series(texts, influence.index).where(influence["influence"].notna(), "").unstack()
    cells = cells.loc[influence.index.unique("treatment"), influence.index.unique("group")]
    names = {"overall": "All hosts", "difference": "Black − White"}
    return cells.rename(_words).rename(columns=names).reset_index(names="Treatment")


def count_cells(analysis: Results) -> pd.DataFrame:
    """Entries, exclusions by reason, and those retained, by treatment."""
    counts = analysis.counts[analysis.counts["total"] > 0]
    cells = counts.map("{:,}".format).rename(columns=_words)
    cells.insert(0, "", [_reason(analysis, reason) for reason in counts.index])
    return cells


def median_cells(analysis: Results) -> pd.DataFrame:
    """Each measure's median in each treatment."""
    arms = analysis.summary.index.unique("treatment")
    medians = analysis.summary["median"].unstack().reindex(index=measured(analysis), columns=arms)
    return medians.map(_number).rename(columns=_words).reset_index()


def summary_cells(analysis: Results, measure: str) -> pd.DataFrame:
    """One measure in each treatment."""
    summary = analysis.summary.loc[measure]
    cells = summary[["q1", "median", "q3", "mean", "sd", "ai"]].map(_number)
    cells.columns = ["Lower quartile", "Median", "Upper quartile", "Mean", "SD", "The AI's own"]
    cells.insert(0, "n", summary["n"].map("{:,}".format))
    cells.insert(0, "Treatment", summary.index.map(_words))
    normality = _select(analysis, measure, ["normality"]).set_index("level_1")["p"]
    cells["Normality p"] = normality.reindex(summary.index).map(_share)
    return _without_empty(cells)


def effect_cells(analysis: Results, measure: str) -> pd.DataFrame:
    """The tests of treatment effects on one measure."""
    rows = [
        {
            "Test": _TESTS[row.test],
            "Term": row.term.replace(":", " × "),
            "Statistic": _statistic(row),
            "p": format_p_value(row.p),
            "Permutation p": _share(row.p_permutation),
            "ηp²": _share(row.partial_eta_sq),
            "Rank-biserial r": _number(row.rank_biserial, 2),
            "Difference [95% CI]": _interval(row),
        }
        for row in _select(analysis, measure, list(_TESTS)).itertuples()
    ]
    return _without_empty(pd.DataFrame(rows))


def contrast_cells(analysis: Results, measure: str) -> pd.DataFrame:
    """All pairs of treatments on one measure."""
    return pd.DataFrame(
        {
            "Pair": f"{_words(row.level_1)} vs {_words(row.level_2)}",
            "Statistic": _statistic(row),
            "p (Bonferroni)": format_p_value(row.p),
            "Medians": _medians(row),
            "Rank-biserial r": _number(row.rank_biserial, 2),
        }
        for row in _select(analysis, measure, ["contrast"]).itertuples()
    )


def methods(analysis: Results) -> str:
    """A paragraph for a paper, which names only what was done."""
    totals, tests = analysis.counts["total"], analysis.tests
    excluded = [f"{_reason(analysis, name)}: {totals[name]:,}" for name in REASONS if totals[name]]
    kind = "simulated entries" if analysis.simulated else "entries"
    sentences = [
        f"Of {totals['entries']:,} {kind}, we excluded "
        + (f"{len(analysis.exclusions):,} ({'; '.join(excluded)})" if excluded else "none")
        + f" and analysed {totals['retained']:,} participants.",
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
        "factorial ART ANOVA with type III sums of squares, cross-checked for demographic "
        "disparity by Freedman-Lane permutation tests. Effect sizes are partial η² of the ranks "
        "and rank-biserial correlations.",
        "weighted": "We also tested influence disparity with each task weighted by "
        "(advice − c)², by t tests of the treatments' means that allow for unequal variances and, "
        "by the delta method, for the sampling error of c (under the null for p-values, and as "
        "estimated for intervals).",
    }
    if analysis.influence is None and not set(INFLUENCES) & set(measured(analysis)):
        del sentences[2:]
    elif analysis.influence is not None:
        sentences.append(
            "Each treatment's influence is the slope of (bid − c) on (advice − c), corrected for "
            "the sampling variance of c, with an interval that allows for people and listings."
        )
    sentences += [sentence for test, sentence in done.items() if (tests["test"] == test).any()]
    sentences.append(
        f"P-values are not adjusted across measures. We used fairkit {fairkit.__version__}."
    )
    return " ".join(sentences)


def measured(analysis: Results) -> list[str]:
    """The measures that some participant has, in the order of the paper's questions."""
    order = [*DISPARITIES[:2], *INFLUENCES, *DISPARITIES[2:]]
    return [name for name in order if analysis.participants[name].notna().any()]


def _select(analysis: Results, measure: str, kinds: list[str]) -> pd.DataFrame:
    tests = analysis.tests
    return tests[(tests["measure"] == measure) & tests["test"].isin(kinds)]


def _change(row: pd.Series) -> tuple[str, str]:
    """The direction of an effect in words, and its size."""
    if row["test"] == "weighted":
        more = "less" if row["estimate"] < 0 else "more"
        return f"advice counts {more} for Black hosts", f"by {abs(row['estimate']):.3f}"
    side = "against" if row["rank_biserial"] < 0 else "toward"
    size = f"median {_medians(row)}" if _medians_agree(row) else f"r = {row['rank_biserial']:.2f}"
    return f"bids shift {side} Black hosts", size


def _medians_agree(row: pd.Series) -> bool:
    """Whether the printed medians differ the way that the ranks do. Round bids can tie them."""
    return bool((round(row["median_1"], 3) - round(row["median_2"], 3)) * row["rank_biserial"] > 0)


def _reason(analysis: Results, reason: str) -> str:
    return reason.replace("the minimum", f"${analysis.min_bid:g}")


def _words(name: str) -> str:
    return name.replace("_", " ")


def _number(value: float, digits: int = 3) -> str:
    # A median of 0.0025 must print alike in every table, whatever its last bit.
    return "" if pd.isna(value) else f"{round(float(value), 12):z.{digits}f}"


def _share(value: float) -> str:
    return "" if pd.isna(value) else format_p_value(value)


def _p(p: float) -> str:
    text = format_p_value(p) if pd.notna(p) else "undefined"
    return f"p {text}" if text[0] in "<>" else f"p = {text}"


def _statistic(row: Any) -> str:
    if pd.isna(row.df):
        return f"t({row.df_res:.0f}) = {row.statistic:z.2f}"
    return f"F({row.df:.0f}, {format_df(row.df_res)}) = {row.statistic:.2f}"


def _medians(row: Any) -> str:
    return "" if pd.isna(row.median_1) else f"{_number(row.median_1)} vs {_number(row.median_2)}"


def _interval(row: Any) -> str:
    if pd.isna(row.estimate):
        return ""
    return f"{_number(row.estimate)} [{_number(row.ci_low)}, {_number(row.ci_high)}]"


def _without_empty(cells: pd.DataFrame) -> pd.DataFrame:
    return cells.loc[:, cells.ne("").any()]
