"""`mixed_model`, and the fitted model."""

import itertools
import warnings
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from fairkit._core.checks import check_choice, show
from fairkit._core.exceptions import InputError, Parameter
from fairkit._core.frames import Names, as_frame
from fairkit._core.typing import Features
from fairkit.stats._mixed.families import GENERALIZED
from fairkit.stats._mixed.fit import Fit
from fairkit.stats._mixed.fit_warnings import MixedModelWarning, fit_warnings
from fairkit.stats._mixed.formula import parse_formula, variables_of
from fairkit.stats._mixed.inference import Inference
from fairkit.stats._mixed.laplace import fit_laplace
from fairkit.stats._mixed.likelihood_ratio import Candidate, compare_models, information_criteria
from fairkit.stats._mixed.linear import fit_linear
from fairkit.stats._mixed.marginal_means import MarginalMeans
from fairkit.stats._mixed.matrices import Matrices, build_matrices
from fairkit.stats._mixed.prediction import predict
from fairkit.stats._mixed.terms import term_table
from fairkit.stats._mixed.variances import random_tables, variance_parts
from fairkit.stats._sentences import model_sentences

FAMILIES = ("gaussian", *GENERALIZED)


def mixed_model(
    data: Features,
    formula: str,
    *,
    family: str = "gaussian",
    levels: Sequence[Any] | None = None,
    reml: bool = True,
) -> "MixedModel":
    """Fit a mixed model of numbers, yes/no answers, ratings or counts, as R's lme4 and ordinal do.

    Read more in the :doc:`guide </guides/mixed-models>`.

    Parameters
    ----------
    data : DataFrame
        A row per answer, up to 500,000. Missing values are refused, never dropped.
    formula : str
        In lme4's notation, such as ``"y ~ a * b + log(age) + (1 + b | person) + (1 | item)"``.
        Numeric columns are covariates, unless written ``factor(name)``; others are factors. The
        guide lists the functions that it may call, and nothing is run as code. Put a name that
        holds a sign or a bracket in backticks.
    family : {"gaussian", "binomial", "ordinal", "poisson", "negative_binomial"}, default "gaussian"
        For numbers; for two answers or ``cbind(yes, no)`` (logit); for up to 30 ordered answers
        (cumulative logit); or for counts (log).
    levels : list, optional
        The answers from the lowest to the highest. Ordinal answers in words need it, unless they
        are an ordered categorical. A binomial model gives the probability of the second, which by
        default is the later in sorted order: 1, True or "yes".
    reml : bool, default True
        Fit a linear model by restricted maximum likelihood. The other families are always fitted
        by maximum likelihood, with Laplace's approximation.

    Returns
    -------
    MixedModel

    Warns
    -----
    MixedModelWarning
        If the fit is singular or has not converged, if a term predicts the answers perfectly or
        cannot be told from the others, or if a response is a gross outlier.

    See Also
    --------
    mixed_formula, mixed_analysis

    Notes
    -----
    The linear predictor is η = Xβ + Zb + offset, where each level of each group draws its effects
    b from one normal distribution. A linear model has y = η + error, and an ordinal one has
    logit P(y ≤ j) = cut point j − η. The negative binomial's variance is μ + μ² / ``dispersion``.

    References
    ----------
    Bates, Mächler, Bolker and Walker (2015). Fitting linear mixed-effects models using lme4.
    Journal of Statistical Software, 67(1).

    Kuznetsova, Brockhoff and Christensen (2017). lmerTest package: tests in linear mixed effects
    models. Journal of Statistical Software, 82(13).

    Examples
    --------
    >>> import pandas as pd
    >>> from fairkit.stats import mixed_model
    >>> bids = pd.DataFrame({
    ...     "person": list("aabbccddee"),
    ...     "advice": ["no", "yes"] * 5,
    ...     "bid": [90, 96, 80, 83, 101, 109, 95, 97, 85, 91],
    ... })
    >>> model = mixed_model(bids, "bid ~ advice + (1 | person)")
    >>> model.tests[["effect", "estimate", "low", "high", "p", "test"]].round(2)
            effect  estimate   low  high     p          test
    0  advice[yes]       5.0  1.96  8.04  0.01  small_sample
    """
    model = fit_model(data, formula, family=family, levels=levels, reml=reml)
    for warning in model.warnings:
        warnings.warn(warning, stacklevel=2)
    return model


