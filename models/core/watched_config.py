"""What is known of a model that is run by its own code. Imports no torch."""

from dataclasses import dataclass
from typing import ClassVar

from headscope.language import Message, join_with_and
from headscope.models.core.config import Config
from headscope.models.core.scoring import Extra, Scoring
from headscope.models.heads import Head, head_name


@dataclass(frozen=True)
class WatchedConfig(Config):
    """Its sizes and how its layers score, all measured. It says nothing of norms or MLPs.

    Where the model has no head, it is given a blank one, which rests on the first token and has
    only zeros. So every table of heads is a rectangle, under the model's own layer numbers.
    """

    shows_blocks: ClassVar[bool] = False

    divisors: tuple[float, ...] = ()  # of each layer
    extras: tuple[tuple[Extra, ...], ...] = ()  # of each layer
    blank_heads: tuple[Head, ...] = ()
    is_padded: bool = False  # some heads are narrower than `d_head` or `d_value`
    changes_path: bool = False  # on texts longer than `n_ctx`, which then cannot be followed

    def scoring(self, layer: int) -> Scoring:
        window = self.windows[layer] if self.windows else None
        return Scoring(self.divisors[layer], window, extras=self.extras[layer])

    def has_head(self, head: Head) -> bool:
        return super().has_head(head) and head not in self.blank_heads

    @property
    def remarks(self) -> list[str]:
        remarks = [Message("This model is run by its own code.")]
        blank_layers = [layer for layer, head in self.blank_heads if head == 0]
        if blank_layers:
            layers = join_with_and([str(layer) for layer in blank_layers])
            remarks.append(
                Message("No attention was found in these layers: {layers}.", layers=layers)
            )
        if short := [head for head in self.blank_heads if head[0] not in blank_layers]:
            remarks.append(
                Message(
                    "Some layers have fewer heads: there is no {head}.", head=head_name(short[0])
                )
            )
        if self.is_padded:
            remarks.append(Message("Narrower heads' vectors are filled up with zeros."))
        if self.changes_path:
            remarks.append(
                Message(
                    "Beyond {count:,} tokens its code takes another path, so that is its limit.",
                    count=self.n_ctx,
                )
            )
        extras = dict.fromkeys(extra for layer in self.extras for extra in layer)
        return [*remarks, *(extra.sentence for extra in extras)]
