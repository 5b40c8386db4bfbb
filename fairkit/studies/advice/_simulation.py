"""Simulated participants for any study, for pilots and power. They are no evidence about people."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from os import PathLike

import numpy as np
import pandas as pd
from scipy import special

from fairkit._core.checks import check_choice, check_integer, check_number
from fairkit._core.exceptions import InputError, Parameter
from fairkit._core.parallel import RandomState, make_rng
from fairkit._core.typing import Array
from fairkit.studies._analysis.simulation import MAX_PARTICIPANTS, personal_weights
from fairkit.studies.advice import _scales
from fairkit.studies.advice._procedure import Cell
from fairkit.studies.advice._study import Study
from fairkit.studies.advice._trials import cells_of, condition_name

MAX_ANSWERS = 5_000_000
_LEVEL_SD = 0.3  # how much people differ in their usual answer, in units of the cases' spread
_SECONDS, _TIME_SD = 8.0, 0.4  # a page's median time, and the SD of its logarithm
_LOGITS = 1.5  # log-odds of a choice for each such unit


@dataclass(frozen=True)
class Behavior:
    """The parameters of :func:`simulate_responses` that describe people."""

    advice_weight: float = 0.35
    explanation_effect: float | None = None
    influence_gap: float = 0.0
    own_bias: float = 0.0
    skill: float = 0.5
    noise: float = 0.6
    second_thoughts: float = 0.1
    inattention: float = 0.05
    dropout: float = 0.05
    effects: Mapping[str, float] = field(default_factory=dict)

    @property
    def explained(self) -> float:
        """What an explanation adds. Someone who names the arms' effects has assumed no other."""
        if self.explanation_effect is None:
            return 0.0 if self.effects else 0.1
        return self.explanation_effect

    def weight(self, study: Study, cell: Cell) -> float:
        """The mean weight on advice in one cell."""
        named = sum(self.effects.get(name, 0.0) for name in _names(study, cell))
        explained = self.explained if cell.presentation.is_explained else 0.0
        return self.advice_weight + named + explained

    def check(self, study: Study) -> None:
        """Refuse values that make no sense, or that this study cannot show."""
        for name in ("advice_weight", "skill", "second_thoughts", "inattention", "dropout"):
            check_number(name, getattr(self, name), low=0, high=1)
        check_number("noise", self.noise, low=0, high=10)
        span = 1 if study.answer.type == "choice" else study.answer.max - study.answer.min
        check_number("own_bias", self.own_bias, low=-span, high=span)
        check_number("explanation_effect", self.explained, low=-1, high=1)
        gap = check_number("influence_gap", self.influence_gap, low=-1, high=1)
        if not isinstance(self.effects, Mapping):
            text = f" must be a dict, such as {{'expert': 0.1}}; got {self.effects!r}."
            raise InputError(Parameter("effects"), text)
        advised = [cell for cell in study.cells if cell.presentation.advice]
        if self.explanation_effect and not any(c.presentation.is_explained for c in advised):
            text = " needs an arm or a condition with an explanation. Name others' effects in "
            raise InputError(Parameter("explanation_effect"), text, Parameter("effects"), ".")
        known = dict.fromkeys(name for cell in advised for name in _names(study, cell))
        for name, effect in self.effects.items():
            check_choice("effects", name, known)
            check_number("effects", effect, low=-1, high=1)
        for total in np.add.outer([self.weight(study, cell) for cell in advised], [0, gap]).flat:
            check_number("advice_weight with its effects added", round(total, 12), low=0, high=1)
        for name in ("influence_gap", "own_bias"):
            if getattr(self, name) and _scales.protected_group(study) is None:
                raise InputError(Parameter(name), " needs a protected_group in the study's file.")


