"""An ART analysis as a page, tables, sentences and a plot."""

import itertools
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import fairkit
from fairkit._core.checks import listing
from fairkit._core.text import join_words
from fairkit.plotting import InteractionDisplay
from fairkit.reports._account import Account, Amounts, amount_format, describe_effect
from fairkit.reports._experiment import ABOUT_TESTS, ADJUSTED, Findings, Table, describe_rows
from fairkit.reports._text_tables import with_levels
from fairkit.stats import ARTAnalysis, art_sentences

_SCALES = {
    "ART": "an ANOVA on aligned ranks (Wobbrock et al., 2011)",
    "means": "an ANOVA",
    "logs": "an ANOVA on its logarithms",
    "inverse normal": "an ANOVA on the normal scores of its ranks (inverse normal transform)",
}
_UNITS = {"ART": "Ranks", "logs": "Log ratio", "inverse normal": "Normal scores"}
_CORRECTIONS = {
    "Greenhouse-Geisser": "degrees of freedom corrected for non-sphericity (Greenhouse-Geisser)",
    "Welch": "a separate error for each group and term (Welch's test; Johansen, 1980)",
    "Box": "degrees of freedom corrected for unequal variances and non-sphericity (Box, 1954; "
    "Huynh, 1978)",
    "ordinal": "a cumulative logit model instead, which allows for the ends of the scale",
}
_MODELS = {
    "between": "type III sums of squares",
    "strata": "the repeated-measures error of each within-subject term",
    "pooled": "one pooled within-subject error",
    "mixed": "a random intercept per subject, with Kenward-Roger degrees of freedom",
}
_REASONS = {
    "ties": "the response had many ties",
    "skew": "the errors were more alike on a log scale",
    "outlier": "the response had outliers",
    "spread": "equal variances were in doubt",
    "sphericity": "sphericity was in doubt",
    "small cells": "a cell had fewer than three observations",
    "unequal cells": "the design was unbalanced",
    "pooled error": "an effect may differ between subjects",
}


def files(result: ARTAnalysis, table_format: str = "csv") -> dict[str, Any]:
    """The folder's files."""
    return _findings(result).files(table_format)


def text(result: ARTAnalysis) -> str:
    """What the command prints."""
    return _findings(result).text()


def _findings(result: ARTAnalysis) -> Findings:
    dv, statistic = str(result.design["dv"]), result.statistic
    write = amount_format(np.ptp(result.cells[statistic]) / 10)
    amounts = Amounts(result.cells[statistic], f"{statistic}s", write, result.scale == "logs")
    account = Account(
        dv,
        dv,
        result.tests,
        result.contrasts,
        term_size=partial(_term_size, result, amounts),
        pair_size=partial(_pair_size, statistic, amounts),
    )
    return Findings(
        title=f"ANOVA of {dv}",
        account=account,
        preface=" ".join(str(warning) for warning in result.warnings if warning.kind == "items"),
        setup=_setup(result),
        warnings=[str(warning) for warning in result.warnings if warning.kind != "items"],
        tables=_tables(result),
        stems=("anova", "contrasts", "cells", "sphericity"),
        sentences=art_sentences,
        methods=_methods(result),
        draw=lambda figure: InteractionDisplay.from_data(
            result.data, **result.design, statistic=statistic, ax=figure
        ),
        plot_caption=f"The {statistic} of {dv} in each condition, with its 95% interval.",
    )


def _term_size(result: ARTAnalysis, amounts: Amounts, term: str) -> str:
    """In the response's units, with all cells counting equally, as they do in the test."""
    dv, names = str(result.design["dv"]), amounts.values.index.names
    positions = next(
        list(subset)
        for size in range(1, len(names) + 1)
        for subset in itertools.combinations(range(len(names)), size)
        if ":".join(str(names[position]) for position in subset) == term
    )
    shape = amounts.values.index.levshape
    others = tuple(set(range(len(names))) - set(positions))
    levels = [amounts.values.index.levels[position] for position in positions]
    means = amounts.values.to_numpy().reshape(shape).mean(axis=others)
    values = pd.Series(means.ravel(), pd.MultiIndex.from_product(levels))
    estimate = result.tests.set_index("term")["estimate"][term]
    if len(values) == 2 and estimate * (values.iloc[0] - values.iloc[1]) <= 0:
        order = [0, 1] if estimate > 0 else [1, 0]
        (high, low), figures = levels[0][order], " and ".join(map(amounts.write, means[order]))
        return (
            f"In ranks {dv} is higher for {term} = {high} than for {low}, although the "
            f"{amounts.name} are {figures}."
        )
    return describe_effect(dv, amounts._replace(values=values))


def _pair_size(statistic: str, amounts: Amounts, term: str, pair: pd.Series) -> str:
    size = f"{statistic} difference {amounts.write(pair['difference'])}"
    return size if pair["estimate"] * pair["difference"] > 0 else f"in ranks, with a {size}"


