"""What a model's own embeddings say of a token: its kind of word, and which words are like it."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from headscope.models.core.transformer import Transformer
from headscope.models.tokenizers.base import Tokenizer
from headscope.models.word_kinds import WORDS, listed_words

FEWEST = 4  # words of a kind; with fewer as one token each, the model does not read English
SIMILAR = 0.97  # two words are similar if their cosine beats this share of the list's pairs
GRAIN = 1024  # directions are rounded to whole numbers, so that no order of summing changes a test


class Meanings:
    """Reads tokens by their embeddings, with the mean of the listed words' taken away."""

    def __init__(self, transformer: Transformer, tokenizer: Tokenizer) -> None:
        self._transformer = transformer
        listed = listed_words(tokenizer)
        known = [
            [n for n in listed.get(kind, ()) if n < transformer.config.vocab_size] for kind in WORDS
        ]
        self._centres: Tensor | None = None
        if min(map(len, known)) >= FEWEST:
            every = self._embeddings([token for ids in known for token in ids])
            self._mean = every.mean(0)
            units = functional.normalize(every - self._mean)
            kinds = units.split([len(ids) for ids in known])
            self._centres = functional.normalize(torch.stack([each.mean(0) for each in kinds]))
            self._length = GRAIN / (units @ units.T).quantile(SIMILAR).clamp(min=0.1).sqrt()

    def read(self, ids: Sequence[int]) -> tuple[list[str], Tensor]:
        """Returns each token's kind, by the nearest centre, and its direction: [tokens, width].

        Two words are similar if the product of their directions is over GRAIN squared. A model
        without the listed words gives no kinds, and no two words as similar.
        """
        if self._centres is None:
            return [""] * len(ids), torch.zeros(len(ids), 0)
        units = functional.normalize(self._embeddings(ids) - self._mean)
        names = list(WORDS)
        kinds = [names[n] for n in (units @ self._centres.T).argmax(1).tolist()]
        return kinds, (units * self._length).round()

    def _embeddings(self, ids: Sequence[int]) -> Tensor:
        return self._transformer.embed_tokens(torch.tensor(ids, dtype=torch.long)).detach().cpu()
