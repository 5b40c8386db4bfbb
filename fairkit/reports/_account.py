"""The answer of an ANOVA or a mixed model: which effects were shown, their direction and size."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import pandas as pd

from fairkit._core.checks import show
from fairkit._core.text import decimals, format_level, format_relation, join_words

LEVEL = 0.05
_MOST_NAMED = 4


class Amounts(NamedTuple):
    """A figure for each combination of a term's levels, with what it is and how to write it."""

    values: pd.Series
    name: str
    write: Callable[[float], str]
    are_ratios: bool = False  # whether effects multiply


@dataclass(frozen=True)
class Account:
    """`tests` and `contrasts` hold the p to report. The functions word the size of an effect."""

    response: str
    outcome: str  # what is higher where an estimate is
    tests: pd.DataFrame
    contrasts: Mapping[str, pd.DataFrame]
    term_size: Callable[[str], str]
    pair_size: Callable[[str, pd.Series], str]
    # What was tested, for the terms whose names would claim something else.
    tested: Mapping[str, str] = field(default_factory=dict)
    intercept: str | None = None  # the term that stands in for one

    def answer(self) -> str:
        p = self.tests.set_index("term")["p"]
        if p.empty:
            return f"The model of {self.response} has no term to test."
        untested = list(map(_words, p.index[p.isna()]))
        p = p.dropna()
        level_p = p.pop(self.intercept) if self.intercept in p.index else None
        shown = p[p < LEVEL].sort_values(kind="stable")
        sentences = []
        if len(shown):
            found = [f"{self._name(t)} (p {format_relation(own)})" for t, own in shown.items()]
            sentences.append(f"The data show an effect on {self.response} of {_listed(found)}.")
            sentences += dict.fromkeys(map(self.term_size, shown.index[:_MOST_NAMED]))
        # A factor has an effect if one of its interactions or contrasts has, if not on average.
        covered = [_factors(term) for term in shown.index]
        for term, pairs in self.contrasts.items():
            sentences += self._pairs(term, pairs, p)
            if (pairs["p"] < LEVEL).any():
                covered += ({factor} for factor in _factors(term))
        not_shown = [
            self._name(term)
            for term in p.index[p >= LEVEL]
            if not any(_factors(term) <= factors for factors in covered)
        ]
        if not_shown:
            on = "" if sentences else f" on {self.response}"
            named = _listed(not_shown, "or")
            sentences.append(
                f"No effect{on} was shown for {named}, which does not prove there is none."
            )
        if level_p is not None:
            sentences.append(
                f"The model has no intercept, so the test of {_words(str(self.intercept))} "
                f"(p {format_relation(level_p)}) asks whether its coefficients are all 0, and not "
                "whether its levels differ."
            )
        if untested:
            sentences.append(f"No test was possible for {_listed(untested, 'or')}.")
        return " ".join(filter(None, sentences))

    def size_if_shown(self, term: str) -> str:
        p = self.tests.set_index("term")["p"]
        return self.term_size(term) if p[term] < LEVEL and term != self.intercept else ""

    def _name(self, term: str) -> str:
        return self.tested.get(term, _words(term))

    def _pairs(self, term: str, pairs: pd.DataFrame, p_of_terms: pd.Series) -> list[str]:
        same = [name for name in p_of_terms.index if _factors(name) == _factors(term)]
        same = [name for name in same if name not in self.tested]
        is_by_level = next(iter(pairs)) != "level_1"
        # An interaction's test does not ask whether its cells differ.
        is_omnibus = same and len(_factors(term)) == 1 and not is_by_level
        overall = p_of_terms[same[0]] if is_omnibus else float("nan")
        shown = pairs[pairs["p"] < LEVEL].sort_values("p", kind="stable")
        if shown.empty:
            is_surprising = overall < LEVEL and len(pairs) > 1 and pairs["p"].notna().any()
            return [f"No single comparison of {_words(term)} is clear."] if is_surprising else []
        if len(pairs) == 1 and overall < LEVEL:
            return []  # the term's own sentence has said it
        found = [self._pair(term, row) for _, row in shown.head(_MOST_NAMED).iterrows()]
        if len(shown) > _MOST_NAMED:
            found.append(f"the table has {len(shown) - _MOST_NAMED} more")
        sentences = [f"In the comparisons of {_words(term)}, {'; '.join(found)}."]
        if overall >= LEVEL:
            sentences.append(
                f"That rests on the comparisons alone: the test of all levels of {_words(term)} "
                f"at once has p {format_relation(overall)}."
            )
        return sentences

    def _pair(self, term: str, row: pd.Series) -> str:
        names = row.index[: list(row.index).index("level_1")]
        where = f"at {', '.join(f'{name} = {row[name]}' for name in names)}, " if len(names) else ""
        outcome = f"the probability of {show(row['answer'])}" if "answer" in row else self.outcome
        direction = "higher" if row["estimate"] > 0 else "lower"
        first, second = (_level(row[name]) for name in ("level_1", "level_2"))
        return (
            f"{where}{outcome} is {direction} for {first} than for {second} "
            f"({self.pair_size(term, row)}, p {format_relation(row['p'])})"
        )


