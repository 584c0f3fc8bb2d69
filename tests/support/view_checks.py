"""Checks that each view holds what the public interface gives for a fresh run."""

from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from headscope import models
from headscope.explorer.compute.scheduler import Task
from headscope.explorer.document.state import Fold
from headscope.explorer.panels.words import fine_percent
from headscope.explorer.registry import View
from headscope.explorer.views.circuit.choices import CircuitChoices
from headscope.explorer.views.effects.choices import EffectsChoices, Method
from headscope.explorer.views.evidence.choices import EvidenceChoices, Listing
from headscope.explorer.views.read.choices import ReadChoices, Tint
from headscope.explorer.views.steps.arithmetic import LISTED
from headscope.explorer.views.steps.choices import StepsChoices, open_fold
from headscope.explorer.views.write.choices import WriteChoices
from headscope.models.analysis.answer_tokens import answers_of, first_tokens
from headscope.models.runs.generation import Sampler
from headscope.widgets.base.scales import whole_percent
from support.fresh import chance_of, close, spelled


def _check_steps(view, fresh, result):
    trace = fresh.trace
    head = fresh.state.head
    ends = [fresh.at, result.link.key]
    embedding, *_, query, key, value = view.picture.data.stages
    close(embedding.vectors, trace.residual(0)[ends])
    for stage in (query, key, value):
        close(stage.vectors, getattr(trace, stage.ink)(head)[ends])
    _check_link_table(view.words, fresh, result.table)
    _check_link_table(view.query_words, fresh, result.query_table)
    if open_fold(fresh.state) is Fold.ARITHMETIC:
        _check_arithmetic(view.arithmetic, fresh)


def _with_word(fresh, place, word, masks=None):
    ids = fresh.trace.ids
    ids[place] = word
    return fresh.model.run(ids, masks=fresh.trace.masks.written() | (masks or {}))


def _check_link_table(view, fresh, table):
    """Rounding may turn a near tie in the search, so one row's own numbers are checked."""
    rows = [row for row in table.rows if len(row.ids) == 1] if table else []
    assert view.table.count == (len(table.rows) if table else 0)
    if not rows:
        return
    row = rows[-1]
    index = table.rows.index(row)
    run = _with_word(fresh, table.place, *row.ids)
    close(view.table.columns[1].values[index], run.attention(fresh.state.head)[table.link])
    if row.writes:
        muted = _with_word(fresh, table.place, *row.ids, {(*fresh.state.head, *table.link): "mean"})
        chances = [
            chance_of(each, table.link.query, [(row.writes.token,)]) for each in (muted, run)
        ]
        close(row.writes[1:], chances)
        change = view.table.columns[4].texts[index]
        assert change.endswith(whole_percent(row.writes.unmuted)) == row.writes.is_clear


def _check_arithmetic(view, fresh):
    trace = fresh.trace
    head = fresh.state.head
    at = fresh.at
    close(view.context.vectors[0].values, trace.context(head)[at])
    weights = trace.attention(head)[at, : at + 1]
    by_weight = fresh.state.of(StepsChoices).by_weight
    shown = view.keys.columns[5].values
    strongest = np.sort(weights)[::-1]
    if len(shown) < len(weights):
        shown = shown if by_weight else np.sort(shown)[::-1]
        by_weight = True
        assert len(shown) == LISTED
    close(shown, strongest[: len(shown)] if by_weight else weights)


def _check_probe(view, fresh, probed):
    found = models.what_and_where(fresh.trace, fresh.state.head, fresh.at, probed.probe.words)
    close(view.table.content.values, found.weights)


def _check_evidence(view, fresh, result):
    head = fresh.state.head
    if result.listing is Listing.STRONGEST:
        asked = fresh.model, head, fresh.state.of(EvidenceChoices).text or None, 12
        found = models.head_examples(*asked, start_token=fresh.state.start_token)
        close(view.table.columns[1].values if found else [], [link.weight for link in found])
    elif result.passages:
        best = result.passages[0]
        runs = (fresh.model.run(best.ids, masks=masks) for masks in (None, {head: "mean"}))
        shown = [column.values[0] for column in view.table.columns[1:3]]
        close(shown, [chance_of(run, -1, [(best.target,)]) for run in runs])


def _check_space(view, fresh, result):
    if result.table:
        *_, word = result.table.tried.weights
        run = _with_word(fresh, result.table.place, word)
        score = run.scores(fresh.state.head, "scaled")[result.table.link]
        data = view.plane.data
        shown = data.scores[-1] if data.true_angles else data.points[-1, 0]
        assert_allclose(shown, score, atol=5e-3, rtol=1e-4)


def _check_layers(view, fresh, result):
    at, target = result.question[:2]
    there = fresh.pairing.counterpart(at) if fresh.has_b else None
    position = there if fresh.state.shows_b else at
    lens = torch.from_numpy(models.logit_lens(fresh.trace, position))
    close(result.own.probs, lens.softmax(1)[1:, list(first_tokens(target))].sum(1))
    chances = (lens[-1] / fresh.state.temperature).softmax(0)
    close(view.top.columns[-1].values, chances.topk(view.top.count).values)
    layer = fresh.state.head[0]
    close(view.block.data.cards[-1].vector, fresh.trace.residual(layer + 1)[position])
    if fresh.subtracts:
        close(result.in_b.probs[-1], chance_of(fresh.b, there, target))


