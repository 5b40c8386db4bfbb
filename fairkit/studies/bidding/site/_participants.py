"""The participants' routes: arriving, and answering the page that the server says is next."""

import re
import secrets
from typing import Any

from flask import (
    Blueprint,
    abort,
    make_response,
    redirect,
    render_template,
    request,
    session,
    url_for,
)

from fairkit.studies.bidding.site._pages import Pages
from fairkit.studies.bidding.site._plan import Participant
from fairkit.studies.bidding.site._store import Recruit, Store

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
_TOKENS_PER_BROWSER = 10


def participant_routes(
    store: Store, pages: Pages, *, require_id: bool, max_participants: int
) -> Blueprint:
    """The entry page, the current page and the current host's photo."""
    routes = Blueprint("study", __name__)

    def current() -> Participant:
        return store.participant(session.get("token")) or abort(message("unknown", 403))

    def resume(recruit: Recruit) -> Any:
        """The response for someone who has already agreed to take part, or else None."""
        if recruit.platform_id is None:
            for token in (session.get("token"), session.get("spare")):
                if store.participant(token):
                    session["token"] = token
                    return _to_current_page()
            return None
        entry = store.entry_of(recruit.platform_id)
        if entry is None:
            return None
        # A worker id is no secret, so it alone must not open someone's answers.
        submission_id = entry["submission_id"] or ""
        has_own_link = len(submission_id) >= _UNGUESSABLE_LENGTH and secrets.compare_digest(
            submission_id, recruit.submission_id or ""
        )
        if not has_own_link and entry["token"] not in session.get("tokens", ()):
            return message("already entered", 409)
        _remember(entry["token"])
        session["token"] = entry["token"]
        return _to_current_page()

    @routes.route("/", methods=["GET", "POST"])
    def enter() -> Any:
        recruit = _recruit()
        if (response := resume(recruit)) is not None:
            return response
        if recruit.submission_id == _MTURK_PREVIEW:
            return pages.consent(not_accepted=True)
        if require_id and recruit.platform_id is None:
            return message("no id", 400)
        # The token is in the cookie before the click, so a double click, or a crash before the
        # reply, still makes one entry that its owner can reach.
        if "spare" not in session or (recruit.platform_id and store.participant(session["spare"])):
            session["spare"] = secrets.token_urlsafe(32)
            _remember(session["spare"])
        if request.method != "POST":
            return pages.consent() if store.count() < max_participants else message("full", 200)
        if request.form.get("consent") != "yes":
            return message("declined", 200)
        store.enrol(session["spare"], recruit, max_participants=max_participants)
        return resume(recruit) or message("full", 200)

    @routes.get("/study")
    def page() -> Any:
        participant = current()
        photo_url = url_for(".photo", page=participant.page_key)
        return pages.show(participant, photo_url=photo_url, kept="kept" in request.args)

    @routes.post("/study")
    def answer() -> Any:
        participant = current()
        if request.form.get("page") == participant.page_key and participant.step.page != "done":
            sent = pages.check(participant, request.form)
            if sent.errors:
                if participant.step.page == "quiz":
                    store.count_quiz_mistake(participant)
                photo_url = url_for(".photo", page=participant.page_key)
                return pages.show(participant, sent.errors, photo_url=photo_url)
            if store.advance(
                participant,
                answers=sent.answers,
                bid=sent.bid,
                photo=pages.photo_name(participant),
                completion_code=pages.completion_code,
            ):
                return _to_current_page()
            participant = current()
        return _to_current_page(kept=pages.changes_a_bid(participant, request.form) or None)

    @routes.get("/study/photo")
    def photo() -> Any:
        participant = current()
        if request.args.get("page") != participant.page_key:
            abort(404)
        return pages.photo(participant)

    return routes


def message(kind: str, status: int) -> Any:
    """A page that says why the study does not go on from here."""
    return make_response(render_template("message.html", kind=kind), status)


def _to_current_page(**query: Any) -> Any:
    return redirect(url_for("study.page", **query), 303)


def _remember(token: str) -> None:
    """Keep a token in the cookie, beside those of others who share the computer."""
    others = [other for other in session.get("tokens", ()) if other != token]
    session["tokens"] = [*others, token][-_TOKENS_PER_BROWSER:]
    session.permanent = True


def _recruit() -> Recruit:
    link = {name.lower(): value.strip() for name, value in request.args.items()}
    if link.get("assignmentid") == _MTURK_PREVIEW:
        return Recruit("mturk", None, _MTURK_PREVIEW)
    for platform, person, submission in _PLATFORMS:
        if person in link:
            # A placeholder that the platform did not fill in would make everyone one person.
            if not _ID.fullmatch(link[person]):
                abort(message("no id", 400))
            submission_id = link.get(submission, "") if submission else ""
            return Recruit(
                platform, link[person], submission_id if _ID.fullmatch(submission_id) else None
            )
    return Recruit()
