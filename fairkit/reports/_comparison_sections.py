"""The tables and figures of a comparison's report, for classification and for regression."""

from typing import Any

import numpy as np
import pandas as pd

from fairkit._core.groups import group_label
from fairkit._core.text import decimals
from fairkit.plotting import ComparisonDisplay, DistributionDisplay, FrontierDisplay
from fairkit.reports.page import Report, new_figure

_MOST_GROUPS_SHOWN = 30
# The title and the format of each measure. "#" stands for the decimals that suit its unit.
_MEASURES = {
    "gap": ("Gap", ".3f"),
    "cost": ("Cost per row", ",.#f"),
    "rmse": ("RMSE", ",.#f"),
    "price": ("Price", "+z,.#f"),
    "rmse_price": ("Price", "+z,.#f"),
    "impact_ratio": ("Impact ratio", ".1%"),
    "selection_rate": ("Selected", ".1%"),
    "r2": ("R²", "z.3f"),
    "signed_gap": ("Signed gap", "+z.3f"),
    "auroc": ("AUROC", ".3f"),
    "auprc": ("AUPRC", ".3f"),
    "balanced_accuracy": ("Balanced accuracy", ".3f"),
    "f1": ("F1", ".3f"),
}
_TERMS = {
    "gap": "A gap of 0 is fair, and the tolerance is the largest gap allowed.",
    "cost": "Costs are in the currency in which they were given.",
    "rmse": "RMSE, the root mean squared error, is in the target's units.",
    "price": "The price is the {price}.",
    "rmse_price": "The price is the {price}.",
    "impact_ratio": "The impact ratio is the lowest group's share of favourable decisions over "
    "the highest's.",
    "selection_rate": "Selected is the share predicted positive.",
    "r2": "R² is the share of the target's variance that is explained.",
}
OF_ALTERNATIVES = ["gap", "cost", "impact_ratio"]


def terms(study: Any, measures: list[str]) -> str:
    """What these measures mean."""
    return " ".join(_TERMS[measure] for measure in measures).format(price=_price(study))


def _price(study: Any) -> str:
    if "cost" in study.summary:
        return "cost per row above the cost-tuned model"
    return f"RMSE above the {study.summary.index[0]} model"


def chosen_label(study: Any) -> str:
    """The label of the method to use."""
    return study.methods.at[study.fair_method, "label"].removeprefix("Fair: ").capitalize()


def _marked(study: Any, labels: pd.Series) -> list[str]:
    return [f"{own} (chosen)" if name == study.fair_method else own for name, own in labels.items()]


def cells(study: Any, measures: list[str], *, intervals: bool = False) -> pd.DataFrame:
    """A row per method, with those of `measures` that the study has."""
    summary, table = study.summary, {"Model": _marked(study, study.methods["label"])}
    for measure in (measure for measure in measures if measure in summary):
        title, style = _column(study, measure)
        table[title] = _means(summary, measure, style, intervals)
    return pd.DataFrame(table)


def alternative_cells(study: Any) -> pd.DataFrame:
    """Every candidate that needs no group, and how it fares against the current model."""
    found = study.alternatives
    verdicts = np.select(
        [found["beats_current"], found["fairer"], found["impact_ratio"].isna()],
        ["beats it", "fairer, costs more", "can favour nobody"],
        "not shown fairer",
    )
    table = {"Candidate": _marked(study, pd.Series(_candidate_labels(study), found.index))}
    for measure in OF_ALTERNATIVES:
        title, style = _column(study, measure)
        table[title] = [_figure(value, style) for value in found[measure]]
    return pd.DataFrame(table | {"Against current": ["", *verdicts[1:]]})


def beaten_by(study: Any) -> str:
    """Which candidates beat the current model, and what that means."""
    winners = study.alternatives["beats_current"].to_numpy()
    meaning = "a gap that is narrower by more than chance, at no higher mean cost"
    if not winners.any():
        return f"No candidate beats the current model, which would take {meaning}."
    fairest = study.alternatives["gap"].where(winners).argmin()
    return (
        f"The current model is beaten by {winners.sum()} of the {len(winners) - 1} candidates, "
        f"which have {meaning}. The fairest of them is “{_candidate_labels(study)[fairest]}”."
    )


