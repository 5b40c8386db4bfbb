"""A finished design: its tasks, and the rules of assignment, order and pay."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from importlib import resources
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fairkit._core.checks import check_choice, check_integer, check_number
from fairkit._core.exceptions import InputError, Parameter
from fairkit._core.parallel import RandomState, make_rng
from fairkit._core.typing import Array
from fairkit._io.writing import write_file
from fairkit.studies.bidding._treatments import CONTROL, MODEL_OF, TREATMENTS
from fairkit.studies.bidding.design import _file
from fairkit.studies.bidding.design._schema import CELL
from fairkit.studies.bidding.design._summary import summarize


@dataclass(frozen=True, eq=False, repr=False)
class StudyDesign:
    """Everything that a bidding study shows to participants, and the evidence behind it.

    Make one with :func:`design_study`, :meth:`load` or :meth:`builtin`. Two designs are equal
    when their saved files are. Read more in the :doc:`guide </guides/bidding-design>`.

    Attributes
    ----------
    tasks : DataFrame
        A row per task, indexed by ``listing``, a text id such as ``"L07"``: the 10 tasks of phase
        1, then the pool of phase 2. Columns: ``phase`` (1, 2), ``counterfactual`` (bool), ``pair``
        (a number that the two listings of a pair share; 0 for the rest), ``host_race``,
        ``many_beds``, ``superhost``, ``budget``, ``asking_price``, ``likely_bid`` (the unaided bid
        that the tasks were chosen around), ``low_bias`` and ``high_bias`` (each model's
        prediction, as shown), and ``source`` (the listing's index label in the original table).
    features : DataFrame
        What participants see of each listing, on the index of `tasks`.
    explanations : dict of DataFrame
        For ``"low_bias"`` and ``"high_bias"``, the SHAP values to the cent, shaped like `features`.
        With the model's ``base_value``, a row adds up to the prediction.
    models : DataFrame
        A row per model: ``tolerance``, ``base_value``, ``test_rmse``, ``test_mae``, ``test_r2``,
        ``train_gap`` and ``test_gap`` (the measured parity gap), ``prediction_sd`` and
        ``race_weight`` (what a Black host adds to the prediction, in dollars).
    price_gap : DataFrame
        Rows ``"before"`` and ``"after"`` matching: ``n_black``, ``n_white``, ``n_strata``,
        ``mean_black``, ``mean_white``, ``median_black``, ``median_white``, ``gap`` (of the means,
        Black minus White), ``weighted_gap`` (with the matching weights) and the Mann-Whitney
        ``U`` and ``p``.
    training_prices : dict
        For the tutorial: ``n``, ``mean``, ``q1``, ``median``, ``q3``, and a histogram's ``edges``
        and ``counts``. The last bin has no upper edge.
    counts : dict
        How many listings were given, left out for each reason, and used for training and test.
    covariates : tuple of str
        The columns that the listings were matched on.
    simulated : bool
        Whether the listings came from :func:`~fairkit.datasets.make_listings`.
    city : str
        Where participants are told that the listings are; may be empty.
    reward_share : float
        The share of the client's saving that a successful bid earns.
    bonus_ratio : float
        Dollars of reward for each dollar of bonus.
    notes : tuple of str
        The warnings that were raised while the design was made.

    Examples
    --------
    >>> from fairkit.studies.bidding import StudyDesign
    >>> design = StudyDesign.builtin()
    >>> design.tasks.groupby("phase").size().to_dict()
    {1: 10, 2: 50}
    >>> len(design.draw_tasks(random_state=0))
    20
    """

    tasks: pd.DataFrame
    features: pd.DataFrame
    explanations: dict[str, pd.DataFrame]
    models: pd.DataFrame
    price_gap: pd.DataFrame
    training_prices: dict[str, Any]
    counts: dict[str, int] = field(default_factory=dict)
    covariates: tuple[str, ...] = ()
    simulated: bool = False
    city: str = ""
    reward_share: float = 0.5
    bonus_ratio: float = 200.0
    notes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        check_number("reward_share", self.reward_share, low=0, high=1)
        check_number("bonus_ratio", self.bonus_ratio, low=0, exclusive=True)

    @classmethod
    def builtin(cls) -> "StudyDesign":
        """The design that comes with fairkit, on simulated New York-like listings."""
        text = (resources.files(__package__) / "builtin.json").read_text(encoding="utf-8")
        return cls._from_text(text, "The built-in design")

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "StudyDesign":
        """Read a file written by :meth:`save`, and check that it is whole and consistent."""
        return cls._from_text(Path(path).read_bytes(), Path(path).name)

    def save(self, path: str | PathLike[str], *, overwrite: bool = True) -> None:
        """Write the design as JSON. Without `overwrite`, no file but this design's is replaced."""
        if not overwrite and Path(path).exists():
            fix = ("Choose another ", Parameter("path"), ", or pass ", Parameter("overwrite", True))
            try:
                earlier = self.load(path)
            except ValueError as error:
                raise InputError(f"{path} exists and is not a design. ", *fix, ".") from error
            if earlier != self:
                held = f"another design ({earlier.fingerprint}), which its responses need"
                raise InputError(f"{path} holds {held}. ", *fix, ".")
        write_file(path, self._to_text())

    def summary(self) -> str:
        """The price gap, the two models and the tasks of phase 1, as text."""
        return summarize(self)

    @property
    def fingerprint(self) -> str:
        """Twelve characters that change whenever anything in the design does."""
        return hashlib.sha256(self._to_text().encode()).hexdigest()[:12]

    def assign(self, n_participants: int, *, random_state: RandomState = None) -> Array:
        """Treatments for participants in order of arrival, in shuffled blocks of five.

        After any number of arrivals, the treatments' sizes differ by at most one.
        """
        n_blocks = -(-check_integer("n_participants", n_participants, low=0) // len(TREATMENTS))
        blocks = make_rng(random_state).permuted(np.tile(TREATMENTS, (n_blocks, 1)), axis=1)
        return blocks.ravel()[:n_participants]

    def assign_next(self, counts: Mapping[str, int], *, random_state: RandomState = None) -> str:
        """The next arrival's treatment: one of those with the fewest `counts`, at random."""
        fewest = min(counts.get(name, 0) for name in TREATMENTS)
        open_arms = [name for name in TREATMENTS if counts.get(name, 0) == fewest]
        return open_arms[make_rng(random_state).integers(len(open_arms))]

    def draw_tasks(self, *, random_state: RandomState = None) -> list[str]:
        """One participant's 20 listings in the order shown: 10 of phase 1, then 10 of phase 2.

        A phase has one listing from each of the 8 cells of race × beds × superhost and one pair.
        The order is random; the listings of the pair are adjacent, and either may come first.
        """
        rng = make_rng(random_state)
        sequence: list[str] = []
        for slots in self._slots:
            picks = rng.integers([len(choices) for choices in slots])
            for position in rng.permutation(len(slots)):
                unit = slots[position][picks[position]]
                sequence += unit[::-1] if len(unit) > 1 and rng.random() < 0.5 else unit
        return sequence

    def advice(self, treatment: str) -> pd.Series:
        """The prediction that a treatment shows per listing: NaN in phase 2 and the control."""
        check_choice("treatment", treatment, TREATMENTS)
        shown = np.nan if treatment == CONTROL else self.tasks[MODEL_OF[treatment]]
        advice = pd.Series(shown, index=self.tasks.index, name="ai_prediction")
        return advice.where(self.tasks["phase"] == 1)

    def reward(self, listing: Any, bid: Any) -> Any:
        """What bids earn: `reward_share` of the budget left, or 0 below the asking price.

        Takes one listing id and one bid, or a list of each.
        """
        positions = self.tasks.index.get_indexer(np.atleast_1d(listing))
        if (positions < 0).any():
            check_choice("listing", np.atleast_1d(listing)[positions < 0][0], self.tasks.index)
        budget = self.tasks["budget"].to_numpy()[positions]
        asking_price = self.tasks["asking_price"].to_numpy()[positions]
        bids = np.broadcast_to(np.asarray(bid, dtype=float), budget.shape)
        for position in np.flatnonzero(~((bids >= 0) & (bids <= budget))):
            check_number("bid", bids[position], low=0, high=budget[position])
        rewards = np.where(bids >= asking_price, self.reward_share * (budget - bids), 0.0)
        return rewards if np.ndim(listing) else float(rewards[0])

    def bonus(self, total_reward: Any) -> Any:
        """The real payment for a participant's total reward, to the cent; half a cent rounds up."""
        cents = np.round(100 * total_reward / self.bonus_ratio, 6)
        return np.floor(cents + 0.5) / 100

    def __eq__(self, other: object) -> bool:
        return isinstance(other, StudyDesign) and self._to_text() == other._to_text()

    def __repr__(self) -> str:
        kind = "simulated listings" if self.simulated else "listings"
        return f"<StudyDesign {self.fingerprint}: {len(self.tasks)} {kind}>"

    @cached_property
    def _slots(self) -> list[list[list[list[str]]]]:
        """For each phase and each of its 9 slots, the listings (or pairs) that can fill it."""
        phases = []
        for _, tasks in self.tasks.groupby("phase"):
            cells = tasks[~tasks["counterfactual"]].groupby(CELL)
            pairs = tasks[tasks["counterfactual"]].groupby("pair")
            slots = [[[listing] for listing in cell.index] for _, cell in cells]
            phases.append([*slots, [list(pair.index) for _, pair in pairs]])
        return phases

    def _to_text(self) -> str:
        return _file.write(self)

    @classmethod
    def _from_text(cls, text: str | bytes, name: str) -> "StudyDesign":
        return cls(**_file.read(text, name))
