"""Opening a study's site, serving it, and amending it while it runs."""

from collections.abc import Callable
from contextlib import closing
from os import PathLike
from typing import TYPE_CHECKING, Any

import pandas as pd

from fairkit.studies._site.changes import Change
from fairkit.studies._site.database import Database
from fairkit.studies._site.options import IDLE_MINUTES, MAX_PARTICIPANTS, SiteOptions
from fairkit.studies._site.server import open_site, run_site
from fairkit.studies._site.versions import record_version
from fairkit.studies.advice._protocol import Advice
from fairkit.studies.advice._study import Study

if TYPE_CHECKING:
    from flask import Flask


def create_app(
    study: Study | str | PathLike[str],
    db: str | PathLike[str] = "study.sqlite",
    *,
    completion_code: str | None = None,
    redirect: str | None = None,
    require_id: bool = False,
    max_participants: int = MAX_PARTICIPANTS,
    idle_minutes: float = IDLE_MINUTES,
    secret: str | None = None,
    https: bool = False,
) -> "Flask":
    """Make a study's site as a WSGI application, for a server of your own choice.

    Read more in the :doc:`guide </guides/recruiting>`.

    Parameters
    ----------
    study : Study or path
        The study, its folder or its ``study.toml``.
    db : path or str, default="study.sqlite"
        An SQLite file, which is created if need be, or a ``postgresql://`` address. New wording is
        stored there as a new version of the study, and other changes are refused: see
        :func:`amend`.
    completion_code : str, optional
        One code for everyone, as Prolific expects. By default each participant gets their own.
    redirect : str, optional
        The address to send participants to at the end. ``{code}`` stands for their code.
    require_id : bool, default=False
        Turn away visitors whose link has no platform id.
    max_participants : int, default=100000
        The number of places. Finishers and people who are still at work hold one each.
    idle_minutes : float, default=30
        After this long without an answer, a person's place can go to a newcomer.
    secret : str, optional
        The secret in the address of the researcher's pages: 16 or more letters and digits. The
        default is a random one, kept in the database.
    https : bool, default=False
        The site is behind an HTTPS proxy, so browsers must never send its cookie unencrypted.

    Returns
    -------
    flask.Flask
        Its ``config["RESEARCHER_PATH"]`` is the path of the progress page.

    Examples
    --------
    >>> from tempfile import mkdtemp
    >>> from fairkit.studies.advice import create_app, create_study
    >>> study = create_study(mkdtemp())
    >>> app = create_app(study, study.with_name("study.sqlite"))
    >>> app.test_client().get("/").status_code
    200
    """
    options = SiteOptions(
        completion_code, redirect, require_id, max_participants, idle_minutes, secret, https
    )
    return open_site(_protocol(study), db, options)


def serve(
    study: Study | str | PathLike[str],
    db: str | PathLike[str] = "study.sqlite",
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    announce: Callable[[str], Any] = print,
    **options: Any,
) -> None:
    """Run a study's site on the waitress server, until it is interrupted.

    Read more in the :doc:`guide </guides/recruiting>`.

    Parameters
    ----------
    study : Study or path
        The study, its folder or its ``study.toml``.
    db : path or str, default="study.sqlite"
        An SQLite file, or a ``postgresql://`` address.
    host : str, default="127.0.0.1"
        The address to listen on. The default can be reached only from this computer.
    port : int, default=8000
        With 0, the system picks a free one.
    announce : callable, default=print
        Receives the participants' and the researcher's address once the site is listening.
    **options
        The recruiting options of :func:`create_app`.

    Examples
    --------
    >>> from fairkit.studies.advice import serve
    >>> serve("loans", "study.sqlite", max_participants=300)  # doctest: +SKIP
    """
    run_site(lambda: create_app(study, db, **options), host, port, announce)


def amend(
    study: Study | str | PathLike[str],
    db: str | PathLike[str] = "study.sqlite",
    *,
    confirm: bool = False,
) -> pd.DataFrame:
    """Store an edited study as the next version in its database. The site may keep running.

    Participants see it once the site is started again. Serving does the same without `confirm`.
    Read more in the :doc:`guide </guides/recruiting>`.

    Parameters
    ----------
    study : Study or path
        The study as it is now, its folder or its ``study.toml``.
    db : path or str, default="study.sqlite"
        The SQLite file, or the ``postgresql://`` address.
    confirm : bool, default=False
        Declare that the changes which might alter a meaning, such as a new label, are only wording.

    Returns
    -------
    DataFrame
        A row per change: its ``place``, the values ``before`` and ``after``, its ``kind``
        ("wording" or "doubtful"), and a one-line ``description``. It is empty, and nothing is
        stored, if nothing has changed.

    Raises
    ------
    InputError
        For a change of meaning, or a doubtful change without `confirm`. Its ``changes`` lists them.

    Examples
    --------
    >>> from tempfile import mkdtemp
    >>> from fairkit.studies.advice import amend, create_app, create_study
    >>> study = create_study(mkdtemp())
    >>> app = create_app(study, db := study.with_name("study.sqlite"))
    >>> _ = study.write_bytes(study.read_bytes().replace(b'"Approve"', b'"Grant"'))
    >>> amend(study, db, confirm=True)[["before", "after", "kind"]].to_numpy().tolist()
    [['Approve', 'Grant', 'doubtful']]
    """
    protocol = _protocol(study)
    with (
        closing(Database(db)) as database,
        database.opening(),
        database.transaction("alone") as connection,
    ):
        database.prepare(connection)
        _, changes = record_version(connection, protocol, database.name, confirm=confirm)
    table = pd.DataFrame(changes, columns=list(Change._fields), dtype=object)
    return table.assign(description=list(map(str, changes)))


def _protocol(study: Study | str | PathLike[str]) -> Advice:
    return Advice(study if isinstance(study, Study) else Study.load(study))
