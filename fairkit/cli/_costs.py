"""Costs as they are typed: a number, a number by group, or a column's name; capacities."""

import math
import re
from typing import Annotated

import typer

_HELP = "Cost of a false {}: a number, by group as in Female=2,Male=1, or a column's name."
FpCost = Annotated[str | None, typer.Option(metavar="COST", help=_HELP.format("positive"))]
FnCost = Annotated[str | None, typer.Option(metavar="COST", help=_HELP.format("negative"))]

# A name, which may hold commas and signs as in "<=25", then "=" and what reads as an amount.
_ENTRY = re.compile(r"\s*(.+?)\s*=\s*([^=,;]*(?:,\d+(?=\s*(?:[,;]|$)))?)\s*(?:[,;]|$)")


def parse_cost(option: str, typed: str) -> float | str | dict[str, float]:
    """A number, amounts by the groups as typed, or else the text, as a column's name."""
    if "=" not in typed:
        is_amount = re.fullmatch(r"[\s$€£]*[-+]?(?:[\d.,]+(?:e[-+]?\d+)?|nan|inf)[\s$€£]*", typed)
        return _amount(option, typed) if is_amount else typed.strip()
    costs: dict[str, float] = {}
    position, typed = 0, typed.strip()
    while position < len(typed):
        entry = _ENTRY.match(typed, position)
        if entry is None:
            raise ValueError(
                f"{option}: cannot read {typed[position:]!r}. Write GROUP=COST for each group, "
                "as in Female=2,Male=1."
            )
        if entry[1] in costs:
            raise ValueError(f"{option} names {entry[1]!r} twice; give each group one cost.")
        costs[entry[1]], position = _amount(f"{option} {entry[1]}", entry[2]), entry.end()
    return costs


def parse_capacity(typed: list[str] | None) -> float | dict[str, float] | None:
    """One share, or shares by decision as in review=0.1, repeated or joined by commas."""
    from fairkit._io.numbers import parse_number

    entries = [entry for text in typed or [] for entry in re.split(r"[,;](?=[^,;]*=)", text)]
    if not entries or (len(entries) == 1 and "=" not in entries[0]):
        return parse_number("capacity", entries[0]) if entries else None
    shares = {name.strip(): share for name, _, share in (e.rpartition("=") for e in entries)}
    if "" in shares or len(shares) < len(entries):
        raise ValueError("--capacity takes one share, or one for each decision, as in review=0.1.")
    return {name: parse_number("capacity", share) for name, share in shares.items()}


def _amount(option: str, typed: str) -> float:
    text = typed.strip(" $€£")
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
        raise ValueError(
            f"{option}: {typed!r} could have a decimal or a thousands comma; write it without."
        )
    try:
        amount = float(text.replace(",", "."))
    except ValueError:
        amount = math.nan
    if not 0 <= amount < math.inf:
        raise ValueError(f"{option}: {typed!r} is not a cost; give a number of at least 0.")
    return amount
