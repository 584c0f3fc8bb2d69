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
from headscope.models.tokenizers.labels import START_LABEL, label_alone, label_pieces, visible

Span: TypeAlias = tuple[int, int]
"""The characters that a token has a part in. Pieces of one character overlap."""

END_OF_TEXT = "<|endoftext|>"
GPT2_SIZE = 50257  # tokens in its vocabulary


class Anchor(NamedTuple):
    """Names a token by a character of the text, so it outlives edits and changes of tokenizer."""

    character: int  # -1 is the start token
    piece: int = 0  # which token, where several share the character


@dataclass(frozen=True)
class KeptToken:
    """Characters that stay the tokens they were made from, which a fresh split might not give.

    It is one token, or the few that share a character.
    """

    start: int
    stop: int
    ids: tuple[int, ...]
    opens_chat: bool = False  # it is a chat template's first token, so none is put in front


class Chat(NamedTuple):
    """A model's chat template, and the special tokens that it can use."""

    template: str  # Jinja
    special: Mapping[str, str]  # the tokens that it may name, such as bos_token


@dataclass(frozen=True)
class Tokens:
    """A tokenized text: each token's id, its label and its place in the text."""

    text: str
    ids: tuple[int, ...]
    labels: tuple[str, ...]
    spans: tuple[Span, ...]
    left_out: int  # tokens past the limit
    fitting: str | None  # a start of the text that gives exactly these tokens, if there is one
    dropped: str = ""  # the characters of the text that the vocabulary lacks, each once
    kept: tuple[KeptToken, ...] = ()

    def __len__(self) -> int:
        return len(self.ids)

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
        start, stop = self.spans[position]
        # The space in front of a word comes and goes as words are added before it.
        if start >= 0 and (word := self.text[start:stop].lstrip()):
            start = stop - len(word)
        sharing = self._sharing(start)
        return Anchor(start, sharing.index(position) if position in sharing else 0)

    def find(self, anchor: Anchor | None) -> int | None:
        sharing = self._sharing(anchor.character) if anchor else []
        return sharing[min(anchor.piece, len(sharing) - 1)] if anchor and sharing else None

    def find_or_last(self, anchor: Anchor | None) -> int:
        return len(self) - 1 if (found := self.find(anchor)) is None else found

    def _sharing(self, character: int) -> list[int]:
        return [n for n, (start, stop) in enumerate(self.spans) if start <= character < stop]


def dropped_sentence(characters: str, where: str = "") -> str:
    """Names the characters that a tokenizer passed over. It is empty if there are none."""
    unique = sorted(set(characters))
    lacking = " ".join(map(visible, unique[:8])) + " …" * (len(unique) > 8)
    if lacking and where:
        return Message(
            "The vocabulary lacks these characters of {where}, which are left out: {lacking}",
            where=where,
            lacking=lacking,
        )
    return lacking and Message(
        "The vocabulary lacks these characters, which are left out: {lacking}", lacking=lacking
    )


@lru_cache(maxsize=16)  # every layer of a run asks the same
def shared_length(a: tuple[int, ...], b: tuple[int, ...]) -> int:
    """How many tokens two texts have in common before they first differ."""
    differences = (n for n, (x, y) in enumerate(zip(a, b, strict=False)) if x != y)
    return next(differences, min(len(a), len(b)))


