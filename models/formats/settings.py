"""A config.json, read with care: a wrong type or an unknown choice is refused by name."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from headscope.language import Message
from headscope.models.assumptions import Activation
from headscope.models.core.config import Rotary
from headscope.models.errors import HeadscopeError, brief, first_line

T = TypeVar("T")

LARGEST = 2**31
MOST_LAYERS = 10_000  # lists are made with an entry for each, before any weights are checked

NATIVE_ACTIVATIONS = {each.value: each for each in Activation}
ACTIVATIONS = {
    "gelu": Activation.GELU,
    "gelu_new": Activation.GELU_TANH,
    "gelu_fast": Activation.GELU_TANH,
    "gelu_pytorch_tanh": Activation.GELU_TANH,
    "relu": Activation.RELU,
    "silu": Activation.SILU,
    "swish": Activation.SILU,
}


def read_json(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > 20_000_000:
            raise ValueError(Message("it is far too large"))
        values = json.loads(path.read_bytes())
        if not isinstance(values, dict):
            raise ValueError(Message("it is not a JSON object"))
    except (OSError, ValueError, RecursionError) as error:
        raise HeadscopeError(
            "{path} cannot be read: {reason}. Save or download it again.",
            path=path,
            reason=first_line(error),
        ) from error
    return values


class Settings:
    """The values of a config.json, each checked for its type as it is read."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        self._values = {name: value for name, value in values.items() if value is not None}
        self._names = set(values)

    @property
    def values(self) -> dict[str, Any]:
        """Returns a copy of the values that are not null."""
        return dict(self._values)

    def has(self, name: str) -> bool:
        """Whether the config has this name at all, even if its value is null."""
        return name in self._names

    def get(self, name: str, default: object = None) -> Any:
        return self._values.get(name, default)

    def count(self, name: str, default: int | None = None) -> int:
        value = self.get(name, default)
        if type(value) is not int or not 0 < value < (MOST_LAYERS if "layer" in name else LARGEST):
            raise self.wrong(name, Message("a positive whole number of a sensible size"))
        return value

    def number(self, name: str, default: float | None = None) -> float:
        value = self.get(name, default)
        if type(value) not in (int, float) or not 1e-30 < value < 1e30:
            raise self.wrong(name, Message("a positive number"))
        return float(value)

    def flag(self, name: str, default: bool) -> bool:
        value = self.get(name, default)
        if not isinstance(value, bool):
            raise self.wrong(name, Message("true or false"))
        return value

    def choice(self, name: str, choices: Mapping[str, T], default: str | None = None) -> T:
        value = self.get(name, default)
        if not isinstance(value, str) or value not in choices:
            raise HeadscopeError(
                "The model has {name} = {value}, which headscope does not implement. Choose a "
                "model with one of: {names}.",
                name=name,
                value=brief(value),
                names=", ".join(choices),
            )
        return choices[value]

    def section(self, name: str) -> "Settings":
        if not isinstance(values := self.get(name, {}), dict):
            raise self.wrong(name, Message("a JSON object"))
        return Settings(values)

    def items(self, name: str) -> "Settings | None":
        """Returns a list's entries as settings named "0", "1" and so on, or None if it is empty."""
        if not isinstance(values := self.get(name, []), list):
            raise self.wrong(name, Message("a list"))
        return Settings({str(n): value for n, value in enumerate(values)}) if values else None

    def each_layer(
        self, name: str, choices: Mapping[str, T], layers: int, default: Sequence[object]
    ) -> tuple[T, ...]:
        kinds = self.get(name, default)
        if not isinstance(kinds, list) or len(kinds) != layers:
            raise self.wrong(name, Message("a list with one entry for each layer"))
        return tuple(Settings({name: kind}).choice(name, choices) for kind in kinds)

    def require(self, **only: object) -> None:
        """Refuse settings that change the maths, unless they have the one value we implement."""
        for name, value in only.items():
            if self.get(name, value) != value:
                raise HeadscopeError(
                    "The model has {name} = {value}, which headscope does not implement. "
                    "Choose a model without it.",
                    name=name,
                    value=brief(self.get(name)),
                )

    def divide(self, total: str, parts: str) -> int:
        if self.count(total) % self.count(parts):
            raise self.wrong(
                parts, Message("a divisor of {total} ({value})", total=total, value=self.get(total))
            )
        return self.count(total) // self.count(parts)

    def start_id(self, default: int | None) -> int | None:
        """Returns the BOS token's id, or else the EOS's. None if that is not in the vocabulary."""
        unsaid = None if self.has("bos_token_id") else default
        value = self.get("bos_token_id", self.get("eos_token_id", unsaid))
        value = value[0] if isinstance(value, list) and value else value
        if value is not None and type(value) is not int:
            raise self.wrong("bos_token_id", Message("the id of a token to start a text with"))
        return (
            value
            if value is not None and 0 <= value < self.count("vocab_size", LARGEST - 1)
            else None
        )

    def rotary(self, key_width: int, base: float, share: float | None = None) -> Rotary:
        """Reads the rotary settings, from rope_parameters or from older configs' separate keys.

        `share` is how much of a head turns by default, in a family where it can be a part.
        """
        name = "rope_scaling" if self.get("rope_scaling") else "rope_parameters"
        if not isinstance(nested := self.get(name, {}), dict):
            raise self.wrong(name, Message("a JSON object"))
        rope = Settings(self._values | {"rope_type": nested.get("type")} | nested)
        rope.require(rope_interleaved=False)
        if share is None:
            rope.require(partial_rotary_factor=1)
        width = int(key_width * rope.number("partial_rotary_factor", share or 1))
        if width % 2 or not 0 < width <= key_width:
            raise HeadscopeError(
                "The config would rotate {width} of a head's {key_width} dimensions, but they "
                "turn in pairs. Correct its head size, partial_rotary_factor or rotary_pct.",
                width=width,
                key_width=key_width,
            )
        base = rope.number("rope_theta", base)
        kind = rope.choice("rope_type", {k: k for k in ("default", "linear", "llama3")}, "default")
        if kind == "default":
            return Rotary(width, base)
        if kind == "linear":
            return Rotary(width, base, rope.number("factor"))
        trained = rope.count("original_max_position_embeddings")
        high = rope.number("high_freq_factor")
        low = rope.number("low_freq_factor")
        if high <= low:
            raise rope.wrong("high_freq_factor", Message("more than low_freq_factor"))
        return Rotary(width, base, rope.number("factor"), (trained / high, trained / low))

    def wrong(self, name: str, wanted: str) -> HeadscopeError:
        if name not in self._values:
            return HeadscopeError(
                "The model's config has no {name}. It must be {wanted}.", name=name, wanted=wanted
            )
        return HeadscopeError(
            "The model's config has {name} = {value}. It must be {wanted}.",
            name=name,
            value=brief(self.get(name)),
            wanted=wanted,
        )
