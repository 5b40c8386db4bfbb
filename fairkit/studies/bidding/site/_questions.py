"""What participants in the bidding study are asked, and its own words."""

from fairkit.studies._site.questions import Question
from fairkit.studies.bidding.design import StudyDesign

_PRIVATE = "Prefer not to say"
_FAMILIARITY = ("Not at all", "Slightly", "Moderately", "Very", "Extremely")
_AGREEMENT = ("Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree")
PHRASES = {
    "background_title": "About you",
    "tutorial_title": "How bidding works",
    "outcomes_title": "Your results",
    "wrong_answer": "That is not right. Look at the rules above and try again.",
    "instructions_again": "See the rules again",
    "not_a_number": "Enter your bid in digits, as an amount from {min} to {max}.",
    "too_low": "A bid cannot be negative. Enter an amount from {min} to {max}.",
    "too_high": "That is more than your client’s budget. Enter an amount from {min} to {max}.",
    "too_precise": "Use at most two decimal places, for the cents.",
    "first_answer_stands": (
        "You had already bid on that listing, and your first bid stands. This is a new page."
    ),
}


def _choice(name: str, text: str, options: tuple[str, ...], right: str | None = None) -> Question:
    return Question(name, text, options={option: option for option in options}, right=right)


def bid(budget: float, name: str = "bid", text: str = "Your bid per night") -> Question:
    """An amount from nothing to the budget."""
    return Question(name, text, "number", max=budget, decimals=2, format="money")


BACKGROUND = (
    _choice(
        "age",
        "How old are you?",
        ("18 to 24", "25 to 34", "35 to 44", "45 to 54", "55 to 64", "65 or older", _PRIVATE),
    ),
    _choice("gender", "What is your gender?", ("Woman", "Man", "Another gender", _PRIVATE)),
    _choice(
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
    _choice(
        "education",
        "What is the highest level of education you have completed?",
        ("High school or less", "Some college", "Bachelor’s degree", "Graduate degree", _PRIVATE),
    ),
    _choice("airbnb_familiarity", "How familiar are you with Airbnb?", _FAMILIARITY),
    _choice("technical_literacy", "How confident are you with new technology?", _FAMILIARITY),
    _choice("ai_expertise", "How familiar are you with AI and machine learning?", _FAMILIARITY),
    Question("occupation", "What kind of work do you do?", "text", optional=True),
)
COMMENTS = Question(
    "comments", "Is there anything you would like to tell the researchers?", "text", optional=True
)
ATTENTION = {
    name: _choice(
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
        _choice("success", case.format(120), earnings, earnings[1]),
        _choice("failure", case.format(170), earnings, earnings[0]),
        _choice("aim", "Which bid earns you the most?", aims, aims[2]),
        _choice("typical", "What is the median price per night?", typical, typical[1]),
    )
