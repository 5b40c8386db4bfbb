"""Saving a fitted estimator as plain arrays, lists and dicts, beside the user's own models."""

import inspect
from typing import Any

import pandas as pd

from fairkit._core.cost_table import CostTable
from fairkit._core.decisions import Decisions
from fairkit._core.exceptions import InputError
from fairkit._core.table_encoding import CategoryEncoding, NumberEncoding, TableEncoder
from fairkit._meta.draws import DrawKey
from fairkit._meta.feature_mask import FeatureMask
from fairkit._meta.legacy.fold_routing import FoldRouter
from fairkit._meta.legacy.upgrade import upgrade
from fairkit._meta.scores import ScoreReader
from fairkit._rules.lagrangian.rule import LagrangianRule
from fairkit._rules.probability_calibration import (
    Calibration,
    Correction,
    GroupCalibration,
    LabelCalibration,
)
from fairkit._rules.quantile_transport import QuantileTable, Transport
from fairkit._rules.threshold_rule import ThresholdRule
from fairkit._rules.thresholds.expected_savings import ExpectedSavings

# Formats 1 and 2 have no number. Raise it when a part's fields change, and convert in `legacy`.
FORMAT = 3
_KIND = "fairkit part"
# A part is saved under its key here, so its class may move or be renamed.
_PARTS: dict[str, type] = {
    "calibration": Calibration,
    "categories": CategoryEncoding,
    "correction": Correction,
    "cost table": CostTable,
    "decisions": Decisions,
    "draw key": DrawKey,
    "expected savings": ExpectedSavings,
    "feature mask": FeatureMask,
    "fold router": FoldRouter,
    "group calibration": GroupCalibration,
    "label calibration": LabelCalibration,
    "lagrangian rule": LagrangianRule,
    "numbers": NumberEncoding,
    "quantile table": QuantileTable,
    "score reader": ScoreReader,
    "table encoder": TableEncoder,
    "threshold rule": ThresholdRule,
    "transport": Transport,
}
_KEYS = {part: key for key, part in _PARTS.items()}


class PlainState:
    """A mixin for estimators: their pickles name no class of fairkit's but their own."""

    def __getstate__(self) -> dict[str, Any]:
        return {name: _plain(value) for name, value in vars(self).items()} | {"_format": FORMAT}

    def __setstate__(self, state: dict[str, Any]) -> None:
        parameters = inspect.signature(type(self)).parameters.values()
        state = {parameter.name: parameter.default for parameter in parameters} | state
        if (number := state.pop("_format", None)) is None:
            state = upgrade(type(self).__name__, state)
        elif number > FORMAT:
            raise InputError(
                f"This {type(self).__name__} was saved in format {number}, and this fairkit reads "
                f"up to {FORMAT}. Upgrade fairkit."
            )
        vars(self).update({name: _restored(value) for name, value in state.items()})


def _plain(value: Any) -> Any:
    if type(value) in _KEYS:
        return {_KIND: _KEYS[type(value)]} | _plain(vars(value))
    if isinstance(value, pd.Series):
        return {_KIND: "series", "name": value.name, **_labelled(value), "values": value.to_numpy()}
    if isinstance(value, pd.DataFrame):
        values = [column.to_numpy() for _, column in value.items()]
        return {_KIND: "frame", **_labelled(value), "columns": list(value), "values": values}
    if type(value) is dict and not all(isinstance(key, str) for key in value):
        return {_KIND: "mapping", "keys": list(value), "values": _plain(list(value.values()))}
    if type(value) is dict:
        return {key: _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if type(value) is list else value


def _labelled(table: pd.Series | pd.DataFrame) -> dict[str, Any]:
    return {"index": table.index.tolist(), "levels": list(table.index.names)}


def _restored(value: Any) -> Any:
    if type(value) is list:
        return [_restored(item) for item in value]
    if type(value) is not dict:
        return value
    fields = {key: _restored(item) for key, item in value.items()}
    if (kind := fields.pop(_KIND, None)) is None:
        return fields
    if kind in _PARTS:
        part: Any = object.__new__(_PARTS[kind])
        vars(part).update(fields)
        return part
    if kind == "mapping":
        return dict(zip(fields["keys"], fields["values"], strict=True))
    index = pd.Index(fields["index"], tupleize_cols=len(fields["levels"]) > 1)
    index.names = fields["levels"]
    if kind == "series":
        return pd.Series(fields["values"], index, name=fields["name"])
    frame = pd.DataFrame(dict(enumerate(fields["values"])), index)
    return frame.set_axis(fields["columns"], axis=1)