def _candidate_labels(study: Any) -> list[str]:
    labels, found = study.methods["label"], study.alternatives
    unsure = ", no guarantee" if study.confidence else ""
    return [
        labels.get(name, f"Group-free rule at {tolerance:g}{unsure}")
        for name, tolerance in found["tolerance"].items()
    ]


def add_splits(report: Report, study: Any) -> None:
    """Each method on each split."""
    figure = new_figure(8.6, 1.2 + 0.45 * len(study.summary))
    ComparisonDisplay(study).plot(figure.subplots(ncols=2), measures=[study.loss, "gap"])
    chosen = " The chosen fair model is orange." if study.fair_method else ""
    report.figure(figure, caption=f"A dot per split, and the mean with its 95% interval.{chosen}")


def add_frontier(report: Report, study: Any) -> None:
    """The price at each tolerance, with the methods beside it."""
    figure = new_figure(8.6, 4.2)
    name = "Cheapest rule at each tolerance" if "cost" in study.summary else "Barycenter"
    frontier = study.frontier.assign(
        **{f"price{end}": study.frontier[study.price_column + end] for end in ("", "_low", "_high")}
    )
    ax = FrontierDisplay(frontier).plot(figure.subplots(), y="price", name=name).ax_
    for position, (method, means) in enumerate(study.summary.iterrows()):
        ax.plot(
            means["gap"],
            means[study.price_column],
            "Ds^vPX<>"[position % 8],
            color="#D55E00" if method == study.fair_method else "#555555",
            label=study.methods.at[method, "label"],
            zorder=3,
        )
    ax.set_ylabel(_price(study).replace("cost per", "Cost per").replace(" above", "\nabove"))
    ax.autoscale(axis="x")
    ax.set_xlim(left=0)
    ax.legend(frameon=False)
    report.heading("The price of each point of fairness")
    report.figure(
        figure,
        caption="The line shows what each tolerance would cost, with 95% intervals"
        + (", without the guarantee" if getattr(study, "confidence", None) else "")
        + ". The marks are the models of the first table.",
    )


def add_decisions_by_group(report: Report, study: Any) -> None:
    """Who gains and loses favourable decisions, and where the cost changes."""
    method, rates = study.fair_method, study.favorable_rates
    changes, style = study.breakdown.xs(method), f"+z,.{_places(study, 'cost')}f"
    columns = {
        "Favourable before": (rates.iloc[:, 0], ".1%"),
        "Favourable after": (rates[method], ".1%"),
        "Change in cost": (changes["total"], style),
        "From false positives": (changes["false_positives"], style),
        "From false negatives": (changes["false_negatives"], style),
    }
    if study.decision_rates is not None:  # no decision is an error in itself
        columns = dict(list(columns.items())[:3])
    note = "Changes in cost are per row of the whole table, so the groups' changes add up."
    _add_groups(report, study, columns, changes["total"].abs(), note)
    if study.decision_rates is not None:
        caption = "The share of each group's test rows that gets each decision."
        report.table(decision_cells(study), caption=caption, n_labels=2)


def decision_cells(study: Any) -> pd.DataFrame:
    """Each group's share of each decision, without the constraint and with the chosen model."""
    rows, rates = [], study.decision_rates
    for method in (study.summary.index[0], study.fair_method):
        label = study.methods.at[method, "label"]
        for group, shares in rates.loc[method].dropna()[:_MOST_GROUPS_SHOWN].iterrows():
            rows.append([label, _group_title(study, group), *(_figure(s, ".1%") for s in shares)])
    groups = group_label(tuple(rates.index.names[1:]))
    return pd.DataFrame(rows, columns=["Model", groups, *map(str, rates.columns)])