class Tokenizer(ABC):
    """The base of every tokenizer, which splits text into ids and labels them."""

    size: int  # one more than the largest id
    learnt: int  # the size without tokens that were added afterwards
    start_id: int | None = None  # of the token that its own files say to put in front
    end_id: int | None = None  # of the token that they say ends a text
    is_from_text = False  # its characters are those of a text, so a missing one shifts the rest
    special: Mapping[str, str] = {}  # the tokens that its files name, such as bos_token
    chat: Chat | None = None
    texts: tuple[str, ...] = ()  # texts in its own few words, to replace the reference text

    @abstractmethod
    def split(self, text: str, limit: int) -> tuple[list[int], list[Span]]:
        """Every id of the text, and the spans of the first `limit`."""

    @abstractmethod
    def piece(self, token: int) -> bytes | None:
        """A token's bytes. Padded vocabularies have ids with none."""

    def split_following(self, text: str, limit: int) -> tuple[list[int], list[Span]]:
        """Splits a text like `split`, but as a continuation, so no space is put in front."""
        return self.split(text, limit)

    def written(self, token: int) -> bytes:
        """Returns the bytes that a token adds to a text."""
        return self.piece(token) or "\ufffd".encode()

    def lacks(self, character: str) -> bool:
        """Whether the vocabulary lacks a character, so that `split` skips it."""
        return False

    def save(self, folder: Path) -> None:
        raise NotImplementedError

    def dropped(self, text: str) -> str:
        return "".join(sorted(filter(self.lacks, set(text))))

    def following(self, text: str) -> list[int]:
        """The ids of a text that goes on from another."""
        check_text(text)
        return self.split_following(text, 0)[0]

    def spelled(self, ids: Sequence[int]) -> str:
        """The text of some tokens, with nothing in it that an editor would change."""
        text = b"".join(map(self.written, ids)).decode(errors="replace")
        return plain_newlines(text).replace("\0", "\ufffd")

    def split_around(
        self, text: str, kept: Sequence[KeptToken], limit: int
    ) -> tuple[list[int], list[Span], tuple[KeptToken, ...]]:
        """Splits a text around its kept tokens, and returns the ids, spans and tokens kept.

        Kept tokens that do not spell their text, such as another tokenizer's, are split afresh.
        """
        ids: list[int] = []
        spans: list[Span] = []
        usable: list[KeptToken] = []

        def add_free(stop: int) -> None:
            if stop > (start := usable[-1].stop if usable else 0):
                split = self.split_following if start else self.split
                more, places = split(text[start:stop], max(0, limit - len(ids)))
                ids.extend(more)
                spans.extend([(start + a, start + b) for a, b in places] if start else places)

        for each in kept:
            in_order = (usable[-1].stop if usable else 0) <= each.start < each.stop <= len(text)
            if in_order and self.spelled(each.ids) == text[each.start : each.stop]:
                add_free(each.start)
                spans += [(each.start, each.stop)] * min(len(each.ids), max(0, limit - len(ids)))
                ids += each.ids
                usable.append(each)
        add_free(len(text))
        return ids, spans, tuple(usable)

    def tokenize(
        self, text: str, start_id: int | None, limit: int, kept: Sequence[KeptToken] = ()
    ) -> Tokens:
        check_text(text)
        ids, spans, kept = self.split_around(text, kept, limit + 1)
        if ids[:1] == [start_id] and not (kept and kept[0].start == 0):
            start_id = None  # a chat's text begins with its own start token
        is_chat = bool(kept) and kept[0].opens_chat and kept[0].start == 0
        if is_chat:
            start_id = None
        room = limit - (start_id is not None)
        left_out = max(0, len(ids) - room)
        fitting = text[: spans[room][0]] if left_out else text
        ids = ids[:room]
        spans = spans[:room]
        exact = not (left_out or kept) or self.split(fitting, 0)[0] == ids
        labels = self.labels(text, ids, spans)
        if start_id is not None:
            ids = [start_id, *ids]
            labels = [START_LABEL, *labels]
            spans = [(-1, 0), *spans]
        return Tokens(
            text,
            tuple(ids),
            tuple(labels),
            tuple(spans),
            left_out,
            fitting if exact and not is_chat else None,
            self.dropped(text),
            kept,
        )

    def labels(self, text: str, ids: list[int], spans: list[Span]) -> list[str]:
        pieces = [self.written(token) for token in ids]
        return label_pieces(pieces, last_character=text[spans[-1][1] - 1 :][:1] if spans else "")

    def label(self, token: int) -> str:
        """The label of a token that stands alone, such as a prediction."""
        piece = self.piece(token)
        return f"⟨unused {token}⟩" if piece is None else label_alone(piece)

    def text_of(self, token: int) -> str | None:
        """What to type for a token, or None if it is not whole characters."""
        try:
            return (self.piece(token) or b"").decode() or None
        except UnicodeDecodeError:
            return None
