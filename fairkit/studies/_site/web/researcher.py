"""The researcher's routes, behind a secret: progress, and a preview of each arm."""

import secrets
import time
from typing import Any

from flask import Blueprint, abort, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from fairkit.studies._site.options import MAX_PARTICIPANTS, SiteOptions
from fairkit.studies._site.protocol import CASE_PAGES, REQUEST, Participant, Step
from fairkit.studies._site.store import Store
from fairkit.studies._site.web.pages import Pages, message

_TYPED = "typed."


def researcher_routes(store: Store, pages: Pages, options: SiteOptions, secret: str) -> Blueprint:
    """Pages under ``/researcher/<secret>/``. A wrong secret finds nothing there."""
    routes = Blueprint("researcher", __name__, url_prefix="/researcher/<secret>")
    protocol = pages.protocol

    @routes.url_value_preprocessor
    def check_secret(_: Any, values: Any) -> None:
        g.secret = values.pop("secret")
        if not secrets.compare_digest(g.secret.encode(), secret.encode()):
            abort(404)

    @routes.url_defaults
    def add_secret(_: str, values: dict[str, Any]) -> None:
        values.setdefault("secret", g.secret)

    def visitor(arm: str, position: int) -> Participant:
        """A participant who exists only in the address, which has their answers by position."""
        plan = pages.samples.get(arm, [])
        if position >= len(plan):
            abort(404)

        def response(place: int, step: Step) -> str:
            name = protocol.questions(step)[0].name
            sent = pages.check(step, {name: request.args.get(str(place), "")})
            return protocol.stand_in(step.subject) if name in sent.errors else sent.answers[name]

        def responses() -> dict[Step, str]:
            given = {s: response(place, s) for place, s in enumerate(plan) if s.page in CASE_PAGES}
            if "opened" in request.args:
                given[Step(REQUEST, plan[position].subject)] = "opened"
            return given

        since = request.args.get("since", 0, int)
        return Participant("preview", arm, plan, position, "PREVIEW", responses, answered_at=since)

    @routes.get("/")
    def progress() -> str:
        counts, declined = store.progress()
        return render_template(
            "progress.html",
            counts=counts,
            declined=declined,
            options=options,
            is_capped=options.max_participants < MAX_PARTICIPANTS,
            remarks=protocol.remarks,
            version=store.history.latest,
        )

    @routes.route("/preview/<treatment>/<int:position>", methods=["GET", "POST"])
    def preview(treatment: str, position: int) -> ResponseReturnValue:
        participant = visitor(treatment, position)
        step, is_last = participant.step, position + 1 == len(participant.plan)
        given: dict[str, Any] = {
            name: value for name, value in request.args.items() if name.isdigit()
        }

        def link(position: int, **more: Any) -> str:
            return url_for(".preview", treatment=treatment, position=position, **given, **more)

        if request.method == "POST":
            if request.form.get("consent") == "no" and step.page == "consent":
                return redirect(link(0, declined=1), 303)
            if "request" in request.form and step.page == "task":
                return redirect(link(position, opened=1), 303)
            sent = pages.check(step, request.form)
            if sent.errors:
                draft = {_TYPED + name: request.form.get(name, "") for name in sent.typed}
                return redirect(link(position, check=1, **draft), 303)
            if step.page in CASE_PAGES:
                given[str(position)] = next(iter(sent.typed.values()))
            return redirect(link(position + (not is_last), since=int(time.time())), 303)
        bar = {
            "arm": treatment,
            "back": link(position - 1) if position else None,
            "skip": None if is_last else link(position + 1),
        }
        if "declined" in request.args:
            return message("declined", 200, preview=bar | {"back": link(0), "skip": None})
        draft = {name.removeprefix(_TYPED): value for name, value in request.args.items()}
        return pages.show(
            participant,
            draft if "check" in request.args else None,
            action=link(position),
            picture_url=url_for(".photo", treatment=treatment, position=position),
            preview=bar,
        )

    @routes.get("/preview/<treatment>/<int:position>/photo")
    def photo(treatment: str, position: int) -> ResponseReturnValue:
        return pages.picture(visitor(treatment, position))

    return routes
