"""What each page shows and what it accepts, for real participants and for previews alike."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

from flask import Response, abort, make_response, render_template, request, send_file
from markdown_it import MarkdownIt
from markupsafe import Markup

from fairkit.studies.bidding.design import EXPLAINED, MODEL_OF, MODELS, StudyDesign
from fairkit.studies.bidding.site import _questions
from fairkit.studies.bidding.site._listing import describe_listings
from fairkit.studies.bidding.site._photos import TYPES, Photos
from fairkit.studies.bidding.site._plan import Participant, Step

_PRACTICE_BUDGET = 1.75  # times the median price
_REDIRECT_SECONDS = 5


@dataclass
class Submission:
    """A checked form. Nothing is saved while there are `errors`."""

    answers: dict[str, str] = field(default_factory=dict)
    bid: float | None = None
    errors: dict[str, str] = field(default_factory=dict)


class Pages:
    """Renders a participant's current page and checks their answer. It stores nothing."""

    def __init__(
        self,
        design: StudyDesign,
        *,
        photos: Photos | None,
        consent: str | None,
        debriefing: str | None,
        completion_code: str | None,
        redirect: str | None,
    ) -> None:
        self._design, self._photos = design, photos
        self.completion_code, self._redirect = completion_code, redirect
        self._tasks = design.tasks.to_dict("index")
        self._listings = {model: describe_listings(design, model) for model in (None, *MODELS)}
        self._quiz = _questions.qualification(design)
        markdown = MarkdownIt("commonmark", {"html": False})
        texts = {"consent": consent, "debriefing": debriefing}
        self._texts = {page: Markup(markdown.render(text)) for page, text in texts.items() if text}
        self._shared = {
            "city": design.city,
            "prices": design.training_prices,
            "share": f"{100 * design.reward_share:g}%",
            "bonus_ratio": design.bonus_ratio,
            "simulated": design.simulated,
            "has_photos": photos is not None,
        }

    def consent(self, **extra: Any) -> str:
        """The first page, which comes before there is a participant."""
        own_text = self._texts.get("consent")
        return render_template("consent.html", own_text=own_text, **self._shared, **extra)

    def show(
        self, participant: Participant, errors: Mapping[str, str] | None = None, **extra: Any
    ) -> Response:
        """The current page. Templates get only what the participant may see now."""
        step = participant.step
        details = {
            "tutorial": self._tutorial,
            "task": self._task,
            "outcomes": self._outcomes,
            "done": self._done,
        }
        context = details[step.page](participant) if step.page in details else {}
        page = render_template(
            f"{step.page}.html",
            page_key=participant.page_key,
            progress=(participant.position, len(participant.plan) - 1),
            phase=step.subject if step.page == "phase" else None,
            advised=participant.treatment in MODEL_OF,
            explained=participant.treatment in EXPLAINED,
            questions=self._questions(step),
            own_text=self._texts.get(step.page),
            errors=errors or {},
            typed=request.form,
            **self._shared,
            **context,
            **extra,
        )
        response = make_response(page, 422 if errors else 200)
        if context.get("return_url") and "preview" not in extra:
            response.headers["Refresh"] = f"{_REDIRECT_SECONDS}; url={context['return_url']}"
        return response

    def check(self, participant: Participant, form: Mapping[str, str]) -> Submission:
        """Read the form of the current page."""
        step = participant.step
        if step.page == "task":
            budget = self._tasks[step.subject]["budget"]
            try:
                return Submission(bid=_questions.read_bid(form.get("bid", ""), budget))
            except ValueError as error:
                return Submission(errors={"bid": str(error)})
        questions = self._questions(step)
        answers, errors = _questions.read_answers(questions, form)
        wrong = [q.name for q in questions if q.right and answers[q.name] != q.right]
        if step.page == "quiz":
            again = "That is not right. Look at the rules above and try again."
            return Submission(errors=dict.fromkeys(wrong, again) | errors)
        if step.page == "attention":
            answers = {step.subject: "failed" if wrong else "passed"}
        return Submission(answers=answers, errors=errors)

    def changes_a_bid(self, participant: Participant, form: Mapping[str, str]) -> bool:
        """Whether a form from an earlier page holds another bid than the one that was saved."""
        for position, step in enumerate(participant.plan[: participant.position]):
            if step.page == "task" and form.get("page") == f"{participant.label}:{position}":
                with suppress(ValueError):
                    bid = _questions.read_bid(form.get("bid", ""), float("inf"))
                    return bid != participant.bids[step.subject]
                return True
        return False

    def photo_name(self, participant: Participant) -> str | None:
        """The file that shows the current task's host, if photos are in use."""
        is_task = participant.step.page == "task"
        return self._photos.of(participant) if self._photos and is_task else None

    def photo(self, participant: Participant) -> Response:
        """The current host's photo, without its file's name."""
        name = self.photo_name(participant)
        if self._photos is None or name is None:
            abort(404)
        path = self._photos.folder / name
        return send_file(path, TYPES[path.suffix.lower()], download_name="host", etag=False)

    def _questions(self, step: Step) -> tuple[_questions.Question, ...]:
        if step.page == "attention":
            return (_questions.ATTENTION[step.subject],)
        by_page = {
            "background": _questions.BACKGROUND,
            "quiz": self._quiz,
            "debriefing": (_questions.COMMENTS,),
        }
        return by_page.get(step.page, ())

    def _tutorial(self, participant: Participant) -> dict[str, Any]:
        """A practice bid on a home at the median price, which gives nothing new away."""
        asking_price = round(self._design.training_prices["median"])
        budget = float(f"{_PRACTICE_BUDGET * asking_price:.2g}")
        practice: dict[str, Any] = {"budget": budget, "asking_price": asking_price}
        if "practice" in request.args:
            try:
                bid = practice["bid"] = _questions.read_bid(request.args["practice"], budget)
                practice["reward"] = self._design.reward_share * (budget - bid)
            except ValueError as error:
                practice["error"] = str(error)
        scores = self._design.features.filter(regex="^review_scores_")
        # Older Inside Airbnb files rate out of 10 and 100.
        return {"practice": practice, "has_scores": not scores.empty and scores.max().max() <= 5}

    def _task(self, participant: Participant) -> dict[str, Any]:
        listing, order = participant.step.subject, participant.listings
        task, index = self._tasks[listing], order.index(listing)
        model = MODEL_OF.get(participant.treatment) if task["phase"] == 1 else None
        explainer = model if participant.treatment in EXPLAINED else None
        view = {
            "phase": task["phase"],
            "number": index % (len(order) // 2) + 1,
            "of": len(order) // 2,
            "budget": task["budget"],
            "sections": self._listings[explainer][listing],
            "prediction": task[model] if model else None,
            "base_value": self._design.models.at[model, "base_value"] if explainer else None,
        }
        before = self._tasks[order[index - 1]]
        if index and task["pair"] and task["pair"] == before["pair"]:
            view["earlier"] = {
                "bid": participant.bids[order[index - 1]],
                "prediction": before[model] if model else None,
            }
        return {"task": view}

    def _outcomes(self, participant: Participant) -> dict[str, Any]:
        listings = participant.listings
        bids = [participant.bids[listing] for listing in listings]
        rewards = self._design.reward(listings, bids)
        rows = [
            {**self._tasks[listing], "bid": bid, "reward": reward}
            for listing, bid, reward in zip(listings, bids, rewards, strict=True)
        ]
        return {"rows": rows, "total": rewards.sum(), "bonus": self._design.bonus(rewards.sum())}

    def _done(self, participant: Participant) -> dict[str, Any]:
        code = self.completion_code or participant.completion_code
        url = self._redirect and self._redirect.replace("{code}", quote(code, safe=""))
        url = url and quote(url, safe="%/:?#[]@!$&()*+,;=")
        return {**self._outcomes(participant), "code": code, "return_url": url}
