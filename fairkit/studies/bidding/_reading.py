"""Response files: long tables, and the wide exports of Qualtrics and MTurk."""

import contextlib
import warnings
from collections.abc import Collection, Mapping
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from fairkit._core.checks import show, suggest
from fairkit._core.columns import as_keys
from fairkit._core.exceptions import InputError, Parameter, TableWarning
from fairkit._core.typing import Array
from fairkit._io.labels import MISSING, TEXT, as_text, label_finder, normalize_label, tidy_labels
from fairkit._io.table import TableReader
from fairkit.studies.bidding import _platforms
from fairkit.studies.bidding._headers import Header, orient
from fairkit.studies.bidding._responses import (
    COLUMNS,
    NUMBERS,
    REQUIRED,
    TASK_FACTS,
    Source,
    check_responses,
    parse_flags,
    standardize,
)
from fairkit.studies.bidding._treatments import TREATMENTS
from fairkit.studies.bidding._wide import check_task_columns, lengthen
from fairkit.studies.bidding.design import StudyDesign

MAX_ROWS = 5_000_000
_PER_TASK = ("listing", *TASK_FACTS)
# A survey may show the advice in whole dollars.
_ROUNDED_ADVICE = 0.505


def read_responses(
    path: str | PathLike[str],
    *,
    columns: Mapping[str, str | None] | None = None,
    design: StudyDesign | str | PathLike[str] | None = None,
    attention: Mapping[str, Any] | None = None,
    treatments: Mapping[Any, str] | None = None,
    races: Mapping[Any, str] | None = None,
    keep: Collection[str] = (),
    sheet: str | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8-sig",
    keep_case: bool = False,
    missing: Collection[Any] = (),
) -> pd.DataFrame:
    r"""Read a bidding study's responses from a CSV, Excel or Parquet file.

    A *long* file has a row per bid and a column ``bid``. A *wide* file, such as a Qualtrics
    export or an MTurk batch, has a row per entry and a column per task, named after the design's
    listing (``L07``, ``bid_L07`` or ``Answer.L07``). Nothing is dropped: previews and unfinished
    entries are marked, and :func:`analyze` counts them among its exclusions. What is ambiguous
    or impossible is an error that names the row and the column.
    Read more in the :doc:`guide </guides/bidding-analysis>`.

    Parameters
    ----------
    path : str or path
        The file.
    columns : dict, optional
        Your column for each column of the response table or listing of the design, such as
        ``{"participant": "worker_id", "L07": "Q12"}``. The other way round works too. Use
        ``{"attention_passed": None}`` for a study without attention checks.
    design : StudyDesign or path, optional
        Supplies each task's phase, race, budget and advice. A wide file needs it. Where a long
        file has these columns too, they are checked against it.
    attention : dict, optional
        The right answer for each column that holds an attention check, such as
        ``{"SQ1": "Strongly agree"}``. Not needed with a column ``attention_passed``.
    treatments, races : dict, optional
        The standard name for each of your own, such as ``{1: "control"}``.
    keep : list of str
        More columns to carry over from a wide file. The rest are left behind, because exports
        hold IP addresses and locations. A long file keeps all its columns.
    sheet, decimal, encoding : str, optional
        A workbook's sheet, the decimal mark where no cell shows it, and a text file's encoding.
    keep_case : bool, default=False
        Keep apart ids that differ only in case.
    missing : list, optional
        Your own codes for a missing value, such as ``[-99]``.

    Returns
    -------
    DataFrame
        The response table that :func:`analyze` takes.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from fairkit.studies.bidding import StudyDesign, read_responses
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "pilot.csv")
    ...     _ = path.write_text("id;Arm;listing;bid;Attention passed\nA1;Low bias;L01;$99,50;yes")
    ...     names = {"participant": "id", "treatment": "Arm"}
    ...     responses = read_responses(path, columns=names, design=StudyDesign.builtin())
    >>> responses[["participant", "treatment", "phase", "bid", "attention_passed"]]
      participant treatment  phase   bid  attention_passed
    0          A1  low_bias      1  99.5              True
    """
    if not isinstance(design, StudyDesign | None):
        design = StudyDesign.load(design)
    tasks = [] if design is None else list(design.tasks.index)
    mapping, attention = orient(columns, tasks), dict(attention or {})
    named = [theirs for theirs in mapping.values() if theirs is not None]
    reader = TableReader(
        path,
        optional=[*COLUMNS, *_platforms.PLATFORM_COLUMNS, *named, *attention, *tasks],
        sheet=sheet,
        decimal=decimal,
        encoding=encoding,
        missing=missing,
        keep_case=True,
    )
    header = Header(reader.columns, reader.path.name)
    is_wide = design is not None and "bid" not in mapping and header.find("bid") is None
    found = header.resolve(mapping, COLUMNS, tasks if is_wide else ())
    platform = header.resolve({}, _platforms.PLATFORM_COLUMNS)
    task_columns = {task: found.pop(task) for task in tasks if task in found}
    checks = {header.require(name, "attention"): right for name, right in attention.items()}
    if is_wide:
        assert design is not None
        check_task_columns(task_columns, design, header.file)
        found = {name: theirs for name, theirs in found.items() if name not in _PER_TASK}
    stand_ins = [n for n in (*_platforms.PERSON_IDS, *_platforms.ROW_IDS) if n in platform]
    stand_ins = [] if "participant" in found else stand_ins
    supplied = [*mapping.keys() & {"attention_passed"}, *(["attention_passed"] if checks else [])]
    supplied += [*(TASK_FACTS if tasks else ()), *(("listing", "bid") if is_wide else ())]
    supplied += ["participant"] if stand_ins else []
    _require_columns([*found, *supplied], found, header, has_design=design is not None)

    used = [*found.values(), *task_columns.values(), *checks]
    extras = [header.require(name, "keep") for name in as_keys(keep)]
    if not is_wide:
        extras = [name for name in header.names if name not in used]
    cells = reader.cells([*used, *platform.values(), *extras], max_rows=MAX_ROWS)
    marks = cells[list(platform.values())].set_axis(list(platform), axis="columns")
    if stand_ins:
        found["participant"] = platform[_stand_in_for_participant(marks[stand_ins], is_wide)]
        extras = [name for name in extras if is_wide or name != found["participant"]]

    amounts = [*(found[name] for name in NUMBERS if name in found), *task_columns.values()]
    is_preview = _platforms.previews(marks)
    numbers = _read_amounts(cells[amounts], is_preview, reader)
    table = pd.DataFrame(
        {name: (numbers if name in NUMBERS else cells)[theirs] for name, theirs in found.items()}
    )
    table["participant"] = _people(cells[found["participant"]], marks, is_wide, keep_case)
    if "listing" in table:
        table["listing"] = _ids(cells[found["listing"]], keep_case)
    if is_preview is not None:
        table["preview"] = is_preview
    if checks or "attention_passed" not in table:
        table["attention_passed"] = _passed(cells, checks, found.get("attention_passed"))
    _platforms.warn_of_rejections(marks)

    source = Source(found)
    table = standardize(table, source, {"treatment": treatments or {}, "host_race": races or {}})
    _warn_of_stray_rows(table, numbers[list(task_columns.values()) or [found["bid"]]])
    for name in cells.columns.intersection(extras).difference(list(COLUMNS), sort=False):
        table[name] = _extra(cells[name], reader)
    if is_wide:
        assert design is not None
        if "entry" not in table:
            trials = np.zeros(len(table), dtype=bool) if is_preview is None else is_preview
            table["entry"] = _platforms.number_entries(marks, table["participant"], trials)
        bids = numbers[list(task_columns.values())].set_axis(list(task_columns), axis="columns")
        table = lengthen(table, bids, design)
        source = Source(found, table["listing"].map(task_columns).tolist())
    if design is not None:
        table = _apply_design(table, design, source)
    table = check_responses(table, source)
    order = [*(c for c in COLUMNS if c in table), *(c for c in table if c not in COLUMNS)]
    table.attrs["source"] = reader.path
    return table[order].reset_index(drop=True)


