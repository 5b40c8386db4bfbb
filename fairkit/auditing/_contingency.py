"""The table of counts by group, outcome, decision and segment, from which an audit is computed.

Which spellings are one label is known only when all rows have been seen. So the source counts rows
by what their cells say, and the labels are tidied and checked here, on the counts.
"""

import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
from scipy.stats import chi2_contingency

from fairkit._core.checks import listing, show
from fairkit._core.exceptions import FairnessWarning, InputError, Parameter, TableWarning
from fairkit._core.typing import Array
from fairkit._io.labels import as_text, normalize_label, tidy_labels
from fairkit._io.numbers import NumberColumn
from fairkit.auditing._settings import distinct
from fairkit.auditing._sources import Expressions, Source
from fairkit.auditing._validation import number_checks, refuse_first

# Such as #N/A, #REF! and #DIV/0!.
_SPREADSHEET_ERROR = re.compile(r"#(N/[AD]|NV|[A-Z/0_]+[!?])")
_NOT_A_GROUP = re.compile(
    r"unknown|missing|refused|undisclosed|unspecified|noanswer|noresponse|declined"
    r"|not(stated|answered|specified|disclosed|reported|provided|known|recorded)"
    r"|(declined?to|prefernotto)(say|state|answer|disclose|identify|selfidentify)"
)
# Beyond this difference in the share of blank outcomes, leaving them out distorts the rates.
_UNEVEN_BLANKS = 0.2


@dataclass(frozen=True)
class Cells:
    """Rows of a contingency table: their `labels`, with NA where unknown, and their `sums`.

    The sums are ``lines`` (rows of the table), ``rows`` (the people that those stand for),
    ``weight``, ``weight_squared``, and whatever else was asked for.
    """

    labels: pd.DataFrame
    sums: pd.DataFrame

    def __len__(self) -> int:
        return len(self.sums)

    def subset(self, kept: Array) -> "Cells":
        """Some of the cells."""
        return Cells(self.labels[kept], self.sums[kept])


