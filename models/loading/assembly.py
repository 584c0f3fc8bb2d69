"""The part of loading that is the same for every source: checks, assumptions and conversion."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from headscope.language import Message
from headscope.models.assumptions import Assumption, LoadOptions, NeedsError, Setting
from headscope.models.core.config import Config
from headscope.models.core.half_precision import keeps_16_bits, size_in_16_bits
from headscope.models.core.memory import free_memory
from headscope.models.core.transformer import Transformer
from headscope.models.errors import HeadscopeError, size_text
from headscope.models.formats import native
from headscope.models.formats.checkpoint import (
    QWEN_WORDS,
    Checkpoint,
    Shapes,
    read_checkpoint,
)
from headscope.models.formats.families import WITHOUT_START, describe
from headscope.models.formats.files import Readers
from headscope.models.formats.recorded import TOKEN_IDS, check_understood, recorded
from headscope.models.formats.settings import Settings
from headscope.models.formats.tensors import Layout, Tensors
from headscope.models.loading import catalog
from headscope.models.loading.trials import Trials
from headscope.models.loading.vocabulary import (
    HOW,
    dataset_characters,
    lecture_characters,
    named_tokenizer,
    read_tokenizer,
)
from headscope.models.runs.loaded import About
from headscope.models.runs.model import Model
from headscope.models.tokenizers.base import END_OF_TEXT, GPT2_SIZE, Tokenizer
from headscope.models.tokenizers.bpe import Gpt2Tokenizer
from headscope.models.work import Work

GPT2_SIZES = (GPT2_SIZE, 50304)  # nanoGPT rounds the vocabulary up to a multiple of 64
HALF_DTYPES = ("float16", "bfloat16")


class Assembly:
    """Builds one model from its config, weights and tokenizer, and collects what was assumed."""

    def __init__(self, title: str, given: LoadOptions, device: torch.device) -> None:
        self.title = title
        self.given = given
        self.device = device
        self.assumptions: list[Assumption] = []
        self.unsaid: set[Setting] = set()  # what has to be measured
        self.revision = ""
        self.ends: object = None  # what its files give as eos_token_id
        self.narrow: bool | None = None  # whether its matrices are in 16 bits, once that is known
        self.remark = ""  # on whose maths a checkpoint is taken to have
        self._settings = Settings({})
        self._checkpoint: Checkpoint | None = None
        self._dataset: object = None  # the name of the one that nanoGPT trained it on

    def describe(self, settings: Settings) -> tuple[Config, Layout]:
        if self.narrow is None:
            self.narrow = (settings.get("dtype") or settings.get("torch_dtype")) in HALF_DTYPES
        config, layout = describe(settings)
        self._settings = settings
        self.assumptions = native.assumed(settings)
        self.ends = settings.get("eos_token_id")
        if settings.get("model_type") == "headscope":
            self.remark = str(settings.get("remark", ""))
        self.check(config)
        return config, layout

    def read_checkpoint(
        self, title: str, shapes: Shapes, beside: Mapping[Any, Any], *, is_checked: bool = False
    ) -> tuple[Config, Layout]:
        """Works out the config and the layout of weights that have no config.json.

        If they are from a module whose logits will be compared, it `is_checked`.
        """
        found = self._checkpoint = read_checkpoint(title, shapes, beside, self.given)
        self.unsaid = found.unsaid
        self.assumptions = found.reminders
        if not is_checked:
            self.assumptions += check_understood(
                title, beside, self.given.ignore, is_rotary=found.config.rotary is not None
            )
            self.remark = found.remark
        self.narrow = shapes.is_narrow
        self._dataset = recorded(beside, ["dataset"])
        ids = {name: x for name in TOKEN_IDS if (x := recorded(beside, [name])) is not None}
        self._settings = Settings(ids | {"vocab_size": found.config.vocab_size})
        self.ends = ids.get("eos_token_id")
        start_id = self._settings.start_id(None) if "bos_token_id" in ids else None
        return replace(found.config, start_id=start_id), found.layout

    def check(self, config: Config, read_whole: Sequence[Path] = ()) -> None:
        """Refuses a model that contradicts the user's options, or that would not fit in memory.

        A pickle in `read_whole` is read whole, with its optimizer, before any of it can be freed.
        """
        given = self.given
        if given.n_heads not in (None, config.n_heads):
            raise HeadscopeError(
                "{model} records {heads} heads, not {n_heads}. Give a head count only for a "
                "file that lacks one.",
                model=self.title,
                heads=config.n_heads,
                n_heads=given.n_heads,
            )
        if given.activation not in (None, config.activation):
            raise HeadscopeError(
                "{model} uses {activation}, not {given}. Give an activation only for a "
                "file that does not tell.",
                model=self.title,
                activation=config.activation,
                given=given.activation,
            )
        own = config.window_sizes
        if config.with_windows(given.window or own) != config.with_windows(own):
            raise HeadscopeError(
                "{model} records how far back its layers see. Give a window only for a "
                "checkpoint that does not.",
                model=self.title,
            )
        has_rotary = config.rotary and config.with_rotary(given.rotary or (1,)) == config
        if (given.rotary and not has_rotary) or given.divisor not in (None, config.divisor):
            raise HeadscopeError(
                "{model} leaves no doubt about its rotary base or its scores' divisor. Give "
                "those only for a checkpoint that does.",
                model=self.title,
            )
        pickled = sum(
            p.stat().st_size for p in read_whole if p.suffix != ".safetensors" and p.is_file()
        )
        narrow = self.narrow and keeps_16_bits(self.device)
        free = free_memory(self.device)
        size = size_in_16_bits(config) if narrow else config.float32_bytes
        if given.check_memory and max(size, pickled) > free:
            amount = size_text(max(size, pickled))
            need = (
                Message("{amount} in 16 bits", amount=amount)
                if narrow
                else Message("{amount} in float32", amount=amount)
            )
            need = Message("{amount} to read", amount=amount) if pickled > size else need
            raise NeedsError(
                Setting.MEMORY,
                Message(
                    "{model} needs {need}, and {free} of memory is free. Choose a smaller model, "
                    "or close other programs. To try anyway, use --no-memory-check, "
                    "check_memory=False or “Open anyway”.",
                    model=self.title,
                    need=need,
                    free=size_text(free),
                ),
            )

    def tokenizer(self, config: Config, folder: Path | None) -> Work[Tokenizer]:
        if self.given.tokenizer is not None:
            tokenizer = yield from named_tokenizer(self.given.tokenizer)
        elif folder and catalog.has_tokenizer(folder):
            tokenizer = read_tokenizer(folder)
        elif meta := dataset_characters(folder, self._dataset):
            tokenizer = read_tokenizer(meta)
        elif config.vocab_size in GPT2_SIZES and not config.rotary:
            told = Message(
                "{model} comes with no tokenizer, and is assumed to use GPT-2's.", model=self.title
            )
            self.assumptions.append(Assumption(Setting.TOKENIZER, told))
            tokenizer = yield from named_tokenizer("gpt2")
        elif found := lecture_characters(config.vocab_size, folder):
            tokenizer, whose = found
            told = Message(
                "{model} comes with no tokenizer, and is assumed to read {characters}.",
                model=self.title,
                characters=whose,
            )
            self.assumptions.append(Assumption(Setting.TOKENIZER, told))
        else:
            raise NeedsError(
                Setting.TOKENIZER,
                Message(
                    "{model} has a vocabulary of {vocabulary:,} tokens, and no tokenizer.json or "
                    "meta.pkl to say what they are. {how} For a model of characters, name the "
                    ".txt file that it was trained on.",
                    model=self.title,
                    vocabulary=config.vocab_size,
                    how=HOW,
                ),
            )
        is_short = tokenizer.is_from_text and tokenizer.size < config.vocab_size
        if tokenizer.learnt > config.vocab_size or is_short:
            raise NeedsError(
                Setting.TOKENIZER,
                Message(
                    "The tokenizer has {size:,} tokens, and the model {vocabulary:,}. Use the one "
                    "that the model was trained with. {how}",
                    size=tokenizer.size,
                    vocabulary=config.vocab_size,
                    how=HOW,
                ),
            )
        return tokenizer

    def model(
        self, config: Config, layout: Layout, readers: Readers, tokenizer: Tokenizer
    ) -> Work[Model]:
        config = replace(config, start_id=self._start_id(config, tokenizer))
        self._note_other_start(config, tokenizer)
        tensors = Tensors(readers, self.device)
        parameters = yield from layout.convert(config, tensors)
        trials = Trials(self.title, Transformer(config, parameters), tokenizer)
        if self._checkpoint:
            yield from trials.settle(self.unsaid, self._checkpoint)
        family = self._settings.get("model_type", "qwen3" * (config.vocab_size == QWEN_WORDS))
        usually_starts = family not in WITHOUT_START
        about = About(
            self.title,
            assumptions=(*trials.findings, *self.assumptions),
            wants_start=self._settings.flag("wants_start", usually_starts),
            end_ids=self._end_ids(tokenizer, config.vocab_size),
            fingerprint=tensors.fingerprint,
            revision=self.revision,
            remark=self.remark,
        )
        return Model(Transformer(trials.config, parameters), tokenizer, about)

    def _note_other_start(self, config: Config, tokenizer: Tokenizer) -> None:
        """Notes an assumption if the config and the tokenizer name different start tokens.

        A config often keeps its family's default id after a start token has been added.
        """
        named = tokenizer.following(tokenizer.special.get("bos_token", ""))
        start = config.start_id
        is_settled = self.given.start_id is not None or self._settings.has("assumed")
        if is_settled or start is None or len(named) != 1 or named[0] == start:
            return
        self.assumptions = [each for each in self.assumptions if each.setting is not Setting.START]
        told = Message(
            "The files of {model} disagree about the start token. It is read with {start} (id "
            "{start_id}), and its tokenizer names {named} (id {named_id}).",
            model=self.title,
            start=tokenizer.label(start),
            start_id=start,
            named=tokenizer.label(named[0]),
            named_id=named[0],
        )
        self.assumptions.append(Assumption(Setting.START, told))

    def _end_ids(self, tokenizer: Tokenizer, vocabulary: int) -> tuple[int, ...]:
        """Returns the config's end tokens. It may have none, or keep an id that the model lacks."""
        ends = self.ends if isinstance(self.ends, list) else [self.ends]
        own = tuple(each for each in ends if type(each) is int and each < vocabulary)
        if own or (
            self.ends is None and self._settings.has("eos_token_id") and not tokenizer.end_id
        ):
            return own
        usual = tokenizer.split(END_OF_TEXT, 0)[0]
        return tuple(x for x in {*usual * (len(usual) == 1), tokenizer.end_id} if x is not None)

    def _start_id(self, config: Config, tokenizer: Tokenizer) -> int | None:
        """Picks the start token: the user's, the tokenizer's, the config's, or a likely one."""
        if (given := self.given.start_id) is not None:
            if given >= config.vocab_size:
                message = Message(
                    "The start token must be an id from 0 to {last}.",
                    last=config.vocab_size - 1,
                )
                raise NeedsError(Setting.START, message)
            return given
        if tokenizer.start_id is not None and tokenizer.start_id < config.vocab_size:
            return tokenizer.start_id
        if self._settings.get("bos_token_id") is not None:
            return config.start_id
        start = config.start_id
        if start is None and not self._settings.has("bos_token_id"):
            named = tokenizer.following(tokenizer.special.get("bos_token", ""))
            if self._checkpoint and len(named) == 1 and named[0] < config.vocab_size:
                return named[0]
            ids = tokenizer.split(END_OF_TEXT, 0)[0]
            start = ids[0] if len(ids) == 1 and ids[0] < config.vocab_size else None
        if start is not None and not (
            isinstance(tokenizer, Gpt2Tokenizer) and start == GPT2_SIZE - 1
        ):
            label = tokenizer.label(start)
            told = Message(
                "{model} names no start token, and is assumed to use {word}.",
                model=self.title,
                word=label,
            )
            self.assumptions.append(Assumption(Setting.START, told))
        return start
