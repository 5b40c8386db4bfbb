"""A saved model's decisions on a table, as a file."""

import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import joblib
import pandas as pd
from sklearn.base import is_classifier
from sklearn.pipeline import Pipeline

from fairkit._core.checks import check_integer, listing, show
from fairkit._core.columns import as_keys
from fairkit._core.exceptions import InputError, Parameter
from fairkit._core.parallel import progress
from fairkit._io.labels import MISSING, match_value, normalize_label, truth_of
from fairkit._io.table import TableReader
from fairkit._io.trained import TrainedColumns, as_flags, as_labels
from fairkit._io.writing import write_file
from fairkit.inspection import reason_codes

StrPath = str | PathLike[str]
# Reasons take milliseconds a row, so progress is shown in smaller steps than a chunk.
_EXPLAINED_ROWS = 2_000
_FEWEST_BACKGROUND = 30
# A column with more labels may be one of ids, which are all new in each table.
_MOST_LABELS = 50
_TABLES = (".csv", ".tsv", ".txt", ".xlsx", ".parquet")
_PATH = Parameter("path")


def save_decisions(
    model: Any,
    table: StrPath,
    path: StrPath,
    *,
    keep: str | Sequence[str] = (),
    n_reasons: int = 0,
    background: StrPath | None = None,
    favorable_label: Any = None,
    verbose: bool = False,
    **reading: Any,
) -> pd.Series:
    """Decide every row of a table and write the decisions as a CSV file: ``fairkit predict``.

    The table is read in chunks, so it can have any length. The file appears whole or not at all.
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
        training table that the saved model holds or, failing that, `table` itself.
    favorable_label : label, optional
        The decision that needs no reasons; by default the one that the model was given.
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
    for source in (model, table, background):
        is_file = isinstance(source, str | PathLike) and Path(source).exists()
        if is_file and Path(path).exists() and Path(path).samefile(str(source)):
            raise InputError(f"The decisions would overwrite {source}; choose another ", _PATH, ".")
    if Path(path).is_dir() or Path(path).suffix.lower() in (".xlsx", ".parquet", ".gz"):
        raise InputError(_PATH, f" must name a CSV file, such as decisions.csv; got {path}.")
    model, keep = _loaded(model), list(dict.fromkeys(as_keys(keep)))
    classifies = is_classifier(model)
    if n_reasons and not classifies:
        raise InputError(Parameter("n_reasons"), " is for decisions; this model predicts amounts.")
    reasons = [f"reason_{i + 1}" for i in range(n_reasons)]
    columns = ["decision", *reasons, "note"] if reasons else ["decision"]
    for name in set(keep) & set(columns):
        raise InputError(Parameter("keep"), f" cannot hold {show(name)}: the result has one too.")
    explaining: dict[str, Any] = {}
    if n_reasons:
        explaining["background"] = _background(model, background, table, reading)
        if favorable_label is not None:
            what = Parameter("favorable_label")
            explaining[what.name] = match_value(str(favorable_label), model.classes_, what=what)
    counts: Counter[Any] = Counter()

    def decide(X: pd.DataFrame, kept: pd.DataFrame) -> pd.DataFrame:
        try:
            if n_reasons:
                found = reason_codes(model, X, n_reasons=n_reasons, **explaining)[columns]
            else:
                found = pd.DataFrame({"decision": model.predict(X)}, X.index)
        except (TypeError, AttributeError, KeyError) as error:
            numbers = listing(X.select_dtypes("number").columns, 20) or "no column"
            raise InputError(
                f"The model failed on rows {X.index[0]} to {X.index[-1]} ({error}). It was given "
                f"{numbers} as numbers, and the rest as text. If it was trained on other types, "
                "convert them in its first step."
            ) from error
        counts.update(
            found["decision"].value_counts().to_dict() if classifies else {"rows": len(X)}
        )
        return pd.concat([kept, found], axis=1)

    size = _EXPLAINED_ROWS if n_reasons else None
    parts = _parts(model, table, keep, reading, size)
    steps = progress(parts, total=None, description="Parts of the table decided", verbose=verbose)
    write_file(path, _warning_once(decide(*part) for part in steps))
    return pd.Series(counts).rename_axis("decision" if classifies else None).sort_index()


def _loaded(model: Any) -> Any:
    if isinstance(model, str | PathLike):
        path = Path(model) / "fair_model.joblib" if Path(model).is_dir() else Path(model)
        refusal = f"{path} is not a saved model. Give a comparison's fair_model.joblib first."
        if path.suffix.lower() in _TABLES:  # its text must not be run as a pickle
            raise InputError(refusal)
        try:
            model = joblib.load(path)
        except (OSError, ModuleNotFoundError):
            raise
        except Exception as error:  # unpickling can fail in any way
            raise InputError(refusal) from error
    if not hasattr(model, "predict") or not hasattr(model, "feature_names_in_"):
        raise InputError(
            f"The model, a {type(model).__name__}, does not say which columns it needs. Give a "
            "fair_model.joblib, or a model that was fitted on a data frame."
        )
    return model


def _parts(
    model: Any, table: StrPath, keep: list[str], reading: dict[str, Any], size: int | None = None
) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
    """The model's columns as training read them, and the kept ones as they were written."""
    first: Any = model[0] if isinstance(model, Pipeline) else None
    if hasattr(first, "column_values"):
        trained = TrainedColumns(list(first.feature_names_in_), first.column_values)
    else:
        trained = TrainedColumns.of(model)
    needed = trained.needed
    spelled = {normalize_label(name): name for name in needed}
    kept = [spelled.get(normalize_label(name), name) for name in keep]
    reader = TableReader(table, expect=list(dict.fromkeys(needed + kept)), **reading)
    numbers, flags, labels = _kinds(trained, reader, is_exact=hasattr(first, "column_values"))
    # The labels of columns in which none so far was known.
    strange: dict[str, list[Any]] = {n: [] for n in labels if len(labels[n]) <= _MOST_LABELS}
    # Codes for missing values are for the model; a kept column stays whole.
    as_written: dict[str, Any] = reading | {"missing": ()}
    cells = TableReader(table, expect=reader.columns, **as_written).cell_chunks(kept)
    for X in reader.chunks(needed, numbers=numbers):
        for name in flags:
            X[name] = as_flags(X[name])
        for name, known in labels.items():
            X[name], unknown = as_labels(X[name], known)
            if name in strange and len(unknown) < X[name].nunique():
                del strange[name]
            elif name in strange:
                strange[name] = strange[name] or [v for v in unknown if v.lower() not in MISSING]
        for name in getattr(first, "filled_columns", []):
            if len(blank := X.index[X[name].isna()]):
                text = f"Column {show(name)} is blank in row {blank[0]}, and the rule needs it."
                raise InputError(text, column=name)
        copied = next(cells).set_axis(keep, axis=1) if keep else X[[]]
        for start in range(0, len(X), size or max(len(X), 1)):
            rows = slice(start, start + size if size else None)
            yield X.iloc[rows], copied.iloc[rows]
    for name in filter(strange.get, strange):
        raise InputError(
            f"Column {show(name)}: the model knows none of its labels, such as "
            f"{listing(strange[name], 3)}. Write them as in training, {listing(labels[name])}, or "
            "make them blank with ",
            Parameter("missing", [f"{name}={strange[name][0]}"]),
            ".",
            column=name,
        )


