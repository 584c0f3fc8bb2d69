"""Turns token ids into a text that keeps those ids, even where a fresh split would differ."""

import codecs
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

from headscope.models.tokenizers.base import KeptToken, Tokenizer, Tokens
from headscope.models.tokenizers.labels import START_LABEL


def unfinished(tokenizer: Tokenizer, ids: Sequence[int]) -> bytes:
    """The bytes at the end of some tokens that are only the start of a character."""
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    decoder.decode(b"".join(map(tokenizer.written, ids[-4:])))
    return decoder.getstate()[0]


def continued(tokenizer: Tokenizer, tokens: Tokens, count: int, new: Sequence[int]) -> Tokens:
    """Returns the first `count` tokens followed by the `new` ids, with the text that they spell."""
    first = int(tokens.has_start)
    head = ""
    kept = tuple[KeptToken, ...]()
    cut = first
    # A start of a text does not always split as it did within the whole.
    for end in range(count, first, -1):
        text = tokens.text[: tokens.spans[end - 1][1]]
        before = tuple(each for each in tokens.kept if each.stop <= len(text))
        ids = tokens.ids[first:end]
        if (
            not unfinished(tokenizer, ids)
            and tuple(tokenizer.split_around(text, before, 0)[0]) == ids
        ):
            head = text
            kept = before
            cut = end
            break
    return _with_tail(tokenizer, tokens, cut, head, kept, [*tokens.ids[cut:count], *new])


def as_chat(tokens: Tokens, start_id: int | None) -> Tokens:
    """Returns a chat's tokens so kept that, as a text, they get no start token in front."""
    if tokens.has_start or tokens.ids[0] == start_id:
        return tokens
    stop = tokens.spans[0][1]
    first = tuple(
        token for token, span in zip(tokens.ids, tokens.spans, strict=True) if span[0] < stop
    )
    rest = (each for each in tokens.kept if each.start >= stop)
    return replace(tokens, kept=(KeptToken(0, stop, first, opens_chat=True), *rest))


def of_ids(tokenizer: Tokenizer, ids: Sequence[int], start_id: int | None) -> Tokens:
    first = int(list(ids[:1]) == [start_id])
    start = Tokens("", tuple(ids[:first]), (START_LABEL,) * first, ((-1, 0),) * first, 0, "")
    return continued(tokenizer, start, first, ids[first:])


def with_token(tokenizer: Tokenizer, tokens: Tokens, place: int, token: int) -> Tokens | None:
    """Returns the text with another token in one place, or None if no text can have it there."""
    (start, stop) = tokens.spans[place]
    word = tokenizer.text_of(token)
    if word is None or start < 0:
        return None
    ids = (*tokens.ids[:place], token, *tokens.ids[place + 1 :])
    start_id = ids[0] if tokens.has_start else None
    # The plainest spelling that works is best: a word's space may be in the text already.
    for spelling, is_kept in ((word.strip(), False), (word, False), (word, True)):
        shift = len(spelling) - (stop - start)
        kept = [
            *(each for each in tokens.kept if each.stop <= start),
            *[KeptToken(start, stop + shift, (token,))] * is_kept,
            *(
                KeptToken(each.start + shift, each.stop + shift, each.ids)
                for each in tokens.kept
                if each.start >= stop
            ),
        ]
        text = tokens.text[:start] + spelling + tokens.text[stop:]
        if (changed := tokenizer.tokenize(text, start_id, len(ids), kept)).ids == ids:
            return changed
    return None


def _with_tail(
    tokenizer: Tokenizer,
    tokens: Tokens,
    cut: int,
    text: str,
    kept: tuple[KeptToken, ...],
    tail: list[int],
) -> Tokens:
    added: list[KeptToken] = []
    group: list[int] = []
    for n, token in enumerate(tail, 1):
        group.append(token)
        if n == len(tail) or not unfinished(tokenizer, group):
            start = len(text)
            text = text + tokenizer.spelled(group)
            added.append(KeptToken(start, len(text), tuple(group)))
            group = []
    spans = list(chain.from_iterable([(x.start, x.stop)] * len(x.ids) for x in added))
    return replace(
        tokens,
        text=text,
        ids=(*tokens.ids[:cut], *tail),
        labels=(*tokens.labels[:cut], *tokenizer.labels(text, tail, spans)),
        spans=(*tokens.spans[:cut], *spans),
        left_out=0,
        fitting=None,
        kept=(*kept, *added),
    )
