"""What each page shows and what it accepts, for real participants and for previews alike."""

import math
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

import numpy as np
from flask import Response, abort, make_response, render_template, request, send_file
from markupsafe import Markup

from fairkit.studies._site.options import SiteOptions
from fairkit.studies._site.protocol import Participant, Protocol, Step
from fairkit.studies._site.questions import Submission, read_form
from fairkit.studies._site.texts import PICTURE_TYPES

_REDIRECT_SECONDS = 5


class Pages:
    """Renders a participant's current page and checks their answer. It stores nothing."""

    def __init__(self, protocol: Protocol, options: SiteOptions) -> None:
        self.protocol, self._options = protocol, options
        self._texts = protocol.texts
        self.media = {name: path for t in self._texts.values() for name, path in t.pictures.items()}
        #: A plan for each arm, the same on every start.
        self.samples = {a: protocol.draw_plan(a, np.random.default_rng(0)) for a in protocol.arms}
        self.most_texts = max(
            sum(question.type == "text" for question in protocol.questions(step))
            for step in self.samples[protocol.arms[0]]
        )
        provided = (path.stem for path in protocol.templates.iterdir())
        self._has_template = {"consent", "quiz", "done", *provided}

    def consent(self, **extra: Any) -> str:
        """The first page, which comes before there is a participant."""
        return render_template("consent.html", text=self._text, **extra)

    def show(
        self, participant: Participant, draft: Mapping[str, str] | None, **extra: Any
    ) -> Response:
        """The current page, with the errors of a refused `draft` of its form."""
        step = participant.step
        sent = Submission() if draft is None else self.check(step, draft)
        ending = self._ending(participant) if step.page == "done" else {}
        wait = math.ceil(self.protocol.seconds_to_wait(participant))
        page = render_template(
            f"{step.page if step.page in self._has_template else 'page'}.html",
            step=step,
            page_key=participant.page_key,
            progress=(participant.position, len(participant.plan) - 1),
            questions=self.protocol.questions(step),
            text=self._text,
            errors=sent.errors,
            typed=sent.typed,
            wait=wait,
            **self.protocol.context(participant, request.args),
            **ending,
            **extra,
        )
        response = make_response(page, 422 if sent.errors and "check" in request.args else 200)
        if wait:
            response.headers["Refresh"] = str(wait)
        if ending.get("return_url") and "preview" not in extra:
            response.headers["Refresh"] = f"{_REDIRECT_SECONDS}; url={ending['return_url']}"
        return response

    def check(self, step: Step, form: Mapping[str, str]) -> Submission:
        """Read a page's form."""
        questions, wording = self.protocol.questions(step), self.protocol.wording
        sent = read_form(questions, form, wording)
        if step.page == "quiz":
            answered = (q for q in questions if q.name not in sent.errors)
            wrong = [q.name for q in answered if sent.answers[q.name] != q.right]
            sent.answers, sent.has_mistake = {}, bool(wrong)
            sent.errors |= dict.fromkeys(wrong, wording.say("wrong_answer"))
        return sent

    def picture(self, participant: Participant) -> Response:
        """The current case's picture, without its file's name."""
        folder, name = self.protocol.picture(participant) or abort(404)
        kind = PICTURE_TYPES[(folder / name).suffix.lower()]
        return send_file(folder / name, kind, download_name="picture", etag=False)

    def _text(self, name: str) -> Markup:
        html = self._texts[name].html if name in self._texts else ""
        return Markup(html.replace('<img src="', f'<img src="{quote(request.script_root)}/'))

    def _ending(self, participant: Participant) -> dict[str, Any]:
        code, url = self._options.completion_code or participant.completion_code, None
        if self._options.redirect:
            url = self._options.redirect.replace("{code}", quote(code, safe=""))
            url = quote(url, safe="%/:?#[]@!$&()*+,;=")
        return {"code": code, "return_url": url}


def message(kind: str, status: int, **extra: Any) -> Response:
    """A page that says why the study does not go on from here."""
    return make_response(render_template("message.html", kind=kind, **extra), status)
