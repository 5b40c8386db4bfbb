"""ReviewMarket: exact results under uniform matching, and simulations of any policy."""

import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fairkit._core.checks import check_choice, check_integer, show
from fairkit._core.exceptions import FairnessWarning, InputError, Parameter
from fairkit._core.parallel import RandomState, draw_seeds
from fairkit.simulation.market import _exact
from fairkit.simulation.market._behavior import (
    EMPLOYERS,
    GROUPS,
    SKILLS,
    Behavior,
    MarketParameters,
)
from fairkit.simulation.market._comparison import name_policies, tabulate
from fairkit.simulation.market._hiring_log import record_log
from fairkit.simulation.market._policies import (
    MatchingPolicy,
    Policy,
    UniformPolicy,
    resolve_policy,
    set_thresholds,
)
from fairkit.simulation.market._results import MarketResult, PolicyComparison
from fairkit.simulation.market._simulation import MAX_PERIODS, Simulation
from fairkit.simulation.market._steady_state import SteadyState, by_skill_and

_WARM_UP_LIVES = 2


@dataclass(frozen=True, kw_only=True)
class ReviewMarket(MarketParameters):
    """A market in which employers, some of them biased, hire workers on their reviews.

    Each period a worker meets an employer, whose belief in him is (good reviews + prior) /
    (all reviews + `prior_weight`). She hires if A + belief + E[P] ≥ 0, gains the utility
    A + 1{high-skilled} + P, and may leave a review, which is good if that is at least 0.

    A market cannot be changed; ``dataclasses.replace(market, prior_ratio=0.5)`` makes a variant.

    Read more in the :doc:`guide </guides/review-market>`.

    Parameters
    ----------
    lifetime : int, default=50
        The periods that each worker and employer stays (K), at most 2,000.
    high_skill_share : float, default=0.5
        The share of high-skilled workers in both groups (q₀), and the unbiased prior belief.
    prior_weight : float, default=10
        The number of reviews that the prior is worth (N₀).
    prior_ratio : float, default=0.3
        Scales a discriminating employer's prior about minority workers (β). 1 is no bias.
    review_probability : float, default=0.5
        The chance that a hire is reviewed (η).
    discount : float, default=0.95
        A hire in the k-th period of life is worth ``discount ** k`` (δ).
    minority_share : float, default=0.3
        The share of workers who belong to the minority.
    discriminating_share : float, default=0.3
        The share of employers who discriminate.
    ex_ante : SciPy distribution, default=uniform on [−1, 0.2]
        The employer's private term A, which she knows before she hires. It must be bounded, and
        may be continuous or discrete, classic (``scipy.stats.beta(2, 2, loc=-1, scale=1.2)``)
        or a random variable (``scipy.stats.Uniform(a=-1, b=0.2)``).
    ex_post : SciPy distribution, default=uniform on [−1, 1]
        Her private term P, which she learns after hiring.
    taste_penalty : float, default=0.0
        Taste-based bias: taken off a discriminating employer's utility from a minority worker,
        both when she decides and when she reviews. No number of reviews removes it.
    employers_per_worker : float, default=1.0
        Below 1, a worker meets an employer with this chance in each period. Above 1, some
        employers meet nobody.

    Warns
    -----
    FairnessWarning
        If the paper's Assumption 1 fails. Everything can be computed all the same.

    References
    ----------
    Monachou and Ashlagi (2019), "Discrimination in Online Markets: Effects of Social Bias on
    Learning from Reviews and Policy Design", NeurIPS. The methods cite its equations.

    Examples
    --------
    >>> from fairkit.simulation import ReviewMarket
    >>> market = ReviewMarket()
    >>> market.welfare().round(3)
           majority  minority    gap
    skill
    high     11.761    10.532  1.229
    low       9.953     8.835  1.118
    >>> market.limit_beliefs().round(5).to_dict()
    {'high': 0.83225, 'low': 0.44}
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        if broken := self._behavior.broken_assumptions():
            warnings.warn(
                f"Assumption 1 fails: {'; '.join(broken)}. The results hold for this market, but "
                "the paper's theorems may not. Widen ex_ante or ex_post to meet it.",
                FairnessWarning,
                stacklevel=3,
            )

    @cached_property
    def _behavior(self) -> Behavior:
        return Behavior(self)

    def welfare(self) -> pd.DataFrame:
        """Workers' expected discounted hires under uniform matching (equation 3), exactly.

        Returns
        -------
        DataFrame
            Index "high" and "low"; columns "majority", "minority" and "gap". A positive gap
            means that the minority is worse off.

        Notes
        -----
        Welfare is ``Σ δ^k P(hired in period k)`` over k from 1 to K, with the probabilities of
        :meth:`hiring_by_period`.
        """
        table = pd.DataFrame(
            self._for_each_kind(_exact.welfare), pd.Index(SKILLS, name="skill"), list(GROUPS)
        )
        return table.assign(gap=table["majority"] - table["minority"])

    def limit_beliefs(self, group: str = "majority") -> pd.Series:
        """The beliefs on which employers settle as reviews pile up (equation 8).

        Parameters
        ----------
        group : {"majority", "minority"}, default="majority"
            The workers' group. It matters only with a `taste_penalty`.

        Returns
        -------
        Series
            The limit for "high" and "low" skill. It is NaN, with a warning, where reviews stop
            before the belief can settle.

        Notes
        -----
        The limit is the belief q that equals the share of good reviews which it brings about:
        ``q = P(A + 1{high-skilled} + P ≥ 0 | A + q + E[P] ≥ 0)``. Brent's method finds it.
        """
        check_choice("group", group, GROUPS)
        limits = pd.Series(np.nan, pd.Index(SKILLS, name="skill"), name="limit_belief")
        for skill in SKILLS:
            if self.review_probability > 0:
                limits[skill] = _exact.limit_belief(
                    self._behavior, skill == "high", group == "minority"
                )
            if np.isnan(limits[skill]):
                cause = (
                    "hiring stops before the belief settles; raise the top of ex_ante"
                    if self.review_probability > 0
                    else "review_probability is 0, so the prior never moves"
                )
                warnings.warn(
                    f"The limit belief about {skill}-skilled {group} workers is undefined (NaN): "
                    f"{cause}.",
                    FairnessWarning,
                    stacklevel=2,
                )
        return limits

    def hiring_by_period(self) -> pd.DataFrame:
        """The exact chance of being hired in each period of life, under uniform matching.

        Returns
        -------
        DataFrame
            Index (skill, period); columns "majority", "minority" and "gap".

        Notes
        -----
        A worker's counts of good and bad reviews are a Markov chain. Its distribution is carried
        forward from (0, 0), and :meth:`hiring_probability` is averaged over it in each period.
        """
        return by_skill_and(self._for_each_kind(_exact.hiring_by_period), "period", first=1)

    def hiring_by_reviews(self) -> pd.DataFrame:
        """The exact share of meetings that end in a hire, by the worker's number of reviews.

        It covers all meetings in the steady state of uniform matching, so good and bad reviews
        are mixed as they are in the market. :meth:`hiring_probability` holds both counts fixed.

        Returns
        -------
        DataFrame
            Index (skill, n_reviews); columns "majority", "minority" and "gap". Numbers of reviews
            that a group does not reach are left out.
        """
        rates = self._for_each_kind(_exact.hiring_by_reviews)
        return by_skill_and(rates, "n_reviews", first=0).dropna()

    def review_distribution(self, period: int | None = None) -> pd.DataFrame:
        """The exact distribution of a worker's reviews under uniform matching.

        Parameters
        ----------
        period : int, optional
            The period of life at whose start they are counted; by default the last.

        Returns
        -------
        DataFrame
            Columns "skill", "group", "good_reviews", "bad_reviews" and "probability", which sums
            to 1 for each skill and group.
        """
        period = self.lifetime if period is None else period
        check_integer("period", period, high=self.lifetime)
        tables = []
        for skill in SKILLS:
            for group in GROUPS:
                life = _exact.period_states(self._behavior, skill == "high", group == "minority")
                state = next(islice(life, period - 1, None))
                good, bad = np.nonzero(state.mass)
                columns = {
                    "good_reviews": state.good[good],
                    "bad_reviews": state.bad[bad],
                    "probability": state.mass[good, bad],
                }
                tables.append(pd.DataFrame({"skill": skill, "group": group, **columns}))
        return pd.concat(tables, ignore_index=True)

    def belief(
        self, good_reviews: ArrayLike, bad_reviews: ArrayLike, *, biased: bool = False
    ) -> np.ndarray:
        """An employer's belief that a worker is high-skilled (equation 2).

        Parameters
        ----------
        good_reviews, bad_reviews : array-like
            The worker's counts, which are broadcast together.
        biased : bool, default=False
            Whether a discriminating employer is judging a minority worker.

        Notes
        -----
        With G good and B bad reviews, the belief is ``(G + N₀ q₀) / (G + B + N₀)``, the mean of a
        beta posterior. A biased employer has ``β N₀ q₀`` in the numerator.
        """
        good, bad = _counts("good_reviews", good_reviews), _counts("bad_reviews", bad_reviews)
        return self._behavior.belief(good, bad, biased)

    def hiring_probability(
        self,
        good_reviews: ArrayLike,
        bad_reviews: ArrayLike,
        *,
        group: str,
        employer: str | None = None,
    ) -> np.ndarray:
        """The chance that an employer hires the worker whom she meets (equation 7).

        Parameters
        ----------
        good_reviews, bad_reviews : array-like
            The worker's counts, which are broadcast together.
        group : {"majority", "minority"}
            The worker's group.
        employer : {"non_discriminating", "discriminating"}, optional
            Her type. By default she is drawn at random.

        Notes
        -----
        It is ``P(A ≥ c − belief − E[P])``, where c is `taste_penalty` if a discriminating employer
        meets a minority worker, and otherwise 0.

        Examples
        --------
        >>> from fairkit.simulation import ReviewMarket
        >>> ReviewMarket().hiring_probability([0, 5], 0, group="minority").round(3)
        array([0.496, 0.664])
        """
        check_choice("group", group, GROUPS)
        mix = self._behavior.employer_mix(group == "minority")
        if employer is not None:
            check_choice("employer", employer, EMPLOYERS)
            mix = [(group == "minority" and employer == "discriminating", 1.0)]
        probabilities = [
            share
            * self._behavior.hire(self.belief(good_reviews, bad_reviews, biased=biased), biased)
            for biased, share in mix
        ]
        return np.sum(probabilities, axis=0)

    def run(
        self,
        policy: Policy = "uniform",
        n_arrivals: int = 200,
        n_periods: int = 600,
        random_state: RandomState = None,
        *,
        warm_up: int | None = None,
        verbose: bool = False,
    ) -> MarketResult:
        """Simulate the agents under a matching policy, and estimate the steady state.

        Parameters
        ----------
        policy : str, MatchingPolicy or function, default="uniform"
            Who meets whom: "uniform", "directed", "ranked", "ranked-stake" or your own. It takes
            over a market in the steady state of uniform matching.
        n_arrivals : int, default=200
            The workers who arrive in each period, with `employers_per_worker` times as many
            employers, rounded. At most 10,000,000 agents may be alive at once.
        n_periods : int, default=600
            The periods under the policy, warm-up included. Only agents who arrive after the
            warm-up and leave by the end are measured.
        random_state : int, Generator or RandomState, optional
            One seed gives one result, and the same agents and draws under every policy.
        warm_up : int, optional
            By default two lifetimes, or less if that would take over half of the cohorts.
        verbose : bool, default=False
            Whether to show progress.

        Returns
        -------
        MarketResult

        Notes
        -----
        Cohorts who overlap share employers, so the standard errors of welfare are Newey-West errors
        over cohorts, with a bandwidth of one lifetime, or a quarter of the cohorts if that is less.
        Those of identification come from overlapping batch means.

        References
        ----------
        Newey and West (1987), "A Simple, Positive Semi-Definite, Heteroskedasticity and
        Autocorrelation Consistent Covariance Matrix", Econometrica 55(3).

        Examples
        --------
        >>> from fairkit.simulation import ReviewMarket
        >>> market = ReviewMarket(lifetime=20)
        >>> result = market.run("ranked", n_periods=150, random_state=0)
        >>> (result.welfare["gap"] < market.welfare()["gap"]).tolist()
        [True, True]
        """
        policy = resolve_policy(policy)
        warm_up = self._plan_warm_up(n_periods, warm_up, [policy])
        simulation = Simulation(self._behavior, policy, n_arrivals, *draw_seeds(random_state, 1))
        return SteadyState(simulation, n_periods, warm_up, verbose=verbose).result(policy.name)

    def compare(
        self,
        policies: Iterable[Policy] | Mapping[str, Policy] = ("uniform", "directed", "ranked"),
        n_arrivals: int = 200,
        n_periods: int = 600,
        random_state: RandomState = None,
        *,
        warm_up: int | None = None,
        verbose: bool = False,
        threshold_discriminating: float | None = None,
        threshold_non_discriminating: float | None = None,
    ) -> PolicyComparison:
        """Run several policies on the same agents and draws, and say how much gap each closes.

        Parameters
        ----------
        policies : list or dict, default=("uniform", "directed", "ranked")
            Names, policy objects or functions; a dict labels them. Uniform matching is run as
            the baseline even if it is not listed.
        n_arrivals, n_periods, warm_up : int
            The workers who arrive in each period, the periods under each policy, and how many
            of the first are not measured (by default two lifetimes).
        random_state : int, Generator or RandomState, optional
            One seed gives one result.
        verbose : bool, default=False
            Whether to show progress.
        threshold_discriminating, threshold_non_discriminating : float, optional
            Replace every policy's own thresholds for identifying an employer.

        Returns
        -------
        PolicyComparison

        Notes
        -----
        The policies share common random numbers, and ``gap_closed`` is
        ``(simulated uniform gap − simulated gap) / exact uniform gap``.

        Examples
        --------
        >>> from fairkit.simulation import ReviewMarket
        >>> comparison = ReviewMarket(lifetime=20).compare(n_periods=100, random_state=0)
        >>> comparison.summary["gap_closed"].idxmax()
        'ranked'
        """
        named = name_policies(policies)
        for policy in named.values():
            set_thresholds(policy, threshold_discriminating, threshold_non_discriminating)
        warm_up = self._plan_warm_up(n_periods, warm_up, named.values())
        (seed,) = draw_seeds(random_state, 1)

        def measure(policy: MatchingPolicy) -> SteadyState:
            simulation = Simulation(self._behavior, policy, n_arrivals, seed)
            return SteadyState(simulation, n_periods, warm_up, verbose=verbose)

        runs = {name: measure(policy) for name, policy in named.items()}
        uniform = [runs[name] for name, policy in named.items() if type(policy) is UniformPolicy]
        baseline = uniform[0] if uniform else measure(UniformPolicy())
        summary, results = tabulate(runs, baseline, self.welfare()["gap"], self.high_skill_share)
        return PolicyComparison(summary, results, self)

    def hiring_log(
        self,
        policy: Policy = "uniform",
        n_arrivals: int = 200,
        n_periods: int = 10,
        random_state: RandomState = None,
        *,
        verbose: bool = False,
    ) -> pd.DataFrame:
        """Simulate the steady state under a policy, and list every meeting.

        Parameters
        ----------
        policy : str, MatchingPolicy or function, default="uniform"
            Who meets whom.
        n_arrivals, n_periods : int, default=200 and 10
            The workers who arrive in each period, and the periods to record after any warm-up.
            The log may have 20,000,000 rows.
        random_state : int, Generator or RandomState, optional
            One seed gives one log.
        verbose : bool, default=False
            Whether to show progress.

        Returns
        -------
        DataFrame
            A row per meeting, by period and then by worker. The platform sees "period",
            "worker", "employer", "group", "tenure" (his period of life), "good_reviews" and
            "bad_reviews" (before the meeting), "hired" (0 or 1) and "review" ("good", "bad" or
            "none"). It does not see "discriminating" and "high_skill" (0 or 1).
        """
        policy = resolve_policy(policy)
        n_periods = check_integer("n_periods", n_periods, high=MAX_PERIODS)
        warm_up = 0 if type(policy) is UniformPolicy else _WARM_UP_LIVES * self.lifetime
        simulation = Simulation(self._behavior, policy, n_arrivals, *draw_seeds(random_state, 1))
        return record_log(simulation, n_periods, warm_up, verbose=verbose)

    def _for_each_kind(self, compute: Callable[[Behavior, bool, bool], Any]) -> np.ndarray:
        """Answers by [skill, group]."""
        return np.array(
            [
                [compute(self._behavior, skill == "high", group == "minority") for group in GROUPS]
                for skill in SKILLS
            ]
        )

    def _plan_warm_up(
        self, n_periods: int, warm_up: int | None, policies: Iterable[MatchingPolicy]
    ) -> int:
        n_cohorts = check_integer("n_periods", n_periods, high=MAX_PERIODS) - self.lifetime + 1
        recommended = (2 * _WARM_UP_LIVES + 1) * self.lifetime
        if n_cohorts < 2:
            raise InputError(
                Parameter("n_periods"),
                " must exceed ",
                Parameter("lifetime", self.lifetime),
                f", so that workers live a whole life; got {n_periods}. Use {recommended} or more.",
            )
        if warm_up is not None:
            return check_integer("warm_up", warm_up, low=0, high=n_cohorts - 2)
        warm_up = min(_WARM_UP_LIVES * self.lifetime, (n_cohorts - 1) // 2)
        if warm_up < self.lifetime and any(type(p) is not UniformPolicy for p in policies):
            text = (
                f" leaves a warm-up of {warm_up} periods, less than one lifetime, so the policy "
                f"may not have settled. Use {recommended} or more."
            )
            warnings.warn(FairnessWarning(Parameter("n_periods", n_periods), text), stacklevel=3)
        return warm_up


def _counts(name: str, values: ArrayLike) -> np.ndarray:
    counts = np.asarray(values)
    if counts.dtype.kind not in "iuf" or not (np.isfinite(counts) & (counts >= 0)).all():
        raise InputError(Parameter(name), f" must be counts of at least 0; got {show(values)}.")
    return counts.astype(float)
