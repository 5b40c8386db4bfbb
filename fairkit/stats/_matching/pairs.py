"""The closest treated and control rows within each matched stratum."""

from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from fairkit._core.checks import show
from fairkit._core.frames import Names, level_codes, numbers
from fairkit._core.typing import Array, Features
from fairkit.stats._matching.coarsened import is_numeric, read_matching


def closest_pairs(
    data: Features,
    matches: pd.DataFrame,
    *,
    treatment: Hashable = None,
    covariates: Names = None,
    treated: Any = None,
    replace: bool = False,
) -> pd.DataFrame:
    r"""Pair treated and control rows of the same stratum, the closest first.

    The distance is Euclidean, over numeric covariates divided by their SD in `data`. The closest
    pair is taken, then the closest of the rows that remain, and so on.

    Read more in the :doc:`guide </guides/matching>`.

    Parameters
    ----------
    data, matches, treatment, treated
        The matched table, its matches and, if those do not remember it, which rows are treated.
    covariates : column name or list of names, optional
        What the distance is measured on. By default, the covariates that were matched on.
    replace : bool, default False
        Give every matched treated row its nearest control, even one that is already paired.

    Returns
    -------
    DataFrame
        A row per pair, by rising distance: ``treated`` and ``control`` (labels of the index of
        `data`), ``subclass`` and ``distance``. Of identical rows, the earlier is paired first.

    Notes
    -----
    This is greedy nearest-neighbour matching on :math:`\sqrt{\sum_j (x_j - x'_j)^2 / s_j^2}`.

    Examples
    --------
    >>> import pandas as pd
    >>> from fairkit.stats import closest_pairs, coarsened_exact_matching
    >>> homes = pd.DataFrame({"treated": [1, 0, 0, 1, 0, 1], "beds": [1, 1, 2, 3, 4, 6]})
    >>> matches = coarsened_exact_matching(homes, treatment="treated", bins={"beds": [3, 5]})
    >>> closest_pairs(homes, matches).round(2)
       treated  control  subclass  distance
    0        0        1         1      0.00
    1        3        4         2      0.52
    """
    table, is_treated, names = read_matching(data, matches, treatment, covariates, treated)
    strata = matches.groupby("subclass").indices
    points = _standardised(table, names, matches["subclass"])
    pair_up = _nearest_controls if replace else _closest_first
    pairs: list[tuple[int, int]] = []
    for rows in strata.values():
        treated_rows, control_rows = rows[is_treated[rows]], rows[~is_treated[rows]]
        if len(treated_rows) and len(control_rows):
            pairs.extend(pair_up(points, treated_rows, control_rows))
    first, second = np.array(pairs, dtype=int).reshape(-1, 2).T
    result = pd.DataFrame(
        {
            "treated": table.index[first].to_flat_index(),
            "control": table.index[second].to_flat_index(),
            "subclass": matches["subclass"].iloc[first].to_numpy(dtype=int),
            "distance": np.linalg.norm(points[first] - points[second], axis=1),
        }
    )
    return result.sort_values(["distance", "subclass"], ignore_index=True)


def _standardised(table: pd.DataFrame, names: list[Any], subclass: pd.Series) -> Array:
    columns = []
    for name in names:
        if is_numeric(table, name):
            values = numbers(table, name, "covariates")
            columns.append(values / (values.std(ddof=1) if np.ptp(values) else 1))
            continue
        codes = pd.Series(level_codes(table, name, "covariates")[0])
        if (codes.groupby(subclass.array).nunique() > 1).any():
            raise ValueError(
                f"covariates column {show(name)} is not numeric, so it has no distance. "
                "Match on it with exact, or leave it out."
            )
    return np.column_stack(columns or [np.zeros(len(table))])


class _Unpaired:
    """One side's unpaired rows. Identical rows share a point in a tree that is pruned lazily."""

    def __init__(self, points: Array, rows: Array) -> None:
        rows_at: dict[bytes, list[int]] = {}
        for row in rows[::-1].tolist():
            rows_at.setdefault(points[row].tobytes(), []).append(row)
        # Sorted, so that row order does not decide between equally distant points.
        self.rows_at = [rows_at[key] for key in sorted(rows_at)]
        self.points = points[[same[0] for same in self.rows_at]]
        self.n_rows = len(rows)
        self._rebuild_tree(list(range(len(self.rows_at))))

    def nearest(self, point: Array) -> tuple[float, int]:
        """The distance to the nearest point that still has rows, and its number."""
        if self.n_skipped > len(self.in_tree):
            self._rebuild_tree([i for i in self.in_tree if self.rows_at[i]])
        k = 4
        while True:
            distances, found = self.tree.query(point, k)
            for distance, position in zip(distances.tolist(), found.tolist(), strict=True):
                if self.rows_at[self.in_tree[position]]:
                    return distance, self.in_tree[position]
            self.n_skipped += k
            k *= 4

    def take(self, number: int) -> int:
        self.n_rows -= 1
        return self.rows_at[number].pop()

    def _rebuild_tree(self, numbers: list[int]) -> None:
        self.in_tree, self.n_skipped = numbers, 0
        self.tree = KDTree(self.points[numbers], balanced_tree=False)


def _nearest_controls(points: Array, treated: Array, controls: Array) -> Iterator[tuple[int, int]]:
    unpaired = _Unpaired(points, controls)
    for row, number in zip(treated, unpaired.tree.query(points[treated])[1], strict=True):
        yield row, unpaired.rows_at[number][-1]


def _closest_first(points: Array, treated: Array, controls: Array) -> Iterator[tuple[int, int]]:
    """Follow nearest neighbours from side to side until two points choose each other.

    Such pairs are exactly those that closest-first pairing makes, and finding them takes a few
    searches per row instead of a table of all distances.
    """
    sides = _Unpaired(points, treated), _Unpaired(points, controls)
    for start, rows in enumerate(sides[0].rows_at):
        # Treated points are at even places, and each point has the distance that led to it.
        chain = [(np.inf, start)]
        while rows and sides[1].n_rows:
            chain = chain or [(np.inf, start)]
            side = (len(chain) - 1) % 2
            step, number = chain[-1]
            distance, neighbour = sides[1 - side].nearest(sides[side].points[number])
            if distance < step:
                chain.append((distance, neighbour))
                continue
            pair = chain.pop()[1], chain.pop()[1]
            first, second = pair if side == 0 else pair[::-1]
            while sides[0].rows_at[first] and sides[1].rows_at[second]:
                yield sides[0].take(first), sides[1].take(second)
