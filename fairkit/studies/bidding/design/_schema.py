"""What a design file of version 1 holds, and what makes one consistent."""

from typing import Annotated, Literal, Self

from pydantic import (
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    model_validator,
)

from fairkit._io.validation import Settings
from fairkit.studies.bidding._treatments import MODELS, RACES

#: A phase has a task for each combination of these.
CELL = ["host_race", "many_beds", "superhost"]


class _Part(Settings):
    # Version 1 has always passed over what it does not know, such as a researcher's comment.
    model_config = ConfigDict(extra="ignore")


class Explanations(_Part):
    """Each model's SHAP values for one listing."""

    low_bias: dict[str, float]
    high_bias: dict[str, float]


class Task(_Part):
    """A row of ``StudyDesign.tasks``, with what participants see of it."""

    phase: Literal[1, 2]
    counterfactual: bool
    pair: NonNegativeInt
    host_race: Literal["Black", "White"]
    many_beds: bool
    superhost: bool
    budget: PositiveFloat
    asking_price: PositiveFloat
    likely_bid: float
    low_bias: float
    high_bias: float
    source: str
    features: dict[str, bool | int | float | str]
    explanations: Explanations

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.counterfactual != (self.pair > 0):
            raise ValueError("its pair number does not fit counterfactual.")
        if self.features.get("host_race") != self.host_race:
            raise ValueError("it has two different values of host_race.")
        return self


class Prices(_Part):
    """The training prices, as the tutorial shows them."""

    n: NonNegativeInt
    mean: NonNegativeFloat
    q1: NonNegativeFloat
    median: NonNegativeFloat
    q3: NonNegativeFloat
    edges: list[float]
    counts: list[NonNegativeInt]

    @model_validator(mode="after")
    def _has_a_histogram(self) -> Self:
        if not 1 < len(self.edges) == len(self.counts) or not any(self.counts):
            raise ValueError("the histogram needs a count for each edge.")
        return self


class DesignFile(_Part):
    """The whole file."""

    simulated: bool
    city: str
    reward_share: Annotated[float, Field(ge=0, le=1)]
    bonus_ratio: PositiveFloat
    notes: list[str]
    counts: dict[str, int]
    covariates: list[str]
    price_gap: dict[str, dict[str, int | float | None]]
    models: dict[str, dict[str, float | None]]
    training_prices: Prices
    tasks: dict[str, Task]

    @model_validator(mode="after")
    def _fills_both_phases(self) -> Self:
        pairs: dict[int, list[Task]] = {}
        for task in self.tasks.values():
            pairs.setdefault(task.pair, []).append(task)
        single = pairs.pop(0, [])
        for number, pair in pairs.items():
            races = tuple(sorted(task.host_race for task in pair))
            if races != RACES or pair[0].phase != pair[1].phase:
                raise ValueError(f"pair {number} needs one Black and one White host, in one phase.")
        for phase in (1, 2):
            cells = {tuple(getattr(t, name) for name in CELL) for t in single if t.phase == phase}
            if len(cells) < 2 ** len(CELL):
                raise ValueError(f"phase {phase} lacks a cell of race × beds × superhost.")
            if not any(pair[0].phase == phase for pair in pairs.values()):
                raise ValueError(f"phase {phase} lacks a pair.")
        return self

    @model_validator(mode="after")
    def _explains_the_advice(self) -> Self:
        features = list(next(iter(self.tasks.values())).features)
        for model in MODELS:
            if (base_value := self.models.get(model, {}).get("base_value")) is None:
                raise ValueError(f"models.{model}.base_value is missing.")
            for name, task in self.tasks.items():
                values = getattr(task.explanations, model)
                if not set(features) == set(task.features) == set(values):
                    raise ValueError(f"task {name!r} does not show and explain the same features.")
                if abs(base_value + sum(values.values()) - getattr(task, model)) >= 0.005:
                    raise ValueError(f"the {model} explanation of task {name!r} does not add up.")
        return self
