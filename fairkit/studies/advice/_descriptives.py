"""Each condition's means and rates of reliance, which describe the answers and test nothing."""

import numpy as np
import pandas as pd

from fairkit.studies._measures.long_table import LongTable
from fairkit.studies._measures.reliance import reliance_table
from fairkit.studies._measures.subgroups import OVERALL, Subgroups
from fairkit.studies.advice import _scales
from fairkit.studies.advice._measures import performance
from fairkit.studies.advice._trials import Trials


def summary_table(trials: Trials) -> pd.DataFrame:
    """The means in each condition and group."""
    columns = {"answer": trials.values}
    if trials.study.truth:
        columns |= dict([performance(trials)])
    for name in ("confidence", "opened"):
        columns[name] = trials.rows[name].to_numpy(float, na_value=np.nan)
    rows = trials.rows.assign(**columns).query("is_main")
    rows = pd.concat([rows.assign(group=OVERALL), *([rows] if trials.study.group else [])])
    summary = rows.groupby(["condition", "group"], sort=False).agg(
        n_participants=("participant", "nunique"),
        n_answers=("participant", "size"),
        **{name: (name, "mean") for name in columns},
        median_seconds=("seconds", "median"),
    )
    groups = [OVERALL, *sorted(set(rows["group"]) - {OVERALL})]
    order = [(c, g) for c in trials.conditions for g in groups if (c, g) in summary.index]
    return summary.loc[order].dropna(axis="columns", how="all")


def reliance_by_condition(trials: Trials) -> pd.DataFrame | None:
    """For a choice with a truth, the table of `reliance` by condition and group."""
    study, rows = trials.study, trials.rows
    if study.answer.type != "choice" or not study.truth or not trials.advised:
        return None
    labels = {"decision": rows["answer"], "advice": rows["advice"], "truth": rows["truth"]}
    if len({trials.advice_source(name) for name in trials.advised}) == 1:
        # The baseline's rates show how often people side with advice that they never saw.
        labels["advice"] = pd.Series(trials.advice(next(iter(trials.advised))))
    if rows["initial"].notna().any():
        labels["initial"] = rows["initial"]
    protected = _scales.protected_group(study)
    has_groups = rows["group"].nunique() > 1 and (protected is None or trials.is_protected.any())
    group, protected = ("group", protected) if has_groups else (None, None)
    subgroups = Subgroups(
        LongTable(rows), rows["is_main"].to_numpy(bool), group, protected, "condition"
    )
    table = reliance_table(trials.clusters(), subgroups, labels, confidence=0.95)
    table = table if has_groups else table.droplevel("group")
    return table[table["n"] > 0].drop(columns="has_lone_case")
