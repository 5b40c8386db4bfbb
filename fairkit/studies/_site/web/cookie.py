"""Whose pages a browser may open. Several people can share one, in turn or in their own tabs."""

import hmac
import secrets

from flask import Flask, Request, session
from flask.sessions import SecureCookieSession, SecureCookieSessionInterface
from werkzeug.datastructures import ImmutableMultiDict

from fairkit.studies._site.protocol import Participant

_MOST_REMEMBERED = 10


class Cookies(SecureCookieSessionInterface):
    """Flask's signed cookie. One that was set under schema 2 has an ending, which is ignored."""

    def open_session(self, app: Flask, request: Request) -> SecureCookieSession | None:
        """Flask calls this at the start of each request."""
        signed = {name: value.partition("~")[0] for name, value in request.cookies.items()}
        request.cookies = ImmutableMultiDict(signed)
        return super().open_session(app, request)


def visitor() -> int:
    """How many people without an id have used this browser before the present one."""
    return session.get("visitor", 0)


def own_token(platform_id: str | None, number: int | None = None) -> str:
    """The token that this browser has for an id, or else for a `visitor`, before anyone agrees.

    So a double click, or a crash before the reply, still makes one entry that its owner can reach.
    """
    if "spare" not in session:
        session["spare"], session.permanent = secrets.token_urlsafe(32), True
    number = visitor() if number is None else number
    name = platform_id.lower() if platform_id else f"#{number}" if number else ""
    return hmac.new(session["spare"].encode(), name.encode(), "sha256").hexdigest()


def holds(participant: Participant) -> bool:
    """Whether the participant started in this browser, or has been let in here."""
    return (
        is_latest(participant)
        or participant.token in session.get("tokens", ())
        or participant.token == own_token(participant.platform_id)
    )


def is_latest(participant: Participant) -> bool:
    """Whether nobody else has used this browser since the participant did."""
    return participant.token == session.get("token")


def let_in(participant: Participant) -> None:
    """Let this browser open the participant's pages."""
    if not holds(participant):
        _keep(participant.token)


def remember(participant: Participant) -> None:
    """Let the participant in, as the browser's latest."""
    let_in(participant)
    session["token"] = participant.token
    # A browser does not bring back a page from its cache once the cookie has changed.
    session["page"] = participant.page_key


def start_afresh() -> None:
    """Make way for another person. Whoever came before can still go on in their own tab."""
    _keep(own_token(None))
    session.pop("token", None)
    session["visitor"] = visitor() + 1


def _keep(token: str) -> None:
    others = [other for other in session.get("tokens", ()) if other != token]
    session["tokens"] = [*others, token][-_MOST_REMEMBERED:]
