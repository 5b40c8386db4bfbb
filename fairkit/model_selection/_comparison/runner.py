"""The one comparison runner: every method of a table on every split, and the trials added up."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import pandas as pd

from fairkit._core.checks import check_choice, check_integer, show
from fairkit._core.columns import as_keys, take_rows
from fairkit._core.exceptions import FairnessWarning, InputError, Parameter
from fairkit._core.parallel import RandomState, draw_seeds, run_jobs
from fairkit._core.text import join_words
from fairkit._core.typing import Estimator
from fairkit._meta.feature_mask import check_hidden
from fairkit._meta.fitting import fit_clone, is_frozen
from fairkit.model_selection._blinding import blinded_table
from fairkit.model_selection._comparison.splits import Split, paired_with, seeded, summarize


@dataclass(frozen=True)
class Trial:
    """What a method did on one split."""

    #: On the test rows: a classifier's confusion counts, or a regressor's predictions.
    outcome: Any
    measures: dict[str, float]
    #: What the fit measured on its own rows, and what it warned of.
    fitted: dict[str, Any] = field(default_factory=dict)
    warnings: list[FairnessWarning] = field(default_factory=list)
    #: The measures at further tolerances, from a method that needs no further fits for them.
    frontier: dict[float, dict[str, float]] = field(default_factory=dict)


def fit_and_test(model: Estimator, split: Split, hidden: Any = ()) -> Trial:
    """Fit a model without the `hidden` columns and the key, and measure it on the test rows."""
    whole, train = split.problem, split.train
    key_column = whole.settings.get("key_column")
    hidden = [*as_keys(hidden), *([] if key_column is None else [key_column])]
    X = blinded_table(whole.X, hidden, model) if hidden else whole.X
    fitted = fit_clone(model, take_rows(X, split.train_rows), train.y, train.weights)
    return Trial(*split.test.measure_model(fitted, take_rows(X, split.test_rows)))


def without_advice(warning: FairnessWarning) -> tuple[Any, ...]:
    """A warning's parts, without advice that only the estimator's own user can follow."""
    return warning.parts[:-1] if getattr(warning, "has_advice", False) else warning.parts


def fit_blinded(model: Estimator, split: Split) -> Trial:
    """Fit a model without the sensitive columns, and measure it on the test rows."""
    return fit_and_test(model, split, split.problem.settings["sensitive_columns"])


@dataclass(frozen=True)
class Method:
    """An entry in a table of methods."""

    label: str
    description: str | None = None
    #: From the base model and the problem to the method's unfitted estimator.
    build: Callable[[Any, Any], Any] = lambda estimator, _: estimator
    #: Tries a seeded copy of that estimator on a split. It is sent to workers, so no lambda.
    run: Callable[[Any, Split], Trial] = fit_and_test
    #: When it runs: "always", by "default", or on "request".
    runs: str = "default"
    is_fair: bool = True
    #: Whether it needs each row's group to predict, even if its model does not see it.
    uses_groups: bool = False
    retrains: bool = False
    removes_groups: bool = False

    def obstacle(self, estimator: Estimator, sensitive_columns: Any) -> str | None:
        """Why the method cannot run on this model, if it cannot."""
        if self.retrains and is_frozen(estimator):
            return "a frozen model is never retrained"
        if self.removes_groups and callable(sensitive_columns):
            return "a callable sensitive_columns does not say what to remove"
        return None


def choose_methods(
    table: Mapping[str, Method], asked: Any, estimator: Estimator, sensitive_columns: Any
) -> dict[str, Method]:
    """The methods that were asked for and those that always run, in the table's order."""
    obstacles = {name: own.obstacle(estimator, sensitive_columns) for name, own in table.items()}
    names = [] if asked is None else as_keys(asked)
    for name in names:
        check_choice("methods", name, [*table, "all"])
        if obstacles.get(name):
            raise InputError(Parameter("methods"), f" cannot hold {show(name)}: {obstacles[name]}.")
    running = ["always", "default"] if asked is None else ["always"]
    return {
        name: own
        for name, own in table.items()
        if not obstacles[name] and (own.runs in running or name in names or "all" in names)
    }


