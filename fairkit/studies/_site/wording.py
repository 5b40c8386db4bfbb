"""Phrases and numbers in the participants' language."""

import re
import tomllib
import unicodedata
from collections.abc import Mapping
from copy import copy
from decimal import ROUND_HALF_UP, Context, Decimal
from functools import lru_cache
from pathlib import Path
from typing import Any

from babel import Locale, numbers

PLACEHOLDER = re.compile(r"\{(\w+)\}")
#: Years and other small numbers read better with no thousands separator.
UNGROUPED_BELOW = 10_000
_HALF_UP = Context(prec=400, rounding=ROUND_HALF_UP)


def built_in_phrases(language: str) -> dict[str, str]:
    """The phrases that come with fairkit in a language, which may be none."""
    path = Path(__file__).with_name("phrases") / f"{language}.toml"
    return tomllib.loads(path.read_text("utf-8")) if path.exists() else {}


def round_half_up(value: float, decimals: int) -> Decimal:
    """The one rule of rounding: a half goes away from zero, whatever the float's last bits."""
    return _HALF_UP.plus(_HALF_UP.quantize(Decimal(f"{value:.14g}"), Decimal(10) ** -decimals))


class Wording:
    """Says phrases, and writes and reads numbers. `phrases` replace built-in ones."""

    def __init__(
        self,
        locale: str = "en_US",
        currency: str = "USD",
        phrases: Mapping[str, str] | None = None,
        currency_decimals: int | None = None,
    ) -> None:
        self.locale, self.currency = Locale.parse(locale), currency
        translated = built_in_phrases(self.locale.language)
        self.phrases = built_in_phrases("en") | translated | dict(phrases or {})
        self.symbol = numbers.get_currency_symbol(currency, self.locale)
        self.symbol_leads = self.locale.currency_formats["standard"].prefix[0].startswith("¤")
        if currency_decimals is None:
            currency_decimals = numbers.get_currency_precision(currency)
        self.currency_decimals = currency_decimals
        self._point = numbers.get_decimal_symbol(self.locale)
        self._group = _plain(numbers.get_group_symbol(self.locale))
        self.number = lru_cache(maxsize=100_000)(self._number)

    def say(self, name: str, **values: Any) -> str:
        """A phrase, with its placeholders filled in. An adviser's name may begin the sentence."""
        phrase = self.phrases[name]
        text = PLACEHOLDER.sub(lambda found: str(values[found[1]]), phrase)
        return text[:1].upper() + text[1:] if phrase.startswith("{adviser}") else text

    def money(self, amount: float, cents: bool = False) -> str:
        """$200 or $120.50; with `cents`, $200.00."""
        return self.number(amount, "money", self.currency_decimals if cents else None)

    def _number(
        self, value: float, format: str = "number", decimals: int | None = None, unit: str = ""
    ) -> str:
        """Write a "number", "money", a share as "percent", or a "plain" number with no groups."""
        if format == "money":
            pattern, most = self.locale.currency_formats["standard"], self.currency_decimals
        elif format == "percent":
            pattern, most, value = self.locale.percent_formats[None], 1, 100 * value
        else:
            # A small number keeps three digits.
            pattern = self.locale.decimal_formats[None]
            most = min(max(2, 2 - Decimal(value).adjusted()), 12)
        rounded = round_half_up(value, most if decimals is None else decimals)
        if decimals is None and format == "money":
            decimals = most if rounded != rounded.to_integral() else 0
        pattern = copy(pattern)
        pattern.frac_prec = (0, most) if decimals is None else (decimals, decimals)
        text = pattern.apply(
            rounded / 100 if format == "percent" else rounded,
            self.locale,
            currency=self.currency if format == "money" else None,
            currency_digits=False,
            group_separator=format != "plain",
        )
        return text.replace("-", "−") + (f"\u00a0{unit}" if unit else "")

    def read_number(self, typed: str, unit: str = "") -> tuple[Decimal, bool] | None:
        """The number typed, and whether its decimal mark was the locale's. None if it is none."""
        names = [numbers.get_currency_name(self.currency, n, self.locale) for n in (2, 1)]
        signs = [*names, *(name.split()[-1] for name in names), self.currency, self.symbol, unit]
        sign = "|".join(re.escape(_plain(sign)) for sign in signs if sign)
        text = re.sub(
            rf"^(-?)(?:(?:us ?)?(?:{sign})) *| ?(?:{sign})$", r"\1", _plain(typed).strip()
        )
        last, others = self.locale.decimal_formats[None].grouping
        group, point = re.escape(self._group), re.escape(self._point)
        text = re.sub(rf"(?<=\d){point}[-–]+$", "", text)  # 7.500,- is a whole amount
        text = re.sub(r"(?<=\d) (?=\d{3}(?!\d))", self._group, text)
        grouped = rf"-?[1-9]\d{{0,2}}({group}\d{{{others}}})*{group}\d{{{last}}}({point}\d*)?"
        if re.fullmatch(grouped, text):
            text = text.replace(self._group, "")
        # A phone's number pad may offer only the other mark.
        found = re.fullmatch(r"-?(?=[.,]?\d)\d*(?:([.,])(\d*))?", text)
        if found is None:
            return None
        return Decimal(text.replace(",", ".")), found[1] == self._point or not found[2]


def _plain(text: str) -> str:
    text = re.sub("[\u200e\u200f\u061c]", "", text)  # marks of the writing's direction
    return unicodedata.normalize("NFKC", text).lower().replace("−", "-").replace("’", "'")
