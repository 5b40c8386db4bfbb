"""The five treatments, and the names that the whole pipeline shares."""

from typing import Final

CONTROL: Final = "control"
MODELS: Final = ("low_bias", "high_bias")
TREATMENTS: Final = (CONTROL, "low_bias", "low_bias_explained", "high_bias", "high_bias_explained")
RACES: Final = ("Black", "White")

#: The model that advises in each treatment; the control has none.
MODEL_OF: Final = {name: name.removesuffix("_explained") for name in TREATMENTS if name != CONTROL}
#: The treatments in which the advice comes with an explanation.
EXPLAINED: Final = tuple(name for name in TREATMENTS if name.endswith("_explained"))
