"""The run that a State asks for, made afresh, with nothing reused from the window."""

from contextlib import suppress
from dataclasses import asdict, replace
from functools import cache

import numpy as np
import torch
from numpy.testing import assert_allclose

from headscope import models
from headscope.explorer.document.mask_placing import place_masks
from headscope.explorer.document.model_choice import ModelChoice
from headscope.explorer.document.state import Pattern
from headscope.models.analysis.answer_tokens import answers_of, first_tokens
from headscope.models.analysis.answers import split_answers
from headscope.models.analysis.pairing import Pairing
from headscope.models.core.scoring import Stage
from headscope.models.masks import Masks
from headscope.models.runs.running import run_work
from headscope.models.work import finish


@cache
def fresh_model(choice):
    return models.load(**asdict(choice))


@cache
def fresh_run(recipe):
    return models.train_tiny(**asdict(recipe))


def model_at(state, timeline):
    """Which of a folder's steps are damaged is taken from the window."""
    if design := state.design_in_use:
        words = dict(zip(design.words, design.embeddings, strict=True))
        switches = {x: getattr(design, x) for x in ("positions", "causal", "scaled")}
        return models.by_hand(words, design.query, design.key, design.value, **switches)
    if timeline is None:
        return fresh_model(state.model)
    before = [n for n in timeline.usable if state.step is None or n <= state.step]
    step = max(before) if before else min(timeline.usable)
    assert step == timeline.step
    if timeline.recipe:
        return fresh_run(timeline.recipe).model(step)
    return fresh_model(ModelChoice(timeline.source, **asdict(timeline.given)))


def close(shown, expected):
    assert_allclose(shown, expected, rtol=1e-3, atol=2e-3)


def chance_of(trace, at, answers):
    """Each answer is a tuple of ids."""

    def chance(ids):
        masks = trace.masks.before(at + 1).written()
        run = trace.model.run([*trace.ids[: at + 1], *ids[:-1]], masks=masks) if ids[1:] else trace
        rows = (torch.from_numpy(run.logits(at + n)).double() for n in range(len(ids)))
        return float(np.prod([row.softmax(0)[token] for row, token in zip(rows, ids, strict=True)]))

    return sum(map(chance, answers))


def sinks_of(trace, head):
    lengths = np.linalg.norm(trace.value(head), axis=1)
    is_sink = 3 * lengths <= np.median(lengths[1:])
    is_sink[0] |= trace.tokens.has_start
    return is_sink


def change_without_resting(a, b, head):
    """The mean total variation, or less if it is less with each run's sinks taken as one key."""

    def pooled(trace):
        words = trace.attention(head) * ~sinks_of(trace, head)
        return np.column_stack([words, trace.resting(head)])

    moved = abs(a.attention(head) - b.attention(head)).sum(1), abs(pooled(a) - pooled(b)).sum(1)
    return np.minimum(*moved)[1:].mean() / 2


def spelled(trace, at, typed):
    """Of the spellings that can be used, the likelier."""
    if not typed:
        return ""
    each = split_answers(trace.model, typed)
    chances = {}
    for space in (" ", ""):
        texts = tuple((x.removeprefix("|") or x) if x[0] in " |" else space + x for x in each)
        with suppress(models.HeadscopeError):
            chances[texts] = chance_of(trace, at % len(trace.ids), answers_of(trace.model, texts))
    best = max(chances, key=chances.get)
    return best if best[1:] else best[0]


class Fresh:
    def __init__(self, state, timeline=None, other=None):
        """Whether model B has opened, and at which step, is taken from the window."""
        self.state = state
        self.model_b = None
        self.reader = self.model = model = model_at(state, timeline)
        if other and other.metadata:
            chosen = state.other_model
            own = replace(state, model=chosen.model or state.model, step=chosen.step)
            self.model_b = model.untrained() if chosen.untrained else model_at(own, other.timeline)
            if state.shows_other_model:
                self.model = self.model_b
                model = self.model_b
                self.model_b = None
        is_ruled = state.rule_heads and model.config.causal
        safest = list(models.head_rules(model))[: state.rule_heads] if is_ruled else []
        a = self.reader.tokenize(state.a.text, state.start_token, state.a.kept)

        def masks_on(b):
            own = place_masks.__wrapped__(state.a.masks, model.config, a, b, state.memory).masks
            return dict.fromkeys(safest, "rule") | own.written()

        self.a = self.run(state.a.text, masks_on(None), state.a.kept)
        self.b = None
        if self.model_b:
            self.b = finish(run_work(self.model_b, self.a.tokens, self.a.masks))
        elif state.b is not None:
            b = model.tokenize(state.b.text, state.start_token, state.b.kept)
            self.b = self.run(state.b.text, masks_on(b), state.b.kept)
        self.trace = self.b if state.shows_b else self.a
        self.masks = self.trace.masks.written()
        pinned = self.trace.tokens.find(state.pinned)
        self.at = len(self.trace.ids) - 1 if pinned is None else pinned
        self.has_b = bool(self.b and self.b.ids)
        self.pairing = Pairing(self.a.tokens.ids, self.b.tokens.ids) if self.has_b else None
        self.subtracts = state.shows_difference and self.has_b

    def run(self, text, masks=None, kept=()):
        tokens = self.reader.tokenize(text, self.state.start_token, kept)
        masks = Masks.of(self.masks if masks is None else masks)
        return finish(run_work(self.model, tokens, masks))

    def again(self, trace, masks):
        return finish(run_work(trace.model, trace.tokens, Masks.of(masks)))

    def shown(self, grid_of):
        """A [T, T] array of the text on show, or the difference where tokens are paired."""
        if not self.subtracts:
            return grid_of(self.trace)
        ours = grid_of(self.a)
        theirs = grid_of(self.b)
        own, partners = self.pairing.indices()
        difference = np.zeros_like(ours)
        difference[np.ix_(own, own)] = ours[own][:, own] - theirs[partners][:, partners]
        return difference

    def grid(self, trace):
        state = self.state
        stage = self.state.grid.stage
        head = self.state.head
        scaled = trace.scores(head, "scaled")
        if stage is not Stage.SOFTMAX:
            return {Stage.RAW: trace.scores(head), Stage.SCALED: scaled}.get(
                stage, np.nan_to_num(trace.scores(head, "causal"), neginf=0)
            )
        if state.grid.pattern is Pattern.RULE and self.model.config.causal:
            return self.run(trace.text, {head: "rule"}, trace.tokens.kept).attention(head)
        change = state.grid.pattern is Pattern.CHANGE
        return trace.attention(head) - change * self.again(trace, {}).attention(head)

    def question(self):
        question = self.state.current_question
        marked = self.a.tokens.find(self.state.current_question.position)
        at = len(self.a.ids) - 1 if marked is None else marked
        in_b = self.pairing.counterpart(at) if self.has_b else None
        plain = self.again(self.a, {})
        target = spelled(plain, at, question.target) or int(plain.logits(at).argmax())
        rival = spelled(plain, at, question.rival) or None
        if rival is None and in_b is not None and not (question.average or self.model_b):
            rival = int(self.again(self.b, {}).logits(in_b).argmax())
            rival = None if rival in first_tokens(answers_of(self.model, target)) else rival
        return {"target": target, "against": rival, "position": at}
