"""A lender, as the user describes it."""

from dataclasses import KW_ONLY, dataclass, field, fields
from typing import Any

from sklearn.frozen import FrozenEstimator

from fairkit._core.checks import check_integer, check_number, show
from fairkit._core.exceptions import InputError, Parameter
from fairkit._core.typing import ArrayLike, Estimator, Features
from fairkit.simulation.lending._by_group import ByGroup, numbers_by_group
from fairkit.simulation.lending._classifier import ClassifierAdapter
from fairkit.simulation.lending._result import ECOSYSTEM

REFIT_OPTIONS = ("refit_window", "training_data")
ESTIMATOR_OPTIONS = ("favorable_label", "refit_every", *REFIT_OPTIONS)


@dataclass(frozen=True, repr=False)
class Firm:
    """A lender: a threshold on a noisy view of quality, or a fitted classifier.

    Read more in the :doc:`guide </guides/lending>`.

    Parameters
    ----------
    threshold : float or mapping
        The firm approves when its estimate of quality is above this, from 0 to 1. A mapping
        with the keys ``"protected"`` and ``"other"`` is explicit bias. With `estimator` it is
        optional and applies to ``predict_proba``; without it, ``predict`` decides.
    sophistication : float or mapping
        From 0 to 1. The estimate is quality plus normal noise of size ``1 - sophistication``.
        A mapping by group is implicit bias. Not used with `estimator`.
    name : str, optional
        The firm's name in results. The default is ``"firm_1"``, ``"firm_2"`` and so on.
    service_cost : float, default=0.0
        How much a loan from this firm lowers the borrower's chance of repaying.
    estimator : classifier, optional
        Fitted on the columns of :func:`~fairkit.datasets.make_lending`, or on some of them.
        It is copied, never changed. One fitted with ``sensitive_features=`` is given the
        ``protected`` column there.
    favorable_label : optional
        The estimator's label for someone who repays: 0 for a model of default. The default is
        the estimator's own ``favorable_label`` if it has one, and otherwise 1.
    refit_every : int, optional
        Refit a clone after every so many cycles, on the loans that the firm has made.
    refit_window : int, optional
        Refit on the loans of only this many recent cycles. The default is all of them.
    training_data : tuple (X, y), optional
        Rows that join the loans at every refit, usually those that `estimator` was fitted on.

    Examples
    --------
    >>> from fairkit.simulation import Firm
    >>> Firm(0.7, {"protected": 0.7, "other": 0.9})
    Firm(threshold=0.7, sophistication={'protected': 0.7, 'other': 0.9})

    >>> from sklearn.naive_bayes import GaussianNB
    >>> from fairkit.datasets import make_lending
    >>> X, y = make_lending(500, random_state=0, return_X_y=True)
    >>> Firm(estimator=GaussianNB().fit(X, y), refit_every=10)
    Firm(estimator=GaussianNB(), refit_every=10)
    """

    threshold: ByGroup | None = None
    sophistication: ByGroup | None = None
    _: KW_ONLY
    name: str | None = None
    service_cost: float = 0.0
    estimator: Estimator = None
    favorable_label: Any = None
    refit_every: int | None = None
    refit_window: int | None = None
    training_data: tuple[Features, ArrayLike] | None = field(default=None, compare=False)

    def __post_init__(self) -> None:
        if hasattr(self.threshold, "predict"):
            raise InputError(
                Parameter("threshold"),
                f" cannot be a model; write Firm(estimator={show(self.threshold)}).",
            )
        if self.name is not None and (
            not isinstance(self.name, str) or self.name.strip() in ("", ECOSYSTEM)
        ):
            raise InputError(
                Parameter("name"),
                f" must be some text other than {ECOSYSTEM!r}, which stands for all firms "
                f"together; got {show(self.name)}.",
            )
        check_number("service_cost", self.service_cost, low=0, high=1)
        if self.estimator is None:
            numbers_by_group("threshold", self.threshold)
            numbers_by_group("sophistication", self.sophistication)
            self._refuse(ESTIMATOR_OPTIONS, without="estimator")
        else:
            self._check_estimator()

    def _check_estimator(self) -> None:
        if self.sophistication is not None:
            raise InputError(
                f"sophistication={show(self.sophistication)} has no effect on an estimator, which "
                "sees features; remove it, or set the ecosystem's feature_noise."
            )
        if self.refit_every is None:
            self._refuse(REFIT_OPTIONS, without="refit_every")
        else:
            check_integer("refit_every", self.refit_every)
            if isinstance(self.estimator, FrozenEstimator):
                raise InputError(
                    "A FrozenEstimator is never refitted; pass the model, or remove refit_every."
                )
        if self.refit_window is not None:
            check_integer("refit_window", self.refit_window)
        ClassifierAdapter(self.estimator, self.threshold, self.favorable_label, self.training_data)

    def _refuse(self, options: tuple[str, ...], *, without: str) -> None:
        for option in options:
            if getattr(self, option) is not None:
                raise InputError(f"{option} needs {without}; give that too, or remove {option}.")

    def __repr__(self) -> str:
        given = (
            f"{option.name}={'...' if option.name == 'training_data' else repr(value)}"
            for option in fields(self)
            if (value := getattr(self, option.name)) is not None
            and (option.default is None or value != option.default)
        )
        return f"Firm({', '.join(given)})"
