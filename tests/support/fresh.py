"""What the widgets must hold, worked out afresh from the State through the public interface."""

from dataclasses import asdict, replace
from functools import cache, partial
from itertools import product

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from headscope import models
from headscope.explorer.compute.frame import SEES_FUTURE
from headscope.explorer.compute.results import NoResult, StudyResult
from headscope.explorer.document.mask_placing import place
from headscope.explorer.document.model_choice import ModelChoice
from headscope.explorer.document.state import Fold, Pattern, Show
from headscope.explorer.panels.words import fine_percent, percent
from headscope.explorer.registry import Pane, View
from headscope.explorer.views.circuit.choices import CircuitChoices
from headscope.explorer.views.effects.choices import EffectsChoices, Method
from headscope.explorer.views.evidence.choices import EvidenceChoices, Listing
from headscope.explorer.views.read.choices import ReadChoices, Tint
from headscope.explorer.views.steps.arithmetic import LISTED
from headscope.explorer.views.steps.choices import StepsChoices
from headscope.explorer.views.write.choices import WriteChoices
from headscope.language import translated
from headscope.models.analysis.answers import typed_members
from headscope.models.analysis.metric import token_ids
from headscope.models.analysis.pairing import Pairing
from headscope.models.core.scoring import Stage
from headscope.models.masks import Masks
from headscope.models.runs.running import run_work
from headscope.models.runs.writing import Sampler
from headscope.models.work import finish
from headscope.widgets.base.bidi import isolated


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


def spelled(trace, at, typed):
    """Of the spellings that are one token, the likelier."""
    if len(each := typed_members(trace.model, typed)) > 1:
        sets = [
            [x.removeprefix("|") if x[0] in " |" else space + x for x in each]
            for space in (" ", "")
        ]
        fitting = [x for x in sets if {len(trace.model.tokenizer.following(y)) for y in x} == {1}]
        return max(fitting, key=lambda x: _chance(trace, at, token_ids(trace.model, x)))
    if (typed := each[0])[:1] in ("", " ", "|"):
        return typed.removeprefix("|") or typed
    ids = {text: trace.model.tokenizer.following(text) for text in (f" {typed}", typed)}
    return max((x for x in ids if len(ids[x]) == 1), key=lambda x: trace.logits(at)[ids[x][0]])


class Fresh:
    def __init__(self, state, timeline=None, other=None):
        """Whether model B has opened, and at which step, is taken from the window."""
        self.state, self.model_b = state, None
        self.reader = self.model = model = model_at(state, timeline)
        if other and other.about:
            chosen = state.other_model
            own = replace(state, model=chosen.model or state.model, step=chosen.step)
            self.model_b = model.untrained() if chosen.untrained else model_at(own, other.timeline)
            if state.shows_other_model:
                self.model, model, self.model_b = self.model_b, self.model_b, None
        is_ruled = state.rule_heads and model.config.causal
        safest = list(models.head_rules(model))[: state.rule_heads] if is_ruled else []
        a = self.reader.tokenize(state.text, state.start_token, state.kept)

        def masks_on(b):
            own = place.__wrapped__(state.a.masks, model.config, a, b).masks
            return dict.fromkeys(safest, "rule") | own.written()

        self.a, self.b = self.run(state.text, masks_on(None), state.kept), None
        if self.model_b:
            self.b = finish(run_work(self.model_b, self.a.tokens, self.a.masks))
        elif state.b is not None:
            b = model.tokenize(state.other, state.start_token, state.other_kept)
            self.b = self.run(state.other, masks_on(b), state.other_kept)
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
        ours, theirs = grid_of(self.a), grid_of(self.b)
        own, partners = self.pairing.indices()
        difference = np.zeros_like(ours)
        difference[np.ix_(own, own)] = ours[own][:, own] - theirs[partners][:, partners]
        return difference

    def grid(self, trace):
        state, stage, head = self.state, self.state.grid.stage, self.state.head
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
        question, marked = self.state.question, self.a.tokens.find(self.state.question.position)
        at = len(self.a.ids) - 1 if marked is None else marked
        in_b = self.pairing.counterpart(at) if self.has_b else None
        plain = self.again(self.a, {})
        target = spelled(plain, at, question.target) or int(plain.logits(at).argmax())
        rival = spelled(plain, at, question.rival) or None
        if rival is None and in_b is not None and not (question.average or self.model_b):
            rival = int(self.again(self.b, {}).logits(in_b).argmax())
            rival = None if rival in token_ids(self.model, target) else rival
        return {"target": target, "against": rival, "position": at}


