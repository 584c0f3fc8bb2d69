"""The heads whose passages look at a word, or write it."""

import re
from typing import NamedTuple

from headscope.models.analysis.passages.passage import Passage
from headscope.models.analysis.passages.where_it_matters import PassagesByHead
from headscope.models.heads import Head
from headscope.models.runs.loaded import LoadedModel

MIN_STEM = 4  # characters; from this length on, “river” also finds “rivers”


class WordMatch(NamedTuple):
    """A head's strongest passage with a word."""

    head: Head
    passage: Passage
    is_written: bool  # the word is the target, and else the key


def heads_by_word(model: LoadedModel, passages: PassagesByHead, typed: str) -> list[WordMatch]:
    """Returns a match for each head that has one, the largest effect first. Case is ignored."""
    word = typed.strip().casefold()

    def is_word(text: str, start: int, stop: int) -> bool:
        """Whether the token in a range of characters is the word, or a piece of it."""
        piece = text[start:stop]
        before = re.search(r"\w*$", text[:start]) if piece[:1].isalnum() else None
        after = re.match(r"\w*", text[stop:]) if piece[-1:].isalnum() else None
        whole = (before[0] if before else "") + piece.strip() + (after[0] if after else "")
        if len(word) >= MIN_STEM and whole.casefold().startswith(word):
            return True
        # A script without spaces has no whole words, so there the token itself must serve.
        return word == whole.casefold() or (word == piece.strip() and not piece.isascii())

    matches = []
    for head in passages.heads if word else ():
        for passage in passages.of(head) or ():
            written = passage.text + (model.tokenizer.text_of(passage.target) or "")
            is_written = is_word(written, len(passage.text), len(written))
            if is_written or is_word(written, *passage.tokens.spans[passage.key]):
                matches.append(WordMatch(head, passage, is_written))
                break
    return sorted(matches, key=lambda match: -abs(match.passage.effect))