def _check_answer(view, fresh, result):
    """Rounding may turn a near tie between links, so the links' own numbers are checked."""
    (at, target) = result.question[:2]
    masks = fresh.a.masks.written()
    question = fresh.question()
    assert (at, target) == (question["position"], answers_of(fresh.model, question["target"]))

    def chance(links):
        trace = fresh.again(fresh.a, masks | dict.fromkeys(links, "mean"))
        among = chance_of(trace, at, target + result.question.rival) if result.question.rival else 1
        return chance_of(trace, at, target) / among

    assert [(x.layer, x.query, x.key) for x in view.arrows.data.arrows] == [
        (x[0], *x[2:]) for x in view.links
    ]
    if result.table and view.link_words.isVisible():
        _check_link_table(view.link_words, fresh, result.table)
    if view.links:
        expected = chance([]), chance(view.links), chance(view.links[-1:])
        count = len(view.links)
        (alone, together, _) = result.checks
        assert_allclose([*together[[0, count]], alone[count - 1]], expected, rtol=5e-3, atol=1e-7)
        assert fine_percent(together[count]) in view.finding.summary.text()
        assert view.table.columns[1].texts[-1].endswith(fine_percent(alone[count - 1]))


def _check_knockouts(view, fresh, result):
    (at, target, rival) = result.question[:3]
    found = result.knockouts
    window, group = cell = view.knockout.map.marked

    def lead(trace):
        return 100 * (chance_of(trace, at, target) - chance_of(trace, at, rival))

    sites = product(found.windows[window], [None], [at], found.groups[group])
    cut = {x: 0 for x in sites if x[3] in fresh.a.scoring(x[0]).visible_keys(at)}
    expected = lead(fresh.again(fresh.a, cut | fresh.a.masks.written())) - lead(fresh.a)
    assert view.knockout.map.content.values[cell] == pytest.approx(float(expected), abs=0.02)


def _check_effects(view, fresh, result):
    if (method := fresh.state.of(EffectsChoices).method) is Method.KNOCKOUT:
        _check_knockouts(view, fresh, result)
        return
    shown = (view.tokens if method is Method.TOKENS else view.map).content.values
    expected = _sweep(method, fresh.b)(fresh.a, **fresh.question(), mlps=True)
    close(shown, expected[:, : shown.shape[1]])


def _sweep(method, donor):
    return {
        Method.DIRECT: models.direct_effects,
        Method.PATCH: partial(models.patching_effects, donor=donor),
        Method.TOKENS: partial(models.patching_effects, donor=donor, by="token"),
    }.get(method, partial(models.ablation_effects, mode=method.value))


def _check_circuit(view, fresh, found):
    mlps = fresh.state.of(CircuitChoices).mlps and bool(fresh.model.config.d_mlp)
    circuit = models.find_circuit(fresh.a, fresh.b, **fresh.question(), mlps=mlps)
    shown = [box.effect for box in view.canvas.data.boxes] if view.nodes else []
    close(shown, [circuit.effects[node] for node in view.nodes])
    strongest = np.sort(abs(circuit.effects), axis=None)[::-1]
    close(np.abs(shown), strongest[: len(shown)])
    assert len(shown) == fresh.state.of(CircuitChoices).kept or strongest[len(shown) :].sum() < 1e-3
    if share := view.curve.shares.get(len(shown)):
        assert f"{share:z.0%}".replace("-", "−") in view.finding.headline.text()
        assert share == pytest.approx(circuit.faithfulness(len(shown)), abs=0.02, rel=0.02)


def _check_sources(view, fresh, why):
    found = models.score_sources(fresh.trace, fresh.state.head, fresh.at, why.key, why.versus)
    for table, shares in zip(view.lists, (found.query, found.key), strict=True):
        values = table.columns[-1].values
        close(abs(values[0]), max(map(abs, shares.values())))
        assert_allclose(values.sum(), found.lead, rtol=1e-3, atol=5e-3)


def _check_read(view, fresh, _):
    trace = fresh.trace
    choices = fresh.state.of(ReadChoices)
    shown = view.prose.data.values
    weights = trace.attention(fresh.state.head)
    other = trace.tokens.find(choices.other_end(fresh.state.pinned))
    first, last = sorted((fresh.at, fresh.at if other is None else other))
    if choices.tint is Tint.ATTENTION:
        keys = first + (first == last)
        close(shown[:keys], weights[first : last + 1, :keys].mean(0))
    elif choices.tint.is_received:
        heads = choices.tint.heads(fresh.model.config, fresh.state.head)
        close(shown, np.mean([trace.attention(head).mean(0) for head in heads], 0))
    elif choices.tint is Tint.AWAKE:
        close(shown[1:], (weights.sum(1) - trace.resting(fresh.state.head))[1:])
    else:
        less = fresh.again(trace, {}).losses() * (choices.tint is Tint.HARM)
        close(shown[1:], trace.losses() - less)
    if curves := view.memory.curves.data:
        logarithms = curves.plots[0].curves[0].values
        whole = fresh.again(trace, replace(trace.masks, memory=None).written())
        expected = [each.losses().mean() / np.log(10) for each in (trace, whole)]
        close(logarithms[[curves.chosen, -1]], np.minimum(expected, 700 / np.log(10)))