def check_numbers(ui):
    frame = ui.store.frame
    timeline = ui.window.session._engine._cursor if frame.shows_other_model else None
    timeline = timeline.seen() if timeline else frame.timeline
    fresh = Fresh(state := ui.store.shown, timeline, frame.other)
    trace, at = fresh.trace, fresh.at
    if not (fresh.model.config.causal or state.view is View.HAND):
        assert ui.grid.data is None and not ui.ribbon.labels and ui.store.frame.wall is None
        assert translated(SEES_FUTURE) in ui.window.text.remarks.text()
        return
    has_arcs = fresh.model.config.causal
    for shown, label in zip(ui.ribbon.labels, trace.labels * has_arcs, strict=True):
        assert shown in (label, label.removeprefix("·"), f"…{label}")
    assert set(ui.wall.badges) == set(filter(trace.masks.on, fresh.model.config.every_head))
    _check_masks(ui, fresh)
    assert ui.wall.head == state.head
    if not trace.ids:
        assert ui.grid.data is None
        return
    assert ui.ribbon.marks.chosen == ui.grid.marks.chosen == at
    if has_arcs:
        close(ui.ribbon.weights, trace.attention(state.head)[at, : at + 1])
    if ui.store.frame.focus.grid.pattern is not Pattern.MATTERS:
        close(ui.grid.data.values, fresh.shown(fresh.grid))
    elif (effects := _estimates(ui, fresh)) is None:
        assert ui.grid.data is None
    else:
        close(ui.grid.data.values, effects[state.head])
    _check_wall(ui, fresh)
    _check_predictions(ui, fresh)
    result = ui.store.frame.focus.view
    if isinstance(result, NoResult):
        assert ui.view.finding.summary.text() == isolated(translated(result.problem)) != ""
    elif isinstance(result, StudyResult):
        _check_study(ui, fresh, result)
    elif not ui.store.frame.stopped:
        CHECKS[state.view](ui.view, fresh, result)


def _check_masks(ui, fresh):
    band, state, trace = ui.window.views.masks, fresh.state, fresh.trace
    rows = [row for row in band.rows if not row.isHidden()]
    assert [row.switch.isChecked() for row in rows] == [entry.on for entry in state.masks]
    if ui.grid.data:
        assert ui.grid.data.masked.links.keys() == trace.masks.links_of(state.head).keys()
    if trace.ids and (shift := ui.store.frame.focus.shift):
        before, after = (
            torch.from_numpy(x.logits()).softmax(0) for x in (fresh.again(trace, {}), trace)
        )
        close(shift.moved, (before - after).abs().sum() / 2)
        assert percent(shift.tokens[0][2]) in band.effect.text()


def _check_predictions(ui, fresh):
    if Pane.NEXT not in fresh.state.view.panes:
        assert ui.store.frame.focus.predictions is None and not ui.window.predictions.isVisible()
        return
    guesses = ui.window.predictions.table.columns
    close(guesses[2].values.max(), torch.from_numpy(fresh.trace.logits(fresh.at)).softmax(0).max())
    if fresh.subtracts and (in_b := fresh.pairing.counterpart(fresh.at)) is not None:
        close(guesses[3].values.max(), torch.from_numpy(fresh.b.logits(in_b)).softmax(0).max())


def _check_wall(ui, fresh):
    if Pane.HEADS not in fresh.state.view.panes:
        assert ui.store.frame.wall is None and not ui.wall.isVisible()
        return
    state, trace, at = fresh.state, fresh.trace, fresh.at
    head, content, second = state.head, ui.wall.content, trace.tokens.find(state.second)
    weights = fresh.shown(lambda each: each.attention(head))
    if state.wall.show is Show.WHOLE or (state.wall.show is Show.PATTERN and not state.hide_start):
        first = int(state.wall.show is Show.PATTERN and trace.tokens.has_start and len(weights) > 1)
        keys = ui.store.frame.wall.keys
        assert max(at, first) in keys.span
        assert [n for each in keys.columns for n in each] == [*range(first, keys.span.stop)]
        strongest = [abs(weights[keys.span][:, each]).max(1) for each in keys.columns]
        close(abs(content.weights[head]), np.transpose(strongest))
        close(content.weights[head][:, len(keys.earlier) :], weights[keys.span][:, keys.span])
    elif state.wall.show is Show.MATTERS and (effects := _estimates(ui, fresh)) is not None:
        keys = ui.store.frame.wall.keys
        close(content.weights[..., len(keys.earlier) :], effects[:, :, keys.span][..., keys.span])
    elif state.wall.show is Show.CHANGE_IN_SET and fresh.model_b and state.pairs:
        texts = [fresh.run(pair.text, {}).ids for pair in state.pairs]
        masks = trace.masks.at_every_token().written()
        close(content.values, models.compare_models(fresh.model, fresh.model_b, texts, masks=masks))
    elif state.wall.trait:
        close(content.values, finish(fresh.model.traits.work())[state.wall.trait])
    elif state.wall.show is Show.LINK and second is not None:
        close(np.nan_to_num(content.values[head]), weights[max(at, second), min(at, second)])
    elif state.wall.show is Show.CHANGE and len(weights) > 1:
        if not fresh.subtracts:
            weights = weights - fresh.again(trace, {}).attention(head)
        if not fresh.subtracts or len(fresh.a.ids) == len(fresh.b.ids):
            close(content.values[head], abs(weights)[1:].sum(1).mean() / 2)


