"""To and from aif360's BinaryLabelDataset."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import Bunch

from fairkit._core.checks import check_choice, check_weights, import_extra, show
from fairkit._core.column_values import as_numbers, feature_names, holds_numbers
from fairkit._core.columns import as_keys, as_table, as_vector, column_at, locate
from fairkit._core.exceptions import InputError, Parameter
from fairkit._core.groups import resolve_groups
from fairkit._core.labels import binary_target, label_position, numeric_target
from fairkit._core.typing import ArrayLike, Features
from fairkit.datasets._bunch import as_dataset

# In a dataset's metadata: the values behind the codes of each column that `to_aif360` coded.
_CODED = "fairkit_categories"


def from_aif360(dataset: Any, *, return_X_y: bool = False) -> Any:
    """Turn aif360's ``BinaryLabelDataset`` into a table. :func:`to_aif360` turns it back.

    Values stay aif360's numbers, except labels and groups that :func:`to_aif360` coded. Where
    the features hold a scaled or repaired copy of a protected attribute, the attribute replaces it.

    Read more in the :doc:`guide </migration>`.

    Parameters
    ----------
    dataset : aif360.datasets.BinaryLabelDataset
        Or a subclass, such as ``AdultDataset``.
    return_X_y : bool, default=False
        Return only the features and the target, without the weights.

    Returns
    -------
    Bunch or tuple
        ``frame``, ``data``, ``target``, ``sensitive_columns``, ``sample_weight``, ``scores``,
        ``favorable_label``, ``unfavorable_label``, and ``privileged`` and ``unprivileged``, which
        list those values of each sensitive column. The index holds the instance names.

    References
    ----------
    Bellamy and others (2018), "AI Fairness 360: An Extensible Toolkit for Detecting,
    Understanding, and Mitigating Unwanted Algorithmic Bias", arXiv:1810.01943.

    Examples
    --------
    >>> from fairkit.datasets import from_aif360, make_lending, to_aif360
    >>> dataset = to_aif360(make_lending(100, random_state=0))
    >>> from_aif360(dataset).sensitive_columns
    ['protected']
    """
    if not hasattr(dataset, "favorable_label"):
        raise InputError(
            Parameter("dataset"),
            f" must be a BinaryLabelDataset; got {type(dataset).__name__}. The frames of "
            "aif360.sklearn need no conversion: give an index level's name as sensitive_columns.",
        )
    (target,), sensitive = dataset.label_names, list(dataset.protected_attribute_names)
    frame = pd.DataFrame(dataset.features, list(dataset.instance_names), dataset.feature_names)
    frame[sensitive], frame[target] = dataset.protected_attributes, dataset.labels.ravel()
    coded = {name: v for name, v in dataset.metadata.get(_CODED, {}).items() if name in frame}
    for name, categories in coded.items():
        frame[name] = pd.Categorical.from_codes(frame[name].astype(int), categories)

    def decode(name: str, numbers: Any) -> list[Any]:
        return [coded[name][int(x)] if name in coded else float(x) for x in numbers]

    def by_column(group_values: Any) -> dict[str, list[Any]]:
        return {
            name: decode(name, values) for name, values in zip(sensitive, group_values, strict=True)
        }

    labels = decode(target, [dataset.favorable_label, dataset.unfavorable_label])
    return as_dataset(
        frame,
        target=target,
        sensitive_columns=sensitive,
        return_X_y=return_X_y,
        sample_weight=np.array(dataset.instance_weights),
        scores=np.array(dataset.scores).ravel(),
        favorable_label=labels[0],
        unfavorable_label=labels[1],
        privileged=by_column(dataset.privileged_protected_attributes),
        unprivileged=by_column(dataset.unprivileged_protected_attributes),
    )


def to_aif360(
    X: Features,
    y: ArrayLike = None,
    *,
    sensitive_columns: Any = None,
    sample_weight: ArrayLike = None,
    favorable_label: Any = None,
    privileged: Mapping[Any, Any] | None = None,
    scores: ArrayLike = None,
) -> Any:
    """Turn a table into aif360's ``BinaryLabelDataset``. Needs the ``aif360`` extra.

    aif360 holds only numbers. Text labels and groups are coded 0, 1, … in sorted order, as its
    ``metadata["label_maps"]`` and ``metadata["protected_attribute_maps"]`` then show. Other text
    columns become indicators named ``column=value``. A blank is an error.

    Read more in the :doc:`guide </migration>`.

    Parameters
    ----------
    X : data frame, array or Bunch
        The features. A Bunch, from :func:`from_aif360` or a generator, also supplies whichever
        of the other arguments it holds.
    y : array-like of shape (n_rows,)
        Any two labels.
    sensitive_columns : name, position, index level, or list of those
        The protected attributes. An index level becomes a feature, as aif360 requires.
    sample_weight : array-like of shape (n_rows,), optional
        The instance weights.
    favorable_label : label, optional
        The outcome that people want; by default the second in sorted order.
    privileged : dict, optional
        A sensitive column's privileged value or values, as in ``{"sex": "Male"}``. By default
        the last in sorted order, as in aif360.
    scores : array-like of shape (n_rows,), optional
        A model's probability of the favourable label.

    Returns
    -------
    aif360.datasets.BinaryLabelDataset

    Examples
    --------
    >>> from fairkit.datasets import make_lending, to_aif360
    >>> X, y = make_lending(100, random_state=0, return_X_y=True)
    >>> to_aif360(X, y, sensitive_columns="protected").label_names
    ['repaid']
    """
    bunch = X if isinstance(X, Bunch) else {}

    def given(value: Any, key: str) -> Any:
        return bunch.get(key) if value is None else value

    X, y = as_table(bunch.get("data", X)), given(y, "target")
    frame, sensitive = _with_groups(X, given(sensitive_columns, "sensitive_columns"))
    favorable, unfavorable = _both_labels(y, given(favorable_label, "favorable_label"), bunch)
    target = str(getattr(y, "name", None) or "label")
    if target in frame or len(y) != len(frame):
        raise InputError(
            f"y needs a label for each of {len(frame):,} rows and a name that X lacks; got "
            f"{len(y):,} labels named {show(target)}."
        )
    frame[target] = pd.Series(as_vector(y)).array
    coded = {
        name: pd.Categorical(frame[name]).categories.tolist()
        for name in [*sensitive, target]
        if not holds_numbers(frame[name])
    }

    def encode(name: str, values: Any) -> np.ndarray:
        return np.array([coded[name].index(x) if name in coded else x for x in values], float)

    def code_map(name: str) -> dict[float, Any]:
        values = coded.get(name) or frame[name].unique().tolist()
        return dict(zip(encode(name, values).tolist(), values, strict=True))

    group_values = _privileged_and_other(frame[sensitive], privileged, bunch)
    dataset = import_extra("aif360.datasets", "aif360").BinaryLabelDataset(
        df=_numeric(frame, coded),
        label_names=[target],
        protected_attribute_names=sensitive,
        favorable_label=encode(target, [favorable])[0],
        unfavorable_label=encode(target, [unfavorable])[0],
        privileged_protected_attributes=[encode(name, group_values[name][0]) for name in sensitive],
        unprivileged_protected_attributes=[
            encode(name, group_values[name][1]) for name in sensitive
        ],
        metadata={
            _CODED: coded,
            "label_maps": [code_map(target)],
            "protected_attribute_maps": [code_map(name) for name in sensitive],
        },
    )
    if isinstance(X, pd.DataFrame):
        dataset.instance_names = [str(name) for name in X.index]
    weights = check_weights(given(sample_weight, "sample_weight"), len(frame))
    if weights is not None:
        dataset.instance_weights = weights.copy()
    if (scores := given(scores, "scores")) is not None:
        if len(scores) != len(frame):
            raise InputError(
                Parameter("scores"), f" has {len(scores):,} values for {len(frame):,} rows."
            )
        dataset.scores = numeric_target(scores, "scores").reshape(-1, 1).copy()
    return dataset


def _with_groups(X: Features, sensitive_columns: Any) -> tuple[pd.DataFrame, list[str]]:
    """X as a pandas frame that has the sensitive columns, and their names in it."""
    if sensitive_columns is None or callable(sensitive_columns):
        raise InputError(
            Parameter("sensitive_columns"), " must name the protected attributes' columns in X."
        )
    resolve_groups(X, sensitive_columns, None, allow_single=True)
    X = X.toarray() if sparse.issparse(X) else X
    names = [str(name) for name in feature_names(X)]
    if len(set(names)) < len(names):
        raise InputError("X has several columns of one name; rename them.")
    frame = pd.DataFrame({name: pd.Series(column_at(X, i)).array for i, name in enumerate(names)})
    sensitive = []
    for key in as_keys(sensitive_columns):
        position = locate(X, key, parameter="sensitive_columns")
        sensitive.append(str(key) if position is None else names[position])
        if position is None:
            frame[str(key)] = X.index.get_level_values(key).array
    return frame, sensitive


def _both_labels(y: ArrayLike, favorable: Any, bunch: Mapping[str, Any]) -> tuple[Any, Any]:
    """The favourable label and the other. A Bunch knows both even if its rows have only one."""
    known = [bunch[key] for key in ("unfavorable_label", "favorable_label") if key in bunch]
    fits = len(known) == 2 and pd.Series(as_vector(y)).isin(known).all()
    classes = np.array(known, dtype=object) if fits else binary_target(y)[0]
    position = label_position("favorable_label", favorable, classes)
    return classes[position], classes[1 - position]


def _privileged_and_other(
    groups: pd.DataFrame, privileged: Mapping[Any, Any] | None, bunch: Mapping[str, Any]
) -> dict[str, tuple[list[Any], list[Any]]]:
    """The privileged and the unprivileged values of each sensitive column."""
    if privileged is not None and not isinstance(privileged, Mapping):
        raise InputError(
            Parameter("privileged"),
            f" must map a column to its privileged values; got {show(privileged)}.",
        )
    requested = {str(name): as_keys(values) for name, values in (privileged or {}).items()}
    for name in requested:
        check_choice("A key of privileged", name, groups.columns)
    group_values = {}
    for name, column in groups.items():
        values = pd.Categorical(column).categories.tolist()
        for value in requested.get(name, []):
            check_choice(f"privileged[{show(name)}]", value, values)
        favored = requested.get(name) or bunch.get("privileged", {}).get(name, values[-1:])
        others = dict.fromkeys([*bunch.get("unprivileged", {}).get(name, []), *values])
        group_values[name] = favored, [value for value in others if value not in favored]
    return group_values


def _numeric(frame: pd.DataFrame, coded: dict[str, list[Any]]) -> pd.DataFrame:
    parts = []
    for name, column in frame.items():
        if column.isna().any():
            raise InputError(
                f"Column {show(name)} is blank in {column.isna().sum():,} rows, and aif360 takes "
                "no blanks. Fill them in, or drop those rows."
            )
        if name in coded:
            parts.append(pd.Series(pd.Index(coded[name]).get_indexer(column), name=name))
        elif holds_numbers(column):
            parts.append(pd.Series(as_numbers(column, name), name=name))
        else:
            parts.append(pd.get_dummies(column, prefix=name, prefix_sep="="))
    return pd.concat(parts, axis="columns")
