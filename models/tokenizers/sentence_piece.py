"""SentencePiece's tokenizer.model, as Llama 2 and llama2.c have it."""

from pathlib import Path

from sentencepiece import SentencePieceProcessor

from headscope.models.tokenizers.base import Span, Tokenizer

FILE = "tokenizer.model"


class SentencePieceTokenizer(Tokenizer):
    """A tokenizer that the sentencepiece library runs."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self._model = SentencePieceProcessor(model_proto=data)
        self.size = self.base_vocab_size = self._model.vocab_size()
        bos_id = self._model.bos_id()
        eos_id = self._model.eos_id()
        self.start_id = bos_id if bos_id >= 0 else None
        self.end_id = eos_id if eos_id >= 0 else None

    def split(self, text: str, limit: int) -> tuple[list[int], list[Span]]:
        encoding = self._model.encode_as_offset_mapping(text)
        # sentencepiece gives an empty span to the space that it puts in front, and to all but the
        # last piece of a character.
        spans = [(start, max(stop, start + 1)) for start, stop in encoding["offsets"][:limit]]
        return encoding["ids"], spans

    def split_continuation(self, text: str, limit: int) -> tuple[list[int], list[Span]]:
        """Splits the text after a newline, which takes the space that is put in front."""
        ids, spans = self.split(f"\n{text}", limit + 8)
        n_skipped = sum(stop <= 1 for _, stop in spans)
        spans = spans[n_skipped : n_skipped + limit]
        return ids[n_skipped:], [(max(start - 1, 0), stop - 1) for start, stop in spans]

    def piece(self, token: int) -> bytes | None:
        if token >= self.size:
            return None
        entry: str = self._model.id_to_piece(token)
        if self._model.is_byte(token):
            return bytes.fromhex(entry[3:5])  # it is written like <0x0A>
        return entry.replace("▁", " ").encode()

    def save(self, folder: Path) -> None:
        (folder / FILE).write_bytes(self._data)
