"""What works on the database of either kind of study."""

from os import PathLike

from fairkit.studies._site.export import StudyExport
from fairkit.studies._site.protocol import is_advice_study
from fairkit.studies._site.records import Records
from fairkit.studies.advice import _export as advice
from fairkit.studies.bidding.site import _export as bidding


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
    records = Records(db)
    return (advice if is_advice_study(records.definition) else bidding).export_records(records)
