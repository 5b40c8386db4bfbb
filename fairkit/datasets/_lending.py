"""Simulated loan applications, as the firms of the lending ecosystem see them."""

from collections.abc import Mapping
from typing import Any

from fairkit._core.checks import check_integer
from fairkit._core.parallel import RandomState
from fairkit.datasets._bunch import as_dataset
from fairkit.simulation.lending import draw_applicants

MAX_SAMPLES = 10_000_000


def make_lending(
    n_samples: int = 10_000,
    *,
    protected_share: float = 0.5,
    quality_mean: float | Mapping[str, float] | None = None,
    quality_sd: float | Mapping[str, float] = 0.15,
    quality_distribution: str = "normal",
    feature_noise: float | Mapping[str, float] = 1.0,
    return_X_y: bool = False,
    random_state: RandomState = None,
) -> Any:
    """Simulate loan applications, and whether each would be repaid.

    The rows are applicants of the first cycle of a :class:`~fairkit.simulation.LendingEcosystem`
    with the same parameters, so a classifier fitted on them can be one of its firms.

    ``credit_score``, ``income``, ``debt_to_income``, ``years_employed`` and ``late_payments`` are
    noisy readings of hidden quality, the chance of repaying. ``loan_amount`` is lost on a default
    and ``interest`` is forgone by a wrong refusal, so they serve as ``fp_cost`` and ``fn_cost``.
    ``protected`` is the group and ``repaid`` the target, both 0 or 1.

    Read more in the :doc:`guide </guides/lending>`.

    Parameters
    ----------
    n_samples : int, default=10_000
        The number of rows, up to 10 million.
    protected_share : float, default=0.5
        The protected group's share of them.
    quality_mean : float or mapping, optional
        Mean quality. The default is ``{"protected": 0.7, "other": 0.8}``.
    quality_sd : float or mapping, default=0.15
        The standard deviation of quality.
    quality_distribution : {"normal", "beta"}, default="normal"
        The normal is clipped to [0, 1].
    feature_noise : float or mapping, default=1.0
        Scales the noise of the five readings; at 0 they reveal quality.
    return_X_y : bool, default=False
        Return ``(X, y)`` in place of a Bunch.
    random_state : int, Generator or RandomState, optional
        One seed gives one table.

    Returns
    -------
    Bunch or (DataFrame, Series)
        With ``frame``, ``data``, ``target``, ``sensitive_columns`` and the hidden ``quality``.

    Notes
    -----
    Each reading is a monotone function of ``quality + feature_noise × σ × ε``, where ε is standard
    normal and σ lies between 0.15 and 0.4. ``repaid`` is 1 with probability ``quality``.

    References
    ----------
    "Systemic Fairness". :doc:`The four papers </papers>` says which of its claims hold here.

    Examples
    --------
    >>> from fairkit.datasets import make_lending
    >>> loans = make_lending(random_state=0)
    >>> loans.frame.groupby("protected")["repaid"].mean().round(1).to_dict()
    {0: 0.8, 1: 0.7}
    """
    n_samples = check_integer("n_samples", n_samples, low=2, high=MAX_SAMPLES)
    frame = draw_applicants(
        n_samples,
        random_state,
        protected_share=protected_share,
        quality_mean=quality_mean,
        quality_sd=quality_sd,
        quality_distribution=quality_distribution,
        feature_noise=feature_noise,
    )
    quality = frame.pop("quality").to_numpy(copy=True)
    return as_dataset(
        frame,
        target="repaid",
        sensitive_columns=["protected"],
        return_X_y=return_X_y,
        quality=quality,
    )
