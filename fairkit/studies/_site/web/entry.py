"""The way in: the recruiter's link, consent, and coming back."""

import re
import secrets

from flask import Blueprint, abort, redirect, render_template, request, session, url_for
from flask.typing import ResponseReturnValue

from fairkit.studies._site.options import SiteOptions
from fairkit.studies._site.protocol import Participant
from fairkit.studies._site.store import Recruit, Store
from fairkit.studies._site.web import cookie
from fairkit.studies._site.web.pages import Pages, message
from fairkit.studies._site.web.participants import ask_who, named, to_current_page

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
    """The consent page, and the questions for someone who has been here before."""
    routes = Blueprint("entry", __name__)

    def known(recruit: Recruit, token: str) -> Participant | None:
        """The entry that the link's owner already has."""
        if recruit.platform_id is not None:
            return store.find("platform_id", recruit.platform_id.lower())
        if found := store.find("token", token):
            return found
        latest = store.find("token", session.get("token"))
        # A form speaks only for the person whom it was shown to.
        return None if request.method == "POST" else latest

    @routes.get("/")
    def invite() -> ResponseReturnValue:
        recruit = _recruit()
        if participant := known(recruit, cookie.own_token(recruit.platform_id)):
            if not _is_owner(recruit, participant):
                return message("entered", 409)
            if recruit.platform_id is None:
                return ask_who(participant)
            return to_current_page(participant, note="already_started")
        if recruit.submission_id == _MTURK_PREVIEW:
            return pages.consent(not_accepted=True)
        if options.require_id and recruit.platform_id is None:
            return message("no_id", 400)
        if store.is_full():
            return message("full", 200, has_task=recruit.platform in ("prolific", "mturk"))
        return pages.consent(visitor=cookie.visitor())

    @routes.post("/")
    def consent() -> ResponseReturnValue:
        recruit = _recruit()
        token = cookie.own_token(recruit.platform_id, request.form.get("visitor", 0, int))
        participant = known(recruit, token)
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
        if choice == "no" and participant is None:
            store.decline(token)
            return redirect(url_for(".declined"), 303)
        if choice == "no" and participant is not None:
            cookie.let_in(participant)
            return redirect(url_for(".leave", page=participant.page_key), 303)
        if participant is None:
            store.enrol(token, recruit, store.version_of(request.form))
            participant = known(recruit, token)
        if participant is None:
            return again
        if participant.token != token and not _is_owner(recruit, participant):
            return again
        if participant.position == 1:
            return to_current_page(participant)
        return again if recruit.platform_id else ask_who(participant)

    @routes.route("/resume", methods=["GET", "POST"])
    def resume() -> ResponseReturnValue:
        participant, _ = named(store, request.args.get("page"))
        if request.method == "GET":
            return render_template("resume.html", person=participant.page_key)
        if request.form.get("person") == "same":
            return to_current_page(participant, note="already_started")
        if request.form.get("person") == "other":
            cookie.start_afresh()
        return redirect(url_for(".invite"), 303)

    @routes.route("/leave", methods=["GET", "POST"])
    def leave() -> ResponseReturnValue:
        """Taking back consent costs the answers and the bonus, so it is confirmed first."""
        participant, _ = named(store, request.args.get("page"))
        if participant.status == "declined":
            return to_current_page(participant)
        if request.method == "GET":
            return render_template("leave.html", person=participant.page_key)
        if request.form.get("leave") == "yes":
            store.decline(participant.token)
        elif participant.platform_id is None:
            return ask_who(participant)
        return to_current_page(participant)

    @routes.get("/declined")
    def declined() -> ResponseReturnValue:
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
