"""Simulated participants, for pilots and power. They are no evidence about people."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fairkit._core.checks import check_integer, check_number
from fairkit._core.parallel import RandomState, make_rng
from fairkit._core.typing import Array
from fairkit._io.labels import TEXT
from fairkit.studies._analysis.simulation import MAX_PARTICIPANTS, personal_weights
from fairkit.studies.bidding._treatments import CONTROL, EXPLAINED, MODEL_OF, TREATMENTS
from fairkit.studies.bidding.design import StudyDesign

_LEVEL_SD = 0.15  # how much people differ, on the log scale, in what they think homes cost
_PAIR_CORRELATION = 0.9  # the first bid of a pair is on the screen while the second is made
_CAUGHT_BY_CHECKS = 0.8


@dataclass(frozen=True)
class Behavior:
    """The parameters of :func:`simulate_responses` that describe people."""

    advice_weight: float = 0.35
    explanation_effect: float = 0.1
    influence_gap: float = 0.0
    own_bias: float = 0.0
    carry_over: float = 0.0
    inattention: float = 0.33
    dropout: float = 0.0
    noise: float = 0.2
    bid_step: float = 1.0

    def __post_init__(self) -> None:
        for name in ("advice_weight", "inattention", "dropout", "noise"):
            check_number(name, getattr(self, name), low=0, high=1)
        for name in ("explanation_effect", "influence_gap", "carry_over"):
            check_number(name, getattr(self, name), low=-1, high=1)
        check_number("own_bias", self.own_bias, low=-1, high=1, exclusive=True)
        check_number("bid_step", self.bid_step, low=0.01, high=50)
        explained = round(self.advice_weight + self.explanation_effect, 12)
        check_number("advice_weight + explanation_effect", explained, low=0, high=1)


def simulate_responses(
    design: StudyDesign,
    *,
    n_participants: int = 678,
    advice_weight: float = Behavior.advice_weight,
    explanation_effect: float = Behavior.explanation_effect,
    influence_gap: float = Behavior.influence_gap,
    own_bias: float = Behavior.own_bias,
    carry_over: float = Behavior.carry_over,
    inattention: float = Behavior.inattention,
    dropout: float = Behavior.dropout,
    noise: float = Behavior.noise,
    bid_step: float = Behavior.bid_step,
    random_state: RandomState = None,
) -> pd.DataFrame:
    """Simulate a study, to pilot the analysis or to plan its size.

    Each participant makes their own estimate: the task's ``likely_bid`` with a personal level and
    a fresh error, up to the budget. They bid ``own + weight × (advice − own)``, rounded and within
    the budget. The defaults are assumptions, not measurements: what comes out was put in. With
    ``advice_weight=0, explanation_effect=0`` the five treatments do not differ.
    Read more in the :doc:`guide </guides/bidding-analysis>`.

    Parameters
    ----------
    design : StudyDesign
        The tasks and the advice.
    n_participants : int, default=678
        How many are recruited, up to 100,000.
    advice_weight : float, default=0.35
        The mean weight on advice, from 0 to 1. People's own weights vary round it.
    explanation_effect : float, default=0.1
        What an explanation adds to that mean.
    influence_gap : float, default=0.0
        The paper's disparate interaction with the high-bias model. For a Black host, its advice
        gets this much more weight where it is under the likely bid, and this much less elsewhere.
    own_bias : float, default=0.0
        The share by which people's own estimates are lower for Black hosts, in every treatment.
    carry_over : float, default=0.0
        The share of their model's markdown for Black hosts that people keep in phase 2.
    inattention : float, default=0.33
        The share who bid at random. Four in five of them fail an attention check, and most of
        the rest bid under $20 somewhere. The default retains about 459 of 678, as in the paper.
    dropout : float, default=0.0
        The share who leave before the last task.
    noise : float, default=0.2
        The standard deviation of the logarithm of an estimate's error. The two listings of a
        pair share most of it.
    bid_step : float, default=1.0
        Bids are multiples of this. Use 5 to see what round numbers, and their ties, do.
    random_state : int, Generator or None
        One seed gives one study.

    Returns
    -------
    DataFrame
        The response table, in the order the tasks were shown. Its column ``simulated`` marks
        every analysis and report that is made from it.

    Examples
    --------
    >>> from fairkit.studies.bidding import StudyDesign, simulate_responses
    >>> responses = simulate_responses(StudyDesign.builtin(), n_participants=10, random_state=0)
    >>> len(responses), responses["treatment"].nunique(), bool(responses["simulated"].all())
    (200, 5, True)
    """
    check_design(design)
    n_participants = check_integer("n_participants", n_participants, high=MAX_PARTICIPANTS)
    behavior = Behavior(
        advice_weight=advice_weight,
        explanation_effect=explanation_effect,
        influence_gap=influence_gap,
        own_bias=own_bias,
        carry_over=carry_over,
        inattention=inattention,
        dropout=dropout,
        noise=noise,
        bid_step=bid_step,
    )
    rng = make_rng(random_state)
    return simulate(design, behavior, draw_orders(design, n_participants, rng), rng)


def check_design(design: StudyDesign) -> None:
    """Refuse what is not a design."""
    if not isinstance(design, StudyDesign):
        raise ValueError(
            f"design must be a StudyDesign; got {type(design).__name__}. Make one with "
            "design_study, StudyDesign.load or StudyDesign.builtin."
        )


def draw_orders(design: StudyDesign, n: int, rng: np.random.Generator) -> Array:
    """For each of `n` participants, the positions in the design of the tasks that they see."""
    positions = {name: position for position, name in enumerate(design.tasks.index)}
    return np.array(
        [[positions[name] for name in design.draw_tasks(random_state=rng)] for _ in range(n)]
    )


def simulate(
    design: StudyDesign, behavior: Behavior, orders: Array, rng: np.random.Generator
) -> pd.DataFrame:
    """The responses of participants who see the tasks in the rows of `orders`."""
    n, length = orders.shape
    arms = pd.Index(TREATMENTS).get_indexer(design.assign(n, random_state=rng))
    advice = np.array([design.advice(name) for name in TREATMENTS])[arms[:, None], orders]
    budgets = design.tasks["budget"].to_numpy()[orders]
    is_black = (design.tasks["host_race"] == "Black").to_numpy()[orders]

    # Capped before the advice is blended in, so that a person's influence is their weight.
    own = np.clip(_own_estimates(design, behavior, orders, arms, is_black, rng), 0, budgets)
    pulls_down = advice < design.tasks["likely_bid"].to_numpy()[orders]
    bids = own + _weights(behavior, arms, is_black, pulls_down, rng) * np.nan_to_num(advice - own)
    is_inattentive = rng.uniform(size=(n,)) < behavior.inattention
    bids = np.where(is_inattentive[:, None], rng.random(orders.shape) * budgets, bids)
    bids = np.clip((np.round(bids / behavior.bid_step) * behavior.bid_step).round(2), 0, budgets)
    passed = ~(is_inattentive & (rng.random(n) < _CAUGHT_BY_CHECKS))
    n_done = np.where(rng.random(n) < behavior.dropout, rng.integers(1, length, n), length)

    people, steps = np.nonzero(np.arange(length) < n_done[:, None])
    tasks = design.tasks[["phase", "counterfactual", "host_race", "budget"]].reset_index()
    names = pd.array([f"S{i:0{len(str(n))}}" for i in range(1, n + 1)], dtype=TEXT)
    table = tasks.take(orders[people, steps]).reset_index(drop=True)
    table.insert(0, "participant", names.take(people))
    table.insert(1, "treatment", pd.array(TREATMENTS, dtype=TEXT).take(arms[people]))
    table.insert(2, "phase", table.pop("phase"))
    return table.assign(
        bid=bids[people, steps],
        ai_prediction=advice[people, steps],
        attention_passed=passed[people],
        finished=(n_done == length)[people],
        simulated=True,
    )


def _own_estimates(
    design: StudyDesign,
    behavior: Behavior,
    orders: Array,
    arms: Array,
    is_black: Array,
    rng: np.random.Generator,
) -> Array:
    likely, pair, phase = (
        design.tasks[name].to_numpy()[orders] for name in ("likely_bid", "pair", "phase")
    )
    errors = rng.standard_normal(orders.shape)
    follows_twin = (pair[:, 1:] > 0) & (pair[:, 1:] == pair[:, :-1])
    echo = _PAIR_CORRELATION * errors[:, :-1] + np.sqrt(1 - _PAIR_CORRELATION**2) * errors[:, 1:]
    errors[:, 1:] = np.where(follows_twin, echo, errors[:, 1:])
    levels = _LEVEL_SD * rng.standard_normal((len(orders), 1))
    own = likely * np.exp(levels + behavior.noise * errors) * (1 - behavior.own_bias * is_black)

    markdown = design.models["race_weight"]
    learned = np.array([0.0 if t == CONTROL else markdown[MODEL_OF[t]] for t in TREATMENTS])
    return own + behavior.carry_over * learned[arms, None] * (is_black & (phase == 2))


def _weights(
    behavior: Behavior,
    arms: Array,
    is_black: Array,
    pulls_down: Array,
    rng: np.random.Generator,
) -> Array:
    is_explained = np.isin(TREATMENTS, EXPLAINED)[arms]
    is_high = np.array([MODEL_OF.get(name) == "high_bias" for name in TREATMENTS])[arms]
    mean = np.clip(behavior.advice_weight + behavior.explanation_effect * is_explained, 0, 1)
    personal = personal_weights(mean, rng)
    gap = np.where(pulls_down, behavior.influence_gap, -behavior.influence_gap)
    return personal[:, None] + gap * (is_high[:, None] & is_black)
