"""The one place where labels become positive and negative, and targets become numbers."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import column_or_1d

from fairkit._core.checks import listing, show, suggest
from fairkit._core.columns import as_vector
from fairkit._core.typing import ArrayLike, Estimator


@dataclass(frozen=True)
class Labels:
    """The classes, sorted, and the positions of the positive and of the favourable one."""

    classes: np.ndarray
    positive: int
    favorable: int

    @classmethod
    def resolve(
        cls, y: ArrayLike, pos_label: Any, favorable_label: Any, *, multiclass: bool = False
    ) -> "Labels":
        """From a training target and an estimator's parameters. The default is the last class."""
        classes = _training_classes(_as_target(y, "y"), multiclass)
        positive = label_position("pos_label", pos_label, classes, default=len(classes) - 1)
        favorable = label_position("favorable_label", favorable_label, classes, default=positive)
        return cls(classes, positive, favorable)

    @property
    def by_code(self) -> list[Any]:
        """The labels as the rules number them: of two, the positive one is second."""
        labels = self.classes.tolist()
        return labels[::-1] if len(labels) == 2 and not self.positive else labels

    @property
    def pos_label(self) -> Any:
        """The positive label."""
        return self.classes.tolist()[self.positive]

    @property
    def positive_is_favorable(self) -> bool:
        """Whether the positive label is the one that people want."""
        return self.positive == self.favorable

    def actual(self, y: ArrayLike) -> np.ndarray:
        """Each row's position in `by_code`; with two labels, as booleans."""
        y = _as_target(y, "y")
        if len(self.classes) == 2:
            return _equals(y, self.classes[self.positive])
        return pd.Index(self.classes).get_indexer(np.asarray(y))

    def check_frozen(self, estimator: Estimator) -> None:
        """Refuse a frozen model that knows other labels."""
        if isinstance(estimator, FrozenEstimator) and hasattr(estimator, "classes_"):
            known = np.asarray(estimator.classes_).tolist()
            if set(known) != set(self.classes.tolist()):
                raise ValueError(
                    f"The frozen model's classes_ are {listing(known)} but y has "
                    f"{listing(self.classes)}. Give y in the labels that the model was trained on."
                )


