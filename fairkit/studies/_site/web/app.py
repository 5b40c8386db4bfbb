"""The Flask application: its cookie, its protections and its error pages."""

import hashlib
from datetime import timedelta
from functools import lru_cache
from pathlib import Path
from typing import Any

from flask import Flask, Response, abort, request, send_file
from flask_wtf.csrf import CSRFError, CSRFProtect
from jinja2 import FileSystemLoader
from sqlalchemy.exc import SQLAlchemyError
from werkzeug.exceptions import HTTPException

from fairkit.studies._site.options import SiteOptions
from fairkit.studies._site.questions import MAX_TYPED
from fairkit.studies._site.store import Store
from fairkit.studies._site.texts import PICTURE_TYPES
from fairkit.studies._site.web.cookie import Cookies
from fairkit.studies._site.web.entry import entry_routes
from fairkit.studies._site.web.pages import Pages, message
from fairkit.studies._site.web.participants import participant_routes
from fairkit.studies._site.web.researcher import researcher_routes

MAX_REQUEST_BYTES = 32 * 1024
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; img-src 'self' data:; form-action 'self'; "
        "base-uri 'none'; frame-ancestors 'none'"
    ),
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Robots-Tag": "noindex",
}


def build_app(store: Store, options: SiteOptions) -> Flask:
    """Put the routes together."""
    app, key, protocol = Flask(__name__), store.secrets.cookie_key, store.protocol
    secret = options.secret or store.secrets.researcher_secret
    pages = Pages(protocol, options)
    app.config.update(
        SECRET_KEY=key,
        # Browsers share cookies between ports, and two studies must not overwrite each other's.
        SESSION_COOKIE_NAME=f"study_{hashlib.sha256(key.encode()).hexdigest()[:8]}",
        SESSION_COOKIE_SAMESITE="Lax",
        SESSION_COOKIE_SECURE=options.https,
        SESSION_REFRESH_EACH_REQUEST=False,
        PERMANENT_SESSION_LIFETIME=timedelta(days=90),
        WTF_CSRF_TIME_LIMIT=None,  # a page left open over lunch still works
        WTF_CSRF_SSL_STRICT=False,  # the token is enough; proxies change Host and drop Referer
        # A character takes up to 12 bytes in a form.
        MAX_CONTENT_LENGTH=max(MAX_REQUEST_BYTES, 12 * MAX_TYPED * (pages.most_texts + 1)),
        SEND_FILE_MAX_AGE_DEFAULT=3600,
        RESEARCHER_PATH=f"/researcher/{secret}/",
    )
    app.url_map.strict_slashes = False  # its redirect would name the host behind a proxy
    CSRFProtect(app)
    app.session_interface = Cookies()
    templates, wording = app.jinja_env, protocol.wording
    templates.loader = FileSystemLoader([protocol.templates, Path(__file__).with_name("templates")])
    templates.trim_blocks = templates.lstrip_blocks = True
    templates.filters["money"] = wording.money
    templates.globals.update(
        page_version=store.history.latest,
        say=wording.say,
        wording=wording,
        study_title=protocol.title,
        max_typed=MAX_TYPED,
    )
    # A case's facts and a blank form are most of a page, and the same for many people.
    once = lru_cache(maxsize=2000)
    templates.globals["blank_fields"] = once(
        lambda step, box: parts.fields(protocol.questions(step), {}, {}, box)
    )
    parts: Any = templates.get_template("parts.html").module
    templates.globals["facts"] = once(parts.facts)
    app.extensions["fairkit.store"] = store
    app.register_blueprint(entry_routes(store, pages, options))
    app.register_blueprint(participant_routes(store, pages))
    app.register_blueprint(researcher_routes(store, pages, options, secret))

    @app.get("/media/<name>")
    def media(name: str) -> Response:
        path = pages.media.get(name) or abort(404)
        return send_file(path, PICTURE_TYPES[Path(name).suffix], download_name=name)

    @app.after_request
    def protect(response: Response) -> Response:
        response.headers.update(_HEADERS)
        if request.endpoint not in ("static", "media"):
            response.headers["Cache-Control"] = "no-store"
        return response

    @app.errorhandler(HTTPException)
    def explain(error: HTTPException) -> Response:
        status = error.code or 500
        if isinstance(error, CSRFError):
            has_cookie = app.config["SESSION_COOKIE_NAME"] in request.cookies
            return message("expired" if has_cookie else "no_cookie", status)
        kinds = {404: "not_found", 405: "not_found", 413: "too_large"}
        return message(kinds.get(status, "fault"), status)

    @app.errorhandler(SQLAlchemyError)
    def not_saved(error: SQLAlchemyError) -> Response:
        app.logger.error("The database refused a request: %s", getattr(error, "orig", error))
        return message("fault", 503)

    return app