def _kinds(
    trained: TrainedColumns, reader: TableReader, *, is_exact: bool
) -> tuple[list[str], list[str], dict[str, list[str]]]:
    """The columns of numbers, those of yes and no, and the known labels of the others."""
    values = {name: trained.values[name] for name in trained.needed if name in trained.values}
    # Where the model does not show what a column held, its first cells have to.
    if unsure := [name for name in trained.needed if not is_exact and values.get(name) is None]:
        sample = next(reader.cell_chunks(unsure))
        for name in unsure:
            words = {str(cell).lower() for cell in sample[name].dropna().unique()} - {*MISSING}
            is_flag = (
                None not in map(truth_of, words) if name in values else words <= {"true", "false"}
            )
            if words and is_flag:
                values[name] = [0, 1]
        guessed = reader.convert(sample[[name for name in unsure if name not in values]])
        values |= dict.fromkeys(guessed.select_dtypes("number"))
    text = [
        n for n, own in values.items() if own == [] or any(isinstance(v, str) for v in own or ())
    ]
    # Where 1 and 0 have value labels, they are read as the numbers that they are.
    flags = [
        name
        for name, own in values.items()
        if own and set(own) == {0, 1} and not {0, 1} <= {*reader.value_codes(name).values()}
    ]
    labels = {name: list(map(str, own)) for name in text if (own := values[name])}
    return [name for name in values if name not in text + flags], flags, labels


def _background(model: Any, given: StrPath | None, table: StrPath, reading: Any) -> pd.DataFrame:
    first: Any = model[0] if isinstance(model, Pipeline) else None
    if given is None and hasattr(first, "background_"):
        return first.background_
    rows = next(_parts(model, given or table, [], reading))[0]
    if given is None and len(rows) < _FEWEST_BACKGROUND:
        raise InputError(
            f"Reasons compare a row with others, and the table has only {len(rows)}. Give a larger "
            "one, such as the training table, as ",
            Parameter("background"),
            ".",
        )
    return rows


def _warning_once(chunks: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
    """Pass on the chunks, and only the first warning of each kind about a column."""
    seen = set()
    while True:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            chunk = next(chunks, None)
        for warning in caught:
            about = getattr(warning.message, "column", str(warning.message))
            if (key := (about, getattr(warning.message, "kind", None))) not in seen:
                seen.add(key)
                warnings.warn(warning.message, stacklevel=2)
        if chunk is None:
            return
        yield chunk
