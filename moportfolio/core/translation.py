"""Rewrites the source of a kernel to run on the views of `array_views.py`, as compiled code would.

a[i, j]      a[i][j]
a[:, j]      select_slice(a, (:, j))
a[i] = x     the same, or `store_value` if the view refuses x
a.size       get_array(a).size
x / y, ~x    the same, but dividing by zero in silence, and negating a bool
min, max     conditional expressions, which are faster than calls
"""

import ast
import linecache
from functools import cache
from itertools import count
from types import CodeType, FunctionType
from typing import Any

import numpy as np

from moportfolio.core.array_views import get_array, select_slice, store_value

_ARRAY_ATTRIBUTES = frozenset(dir(np.ndarray)) - {"shape"}

# The globals of translated code. Their names, like its temporaries', clash with no identifier.
HELPERS: dict[str, Any] = {
    ".divide_by_zero": lambda left, right: float(np.divide(left, right)),
    ".invert": lambda value: not value if type(value) is bool else ~value,
    ".get_array": get_array,
    ".select_slice": select_slice,
    ".store_value": store_value,
    ".store_errors": (TypeError, ValueError),
}


@cache
def translate_function(function: FunctionType) -> CodeType:
    """Return the translated code of a top-level function, with its original line numbers."""
    code = function.__code__
    definition = _parse_definitions(code.co_filename)[code.co_name]
    module = ast.Module([ast.fix_missing_locations(_Translator().visit(definition))], [])
    constants = compile(module, code.co_filename, "exec").co_consts
    return next(value for value in constants if getattr(value, "co_name", "") == code.co_name)


@cache
def _parse_definitions(filename: str) -> dict[str, ast.FunctionDef]:
    module = ast.parse("".join(linecache.getlines(filename)))
    return {node.name: node for node in module.body if isinstance(node, ast.FunctionDef)}


def _build_call(helper: str, *arguments: ast.expr) -> ast.Call:
    return ast.Call(ast.Name(helper), list(arguments))


def _build_binding(name: str, value: ast.expr) -> ast.stmt:
    return ast.Assign([ast.Name(name, ast.Store())], value)


def _build_store(value: ast.expr) -> ast.stmt:
    """Assign to the element that `_bind_element` selected. A `try` costs nothing until it fails."""
    view, index = ast.Name(".view"), ast.Name(".index")
    slow_store = ast.Expr(_build_call(".store_value", view, index, value))
    return ast.Try(
        [ast.Assign([ast.Subscript(view, index, ast.Store())], value)],
        [ast.ExceptHandler(ast.Name(".store_errors"), body=[slow_store])],
    )


class _Translator(ast.NodeTransformer):
    def __init__(self) -> None:
        self._temporary_names = (f".value{index}" for index in count())

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        view, index = self._split_subscript(node)
        if isinstance(index, ast.Slice | ast.Tuple):
            return _build_call(".select_slice", view, index)
        return ast.Subscript(view, index, node.ctx)

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        node.value = self.visit(node.value)
        if node.attr in _ARRAY_ATTRIBUTES:
            node.value = _build_call(".get_array", node.value)
        return node

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        return self._build_operation(self.visit(node.left), node.op, self.visit(node.right))

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        name = getattr(node.func, "id", "")
        if name not in ("min", "max") or len(node.args) != 2:
            return node
        (bind_left, left), (bind_right, right) = map(self._bind_temporary, node.args)
        comparison = ast.Gt() if name == "min" else ast.Lt()
        return ast.IfExp(ast.Compare(bind_left, [comparison], [bind_right]), right, left)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        node.operand = self.visit(node.operand)
        return _build_call(".invert", node.operand) if isinstance(node.op, ast.Invert) else node

    def visit_Assign(self, node: ast.Assign) -> list[ast.stmt]:
        if not any(map(_contains_subscript, node.targets)):
            node.value = self.visit(node.value)
            return [node]
        statements = [_build_binding(".value", self.visit(node.value))]
        for target in node.targets:
            statements += self._assign_target(target, ".value")
        return [ast.copy_location(statement, node) for statement in statements]

    def visit_AugAssign(self, node: ast.AugAssign) -> list[ast.stmt]:
        operand = self.visit(node.value)
        if isinstance(node.target, ast.Subscript):
            element = ast.Subscript(ast.Name(".view"), ast.Name(".index"))
            statements = [
                *self._bind_element(node.target),
                _build_binding(".value", self._build_operation(element, node.op, operand)),
                _build_store(ast.Name(".value")),
            ]
        else:
            name = ast.unparse(node.target)
            statements = [
                _build_binding(name, self._build_operation(ast.Name(name), node.op, operand))
            ]
        return [ast.copy_location(statement, node) for statement in statements]

    def _build_operation(self, left: ast.expr, operator: ast.operator, right: ast.expr) -> ast.expr:
        if not isinstance(operator, ast.Div):
            return ast.BinOp(left, operator, right)
        (bind_left, left), (bind_right, right) = map(self._bind_temporary, (left, right))
        # The comparison is false, and only makes the operands evaluate from left to right.
        evaluate_left = ast.Compare(bind_left, [ast.Is()], [ast.Constant(None)])
        return ast.IfExp(
            ast.BoolOp(ast.Or(), [evaluate_left, bind_right]),
            ast.BinOp(left, operator, right),
            _build_call(".divide_by_zero", left, right),
        )

    def _bind_temporary(self, value: ast.expr) -> tuple[ast.expr, ast.expr]:
        """Return an expression that stores `value`, and one that reads it again."""
        name = next(self._temporary_names)
        return ast.NamedExpr(ast.Name(name, ast.Store()), value), ast.Name(name)

    def _assign_target(self, target: ast.expr, name: str) -> list[ast.stmt]:
        """Assign the variable `name` to `target`, from left to right as Python does."""
        if isinstance(target, ast.Subscript):
            return [*self._bind_element(target), _build_store(ast.Name(name))]
        if not isinstance(target, ast.Tuple):
            return [ast.Assign([target], ast.Name(name))]
        names = [next(self._temporary_names) for _ in target.elts]
        unpacking = ast.Tuple([ast.Name(part, ast.Store()) for part in names], ast.Store())
        statements: list[ast.stmt] = [ast.Assign([unpacking], ast.Name(name))]
        for element, part in zip(target.elts, names, strict=True):
            statements += self._assign_target(element, part)
        return statements

    def _bind_element(self, target: ast.Subscript) -> list[ast.stmt]:
        view, index = self._split_subscript(target)
        return [_build_binding(".view", view), _build_binding(".index", index)]

    def _split_subscript(self, node: ast.Subscript) -> tuple[ast.expr, ast.expr]:
        """Apply the leading scalar indices, and return that view with the remaining index."""
        view, index = self.visit(node.value), self.visit(node.slice)
        indices = list(index.elts) if isinstance(index, ast.Tuple) else [index]
        while len(indices) > 1 and not isinstance(indices[0], ast.Slice):
            view = ast.Subscript(view, indices.pop(0))
        return view, ast.Tuple(indices) if len(indices) > 1 else indices[0]


def _contains_subscript(target: ast.expr) -> bool:
    if isinstance(target, ast.Tuple):
        return any(map(_contains_subscript, target.elts))
    return isinstance(target, ast.Subscript)
