"""Formulas in lme4's notation.

formulaic expands the operators. It is given placeholders for the variables and no data, so it
evaluates nothing.
"""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeAlias

from fairkit._core.checks import listing, show
from fairkit._core.exceptions import InputError, Parameter
from fairkit.stats._mixed.functions import FUNCTIONS
from fairkit.stats._mixed.variables import Token, Variable, parse_variable, tokenize

MAX_TERMS = 256
_MAX_LENGTH = 10_000
_MAX_DEPTH = 20
_MAX_PRODUCTS = 100_000  # before equal terms are merged
_BRACKETS = {Token("sign", "("): 1, Token("sign", ")"): -1}
_OPERATORS = ("+", "-", "*", "/", ":", "^", "%in%", "(", ")")
_NOTATION = (
    "Write a random part as + (1 | participant) and arithmetic as I(a / b), and put a name that "
    "holds a sign or a bracket in `backticks`."
)

Term: TypeAlias = tuple[Variable, ...]
"""The variables of a main effect or an interaction. The intercept has none."""


@dataclass(frozen=True)
class RandomPart:
    """Terms whose coefficients differ between the levels of `group`."""

    terms: tuple[Term, ...]
    group: Term
    correlated: bool = True

    def __str__(self) -> str:
        effects = " + ".join(["1" if () in self.terms else "0", *_spelled(self.terms)])
        return f"({effects} {'|' if self.correlated else '||'} {':'.join(map(str, self.group))})"

    def split(self) -> list["RandomPart"]:
        """As in lme4, || makes a part of each term. A factor's levels stay correlated."""
        if self.correlated:
            return [self]
        return [RandomPart((term,), self.group) for term in self.terms]


@dataclass(frozen=True)
class Formula:
    """A response, its fixed terms, its random parts and its offsets."""

    response: Variable
    terms: tuple[Term, ...]
    random: tuple[RandomPart, ...]
    offsets: tuple[Variable, ...] = ()

    @property
    def predictors(self) -> list[Variable]:
        terms = [*self.terms, *(term for part in self.random for term in part.terms)]
        return variables_of([*terms, self.offsets])

    @property
    def groups(self) -> list[Variable]:
        return variables_of(part.group for part in self.random)

    def __str__(self) -> str:
        fixed = _spelled(self.terms) if () in self.terms else ["0", *_spelled(self.terms)]
        parts = [*(fixed or ["1"]), *map(str, self.offsets), *map(str, self.random)]
        return f"{self.response} ~ {' + '.join(parts)}"


def term_name(term: Term) -> str:
    return ":".join(variable.name for variable in term)


def variables_of(terms: Iterable[Term]) -> list[Variable]:
    return list(dict.fromkeys(variable for term in terms for variable in term))


def crossing(variables: Sequence[Variable]) -> tuple[Term, ...]:
    """The intercept, each of `variables`, and all their interactions, in R's order."""
    if 2 ** len(variables) > MAX_TERMS:
        raise _too_many_terms()
    terms: list[Term] = [()]
    for variable in variables:
        terms += [(*term, variable) for term in terms]
    return tuple(sorted(terms, key=len))


def formula_columns(formula: str) -> dict[str, str]:
    """The role of each column: "response", "factor", "number", "inferred" or "id"."""
    parsed = parse_formula(formula)
    roles = dict(parsed.response.uses())
    if len(roles) == 1 and "number" not in roles.values():
        roles = dict.fromkeys(roles, "response")
    uses = [use for variable in parsed.predictors for use in variable.uses()]
    uses += [(name, "id") for variable in parsed.groups for name in variable.columns]
    for name, role in sorted(uses, key=lambda use: (use[1] != "factor", use[1] != "number")):
        roles.setdefault(name, role)
    return roles


def parse_formula(text: Any) -> Formula:
    """Read a formula, or say what is wrong with it."""
    if not isinstance(text, str) or "~" not in text:
        example = "'trust ~ advice + (1 | participant)'"
        raise InputError(
            Parameter("formula"), f" must be text such as {example}; got {show(text)}."
        )
    if len(text) > _MAX_LENGTH:
        raise InputError(Parameter("formula"), f" has over {_MAX_LENGTH:,} characters, the limit.")
    try:
        return _parse(tokenize(text))
    except (SyntaxError, RecursionError, MemoryError) as error:  # the last two: endless sums
        reason = error if isinstance(error, _NotationError) else f"cannot be read. {_NOTATION}"
        raise InputError(Parameter("formula"), f" {show(text)} {reason}") from None


class _NotationError(SyntaxError):
    """Its text continues a sentence that begins with the formula."""


def _parse(tokens: list[Token]) -> Formula:
    for kind, text in tokens:
        if kind == "function" and text not in FUNCTIONS:
            raise _NotationError(
                f"calls {show(text)}, but a formula is not code, and knows only "
                f"{listing(FUNCTIONS, len(FUNCTIONS))}. Compute the column first or, if the "
                "brackets are part of a column's name, put the name in `backticks`."
            )
    depths = list(itertools.accumulate(_BRACKETS.get(token, 0) for token in tokens))
    if min(depths) < 0 or depths[-1]:
        raise _NotationError("has a bracket without its partner.")
    if max(depths) > _MAX_DEPTH:
        raise _NotationError(f"nests more than {_MAX_DEPTH} brackets.")
    left, _, right = _split_at(tokens, "~")
    fixed, random = _take_random_parts(right)
    terms = _expand(fixed)
    offsets = [variable for variable in variables_of(terms) if variable.function == "offset"]
    if any(len(term) > 1 and set(term) & set(offsets) for term in terms):
        raise _NotationError("has an offset in an interaction. Add it by itself: + offset(x).")
    terms = tuple(term for term in terms if not set(term) & set(offsets))
    return Formula(parse_variable(left), terms, tuple(dict.fromkeys(random)), tuple(offsets))