def add_predictions_by_group(report: Report, study: Any) -> None:
    """Whose predictions move, and each group's distribution."""
    names, rows = (study.summary.index[0], study.fair_method), study.predictions
    rows = rows[~rows.index.isin(study.small_groups)]
    before, after = (study.breakdown.xs(name) for name in names)
    style = f"z,.{_places(study, 'rmse')}f"
    columns = {
        "Mean prediction before": (before["mean_prediction"], style),
        "Mean prediction after": (after["mean_prediction"], style),
        "Mean target": (before["mean_target"], style),
        "RMSE before": (np.sqrt(before["error"]), style),
        "RMSE after": (np.sqrt(after["error"]), style),
        "Share of rows": (before["share"], ".1%"),
    }
    _add_groups(report, study, columns, before["share"], "Means over all splits.")
    figure = new_figure(8.6, 3.8)
    for ax, name in zip(figure.subplots(ncols=2), names, strict=True):
        DistributionDisplay.from_predictions(
            None, rows[name], sensitive_features=rows.index, sample_weight=rows["weight"], ax=ax
        )
        ax.set_title(study.methods.at[name, "label"])
    limits = [ax.get_xlim() for ax in figure.axes]
    for ax in figure.axes:
        ax.set_xlim(np.min(limits), np.max(limits))
    report.figure(
        figure, caption="The test rows of the first split. Under parity the curves coincide."
    )


def _add_groups(
    report: Report, study: Any, columns: dict[str, Any], sizes: pd.Series, note: str
) -> None:
    table = pd.DataFrame(
        {group_label(tuple(sizes.index.names)): [_group_title(study, name) for name in sizes.index]}
        | {title: [_figure(x, style) for x in own] for title, (own, style) in columns.items()}
    )
    largest = np.sort(np.argsort(-sizes.fillna(0).to_numpy())[:_MOST_GROUPS_SHOWN])
    labels = study.methods["label"]
    report.heading("Who bears the change")
    report.table(
        table.iloc[largest],
        caption=f"Before is “{labels.iloc[0]}”, and after is “{labels[study.fair_method]}”. {note}"
        + (f" The {len(largest)} largest are shown." if len(largest) < len(table) else ""),
    )


def _group_title(study: Any, group: Any) -> str:
    return group_label(group) + (" (small)" if group in study.small_groups else "")


def add_classifier_details(report: Report, study: Any) -> None:
    """The paired tests, and how well each method ranks."""
    results, protected = study.results, study.protected_group
    sides = protected if isinstance(protected, list) else [protected]
    table = cells(study, ["signed_gap"], intervals=True)
    table.insert(
        1, "Change in cost", _means(results, "cost_change", f"+z,.{_places(study, 'cost')}f")
    )
    table.insert(2, "p", ["< 0.001" if p < 0.001 else f"{p:.3f}" for p in results["cost_change_p"]])
    report.table(
        table,
        caption=f"Each model against “{table.at[0, 'Model']}” on the same splits; a small p means "
        "that the change in cost is unlikely to be chance. The signed gap is group "
        f"{', '.join(map(group_label, sides[:_MOST_GROUPS_SHOWN]))} minus the rest"
        + (
            ", on the rate that differs more in each split, so opposite gaps can cancel."
            if study.constraint == "equalized_odds"
            else "; its noise cancels over the splits."
        ),
    )
    report.table(
        cells(study, ["auroc", "auprc", "balanced_accuracy", "f1"], intervals=True),
        caption="Prediction quality, from 0 to 1. AUROC and AUPRC say how well a model ranks the "
        "rows (a rule ranks them by how far they are above their own threshold); balanced accuracy "
        "and F1 say how often its decisions are right.",
    )


def _column(study: Any, measure: str) -> tuple[str, str]:
    title, style = _MEASURES[measure]
    return title, style.replace("#", str(_places(study, measure)))


def _places(study: Any, measure: str) -> int:
    return decimals(
        study.summary[study.loss if measure == study.price_column else measure].abs().max()
    )


def _figure(value: float, style: str) -> str:
    return "undefined" if np.isnan(value) else format(value, style)


def _means(table: pd.DataFrame, measure: str, style: str, intervals: bool = True) -> list[str]:
    """A measure's column as text, with its `_low` and `_high` where they differ."""
    rows = zip(table[measure], table[f"{measure}_low"], table[f"{measure}_high"], strict=True)
    return [
        _figure(mean, style)
        + (f" ({low:{style}} to {high:{style}})" if intervals and low < high else "")
        for mean, low, high in rows
    ]
