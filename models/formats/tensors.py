"""A model's tensors by name, each checked as it is taken."""

import re
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from headscope.language import Message
from headscope.models.core.config import Config
from headscope.models.core.fingerprint import checksum_of, fingerprint_of
from headscope.models.core.half_precision import HALF_DTYPES, keeps_16_bits
from headscope.models.core.heap import release_freed_memory
from headscope.models.core.parameters import Block, Linear, Norm, Parameters
from headscope.models.core.products import pack_block, pack_unembedding
from headscope.models.errors import HeadscopeError, UnsupportedError, brief
from headscope.models.formats.files import Readers
from headscope.models.work import Progress, Work

TOKEN_EMBEDDING = re.compile(
    r"(.*\.)?(wte|tok_emb(eddings)?|embed_in|embed_tokens|token_embedding_table)\.weight"
)
BUFFERS = re.compile(  # causal masks, rotary tables and cached keys, which are not weights
    r"(^|\.)(attn\.bias|attention\.bias|masked_bias|mask|tril|inv_freq|(freqs_)?(cos|sin)"
    r"|(freqs|pos)_cis|rope\.freqs|cache_[kv])$"
)
TIED_NAMES = {"lm_head.weight": "model.embed_tokens.weight"}
FLOAT_DTYPES = (torch.float16, torch.bfloat16, torch.float32, torch.float64)

UNSUPPORTED_FEATURES = {  # each with a pattern in the names of its tensors
    Message("LoRA adapters"): r"lora",
    Message("a classifier head"): r"^(score|classifier|qa_outputs|multiple_choice_head)\.",
    Message("a mixture of experts (MoE)"): r"\.experts\.|\.ff\.gate\.",
    Message("multi-head latent attention (MLA)"): r"\.W_(DKV|UK|UV)\.",
    Message("cross-attention"): r"\.crossattention\.",
}


def normalize_names(readers: Readers) -> Readers:
    """Returns the readers without wrappers' name prefixes, and without buffers.

    It raises if a tensor's name shows a feature that headscope does not implement.
    """
    for feature, pattern in UNSUPPORTED_FEATURES.items():
        for name in readers:
            if re.search(pattern, name, re.IGNORECASE):
                raise unsupported_error(feature, brief(name))
    readers = {name.replace("_orig_mod.", ""): read for name, read in readers.items()}
    if "model.norm.weight" in readers and not any(map(TOKEN_EMBEDDING.fullmatch, readers)):
        # Of two tied matrices, save_pretrained may have kept only the output's.
        readers = {TIED_NAMES.get(name, name): read for name, read in readers.items()}
    # The token embedding's name shows the wrappers' prefixes. Other names may have only some.
    embedding = next(filter(None, map(TOKEN_EMBEDDING.fullmatch, readers)), None)
    wrappers = embedding[1].split(".")[:-1] if embedding and embedding[1] else []
    prefixes = [""]  # the longest first
    for wrapper in wrappers:
        prefixes.insert(0, f"{prefixes[0]}{wrapper}.")
    return {
        name.removeprefix(next(filter(name.startswith, prefixes))): read
        for name, read in readers.items()
        if not BUFFERS.search(name)
    }


def unsupported_error(feature: str, evidence: str) -> HeadscopeError:
    return UnsupportedError(
        "This model has {what} ({evidence}), which headscope does not implement.",
        what=feature,
        evidence=evidence,
    )


def missing_tensor_error(name: str) -> HeadscopeError:
    return UnsupportedError(
        "The weights lack the tensor {name}. Save or download them again.", name=name
    )


