"""The words that are tried in a text's places, by kind."""

from collections import defaultdict
from typing import NamedTuple

from headscope.models import toy_words
from headscope.models.runs.loaded import LoadedModel
from headscope.models.tokenizers.words import WordTokenizer
from headscope.models.training.tasks import KINDS
from headscope.models.word_kinds import WORDS, WordsByKind, listed_words

EACH = 8  # words of a kind
MOST_OWN = 32  # of a kind, where the words are the model's own
FEW_TOKENS = 2000  # how far a vocabulary without the listed words is searched for its own


class WordList(NamedTuple):
    """The words that are tried in one model."""

    kinds: WordsByKind
    is_english: bool = True  # if not, they are the model's own

    @property
    def ids(self) -> tuple[int, ...]:
        return tuple(dict.fromkeys(token for ids in self.kinds.values() for token in ids))


def word_list(model: LoadedModel) -> WordList:
    """Returns common English words, or its own tokens for a model that lacks most of those."""
    listed = {
        kind: tuple(token for token in ids if token < model.config.vocab_size)[:EACH]
        for kind, ids in listed_words(model.tokenizer).items()
    }
    full = {kind: ids for kind, ids in listed.items() if 2 * len(ids) >= EACH}
    if 2 * len(full) > len(WORDS) and not isinstance(model.tokenizer, WordTokenizer):
        return WordList(full)
    return WordList(_own_words(model), is_english=False)


def _own_words(model: LoadedModel) -> WordsByKind:
    known = {word: kind for kind, words in WORDS.items() for word in words.split()}
    if model.about.designs:
        features = toy_words.features_of(toy_words.added_words(model.about.built_as))
        known |= {word: its[0] for word, its in features.items()}
    elif model.tokenizer.texts:
        known = KINDS
    found = defaultdict(list)
    for token in range(min(model.config.vocab_size, model.tokenizer.size, FEW_TOKENS)):
        word = (model.tokenizer.text_of(token) or "").strip()
        if word and word.isprintable() and token != model.config.start_id:
            is_word = isinstance(model.tokenizer, WordTokenizer)
            found[known.get(word, "other word") if is_word else _by_spelling(word)].append(token)
    # The user's words come last in the toy's vocabulary, and must be among those tried.
    return {kind: tuple(ids[-MOST_OWN:]) for kind, ids in found.items()} or {"token": (0,)}


def _by_spelling(text: str) -> str:
    if text.isdigit():
        return "number"
    if not any(map(str.isalnum, text)):
        return "punctuation"
    if len(text) > 1:
        return "word piece"
    return "capital letter" if text.isupper() else "letter"
