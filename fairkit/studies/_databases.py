"""What works on the database of either kind of study."""

from contextlib import closing
from os import PathLike

from fairkit.studies import advice, bidding
from fairkit.studies._site.database import Database
from fairkit.studies._site.export import StudyExport
from fairkit.studies._site.protocol import is_advice_study
from fairkit.studies._site.versions import History


def export_study(db: str | PathLike[str]) -> StudyExport:
    """Read the database of either kind of study, which may be in use, as it stands at one moment.

    Read more in the :doc:`guide </guides/recruiting>`.

    Parameters
    ----------
    db : path or str
        The SQLite file, or the ``postgresql://`` address.

    Returns
    -------
    StudyExport

    Examples
    --------
    >>> from fairkit.studies import export_study
    >>> export_study("study.sqlite").save("export")  # doctest: +SKIP
    """
    with closing(Database(db)) as database, database.snapshot() as connection:
        definition = History(connection).versions[0].definition
    return (advice if is_advice_study(definition) else bidding).export_study(db)
