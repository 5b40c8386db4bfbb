"""How a listing's features and their explanation are worded and shaded."""

import math
from typing import Any, NamedTuple

from fairkit.studies.bidding.design import MODELS, StudyDesign
from fairkit.studies.bidding.site._questions import dollars

_SHADES = 6
_LABELS = {
    "host_race": "Race",
    "host_is_superhost": "Superhost",
    "host_identity_verified": "Identity verified",
    "host_listings_count": "Listings hosted",
    "neighbourhood": "Neighborhood",
    "accommodates": "Guests",
    "n_amenities": "Amenities",
    "instant_bookable": "Instant booking",
    "review_scores_rating": "Overall rating",
    "review_scores_checkin": "Check-in",
}


class Feature(NamedTuple):
    """A line of a listing. `effect` and `shade` are empty where there is no explanation."""

    name: str
    label: str
    value: str
    effect: str = ""
    shade: str = ""


def describe_listings(
    design: StudyDesign, model: str | None
) -> dict[str, dict[str, list[Feature]]]:
    """Each listing's lines by section; with a `model`, those of phase 1, with its explanation."""
    features, effects, largest = design.features, None, 1.0
    if model is not None:
        features = features[design.tasks["phase"] == 1]
        effects = design.explanations[model]
        # One scale for both models and all tasks, so that a shade always means the same amount.
        largest = max(design.explanations[m].loc[features.index].abs().max().max() for m in MODELS)
    described: dict[str, dict[str, list[Feature]]] = {}
    for listing, values in features.to_dict("index").items():
        sections: dict[str, list[Feature]] = {"Host": [], "Home": [], "Reviews": []}
        for name, value in values.items():
            look = () if effects is None else _look(effects.at[listing, name], largest)
            sections[_section(name)].append(Feature(name, _label(name), _value(name, value), *look))
        described[listing] = {title: lines for title, lines in sections.items() if lines}
    return described


def _section(name: str) -> str:
    return "Host" if name.startswith("host_") else "Reviews" if "review" in name else "Home"


def _label(name: str) -> str:
    words = name.removeprefix("review_scores_").removeprefix("host_").replace("_", " ")
    return _LABELS.get(name, words[:1].upper() + words[1:])


def _value(name: str, value: Any) -> str:
    if isinstance(value, bool):
        return "Yes" if value else "No"
    if isinstance(value, float | int):
        text = f"{value:,.2f}"
        return text if name.startswith("review_scores_") else text.rstrip("0").rstrip(".")
    return str(value)


def _look(effect: float, largest: float) -> tuple[str, str]:
    if effect == 0:
        return dollars(0, cents=True), "up-0"
    # The square root keeps small effects visible beside the largest.
    strength = round(_SHADES * math.sqrt(abs(effect) / largest))
    sign, direction = ("▲ +", "up") if effect > 0 else ("▼ ", "down")
    return sign + dollars(effect, cents=True), f"{direction}-{strength}"
