"""A mixed model's analysis as a page, tables, sentences and a plot."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import fairkit
from fairkit._core.checks import listing, show
from fairkit._core.exceptions import InputError
from fairkit._core.text import format_level, format_relation, join_words
from fairkit.plotting import InteractionDisplay
from fairkit.reports._account import LEVEL, Account, Amounts, amount_format, describe_effect
from fairkit.reports._experiment import ABOUT_TESTS, ADJUSTED, Findings, Table, describe_rows
from fairkit.stats import MixedAnalysis, MixedModel


class _Family(NamedTuple):
    model: str
    difference: str  # of two estimates on the link scale
    link: str


_FAMILIES = {
    "gaussian": _Family("linear", "difference", ""),
    "binomial": _Family("logistic", "log odds ratio", "logits"),
    "ordinal": _Family("cumulative logit", "log odds ratio", "logits"),
    "poisson": _Family("Poisson", "log rate ratio", "log counts"),
    "negative_binomial": _Family("negative binomial", "log rate ratio", "log counts"),
}
_TESTS = {"small_sample": "Satterthwaite", "robust": "robust", "wald": "Wald", "none": "none"}
_REASONS = {
    "unequal_sizes": "the groups differed in size",
    "unequal_spread": "equal variances were in doubt",
    "sphericity": "sphericity was in doubt",
    "dispersion": "the data varied more than the model allows",
}
_HOLM = " They are Bonferroni's, so one can just include 0 although Holm's p is below .05."


def files(result: MixedAnalysis, table_format: str = "csv") -> dict[str, Any]:
    """The folder's files."""
    return _findings(result).files(table_format)


def text(result: MixedAnalysis) -> str:
    """What the command prints."""
    return _findings(result).text()


def _findings(result: MixedAnalysis) -> Findings:
    model, terms = result.model, dict(result.model.terms.iterrows())
    account = Account(
        model.response,
        _outcome(model),
        model.tests,
        result.contrasts,
        term_size=partial(_term_size, model),
        pair_size=partial(_pair_size, result),
        tested={name: words for name, term in terms.items() if (words := _tested(model, term))},
        intercept=next((name for name, term in terms.items() if term["is_intercept"]), None),
    )
    # A singular fit's tests still hold.
    is_doubtful = any(warning.kind != "singular" for warning in result.warnings)
    return Findings(
        title=f"{_kind(model)[0].upper()}{_kind(model)[1:]} of {model.response}",
        account=account,
        preface="The warnings cast doubt on this, so read them first." if is_doubtful else "",
        setup=_setup(result),
        warnings=list(map(str, result.warnings)),
        tables=_tables(result),
        stems=("tests", "contrasts", "means", "coefficients", "random_effects", "fit"),
        sentences=model.sentences,
        methods=_methods(result),
        draw=(lambda ax: InteractionDisplay.from_model(model, ax=ax)) if model.factors else None,
        plot_caption="The model's estimate for each condition, with its 95% interval. Within "
        "subjects, two conditions can differ clearly although their intervals overlap.",
    )


def _kind(model: MixedModel) -> str:
    mixed = " mixed" if len(model.random_effects) else ""
    return f"{_FAMILIES[model.family].model}{mixed} model"


def _outcome(model: MixedModel) -> str:
    """What is higher where an estimate is."""
    if model.family != "binomial":
        return model.response
    return f"the probability of {show(model.levels[1]) if model.levels else 'a success'}"


def _contrast_name(result: MixedAnalysis) -> str:
    family = result.model.family
    if result.scale == "link":
        return _FAMILIES[family].difference
    return "difference in probability" if family in ("binomial", "ordinal") else "difference"


def _interval(estimate: float, low: float, high: float) -> str:
    write = amount_format(high - low)
    return f"{write(estimate)}, 95% CI [{write(min(low, high))}, {write(max(low, high))}]"


def _pair_size(result: MixedAnalysis, term: str, pair: pd.Series) -> str:
    size = f"{_contrast_name(result)} {amount_format(pair['high'] - pair['low'])(pair['estimate'])}"
    if any(warning.kind == "separation" for warning in result.warnings):
        return size
    if term not in result.means or pair.index[0] != "level_1" or result.model.family == "ordinal":
        return size
    means = result.means[term]
    values, name, write, _ = _means(result.model, means.set_index(means.columns[0])["estimate"])
    first, second = (write(values.loc[pair[level]]) for level in ("level_1", "level_2"))
    return f"{name} {first} and {second}; {size}".lstrip()


