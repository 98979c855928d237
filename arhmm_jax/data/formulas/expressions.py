"""The arithmetic inside a formula. Only what is listed here can be computed."""

import ast
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from arhmm_jax.errors import InputError

FUNCTIONS: dict[str, Any] = {
    name: getattr(np, name)
    for name in [
        "abs",
        "ceil",
        "cos",
        "exp",
        "floor",
        "log",
        "log10",
        "log1p",
        "log2",
        "maximum",
        "minimum",
        "radians",
        "sin",
        "sqrt",
    ]
} | {"I": np.positive, "pmax": np.maximum, "pmin": np.minimum, "tan": np.tan, "tanh": np.tanh}

OPERATORS: dict[type, Any] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.mod,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.BitAnd: np.logical_and,
    ast.BitOr: np.logical_or,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
}

CATEGORY, STANDARDISING = ("C", "factor"), ("scale", "center")


def called(tree: ast.AST) -> str | None:
    return tree.func.id if isinstance(tree, ast.Call) and isinstance(tree.func, ast.Name) else None


def operation(tree: ast.AST) -> tuple[Callable[..., Any] | None, list[ast.expr]]:
    """The NumPy function that a node stands for, if any, and its operands."""
    match tree:
        case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]):
            return OPERATORS.get(type(op)), [left, right]
        case ast.UnaryOp(op, operand):
            return OPERATORS.get(type(op)), [operand]
        case ast.Call(ast.Name(name), operands, []):
            return FUNCTIONS.get(name), operands
    return None, []


@dataclass(frozen=True)
class Expression:
    """One factor of a term. Two are equal if they read the same.

    Attributes:
        is_category: Whether its values are to be taken as names, even if they are numbers.
    """

    text: str
    tree: ast.expr = field(compare=False)
    is_category: bool = field(default=False, compare=False)

    @staticmethod
    def of(code: str, names: Mapping[str, str]) -> "Expression":
        tree = ast.parse(code.strip(), mode="eval").body
        for node in ast.walk(tree):
            if isinstance(node, ast.Name):
                node.id = names.get(node.id, node.id)
        return Expression.at(tree)

    @staticmethod
    def at(tree: ast.expr) -> "Expression":
        if isinstance(tree, ast.Name):
            return Expression.column(tree.id)
        return Expression(ast.unparse(tree).replace(" ** ", "^").replace("pi()", "pi"), tree)

    @staticmethod
    def column(name: str) -> "Expression":
        return Expression(name, ast.Name(name))

    def __str__(self) -> str:
        return self.text

    @property
    def is_column(self) -> bool:
        return isinstance(self.tree, ast.Name)

    @property
    def columns(self) -> list[str]:
        nodes = list(ast.walk(self.tree))
        functions = [node.func for node in nodes if isinstance(node, ast.Call)]
        return [node.id for node in nodes if isinstance(node, ast.Name) and node not in functions]

    def arguments(self, *required: str, optional: tuple[str, ...] = ()) -> dict[str, "Expression"]:
        """Those of the call that this is, by name."""
        assert isinstance(self.tree, ast.Call)
        names, positional, named = (*required, *optional), self.tree.args, self.tree.keywords
        given = dict(zip(names, positional, strict=False)) | {str(k.arg): k.value for k in named}
        if len(given) < len(positional) + len(named) or not {*required} <= {*given} <= {*names}:
            raise InputError(f"{self} has the wrong arguments. It takes {', '.join(names)}.")
        return {name: Expression.at(tree) for name, tree in given.items()}

    def as_category(self) -> "Expression":
        inner = self.arguments("x")["x"] if called(self.tree) in CATEGORY else self
        _check(inner.tree)
        return Expression(inner.text, inner.tree, is_category=True)._using_a_column()

    def checked(self) -> "Expression":
        if called(self.tree) in CATEGORY:
            return self.as_category()
        _check(self.polynomial()[0].tree)
        return self._using_a_column()

    def polynomial(self) -> tuple["Expression", Any]:
        """The argument and the degree, which is None unless this is a call of `poly`."""
        if called(self.tree) != "poly":
            return self, None
        given = self.arguments("x", "degree", optional=("raw",))
        return given["x"], constant(given["degree"])

    def _using_a_column(self) -> "Expression":
        if not self.columns:
            raise InputError(f"{self} names no column. Put a name in `backticks`, not in quotes.")
        return self


def constant(expression: Expression) -> Any:
    """The value of an option, which may be arithmetic such as `2 * pi`."""

    def value(tree: ast.expr) -> Any:
        function, operands = operation(tree)
        if function:
            return function(*(float(value(operand)) for operand in operands))
        return tree.value if isinstance(tree, ast.Constant) else np.pi

    _check(expression.tree)
    is_text = [isinstance(getattr(node, "value", None), str) for node in ast.walk(expression.tree)]
    if expression.columns or any(is_text[1:]):
        raise InputError(f"{expression} is no value. Give a number, or text in quotes.")
    with np.errstate(all="ignore"):
        return value(expression.tree)


def _check(tree: ast.expr) -> None:
    function: Any
    function, operands = operation(tree)
    name = called(tree)
    if function is not None:
        is_known = function.nin == len(operands)
    elif name is not None:
        is_known = (name, len(operands)) in [("pi", 0), *((own, 1) for own in STANDARDISING)]
    elif isinstance(tree, ast.Constant):
        is_known = isinstance(tree.value, str | float | int) and len(str(tree.value)) < 300
    else:
        is_known = isinstance(tree, ast.Name)
    if not is_known:
        functions = ", ".join(sorted([*FUNCTIONS, *STANDARDISING], key=str.lower))
        raise InputError(
            f"{Expression.at(tree)} cannot be computed. A term is a column, s(x), poly(x, n), "
            f"C(x), offset(x) or (1 | id), and x may use arithmetic and {functions}. For anything "
            "else, add a column to the table."
        )
    for operand in operands:
        _check(operand)
