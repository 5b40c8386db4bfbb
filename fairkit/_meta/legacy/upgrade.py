"""From the state of an estimator in format 1 (release 35295ab) or 2 (f904198) to today's."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from fairkit._core.columns import as_keys
from fairkit._core.cost_table import CostTable
from fairkit._core.decisions import Decisions
from fairkit._core.exceptions import FairnessWarning
from fairkit._core.table_encoding import CategoryEncoding, NumberEncoding, TableEncoder
from fairkit._meta.draws import DrawKey
from fairkit._meta.feature_mask import FeatureMask
from fairkit._meta.legacy import Record
from fairkit._meta.legacy.fold_routing import FoldRouter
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

State = dict[str, Any]
# The classes whose fields have not changed.
_SAME: dict[str, type] = {
    "Calibration": Calibration,
    "Correction": Correction,
    "GroupCalibration": GroupCalibration,
    "QuantileTable": QuantileTable,
    "TableEncoder": TableEncoder,
    "Transport": Transport,
    "_Categories": CategoryEncoding,
    "_Numbers": NumberEncoding,
}


def upgrade(kind: str, state: State) -> State:
    """The state with which an estimator of this class decides as it did."""
    state = {name: _unchanged(value) for name, value in state.items()}
    state.pop("_sklearn_version", None)
    is_fitted = any(name.endswith("_") for name in state)
    if not is_fitted or kind in ("Blinder", "ProxyRemover"):
        return state
    columns = _Columns(state)
    optional = [*state.pop("_optional", ()), *state.pop("_dropped", ())]
    hides = state.get("drop_sensitive") or kind.startswith(("Blinded", "WithoutProxies"))
    hidden = columns.positions(state["sensitive_columns"]) if hides else []
    hidden += columns.positions(state.get("key_column"))

    if "favorable_decisions_" in state:
        hidden = _rule_classifier(kind, state, columns, hidden)
    elif kind == "BarycenterRegressor":
        hidden = _scorers(state, columns, hidden, [state.pop("_scorer", None)], {})
    elif kind == "DemographicParityRegressor":
        state["_draw_key"] = DrawKey(
            state.pop("_seed"), state["key_column"], columns.mask(hidden), []
        )
        state.setdefault("_offset", 0.0)
    elif kind == "AdversarialDebiasingClassifier":
        if state["features"] is not None:
            hidden += columns.without(columns.positions(state["features"]))
        network = vars(state["_network"])
        state["_network"] = {"shape": network["_shape"], "parameters": network["parameters"]}
    elif kind == "WithoutProxies":
        state["_constants"] = {place: cell[0] for place, cell in state["_constants"].items()}
    state.pop("_blinder", None)
    state["_mask"] = columns.mask(hidden)
    state["hidden_columns_"] = [columns.keys[position] for position in sorted(set(hidden))]
    state["required_columns_"] = [columns.keys[position] for position in columns.without(optional)]
    return state


class _Columns:
    """The columns of an estimator's training rows."""

    def __init__(self, state: State) -> None:
        names = state.get("feature_names_in_")
        self.keys = list(range(state.get("n_features_in_", 0))) if names is None else names.tolist()

    def positions(self, keys: Any) -> list[int]:
        """Where named columns stand. A name that is no column is an index level."""
        keys = [] if keys is None or callable(keys) else as_keys(keys)
        return [
            self.keys.index(key) if key in self.keys else key % len(self.keys)
            for key in keys
            if key in self.keys or not isinstance(key, str)
        ]

    def without(self, positions: list[int]) -> list[int]:
        return [position for position in range(len(self.keys)) if position not in positions]

    def mask(self, hidden: list[int]) -> FeatureMask:
        shown = self.without(hidden) if hidden else None
        return FeatureMask(shown, shown)


def _unchanged(value: Any) -> Any:
    """Records of the classes in `_SAME`, as objects of today's."""
    if type(value) is list:
        return [_unchanged(item) for item in value]
    if not isinstance(value, Record):
        return value
    fields = {name: _unchanged(field) for name, field in vars(value).items()}
    if (name := type(value).__name__) in _SAME:
        value = object.__new__(_SAME[name])
    vars(value).update(fields)
    return value