def _check_steps(view, fresh, result):
    trace, head, at = fresh.trace, fresh.state.head, fresh.at
    for card in view.picture.cards:
        close(card.strip.vectors[0].values, getattr(trace, card.ink)(head)[at])
    if result.link:
        link = models.describe_link(trace, head, at, result.link.key)
        for chart, medians in zip(view.charts, (link.looks_for, link.found_by), strict=True):
            _check_bars(chart, medians)
    if Fold.ARITHMETIC in fresh.state.unfolded:
        _check_arithmetic(view.arithmetic, fresh)


def _check_bars(chart, medians):
    if len(medians) == 1:  # each word then has a bar of its own
        close(np.median(chart.trial.taste.every_weight), *medians.values())
        medians = chart.trial.taste.medians
    close(chart.table.columns[1].values, [medians.get(kind, np.nan) for kind in chart.rows])
    close(chart.table.columns[1].values[[0, -1]], [max(medians.values()), min(medians.values())])


def _check_arithmetic(view, fresh):
    trace, head, at = fresh.trace, fresh.state.head, fresh.at
    close(view.context.vectors[0].values, trace.context(head)[at])
    weights = trace.attention(head)[at, : at + 1]
    by_weight = fresh.state.of(StepsChoices).by_weight
    shown, strongest = view.keys.columns[5].values, np.sort(weights)[::-1]
    if len(shown) < len(weights):
        shown, by_weight = shown if by_weight else np.sort(shown)[::-1], True
        assert len(shown) == LISTED
    close(shown, strongest[: len(shown)] if by_weight else weights)


def _check_probe(view, fresh, probed):
    found = models.what_and_where(fresh.trace, fresh.state.head, fresh.at, probed.probe.words)
    there = found.weights[:, found.places.index(view.what.trial.place)]
    rows = {kind: [found.words.index(n) for n in ids] for kind, ids in probed.kinds.items()}
    _check_bars(view.what, {kind: np.median(there[each]) for kind, each in rows.items()})


def _check_evidence(view, fresh, _):
    choices = fresh.state.of(EvidenceChoices)
    if choices.listing is Listing.STRONGEST:
        asked = fresh.model, fresh.state.head, choices.text or None, 12
        found = models.head_examples(*asked, start_token=fresh.state.start_token)
        close(view.tables[0].columns[1].values, [link.weight for link in found])


def _check_space(view, fresh, _):
    scores = fresh.trace.scores(fresh.state.head)[fresh.at, view.plane.data.first : fresh.at + 1]
    root = fresh.model.config.scoring(0).divisor
    assert_allclose(view.plane.data.scores, (scores - scores.mean()) / root, atol=5e-3)


def _chance(trace, at, tokens):
    return float(torch.from_numpy(trace.logits(at)).double().softmax(0)[list(tokens)].sum())


def _check_layers(view, fresh, result):
    at, target = result.asked[:2]
    there = fresh.pairing.counterpart(at) if fresh.has_b else None
    lens = models.logit_lens(fresh.trace, there if fresh.state.shows_b else at)
    close(view.chart.data.chances, torch.from_numpy(lens).softmax(1)[1:, list(target)].sum(1))
    if fresh.subtracts:
        close(view.chart.data.beside[-1], _chance(fresh.b, there, target))


