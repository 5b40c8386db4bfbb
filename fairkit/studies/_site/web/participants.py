"""Answering the page that the server says is next. Every post ends in a redirect."""

import re
import time
from dataclasses import replace
from typing import Any

from flask import Blueprint, Response, abort, request, session

from fairkit.studies._site.protocol import CASE_PAGES, Participant
from fairkit.studies._site.store import Store
from fairkit.studies._site.web import cookie
from fairkit.studies._site.web.pages import Pages, message

_PAGE_KEY = re.compile(r"(P[0-9]{1,9}):([0-9]{1,9})")
_NOTES = ("already_answered", "already_started", "first_answer_stands")
_DOUBLE_CLICK_SECONDS = 3


def participant_routes(store: Store, pages: Pages) -> Blueprint:
    """The current page, its answer and its picture."""
    routes = Blueprint("study", __name__)

    def named(page_key: str | None) -> tuple[Participant, int]:
        """The person and the position that a key names; without one, the browser's latest."""
        key = _PAGE_KEY.fullmatch(page_key or "")
        found = store.find("label", key[1]) if key else store.find("token", session.get("token"))
        if found is None or not cookie.holds(found):
            abort(message("unknown", 403))
        if found.status == "lapsed" and store.readmit(found):
            return named(page_key)
        return found, int(key[2]) if key else found.position

    @routes.get("/study")
    def page() -> Any:
        participant, position = named(request.args.get("page"))
        if participant.status != "active":
            return message("ended" if participant.status == "declined" else "lapsed", 200)
        note = request.args.get("note") if position == participant.position else _NOTES[0]
        address, query = f"{request.script_root}/study", f"?page={participant.page_key}"
        return pages.show(
            participant,
            participant.draft,
            action=address + query,
            picture_url=f"{address}/photo{query}",
            note=note if note in _NOTES else None,
        )

    @routes.post("/study")
    def answer() -> Any:
        page_key = request.form.get("page")
        participant, position = named(page_key)
        while page_key == participant.page_key:
            if participant.status != "active" or participant.step.page == "done":
                return to_current_page(participant)
            sent = pages.check(participant.step, request.form)
            if sent.errors:
                store.keep_draft(
                    participant, {name: request.form.get(name, "") for name in sent.typed}
                )
                return to_current_page(participant, check=1)
            picture = pages.protocol.picture(participant)
            if store.advance(participant, sent.answers, picture and picture[1]):
                return to_current_page(replace(participant, position=position + 1))
            # Another request came first, or the place has just lapsed.
            participant, position = named(page_key)
        return to_current_page(participant, note=note_on_old_form(participant, position))

    def note_on_old_form(participant: Participant, position: int) -> str | None:
        """What to say of a form that was not stored. A double click needs no word."""
        if position < participant.position and participant.plan[position].page in CASE_PAGES:
            step = participant.plan[position]
            given, *_ = pages.check(step, request.form).answers.values()
            stored = participant.responses[step]
            if stored not in (given, f"{given}.0"):
                return "first_answer_stands"
        is_recent = time.time() - participant.answered_at < _DOUBLE_CLICK_SECONDS
        return None if is_recent and position == participant.position - 1 else "already_answered"

    @routes.get("/study/photo")
    def picture() -> Any:
        participant, _ = named(request.args.get("page"))
        if request.args.get("page") != participant.page_key or participant.status != "active":
            abort(404)
        return pages.picture(participant)

    return routes


def to_current_page(participant: Participant, **query: Any) -> Any:
    """Send the browser to the address of this participant's page."""
    cookie.remember(participant)
    more = "".join(f"&{name}={value}" for name, value in query.items() if value)
    address = f"{request.script_root}/study?page={participant.page_key}{more}"
    return Response(status=303, headers={"Location": address})