def _rule_classifier(kind: str, state: State, columns: _Columns, hidden: list[int]) -> list[int]:
    positive, classes = state.pop("_positive"), state["classes_"]
    state["_order"] = np.array([1 - positive, positive])
    labels, wanted = classes[state["_order"]].tolist(), state["favorable_label"]
    favorable = 1 if wanted is None else labels.index(wanted)
    state["_decisions"] = Decisions(labels, labels, favorable, 1)
    state |= {"decisions_": classes, "favorable_decision_": labels[favorable], "small_groups_": []}
    state["positive_decision_"] = labels[1]
    state["_unknown"] = state.pop("_blanked", [])

    old: Any = state.get("_rule") or ThresholdRule.single(state.pop("_thresholds"), (0, 1))
    if type(old).__name__ == "PricedRule":
        offsets = np.array([0 * old.charges, old.charges[::-1] + old.fee]).transpose(0, 2, 1)
        calibration = LabelCalibration([old.outcome], [old.correction])
        state["_rule"] = LagrangianRule(calibration, old.groups, offsets.reshape(2, -1), old.jitter)
        state["offsets_"] = offsets[state["_order"]][..., state["_order"]]
    else:
        ranking = getattr(old, "ranking", None)
        if ranking is not None:
            charges = None if ranking.charges is None else ranking.charges[::-1].T
            ranking = ExpectedSavings(
                ranking.calibration, ranking.correction, ranking.rate, charges
            )
        limits = state.pop("_score_limits", None) or old.limits
        cuts = getattr(old, "cuts", None)
        rule = state["_rule"] = ThresholdRule(
            old.thresholds, old.probabilities, limits, cuts, ranking=ranking
        )
        index = state["favorable_decisions_"].index
        state.setdefault("thresholds_", pd.Series(rule.likeliest, index, name="threshold"))
        state.setdefault("rank_by_", "score")
    state["_group_costs"] = None if state["_rule"].uses_costs else CostTable([])
    reading = {"pos_label": labels[1], "squeeze": kind == "RejectOptionClassifier"}
    return _scorers(state, columns, hidden, state.pop("_scorers", [None]), reading)


def _scorers(
    state: State, columns: _Columns, hidden: list[int], scorers: list[Any], reading: State
) -> list[int]:
    """Set the readers and the draws, and give the columns that `estimator_` does not get."""
    if scorers[0] is None:  # format 1
        state["_reader"] = ScoreReader(columns.mask(hidden), **reading)
        state["_draw_key"] = DrawKey(
            state.pop("_seed", 0), state.get("key_column"), FeatureMask(), []
        )
        return hidden
    for scorer, prefix in zip(scorers, ("", "_group"), strict=False):
        view = scorer.view
        withheld = columns.positions(view.hidden) + columns.positions(view.key_column)
        key = DrawKey(scorer.seed, view.key_column, columns.mask(list(view.unkeyed)), [])
        models, mask = list(scorer.folds or [scorer.model]), columns.mask(withheld)
        if prefix:
            readers = [ScoreReader(mask, classes=_group_classes(model)) for model in models]
            models = [model.estimator_ for model in models]
        else:
            readers = [ScoreReader(mask, **reading)] * len(models)
            hidden, state["_draw_key"] = withheld, key
        state[f"{prefix}_reader"] = readers[0]
        if scorer.folds:
            state[f"{prefix}_reader"] = FoldRouter(models, readers, list(scorer.shares), key)
            state.setdefault("fold_estimators_", []).extend(models)
    if "fold_estimators_" in state:
        text = (
            "This stored model sends each row to one of its folds' models by a hash of the row, so "
            "a tiny change in a row can change its answer. It decides as it did, but refit it: a "
            "new fit decides with one model."
        )
        warnings.warn(FairnessWarning(text, kind="refit"), stacklevel=5)
    return hidden


def _group_classes(model: Any) -> list[Any]:
    classes = [None] * len(model.names)
    for group, name in zip(model.columns_, model.estimator_.classes_.tolist(), strict=True):
        classes[group] = name
    return classes
