"""Remakes the review market's pictures: python docs/figures/market.py."""

from pathlib import Path

from fairkit.plotting import MarketDisplay
from fairkit.simulation import ReviewMarket

IMAGES = Path(__file__).resolve().parents[1] / "images"


def exact():
    display = MarketDisplay.from_market(ReviewMarket())
    display.figure_.savefig(IMAGES / "market-exact.png", dpi=90)


def policies():
    display = MarketDisplay.from_comparison(ReviewMarket().compare(random_state=0))
    display.figure_.savefig(IMAGES / "market-policies.png", dpi=90)


if __name__ == "__main__":
    exact()
    policies()
