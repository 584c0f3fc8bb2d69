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

from headscope.language import Message, sentences
from headscope.models.core.readout import Ids as Ids
from headscope.models.errors import HeadscopeError, brief, is_integer, warn
from headscope.models.runs.loaded import LoadedModel
from headscope.models.runs.trace import Trace, check_trace
from headscope.models.tokenizers.labels import set_label

Token: TypeAlias = int | str
TokenSet: TypeAlias = Token | Iterable[Token]

FAR_LIKELIER = math.log(100)  # logits
UNKNOWN = {"[UNK]", "<unk>"}  # what a vocabulary puts for any word that it lacks


def token_id(model: LoadedModel, token: Token) -> int:
    if isinstance(token, str):
        ids = model.tokenizer.following(token)
        model.check_known(ids)
        if len(ids) == 1 and model.tokenizer.label(ids[0]).strip("·") in UNKNOWN - {token.strip()}:
            raise HeadscopeError(
                "{token} is not in the vocabulary of {model}.",
                token=brief(token),
                model=model.about.title,
            )
        if len(ids) == 1 and not model.tokenizer.dropped(token):
            return ids[0]
        labels = tuple(map(model.tokenizer.label, ids[:25]))
        text = brief(token)
        count = len(ids)
        parts = split_of(labels)
        raise HeadscopeError(
            sentences(
                Message(
                    "{text} is {count} tokens, not one: {parts}.",
                    text=text,
                    count=count,
                    parts=parts,
                )
                if ids
                else Message("{text} is 0 tokens, not one.", text=text),
                Message("Give one token; a word usually starts with a space."),
                Message("In a typed list, put a space after each comma.") if "," in token else "",
            )
        )
    if not is_integer(token) or not 0 <= token < model.config.vocab_size:
        raise HeadscopeError(
            "{token} is not a token. Give a string, or an id from 0 to {last}.",
            token=brief(token),
            last=model.config.vocab_size - 1,
        )
    return int(token)


def token_ids(model: LoadedModel, tokens: TokenSet) -> Ids:
    """Returns the id of a token, or those of a set's members, each once."""
    is_one = isinstance(tokens, str | bytes | Mapping) or getattr(tokens, "ndim", None) == 0
    if is_one or not isinstance(tokens, Iterable):
        return (token_id(model, cast("Token", tokens)),)
    each = islice(getattr(tokens, "tolist", lambda: tokens)(), 2 * model.config.vocab_size)
    if not (ids := tuple(dict.fromkeys(token_id(model, token) for token in each))):
        raise HeadscopeError("That set of answers is empty. Give at least one token.")
    return ids


def missing_space_sentence(trace: Trace, position: int, token: TokenSet | None) -> str:
    """Returns a warning if a token would be far likelier with a space in front, or else ""."""
    if not isinstance(token, str) or token[:1].isspace():
        return ""
    model = trace.model
    spaced = model.tokenizer.following(f" {token}")
    own = token_id(model, token)
    if len(spaced) != 1 or spaced[0] >= model.config.vocab_size:
        return ""
    if Metric((spaced[0],), (own,), position, model).value(trace) < FAR_LIKELIER:
        return ""
    return Message(
        "{token} is taken as written, with no space. {spaced} is over 100 times as likely there.",
        token=brief(token),
        spaced=brief(" " + token),
    )


def split_of(labels: tuple[str, ...], most: int = 24) -> str:
    return " | ".join(labels[:most]) + (" | …" if len(labels) > most else "")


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
        warn(*(missing_space_sentence(trace, metric.position, x) for x in (target, against)))
        warn(metric.overlap * (len(metric.target + metric.against) > 2))
        return metric

    @property
    def overlap(self) -> str:
        """A sentence on the tokens that are on both sides, or "" if there are none."""
        shared = sorted(set(self.target) & set(self.against))
        if shared and len(self.target + self.against) == 2:
            return Message("The answer and its rival are the same token. Change one of them.")
        both = set_label([*map(self.model.tokenizer.label, shared)])
        return both and Message(
            "The answer and its rival both have “{both}”. Take it out of one.", both=both
        )

    def direction(self, resid: Tensor) -> Tensor:
        """Returns [..., d_model]: the direction after the final norm in which the metric grows.

        For a set of tokens it holds only near this `resid`.
        """
        return self.model.readout.direction(resid, self.target, self.against)

    def read(self, resid: Tensor) -> Tensor:
        """Returns the metric, [...], from vectors of [..., d_model] that leave the last layer."""
        return self.model.readout.logit_diff(resid, self.target, self.against)

    def value(self, trace: Trace) -> float:
        """Returns the metric in a run, which may be another model's."""
        return float(replace(self, model=trace.model).read(trace.final_resid(self.position)))
