"""Loads a torch module: into our own pass if that gives its logits, and else to run as it is."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from torch import nn

from headscope.models.core.fingerprint import checksum_of, fingerprint_of
from headscope.models.errors import HeadscopeError
from headscope.models.formats.files import extract_state_dict
from headscope.models.formats.recorded import N_CTX_KEYS, TOKEN_ID_KEYS
from headscope.models.formats.settings import Settings
from headscope.models.loading import chapter3, own_pass
from headscope.models.loading.assembly import Assembly
from headscope.models.loading.own_pass import find_settings, transformers_config
from headscope.models.loading.setting_inference import is_harmed_by_start
from headscope.models.runs.model import Model
from headscope.models.tokenizers.base import Tokenizer
from headscope.models.watched.calling import CodeError
from headscope.models.watched.copying import half_buffers, private_copy
from headscope.models.watched.opening import watch
from headscope.models.work import Work

CONTEXT_NAMES = (*N_CTX_KEYS, "block_size", "n_ctx", "n_positions")


def from_module(assembly: Assembly, module: nn.Module) -> Work[Model]:
    """Loads a copy of a module, and leaves the module as it was."""
    names = list(module.state_dict())
    if names and chapter3.is_chapter_3(names):
        tensors = extract_state_dict(module.state_dict(), assembly.title)
        return chapter3.from_module(assembly, module, tensors)
    with suppress(HeadscopeError):  # whatever is amiss, the module's own code will show it
        return (yield from own_pass.from_module(assembly.anew(), module))

    assembly.check_memory_for(module)
    if transformers_config(module) is None:
        assembly.note_token_ids(dict(reversed(list(find_settings(module, TOKEN_ID_KEYS)))))
    else:
        of_transformers(assembly, module)
    try:
        return (yield from by_own_code(assembly, private_copy(module, assembly.device, {})))
    except CodeError:
        if not (kept := half_buffers(module)):
            raise
    # Some code, such as nanochat's, asserts that its tables are in 16 bits.
    return (yield from by_own_code(assembly, private_copy(module, assembly.device, kept)))


def of_transformers(assembly: Assembly, module: nn.Module) -> None:
    """Takes the start and end tokens from a `transformers` model."""
    config = transformers_config(module)
    assembly.note_settings(Settings(config.to_dict() | config.get_text_config().to_dict()))
    assembly.eos_token_id = own_pass.generation_eos_id(module) or assembly.eos_token_id


def by_own_code(
    assembly: Assembly, module: nn.Module, tokenizer: Tokenizer | None = None
) -> Work[Model]:
    """Makes a model that runs a module, which must be ready to be watched and is then ours."""
    network = yield from watch(module, assembly.device, _recorded_context(module))
    config = network.config
    assembly.check_options(config)
    tokenizer = tokenizer or (yield from own_pass.tokenizer_of(assembly, module, config))
    config = replace(config, start_id=assembly.recorded_start_id(config.vocab_size))
    network = replace(network, config=assembly.with_start_id(config, tokenizer))
    is_start_given = assembly.options.start_id is not None or tokenizer.start_id is not None
    if not is_start_given and (yield from is_harmed_by_start(network, tokenizer)):
        network = replace(network, config=replace(config, start_id=None))
        assembly.assume_no_start()
    fingerprint = fingerprint_of(checksum_of(x.flatten()) for x in module.parameters())
    return Model(network, tokenizer, assembly.metadata(config, tokenizer, fingerprint))


def _recorded_context(module: nn.Module) -> int | None:
    """Returns how many tokens a module says that it takes."""
    if config := transformers_config(module):  # there `block_size` may mean other things
        values: Iterable[object] = [
            getattr(config.get_text_config(), name, None) for name in N_CTX_KEYS
        ]
    else:
        values = (value for _, value in find_settings(module, CONTEXT_NAMES))
    return next((value for value in values if type(value) is int and value > 2), None)
