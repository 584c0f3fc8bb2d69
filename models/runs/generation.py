"""Text generation, a token at a time."""

import math

import numpy as np
import torch
from torch import Tensor

from headscope.models.errors import HeadscopeError, brief
from headscope.models.runs.running import run_work
from headscope.models.runs.stop_reason import StopReason
from headscope.models.runs.trace import Trace
from headscope.models.tokenizers.base import Tokens
from headscope.models.tokenizers.kept_tokens import incomplete_character, with_continuation
from headscope.models.work import Work


class Sampler:
    """Picks the next token. Two samplers with one seed differ only where their logits do."""

    def __init__(self, temperature: float = 0.0, seed: int | None = None) -> None:
        if not isinstance(temperature, int | float | np.number) or not 0 <= temperature < math.inf:
            raise HeadscopeError(
                "The temperature must be 0 or more, not {temperature}.",
                temperature=brief(temperature),
            )
        if seed is not None and not (isinstance(seed, int | np.integer) and 0 <= seed < 2**63):
            raise HeadscopeError(
                "The seed must be a whole number from 0, not {seed}.", seed=brief(seed)
            )
        self._temperature = float(temperature)
        self._generator = torch.Generator()
        self._generator.manual_seed(self._generator.seed() if seed is None else int(seed))

    def choose(self, logits: Tensor) -> int:
        if not self._temperature:
            return int(logits.argmax())
        # With Gumbel's noise added, the largest logit is an exact draw from their softmax.
        uniform = torch.rand(len(logits), generator=self._generator, dtype=torch.float64)
        gumbel = -(-uniform.log()).log()
        return int((logits + self._temperature * gumbel).argmax())


class TextGenerator:
    """Continues a text one token at a time, keeping the trace of the whole."""

    def __init__(self, prompt: Trace, sampler: Sampler) -> None:
        self.trace = prompt
        self.new = list[int]()
        self._prompt = prompt.tokens
        self._sampler = sampler

    @property
    def ending(self) -> StopReason | None:
        model = self.trace.model
        if self.new and self.new[-1] in model.metadata.eos_ids:
            return StopReason.END_TOKEN
        return StopReason.CONTEXT if len(self.trace.tokens) >= model.max_tokens else None

    @property
    def is_in_a_character(self) -> bool:
        """Whether the text so far ends partway through a character's UTF-8 bytes."""
        return bool(incomplete_character(self.trace.model.tokenizer, self.trace.tokens.ids))

    def step(self) -> Work[None]:
        return self.add(self._sampler.choose(torch.from_numpy(self.trace.logits())))

    def add(self, token: int) -> Work[None]:
        trace = self.trace
        new_ids = [*self.new, token]
        tokens = with_continuation(trace.model.tokenizer, self._prompt, len(self._prompt), new_ids)
        self.trace = yield from run_work(trace.model, tokens, trace.masks, [trace.layers])
        self.new = new_ids


def complete_character(trace: Trace) -> Work[Tokens | None]:
    """Finishes a text that ends within a character with the likeliest tokens, or returns None."""
    tokenizer = trace.model.tokenizer
    generation = TextGenerator(trace, Sampler())

    def continues_character(pending: bytes, token: int) -> bool:
        """Whether a token extends the pending bytes, or finishes them as valid UTF-8."""
        joined = pending + tokenizer.written(token)
        still_pending = incomplete_character(tokenizer, [*generation.trace.tokens.ids[-3:], token])
        if still_pending == joined:
            return True
        return not still_pending and "\ufffd" not in joined.decode(errors="replace")

    while (
        pending := incomplete_character(tokenizer, generation.trace.tokens.ids)
    ) and not generation.ending:
        ranked = torch.from_numpy(generation.trace.logits()).argsort(descending=True).tolist()
        best = next((token for token in ranked if continues_character(pending, token)), None)
        if best is None:
            return None
        yield from generation.add(best)
    return generation.trace.tokens if generation.new else None
