"""All of a model that a trace needs: the network, its tokenizer, its means and its rules."""

from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from operator import index
from typing import NamedTuple, NoReturn, Self, SupportsIndex, cast

from headscope.models.assumptions import Assumption, Setting
from headscope.models.core.config import Config, OpaqueError
from headscope.models.core.network import Network
from headscope.models.core.readout import Readout
from headscope.models.core.transformer import Transformer
from headscope.models.designs.design import Design
from headscope.models.errors import HeadscopeError, brief
from headscope.models.heads import Head
from headscope.models.limits import MAX_TOKENS, MAX_WATCHED_TOKENS
from headscope.models.masks import Masks, Mode
from headscope.models.rules.cache import MeasurementCache
from headscope.models.rules.fitting import fit_rules
from headscope.models.rules.lexicon import Lexicon
from headscope.models.rules.means import measure_means
from headscope.models.rules.order import order_heads_by_risk
from headscope.models.rules.speed import SpeedEstimate
from headscope.models.rules.traits import measure_traits
from headscope.models.runs.masking import Masking
from headscope.models.tokenizers.base import KeptToken, Tokenizer, Tokens
from headscope.models.tokenizers.chat import ChatText, chat_text
from headscope.models.tokenizers.kept_tokens import tokens_from_ids
from headscope.models.work import ResumableWork, Work


@dataclass(frozen=True)
class DimensionNames:
    """The names of a model's dimensions. Only a hand-wired model has any."""

    residual: tuple[str, ...] = ()
    key: Mapping[Head, tuple[str, ...]] = field(default_factory=dict)
    value: tuple[str, ...] = ()


class Wiring(NamedTuple):
    """Sentences on what a hand-wired head does, and how."""

    does: str
    how: str


@dataclass(frozen=True)
class ModelMetadata:
    """Facts about a model beside its weights: its title, its assumptions and its end tokens."""

    title: str
    trained: bool = True
    assumptions: tuple[Assumption, ...] = ()
    needs_start_token: bool = True  # if not, its makers say that it takes no start token
    eos_ids: tuple[int, ...] = ()  # generation stops at these
    fingerprint: str = ""  # of its weights, unless it is hand-wired
    revision: str = ""  # the commit of its files, if they are from the hub
    built_as: str = ""  # the source that loads it, if it is the toy
    designs: tuple[Design, ...] = ()  # of each head, if it is hand-wired
    remark: str = ""  # describes an assumption that no setting can change
    dimensions: DimensionNames = DimensionNames()
    wiring: Mapping[Head, Wiring] = field(default_factory=dict)  # of the toy

    @property
    def assumed(self) -> list[str]:
        """A sentence for each thing that neither the files nor the user specified."""
        sentences = [assumption.sentence for assumption in self.assumptions if not assumption.given]
        if self.remark:
            sentences.append(self.remark)
        return sentences

    def leaves_open(self, setting: Setting) -> bool:
        """Whether the model's files do not specify a setting, so that the user may change it."""
        return any(assumption.setting is setting for assumption in self.assumptions)


class Unpicklable:
    """The base of models and traces. They refuse pickling, and never change, so need no copies."""

    def __reduce__(self) -> NoReturn:
        raise HeadscopeError(
            "A model or a trace cannot be pickled. Call load() and run() in the other "
            "process, or keep the arrays that a trace gives."
        )

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self


