"""The numbers that a model's learner gets, and the column of the table that each comes from."""

import numpy as np
from sklearn import preprocessing
from sklearn.compose import ColumnTransformer
from sklearn.feature_selection import SelectorMixin
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline

from fairkit._core.columns import column_names
from fairkit._core.typing import Array, Estimator, Features
from fairkit._meta.base import GroupEstimator, model_features
from fairkit._meta.column_types import branches, feature_names_in, is_passthrough
from fairkit._meta.predicting import split_pipeline, unwrap

_COLUMNWISE = (
    preprocessing.Binarizer,
    preprocessing.MaxAbsScaler,
    preprocessing.MinMaxScaler,
    preprocessing.OrdinalEncoder,
    preprocessing.PowerTransformer,
    preprocessing.QuantileTransformer,
    preprocessing.RobustScaler,
    preprocessing.StandardScaler,
    preprocessing.TargetEncoder,
)


class MixesColumns(Exception):
    """A step's outputs may each depend on several of the table's columns."""


def learner_input(
    model: Estimator, X: Features, players: Array
) -> tuple[Estimator, Features, Array]:
    """The innermost model, X as it gets it, and the player of each of those columns."""
    steps, last = split_pipeline(model)
    for step in steps:
        players, X = _output_players(step, players, column_names(X)), step.transform(X)
        if len(players) != X.shape[1]:
            raise MixesColumns
    # An ensemble's `estimator_` is only the pattern for its members.
    if not hasattr(last, "estimator_") or hasattr(last, "estimators_"):
        return last, X, players
    if isinstance(last, GroupEstimator):
        X, players = visible_part(last, X, players)
    return learner_input(last.estimator_, X, players)


def visible_part(wrapper: GroupEstimator, X: Features, players: Array) -> tuple[Features, Array]:
    """X as the model inside one of fairkit's estimators gets it, and those columns' players."""
    visible, names = model_features(wrapper, X), column_names(X)
    if names is not None:
        return visible, players[[names.index(name) for name in column_names(visible) or names]]
    is_whole = visible.shape[1] == len(players)
    return visible, players if is_whole else np.delete(players, wrapper.hidden_columns_)


def _output_players(step: Estimator, players: Array, names: list | None = None) -> Array:
    step = unwrap(step)
    if is_passthrough(step) or isinstance(step, _COLUMNWISE):
        return players
    if isinstance(step, Pipeline):
        for _, part in step.steps:
            players = _output_players(part, players)
        return players
    if isinstance(step, ColumnTransformer):
        return _by_branch(step, players, names)
    if isinstance(step, SelectorMixin):
        return players[step.get_support()]
    if isinstance(step, SimpleImputer):
        is_kept = step.keep_empty_features | (step.statistics_ == step.statistics_)
        indicated = step.indicator_.features_ if step.add_indicator else []
        return np.concatenate([players[is_kept], players[indicated]])
    if isinstance(step, preprocessing.OneHotEncoder):
        return players.repeat(_one_hot_widths(step))
    if isinstance(step, preprocessing.KBinsDiscretizer):
        return players if step.encode == "ordinal" else players.repeat(step.n_bins_)
    raise MixesColumns


def _by_branch(step: ColumnTransformer, players: Array, names: list | None) -> Array:
    own = feature_names_in(step) or list(range(len(players)))
    player_of = dict(zip(names if names and feature_names_in(step) else own, players, strict=False))
    outputs = []
    for key, part, picked in branches(step, own):
        inputs = np.array([player_of[name] for name in picked])
        width = step.output_indices_[key].stop - step.output_indices_[key].start
        is_one_player = not np.ptp(inputs)  # then any transformer will do
        outputs.append(
            np.full(width, inputs[0]) if is_one_player else _output_players(part, inputs)
        )
    return np.concatenate(outputs)


def _one_hot_widths(encoder: preprocessing.OneHotEncoder) -> Array:
    widths = np.array([len(labels) for labels in encoder.categories_])
    for position, rare in enumerate(getattr(encoder, "infrequent_categories_", [])):
        widths[position] -= 0 if rare is None else len(rare) - 1
    if encoder.drop_idx_ is not None:
        widths -= [dropped is not None for dropped in encoder.drop_idx_]
    return widths
