"""A design's prices, models and first tasks as text."""

from typing import Any

from fairkit._core.text import text_table

_GAP = {
    "matching": ("Matching", "{}"),
    "n_black": ("Black", "{:,}"),
    "n_white": ("White", "{:,}"),
    "n_strata": ("Strata", "{:,}"),
    "mean_black": ("Mean Black", "{:.2f}"),
    "mean_white": ("Mean White", "{:.2f}"),
    "gap": ("Gap", "{:+.2f}"),
    "weighted_gap": ("Weighted gap", "{:+.2f}"),
    "p": ("Mann-Whitney p", "{:.2g}"),
}
_MODELS = {
    "model": ("Model", "{}"),
    "tolerance": ("Tolerance", "{:g}"),
    "train_gap": ("Train gap", "{:.3f}"),
    "test_gap": ("Test gap", "{:.3f}"),
    "test_rmse": ("Test RMSE", "{:.2f}"),
    "test_r2": ("Test R²", "{:.2f}"),
    "prediction_sd": ("SD of advice", "{:.2f}"),
    "race_weight": ("Black host adds", "{:+.2f}"),
}
_TASKS = {
    "listing": ("Listing", "{}"),
    "host_race": ("Host", "{}"),
    "counterfactual": ("Pair", "{}"),
    "budget": ("Budget", "{:g}"),
    "asking_price": ("Asking price", "{:.2f}"),
    "likely_bid": ("Likely bid", "{:.2f}"),
    "low_bias": ("Low-bias advice", "{:.2f}"),
    "high_bias": ("High-bias advice", "{:.2f}"),
}


def summarize(design: Any) -> str:
    """The tables of a `StudyDesign`."""
    counts = ", ".join(f"{name} {n:,}" for name, n in design.counts.items() if n)
    parts = [f"{'Simulated listings' if design.simulated else 'Listings'}: {counts}."]
    first = design.tasks[design.tasks["phase"] == 1]
    first = first.assign(counterfactual=first["counterfactual"].map({True: "yes", False: "no"}))
    for title, table, columns in (
        ("Prices by host race", design.price_gap, _GAP),
        ("Models", design.models, _MODELS),
        ("Tasks of phase 1", first, _TASKS),
    ):
        rows = table.reset_index()
        cells = {label: rows[name].map(form.format) for name, (label, form) in columns.items()}
        parts.append(text_table(rows[[]].assign(**cells), title=title))
    return "\n\n".join(parts) + (
        "\n\nThe tolerance bounds a random mixture of models. Participants see its mean, whose "
        "measured gap is the one to report."
    )
