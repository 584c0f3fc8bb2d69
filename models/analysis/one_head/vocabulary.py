"""The words of a model's own vocabulary that are worth trying, and which of them are alike.

It knows no language. Tokenizers number their tokens roughly by frequency, so low ids are common.
"""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from unicodedata import east_asian_width
from weakref import WeakKeyDictionary

import torch
from torch import Tensor
from torch.nn import functional

from headscope.language import Message
from headscope.models.analysis.one_head.swaps import MAX_BLOCK_TOKENS
from headscope.models.core.packed import fast_matmul
from headscope.models.runs.loaded import LoadedModel
from headscope.models.work import Progress, Work

MAX_EXHAUSTIVE = 200  # a vocabulary with no more tokens than this is tried whole
MAX_WORDS = 14_000  # the commonest that are searched, counted before fragments are taken out
MAX_PIECES = 4000  # the same for the other tokens: punctuation, and the later pieces of words
N_CLUSTERED = 5000  # the commonest words, from which the typical ones come
N_TYPICAL = 96
N_RANDOM = 48
KMEANS_STEPS = 5
N_LABELLED = 300  # words that the model is run on, to learn what a fragment's embedding is like
MAX_FRAGMENT_SCORE = 0.35
MIN_LENGTH = 1e-12
RIDGE = 1.0
ROWS_AT_ONCE = 2000
SPECIAL = re.compile(r"\s*(<.+>|\[.+\]|⟨.+⟩)")  # such as <|im_end|> and [unused3]
READING = Progress(Message("Reading the vocabulary"))

_vocabularies: WeakKeyDictionary[LoadedModel, "Vocabulary"] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class TokenGroup:
    """Some tokens, with the lengths of their centred embeddings. Those would be 50 MB to keep."""

    ids: Tensor  # [tokens]
    lengths: Tensor  # [tokens]
    mean: Tensor  # [d_model], which is the centre

    def __getitem__(self, rows: Tensor | slice) -> "TokenGroup":
        return TokenGroup(self.ids[rows], self.lengths[rows], self.mean)

    def directions(self, model: LoadedModel) -> Tensor:
        """Returns [tokens, d_model]: the centred embeddings at unit length."""
        return (_embeddings(model, self.ids) - self.mean) / self.lengths[:, None]

    def along(self, model: LoadedModel, vectors: Tensor) -> Tensor:
        """Returns [tokens, n]: each token's direction times each of [n, d_model]."""
        chunks = self.ids.split(ROWS_AT_ONCE)
        products = torch.cat([fast_matmul(_embeddings(model, ids), vectors.T) for ids in chunks])
        return (products - vectors @ self.mean) / self.lengths[:, None]


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """A model's common whole words, its other common tokens, and a spread of typical words."""

    texts: dict[int, str]  # of every token that may be tried
    words: TokenGroup
    pieces: TokenGroup
    typical: tuple[int, ...]  # the middle word of each cluster, or every token if there are few
    random: tuple[int, ...] = ()  # spread over all of the vocabulary, so mostly rare ones

    @property
    def is_exhaustive(self) -> bool:
        """Whether the typical words are all that there are."""
        return len(self.typical) == len(self.texts)

    def nearest(
        self, model: LoadedModel, seeds: Sequence[int], count: int, left_out: Collection[int]
    ) -> list[int]:
        """Returns `count` tokens near each seed, in turns. A word's are words, a piece's pieces."""
        directions = functional.normalize(_embeddings(model, seeds) - self.words.mean)
        are_words = [_looks_like_word(model.tokenizer.text_of(seed) or "") for seed in seeds]
        groups = [self.words if x or not len(self.pieces.ids) else self.pieces for x in are_words]
        cosines = {group: group.along(model, directions) for group in set(groups)}
        ranked = []
        for column, group in enumerate(groups):
            n_needed = min(len(left_out) + count * len(seeds), len(group.ids))
            ranked.append(group.ids[cosines[group][:, column].topk(n_needed).indices].tolist())
        found: dict[int, None] = {}
        for _ in range(count):
            for candidates in ranked:
                new = (x for x in candidates if x not in left_out and x not in found)
                found |= dict.fromkeys(islice(new, 1))
        return list(found)

    def unfit_for_word(self, *, opens_text: bool) -> set[int]:
        """Returns the tokens that do not stand for a whole word, such as “ing”.

        A text opens with “The”, which has no space. There that is a word, and “ The” is not.
        """
        ids = {text: token for token, text in self.texts.items()} if opens_text else {}
        unfit = set()
        for token in self.pieces.ids.tolist():
            text = self.texts[token]
            if not text[0].islower() and f" {text}" in ids:
                unfit.add(ids[f" {text}"])
            elif text[0].isalnum():
                unfit.add(token)
        return unfit

    def varied(self, tokens: Iterable[int], unlike: Iterable[int] = ()) -> list[int]:
        """Leaves out each token that is a near twin of an earlier one, as “Cats” is of “cat”."""
        stems = {self._stem(token) for token in unlike}
        kept = []
        for token in tokens:
            if (stem := self._stem(token)) not in stems:
                stems.add(stem)
                kept.append(token)
        return kept

    def _stem(self, token: int) -> str:
        text = self.texts.get(token, str(token))
        if self.is_exhaustive:  # it is too small to spare any, and may tell “A” from “a”
            return text
        word = text.strip().casefold() or text
        if not any(map(str.isalnum, word)):  # “...” is a twin of “.”
            return "".join(sorted(set(word)))
        return word.removesuffix("s")[:5] if len(word) > 3 else word


def vocabulary_of(model: LoadedModel) -> Work[Vocabulary]:
    """Returns a model's Vocabulary, which is made on first use and lives as long as the model."""
    if model not in _vocabularies:
        _vocabularies[model] = yield from _read_vocabulary(model)
    return _vocabularies[model]