def binary_target(y: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """The two classes of a training target, sorted, and whether each row has the second."""
    y = _as_target(y, "y")
    classes = _training_classes(y)
    return classes, _equals(y, classes[1])


def encode_labels(y: ArrayLike, name: str) -> tuple[np.ndarray, list[Any]]:
    """Each row's position among the distinct labels of `y`, and those labels, sorted."""
    y = _as_target(y, name)
    classes = _classes(y, name, multiclass=True)
    return pd.Index(classes).get_indexer(np.asarray(y)), classes.tolist()


def positions_among(y: ArrayLike, known: list[Any], name: str) -> np.ndarray:
    """Each row's position among the `known` labels or decisions."""
    y = _as_target(y, name)
    positions = pd.Index(known, dtype=object).get_indexer(np.asarray(y, dtype=object))
    if (positions < 0).any():
        unknown = np.asarray(y, dtype=object)[positions.argmin()]
        raise ValueError(
            f"{name} holds {show(unknown)}, which is unknown. {suggest(unknown, known)}"
        )
    return positions


def _training_classes(y: ArrayLike, multiclass: bool = False) -> np.ndarray:
    classes = _classes(y, "y", multiclass)
    if len(classes) < 2:
        raise ValueError(
            f"y has one class, {listing(classes)}, in {len(y):,} sample(s); two are needed."
        )
    return classes


def label_position(name: str, label: Any, classes: np.ndarray, *, default: int = 1) -> int:
    """Where a label such as `pos_label` stands among the classes."""
    if label is None:
        return default
    labels = classes.tolist()
    if label not in labels:
        raise ValueError(f"{name}={show(label)} is not a label. {suggest(label, labels)}")
    return labels.index(label)


def positive_masks(
    y_true: ArrayLike, y_pred: ArrayLike, pos_label: Any
) -> tuple[np.ndarray, np.ndarray]:
    """Which rows are truly positive, and which were predicted positive."""
    y_true, y_pred = _as_target(y_true, "y_true"), _as_target(y_pred, "y_pred")
    if len(y_true) != len(y_pred):
        raise ValueError(f"y_true has {len(y_true):,} rows but y_pred has {len(y_pred):,}.")
    pos_label = _positive_label(_labels_of_both(y_true, y_pred), pos_label)
    return _equals(y_true, pos_label), _equals(y_pred, pos_label)


def positive_is_favorable(
    y_true: ArrayLike, y_pred: ArrayLike, pos_label: Any, favorable_label: Any
) -> bool:
    """Whether the positive label is the outcome that people want."""
    if favorable_label is None:
        return True
    labels = _labels_of_both(_as_target(y_true, "y_true"), _as_target(y_pred, "y_pred"))
    if len(labels) == 2:
        label_position("favorable_label", favorable_label, labels)
    return bool(favorable_label == _positive_label(labels, pos_label))


def numeric_target(y: ArrayLike, name: str = "y") -> np.ndarray:
    """A regression target or prediction, as finite floats."""
    values = _as_target(y, name)
    try:
        numbers = pd.Series(values).to_numpy(dtype=float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold numbers: {error}.") from error
    invalid = ~np.isfinite(numbers)
    if invalid.any():
        raise ValueError(
            f"{name} contains NaN or infinity in {invalid.sum():,} rows, first at position "
            f"{invalid.argmax()}. Drop or fill those rows."
        )
    return numbers


def _labels_of_both(y_true: ArrayLike, y_pred: ArrayLike) -> np.ndarray:
    true, predicted = _classes(y_true, "y_true").tolist(), _classes(y_pred, "y_pred").tolist()
    labels = set(true + predicted)
    if len(labels) > 2 or len({isinstance(label, str) for label in labels}) > 1:
        raise ValueError(
            f"y_true has the labels {listing(true)} but y_pred has {listing(predicted)}. "
            "Use the same two labels in both; for continuous predictions, use "
            "regression_parity_difference."
        )
    return np.array(sorted(labels), dtype=object)


def _positive_label(labels: np.ndarray, pos_label: Any) -> Any:
    if len(labels) == 2:
        return labels[label_position("pos_label", pos_label, labels)]
    if pos_label is None and labels[0] not in (-1, 0, 1):
        raise ValueError(
            f"The only label is {show(labels[0])}, which could be positive or negative. "
            "Pass pos_label."
        )
    return 1 if pos_label is None else pos_label


def _as_target(y: ArrayLike, name: str) -> Any:
    if y is None:
        raise ValueError(f"This requires {name} to be passed, but the target {name} is None.")
    y = as_vector(y)
    if y.ndim != 1:
        y = column_or_1d(y, warn=True)
    if len(y) == 0:
        raise ValueError(f"{name} is empty; at least one row is needed.")
    if y.dtype.kind == "c":
        raise ValueError(f"Complex data not supported in {name}.")
    return y


def _classes(y: ArrayLike, name: str, multiclass: bool = False) -> np.ndarray:
    if isinstance(y.dtype, np.dtype) and y.dtype.kind in "iub":
        # Two comparisons are several times faster than hashing every row.
        values = np.asarray(y)
        ends = np.unique([values.min(), values.max()])
        if sum(np.count_nonzero(values == end) for end in ends) == len(values):
            return ends
    uniques = pd.unique(y)
    if pd.isna(uniques).any():
        raise ValueError(
            f"{name} contains NaN or another missing label in {pd.isna(y).sum():,} rows. "
            "Drop those rows."
        )
    classes = np.asarray(uniques)
    if classes.dtype.kind == "f" and not np.isfinite(classes).all():
        raise ValueError(f"{name} contains infinity, which is not a label.")
    if classes.dtype.kind == "f" and len(classes) > 2 and (classes % 1).any():
        raise ValueError(
            f"Unknown label type: {name} is continuous ({listing(classes, 3)}). Give two class "
            "labels; for numeric predictions, use regression_parity_difference or a regressor."
        )
    if len(classes) > 2 and not multiclass:
        raise ValueError(
            f"Only binary classification is supported. {name} has {len(classes):,} labels: "
            f"{listing(classes)}. Merge them into two."
        )
    if len({isinstance(label, str) for label in classes}) > 1:
        raise ValueError(f"{name} mixes text and numbers ({listing(classes)}); use one kind.")
    return np.sort(classes)


def _equals(y: ArrayLike, label: Any) -> np.ndarray:
    return np.asarray(y == label, dtype=bool)