def amount_format(size: float) -> Callable[[float], str]:
    """Writes amounts so that a difference of `size` has two figures."""
    return f"{{:z.{max(decimals(size) - 2, 0)}f}}".format


def describe_effect(
    response: str, amounts: Amounts, detail: str = "", *, nested: int | None = None
) -> str:
    """A factor's highest and lowest level or, for an interaction, how their difference varies.

    `nested` is the position of a factor that was tested within the others.
    """
    names = list(map(str, amounts.values.index.names))  # pandas takes a number for a position too
    values, write = amounts.values.dropna().rename_axis(names), amounts.write
    # The factor with the fewest levels is the easiest to follow.
    position = min(range(len(names)), key=lambda i: values.index.get_level_values(i).nunique())
    position, but = (position, "but") if nested is None else (nested, "and")
    means = values.groupby(level=position, sort=False, observed=True).mean()
    if len(means) < 2:
        return ""
    high, low = means.idxmax(), means.iloc[::-1].idxmin()
    if len(names) == 1:
        first, second = write(means.loc[high]), write(means.loc[low])
        figures = f"{amounts.name} {first} and {second}{detail}".lstrip()
        higher, lower = ("higher", "than") if len(means) == 2 else ("highest", "and lowest")
        levels = f"for {names[0]} = {high} {lower} for {low}"
        return f"On average {response} is {higher} {levels} ({figures})."
    above, below = (values.xs(level, level=position) for level in (high, low))
    gaps = (above / below if amounts.are_ratios else above - below).dropna()
    if len(gaps) < 2:
        return ""
    what = f"For {names[position]}, the ratio of {high} to {low}"
    if amounts.are_ratios:
        write = "{:.2f}".format
    else:
        what = f"For {names[position]}, {high} minus {low}"
    ends = []
    for levels in (gaps.idxmax(), gaps.iloc[::-1].idxmin()):
        own = levels if isinstance(gaps.index, pd.MultiIndex) else [levels]
        where = ", ".join(f"{n} = {level}" for n, level in zip(gaps.index.names, own, strict=True))
        ends.append(f"{write(gaps.loc[levels])} at {where}")
    return f"{what} is {ends[0]}, {but} {ends[1]} ({amounts.name}{detail})."


def _level(level: object) -> str:
    return f"({format_level(level)})" if isinstance(level, tuple) else str(level)


def _factors(term: str) -> set[str]:
    names = (name.strip(" `").casefold() for name in str(term).split(":"))
    return {re.sub(r"^factor\((.*)\)$", r"\1", name) for name in names}


def _words(term: str) -> str:
    return str(term).replace(":", " × ")


def _listed(words: list[str], last: str = "and") -> str:
    if len(words) > _MOST_NAMED + 1:
        words = [*words[:_MOST_NAMED], f"{len(words) - _MOST_NAMED} other terms"]
    return join_words(words, last)
