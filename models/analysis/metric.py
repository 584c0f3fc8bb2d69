"""The number that effects are measured in: the target's logit, minus the rival's or the mean."""

from __future__ import annotations

import math
from dataclasses import dataclass
from numbers import Integral
from typing import TypeAlias

from torch import Tensor

from headscope.models.errors import HeadscopeError, brief, warn
from headscope.models.runs.loaded import LoadedModel
from headscope.models.runs.trace import Trace, check_trace

Token: TypeAlias = int | str

FAR_LIKELIER = math.log(100)  # logits
UNKNOWN = {"[UNK]", "<unk>"}  # what a vocabulary puts for any word that it lacks


def token_id(model: LoadedModel, token: Token) -> int:
    if isinstance(token, str):
        ids = model.tokenizer.following(token)
        model.check_known(ids)
        if len(ids) == 1 and model.tokenizer.label(ids[0]).strip("·") in UNKNOWN - {token.strip()}:
            raise HeadscopeError(f"{brief(token)} is not in the vocabulary of {model.about.title}.")
        if len(ids) == 1 and not model.tokenizer.dropped(token):
            return ids[0]
        labels = tuple(map(model.tokenizer.label, ids[:25]))
        raise HeadscopeError(
            f"{brief(token)} is {len(ids)} tokens, not one{': ' if ids else ''}{split_of(labels)}. "
            "Give one token; a word usually starts with a space."
        )
    if not isinstance(token, Integral) or not 0 <= token < model.config.vocabulary:
        raise HeadscopeError(
            f"{brief(token)} is not a token. Give a string, or an id from 0 to "
            f"{model.config.vocabulary - 1}."
        )
    return int(token)


def missing_space_sentence(trace: Trace, position: int, token: Token | None) -> str:
    """Returns a warning if a token would be far likelier with a space in front, or else ""."""
    if not isinstance(token, str) or token[:1].isspace():
        return ""
    model = trace.model
    spaced, own = model.tokenizer.following(f" {token}"), token_id(model, token)
    if len(spaced) != 1 or spaced[0] >= model.config.vocabulary:
        return ""
    if Metric(spaced[0], own, position, model).value(trace) < FAR_LIKELIER:
        return ""
    return (
        f"{brief(token)} is taken as written, with no space. {brief(' ' + token)} is over 100 "
        "times as likely there."
    )


def split_of(labels: tuple[str, ...], most: int = 24) -> str:
    return " | ".join(labels[:most]) + (" | …" if len(labels) > most else "")


@dataclass(frozen=True)
class Metric:
    """The target's logit at one position, minus the logit of `against` or else the mean logit.

    Logits are linear in the normalised stream, so the metric is one direction in it.
    """

    target: int
    against: int | None
    position: int
    model: LoadedModel

    @classmethod
    def of(cls, trace: Trace, target: Token, against: Token | None, position: int) -> Metric:
        check_trace(trace)
        model = trace.model
        rival = None if against is None else token_id(model, against)
        metric = cls(token_id(model, target), rival, trace.tokens.position(position), model)
        warn(*(missing_space_sentence(trace, metric.position, x) for x in (target, against)))
        return metric

    @property
    def direction(self) -> Tensor:
        """The [width] direction in the normalised stream along which the metric is read."""
        row = self.model.transformer.output_row
        return row(self.target) - row(self.against)

    def read(self, stream: Tensor) -> Tensor:
        """Returns the metric, [...], from vectors of [..., width] that leave the last layer."""
        read = self.model.transformer.final(stream) @ self.direction
        if (bias := self.model.transformer.parameters.unembedding.bias) is None:
            return read
        return (
            read + bias[self.target] - (bias.mean() if self.against is None else bias[self.against])
        )

    def value(self, trace: Trace) -> float:
        return float(self.read(trace.last_stream(self.position)))
