"""The response table: its columns, and the checks that files and data frames both go through."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from fairkit._core.checks import show, suggest
from fairkit._core.exceptions import InputError, Parameter
from fairkit._core.typing import Array
from fairkit._io.labels import TEXT, as_text, label_finder, normalize_label, parse_booleans
from fairkit._io.numbers import parse_numbers
from fairkit.studies._measures.long_table import LongTable
from fairkit.studies.bidding._treatments import RACES, TREATMENTS

TASK_FACTS = ("phase", "counterfactual", "host_race", "budget", "ai_prediction")
REQUIRED = (
    "participant",
    "treatment",
    "phase",
    "listing",
    "counterfactual",
    "host_race",
    "budget",
    "bid",
    "ai_prediction",
    "attention_passed",
)
OPTIONAL = ("entry", "finished", "preview", "simulated")
COLUMNS = (*REQUIRED, *OPTIONAL)
NUMBERS = ("entry", "budget", "bid", "ai_prediction")
FLAGS = ("counterfactual", "attention_passed", "finished", "preview", "simulated")
_LABELS: dict[str, dict[str, Any]] = {
    "treatment": {name: name for name in TREATMENTS},
    "host_race": {name: name for name in RACES},
    "phase": {spelling: n for n in (1, 2) for spelling in (f"{n}", f"phase {n}")},
}
_OWN_NAMES = {
    "treatment": Parameter("treatments", {"YOURS": "control"}),
    "host_race": Parameter("races", {"YOURS": "Black"}),
}


@dataclass(frozen=True)
class Source:
    """The user's own names for the columns, so that a message points at the right cell."""

    names: Mapping[str, str] = field(default_factory=dict)
    #: In a wide file, the column that each bid came from.
    bid_columns: Sequence[str] | None = None

    def refuse(self, table: pd.DataFrame, bad: Any, column: str, problem: Any, *fix: Any) -> None:
        """Name the first bad cell. `problem` is text, or a function of the row's position."""
        bad = np.asarray(bad, dtype=bool)
        if not bad.any():
            return
        position = int(bad.argmax())
        name = self.names.get(column, column)
        if column == "bid" and self.bid_columns is not None:
            name = self.bid_columns[position]
        value = table[column].iloc[position]
        if isinstance(value, float) and value.is_integer():
            value = int(value)
        others = f" {bad.sum() - 1:,} more like it." if bad.sum() > 1 else ""
        raise InputError(
            f"Row {table.index[position]}, column {show(name)}: "
            f"{'the cell' if pd.isna(value) else show(value)} "
            f"{problem(position) if callable(problem) else problem}{others}",
            *fix,
            column=name,
        )


def parse_flags(cells: pd.Series) -> pd.Series:
    """Truth values, which in a study are also written as passed and failed."""
    verdicts = {r"(?i)^\s*pass(ed)?\s*$": "true", r"(?i)^\s*fail(ed)?\s*$": "false"}
    return parse_booleans(as_text(cells).replace(verdicts, regex=True))


def tidy_responses(responses: Any) -> pd.DataFrame:
    """A checked copy of a data frame of responses, with the standard labels and types."""
    if isinstance(responses, str | PathLike):
        raise ValueError(
            f"responses must be a data frame; got the path {show(str(responses))}. "
            "Read the file with read_responses."
        )
    data = LongTable(responses)
    table = data.data.copy()
    for name in COLUMNS:
        if name in table.columns or name in table.index.names:
            table[name] = data.column("responses", name)
        elif name in REQUIRED:
            others = [column for column in table if column not in COLUMNS]
            fix = f"Rename the one that holds it. {suggest(name, others)}" if others else "Add it."
            raise InputError(f"responses has no column {show(name)}. {fix}", column=name)
    table.index.names = [None] * table.index.nlevels  # they are columns now
    table = table.loc[:, ~table.columns.duplicated(keep=False)]
    for name in ("participant", "listing"):
        if pd.api.types.is_string_dtype(table[name]):
            table[name] = table[name].str.strip()
    source = Source()
    return check_responses(standardize(table, source), source)


def standardize(
    table: pd.DataFrame, source: Source, own_labels: Mapping[str, Mapping[Any, Any]] | None = None
) -> pd.DataFrame:
    """Give the known columns their standard labels and types. Blanks stay missing."""
    table = table.copy()
    for name in (name for name in COLUMNS if name in table):
        column = table[name].rename(source.names.get(name, name))
        if name in _LABELS:
            table[name] = _labels(table, name, source, (own_labels or {}).get(name) or {})
        elif name in FLAGS:
            is_boolean = pd.api.types.is_bool_dtype(column)
            table[name] = (column if is_boolean else parse_flags(column)).astype("boolean")
        elif name in NUMBERS:
            if not pd.api.types.is_numeric_dtype(column):
                column = parse_numbers(as_text(column).str.strip(), hints=".")
            table[name] = column.to_numpy(dtype=float, na_value=np.nan)
        elif isinstance(column.dtype, pd.CategoricalDtype):
            table[name] = np.asarray(column)
    return table


