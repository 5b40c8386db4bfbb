"""A bidding design as pages."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fairkit._core.exceptions import InputError, Parameter
from fairkit.studies._site.changes import Amendment
from fairkit.studies._site.protocol import Participant, Protocol, Step, is_advice_study
from fairkit.studies._site.questions import Question, read_form
from fairkit.studies._site.texts import Text, render_markdown
from fairkit.studies._site.wording import Wording
from fairkit.studies.bidding._treatments import EXPLAINED, MODEL_OF, MODELS, TREATMENTS
from fairkit.studies.bidding.design import StudyDesign
from fairkit.studies.bidding.site import _questions
from fairkit.studies.bidding.site._listing import describe_listings
from fairkit.studies.bidding.site._photos import Photos

_PRACTICE_BUDGET = 1.75  # times the median price
_TEXTS = Path(__file__).with_name("texts")


class Bidding(Protocol):
    """Background, tutorial and quiz; ten bids with advice and ten without; outcomes, debriefing."""

    title, arms = "Rental bidding study", TREATMENTS
    templates = Path(__file__).with_name("templates")

    def __init__(
        self, design: StudyDesign, photos: Photos | None, texts: Mapping[str, Text]
    ) -> None:
        self.wording, self.definition = Wording(phrases=_questions.PHRASES), design._to_text()
        facts = "The listings and their prices were simulated. " * design.simulated
        facts += "The people in the photos are not the hosts of these listings. " * bool(photos)
        usual = {
            path.stem: path.read_text("utf-8").format(facts=facts) for path in _TEXTS.iterdir()
        }
        rendered = {page: render_markdown(usual[page], _TEXTS, page) for page in usual}
        self.texts = rendered | dict(texts)
        self.answer_key = {name: check.right for name, check in _questions.ATTENTION.items()}
        kind = ", on simulated listings" * design.simulated
        self.remarks = [f"Design {design.fingerprint}{kind}.", *design.notes]
        self._design, self._photos, self._tasks = design, photos, design.tasks.to_dict("index")
        self._listings = {m: describe_listings(design, m, self.wording) for m in (None, *MODELS)}
        self._base_values = design.models["base_value"].to_dict()
        scores = design.features.filter(regex="^review_scores_")
        self._rules = {
            "city": design.city,
            "prices": design.training_prices,
            "share": f"{100 * design.reward_share:g}%",
            "bonus_ratio": design.bonus_ratio,
            # Older Inside Airbnb files rate out of 10 and 100.
            "has_scores": not scores.empty and scores.max().max() <= 5,
        }
        self._questions = {
            Step("background"): _questions.BACKGROUND,
            Step("quiz"): _questions.qualification(design),
            Step("debriefing"): (_questions.COMMENTS,),
            **{Step("attention", name): (check,) for name, check in _questions.ATTENTION.items()},
            **{Step("task", n): (_questions.bid(t["budget"]),) for n, t in self._tasks.items()},
        }

    def continued(self, previous: str, database: str) -> tuple[Protocol, Amendment]:
        """Only the texts can be amended, and nothing in the design."""
        if (theirs := stored_design(previous, database)) != self._design:
            raise InputError(
                f"{database} belongs to a different design ({theirs.fingerprint}, not "
                f"{self._design.fingerprint}). Serve that design, which an export writes out "
                "again, or name a new ",
                *(Parameter("db"), "."),
            )
        return self, Amendment()

    def draw_plan(self, arm: str, rng: np.random.Generator, sequence: int = 0) -> list[Step]:
        """Every arm has the same pages. No attention check splits a pair."""
        listings = self._design.draw_tasks(random_state=rng)
        plan = [Step("consent"), Step("background"), Step("attention", "attention_1")]
        plan += [Step("tutorial"), Step("quiz")]
        half = len(listings) // 2
        for phase, shown in ((1, listings[:half]), (2, listings[half:])):
            tasks, middle = [Step("task", listing) for listing in shown], half // 2
            splits_pair = all(self._tasks[name]["pair"] for name in shown[middle - 1 : middle + 1])
            tasks.insert(middle + splits_pair, Step("attention", f"attention_{phase + 1}"))
            plan += [Step("phase", str(phase)), *tasks]
        return [*plan, Step("outcomes"), Step("debriefing"), Step("done")]

    def questions(self, step: Step) -> Sequence[Question]:
        """What a page asks."""
        return self._questions.get(step, ())

    def context(self, participant: Participant, query: Mapping[str, str]) -> dict[str, Any]:
        """No asking price comes before the outcomes."""
        page, arm = participant.step.page, participant.arm
        if page == "task":
            return {"task": self._task(participant), "has_photos": bool(self._photos)}
        if page in ("outcomes", "done"):
            return self._rules | self._outcomes(participant)
        if page == "tutorial":
            return self._rules | self._practice(query)
        return self._rules | {"advised": arm in MODEL_OF, "explained": arm in EXPLAINED}

    def picture(self, participant: Participant) -> tuple[Path, str] | None:
        """The current task's host, if photos are in use."""
        if self._photos is None or participant.step.page != "task":
            return None
        return self._photos.folder, self._photos.of(participant)

    def stand_in(self, case: str) -> str:
        """The likely unaided bid."""
        return str(self._tasks[case]["likely_bid"])

    def _practice(self, query: Mapping[str, str]) -> dict[str, Any]:
        """A bid on a home at the median price, which gives nothing new away."""
        asking_price = round(self._design.training_prices["median"])
        budget = float(f"{_PRACTICE_BUDGET * asking_price:.2g}")
        question = _questions.bid(budget, "practice", "Practice bid")
        tried = read_form([question] if "practice" in query else [], query, self.wording)
        practice = {"budget": budget, "asking_price": asking_price}
        if tried.answers and not tried.errors:
            bid = practice["bid"] = float(tried.answers["practice"])
            practice["reward"] = self._design.reward_share * (budget - bid)
        return {"practice": practice, "practice_question": question, "tried": tried}

    def _task(self, participant: Participant) -> dict[str, Any]:
        listing, order = participant.step.subject, participant.cases
        task, index = self._tasks[listing], order.index(listing)
        model = MODEL_OF.get(participant.arm) if task["phase"] == 1 else None
        explainer = model if participant.arm in EXPLAINED else None
        view = {
            "phase": task["phase"],
            "number": index % (len(order) // 2) + 1,
            "of": len(order) // 2,
            "budget": task["budget"],
            "sections": self._listings[explainer][listing],
            "prediction": task[model] if model else None,
            "base_value": self._base_values.get(explainer),
        }
        before = self._tasks[order[index - 1]]
        if index and task["pair"] and task["pair"] == before["pair"]:
            view["earlier"] = {
                "bid": float(participant.responses[Step("task", order[index - 1])]),
                "prediction": before[model] if model else None,
            }
        return view

    def _outcomes(self, participant: Participant) -> dict[str, Any]:
        listings = participant.cases
        bids = [float(participant.responses[Step("task", listing)]) for listing in listings]
        rewards = self._design.reward(listings, bids)
        rows = [
            {**self._tasks[listing], "bid": bid, "reward": reward}
            for listing, bid, reward in zip(listings, bids, rewards, strict=True)
        ]
        return {"rows": rows, "total": rewards.sum(), "bonus": self._design.bonus(rewards.sum())}


def stored_design(definition: str, database: str) -> StudyDesign:
    """The design that a database keeps."""
    if is_advice_study(definition):
        raise InputError(
            f"{database} belongs to a study from a study.toml, not to a bidding design."
        )
    return StudyDesign._from_text(definition, f"The design in {database}")
