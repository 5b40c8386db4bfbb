"""A formula's variables: columns, and R expressions on columns.

An expression is parsed into a syntax tree, which this module interprets. Nothing is ever handed
to Python to run, and the only calls are those in `FUNCTIONS`.
"""

import ast
import operator
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import reduce
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fairkit._core.exceptions import InputError
from fairkit._core.typing import Array
from fairkit.stats._mixed.functions import (
    FACTOR_FUNCTIONS,
    FUNCTIONS,
    Factor,
    as_labels,
    as_numbers,
)

Values: TypeAlias = Array | Factor

_IN_NAME = r"""(?:(?!%in%|%%)[^~+\-*/:^|()`,=<>!&"\[\]{}])"""
_TOKEN = re.compile(
    rf"""\s*(?:
        `(?P<quoted>(?:[^`]|``)+)`
      | (?P<string>"[^"]*"|'[^']*')
      | (?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)L?(?!\s*(?!\s){_IN_NAME})
      | (?P<name>(?!\s){_IN_NAME}+)
      | (?P<sign>%in%|%%|\|\||\*\*|[=<>!]=|\S)
    )""",
    re.VERBOSE,
)
_PLAIN_NAME = re.compile(r"[^\W\d][\w.]*")
_TRUTH = {"TRUE": True, "FALSE": False, "True": True, "False": False}
_IN_PYTHON = {"^": "**", "&": "and", "|": "or", "!": "not", "%in%": "in", "%%": "%"}
_UNSPACED = ("(", ")", "/", "^", "!", "%%")
_ARITHMETIC: dict[type, Callable[..., Array]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.Mod: np.mod,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.Not: np.logical_not,
    ast.And: np.logical_and,
    ast.Or: np.logical_or,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
}
_MATCHES: dict[type, Callable[..., Array]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.In: np.isin,
}


class Token(NamedTuple):
    kind: str  # column, function, argument, string, number, truth or sign
    text: str


@dataclass(frozen=True)
class Operation:
    """One of `FUNCTIONS` by its name, or an operator by its class, on its arguments."""

    function: str | type
    arguments: tuple[Any, ...]
    keywords: tuple[tuple[str, Any], ...] = ()


@dataclass(frozen=True)
class Column:
    name: str


@dataclass(frozen=True)
class Variable:
    """An expression. `text` can stand in a formula, and `name`, without backticks, in a table."""

    text: str
    name: str = field(compare=False)
    tree: Column | Operation = field(compare=False)

    @classmethod
    def of(cls, column: str, function: str = "") -> "Variable":
        """A column, perhaps inside one function."""
        tokens = [Token("column", column)]
        if function:
            tokens = [Token("function", function), Token("sign", "("), *tokens, Token("sign", ")")]
        return parse_variable(tokens)

    def __str__(self) -> str:
        return self.text

    @property
    def function(self) -> str | type | None:
        """The outermost one."""
        return self.tree.function if isinstance(self.tree, Operation) else None

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for name, _ in self.uses()))

    def uses(self) -> Iterator[tuple[str, str]]:
        """Each column, and whether it serves as a "factor", a "number", or as its type says."""
        return _uses(self.tree, "inferred")

    def evaluate(self, columns: Mapping[str, Values], state: dict) -> Any:
        """Compute it. `state` keeps what functions such as scale learn from the first rows."""
        try:
            with np.errstate(all="ignore"):
                return _evaluate(self.tree, columns, state)
        except ValueError as error:
            raise InputError(f"{self} cannot be computed: {str(error).rstrip('.')}.") from None
        except TypeError:
            raise InputError(
                f"{self} cannot be computed: an argument is missing, unknown or of the wrong kind."
            ) from None


def tokenize(formula: str) -> list[Token]:
    """Split R's notation. A bare name may hold spaces and dots."""
    found = [(m.lastgroup or "", m[m.lastgroup or 0]) for m in _TOKEN.finditer(formula.strip())]
    signs = ["", *(text if kind == "sign" else "" for kind, text in found), ""]
    tokens = []
    for (kind, text), before, after in zip(found, signs, signs[2:], strict=False):
        if kind == "quoted":
            kind, text = "column", text.replace("``", "`")
        elif kind == "name":
            text = text.strip()
            if before == "=":  # elsewhere, T and F may be columns
                text = {"T": "TRUE", "F": "FALSE"}.get(text, text)
            kind = {"(": "function", "=": "argument"}.get(after, "column")
            kind = "truth" if kind == "column" and text in _TRUTH else kind
        tokens.append(Token(kind, "^" if (kind, text) == ("sign", "**") else text))
    return tokens


