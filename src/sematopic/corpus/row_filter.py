"""Evaluate `corpus.filter` on a table. The expression is parsed to a syntax tree and never executed."""

import ast
import operator
import re
from collections.abc import Callable
from functools import reduce
from itertools import pairwise
from typing import Any

import pandas as pd

from sematopic.corpus.table import resolve_input_column
from sematopic.corpus.type_conversion import format_column
from sematopic.errors import SettingsError

_Operator = Callable[[Any, Any], Any]
# Each comparison's operator, and the operator that applies when the column is on the right.
_COMPARISONS: dict[type[ast.cmpop], tuple[_Operator, _Operator]] = {
    ast.Eq: (operator.eq, operator.eq),
    ast.Lt: (operator.lt, operator.gt),
    ast.LtE: (operator.le, operator.ge),
    ast.Gt: (operator.gt, operator.lt),
    ast.GtE: (operator.ge, operator.le),
}
_TOKEN = re.compile(
    r"""(?P<string>"[^"]*"|'[^']*')|`(?P<column>[^`]+)`|(?P<date>\b\d{4}-\d\d-\d\d\b)"""
    r"|(?P<equals>(?<![<>=!])=(?!=))|(?P<keyword>\b(?:AND|OR|NOT|IN)\b)"
)
_USAGE = (
    'Write comparisons joined by and, or and not, such as: rating <= 2 and site in ["North", "South"]. '
    "Put backticks around a column name with spaces, and quotes around a value with spaces."
)


def evaluate_filter(table: pd.DataFrame, expression: str) -> pd.Series:
    """Return the boolean mask of the rows of `table` that satisfy `expression`."""
    evaluator = _FilterEvaluator(table)
    try:
        source = _TOKEN.sub(evaluator.translate_token, expression.strip())
        return evaluator.evaluate_condition(ast.parse(source, mode="eval").body)
    except (SyntaxError, ValueError, RecursionError) as error:
        cause = error.msg if isinstance(error, SyntaxError) else str(error).rstrip(".")
        raise SettingsError(
            f"corpus.filter cannot be used: {cause}. {_USAGE}",
            public_message=f"corpus.filter cannot be used. {_USAGE}",
        ) from None


class _FilterEvaluator:
    def __init__(self, table: pd.DataFrame) -> None:
        self.table = table
        self.quoted_columns: dict[str, str] = {}  # placeholder identifier -> name in backticks

    def translate_token(self, match: re.Match[str]) -> str:
        """Rewrite the tokens that Python's grammar lacks."""
        if match.lastgroup == "column":
            placeholder = f"_quoted_column_{len(self.quoted_columns)}"
            self.quoted_columns[placeholder] = match["column"]
            return placeholder
        replacements = {"string": repr(match[0][1:-1]), "date": repr(match[0]), "equals": "=="}
        return replacements.get(str(match.lastgroup), match[0].lower())

    def evaluate_condition(self, node: ast.expr) -> pd.Series:
        match node:
            case ast.BoolOp(op=boolean_operator, values=operands):
                combine = operator.and_ if isinstance(boolean_operator, ast.And) else operator.or_
                return reduce(combine, map(self.evaluate_condition, operands))
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                return ~self.evaluate_condition(operand)
            case ast.Compare(left=left, ops=comparisons, comparators=comparators):
                pairs = zip(comparisons, pairwise([left, *comparators]), strict=True)
                masks = (self._evaluate_comparison(comparison, *pair) for comparison, pair in pairs)
                return reduce(operator.and_, masks)
        raise ValueError(f"{ast.unparse(node)} is not a comparison")

    def _evaluate_comparison(self, comparison: ast.cmpop, left: ast.expr, right: ast.expr) -> pd.Series:
        if isinstance(comparison, ast.NotEq):
            return ~self._evaluate_comparison(ast.Eq(), left, right)
        if isinstance(comparison, ast.NotIn):
            return ~self._evaluate_comparison(ast.In(), left, right)
        if isinstance(comparison, ast.In) and isinstance(right, ast.List | ast.Tuple | ast.Set):
            masks = (self._evaluate_comparison(ast.Eq(), left, element) for element in right.elts)
            return reduce(operator.or_, masks, pd.Series(False, self.table.index))
        if isinstance(comparison, ast.In):
            cells = format_column(self._get_column(right))
            return cells.str.contains(str(_evaluate_literal(left)), case=False, regex=False)
        if type(comparison) not in _COMPARISONS:
            raise ValueError("use == or != in place of is")
        forward, reflected = _COMPARISONS[type(comparison)]
        if isinstance(left, ast.Name | ast.Attribute):
            return _compare_column(self._get_column(left), forward, _evaluate_literal(right))
        return _compare_column(self._get_column(right), reflected, _evaluate_literal(left))

    def _get_column(self, node: ast.expr) -> pd.Series:
        if not isinstance(node, ast.Name | ast.Attribute):
            raise ValueError(f"{ast.unparse(node)} is not a column name")
        name = ast.unparse(node)
        return self.table[resolve_input_column(self.table, self.quoted_columns.get(name, name), "it")]


def _evaluate_literal(node: ast.expr) -> str | float:
    """Return a number or a string. A bare word is a string, and None is the blank string."""
    match node:
        case ast.Name(id=word):
            return word
        case ast.Constant(value=None):
            return ""
        case ast.Constant(value=bool(value)):
            return str(value)
        case ast.Constant(value=str(value) | int(value) | float(value)):
            return value
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int(number) | float(number))):
            return -number
    raise ValueError(f"{ast.unparse(node)} is not a number or a string")


def _compare_column(column: pd.Series, compare: _Operator, value: str | float) -> pd.Series:
    """Compare as dates, as numbers or as case-insensitive strings. A blank cell equals only ""."""
    mask: pd.Series
    if column.dtype.kind == "M" and value != "":
        timestamp = pd.to_datetime(str(value), format="ISO8601", utc=True)
        dates = pd.to_datetime(column, utc=True)
        # A date without a time stands for the whole day, and a year for the whole year.
        if isinstance(value, int):
            mask = compare(dates.dt.year, value)
        else:
            mask = compare(dates.dt.normalize() if len(str(value)) <= len("2024-01-31") else dates, timestamp)
    elif isinstance(value, str) and (compare is operator.eq or column.dtype.kind not in "iuf"):
        cells = format_column(column).str.strip().str.lower()
        mask = compare(cells, value.strip().lower()) & ((cells != "") | (value == ""))
    else:
        mask = compare(pd.to_numeric(column, errors="coerce"), float(value))
    return pd.Series(mask.to_numpy(bool, na_value=False), column.index)
