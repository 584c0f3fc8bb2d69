"""Finding a model's tokenizer: beside it, or where the user says."""

import io
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import tokenizers

from headscope.language import Message
from headscope.models.assumptions import NeedsError, Setting
from headscope.models.errors import brief, first_line
from headscope.models.formats.pickles import load_plain
from headscope.models.formats.settings import read_json
from headscope.models.loading import catalog, hub
from headscope.models.tokenizers import characters, ranks, words
from headscope.models.tokenizers.base import END_OF_TEXT, Chat, Tokenizer
from headscope.models.tokenizers.bpe import from_description
from headscope.models.tokenizers.characters import CharacterTokenizer
from headscope.models.work import Work

HOW = Message(
    "Name one with --tokenizer, tokenizer= or “Choose a tokenizer”: a hub id, a folder or a file."
)
LARGEST_PICKLE = 20_000_000
LARGEST_FILE = 200_000_000


def named_tokenizer(source: object) -> Work[Tokenizer]:
    if isinstance(source, dict | list | tuple):
        return _of_characters(source)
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
            Message("There is no tokenizer at {name}. {how}", name=brief(name, 200), how=HOW),
        )
    return read_tokenizer(folder)


def read_tokenizer(path: Path) -> Tokenizer:
    """Reads a tokenizer from its folder or its file, or the characters of a text that it learnt."""
    if path.is_dir():
        names = (
            "tokenizer.json",
            "vocab.json",
            characters.FILE,
            words.FILE,
            *catalog.LONE_TOKENIZERS,
        )
        path = next((path / name for name in names if (path / name).is_file()), path / names[0])
    try:
        if path.suffix == ".pkl":
            if path.stat().st_size > LARGEST_PICKLE:
                raise ValueError(Message("it is far too large"))
            return characters.CharacterTokenizer(load_plain(path))
        if path.name == words.FILE:
            return words.WordTokenizer.from_description(read_json(path))
        if path.suffix == ".model":
            if ranks.has_ranks(data := _read(path)):
                return ranks.RankTokenizer(data)
            from headscope.models.tokenizers.pieces import PieceTokenizer  # seldom needed

            return PieceTokenizer(data)
        is_bert = "vocab" in path.name and path.suffix == ".txt"
        if path.suffix == ".txt" and path.name != "merges.txt" and not is_bert:
            return characters.CharacterTokenizer.of_text(_text(path))
        options = _optional(path.with_name("tokenizer_config.json"))
        if "added_tokens_decoder" not in options:  # transformers reads it only then
            options |= _optional(path.with_name(catalog.SPECIAL_TOKENS))
        if path.name in catalog.PAIR:
            text = _from_pair(path.parent, options)
        else:
            text = _from_bert(path, options) if is_bert else path.read_text(encoding="utf-8-sig")
        tokenizer = from_description(
            text, _content(options.get("bos_token")) if options.get("add_bos_token") else None
        )
        if (file := path.with_name(catalog.TEMPLATE)).is_file():
            options["chat_template"] = file.read_text("utf-8", "replace")
        return _with_options(tokenizer, options)
    except Exception as error:  # `tokenizers` raises nothing narrower
        raise NeedsError(
            Setting.TOKENIZER,
            Message(
                "The tokenizer {path} cannot be read ({reason}). Save or download it again, or "
                "use another. {how}",
                path=path,
                reason=first_line(error),
                how=HOW,
            ),
        ) from error


def dataset_characters(folder: Path | None, dataset: object) -> Path | None:
    """Finds the meta.pkl that nanoGPT keeps in data/<dataset>/, beside its checkpoints' folder."""
    if folder is None or not (isinstance(dataset, str) and re.fullmatch(r"\w[\w.-]*", dataset)):
        return None
    own = folder.absolute()
    places = (each / "data" / dataset / characters.FILE for each in (own, *own.parents[:2]))
    return next(filter(os.path.isfile, places), None)


def lecture_characters(count: int, folder: Path | None) -> tuple[Tokenizer, str] | None:
    """Returns the `count` characters of the lecture's input.txt, and a phrase that names them."""
    with suppress(OSError, ValueError):
        if (
            folder
            and (own := CharacterTokenizer.of_text(_text(folder / "input.txt"))).size == count
        ):
            return own, Message("the characters of input.txt")
    usual = CharacterTokenizer.of_text(characters.SHAKESPEARE)
    return (usual, Message("the characters of Tiny Shakespeare")) if usual.size == count else None


