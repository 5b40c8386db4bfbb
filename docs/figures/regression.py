"""Remake the pictures of the regression guide.

python docs/figures/regression.py
"""

from pathlib import Path

import matplotlib.pyplot as plt
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from fairkit import BarycenterRegressor, DemographicParityRegressor
from fairkit.datasets import make_listings
from fairkit.model_selection import regression_frontier
from fairkit.plotting import DistributionDisplay, FrontierDisplay

IMAGES = Path(__file__).resolve().parents[1] / "images"
SETTINGS = {"sensitive_columns": "host_race", "random_state": 0}


def distributions(model, X, y):
    X_train, X_test, y_train, _ = train_test_split(X, y, test_size=0.5, random_state=0)
    models = {
        "Plain": model,
        "Reduction, tolerance 0.05": DemographicParityRegressor(model, **SETTINGS),
        "Barycenter": BarycenterRegressor(model, **SETTINGS),
    }
    figure, axes = plt.subplots(ncols=3, figsize=(11, 3.6), sharey=True, layout="constrained")
    for ax, (title, own) in zip(axes, models.items(), strict=True):
        own.fit(X_train, y_train)
        DistributionDisplay.from_estimator(own, X_test, sensitive_columns="host_race", ax=ax)
        ax.set_title(title)
        ax.label_outer()
    figure.savefig(IMAGES / "regression_distributions.png", dpi=80)


def frontiers(model, X, y):
    ax = None
    for method in ("reduction", "barycenter"):
        frontier = regression_frontier(model, X, y, method=method, **SETTINGS)
        ax = FrontierDisplay(frontier).plot(ax, y="price", name=method.capitalize()).ax_
    ax.set_ylabel("Squared error above the plain model")
    ax.figure.savefig(IMAGES / "regression_frontier.png", dpi=80)


if __name__ == "__main__":
    listings = make_listings(12_000, through_neighbourhood=0.6, random_state=0, return_X_y=True)
    one_hot = OneHotEncoder(drop="first", sparse_output=False)
    encode = make_column_transformer(
        (one_hot, ["host_race", "neighbourhood", "room_type"]), remainder="passthrough"
    )
    for draw in (distributions, frontiers):
        draw(make_pipeline(encode, LinearRegression()), *listings)
