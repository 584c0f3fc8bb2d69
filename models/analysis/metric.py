"""The number that effects are measured in: the target's logit, minus the rival's or the mean.

Either side may be a set of tokens, whose logit is the log of the sum of their exponentials.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import islice
from typing import TypeAlias, cast

from torch import Tensor

from headscope.language import Message, join_sentences
from headscope.models.core.readout import Ids as Ids
from headscope.models.errors import HeadscopeError, brief, is_integer, warn
from headscope.models.runs.loaded import LoadedModel
from headscope.models.runs.trace import Trace, check_trace
from headscope.models.tokenizers.labels import set_label

Token: TypeAlias = int | str
TokenSet: TypeAlias = Token | Iterable[Token]

MISSING_SPACE_LOGIT_DIFF = math.log(100)  # from here on, an answer seems to lack its space
UNKNOWN_LABELS = {"[UNK]", "<unk>"}  # what a vocabulary puts for any word that it lacks
MAX_QUOTED_TOKENS = 24


def token_id(model: LoadedModel, token: Token) -> int:
    if isinstance(token, str):
        return _encode_one_token(model, token)
    if not is_integer(token) or not 0 <= token < model.config.vocab_size:
        raise HeadscopeError(
            "{token} is not a token. Give a string, or an id from 0 to {last}.",
            token=brief(token),
            last=model.config.vocab_size - 1,
        )
    return int(token)


def _encode_one_token(model: LoadedModel, text: str) -> int:
    """Returns the id of a text that is exactly one token. Any other text raises an error."""
    ids = model.tokenizer.encode_continuation(text)
    model.check_known(ids)
    if len(ids) == 1:
        label = model.tokenizer.label(ids[0]).strip("·")
        if label in UNKNOWN_LABELS and label != text.strip():
            raise HeadscopeError(
                "{token} is not in the vocabulary of {model}.",
                token=brief(text),
                model=model.metadata.title,
            )
        if not model.tokenizer.dropped_characters(text):
            return ids[0]
    if ids:
        labels = tuple(model.tokenizer.label(token) for token in ids[: MAX_QUOTED_TOKENS + 1])
        problem = Message(
            "{text} is {count} tokens, not one: {parts}.",
            text=brief(text),
            count=len(ids),
            parts=format_tokens(labels),
        )
    else:
        problem = Message("{text} is 0 tokens, not one.", text=brief(text))
    raise HeadscopeError(
        join_sentences(
            problem,
            Message("Give one token; a word usually starts with a space."),
            Message("In a typed list, put a space after each comma.") if "," in text else "",
        )
    )


def token_ids(model: LoadedModel, tokens: TokenSet) -> Ids:
    """Returns the id of a token, or those of a set's members, each once."""
    is_single = isinstance(tokens, str | bytes | Mapping) or getattr(tokens, "ndim", None) == 0
    if is_single or not isinstance(tokens, Iterable):
        return (token_id(model, cast("Token", tokens)),)
    members = tokens.tolist() if hasattr(tokens, "tolist") else tokens  # an array or a tensor
    members = islice(members, 2 * model.config.vocab_size)
    ids = tuple(dict.fromkeys(token_id(model, token) for token in members))
    if not ids:
        raise HeadscopeError("That set of answers is empty. Give at least one token.")
    return ids


def missing_space_sentence(trace: Trace, position: int, token: TokenSet | None) -> str:
    """Returns a warning if a token would be far likelier with a space in front, or else ""."""
    if not isinstance(token, str) or token[:1].isspace():
        return ""
    model = trace.model
    spaced_ids = model.tokenizer.encode_continuation(f" {token}")
    unspaced_id = token_id(model, token)
    if len(spaced_ids) != 1 or spaced_ids[0] >= model.config.vocab_size:
        return ""
    logit_diff = Metric((spaced_ids[0],), (unspaced_id,), position, model).value(trace)
    if logit_diff < MISSING_SPACE_LOGIT_DIFF:
        return ""
    return Message(
        "{token} is taken as written, with no space. {spaced} is over 100 times as likely there.",
        token=brief(token),
        spaced=brief(" " + token),
    )


def format_tokens(labels: tuple[str, ...], limit: int = MAX_QUOTED_TOKENS) -> str:
    """Joins token labels with bars, to show in a message how a text was split."""
    return " | ".join(labels[:limit]) + (" | …" if len(labels) > limit else "")


@dataclass(frozen=True)
class Metric:
    """The target's logit at one position, minus the logit of `against` or else the mean logit."""

    target: Ids
    against: Ids  # empty for the mean logit
    position: int
    model: LoadedModel

    @classmethod
    def of(cls, trace: Trace, target: TokenSet, against: TokenSet | None, position: int) -> Metric:
        check_trace(trace)
        model = trace.model
        rival = () if against is None else token_ids(model, against)
        metric = cls(token_ids(model, target), rival, trace.tokens.position(position), model)
        warn(*(missing_space_sentence(trace, metric.position, side) for side in (target, against)))
        if len(metric.target + metric.against) > 2:
            warn(metric.overlap)
        return metric

    @property
    def overlap(self) -> str:
        """A warning about the tokens that are on both sides, or "" if there are none."""
        shared = sorted(set(self.target) & set(self.against))
        if shared and len(self.target + self.against) == 2:
            return Message("The answer and its rival are the same token. Change one of them.")
        label = set_label([self.model.tokenizer.label(token) for token in shared])
        if not label:
            return ""
        return Message(
            "The answer and its rival both have “{both}”. Take it out of one.", both=label
        )

    def direction(self, residual: Tensor) -> Tensor:
        """Returns [..., d_model]: the direction after the final norm in which the metric grows.

        For a set of tokens it holds only near this `residual`.
        """
        return self.model.readout.direction(residual, self.target, self.against)

    def read_out(self, residual: Tensor) -> Tensor:
        """Returns the metric, [...], from the last layer's output of [..., d_model]."""
        return self.model.readout.logit_diff(residual, self.target, self.against)

    def value(self, trace: Trace) -> float:
        """Returns the metric in a run, which may be another model's."""
        return float(replace(self, model=trace.model).read_out(trace.final_resid(self.position)))
