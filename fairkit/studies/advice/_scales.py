"""What a study's answers and groups mean as numbers."""

import numpy as np
import pandas as pd

from fairkit._core.typing import Array
from fairkit.studies.advice._study import Study


def as_numbers(study: Study, answers: pd.Series) -> Array:
    """Answers or advice as floats. A choice is 1 for the positive option, and otherwise 0."""
    if study.answer.type != "choice":
        return answers.to_numpy(dtype=float, na_value=np.nan)
    return np.where(answers.isna(), np.nan, answers.isin([study.answer.positive]))


def as_indicators(study: Study, answers: pd.Series) -> Array:
    """The same, but with a column for each option where one cannot tell them all apart."""
    if not has_many_options(study):
        return as_numbers(study, answers)
    is_chosen = np.column_stack([answers.isin([option]) for option in study.answer.options])
    return np.where(answers.isna().to_numpy()[:, None], np.nan, is_chosen)


def has_many_options(study: Study) -> bool:
    """Whether the answer is a choice among three or more."""
    return study.answer.type == "choice" and len(study.answer.options) > 2


def positive_label(study: Study) -> str | None:
    """The option that `as_numbers` counts, as participants see it."""
    return study.answer.options.get(study.answer.positive or "")


def truth_is_event(study: Study) -> bool:
    """Whether a number or a rating forecasts something that happened or not."""
    is_numeric = study.truth is not None and study.answer.type != "choice"
    return is_numeric and bool(study.cases[study.truth].isin([0, 1]).all())


def protected_group(study: Study) -> str | None:
    """The group that is compared with the rest: the study's own, or else the second of two."""
    groups = sorted(study.cases[study.group].unique()) if study.group else []
    return study.protected_group or (groups[1] if len(groups) == 2 else None)


def sampling_units(study: Study) -> Array:
    """A number for each case, which the halves of a pair share, as they are one draw."""
    pairs = (
        pd.factorize(study.cases[study.pair])[0] if study.pair else np.full(len(study.cases), -1)
    )
    return pd.factorize(np.where(pairs < 0, -1 - np.arange(len(pairs)), pairs))[0]


def check_study(study: object) -> Study:
    """The study, loaded if a path was given."""
    return study if isinstance(study, Study) else Study.load(study)  # type: ignore[arg-type]
