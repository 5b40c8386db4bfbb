import numpy as np
import pytest

from fairkit.studies._site.questions import Question, read_form
from fairkit.studies._site.wording import PLACEHOLDER, Wording, built_in_phrases

PRICE = Question("price", "", "number", min=-1e7, max=1e7, decimals=2, format="money")


def read(typed, locale="en_US", currency="USD"):
    return read_form([PRICE], {"price": typed}, Wording(locale, currency))


@pytest.mark.parametrize(
    ("locale", "currency", "typed", "value"),
    [
        ("en_US", "USD", "$120", "120"),
        ("en_US", "USD", " 1,200.50 ", "1200.5"),
        ("en_US", "USD", "US$ 200.", "200"),
        ("en_US", "USD", "１２０ USD", "120"),
        ("en_US", "USD", "5 dollars", "5"),
        ("en_US", "USD", "-0", "0"),
        ("de_DE", "EUR", "7.500,00", "7500"),
        ("de_DE", "EUR", "7.500 €", "7500"),
        ("de_DE", "EUR", "7,5 Euro", "7.5"),
        ("de_CH", "CHF", "7'500.25", "7500.25"),
        ("fr_FR", "EUR", "7 500,5", "7500.5"),
        ("en_IN", "INR", "₹12,34,567", "1234567"),
        ("ar_EG", "EGP", "١٢٠", "120"),
    ],
)
def test_numbers_are_read_as_the_locale_types_them(locale, currency, typed, value):
    sent = read(typed, locale, currency)
    assert (sent.answers, sent.errors) == ({"price": value}, {})


@pytest.mark.parametrize(
    ("locale", "typed", "refilled"),
    [("de_DE", "7.50", "7,50"), ("de_DE", "7,500", "7500"), ("en_US", "99,5", "99.5")],
)
def test_the_other_locales_marks_are_never_stored_unasked(locale, typed, refilled):
    sent = read(typed, locale, "EUR")
    assert sent.errors and sent.typed == {"price": refilled}


def test_a_fine_scale_keeps_its_places():
    dose = Question("dose", "", "number", max=9, decimals=4)
    written = [dose.written(x, Wording()) for x in (1.23456, 1.125, 1.5, 9)]
    assert written == ["1.2346", "1.125", "1.5", "9"]


@pytest.mark.parametrize(
    "locale", ["en_US", "de_DE", "de_CH", "fr_FR", "en_IN", "sv_SE", "pt_BR", "he_IL"]
)
def test_every_amount_that_is_shown_can_be_typed_back(locale):
    wording, rng = Wording(locale, "EUR"), np.random.default_rng(0)
    for cents in rng.integers(0, 10 ** rng.integers(1, 9, 60)).tolist():
        sent = read_form([PRICE], {"price": wording.money(cents / 100)}, wording)
        assert not sent.errors and float(sent.answers["price"]) == cents / 100


def test_numbers_are_written_by_locale_and_halves_round_up():
    german = Wording("de_DE", "EUR")
    assert german.money(7500, cents=True) == "7.500,00\u00a0€"
    assert german.number(0.125, "percent") == "12,5\u00a0%"
    assert Wording("ja_JP", "JPY").money(1234.5) == "￥1,235"
    written = [Wording().money(n, cents=True) for n in (0.125, 0.135, 1.005, 2.675, -0.001)]
    assert written == ["$0.13", "$0.14", "$1.01", "$2.68", "$0.00"]
    assert Wording().number(0.00412) == "0.00412"


def test_german_has_every_phrase_with_its_placeholders():
    english, german = (
        {name: set(PLACEHOLDER.findall(text)) for name, text in built_in_phrases(code).items()}
        for code in ("en", "de")
    )
    assert german == english