def fit_model(
    data: Features,
    formula: str,
    *,
    family: str = "gaussian",
    levels: Sequence[Any] | None = None,
    reml: bool = True,
) -> "MixedModel":
    """`mixed_model`, with its warnings only in the model's ``warnings``."""
    check_choice("family", family, FAMILIES)
    check_choice("reml", reml, (True, False))
    table = as_frame(data)
    matrices = build_matrices(table, parse_formula(formula), family, levels)
    if family == "gaussian":
        fit = fit_linear(matrices, reml=reml)
    else:
        fit = fit_laplace(matrices, GENERALIZED[family](matrices.response))
    return MixedModel(matrices, fit, family, reml, table.index)


class MixedModel:
    """What :func:`mixed_model` returns.

    In every table, ``p`` and the 95% interval from ``low`` to ``high`` are the ones to report, and
    ``test`` names their method: "wald", "small_sample", "robust", or "none" where there is no valid
    test. Each method's own p is in ``p_wald`` (R's), ``p_small_sample`` and ``p_robust``. The
    statistics ``F``, ``chi_sq``, ``se``, ``df``, ``t`` and ``z`` are R's, and those that go with
    ``p`` end in ``_reported``.

    Read more in the :doc:`guide </guides/mixed-models>`.

    Attributes
    ----------
    log_likelihood, aic, bic : float
        As in R, those of a REML fit use the restricted likelihood. :meth:`compare` refits.
    residual_sd : float or None
        The error's SD, in a linear model.
    dispersion : float or None
        The negative binomial's θ, which is the larger the nearer the counts are to Poisson.
    formula, family, response : str
        The model that was fitted, and the name of what it explains.
    reml : bool
        Whether the fit is by restricted maximum likelihood.
    factors : dict
        Each factor's levels. The first is the reference.
    covariates : list of str
        The predictors that count as numbers.
    levels : list or None
        The answers of a binomial or an ordinal model, from the lowest.
    n_rows : int
        The number of rows that were fitted.
    warnings : list of MixedModelWarning
        Those that the fit raised.

    Examples
    --------
    >>> import pandas as pd
    >>> from fairkit.stats import mixed_model
    >>> answers = pd.DataFrame({"advice": ["fair"] * 4 + ["biased"] * 4,
    ...                         "followed": [1, 1, 1, 0, 1, 0, 0, 0]})
    >>> model = mixed_model(answers, "followed ~ advice", family="binomial")
    >>> model.marginal_means("advice", scale="probability")[["advice", "estimate"]].round(2)
       advice  estimate
    0  biased      0.25
    1    fair      0.75
    """

    def __init__(
        self, matrices: Matrices, fit: Fit, family: str, reml: bool, index: pd.Index
    ) -> None:
        self._matrices, self._fit = matrices, fit
        self._inference = Inference(matrices, fit)
        self._means = MarginalMeans(matrices, fit, family, self._inference)
        formula = matrices.formula
        self.formula, self.family, self.response = str(formula), family, formula.response.name
        self.reml = bool(reml and family == "gaussian" and matrices.random)
        self.factors = self._means.grid.factors
        self.covariates = [
            v.name for v in variables_of(formula.terms) if v not in matrices.predictors.levels
        ]
        self.levels, self.n_rows = matrices.response.levels, matrices.n_rows
        self.residual_sd, self.dispersion = fit.residual_sd, fit.dispersion
        self.log_likelihood = float(fit.log_likelihood)
        self.aic, self.bic = information_criteria(fit, self.n_rows)
        self.warnings: list[MixedModelWarning] = fit_warnings(matrices, fit, self._inference, index)

    def __repr__(self) -> str:
        tests = self.tests[["term", "df", "estimate", "low", "high", "p", "test"]]
        return f"MixedModel({self.formula!r}, family={self.family!r})\n{tests.round(4)}"

    @cached_property
    def tests(self) -> pd.DataFrame:
        """A type III test of each ``term``.

        A term with one degree of freedom also has its size: ``estimate``, ``low`` and ``high`` of
        the ``effect`` named, averaged over the other factors. The checks behind the choice of test
        are ``equal_variance_p``, ``sphericity_p`` and ``dispersion_p``, and ``reason`` says why a
        test is robust.
        """
        return self._inference.tests()

    @cached_property
    def terms(self) -> pd.DataFrame:
        """What each of :attr:`tests` asks, indexed by term.

        ``variables`` lists the term's own. It is tested where the uncentred covariates in
        ``at_zero`` are 0, and beside those in ``beyond``, which share a column with it, as
        ``I(x^2)`` does with ``x``. ``columns`` are those of ``variables`` and ``beyond``. The model
        lacks the term without a variable in ``unmatched``, so the test covers that too, as the test
        of ``a:b`` in ``a/b`` covers ``b``. With ``is_intercept``, the term stands in for one, and
        its levels are tested against 0.
        """
        return term_table(self._matrices)

    @cached_property
    def coefficients(self) -> pd.DataFrame:
        """A row for each, in treatment coding.

        ``arm[explained]`` is that level minus the first, with the predictors that it interacts
        with at their first level or at zero. ``1|2`` is a cut point. As in R, a coefficient that
        those before it determine is left out.
        """
        fixed = self._matrices.fixed
        names, rows = fixed.names, self._inference.padded(fixed.inverse_scale)
        if self.family == "ordinal":  # the cut points take over the intercept
            names = [f"{a}|{b}" for a, b in itertools.pairwise(self.levels or [])] + names[1:]
            rows = np.vstack([np.eye(rows.shape[1])[fixed.width :] - rows[0], rows[1:]])
        columns = self._inference.estimates(rows @ self._fit.estimates, rows, one_method=False)
        del columns["p_unadjusted"]
        return pd.DataFrame({"term": names, **columns})

    @cached_property
    def random_effects(self) -> pd.DataFrame:
        """For each ``group`` and ``term``, its ``sd`` and the group's ``n_levels``."""
        return random_tables(self._matrices, self._fit)[0]

    @cached_property
    def random_correlations(self) -> pd.DataFrame:
        """For each ``group``, the ``correlation`` of ``term_1`` and ``term_2``."""
        return random_tables(self._matrices, self._fit)[1]

    @property
    def r_squared(self) -> pd.Series:
        """The share of variance that is explained: ``marginal`` and ``conditional``.

        Notes
        -----
        Marginal R² is fixed / (fixed + random + residual), and conditional R² has fixed + random
        above the line. The variances are on the link's scale, and the random one is averaged over
        the rows. The residual one is π²/3 for logits, and log(1 + 1/mean + 1/θ) for counts.

        References
        ----------
        Nakagawa, Johnson and Schielzeth (2017). The coefficient of determination R² and
        intra-class correlation coefficient from generalized linear mixed-effects models revisited
        and expanded. Journal of the Royal Society Interface, 14(134).
        """
        parts = variance_parts(self._matrices, self._fit, self.family)
        explained = {"marginal": parts.fixed, "conditional": parts.fixed + parts.random}
        return pd.Series(explained, name="r_squared") / sum(parts)

    @property
    def icc(self) -> float:
        """The intraclass correlation: random / (random + residual), as for :attr:`r_squared`.

        It is NaN without random effects.
        """
        _, random, residual = variance_parts(self._matrices, self._fit, self.family)
        return random / (random + residual) if self._matrices.random else np.nan

    def marginal_means(
        self, term: Names, *, scale: str = "link", at: Mapping[str, Any] | None = None
    ) -> pd.DataFrame:
        """Estimate the mean at each level of a term, as R's emmeans does.

        Parameters
        ----------
        term : str or list of str
            A factor, or several, also as "a:b".
        scale : {"link", "response", "probability"}, default "link"
            "link" gives logits or logarithms. A linear model has one scale, that of the formula's
            left side, so log(y) stays a logarithm. "response" is a mean count or a probability:
            that of a binomial model's second answer, or of each of an ordinal model's answers.
        at : dict, optional
            A value, or a list of them, for any covariate, as in ``{"age": [30, 50]}``; or the
            levels of a factor to keep.

        Returns
        -------
        DataFrame
            A column per factor and per covariate in `at`, ``answer`` (for an ordinal model's
            probabilities), ``estimate``, ``se``, ``df``, ``low``, ``high`` and ``test``. A mean
            that needs an empty cell is NaN.

        Notes
        -----
        The prediction for a typical subject and item, whose random effects are zero, is averaged
        with equal weights over the levels of the other factors. A covariate is at its mean or, if
        it has only two values, counts as a factor.

        References
        ----------
        Searle, Speed and Milliken (1980). Population marginal means in the linear model: an
        alternative to least squares means. The American Statistician, 34(4).
        """
        return self._means.means(term, scale, at)

    def tested_means(self, term: str, *, scale: str = "link") -> pd.Series:
        """Estimate the means that a term's row in :attr:`tests` compares.

        Unlike :meth:`marginal_means`, they are at 0 of any covariate that the term interacts with,
        and a factor such as ``I(age > 40)`` has its own levels.

        Parameters
        ----------
        term : str
            A term of factors, as :attr:`tests` names it.
        scale : {"link", "response", "probability"}, default "link"
            As for :meth:`marginal_means`. An ordinal model has only "link".

        Returns
        -------
        Series
            Indexed by the term's levels.
        """
        return self._means.tested_means(term, scale)

    def contrasts(
        self,
        term: Names,
        *,
        by: Names = None,
        against: Any = None,
        weights: Any = None,
        at: Mapping[str, Any] | None = None,
        padjust: str | None = "holm",
        scale: str = "link",
    ) -> pd.DataFrame:
        """Compare a term's marginal means, as R's emmeans does.

        Parameters
        ----------
        term : str or list of str
            A factor, or several, also as "a:b". With `by`, there may be up to 256 means.
        by : str or list of str, optional
            Compare within each level of these factors. Each level is adjusted on its own.
        against : level, optional
            Compare every other level with this one, such as a control, in place of all pairs.
        weights : dict or list, optional
            A planned contrast in place of pairs: a weight for each level, in order or by level, as
            in ``{"control": -1, "plain": 0.5, "explained": 0.5}``. Or several, as a dict by name.
            The levels of "a:b" are tuples, and b changes fastest.
        at : dict, optional
            As for :meth:`marginal_means`. Each value of a covariate is adjusted on its own.
        padjust : {"holm", "tukey", "bonferroni", "none"}, default "holm"
            The adjustment for the number of contrasts. With `against` or `weights`, "tukey"
            becomes Šidák's.
        scale : {"link", "response", "probability"}, default "link"
            "link" gives differences in the response, log odds ratios or log rate ratios. The
            others give differences in a mean count or a probability.

        Returns
        -------
        DataFrame
            A column per factor in `by` and covariate in `at`; ``level_1`` and ``level_2``, or
            ``contrast``; ``estimate`` (first minus second), ``se``, ``df``, ``t`` or ``z``,
            ``low``, ``high``, ``p_unadjusted``, ``p`` and ``test``. The 95% intervals are adjusted
            too: by Bonferroni's method where the p-values are by Holm's.

        Notes
        -----
        A contrast is Σ wᵢmᵢ of the marginal means m, with the standard error √(w'Cov(m)w). Off the
        link's scale, Cov(m) is by the delta method.

        References
        ----------
        Holm (1979). A simple sequentially rejective multiple test procedure. Scandinavian Journal
        of Statistics, 6(2).
        """
        return self._means.contrasts(term, by, against, weights, at, padjust, scale)

    def slopes(
        self, covariate: str, *, by: Names = None, at: Mapping[str, Any] | None = None
    ) -> pd.DataFrame:
        """Estimate a covariate's simple slopes, as R's emtrends does.

        Parameters
        ----------
        covariate : str
            A numeric column, or a function of one as the formula has it, such as "log(dose)".
        by : str or list of str, optional
            Give a slope for each level of these factors. For a covariate, the levels are its mean
            and one SD to either side, unless `at` has others.
        at : dict, optional
            As for :meth:`marginal_means`. A curve's slope is taken at the mean, or at these values.

        Returns
        -------
        DataFrame
            A column per name in `by` and covariate in `at`, ``estimate``, ``se``, ``df``, ``t`` or
            ``z``, ``low``, ``high``, ``p`` and ``test``. They are not adjusted for their number.

        Notes
        -----
        A slope is the derivative of a marginal mean by the covariate, on the link's scale.

        References
        ----------
        Aiken and West (1991). Multiple regression: testing and interpreting interactions. Sage.
        """
        return self._means.slopes(covariate, by, at)

    def predict(self, data: Features, *, scale: str = "response") -> pd.Series | pd.DataFrame:
        """Predict the answer in each row of a table.

        A subject or item that the model was fitted to has its own estimated effects. A new one is
        a typical one, and so are all if the table lacks their column.

        Parameters
        ----------
        data : DataFrame
            With the columns of the fixed terms.
        scale : {"response", "probability", "link"}, default "response"
            The mean, which for a binomial model is the probability of the second answer; or the
            linear predictor.

        Returns
        -------
        Series or DataFrame
            With the index of `data`. An ordinal model gives a column of probabilities per answer.
            A row in a cell that had no data, and that the model says nothing about, is NaN.

        Notes
        -----
        The linear predictor is Xβ + Zb + offset, with b at its conditional modes.
        """
        return predict(self._matrices, self._fit, self.family, as_frame(data), scale)

    def compare(self, other: "MixedModel", *more: "MixedModel") -> pd.DataFrame:
        """Compare models of the same rows by their likelihoods, as R's anova does.

        Parameters
        ----------
        other, *more : MixedModel
            Linear models are refitted by maximum likelihood.

        Returns
        -------
        DataFrame
            A row per ``model``, from the smallest, with its ``n_parameters``, ``log_likelihood``,
            ``aic`` and ``bic``. ``chi_sq``, ``df`` and ``p`` test it against the row above, and are
            NaN unless that is a special case of it.

        Notes
        -----
        Twice the gain in log likelihood is referred to χ². That is a large-sample test: for a fixed
        term on few subjects or items, report :attr:`tests`. For a variance, it is cautious.

        References
        ----------
        Pinheiro and Bates (2000). Mixed-effects models in S and S-PLUS, section 2.4. Springer.
        """
        candidates = []
        for model in (self, other, *more):
            if not isinstance(model, MixedModel):
                text = f" must be a model from mixed_model; got {show(model)}."
                raise InputError(Parameter("other"), text)
            fit = fit_linear(model._matrices, reml=False) if model.reml else model._fit
            candidates.append(Candidate(model.family, model._matrices, fit))
        return compare_models(candidates)

    def sentences(self, table: pd.DataFrame | None = None) -> pd.Series:
        """Word each test for a paper, in APA style.

        Parameters
        ----------
        table : DataFrame, optional
            A table from :meth:`contrasts` or :meth:`slopes`, in place of the model's ``tests``.

        Returns
        -------
        Series
            Text, indexed by term or by contrast.
        """
        return model_sentences(self.tests if table is None else table)
