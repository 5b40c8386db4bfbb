"""What participants are asked, and the checks of what they send."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from fairkit.studies.bidding.design import StudyDesign

MAX_TYPED = 1000
_PRIVATE = "Prefer not to say"
_FAMILIARITY = ("Not at all", "Slightly", "Moderately", "Very", "Extremely")
_AGREEMENT = ("Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree")


@dataclass(frozen=True)
class Question:
    """A choice of one among `options` or, without options, optional free text."""

    name: str
    text: str
    options: tuple[str, ...] = ()
    right: str | None = None


BACKGROUND = (
    Question(
        "age",
        "How old are you?",
        ("18 to 24", "25 to 34", "35 to 44", "45 to 54", "55 to 64", "65 or older", _PRIVATE),
    ),
    Question("gender", "What is your gender?", ("Woman", "Man", "Another gender", _PRIVATE)),
    Question(
        "race",
        "Which of these describes you best?",
        (
            "American Indian or Alaska Native",
            "Asian",
            "Black or African American",
            "Hispanic or Latino",
            "White",
            "Several of these, or another",
            _PRIVATE,
        ),
    ),
    Question(
        "education",
        "What is the highest level of education you have completed?",
        ("High school or less", "Some college", "Bachelor’s degree", "Graduate degree", _PRIVATE),
    ),
    Question("airbnb_familiarity", "How familiar are you with Airbnb?", _FAMILIARITY),
    Question("technical_literacy", "How confident are you with new technology?", _FAMILIARITY),
    Question("ai_expertise", "How familiar are you with AI and machine learning?", _FAMILIARITY),
    Question("occupation", "What kind of work do you do?"),
)
COMMENTS = Question("comments", "Is there anything you would like to tell the researchers?")
ATTENTION = {
    name: Question(
        name, f"{statement} To show that you are reading, choose “{right}”.", _AGREEMENT, right
    )
    for name, statement, right in (
        ("attention_1", "I like to plan trips well ahead.", "Disagree"),
        ("attention_2", "The listings so far have been easy to read.", "Strongly disagree"),
        ("attention_3", "I compare prices before I book a room.", "Neutral"),
    )
}


def qualification(design: StudyDesign) -> tuple[Question, ...]:
    """Questions on the tutorial, all of which must be answered rightly."""
    share = f"{100 * design.reward_share:g}% of the $50 that the client saves"
    earnings = ("Nothing, because there is no deal", share, "The whole bid")
    aims = (
        "As high as the budget allows",
        "As low as possible, whatever the host wants",
        "As low as possible, but not below the host’s asking price",
    )
    typical = tuple(f"About ${k * design.training_prices['median']:,.0f}" for k in (0.25, 1, 3))
    case = "The budget is $200 and you bid $150. The host’s asking price is ${}. What do you earn?"
    return (
        Question("success", case.format(120), earnings, earnings[1]),
        Question("failure", case.format(170), earnings, earnings[0]),
        Question("aim", "Which bid earns you the most?", aims, aims[2]),
        Question("typical", "What is the median price of one night?", typical, typical[1]),
    )


def read_answers(
    questions: Iterable[Question], form: Mapping[str, str]
) -> tuple[dict[str, str], dict[str, str]]:
    """The answers in a form, and a message for each question that needs another."""
    answers, errors = {}, {}
    for question in questions:
        answer = form.get(question.name, "")
        if question.options:
            if answer not in question.options:
                errors[question.name] = "Choose one answer."
        else:
            answer = " ".join(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", answer).split())
            if len(answer) > MAX_TYPED:
                errors[question.name] = f"Use at most {MAX_TYPED:,} characters."
        answers[question.name] = answer
    return answers, errors


def read_bid(typed: str, budget: float) -> float:
    """The amount that a participant typed. The ValueError's message is written for them."""
    text = unicodedata.normalize("NFKC", typed).strip().lower().replace("−", "-")
    text = re.sub(r"^(-?)(?:us ?\$|\$|usd) *| ?(?:\$|usd|dollars?)$", r"\1", text)
    limits = f"from $0 to {dollars(budget)}"
    if re.fullmatch(r"-?[1-9][0-9]{0,2}(,[0-9]{3})+(\.[0-9]*)?", text):
        text = text.replace(",", "")
    # A phone's number pad may offer only a comma as the decimal mark.
    number = re.fullmatch(r"-?(?=[.,]?[0-9])[0-9]*(?:[.,]([0-9]*))?", text)
    if number is None:
        # No example amount: it would anchor the bid.
        raise ValueError(f"Enter your bid in digits, as an amount {limits}.")
    bid = float(text.replace(",", "."))
    if bid < 0:
        raise ValueError(f"A bid cannot be negative. Enter an amount {limits}.")
    if bid > budget:
        raise ValueError(f"That is more than your client’s budget. Enter an amount {limits}.")
    if len(number[1] or "") > 2:
        raise ValueError("Use at most two decimal places, for the cents.")
    return abs(bid)


def dollars(amount: float, cents: bool = False) -> str:
    """$200 or $120.50; with `cents`, always two decimals."""
    text = f"{'−' if round(amount, 2) < 0 else ''}${abs(amount):,.2f}"
    return text if cents else text.removesuffix(".00")
