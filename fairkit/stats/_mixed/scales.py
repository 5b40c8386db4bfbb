"""Means on the link's scale and on the response's, with their derivatives by the estimates."""

import numpy as np
from scipy import special

from fairkit._core.checks import check_choice
from fairkit._core.exceptions import InputError, Parameter
from fairkit._core.typing import Array


def is_on_link(scale: str, family: str) -> bool:
    """Whether `scale` asks for the linear predictor itself."""
    check_choice("scale", scale, ("link", "response", "probability"))
    if scale == "probability" and family not in ("binomial", "ordinal"):
        raise InputError(Parameter("scale", scale), " is for a binomial or an ordinal model.")
    return scale == "link" or family == "gaussian"


def inverse_link(family: str, eta: Array) -> tuple[Array, Array]:
    """A probability or a mean count, and its derivative by `eta`."""
    if family == "binomial":
        return special.expit(eta), special.expit(eta) * special.expit(-eta)
    return np.exp(eta), np.exp(eta)


def answer_probabilities(eta: Array, cuts: Array) -> Array:
    """By row, the probability of each ordinal answer."""
    return np.diff(special.expit(cuts - eta[:, None]), prepend=0, append=1)


def answer_slopes(eta: Array, cuts: Array) -> Array:
    """By row and answer, that probability's derivative by each cut point."""
    steps = np.eye(len(cuts) + 1, len(cuts)) - np.eye(len(cuts) + 1, len(cuts), -1)
    return steps * inverse_link("binomial", cuts - eta[:, None])[1][:, None, :]


def probability_interval(estimate: Array, margin: Array) -> tuple[Array, Array]:
    """Through the logit, so that it stays between 0 and 1."""
    share = estimate.clip(1e-15, 1 - 1e-15)
    logit, margin = special.logit(share), margin / (share * (1 - share))
    return special.expit(logit - margin), special.expit(logit + margin)


def rate_interval(estimate: Array, margin: Array) -> tuple[Array, Array]:
    """Through the logarithm, so that it stays positive."""
    ratio = np.exp(np.minimum(margin / estimate, 700))
    return estimate / ratio, estimate * ratio
