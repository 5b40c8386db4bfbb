import numpy as np
import pandas as pd
import pytest

from fairkit import (
    GroupFreeClassifier,
    GroupThresholdClassifier,
    InputError,
    RejectOptionClassifier,
)
from fairkit.metrics import make_fairness_scorer

pytestmark = pytest.mark.filterwarnings("ignore::fairkit.FairnessWarning")


def precision(tp, fp, fn, tn):
    return tp / (tp + fp) if tp + fp > 1e-12 else np.nan


def error_ratio(tp, fp, fn, tn):
    return (fn + 1) / (fp + 1)


def options(case, measure):
    """For each group, the cost, the measure and the selected share at each of its thresholds."""
    for group in np.unique(case.g):
        s, y, w, fp, fn = (
            values[case.g == group] for values in (case.s, case.y, case.w, case.fp, case.fn)
        )
        found = []
        for chosen in (s > cut for cut in [-1, *np.unique(s)]):
            cells = [w @ (chosen & (y == 1)), w @ (chosen & (y == 0))]
            cells += [w @ (~chosen & (y == 1)), w @ (~chosen & (y == 0))]
            cost = w @ np.where(y, ~chosen * fn, chosen * fp)
            found.append((cost / case.w.sum(), measure(*cells), w @ chosen / case.w.sum()))
        yield np.transpose(found)


@pytest.mark.usefixtures("no_small_groups")
@pytest.mark.parametrize("capacity", [None, 0.6])
@pytest.mark.parametrize(
    ("constraint", "measure"), [("predictive_parity", precision), (error_ratio, error_ratio)]
)
def test_it_equals_brute_force(constraint, measure, capacity, oracle, given_scores):
    for seed in range(30):
        case = oracle.case(seed, *[(2, 60), (3, 20)][seed % 2])
        costs, values, taken = (
            np.meshgrid(*parts) for parts in zip(*options(case, measure), strict=True)
        )
        gaps = np.where(sum(taken) <= (capacity or 1) + 1e-11, np.ptp(values, axis=0), np.nan)
        model = GroupThresholdClassifier(
            given_scores(),
            constraint=constraint,
            capacity=capacity,
            rank_by="score",
            **case.settings,
        )
        if np.isnan(gaps).all():
            with pytest.raises(InputError, match="capacity"):
                model.fit(case.X, case.y, sample_weight=case.w)
            continue
        model.fit(case.X, case.y, sample_weight=case.w)
        allowed = max(case.tolerance, np.nanmin(gaps)) + 1e-8
        assert model.cost_ == pytest.approx(sum(costs)[gaps <= allowed].min())
        assert model.gap_ <= allowed and model.constraint_met_ == (
            model.gap_ <= case.tolerance + 1e-8
        )
        assert make_fairness_scorer()(model, case.X, case.y, case.w) == pytest.approx(-model.gap_)


def test_a_small_group_follows_and_the_interval_holds_the_gap(given_scores):
    rng = np.random.default_rng(0)
    g = np.repeat([0, 1, 2], [3000, 3000, 8])
    X = pd.DataFrame({"s": rng.beta(2 + 2 * g, 3), "g": g})
    for constraint in ("predictive_parity", precision):
        model = GroupThresholdClassifier(
            given_scores(), sensitive_columns="g", constraint=constraint
        )
        model.fit(X, np.random.default_rng(1).random(len(X)) < X["s"])
        assert model.small_groups_ == [2] and model.gap_ <= 0.02
        assert model.gap_interval_[0] <= model.gap_ < model.gap_interval_[1] < 0.08


@pytest.mark.parametrize("rule", [GroupFreeClassifier, RejectOptionClassifier])
def test_other_rules_refuse_it(rule, oracle, given_scores):
    case = oracle.case(0)
    with pytest.raises(InputError) as refusal:
        rule(given_scores(), sensitive_columns="g", constraint="predictive_parity").fit(
            case.X, case.y
        )
    assert refusal.value.parameters == ["constraint"]