def _stand_in_for_participant(ids: pd.DataFrame, is_wide: bool) -> str:
    """The first of a platform's columns of ids that was filled in."""
    name = next((name for name in ids if not _lacks_id(ids[name]).all()), ids.columns[0])
    if name in _platforms.ROW_IDS and is_wide:
        text = (
            f"Participants are told apart by {show(name)}, so a person's second entry "
            "goes unnoticed. Name a column of worker ids: "
        )
        fix = Parameter("columns", {"participant": "YOURS"})
        warnings.warn(TableWarning(text, fix, "."), stacklevel=3)
    return name


def _lacks_id(cells: pd.Series) -> pd.Series:
    """Blanks, R's NA, and a link's placeholder that the platform never filled in."""
    texts = as_text(cells).str.lower()
    return texts.isin(MISSING) | texts.str.match(r"\$?\{.*\}$")


def _require_columns(
    present: Collection[str], found: Mapping[str, str], header: Header, *, has_design: bool
) -> None:
    # Without bids, the other columns are beside the point.
    for name in ("bid", *REQUIRED):
        if name in present:
            continue
        unused = [theirs for theirs in header.names if theirs not in found.values()]
        yours = Parameter("columns", {name: "YOURS"})
        fix = ["Name yours with ", yours, f". {suggest(name, unused)}"] if unused else ["Add it."]
        if name == "bid":
            fix += [" If there is a column per task, pass ", Parameter("design"), "."]
        elif name == "attention_passed":
            fix += [" Or give each check's right answer: ", Parameter("attention", {"Q1": "Blue"})]
            fix += [". If there were no checks, pass ", Parameter("columns", {name: None}), "."]
        elif name in TASK_FACTS and not has_design:
            fix += [" Or pass ", Parameter("design"), ", which supplies it."]
        raise InputError(f"{header.file} has no column {show(name)}. ", *fix, column=name)