def _check_answer(view, fresh, result):
    """Rounding may turn a near tie between links, so the links' own numbers are checked."""
    (at, target), masks = result.asked[:2], fresh.a.masks.written()
    question = fresh.question()
    assert (at, target) == (question["position"], token_ids(fresh.model, question["target"]))

    def chance(links):
        trace = fresh.again(fresh.a, masks | dict.fromkeys(links, "mean"))
        among = _chance(trace, at, target + result.asked.rival) if result.asked.rival else 1
        return _chance(trace, at, target) / among

    assert [(x.layer, x.query, x.key) for x in view.arrows.data.arrows] == [
        (x[0], *x[2:]) for x in view.links
    ]
    if view.links:
        expected = chance([]), chance(view.links), chance(view.links[-1:])
        count, (alone, together, _) = len(view.links), result.checks
        assert_allclose([*together[[0, count]], alone[count - 1]], expected, rtol=5e-3, atol=1e-7)
        assert fine_percent(together[count]) in view.finding.summary.text()
        assert view.table.columns[1].texts[-1].endswith(fine_percent(alone[count - 1]))


def _estimates(ui, fresh):
    if not fresh.model.config.causal:
        return None
    """[L, H, T, T] for the text on show, or None where the window says why it has none."""
    if (matters := ui.store.frame.matters).found is None:
        assert "to come" not in matters.why_none
        return None
    return models.find_links(fresh.trace, *matters.asked.spelled, matters.position).effects


def _check_knockouts(view, fresh, result):
    (at, target, rival), found = result.asked[:3], result.knockouts
    window, group = cell = view.knockout.map.marked

    def lead(trace):
        return 100 * (_chance(trace, at, target) - _chance(trace, at, rival))

    sites = product(found.windows[window], [None], [at], found.groups[group])
    cut = {x: 0 for x in sites if x[3] in fresh.model.config.scoring(x[0]).seen(at)}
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
    mlps = fresh.state.of(CircuitChoices).mlps and bool(fresh.model.config.mlp_width)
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
    trace, choices, shown = fresh.trace, fresh.state.of(ReadChoices), view.prose.data.values
    weights, other = (
        trace.attention(fresh.state.head),
        trace.tokens.find(choices.other_end(fresh.state.pinned)),
    )
    first, last = sorted((fresh.at, fresh.at if other is None else other))
    if choices.tint is Tint.ATTENTION:
        keys = first + (first == last)
        close(shown[:keys], weights[first : last + 1, :keys].mean(0))
    elif choices.tint is Tint.AWAKE:
        close(shown[1:], weights[1:, 1:].sum(1))
    else:
        less = fresh.again(trace, {}).losses() * (choices.tint is Tint.HARM)
        close(shown[1:], trace.losses() - less)


def _check_write(view, fresh, written):
    """Reuse may turn a near tie, so each token is checked and not the whole sequence."""
    model, choices, prompt = fresh.model, fresh.state.of(WriteChoices), fresh.trace.ids
    if model.tokenizer.chat and choices.question.strip():
        prompt = model.run(model.chat_text([{"role": "user", "content": choices.question}])).ids
    assert len(written.texts) == 1 + bool(fresh.masks)
    usable = fresh.trace.masks.at_every_token().written() if written.is_chat else fresh.masks
    for pane, text, masks in zip(view.panes, written.texts, ({}, usable), strict=False):
        ids, new = list(text.tokens.ids), len(text.tokens) - len(prompt)
        assert ids[: len(prompt)] == prompt and len(pane.prose.data.words) == len(ids)
        assert (
            new >= choices.count or ids[-1] in model.about.end_ids or len(ids) == model.max_tokens
        )
        trace, sampler = model.run(ids, masks=masks), Sampler(choices.sampled, choices.seed)
        for n in range(len(prompt), len(ids)):
            logits = torch.from_numpy(trace.logits(n - 1))
            logits[ids[n]] += 2e-3
            assert sampler.choose(logits) == ids[n]


def _check_training(view, fresh, followed):
    data, trace = view.curves.data, fresh.again(fresh.trace, {})
    weight, loss = (plot.curves[0].values[data.chosen] for plot in data.plots[-2:])
    close(weight, trace.attention(fresh.state.head)[followed.query, followed.key])
    close(loss, trace.losses().mean() if len(trace.ids) > 1 else np.nan)


def _check_hand(view, fresh, result):
    shown = {table.name: table.values for table in view.sheet.figure.data.tables}
    trace, head = fresh.trace, fresh.state.head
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


def _check_study(ui, fresh, study):
    state = fresh.state
    assert ui.view.study.pairs.count == len(state.pairs)
    assert (state.text, state.other or "") in [(pair.text, pair.other) for pair in state.pairs]
    if not study.usable or ui.store.frame.stopped:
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
