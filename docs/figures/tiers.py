"""Draws docs/images/tiers.png from the first example of the guide to several decisions."""

import re
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from sklearn.base import clone

DOCS = Path(__file__).resolve().parents[1]
COLOURS = {"approve": "#0072b2", "review": "#e69f00", "decline": "#bbbbbb"}

guide = (DOCS / "guides" / "several-decisions.md").read_text("utf-8")
example = {}
exec(re.search(r"```python\n(.*?)```", guide, re.S)[1], example)
fair, X_test = example["fair"], example["X_test"]
free = clone(fair).set_params(tolerance=1).fit(example["X_train"], example["y_train"])

figure = Figure(figsize=(7, 3.2), layout="constrained")
groups = X_test["protected"].map({1: "Protected", 0: "Other"})
rules = {"No constraint": free, "Parity within 0.02": fair}
for ax, (title, rule) in zip(figure.subplots(2, sharex=True), rules.items(), strict=True):
    shares = pd.crosstab(groups, rule.predict(X_test), normalize="index")[list(COLOURS)]
    shares.plot.barh(stacked=True, color=COLOURS, width=0.8, legend=False, ax=ax)
    for bars, ink in zip(ax.containers, ("white", "black", "black"), strict=True):
        ax.bar_label(bars, fmt="{:.0%}", label_type="center", color=ink)
    ax.set_title(title, loc="left")
    ax.set(ylabel="", xlim=(0, 1), xlabel="Share of the group's simulated test applications")
    ax.xaxis.set_major_formatter(PercentFormatter(1))
figure.legend(*ax.get_legend_handles_labels(), loc="outside upper right", ncols=3, frameon=False)
figure.savefig(DOCS / "images" / "tiers.png", dpi=130)