def parse_variable(tokens: list[Token]) -> Variable:
    """Raises SyntaxError unless the tokens are one expression on at least one column."""
    tree: Any = Column(tokens[0].text) if [t.kind for t in tokens] == ["column"] else None
    if tree is None:
        # Python's parser sees only signs and placeholders, never the user's own words.
        source = (
            _IN_PYTHON.get(text, text) if kind == "sign" else f"t{i}"
            for i, (kind, text) in enumerate(tokens)
        )
        tree = _convert(ast.parse(" ".join(source), mode="eval").body, tokens)
    if not any(_uses(tree, "")):
        raise SyntaxError
    return Variable(_spell(tokens, quote=True), _spell(tokens, quote=False), tree)


def _convert(node: ast.expr, tokens: list[Token]) -> Any:
    def token(placeholder: str) -> Token:
        return tokens[int(placeholder[1:])]

    def operation(function: str | type, *nodes: ast.expr, keywords: tuple = ()) -> Operation:
        return Operation(function, tuple(_convert(each, tokens) for each in nodes), keywords)

    match node:
        case ast.Name(id=name):
            kind, text = token(name)
            if kind == "column":
                return Column(text)
            return float(text) if kind == "number" else _TRUTH.get(text, text[1:-1])
        case ast.Call(func=ast.Name(id=name)) if token(name).kind == "function":
            if all(keyword.arg for keyword in node.keywords):
                keywords = tuple(
                    (token(k.arg or "").text.replace(".", "_"), _convert(k.value, tokens))
                    for k in node.keywords
                )
                return operation(token(name).text, *node.args, keywords=keywords)
        case ast.BinOp(op=sign) if type(sign) in _ARITHMETIC:
            return operation(type(sign), node.left, node.right)
        case ast.UnaryOp(op=sign) if type(sign) in _ARITHMETIC:
            return operation(type(sign), node.operand)
        case ast.BoolOp(op=sign):
            return operation(type(sign), *node.values)
        case ast.Compare(ops=[sign]) if type(sign) in _ARITHMETIC | _MATCHES:
            return operation(type(sign), node.left, *node.comparators)
    raise SyntaxError


def _spell(tokens: list[Token], *, quote: bool) -> str:
    """With the spaces that R prints."""
    words = []
    for i, (kind, text) in enumerate(tokens):
        is_unary = i == 0 or (tokens[i - 1].kind == "sign" and tokens[i - 1].text != ")")
        if kind == "column" and quote and (text in _TRUTH or not _PLAIN_NAME.fullmatch(text)):
            text = f"`{text.replace('`', '``')}`"
        elif kind == "sign" and text not in _UNSPACED and not is_unary:
            text = ", " if text == "," else f" {text} "
        words.append(text)
    return "".join(words)


def _uses(tree: Any, role: str) -> Iterator[tuple[str, str]]:
    if isinstance(tree, Column):
        yield tree.name, role
    elif isinstance(tree, Operation):
        role = "number"
        if tree.function in FACTOR_FUNCTIONS:
            role = "factor"
        elif tree.function in ("I", "dummy", "as.numeric", "ifelse", ast.Not, *_MATCHES):
            role = "inferred"
        for argument in (*tree.arguments, *dict(tree.keywords).values()):
            yield from _uses(argument, role)


def _evaluate(tree: Any, columns: Mapping[str, Values], state: dict) -> Any:
    if not isinstance(tree, Operation):
        return columns[tree.name] if isinstance(tree, Column) else tree
    arguments = [_evaluate(argument, columns, state) for argument in tree.arguments]
    if isinstance(tree.function, str):
        function = FUNCTIONS[tree.function]
        keywords = {name: _evaluate(value, columns, state) for name, value in tree.keywords}
        if "_state" in function.__code__.co_varnames:
            # By its repr, since the trees with TRUE and with 1 are equal.
            keywords["_state"] = state.setdefault(repr(tree), {})
        return function(*arguments, **keywords)
    if tree.function in _MATCHES:
        return _MATCHES[tree.function](*map(as_labels, arguments))
    numbers, sign = list(map(as_numbers, arguments)), _ARITHMETIC[tree.function]
    return sign(*numbers) if len(numbers) == 1 else reduce(sign, numbers)
