"""Which columns a fitted model needs and what they held, so that new rows are read alike."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import _safe_indexing

from fairkit._core.checks import listing, show
from fairkit._core.columns import as_keys
from fairkit._core.exceptions import InputError
from fairkit._io.labels import MISSING, TEXT, label_finder, truth_of

# Only of these libraries is it known what their steps do with a column.
_LIBRARIES = ("sklearn", "fairkit", "xgboost", "lightgbm")


@dataclass
class TrainedColumns:
    """`values` are those that the model tells apart: none for free text, and None for amounts.

    A needed column has no entry if the model does not show what it held.
    """

    needed: list[str]
    values: dict[Any, list[Any] | None] = field(default_factory=dict)

    @classmethod
    def of(cls, model: Any) -> "TrainedColumns":
        """From the encoders, scalers and learners that the columns reach unchanged."""
        columns = cls(_needed(model))
        columns._follow(model, list(model.feature_names_in_))
        return columns

    def _follow(self, step: Any, names: list[Any]) -> list[Any]:
        """Note what a step takes its columns for. Return the names of those that it passes on."""
        if step in (None, "passthrough") or (type(step) is FunctionTransformer and not step.func):
            return names
        library, kind = type(step).__module__.partition(".")[0], type(step).__name__
        if not any(names) or library not in _LIBRARIES:
            return []
        own = getattr(step, "feature_names_in_", [f"x{i}" for i in range(len(names))])
        source = dict(zip(own, names, strict=False))
        if isinstance(step, Pipeline):
            for _, part in step.steps:
                names = self._follow(part, names)
            return names
        if isinstance(step, ColumnTransformer):
            passed = []
            for key, part, picked in _branches(step, own):
                out = self._follow(part, [source.get(name) for name in picked])
                width = step.output_indices_[key].stop - step.output_indices_[key].start
                passed += (out + [None] * width)[:width]
            return passed
        if kind in ("SimpleImputer", "Blinder"):
            return [source.get(name) for name in step.get_feature_names_out()]
        if getattr(step, "_preprocessor", None):  # histogram boosting encodes categories itself
            self._follow(step._preprocessor, names)
        if parts := list(_fitted_parts(step)):
            for part in parts:
                self._follow(part, [source.get(name) for name in part.feature_names_in_])
        elif library != "fairkit":
            for name, values in zip(names, _values(step, len(names)), strict=False):
                self.values.setdefault(name, values)
        keys = as_keys(getattr(step, "sensitive_columns", None))
        if hasattr(step, "groups_") and all(isinstance(key, str) for key in keys):
            groups = [group if len(keys) > 1 else (group,) for group in step.groups_]
            for key, labels in zip(keys, zip(*groups, strict=True), strict=False):
                self.values.setdefault(source.get(key), list(dict.fromkeys(labels)))
        return []


def _needed(model: Any) -> list[str]:
    """Without the columns that the model's `predict` does without."""
    if isinstance(model, Pipeline):
        return _needed(next(step for _, step in model.steps if hasattr(step, "feature_names_in_")))
    if isinstance(model, FrozenEstimator):
        return _needed(model.estimator)
    if hasattr(model, "best_estimator_"):
        return _needed(model.best_estimator_)
    names = list(model.feature_names_in_)
    if isinstance(model, ColumnTransformer):
        used = {name for *_, picked in _branches(model, names) for name in picked}
        return [name for name in names if name in used]
    if hasattr(model, "transform"):  # it reads the groups even where it keeps them from a model
        return names
    return [name for i, name in enumerate(names) if i not in getattr(model, "_optional", ())]


def _branches(step: ColumnTransformer, names: Any) -> Iterator[tuple[str, Any, list[Any]]]:
    row = pd.DataFrame([list(names)], columns=list(names))
    for key, part, columns in step.transformers_:
        if part != "drop":
            yield key, part, np.ravel(_safe_indexing(row, columns, axis=1)).tolist()


def _fitted_parts(step: Any) -> Iterator[Any]:
    """The models to which a wrapper hands its data frame."""
    calibrated = [part.estimator for part in getattr(step, "calibrated_classifiers_", [])]
    for value in [*vars(step).values(), calibrated]:
        for part in value if isinstance(value, list) else [value]:
            part = part[1] if isinstance(part, tuple) and len(part) == 2 else part
            if hasattr(part, "feature_names_in_"):
                yield part


def _values(step: Any, n: int) -> list[Any]:
    """What a step that wraps no other says of each of its `n` columns."""
    if hasattr(step, "categories_"):
        return [pd.Series(own).dropna().tolist() for own in step.categories_]
    if hasattr(step, "build_analyzer"):
        return [[]]
    if hasattr(step, "get_booster"):
        return [[] if kind == "c" else None for kind in step.get_booster().feature_types or "q" * n]
    takes_anything = isinstance(step, FunctionTransformer) or step.__sklearn_tags__().no_validation
    is_wrapper = any("__" in name for name in step.get_params())
    return [] if takes_anything or is_wrapper or hasattr(step, "booster_") else [None] * n


def as_labels(cells: pd.Series, known: Sequence[str]) -> tuple[Any, list[Any]]:
    """The cells as `known` spells them, and the values that it lacks. 1 and yes spell TRUE."""
    codes, uniques = pd.factorize(cells)
    values, find = uniques.tolist(), label_finder(known)
    found = [find(str(value)) for value in values]
    pair = [label for label in known if label.lower() not in MISSING]
    by_truth = {truth_of(label): label for label in pair}
    if len(pair) == 2 and set(by_truth) == {True, False}:
        spelt, found = (
            found,
            [f or by_truth.get(truth_of(v)) for v, f in zip(values, found, strict=True)],
        )
        odd = [
            v for v, f in zip(values, found, strict=True) if not f and str(v).lower() not in MISSING
        ]
        if odd and found != spelt:  # beside a 2, a 1 need not mean yes
            text = f"Column {show(cells.name)} held {listing(pair)} when the model was trained, but"
            raise InputError(f"{text} now has {listing(values)}. Write it as it was then.")
    labels = [str(v) if f is None else f for v, f in zip(values, found, strict=True)]
    unknown = [value for value, label in zip(values, found, strict=True) if label is None]
    return pd.array(labels, dtype=TEXT).take(codes, allow_fill=True), unknown


def as_flags(cells: pd.Series) -> pd.Series:
    """A column that held 1 and 0, or TRUE and FALSE, as numbers."""
    if pd.api.types.is_numeric_dtype(cells):
        return cells
    codes, values = pd.factorize(cells)
    truths = pd.Series(map(truth_of, values), dtype=float)
    numbers = truths.fillna(pd.to_numeric(pd.Series(values, dtype=object), errors="coerce"))
    for position in numbers.index[~np.isfinite(numbers)]:
        if str(values[position]).lower() not in MISSING:
            raise InputError(
                f"Row {cells.index[codes == position][0]}, column {show(cells.name)}: "
                f"{show(values[position])} is neither true nor false. Use 1 or 0."
            )
    return pd.Series(np.append(numbers, np.nan)[codes], cells.index, name=cells.name)
