"""Freedman and Lane's (1983) permutation test of a between-subjects design."""

import numpy as np

from fairkit._core.parallel import progress
from fairkit._core.typing import Array
from fairkit.stats._art.alignment import Aligner
from fairkit.stats._art.least_squares import BetweenModel

_BATCH_VALUES = 500_000


def permutation_p(
    aligner: Aligner,
    model: BetweenModel,
    n_permutations: int,
    rng: np.random.Generator,
    verbose: bool,
) -> Array:
    """For each term, shuffle the residuals of the model that lacks it."""
    design = aligner.design
    n_rows = len(design.cell)
    bases = [model.whitened_basis(term) for term in design.terms]
    effects = [basis @ (aligner.cell_means @ basis) / design.counts for basis in bases]
    # Cells take their rows in an order that their names do not decide.
    order = np.argsort(np.lexsort((design.response, aligner.cell_means[design.cell])))
    unsorted = np.argsort(order)

    def explained(values: Array, rows: Array, basis: Array) -> Array:
        """The term's share of itself plus error, which rises with F and cannot be infinite."""
        means = design.cell_means(values[rows])
        term = ((means @ basis) ** 2).sum(axis=-1)
        error = values @ values - means**2 @ design.counts
        return term / np.maximum(term + error, 1e-12 * (values @ values))

    as_extreme = np.zeros(len(bases))
    size = max(1, _BATCH_VALUES // n_rows)
    batches = range(0, n_permutations, size)
    for start in progress(batches, total=len(batches), description="Permuting", verbose=verbose):
        rows = np.tile(unsorted, (min(size, n_permutations - start), 1))
        rows = rng.permuted(rows, axis=1, out=rows).take(order, axis=1)
        for i, (basis, effect) in enumerate(zip(bases, effects, strict=True)):
            values = aligner.aligned(effect) / aligner.scale
            observed = explained(values, np.arange(n_rows), basis)
            as_extreme[i] += (explained(values, rows, basis) >= observed * (1 - 1e-9) - 1e-20).sum()
    return (1 + as_extreme) / (1 + n_permutations)
