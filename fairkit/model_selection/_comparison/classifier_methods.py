"""The tables of methods for classification. A new method is one entry."""

from dataclasses import dataclass, replace
from typing import Any

from fairkit._core.groups import protected_mask
from fairkit._core.parallel import draw_seeds
from fairkit._core.scored import ScoredRows
from fairkit._core.typing import Estimator
from fairkit._meta.column_selection import picked_positions
from fairkit._meta.cross_fitting import CrossFittedModel, score_rows
from fairkit._meta.fitting import is_frozen, is_share
from fairkit._rules.lagrangian.search import LagrangianSearch
from fairkit._rules.reject_option import choose_band
from fairkit._rules.result import RuleResult
from fairkit._rules.thresholds.search import ThresholdSearch
from fairkit.compose import BlindedClassifier, ReweighingClassifier
from fairkit.inprocessing import AdversarialDebiasingClassifier
from fairkit.model_selection._blinding import WithoutProxies
from fairkit.model_selection._comparison.problem import ClassificationProblem
from fairkit.model_selection._comparison.runner import Method, Trial, fit_and_test, fit_blinded
from fairkit.model_selection._comparison.splits import Split, seeded
from fairkit.postprocessing import (
    GroupFreeClassifier,
    GroupThresholdClassifier,
    RejectOptionClassifier,
)

_FRONTIER = (0.005, 0.01, 0.02, 0.035, 0.05, 0.075, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.7, 1.0)
# Each point takes a search of its own here, so there are fewer.
_LAGRANGIAN_FRONTIER = (0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 1.0)
_COLUMNS = ("sensitive_columns", "drop_sensitive")
_COSTS = ("constraint", "fp_cost", "fn_cost", "cv", "pos_label", "favorable_label")
_THRESHOLDS = (*_COLUMNS, *_COSTS, "capacity", "costs")
_GROUP_FREE = ("sensitive_columns", *_COSTS, "capacity", "costs")


@dataclass(frozen=True)
class SharedScores:
    """One model's scores on a split, which all the rules share."""

    fitted: CrossFittedModel
    choosing: ScoredRows
    test: ScoredRows
    search: ThresholdSearch | LagrangianSearch
    seed: int

    def choose(self, tolerance: float, confidence: float | None = None) -> RuleResult:
        """The rule that the estimator would choose."""
        return self.search.choose(tolerance, confidence, draw_seeds(self.seed, 2)[1])


def shared_scores(estimator: Estimator, split: Split) -> SharedScores:
    """Fit the model and score the rows, unless an earlier method has."""
    if "scores" in split.shared:
        return split.shared["scores"]
    train, test, settings = split.train, split.test, split.problem.settings
    learner, is_group_free = settings.get("group_estimator"), not settings["group_at_decision"]
    fitted, choosing = score_rows(
        train.training(estimator, split.seed),
        train.rows,
        train.decisions.labels,
        probabilities=not is_group_free,  # a band is centred on a probability
        learn_groups=is_group_free,
        group_estimator=None if learner is None else seeded(learner, split.seed),
        refit=not (is_group_free and settings.get("confidence")),
    )
    scored, search = fitted.scored(test.X, test.rows), train.rule.search(choosing)
    scores = SharedScores(fitted, choosing, scored, search, split.seed)
    return split.shared.setdefault("scores", scores)


def _test_rule(
    result: RuleResult,
    scores: SharedScores,
    split: Split,
    *,
    guaranteed: bool = False,
    queued: bool = False,
) -> Trial:
    decisions, margins = result.rule.decide(scores.test), result.rule.margins(scores.test)
    if queued:
        decisions = split.test.queued(decisions, margins)
    counts, measures = split.test.measure(decisions, margins)
    fitted = {"met": result.met, "decision_shares": split.test.decision_shares(decisions)}
    return Trial(counts, measures, fitted, result.warnings(guaranteed=guaranteed))


def _run_default(model: Estimator, split: Split) -> Trial:
    """The rules' model serves where it saw all the training rows and all the columns."""
    settings = split.problem.settings
    if settings["drop_sensitive"] or (is_share(settings["cv"]) and not is_frozen(model)):
        return fit_and_test(model, split)
    scores = shared_scores(model, split)
    if len(scores.choosing) < len(split.train_rows):  # one fold's model, as for a tree
        return fit_and_test(model, split)
    features = scores.fitted.training.mask.features(split.test.X)
    return Trial(*split.test.measure_model(scores.fitted.outcome.model, features))


def _run_rule(model: Estimator, split: Split) -> Trial:
    scores = shared_scores(model.estimator, split)
    result = scores.choose(split.problem.rule.tolerance, model.confidence)
    return _test_rule(result, scores, split, guaranteed=model.confidence is not None)


def _run_cost_tuned(model: Estimator, split: Split) -> Trial:
    """The unconstrained rule, and the frontier that leads up to it."""
    scores, rule = shared_scores(model.estimator, split), split.problem.rule
    free, frontier = scores.choose(rule.constraint.no_limit), {}
    for tolerance in sorted(
        {*(_FRONTIER if rule.has_thresholds else _LAGRANGIAN_FRONTIER), rule.tolerance}
    ):
        result = scores.choose(tolerance) if tolerance < free.gap else free
        frontier[tolerance] = split.test.measure(result.rule.decide(scores.test))[1]
    return replace(_test_rule(free, scores, split), frontier=frontier)