def _read_amounts(
    cells: pd.DataFrame, is_preview: Array | None, reader: TableReader
) -> pd.DataFrame:
    # A preview's bids are a researcher's try-outs, "test" included.
    real = cells if is_preview is None else cells[~is_preview]
    for name in real.select_dtypes(exclude="number"):
        percent = real[name].str.endswith("%")
        Source().refuse(real, percent, name, "is a percentage. Give the amount.")
    return reader.convert(real, numbers=list(real)).reindex(cells.index)


def _people(cells: pd.Series, marks: pd.DataFrame, is_wide: bool, keep_case: bool) -> pd.Series:
    """Participants' ids. In a wide file, someone who left before typing theirs is still a row."""
    blank = _lacks_id(cells)
    if is_wide and blank.any():
        row_ids = (marks[name] for name in _platforms.ROW_IDS if name in marks)
        cells = cells.astype(TEXT).mask(blank, next(row_ids, "row " + cells.index.astype(TEXT)))
        warnings.warn(
            f"Column {show(cells.name)} has no id in {blank.sum():,} row(s), first in row "
            f"{blank.idxmax()}. Each is taken to be a different person.",
            TableWarning,
            stacklevel=3,
        )
    return _ids(cells, keep_case)


def _ids(cells: pd.Series, keep_case: bool) -> pd.Series:
    """Ids as whole numbers where they all are, and otherwise as text: 007 is not 7."""
    if pd.api.types.is_numeric_dtype(cells):
        return cells
    ids = tidy_labels(cells, keep_case=keep_case)
    # Without the brackets, pandas 2.2 anchors only the last alternative.
    are_numbers = ids.str.fullmatch(r"(?:0|[1-9]\d{0,17})").all()
    return ids.astype(np.int64) if are_numbers else ids


