"""A mixed model's analysis as a page, tables, sentences and a plot."""

from typing import Any

import pandas as pd

import fairkit
from fairkit._core.checks import listing, show
from fairkit.plotting import InteractionDisplay
from fairkit.reports._account import Account
from fairkit.reports._experiment import ABOUT_TESTS, ADJUSTED, Findings, Table, describe_rows
from fairkit.stats import MixedAnalysis, MixedModel

_MODELS = {"gaussian": "linear", "binomial": "logistic", "ordinal": "cumulative logit"}
# With these the tests still hold, or the answer already goes by the p-value that does.
_HARMLESS = ("singular", "small_sample")
_HOLM = " They are Bonferroni's, so one can just include 0 although Holm's p is below .05."


def files(result: MixedAnalysis, table_format: str = "csv") -> dict[str, Any]:
    """The folder's files."""
    return _findings(result).files(table_format)


def text(result: MixedAnalysis) -> str:
    """What the command prints."""
    return _findings(result).text()


def _findings(result: MixedAnalysis) -> Findings:
    model = result.model
    tests, *pairs = (
        table.assign(
            p=table["p" if "test" in table or "p_small_sample" not in table else "p_small_sample"]
        )
        for table in (model.tests, *result.contrasts.values())
    )
    contrasts = dict(zip(result.contrasts, pairs, strict=True))
    is_doubtful = any(warning.kind not in _HARMLESS for warning in result.warnings)
    return Findings(
        title=f"{_kind(model).capitalize()} of {model.response}",
        account=Account(
            model.response,
            tests,
            contrasts,
            lambda term: "",
            lambda pair: f"{pair['estimate']:.2f}",
        ),
        preface="The warnings cast doubt on this result, so read them first."
        if is_doubtful
        else "",
        setup=_setup(result),
        warnings=list(map(str, result.warnings)),
        tables=_tables(result),
        stems=("tests", "contrasts", "means", "coefficients", "random_effects"),
        sentences=model.sentences,
        methods=_methods(result),
        draw=(lambda ax: InteractionDisplay.from_model(model, ax=ax)) if model.factors else None,
        plot_caption="The model's estimate for each condition, with its 95% interval. Within "
        "subjects, two conditions can differ clearly although their intervals overlap.",
    )


def _kind(model: MixedModel) -> str:
    return f"{_MODELS[model.family]}{' mixed' * (len(model.random_effects) > 0)} model"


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
    model, is_linear = result.model, result.model.family == "gaussian"
    about_tests = ABOUT_TESTS
    if not is_linear:
        about_tests += " Go by the small-sample p, which allows for the number of people or items."
    tables = [Table("tests", "Type III tests", model.tests, about_tests)]
    chance = "the answer" if model.family == "ordinal" else show((model.levels or [""])[-1])
    difference = "Difference" if is_linear else "Log odds ratio"
    about_pairs = "The first level minus the second. The intervals are adjusted too."
    if result.scale == "probability":
        difference = "Difference in probability"
        about_pairs = f"The probability is that of {chance}. {about_pairs}"
    elif not is_linear:
        about_pairs += " Above 0, the first level leads to higher answers."
    for term, pairs in result.contrasts.items():
        title = f"Contrasts of {term}: {ADJUSTED[pairs.attrs['padjust']]}"
        about = about_pairs + _HOLM * (pairs.attrs["padjust"] == "holm" and len(pairs) > 1)
        tables.append(Table("contrasts", title, pairs, about, difference, term))
    about_means = "For a typical person and item, averaged over the other factors."
    for name, means in result.means.items():
        rows = means.rename(columns={means.columns[0]: "level"}).drop(columns="df")
        rows["level"] = rows["level"].astype(str)
        head = "Mean" if is_linear else f"Probability of {chance}"
        tables.append(
            Table("means", f"Marginal means by {name}", rows, about_means, head, term=name)
        )
    about_coefficients = (
        "Factors are coded to sum to zero: a1 is the first level of a minus the mean of all."
        + " They are in logits, with Wald's intervals and p: go by the tests above."
        * (not is_linear)
        + " Those such as 1|2 are the cut points between answers." * (model.family == "ordinal")
    )
    random = model.random_effects
    if model.residual_sd is not None and len(random):
        error = {"group": "Residual", "term": "", "sd": model.residual_sd, "n_levels": model.n_rows}
        random = pd.concat([random, pd.DataFrame([error])], ignore_index=True)
    about_random = "How much the level (intercept) and each effect differ between people or items."
    return [
        *tables,
        Table("coefficients", "Coefficients", model.coefficients, about_coefficients),
        Table("random_effects", "Random effects", random, about_random),
    ]


def _methods(result: MixedAnalysis) -> str:
    model, is_mixed = result.model, len(result.model.random_effects) > 0
    if model.family == "gaussian":
        fitted = "REML" if is_mixed else "least squares"
        tested = "F tests" + " with Satterthwaite's degrees of freedom" * is_mixed
    else:
        fitted = "maximum likelihood" + " (Laplace approximation)" * is_mixed
        tested = (
            "Wald tests"
            + (
                ", also referred to an F distribution with between-within degrees of freedom and a "
                "correction for the bias of the variances (small-sample p and intervals)"
            )
            * is_mixed
        )
    sentences = [
        f"We fitted a {_kind(model)} by {fitted}: {model.formula} ({_sizes(model)}).",
        f"Factors were coded to sum to zero, and terms were tested by type III {tested}.",
    ]
    if result.n_left_out:
        sentences.append(f"Rows with a missing value ({result.n_left_out:,}) were left out.")
    if any(warning.kind == "singular" for warning in result.warnings):
        sentences.append("The fit was singular.")
    if result.contrasts:
        adjusted = ADJUSTED[next(iter(result.contrasts.values())).attrs["padjust"]]
        sentences.append(f"Estimated marginal means were compared with {adjusted}.")
    return " ".join([*sentences, f"We used fairkit {fairkit.__version__}."])
