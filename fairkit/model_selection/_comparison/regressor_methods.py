"""The table of methods for regression. A new method is one entry."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from fairkit._core.typing import Estimator
from fairkit._meta.base import fit_quietly
from fairkit._meta.cross_fitting import score_values
from fairkit._rules.barycenter import choose_transport
from fairkit._rules.quantile_transport import blend
from fairkit.inprocessing import DemographicParityRegressor
from fairkit.model_selection._comparison.runner import Method, Trial, fit_blinded
from fairkit.model_selection._comparison.splits import Split
from fairkit.postprocessing import BarycenterRegressor

TOLERANCES = (0.01, 0.02, 0.035, 0.05, 0.075, 0.1, 0.15, 0.2, 0.3, 0.5, 1.0)
_COLUMNS = ("sensitive_columns", "drop_sensitive", "key_column")
_BISECTIONS = 12


def at_any_tolerance(model: Estimator, split: Split) -> Callable[[float], Trial]:
    """A fair method's trial, given a tolerance. The reduction is refitted, the barycenter not."""
    if isinstance(model, DemographicParityRegressor):
        return lambda tolerance: _run_reduction(model.set_params(tolerance=tolerance), split)
    train, test = split.train, split.test
    training = train.training(model.estimator, split.seed)
    fitted_model, held_out = score_values(training, train.groups, train.weights)
    fit, scores = choose_transport(held_out), fitted_model.outcome.scores(test.X)
    fair = fit.transport(scores, test.groups.codes, fitted_model.draws_of(test.X))
    gap = partial(fit.gap, counted=train.counted)

    def trial(tolerance: float) -> Trial:
        strength = _least_strength(gap, tolerance)
        fitted = {"train_gap": gap(strength), "train_error": fit.error(strength)}
        predicted, measures = test.measure(blend(scores, fair, strength))
        found = list(fit.warnings(strength))
        return Trial(predicted, measures, fitted | {"strength": strength}, found)

    return trial


def _least_strength(gap: Callable[[float], float], tolerance: float) -> float:
    """The strength at which the gap has come down to the tolerance, or 1 if it never does."""
    if gap(0) <= tolerance:
        return 0.0
    too_weak, enough = 0.0, 1.0
    for _ in range(_BISECTIONS):
        middle = (too_weak + enough) / 2
        too_weak, enough = (too_weak, middle) if gap(middle) <= tolerance else (middle, enough)
    return enough


def _run_reduction(model: DemographicParityRegressor, split: Split) -> Trial:
    model, found = fit_quietly(model, split.train.X, split.train.y, split.train.weights)
    fitted = {"train_gap": model.gap_, "train_error": model.cost_}
    predicted, measures = split.test.measure_model(model, split.test.X)
    return Trial(predicted, measures, fitted, found)


def _run_barycenter(model: BarycenterRegressor, split: Split) -> Trial:
    at, asked = at_any_tolerance(model, split), split.problem.settings["tolerance"]
    trials = {tolerance: at(tolerance) for tolerance in sorted({*TOLERANCES, asked})}
    return replace(trials[asked], frontier={step: own.measures for step, own in trials.items()})


METHODS = {
    "default": Method("Default", "the model as it is.", runs="always", is_fair=False),
    "blinded": Method(
        "Blinded",
        "the same model, trained without the sensitive columns.",
        run=fit_blinded,
        is_fair=False,
        retrains=True,
        removes_groups=True,
    ),
    "reduction": Method(
        "Fair: reduction",
        "a mixture of models that are trained to meet the tolerance (Agarwal, Dudík and Wu, 2019). "
        "It needs the group at prediction time only if that is a feature.",
        lambda model, problem: DemographicParityRegressor(
            model, **problem.keywords(*_COLUMNS, "tolerance", "prediction")
        ),
        _run_reduction,
        retrains=True,
    ),
    "barycenter": Method(
        "Fair: barycenter",
        "each group's predictions are moved, in their order, towards the average of all groups' "
        "distributions, until the tolerance is met (Chzhen and others, 2020). It needs the group "
        "at prediction time.",
        lambda model, problem: BarycenterRegressor(model, **problem.keywords(*_COLUMNS, "cv")),
        _run_barycenter,
        uses_groups=True,
    ),
}


def regression_methods(group_at_decision: bool) -> dict[str, Method]:
    """The table of methods for a study. Without the group, the blinded model is the baseline."""
    if group_at_decision:
        return METHODS
    current = Method(
        "Current: blinded",
        "the model as it is, without the sensitive columns.",
        run=fit_blinded,
        runs="always",
        is_fair=False,
    )
    return {"blinded": current, "reduction": METHODS["reduction"]}
