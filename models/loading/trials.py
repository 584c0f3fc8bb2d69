"""Measuring what a checkpoint does not record, by trying each choice on the reference text.

A choice is taken only if it wins by a wide margin. Otherwise the user is asked.
docs/models.md gives the reasons for the margins.
"""

import math
from collections.abc import Mapping, Set
from dataclasses import replace
from typing import TypeVar

from torch import Tensor

from headscope.language import Message
from headscope.models.assumptions import Activation, Assumption, NeedsError, Setting
from headscope.models.core.config import Config
from headscope.models.core.transformer import Transformer
from headscope.models.errors import HeadscopeError
from headscope.models.formats.checkpoint import Checkpoint, heads_text, rotary_text
from headscope.models.rules.passages import SHORT, cut_passages, passage_losses, reference_text
from headscope.models.tokenizers.base import Tokenizer
from headscope.models.work import Progress, Work, quietly

T = TypeVar("T")

WIDE = 0.3  # nats a token; a barely trained model has smaller margins, and often the wrong winner
SURE = 4  # standard errors
TRAINED = 0.5  # nats a token better than an even guess
HARMLESS = 0.01  # nats a token, between two activations that cannot be told apart
LARGE = 100_000_000  # bytes of weights; a larger model gets the shorter trials
TOKENS = 256  # for the head count
FEWER_TOKENS = 64  # for the activation
WINDOWS = (2, 4, 8, 16, 32, 64, 128, 256)
FEWER_WINDOWS = (4, 16, 64)
WINDOW_TOKENS = 1024
FEWER_WINDOW_TOKENS = 256
DIVISOR_TOKENS = 4096  # the lecture's tokens are characters, and its models small
BASES = (1e4, 1e5, 1e6)
DOING = Message("Measuring what the checkpoint does not record")