class Tensors:
    """Hands out a model's tensors by name, checking the shape, type and values of each."""

    def __init__(self, readers: Readers, device: torch.device) -> None:
        self._readers = normalize_names(readers)
        self._device = device
        self._checksums: list[int] = []

    @property
    def fingerprint(self) -> str:
        """The fingerprint of all the tensors taken so far."""
        return fingerprint_of(self._checksums)

    def __contains__(self, name: str) -> bool:
        return name in self._readers

    def take(self, name: str, *shape: int) -> Tensor:
        """Reads and checks a tensor. It is float32, unless it is a matrix that can keep 16 bits."""
        if name not in self._readers:
            raise missing_tensor_error(name)
        tensor = self._readers.pop(name)().detach()
        if tensor.shape != shape:
            raise UnsupportedError(
                "The tensor {name} has the shape {shape}, and the model needs {needed}. Check "
                "that the weights and the config belong together.",
                name=name,
                shape=list(tensor.shape),
                needed=list(shape),
            )
        if tensor.dtype not in FLOAT_DTYPES or tensor.layout != torch.strided or tensor.is_meta:
            raise HeadscopeError(
                "The tensor {name} is not plain floating point ({dtype}). Open the model in "
                "float32, float16 or bfloat16, not quantized.",
                name=name,
                dtype=tensor.dtype,
            )
        self._checksums.append(checksum_of(tensor))
        stays_half = (
            tensor.ndim == 2 and tensor.dtype in HALF_DTYPES and keeps_16_bits(self._device)
        )
        tensor = tensor.to(self._device, tensor.dtype if stays_half else torch.float32).contiguous()
        if not all(extreme.isfinite() for extreme in tensor.aminmax()):
            raise HeadscopeError(
                "The tensor {name} holds NaN or infinity, so training has probably diverged. "
                "Open an earlier checkpoint.",
                name=name,
            )
        return tensor

    def weight_and_bias(
        self, name: str, rows: int, columns: int, bias: bool
    ) -> tuple[Tensor, Tensor | None]:
        weight = self.take(f"{name}.weight", rows, columns)
        return weight, self.take(f"{name}.bias", rows) if bias else None

    def linear(self, name: str, rows: int, columns: int, bias: bool = True) -> Linear:
        return Linear(*self.weight_and_bias(name, rows, columns, bias))

    def fused_linear(self, rows_by_name: dict[str, int], columns: int, bias: bool) -> Linear:
        """Takes several linear layers that read the same input, and stacks them into one."""
        layers = [
            self.weight_and_bias(name, rows, columns, bias) for name, rows in rows_by_name.items()
        ]
        weights = [weight for weight, _ in layers]
        biases = [layer_bias for _, layer_bias in layers if layer_bias is not None]
        return Linear(torch.cat(weights), torch.cat(biases) if bias else None)

    def norm(self, name: str, width: int, shift: bool = True) -> Norm:
        scale = self.take(f"{name}.weight", width)
        return Norm(scale, self.take(f"{name}.bias", width) if shift else None)

    def check_all_taken(self) -> None:
        if self._readers:
            raise UnsupportedError(
                "The weights hold {name}, which has no place in this kind of model. "
                "Ignoring it could give wrong numbers.",
                name=brief(next(iter(self._readers))),
            )


@dataclass(frozen=True)
class Layout:
    """Where one format keeps the parts of a model: tensor names, and functions that take them."""

    token_embedding: str
    position_embedding: str | None
    unembedding: str
    block: Callable[[Tensors, int], Block]
    final_norm: Callable[[Tensors], Norm | None]
    allows_output_bias: bool = False

    def convert(self, config: Config, tensors: Tensors) -> Work[Parameters]:
        """Takes all of a model's tensors, and arranges them as the transformer's Parameters."""
        blocks = []
        for layer in range(config.n_layers):
            yield Progress(Message("Reading the weights"), layer / config.n_layers)
            blocks.append(pack_block(self.block(tensors, layer)))
        token_embedding = tensors.take(self.token_embedding, config.vocab_size, config.d_model)
        # A module in memory may call it lm_head, whatever its files do.
        output_name = "lm_head.weight" if "lm_head.weight" in tensors else self.unembedding
        if output_name not in tensors and not config.tied:
            raise HeadscopeError(
                "The weights lack the output layer, {name}, as a model that gives no "
                "predictions does. Open the whole language model, such as "
                "AutoModelForCausalLM gives.",
                name=output_name,
            )
        unembedding = token_embedding
        if output_name in tensors:
            stored = tensors.take(output_name, config.vocab_size, config.d_model)
            if stored.dtype != token_embedding.dtype or not torch.equal(stored, token_embedding):
                unembedding = stored
        position_embedding = None
        if self.position_embedding:
            position_embedding = tensors.take(
                self.position_embedding, config.n_ctx, config.d_model
            ).float()
        final_norm = self.final_norm(tensors)
        bias_name = output_name.replace(".weight", ".bias")
        if self.allows_output_bias and bias_name in tensors:
            output = Linear(unembedding.float(), tensors.take(bias_name, config.vocab_size))
        else:
            output = pack_unembedding(unembedding, tied=unembedding is token_embedding)
        tensors.check_all_taken()
        release_freed_memory()
        return Parameters(token_embedding, position_embedding, tuple(blocks), final_norm, output)
