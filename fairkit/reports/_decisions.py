"""A saved model's decisions on a table, as a file."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import joblib
import pandas as pd
from sklearn.base import is_classifier

from fairkit._core.checks import check_integer, show
from fairkit._core.columns import as_keys
from fairkit._core.exceptions import InputError, Parameter
from fairkit._core.parallel import progress
from fairkit._core.typing import Estimator
from fairkit._io.labels import match_value
from fairkit._io.writing import write_result
from fairkit._meta.column_types import feature_names_in
from fairkit._meta.new_rows import NewRows
from fairkit._meta.predicting import decisions_of
from fairkit.inspection import reason_codes

StrPath = str | PathLike[str]
# Reasons take milliseconds a row, so progress is shown in smaller steps than a chunk.
_EXPLAINED_ROWS = 5_000
_FEWEST_BACKGROUND = 30
_TABLES = (".csv", ".tsv", ".txt", ".xlsx", ".parquet")
_NOT_CSV = (".xlsx", ".parquet", ".gz", ".joblib")


def save_decisions(
    model: StrPath | Estimator,
    table: StrPath,
    path: StrPath,
    *,
    keep: str | Sequence[str] = (),
    n_reasons: int = 0,
    background: StrPath | None = None,
    favorable_label: Any = None,
    allow_shift: str | Sequence[str] = (),
    types: Mapping[str, str] | None = None,
    verbose: bool = False,
    **reading: Any,
) -> pd.Series:
    """Decide every row of a table and write the decisions as a CSV file: ``fairkit predict``.

    The table is read in chunks, so it can have any length. The file appears whole or not at all,
    and replaces only an earlier file of decisions.
    Read more in the :doc:`guide </guides/decisions>`.

    Parameters
    ----------
    model : path or estimator
        A ``fair_model.joblib``, or any model that was fitted on a data frame. Loading a file can
        run code, so load only those that you trust.
    table : path
        The rows to decide. Columns that the model does not need are ignored.
    path : path
        The file to write. It has the kept columns, ``decision`` and, with reasons, ``reason_1``,
        ``reason_2`` and so on, and ``note``. A regressor's prediction is its ``decision``.
    keep : str or list of str
        Columns to copy as they are, such as an id.
    n_reasons : int, default=0
        How many of :func:`~fairkit.inspection.reason_codes`' reasons to give for each adverse
        decision.
    background : path, optional
        A table whose first rows the reasons compare with. By default it is the summary of the
        training table that the saved model holds or, failing that, `table` itself. For a model of
        your own, it also shows each column's unit and coding.
    favorable_label : label, optional
        The decision that needs no reasons; by default the one that the model was given.
    allow_shift : str or list of str
        Columns to take as they are, though their unit or coding seems to have changed.
    types : dict, optional
        For a model of your own: "number", "text" or "date" for columns whose type it does not show.
    verbose : bool, default=False
        Show progress.
    **reading
        Options of :func:`~fairkit.datasets.read_table`, such as `sheet` or `decimal`.

    Returns
    -------
    Series
        The number of rows with each decision; for a regressor, one number of rows.

    Examples
    --------
    >>> from fairkit.datasets import make_lending
    >>> from fairkit.model_selection import compare
    >>> loans = make_lending(quality_mean={"protected": 0.6, "other": 0.8}, random_state=0)
    >>> model = compare(loans, fp_cost=2, fn_cost=1, model="lasso", n_splits=2).model
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     loans.data[:100].to_csv(f"{folder}/new.csv", index=False)
    ...     counts = save_decisions(model, f"{folder}/new.csv", f"{folder}/decisions.csv")
    >>> int(counts.sum())
    100
    """
    check_integer("n_reasons", n_reasons, low=0, high=100)
    if Path(path).is_dir() or Path(path).suffix.lower() in _NOT_CSV:
        text = f" must name a CSV file, such as decisions.csv; got {path}."
        raise InputError(Parameter("path"), text)
    model, keep = _loaded(model), list(dict.fromkeys(as_keys(keep)))
    classifies = is_classifier(model)
    if n_reasons and not classifies:
        raise InputError(Parameter("n_reasons"), " is for decisions; this model predicts amounts.")
    reasons = [f"reason_{i + 1}" for i in range(n_reasons)]
    columns = ["decision", *reasons, "note"] if reasons else ["decision"]
    for name in set(keep) & set(columns):
        raise InputError(Parameter("keep"), f" cannot hold {show(name)}: the result has one too.")
    rows = NewRows(model, table, reading, background, allow_shift=allow_shift, types=types)
    explaining = _reason_options(rows, n_reasons, favorable_label) if n_reasons else {}
    counts: Counter[Any] = Counter()

    def decided() -> Iterator[pd.DataFrame]:
        parts = rows.parts(keep, _EXPLAINED_ROWS if n_reasons else None)
        for X, kept in progress(parts, total=None, description="Parts decided", verbose=verbose):
            found = pd.DataFrame({"decision": rows.predict(X)}, X.index)
            if n_reasons:
                found = reason_codes(rows.model, X, **explaining)[columns]
            of_chunk = (
                found["decision"].value_counts().to_dict() if classifies else {"rows": len(X)}
            )
            counts.update(of_chunk)
            yield pd.concat([kept, found], axis=1)

    write_result(path, decided(), kind="decisions", source=table)
    return pd.Series(counts).rename_axis("decision" if classifies else None).sort_index()


def _loaded(model: StrPath | Estimator) -> Estimator:
    if isinstance(model, str | PathLike):
        model = Path(model) / "fair_model.joblib" if Path(model).is_dir() else model
        refusal = f"{model} is not a saved model. Give a comparison's fair_model.joblib first."
        if Path(model).suffix.lower() in _TABLES:  # its text must not be run as a pickle
            raise InputError(refusal)
        try:
            model = joblib.load(model)
        except (OSError, ModuleNotFoundError, InputError):
            raise
        except Exception as error:  # unpickling can fail in any way
            raise InputError(refusal) from error
    if not hasattr(model, "predict") or feature_names_in(model) is None:
        raise InputError(
            f"The model, a {type(model).__name__}, does not say which columns it needs. Give a "
            "fair_model.joblib, or a model that was fitted on a data frame."
        )
    return model


def _reason_options(rows: NewRows, n_reasons: int, favorable_label: Any) -> dict[str, Any]:
    background = rows.background
    if background is None:
        background = rows.first_rows()
        if len(background) < _FEWEST_BACKGROUND:
            raise InputError(
                f"Reasons compare a row with others, and the table has only {len(background)}. "
                "Give a larger one, such as the training table, as ",
                Parameter("background"),
                ".",
            )
    label, what = rows.schema.favorable_label, Parameter("favorable_label")
    if favorable_label is not None:
        label = match_value(str(favorable_label), decisions_of(rows.model), what=what)
    return {"background": background, "n_reasons": n_reasons, "favorable_label": label}
