"""Turning scores into probabilities, on rows that the models have not seen."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit, logit, softmax
from sklearn.linear_model import LogisticRegression

from fairkit._core.scored import ScoredRows
from fairkit._core.typing import Array

# No probability is taken to be closer than this to 0 or 1.
_SURE = 1e-6
_MOST_KNOTS = 6
_MOST_OFFSETS = 50
_N_BINS = 400


@dataclass(frozen=True)
class Calibration:
    """Log odds that are piecewise linear in the score, plus an offset for each group.

    Without knots, the scores are probabilities already.
    """

    is_probability: bool
    knots: Array | None = None
    log_odds: Array | None = None
    offsets: Array | None = None

    @classmethod
    def fit(cls, rows: ScoredRows, *, by_group: bool) -> "Calibration":
        """Calibrate, unless the scores are probabilities that the labels do not contradict."""
        is_probability = bool(rows.scores.min() >= 0 and rows.scores.max() <= 1)
        z = _stretched(rows.scores) if is_probability else rows.scores
        weights = np.ones(len(z)) if rows.weights is None else rows.weights / rows.weights.mean()
        n_positive = int(np.count_nonzero(rows.actual))
        n_rarer = min(n_positive, len(z) - n_positive)
        if np.ptp(z) == 0 or not n_rarer:
            share = (weights @ rows.actual + 0.5) / (len(z) + 1)
            return cls(is_probability, z[:1], logit([share]))
        n_offsets = len(rows.groups) if by_group and len(rows.groups) <= _MOST_OFFSETS else 1

        # Rows with nearly the same score are fitted as one.
        bins = np.round((z - z.min()) * (_N_BINS / np.ptp(z))).astype(np.intp)
        cells = (bins * n_offsets + rows.groups.codes % n_offsets) * 2 + rows.actual
        used = np.flatnonzero(np.bincount(cells))
        sizes = np.bincount(cells, weights)[used]
        centres = np.bincount(cells, weights * z)[used] / sizes
        n_knots = min(2 + n_rarer // 100, _MOST_KNOTS)
        knots = np.unique(np.quantile(np.unique(z), np.linspace(0, 1, n_knots)))
        # Slopes are scaled to escape the penalty, which is to hold small groups' offsets near 0.
        ramps = 10 * np.clip((centres[:, None] - knots[:-1]) / np.diff(knots), 0, 1)
        design = np.column_stack([ramps, np.eye(n_offsets)[used // 2 % n_offsets]])
        model = LogisticRegression(C=0.25, solver="newton-cholesky").fit(design, used % 2, sizes)
        rises, offsets = np.split(model.coef_[0], [len(knots) - 1])
        log_odds = model.intercept_[0] + np.append(0, np.cumsum(10 * rises))
        if n_offsets == 1:
            fitted = cls(is_probability, knots, log_odds + offsets[0])
        else:
            fitted = cls(is_probability, knots, log_odds, offsets)
        if not is_probability:
            return fitted

        def likelihood(calibration: Calibration) -> float:
            p = calibration(rows.scores, rows.groups.codes)
            return float(weights @ np.log(np.where(rows.actual, p, 1 - p)))

        # The Bayesian information criterion.
        penalty = (len(knots) + n_offsets - 1) * np.log(len(z)) / 2
        return fitted if likelihood(fitted) - likelihood(cls(True)) > penalty else cls(True)

    def __call__(self, scores: Array, codes: Array | None = None) -> Array:
        """Each row's probability of the positive label."""
        if self.knots is not None and self.log_odds is not None:
            z = _stretched(scores) if self.is_probability else scores
            log_odds = np.interp(z, self.knots, self.log_odds)
            scores = expit(log_odds if self.offsets is None else log_odds + self.offsets[codes])
        return np.clip(scores, _SURE, 1 - _SURE)

    def expected_rows(self, rows: ScoredRows) -> ScoredRows:
        """Each row twice, with either label, and weighted by that label's probability."""
        p, n = self(rows.scores, rows.groups.codes), len(rows.scores)
        twice = rows.take(np.tile(np.arange(n), 2))
        return replace(twice, actual=np.repeat([True, False], n), weights=np.append(p, 1 - p))


@dataclass(frozen=True)
class Correction:
    """What else a rule knows of a row says about its label, where the score missed it.

    A rule also goes by a row's own costs and, if it is not told the group, by the row's scores for
    the groups. Either can go with the label: large loans often default less. Left out, that would
    bias the probabilities just where the rule departs from the order of the scores.
    """

    #: Of a constant, the log odds so far, and each of `_covariates`.
    terms: Array
    #: The label whose probability it corrects.
    label: int = 1

    @classmethod
    def fit(cls, rows: ScoredRows, p: Array, label: int = 1) -> "Correction | None":
        """None unless the labels call for it. The rows have `label` as their positive."""
        if rows.actual.all() or not rows.actual.any():
            return None
        design, weights = _covariates(rows, p, label), rows.shares() * len(p)
        if design.shape[1] == 1:
            return None
        model = LogisticRegression(solver="newton-cholesky")
        losses = []
        for columns in (design[:, :1], design):
            log_odds = model.fit(columns, rows.actual, weights).decision_function(columns)
            losses.append(-weights @ log_expit(np.where(rows.actual, log_odds, -log_odds)))
        # Costs seldom tell anything, so they need clear proof. For the groups, Akaike's will do.
        needed = np.log(len(p)) if rows.group_scores is None else design.shape[1] - 1
        is_clear = losses[0] - losses[1] > needed
        return cls(np.append(model.intercept_, model.coef_), label) if is_clear else None

    def __call__(self, rows: ScoredRows, p: Array) -> Array:
        """The corrected probabilities."""
        log_odds = self.terms[0] + _covariates(rows, p, self.label) @ self.terms[1:]
        return expit(log_odds).clip(_SURE, 1 - _SURE)


