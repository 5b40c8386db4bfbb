"""The way in: the recruiter's link, consent, and coming back."""

import re
import secrets
from typing import Any

from flask import Blueprint, abort, redirect, request, session, url_for

from fairkit.studies._site.options import SiteOptions
from fairkit.studies._site.protocol import Participant
from fairkit.studies._site.store import Recruit, Store
from fairkit.studies._site.web import cookie
from fairkit.studies._site.web.pages import Pages, message
from fairkit.studies._site.web.participants import to_current_page

# The link's parameters for the person and for this one submission, in lower case.
_PLATFORMS = (
    ("prolific", "prolific_pid", "session_id"),
    ("prolific", "prolific_id", "session_id"),
    ("mturk", "workerid", "assignmentid"),
    ("other", "id", ""),
)
_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.@+-]{0,99}")
_MTURK_PREVIEW = "ASSIGNMENT_ID_NOT_AVAILABLE"
_UNGUESSABLE_LENGTH = 12


def entry_routes(store: Store, pages: Pages, options: SiteOptions) -> Blueprint:
    """The consent page and its answer."""
    routes = Blueprint("entry", __name__)

    def known(recruit: Recruit) -> Participant | None:
        """The entry that the link's owner already has."""
        if recruit.platform_id is not None:
            return store.find("platform_id", recruit.platform_id.lower())
        for token in (cookie.own_token(None), session.get("token"), session["spare"]):
            found = store.find("token", token)
            # A form from a link without an id never speaks for someone who came with one.
            if found and (found.platform_id is None or request.method != "POST"):
                return found
        return None

    @routes.get("/")
    def invite() -> Any:
        recruit = _recruit()
        if participant := known(recruit):
            if not _is_owner(recruit, participant):
                return message("entered", 409)
            return to_current_page(participant, note="already_started")
        if recruit.submission_id == _MTURK_PREVIEW:
            return pages.consent(not_accepted=True)
        if options.require_id and recruit.platform_id is None:
            return message("no_id", 400)
        cookie.own_token(recruit.platform_id)
        return message("full", 200) if store.is_full() else pages.consent()

    @routes.post("/")
    def consent() -> Any:
        recruit = _recruit()
        participant, token = known(recruit), cookie.own_token(recruit.platform_id)
        # The same link, opened again, says why not.
        again = redirect(f"{url_for('.invite')}?{request.query_string.decode('latin-1')}", 303)
        if participant is not None:
            may_answer = _is_owner(recruit, participant)
        else:
            lacks_id = options.require_id and recruit.platform_id is None
            may_answer = not lacks_id and recruit.submission_id != _MTURK_PREVIEW
        choice = request.form.get("consent")
        if not may_answer or choice not in ("yes", "no"):
            return again
        if choice == "no":
            store.decline(participant.token if participant else token)
            if participant is None:
                return redirect(url_for(".declined"), 303)
        elif participant is None:
            store.enrol(token, recruit)
            participant = known(recruit)
        if participant is None or not _is_owner(recruit, participant):
            return again
        return to_current_page(participant, note="already_started" * (participant.position > 1))

    @routes.get("/declined")
    def declined() -> Any:
        return message("declined", 200)

    return routes


def _is_owner(recruit: Recruit, participant: Participant) -> bool:
    """A worker id is no secret, so it alone must not open someone's answers."""
    stored = participant.submission_id or ""
    return cookie.holds(participant) or (
        len(stored) >= _UNGUESSABLE_LENGTH
        and secrets.compare_digest(stored, recruit.submission_id or "")
    )


def _recruit() -> Recruit:
    link = {name.lower(): value.strip() for name, value in request.args.items()}
    if link.get("assignmentid") == _MTURK_PREVIEW:
        return Recruit("mturk", None, _MTURK_PREVIEW)
    for platform, person, submission in _PLATFORMS:
        if person in link:
            # A placeholder that the platform did not fill in would make everyone one person.
            if not _ID.fullmatch(link[person]):
                abort(message("no_id", 400))
            submission_id = link.get(submission, "") if submission else ""
            return Recruit(
                platform, link[person], submission_id if _ID.fullmatch(submission_id) else None
            )
    return Recruit()
