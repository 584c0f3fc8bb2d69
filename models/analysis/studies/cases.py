"""A set of prompts, each with its answers and perhaps a second text, checked for one model."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeAlias

from headscope.language import Message
from headscope.models.analysis.metric import Metric, TokenSet, token_ids
from headscope.models.masks import Masks
from headscope.models.runs.loaded import LoadedModel
from headscope.models.runs.running import run_work
from headscope.models.runs.trace import Trace
from headscope.models.tokenizers.base import Tokens, dropped_sentence, shared_length
from headscope.models.work import Progress, Work

Row: TypeAlias = tuple[str, str | None, TokenSet, TokenSet | None]
"""One pair to study: a text, any other text, the target, and what it is compared with."""

MOST_PLACES = 24  # tokens from the end that a sweep by token reports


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
        rival = () if against is None else token_ids(model, against)
        return cls(a, b, Metric(token_ids(model, target), rival, a.position(-1), model))


def dropped_from(cases: Iterable[Case]) -> str:
    """Returns a sentence naming the pairs' characters that the vocabulary lacks, or ""."""
    return dropped_sentence(
        "".join(x.dropped for case in cases for x in case[:2] if x), Message("the pairs")
    )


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

    def progress(self, number: int, doing: Message) -> Progress:
        return Progress(
            doing.filled(number=number + 1, count=len(self.cases)), number / len(self.cases)
        )

    @cached_property
    def places(self) -> tuple[str, ...]:
        """Names the last tokens, with the texts lined up at their ends.

        A place has its token's label if every text has that token there.
        """
        texts = [case.a for case in self.cases]
        names = []
        longest = max((len(each) - each.has_start for each in texts), default=1)
        for back in reversed(range(min(max(longest, 1), MOST_PLACES))):
            labels = {each.labels[-1 - back] if back < len(each) else "" for each in texts}
            names.append(
                labels.pop()
                if len(labels) == 1
                else Message("{count} back", count=back)
                if back
                else Message("last")
            )
        return tuple(names)

    def own_part(self, tokens: Tokens) -> range:
        """Returns a text's tokens between the start and the end that all the texts share."""
        start, end = self.shared
        return range(max(start, tokens.has_start), len(tokens) - max(end, 1))

    @cached_property
    def shared(self) -> tuple[int, int]:
        """How many tokens all the texts begin with, and how many they all end with."""
        first = self.cases[0].a.ids
        texts = [case.a.ids for case in self.cases]
        start = min(shared_length(first, each) for each in texts)
        return start, min(shared_length(first[::-1], each[::-1]) for each in texts)