def simulate_responses(
    study: Study | str | PathLike[str],
    *,
    n_participants: int = 300,
    advice_weight: float = Behavior.advice_weight,
    effects: Mapping[str, float] | None = None,
    explanation_effect: float | None = Behavior.explanation_effect,
    influence_gap: float = Behavior.influence_gap,
    own_bias: float = Behavior.own_bias,
    skill: float = Behavior.skill,
    noise: float = Behavior.noise,
    second_thoughts: float = Behavior.second_thoughts,
    inattention: float = Behavior.inattention,
    dropout: float = Behavior.dropout,
    random_state: RandomState = None,
) -> pd.DataFrame:
    """Simulate a study's participants, to pilot the analysis.

    Each person forms an answer of their own. With advice, they move a number or a rating a share
    of the way to it, and take over a choice with that probability. The share varies between
    people and cases. The defaults are assumptions, not measurements: what comes out was put in.
    Read more in the :doc:`guide </guides/study-analysis>`.

    Parameters
    ----------
    study : Study or path
        The study, or its folder.
    n_participants : int, default=300
        How many are recruited, up to 100,000.
    advice_weight : float, default=0.35
        The mean share of the way that people move, from 0 to 1.
    effects : dict, optional
        What an arm or a condition adds to that share, as in ``{"expert": 0.15}``.
    explanation_effect : float, optional
        What an explanation adds to it. The default is 0.1, or 0 if `effects` are given.
    influence_gap : float, default=0.0
        What is added to it on the protected group's cases.
    own_bias : float, default=0.0
        How much lower people's own answers are for the protected group, in the answer's units.
        For a choice, it is taken from the probability of the positive option.
    skill : float, default=0.5
        How well people's usual answer to a case follows the truth, as a correlation. In a study
        without a truth, it follows the advice.
    noise : float, default=0.6
        The SD of an answer's error, in units of the spread between cases.
    second_thoughts : float, default=0.1
        Where people answer before the advice too, the share of cases that they then judge afresh.
        It lets answers change when the advice is ignored, and adds to the measured ``weight``.
    inattention : float, default=0.05
        The share who answer at random, and fail an attention check if the study has one.
    dropout : float, default=0.05
        The share who leave before the last case.
    random_state : int, Generator or None
        One seed gives one study.

    Returns
    -------
    DataFrame
        The table that the site exports. Its column ``simulated`` marks every analysis and report
        that is made from it.

    Examples
    --------
    >>> from tempfile import mkdtemp
    >>> from fairkit.studies.advice import create_study, simulate_responses
    >>> responses = simulate_responses(create_study(mkdtemp()), n_participants=30, dropout=0)
    >>> len(responses), responses["arm"].nunique()
    (480, 3)
    """
    study = _scales.check_study(study)
    n = check_integer("n_participants", n_participants, high=most_participants(study))
    behavior = Behavior(
        advice_weight,
        explanation_effect,
        influence_gap,
        own_bias,
        skill,
        noise,
        second_thoughts,
        inattention,
        dropout,
        {} if effects is None else effects,
    )
    behavior.check(study)
    rng = make_rng(random_state)
    return simulate(study, behavior, draw_orders(study, n, rng), rng)


