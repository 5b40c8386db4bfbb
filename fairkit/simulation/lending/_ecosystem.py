"""LendingEcosystem: the lending model's parameters, their limits, and running it."""

import warnings
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import KW_ONLY, dataclass, field, fields
from functools import partial, reduce
from os import PathLike
from typing import Any

from sklearn.exceptions import FitFailedWarning

from fairkit._core.checks import check_choice, check_integer, check_number, listing, show
from fairkit._core.exceptions import FairnessWarning, InputError, Parameter
from fairkit._core.parallel import RandomState, draw_seeds, run_jobs
from fairkit.simulation.lending._by_group import ByGroup
from fairkit.simulation.lending._firm import Firm
from fairkit.simulation.lending._matching import Matching
from fairkit.simulation.lending._population import QUALITY_MEAN, Population
from fairkit.simulation.lending._result import BatchTotals, LendingResult, Moments
from fairkit.simulation.lending._scenarios import SCENARIOS
from fairkit.simulation.lending._settings_file import read_settings
from fairkit.simulation.lending._simulation import Simulation

MAX_INDIVIDUALS = 50_000_000
MAX_APPLICANTS = 5_000_000
MAX_FIRMS = 1_000
MAX_RUNS = 1_000_000
MAX_DECISIONS_PER_CYCLE = 100_000_000
MAX_SUMMARY_ROWS = 250_000
MAX_KEPT_ROWS = 2_000_000
MAX_BOOKED_LOANS = 10_000_000