def _run_band(model: RejectOptionClassifier, split: Split) -> Trial:
    scores, side = shared_scores(model.estimator, split), model.protected_group
    protected = None if side is None else protected_mask(side, scores.test.groups.names)
    rule, rows = split.problem.rule, scores.choosing
    if protected is None and len(rows.groups) > 2:
        protected = split.problem.disadvantaged(rows.confusion(rows.scores > 0.5))
    result, _ = choose_band(rows, rule.constraint, rule.tolerance, protected=protected)
    return _test_rule(result, scores, split, queued=True)


def _adversarial(estimator: Estimator, problem: ClassificationProblem) -> Any:
    on_selection = problem.constraint.name in ("demographic_parity", "disparate_impact")
    return AdversarialDebiasingClassifier(
        constraint="demographic_parity" if on_selection else "equalized_odds",
        # A column that the model leaves out may give the label away.
        features=picked_positions(estimator, problem.X),
        **problem.keywords(*_COLUMNS),
    )


METHODS = {
    "default": Method(
        "Default",
        "the model as it is, with a threshold of 0.5.",
        run=_run_default,
        runs="always",
        is_fair=False,
    ),
    "blinded": Method(
        "Blinded",
        "the same model, trained without the sensitive columns.",
        run=fit_blinded,
        is_fair=False,
        retrains=True,
        removes_groups=True,
    ),
    "cost_tuned": Method(
        "Cost-tuned, no constraint",
        "the cheapest threshold for each group, fair or not. What it saves over the default comes "
        "from tuning, so the price of fairness is counted from here.",
        lambda model, problem: GroupThresholdClassifier(
            model, tolerance=1.0, **problem.keywords(*_THRESHOLDS)
        ),
        _run_cost_tuned,
        uses_groups=True,
        runs="always",
        is_fair=False,
    ),
    "reject_option": Method(
        "Fair: reject option",
        "near a score of 0.5 the protected group gets the favourable outcome and others do not; "
        "the cheapest such band that meets the constraint.",
        lambda model, problem: RejectOptionClassifier(
            model, **problem.keywords(*_COLUMNS, *_COSTS, "tolerance", "protected_group")
        ),
        _run_band,
        uses_groups=True,
    ),
    "group_threshold": Method(
        "Fair: group thresholds",
        "the cheapest thresholds by group that meet the constraint.",
        lambda model, problem: GroupThresholdClassifier(
            model, **problem.keywords(*_THRESHOLDS, "tolerance", "confidence")
        ),
        _run_rule,
        uses_groups=True,
    ),
    "reweighing": Method(
        "Reweighing",
        "the model trained on rows weighted so that label and group are independent.",
        lambda model, problem: ReweighingClassifier(model, **problem.keywords(*_COLUMNS)),
        runs="request",
        retrains=True,
    ),
    "adversarial": Method(
        "Adversarial debiasing",
        "a neural network trained so that its scores do not reveal the group.",
        _adversarial,
        runs="request",
    ),
}

# The search for a less discriminatory alternative: no model here reads the group to decide.
GROUP_FREE_METHODS = {
    "blinded": Method(
        "Current: blinded",
        "the model as it is, without the sensitive columns and with a threshold of 0.5.",
        lambda model, problem: BlindedClassifier(model, **problem.keywords("sensitive_columns")),
        runs="always",
        is_fair=False,
    ),
    "cost_tuned": Method(
        "Cost-tuned, no constraint",
        "the same model, selecting each row for which that is expected to be cheaper. The price of "
        "fairness is counted from here.",
        lambda model, problem: GroupFreeClassifier(
            model, tolerance=1.0, **problem.keywords(*_GROUP_FREE)
        ),
        _run_cost_tuned,
        runs="always",
        is_fair=False,
    ),
    "without_proxies": Method(
        "Strongest proxies dropped",
        "the current model, also without the features that tell most about the group: up to "
        "three, and at most half of all.",
        lambda model, problem: WithoutProxies(model, **problem.keywords("sensitive_columns")),
        retrains=True,
    ),
    "reweighing": replace(METHODS["reweighing"], runs="default"),
    "adversarial": replace(METHODS["adversarial"], runs="default"),
    "group_free": Method(
        "Fair: group-free rule",
        "the cheapest rule that meets the constraint from the other columns alone. It works "
        "through features that go with the group, and can reorder people within a group.",
        lambda model, problem: GroupFreeClassifier(
            model, **problem.keywords(*_GROUP_FREE, "tolerance", "confidence")
        ),
        _run_rule,
    ),
}


def cost_methods(problem: ClassificationProblem) -> dict[str, Method]:
    """The table of methods for a study. Only the rules can follow a table of costs."""
    reads_group = problem.settings["group_at_decision"]
    table = METHODS if reads_group else GROUP_FREE_METHODS
    if not problem.has_cost_table:
        return table
    descriptions = {
        "cost_tuned": "each row gets the decision with the least expected cost that the capacities "
        "allow, fair or not. The price of fairness is counted from here.",
        "group_threshold": "the same, with an offset for each group and decision that meets the "
        "constraint at the least cost.",
    }
    return {
        name: replace(table[name], description=descriptions.get(name, table[name].description))
        for name in ("cost_tuned", "group_threshold" if reads_group else "group_free")
    }
