"""What a fitted model shows of its training table: which columns it needs, and what they held."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, StandardScaler
from sklearn.utils import _safe_indexing

from fairkit._core.columns import as_keys
from fairkit._core.exceptions import InputError
from fairkit._core.typing import Estimator
from fairkit._meta.predicting import split_pipeline, unwrap

# Only of these libraries is it known what their steps do with a column.
_LIBRARIES = ("sklearn", "fairkit", "xgboost", "lightgbm", "catboost")
_FUNCTION_PARAMETERS = ("sensitive_columns", "fp_cost", "fn_cost")


@dataclass(frozen=True)
class ColumnType:
    """What the first step that reads a column takes it for. A `kind` of None is not shown."""

    kind: str | None = None
    #: The values that the step tells apart, with None or NaN if it saw blanks.
    labels: list[Any] | None = None
    #: Whether it wants pandas' category type; None for only if the column is text.
    is_categorical: bool | None = False
    #: Sizes between which the bulk of the training values lay.
    sizes: tuple[float, float] | None = None

    @classmethod
    def of_labels(cls, labels: Any, *, is_categorical: bool = False) -> "ColumnType":
        """The type of a column that held these values."""
        values = pd.Series(labels).tolist()
        held = pd.api.types.infer_dtype([value for value in values if not pd.isna(value)])
        kinds = {"string": "text", "boolean": "boolean", "datetime": "date", "empty": None}
        kind = kinds.get(held, "number" if "integer" in held or held == "floating" else "text")
        return cls("text" if held == "mixed-integer" else kind, values, is_categorical)


def feature_names_in(model: Estimator) -> list[Any] | None:
    """The columns of the data frame that a model was fitted on, if it was."""
    steps, last = split_pipeline(model)
    for step in [*steps, last]:
        for attribute in ("feature_names_in_", "feature_names_"):  # CatBoost has the second
            if (names := getattr(step, attribute, None)) is not None:
                return list(names)
    return None


def required_columns(model: Estimator) -> list[Any]:
    """`feature_names_in`, without the columns that the model's `predict` does without."""
    steps, last = split_pipeline(model)
    first = next(step for step in [*steps, last] if feature_names_in(step) is not None)
    names = feature_names_in(first) or []
    if isinstance(first, ColumnTransformer):
        used = {name for *_, picked in branches(first, names) for name in picked}
        return [name for name in names if name in used]
    if hasattr(first, "transform"):  # it reads the groups even where it keeps them from a model
        return names
    if any(callable(value) for value in map(vars(first).get, _FUNCTION_PARAMETERS)):
        return names  # a function does not say which columns it reads
    return list(getattr(first, "required_columns_", names))


def column_types(model: Estimator) -> dict[Any, ColumnType]:
    """The types that the encoders, scalers and learners show, for columns that reach them as is."""
    types: dict[Any, ColumnType] = {}
    _follow(model, feature_names_in(model) or [], types)
    return types


def branches(step: ColumnTransformer, names: Any) -> Iterator[tuple[str, Estimator, list[Any]]]:
    """Each fitted part's name, transformer and columns. Parts with no columns are left out."""
    row = pd.DataFrame([list(names)], columns=list(names))
    for key, part, columns in step.transformers_:
        if part != "drop" and (picked := np.ravel(_safe_indexing(row, columns, axis=1)).tolist()):
            yield key, part, picked


def is_passthrough(step: Estimator) -> bool:
    """Whether a step hands its input on unchanged."""
    return step in (None, "passthrough") or (type(step) is FunctionTransformer and not step.func)