def _setup(result: ARTAnalysis) -> list[str]:
    data, subject, index = result.data, result.design["subject"], result.cells.index
    size = f"{len(data):,} rows"
    if subject is not None:
        size += f" from {data[subject].nunique():,} subjects"
    if result.aggregate is not None:
        size += f", reduced to each subject's {result.aggregate} in each cell"
    levels = [
        f"{name}: {listing(own)}" for name, own in zip(index.names, index.levels, strict=True)
    ]
    model = f"ARTool's model: {result.tests.attrs['model']}"
    return [*describe_rows(len(data), result.n_left_out, result.n_blank), size, *levels, model]


def _tables(result: ARTAnalysis) -> list[Table]:
    dv = result.design["dv"]
    about = f"{ABOUT_TESTS} ηp² is the share of the variation that the term explains, apart from "
    about += f"the other terms.{_about_artool(result.tests)}"
    display = partial(_shown_tests, result.cross_check)
    tables = [Table("anova", f"ANOVA of {dv}", result.tests, about, display=display)]
    for term, pairs in result.contrasts.items():
        title = f"Contrasts of {term}: {ADJUSTED[pairs.attrs['padjust']]}"
        about = (
            f"The first level minus the second: in {result.statistic}s of {dv}, and on the scale "
            f"of the test, whose intervals are adjusted too.{_about_artool(pairs)}"
        )
        head = _UNITS.get(result.scale, "Difference")
        tables.append(Table("contrasts", title, pairs, about, head, term, _shown_pairs))
    counted = "Each subject counts once in a cell." if result.design["subject"] is not None else ""
    about = (
        "Mauchly's test, on aligned ranks, that subjects vary alike in all differences between a "
        "term's levels. The tests above already allow for it."
    )
    return [
        *tables,
        Table("cells", f"{dv} in each condition", with_levels(result.cells), counted),
        Table("sphericity", "Sphericity", result.sphericity, about, display=_shown_sphericity),
    ]


def _is_artools(rows: pd.DataFrame) -> bool:
    return np.allclose(rows["p"], rows["p_art"], atol=0, equal_nan=True)


def _about_artool(rows: pd.DataFrame) -> str:
    return "" if _is_artools(rows) else " Report p. ARTool's makes assumptions that are in doubt."


def _without_same_p(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.drop(columns="p_art") if _is_artools(rows) else rows


def _shown_pairs(rows: pd.DataFrame) -> pd.DataFrame:
    is_same = rows["difference"].equals(rows["estimate"])
    return _without_same_p(rows.drop(columns="difference") if is_same else rows)


def _shown_tests(cross_check: bool, rows: pd.DataFrame) -> pd.DataFrame:
    names = ["term", "df", "df_res", "F", "p", "partial_eta_sq", "test", "p_art"]
    if cross_check:
        names += ["p_inverse_normal", "p_permutation"]
    return _without_same_p(rows.filter(names))


def _shown_sphericity(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.drop(columns="p_corrected")


def _methods(result: ARTAnalysis) -> str:
    design, tests = result.design, result.tests
    roles = [
        f"{join_words(map(str, design[role]))} {role} subjects"
        for role in ("between", "within")
        if design[role]
    ]
    if any(warning.kind == "items" for warning in result.warnings):
        return f"{design['dv']} was not tested, since an ANOVA does not generalise over items."
    scale = _SCALES[result.scale]
    if result.scale == "ART" and "unequal cells" in result.reasons and len(tests) > 1:
        scale += ", aligned on equally weighted cell means"
    sentences = [f"We analysed {design['dv']} by {scale}, with {', and '.join(roles)}."]
    if result.aggregate is not None:
        sentences.append(f"A subject's trials in a cell were reduced to their {result.aggregate}.")
    if result.n_left_out:
        sentences.append(f"Rows with a missing value ({result.n_left_out:,}) were left out.")
    if result.reasons:
        reasons = join_words(_REASONS[reason] for reason in result.reasons)
        sentences.append(f"We departed from the usual aligned rank transform since {reasons}.")
    corrections = tests["test"].str.partition(", ")[2].mask(tests["test"] == "ordinal", "ordinal")
    for correction, terms in tests["term"][tests["p"].notna()].groupby(corrections, sort=False):
        which = "All tests" if len(terms) == len(tests) else f"Tests of {_terms(terms)}"
        used = _CORRECTIONS.get(correction) or _MODELS[tests["model"].iloc[0]]
        sentences.append(f"{which} used {used}.")
    if result.contrasts:
        first = next(iter(result.contrasts.values()))
        how = "by ART-C (Elkin et al., 2021)" if result.scale == "ART" else "on the same scale"
        if any(pairs["test"].str.endswith("Welch").any() for pairs in result.contrasts.values()):
            how += ", each pair with its own error"
        sentences.append(f"Levels were compared {how}, with {ADJUSTED[first.attrs['padjust']]}.")
    return " ".join([*sentences, f"We used fairkit {fairkit.__version__}."])


def _terms(terms: pd.Series) -> str:
    return join_words(terms) if len(terms) <= 7 else f"{len(terms)} terms"
