"""The two advising models: linear, trained under a parity tolerance, and explained with SHAP."""

import warnings

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.metrics import mean_absolute_error, r2_score, root_mean_squared_error
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from fairkit._core.exceptions import FairnessWarning
from fairkit._core.typing import Array
from fairkit.inprocessing import DemographicParityRegressor
from fairkit.metrics import regression_parity_difference
from fairkit.studies.bidding.design._sample import is_number

# Rarer values share one weight: their own would only repeat their few prices.
_RARE_BELOW = 5
_MOST_WEIGHTS = 100
# Far above what a fit needs, since a design's user has no max_iter to raise.
_MOST_ROUNDS = 3000


class Encoding:
    """Turns displayed features into a linear model's columns, and knows whose each column is."""

    def __init__(self, train: pd.DataFrame) -> None:
        self.features = list(train)
        words = OneHotEncoder(
            min_frequency=_RARE_BELOW,
            max_categories=_MOST_WEIGHTS,
            handle_unknown="infrequent_if_exist",
            sparse_output=False,
        )
        steps = [
            (str(position), StandardScaler() if is_number(train[name]) else words, [name])
            for position, name in enumerate(train)
        ]
        self._transformer = ColumnTransformer(steps).fit(train)
        spans = [self._transformer.output_indices_[step] for step, _, _ in steps]
        self.owners = np.repeat(self.features, [span.stop - span.start for span in spans])

    def transform(self, listings: pd.DataFrame) -> Array:
        """The model's columns for some listings."""
        return np.asarray(self._transformer.transform(listings[self.features]))


class Adviser:
    """The mean of a fair mixture of linear models, which is itself one linear model."""

    def __init__(
        self, encoding: Encoding, train: pd.DataFrame, *, tolerance: float, seed: int
    ) -> None:
        self._encoding, self._tolerance = encoding, tolerance
        X = encoding.transform(train)
        mixture = DemographicParityRegressor(
            tolerance=tolerance, prediction="mean", max_iter=_MOST_ROUNDS, random_state=seed
        )
        with warnings.catch_warnings():
            # A mixture's mean is known to exceed the tolerance; `evaluate` says by how much.
            warnings.simplefilter("ignore", FairnessWarning)
            mixture.fit(X, train["price"], sensitive_features=train["host_race"])
        self._coef, self._intercept = mixture.coef_, mixture.intercept_
        self._center = X.mean(axis=0)
        self.base_value = round(float(self._center @ self._coef + self._intercept), 2)

    def predict(self, listings: pd.DataFrame) -> pd.Series:
        """The predicted asking prices."""
        X = self._encoding.transform(listings)
        return pd.Series(X @ self._coef + self._intercept, index=listings.index)

    def explain(self, listings: pd.DataFrame) -> pd.DataFrame:
        """Exact interventional SHAP values against all training rows, one per displayed feature."""
        # For a linear model they are each coefficient times the distance from the mean row.
        values = self._coef * (self._encoding.transform(listings) - self._center)
        owners, features = self._encoding.owners, self._encoding.features
        summed = {name: values[:, owners == name].sum(axis=1) for name in features}
        return pd.DataFrame(summed, index=listings.index)

    def evaluate(self, train: pd.DataFrame, test: pd.DataFrame) -> dict[str, float]:
        """The model's row in ``StudyDesign.models``."""

        def gap(rows: pd.DataFrame) -> float:
            return regression_parity_difference(
                rows["price"], self.predict(rows), sensitive_features=rows["host_race"]
            )

        predicted = self.predict(test)
        black, white = self.predict(test.iloc[[0, 0]].assign(host_race=["Black", "White"]))
        figures = {
            "tolerance": self._tolerance,
            "base_value": self.base_value,
            "test_rmse": root_mean_squared_error(test["price"], predicted),
            "test_mae": mean_absolute_error(test["price"], predicted),
            "test_r2": r2_score(test["price"], predicted),
            "train_gap": gap(train),
            "test_gap": gap(test),
            "prediction_sd": predicted.std(),
            "race_weight": black - white,
        }
        # Digits past these vary with the linear algebra library.
        return {name: round(float(value), 6) for name, value in figures.items()}


def in_cents(values: pd.DataFrame, totals: pd.Series) -> pd.DataFrame:
    """Round each row to cents so that it adds up to its total; no value moves by a cent or more."""
    exact = 100 * values.to_numpy()
    cents = exact.round()
    short = (100 * totals.to_numpy()).round() - cents.sum(axis=1)
    direction = np.sign(short)[:, np.newaxis]
    # The odd cents go to the values that rounding moved furthest the other way.
    ranks = np.argsort(-direction * (exact - cents), axis=1, kind="stable").argsort(axis=1)
    cents += direction * (ranks < np.abs(short)[:, np.newaxis])
    return pd.DataFrame(cents / 100 + 0.0, index=values.index, columns=values.columns)