def _follow(step: Estimator, names: list[Any], types: dict[Any, ColumnType]) -> list[Any]:
    """Note what a step takes its columns for. Return the names of those that it passes on."""
    step = unwrap(step)
    if is_passthrough(step):
        return names
    library, kind = type(step).__module__.partition(".")[0], type(step).__name__
    if not any(names) or library not in _LIBRARIES:
        return []
    if kind == "Pipeline":
        for _, part in step.steps:
            names = _follow(part, names, types)
        return names
    own = feature_names_in(step) or [f"x{i}" for i in range(len(names))]
    source = dict(zip(own, names, strict=False))
    if isinstance(step, ColumnTransformer):
        passed = []
        for key, part, picked in branches(step, own):
            out = _follow(part, [source.get(name) for name in picked], types)
            width = step.output_indices_[key].stop - step.output_indices_[key].start
            passed += (out + [None] * width)[:width]
        return passed
    if kind in ("SimpleImputer", "Blinder"):
        return [source.get(name) for name in step.get_feature_names_out()]
    # Histogram boosting encodes categories itself, and no public attribute lists them.
    if getattr(step, "_preprocessor", None):
        _follow(step._preprocessor, names, types)
    if parts := list(_fitted_parts(step)):
        source |= {str(name).replace(" ", "_"): source[name] for name in own}  # as LightGBM does
        for part in parts:
            _follow(part, [source.get(name) for name in feature_names_in(part) or []], types)
    elif library != "fairkit":
        for name, shown in zip(names, _shown_by(step, library, len(names)), strict=False):
            types.setdefault(name, shown)
    keys = as_keys(getattr(step, "sensitive_columns", None))
    if hasattr(step, "groups_") and all(isinstance(key, str) for key in keys):
        groups = [group if len(keys) > 1 else (group,) for group in step.groups_]
        for key, labels in zip(keys, zip(*groups, strict=True), strict=False):
            types.setdefault(source.get(key), ColumnType.of_labels(list(dict.fromkeys(labels))))
    return []


def _fitted_parts(step: Estimator) -> Iterator[Estimator]:
    """The models to which a wrapper hands its data frame."""
    calibrated = [part.estimator for part in getattr(step, "calibrated_classifiers_", [])]
    for value in [*vars(step).values(), calibrated]:
        for part in value if isinstance(value, list) else [value]:
            part = part[1] if isinstance(part, tuple) and len(part) == 2 else part
            if hasattr(part, "fit") and feature_names_in(part) is not None:
                yield part


def _shown_by(step: Estimator, library: str, n: int) -> list[ColumnType]:
    """What a step that wraps no other says of each of its `n` columns."""
    if library == "xgboost":
        return _xgboost_types(step.get_booster(), n)
    if library == "lightgbm":
        return _lightgbm_types(step.booster_)
    if library == "catboost":  # it takes its categories as text, whatever they were
        text = [*step.get_cat_feature_indices(), *step.get_text_feature_indices()]
        return [ColumnType("text" if i in text else "number") for i in range(n)]
    if hasattr(step, "categories_"):
        return [ColumnType.of_labels(labels) for labels in step.categories_]
    if hasattr(step, "build_analyzer"):
        return [ColumnType("text")]
    if isinstance(step, StandardScaler) and step.with_mean and step.with_std:
        means, spreads = np.abs(step.mean_), np.sqrt(step.var_)
        lows, highs = np.where(spreads < means, means, 0), np.hypot(means, spreads)
        return [ColumnType("number", sizes=sizes) for sizes in zip(lows, highs, strict=True)]
    if isinstance(step, MinMaxScaler):
        return list(map(_within, step.data_min_, step.data_max_))
    takes_anything = isinstance(step, FunctionTransformer) or step.__sklearn_tags__().no_validation
    is_wrapper = any("__" in name for name in step.get_params())
    return [] if takes_anything or is_wrapper else [ColumnType("number")] * n


def _within(low: float, high: float) -> ColumnType:
    return ColumnType("number", sizes=(max(low, -high, 0), max(-low, high)))


def _xgboost_types(booster: Any, n: int) -> list[ColumnType]:
    kinds = booster.feature_types or "q" * n
    if "c" not in kinds:
        return [ColumnType("number")] * n
    stored = hasattr(booster, "get_categories") and booster.get_categories(export_to_arrow=True)
    if not stored or stored.empty():
        raise InputError(
            "The model knows its categories only by their numbers, as XGBoost did before 3.1. "
            "Train it with a later XGBoost, or put an encoder before it."
        )
    return [
        ColumnType("number")
        if labels is None
        else ColumnType.of_labels(labels.to_pylist(), is_categorical=True)
        for _, labels in stored.to_arrow()
    ]


def _lightgbm_types(booster: Any) -> list[ColumnType]:
    labels, positions = booster.pandas_categorical or [], booster.params.get("categorical_column")
    ranges, names = booster.dump_model(num_iteration=1)["feature_infos"], booster.feature_name()
    if labels and len(labels) != len(positions or ()):
        # It lists the labels of ordered categories too, and does not say whose they are.
        positions = positions or ()
        return [ColumnType(is_categorical=i in positions or None) for i in range(len(names))]
    types = [
        _within(ranges[name]["min_value"], ranges[name]["max_value"])
        if name in ranges and not ranges[name]["values"]
        else ColumnType("number")
        for name in names
    ]
    for position, own in zip(positions or (), labels, strict=False):
        types[position] = ColumnType.of_labels(own, is_categorical=True)
    return types