def _top_level(tokens: list[Token]) -> Iterator[list[Token]]:
    """The tokens one by one, but a bracket or a call as a whole."""
    piece, depth = [], 0
    for token in tokens:
        piece.append(token)
        depth += _BRACKETS.get(token, 0)
        if depth == 0 and token.kind != "function":
            yield piece
            piece = []


def _split_at(tokens: list[Token], *signs: str) -> tuple[list[Token], str, list[Token]]:
    """Like str.partition, at the first of `signs` outside all brackets."""
    start = 0
    for piece in _top_level(tokens):
        if piece[0].kind == "sign" and piece[0].text in signs:
            return tokens[:start], piece[0].text, tokens[start + 1 :]
        start += len(piece)
    return tokens, "", []


def _take_random_parts(tokens: list[Token]) -> tuple[list[Token], list[RandomPart]]:
    """The tokens of the fixed terms, and the random parts."""
    plus, fixed, random = [Token("sign", "+")], [], []
    if _split_at(tokens, "|", "||")[1]:  # y ~ 1 | batch
        tokens = [Token("sign", "("), *tokens, Token("sign", ")")]
    pieces = [plus, *_top_level(tokens), plus]
    for before, piece, after in zip(pieces, pieces[1:], pieces[2:], strict=False):
        effects, bar, groups = _split_at(piece[1:-1] if piece[0].kind == "sign" else [], "|", "||")
        if not bar:
            fixed += piece
            continue
        if before != plus or after not in (plus, [Token("sign", "-")]):
            raise SyntaxError
        fixed = fixed[:-1]
        terms, grouping = _expand(effects), [term for term in _expand(groups) if term]
        if not effects or not terms or not grouping:
            raise _NotationError("has a random part without an effect, or without a group.")
        random += [RandomPart(terms, group, bar == "|") for group in grouping]
    if not fixed and not random:
        raise _NotationError("has nothing after the ~.")
    return fixed, random


def _expand(tokens: list[Token]) -> tuple[Term, ...]:
    """The terms of a sum, in R's order."""
    from formulaic.errors import FormulaicError

    variables: dict[Variable, str] = {}
    text = " ".join(_with_placeholders(tokens, variables))
    if text in ("", "1", "v0"):  # the commonest sums need no parser
        return ((), *((variable,) for variable in variables))
    try:
        tree = _parser().get_ast(text)
        _count_products(tree)
        expanded = [{factor.expr for factor in term.factors} for term in tree.to_terms()]
    except FormulaicError:
        raise SyntaxError from None
    if any(names - {"1", *variables.values()} for names in expanded):
        raise SyntaxError  # a number among the terms
    terms = dict.fromkeys(
        tuple(variable for variable, name in variables.items() if name in names)
        for names in expanded
    )
    if len(terms) > MAX_TERMS:
        raise _too_many_terms()
    return tuple(sorted(terms, key=len))


def _with_placeholders(tokens: list[Token], variables: dict[Variable, str]) -> Iterator[str]:
    for piece in _top_level(tokens):
        kind, text = piece[0]
        if (kind, text) == ("column", "."):
            raise _NotationError("has a dot for all other columns. Name them.")
        if kind in ("column", "function"):
            yield variables.setdefault(parse_variable(piece), f"v{len(variables)}")
        elif len(piece) > 1:
            yield from ("(", *_with_placeholders(piece[1:-1], variables), ")")
        elif (kind == "sign" and text in _OPERATORS) or (kind == "number" and text.isdecimal()):
            yield text
        else:
            raise _NotationError(f"has {show(text)} among its terms. {_NOTATION}")


def _count_products(node: Any) -> int:
    """A bound on the terms that formulaic would list, so that a refusal comes before the work."""
    if not hasattr(node, "operator"):
        return 1
    sizes, sign = [_count_products(argument) for argument in node.args], node.operator.symbol
    size = sum(sizes)
    if sign in ("*", ":"):
        size = math.prod(sizes) + (size if sign == "*" else 0)
    elif sign == "^":
        if sizes[0] == 1:
            raise _NotationError("has a power outside I(), which R would ignore. Write I(x^2).")
        if str(node.args[1]) not in list("123456789"):
            raise _NotationError("needs a whole number from 1 to 9 after its ^.")
        size = sizes[0] ** int(str(node.args[1]))
    if size > _MAX_PRODUCTS:
        raise _too_many_terms()
    return size


@cache
def _parser() -> Any:
    from formulaic.parser import DefaultFormulaParser

    return DefaultFormulaParser()


def _too_many_terms() -> InputError:
    return InputError(
        f"The model has more than {MAX_TERMS} terms, which is the limit. Leave out predictors or "
        "interactions."
    )


def _spelled(terms: Sequence[Term]) -> list[str]:
    """The terms but the intercept, with "a * b" in place of a, b and a:b."""
    left = {frozenset(term): term for term in terms if term}
    place = {key: position for position, key in enumerate(left)}
    texts = {}
    for key, term in sorted(left.items(), key=lambda item: -len(item[0])):
        margins = [frozenset(part) for part in crossing(term)[1:]] if len(term) <= 8 else []
        if key in left:
            covered = margins if margins and set(margins) <= set(place) else [key]
            sign = " * " if len(covered) > 1 else ":"
            texts[min(map(place.__getitem__, covered)), place[key]] = sign.join(map(str, term))
            left = {other: left[other] for other in left if other not in covered}
    return [texts[position] for position in sorted(texts)]
