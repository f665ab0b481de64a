"""A program's answers as JSON, which the host can read without trusting them."""

import base64
import json
from typing import Any

import numpy as np

_NUMBERS = "biuf"


def dumps(value: Any) -> bytes:
    return json.dumps(_tagged(value)).encode() + b"\n"


def loads(line: bytes) -> Any:
    return json.loads(line, object_hook=_untagged)


def _tagged(value: Any) -> Any:
    match value:
        case None | bool() | int() | float() | str():
            return value
        case np.generic() if value.dtype.kind in _NUMBERS:
            return value.item()
        case list() | range():
            return list(map(_tagged, value))
        case tuple():
            return {"tuple": _tagged(list(value))}
        case set() | frozenset():
            return {"set": _tagged(list(value))}
        case dict():
            return {"dict": [_tagged(list(pair)) for pair in value.items()]}
        case bytes():
            return {"bytes": base64.b64encode(value).decode()}
        case np.ndarray() if value.dtype.kind in _NUMBERS:
            return {"array": [value.dtype.str, value.shape, _tagged(value.tobytes())]}
    if hasattr(value, "to_dict"):
        return _tagged(value.to_dict())
    raise TypeError(
        f"the result holds a {type(value).__name__}; return numbers, strings, numeric arrays, and "
        "lists, tuples, sets or dicts of them"
    )


def _untagged(form: dict[str, Any]) -> Any:
    match form:
        case {"tuple": list(items)}:
            return tuple(items)
        case {"set": list(items)}:
            return set(items)
        case {"dict": list(pairs)}:
            return dict(pairs)
        case {"bytes": str(text)}:
            return base64.b64decode(text)
        case {"array": [str(kind), list(shape), bytes(data)]} if np.dtype(kind).kind in _NUMBERS:
            return np.frombuffer(data, kind).reshape(shape).copy()
    raise ValueError("not plain data")
