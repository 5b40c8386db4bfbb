"""How a listing's features and their explanation are worded and shaded."""

from typing import Any

from fairkit.studies._site.protocol import Fact, shade
from fairkit.studies._site.wording import Wording
from fairkit.studies.bidding._treatments import MODELS
from fairkit.studies.bidding.design import StudyDesign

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


def describe_listings(
    design: StudyDesign, model: str | None, wording: Wording
) -> dict[str, dict[str, tuple[Fact, ...]]]:
    """Each listing's lines by section; with a `model`, those of phase 1, with its explanation."""
    features, effects, largest = design.features, None, 1.0
    if model is not None:
        features = features[design.tasks["phase"] == 1]
        effects = design.explanations[model]
        # One scale for both models and all tasks, so that a shade always means the same amount.
        largest = max(design.explanations[m].loc[features.index].abs().max().max() for m in MODELS)
    described: dict[str, dict[str, tuple[Fact, ...]]] = {}
    for listing, values in features.to_dict("index").items():
        sections: dict[str, list[Fact]] = {"Host": [], "Home": [], "Reviews": []}
        for name, value in values.items():
            look = () if effects is None else _look(effects.at[listing, name], largest, wording)
            sections[_section(name)].append(Fact(name, _label(name), _value(name, value), *look))
        described[listing] = {title: tuple(lines) for title, lines in sections.items() if lines}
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


def _look(effect: float, largest: float, wording: Wording) -> tuple[str, str]:
    sign = "▲ +" if effect > 0 else "▼ " if effect < 0 else ""
    return sign + wording.money(effect, cents=True), shade(effect, largest)
