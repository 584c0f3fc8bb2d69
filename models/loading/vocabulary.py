"""Finding a model's tokenizer: beside it, or where the user says."""

import io
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import tiktoken
import tokenizers

from headscope.language import Message
from headscope.models.assumptions import NeedsError, Setting
from headscope.models.errors import brief, first_line
from headscope.models.formats.pickles import load_plain_data
from headscope.models.formats.settings import read_json
from headscope.models.loading import catalog, hub
from headscope.models.tokenizers import characters, ranks, words
from headscope.models.tokenizers.base import END_OF_TEXT, Chat, Tokenizer
from headscope.models.tokenizers.bpe import tokenizer_from_json
from headscope.models.tokenizers.characters import CharacterTokenizer
from headscope.models.work import Work

TOKENIZER_ADVICE = Message(
    "Name one with --tokenizer, tokenizer= or “Choose a tokenizer”: a hub id, a folder or a file."
)
MAX_PICKLE_BYTES = 20_000_000
MAX_FILE_BYTES = 200_000_000


def load_tokenizer(source: object) -> Work[Tokenizer]:
    """Loads the tokenizer that a user gave: by name, by path, as an object or as characters."""
    if isinstance(source, dict | list | tuple):
        return _from_characters(source)
    if isinstance(source, tiktoken.Encoding):
        return ranks.EncodingTokenizer(ranks.describe(source))
    if not isinstance(source, str | os.PathLike):
        return _from_transformers(source)
    name = source if isinstance(source, str) else str(Path(source).absolute())
    if repo := catalog.hub_repo(name):
        folder = catalog.cached_folder(repo, "tokenizer.json")
        if folder is None:
            files = catalog.tokenizer_files((yield from hub.list_files(repo)))
            folder = (yield from hub.download(repo, files)) if files else None
    else:
        folder = catalog.local_path(name)
    if folder is None or not (folder.is_file() or catalog.has_tokenizer(folder)):
        raise NeedsError(
            Setting.TOKENIZER,
            Message(
                "There is no tokenizer at {name}. {how}",
                name=brief(name, 200),
                how=TOKENIZER_ADVICE,
            ),
        )
    return read_tokenizer(folder)


def read_tokenizer(path: Path) -> Tokenizer:
    """Reads a tokenizer from its folder or its file, or builds one from a training text."""
    if path.is_dir():
        names = (
            "tokenizer.json",
            "vocab.json",
            characters.FILE,
            words.FILE,
            ranks.ENCODING_FILE,
            *catalog.SINGLE_FILE_TOKENIZERS,
        )
        path = next((path / name for name in names if (path / name).is_file()), path / names[0])
    try:
        if path.suffix == ".pkl":
            if path.stat().st_size > MAX_PICKLE_BYTES:
                raise ValueError(Message("it is far too large"))
            return characters.CharacterTokenizer(load_plain_data(path))
        if path.name == ranks.ENCODING_FILE:
            return ranks.EncodingTokenizer(read_json(path))
        if path.name == words.FILE:
            return words.WordTokenizer.from_json(read_json(path))
        if path.suffix == ".model":
            data = _read_bytes(path)
            if ranks.is_tiktoken_file(data):
                return ranks.Llama3Tokenizer(data)
            from headscope.models.tokenizers.sentence_piece import (
                SentencePieceTokenizer,  # seldom needed
            )

            return SentencePieceTokenizer(data)
        is_bert = "vocab" in path.name and path.suffix == ".txt"
        if path.suffix == ".txt" and path.name != "merges.txt" and not is_bert:
            return characters.CharacterTokenizer.from_text(_read_text(path))
        tokenizer_config = _read_optional_json(path.with_name("tokenizer_config.json"))
        if "added_tokens_decoder" not in tokenizer_config:  # transformers reads it only then
            tokenizer_config |= _read_optional_json(path.with_name(catalog.SPECIAL_TOKENS_FILE))
        if path.name in catalog.BPE_FILES:
            json_text = _json_from_bpe_files(path.parent, tokenizer_config)
        elif is_bert:
            json_text = _json_from_bert_vocabulary(path, tokenizer_config)
        else:
            json_text = path.read_text(encoding="utf-8-sig")
        bos_token = None
        if tokenizer_config.get("add_bos_token"):
            bos_token = _token_content(tokenizer_config.get("bos_token"))
        tokenizer = tokenizer_from_json(json_text, bos_token)
        template_file = path.with_name(catalog.CHAT_TEMPLATE_FILE)
        if template_file.is_file():
            tokenizer_config["chat_template"] = template_file.read_text("utf-8", "replace")
        return _apply_config(tokenizer, tokenizer_config)
    except Exception as error:  # `tokenizers` raises nothing narrower
        raise NeedsError(
            Setting.TOKENIZER,
            Message(
                "The tokenizer {path} cannot be read ({reason}). Save or download it again, or "
                "use another. {how}",
                path=path,
                reason=first_line(error),
                how=TOKENIZER_ADVICE,
            ),
        ) from error


def find_dataset_meta(folder: Path | None, dataset: object) -> Path | None:
    """Finds the meta.pkl that nanoGPT keeps in data/<dataset>/, beside its checkpoints' folder."""
    if folder is None or not (isinstance(dataset, str) and re.fullmatch(r"\w[\w.-]*", dataset)):
        return None
    folder = folder.absolute()
    candidates = (
        root / "data" / dataset / characters.FILE for root in (folder, *folder.parents[:2])
    )
    return next(filter(os.path.isfile, candidates), None)


