"""The number that effects are measured in: the target's logit, minus the rival's or the mean.

An answer of several tokens has its first token's logit, plus the log-probabilities of the others.
A set's logit is the log of the sum of its members' exponentials.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import permutations
from typing import NamedTuple, TypeAlias

import torch
from torch import Tensor

from headscope.language import Message
from headscope.models.analysis.answer_tokens import Answers, TokenSet, answers_of, first_tokens
from headscope.models.core.readout import Ids
from headscope.models.errors import HeadscopeError, brief, warn
from headscope.models.limits import MAX_ANSWER_STEMS
from headscope.models.runs.loaded import LoadedModel
from headscope.models.runs.running import run_work
from headscope.models.runs.trace import Trace, check_trace
from headscope.models.work import Progress, Work, finish, with_fixed_progress

MISSING_SPACE_LOGIT_DIFF = math.log(100)  # from here on, an answer seems to lack its space
READING = Progress(Message("Reading the answer"))

Ends: TypeAlias = Sequence[Tensor]
"""For each branch, [..., 1 + its stem, d_model]: the last layer's output where answers are read."""


class Branch(NamedTuple):
    """A run in which the text goes on with a stem: all but the last token of some answer."""

    trace: Trace
    position: int  # the text's token after which the answers begin
    stop: int  # later tokens cannot matter

    def input_of(self, layer: int) -> Tensor:
        """Returns [1, tokens, d_model]: the residual stream entering a layer."""
        return self.trace.resid(layer, 0, self.stop)[None]

    def end_of(self, output: Tensor) -> Tensor:
        """Returns its part of `Ends`, from the last layer's output for some tokens up to `stop`."""
        return output[..., self.position - self.stop :, :]

    @property
    def end(self) -> Tensor:
        return self.trace.resid(len(self.trace.layers), self.position, self.stop)


