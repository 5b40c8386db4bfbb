"""Results as tables of text, for a terminal, Markdown or LaTeX."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from fairkit._core.checks import check_choice
from fairkit._core.text import decimals, format_df, format_level, format_p_value, printable

_TWO_DECIMALS = "{:z.2f}".format
_LABELS = {
    "term": "Term",
    "group": "Group",
    "level": "Level",
    "level_1": "Level 1",
    "level_2": "Level 2",
    "answer": "Answer",
    "model": "Model",
}
# None stands for the response's own units, whose decimals follow from its size.
_NUMBER_COLUMNS: dict[str, tuple[str, Callable[[Any], str] | None]] = {
    "n": ("n", "{:,}".format),
    "n_levels": ("Levels", "{:,}".format),
    "mean": ("Mean", None),
    "sd": ("SD", None),
    "median": ("Median", None),
    "difference": ("Difference", None),
    "estimate": ("Estimate", None),
    "se": ("SE", None),
    "W": ("W", _TWO_DECIMALS),
    "chi_sq": ("χ²", _TWO_DECIMALS),
    "df": ("df", format_df),
    "df_res": ("Error df", format_df),
    "F": ("F", _TWO_DECIMALS),
    "t": ("t", _TWO_DECIMALS),
    "z": ("z", _TWO_DECIMALS),
    "p": ("p", format_p_value),
    "partial_eta_sq": ("ηp²", format_p_value),
    "test": ("Test", str),
    "p_art": ("ARTool's p", format_p_value),
    "p_wald": ("R's p", format_p_value),
    "p_inverse_normal": ("p (inverse normal)", format_p_value),
    "p_permutation": ("p (permutation)", format_p_value),
    "epsilon": ("ε", _TWO_DECIMALS),
    "aic": ("AIC", "{:,.1f}".format),
    "bic": ("BIC", "{:,.1f}".format),
    "r_squared_marginal": ("Marginal R²", format_p_value),
    "r_squared_conditional": ("Conditional R²", format_p_value),
    "icc": ("ICC", format_p_value),
}
_INTERVALS = {"estimate": ("low", "high"), "mean": ("mean_low", "mean_high")}
_LATEX = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {sign: f"${sign}$" for sign in "<>|"}
    | {sign: f"{{{sign}}}" for sign in "[]*"}  # at the start of a row, these would belong to \\
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "\n": " "}
)
_LATEX_HEADS = {
    "Marginal R²": "Marginal $R^2$",
    "Conditional R²": "Conditional $R^2$",
    "ηp²": r"$\eta_p^2$",
    "χ²": r"$\chi^2$",
    "ε": r"$\varepsilon$",
}


def as_text(result: pd.DataFrame, estimate: str = "Estimate") -> tuple[pd.DataFrame, int]:
    """A table's cells, and how many leading columns are labels. `estimate` heads that column."""
    names = list(result)
    start = names.index("level_2") if "level_2" in names else 0  # a factor may be called "n"
    n_labels = next(i for i, name in enumerate(names) if i >= start and name in _NUMBER_COLUMNS)
    labels, names = names[:n_labels], names[n_labels:]
    cells = [(_LABELS.get(name, name), result[name].map(format_level)) for name in labels]
    units = (result[name].abs() for name in ("se", "sd", "difference") if name in names)
    spread = next((sizes.dropna().median() for sizes in units if sizes.notna().any()), 1)
    in_units = f"{{:z.{max(decimals(spread) - 2, 2)}f}}".format

    def written(name: str, write: Callable[[Any], str]) -> pd.Series:
        return result[name].map(write, na_action="ignore").astype(object).fillna("n/a")

    for name, (head, write) in _NUMBER_COLUMNS.items():
        if name in names and not result[name].isin([np.inf]).all():
            cells.append(
                (estimate if name == "estimate" else head, written(name, write or in_units))
            )
            ends = _INTERVALS.get(name, ("", ""))
            if ends[0] in names:
                low, high = (written(end, in_units) for end in ends)
                cells.append(("95% interval", (low + " to " + high).mask(low == "n/a", "n/a")))
    heads, columns = zip(*cells, strict=True)
    return pd.concat(columns, axis=1).set_axis(list(heads), axis=1), n_labels


def with_levels(cells: pd.DataFrame) -> pd.DataFrame:
    """The table with its index as columns, under names that cannot pass for figures."""
    taken = [*_NUMBER_COLUMNS, *cells, "level_2"]
    names = [f"{name} (level)" if name in taken else name for name in cells.index.names]
    return cells.rename_axis(names).reset_index()


def table_files(
    stem: str,
    result: pd.DataFrame | None,
    caption: str,
    table_format: str,
    estimate: str = "Estimate",
) -> dict[str, Any]:
    """A table's file in `table_format`, and None for those in the other formats."""
    suffixes = {"csv": ".csv", "markdown": ".md", "latex": ".tex"}
    check_choice("table_format", table_format, suffixes)
    content: Any = None if result is None or result.empty else result
    if content is not None and table_format != "csv":
        write = _as_markdown if table_format == "markdown" else _as_latex
        cells, n_labels = as_text(content, estimate)
        cells = cells.map(printable).rename(columns=lambda head: printable(str(head)))
        content = write(cells, n_labels, printable(caption))
    files = dict.fromkeys(stem + suffix for suffix in suffixes.values())
    return files | {stem + suffixes[table_format]: content}


def _as_markdown(cells: pd.DataFrame, n_labels: int, caption: str) -> str:
    rule = [":--"] * n_labels + ["--:"] * (cells.shape[1] - n_labels)
    heads, *body = ([_markdown(str(c)) for c in row] for row in [list(cells), *cells.to_numpy()])
    rows = (f"| {' | '.join(row)} |\n" for row in [heads, rule, *body])
    return f"{_markdown(caption)}\n\n{''.join(rows)}"


def _as_latex(cells: pd.DataFrame, n_labels: int, caption: str) -> str:
    """A table that needs the booktabs package."""
    heads = [
        _LATEX_HEADS.get(head) or re.sub(r"^([FWnptz])\b", r"$\1$", str(head).translate(_LATEX))
        for head in cells
    ]
    cells = cells.map(lambda cell: re.sub(r"(?<!\S)-(?=\d)", "$-$", cell.translate(_LATEX)))
    styler = cells.set_axis(heads, axis=1).style.hide(axis="index")
    with pd.option_context("styler.render.max_elements", cells.size + 1):
        return styler.to_latex(
            caption=caption.translate(_LATEX),
            column_format="l" * n_labels + "r" * (len(heads) - n_labels),
            hrules=True,
        )


def _markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]|&$~]|<(?! ))", r"\\\1", " ".join(text.split()))
