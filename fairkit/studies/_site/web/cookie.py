"""Whose pages a browser may open. Several people can share one, each in their own tab."""

import hmac
import json
import secrets
from functools import lru_cache
from typing import Any

from flask import Flask, session
from flask.sessions import SecureCookieSessionInterface
from flask_wtf.csrf import generate_csrf

from fairkit.studies._site.protocol import Participant

_MOST_BORROWED = 10
_BROWSERS_REMEMBERED = 4000


class Cookies(SecureCookieSessionInterface):
    """Flask's signed cookie and form token, signed and checked once per browser, not per page.

    The cookie gets a new ending each time it is set. A changed cookie keeps a browser from showing
    a stale page on Back.
    """

    def __init__(self, app: Flask) -> None:
        signer: Any = super().get_signing_serializer(app)
        once = lru_cache(_BROWSERS_REMEMBERED)
        self._read = once(signer.loads)
        self._sign = once(lambda text: signer.dumps(json.loads(text)))
        self._form_token = once(lambda _: generate_csrf())

    def get_signing_serializer(self, app: Flask) -> Any:
        """Flask calls its `loads` and `dumps`."""
        return self

    def loads(self, value: str, max_age: int) -> Any:
        """The content of a cookie that this site signed."""
        return self._read(value.partition("~")[0], max_age)

    def dumps(self, content: dict[str, Any]) -> str:
        """A cookie's value."""
        return f"{self._sign(json.dumps(content))}~{secrets.token_hex(3)}"

    def form_token(self) -> str:
        """What shows that a form came from this site's own page."""
        secret = session.get("csrf_token")
        return generate_csrf() if secret is None else self._form_token(secret)


def own_token(platform_id: str | None) -> str:
    """The token that this browser has for an id, known before anyone agrees.

    So a double click, or a crash before the reply, still makes one entry that its owner can reach.
    """
    if "spare" not in session:
        session["spare"], session.permanent = secrets.token_urlsafe(32), True
    name = (platform_id or "").lower()
    return hmac.new(session["spare"].encode(), name.encode(), "sha256").hexdigest()


def holds(participant: Participant) -> bool:
    """Whether the participant started in this browser, or has been let in here."""
    return (
        participant.token == session.get("token")
        or participant.token in session.get("tokens", ())
        or participant.token == own_token(participant.platform_id)
    )


def remember(participant: Participant) -> None:
    """Let the participant in here, and make them the one whom a bare address means."""
    if not holds(participant):
        session["tokens"] = [*session.get("tokens", ()), participant.token][-_MOST_BORROWED:]
    session["token"] = participant.token
