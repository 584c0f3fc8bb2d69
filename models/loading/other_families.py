"""Opens a family that our own pass lacks with the code of `transformers`, and no other."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from torch import nn

from headscope.language import Message, join_sentences
from headscope.models.errors import HeadscopeError, brief, first_line
from headscope.models.formats.families import FAMILIES
from headscope.models.formats.settings import Settings, read_json
from headscope.models.loading.assembly import Assembly
from headscope.models.loading.modules import by_own_code, of_transformers
from headscope.models.runs.model import Model
from headscope.models.watched.copying import prepared
from headscope.models.work import Progress, Work

SCRIPT_ADVICE = Message(
    "Any model opens with its own code: write a script that builds it, and open that as "
    "file.py:name. The manual's page on models has one of five lines."
)
OTHER_TASK = re.compile(r"For(?!CausalLM|ConditionalGeneration)[A-Z]")  # as in BertForMaskedLM
# Whatever a config.json asks for, nothing is fetched or compiled.
PLAIN_CODE = {"attn_implementation": "eager", "experts_implementation": "eager"}
LOCAL = {"trust_remote_code": False, "local_files_only": True}


def read_config(assembly: Assembly, folder: Path) -> Any:
    """Returns a folder's `transformers` config, or refuses it before its weights are needed."""
    values = read_json(folder / "config.json")
    settings = Settings(values)
    settings.require(quantization_config=None, rope_interleaved=False)  # it would ignore the last
    family = settings.get("model_type")
    transformers = _transformers()
    is_known = isinstance(family, str) and family in transformers.CONFIG_MAPPING
    # A family's own code often goes on being named after it has joined transformers.
    if not is_known or (settings.get("auto_map") and family in FAMILIES):
        problem = Message(
            "{model} needs code that is not in transformers (model_type = {family}), and code "
            "from a model's files is never run.",
            model=assembly.title,
            family=brief(family),
        )
        raise HeadscopeError(join_sentences(problem, SCRIPT_ADVICE))

    with _as_fault_in_files(assembly):
        config = transformers.AutoConfig.from_pretrained(folder, **LOCAL)
        can_fill_gaps = type(config) in transformers.MODEL_FOR_MASKED_LM_MAPPING  # as BERT does
        other_tasks = list(filter(OTHER_TASK.search, config.architectures or ()))
        is_language_model = (
            type(config) in transformers.MODEL_FOR_CAUSAL_LM_MAPPING
            and not config.is_encoder_decoder
            and (not can_fill_gaps or getattr(config, "is_decoder", True))
            and not other_tasks
        )
        if not is_language_model:
            raise HeadscopeError(
                "{model} is not a causal language model: it is {kind}. Choose one that predicts "
                "the next token, as GPT-2 does.",
                model=assembly.title,
                kind=brief(next(iter(other_tasks), family)),
            )
        with torch.device("meta"):
            empty = transformers.AutoModelForCausalLM.from_config(
                config, trust_remote_code=False, **PLAIN_CODE
            )
    assembly.check_memory_for(empty)
    return config


def load_folder(assembly: Assembly, folder: Path) -> Work[Model]:
    yield Progress(Message("Starting transformers"))
    config = read_config(assembly, folder)
    tokenizer = yield from assembly.find_tokenizer(config.get_text_config().vocab_size, folder)
    yield Progress(Message("Reading the weights"))
    with _as_fault_in_files(assembly):
        module, report = _transformers().AutoModelForCausalLM.from_pretrained(
            folder,
            config=config,
            dtype=torch.float32,
            weights_only=True,
            output_loading_info=True,
            **LOCAL,
            **PLAIN_CODE,
        )
    if missing := sorted(report["missing_keys"]):
        raise HeadscopeError(
            "The weights of {model} lack {name}. Open the whole language model.",
            model=assembly.title,
            name=missing[0],
        )
    assembly.remark = _remark(assembly.title, config, sorted(report["unexpected_keys"]))
    _unmap(module)
    of_transformers(assembly, module)
    return (yield from by_own_code(assembly, prepared(module, assembly.device), tokenizer))


def _remark(title: str, config: Any, unused: list[str]) -> str:
    sentences = []
    if getattr(config, "auto_map", None):
        sentences.append(
            Message("{model} names code of its own. That of transformers is used.", model=title)
        )
    if unused:
        sentences.append(Message("Some weights are not used, such as {name}.", name=unused[0]))
    return join_sentences(*sentences)


def _unmap(module: nn.Module) -> None:
    """Copies the weights, so that their file can be written again."""
    for tensor in (*module.parameters(), *module.buffers()):
        tensor.data = tensor.data.clone()


def _transformers() -> Any:
    os.environ["USE_HUB_KERNELS"] = "NO"  # some families would fetch compiled code from the hub
    import transformers  # this takes seconds

    return transformers


@contextmanager
def _as_fault_in_files(assembly: Assembly) -> Iterator[None]:
    """Silences `transformers`, and turns its errors into ours."""
    logging = _transformers().logging
    verbosity = logging.get_verbosity()
    had_bars = logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    except HeadscopeError:
        raise
    except Exception as error:  # it raises every kind
        raise HeadscopeError(
            "transformers cannot open {model}: {reason}.",
            model=assembly.title,
            reason=first_line(error),
        ) from error
    finally:
        logging.set_verbosity(verbosity)
        if had_bars:
            logging.enable_progress_bar()