def _means(model: MixedModel, values: pd.Series) -> Amounts:
    """On the response's scale."""
    if model.family == "binomial":
        return Amounts(values, "", "{:.1%}".format)
    return Amounts(values, "means", amount_format((values.max() - values.min()) / 10))


def _nested(model: MixedModel, term: pd.Series) -> list[str]:
    """What is tested within the rest of a term, as b is in a/b."""
    if not term["unmatched"] or set(term["unmatched"]) & set(model.covariates):
        return []
    return [name for name in term["variables"] if name not in term["unmatched"]]


def _where(term: pd.Series) -> str:
    return ", ".join(f"{name} = 0" for name in term["at_zero"])


def _tested(model: MixedModel, term: pd.Series) -> str:
    """What a term's test is about, or nothing if its name says it."""
    words = plain = " × ".join(term["variables"])
    if nested := _nested(model, term):
        words = f"{' × '.join(nested)} within {' × '.join(term['unmatched'])}"
    elif term["unmatched"]:
        words += " or its parts" if len(term["variables"]) > 1 else " through the origin"
    if term["beyond"]:
        words += f" beyond {join_words(term['beyond'])}"
    if term["at_zero"]:
        words += f" at {_where(term)}"
    return words if words != plain or term["is_intercept"] else ""


def _term_size(model: MixedModel, name: str) -> str:
    """The size of what the term's test is about, unless the sentence has its own p."""
    term, row = model.terms.loc[name], model.tests.set_index("term").loc[name]
    # Means over a separated level are 0 or 1, whatever the term does.
    is_separated = any(warning.kind == "separation" for warning in model.warnings)
    has_slope = not set(term["variables"]).isdisjoint(model.covariates)
    try:
        if curve := _curve(model, term, row):
            return curve
        if has_slope or term["beyond"] or is_separated:
            size = _coefficient_size(model, term, row, has_slope=has_slope)
        else:
            size = _means_size(model, term, row)
    except InputError:  # a grid that cannot be made is no reason to lose the tests
        return ""
    if not size or not term["at_zero"]:
        return size
    return f"At {_where(term)}, {(size[0].lower() + size[1:]).removeprefix('on average ')}"


def _units(model: MixedModel) -> str:
    link = _FAMILIES[model.family].link
    return f" in {link}" if link else ""


def _curve(model: MixedModel, term: pd.Series, row: pd.Series) -> str:
    """No one coefficient of a curve gives its direction."""
    parts, (name, *others) = term["variables"] + term["beyond"], term["columns"]
    is_numeric = name not in model.factors and set(parts) <= set(model.covariates)
    if others or not is_numeric or len(parts) == row["df"] == 1:
        return ""
    slope = model.slopes(name).iloc[0]
    if np.isnan(slope["p"]):
        return ""
    size = _interval(slope["estimate"], slope["low"], slope["high"])
    what = "has no clear slope"
    if slope["p"] < LEVEL:
        what = f"{'rises' if slope['estimate'] > 0 else 'falls'} with it"
    return (
        f"At the mean of {name}, {_outcome(model)} {what} "
        f"(slope{_units(model)} {size}, p {format_relation(slope['p'])})."
    )


def _coefficient_size(
    model: MixedModel, term: pd.Series, row: pd.Series, *, has_slope: bool
) -> str:
    if np.isnan(row["estimate"]):
        return ""  # several, which the table of coefficients has
    size, units = _interval(row["estimate"], row["low"], row["high"]), _units(model)
    if term["unmatched"] or (has_slope and term["beyond"]):
        return f"The coefficient{units} of {row['effect']} is {size}."
    if not has_slope:
        return f"The {_FAMILIES[model.family].difference} for {row['effect']} is {size}."
    if len(term["variables"]) > 1:
        return f"The slope{units} differs by {size}, for {row['effect']}."
    direction = "rises" if row["estimate"] > 0 else "falls"
    return f"On average {_outcome(model)} {direction} with {row.name} (slope{units} {size})."


