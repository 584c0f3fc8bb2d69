"""A slow pass is painted a part at a time, and what is not yet fresh is dimmed."""

import threading

import numpy as np
import pytest

from headscope.explorer.compute import frame_builder, reference_jobs
from headscope.explorer.document.state import Answer, Fold, Show, Side, WallChoices
from headscope.explorer.registry import View
from headscope.models import load
from headscope.models.core.transformer import Transformer
from headscope.models.runs.trace import Trace
from headscope.widgets.controls.dimming import DimmingOverlay
from support.checkpoints import at_step
from support.fresh import close
from support.oracle import oracle, run
from support.texts import CAT, DRINK


@pytest.fixture
def gate(monkeypatch):
    """Holds the worker back before the layer `gate.layer`, until that is changed."""

    class Gate(threading.Condition):
        layer = None

        def move(self, layer):
            with self:
                self.layer = layer
                self.notify_all()

    def block(transformer, layer, *arguments):
        with gate:
            gate.wait_for(lambda: layer != gate.layer, timeout=60)
        return plain(transformer, layer, *arguments)

    gate = Gate()
    plain = Transformer.block
    monkeypatch.setattr(Transformer, "block", block)
    monkeypatch.setattr(frame_builder, "SLOW", 0)
    yield gate
    gate.move(None)


def dimmed(ui):
    parts = {
        "tokens": ui.ribbon,
        "grid": ui.grid,
        "wall": ui.wall,
        "view": ui.view,
        "next": ui.window.predictions.table,
    }
    under = [veil.parent() for veil in ui.children(DimmingOverlay) if veil.isVisible()]
    return {name for name, part in parts.items() if any(x.isAncestorOf(part) for x in under)}


def darkest(widget):
    image = widget.grab().toImage()
    pixels = np.frombuffer(image.constBits(), np.uint8).reshape(-1, 4)
    return pixels[:, :3].max(1).min()


def test_each_part_comes_with_its_layers_and_the_rest_is_dimmed(launch, tiny, gate):
    ui = launch(CAT, "--model", tiny("llama"), "--head", "1.2", "--mask", "0.1").check()
    ids = load(tiny("llama")).run(DRINK).ids
    expected = run(oracle(tiny("llama")), ids, {(0, 1): 0.0}).attentions
    old = ui.ribbon.labels
    ink = darkest(ui.window.predictions)

    gate.move(0)
    ui.press("Ctrl+A", ui.editor).paste(DRINK).wait(lambda: dimmed(ui))
    assert dimmed(ui) == {"tokens", "grid", "wall", "view", "next"}
    assert darkest(ui.window.predictions) > ink + 100

    gate.move(1)
    ui.wait(lambda: ui.store.latest.n_layers_done == 1)
    assert dimmed(ui) == {"tokens", "grid", "view", "next"} and ui.ribbon.labels == old
    close(ui.wall.content.weights[0, :, -1, -1], expected[0][0, :, -1, -1])
    assert ui.tooltip(ui.wall, ui.wall.tile((1, 0)).center()) == "Still to come"
    middle = ui.ribbon.mapTo(ui.window, ui.ribbon.rect().center())
    assert isinstance(ui.window.childAt(middle), DimmingOverlay)  # a click cannot pin an old token

    gate.move(2)
    ui.wait(lambda: ui.store.latest.n_layers_done == 2)
    assert dimmed(ui) == {"view", "next"}
    close(ui.grid.data.values, expected[1][0, 2])
    close(ui.ribbon.weights, expected[1][0, 2, -1])
    assert "still being computed" in ui.choose("Grid as CSV").error
    assert ui.click_token(3).store.selection.chosen == 3

    gate.move(None)
    assert not dimmed(ui.check()) and darkest(ui.window.predictions) == ink


@pytest.mark.slow
@pytest.mark.parametrize("view", [View.STEPS, View.SPACE, View.SOURCES])
def test_a_view_that_needs_no_later_layer_does_not_wait_for_them(launch, tiny, gate, view):
    ui = launch(CAT, "--model", tiny("llama"), "--head", "0.2", "--view", view).check()
    ui.unfold(Fold.ARITHMETIC, Fold.DIRECTIONS)
    gate.move(2)
    ui.paste(" and on").wait(lambda: ui.store.latest.n_layers_done == 2)
    assert dimmed(ui) == {"next"}
    early = ui.store.latest.focus.view
    if view is View.STEPS:
        assert ui.view.picture.data.labels[0] == ui.ribbon.labels[-1]
        assert ui.view.arithmetic.keys.count == min(12, len(ui.ribbon.labels))
    gate.move(None)
    late = ui.check().store.frame.focus.view
    assert view is not View.SOURCES or late is early
    assert view is not View.SPACE or late.low_rank is early.low_rank is not None


