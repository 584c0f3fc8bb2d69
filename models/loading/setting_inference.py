"""Infers the settings that a checkpoint does not record, by trying each on the reference text.

A choice is taken only if it wins by a wide margin. Otherwise the user is asked.
docs/methods.md gives the reasons for the margins.
"""

import math
from collections.abc import Mapping, Set
from dataclasses import replace
from typing import TypeVar

from torch import Tensor

from headscope.language import Message
from headscope.models.assumptions import Activation, Assumption, NeedsError, Setting
from headscope.models.core.config import Config
from headscope.models.core.network import Network
from headscope.models.core.transformer import Transformer
from headscope.models.errors import HeadscopeError
from headscope.models.formats.checkpoint import Checkpoint
from headscope.models.formats.reminders import heads_text, rotary_text
from headscope.models.rules.passages import SHORT, cut_passages, passage_losses, reference_text
from headscope.models.tokenizers.base import Tokenizer
from headscope.models.work import Progress, Work, with_fixed_progress

T = TypeVar("T")

# Margins of loss, in nats per token.
WIN_MARGIN = 0.3  # a barely trained model has smaller margins, and often the wrong winner
TRAINED_MARGIN = 0.5  # by which a trained model beats a uniform guess
START_MARGIN = 1.0  # a start token that is merely unusual costs less
GELU_TOLERANCE = 0.01  # within which the two gelus cannot be told apart
MIN_Z_SCORE = 4  # standard errors, for a difference in loss to be significant

LARGE_MODEL_BYTES = 100_000_000  # a larger model is tried on fewer tokens and windows
N_TOKENS = 256  # for the head count, the activation and the rotary base
N_TOKENS_IF_LARGE = 64
WINDOW_SIZES = (2, 4, 8, 16, 32, 64, 128, 256)
WINDOW_SIZES_IF_LARGE = (4, 16, 64)
N_WINDOW_TOKENS = 1024
N_WINDOW_TOKENS_IF_LARGE = 256
N_DIVISOR_TOKENS = 4096  # the lecture's tokens are characters, and its models small
N_DIVISOR_TOKENS_IF_LARGE = 1024
ROTARY_BASES = (1e4, 1e5, 1e6)

PROGRESS_MESSAGE = Message("Measuring what the checkpoint does not record")
WINDOW_ADVICE = Message("Give its size, or 0 for none, with --window, window= or “Set the window”.")


