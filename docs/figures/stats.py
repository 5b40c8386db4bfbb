"""Remake the simulated sample table of the ANOVA guide, and its picture.

python docs/figures/stats.py
"""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from fairkit.plotting import InteractionDisplay

ROOT = Path(__file__).resolve().parents[2]
SAMPLE = ROOT / "datasets" / "advice_trust.csv"


def sample_table():
    """The model is written out in datasets/advice_trust.md."""
    rng = np.random.default_rng(0)
    person, session = np.indices((48, 3)).reshape(2, -1)
    explained, biased = person % 2, person // 2 % 2
    trust = 55 + 6 * explained - 7 * biased * session
    trust = trust + rng.normal(0, 7, 48)[person] + 4 * rng.standard_t(5, len(person))
    sessions_attended = rng.choice([1, 2, 3], size=48, p=[0.05, 0.1, 0.85])
    table = pd.DataFrame(
        {
            "participant": [f"P{number + 1:02}" for number in person],
            "explanation": np.where(explained, "shown", "hidden"),
            "bias": np.where(biased, "high", "low"),
            "session": session + 1,
            "trust": trust.round(1),
        }
    )
    table[session < sessions_attended[person]].to_csv(SAMPLE, index=False)


def interaction_plot():
    figure = Figure(layout="constrained")
    InteractionDisplay.from_data(
        pd.read_csv(SAMPLE),
        dv="trust",
        between=["explanation", "bias"],
        within="session",
        subject="participant",
        ax=figure,
    )
    figure.savefig(ROOT / "docs" / "images" / "interaction.png", dpi=100)


if __name__ == "__main__":
    sample_table()
    interaction_plot()
