"""The types of a saved file's fields that need more than pydantic's own reading."""

from collections.abc import Callable
from typing import Annotated, Any, TypeAlias

from pydantic import (
    AfterValidator,
    ConfigDict,
    Field,
    GetCoreSchemaHandler,
    GetPydanticSchema,
)
from pydantic_core import core_schema
from typing_extensions import TypedDict

from headscope.language import Message
from headscope.models.core.scoring import Memory
from headscope.models.errors import HeadscopeError
from headscope.models.heads import Head, head_name, parse_head
from headscope.models.tokenizers.base import Anchor, KeptToken

STRICT_CONFIG = ConfigDict(strict=True, extra="forbid")
MAX_INT = 2**31 - 1  # the most that Qt's controls take

Whole: TypeAlias = Annotated[int, Field(ge=0, le=MAX_INT)]
PositiveFloat: TypeAlias = Annotated[float, Field(ge=1e-6, le=1e12)]
Count: TypeAlias = Annotated[int, Field(ge=1, le=MAX_INT)]


class _SavedAnchor(TypedDict, total=False):
    """An Anchor as a saved file holds it."""

    character: Annotated[int, Field(ge=-1, le=MAX_INT)]
    piece: Whole


class _SavedMemory(TypedDict):
    """A Memory as a saved file holds it."""

    first: Whole
    last: Count


def _read_anchor(fields: _SavedAnchor) -> Anchor:
    return Anchor(fields.get("character", -1), fields.get("piece", 0))


def _read_head(name: str) -> Head:
    try:
        return parse_head(name)
    except HeadscopeError as error:
        raise ValueError(error) from None


def _check_kept_token(token: KeptToken) -> KeptToken:
    if not all(0 <= number <= MAX_INT for number in (token.start, token.stop, *token.ids)):
        raise ValueError(Message("its numbers must be from 0 up"))
    return token


def _saved_as(
    form: object, read: Callable[[Any], object], write: Callable[[Any], object]
) -> GetPydanticSchema:
    """Returns a schema for a value that the file holds as `form`, checked before it is read."""

    def schema(_: object, handler: GetCoreSchemaHandler) -> core_schema.CoreSchema:
        writer = core_schema.plain_serializer_function_ser_schema(write)
        checked = handler.generate_schema(form)
        return core_schema.no_info_after_validator_function(read, checked, serialization=writer)

    return GetPydanticSchema(schema)


NamedHead: TypeAlias = Annotated[Head, _saved_as(str, _read_head, head_name)]
Mark: TypeAlias = Annotated[Anchor, _saved_as(_SavedAnchor, _read_anchor, Anchor._asdict)]
"""A token that the user has marked, named by its Anchor in the text."""
SavedMemory: TypeAlias = Annotated[
    Memory, _saved_as(_SavedMemory, lambda fields: Memory(**fields), Memory._asdict)
]
KeptTokens: TypeAlias = tuple[Annotated[KeptToken, AfterValidator(_check_kept_token)], ...]
