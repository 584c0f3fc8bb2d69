"""The model that `load` gives."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from headscope.language import Message
from headscope.models.core.torch_defaults import default_torch_settings
from headscope.models.core.transformer import Transformer
from headscope.models.core.untrained import untrained_parameters
from headscope.models.errors import HeadscopeError, brief, check_type, is_integer, warn
from headscope.models.heads import Head
from headscope.models.masks import Masks, WrittenMasks
from headscope.models.rules.rule import Rule
from headscope.models.runs.generation import Sampler, TextGenerator
from headscope.models.runs.head_parameters import extract_head_parameters
from headscope.models.runs.loaded import LoadedModel, ModelMetadata
from headscope.models.runs.running import run_work
from headscope.models.runs.trace import Array, Trace
from headscope.models.tokenizers.base import Tokens, dropped_sentence
from headscope.models.work import Work, finish


class Model(LoadedModel):
    """A loaded model, which runs on a text, continues it, and gives its heads' parameters."""

    @default_torch_settings()
    def run(
        self,
        text: str | Sequence[int],
        *,
        start_token: bool | None = None,
        masks: WrittenMasks | None = None,
        reuse: Trace | None = None,
    ) -> Trace:
        """Runs the model on a text, or on token ids exactly as given.

        The start token goes in front unless the model's makers or its chat template leave it out.
        `masks` maps a site, such as a head, to what it is set to. `reuse` is any earlier trace.
        It changes the time taken, and the result only by rounding.
        """
        tokens = self.read(text, start_token)
        valid_masks = Masks.of(masks).checked(self.config, len(tokens))
        earlier_runs = []
        if reuse is not None:
            check_type("reuse", reuse, Trace, "model.run()")
            earlier_runs.append(reuse.layers)
        return finish(run_work(self, tokens, valid_masks, earlier_runs))

    @default_torch_settings()
    def generate(
        self,
        text: str | Sequence[int],
        count: int,
        *,
        start_token: bool | None = None,
        masks: WrittenMasks | None = None,
        temperature: float = 0.0,
        seed: int | None = None,
    ) -> Trace:
        """Adds up to `count` tokens to a text, stopping at an end token, and returns the trace."""
        self.check_causal()
        tokens = self.read(text, start_token)
        sampler = Sampler(temperature, seed)
        valid_masks = Masks.of(masks).checked(self.config, len(tokens))
        if not is_integer(count) or count < 0:
            raise HeadscopeError("count must be 0 or more, not {count}.", count=brief(count))
        generation = TextGenerator(finish(run_work(self, tokens, valid_masks)), sampler)
        while len(generation.new) < count and not generation.ending:
            finish(generation.step())
        return generation.trace

    def chat_text(self, messages: Sequence[Mapping[str, str]], **options: object) -> str:
        """The model's own template applied to {"role", "content"} dicts, ready for its answer.

        If the last message is the assistant's, the text is ready for that answer to go on.
        `options`, such as `enable_thinking=False`, are handed to the template.
        """
        return finish(self.chat(messages, **options))

    @default_torch_settings()
    def head_parameters(self, head: Head) -> dict[str, Tensor]:
        """Returns a head's matrices, such as "W_query" [d_model, d_head], biases and norms."""
        return extract_head_parameters(self.transformer, self.config.check_head(head))

    @default_torch_settings()
    def embedding(self) -> Tensor:
        """Returns [vocab_size, d_model]: each token's vector, as it enters the residual stream."""
        return self.network.embed_tokens(torch.arange(self.config.vocab_size)).cpu()

    @default_torch_settings()
    def unembedding(self) -> Tensor:
        """Returns [vocab_size, d_model]: the rows that make the final norm's output into logits."""
        return (self.network.unembedding or self.transformer.unembedding).matrix.cpu().clone()

    @default_torch_settings()
    def untrained(self, seed: int = 0) -> "Model":
        """Returns a model of the same shape and vocabulary with random weights, as a control."""
        if not is_integer(seed) or not 0 <= seed < 2**63:
            raise HeadscopeError(
                "The seed must be a whole number from 0 up, not {seed}.", seed=brief(seed)
            )
        with torch.inference_mode(False):  # a gradient may pass through it later
            return finish(self.untrained_work(int(seed)))

    # The rest serves the analyses and the window, and is not part of the public interface.

    def untrained_work(self, seed: int) -> Work["Model"]:
        parameters = yield from untrained_parameters(self.config, self.transformer.parameters, seed)
        metadata = ModelMetadata(
            Message("{model}, untrained", model=self.metadata.title),
            needs_start_token=self.metadata.needs_start_token,
            eos_ids=self.metadata.eos_ids,
        )
        return Model(Transformer(self.config, parameters), self.tokenizer, metadata)

    def read(self, text: str | Sequence[int], start_token: bool | None) -> Tokens:
        """Returns the tokens of a caller's text or ids, or raises if they do not fit."""
        if not isinstance(text, str):
            return self.tokens_of(text)
        tokens = self.tokenize(text, start_token)
        self.check_fits(tokens)
        warn(dropped_sentence(tokens.dropped))
        return tokens


def check_model(model: Model) -> None:
    """Raises unless an analysis can take this as its model."""
    check_type("model", model, Model, "load()")
    model.check_causal()


@default_torch_settings()
def head_rules(model: Model) -> dict[Head, Rule]:
    """Every head's rule, the safest to replace first. Fitted on first use, and then cached."""
    check_model(model)
    rules = finish(model.rules.work())
    return {head: rules[head] for head in finish(model.rule_order.work())}


@default_torch_settings()
def head_scores(model: Model) -> dict[str, Array]:
    """Returns [L, H] scores by name: "previous", "same", "induction", "copying" and "resting"."""
    check_model(model)
    traits = finish(model.traits.work())
    return {trait.value: scores.copy() for trait, scores in traits.items()}
