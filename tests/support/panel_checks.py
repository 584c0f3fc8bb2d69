"""Checks that the panels beside the views hold what a fresh run gives."""

import numpy as np
import torch

from headscope import models
from headscope.explorer.compute.frame import SEES_FUTURE
from headscope.explorer.compute.results import NoResult, StudyResult
from headscope.explorer.compute.scheduler import Task
from headscope.explorer.document.state import Pattern, Show
from headscope.explorer.panels.words import percent
from headscope.explorer.registry import Pane, View
from headscope.language import translated
from headscope.models.work import finish
from headscope.widgets.base.bidi import isolated
from support.fresh import Fresh, change_without_resting, close
from support.view_checks import CHECKS, check_study


def check_numbers(ui):
    frame = ui.store.frame
    timeline = ui.window.session._engine._cursor if frame.shows_other_model else None
    timeline = timeline.seen() if timeline else frame.timeline
    fresh = Fresh(state := ui.store.shown, timeline, frame.other)
    trace = fresh.trace
    at = fresh.at
    if not (fresh.model.config.causal or state.view is View.HAND):
        assert ui.grid.data is None and not ui.ribbon.labels and ui.store.frame.wall is None
        assert translated(SEES_FUTURE) in ui.window.remarks.label.text()
        return
    has_arcs = fresh.model.config.causal
    for shown, label in zip(ui.ribbon.labels, trace.labels * has_arcs, strict=True):
        assert shown in (label, label.removeprefix("·"), f"…{label}")
    assert set(ui.wall.badges) == set(filter(trace.masks.on, fresh.model.config.all_heads))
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
        check_study(ui, fresh, result)
    elif ui.store.frame.stopped <= {Task.PASSAGES}:
        CHECKS[state.view](ui.view, fresh, result)


def _check_masks(ui, fresh):
    band = ui.window.views.masks
    state = fresh.state
    trace = fresh.trace
    rows = [row for row in band.rows if not row.isHidden()]
    assert [row.switch.isChecked() for row in rows] == [entry.on for entry in state.masks]
    if ui.grid.data:
        assert ui.grid.data.masked.links.keys() == trace.masks.links_of(state.head).keys()
    if trace.ids and (shift := ui.store.frame.focus.shift):
        before, after = (
            torch.from_numpy(x.logits()).softmax(0) for x in (fresh.again(trace, {}), trace)
        )
        close(shift.total_variation, (before - after).abs().sum() / 2)
        assert percent(shift.tokens[0][2]) in band.effect.text()


def _check_predictions(ui, fresh):
    if Pane.NEXT not in fresh.state.view.panes:
        assert not ui.window.predictions.isVisible()
        return
    guesses = ui.window.predictions.table.columns
    at = fresh.at
    passage = ui.store.frame.focus.open_passage
    if passage and at == passage.query:
        assert passage.ids == fresh.trace.ids
        at = len(passage.ids) - 1
    close(guesses[1].values.max(), torch.from_numpy(fresh.trace.logits(at)).softmax(0).max())
    if fresh.subtracts and (in_b := fresh.pairing.counterpart(at)) is not None:
        close(guesses[2].values.max(), torch.from_numpy(fresh.b.logits(in_b)).softmax(0).max())


def _check_wall(ui, fresh):
    if Pane.HEADS not in fresh.state.view.panes:
        assert ui.store.frame.wall is None and not ui.wall.isVisible()
        return
    state = fresh.state
    trace = fresh.trace
    at = fresh.at
    head = state.head
    content = ui.wall.content
    second = trace.tokens.find(state.second)
    weights = fresh.shown(lambda each: each.attention(head))
    if state.wall.show is Show.PATTERN and not state.hide_start:
        first = int(trace.tokens.has_start and len(weights) > 1)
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
        both = fresh.model, fresh.model_b
        close(content.values, models.compare_models(*both, texts, masks=masks, ignore_resting=True))
    elif state.wall.trait:
        close(content.values, finish(fresh.model.traits.work())[state.wall.trait])
    elif state.wall.show is Show.LINK and second is not None:
        close(np.nan_to_num(content.values[head]), weights[max(at, second), min(at, second)])
    elif state.wall.show is Show.CHANGE and len(weights) > 1:
        runs = (fresh.a, fresh.b) if fresh.subtracts else (trace, fresh.again(trace, {}))
        if len(runs[0].ids) == len(runs[1].ids):
            close(content.values[head], change_without_resting(*runs, head))


def _estimates(ui, fresh):
    """[L, H, T, T] for the text on show, or None where the window says why it has none."""
    if not fresh.model.config.causal:
        return None
    if (matters := ui.store.frame.link_effects).estimates is None:
        assert "to come" not in matters.why_none
        return None
    return models.find_links(fresh.trace, *matters.question.spelled, matters.position).effects
