"""The six measures of each retained participant."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from fairkit._core.typing import Array
from fairkit.studies._measures.cluster_variance import TwoWayClusters
from fairkit.studies._measures.influence import Influence
from fairkit.studies._measures.long_table import LongTable
from fairkit.studies._measures.per_person import gap_by, influence, influence_gaps, mean_by
from fairkit.studies._measures.subgroups import Subgroups
from fairkit.studies.bidding._treatments import CONTROL, TREATMENTS

DISPARITIES = (
    "dd_phase1_all",
    "dd_phase1_counterfactual",
    "dd_phase2_all",
    "dd_phase2_counterfactual",
)
INFLUENCES = ("aid_above", "aid_below")
MEASURES = DISPARITIES + INFLUENCES


@dataclass(frozen=True)
class AdvisedPhase:
    """The bids of phase 1 as arrays, with people and tasks numbered from 0."""

    people: Array
    tasks: Array
    bids: Array
    advice: Array
    is_black: Array
    is_control: Array
    min_distance: float

    @cached_property
    def baseline(self) -> Array:
        """The control mean of each row's task."""
        unaided = np.where(self.is_control, self.bids, np.nan)
        return mean_by(self.tasks, unaided, self.tasks.max(initial=0) + 1)[self.tasks]

    @cached_property
    def influences(self) -> Array:
        """The AI's influence on each bid."""
        return influence(self.bids, self.advice, self.baseline, self.min_distance)

    @property
    def is_above(self) -> Array:
        """Where the advice is above the control mean."""
        return self.advice > self.baseline


class Bids:
    """The bids of retained participants, and what is measured on them."""

    def __init__(self, responses: pd.DataFrame, min_distance: float) -> None:
        self.rows = rows = responses.reset_index(drop=True)
        self.people, names = pd.factorize(rows["participant"], sort=True)
        self.names = names.rename("participant")
        self.arms = rows["treatment"].groupby(self.people).first().set_axis(self.names)
        self._is_black = (rows["host_race"] == "Black").to_numpy()
        first = (rows["phase"] == 1).to_numpy()
        is_control = (rows["treatment"] == CONTROL).to_numpy()
        self._advice = rows["ai_prediction"].where(first & ~is_control).to_numpy()
        # A variant may show one listing with either race; each is then a task of its own.
        tasks = 2 * pd.factorize(rows["listing"])[0] + self._is_black
        self.advised_phase = AdvisedPhase(
            self.people[first],
            tasks[first],
            rows["bid"].to_numpy()[first],
            self._advice[first],
            self._is_black[first],
            is_control[first],
            min_distance,
        )

    def participants(self) -> pd.DataFrame:
        """A row per participant, with the treatment and the six measures."""
        table = self._disparities(self.rows["bid"].to_numpy())
        phase = self.advised_phase
        table["aid_above"], table["aid_below"] = influence_gaps(
            phase.people, phase.influences, phase.is_above, phase.is_black, len(self.names)
        )
        table.insert(0, "treatment", self.arms)
        return table

    def ai_disparity(self) -> pd.DataFrame:
        """The disparity of someone who bids the advice itself, in each advised treatment."""
        gaps = self._disparities(self._advice).iloc[:, :2]
        return gaps.groupby(self.arms).mean().drop(index=CONTROL, errors="ignore")

    def influence(self) -> tuple[pd.DataFrame | None, list[str]]:
        """The share of the way that each treatment's advice moved bids, and notes on it."""
        phase, rows = self.advised_phase, self.rows[self.rows["phase"] == 1]
        if phase.is_control.all() or len(np.unique(phase.people[phase.is_control])) < 2:
            return None, []
        race, black = ("host_race", "Black") if rows["host_race"].nunique() == 2 else (None, None)
        subgroups = Subgroups(LongTable(rows), ~phase.is_control, race, black, by="treatment")
        arms = np.where(phase.is_control, 0, 1 + subgroups.arms)
        clusters = TwoWayClusters(phase.people, pd.factorize(rows["listing"])[0], arms)
        influence = Influence(
            clusters, phase.bids, phase.advice, phase.is_control, subgroups.groups
        )
        if not influence.is_usable.any():
            return None, ["No task has both an advised bid and two control bids."]
        table, notes = influence.table(subgroups, confidence=0.95)
        present = table.index.unique("treatment")
        return table.loc[[name for name in TREATMENTS if name in present]], notes

    def tasks(self) -> pd.DataFrame:
        """A row for each advised treatment and task: the control mean, advice and influence."""
        phase = self.advised_phase
        unaided = pd.Series(phase.bids).where(phase.is_control).groupby(phase.tasks)
        rows = self.rows[self.rows["phase"] == 1].assign(
            control_mean=phase.baseline,
            control_se=unaided.transform("sem").to_numpy(),
            influence=phase.influences,
        )
        return (
            rows[~phase.is_control]
            .groupby(["treatment", "listing", "host_race"], as_index=False)
            .agg(
                control_mean=("control_mean", "first"),
                control_se=("control_se", "first"),
                ai_prediction=("ai_prediction", "mean"),
                mean_bid=("bid", "mean"),
                n_bids=("bid", "size"),
                n_influences=("influence", "count"),
                median_influence=("influence", "median"),
            )
        )

    def _disparities(self, amounts: Array) -> pd.DataFrame:
        shares = amounts / self.rows["budget"].to_numpy()
        in_pair = self.rows["counterfactual"].to_numpy(dtype=bool)
        gaps = {}
        for phase in (1, 2):
            in_phase = (self.rows["phase"] == phase).to_numpy()
            for tasks, rows in (("all", in_phase), ("counterfactual", in_phase & in_pair)):
                gaps[f"dd_phase{phase}_{tasks}"] = gap_by(
                    self.people[rows], shares[rows], self._is_black[rows], len(self.names)
                )
        return pd.DataFrame(gaps, self.names)
