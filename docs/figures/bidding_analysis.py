"""Remakes the bidding analysis' pictures and sample: python docs/figures/bidding_analysis.py."""

from pathlib import Path

from fairkit.plotting import DisparityDisplay, PowerDisplay
from fairkit.studies.bidding import StudyDesign, analyze, power_analysis, simulate_responses

ROOT = Path(__file__).resolve().parents[2]
IMAGES = ROOT / "docs" / "images"
DESIGN = StudyDesign.builtin()


def sample():
    responses = simulate_responses(
        DESIGN, n_participants=40, inattention=0.1, dropout=0.05, random_state=0
    )
    responses.to_csv(ROOT / "datasets" / "bidding_responses.csv", index=False)


def disparity():
    display = DisparityDisplay.from_analysis(analyze(simulate_responses(DESIGN, random_state=0)))
    display.figure_.savefig(IMAGES / "bidding-disparity.png", dpi=90)


def power():
    display = PowerDisplay.from_result(power_analysis(DESIGN, random_state=0, verbose=True))
    display.figure_.savefig(IMAGES / "bidding-power.png", dpi=80)


if __name__ == "__main__":
    sample()
    disparity()
    power()
