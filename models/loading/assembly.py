"""The part of loading that is the same for every source: checks, assumptions and conversion."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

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
    QWEN_VOCAB_SIZE,
    Checkpoint,
    Shapes,
    read_checkpoint,
)
from headscope.models.formats.families import NO_START_TOKEN_PREFIX, read_transformers_config
from headscope.models.formats.files import Readers
from headscope.models.formats.recorded import TOKEN_ID_KEYS, check_understood, find_recorded
from headscope.models.formats.settings import Settings
from headscope.models.formats.tensors import Layout, Tensors
from headscope.models.loading import catalog
from headscope.models.loading.setting_inference import SettingInference
from headscope.models.loading.vocabulary import (
    TOKENIZER_ADVICE,
    find_dataset_meta,
    guess_lecture_tokenizer,
    load_tokenizer,
    read_tokenizer,
)
from headscope.models.runs.loaded import ModelMetadata
from headscope.models.runs.model import Model
from headscope.models.tokenizers.base import END_OF_TEXT, GPT2_SIZE, Tokenizer
from headscope.models.tokenizers.bpe import Gpt2Tokenizer
from headscope.models.work import Work

C = TypeVar("C", bound=Config)

GPT2_VOCAB_SIZES = (GPT2_SIZE, 50304)  # nanoGPT rounds the vocabulary up to a multiple of 64
HALF_DTYPES = ("float16", "bfloat16")
IN_16_BITS = Message("{amount} in 16 bits")
IN_FLOAT32 = Message("{amount} in float32")


class Assembly:
    """Builds one model from its config, weights and tokenizer, and collects what was assumed."""

    def __init__(self, title: str, options: LoadOptions, device: torch.device) -> None:
        self.title = title
        self.options = options
        self.device = device
        self.assumptions: list[Assumption] = []
        self.unknown_settings: set[Setting] = set()  # those that have to be inferred
        self.revision = ""
        self.folder: Path | None = None  # that of a script, where a tokenizer may lie
        self.eos_token_id: object = None  # as the model's files give it, unchecked
        self.is_half_precision: bool | None = None  # of its matrices; None until that is known
        self.remark = ""  # says whose forward pass a checkpoint is assumed to have
        self._settings = Settings({})
        self._checkpoint: Checkpoint | None = None
        self._dataset: object = None  # the name of the dataset that nanoGPT trained it on

    def anew(self) -> "Assembly":
        """Returns one for a trial, whose assumptions are not to be kept."""
        trial = Assembly(self.title, self.options, self.device)
        trial.folder = self.folder
        return trial

    def note_settings(self, settings: Settings) -> None:
        """Keeps what a model records, for its start and end tokens."""
        self._settings = settings
        self.eos_token_id = settings.get("eos_token_id")

    def note_token_ids(self, metadata: Mapping[Any, Any]) -> None:
        ids = {name: find_recorded(metadata, [name]) for name in TOKEN_ID_KEYS}
        self.note_settings(Settings({name: x for name, x in ids.items() if x is not None}))

    def recorded_start_id(self, vocab_size: int) -> int | None:
        if not self._settings.has("bos_token_id"):
            return None
        start_id = self._settings.start_id(None)
        return start_id if start_id is not None and start_id < vocab_size else None

    def read_config(self, settings: Settings) -> tuple[Config, Layout]:
        """Works out the config and the layout of a model from its config.json."""
        if self.is_half_precision is None:
            dtype = settings.get("dtype") or settings.get("torch_dtype")
            self.is_half_precision = dtype in HALF_DTYPES
        config, layout = read_transformers_config(settings)
        self.note_settings(settings)
        self.assumptions = native.saved_assumptions(settings)
        if settings.get("model_type") == "headscope":
            self.remark = str(settings.get("remark", ""))
        self.check(config)
        return config, layout

    def read_checkpoint(
        self,
        title: str,
        shapes: Shapes,
        metadata: Mapping[Any, Any],
        *,
        will_compare_logits: bool = False,
    ) -> tuple[Config, Layout]:
        """Works out the config and the layout of weights that have no config.json.

        If `will_compare_logits`, settings that are not understood need no question to the user.
        """
        checkpoint = read_checkpoint(title, shapes, metadata, self.options)
        self._checkpoint = checkpoint
        self.unknown_settings = checkpoint.unknown_settings
        self.assumptions = checkpoint.reminders
        if not will_compare_logits:
            self.assumptions += check_understood(
                title, metadata, self.options.ignore, is_rotary=checkpoint.config.rotary is not None
            )
            self.remark = checkpoint.remark
        self.is_half_precision = shapes.is_half_precision
        self._dataset = find_recorded(metadata, ["dataset"])
        self.note_token_ids(metadata)
        start_id = self.recorded_start_id(checkpoint.config.vocab_size)
        return replace(checkpoint.config, start_id=start_id), checkpoint.layout

    def check(self, config: Config, weights_files: Sequence[Path] = ()) -> None:
        """Refuses a model that contradicts the user's options, or that would not fit in memory.

        A pickle in `weights_files` is read whole, optimizer and all, before any of it can be freed.
        """
        self.check_options(config)
        pickle_bytes = sum(
            path.stat().st_size
            for path in weights_files
            if path.suffix != ".safetensors" and path.is_file()
        )
        stays_half = self.is_half_precision and keeps_16_bits(self.device)
        model_bytes = size_in_16_bits(config) if stays_half else config.float32_bytes
        if pickle_bytes > model_bytes:
            self._check_memory(pickle_bytes, Message("{amount} to read"))
        else:
            self._check_memory(model_bytes, IN_16_BITS if stays_half else IN_FLOAT32)

    def check_memory_for(self, module: torch.nn.Module) -> None:
        """Refuses a module of which a copy in float32 would not fit."""
        self._check_memory(4 * sum(x.numel() for x in module.parameters()), IN_FLOAT32)

    def _check_memory(self, needed_bytes: int, need: Message) -> None:
        free_bytes = free_memory(self.device)
        if self.options.check_memory and needed_bytes > free_bytes:
            raise NeedsError(
                Setting.MEMORY,
                Message(
                    "{model} needs {need}, and {free} of memory is free. Choose a smaller model, "
                    "or close other programs. To try anyway, use --no-memory-check, "
                    "check_memory=False or “Open anyway”.",
                    model=self.title,
                    need=need.filled(amount=size_text(needed_bytes)),
                    free=size_text(free_bytes),
                ),
            )

    def check_options(self, config: Config) -> None:
        options = self.options
        if options.n_heads not in (None, config.n_heads):
            raise HeadscopeError(
                "{model} records {heads} heads, not {n_heads}. Give a head count only for a "
                "file that lacks one.",
                model=self.title,
                heads=config.n_heads,
                n_heads=options.n_heads,
            )
        is_any_given = options.activation or options.window or options.rotary or options.divisor
        if is_any_given and not config.shows_blocks:
            raise HeadscopeError(
                "{model} is run by its own code, which decides its maths. Give it no activation, "
                "window, rotary base or divisor.",
                model=self.title,
            )
        if options.activation not in (None, config.activation):
            raise HeadscopeError(
                "{model} uses {activation}, not {given}. Give an activation only for a "
                "file that does not tell.",
                model=self.title,
                activation=config.activation,
                given=options.activation,
            )
        windows = config.window_sizes
        if config.with_windows(options.window or windows) != config.with_windows(windows):
            raise HeadscopeError(
                "{model} records how far back its layers see. Give a window only for a "
                "checkpoint that does not.",
                model=self.title,
            )
        rotary_agrees = not options.rotary or (
            config.rotary and config.with_rotary(options.rotary) == config
        )
        if not rotary_agrees or options.divisor not in (None, config.divisor):
            raise HeadscopeError(
                "{model} leaves no doubt about its rotary base or its scores' divisor. Give "
                "those only for a checkpoint that does.",
                model=self.title,
            )

    def find_tokenizer(
        self, vocab_size: int, folder: Path | None, is_rotary: bool = False
    ) -> Work[Tokenizer]:
        """Returns the user's tokenizer, the model's own or a likely one, if it fits the model."""
        if self.options.tokenizer is not None:
            tokenizer = yield from load_tokenizer(self.options.tokenizer)
        elif folder and catalog.has_tokenizer(folder):
            tokenizer = read_tokenizer(folder)
        elif meta_file := find_dataset_meta(folder, self._dataset):
            tokenizer = read_tokenizer(meta_file)
        elif vocab_size in GPT2_VOCAB_SIZES and not is_rotary:
            message = Message(
                "{model} comes with no tokenizer, and is assumed to use GPT-2's.", model=self.title
            )
            self.assumptions.append(Assumption(Setting.TOKENIZER, message))
            tokenizer = yield from load_tokenizer("gpt2")
        elif guess := guess_lecture_tokenizer(vocab_size, folder):
            tokenizer, description = guess
            message = Message(
                "{model} comes with no tokenizer, and is assumed to read {characters}.",
                model=self.title,
                characters=description,
            )
            self.assumptions.append(Assumption(Setting.TOKENIZER, message))
        else:
            raise NeedsError(
                Setting.TOKENIZER,
                Message(
                    "{model} has a vocabulary of {vocabulary:,} tokens, and no tokenizer.json or "
                    "meta.pkl to say what they are. {how} For a model of characters, name the "
                    ".txt file that it was trained on.",
                    model=self.title,
                    vocabulary=vocab_size,
                    how=TOKENIZER_ADVICE,
                ),
            )
        lacks_characters = tokenizer.is_from_text and tokenizer.size < vocab_size
        if tokenizer.base_vocab_size > vocab_size or lacks_characters:
            raise NeedsError(
                Setting.TOKENIZER,
                Message(
                    "The tokenizer has {size:,} tokens, and the model {vocabulary:,}. Use the one "
                    "that the model was trained with. {how}",
                    size=tokenizer.size,
                    vocabulary=vocab_size,
                    how=TOKENIZER_ADVICE,
                ),
            )
        return tokenizer

    def build_model(
        self, config: Config, layout: Layout, readers: Readers, tokenizer: Tokenizer
    ) -> Work[Model]:
        """Converts the weights, infers any unknown settings and returns the finished model."""
        config = self.with_start_id(config, tokenizer)
        tensors = Tensors(readers, self.device)
        parameters = yield from layout.convert(config, tensors)
        inference = SettingInference(self.title, Transformer(config, parameters), tokenizer)
        if self._checkpoint:
            yield from inference.infer(self.unknown_settings, self._checkpoint)
        self.assumptions[:0] = inference.assumptions
        metadata = self.metadata(config, tokenizer, tensors.fingerprint)
        return Model(Transformer(inference.config, parameters), tokenizer, metadata)

    def with_start_id(self, config: C, tokenizer: Tokenizer) -> C:
        config = replace(config, start_id=self._choose_start_id(config, tokenizer))
        self._note_start_conflict(config, tokenizer)
        return config

    def assume_no_start(self) -> None:
        message = Message(
            "{model} predicts English far better with no start token, so it gets none.",
            model=self.title,
        )
        self._assume_start(message)

    def _assume_start(self, sentence: str) -> None:
        others = [each for each in self.assumptions if each.setting is not Setting.START]
        self.assumptions = [*others, Assumption(Setting.START, sentence)]

    def metadata(self, config: Config, tokenizer: Tokenizer, fingerprint: str) -> ModelMetadata:
        default_family = "qwen3" if config.vocab_size == QWEN_VOCAB_SIZE else ""
        family = self._settings.get("model_type", default_family)
        family_wants_start = not str(family).startswith(NO_START_TOKEN_PREFIX)
        return ModelMetadata(
            self.title,
            assumptions=tuple(self.assumptions),
            needs_start_token=self._settings.boolean("wants_start", family_wants_start),
            eos_ids=self._choose_end_ids(tokenizer, config.vocab_size),
            fingerprint=fingerprint,
            revision=self.revision,
            remark=self.remark,
        )

    def _note_start_conflict(self, config: Config, tokenizer: Tokenizer) -> None:
        """Notes an assumption if the config and the tokenizer name different start tokens.

        A config often keeps its family's default id after a start token has been added.
        """
        bos_ids = tokenizer.encode_continuation(tokenizer.special_tokens.get("bos_token", ""))
        start_id = config.start_id
        is_settled = self.options.start_id is not None or self._settings.has("assumed")
        if is_settled or start_id is None or len(bos_ids) != 1 or bos_ids[0] == start_id:
            return
        message = Message(
            "The files of {model} disagree about the start token. It is read with {start} (id "
            "{start_id}), and its tokenizer names {named} (id {named_id}).",
            model=self.title,
            start=tokenizer.label(start_id),
            start_id=start_id,
            named=tokenizer.label(bos_ids[0]),
            named_id=bos_ids[0],
        )
        self._assume_start(message)

    def _choose_end_ids(self, tokenizer: Tokenizer, vocab_size: int) -> tuple[int, ...]:
        """Returns the end tokens. The config may give none, or keep an id that the model lacks."""
        eos = self.eos_token_id
        config_ids = eos if isinstance(eos, list) else [eos]
        valid_ids = tuple(
            token for token in config_ids if type(token) is int and token < vocab_size
        )
        is_null_in_config = eos is None and self._settings.has("eos_token_id")
        if valid_ids or (is_null_in_config and not tokenizer.end_id):
            return valid_ids
        end_of_text, _ = tokenizer.split(END_OF_TEXT, 0)
        fallback_ids: set[int | None] = {end_of_text[0]} if len(end_of_text) == 1 else set()
        fallback_ids.add(tokenizer.end_id)
        return tuple(token for token in fallback_ids if token is not None)

    def _choose_start_id(self, config: Config, tokenizer: Tokenizer) -> int | None:
        """Picks the start token: the user's, the tokenizer's, the config's, or a likely one."""
        if (user_id := self.options.start_id) is not None:
            if user_id >= config.vocab_size:
                message = Message(
                    "The start token must be an id from 0 to {last}.",
                    last=config.vocab_size - 1,
                )
                raise NeedsError(Setting.START, message)
            return user_id
        if tokenizer.start_id is not None and tokenizer.start_id < config.vocab_size:
            return tokenizer.start_id
        if self._settings.get("bos_token_id") is not None:
            return config.start_id
        start_id = config.start_id
        if start_id is None and not self._settings.has("bos_token_id"):
            bos_ids = tokenizer.encode_continuation(tokenizer.special_tokens.get("bos_token", ""))
            is_learners = self._checkpoint or not self._settings.has("model_type")
            if is_learners and len(bos_ids) == 1 and bos_ids[0] < config.vocab_size:
                return bos_ids[0]
            end_of_text, _ = tokenizer.split(END_OF_TEXT, 0)
            if len(end_of_text) == 1 and end_of_text[0] < config.vocab_size:
                start_id = end_of_text[0]
        is_gpt2_default = isinstance(tokenizer, Gpt2Tokenizer) and start_id == GPT2_SIZE - 1
        if start_id is not None and not is_gpt2_default:
            label = tokenizer.label(start_id)
            message = Message(
                "{model} names no start token, and is assumed to use {word}.",
                model=self.title,
                word=label,
            )
            self.assumptions.append(Assumption(Setting.START, message))
        return start_id
