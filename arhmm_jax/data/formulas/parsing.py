"""A formula's text as its terms. formulaic expands the operators, and nothing is run as code."""

import re
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

from arhmm_jax.data.formulas.expressions import Expression, called, constant
from arhmm_jax.errors import InputError, one_of, whole_number

MAX_LENGTH = 2000
MAX_KNOTS = 100
PERIODS = {"hour": 24.0, "yday": 365.25}

_TOKEN = re.compile(
    r"""(?P<literal>"[^"]*"|'[^']*'|(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?(?!\w))
    |`(?P<quoted>[^`]+)`
    |(?P<name>[^\W\d][\w.]*)(?P<role>\s*(?:\(|=(?!=)))?
    |%in%|\^""",
    re.VERBOSE,
)
_SIDE = r"((?:[^()|]|\((?:[^()|]|\([^()|]*\))*\))*)"
_RANDOM = re.compile(rf"(?<![\w(])\({_SIDE}\|\|?{_SIDE}\)")
_SPELLINGS = {"TRUE": "True", "FALSE": "False", "True": "True", "False": "False", "^": "**"}


class Smooth(NamedTuple):
    x: Expression
    k: int
    period: float | None
    by: Expression | None


class Random(NamedTuple):
    """A random slope, or without one a random intercept."""

    group: str
    slope: Expression | None = None

    @property
    def label(self) -> str:
        return f"({self.slope or 1} | {self.group})"


class Formula(NamedTuple):
    """`linear` holds each term's factors."""

    linear: list[tuple[Expression, ...]]
    offsets: list[Expression]
    smooths: list[Smooth]
    randoms: list[Random]

    @property
    def expressions(self) -> list[Expression]:
        """All but the groups of random effects."""
        others = [*self.offsets, *(s.x for s in self.smooths), *(r.slope for r in self.randoms)]
        by = [s.by for s in self.smooths]
        return [e for e in [*(f for term in self.linear for f in term), *others, *by] if e]


@lru_cache
def parsed(text: str) -> Formula:
    try:
        if len(text) > MAX_LENGTH:
            raise InputError(f"A formula has at most {MAX_LENGTH:,} characters.")
        return _Parser().formula(text)
    except InputError as error:
        raise InputError(f"In the formula {text[:200]!r}: {error}") from None


class _Parser:
    """Columns get plain names before any parser sees them, so that any name can be used."""

    def __init__(self) -> None:
        self.aliases: dict[str, str] = {}

    def formula(self, text: str) -> Formula:
        plain = _TOKEN.sub(self._plain, text.strip().removeprefix("~"))
        code = _RANDOM.sub(r" lme4(\2, '\1')", plain)
        has_intercept, terms = self._terms(code)
        if not has_intercept:
            raise InputError("The intercept is the parameter itself. Leave out the 0 or the -1.")
        formula = Formula([], [], [], [])
        for term in terms:
            kinds = [called(factor.tree) for factor in term]
            if not {"s", "lme4", "offset"} & {*kinds}:
                formula.linear.append(tuple(factor.checked() for factor in term))
            elif len(term) > 1:
                raise InputError(
                    "Smooths, random effects and offsets cannot be in interactions. For a smooth "
                    "in each group, write s(x, by=group)."
                )
            else:
                getattr(self, f"_{kinds[0]}")(term[0], formula)
        # A smooth averages 0 in its group, so the group needs a level of its own.
        for by in dict.fromkeys(smooth.by for smooth in formula.smooths):
            if by and (by,) not in formula.linear and Random(by.columns[0]) not in formula.randoms:
                formula.linear.insert(0, (by,))
        return formula._replace(randoms=list(dict.fromkeys(formula.randoms)))

    def _plain(self, match: re.Match[str]) -> str:
        if match["role"]:
            return re.sub(r"^(np|numpy|as)\.", "", match[0])
        if match["name"] in ("np.pi", "pi"):
            return "pi()"
        name = match["quoted"] or match["name"]
        if name is None or match[0] in _SPELLINGS:
            return _SPELLINGS.get(match[0], match[0])
        return self.aliases.setdefault(name, f"column_{len(self.aliases)}")

    def _terms(self, code: str) -> tuple[bool, list[list[Expression]]]:
        """Whether there is an intercept, and the factors of each other term."""
        import formulaic
        from formulaic.parser.algos import tokenize

        names = {alias: name for name, alias in self.aliases.items()}
        try:
            tokens = [token.token for token in tokenize(code)]
            for base, operator in pairwise(tokens):
                if operator == "**" and base != ")":
                    raise InputError("Write a power as I(x^2), or use poly(x, 2).")
            if {"~", "|"} & {*tokens}:
                raise InputError("Give only what follows the ~, and a random effect as (1 | id).")
            expanded: Any = formulaic.Formula(code)
            terms = [[Expression.of(f.expr, names) for f in term.factors] for term in expanded]
        except (formulaic.errors.FormulaicError, SyntaxError, RecursionError, MemoryError):
            raise InputError(
                "It cannot be read. Join terms with +, close all brackets, and put a column's name "
                "in `backticks` if it has spaces or hyphens."
            ) from None
        others = [term for term in terms if list(map(str, term)) != ["1"]]
        return len(others) < len(terms), others

    def _offset(self, call: Expression, formula: Formula) -> None:
        formula.offsets.append(call.arguments("x")["x"].checked())

    def _lme4(self, call: Expression, formula: Formula) -> None:
        given = call.arguments("group", "effects")
        group = _group(given["group"])
        has_intercept, terms = self._terms(constant(given["effects"]))
        if any(len(term) > 1 for term in terms):
            raise InputError("A random slope has one covariate. Write a product as I(x * z).")
        slopes = [None] * has_intercept + [term[0].checked() for term in terms]
        formula.randoms.extend(Random(group, slope) for slope in slopes)

    def _s(self, call: Expression, formula: Formula) -> None:
        given = call.arguments("x", optional=("slope", "k", "bs", "period", "by"))
        basis = constant(given["bs"]) if "bs" in given else "ts"
        one_of("bs", basis, "ts", "cs", "tp", "cr", "cc", "re")
        if basis == "re":
            slope = given.get("slope", given.get("by"))
            formula.randoms.append(Random(_group(given["x"]), slope and slope.checked()))
            return
        if "slope" in given:
            raise InputError("A smooth has one covariate, and named options: s(x, k=8).")
        x, by = given["x"].checked(), given["by"].as_category() if "by" in given else None
        k = whole_number("k", constant(given["k"]) if "k" in given else 10, 3, MAX_KNOTS)
        period = constant(given["period"]) if "period" in given else None
        if period is None and basis == "cc":
            period = PERIODS.get(str(x))
            if period is None:
                raise InputError(f"Give the length of the cycle, as in s({x}, period=24).")
        if period is not None and (isinstance(period, str) or not 0 < period < float("inf")):
            raise InputError(f"period is {period!r}. Give a positive number.")
        if any(smooth[::3] == (x, by) for smooth in formula.smooths):
            raise InputError(f"There are two smooths of {x}. Keep one.")
        formula.smooths.append(Smooth(x, k, period, by))


def _group(expression: Expression) -> str:
    group = expression.as_category()
    if not group.is_column:
        raise InputError(f"A random effect belongs to one column, as in (1 | id), not to {group}.")
    return group.columns[0]
