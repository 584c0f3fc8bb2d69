"""All that differs between the families of models, as data."""

import math
from dataclasses import MISSING, dataclass, fields, is_dataclass, replace
from itertools import cycle, islice, product
from operator import index
from typing import Any, ClassVar, Literal, Self

from headscope.language import Message
from headscope.models.assumptions import Activation, Windows
from headscope.models.core.scoring import Scoring
from headscope.models.errors import HeadscopeError, brief
from headscope.models.heads import Head, head_name

LLAMA_3_RAMP = 2048.0, 8192.0  # the wavelengths between which its rotary scaling sets in

# A saved model has every field of its Config and Parameters by name. This maps each field that was
# renamed to the name that it is saved under.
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


class OpaqueError(HeadscopeError):
    """Raised for what needs the inside of a block, in a model that shows only its attention."""

    def __init__(self) -> None:
        super().__init__(
            Message(
                "This needs the inside of a block, and a model that is run by its own code shows "
                "only its attention."
            )
        )


@dataclass(frozen=True)
class Rotary:
    """Rotary position embeddings, which rotate pairs of query and key dimensions."""

    d_rotary: int  # how many of a head's dimensions are rotated
    base: float
    factor: float = 1.0  # every frequency is divided by it...
    ramp: tuple[float, float] | None = None  # ...or, in Llama 3, gradually between two wavelengths
    interleaved: bool = False  # a pair is two adjacent dimensions, not one from each half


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
    windows: tuple[int | None, ...] = ()  # each layer's sliding window, if any layer has one
    local_rotary: Rotary | None = None  # for layers with a window, if their frequencies differ
    embedding_scale: float = 1.0  # the token embedding is multiplied by it
    causal: bool = True  # only a hand-made head may see the future

    shows_blocks: ClassVar[bool] = True  # all their steps, and not only their attention
    __pydantic_config__: ClassVar[Any] = {"alias_generator": saved_name, "strict": True}

    def as_saved(self) -> dict[str, Any]:
        """Returns the fields that are not at their defaults, as JSON values by their saved names.

        They are also part of the cache key of a model's measurements. So a new field with a
        default changes nothing for the models that do not use it.
        """
        return _changed_fields(self)

    def scoring(self, layer: int) -> Scoring:
        window = self.windows[layer] if self.windows else None
        return Scoring(self.divisor or math.sqrt(self.d_head), window, self.causal)

    def rotary_of(self, layer: int) -> Rotary | None:
        if self.local_rotary and self.scoring(layer).window:
            return self.local_rotary
        return self.rotary

    def with_heads(self, n_heads: int) -> Self:
        """Returns the config with its queries and keys split among another number of heads."""
        d_head = self.n_heads * self.d_head // n_heads
        rotary = replace(self.rotary, d_rotary=d_head) if self.rotary else None
        return replace(
            self,
            n_heads=n_heads,
            n_kv_heads=n_heads // self.heads_per_kv,
            d_head=d_head,
            d_value=d_head,
            rotary=rotary,
        )

    def with_rotary(self, numbers: tuple[float, ...]) -> Self:
        """Returns the config with a rotary base and, if a factor follows it, Llama 3's scaling."""
        assert self.rotary
        if len(numbers) > 1:
            rotary = replace(self.rotary, base=numbers[0], factor=numbers[1], ramp=LLAMA_3_RAMP)
        else:
            rotary = replace(self.rotary, base=numbers[0], factor=1.0, ramp=None)
        return replace(self, rotary=rotary)

    def with_windows(self, windows: Windows) -> Self:
        """Returns the config with these windows. One that covers the whole context is dropped."""
        sizes = islice(cycle(windows), self.n_layers)
        per_layer = tuple(size if 0 < size < self.n_ctx else None for size in sizes)
        return replace(self, windows=per_layer if any(per_layer) else ())

    @property
    def window_sizes(self) -> Windows:
        """Each layer's window size as a user would give it, with 0 for none."""
        return tuple(size or 0 for size in self.windows) or (0,)

    @property
    def possible_head_counts(self) -> list[int]:
        """Every number of heads that the keys can be split among. Rotary needs an even d_head."""
        d_keys = self.n_kv_heads * self.d_head
        multiple = 2 if self.rotary else 1
        return [
            n_kv_heads * self.heads_per_kv
            for n_kv_heads in range(1, d_keys + 1)
            if d_keys % (n_kv_heads * multiple) == 0
        ]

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
        block_rows = sum(self.qkv_sizes) + self.n_heads * self.d_value
        block_rows += self.d_mlp * (3 if self.gated else 2)
        embedding_rows = self.vocab_size * (1 if self.tied else 2)
        if not self.rotary:
            embedding_rows += self.n_ctx
        return 4 * self.d_model * (self.n_layers * block_rows + embedding_rows)

    @property
    def remarks(self) -> list[str]:
        """Sentences on whatever sets this model apart from a usual one."""
        return []

    def check_shows_blocks(self) -> None:
        if not self.shows_blocks:
            raise OpaqueError

    def has_head(self, head: Head) -> bool:
        return 0 <= head[0] < self.n_layers and 0 <= head[1] < self.n_heads

    def nearest_head(self, head: Head) -> Head:
        """Returns a head if the model has it, and else one of the nearest layer that has any."""
        layers = sorted(range(self.n_layers), key=lambda layer: abs(layer - head[0]))
        return next(filter(self.has_head, product(layers, (head[1], 0))))

    def check_head(self, head: Head) -> Head:
        try:
            layer, head_index = map(index, head)
        except (TypeError, ValueError):
            raise HeadscopeError(
                "{head} is not a head. Give a (layer, head) pair, such as (3, 2).", head=brief(head)
            ) from None
        if not (0 <= layer < self.n_layers and 0 <= head_index < self.n_heads):
            last = head_name((self.n_layers - 1, self.n_heads - 1))
            raise HeadscopeError(
                "This model has no head {head}. Choose one from 0.0 to {last}.",
                head=head_name(head),
                last=last,
            )
        if not self.has_head((layer, head_index)):
            raise HeadscopeError(
                "No attention was found at {head}. The nearest head is {nearest}.",
                head=head_name((layer, head_index)),
                nearest=head_name(self.nearest_head((layer, head_index))),
            )
        return layer, head_index


def _changed_fields(settings: Any) -> dict[str, Any]:
    changed = {}
    for field in fields(settings):
        value = getattr(settings, field.name)
        if field.default is MISSING or value != field.default:
            changed[saved_name(field.name)] = (
                _changed_fields(value) if is_dataclass(value) else value
            )
    return changed