@pytest.mark.slow
@pytest.mark.parametrize("show", [Show.PATTERN, Show.LINK, Show.CHANGE])
def test_going_back_in_the_middle_of_a_pass_leaves_nothing_of_it(launch, tiny, gate, show):
    ui = launch(CAT, "--compare", f"{CAT} of", "--model", tiny("gemma"), "--head", "0.2").settle()
    ui.store.update(wall=WallChoices(show), side=Side.DIFFERENCE, second=ui.store.anchor(1))
    ui.check()
    gate.move(2)
    ui.paste(" and on").wait(lambda: ui.store.latest.n_layers_done == 2)
    assert show is Show.PATTERN or np.isnan(ui.wall.content.values[2]).all()
    ui.press("Ctrl+Z")
    gate.move(None)
    assert ui.check().editor.text() == CAT


@pytest.mark.slow
@pytest.mark.parametrize("flags", [("--mask", "0.1"), ("--compare", f"A{(DRINK * 3)[4:]} a")])
def test_show_change_computes_only_the_rows_that_a_keystroke_changes(
    launch, tiny, monkeypatch, flags
):
    ui = launch(f"The{(DRINK * 3)[4:]} a", "--model", tiny("llama"), *flags).settle()
    ui.store.update(wall=WallChoices(Show.CHANGE), side=Side.DIFFERENCE)
    rows = []
    weights = Trace.layer_attention

    def counted(trace, layer, start, stop):
        rows.append(stop - start)
        return weights(trace, layer, start, stop)

    ui.check().editor.moveCursor(ui.editor.textCursor().MoveOperation.End)
    monkeypatch.setattr(Trace, "layer_attention", counted)
    shown = ui.type("t").settle().wall.content.values
    assert len(ui.ribbon.labels) > 50 and 0 < max(rows) <= 2

    masks = {(0, 1): 0.0} if flags[0] == "--mask" else None
    frame = ui.store.frame
    model = oracle(tiny("llama"))
    a = run(model, frame.a.ids, masks)
    b = run(model, (frame.b or frame.a).ids)
    own, theirs = frame.pairing.indices() if frame.b else [range(len(frame.a))] * 2
    for layer in range(3):
        x = a.attentions[layer][0][:, own][..., own].numpy()
        y = b.attentions[layer][0][:, theirs][..., theirs].numpy()
        close(shown[layer], (1 - np.minimum(x, y).sum(-1))[:, 1:].mean(-1))


def test_behind_an_early_frame_a_list_takes_no_keys_and_the_question_stays_in_reach(
    launch, tiny, gate
):
    ui = launch(CAT, "--model", tiny("llama"), "--head", "2.0").check()
    keys = ui.arithmetic().keys
    gate.move(1)
    ui.press("Home", ui.editor).paste("So ").wait(lambda: ui.store.latest.n_layers_done == 1)
    assert ui.press("Return", keys).store.state.second is None
    field = ui.window.views.question.fields[Answer.TARGET]
    ui.store.update(view=View.EFFECTS)
    ui.wait(field.isVisible)
    assert ui.window.childAt(field.mapTo(ui.window, field.rect().center())) is field
    gate.move(None)
    assert ui.press("Return", ui.open_view(View.STEPS).arithmetic.keys).check().store.state.second


@pytest.mark.slow
def test_the_timeline_names_the_step_of_an_early_frame(launch, tiny, gate, tmp_path):
    for step in (10, 20):
        at_step(tiny("llama"), tmp_path / "run" / f"checkpoint-{step}", step)
    ui = launch(CAT, "--model", tmp_path / "run", "--head", "0.1").check()
    gate.move(2)
    ui.press("Home", ui.window.timeline.slider).wait(lambda: ui.store.latest.n_layers_done == 2)
    assert "grid" not in dimmed(ui) and ui.window.timeline.note.text() == "Showing step 10."


def test_an_early_frame_claims_no_fit_that_is_not_running(
    launch, tiny, gate, tmp_path, monkeypatch
):
    monkeypatch.setenv("HEADSCOPE_CACHE", str(tmp_path / "empty"))
    monkeypatch.setattr(reference_jobs, "FIT", 0)
    ui = launch(CAT, "--model", tiny("llama"), "--head", "0.1").settle()
    gate.move(2)
    ui.paste(" and on").wait(lambda: ui.store.latest.n_layers_done == 2)
    assert ui.card.rule.text().startswith("No rule yet. Resume")


def test_show_change_counts_every_paired_query_that_has_a_choice(launch):
    texts = "the cat", "so the fat cat"
    ui = launch(texts[0], "--compare", texts[1], "--model", "toy", "--no-start-token").settle()
    ui.store.update(wall=WallChoices(Show.CHANGE), side=Side.DIFFERENCE)
    a, b = (load("toy").run(text, start_token=False) for text in texts)
    for head in range(2):  # "cat" is the one paired token, as a query and as a key
        both = min(a.attention((0, head))[-1, -1], b.attention((0, head))[-1, -1])
        close(ui.settle().wall.content.values[0, head], 1 - both)
    assert np.isnan(ui.replace_text("the mat").settle().wall.content.values).all()