def _read_vocabulary(model: LoadedModel) -> Work[Vocabulary]:
    texts = yield from _usable_texts(model)
    word_ids = [token for token, text in texts.items() if _looks_like_word(text)]
    piece_ids = [token for token, text in texts.items() if not _looks_like_word(text)]
    if len(word_ids) < N_TYPICAL:  # it is of characters or pieces, so each counts as a word
        word_ids = list(texts)
        piece_ids = []
    word_ids = word_ids[:MAX_WORDS]
    piece_ids = piece_ids[:MAX_PIECES]
    mean = _embeddings(model, word_ids[:ROWS_AT_ONCE]).mean(0)
    words = yield from _group(model, word_ids, mean)
    pieces = yield from _group(model, piece_ids, mean)
    if len(texts) <= MAX_EXHAUSTIVE:
        return Vocabulary(texts, words, pieces, tuple(texts))
    if piece_ids and len(word_ids) > N_LABELLED:
        is_whole = yield from _whole_words(model, words, texts)
        if is_whole.sum() >= N_LABELLED:  # an untrained model takes every word for a fragment
            words = words[is_whole]
    common = {token: texts[token] for token in (*words.ids.tolist(), *piece_ids)}
    typical = yield from _cluster_middles(model, words)
    n_ids = min(model.config.vocab_size, model.tokenizer.base_vocab_size)
    spread = torch.linspace(0, n_ids - 1, N_RANDOM + 2).long()[1:-1].tolist()
    random = tuple(token for token in spread if _usable_text(model, token))
    return Vocabulary(common, words, pieces, typical, random)


def _usable_texts(model: LoadedModel) -> Work[dict[int, str]]:
    """Returns the text of each token that could be typed, until there are enough of them."""
    texts = {}
    n_words = 0
    for token in range(min(model.config.vocab_size, model.tokenizer.size)):
        if text := _usable_text(model, token):
            texts[token] = text
            if _looks_like_word(text):
                n_words += 1
        if n_words >= MAX_WORDS:
            break
        if token % ROWS_AT_ONCE == 0:
            yield READING
    return texts


def _usable_text(model: LoadedModel, token: int) -> str:
    """Returns a token's text, or "" if it is a special token or nobody could type it."""
    text = model.tokenizer.text_of(token) or ""
    is_special = token == model.config.start_id or token in model.metadata.eos_ids
    is_typeable = text.replace("\n", "").isprintable() and not SPECIAL.fullmatch(text)
    return text if is_typeable and not is_special else ""


def _looks_like_word(text: str) -> bool:
    """Whether a token is letters or digits after a space, or of a script that uses no spaces."""
    word = text.removeprefix(" ")
    return word.isalnum() and (word != text or east_asian_width(word[0]) in "WF")


def _embeddings(model: LoadedModel, tokens: Sequence[int] | Tensor) -> Tensor:
    return model.network.embed_tokens(torch.as_tensor(tokens, dtype=torch.long)).cpu()


def _group(model: LoadedModel, tokens: list[int], mean: Tensor) -> Work[TokenGroup]:
    ids = torch.tensor(tokens, dtype=torch.long)
    lengths = []
    for chunk in ids.split(ROWS_AT_ONCE):
        lengths.append((_embeddings(model, chunk) - mean).norm(dim=-1).clamp(min=MIN_LENGTH))
        yield READING
    return TokenGroup(ids, torch.cat(lengths), mean)


def _whole_words(model: LoadedModel, words: TokenGroup, texts: dict[int, str]) -> Work[Tensor]:
    """Returns [words] of bool: which of them are not mere beginnings, as “ pres” is.

    After such a fragment, the model expects more letters. That is measured for a sample, and a
    ridge regression on the embeddings carries it over to the rest.
    """
    sample = torch.linspace(0, len(words.ids) - 1, N_LABELLED).long()
    measure = partial(_chances_of_more_letters, model, words.ids[sample], texts)
    measured = torch.tensor((yield from model.cache.cached("fragments-1", measure)))
    features = words[sample].directions(model)
    gram = features @ features.T + RIDGE * torch.eye(N_LABELLED)
    coefficients = features.T @ torch.linalg.solve(gram, measured - measured.mean())
    predicted: Tensor = words.along(model, coefficients[None])[:, 0] + measured.mean()
    return predicted < MAX_FRAGMENT_SCORE


def _chances_of_more_letters(
    model: LoadedModel, tokens: Tensor, texts: dict[int, str]
) -> Work[list[float]]:
    network = model.network
    endings = [token for token, text in texts.items() if text[0].islower()]
    start = [] if model.config.start_id is None else [model.config.start_id]
    chances = []
    for batch in tokens.split(MAX_BLOCK_TOKENS // 2):
        for activations in network.run(torch.tensor([[*start, token] for token in batch.tolist()])):
            x = activations.output
            yield READING
        chances += network.logits(x[:, -1]).softmax(-1)[:, endings].sum(-1).tolist()
    return chances


def _cluster_middles(model: LoadedModel, words: TokenGroup) -> Work[tuple[int, ...]]:
    """Returns the word nearest to the centre of each spherical k-means cluster."""
    points = words[:N_CLUSTERED].directions(model)
    centres = points[torch.linspace(0, len(points) - 1, N_TYPICAL).long()]
    for _ in range(KMEANS_STEPS):
        clusters = (points @ centres.T).argmax(1)
        centres = functional.normalize(torch.zeros_like(centres).index_add_(0, clusters, points))
        yield READING
    middles = words.ids[(points @ centres.T).argmax(0)]
    return tuple(dict.fromkeys(middles.tolist()))