class ContingencyTable:
    """A table after its first pass. `cells` are its counts, and `count` makes finer ones.

    What the user should know is added to `notes`.
    """

    def __init__(self, source: Source, notes: list[Warning]) -> None:
        self.source, self.settings, self._notes = source, source.settings, notes
        settings = self.settings
        flags = {
            f"blank{i}": source.number(name).is_null()
            for i, name in enumerate(settings.required_numbers)
        }
        self._flags = dict(zip(settings.required_numbers, flags, strict=True))
        checks = number_checks(source)
        if checks:
            flags["invalid"] = nw.any_horizontal(
                (check.is_wrong for check in checks), ignore_nulls=True
            )
        ranges, sums = {} if source.row is None else {"row": source.row}, self.cost_sums()
        if settings.numeric is not None:
            ranges["number"] = sums["number_sum"] = source.number(settings.numeric)
        if settings.weight is not None:
            weight = source.number(settings.weight)
            sums["weight_fractions"] = (weight - weight.round(0)).abs()
        raw = self._aggregate(settings.labels, flags, sums, ranges)
        if raw.empty:
            raise InputError("The table has no rows.")
        self._tidied = {name: self._tidy(raw, name) for name in settings.labels}
        source.check_size(len(raw))
        if checks and raw["invalid"].any():
            refuse_first(source, checks)

        if "row_min" in raw:
            raw = raw.sort_values("row_min", ignore_index=True)
        cells = Cells(self._labels(raw, settings.labels), raw)
        self._incomplete: list[Hashable] = []
        self.cells = cells.subset(self._complete(cells))
        if settings.weight is not None:
            self._check_weights()

    def count(
        self,
        labels: Sequence[Hashable],
        keys: Expressions,
        sums: Expressions | None = None,
        ranges: Expressions | None = None,
        where: nw.Expr | None = None,
    ) -> Cells:
        """Another pass over the audited rows. The arguments are those of `Source.aggregate`."""
        conditions = [] if where is None else [where]
        conditions += [
            ~self.source.number(n).is_null() for n in self._incomplete if n in self._flags
        ]
        where = nw.all_horizontal(conditions, ignore_nulls=False) if conditions else None
        required = [name for name in self._incomplete if name in self.settings.labels]
        labels = distinct(*labels, *required)
        raw = self._aggregate(labels, keys, sums or {}, ranges or {}, where)
        cells = Cells(self._labels(raw, labels), raw)
        kept = cells.labels[required].notna().all(axis="columns").to_numpy()
        if "unknown" in raw and self.settings.drop_missing:
            kept = kept & ~raw["unknown"].to_numpy(bool)
        return cells.subset(kept)

    def weighted(self, values: nw.Expr, power: int = 1) -> nw.Expr:
        """`values` times the row's count, and its weight to a power."""
        for name in [self.settings.count, *[self.settings.weight] * power]:
            if name is not None:
                values = values * self.source.number(name)
        return values

    def moments(self, name: str, values: nw.Expr) -> dict[str, nw.Expr]:
        """The sums w·x, w²·x and w²·x², which give a weighted mean and its standard error."""
        return {
            name: self.weighted(values),
            f"{name}_by_weight": self.weighted(values, 2),
            f"{name}_squared": self.weighted(values * values, 2),
        }

    def cost_sums(self) -> dict[str, nw.Expr]:
        """The `moments` of the columns of costs."""
        sums: dict[str, nw.Expr] = {}
        for name, column in self.settings.cost_columns.items():
            sums |= self.moments(name, self.source.number(column))
        return sums

    @property
    def centre(self) -> float:
        """About the mean score or amount. Squares of the distances from it lose no digits."""
        return float(self.cells.sums["number_sum"].sum() / self.cells.sums["lines"].sum())

    def first_row(self, cells: Cells, among: Array) -> str:
        """Where the first of some cells' rows is, as in "row 7"; empty if rows have no order."""
        if "row_min" not in cells.sums:
            return ""
        return f"row {self.source.row_name(int(cells.sums['row_min'][among].min()))}"

    def _aggregate(
        self,
        labels: Sequence[Hashable],
        keys: Expressions,
        sums: Expressions,
        ranges: Expressions,
        where: nw.Expr | None = None,
    ) -> pd.DataFrame:
        settings, number, sums = self.settings, self.source.number, dict(sums)
        if settings.group_probabilities:
            blanks = (number(name).is_null() for name in settings.group_probabilities)
            keys = {**keys, "unknown": nw.all_horizontal(blanks, ignore_nulls=True)}
        if settings.count is not None:
            sums["rows"] = number(settings.count)
        if settings.weight is not None:
            sums["weight"] = self.weighted(number(settings.weight), 0)
            sums["weight_squared"] = self.weighted(number(settings.weight), 1)
        raw = self.source.aggregate(labels, keys, sums, ranges, where)
        raw = raw.astype(dict.fromkeys(sums, float)).copy()  # in one block, for many sums
        rows = raw.get("rows", raw["lines"]).fillna(0).astype(float)
        weights = {name: raw.get(name, rows) for name in ("weight", "weight_squared")}
        return raw.assign(rows=rows, **weights)

    def _decode(self, raw: pd.DataFrame, name: Hashable) -> tuple[Array, list[Any]]:
        positions, keys = pd.factorize(raw[self.source.label_key(name)], use_na_sentinel=False)
        return positions, self.source.decode(name, keys)

    def _labels(self, raw: pd.DataFrame, names: Sequence[Hashable]) -> pd.DataFrame:
        columns = {}
        for name in names:
            positions, spellings = self._decode(raw, name)
            places, labels = self._tidied[name]
            if not places.keys() >= set(spellings):
                raise InputError(f"Column {show(name)} changed while the audit was reading it.")
            columns[name] = labels.take(np.array([places[s] for s in spellings], int)[positions])
        return pd.DataFrame(columns, raw.index)

    def _tidy(self, raw: pd.DataFrame, name: Hashable) -> tuple[dict[Any, int], Any]:
        """Each spelling's position, and the labels at those positions."""
        positions, spellings = self._decode(raw, name)
        self.source.check_variety(name, spellings)
        sizes = np.bincount(positions, raw["rows"].clip(0, 2**53))
        texts = [str(spelling).strip() for spelling in spellings]
        is_blank = np.array([bool(_SPREADSHEET_ERROR.fullmatch(text)) for text in texts])
        if name in self.settings.sensitive:
            is_blank |= [bool(_NOT_A_GROUP.fullmatch(normalize_label(text))) for text in texts]
        if is_blank.any():
            found = listing(sorted(np.array(texts)[is_blank]))
            self._notes.append(TableWarning(f"Column {show(name)}: {found} read as unknown."))
        cells = pd.Series(spellings, dtype=object, name=name).mask(is_blank, "")
        places = {spelling: position for position, spelling in enumerate(spellings)}
        return places, self._one_spelling(cells, sizes)

    def _one_spelling(self, cells: pd.Series, sizes: Array) -> Any:
        """Labels in one spelling; as numbers if all are, so that 2 comes before 10."""
        source, filled = self.source, cells.mask(cells == "")
        if cells.name in source.orders:
            return pd.Categorical(filled, source.orders[cells.name], ordered=True)
        if not any(isinstance(cell, str) for cell in filled):
            return filled.convert_dtypes().array
        cells = as_text(cells)
        column = NumberColumn(cells)
        # 2024.10 is a month, and not the number 2024.1.
        plain = r"\d*" if cells.name == self.settings.by else r"(?:\D*|[+-]?[\d.]+)"
        is_numeric = column.is_numeric and not column.is_code and cells.str.fullmatch(plain).all()
        if source.path is not None and is_numeric:
            return column.values(None, hints=".").convert_dtypes().array
        return tidy_labels(
            cells, keep_case=source.keep_case, counts=sizes, warn=self._notes.append
        ).array

    def _complete(self, cells: Cells) -> Array:
        """A blank group is an unknown one. Any other blank is an error, unless such rows may go."""
        settings, lines = self.settings, cells.sums["lines"].to_numpy()
        blanks = {name: labels.isna().to_numpy() for name, labels in cells.labels.items()}
        for name, flag in self._flags.items():
            blanks[name] = blanks.get(name, False) | cells.sums[flag].to_numpy(bool)
        for name in settings.group_probabilities[:1]:
            blanks[name] = cells.sums["unknown"].to_numpy(bool)
        if settings.target is not None and blanks[settings.target].any():
            self._check_outcomes(cells, blanks[settings.target])
        incomplete = np.zeros(len(cells), dtype=bool)
        for name, is_blank in blanks.items():
            is_group = name in (*settings.sensitive, *settings.group_probabilities)
            if is_blank.all() or (is_blank.any() and not (settings.drop_missing or is_group)):
                first = self.first_row(cells, is_blank)
                text = (
                    f"Column {show(name)} has a missing value in {lines[is_blank].sum():,} of "
                    f"{lines.sum():,} rows{first and ', first in '}{first}. Fill them in"
                )
                if is_blank.all():
                    raise InputError(f"{text}.")
                fix = (", or leave those rows out with ", Parameter("drop_missing", True), ".")
                raise InputError(text, *fix)
            if is_blank.any() and settings.drop_missing:
                incomplete |= is_blank
                self._incomplete.append(name)
        if incomplete.all():
            raise InputError(
                "Every row has a missing value in a column that is used; fill them in."
            )
        if self._incomplete:
            self._notes.append(
                TableWarning(
                    f"Left out {lines[incomplete].sum():,} of {lines.sum():,} rows, which have a "
                    f"missing value in {listing(self._incomplete)}."
                )
            )
        return ~incomplete

    def _check_outcomes(self, cells: Cells, is_blank: Array) -> None:
        """Rows that lack an outcome because they were refused cannot be left out."""
        settings, rows = self.settings, cells.sums["rows"].to_numpy()
        fix = "Leave out ", Parameter("target"), " to audit the decisions alone."
        harm = "leaving those rows out would make the selection rates wrong. "
        if settings.decision is None:
            if settings.drop_missing and rows[is_blank].sum() > _UNEVEN_BLANKS * rows.sum():
                text = f"If {settings.target} is known only for people who were selected, {harm}"
                self._notes.append(TableWarning(text, *fix))
            return
        table = pd.DataFrame({"blank": rows * is_blank, "known": rows * ~is_blank})
        table = table.groupby(cells.labels[settings.decision].array, observed=True).sum()
        shares = table["blank"] / table.sum(axis="columns")
        if shares.max() - shares.min() > _UNEVEN_BLANKS and chi2_contingency(table).pvalue < 0.001:
            raise InputError(
                f"Column {show(settings.target)} is blank in {shares.max():.0%} of the rows where "
                f"{settings.decision} is {show(shares.idxmax())}, but in {shares.min():.0%} where "
                f"it is {show(shares.idxmin())}, so {harm}",
                *fix,
            )

    def _check_weights(self) -> None:
        """Counts that are taken for weights make every gap look like chance."""
        settings, sums = self.settings, self.cells.sums
        name = show(settings.weight)
        if not sums["weight"].any():
            raise InputError(f"Column {name} is zero in all rows; give some weight.")
        are_whole = not sums["weight_fractions"].any()
        if (
            settings.count is not None
            or not are_whole
            or sums["weight"].sum() <= sums["rows"].sum()
        ):
            return
        question = (
            f"The weights in {name} are whole numbers. Do they say how many people a row stands "
            "for? Then give them as ",
            Parameter("count", settings.weight),
            ". As weights they add no precision",
        )
        # A table of counts has few rows in each cell, or one for each job or month in all of them.
        is_table = sums["lines"].max() < settings.min_group_size or sums["lines"].nunique() == 1
        if is_table and settings.min_group_size > 1:
            confirm = Parameter("min_group_size", 1)
            raise InputError(*question, "; if that is meant, add ", confirm, ".")
        self._notes.append(
            FairnessWarning(*question, ", which is right for a survey.", kind="weights")
        )
