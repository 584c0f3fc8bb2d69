"""A loaded model, and the runs that compute only what changed."""

import timeit
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial

import torch

from headscope.models.config import Config
from headscope.models.errors import HeadscopeError, check_type
from headscope.models.heads import Head, Masks, Mode, parse_mode
from headscope.models.layer import Layer, paginate, shared_length
from headscope.models.limits import MAX_TOKENS
from headscope.models.masks import LayerMasks, Masking
from headscope.models.reference.cache import Cache
from headscope.models.reference.fitting import fit_rules
from headscope.models.reference.means import measure_means
from headscope.models.reference.rule import Rule
from headscope.models.reference.terms import Lexicon
from headscope.models.steps import Job, Progress, Steps, finish
from headscope.models.tokenizers.base import Tokenizer, Tokens
from headscope.models.trace import Trace
from headscope.models.transformer import Transformer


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
    heads_in_file: bool = True  # if not, the head count was assumed or given by the user
    dimensions: Dimensions = Dimensions()


class Model:
    def __init__(self, transformer: Transformer, tokenizer: Tokenizer, about: About) -> None:
        self.transformer = transformer
        self.tokenizer = tokenizer
        self.about = about
        self.config: Config = transformer.config
        self.max_tokens = min(self.config.context, MAX_TOKENS)
        self.lexicon = Lexicon(tokenizer)
        cache = Cache(transformer, tokenizer)
        self.means = Job(partial(measure_means, transformer, cache))
        self.rules = Job(partial(fit_rules, transformer, self.lexicon, cache))

    def __repr__(self) -> str:
        return f"<{self.about.title}: {self.config.layers} layers of {self.config.heads} heads>"

    def run(
        self,
        text: str,
        *,
        start_token: bool = True,
        masks: Mapping[Head, str] | None = None,
        reuse: Trace | None = None,
    ) -> Trace:
        """Run the model on `text`. `masks` maps a head to "zero", "mean" or "rule".

        `reuse` is any earlier trace. It changes the time taken, and the result only by rounding.
        """
        if not isinstance(masks, Mapping | None):
            raise HeadscopeError('masks must be a dict, such as {(3, 2): "zero"}.')
        if reuse is not None:
            check_type("reuse", reuse, Trace, "model.run()")
        checked = {self.config.check_head(h): parse_mode(m) for h, m in (masks or {}).items()}
        tokens = self.tokenize(text, start_token)
        self.check_fits(tokens)
        earlier = reuse.layers if reuse is not None and reuse.model is self else ()
        return finish(self.run_steps(tokens, checked, [earlier]))

    def run_steps(
        self,
        tokens: Tokens,
        masks: Masks,
        earlier: Sequence[Sequence[Layer]],
        finished: Callable[[Layer], object] = lambda _: None,
    ) -> Steps[Trace]:
        """Each layer keeps as many tokens as any earlier run, even a broken-off one, can give."""
        masking = yield from self.masking(tokens, masks)
        layers: list[Layer] = []
        for number in range(self.config.layers if tokens else 0):
            known = [run[number] for run in earlier if number < len(run)]
            layers.append(self._layer(tokens.ids, masking, layers, known))
            finished(layers[-1])
            yield Progress("Computing", len(layers) / self.config.layers)
        return Trace(self, tokens, masking, tuple(layers))

    def _layer(
        self, ids: tuple[int, ...], masking: Masking, below: list[Layer], known: list[Layer]
    ) -> Layer:
        number = len(below)
        masks = masking.up_to(number)
        usable = [(shared_length(ids, old.ids), old) for old in known if old.masks == masks]
        kept, source = max(usable, key=lambda pair: pair[0], default=(0, None))
        past = source.before(kept) if source else []
        if kept == len(ids):
            return Layer(number, ids, masks, tuple(past))
        if below:
            x = below[-1].read(lambda page: page.output, kept)  # [1, new, width]
        else:
            x = self.transformer.embed(torch.tensor([ids], device=self.transformer.device), kept)
        new = self.transformer.block(number, x, past, LayerMasks(masking, number))
        return Layer(number, ids, masks, paginate(past, new))

    def tokenize(self, text: str, start_token: bool) -> Tokens:
        """The tokens that fit in the context, and the count of those that do not."""
        start_id = self.config.start_id if start_token else None
        return self.tokenizer.tokenize(text, start_id, self.max_tokens)

    def check_fits(self, tokens: Tokens) -> None:
        if tokens.left_out:
            raise HeadscopeError(
                f"The text has {len(tokens) + tokens.left_out:,} tokens, and {self.about.title} "
                f"takes {self.max_tokens:,}. Shorten it by {tokens.left_out:,}."
            )

    def masking(self, tokens: Tokens, masks: Masks) -> Steps[Masking]:
        """Gather what the masks need."""
        means, rules, described = None, {}, None
        if Mode.MEAN in masks.values():
            means = yield from self.means.steps()
        if Mode.RULE in masks.values():
            rules = yield from self.rules.steps()
            described = self.lexicon.describe(tokens.ids)
        return Masking(dict(masks), means, rules, described)

    @cached_property
    def seconds_per_token(self) -> float:
        """What one block takes for each token of a large batch, on this machine."""
        x = torch.ones(8, 16, self.config.width, device=self.transformer.device)
        block = self.transformer.block
        return min(timeit.repeat(lambda: block(0, x).output.cpu(), number=1, repeat=3)) / (8 * 16)


def head_rules(model: Model) -> dict[Head, Rule]:
    """Every head's rule, the safest to replace first. Fitted on first use, and then cached."""
    check_type("model", model, Model, "load()")
    return dict(finish(model.rules.steps()))
