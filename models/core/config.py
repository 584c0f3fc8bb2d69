"""All that differs between the families of models, as data."""

import math
from dataclasses import MISSING, dataclass, fields, is_dataclass, replace
from itertools import cycle, islice
from operator import index
from typing import Any, ClassVar, Literal, Self

from headscope.models.assumptions import Activation, Windows
from headscope.models.core.scoring import Scoring
from headscope.models.errors import HeadscopeError, brief
from headscope.models.heads import Head, head_name

LLAMA_3_RAMP = 2048.0, 8192.0  # wavelengths

# A saved model has every field of its Config and Parameters by name, so renaming one needs a line.
SAVED_NAMES = {
    "n_layers": "layers",
    "n_heads": "heads",
    "n_kv_heads": "kv_heads",
    "d_model": "width",
    "d_head": "key_width",
    "d_value": "value_width",
    "d_mlp": "mlp_width",
    "n_ctx": "context",
    "embedding_scale": "token_scale",
    "d_rotary": "width",
    "factor": "slowdown",
    "token_embedding": "tokens",
    "position_embedding": "positions",
}


def saved_name(field: str) -> str:
    return SAVED_NAMES.get(field, field)


@dataclass(frozen=True)
class Rotary:
    """Positions given by turning pairs of query and key dimensions, in place of an embedding."""

    d_rotary: int  # how many of a head's dimensions turn
    base: float
    factor: float = 1.0  # every pair turns this many times slower...
    ramp: tuple[float, float] | None = None  # ...or, in Llama 3, by degrees between two wavelengths
    interleaved: bool = False  # a pair is two neighbours, not two halves


@dataclass(frozen=True)
class Config:
    """A model's architecture: its sizes, norms, activation, positions and windows."""

    n_layers: int
    n_heads: int
    n_kv_heads: int  # fewer than `n_heads` where heads share keys and values
    d_model: int
    d_head: int
    d_value: int
    d_mlp: int  # 0 for no MLP
    vocab_size: int
    n_ctx: int
    start_id: int | None
    tied: bool  # the token embedding is also the output matrix
    norm: Literal["layer", "rms", "none"] = "layer"
    epsilon: float = 1e-5
    activation: Activation = Activation.GELU_TANH
    gated: bool = False
    parallel: bool = False  # the MLP reads the block's input, not attention's output
    qk_norm: bool = False
    rotary: Rotary | None = None
    divisor: float | None = None  # of the scores; by default the square root of `d_head`
    windows: tuple[int | None, ...] = ()  # each layer's window, if any layer has one
    local_rotary: Rotary | None = None  # in the layers with a window, if they turn at other speeds
    embedding_scale: float = 1.0  # the token embedding is multiplied by it
    causal: bool = True  # only a hand-made head may see the future

    __pydantic_config__: ClassVar[Any] = {"alias_generator": saved_name, "strict": True}

    def as_saved(self) -> dict[str, Any]:
        """Returns the fields that are not at their defaults, as JSON values by their saved names.

        They are what is saved, and what names a model's measurements. So a new field with a
        default changes nothing for the models that do not use it.
        """
        return _changed_fields(self)

    def scoring(self, layer: int) -> Scoring:
        window = self.windows[layer] if self.windows else None
        return Scoring(self.divisor or math.sqrt(self.d_head), window, self.causal)

    def rotary_of(self, layer: int) -> Rotary | None:
        return (
            self.local_rotary if self.local_rotary and self.scoring(layer).window else self.rotary
        )

    def with_heads(self, count: int) -> Self:
        """Returns the config with its queries and keys shared among another number of heads."""
        width = self.n_heads * self.d_head // count
        rotary = self.rotary and replace(self.rotary, d_rotary=width)
        return replace(
            self,
            n_heads=count,
            n_kv_heads=count // self.heads_per_kv,
            d_head=width,
            d_value=width,
            rotary=rotary,
        )

    def with_rotary(self, numbers: tuple[float, ...]) -> Self:
        """Returns the config with this rotary base, and Llama 3's scaling by any second number."""
        assert self.rotary
        base, *factor = numbers
        slowdown, ramp = (factor[0], LLAMA_3_RAMP) if factor else (1.0, None)
        return replace(self, rotary=replace(self.rotary, base=base, factor=slowdown, ramp=ramp))

    def with_windows(self, windows: Windows) -> Self:
        """Returns the config with these windows. One that covers the whole context is dropped."""
        each = [x if 0 < x < self.n_ctx else None for x in islice(cycle(windows), self.n_layers)]
        return replace(self, windows=tuple(each) if any(each) else ())

    @property
    def window_sizes(self) -> Windows:
        """Each layer's window size as a user would give it, with 0 for none."""
        return tuple(size or 0 for size in self.windows) or (0,)

    @property
    def possible_head_counts(self) -> list[int]:
        """Every number of heads that its keys can be shared among. Rotary ones turn in pairs."""
        keys = self.n_kv_heads * self.d_head
        step = 2 if self.rotary else 1
        return [n * self.heads_per_kv for n in range(1, keys + 1) if keys % (n * step) == 0]

    @property
    def heads_per_kv(self) -> int:
        """How many heads share each key and value."""
        return self.n_heads // self.n_kv_heads

    @property
    def all_heads(self) -> list[Head]:
        return [(layer, head) for layer in range(self.n_layers) for head in range(self.n_heads)]

    @property
    def qkv_sizes(self) -> list[int]:
        return [
            self.n_heads * self.d_head,
            self.n_kv_heads * self.d_head,
            self.n_kv_heads * self.d_value,
        ]

    @property
    def float32_bytes(self) -> int:
        """The bytes that the matrices take in float32."""
        block = sum(self.qkv_sizes) + self.n_heads * self.d_value
        block += self.d_mlp * (3 if self.gated else 2)
        tables = self.vocab_size * (1 if self.tied else 2) + (0 if self.rotary else self.n_ctx)
        return 4 * self.d_model * (self.n_layers * block + tables)

    def check_head(self, head: Head) -> Head:
        try:
            layer, number = map(index, head)
        except (TypeError, ValueError):
            raise HeadscopeError(
                "{head} is not a head. Give a (layer, head) pair, such as (3, 2).", head=brief(head)
            ) from None
        if not (0 <= layer < self.n_layers and 0 <= number < self.n_heads):
            last = head_name((self.n_layers - 1, self.n_heads - 1))
            raise HeadscopeError(
                "This model has no head {head}. Choose one from 0.0 to {last}.",
                head=head_name(head),
                last=last,
            )
        return layer, number


def _changed_fields(settings: Any) -> dict[str, Any]:
    changed = {}
    for field in fields(settings):
        value = getattr(settings, field.name)
        if field.default is MISSING or value != field.default:
            changed[saved_name(field.name)] = (
                _changed_fields(value) if is_dataclass(value) else value
            )
    return changed
