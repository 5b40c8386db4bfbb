"""Comparing two versions of a study: what is wording, what is meaning, and what is in doubt."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import pandas as pd

from fairkit._core.checks import show
from fairkit.studies._site.changes import Amendment, Kind
from fairkit.studies._site.questions import Question
from fairkit.studies._site.wording import Wording
from fairkit.studies.advice._parts import Shown
from fairkit.studies.advice._procedure import resolve_cells
from fairkit.studies.advice._spelling import abbreviates, is_respelling
from fairkit.studies.advice._study import Study

AnyQuestion = TypeVar("AnyQuestion", bound=Question)
# Phrases that label a value or a direction, in pairs that could be swapped.
_OPPOSITE_PHRASES = (
    ("confidence_low", "confidence_high"),
    ("yes", "no"),
    ("raises", "lowers"),
    ("speaks_for", "speaks_against"),
    ("feedback_right", "feedback_wrong"),
    ("feedback_happened", "feedback_did_not_happen"),
)
# A change to any other setting of an arm, a phase or a condition is one of meaning.
_SETTINGS: dict[str, Kind] = {
    "factors": "wording",
    "markdown": "wording",
    "instructions": "doubtful",
}


def with_stored_decimals(study: Study, stored: Study) -> Study:
    """The study with the decimals that its currency had when it began, whatever Babel says now."""
    if study.currency != stored.currency:
        return study
    earlier = {question.name: question for question in (*stored.before, *stored.after)}
    decimals = stored.currency_decimals
    if study.answer.follows_currency and not _has_wording(stored):
        decimals = stored.answer.decimals  # the only place in which format 1 has them

    def pinned(question: AnyQuestion, old: Question | None) -> AnyQuestion:
        if old and question.follows_currency and (old.follows_currency or not _has_wording(stored)):
            return replace(question, decimals=old.decimals)
        return question

    return replace(
        study,
        currency_decimals=decimals,
        answer=pinned(study.answer, stored.answer),
        before=tuple(pinned(question, earlier.get(question.name)) for question in study.before),
        after=tuple(pinned(question, earlier.get(question.name)) for question in study.after),
    )


def compare_studies(old: Study, new: Study) -> Amendment:
    """The changes between two studies, both as they come back from storage."""
    comparison = _Comparison(old, new)
    comparison.compare_questions()
    comparison.compare_procedure()
    comparison.compare_cases()
    if _has_wording(old):
        comparison.compare_language()
    return comparison.found


def _has_wording(study: Study) -> bool:
    """A study that was stored in format 1 has none, not even a title."""
    return bool(study.title)


class _Comparison:
    def __init__(self, old: Study, new: Study) -> None:
        self._old, self._new, self._has_wording = old, new, _has_wording(old)
        self.found = Amendment()

    def compare_language(self) -> None:
        old, new = self._old, self._new
        self.found.add("title", old.title, new.title, "wording")
        self.found.add("locale", old.locale, new.locale, "doubtful")
        before, after = (Wording(new.locale, phrases=study.phrases).phrases for study in (old, new))
        for pair in _OPPOSITE_PHRASES:
            self._labels(
                "[phrases]", *({key: side.pop(key) for key in pair} for side in (before, after))
            )
        for key in before:
            self.found.add(f"[phrases] {key}", before[key], after[key], "wording")

    def compare_questions(self) -> None:
        old, new = self._old, self._new
        self._question("[answer]", old.answer, new.answer)
        self.found.add(
            "[answer] confidence", old.answer.confidence, new.answer.confidence, "meaning"
        )
        if self._respelled("answer", old.answer.positive) != new.answer.positive:
            self.found.add("[answer] positive", old.answer.positive, new.answer.positive, "meaning")
        for kind in ("before", "after", "attention"):
            before, after = ({q.name: q for q in getattr(study, kind)} for study in (old, new))
            self._names(f"[[{kind}]]", before, after)
            for name in (name for name in before if name in after):
                if kind != "attention":
                    self._question(f"[[{kind}]] {name}", before[name], after[name])
                elif self._has_wording:
                    self._attention_check(before[name], after[name])
        if self._has_wording:
            quizzes = ([(q.text, *q.options.values(), q.right) for q in s.quiz] for s in (old, new))
            self.found.add("[[quiz]]", next(quizzes), next(quizzes), "wording")

    def compare_procedure(self) -> None:
        old, new = self._old, self._new
        self.found.add("currency", old.currency, new.currency, "meaning")
        self._settings("[bonus]", *(vars(s.bonus) if s.bonus else {} for s in (old, new)))
        self._names("[arms]", old.arms, new.arms)
        for name in (name for name in old.arms if name in new.arms):
            self._settings(f"[arms.{name}]", vars(old.arms[name]), vars(new.arms[name]))
        self._names("[conditions]", old.conditions, new.conditions)
        for name in (name for name in old.conditions if name in new.conditions):
            self._settings(f"[conditions.{name}]", old.conditions[name], new.conditions[name])
        self.found.add("the number of [[phases]]", len(old.phases), len(new.phases), "meaning")
        for number, pair in enumerate(zip(old.phases, new.phases, strict=False), 1):
            flat = (vars(phase) | phase.settings | {"settings": None} for phase in pair)
            self._settings(f"[[phases]] no. {number}", *flat)

    def compare_cases(self) -> None:
        old, new = self._old, self._new
        for role in ("group", "truth", "pair", "image", "balance"):
            self.found.add(f"[cases] {role}", getattr(old, role), getattr(new, role), "meaning")
        self._names("[cases.show]", old.shown, new.shown)
        for case in old.cases.index.difference(new.cases.index, sort=False):
            self.found.add("the cases", case, None, "meaning")
        for case in new.cases.index.difference(old.cases.index, sort=False):
            self.found.add("the cases", None, case, "meaning")
        ids = old.cases.index.intersection(new.cases.index, sort=False)
        for name in old.cases.columns.symmetric_difference(new.cases.columns, sort=False):
            sides = (name if name in study.cases else None for study in (old, new))
            self.found.add("the columns in use", next(sides), next(sides), "meaning")
        for name in old.cases.columns.intersection(new.cases.columns, sort=False):
            self._column(name, old.cases.loc[ids, name], new.cases.loc[ids, name])
        if not self._has_wording:
            return
        self.found.add(
            "[cases] protected_group", old.protected_group, new.protected_group, "wording"
        )
        labels = ({name: shown.label for name, shown in s.shown.items()} for s in (old, new))
        self._labels("[cases.show]", *labels)
        for name in (name for name in old.shown if name in new.shown):
            self._shown(f"[cases.show] {name}", old.shown[name], new.shown[name])
        for name in old.picture_digests.keys() & new.picture_digests.keys():
            digests = old.picture_digests[name], new.picture_digests[name]
            self.found.add(f"the content of {name}", *digests, "doubtful")

    def _question(self, place: str, old: Question, new: Question) -> None:
        for key in ("type", "min", "max", "decimals"):
            self.found.add(f"{place} {key}", getattr(old, key), getattr(new, key), "meaning")
        if old.type == new.type == "choice":
            self._options(place, old, new)
        elif old.type == new.type and (old.min, old.max) == (new.min, new.max):
            self.found.add(f"{place} step", list(old.options), list(new.options), "meaning")
        if self._has_wording:
            self._text(f"{place} question", old.text, new.text)
            self._labels(
                place, *({"min_label": q.min_label, "max_label": q.max_label} for q in (old, new))
            )
            self._unit(place, old.unit, new.unit)
            self._format(place, old.format, new.format)
            self.found.add(f"{place} optional", old.optional, new.optional, "wording")

    def _options(self, place: str, old: Question, new: Question) -> None:
        """An option is known by its value, else by its label, else by its spelling or its place."""
        gone = [value for value in old.options if value not in new.options]
        added = [value for value in new.options if value not in old.options]
        renames: dict[str, str] = {}
        for is_same in (str.__eq__, is_respelling):
            for value in (value for value in gone if value not in renames):
                free = (other for other in added if other not in renames.values())
                if match := next(
                    (o for o in free if is_same(old.options[value], new.options[o])), ""
                ):
                    renames[value] = match
        for value, other in zip(old.options, new.options, strict=False):
            if value in gone and other in added and other not in renames.values():
                renames.setdefault(value, other)
        if not len(gone) == len(added) == len(renames):
            self.found.add(f"{place} options", list(old.options), list(new.options), "meaning")
            return
        if renames:
            self.found.renames[old.name] = renames
        order = [renames.get(value, value) for value in old.options]
        self.found.add(f"{place} order of options", order, list(new.options), "wording")
        if not self._has_wording:  # only the values can be compared
            for value, renamed in renames.items():
                self._text(f"{place} options", value, renamed)
            return
        labels = {value: new.options[renames.get(value, value)] for value in old.options}
        for (value, label), now, there in zip(old.options.items(), order, new.options, strict=True):
            if now != there and not is_respelling(label, labels[value]):  # moved and reworded
                self.found.add(f"{place} options {value}", label, labels.pop(value), "meaning")
        self._labels(f"{place} options", old.options, labels)
        for value, renamed in renames.items():
            if old.options[value] == new.options[renamed]:
                self.found.add(f"{place} options, a value", value, renamed, "wording")

    def _attention_check(self, old: Question, new: Question) -> None:
        place = f"[[attention]] no. {old.name.rpartition('_')[2]}"
        self._question(place, old, new)
        # The options and their order are part of the question, as in "Choose the second".
        before, after = ([q.text, *q.options.values()] for q in (old, new))
        is_same = len(before) == len(after) and all(map(is_respelling, before, after))
        if not is_same:  # even if the key stays for now, since a later version may change it
            self.found.replaced_checks.append(old.name)
        if self._respelled(old.name, old.right) == new.right:
            return
        if is_same:
            self.found.add(f"{place} right", old.right, new.right, "wording")
        else:
            self.found.add(
                f"{place} right, for later people only", old.right, new.right, "doubtful"
            )

    def _shown(self, place: str, old: Shown, new: Shown) -> None:
        self._unit(place, old.unit, new.unit)
        self._format(place, old.format, new.format)
        self.found.add(f"{place} decimals", old.decimals, new.decimals, "doubtful")
        # A code without a label is shown as it is.
        codes = old.values.keys() & new.values.keys() or old.values.keys() | new.values.keys()
        labels = ({code: s.values.get(code, code) for code in sorted(codes)} for s in (old, new))
        self._labels(f"{place} values", *labels)

    def _column(self, name: str, old: pd.Series, new: pd.Series) -> None:
        study = self._new
        cells = resolve_cells(study.arms, study.phases, study.conditions)
        is_answer = name in {study.truth, *(cell.presentation.advice for cell in cells)}
        is_answer &= study.answer.type == "choice"
        old, new = (column.astype(object).where(column.notna(), None) for column in (old, new))
        old_values, new_values = set(old), set(new)
        vacated = {before for before, after in zip(old, new, strict=True) if before != after}
        for case, before, after in zip(old.index, old, new, strict=True):
            if (self._respelled("answer", before) if is_answer else before) == after:
                continue
            kind: Kind = "meaning"
            is_text = isinstance(before, str) or isinstance(after, str)
            if is_text and not (is_answer or name == study.pair):
                # A case that moves between two categories which both remain is another case.
                # So is one that takes over a name which other cases give up, as in a shifted scale.
                has_moved = (before in new_values and after in old_values) or after in vacated
                if is_respelling(str(before), str(after)) and name != study.image:
                    kind = "doubtful" if has_moved else "wording"
                elif not has_moved:
                    kind = "doubtful"
            row = study.row_numbers[study.cases.index.get_loc(case)]
            place = f"case {show(case)} (row {row}), column {show(name)}"
            self.found.add(place, before, after, kind)

    def _settings(self, place: str, old: Mapping[str, Any], new: Mapping[str, Any]) -> None:
        for key in dict.fromkeys([*old, *new]):
            before, after = old.get(key), new.get(key)
            if key == "adviser":
                self._text(f"{place} {key}", before or "", after or "")
            elif key == "is_withheld":  # its effect shows where a phase brings advice
                if (
                    any(phase.settings.get("advice") for phase in self._new.phases)
                    or self._new.conditions
                ):
                    self.found.add(f"{place} advice = false", before, after, "meaning")
            else:
                self.found.add(f"{place} {key}", before, after, _SETTINGS.get(key, "meaning"))

    def _names(
        self, place: str, old: Sequence[str] | Mapping, new: Sequence[str] | Mapping
    ) -> None:
        kind: Kind = "wording" if set(old) == set(new) else "meaning"
        self.found.add(place, list(old), list(new), kind)

    def _labels(self, place: str, old: Mapping[str, str], new: Mapping[str, str]) -> None:
        """Labels that tell things apart. One that has moved to another thing changes a meaning."""
        for key in (key for key in old if key in new and old[key] != new[key]):
            others = [label for other, label in old.items() if other != key and label]
            is_alike = is_respelling(old[key], new[key])
            has_moved = new[key] in others or (
                not is_alike and any(is_respelling(label, new[key]) for label in others)
            )
            kind: Kind = "meaning" if has_moved else "wording" if is_alike else "doubtful"
            self.found.add(place if key == old[key] else f"{place} {key}", old[key], new[key], kind)

    def _text(self, place: str, old: str, new: str) -> None:
        self.found.add(place, old, new, "wording" if is_respelling(old, new) else "doubtful")

    def _unit(self, place: str, old: str, new: str) -> None:
        # Short units differ by a letter or its case, as kg and km, or Mb and MB.
        is_word = old.isalpha() and min(len(old), len(new)) > 4
        kind: Kind = "meaning"
        if is_word and is_respelling(old, new):
            kind = "wording"
        elif abbreviates(*sorted([old, new], key=len)) or is_respelling(old, new):
            kind = "doubtful"
        self.found.add(f"{place} unit", old, new, kind)

    def _format(self, place: str, old: str | None, new: str | None) -> None:
        kind: Kind = "wording"
        if {old, new} & {"money", "percent"}:
            kind = "meaning" if "percent" in (old, new) else "doubtful"
        self.found.add(f"{place} format", old, new, kind)

    def _respelled(self, question: str, value: Any) -> Any:
        return self.found.renames.get(question, {}).get(value, value)
