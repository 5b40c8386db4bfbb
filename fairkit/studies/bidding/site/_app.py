"""The Flask application: its cookie, its protections and its error pages."""

import hashlib
import sqlite3
from datetime import timedelta
from typing import Any

from flask import Flask, Response, request
from flask_wtf.csrf import CSRFError, CSRFProtect
from werkzeug.exceptions import HTTPException

from fairkit.studies.bidding.site._pages import Pages
from fairkit.studies.bidding.site._participants import message, participant_routes
from fairkit.studies.bidding.site._questions import MAX_TYPED, dollars
from fairkit.studies.bidding.site._researcher import researcher_routes
from fairkit.studies.bidding.site._store import Store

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


def build_app(
    store: Store, pages: Pages, *, secret: str, https: bool, require_id: bool, max_participants: int
) -> Flask:
    """Put the routes together."""
    app = Flask(__name__)
    app.config.update(
        SECRET_KEY=store.cookie_key,
        # Browsers share cookies between ports, and two studies must not overwrite each other's.
        SESSION_COOKIE_NAME=f"study_{hashlib.sha256(store.cookie_key.encode()).hexdigest()[:8]}",
        SESSION_COOKIE_SAMESITE="Lax",
        SESSION_COOKIE_SECURE=https,
        SESSION_REFRESH_EACH_REQUEST=False,
        PERMANENT_SESSION_LIFETIME=timedelta(days=90),
        WTF_CSRF_TIME_LIMIT=None,  # a page left open over lunch still works
        MAX_CONTENT_LENGTH=MAX_REQUEST_BYTES,
        SEND_FILE_MAX_AGE_DEFAULT=3600,
        RESEARCHER_PATH=f"/researcher/{secret}/",
    )
    app.jinja_env.trim_blocks = app.jinja_env.lstrip_blocks = True
    app.jinja_env.filters["dollars"] = dollars
    app.jinja_env.globals["max_typed"] = MAX_TYPED
    app.extensions["fairkit.store"] = store
    CSRFProtect(app)
    app.register_blueprint(
        participant_routes(store, pages, require_id=require_id, max_participants=max_participants)
    )
    app.register_blueprint(researcher_routes(store, pages, secret))

    @app.after_request
    def protect(response: Response) -> Response:
        response.headers.update(_HEADERS)
        if request.endpoint != "static":
            response.headers["Cache-Control"] = "no-store"
        return response

    @app.errorhandler(HTTPException)
    def explain(error: HTTPException) -> Any:
        kinds = {404: "not found", 405: "not found", 413: "too large"}
        status = error.code or 500
        kind = "expired" if isinstance(error, CSRFError) else kinds.get(status, "fault")
        return message(kind, status)

    @app.errorhandler(sqlite3.OperationalError)
    def not_saved(error: sqlite3.OperationalError) -> Any:
        app.logger.error("The database refused a request: %s", error)
        return message("fault", 503)

    return app
