"""Opening a study, and serving it."""

from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fairkit.studies._site.options import (
    IDLE_MINUTES,
    MAX_PARTICIPANTS,
    SiteOptions,
    check_text,
)
from fairkit.studies._site.server import open_site, run_site
from fairkit.studies._site.texts import read_markdown, render_markdown
from fairkit.studies.bidding.design import StudyDesign
from fairkit.studies.bidding.site._photos import Photos
from fairkit.studies.bidding.site._protocol import Bidding

if TYPE_CHECKING:
    from flask import Flask


def create_app(
    design: StudyDesign | str | PathLike[str] | None = None,
    db: str | PathLike[str] = "study.sqlite",
    *,
    photos: str | PathLike[str] | None = None,
    consent: str | Path | None = None,
    debriefing: str | Path | None = None,
    completion_code: str | None = None,
    redirect: str | None = None,
    require_id: bool = False,
    max_participants: int = MAX_PARTICIPANTS,
    idle_minutes: float = IDLE_MINUTES,
    secret: str | None = None,
    https: bool = False,
) -> "Flask":
    """Make the participant site as a WSGI application, for a server of your own choice.

    Read more in the :doc:`guide </guides/participant-site>`.

    Parameters
    ----------
    design : StudyDesign or path, optional
        The default is the built-in design.
    db : path or str, default="study.sqlite"
        An SQLite file, which is created if need be, or a ``postgresql://`` address. A database
        that holds another design is refused.
    photos : path, optional
        A folder with pictures in ``black/`` and ``white/``. Without it, race is given in words.
    consent, debriefing : str or Path, optional
        Markdown text, or a file of it, in place of the built-in wording. Its pictures are
        looked for beside the file, or else in the current folder.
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
    >>> from fairkit.studies.bidding.site import create_app
    >>> app = create_app("design.json", "study.sqlite", require_id=True)  # doctest: +SKIP
    """
    options = SiteOptions(
        completion_code, redirect, require_id, max_participants, idle_minutes, secret, https
    )
    if not isinstance(design, StudyDesign):
        design = StudyDesign.builtin() if design is None else StudyDesign.load(design)
    texts = {}
    for page, text in {"consent": consent, "debriefing": debriefing}.items():
        if isinstance(text, Path):
            texts[page] = read_markdown(text)
        elif text is not None:
            check_text(page, text)
            texts[page] = render_markdown(text, Path(), page)
    own_photos = None if photos is None else Photos(photos, design)
    return open_site(Bidding(design, own_photos, texts), db, options)


def serve(
    design: StudyDesign | str | PathLike[str] | None = None,
    db: str | PathLike[str] = "study.sqlite",
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    announce: Callable[[str], Any] = print,
    **options: Any,
) -> None:
    """Run the participant site on the waitress server, until it is interrupted.

    Read more in the :doc:`guide </guides/participant-site>`.

    Parameters
    ----------
    design : StudyDesign or path, optional
        The default is the built-in design.
    db : path or str, default="study.sqlite"
        An SQLite file, or a ``postgresql://`` address.
    host : str, default="127.0.0.1"
        The address to listen on. The default can be reached only from this computer.
    port : int, default=8000
        With 0, the system picks a free one.
    announce : callable, default=print
        Receives the participants' and the researcher's address once the site is listening.
    **options
        The texts, photos and recruiting options of :func:`create_app`.

    Examples
    --------
    >>> from fairkit.studies.bidding.site import serve
    >>> serve("design.json", "study.sqlite", port=8000)  # doctest: +SKIP
    """
    run_site(lambda: create_app(design, db, **options), host, port, announce)