def _check_write(view, fresh, written):
    """Reuse may turn a near tie, so each token is checked and not the whole sequence."""
    model = fresh.model
    choices = fresh.state.of(WriteChoices)
    prompt = fresh.trace.ids
    if model.tokenizer.chat and choices.question.strip():
        prompt = model.run(model.chat_text([{"role": "user", "content": choices.question}])).ids
    assert len(written.texts) == 1 + bool(fresh.masks)
    usable = fresh.trace.masks.at_every_token().written() if written.is_chat else fresh.masks
    for pane, text, masks in zip(view.panes, written.texts, ({}, usable), strict=False):
        ids = list(text.tokens.ids)
        new = len(text.tokens) - len(prompt)
        assert ids[: len(prompt)] == prompt and len(pane.prose.data.words) == len(ids)
        assert (
            new >= choices.count
            or ids[-1] in model.metadata.eos_ids
            or len(ids) == model.max_tokens
        )
        trace = model.run(ids, masks=masks)
        sampler = Sampler(choices.sampled * fresh.state.temperature, choices.seed)
        for n in range(len(prompt), len(ids)):
            logits = torch.from_numpy(trace.logits(n - 1))
            logits[ids[n]] += 2e-3
            assert sampler.choose(logits) == ids[n]


def _check_training(view, fresh, followed):
    data = view.curves.data
    trace = fresh.again(fresh.trace, {})
    weight, loss = (plot.curves[0].values[data.chosen] for plot in data.plots[-2:])
    close(weight, trace.attention(fresh.state.head)[followed.query, followed.key])
    close(loss, trace.losses().mean() if len(trace.ids) > 1 else np.nan)


def _check_hand(view, fresh, result):
    shown = {table.name: table.values for table in view.sheet.figure.data.tables}
    trace = fresh.trace
    head = fresh.state.head
    width = len(result.design.dimensions)
    if "embeddings" in shown:
        for word, row in zip(result.design.words, shown["embeddings"], strict=True):
            if not word.startswith("⟨") and "positions" not in shown:
                close(row, fresh.model.run(word).residual(0)[-1, :width])
        return
    close(shown["inputs"], trace.residual(0)[:, :width])
    for name, made in ("query", "queries"), ("key", "keys"), ("value", "values"):
        close(shown[name], fresh.model.head_parameters(head)[f"W_{name}"][:width])
        close(shown[made], getattr(trace, name)(head))
    close(shown["context"], trace.context(head))
    close(shown["looks"][-1].max(), trace.attention(head)[fresh.at].max())


def check_study(ui, fresh, study):
    state = fresh.state
    assert ui.view.study.pairs.count == len(state.pairs)
    assert ui.editor.text() == state.pairs[state.pair].text
    if not study.usable or ui.store.frame.stopped - {Task.PASSAGES}:
        return
    rows = []
    for pair in (pair for n, pair in enumerate(state.pairs) if n not in study.skipped):
        plain = fresh.run(pair.text, {})
        answers = (spelled(plain, -1, typed) or None for typed in (pair.target, pair.against))
        rows.append((pair.text, pair.other, *answers))
    if state.view is View.CIRCUIT:
        options = {"start_token": state.start_token, "masks": fresh.masks}
        mlps = state.of(CircuitChoices).mlps
        effects = models.study_pairs(fresh.model, rows, **options, mlps=mlps).circuit
    elif (method := state.of(EffectsChoices).method) is Method.KNOCKOUT:
        return  # test_sets.py checks it against real masks
    else:
        effects = []
        for text, other, *answers in rows:
            a = fresh.run(text)
            b = fresh.model_b.run(a.ids, masks=fresh.masks) if fresh.model_b else fresh.run(other)
            effects.append(_sweep(method, b)(a, target=answers[0], against=answers[1], mlps=True))
        if method is Method.TOKENS:
            close(
                ui.view.study.tokens.content.values[:, -1], np.mean([x[:, -1] for x in effects], 0)
            )
            return
    shown = ui.view.study.map.content.values
    close(shown, np.mean(effects, 0)[:, : shown.shape[1]])


CHECKS = {
    View.STEPS: _check_steps,
    View.PROBE: _check_probe,
    View.EVIDENCE: _check_evidence,
    View.SPACE: _check_space,
    View.LAYERS: _check_layers,
    View.ANSWER: _check_answer,
    View.EFFECTS: _check_effects,
    View.CIRCUIT: _check_circuit,
    View.SOURCES: _check_sources,
    View.READ: _check_read,
    View.WRITE: _check_write,
    View.HAND: _check_hand,
    View.TRAINING: _check_training,
}
