"""Fair regression on Communities and Crime and on Law School, and its growth with the rows.

Needs no peers. The one earlier implementation, the authors' research code, reaches a test error of
0.0367 on the first set-up.
"""

import warnings
from functools import partial

from _harness import DATA, best_time, peak_megabytes, target

# isort: split
import numpy as np
import pandas as pd
from sklearn.linear_model import LinearRegression
from xgboost import XGBRegressor

from fairkit import BarycenterRegressor, DemographicParityRegressor, FairnessWarning
from fairkit.metrics import regression_parity_difference

TOLERANCES = (0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 1)
N_SEEDS = 100

reduction = partial(DemographicParityRegressor, sensitive_columns="white", random_state=0)
barycenter = partial(BarycenterRegressor, sensitive_columns="white", random_state=0)


def crime():
    table = pd.read_csv(DATA / "communities_crime.csv.gz").fillna(0)
    shares = table[["racepctblack", "racePctWhite", "racePctAsian", "racePctHisp"]]
    white = (shares.idxmax(axis=1) == "racePctWhite").rename("white")
    X = pd.concat([table.drop(columns=[*shares, "ViolentCrimesPerPop"]), white], axis=1)
    return even_and_odd(X, table["ViolentCrimesPerPop"])


def law_school():
    table = pd.read_csv(DATA / "law_school.csv.gz").dropna()
    X = table.drop(columns=["ugpa", "race"]).assign(white=table["race"] == 7)
    return even_and_odd(pd.get_dummies(X, drop_first=True), table["ugpa"] / 4)


def even_and_odd(X, y):
    # One block of floats, on which the plain regressor is at its fastest.
    X = pd.DataFrame(X.to_numpy(float), columns=X.columns)
    return (X[::2], y.to_numpy()[::2]), (X[1::2], y.to_numpy()[1::2])


def measure(model, train, test):
    """Fit, and give the error and the gap of predictions clipped to [0, 1], on both parts."""
    figures = {"seconds": best_time(partial(model.fit, *train), 1)}
    for part, (X, y) in (("train", train), ("test", test)):
        predicted = model.predict(X).clip(0, 1)
        figures[f"{part} error"] = np.mean((predicted - y) ** 2)
        figures[f"{part} gap"] = regression_parity_difference(
            y, predicted, sensitive_features=X["white"]
        )
    return figures


def show(title, models, data):
    table = pd.DataFrame({name: measure(model, *data) for name, model in models.items()}).T
    print(f"\n{title}\n{table.to_string(float_format='{:.4f}'.format)}", flush=True)
    return table


def compare_methods(title, data):
    learners = {
        "least squares": LinearRegression,
        "XGBoost": partial(XGBRegressor, n_estimators=50, max_depth=3, learning_rate=0.1, n_jobs=1),
    }
    models = {}
    for name, make in learners.items():
        models[name] = make()
        models[f"{name}, reduction"] = reduction(make())
        models[f"{name}, barycenter"] = barycenter(make())
    return show(f"{title}, tolerance 0.05", models, data)


def on_crime():
    data = train, _ = crime()
    fair = compare_methods("Communities and Crime", data).loc["least squares, reduction"]
    target("Train gap of the drawn predictions", fair["train gap"], at_most=0.08)
    target("Test error", fair["test error"], at_most=0.0367)
    plain = best_time(partial(LinearRegression().fit, *train), 20)
    ours = best_time(partial(reduction().fit, *train))
    target("Fit time over one LinearRegression fit", ours / plain, at_most=100)

    seeds = pd.DataFrame(measure(reduction(random_state=seed), *data) for seed in range(N_SEEDS))
    gaps = seeds["train gap"]
    print(
        f"       over {N_SEEDS} seeds: train gap {gaps.min():.3f} to {gaps.max():.3f}, "
        f"median {gaps.median():.3f}, {(gaps > 0.08).sum()} above 0.08; test error at most "
        f"{seeds['test error'].max():.4f}"
    )
    sweep = show("By tolerance", {t: reduction(tolerance=t) for t in TOLERANCES}, data)
    rises = (sweep[["train error", "test error"]].diff() > 0).sum().sum()
    target("Steps at which a looser tolerance raises the error", rises, at_most=0)


def simulated(n_rows):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(n_rows, 10))).add_prefix("x")
    X["white"] = rng.integers(2, size=n_rows).astype(float)
    X["x0"] += 1.5 * X["white"]
    return X, 100 * np.exp(0.3 * (X["x0"] + 0.5 * X["x1"] + rng.normal(size=n_rows)))


def growth():
    print("\nSimulated prices, 11 features")
    for name, model in (("reduction", reduction()), ("barycenter", barycenter(LinearRegression()))):
        used = []
        for n_rows in (10**4, 10**5, 10**6):
            fit = partial(model.fit, *simulated(n_rows))
            used.append((best_time(fit, 2), peak_megabytes(fit)))
            print(f"       {name}, {n_rows:,} rows: {used[-1][0]:.2f} s, {used[-1][1]:.0f} MB")
        time_ratio, memory_ratio = (np.array(used[1:]) / used[:-1]).max(axis=0)
        # Sorting, and outgrowing the processor's cache, add a little to the factor of 10.
        target(f"{name}, most time for 10 times the rows, ratio", time_ratio, at_most=15)
        target(f"{name}, most memory for 10 times the rows, ratio", memory_ratio, at_most=11)


if __name__ == "__main__":
    # These tables are too small to show the tightest tolerances; the gaps are printed.
    warnings.simplefilter("ignore", FairnessWarning)
    on_crime()
    compare_methods("Law School", law_school())
    growth()
