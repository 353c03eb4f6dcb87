"""Nested values as pandas writes them into CSV: in Python's notation, with NumPy's arrays."""

import ast
import json
import re
from typing import Any


def as_json(text: str) -> str:
    """Raises `ValueError` for anything but plain data. Nothing is run."""
    # NumPy parts an array's items with a line break alone. Inside a string, one would be escaped.
    with_commas = re.sub(r"\}\s*\n\s*\{", "}, {", text)
    try:
        return json.dumps(_value(ast.parse(with_commas, mode="eval").body))
    except (SyntaxError, TypeError, MemoryError) as error:
        raise ValueError(text[:100]) from error


def _value(node: ast.expr | None) -> Any:
    match node:
        case ast.Dict(keys=keys, values=values):
            return {_value(key): _value(value) for key, value in zip(keys, values, strict=True)}
        case ast.List(elts=items) | ast.Tuple(elts=items):
            return [_value(item) for item in items]
        case ast.Call(args=[argument, *_]):  # Such as array([...], dtype=object) or np.float64(1.0).
            return _value(argument)
        case ast.Name(id="nan" | "NaT"):
            return None
        case ast.Constant() | ast.UnaryOp():
            return ast.literal_eval(node)
    raise ValueError("not plain data")
