"""Heads and the links between them, and how people write them."""

import re
from enum import StrEnum
from typing import NamedTuple, TypeAlias

from headscope.models.errors import HeadscopeError, brief

Head: TypeAlias = tuple[int, int]
"""A layer and a head in it, both counted from zero."""

Node: TypeAlias = tuple[int, int, int]
"""A head at one token: (layer, head, position). A layer's MLP counts as one more head."""

Link: TypeAlias = tuple[int, int, int, int]
"""One token's attention to another: (layer, head, query, key)."""

StreamWriter: TypeAlias = Head | str
"""What writes into the residual stream: a head, "token", "position", "mlp 3" or "bias"."""


class Port(StrEnum):
    """Where a circuit's link ends: at a head's query, key or value, an MLP or the answer."""

    QUERY = "query"
    KEY = "key"
    VALUE = "value"
    MLP = "mlp"
    ANSWER = "answer"


class CircuitLink(NamedTuple):
    """A link from a node of a circuit to a later node or the answer, with its estimated effect."""

    sender: Node
    receiver: Node | None  # none for the answer
    port: Port
    effect: float


def head_name(head: Head) -> str:
    return f"{head[0]}.{head[1]}"


def mlp_name(layer: int) -> str:
    return f"mlp {layer}"


def parse_head(name: str) -> Head:
    match = re.fullmatch(r"([0-9]{1,6})\.([0-9]{1,6})", name.strip())
    if not match:
        raise HeadscopeError(
            "{name} is not a head. Write layer.head, such as 3.2.", name=brief(name)
        )
    return int(match[1]), int(match[2])
