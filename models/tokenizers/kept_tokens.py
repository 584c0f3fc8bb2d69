"""Turns token ids into a text that keeps those ids, even where a fresh split would differ."""

import codecs
from collections.abc import Sequence
from dataclasses import replace

from headscope.models.tokenizers.base import START_SPAN, KeptToken, Tokenizer, Tokens
from headscope.models.tokenizers.labels import START_LABEL


def incomplete_character(tokenizer: Tokenizer, ids: Sequence[int]) -> bytes:
    """Returns the bytes at the end of some tokens that are an incomplete UTF-8 character."""
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    decoder.decode(b"".join(map(tokenizer.written, ids[-4:])))
    return decoder.getstate()[0]


def with_continuation(
    tokenizer: Tokenizer, tokens: Tokens, count: int, new_ids: Sequence[int]
) -> Tokens:
    """Returns the first `count` tokens followed by `new_ids`, with the text that they decode to."""
    text_start = 1 if tokens.has_start else 0
    prefix_text = ""
    prefix_kept: tuple[KeptToken, ...] = ()
    prefix_length = text_start
    # A prefix of a text does not always split as it did within the whole, so find one that does.
    for end in range(count, text_start, -1):
        text = tokens.text[: tokens.spans[end - 1][1]]
        kept_tokens = tuple(token for token in tokens.kept if token.stop <= len(text))
        ids = tokens.ids[text_start:end]
        if (
            not incomplete_character(tokenizer, ids)
            and tuple(tokenizer.split_around_kept(text, kept_tokens, 0).ids) == ids
        ):
            prefix_text = text
            prefix_kept = kept_tokens
            prefix_length = end
            break
    tail = [*tokens.ids[prefix_length:count], *new_ids]
    return _with_tail(tokenizer, tokens, prefix_length, prefix_text, prefix_kept, tail)


def as_chat(tokens: Tokens, start_id: int | None) -> Tokens:
    """Marks a chat's first token, so that its text gets no start token when tokenized again."""
    if tokens.has_start or tokens.ids[0] == start_id:
        return tokens
    _, stop = tokens.spans[0]
    first_ids = tuple(
        token for token, (start, _) in zip(tokens.ids, tokens.spans, strict=True) if start < stop
    )
    later = (token for token in tokens.kept if token.start >= stop)
    return replace(tokens, kept=(KeptToken(0, stop, first_ids, opens_chat=True), *later))


def tokens_from_ids(tokenizer: Tokenizer, ids: Sequence[int], start_id: int | None) -> Tokens:
    """Returns the Tokens with exactly these ids, and the text that they decode to."""
    if list(ids[:1]) == [start_id]:
        prefix = Tokens("", (ids[0],), (START_LABEL,), (START_SPAN,), n_truncated=0, fitting="")
    else:
        prefix = Tokens("", (), (), (), n_truncated=0, fitting="")
    return with_continuation(tokenizer, prefix, len(prefix), ids[len(prefix) :])


def with_word(
    tokenizer: Tokenizer, tokens: Tokens, position: int, word: Sequence[int]
) -> Tokens | None:
    """Returns the tokens with one replaced by a word's, or None if no text can have them there."""
    start, stop = tokens.spans[position]
    if start < 0 or incomplete_character(tokenizer, word):
        return None
    word_text = tokenizer.spelled(word)
    ids = (*tokens.ids[:position], *word, *tokens.ids[position + 1 :])
    start_id = ids[0] if tokens.has_start else None
    # The plainest spelling that works is best: a word's space may be in the text already.
    for spelling, is_kept in ((word_text.strip(), False), (word_text, False), (word_text, True)):
        shift = len(spelling) - (stop - start)
        kept_tokens = [earlier for earlier in tokens.kept if earlier.stop <= start]
        if is_kept:
            kept_tokens += _as_kept(tokenizer, word, start)
        kept_tokens += [
            KeptToken(later.start + shift, later.stop + shift, later.ids)
            for later in tokens.kept
            if later.start >= stop
        ]
        text = tokens.text[:start] + spelling + tokens.text[stop:]
        changed = tokenizer.tokenize(text, start_id, len(ids), kept_tokens)
        if changed.ids == ids:
            return changed
    return None


def _as_kept(tokenizer: Tokenizer, ids: Sequence[int], start: int) -> list[KeptToken]:
    """Returns the kept tokens of some ids whose text begins at the character `start`."""
    kept = []
    group: list[int] = []  # tokens that share a character
    for n, token in enumerate(ids, 1):
        group.append(token)
        if n == len(ids) or not incomplete_character(tokenizer, group):
            stop = start + len(tokenizer.spelled(group))
            kept.append(KeptToken(start, stop, tuple(group)))
            start = stop
            group = []
    return kept


def _with_tail(
    tokenizer: Tokenizer,
    tokens: Tokens,
    prefix_length: int,
    prefix_text: str,
    prefix_kept: tuple[KeptToken, ...],
    tail: list[int],
) -> Tokens:
    """Returns the first `prefix_length` tokens, followed by the ids of `tail` as kept tokens."""
    tail_kept = _as_kept(tokenizer, tail, len(prefix_text))
    text = prefix_text + "".join(tokenizer.spelled(token.ids) for token in tail_kept)
    spans = [(token.start, token.stop) for token in tail_kept for _ in token.ids]
    return replace(
        tokens,
        text=text,
        ids=(*tokens.ids[:prefix_length], *tail),
        labels=(*tokens.labels[:prefix_length], *tokenizer.labels(text, tail, spans)),
        spans=(*tokens.spans[:prefix_length], *spans),
        n_truncated=0,
        fitting=None,
        kept=(*prefix_kept, *tail_kept),
    )