def _means_size(model: MixedModel, term: pd.Series, row: pd.Series) -> str:
    family, nested = _FAMILIES[model.family], _nested(model, term)
    # An interaction is tested on the link scale, and would look different on any other.
    on_link = len(term["variables"]) > 1 or model.family in ("gaussian", "ordinal")
    values = model.tested_means(str(term.name), scale="link" if on_link else "response")
    if term["unmatched"] and not nested:  # the test compares all cells
        cells = [f"({format_level(cell)})" for cell in values.index]
        values = values.set_axis(pd.Index(cells, name=" × ".join(values.index.names)))
    amounts = _means(model, values)
    if on_link and family.link:
        amounts = Amounts(values, family.link, "{:z.2f}".format)
    detail = ""
    if len(values) == 2 and not np.isnan(row["estimate"]):
        ends = np.sign(row["estimate"]) * row[["estimate", "low", "high"]]
        detail = f"; {family.difference} {_interval(*ends)}"
    position = term["variables"].index(nested[0]) if nested else None
    return describe_effect(_outcome(model), amounts, detail, nested=position)


def _sizes(model: MixedModel) -> str:
    counts = model.random_effects.drop_duplicates("group")
    groups = [f"{row.n_levels:,} levels of {row.group}" for row in counts.itertuples()]
    return ", ".join([f"{model.n_rows:,} rows", *groups])


def _setup(result: MixedAnalysis) -> list[str]:
    model = result.model
    left_out = describe_rows(model.n_rows, result.n_left_out, result.n_blank)
    lines = [f"Model: {model.formula}", *left_out, _sizes(model)]
    if model.levels:
        lines.append(f"{model.response}, from the lowest answer: {listing(model.levels, 30)}")
    lines += [f"{name}: {listing(levels)}" for name, levels in model.factors.items()]
    return lines + [f"{name}: a number, with a slope" for name in model.covariates]


def _tables(result: MixedAnalysis) -> list[Table]:
    model, link = result.model, _FAMILIES[result.model.family].link
    about = f"{ABOUT_TESTS}{_about_rs_p(model.tests)}"
    tables = [Table("tests", "Type III tests", model.tests, about, display=_shown_tests)]
    head = _contrast_name(result).capitalize()
    for term, pairs in result.contrasts.items():
        title = f"Contrasts of {term}: {ADJUSTED[pairs.attrs['padjust']]}"
        about = "The first level minus the second. The intervals are adjusted too."
        if pairs.attrs["padjust"] == "holm" and len(pairs) > 1:
            about += _HOLM
        if "answer" not in pairs:
            about += f" Above 0, {_outcome(model)} is higher for the first."
        about += _about_rs_p(pairs)
        tables.append(Table("contrasts", title, pairs, about, head, term, _shown_estimates))
    about = "For a typical person and item, averaged over the other factors."
    head = "Probability" if model.family in ("binomial", "ordinal") else "Mean"
    if model.family == "binomial":
        about = f"This is {_outcome(model)}. {about}"
    for name, means in result.means.items():
        rows = means.rename(columns={means.columns[0]: "level"}).astype({"level": str})
        title = f"Marginal means by {name}"
        tables.append(Table("means", title, rows, about, head, name, _shown_means))
    about = "A row such as a[x] is level x minus the first, where other factors are at their first."
    about += " Their p-values are not adjusted."
    if link:
        about += f" The estimates are in {link}."
    if model.family == "ordinal":
        about += " Those such as 1|2 are the cut points between answers."
    tables.append(
        Table("coefficients", "Coefficients", model.coefficients, about, display=_shown_estimates)
    )
    return [*tables, _random_effects(model), _fit(model)]


def _random_effects(model: MixedModel) -> Table:
    rows = model.random_effects
    if model.residual_sd is not None and len(rows):
        error = {"group": "Residual", "term": "", "sd": model.residual_sd, "n_levels": model.n_rows}
        rows = pd.concat([rows, pd.DataFrame([error])], ignore_index=True)
    about = "How much the level (intercept) and each effect differ between people or items."
    return Table("random_effects", "Random effects", rows, about)


