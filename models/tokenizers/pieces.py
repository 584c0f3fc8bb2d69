"""SentencePiece's tokenizer.model, as Llama 2 and llama2.c have it."""

from pathlib import Path

from sentencepiece import SentencePieceProcessor

from headscope.models.tokenizers.base import Span, Tokenizer

FILE = "tokenizer.model"


class PieceTokenizer(Tokenizer):
    """A tokenizer that the sentencepiece library runs."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self._model = SentencePieceProcessor(model_proto=data)
        self.size = self.learnt = self._model.vocab_size()
        self.start_id, self.end_id = (
            x if x >= 0 else None for x in (self._model.bos_id(), self._model.eos_id())
        )

    def split(self, text: str, limit: int) -> tuple[list[int], list[Span]]:
        found = self._model.encode_as_offset_mapping(text)
        # All but the last piece of a character, and the space put in front, are given no width.
        return (
            found["ids"],
            [(start, max(stop, start + 1)) for start, stop in found["offsets"][:limit]],
        )

    def split_following(self, text: str, limit: int) -> tuple[list[int], list[Span]]:
        """Splits the text after a newline, which takes the space that is put in front."""
        ids, spans = self.split(f"\n{text}", limit + 8)
        skipped = sum(stop <= 1 for _, stop in spans)
        return ids[skipped:], [(max(a - 1, 0), b - 1) for a, b in spans[skipped:][:limit]]

    def piece(self, token: int) -> bytes | None:
        if token >= self.size:
            return None
        spelled: str = self._model.id_to_piece(token)
        return (
            bytes.fromhex(spelled[3:5])
            if self._model.is_byte(token)
            else spelled.replace("▁", " ").encode()
        )

    def save(self, folder: Path) -> None:
        (folder / FILE).write_bytes(self._data)
