"""Habits of the source that ruff has no rule for."""

import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
SOURCE = ("explorer", "language", "models", "widgets")


def is_condition(node):
    """Whether an expression is plainly a boolean."""
    match node:
        case ast.UnaryOp(ast.Not()) | ast.Call(ast.Name("bool" | "isinstance" | "any" | "all")):
            return True
        case ast.Compare(ops=[ast.Is() | ast.IsNot() | ast.In() | ast.NotIn()]):
            return True
        case ast.Name(name) | ast.Attribute(attr=name):
            return name.startswith(("is_", "has_", "can_", "shows_"))
    return False


def is_packed(node):
    match node:
        case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)):
            return {*map(ast.unparse, targets)} != {
                *map(ast.unparse, values)
            }  # a swap is one thing
        case ast.BinOp(ast.List() | ast.Tuple() | ast.JoinedStr() | ast.Constant(str()), _, right):
            return is_condition(right) or isinstance(right, ast.Compare)
        case ast.BinOp(left, ast.Add() | ast.Sub() | ast.Mult(), right):
            return is_condition(left) or is_condition(right)
        case ast.Slice(lower, upper):
            return is_condition(lower) or is_condition(upper)
    return False


def packed_lines(source):
    return [node.lineno for node in ast.walk(ast.parse(source)) if is_packed(node)]


def test_a_line_assigns_one_thing_and_does_no_arithmetic_on_a_boolean():
    paths = [path for folder in SOURCE for path in (ROOT / folder).rglob("*.py")]
    found = [f"{path}:{line}" for path in paths for line in packed_lines(path.read_bytes())]
    assert len(paths) > 300 and found == []


@pytest.mark.parametrize(
    "line",
    ["a, b = 1, 2", '"s" * (n > 1)', "[x] * bool(y)", "xs[not any(ys) :]", "n - x.has_start"],
)
def test_that_check_can_fail(line):
    assert packed_lines(line) and not packed_lines("a, b = b, a; c, d = pair; [0] * count")