def check_responses(table: pd.DataFrame, source: Source) -> pd.DataFrame:
    """Refuse what is impossible or ambiguous in a standardized table, and settle its types."""
    table = table.drop(columns=[c for c in OPTIONAL if c in table and table[c].isna().all()])
    if "entry" in table:  # files that were joined need not all number their attempts
        is_numbered = table["participant"].isin(table["participant"][table["entry"].notna()])
        table["entry"] = table["entry"].where(is_numbered.to_numpy(), 1)
    for name in ("participant", "entry"):
        if name in table:
            source.refuse(table, table[name].isna(), name, "is blank. Fill it in on every row.")
    # What a researcher types while previewing a survey is excluded, whatever it is.
    is_real = ~flag(table, "preview", False)
    has_bid = table["bid"].notna().to_numpy() & is_real
    for name in ("treatment", "phase", "listing", "counterfactual", "host_race", "budget"):
        source.refuse(
            table, has_bid & table[name].isna(), name, "is blank beside a bid. Fill it in."
        )
    _check_amounts(table, has_bid, source)
    entries = entry_codes(table)
    _check_one_arm(table, entries, is_real, source)
    _check_one_bid(table, entries, has_bid, source)
    for name in (*FLAGS, "phase", "entry"):
        if name in table and table[name].notna().all():
            if name in FLAGS:
                table[name] = table[name].astype(bool)
            elif (table[name] % 1 == 0).all():
                table[name] = table[name].astype(np.int64)
    return table


def flag(table: pd.DataFrame, name: str, default: bool) -> Array:
    """A column of truth values, with `default` where it is blank or absent."""
    if name not in table:
        return np.full(len(table), default)
    return table[name].to_numpy(dtype=bool, na_value=default)


def entry_codes(table: pd.DataFrame) -> Array:
    """Number the entries by participant and attempt. A preview is an entry of its own."""
    keys = table.filter(["participant", "entry"]).reset_index(drop=True)
    keys["preview"] = flag(table, "preview", False)
    return keys.groupby(list(keys)).ngroup().to_numpy()


def _labels(table: pd.DataFrame, name: str, source: Source, own: Mapping[Any, Any]) -> Any:
    known, choices = dict(_LABELS[name]), list(dict.fromkeys(_LABELS[name].values()))
    find = label_finder(list(known))
    for spelling, label in own.items():
        if (standard := find(str(label))) is None:
            raise ValueError(
                f"{show(spelling)} is mapped to {show(label)}, which is not a {name}. "
                f"{suggest(label, choices)}"
            )
        known[str(spelling).strip()] = _LABELS[name][standard]
    find_own = label_finder([str(spelling).strip() for spelling in own])
    codes, uniques = pd.factorize(table[name])
    # The last element stands for the code -1, a missing value.
    labels = [*(known.get(find_own(str(text)) or find(str(text))) for text in uniques), None]
    unknown = pd.isna(np.array(labels, dtype=object)) & [
        *(normalize_label(t) != "" for t in uniques),
        False,
    ]
    source.refuse(
        table,
        unknown[codes],
        name,
        lambda at: f"is not a {name.replace('_', ' ')}. {suggest(uniques[codes[at]], choices)}",
        *([" To use your own names, pass ", _OWN_NAMES[name], "."] if name in _OWN_NAMES else []),
    )
    dtype = "float64" if name == "phase" else TEXT
    return pd.array(labels, dtype=dtype).take(codes)


def _check_amounts(table: pd.DataFrame, has_bid: Array, source: Source) -> None:
    budget, bid = table["budget"], table["bid"]
    for name in ("budget", "bid", "ai_prediction"):
        source.refuse(table, has_bid & np.isinf(table[name]), name, "is not an amount. Correct it.")
    source.refuse(table, has_bid & (budget <= 0), "budget", "is not a positive budget. Correct it.")
    source.refuse(
        table, has_bid & (bid < 0), "bid", "is negative. Correct it, or leave a missing bid blank."
    )
    source.refuse(
        table,
        has_bid & (bid > budget),
        "bid",
        lambda position: (
            f"is over the budget of {budget.iloc[position]:g}, which the rules do not allow. "
            "Correct it, or leave it blank to exclude the entry as unfinished."
            + (" Is this the design that was used?" if source.bid_columns is not None else "")
        ),
    )


def _check_one_arm(table: pd.DataFrame, entries: Array, is_real: Array, source: Source) -> None:
    arms = pd.factorize(table["treatment"])[0]
    assigned = np.flatnonzero((arms >= 0) & is_real)
    first = np.zeros(entries.max() + 1, dtype=np.intp)
    first[entries[assigned[::-1]]] = assigned[::-1]
    first = first[entries]
    source.refuse(
        table,
        (arms >= 0) & is_real & (arms != arms[first]),
        "treatment",
        lambda position: (
            f"puts participant {show(table['participant'].iloc[position])} in two arms: row "
            f"{table.index[first[position]]} has {show(table['treatment'].iloc[first[position]])}. "
            "Correct it or, if they took part twice, number their attempts in a column 'entry'."
        ),
    )


def _check_one_bid(table: pd.DataFrame, entries: Array, has_bid: Array, source: Source) -> None:
    tasks = table[["phase", "listing", "counterfactual", "host_race"]].reset_index(drop=True)
    tasks = tasks.assign(entry=entries)[has_bid]
    repeated = np.zeros(len(table), dtype=bool)
    repeated[has_bid] = tasks.duplicated()
    source.refuse(
        table,
        repeated,
        "listing",
        lambda position: (
            f"has a second bid by participant {show(table['participant'].iloc[position])}; the "
            f"first is in row {table.index[(tasks == tasks.loc[position]).all(axis=1).idxmax()]}. "
            "Remove the copy or, if they took part twice, number the attempts in a column 'entry'."
        ),
    )
