"""What every tokenizer gives: ids, labels, and where each token sits in the text."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, TypeAlias

from headscope.language import Message
from headscope.models.errors import HeadscopeError, brief, is_integer
from headscope.models.limits import check_text, plain_newlines
from headscope.models.tokenizers.labels import (
    START_LABEL,
    label_pieces,
    label_single_piece,
    phrase_label,
    set_label,
    visible,
)

Span: TypeAlias = tuple[int, int]
"""A token's range of characters. Tokens that are pieces of one character have overlapping spans."""

START_SPAN: Span = (-1, 0)  # the start token lies before the text
END_OF_TEXT = "<|endoftext|>"
GPT2_SIZE = 50257  # tokens in its vocabulary


class Anchor(NamedTuple):
    """Identifies a token by a character offset, so it survives edits and changes of tokenizer."""

    character: int  # -1 is the start token
    piece: int = 0  # which token, where several share the character


@dataclass(frozen=True)
class KeptToken:
    """A range of characters with fixed token ids, which tokenizing it afresh might not give.

    It is one token, or the few that share a character.
    """

    start: int
    stop: int
    ids: tuple[int, ...]
    opens_chat: bool = False  # it is a chat template's first token, so it gets no start token


class Chat(NamedTuple):
    """A model's chat template, and the special tokens that it can use."""

    source: str  # Jinja
    special_tokens: Mapping[str, str]  # by the names that the template uses, such as bos_token


@dataclass(frozen=True)
class Tokens:
    """A tokenized text: each token's id, its label and its span of characters."""

    text: str
    ids: tuple[int, ...]
    labels: tuple[str, ...]
    spans: tuple[Span, ...]
    n_truncated: int  # how many tokens were cut off at the limit
    fitting: str | None  # a prefix of the text that tokenizes to exactly these ids, if there is one
    dropped: str = ""  # the characters of the text that the vocabulary lacks, each once
    kept: tuple[KeptToken, ...] = ()

    def __len__(self) -> int:
        return len(self.ids)

    def __hash__(self) -> int:
        return hash(self.text)  # which a string remembers; every panel asks, after every key

    @property
    def has_start(self) -> bool:
        return bool(self.spans) and self.spans[0][0] < 0

    def position(self, position: int) -> int:
        """Checks a position, and returns it counted from the start if it is negative."""
        count = len(self)
        if not count:
            raise HeadscopeError("There are no tokens. Give some text, or use the start token.")
        if not is_integer(position) or not -count <= position < count:
            raise HeadscopeError(
                "The text has no token {position}. Choose one from 0 to {last}.",
                position=brief(position),
                last=count - 1,
            )
        return int(position) % count

    def anchor(self, position: int) -> Anchor:
        """Returns the anchor that identifies the token at a position."""
        start, stop = self.spans[position]
        # The space in front of a word comes and goes as words are added before it.
        if start >= 0 and (word := self.text[start:stop].lstrip()):
            start = stop - len(word)
        positions = self._positions_covering(start)
        return Anchor(start, positions.index(position) if position in positions else 0)

    def find(self, anchor: Anchor | None) -> int | None:
        """Returns the position of an anchor's token, or None if no token covers its character."""
        if anchor is None:
            return None
        positions = self._positions_covering(anchor.character)
        return positions[min(anchor.piece, len(positions) - 1)] if positions else None

    def find_or_last(self, anchor: Anchor | None) -> int:
        """Returns the position of an anchor's token, or else the last position."""
        position = self.find(anchor)
        return len(self) - 1 if position is None else position

    def _positions_covering(self, character: int) -> list[int]:
        return [n for n, (start, stop) in enumerate(self.spans) if start <= character < stop]


class SplitText(NamedTuple):
    """The result of splitting a text around its kept tokens."""

    ids: list[int]
    spans: list[Span]  # of the tokens within the limit
    kept_tokens: tuple[KeptToken, ...]  # those that could be used


def dropped_sentence(characters: str, where: str = "") -> str:
    """Returns a message that lists the characters a tokenizer skipped, or "" if there are none."""
    if not characters:
        return ""
    unique = sorted(set(characters))
    missing = " ".join(map(visible, unique[:8]))
    if len(unique) > 8:
        missing += " …"
    if where:
        return Message(
            "The vocabulary lacks these characters of {where}, which are left out: {lacking}",
            where=where,
            lacking=missing,
        )
    return Message(
        "The vocabulary lacks these characters, which are left out: {lacking}", lacking=missing
    )


@lru_cache(maxsize=16)  # every layer of a run asks the same
def common_prefix_length(a: tuple[int, ...], b: tuple[int, ...]) -> int:
    """How many tokens two texts have in common before they first differ."""
    differences = (n for n, (a_id, b_id) in enumerate(zip(a, b, strict=False)) if a_id != b_id)
    return next(differences, min(len(a), len(b)))


