"""Remake the pictures of the lending guide.

python docs/figures/lending.py
"""

from pathlib import Path

from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fairkit import GroupThresholdClassifier
from fairkit.datasets import make_lending
from fairkit.plotting import LendingDisplay
from fairkit.simulation import Firm, LendingEcosystem

IMAGES = Path(__file__).resolve().parents[1] / "images"


def draw(market, name):
    display = LendingDisplay.from_result(market.run(random_state=0))
    display.figure_.savefig(IMAGES / name, dpi=80)


def two_firms():
    firms = [Firm(0.8, 0.9, name="strict"), Firm(0.6, 0.7, name="lenient")]
    draw(LendingEcosystem(firms), "lending_two_firms.png")


def fair_model_with_a_rival():
    fair = GroupThresholdClassifier(
        make_pipeline(StandardScaler(), LogisticRegression()),
        sensitive_columns="protected",
        constraint="equal_opportunity",
        tolerance=0.02,
        fp_cost="loan_amount",
        fn_cost="interest",
        cv=0.5,
        random_state=0,
    ).fit(*make_lending(100_000, random_state=0, return_X_y=True))
    firms = [Firm(estimator=fair, name="ours"), Firm(0.7, 0.9, name="rival")]
    draw(LendingEcosystem(firms, n_individuals=5000, n_applicants=500), "lending_fair_model.png")


if __name__ == "__main__":
    two_firms()
    fair_model_with_a_rival()
