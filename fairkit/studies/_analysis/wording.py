"""The words and number formats that all studies' reports share."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fairkit._core.text import format_p_value, format_relation

ALPHA = 0.05
SIMULATED = (
    "SIMULATED participants: these results follow from the simulation's assumptions and are not "
    "evidence about people."
)


@dataclass(frozen=True)
class Unit:
    """How a measure is written: as a share, whose differences are points, or with `decimals`."""

    decimals: int = 0
    is_share: bool = False
    suffix: str = ""

    def value(self, number: float) -> str:
        """A level of the measure, which is blank if it is unknown."""
        if self.is_share and np.isfinite(number):
            return f"{number:z.0%}".replace("-", "−")
        return self._write(number, "")

    def change(self, number: float) -> str:
        """A difference, with its sign."""
        return self._write(number, "+")

    def size(self, number: float) -> str:
        """A difference, without its sign."""
        return self._write(abs(number), "")

    def interval(self, low: float, high: float) -> str:
        """The interval of a difference."""
        if not np.isfinite(high - low):
            return "" if np.isnan(low) else "unbounded"
        return " to ".join(self.change(end).split()[0] for end in (low, high))

    def _write(self, number: float, sign: str) -> str:
        if np.isnan(number):
            return ""
        if self.is_share:
            return f"{100 * number:{sign}z.1f} points".replace("-", "−")
        # A median of 0.0025 must print alike in every table, whatever its last bit.
        rounded = round(float(number), 12)
        return f"{rounded:{sign}z,.{self.decimals}f}{self.suffix}".replace("-", "−")


SHARE = Unit(is_share=True)


def p_cell(p: float) -> str:
    """A p-value in a table, which is blank if there is none."""
    return "" if pd.isna(p) else format_p_value(p)


def p_clause(p: float) -> str:
    """A p-value in a sentence."""
    return "no p" if pd.isna(p) else f"p {format_relation(p)}"


def capitalized(text: str) -> str:
    """The text with a capital first letter, and the rest as it is."""
    return text[:1].upper() + text[1:]


def without_blank_columns(cells: pd.DataFrame) -> pd.DataFrame:
    """The columns of a table that hold something."""
    return cells.loc[:, cells.ne("").any()]
