"""Common words by their kind, and the kind that some words have in common."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

from headscope.models import toy_words
from headscope.models.rules.lexicon import WORD_CLASSES
from headscope.models.runs.loaded import LoadedModel
from headscope.models.tokenizers.words import WordTokenizer
from headscope.models.training.tasks import KINDS
from headscope.models.word_kinds import PLURALS, WORDS, WordsByKind, listed_words

EACH = 8
MAX_VOCAB_WORDS_PER_KIND = 32  # where the words come from the model's own vocabulary
MAX_SCANNED_TOKENS = 2000  # how far a vocabulary without the listed words is searched


def _is_article(text: str) -> bool:
    return text.strip().lower() in ("a", "an", "the") and not text[0].islower()


# Kinds whose members can be told from their spelling alone, the narrower first.
SPELLED_KINDS: list[tuple[str, Callable[[str], bool]]] = [
    (PLURALS["article"], _is_article),
    (PLURALS["number"], lambda text: text.strip().isdigit()),
    *(
        (WORD_CLASSES[name].plural, WORD_CLASSES[name].test)
        for name in ("preposition", "pronoun", "conjunction", "auxiliary")
    ),
    (PLURALS["punctuation"], lambda text: bool(text.strip()) and not any(map(str.isalnum, text))),
]


class WordList(NamedTuple):
    """One model's test words, as token ids."""

    kinds: WordsByKind

    @property
    def ids(self) -> tuple[int, ...]:
        return tuple(dict.fromkeys(token for ids in self.kinds.values() for token in ids))


def word_list(model: LoadedModel) -> WordList:
    """Returns common English words, or its own tokens for a model that lacks most of those."""
    listed = {
        kind: tuple(token for token in ids if token < model.config.vocab_size)[:EACH]
        for kind, ids in listed_words(model.tokenizer).items()
    }
    well_covered = {kind: ids for kind, ids in listed.items() if 2 * len(ids) >= EACH}
    if 2 * len(well_covered) > len(WORDS) and not isinstance(model.tokenizer, WordTokenizer):
        return WordList(well_covered)
    return WordList(_vocabulary_words(model))


def kind_of(model: LoadedModel, tokens: Sequence[int]) -> str:
    """Names a kind, such as "articles", that several tokens are all of. Or else returns ""."""
    if len(tokens) < 2:
        return ""
    if isinstance(model.tokenizer, WordTokenizer):
        kinds = _vocabulary_words(model)
        shared = (kind for kind, ids in kinds.items() if set(tokens) <= set(ids))
        return next((PLURALS.get(kind, "") for kind in shared), "")
    texts = [model.tokenizer.text_of(token) or "" for token in tokens]
    return next((name for name, test in SPELLED_KINDS if all(map(test, texts))), "")


def _vocabulary_words(model: LoadedModel) -> WordsByKind:
    kind_by_word = {word: kind for kind, words in WORDS.items() for word in words.split()}
    if model.metadata.designs:
        features_by_word = toy_words.features_of(toy_words.added_words(model.metadata.built_as))
        kind_by_word |= {word: features[0] for word, features in features_by_word.items()}
    elif model.tokenizer.texts:
        kind_by_word = KINDS
    has_whole_words = isinstance(model.tokenizer, WordTokenizer)
    ids_by_kind = defaultdict(list)
    for token in range(min(model.config.vocab_size, model.tokenizer.size, MAX_SCANNED_TOKENS)):
        word = (model.tokenizer.text_of(token) or "").strip()
        if not word or not word.isprintable() or token == model.config.start_id:
            continue
        kind = kind_by_word.get(word, "other word") if has_whole_words else _kind_by_spelling(word)
        ids_by_kind[kind].append(token)
    if not ids_by_kind:
        return {"token": (0,)}
    # The user's words come last in the toy's vocabulary, and must be among those tried.
    return {kind: tuple(ids[-MAX_VOCAB_WORDS_PER_KIND:]) for kind, ids in ids_by_kind.items()}


def _kind_by_spelling(text: str) -> str:
    if text.isdigit():
        return "number"
    if not any(map(str.isalnum, text)):
        return "punctuation"
    if len(text) > 1:
        return "word piece"
    return "capital letter" if text.isupper() else "letter"
