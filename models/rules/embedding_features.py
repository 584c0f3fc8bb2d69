"""What a model's own embeddings say of a token: its kind of word, and which words are like it."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from headscope.models.core.network import Network
from headscope.models.tokenizers.base import Tokenizer
from headscope.models.word_kinds import WORDS, listed_words

MIN_WORDS_PER_KIND = 4  # with fewer that are one token each, the model does not read English
SIMILARITY_QUANTILE = 0.97  # words are similar if their cosine beats this share of the list's pairs
# Directions are scaled up and rounded to whole numbers, so that no order of summing changes a test.
DIRECTION_SCALE = 1024


class EmbeddingFeatures:
    """Classifies and compares tokens by their embeddings, centred on the listed words' mean."""

    def __init__(self, network: Network, tokenizer: Tokenizer) -> None:
        self._network = network
        listed = listed_words(tokenizer)
        ids_by_kind = [
            [token for token in listed.get(kind, ()) if token < network.config.vocab_size]
            for kind in WORDS
        ]
        counts = [len(ids) for ids in ids_by_kind]
        self._centroids: Tensor | None = None
        if min(counts) >= MIN_WORDS_PER_KIND:
            embeddings = self._embeddings([token for ids in ids_by_kind for token in ids])
            self._mean = embeddings.mean(0)
            unit_vectors = functional.normalize(embeddings - self._mean)
            kind_means = [vectors.mean(0) for vectors in unit_vectors.split(counts)]
            self._centroids = functional.normalize(torch.stack(kind_means))
            cosines = unit_vectors @ unit_vectors.T
            threshold = cosines.quantile(SIMILARITY_QUANTILE).clamp(min=0.1)
            self._direction_norm = DIRECTION_SCALE / threshold.sqrt()

    def kinds_and_directions(self, ids: Sequence[int]) -> tuple[list[str], Tensor]:
        """Returns each token's kind, by the nearest centroid, and its direction: [tokens, d_model].

        Two words are similar if the dot product of their directions is over DIRECTION_SCALE
        squared. A model without the listed words gives no kinds, and no two words as similar.
        """
        if self._centroids is None:
            return [""] * len(ids), torch.zeros(len(ids), 0)
        unit_vectors = functional.normalize(self._embeddings(ids) - self._mean)
        names = list(WORDS)
        kinds = [names[index] for index in (unit_vectors @ self._centroids.T).argmax(1).tolist()]
        return kinds, (unit_vectors * self._direction_norm).round()

    def _embeddings(self, ids: Sequence[int]) -> Tensor:
        return self._network.embed_tokens(torch.tensor(ids, dtype=torch.long)).detach().cpu()