def guess_lecture_tokenizer(vocab_size: int, folder: Path | None) -> tuple[Tokenizer, str] | None:
    """Returns a tokenizer of this size for the lecture's text, and a phrase that describes it."""
    if folder:
        with suppress(OSError, ValueError):
            tokenizer = CharacterTokenizer.from_text(_read_text(folder / "input.txt"))
            if tokenizer.size == vocab_size:
                return tokenizer, Message("the characters of input.txt")
    tokenizer = CharacterTokenizer.from_text(characters.SHAKESPEARE)
    if tokenizer.size == vocab_size:
        return tokenizer, Message("the characters of Tiny Shakespeare")
    return None


def _read_bytes(path: Path) -> bytes:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise ValueError(Message("it is far too large"))
    return path.read_bytes()


def _read_text(path: Path) -> str:
    """Returns a file's text as the lecture's `open` gives it, with any kind of newline as one."""
    return io.TextIOWrapper(io.BytesIO(_read_bytes(path)), "utf-8").read()


def _from_characters(source: Any) -> Tokenizer:
    try:
        if isinstance(source, dict):
            stoi = source
        else:
            stoi = {character: token for token, character in enumerate(source)}
        if all(isinstance(key, int) for key in stoi):  # it is an itos
            stoi = {character: token for token, character in stoi.items()}
        return CharacterTokenizer({"stoi": stoi})
    except (ValueError, TypeError):
        message = Message(
            "{source} is no list of characters, and no dict from them to their ids.",
            source=brief(source),
        )
        raise NeedsError(Setting.TOKENIZER, message) from None


def _json_from_bert_vocabulary(path: Path, tokenizer_config: dict[str, Any]) -> str:
    word_piece = tokenizers.BertWordPieceTokenizer(
        str(path),
        lowercase=bool(tokenizer_config.get("do_lower_case", True)),
        handle_chinese_chars=bool(tokenizer_config.get("tokenize_chinese_chars", True)),
        strip_accents=tokenizer_config.get("strip_accents"),
    )
    return str(word_piece.to_str())


def _from_transformers(source: Any) -> Tokenizer:
    backend = getattr(source, "backend_tokenizer", source)
    if not isinstance(backend, tokenizers.Tokenizer):
        raise NeedsError(
            Setting.TOKENIZER,
            Message(
                "{source} is not a tokenizer that can be read. Give a name, a path, or a fast "
                "tokenizer from transformers or tiktoken.",
                source=brief(source),
            ),
        )
    template = getattr(source, "chat_template", None)
    tokenizer_config = {**getattr(source, "special_tokens_map", {}), "chat_template": template}
    return _apply_config(tokenizer_from_json(backend.to_str(), None), tokenizer_config)


def _apply_config(tokenizer: Tokenizer, tokenizer_config: dict[str, Any]) -> Tokenizer:
    """Sets a tokenizer's special tokens and chat template: of several, the one named "default"."""
    template = tokenizer_config.get("chat_template")
    if isinstance(template, list):
        entries = (entry for entry in template if isinstance(entry, dict))
        template = {str(entry.get("name")): entry.get("template") for entry in entries}
    if isinstance(template, dict):
        template = template.get("default")
    contents = {
        name: _token_content(value)
        for name, value in tokenizer_config.items()
        if name.endswith("_token")
    }
    tokenizer.special_tokens = {name: text for name, text in contents.items() if text is not None}
    eos_ids = tokenizer.encode_continuation(tokenizer.special_tokens.get("eos_token", ""))
    if len(eos_ids) == 1:
        tokenizer.end_id = eos_ids[0]
    if isinstance(template, str) and template:
        tokenizer.chat = Chat(template, tokenizer.special_tokens)
    return tokenizer


def _json_from_bpe_files(folder: Path, tokenizer_config: dict[str, Any]) -> str:
    bpe = tokenizers.ByteLevelBPETokenizer(
        str(folder / "vocab.json"),
        str(folder / "merges.txt"),
        add_prefix_space=bool(tokenizer_config.get("add_prefix_space")),
    )
    added_ids = _read_optional_json(folder / "added_tokens.json")
    added_tokens: dict[int, Any] = {token: name for name, token in added_ids.items()}
    for token, entry in tokenizer_config.get("added_tokens_decoder", {}).items():
        added_tokens[int(token)] = _token_content(entry)
    special_entries = _read_optional_json(folder / catalog.SPECIAL_TOKENS_FILE).values()
    for special in (END_OF_TEXT, *map(_token_content, special_entries)):
        if special and bpe.token_to_id(special) is not None:
            added_tokens[bpe.token_to_id(special)] = special
    for token, name in sorted(added_tokens.items()):
        bpe.add_special_tokens([name])
        if bpe.token_to_id(name) != token:
            raise ValueError(
                Message(
                    "the added token {name} cannot have the id {token}",
                    name=brief(name),
                    token=token,
                )
            )
    return str(bpe.to_str())


def _token_content(token: object) -> str | None:
    """Returns the text of a special token, which a config gives as a string or as a dict."""
    if isinstance(token, dict):
        token = token.get("content")
    return token if isinstance(token, str) else None


def _read_optional_json(path: Path) -> dict[str, Any]:
    return read_json(path) if path.is_file() else {}
