"""What a page shows of a case and of its advice, in the participants' language."""

from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from fairkit.studies._site.protocol import Fact, shade
from fairkit.studies._site.texts import render_formatting
from fairkit.studies._site.wording import UNGROUPED_BELOW, Wording
from fairkit.studies.advice._highlights import highlight, split_terms
from fairkit.studies.advice._procedure import Presentation, resolve_cells
from fairkit.studies.advice._scales import truth_is_event
from fairkit.studies.advice._study import Study


class CaseView:
    """Words a study's cases. `rows` has each case's cells by its id."""

    def __init__(self, study: Study, wording: Wording) -> None:
        self._study, self._wording = study, wording
        self.rows = study.cases.to_dict("index")
        self.truth_is_event = truth_is_event(study)
        self._cached_facts = lru_cache(maxsize=20_000)(self._facts)
        # One scale for all arms and cases, so that a shade always means the same amount.
        cells = resolve_cells(study.arms, study.phases, study.conditions)
        prefixes = {cell.presentation.explanation for cell in cells} - {None}
        effects = study.cases.filter([f"{p}_{name}" for p in prefixes for name in study.shown])
        self._largest = float(np.abs(effects.to_numpy(float)).max(initial=0))
        is_small = study.cases.select_dtypes("number").abs().max() < UNGROUPED_BELOW
        self._formats = {
            name: shown.format or ("plain" if is_small.get(name) else "number")
            for name, shown in study.shown.items()
        }

    def facts(self, case: str, shown: Presentation) -> tuple[Fact, ...]:
        """The case's lines, with the explanation's shades and highlights."""
        return self._cached_facts(
            case, shown.explanation, shown.highlights, shown.highlights_against
        )

    def answer(self, value: Any) -> str:
        """An answer, advice or a truth, as the question words it."""
        answer = self._study.answer
        if answer.type == "choice":
            return answer.options.get(value, value)
        return answer.written(float(value), self._wording)

    def advice(self, case: str, shown: Presentation) -> dict[str, str | None]:
        """The parts of the advice. Those that are not shown are None."""
        row = self.rows[case]

        def percent(column: str | None) -> str | None:
            return column and self._wording.number(row[column], "percent", 0)

        reason = shown.reason and str(row[shown.reason])
        return {
            "value": self.answer(row[shown.advice]) if shown.recommendation else None,
            "probability": percent(shown.probability),
            "confidence": percent(shown.model_confidence),
            "reason": render_formatting(reason) if reason and shown.markdown else reason,
            "base": self._base(row, shown) if shown.recommendation else None,
        }

    def _base(self, row: dict[str, Any], shown: Presentation) -> str | None:
        """The explanation's base value, where its amounts add up to the advice."""
        study, prefix = self._study, shown.explanation
        if study.answer.type != "number" or not prefix or f"{prefix}_base" not in row:
            return None
        parts = [row.get(f"{prefix}_{name}", 0) for name in ["base", *study.shown]]
        slack = len(parts) * 10**-study.answer.decimals
        return self.answer(parts[0]) if abs(sum(parts) - row[str(shown.advice)]) <= slack else None

    def _facts(
        self, case: str, explanation: str | None, marked: str | None, against: str | None
    ) -> tuple[Fact, ...]:
        row, lines = self.rows[case], []
        terms = {"up-4": split_terms(row.get(marked)), "down-4": split_terms(row.get(against))}
        for name, shown in self._study.shown.items():
            value = self._value(name, row[name])
            if shown.format == "text" and (marked or against):
                value = highlight(value, terms)
            effect = row.get(f"{explanation}_{name}") if explanation else None
            look = () if effect is None else self._look(effect)
            lines.append(Fact(name, shown.label, value, *look))
        return tuple(lines)

    def _value(self, name: str, value: Any) -> str:
        shown = self._study.shown[name]
        if pd.isna(value):
            return self._wording.say("unknown_value")
        word = str(value).lower()
        if isinstance(value, bool) or (not shown.values and word in ("true", "false")):
            return self._wording.say("yes" if word == "true" else "no")
        if isinstance(value, int | float):
            return self._wording.number(value, self._formats[name], shown.decimals, shown.unit)
        return f"{shown.values.get(value, value)} {shown.unit}".strip()

    def _look(self, effect: float) -> tuple[str, str]:
        answer, style = self._study.answer, shade(effect, self._largest)
        arrow = "▲" if effect > 0 else "▼" if effect < 0 else ""
        if answer.type == "number":
            decimals = answer.decimals if self._largest >= 10 else None
            amount = self._wording.number(effect, answer.format, decimals, answer.unit)
            return f"{arrow} {'+' if effect > 0 else ''}{amount}".strip(), style
        # Log-odds mean nothing to most people, so the arrows repeat what the shade says.
        return arrow * ((int(style[-1]) + 1) // 2) or "–", style
