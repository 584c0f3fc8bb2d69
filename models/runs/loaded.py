"""All of a model that a trace needs: the transformer, its tokenizer, its means and its rules."""

import timeit
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import NoReturn, Self

import torch

from headscope.models.assumptions import Assumption, Setting
from headscope.models.core.config import Config
from headscope.models.core.transformer import Transformer
from headscope.models.errors import HeadscopeError
from headscope.models.heads import Head, Masks, Mode
from headscope.models.limits import MAX_TOKENS
from headscope.models.rules.cache import Cache
from headscope.models.rules.fitting import fit_rules
from headscope.models.rules.means import measure_means
from headscope.models.rules.terms import Lexicon
from headscope.models.runs.masks import Masking
from headscope.models.tokenizers.base import Tokenizer, Tokens
from headscope.models.work import Once, Work


@dataclass(frozen=True)
class Dimensions:
    """What each dimension means. Only a hand-wired model can say."""

    residual: tuple[str, ...] = ()
    key: Mapping[Head, tuple[str, ...]] = field(default_factory=dict)
    value: tuple[str, ...] = ()


@dataclass(frozen=True)
class About:
    title: str
    trained: bool = True
    assumptions: tuple[Assumption, ...] = ()
    wants_start: bool = True  # if not, its makers say that it takes no start token
    dimensions: Dimensions = Dimensions()

    @property
    def assumed(self) -> list[str]:
        """A sentence for each thing that neither the files nor the user said."""
        return [each.sentence for each in self.assumptions if not each.given]

    def leaves_open(self, setting: Setting) -> bool:
        return any(each.setting is setting for each in self.assumptions)


class Unpicklable:
    """A model or a trace. Neither ever changes, so it serves as its own copy."""

    def __reduce__(self) -> NoReturn:
        raise HeadscopeError(
            "A model or a trace cannot be pickled. Call load() and run() in the other process, or "
            "keep the arrays that a trace gives."
        )

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self


class LoadedModel(Unpicklable):
    def __init__(self, transformer: Transformer, tokenizer: Tokenizer, about: About) -> None:
        self.transformer = transformer
        self.tokenizer = tokenizer
        self.about = about
        self.config: Config = transformer.config
        self.max_tokens = min(self.config.context, MAX_TOKENS)
        self.lexicon = Lexicon(tokenizer)
        cache = Cache(transformer, tokenizer)
        self.means = Once(partial(measure_means, transformer, cache))
        self.rules = Once(partial(fit_rules, transformer, self.lexicon, cache))

    def __repr__(self) -> str:
        return f"<{self.about.title}: {self.config.layers} layers of {self.config.heads} heads>"

    def tokenize(self, text: str, start_token: bool) -> Tokens:
        """The tokens that fit in the context, and the count of those that do not."""
        start_id = self.config.start_id if start_token else None
        tokens = self.tokenizer.tokenize(text, start_id, self.max_tokens)
        self.check_known(tokens.ids)
        return tokens

    def check_known(self, ids: Sequence[int]) -> None:
        if ids and max(ids) >= self.config.vocabulary:
            raise HeadscopeError(
                f"{self.tokenizer.label(max(ids))} was added to the tokenizer, and "
                f"{self.about.title} has no embedding for it. Take it out of the text."
            )

    def check_fits(self, tokens: Tokens) -> None:
        if tokens.left_out:
            raise HeadscopeError(
                f"The text has {len(tokens) + tokens.left_out:,} tokens, and {self.about.title} "
                f"takes {self.max_tokens:,}. Shorten it by {tokens.left_out:,}."
            )

    def masking(self, tokens: Tokens, masks: Masks) -> Work[Masking]:
        """Gather what the masks need."""
        means, rules, described = None, {}, None
        if Mode.MEAN in masks.values():
            means = (yield from self.means.work()).heads
        if Mode.RULE in masks.values():
            rules = yield from self.rules.work()
            described = self.lexicon.describe(tokens.ids)
        return Masking(self.config, dict(masks), means, rules, described)

    def pass_seconds(self, count: int) -> float:
        """About how long a pass over so many tokens takes, as one of a large batch."""
        attention = count / (6 * self.config.width)  # its cost, as a share of the matrices'
        return self.config.layers * count * (1 + attention) * self._seconds_per_token

    @cached_property
    def _seconds_per_token(self) -> float:
        """What one block takes for each token of a large batch, on this machine."""
        x = torch.ones(8, 16, self.config.width, device=self.transformer.device)
        block = self.transformer.block
        return min(timeit.repeat(lambda: block(0, x).output.cpu(), number=1, repeat=3)) / (8 * 16)