class Tokenizer(ABC):
    """The base of every tokenizer, which splits text into ids and labels them."""

    size: int  # one more than the largest id
    base_vocab_size: int  # the size without tokens that were added after the vocabulary was trained
    start_id: int | None = None  # the BOS token, if the tokenizer's files say to prepend one
    end_id: int | None = None  # the EOS token, if they name one
    is_from_text = False  # built from a text's characters, so a missing one shifts all later ids
    special_tokens: Mapping[str, str] = {}  # by their names in its files, such as bos_token
    chat: Chat | None = None
    texts: tuple[str, ...] = ()  # replace the reference text if the vocabulary has only a few words

    @abstractmethod
    def split(self, text: str, limit: int) -> tuple[list[int], list[Span]]:
        """Returns all the token ids of a text, and the spans of the first `limit` tokens."""

    @abstractmethod
    def piece(self, token: int) -> bytes | None:
        """Returns a token's bytes, or None for an id that only pads the vocabulary."""

    def split_continuation(self, text: str, limit: int) -> tuple[list[int], list[Span]]:
        """Splits a text like `split`, but as a continuation, so no space is put in front."""
        return self.split(text, limit)

    def written(self, token: int) -> bytes:
        """Returns the bytes that a token adds to a text."""
        return self.piece(token) or "\ufffd".encode()

    def is_out_of_vocabulary(self, character: str) -> bool:
        """Whether the vocabulary lacks a character, so that `split` skips it."""
        return False

    def save(self, folder: Path) -> None:
        raise NotImplementedError

    def dropped_characters(self, text: str) -> str:
        """Returns the characters of a text that the vocabulary lacks, each once."""
        return "".join(sorted(filter(self.is_out_of_vocabulary, set(text))))

    def encode_continuation(self, text: str) -> list[int]:
        """Returns the ids of a text that continues another, with no start token or space added."""
        check_text(text)
        return self.split_continuation(text, 0)[0]

    def spelled(self, ids: Sequence[int]) -> str:
        """Returns the text of some tokens, with nothing in it that a text editor would change."""
        text = b"".join(map(self.written, ids)).decode(errors="replace")
        return plain_newlines(text).replace("\0", "\ufffd")

    def answers_label(self, answers: Sequence[Sequence[int]]) -> str:
        """Labels an answer of one token or several, or a set of such."""

        def label(ids: Sequence[int]) -> str:
            if len(ids) == 1:
                return self.label(ids[0])
            return phrase_label(label_single_piece(b"".join(map(self.written, ids))))

        return set_label(list(map(label, answers)))

    def split_around_kept(
        self, text: str, kept_tokens: Sequence[KeptToken], limit: int
    ) -> SplitText:
        """Splits a text like `split`, except that kept tokens contribute their own ids.

        Kept tokens that do not decode to their text, such as another tokenizer's, are split afresh.
        """
        ids: list[int] = []
        spans: list[Span] = []
        usable: list[KeptToken] = []

        def split_range(start: int, stop: int) -> None:
            if stop <= start:
                return
            split = self.split_continuation if start else self.split
            new_ids, new_spans = split(text[start:stop], max(0, limit - len(ids)))
            if start:
                new_spans = [(start + left, start + right) for left, right in new_spans]
            ids.extend(new_ids)
            spans.extend(new_spans)

        offset = 0  # the text before it has been split
        for token in kept_tokens:
            is_in_order = offset <= token.start < token.stop <= len(text)
            if is_in_order and self.spelled(token.ids) == text[token.start : token.stop]:
                split_range(offset, token.start)
                n_spans = min(len(token.ids), max(0, limit - len(ids)))
                spans += [(token.start, token.stop)] * n_spans
                ids += token.ids
                usable.append(token)
                offset = token.stop
        split_range(offset, len(text))
        return SplitText(ids, spans, tuple(usable))

    def tokenize(
        self, text: str, start_id: int | None, limit: int, kept_tokens: Sequence[KeptToken] = ()
    ) -> Tokens:
        """Tokenizes a text into at most `limit` tokens, including the start token if it has one."""
        check_text(text)
        ids, spans, kept_tokens = self.split_around_kept(text, kept_tokens, limit + 1)
        is_first_kept = bool(kept_tokens) and kept_tokens[0].start == 0
        if ids[:1] == [start_id] and not is_first_kept:
            start_id = None  # a chat's text begins with its own start token
        is_chat = is_first_kept and kept_tokens[0].opens_chat
        if is_chat:
            start_id = None
        max_text_tokens = limit if start_id is None else limit - 1
        n_truncated = max(0, len(ids) - max_text_tokens)
        prefix = text[: spans[max_text_tokens][0]] if n_truncated else text
        ids = ids[:max_text_tokens]
        spans = spans[:max_text_tokens]
        is_exact = not (n_truncated or kept_tokens) or self.split(prefix, 0)[0] == ids
        labels = self.labels(text, ids, spans)
        if start_id is not None:
            ids = [start_id, *ids]
            labels = [START_LABEL, *labels]
            spans = [START_SPAN, *spans]
        return Tokens(
            text=text,
            ids=tuple(ids),
            labels=tuple(labels),
            spans=tuple(spans),
            n_truncated=n_truncated,
            fitting=prefix if is_exact and not is_chat else None,
            dropped=self.dropped_characters(text),
            kept=kept_tokens,
        )

    def labels(self, text: str, ids: list[int], spans: list[Span]) -> list[str]:
        pieces = [self.written(token) for token in ids]
        last_character = ""
        if spans:
            _, stop = spans[-1]
            last_character = text[stop - 1 :][:1]
        return label_pieces(pieces, last_character)

    def label(self, token: int) -> str:
        """The label of a token that stands alone, such as a prediction."""
        piece = self.piece(token)
        return f"⟨unused {token}⟩" if piece is None else label_single_piece(piece)

    def text_of(self, token: int) -> str | None:
        """Returns the text to type for a token, or None if it is not whole characters."""
        try:
            return (self.piece(token) or b"").decode() or None
        except UnicodeDecodeError:
            return None