@dataclass(frozen=True)
class Metric:
    """The target's logit at one position, minus the logit of `against` or else the mean logit."""

    target: Answers
    against: Answers  # empty for the mean logit
    position: int
    model: LoadedModel

    def __post_init__(self) -> None:
        if len(self.stems) > MAX_ANSWER_STEMS:
            raise HeadscopeError(
                "These answers begin in {count:,} ways, and each needs runs of its own. Give up "
                "to {limit} answers of several tokens.",
                count=len(self.stems),
                limit=MAX_ANSWER_STEMS,
            )
        if self.position + 1 + max(map(len, self.stems)) > self.model.max_tokens:
            raise HeadscopeError("With that answer, the text is too long for the model.")

    @classmethod
    def of(cls, trace: Trace, target: TokenSet, against: TokenSet | None, position: int) -> Metric:
        check_trace(trace)
        metric = cls.between(trace.model, target, against, trace.tokens.position(position))
        warn(*(missing_space_sentence(trace, metric.position, side) for side in (target, against)))
        if len(metric.target + metric.against) > 2:
            warn(metric.overlap)
        warn(metric.nesting)
        return metric

    @classmethod
    def between(
        cls, model: LoadedModel, target: TokenSet, against: TokenSet | None, position: int
    ) -> Metric:
        rival = () if against is None else answers_of(model, against)
        return cls(answers_of(model, target), rival, position, model)

    @cached_property
    def stems(self) -> tuple[Ids, ...]:
        """The fewest ways to go on with the text that pass every answer's tokens but the last."""
        stems = {ids[:-1] for ids in self.target + self.against}
        prefixes = {stem[:n] for stem in stems for n in range(len(stem))}
        return tuple(sorted(stems - prefixes))

    @property
    def is_long(self) -> bool:
        """Whether any answer has several tokens."""
        return any(self.stems)

    @property
    def n_tokens_run(self) -> int:
        """How many tokens all the branches have between them."""
        return sum(self.position + 1 + len(stem) for stem in self.stems)

    @cached_property
    def of_first_tokens(self) -> Metric:
        """The metric of each answer's first token, which is all that one position can tell."""
        target, against = (tuple(zip(first_tokens(side))) for side in (self.target, self.against))
        return replace(self, target=target, against=against) if self.is_long else self

    @property
    def overlap(self) -> str:
        """A warning about the answers that are on both sides, or "" if there are none."""
        shared = sorted(set(self.target) & set(self.against))
        if shared and len(self.target + self.against) == 2:
            return Message("The answer and its rival are the same. Change one of them.")
        if not shared:
            return ""
        return Message(
            "The answer and its rival both have “{both}”. Take it out of one.",
            both=self.model.tokenizer.answers_label(shared),
        )

    @property
    def nesting(self) -> str:
        """A warning if an answer on one side is the beginning of one on the other, or else ""."""
        for shorter, longer in permutations((self.target, self.against)):
            beginnings = {ids[:n]: ids for ids in longer for n in range(1, len(ids))}
            if short := next((ids for ids in shorter if ids in beginnings), None):
                label = self.model.tokenizer.answers_label
                return Message(
                    "“{short}” is the beginning of “{long}”, so it is always the likelier. Add "
                    "what follows it, such as a full stop.",
                    short=label([short]),
                    long=label([beginnings[short]]),
                )
        return ""

    def branches(self, trace: Trace) -> Work[list[Branch]]:
        """Returns a run for each stem. With answers of one token, that is the trace itself."""
        stop = self.position + 1
        branches = []
        for stem in self.stems:
            run = trace
            if stem:
                tokens = trace.model.tokens_of([*trace.tokens.ids[:stop], *stem])
                work = run_work(trace.model, tokens, trace.masks.before(stop), [trace.layers])
                run = yield from with_fixed_progress(work, READING)
            branches.append(Branch(run, self.position, stop + len(stem)))
        return branches

    def ends(self, trace: Trace) -> Work[Ends]:
        return [branch.end for branch in (yield from self.branches(trace))]

    def direction(self, residual: Tensor) -> Tensor:
        """Returns [..., d_model]: where the first tokens' metric grows, after the final norm.

        For a set of tokens it holds only near this `residual`.
        """
        return self.model.readout.direction(residual, *self._first_ids)

    def read_out(self, ends: Ends) -> Tensor:
        """Returns the metric, [...]."""
        if not self.is_long:
            return self.model.readout.logit_diff(ends[0][..., 0, :], *self._first_ids)
        tables = self._log_prob_tables(ends)
        target = self._log_prob(tables, self.target)
        rival = self._log_prob(tables, self.against) if self.against else tables[()].mean(-1)
        return (target - rival).float().to(ends[0].device)

    def log_odds(self, ends: Ends) -> Tensor:
        """Returns the target's log-odds, [...]. Unlike a probability, it never saturates."""
        if self.is_long:
            log_prob = self._log_prob(self._log_prob_tables(ends), self.target)
            return (log_prob - log_prob.expm1().neg().log()).float().to(ends[0].device)
        logits = self.model.network.logits(ends[0][..., 0, :])
        tokens = torch.tensor(first_tokens(self.target), device=logits.device)
        others = logits.index_fill(-1, tokens, -torch.inf)
        return logits[..., tokens].logsumexp(-1) - others.logsumexp(-1)

    def probs(self, ends: Ends) -> Tensor:
        """Returns [..., 2] on the CPU: the target's probability, and the rival's or else 0."""
        tables = self._log_prob_tables(ends)
        target = self._log_prob(tables, self.target).exp()
        rival = self._log_prob(tables, self.against).exp() if self.against else target * 0
        return torch.stack([target, rival], dim=-1)

    def value(self, trace: Trace) -> float:
        """Returns the metric in a run, which may be another model's."""
        return float(replace(self, model=trace.model).read_out(finish(self.ends(trace))))

    @cached_property
    def _first_ids(self) -> tuple[Ids, Ids]:
        return first_tokens(self.target), first_tokens(self.against)

    def _log_prob_tables(self, ends: Ends) -> dict[Ids, Tensor]:
        """Returns the log-probabilities [..., vocab_size] after each beginning of an answer."""
        residuals = {
            stem[:n]: end[..., n, :]
            for stem, end in zip(self.stems, ends, strict=True)
            for n in range(len(stem) + 1)
        }
        logits = self.model.network.logits(torch.stack(list(residuals.values())))
        return dict(zip(residuals, logits.cpu().double().log_softmax(-1), strict=True))

    def _log_prob(self, tables: dict[Ids, Tensor], answers: Answers) -> Tensor:
        last_tokens: dict[Ids, list[int]] = {}
        for ids in answers:
            last_tokens.setdefault(ids[:-1], []).append(ids[-1])
        by_stem = [
            tables[stem][..., tokens].logsumexp(-1)
            + sum(tables[stem[:n]][..., token] for n, token in enumerate(stem))
            for stem, tokens in last_tokens.items()
        ]
        return torch.stack(by_stem).logsumexp(0)


def probability_of(trace: Trace, position: int, answers: Answers) -> Work[float]:
    """Returns the probability that one of some answers comes after a position."""
    metric = Metric(answers, (), position, trace.model)
    return float(metric.probs((yield from metric.ends(trace)))[0])


def missing_space_sentence(trace: Trace, position: int, answer: TokenSet | None) -> str:
    """Returns a warning if an answer would be far likelier with a space in front, or else ""."""
    if not isinstance(answer, str) or answer[:1].isspace():
        return ""
    model = trace.model
    lead = 0.0
    with suppress(HeadscopeError):
        spaced, unspaced = (answers_of(model, text) for text in (f" {answer}", answer))
        if len(spaced[0]) <= len(unspaced[0]):
            lead = Metric(spaced, unspaced, position, model).value(trace)
    if lead < MISSING_SPACE_LOGIT_DIFF:
        return ""
    return Message(
        "{token} is taken as written, with no space. {spaced} is over 100 times as likely there.",
        token=brief(answer),
        spaced=brief(" " + answer),
    )
