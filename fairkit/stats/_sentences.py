"""Results in the wording of a paper (APA style)."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from fairkit._io.text import decimals, format_df, format_level, format_relation


def art_sentences(result: pd.DataFrame) -> pd.Series:
    """Word each row of an ART ANOVA, or of its contrasts, for a paper.

    Read more in the :doc:`guide </guides/anova>`.

    Parameters
    ----------
    result : DataFrame
        From :func:`art_anova` or :func:`art_contrasts`, or one of :func:`art_analysis`.

    Returns
    -------
    Series
        Text in APA style, indexed by term or by pair.

    Examples
    --------
    >>> import pandas as pd
    >>> from fairkit.stats import art_sentences
    >>> result = pd.DataFrame({"term": ["bias"], "df": 1, "df_res": 455, "F": 5.06,
    ...                        "p": 0.02496, "partial_eta_sq": 0.011})
    >>> art_sentences(result)["bias"]
    'F(1, 455) = 5.06, p = .025, ηp² = .011'
    """
    columns = set(getattr(result, "columns", ()))
    if columns >= {"term", "df", "df_res", "F", "p", "partial_eta_sq"}:
        texts = [
            f"{_test(row)}, ηp² {format_relation(row.partial_eta_sq)}"
            for row in result.itertuples()
        ]
    elif columns >= {"level_1", "level_2", "df", "t", "p"}:
        texts = list(map(_test, result.itertuples()))
        if "difference" in columns:
            write = amount_format(result["difference"].abs().max())
            what = f"{result.attrs.get('statistic', '')} difference".strip()
            sizes = (f"{what} = {write(difference)}" for difference in result["difference"])
            texts = [f"{size}, {test}" for size, test in zip(sizes, texts, strict=True)]
    else:
        raise ValueError(
            "result must be a table from art_anova or art_contrasts, with all of its columns."
        )
    return _labelled(texts, result)


def model_sentences(result: pd.DataFrame) -> pd.Series:
    """The same for a mixed model's tests or contrasts. Those of contrasts lead with their size."""
    columns = set(getattr(result, "columns", ()))
    if columns >= {"level_1", "level_2", "estimate", "low", "high", "p"}:
        places = max(decimals((result["high"] - result["low"]).median()) - 2, 0)
        what = result.attrs.get("estimate", "difference")
        texts = [f"{what} = {_contrast(row, places)}" for row in result.itertuples()]
    elif columns >= {"term", "df", "p"} and columns & {"F", "chi_sq"}:
        texts = list(map(_test, result.itertuples()))
    else:
        raise ValueError("table must be a model's tests or contrasts, with all of its columns.")
    return _labelled(texts, result)


def amount_format(size: float) -> Callable[[float], str]:
    """Writes amounts of about this size to three figures."""
    return f"{{:z.{max(decimals(size) - 1, 0)}f}}".format


def _contrast(row: Any, places: int) -> str:
    """The interval is that of the p-value that follows it."""
    low, high, test = row.low, row.high, _test(row)
    if getattr(row, "low_small_sample", low) < low:
        low, high = row.low_small_sample, row.high_small_sample
        wald = f"Wald z = {row.z:z.2f}, p {format_relation(row.p)}"
        test = f"small-sample p {format_relation(row.p_small_sample)} ({wald})"
    return f"{row.estimate:z.{places}f}, 95% CI [{low:z.{places}f}, {high:z.{places}f}], {test}"


def _test(row: Any) -> str:
    if hasattr(row, "F"):
        statistic = f"F({format_df(row.df)}, {format_df(row.df_res)}) = {row.F:.2f}"
    elif hasattr(row, "chi_sq"):
        statistic = f"χ²({row.df}) = {row.chi_sq:.2f}"
    elif hasattr(row, "t"):
        statistic = f"t({format_df(row.df)}) = {row.t:z.2f}"
    else:
        statistic = f"z = {row.z:z.2f}"
    p, cautious = format_relation(row.p), format_relation(getattr(row, "p_small_sample", row.p))
    return f"{statistic}, p {p}" + f" (small-sample p {cautious})" * (cautious != p)


def _labelled(texts: list[str], result: pd.DataFrame) -> pd.Series:
    if "level_1" in result:
        pairs = zip(result["level_1"], result["level_2"], strict=True)
        labels = [f"{format_level(first)} vs {format_level(second)}" for first, second in pairs]
        names = list(result)
        families = [name for name in names[: names.index("level_1")] if name != "term"]
        for name in families + ["answer"] * ("answer" in names):
            own = zip(labels, result[name], strict=True)
            labels = [f"{label}, {name} {level}" for label, level in own]
    else:
        labels = list(result["term"])
    sentences = pd.Series(texts, index=labels, name="sentence", dtype=str)
    return sentences.mask(result["p"].isna().to_numpy(), "not testable")