class SettingInference:
    """Finds a checkpoint's unrecorded settings by comparing each choice's loss on English text."""

    def __init__(self, title: str, transformer: Transformer, tokenizer: Tokenizer) -> None:
        self._title = title
        self._parameters = transformer.parameters
        self._tokenizer = tokenizer
        self.config = transformer.config  # with every setting inferred so far
        self.assumptions: list[Assumption] = []
        self._is_large = self.config.float32_bytes > LARGE_MODEL_BYTES
        self._n_tokens = N_TOKENS_IF_LARGE if self._is_large else N_TOKENS

    def infer(self, unknown_settings: Set[Setting], checkpoint: Checkpoint) -> Work[None]:
        """Infers each unknown setting into `config`, or raises a NeedsError for it."""
        if Setting.HEADS in unknown_settings:
            yield from self._find_heads()
        if Setting.ACTIVATION in unknown_settings:
            yield from self._find_activation()
        if Setting.WINDOW in unknown_settings:
            yield from self._rule_out_a_window(checkpoint.may_have_window)
        if Setting.ROTARY in unknown_settings:
            yield from self._confirm_rotary(checkpoint.has_default_rotary)
        if Setting.DIVISOR in unknown_settings:
            yield from self._find_divisor()

    def _find_heads(self) -> Work[None]:
        candidates = {
            count: self.config.with_heads(count) for count in self.config.possible_head_counts
        }
        losses = yield from self._losses(candidates, SHORT, self._n_tokens)
        best = self._best_if_trained(losses)
        if best is None or not _wins_by_margin(best, losses):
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
        self.config = candidates[best]
        self._add_assumption(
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
        candidates = {
            activation: replace(self.config, activation=activation) for activation in Activation
        }
        losses = yield from self._losses(candidates, SHORT, self._n_tokens)
        gelu_loss = losses.get(Activation.GELU)
        tanh_loss = losses.pop(Activation.GELU_TANH, None)
        best = self._best_if_trained(losses)
        if best not in (None, Activation.GELU) and _wins_by_margin(best, losses):
            self.config = candidates[best]
            self._add_assumption(
                Setting.ACTIVATION,
                Message(
                    "{model} does not record its activation. It is read with {best}, the best fit.",
                    model=self._title,
                    best=best,
                ),
            )
            return
        if (
            gelu_loss is None
            or tanh_loss is None
            or (best and _is_gelu_doubtful(gelu_loss, tanh_loss, losses[best]))
        ):
            raise NeedsError(
                Setting.ACTIVATION,
                Message(
                    "{model} does not record its activation, and its weights do not tell. nanoGPT "
                    "uses gelu, and minGPT and build-nanogpt gelu_tanh. Give it with "
                    "--activation, activation= or “Set the activation”.",
                    model=self._title,
                ),
            )
        reason = (
            Message("no other fits it clearly better")
            if best
            else Message("it predicts no English with any")
        )
        self._add_assumption(
            Setting.ACTIVATION,
            Message(
                "{model} does not record its activation. It is read with nanoGPT's gelu, since "
                "{reason}.",
                model=self._title,
                reason=reason,
            ),
        )

    def _rule_out_a_window(self, is_likely: bool) -> Work[None]:
        """Asks the user for a window size if the model predicts better with a sliding window.

        The window that does best is often not the true one, so it is never chosen here.
        If one `is_likely` and the losses cannot tell, the user is asked too.
        """
        sizes = WINDOW_SIZES_IF_LARGE if self._is_large else WINDOW_SIZES
        n_tokens = N_WINDOW_TOKENS_IF_LARGE if self._is_large else N_WINDOW_TOKENS
        length = min(self.config.n_ctx, n_tokens)
        candidates = {
            size: self.config.with_windows((size,)) for size in (0, *sizes) if size < length
        }
        losses = yield from self._losses(candidates, length, n_tokens)
        if is_likely and self._best_if_trained(losses) is None:
            raise NeedsError(
                Setting.WINDOW,
                Message(
                    "{model} has no att.mask, like the book's model with a sliding window. It "
                    "predicts no English, so no trial can tell whether it has one. {how}",
                    model=self._title,
                    how=WINDOW_ADVICE,
                ),
            )
        if not losses:
            message = Message(
                "{model} does not record whether it has a sliding window. It reads no English, so "
                "none could be looked for.",
                model=self._title,
            )
            self._add_assumption(Setting.WINDOW, message)
        if self._best_if_trained(losses) is not None and any(
            _is_significantly_lower(loss[:, size:], losses[0][:, size:])
            for size, loss in losses.items()
        ):
            raise NeedsError(
                Setting.WINDOW,
                Message(
                    "{model} predicts better when it sees only the latest tokens, so it may have "
                    "been trained with a sliding window. {how}",
                    model=self._title,
                    how=WINDOW_ADVICE,
                ),
            )

    def _confirm_rotary(self, has_default_rotary: bool) -> Work[None]:
        """Keeps the default rotary base unless another does better. Near bases are much alike."""
        is_confirmed = False
        if has_default_rotary:
            candidates = {0.0: self.config}  # 0 stands for the default
            candidates |= {base: self.config.with_rotary((base,)) for base in ROTARY_BASES}
            losses = yield from self._losses(candidates, self._n_tokens, self._n_tokens)
            best = self._best_if_trained(losses)
            is_confirmed = best is None or not _is_significantly_lower(losses[best], losses[0])
        if not is_confirmed:
            raise NeedsError(
                Setting.ROTARY,
                Message(
                    "{model} does not record its rotary base, which its code calls rope_theta or "
                    "rope_base. Llama 2 has 10000, Llama 3.2 has 500000,32 and Qwen3 1000000. "
                    "Give it with --rotary, rotary= or “Set the rotary base”.",
                    model=self._title,
                ),
            )
        message = Message(
            "{model} does not record its rotary base. It is read with {rotary}, as is usual for "
            "it.",
            model=self._title,
            rotary=rotary_text(self.config),
        )
        self._add_assumption(Setting.ROTARY, message)

    def _find_divisor(self) -> Work[None]:
        """Chooses between √d_head, as in the lecture's script, and its notebook's √d_model."""
        notebook_config = replace(self.config, divisor=math.sqrt(self.config.d_model))
        candidates = {self.config.d_head: self.config, self.config.d_model: notebook_config}
        n_tokens = N_DIVISOR_TOKENS_IF_LARGE if self._is_large else N_DIVISOR_TOKENS
        losses = yield from self._losses(candidates, SHORT, n_tokens)
        best = self._best_if_trained(losses)
        notebook_divisor = f"{notebook_config.divisor:.7g}"
        if best and not any(
            _is_significantly_lower(losses[best], loss) for loss in losses.values()
        ):
            raise NeedsError(
                Setting.DIVISOR,
                Message(
                    "{model} does not record what its scores are divided by, and its weights do "
                    "not tell. The lecture's script has {divisor:.7g}, and its notebook "
                    "{notebook}. Give it with --divisor, divisor= or “Set the scores' divisor”.",
                    model=self._title,
                    divisor=self.config.scoring(0).divisor,
                    notebook=notebook_divisor,
                ),
            )
        divisor_squared = best or self.config.d_head
        self.config = candidates[divisor_squared]
        if best:
            message = Message(
                "{model} does not record what its scores are divided by. It is read with √{root}, "
                "which predicts English better.",
                model=self._title,
                root=divisor_squared,
            )
        else:
            message = Message(
                "{model} does not record what its scores are divided by. It is read with √{root}, "
                "as in the lecture's script. Its notebook divides by {notebook}.",
                model=self._title,
                root=divisor_squared,
                notebook=notebook_divisor,
            )
        self._add_assumption(Setting.DIVISOR, message)

    def _losses(
        self, candidates: Mapping[T, Config], length: int, max_tokens: int
    ) -> Work[dict[T, Tensor]]:
        """Returns each choice's [passages, tokens] losses, or {} if the text cannot be read."""
        try:
            passages = cut_passages(reference_text(), self._tokenizer, self.config, length, 1)
        except HeadscopeError:
            return {}
        passages = passages[: max(1, max_tokens // passages.shape[1])]
        losses = {}
        for done, (choice, config) in enumerate(candidates.items()):
            work = passage_losses(Transformer(config, self._parameters), passages)
            losses[choice] = yield from with_fixed_progress(
                work, Progress(PROGRESS_MESSAGE, done / len(candidates))
            )
        return losses

    def _best_if_trained(self, losses: Mapping[T, Tensor]) -> T | None:
        """Returns the choice with the lowest loss, or None if none beats a uniform guess well."""
        threshold = math.log(self.config.vocab_size) - TRAINED_MARGIN
        means = {choice: float(loss.mean()) for choice, loss in losses.items()}
        trained = (choice for choice, mean in means.items() if mean < threshold)
        return min(trained, key=means.__getitem__, default=None)

    def _add_assumption(self, setting: Setting, sentence: str) -> None:
        self.assumptions.append(Assumption(setting, sentence))


def is_harmed_by_start(network: Network, tokenizer: Tokenizer) -> Work[bool]:
    """Whether a model predicts far worse after its start token, as one that never met it may."""
    if network.config.start_id is None:
        return False
    try:
        passage = cut_passages(reference_text(), tokenizer, network.config, SHORT // 2, 1)[:1]
    except HeadscopeError:
        return False
    with_start = yield from passage_losses(network, passage)
    without = yield from passage_losses(network, passage[:, 1:])
    return float((with_start[:, 1:] - without).mean()) > START_MARGIN


def _wins_by_margin(best: T, losses: Mapping[T, Tensor]) -> bool:
    other_losses = (loss for choice, loss in losses.items() if choice != best)
    return all(float((loss - losses[best]).mean()) >= WIN_MARGIN for loss in other_losses)


def _is_gelu_doubtful(gelu: Tensor, tanh: Tensor, best: Tensor) -> bool:
    """Whether plain gelu is a doubtful choice, given the losses with each gelu and the best."""
    return float((gelu - tanh).abs().mean()) > GELU_TOLERANCE or _is_significantly_lower(best, gelu)


def _is_significantly_lower(losses: Tensor, others: Tensor) -> bool:
    gains = (others - losses).flatten()
    return len(gains) > 1 and bool(gains.mean() > MIN_Z_SCORE * gains.std() / math.sqrt(len(gains)))
