"""Reads a config.json. A wrong type or an unknown choice raises an error that names the key."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from headscope.language import Message
from headscope.models.assumptions import Activation
from headscope.models.core.config import Rotary
from headscope.models.errors import HeadscopeError, UnsupportedError, brief, first_line

T = TypeVar("T")

MAX_SIZE = 2**31
MAX_LAYERS = 10_000  # lists are made with an entry for each, before any weights are checked

NATIVE_ACTIVATIONS = {activation.value: activation for activation in Activation}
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


def _unsupported(name: str, value: object) -> UnsupportedError:
    return UnsupportedError(
        "The model has {name} = {value}, which headscope does not implement.",
        name=name,
        value=brief(value),
    )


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

    def positive_int(self, name: str, default: int | None = None) -> int:
        value = self.get(name, default)
        limit = MAX_LAYERS if "layer" in name else MAX_SIZE
        if type(value) is not int or not 0 < value < limit:
            raise self.invalid_error(name, Message("a positive whole number of a sensible size"))
        return value

    def positive_float(self, name: str, default: float | None = None) -> float:
        value = self.get(name, default)
        if type(value) not in (int, float) or not 1e-30 < value < 1e30:
            raise self.invalid_error(name, Message("a positive number"))
        return float(value)

    def boolean(self, name: str, default: bool) -> bool:
        value = self.get(name, default)
        if not isinstance(value, bool):
            raise self.invalid_error(name, Message("true or false"))
        return value

    def choice(self, name: str, choices: Mapping[str, T], default: str | None = None) -> T:
        value = self.get(name, default)
        if not isinstance(value, str) or value not in choices:
            raise _unsupported(name, value)
        return choices[value]

    def section(self, name: str) -> "Settings":
        values = self.get(name, {})
        if not isinstance(values, dict):
            raise self.invalid_error(name, Message("a JSON object"))
        return Settings(values)

    def list_entries(self, name: str) -> "Settings | None":
        """Returns a list's entries as settings named "0", "1" and so on, or None if it is empty."""
        values = self.get(name, [])
        if not isinstance(values, list):
            raise self.invalid_error(name, Message("a list"))
        return Settings({str(n): value for n, value in enumerate(values)}) if values else None

    def choice_per_layer(
        self, name: str, choices: Mapping[str, T], n_layers: int, default: Sequence[object]
    ) -> tuple[T, ...]:
        """Reads a list that has one of the `choices` for each layer."""
        entries = self.get(name, default)
        if not isinstance(entries, list) or len(entries) != n_layers:
            raise self.invalid_error(name, Message("a list with one entry for each layer"))
        return tuple(Settings({name: entry}).choice(name, choices) for entry in entries)

    def require(self, **supported: object) -> None:
        """Refuses settings that change the maths, unless they have the one value we implement."""
        for name, value in supported.items():
            if self.get(name, value) != value:
                raise _unsupported(name, self.get(name))

    def quotient(self, total: str, parts: str) -> int:
        """Returns one setting divided by another, which must leave no remainder."""
        if self.positive_int(total) % self.positive_int(parts):
            raise self.invalid_error(
                parts, Message("a divisor of {total} ({value})", total=total, value=self.get(total))
            )
        return self.positive_int(total) // self.positive_int(parts)

    def start_id(self, default: int | None) -> int | None:
        """Returns the BOS token's id, or else the EOS's. None if that is not in the vocabulary."""
        fallback = None if self.has("bos_token_id") else default
        value = self.get("bos_token_id", self.get("eos_token_id", fallback))
        if isinstance(value, list) and value:
            value = value[0]
        if value is None:
            return None
        if type(value) is not int:
            raise self.invalid_error(
                "bos_token_id", Message("the id of a token to start a text with")
            )
        return value if 0 <= value < self.positive_int("vocab_size", MAX_SIZE - 1) else None

    def rotary(self, d_head: int, base: float, default_fraction: float | None = None) -> Rotary:
        """Reads the rotary settings, from rope_parameters or from older configs' separate keys.

        `default_fraction` is given for a family that can rotate only part of a head's dimensions.
        """
        name = "rope_scaling" if self.get("rope_scaling") else "rope_parameters"
        nested = self.get(name, {})
        if not isinstance(nested, dict):
            raise self.invalid_error(name, Message("a JSON object"))
        rope = Settings(self._values | {"rope_type": nested.get("type")} | nested)
        rope.require(rope_interleaved=False)
        if default_fraction is None:
            rope.require(partial_rotary_factor=1)
        d_rotary = int(d_head * rope.positive_float("partial_rotary_factor", default_fraction or 1))
        if d_rotary % 2 or not 0 < d_rotary <= d_head:
            raise HeadscopeError(
                "The config would rotate {width} of a head's {key_width} dimensions, but they "
                "turn in pairs. Correct its head size, partial_rotary_factor or rotary_pct.",
                width=d_rotary,
                key_width=d_head,
            )
        base = rope.positive_float("rope_theta", base)
        rope_types = {option: option for option in ("default", "linear", "llama3")}
        rope_type = rope.choice("rope_type", rope_types, "default")
        if rope_type == "default":
            return Rotary(d_rotary, base)
        if rope_type == "linear":
            return Rotary(d_rotary, base, rope.positive_float("factor"))
        original_n_ctx = rope.positive_int("original_max_position_embeddings")
        high = rope.positive_float("high_freq_factor")
        low = rope.positive_float("low_freq_factor")
        if high <= low:
            raise rope.invalid_error("high_freq_factor", Message("more than low_freq_factor"))
        ramp = (original_n_ctx / high, original_n_ctx / low)
        return Rotary(d_rotary, base, rope.positive_float("factor"), ramp)

    def invalid_error(self, name: str, expected: str) -> HeadscopeError:
        """Returns the error for a setting that is missing, or is not what is `expected`."""
        if name not in self._values:
            return HeadscopeError(
                "The model's config has no {name}. It must be {wanted}.", name=name, wanted=expected
            )
        return HeadscopeError(
            "The model's config has {name} = {value}. It must be {wanted}.",
            name=name,
            value=brief(self.get(name)),
            wanted=expected,
        )