@dataclass(frozen=True)
class Runs:
    """Each method's unfitted estimator, and its trial on each split. The first is the baseline."""

    methods: dict[str, Method]
    estimators: dict[str, Any]
    trials: dict[str, list[Trial]]
    #: Draws a split again from its number.
    split: Callable[[int], Split]
    test_size: float

    @property
    def fair_methods(self) -> list[str]:
        """The methods that aim at fairness."""
        return [name for name, method in self.methods.items() if method.is_fair]

    @property
    def baseline(self) -> str:
        """The method that the others are compared with."""
        return next(iter(self.trials))

    def by_split(self) -> pd.DataFrame:
        """The measures, indexed by method and split."""
        return _by_split(
            {name: [t.measures for t in own] for name, own in self.trials.items()}, "method"
        )

    def frontier_by_split(self) -> pd.DataFrame | None:
        """The frontier's measures, indexed by tolerance and split, if a method traced one."""
        own = next((own for own in self.trials.values() if own[0].frontier), None)
        if own is None:
            return None
        return _by_split({at: [t.frontier[at] for t in own] for at in own[0].frontier}, "tolerance")

    def tables(
        self, measures: list[str], prices: dict[str, str], unconstrained: str
    ) -> dict[str, Any]:
        """A result's main tables. Each of `prices` is a measure above that of `unconstrained`."""
        splits, points, frontier = self.by_split()[measures], self.frontier_by_split(), None
        comparison = paired_with(splits, self.baseline, self.test_size)
        least = splits.loc[unconstrained]

        def with_prices(table: pd.DataFrame) -> pd.DataFrame:
            table = table.copy()
            for price, loss in prices.items():
                above = table[loss].sub(least[loss], level="split")
                table.insert(list(table).index(loss) + 1, price, above)
            return table

        splits = with_prices(splits)
        if points is not None:
            points = with_prices(points[["gap", *prices.values()]])
            # Loose tolerances all give the unconstrained model.
            frontier = summarize(points, self.test_size).drop_duplicates().reset_index()
        summary, described = summarize(splits, self.test_size), map(vars, self.methods.values())
        return {
            "summary": summary,
            "comparison": comparison,
            "splits": splits,
            "frontier": frontier,
            "methods": pd.DataFrame(
                described, summary.index, ["label", "description", "uses_groups"]
            ),
        }

    def warnings(self) -> dict[str, FairnessWarning]:
        """One warning for each kind that the fits gave, by kind."""
        found = defaultdict(list)
        for name, trials in self.trials.items():
            for split, trial in enumerate(trials):
                for warning in trial.warnings:
                    # With no tolerance to meet, it does not matter which groups are small.
                    if self.methods[name].is_fair or warning.kind != "small_groups":
                        found[warning.kind].append((name, split, warning))
        merged, n_splits = {}, len(self.trials[self.baseline])
        for kind, cases in found.items():
            names, splits, (first, *_) = zip(*cases, strict=True)
            where = (
                f"{join_words(dict.fromkeys(names))}, in {len(set(splits))} of {n_splits} splits"
            )
            parts = f"{where} (figures from the first): ", *without_advice(first)
            merged[kind] = FairnessWarning(*parts, kind=kind)
        return merged


def run_methods(
    methods: dict[str, Method],
    estimator: Estimator,
    problem: Any,
    *,
    n_splits: int,
    test_size: float,
    random_state: RandomState,
    n_jobs: int | None,
    verbose: bool,
) -> Runs:
    """Try each method on each of `n_splits` random stratified splits."""
    seeds = draw_seeds(random_state, check_integer("n_splits", n_splits, low=2, high=10_000))
    hidden = [problem.scoring["drop"], problem.scoring["key_column"]]
    check_hidden(
        estimator, problem.X, [k for keys in hidden if keys is not None for k in as_keys(keys)]
    )
    estimators = {name: method.build(estimator, problem) for name, method in methods.items()}
    jobs = {name: (method.run, estimators[name]) for name, method in methods.items()}
    on_split = partial(_run_split, jobs, problem, test_size)
    done = list(run_jobs(on_split, seeds, n_jobs=n_jobs, description="Splits", verbose=verbose))
    trials = {name: [split[name] for split in done] for name in methods}
    return Runs(
        methods, estimators, trials, lambda i: Split.draw(problem, test_size, seeds[i]), test_size
    )


def _run_split(jobs: dict[str, Any], problem: Any, test_size: float, seed: int) -> dict[str, Trial]:
    split = Split.draw(problem, test_size, seed)
    return {name: run(seeded(model, split.seed), split) for name, (run, model) in jobs.items()}


def _by_split(measures: dict[Any, list[dict[str, float]]], name: str) -> pd.DataFrame:
    tables = {key: pd.DataFrame(own) for key, own in measures.items()}
    return pd.concat(tables, names=[name, "split"])