def _passed(cells: pd.DataFrame, checks: Mapping[str, Any], verdicts: str | None) -> pd.Series:
    passed = pd.Series(True, cells.index)
    if verdicts is not None:
        passed = parse_flags(cells[verdicts]).fillna(True).astype(bool)
    for name, right in checks.items():
        answers = [answer for answer in cells[name].dropna().unique() if answer != ""]
        accepted = _same_answers(answers, right)
        if not accepted:
            raise ValueError(
                f"attention: nobody answered {show(right)} in column {show(name)}. "
                + (suggest(right, answers) if answers else "It is blank throughout.")
            )
        passed &= cells[name].isin(accepted)
    return passed


def _same_answers(answers: list[Any], right: Any) -> list[Any]:
    """The spellings of the right answer. In a column of truth values, TRUE is also yes and 1."""
    with contextlib.suppress(ValueError):
        *truths, wanted = parse_flags(pd.Series([*answers, right], dtype=object)).astype(bool)
        return [answer for answer, truth in zip(answers, truths, strict=True) if truth == wanted]
    return [answer for answer in answers if normalize_label(answer) == normalize_label(right)]


def _warn_of_stray_rows(table: pd.DataFrame, bids: pd.DataFrame) -> None:
    """A footnote or a row of units looks like someone who left at once."""
    has_sign_of_life = table.filter(["treatment", "finished"]).notna().any(axis=1)
    stray = table.index[~has_sign_of_life & bids.isna().all(axis=1)]
    if len(stray):
        warnings.warn(
            f"{len(stray):,} row(s) have neither a treatment nor a bid, first row {stray[0]}. They "
            "count as unfinished entries; remove any that are notes and not people.",
            TableWarning,
            stacklevel=3,
        )


def _extra(cells: pd.Series, reader: TableReader) -> pd.Series:
    """A column that the analysis does not use: numbers where that is clear, otherwise text."""
    with contextlib.suppress(ValueError):
        return reader.convert(cells.to_frame()).iloc[:, 0]
    return tidy_labels(cells, keep_case=True)


def _apply_design(table: pd.DataFrame, design: StudyDesign, source: Source) -> pd.DataFrame:
    """Fill in what the design says of each task, and refuse a file that says otherwise."""
    ids = design.tasks.index
    find = label_finder(list(ids))
    names = {own: find(str(own)) for own in table["listing"].dropna().unique()}
    listings = table["listing"].map(names).astype(TEXT)
    source.refuse(
        table,
        table["listing"].notna() & listings.isna(),
        "listing",
        lambda position: f"is not in the design. {suggest(table['listing'].iloc[position], ids)}",
    )
    facts = design.tasks.reindex(listings).set_axis(table.index)
    advice = pd.concat({treatment: design.advice(treatment) for treatment in TREATMENTS})
    shown = pd.MultiIndex.from_arrays([table["treatment"], listings])
    facts["ai_prediction"] = advice.reindex(shown).to_numpy()
    facts = standardize(facts[list(TASK_FACTS)], Source())
    for name in TASK_FACTS:
        if name in table:
            own, planned = table[name], facts[name]
            is_advice = name == "ai_prediction"
            differs = (own - planned).abs() > _ROUNDED_ADVICE if is_advice else own != planned
            source.refuse(
                table,
                (differs & own.notna() & planned.notna()).fillna(False),
                name,
                lambda position, planned=planned: (
                    f"is not the design's {show(planned.iloc[position])} for "
                    f"{listings.iloc[position]}. Use the design that the study was run with."
                ),
            )
            facts[name] = own.where(own.notna(), planned.array)
    return table.assign(listing=listings.array, **{name: facts[name].array for name in TASK_FACTS})