class Trials:
    """Finds a checkpoint's unrecorded settings by comparing each choice's loss on English text."""

    def __init__(self, title: str, transformer: Transformer, tokenizer: Tokenizer) -> None:
        self._title = title
        self._parameters = transformer.parameters
        self._tokenizer = tokenizer
        self.config = transformer.config  # with all that has been found so far
        self.findings: list[Assumption] = []
        self._is_large = self.config.float32_bytes > LARGE
        self._tokens = FEWER_TOKENS if self._is_large else TOKENS

    def settle(self, unsaid: Set[Setting], checkpoint: Checkpoint) -> Work[None]:
        if Setting.HEADS in unsaid:
            yield from self._find_heads()
        if Setting.ACTIVATION in unsaid:
            yield from self._find_activation()
        if Setting.WINDOW in unsaid:
            yield from self._rule_out_a_window(checkpoint.may_have_window)
        if Setting.ROTARY in unsaid:
            yield from self._confirm_rotary(checkpoint.is_usual)
        if Setting.DIVISOR in unsaid:
            yield from self._find_divisor()

    def _find_heads(self) -> Work[None]:
        options = {
            count: self.config.with_heads(count) for count in self.config.possible_head_counts
        }
        losses = yield from self._losses(options, SHORT, self._tokens)
        best = self._best_if_trained(losses)
        if best is None or not _wins_widely(best, losses):
            raise NeedsError(
                Setting.HEADS,
                Message(
                    "{model} does not record how many heads share its width of {width}, and no "
                    "count clearly fits its weights best. Give the count with --n-heads, n_heads "
                    "or “Set the head count”.",
                    model=self._title,
                    width=self.config.d_model,
                ),
            )
        self.config = options[best]
        self._found(
            Setting.HEADS,
            Message(
                "{model} does not record its head count. It is read with {heads}, which predict "
                "English far better than any other count.",
                model=self._title,
                heads=heads_text(self.config),
            ),
        )

    def _find_activation(self) -> Work[None]:
        """Finds the activation that fits best. The two gelus are so alike they count as one."""
        options = {each: replace(self.config, activation=each) for each in Activation}
        losses = yield from self._losses(options, SHORT, self._tokens)
        usual = losses.get(Activation.GELU)
        tanh = losses.pop(Activation.GELU_TANH, None)
        best = self._best_if_trained(losses)
        if best not in (None, Activation.GELU) and _wins_widely(best, losses):
            self.config = options[best]
            self._found(
                Setting.ACTIVATION,
                Message(
                    "{model} does not record its activation. It is read with {best}, the best fit.",
                    model=self._title,
                    best=best,
                ),
            )
            return
        if usual is None or tanh is None or (best and _is_in_doubt(usual, tanh, losses[best])):
            raise NeedsError(
                Setting.ACTIVATION,
                Message(
                    "{model} does not record its activation, and its weights do not tell. nanoGPT "
                    "uses gelu, and minGPT and build-nanogpt gelu_tanh. Give it with "
                    "--activation, activation= or “Set the activation”.",
                    model=self._title,
                ),
            )
        why = (
            Message("no other fits it clearly better")
            if best
            else Message("it predicts no English with any")
        )
        self._found(
            Setting.ACTIVATION,
            Message(
                "{model} does not record its activation. It is read with nanoGPT's gelu, since "
                "{reason}.",
                model=self._title,
                reason=why,
            ),
        )

    def _rule_out_a_window(self, is_likely: bool) -> Work[None]:
        """Asks the user for a window size if the model predicts better with a sliding window.

        The window that does best is often not the true one, so it is never chosen here.
        If one `is_likely` and no trial can tell, the user is asked too.
        """
        sizes = FEWER_WINDOWS if self._is_large else WINDOWS
        tokens = FEWER_WINDOW_TOKENS if self._is_large else WINDOW_TOKENS
        length = min(self.config.n_ctx, tokens)
        options = {x: self.config.with_windows((x,)) for x in (0, *sizes) if x < length}
        losses = yield from self._losses(options, length, tokens)
        if is_likely and self._best_if_trained(losses) is None:
            raise NeedsError(
                Setting.WINDOW,
                Message(
                    "{model} has no att.mask, like the book's model with a sliding window. It "
                    "predicts no English, so no trial can tell whether it has one. {how}",
                    model=self._title,
                    how=HOW_TO_GIVE_A_WINDOW,
                ),
            )
        if not losses:
            told = Message(
                "{model} does not record whether it has a sliding window. It reads no English, so "
                "none could be looked for.",
                model=self._title,
            )
            self._found(Setting.WINDOW, told)
        if self._best_if_trained(losses) is not None and any(
            _is_surely_lower(each[:, size:], losses[0][:, size:]) for size, each in losses.items()
        ):
            raise NeedsError(
                Setting.WINDOW,
                Message(
                    "{model} predicts better when it sees only the latest tokens, so it may have "
                    "been trained with a sliding window. {how}",
                    model=self._title,
                    how=HOW_TO_GIVE_A_WINDOW,
                ),
            )

    def _confirm_rotary(self, is_usual: bool) -> Work[None]:
        """Keeps the usual rotation unless another does better. Near bases are hard to tell."""
        if is_usual:
            options = {0.0: self.config} | {x: self.config.with_rotary((x,)) for x in BASES}
            losses = yield from self._losses(options, self._tokens, self._tokens)
            best = self._best_if_trained(losses)
            is_usual = best is None or not _is_surely_lower(losses[best], losses[0])
        if not is_usual:
            raise NeedsError(
                Setting.ROTARY,
                Message(
                    "{model} does not record its rotary base, which its code calls rope_theta or "
                    "rope_base. Llama 2 has 10000, Llama 3.2 has 500000,32 and Qwen3 1000000. "
                    "Give it with --rotary, rotary= or “Set the rotary base”.",
                    model=self._title,
                ),
            )
        told = Message(
            "{model} does not record its rotary base. It is read with {rotary}, as is usual for "
            "it.",
            model=self._title,
            rotary=rotary_text(self.config),
        )
        self._found(Setting.ROTARY, told)

    def _find_divisor(self) -> Work[None]:
        """Chooses between the lecture's two forms: its script's, and its notebook's."""
        wide = replace(self.config, divisor=math.sqrt(self.config.d_model))
        options = {self.config.d_head: self.config, self.config.d_model: wide}
        tokens = WINDOW_TOKENS if self._is_large else DIVISOR_TOKENS
        losses = yield from self._losses(options, SHORT, tokens)
        best = self._best_if_trained(losses)
        notebook = f"{wide.divisor:.7g}"
        if best and not any(_is_surely_lower(losses[best], each) for each in losses.values()):
            raise NeedsError(
                Setting.DIVISOR,
                Message(
                    "{model} does not record what its scores are divided by, and its weights do "
                    "not tell. The lecture's script has {divisor:.7g}, and its notebook "
                    "{notebook}. Give it with --divisor, divisor= or “Set the scores' divisor”.",
                    model=self._title,
                    divisor=self.config.scoring(0).divisor,
                    notebook=notebook,
                ),
            )
        root = best or self.config.d_head
        self.config = options[root]
        self._found(
            Setting.DIVISOR,
            Message(
                "{model} does not record what its scores are divided by. It is read with √{root}, "
                "which predicts English better.",
                model=self._title,
                root=root,
            )
            if best
            else Message(
                "{model} does not record what its scores are divided by. It is read with √{root}, "
                "as in the lecture's script. Its notebook divides by {notebook}.",
                model=self._title,
                root=root,
                notebook=notebook,
            ),
        )

    def _losses(self, options: Mapping[T, Config], length: int, most: int) -> Work[dict[T, Tensor]]:
        """Returns each option's [passages, tokens] losses, or {} if the text cannot be read."""
        try:
            passages = cut_passages(reference_text(), self._tokenizer, self.config, length, 1)
        except HeadscopeError:
            return {}
        passages = passages[: max(1, most // passages.shape[1])]
        losses = {}
        for done, (option, config) in enumerate(options.items()):
            work = passage_losses(Transformer(config, self._parameters), passages)
            losses[option] = yield from quietly(work, Progress(DOING, done / len(options)))
        return losses

    def _best_if_trained(self, losses: Mapping[T, Tensor]) -> T | None:
        """Returns the option with the least loss, or None if none clearly beats an even guess."""
        bar = math.log(self.config.vocab_size) - TRAINED
        means = {option: float(each.mean()) for option, each in losses.items()}
        return min((x for x in means if means[x] < bar), key=means.__getitem__, default=None)

    def _found(self, setting: Setting, sentence: str) -> None:
        self.findings.append(Assumption(setting, sentence))


HOW_TO_GIVE_A_WINDOW = Message(
    "Give its size, or 0 for none, with --window, window= or “Set the window”."
)


def _wins_widely(best: T, losses: Mapping[T, Tensor]) -> bool:
    rivals = (each for option, each in losses.items() if option != best)
    return all(float((each - losses[best]).mean()) >= WIDE for each in rivals)


def _is_in_doubt(gelu: Tensor, tanh: Tensor, best: Tensor) -> bool:
    """Whether plain gelu is a doubtful choice, given the losses with each gelu and the best."""
    return float((gelu - tanh).abs().mean()) > HARMLESS or _is_surely_lower(best, gelu)


def _is_surely_lower(losses: Tensor, others: Tensor) -> bool:
    gains = (others - losses).flatten()
    return len(gains) > 1 and bool(gains.mean() > SURE * gains.std() / math.sqrt(len(gains)))
