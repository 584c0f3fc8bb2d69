"""The passages where a head matters most: shipped, cached, or measured when asked for."""

from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

from headscope.language import Message
from headscope.models.analysis.one_head.corpus import checked_texts
from headscope.models.analysis.passages.ablation import measure_passages
from headscope.models.analysis.passages.candidates import Candidate, Candidates, find_candidates
from headscope.models.analysis.passages.passage import Passage
from headscope.models.core.torch_defaults import default_torch_settings
from headscope.models.heads import Head
from headscope.models.limits import check_example_count
from headscope.models.rules.cache import checksum
from headscope.models.runs.loaded import LoadedModel
from headscope.models.runs.model import Model, check_model
from headscope.models.work import Progress, Work, finish, with_fixed_progress

Rows: TypeAlias = list[list[Any]]
"""One head's passages as they are cached: text, query, key, target, chance and without."""

ALL_HEADS = "passages-1"  # the name of the measurement
TOKENS_PER_CANDIDATE = 70  # about how many its runs take, cut and uncut


class PassagesByHead:
    """The passages of some heads, in the model's own writing. Each is tokenized when first read."""

    def __init__(self, model: LoadedModel, rows: Sequence[Rows]) -> None:
        self._model = model
        self._rows = dict(zip(model.config.all_heads, rows, strict=False))
        self._passages: dict[Head, list[Passage]] = {}

    @property
    def heads(self) -> list[Head]:
        return list(self._rows)

    def of(self, head: Head) -> list[Passage] | None:
        """Returns a head's passages, or None if it has not been measured."""
        if head in self._rows and head not in self._passages:
            self._passages[head] = _from_rows(self._model, self._rows[head])
        return self._passages.get(head)


@default_torch_settings()
def where_it_matters(
    model: Model, head: Head, count: int = 3, *, texts: Iterable[str] | None = None
) -> list[Passage]:
    """Returns up to `count` passages where the head moves a next token most, up or down.

    They are from the model's own writing, or else from `texts`.
    """
    check_model(model)
    head = model.config.check_head(head)
    check_example_count(count)
    corpus = None if texts is None else checked_texts(model, texts)
    passages = finish(stored_passages(model)).of(head) if corpus is None else None
    if passages is None:
        candidates = finish(find_candidates(model, corpus))
        passages = finish(head_passages(model, head, candidates.by_head[head]))
    return passages[:count]


def stored_passages(model: LoadedModel) -> Work[PassagesByHead]:
    """Returns every head's passages if they are shipped or cached, and else no head's."""
    rows = yield from model.cache.stored(ALL_HEADS)
    return PassagesByHead(model, rows or [])


def head_passages(
    model: LoadedModel, head: Head, candidates: tuple[Candidate, ...]
) -> Work[list[Passage]]:
    return _from_rows(model, (yield from _head_rows(model, head, candidates)))


def all_passages(model: LoadedModel, candidates: Candidates) -> Work[PassagesByHead]:
    """Measures every head. Partial results come a layer at a time."""
    config = model.config

    def measure() -> Work[list[Rows]]:
        rows: list[Rows] = []
        for head, own in candidates.by_head.items():
            progress = Progress(
                Message("Measuring where each head matters"), len(rows) / len(config.all_heads)
            )
            rows.append((yield from with_fixed_progress(_head_rows(model, head, own), progress)))
            if len(rows) % config.n_heads == 0:
                yield progress._replace(partial_result=PassagesByHead(model, rows))
        return rows

    n_tokens = TOKENS_PER_CANDIDATE * sum(map(len, candidates.by_head.values()))
    rows = yield from model.cache.cached(
        ALL_HEADS, measure, lambda: model.speed.corpus_seconds(n_tokens)
    )
    return PassagesByHead(model, rows)


def _head_rows(model: LoadedModel, head: Head, candidates: tuple[Candidate, ...]) -> Work[Rows]:
    def measure() -> Work[Rows]:
        passages = yield from measure_passages(model, head, candidates)
        return [
            [x.text, x.query, x.key, x.target, round(x.chance, 6), round(x.without, 6)]
            for x in passages
        ]

    digest = checksum([head, candidates])[:16]
    rows: Rows = yield from model.cache.cached(f"head-passages-1-{digest}", measure)
    return rows


def _from_rows(model: LoadedModel, rows: Rows) -> list[Passage]:
    label = model.tokenizer.label
    return [
        Passage(model.tokenize(text, None), query, key, target, label(target), chance, without)
        for text, query, key, target, chance, without in rows
    ]