def _fit(model: MixedModel) -> Table:
    figures = {
        "aic": model.aic,
        "bic": model.bic,
        "r_squared_marginal": model.r_squared["marginal"],
        "r_squared_conditional": model.r_squared["conditional"],
        "icc": model.icc,
    }
    about = (
        "Marginal R² is the share of the variance that the fixed effects explain, and conditional "
        "R² adds the random ones. ICC is the share of the rest that lies between people or items."
    )
    return Table("fit", "Fit", pd.DataFrame([{"model": _kind(model)} | figures]), about)


def _is_rs_p(rows: pd.DataFrame) -> bool:
    return np.allclose(rows["p"], rows["p_wald"], atol=0, equal_nan=True)


def _about_rs_p(rows: pd.DataFrame) -> str:
    return "" if _is_rs_p(rows) else " Report p. R's assumes more than this design warrants."


def _method_columns(rows: pd.DataFrame) -> dict[str, pd.Series]:
    columns = {"p": rows["p"], "test": rows["test"].map(_TESTS)}
    return columns if _is_rs_p(rows) else columns | {"p_wald": rows["p_wald"]}


def _shown_tests(rows: pd.DataFrame) -> pd.DataFrame:
    df, df_res, statistic = (rows[f"{name}_reported"] for name in ("df", "df_res", "F"))
    figures = {"df_res": df_res, "F": statistic}
    if not np.isfinite(df_res).any():
        figures = {"chi_sq": statistic * df}
    return rows[["term"]].assign(df=df, **figures, **_method_columns(rows))


def _shown_means(rows: pd.DataFrame) -> pd.DataFrame:
    interval = rows[["low", "high"]].assign(se=rows["se_reported"])
    return pd.concat([rows.loc[:, :"estimate"], interval], axis=1)


def _shown_estimates(rows: pd.DataFrame) -> pd.DataFrame:
    df = rows["df_reported"]
    statistic = {"t" if np.isfinite(df).any() else "z": rows["estimate"] / rows["se_reported"]}
    return _shown_means(rows).assign(df=df, **statistic, **_method_columns(rows))


def _methods(result: MixedAnalysis) -> str:
    model, is_mixed = result.model, len(result.model.random_effects) > 0
    if model.family == "gaussian":
        fitted = "REML" if is_mixed else "least squares"
    else:
        fitted = "maximum likelihood (Laplace approximation)" if is_mixed else "maximum likelihood"
    sentences = [f"We fitted a {_kind(model)} by {fitted}: {model.formula} ({_sizes(model)})."]
    if result.n_left_out:
        sentences.append(f"Rows with a missing value ({result.n_left_out:,}) were left out.")
    if any(warning.kind == "singular" for warning in result.warnings):
        sentences.append("The fit was singular.")
    tests = model.tests[model.tests["p"].notna()]
    for test, rows in tests.groupby("test", sort=False):
        which = "" if len(rows) == len(tests) else f" of {join_words(rows['term'])}"
        reasons = [_REASONS[reason] for reason in rows["reason"].unique() if reason]
        why = f", since {join_words(reasons)}" if reasons else ""
        sentences.append(f"Type III tests{which} used {_method(model, test)}{why}.")
    if result.contrasts:
        adjusted = ADJUSTED[next(iter(result.contrasts.values())).attrs["padjust"]]
        used = {test for pairs in result.contrasts.values() for test in pairs["test"]} - {"none"}
        how = "likewise"
        if not used <= set(tests["test"]):
            how = f"using {join_words((_method(model, test) for test in sorted(used)), 'or')}"
        sentences.append(f"Estimated marginal means were compared {how}, with {adjusted}.")
    return " ".join([*sentences, f"We used fairkit {fairkit.__version__}."])


def _method(model: MixedModel, test: str) -> str:
    is_linear = model.family == "gaussian"
    if test == "robust":
        errors = "cluster-robust" if len(model.random_effects) else "heteroscedasticity-robust"
        return f"{errors} errors (Bell and McCaffrey, 2002) and Box's (1954) degrees of freedom"
    if test == "wald":
        return "the F distribution" if is_linear else "Wald's statistic"
    variances = "" if is_linear else ", with variances from the restricted likelihood"
    return f"Satterthwaite's degrees of freedom{variances}"
