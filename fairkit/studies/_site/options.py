"""How a site recruits, whatever its study."""

import re
from dataclasses import dataclass
from urllib.parse import urlsplit

from fairkit._core.checks import check_integer, check_number, show
from fairkit._core.exceptions import InputError, Parameter

MAX_PARTICIPANTS = 100_000
IDLE_MINUTES = 30


@dataclass(frozen=True)
class SiteOptions:
    """The options that `create_app` documents, checked."""

    completion_code: str | None = None
    redirect: str | None = None
    require_id: bool = False
    max_participants: int = MAX_PARTICIPANTS
    idle_minutes: float = IDLE_MINUTES
    secret: str | None = None
    https: bool = False

    def __post_init__(self) -> None:
        check_integer("max_participants", self.max_participants, high=MAX_PARTICIPANTS)
        check_number("idle_minutes", self.idle_minutes, low=0, exclusive=True)
        check_text("completion_code", self.completion_code)
        if self.secret is not None and not re.fullmatch(r"[A-Za-z0-9_-]{16,}", self.secret):
            wanted = " must be 16 or more letters, digits, '-' or '_'. Or omit it."
            raise InputError(Parameter("secret"), wanted)
        if self.redirect is not None:
            address = urlsplit(self.redirect)
            if address.scheme not in ("http", "https") or not address.hostname:
                wanted = f" must be an address from https:// on; got {show(self.redirect)}."
                raise InputError(Parameter("redirect"), wanted)


def check_text(name: str, text: object) -> None:
    """Refuse what is neither None nor some text."""
    if text is not None and not (isinstance(text, str) and text.strip()):
        wanted = f" must be some text; got {show(text)}. Write it, or omit it."
        raise InputError(Parameter(name), wanted)
