"""A set of prompts, each with its answers and perhaps a second text, checked for one model."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, TypeAlias

from headscope.language import Message
from headscope.models.analysis.answer_tokens import TokenSet
from headscope.models.analysis.metric import Metric
from headscope.models.analysis.positions import first_text_position
from headscope.models.masks import Masks
from headscope.models.runs.loaded import LoadedModel
from headscope.models.runs.running import run_work
from headscope.models.runs.trace import Trace
from headscope.models.tokenizers.base import Tokens, common_prefix_length, dropped_sentence
from headscope.models.work import Progress, Work

Row: TypeAlias = tuple[str, str | None, TokenSet, TokenSet | None]
"""One pair to study: a text, any other text, the target, and what it is compared with."""

MAX_POSITIONS = 24  # how many of the texts' last tokens a sweep by token reports


class Case(NamedTuple):
    """A text, any second text and their metric, tokenized and checked for one model."""

    a: Tokens
    b: Tokens | None
    metric: Metric

    @classmethod
    def of(cls, model: LoadedModel, row: Row, start_token: bool | None) -> "Case":
        text, other, target, against = row
        a = model.tokenize(text, start_token)
        b = None if other is None or other == "" else model.tokenize(other, start_token)
        for tokens in (a,) if b is None else (a, b):
            model.check_fits(tokens)
            tokens.position(-1)  # raises if it has no tokens
        metric = Metric.between(model, target, against, a.position(-1))
        if b:
            replace(metric, position=b.position(-1))  # raises if a long answer does not fit there
        return cls(a, b, metric)


def dropped_from(cases: Iterable[Case]) -> str:
    """Returns a sentence naming the pairs' characters that the vocabulary lacks, or ""."""
    dropped = "".join(tokens.dropped for case in cases for tokens in (case.a, case.b) if tokens)
    return dropped_sentence(dropped, Message("the pairs"))


@dataclass(frozen=True)
class Cases:
    """The pairs of a study, with the model and the masks that they are run with."""

    model: LoadedModel
    cases: tuple[Case, ...]
    masks: Masks
    other_model: LoadedModel | None = None  # if it is the one that reads B

    def traces(self, case: Case) -> Work[tuple[Trace, Trace | None]]:
        a = yield from run_work(self.model, case.a, self.masks)
        if case.b is None:
            return a, None
        b = yield from run_work(self.other_model or self.model, case.b, self.masks, [a.layers])
        return a, b

    def progress(self, index: int, template: Message) -> Progress:
        count = len(self.cases)
        return Progress(template.filled(number=index + 1, count=count), index / count)

    @cached_property
    def places(self) -> tuple[str, ...]:
        """Labels for the last positions, with the texts lined up at their ends.

        A position has its token's label if every text has that token there.
        """
        texts = [case.a for case in self.cases]
        names = []
        longest = max((len(tokens) - first_text_position(tokens) for tokens in texts), default=1)
        for distance in reversed(range(min(max(longest, 1), MAX_POSITIONS))):
            labels = {
                tokens.labels[-1 - distance] if distance < len(tokens) else "" for tokens in texts
            }
            if len(labels) == 1:
                names.append(labels.pop())
            elif distance > 0:
                names.append(Message("{count} back", count=distance))
            else:
                names.append(Message("last"))
        return tuple(names)

    def varying_positions(self, tokens: Tokens) -> range:
        """Returns a text's positions between the prefix and the suffix that all the texts share."""
        start = max(self._prefix_length, first_text_position(tokens))
        return range(start, len(tokens) - max(self._suffix_length, 1))

    @cached_property
    def _prefix_length(self) -> int:
        """How many tokens all the texts begin with."""
        first_ids = self.cases[0].a.ids
        return min(common_prefix_length(first_ids, case.a.ids) for case in self.cases)

    @cached_property
    def _suffix_length(self) -> int:
        """How many tokens all the texts end with."""
        first_ids = self.cases[0].a.ids
        return min(common_prefix_length(first_ids[::-1], case.a.ids[::-1]) for case in self.cases)