def _read(path: Path) -> bytes:
    if path.stat().st_size > LARGEST_FILE:
        raise ValueError(Message("it is far too large"))
    return path.read_bytes()


def _text(path: Path) -> str:
    """Returns a file's text as the lecture's `open` gives it, with any kind of newline as one."""
    return io.TextIOWrapper(io.BytesIO(_read(path)), "utf-8").read()


def _of_characters(source: Any) -> Tokenizer:
    try:
        ids = source if isinstance(source, dict) else {x: n for n, x in enumerate(source)}
        is_by_id = all(isinstance(key, int) for key in ids)
        return CharacterTokenizer({"stoi": {x: n for n, x in ids.items()} if is_by_id else ids})
    except (ValueError, TypeError):
        message = Message(
            "{source} is no list of characters, and no dict from them to their ids.",
            source=brief(source),
        )
        raise NeedsError(Setting.TOKENIZER, message) from None


def _from_bert(path: Path, options: dict[str, Any]) -> str:
    made = tokenizers.BertWordPieceTokenizer(
        str(path),
        lowercase=bool(options.get("do_lower_case", True)),
        handle_chinese_chars=bool(options.get("tokenize_chinese_chars", True)),
        strip_accents=options.get("strip_accents"),
    )
    return str(made.to_str())


def _from_transformers(source: Any) -> Tokenizer:
    backend = getattr(source, "backend_tokenizer", source)
    if not isinstance(backend, tokenizers.Tokenizer):
        raise NeedsError(
            Setting.TOKENIZER,
            Message(
                "{source} is not a tokenizer that can be read. Give a name, a path, or a fast "
                "tokenizer from transformers.",
                source=brief(source),
            ),
        )
    template = getattr(source, "chat_template", None)
    options = {**getattr(source, "special_tokens_map", {}), "chat_template": template}
    return _with_options(from_description(backend.to_str(), None), options)


def _with_options(tokenizer: Tokenizer, options: dict[str, Any]) -> Tokenizer:
    """Sets a tokenizer's special tokens and chat template: of several, the one named "default"."""
    template = options.get("chat_template")
    if isinstance(template, list):
        template = {str(x.get("name")): x.get("template") for x in template if isinstance(x, dict)}
    template = template.get("default") if isinstance(template, dict) else template
    named = ((name, _content(each)) for name, each in options.items() if name.endswith("_token"))
    tokenizer.special = {name: token for name, token in named if token is not None}
    if len(ends := tokenizer.following(tokenizer.special.get("eos_token", ""))) == 1:
        tokenizer.end_id = ends[0]
    if isinstance(template, str) and template:
        tokenizer.chat = Chat(template, tokenizer.special)
    return tokenizer


def _from_pair(folder: Path, options: dict[str, Any]) -> str:
    pair = tokenizers.ByteLevelBPETokenizer(
        str(folder / "vocab.json"),
        str(folder / "merges.txt"),
        add_prefix_space=bool(options.get("add_prefix_space")),
    )
    added: dict[int, Any] = {
        token: name for name, token in _optional(folder / "added_tokens.json").items()
    }
    added |= {int(n): _content(each) for n, each in options.get("added_tokens_decoder", {}).items()}
    special = [END_OF_TEXT, *map(_content, _optional(folder / catalog.SPECIAL_TOKENS).values())]
    added |= {pair.token_to_id(x): x for x in special if x and pair.token_to_id(x) is not None}
    for token, name in sorted(added.items()):
        pair.add_special_tokens([name])
        if pair.token_to_id(name) != token:
            raise ValueError(
                Message(
                    "the added token {name} cannot have the id {token}",
                    name=brief(name),
                    token=token,
                )
            )
    return str(pair.to_str())


def _content(token: object) -> str | None:
    token = token.get("content") if isinstance(token, dict) else token
    return token if isinstance(token, str) else None


def _optional(path: Path) -> dict[str, Any]:
    return read_json(path) if path.is_file() else {}