@dataclass(frozen=True)
class LendingEcosystem:
    """Firms that lend to one population, cycle after cycle.

    Each person has a hidden quality, their chance of repaying. In each cycle some people apply.
    Whoever is approved takes one loan, from the approving firm with the lowest cost of service
    (at random among equals), and their quality rises or falls as they repay or default.

    A parameter "by group" takes one value, or a mapping with the keys ``"protected"`` and
    ``"other"``. Use :func:`dataclasses.replace` to vary an ecosystem.

    Read more in the :doc:`guide </guides/lending>`.

    Parameters
    ----------
    firms : list of Firm
        Up to 1,000. A fitted classifier stands for ``Firm(estimator=classifier)``.
    n_individuals : int, default=1000
        The size of the population, up to 50 million.
    protected_share : float, default=0.5
        The protected group's share of it.
    n_applicants : int, default=100
        How many people, drawn anew, apply in each cycle.
    n_applications : "all" or int, by group, default="all"
        How many firms a person applies to, at random among those of `apply_to`.
    apply_to : "all", "lower_threshold" or list of names, by group, default="all"
        The firms that a person considers. ``"lower_threshold"`` is those whose threshold for
        the person's group is at most the median.
    quality_mean : float, by group, default={"protected": 0.7, "other": 0.8}
        Mean starting quality. The paper says only that the protected group starts lower. Its
        main findings appear with these values, and several fail with 0.5 and 0.6.
    quality_sd : float, by group, default=0.15
        The standard deviation of starting quality.
    quality_distribution : {"normal", "beta"}, default="normal"
        The normal is clipped to [0, 1], after `quality_mean` and `quality_sd` apply.
    noise : {"sd", "variance"}, default="sd"
        What ``1 - sophistication`` is. The paper calls it both noise and variance. As a
        variance, even sophistication 0.9 errs by twice the spread of quality.
    reward, penalty : float, default=0.05
        How far quality rises on repayment and falls on default, within [0, 1].
    feature_noise : float, by group, default=1.0
        Scales the noise in the features that classifiers see; at 0 they reveal quality.

    Notes
    -----
    A firm with threshold t and sophistication s approves a person of quality q if
    ``q + (1 − s) ε > t``, where ε is standard normal and drawn anew for each application. A
    borrower repays with probability ``q − service_cost``. Then q becomes ``min(1, q + reward)``,
    or after a default ``max(0, q − penalty)``.

    References
    ----------
    "Systemic Fairness". :doc:`The four papers </papers>` says which of its claims hold here.

    Examples
    --------
    >>> from fairkit.simulation import Firm, LendingEcosystem
    >>> market = LendingEcosystem([Firm(0.8, 0.9, name="strict"), Firm(0.6, 0.9, name="lenient")])
    >>> market.run(random_state=0).overall["tpr_gap"].round(2)
    firm
    strict       0.2...
    lenient      0.1...
    ecosystem    0.1...
    Name: tpr_gap, dtype: float64
    """

    firms: Sequence[Any]
    _: KW_ONLY
    n_individuals: int = 1000
    protected_share: float = 0.5
    n_applicants: int = 100
    n_applications: int | str | Mapping[str, int | str] = "all"
    apply_to: str | Sequence[str] | Mapping[str, str | Sequence[str]] = "all"
    quality_mean: ByGroup = field(default_factory=QUALITY_MEAN.copy)
    quality_sd: ByGroup = 0.15
    quality_distribution: str = "normal"
    noise: str = "sd"
    reward: float = 0.05
    penalty: float = 0.05
    feature_noise: ByGroup = 1.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "firms", _as_firms(self.firms))
        self._build_simulation()

    @staticmethod
    def scenarios() -> dict[str, str]:
        """The name of each of the paper's scenarios, and what it is."""
        return {name: description for name, (description, _) in SCENARIOS.items()}

    @classmethod
    def from_scenario(cls, name: str, **changes: Any) -> "LendingEcosystem":
        """Build one of the paper's scenarios.

        Parameters
        ----------
        name : str
            One of :meth:`scenarios`, such as ``"two-firms"``.
        **changes
            Parameters of the ecosystem that replace the scenario's.
        """
        check_choice("scenario", name, SCENARIOS)
        return cls(**deepcopy(SCENARIOS[name][1]) | changes)

    @classmethod
    def from_toml(cls, path: str | PathLike[str], *, encoding: str = "utf-8") -> "LendingEcosystem":
        """Read an ecosystem from a file.

        Parameters
        ----------
        path : str or path
            A TOML file: any parameters of the ecosystem, then a ``[[firms]]`` table for each
            firm, with ``threshold``, ``sophistication`` and optionally ``name`` and
            ``service_cost``.
        encoding : str, default="utf-8"
            The file's text encoding.
        """
        settings = read_settings(path, [option.name for option in fields(cls)], encoding)
        try:
            return cls(**settings)
        except ValueError as error:
            raise InputError(f"{path}: ", *getattr(error, "parts", [str(error)])) from None

    def run(
        self,
        n_cycles: int = 50,
        n_runs: int = 100,
        random_state: RandomState = None,
        n_jobs: int | None = None,
        *,
        keep_runs: bool = False,
        verbose: bool = False,
    ) -> LendingResult:
        """Simulate `n_runs` independent histories.

        Parameters
        ----------
        n_cycles : int, default=50
            Cycles in each run.
        n_runs : int, default=100
            Each run draws its own population. Memory does not grow with their number.
        random_state : int, Generator or RandomState, optional
            One seed gives one result for any `n_jobs`. Ecosystems that differ only in their
            firms meet the same people under the same seed.
        n_jobs : int, optional
            Workers for joblib. Any backend can take the runs, Dask included.
        keep_runs : bool, default=False
            Also keep every run's figures, to compare two ecosystems run by run.
        verbose : bool, default=False
            Show progress on standard error.

        Returns
        -------
        LendingResult
            With the tables ``summary``, ``overall`` and ``runs``.
        """
        simulation = self._build_simulation()
        n_cycles = check_integer("n_cycles", n_cycles)
        n_runs = check_integer("n_runs", n_runs, high=MAX_RUNS)
        _check_run_size(simulation, n_cycles, n_runs if keep_runs else 0)

        seeds, size = draw_seeds(random_state, n_runs), simulation.batch_size(n_cycles)
        batches = run_jobs(
            partial(_run_batch, simulation, n_cycles, keep_runs),
            [seeds[start : start + size] for start in range(0, n_runs, size)],
            n_jobs=n_jobs,
            description="Lending runs" if size == 1 else f"Lending runs, {size} at a time",
            verbose=verbose,
        )
        with warnings.catch_warnings():
            # Every refit would forecast its own gap, which is the very thing measured here.
            warnings.simplefilter("ignore", FairnessWarning)
            total = reduce(BatchTotals.merge, batches)
        for name, count in Counter(name for name, _ in total.failures.elements()).items():
            reason = next(reason for firm, reason in total.failures if firm == name)
            n_due = n_runs * ((n_cycles - 1) // (simulation.firms[name].refit_every or 1))
            warnings.warn(
                f"Firm {name!r} kept its previous model at {count:,} of {n_due:,} refits. If it "
                "has too few loans, give it training_data, or raise refit_every or n_applicants. "
                f"The first reason: {reason}",
                FitFailedWarning,
                stacklevel=2,
            )
        return total.result(list(simulation.firms))

    def _build_simulation(self) -> Simulation:
        firms = _name_firms(self.firms)
        n_people = check_integer("n_individuals", self.n_individuals, low=2, high=MAX_INDIVIDUALS)
        n_applicants = check_integer("n_applicants", self.n_applicants, high=MAX_APPLICANTS)
        if n_applicants > n_people:
            raise InputError(
                f"n_applicants={n_applicants:,} is more than n_individuals={n_people:,}; "
                "a person applies at most once in a cycle, so lower n_applicants."
            )
        _check_size("n_applicants × firms", n_applicants * len(firms), MAX_DECISIONS_PER_CYCLE)
        check_choice("noise", self.noise, ("sd", "variance"))
        population = Population(
            self.protected_share,
            self.quality_mean,
            self.quality_sd,
            self.quality_distribution,
            self.feature_noise,
        )
        return Simulation(
            firms=firms,
            population=population,
            matching=Matching(firms, self.n_applications, self.apply_to),
            group_sizes=population.group_sizes("n_individuals", n_people),
            n_applicants=n_applicants,
            reward=check_number("reward", self.reward, low=0, high=1),
            penalty=check_number("penalty (the size of the fall)", self.penalty, low=0, high=1),
            noise=self.noise,
        )


def _run_batch(
    simulation: Simulation, n_cycles: int, keep_runs: bool, seeds: list[int]
) -> BatchTotals:
    counts, failures = simulation.simulate(seeds, n_cycles)
    kept = [counts] if keep_runs else []
    return BatchTotals(Moments.of(counts), Moments.of(counts.sum(axis=1)), kept, failures)


def _as_firms(firms: Any) -> tuple[Firm, ...]:
    if isinstance(firms, Firm) or hasattr(firms, "predict"):
        firms = [firms]
    if not isinstance(firms, Iterable) or isinstance(firms, str | Mapping):
        raise InputError(
            Parameter("firms"), f" must be a list such as [Firm(0.7, 0.9)]; got {show(firms)}."
        )
    firms = list(firms)
    check_integer("The number of firms", len(firms), high=MAX_FIRMS)
    for firm in firms:
        if not isinstance(firm, Firm) and not hasattr(firm, "predict"):
            raise InputError(
                Parameter("firms"),
                " must hold Firm(threshold, sophistication) or fitted classifiers; "
                f"got {show(firm)}.",
            )
    return tuple(firm if isinstance(firm, Firm) else Firm(estimator=firm) for firm in firms)


def _name_firms(firms: Sequence[Firm]) -> dict[str, Firm]:
    names = [firm.name or f"firm_{number}" for number, firm in enumerate(firms, start=1)]
    repeated = [name for name, count in Counter(names).items() if count > 1]
    if repeated:
        raise InputError(f"Several firms have the name {listing(repeated)}; give each its own.")
    return dict(zip(names, firms, strict=True))


def _check_run_size(simulation: Simulation, n_cycles: int, n_kept: int) -> None:
    n_rows = n_cycles * (len(simulation.firms) + 1)
    _check_size("n_cycles × (firms + 1)", n_rows, MAX_SUMMARY_ROWS)
    _check_size("With keep_runs, n_runs × n_cycles × (firms + 1)", n_kept * n_rows, MAX_KEPT_ROWS)
    for name, firm in simulation.firms.items():
        if firm.refit_every:
            _check_size(
                f"For refitting {name!r}, n_applicants × refit_window (or n_cycles)",
                simulation.n_applicants * min(n_cycles, firm.refit_window or n_cycles),
                MAX_BOOKED_LOANS,
            )


def _check_size(product: str, size: int, limit: int) -> None:
    if size > limit:
        raise InputError(f"{product} is {size:,}, over the limit of {limit:,}; lower one of them.")