class LoadedModel(Unpicklable):
    """A network with its tokenizer, and its means, traits and rules, measured on demand."""

    def __init__(
        self,
        network: Network,
        tokenizer: Tokenizer,
        metadata: ModelMetadata,
        findings: Callable[[], Mapping[Head, str]] = dict,
    ) -> None:
        """Sets up a model. `findings` gives a sentence for each head whose job a test has shown."""
        self.network = network
        self.tokenizer = tokenizer
        self.metadata = metadata
        self.config: Config = network.config
        self.max_tokens = min(
            self.config.n_ctx, MAX_TOKENS if network.can_resume else MAX_WATCHED_TOKENS
        )
        self.readout = Readout(network)
        self.lexicon = Lexicon(network, tokenizer)
        self.cache = MeasurementCache(network, tokenizer)
        self.speed = SpeedEstimate(network)
        self.means = ResumableWork(partial(measure_means, network, self.cache))
        self.traits = ResumableWork(partial(measure_traits, network, self.cache, self.speed))
        self.rules = ResumableWork(
            partial(fit_rules, network, self.lexicon, self.cache, self.speed, findings)
        )
        self.rule_order = ResumableWork(  # the heads, in order of how safely a rule replaces them
            partial(order_heads_by_risk, network, self.lexicon, self.cache, self.rules, self.speed)
        )

    def __repr__(self) -> str:
        return (
            f"<{self.metadata.title}: {self.config.n_layers} layers of {self.config.n_heads} heads>"
        )

    @property
    def transformer(self) -> Transformer:
        """The network with all that is inside its blocks. Whatever needs that is refused here."""
        if not isinstance(self.network, Transformer):
            raise OpaqueError
        return self.network

    def tokenize(
        self, text: str, start_token: bool | None, kept: Sequence[KeptToken] = ()
    ) -> Tokens:
        """Splits a text into the tokens that fit in the context, and counts those that do not.

        With `start_token` None, the model's makers decide, or for a chat its template.
        """
        if start_token is None:
            start_token = self.metadata.needs_start_token and not isinstance(text, ChatText)
        start_id = self.config.start_id if start_token else None
        in_vocab = [token for token in kept if max(token.ids, default=0) < self.config.vocab_size]
        tokens = self.tokenizer.tokenize(text, start_id, self.max_tokens, in_vocab)
        self.check_known(tokens.ids)
        return tokens

    def tokens_of(self, ids: Iterable[SupportsIndex]) -> Tokens:
        """Checks token ids from a caller, and returns them as a tokenized text."""
        try:
            if getattr(ids, "ndim", 0) == 2:
                rows = list(ids)
                if len(rows) == 1:  # a batch of one text
                    ids = cast("Iterable[SupportsIndex]", rows[0])
            if isinstance(ids, bytes | bytearray | Set | Mapping):
                raise TypeError
            token_ids = [index(token) for token in islice(ids, self.max_tokens + 1)]
        except TypeError:
            raise HeadscopeError(
                "The text must be a str or a list of token ids, not {ids}.", ids=brief(ids)
            ) from None
        if len(token_ids) > self.max_tokens:
            raise HeadscopeError(
                "{model} takes {max_tokens:,} tokens. Give fewer.",
                model=self.metadata.title,
                max_tokens=self.max_tokens,
            )
        if invalid := [token for token in token_ids if not 0 <= token < self.config.vocab_size]:
            last = self.config.vocab_size - 1
            raise HeadscopeError(
                "There is no token {stray}. Use ids from 0 to {last}.",
                stray=brief(invalid[0]),
                last=last,
            )
        return tokens_from_ids(self.tokenizer, token_ids, self.config.start_id)

    def chat(self, messages: Sequence[Mapping[str, str]], **options: object) -> Work[str]:
        if self.tokenizer.chat is None:
            raise HeadscopeError(
                "{model} has no chat template. Open an instruction-tuned model, such as "
                "smollm2-135m-instruct.",
                model=self.metadata.title,
            )
        return chat_text(self.tokenizer.chat, messages, options)

    def check_known(self, ids: Sequence[int]) -> None:
        if ids and max(ids) >= self.config.vocab_size:
            raise HeadscopeError(
                "{token} was added to the tokenizer, and {model} has no embedding for it. Take "
                "it out of the text.",
                token=self.tokenizer.label(max(ids)),
                model=self.metadata.title,
            )

    def check_fits(self, tokens: Tokens) -> None:
        if tokens.n_truncated:
            raise HeadscopeError(
                "The text has {count:,} tokens, and {model} takes {max_tokens:,}. Shorten it "
                "by {left_out:,}.",
                count=len(tokens) + tokens.n_truncated,
                model=self.metadata.title,
                max_tokens=self.max_tokens,
                left_out=tokens.n_truncated,
            )

    def check_causal(self) -> None:
        """Raises unless each token's activations depend only on itself and earlier tokens."""
        if not self.config.causal:
            raise HeadscopeError(
                "{model} sees the future, and this holds only where later tokens are hidden. "
                "Make the head with causal=True.",
                model=self.metadata.title,
            )

    def masking(self, tokens: Tokens, masks: Masks) -> Work[Masking]:
        """Builds the edit that applies the masks, first measuring any means or rules they need."""
        means = None
        rules = {}
        token_features = None
        if masks.uses(Mode.MEAN) or masks.uses(Mode.RULE):
            self.check_causal()
        if masks.uses(Mode.MEAN):
            means = yield from self.means.work()
        if masks.uses(Mode.RULE):
            rules = yield from self.rules.work()
            token_features = self.lexicon.describe(tokens.ids)[None]
        return Masking(self.config, masks, means, rules, token_features)
