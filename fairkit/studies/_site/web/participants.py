"""Answering the page that the server says is next. Every post ends in a redirect."""

import re
import time
from dataclasses import replace

from flask import Blueprint, Response, abort, redirect, request, session, url_for
from flask.typing import ResponseReturnValue

from fairkit.studies._site.protocol import CASE_PAGES, CLOSING_PAGES, Participant
from fairkit.studies._site.questions import Submission
from fairkit.studies._site.store import Store
from fairkit.studies._site.web import cookie
from fairkit.studies._site.web.pages import Pages, message

_PAGE_KEY = re.compile(r"(P[0-9]{1,9}):([0-9]{1,9})")
_NOTES = ("already_answered", "already_started", "first_answer_stands")
_DOUBLE_CLICK_SECONDS = 3


def participant_routes(store: Store, pages: Pages) -> Blueprint:
    """The current page, its answer and its picture."""
    routes, protocol = Blueprint("study", __name__), pages.protocol

    @routes.get("/study")
    def page() -> ResponseReturnValue:
        participant, position = named(store, request.args.get("page"))
        is_current = position == participant.position
        is_open_tab = is_current and participant.step.page not in CLOSING_PAGES
        # Back can lead into the pages of whoever used the browser before.
        if not (cookie.is_latest(participant) or (is_open_tab and participant.platform_id)):
            return ask_who(participant)
        if participant.status == "declined":
            return message("ended", 200)
        if participant.status == "lapsed":
            return message("lapsed", 200, has_task=bool(participant.submission_id))
        if not is_current:
            # At an old page's address, a browser would restore its ticks and its scroll position.
            return to_current_page(participant, note="already_answered")
        address, query = f"{request.script_root}/study", f"?page={participant.page_key}"
        note = request.args.get("note")
        return pages.show(
            participant,
            participant.draft,
            action=address + query,
            picture_url=f"{address}/photo{query}",
            note=note if note in _NOTES else None,
        )

    @routes.post("/study")
    def answer() -> ResponseReturnValue:
        page_key, version = request.form.get("page"), store.version_of(request.form)
        participant, position = named(store, page_key)
        while page_key == participant.page_key:
            is_over = participant.status != "active" or participant.step.page == "done"
            if is_over or protocol.seconds_to_wait(participant):
                return to_current_page(participant)
            if "request" in request.form and participant.step.page == "task":
                if protocol.takes_request(participant):
                    store.record_request(participant, version)
                return to_current_page(participant, opened=1)
            sent = check(participant, position, version)
            if sent.errors:
                typed = {name: respelled(name, version) for name in sent.typed}
                store.keep_draft(participant, typed, sent.has_mistake)
                return to_current_page(participant, check=1)
            # An option is stored as the page spelled it, with that page's version.
            as_sent = {
                name: request.form[name]
                for name in sent.answers
                if respelled(name, version) != request.form.get(name, "")
            }
            if store.advance(participant, sent.answers | as_sent, version):
                return to_current_page(replace(participant, position=position + 1))
            # Another request came first, or the place has just lapsed.
            participant, position = named(store, page_key)
        return to_current_page(participant, note=note_on_old_form(participant, position, version))

    def respelled(name: str, version: int) -> str:
        return store.history.respell(version, name, request.form.get(name, ""))

    def check(participant: Participant, position: int, version: int) -> Submission:
        """Read the form, which may have been shown before the study was amended."""
        form = {name: respelled(name, version) for name in request.form}
        return pages.check(participant.plan[position], form)

    def note_on_old_form(participant: Participant, position: int, version: int) -> str | None:
        """What to say of a form that was not stored. A double click needs no word."""
        is_past = position < participant.position and "request" not in request.form
        if is_past and participant.plan[position].page in CASE_PAGES:
            given, *_ = check(participant, position, version).answers.values()
            if participant.responses[participant.plan[position]] not in (given, f"{given}.0"):
                return "first_answer_stands"
        is_recent = time.time() - participant.answered_at < _DOUBLE_CLICK_SECONDS
        return None if is_recent and position == participant.position - 1 else "already_answered"

    @routes.get("/study/photo")
    def picture() -> ResponseReturnValue:
        participant, _ = named(store, request.args.get("page"))
        if request.args.get("page") != participant.page_key or participant.status != "active":
            abort(404)
        return pages.picture(participant)

    return routes


def named(store: Store, page_key: str | None) -> tuple[Participant, int]:
    """The person and the position that a key names; without one, the browser's latest."""
    key = _PAGE_KEY.fullmatch(page_key or "")
    found = store.find("label", key[1]) if key else store.find("token", session.get("token"))
    if found is None or not cookie.holds(found):
        abort(message("unknown", 403))
    if found.status == "lapsed" and store.readmit(found):
        return named(store, page_key)
    return found, int(key[2]) if key else found.position


def ask_who(participant: Participant) -> ResponseReturnValue:
    """Ask whether the visitor is this participant, and show nothing of theirs."""
    return redirect(url_for("entry.resume", page=participant.page_key), 303)


def to_current_page(participant: Participant, **query: object) -> Response:
    """Send the browser to the address of this participant's page."""
    cookie.remember(participant)
    more = "".join(f"&{name}={value}" for name, value in query.items() if value)
    address = f"{request.script_root}/study?page={participant.page_key}{more}"
    return Response(status=303, headers={"Location": address})
