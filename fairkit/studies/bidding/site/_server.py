"""Opening a study, and serving it."""

from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fairkit.studies._site.options import SiteOptions, check_text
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
    **options: Any,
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
    **options
        The recruiting options of :func:`fairkit.studies.advice.create_app`: `completion_code`,
        `redirect`, `require_id`, `max_participants`, `idle_minutes`, `secret` and `https`.

    Returns
    -------
    flask.Flask
        Its ``config["RESEARCHER_PATH"]`` is the path of the progress page.

    Examples
    --------
    >>> from fairkit.studies.bidding import create_app
    >>> app = create_app("design.json", "study.sqlite", require_id=True)  # doctest: +SKIP
    """
    site_options = SiteOptions(**options)
    if not isinstance(design, StudyDesign):
        design = StudyDesign.builtin() if design is None else StudyDesign.load(design)
    texts = {}
    for page, text in {"consent": consent, "debriefing": debriefing}.items():
        if isinstance(text, Path):
            texts[page] = read_markdown(text)
        elif text is not None:
            check_text(page, text)
            texts[page] = render_markdown(text, Path(), page)
    host_photos = None if photos is None else Photos(photos, design)
    return open_site(Bidding(design, host_photos, texts), db, site_options)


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
    >>> from fairkit.studies.bidding import serve
    >>> serve("design.json", "study.sqlite", port=8000)  # doctest: +SKIP
    """
    run_site(lambda: create_app(design, db, **options), host, port, announce)
