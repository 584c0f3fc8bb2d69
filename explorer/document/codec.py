"""From frozen dataclasses to JSON values and back, as their annotations say.

A field may be a bool, a str, an int (from 0), a StrEnum, a tuple or another dataclass, and may be
optional. A `Spelling` in `Annotated` gives one a form of its own.
"""

from collections.abc import Callable, Mapping
from dataclasses import MISSING, fields, is_dataclass
from enum import StrEnum
from functools import cache, partial
from types import NoneType, UnionType
from typing import (
    Annotated,
    Any,
    NamedTuple,
    TypeAlias,
    Union,
    get_args,
    get_origin,
    get_type_hints,
)

from headscope.models.errors import HeadscopeError, brief
from headscope.models.limits import check_text


class UnknownError(HeadscopeError):
    """A field or a choice that this release does not have."""


class Spelling(NamedTuple):
    read: Callable[[Any], Any]
    write: Callable[[Any], Any]


def whole(least: int, value: Any) -> Any:
    fits = type(value) is int and least <= value < 2**31
    return _expect(value, fits, f"a number from {least} up")


Count: TypeAlias = Annotated[int, Spelling(partial(whole, 1), int)]


@cache
def hints(kind: type) -> dict[str, Any]:
    return get_type_hints(kind, include_extras=True)


def write(hint: Any, value: Any) -> Any:
    origin, inner = get_origin(hint), get_args(hint)
    if value is None:
        return None
    if origin is Annotated:
        return inner[1].write(value)
    if origin in (Union, UnionType):
        return write(_present(inner), value)
    if origin is tuple:
        return list(map(write, _of_items(inner, len(value)), value))
    if is_dataclass(value):
        return {name: write(each, getattr(value, name)) for name, each in hints(hint).items()}
    return value


def read(hint: Any, value: Any) -> Any:
    origin, inner = get_origin(hint), get_args(hint)
    if origin is Annotated:
        return inner[1].read(value)
    if origin in (Union, UnionType):
        return None if value is None else read(_present(inner), value)
    if origin is tuple:
        kinds = _of_items(inner, len(_expect(value, isinstance(value, list), "a list")))
        _expect(value, len(value) == len(kinds), f"a list of {len(kinds)}")
        return tuple(map(read, kinds, value))
    if hint is bool:
        return _expect(value, isinstance(value, bool), "true or false")
    if hint is int:
        return whole(0, value)
    if hint is str:
        check_text(_expect(value, isinstance(value, str), "text in quotes"))
        return value
    if issubclass(hint, StrEnum):
        if read(str, value) not in tuple(hint):
            raise UnknownError(f"{brief(value)} is not one of {', '.join(hint)}.")
        return hint(value)
    values = read_fields(hints(hint), value)
    for field in fields(hint):
        required = field.default is MISSING and field.default_factory is MISSING
        _expect(value, field.name in values or not required, f"an object with {field.name}")
    return hint(**values)


def read_fields(known: Mapping[str, Any], value: object) -> dict[str, Any]:
    values = {}
    for name, each in items(value):
        if name not in known:
            raise UnknownError(f"there is no field {brief(name)}.")
        try:
            values[name] = read(known[name], each)
        except HeadscopeError as error:
            raise type(error)(f"in {name}, {error}") from None
    return values


def items(value: object) -> Any:
    return _expect(value, isinstance(value, dict), "an object in braces").items()


def _expect(value: object, fits: bool, wanted: str) -> Any:
    if not fits:
        raise HeadscopeError(f"{brief(value)} should be {wanted}.")
    return value


def _present(options: tuple[Any, ...]) -> Any:
    return next(option for option in options if option is not NoneType)


def _of_items(inner: tuple[Any, ...], count: int) -> tuple[Any, ...]:
    return inner[:1] * count if inner[-1] is ... else inner