def _covariates(rows: ScoredRows, p: Array, label: int) -> Array:
    columns = [logit(p)]
    if not rows.costs.by_group:
        # What is at stake under each label. The rule may not know the group, so those are averaged.
        means = [[cell.mean(axis=0) for cell in by_label] for by_label in rows.costs.cells]
        stakes = np.ptp([[np.broadcast_to(cost, len(p)) for cost in row] for row in means], axis=0)
        total = stakes.sum(axis=0)
        share = np.divide(stakes[label], total, out=np.full(len(p), 0.5), where=total > 0)
        columns.append(logit(share.clip(1e-3, 1 - 1e-3)))
    if rows.group_scores is not None:
        columns.append(_stretched(rows.group_scores[:, 1:].clip(1e-3, 1 - 1e-3)))
    return np.column_stack(columns)


@dataclass(frozen=True)
class LabelCalibration:
    """Each label's probability: one against the rest, normalised (Zadrozny and Elkan, 2002).

    Of two labels, only the positive one is calibrated.
    """

    calibrations: list[Calibration]
    corrections: list[Correction | None]

    @classmethod
    def fit(cls, rows: ScoredRows) -> "LabelCalibration":
        """With an offset for each group, if the rule is told the groups."""
        calibrations, corrections = [], []
        for label in _calibrated_labels(rows):
            binary = rows.one_vs_rest(label)
            calibrations.append(Calibration.fit(binary, by_group=rows.group_scores is None))
            p = calibrations[-1](binary.scores, rows.groups.codes)
            corrections.append(Correction.fit(binary, p, label))
        return cls(calibrations, corrections)

    def __call__(self, rows: ScoredRows) -> Array:
        """The probabilities, as labels by rows."""
        found = []
        for scores, calibration, correction in zip(
            np.atleast_2d(rows.scores.T), self.calibrations, self.corrections, strict=True
        ):
            p = calibration(scores, rows.groups.codes)
            found.append(p if correction is None else correction(rows, p))
        return np.array([1 - found[0], found[0]]) if len(found) == 1 else found / np.sum(found, 0)


def _calibrated_labels(rows: ScoredRows) -> range:
    return range(1, 2) if rows.scores.ndim == 1 else range(rows.scores.shape[1])


@dataclass(frozen=True)
class GroupCalibration:
    """Each group's probability, given a model's scores for the groups, and given the label.

    Its log odds are linear in the model's probability and the logarithm of that, in the labels'
    log odds and in the label. The last two catch what the model of the groups missed.
    """

    #: The weights of the model's log probability, and of its probability.
    scales: Array
    #: A column for each group. Rows: a constant, and then for each label but the first its log
    #: odds, and for each such label its indicator.
    terms: Array

    @classmethod
    def fit(cls, rows: ScoredRows, p: Array) -> "GroupCalibration":
        """By maximum likelihood, with a prior that keeps small groups' terms near zero."""
        assert rows.group_scores is not None
        (n, n_groups), codes, weights = rows.group_scores.shape, rows.groups.codes, rows.shares()
        scores, observed = _both_scales(rows.group_scores).reshape(2, -1), (codes, np.arange(n))
        indicators = rows.actual == np.arange(1, len(p))[:, None]
        design = np.vstack([np.ones(n), _stretched(p[1:]), indicators])
        prior = np.append(0.01, np.ones(len(design) - 1))[:, None] / n
        # Scaled so that the loss bends about alike in every direction.
        units = 1 / np.sqrt(np.bincount(codes, weights, n_groups) + 1 / n)

        def loss(values: Array) -> tuple[float, Array]:
            terms = values[2:].reshape(-1, n_groups) * units
            chances = softmax((values[:2] @ scores).reshape(-1, n) + terms.T @ design, axis=0)
            value = (prior * terms**2).sum() / 2 - weights @ np.log(chances[observed] + 1e-300)
            chances[observed] -= 1
            chances *= weights
            slopes = (design @ chances.T + prior * terms) * units
            return value, np.append(scores @ chances.ravel(), slopes)

        start = np.append(1.0, np.zeros(len(design) * n_groups + 1))
        bounds = [(0, None)] * 2 + [(None, None)] * (len(start) - 2)
        found = minimize(loss, start, jac=True, bounds=bounds, options={"ftol": 0.01 / n}).x
        return cls(found[:2], found[2:].reshape(-1, n_groups) * units)

    def __call__(self, scores: Array, p: Array) -> Array:
        """The chance of each group and label, as groups by labels by rows."""
        constant, slopes, by_label = self.terms[0], self.terms[1 : len(p)], self.terms[len(p) :]
        logs, plain = _both_scales(scores)
        log_odds = self.scales[0] * logs + self.scales[1] * plain + constant[:, None]
        log_odds += slopes.T @ _stretched(p[1:])
        odds = np.exp(log_odds - log_odds.max(axis=0))
        ratios = np.ones((len(odds), len(p), 1))
        ratios[:, 1:, 0] = np.exp(by_label.T)
        joint = odds[:, None] * ratios
        joint *= p / joint.sum(axis=0)
        return joint


def _both_scales(scores: Array) -> Array:
    """Logarithms suit a smooth model, and the probabilities one that often says 0."""
    return np.ascontiguousarray([np.log(scores.T + 1e-4), 4 * scores.T])


def _stretched(probabilities: Array) -> Array:
    """Log odds, with the far tails pulled in, so that scores of 0 and 1 do not rule the fit."""
    return 4 * np.arcsinh(logit(np.clip(probabilities, 1e-12, 1 - 1e-12)) / 4)
