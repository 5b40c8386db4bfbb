"""The researcher's routes, behind a secret: progress, and a preview of each treatment."""

import secrets
from typing import Any

import numpy as np
from flask import Blueprint, abort, g, redirect, render_template, request, url_for

from fairkit.studies.bidding.design import TREATMENTS
from fairkit.studies.bidding.site._pages import Pages
from fairkit.studies.bidding.site._plan import Participant, draw_plan
from fairkit.studies.bidding.site._questions import read_bid
from fairkit.studies.bidding.site._store import Store


def researcher_routes(store: Store, pages: Pages, secret: str) -> Blueprint:
    """Pages under ``/researcher/<secret>/``. A wrong secret finds nothing there."""
    routes = Blueprint("researcher", __name__, url_prefix="/researcher/<secret>")
    design = store.design
    plan = draw_plan(design, np.random.default_rng(0))

    @routes.url_value_preprocessor
    def check_secret(_: Any, values: Any) -> None:
        g.secret = values.pop("secret")
        if not secrets.compare_digest(g.secret.encode(), secret.encode()):
            abort(404)

    @routes.url_defaults
    def add_secret(_: str, values: dict[str, Any]) -> None:
        values.setdefault("secret", g.secret)

    def visitor(treatment: str, position: int) -> Participant:
        """A participant who exists only in the address. Skipped tasks get the likely bid."""
        if treatment not in TREATMENTS or position >= len(plan):
            abort(404)
        bids = design.tasks["likely_bid"].to_dict()
        for listing in bids.keys() & request.args.keys():
            try:
                bids[listing] = read_bid(request.args[listing], design.tasks.at[listing, "budget"])
            except ValueError:
                abort(404)
        return Participant("preview", treatment, plan, position, "PREVIEW", bids)

    @routes.get("/")
    def progress() -> str:
        return render_template(
            "progress.html", counts=store.progress(), treatments=TREATMENTS, design=design
        )

    @routes.route("/preview/<treatment>/<int:position>", methods=["GET", "POST"])
    def preview(treatment: str, position: int) -> Any:
        participant = visitor(treatment, position)
        bids = {name: request.args[name] for name in participant.listings if name in request.args}

        def link(position: int) -> str:
            query: dict[str, Any] = {"treatment": treatment, "position": position, **bids}
            return url_for(".preview", **query)

        errors = {}
        if request.method == "POST" and position + 1 < len(plan):
            sent = pages.check(participant, request.form)
            if sent.bid is not None:
                bids[participant.step.subject] = f"{sent.bid:.2f}"
            if not (errors := sent.errors):
                return redirect(link(position + 1), 303)
        bar = {
            "treatment": treatment,
            "back": link(position - 1) if position else None,
            "skip": link(position + 1) if position + 1 < len(plan) else None,
        }
        photo_url = url_for(".photo", treatment=treatment, position=position)
        return pages.show(participant, errors, preview=bar, photo_url=photo_url)

    @routes.get("/preview/<treatment>/<int:position>/photo")
    def photo(treatment: str, position: int) -> Any:
        return pages.photo(visitor(treatment, position))

    return routes