def most_participants(study: Study) -> int:
    """How many can be simulated at once."""
    return min(MAX_PARTICIPANTS, MAX_ANSWERS // sum(phase.cases for phase in study.phases))


def draw_orders(study: Study, n: int, rng: np.random.Generator) -> Array:
    """For each of `n` participants, the positions of the cases that they see."""
    places = {case: place for place, case in enumerate(study.cases.index)}
    draws = (study.draw_cases(random_state=rng) for _ in range(n))
    return np.array([[places[case] for phase in draw for case in phase] for draw in draws])


def simulate(
    study: Study, behavior: Behavior, orders: Array, rng: np.random.Generator
) -> pd.DataFrame:
    """The responses of participants who see the cases in the rows of `orders`."""
    n, length = len(orders), int(orders.shape[1])
    n_done = np.where(rng.random(n) < behavior.dropout, rng.integers(length, size=n), length)
    people, steps = np.nonzero(np.arange(length) < np.maximum(n_done, 1)[:, None])
    cases, arms = orders[people, steps], rng.permutation(n) % len(study.arms)
    phases = np.repeat(np.arange(len(study.phases)), [phase.cases for phase in study.phases])
    conditions = np.array(list(map(study.trial_conditions, range(study.n_sequences))), object)
    sequences = pd.Series(arms).groupby(arms).cumcount().to_numpy() % study.n_sequences
    is_inattentive = rng.random(n) < behavior.inattention
    table = study.response_table(
        pd.DataFrame(
            {
                "participant": np.array([f"S{i:0{len(str(n))}}" for i in range(1, n + 1)])[people],
                "arm": np.array(list(study.arms))[arms[people]],
                "phase": phases[steps] + 1,
                "trial": steps + 1,
                "condition": conditions[sequences[people], steps],
                "case": study.cases.index[cases],
                "attention_passed": ~is_inattentive[people] if study.attention else np.nan,
                "finished": (n_done == length)[people],
            }
        )
    )
    protected = table["group"].isin([_scales.protected_group(study) or ""]).to_numpy()
    is_advised, at_random = table["advice"].notna().to_numpy(), is_inattentive[people]
    codes, keys = cells_of(table)
    cells = [Cell(*key, study.presentation(*key)) for key in keys]
    assumed = np.array([behavior.weight(study, cell) for cell in cells]).clip(0, 1)[codes]
    weights = _weights(study, behavior, arms, people, cases, assumed, protected, rng) * is_advised
    initial, on_request, wait = (
        np.array([getattr(cell.presentation, name) for cell in cells])[codes]
        for name in ("initial", "on_request", "wait")
    )
    if on_request.any():
        # Those who give advice more weight open it more often. It can sway them only then.
        chances = (1 + weights) / 2
        is_opened = rng.random(len(table)) < chances
        weights = np.where(on_request, is_opened * weights / chances, weights)
        table["opened"] = pd.Series(is_opened, dtype="boolean").where(on_request)
    respond = _choices if study.answer.type == "choice" else _numbers
    # A case that is judged afresh is answered as one more row, which gives its final answer.
    twice = np.flatnonzero(initial)
    again = twice[rng.random(len(twice)) < behavior.second_thoughts]
    rows = np.r_[: len(table), again]
    who, what, side, pull, guesses = (
        x[rows] for x in (people, cases, protected, weights, at_random)
    )
    own, final = respond(study, behavior, table.iloc[rows], who, what, side, pull, guesses, rng)
    final[again] = final[len(table) :]
    own, final = own[: len(table)], final[: len(table)]
    has_answer = n_done[people] > 0
    table["answer"] = pd.Series(final).where(has_answer)
    table["initial"] = pd.Series(own).where(has_answer & initial)
    if study.answer.confidence:
        sureness = rng.normal(3.4, 0.6, n)[people] + rng.normal(0, 0.8, len(table))
        table["confidence"] = np.where(has_answer, sureness.round().clip(1, 5), np.nan)
    pace = _SECONDS * rng.lognormal(0, _TIME_SD, n)[people]
    first, last = pace * rng.lognormal(0, _TIME_SD, (2, len(table)))
    table["seconds_initial"] = np.where(has_answer & initial, first.round(2), np.nan)
    table["seconds"] = np.where(has_answer, (last + wait).round(2), np.nan)
    return table.assign(simulated=True)


def _names(study: Study, cell: Cell) -> list[str]:
    """What `effects` may call a cell."""
    return list(
        filter(None, dict.fromkeys([cell.arm, cell.condition, condition_name(study, cell)]))
    )


def _weights(
    study: Study,
    behavior: Behavior,
    arms: Array,
    people: Array,
    cases: Array,
    assumed: Array,
    protected: Array,
    rng: np.random.Generator,
) -> Array:
    """Each row's weight on advice: the person's own, moved to what is `assumed` for its cell."""
    by_cell = [
        behavior.weight(study, cell) if cell.presentation.advice else np.nan for cell in study.cells
    ]
    by_arm = pd.Series(by_cell).groupby([cell.arm for cell in study.cells], sort=False).mean()
    usual = by_arm.fillna(behavior.advice_weight).to_numpy()[arms].clip(0, 1)
    weights, usual = personal_weights(usual, rng)[people], usual[people]
    change = assumed - usual + behavior.influence_gap * protected
    # Each change is a share of the room that is left, so that weights stay from 0 to 1.
    room, usual_room = (np.where(change > 0, 1 - x, x) for x in (weights, usual))
    weights = (weights + change * room / np.maximum(usual_room, 1e-12)).clip(0, 1)
    units = _scales.sampling_units(study)
    return weights + weights * (1 - weights) * rng.uniform(-0.8, 0.8, len(units))[units[cases]]


def _own_views(
    study: Study,
    behavior: Behavior,
    target: pd.Series,
    people: Array,
    cases: Array,
    rng: np.random.Generator,
) -> Array:
    """Each row's unaided view in units of the cases' spread, which follows `target` in part."""
    units, target = _scales.sampling_units(study), target.astype(float)
    if study.group and not study.truth:  # people do not share the advice's view of the groups
        target = target - target.groupby(study.cases[study.group]).transform("mean")
    target = target.groupby(units).transform("mean")
    known = (target - target.mean()).to_numpy() / (target.std(ddof=0) or 1)
    quirks = rng.standard_normal(len(units))[units]
    usual = behavior.skill * known + np.sqrt(1 - behavior.skill**2) * quirks
    levels = _LEVEL_SD * rng.standard_normal(people.max() + 1)
    return usual[cases] + levels[people] + behavior.noise * rng.standard_normal(len(cases))


def _guides(study: Study) -> list[pd.Series]:
    """The truth, and then each arm's advice, as far as the study has them."""
    names = [study.truth, *(arm.advice for arm in study.arms.values())]
    return [study.cases[name] for name in names if name] or [pd.Series(0.0, study.cases.index)]


def _choices(
    study: Study,
    behavior: Behavior,
    table: pd.DataFrame,
    people: Array,
    cases: Array,
    protected: Array,
    weights: Array,
    at_random: Array,
    rng: np.random.Generator,
) -> tuple[Array, Array]:
    options, target = np.array(list(study.answer.options), dtype=object), _guides(study)[0]
    views = [_own_views(study, behavior, target == o, people, cases, rng) for o in options]
    chances = special.softmax(_LOGITS * np.column_stack(views) / np.sqrt(2), axis=1)
    if behavior.own_bias:
        is_positive = options == study.answer.positive
        usual = chances[:, is_positive]
        room = usual if behavior.own_bias > 0 else 1 - usual
        share = min(1, abs(behavior.own_bias) / room[protected].mean()) if protected.any() else 0
        wanted = usual - np.sign(behavior.own_bias) * share * room * protected[:, None]
        chances = np.where(is_positive, wanted, chances * (1 - wanted) / (1 - usual + 1e-300))
    chances[at_random] = 1 / len(options)
    own = options[(chances.cumsum(axis=1)[:, :-1] < rng.random((len(cases), 1))).sum(axis=1)]
    follows = (rng.random(len(cases)) < weights) & ~at_random
    return own, np.where(follows, table["advice"].to_numpy(dtype=object), own)


def _numbers(
    study: Study,
    behavior: Behavior,
    table: pd.DataFrame,
    people: Array,
    cases: Array,
    protected: Array,
    weights: Array,
    at_random: Array,
    rng: np.random.Generator,
) -> tuple[Array, Array]:
    answer, guides = study.answer, _guides(study)
    step, origin = 10.0**-answer.decimals, 0.0
    if answer.type == "rating":
        step, origin = (answer.max - answer.min) / (len(answer.options) - 1), answer.min

    def as_typed(values: Array) -> Array:
        # Rounding up or down by chance keeps the mean, which a coarse scale would not.
        typed = origin + np.floor((values - origin) / step + rng.random(len(values))) * step
        return typed.round(answer.decimals).clip(answer.min, answer.max)

    on_scale = [guide for guide in guides[_scales.truth_is_event(study) :] if guide.std() > 0]
    centre = on_scale[0].mean() if on_scale else (answer.min + answer.max) / 2
    spread = on_scale[0].std() if on_scale else (answer.max - answer.min) / 6
    own = centre + 0.7 * spread * _own_views(study, behavior, guides[0], people, cases, rng)
    guesses = rng.uniform(answer.min, answer.max, len(own))
    own = as_typed(np.where(at_random, guesses, own - behavior.own_bias * protected))
    pull = np.nan_to_num(table["advice"].to_numpy(dtype=float) - own)
    return own, as_typed(own + weights * ~at_random * pull)
