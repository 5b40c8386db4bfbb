"""Advice and its explanation for a table of cases, from a fitted model."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from fairkit._core.checks import check_choice, listing, show
from fairkit._core.exceptions import FairnessWarning, InputError, Parameter
from fairkit._core.frames import as_frame
from fairkit._core.parallel import RandomState, make_rng
from fairkit._core.typing import Array, Estimator, Features
from fairkit._meta.column_types import feature_names_in
from fairkit._meta.input_schema import InputSchema
from fairkit._meta.shapley import shapley_values

MAX_CASES = 10_000
_MOST_BACKGROUND = 100


def prepare_cases(
    model: Estimator,
    X: Features,
    *,
    background: Features,
    name: str = "advice",
    positive: Any = None,
    random_state: RandomState = 0,
    verbose: bool = False,
) -> pd.DataFrame:
    r"""Add a model's advice, and a SHAP explanation of it, to a table of cases.

    Any fitted scikit-learn classifier or regressor will do, also a pipeline or a fair estimator.
    The explanation is in the columns of `X` as they are, before any encoding. It is exact for up
    to ten columns, and sampled for more. Read more in the :doc:`guide </guides/study-analysis>`.

    Parameters
    ----------
    model : estimator
        Fitted on a data frame.
    X : DataFrame
        The cases, up to 10,000. Columns that `background` lacks, such as an id or the truth, are
        kept in the result and hidden from the model.
    background : DataFrame
        Typical rows, such as the training data, with exactly the columns that the model takes.
        Each case is explained by how it differs from 100 of them.
    name : str, default="advice"
        The new column, and the start of the others' names. Use one name for each model.
    positive : label, optional
        The class toward which contributions are positive. By default, the second of two.
    random_state : int, Generator or None, default=0
        For sampling the background and, with many columns, their subsets.
    verbose : bool, default=False
        Show progress.

    Returns
    -------
    DataFrame
        `X` with the prediction in ``advice``, each column's contribution in ``advice_<column>``,
        and ``advice_base``, to which they add. Their sum is a regressor's prediction, or a
        classifier's probability of `positive`, which is also in ``advice_probability``. Without
        probabilities it is the decision function or, failing that, 1 for `positive` and else 0.
        ``advice_confidence`` is a classifier's probability of the class that it predicts.

    Notes
    -----
    The contribution of column :math:`j` to a case :math:`x` is its Shapley value

    .. math:: \phi_j = \sum_{S \not\ni j} \frac{|S|!\,(d - |S| - 1)!}{d!}
              \left(v(S \cup \{j\}) - v(S)\right),

    where :math:`v(S)` is the mean score of the background's rows, with their columns in :math:`S`
    replaced by those of :math:`x`.

    References
    ----------
    Lundberg and Lee (2017). A unified approach to interpreting model predictions. NeurIPS.

    Examples
    --------
    >>> import pandas as pd
    >>> from sklearn.linear_model import LinearRegression
    >>> from fairkit.studies.advice import prepare_cases
    >>> flats = pd.DataFrame({"rooms": [1, 2, 3, 2], "floor": [0, 0, 0, 4]})
    >>> model = LinearRegression().fit(flats, [100, 200, 300, 240])
    >>> prepare_cases(model, flats.iloc[[2]], background=flats).round()
       rooms  floor  advice  advice_rooms  advice_floor  advice_base
    2      3      0   300.0         100.0         -10.0        210.0
    """
    X, background = as_frame(X), as_frame(background)
    columns = list(background.columns)
    _check_columns(model, X, columns, name)
    if len(X) > MAX_CASES:
        text = f" has {len(X):,} rows, and the most is {MAX_CASES:,}. Choose the cases first."
        raise InputError(Parameter("X"), text)
    rng, cases = make_rng(random_state), X[columns]
    if feature_names_in(model) is not None:  # a file has text where a booster needs its categories
        schema = InputSchema.from_model(model, background)
        cases, background = schema.conform(cases), schema.conform(background)
    added = {name: np.ravel(model.predict(cases))}
    score = _score(model, positive)
    if hasattr(model, "classes_") and hasattr(model, "predict_proba"):
        added[f"{name}_probability"] = score(cases)
        is_advised = np.asarray(model.classes_) == added[name][:, None]
        added[f"{name}_confidence"] = (model.predict_proba(cases) * is_advised).sum(axis=1)
    background = background.sample(min(len(background), _MOST_BACKGROUND), random_state=rng)
    contributions, base = shapley_values(score, cases, background, rng, verbose)
    added |= {f"{name}_{column}": contributions[:, i] for i, column in enumerate(columns)}
    if len(X) > 1 and len(pd.unique(added[name])) == 1:
        text = f"The model's advice is {show(added[name][0])} on every case. Choose other cases."
        warnings.warn(text, FairnessWarning, stacklevel=2)
    return X.assign(**added, **{f"{name}_base": base})


def _check_columns(model: Estimator, X: pd.DataFrame, columns: list[Any], name: str) -> None:
    if absent := [column for column in columns if column not in X]:
        text = f" has {listing(absent)}, which X lacks. Give it only the model's columns."
        raise InputError(Parameter("background"), text)
    # LightGBM writes a space in a name as an underscore.
    fitted = {str(c).replace(" ", "_") for c in getattr(model, "feature_names_in_", columns)}
    if unknown := [c for c in columns if str(c).replace(" ", "_") not in fitted]:
        text = f" has {listing(unknown)}, which the model was not fitted on. Drop that from it."
        raise InputError(Parameter("background"), text)
    new = [name, *(f"{name}_{end}" for end in [*columns, "probability", "confidence", "base"])]
    if taken := [column for column in dict.fromkeys(new) if column in X]:
        text = f"X has {listing(taken, 3)} already. Choose another "
        raise InputError(text, Parameter("name"), ".")
    if len(set(new)) < len(new):
        raise InputError(
            "A column of the model is named base, probability or confidence; rename it."
        )


def _score(model: Estimator, positive: Any) -> Callable[[pd.DataFrame], Array]:
    """The figure that is explained, for each row of a table."""
    if not hasattr(model, "classes_"):
        return lambda rows: np.ravel(model.predict(rows)).astype(float)
    classes = np.asarray(model.classes_).tolist()
    if positive is None and len(classes) > 2:
        text = f"The model has the classes {listing(classes)}. Name the one to explain in "
        raise InputError(text, Parameter("positive"), ".")
    positive = classes[-1] if positive is None else positive
    check_choice("positive", positive, classes)
    place = classes.index(positive)

    def score(rows: pd.DataFrame) -> Array:
        if hasattr(model, "predict_proba"):
            return np.asarray(model.predict_proba(rows), dtype=float)[:, place]
        if not hasattr(model, "decision_function"):
            return 1.0 * (np.asarray(model.predict(rows)) == positive)
        margins = np.asarray(model.decision_function(rows), dtype=float)
        return margins[:, place] if margins.ndim == 2 else margins * (2 * place - 1)

    return score
