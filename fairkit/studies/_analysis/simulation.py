"""What all simulated studies share, and keeping their responses apart from real ones."""

from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from fairkit._core.exceptions import InputError, Parameter
from fairkit._core.typing import Array
from fairkit._io.writing import write_file

MAX_PARTICIPANTS = 100_000
# The sum of the two shapes of the beta distribution of people's weights: an assumption.
_WEIGHT_CONCENTRATION = 4.0


def save_simulation(
    responses: pd.DataFrame, path: str | PathLike[str], *, force: bool = False
) -> Path:
    """Write simulated responses as CSV, and never over real ones.

    Read more in the :doc:`guide </guides/study-analysis>`.

    Parameters
    ----------
    responses : DataFrame
        From a study's ``simulate_responses``.
    path : path
        The file, or a folder for ``simulated-responses.csv``.
    force : bool, default=False
        Replace a file that is not a simulation.

    Returns
    -------
    Path
        The file written.

    Examples
    --------
    >>> from tempfile import mkdtemp
    >>> from fairkit.studies import save_simulation
    >>> from fairkit.studies.bidding import StudyDesign, simulate_responses
    >>> pilot = simulate_responses(StudyDesign.builtin(), n_participants=10)
    >>> save_simulation(pilot, mkdtemp()).name
    'simulated-responses.csv'
    """
    path = Path(path)
    if path.is_dir() or not path.suffix:
        path = path / "simulated-responses.csv"
    if path.suffix.lower() != ".csv":
        raise InputError(Parameter("path"), f" must end in .csv; got {path.name!r}.")
    if path.exists() and not force and not _is_simulation(path):
        text = f"{path} exists and is not a simulation, so it may hold real responses. Choose "
        raise InputError(
            text, "another ", Parameter("path"), ", or pass ", Parameter("force", True), "."
        )
    write_file(path, responses)
    return path


def _is_simulation(path: Path) -> bool:
    """Whether every row of a file is marked as simulated."""
    with path.open("rb") as lines:
        has_column = next(lines, b"").rstrip().endswith(b",simulated")
        return has_column and all(line.rstrip().endswith(b",True") for line in lines)


def personal_weights(means: Array, rng: np.random.Generator) -> Array:
    """Each person's weight on advice, from a beta distribution round their mean."""
    varies = (means > 0) & (means < 1)
    shape = np.where(varies, means, 0.5) * _WEIGHT_CONCENTRATION
    return np.where(varies, rng.beta(shape, _WEIGHT_CONCENTRATION - shape), means)
