"""Results in the wording of a paper (APA style)."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from fairkit._core.text import decimals, format_df, format_level, format_relation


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
            f"{_f_test(row.F, row.df, row.df_res, row.p)}, "
            f"ηp² {format_relation(row.partial_eta_sq)}"
            for row in result.itertuples()
        ]
    elif columns >= {"level_1", "level_2", "df", "t", "p"}:
        texts = [_t_test(row.t, row.df, row.p) for row in result.itertuples()]
        if "difference" in columns:
            write = _amount_format(result["difference"].abs().max() / 10)
            what = f"{result.attrs.get('statistic', '')} difference".strip()
            sizes = (f"{what} = {write(difference)}" for difference in result["difference"])
            texts = [f"{size}, {test}" for size, test in zip(sizes, texts, strict=True)]
    else:
        raise ValueError(
            "result must be a table from art_anova or art_contrasts, with all of its columns."
        )
    return _labelled(texts, result)


def model_sentences(result: pd.DataFrame) -> pd.Series:
    """The same for a mixed model's tables, by the test to report and with each effect's size."""
    columns = set(getattr(result, "columns", ()))
    if columns >= {"term", "F_reported", "df_reported", "df_res_reported", "p", "estimate"}:
        texts = [_model_test(row) for row in result.itertuples()]
    elif columns >= {"estimate", "se_reported", "df_reported", "low", "high", "p"}:
        write = _amount_format((result["high"] - result["low"]).dropna().median())
        what = result.attrs.get("estimate", "estimate")
        texts = [
            f"{what} = {_interval(row, write)}, "
            + _t_test(row.estimate / row.se_reported, row.df_reported, row.p)
            for row in result.itertuples()
        ]
    else:
        raise ValueError("table must be one of a model's tables of tests, with all of its columns.")
    return _labelled(texts, result)


def _model_test(row: Any) -> str:
    test = _f_test(row.F_reported, row.df_reported, row.df_res_reported, row.p)
    if np.isnan(row.estimate):
        return test
    return f"{test}; {row.effect} = {_interval(row, _amount_format(row.high - row.low))}"


def _amount_format(size: float) -> Callable[[float], str]:
    return f"{{:z.{max(decimals(size) - 2, 0)}f}}".format


def _interval(row: Any, write: Callable[[float], str]) -> str:
    return f"{write(row.estimate)}, 95% CI [{write(row.low)}, {write(row.high)}]"


def _f_test(statistic: float, df: float, df_res: float, p: float) -> str:
    if np.isinf(df_res):
        return f"χ²({format_df(df)}) = {statistic * df:.2f}, p {format_relation(p)}"
    return f"F({format_df(df)}, {format_df(df_res)}) = {statistic:.2f}, p {format_relation(p)}"


def _t_test(statistic: float, df: float, p: float) -> str:
    name = "z" if np.isinf(df) else f"t({format_df(df)})"
    return f"{name} = {statistic:z.2f}, p {format_relation(p)}"


def _labelled(texts: list[str], result: pd.DataFrame) -> pd.Series:
    """By term, or else by the pair or contrast and the levels at which it is taken."""
    names = list(result)
    if "level_1" in names:
        pairs = zip(result["level_1"], result["level_2"], strict=True)
        parts = [[f"{format_level(first)} vs {format_level(second)}" for first, second in pairs]]
    else:
        parts = [list(result[name]) for name in ("contrast", "term") if name in names][:1]
    if "level_1" in names or "term" not in names:
        figures = names.index("estimate" if "estimate" in names else "df")
        for name in names[:figures]:
            if name not in ("term", "level_1", "level_2", "contrast"):
                parts.append([f"{name} {level}" for level in result[name]])
    labels = [", ".join(map(str, row)) for row in zip(*parts, strict=True)]
    index = labels or [result.attrs.get("estimate", "estimate")] * len(texts)
    sentences = pd.Series(texts, index=index, name="sentence", dtype=str)
    return sentences.mask(result["p"].isna().to_numpy(), "not testable")
