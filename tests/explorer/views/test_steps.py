"""Step by step: one link's two ends, its table of words, and the folds under that."""

import numpy as np
import pytest
import torch
from PySide6.QtCore import QPointF

from headscope.explorer.compute import engine, link_table, scheduler
from headscope.explorer.document.state import Fold, State
from headscope.explorer.registry import View
from headscope.explorer.views.steps.choices import FOLDS, TABLES
from headscope.models import HeadscopeError, load
from headscope.models.formats.native import write_new
from support.driver import RIGHT
from support.fresh import close
from support.legible import painted_texts
from support.oracle import oracle, run
from support.panel_checks import check_numbers
from support.texts import CAT, DRINK
from support.tiny import FAMILIES
from support.window import copied, link_rows, show, table

MADRID = TABLES[0].state


def headline(ui):
    return ui.settle().view.words.headline.text()


def test_the_table_of_a_country_and_its_language(ui, every_word):
    ui.window.resize(1280, 720)
    words = show(ui, MADRID).words
    rows = link_rows(ui.check().view.words)
    assert headline(ui).startswith("It looks for words like “")
    assert next(iter(rows)) == "Madrid" and rows["Madrid"][1] == "Spanish"
    languages = {"Thailand": "Thai", "India": "Hindi", "Iran": "Persian", "Greece": "Greek"}
    assert {rows[word][1] == languages[word] for word in rows.keys() & languages} == {True}
    assert words.table.columns[0].tags[-1] == "typical" and [*rows.values()][-1][0] < 0.06
    ui.let_layout_rest()
    assert ui.view.scroller.verticalScrollBar().maximum() == 0  # it is all on the first screen


@pytest.mark.slow
@pytest.mark.parametrize(
    ("example", "typed", "written"),
    [
        (TABLES[1], "", {"Friday": "Saturday"}),
        (TABLES[2], "", {"either": "or", "neither": "nor"}),
        (TABLES[3], "mother medication", {"father": "he", "mother": "she", "medication": "it"}),
        (TABLES[4], "Outlook", {"Project": "…P", "Outlook": "…O"}),
    ],
    ids=["9.1", "8.5", "10.9", "10.10"],
)
def test_each_example_opens_on_its_table(ui, every_word, example, typed, written):
    words = ui.choose(example.title).settle().view.words
    rows = link_rows(ui.type(typed, words.field).check().view.words)
    assert {word: rows[word][1] for word in written} == written


@pytest.mark.slow
def test_a_link_that_is_not_choosy_or_wants_one_word_or_none_says_so(ui, every_word):
    ui.click_head((3, 0)).replace_text("The fat cat sat on the cat")
    assert "“cat" in headline(ui) and headline(ui).endswith(
        "and hardly any other word that we chose."
    )
    ui.click_head((4, 11)).replace_text(CAT)
    assert headline(ui) == "It is not choosy: it looks at almost any word in that place."
    assert headline(ui.click_token(0)) == "The start token sees only itself"
    assert headline(ui.click_token(3).click_head((0, 1))).endswith("there looks at itself.")
    assert headline(ui.click_token(5).click_token(2, RIGHT).click_head((7, 2))).startswith(
        "It hardly looks at"
    )


@pytest.mark.slow
@pytest.mark.usefixtures("every_word")
def test_a_head_that_takes_any_word_after_an_earlier_copy_is_said_to(ui):
    ui.click_head((5, 5)).replace_text("Dr. Okonkwo met the nurse. Later, Dr. Ok")
    headline = ui.view.words.headline.text
    assert headline() == "It looks at almost any word that comes after the earlier “Ok”."
    ui.click_head((4, 11)).replace_text("It went on and on")  # it takes the word before
    assert headline() == "It is not choosy: it looks at almost any word in that place."


@pytest.mark.slow
def test_a_link_that_moves_no_token_offers_the_head_that_reads_it(ui):
    text = "Mr Dursley was the director of a firm. Mr Durs"
    words = ui.click_head((4, 11)).replace_text(text).click_token(11).settle().view.words
    ui.click_token(4).settle()
    assert {token for _, token in link_rows(words).values()} == {"–"}
    assert words.note.text().startswith("It writes for later layers: without it, ")
    reader = ui.store.frame.focus.view.table.readers[0]
    assert ui.click(words.reader).check().store.state.head == reader.head
    assert ui.store.selection.chosen == reader.query
    assert "The head is off" in ui.click(ui.card.switch).check().view.words.note.text()
    assert not words.reader.isVisible() and ui.view.picture.data.carried.text == "not carried"


@pytest.mark.slow
def test_a_head_that_parks_on_an_empty_value_is_resting(launch, real):
    trace = real("smollm2-135m").run(CAT)

    def parks(head):
        lengths = np.linalg.norm(trace.value(head), axis=1)
        return trace.attention(head)[7, 6] > 0.6 and lengths[6] < np.median(lengths[1:]) / 4

    head = next(filter(parks, trace.model.config.all_heads))
    ui = launch("--model", "smollm2-135m", "--head", "{}.{}".format(*head))
    ui.wait(lambda: ui.window.text.share.text().endswith("rests on the grey tokens."))
    assert ui.ribbon.data.sinks >= {0, 6} and "“the”" not in ui.window.text.heading.text()


@pytest.mark.parametrize(("name", "place"), [("words", 1), ("query_words", 3)])
def test_a_word_goes_into_the_text_and_gets_the_weight_that_was_promised(ui, name, place):
    view = ui.click_token(3).click(ui.view.folds.buttons[Fold.QUERY]).check().view
    word, (promised, _) = [*link_rows(getattr(view, name)).items()][2]
    ui.click_row(getattr(view, name).table, 2).check()
    assert ui.ribbon.labels[place] == word and ui.store.selection.chosen == 3
    weight = run(oracle("gpt2"), ui.store.frame.a.ids).attentions[3][0, 2, 3, 1]
    assert (
        promised == pytest.approx(float(weight), abs=1e-4)
        and ui.store.frame.focus.view.link.key == 1
    )
    assert ui.activate().press("Ctrl+Z", ui.editor).editor.text() == CAT


@pytest.mark.slow
def test_any_word_can_be_typed_and_put_in_the_text_and_is_exported(ui):
    words = show(ui, MADRID).words
    rows = link_rows(ui.type("Greece Reykjavik", words.field).check().view.words)
    assert rows["Greece"] == (pytest.approx(0.57, abs=0.002), "Greek")
    names = copied(ui)
    scripted = {name: names["link"].weight(word) for name, word in names["words"].items()}
    assert scripted == pytest.approx({word: row[0] for word, row in rows.items()}, abs=1e-4)
    line = next(row for row in table(ui) if row[0].endswith("·Greece"))
    assert line[3].endswith("·Greek")
    close([float(line[n]) for n in (2, 4, 5)], [0.5697, 0.0333, 0.6297])
    ui.click_row(words.table, words.table.count - 1).check()
    assert ui.editor.text() == MADRID.text.replace("Madrid", "Reykjavik")
    assert words.table.columns[1].values[0] == pytest.approx(rows["Reykjavik"][0], abs=1e-4)


@pytest.mark.mechanics
def test_typed_words_are_never_dropped_in_silence_or_shown_twice(ui):
    words = ui.click_token(3).click_token(2, RIGHT).settle().view.words
    before = words.table.count
    ui.type("fat zebra yak gnu", words.field).check()
    assert words.table.count == before + 2 and "first three" in words.note.text()


def test_a_held_link_has_weights_alone(small):
    ui = small("--mask", "1.2@last/2:0.3").click_token(2, RIGHT).check()
    words = ui.view.words
    assert headline(ui).startswith("You hold") and "Let go" in words.note.text()
    assert len(words.table.columns) == 3 and np.allclose(words.table.columns[1].values, 0.3)
    with pytest.raises(HeadscopeError, match="cannot be muted as well"):
        copied(ui)["link"].writes(" the")


def test_the_user_can_pick_the_link(ui):
    view = ui.click_token(3).click_token(2, RIGHT).check().view
    assert view.picture.data.labels == ("cat", "fat") and "17%" in view.picture.data.match.text
    note = ui.click_token(5, RIGHT).check().view.words.note
    assert note.text().startswith("“cat” cannot see “on”")


def test_old_words_never_pass_for_new_ones_and_typing_on_keeps_true_ones(ui):
    before = headline(ui.click_token(3))
    seen = []
    ui.store.framed.connect(lambda: seen.append(ui.view.words.headline.text()))
    ui.press("End", ui.editor).type(".").settle()
    assert set(seen) == {before}
    seen.clear()
    ui.press("Home", ui.editor).paste("So ").settle()
    assert seen[0] == "Trying words…" != seen[-1]


def test_a_keystroke_is_shown_before_any_word_is_tried(ui, monkeypatch):
    monkeypatch.setattr(engine, "LULL", 60)
    monkeypatch.setattr(link_table, "search_words", lambda _: 1 / 0)
    ui.press("End", ui.editor).type(" a").wait(lambda: len(ui.store.frame.a) == 9)
    assert not ui.error and not ui.view.words.table.count
    assert ui.view.picture.data.labels[0] == "a"


def test_rows_fill_in_and_nobody_is_asked_to_start_them(small, every_word, monkeypatch):
    ui = small(text=" the cat of the dog" * 8)
    monkeypatch.setattr(scheduler, "LONG", 1e-9)
    monkeypatch.setattr(link_table, "LONG", 1e-9)
    seen = []
    ui.store.framed.connect(lambda: seen.append(ui.store.latest.focus.view.table))
    ui.click_token(2, RIGHT).settle()
    counts = [len(each.tried.weights) for each in seen if each.tried]
    assert counts[0] == 4 and len(set(counts)) > 4 and counts == sorted(counts)
    first_written = next(each for each in seen if each.rows and each.rows[0].writes)
    assert first_written.tried.selectivity is None and seen[-1].tried.selectivity


def test_one_fold_is_open_at_a_time_and_comes_into_view(small):
    ui = small()
    ui.window.resize(1280, 720)
    steps = ui.view
    for fold in FOLDS:
        ui.click(steps.folds.buttons[fold]).check().let_layout_rest()
        assert [x for x, button in steps.folds.buttons.items() if button.isChecked()] == [fold]
        assert steps.folds.visibleRegion().boundingRect().height() > 200
        assert (ui.store.frame.focus.tab.query_table is not None) == (fold is Fold.QUERY)
        assert bool(steps.arithmetic.keys.count) == (fold is Fold.ARITHMETIC)
        assert steps.words.table.count and ui.window.views.tabs.value is View.STEPS
    ui.click(steps.folds.buttons[Fold.ARITHMETIC]).check().let_layout_rest()
    assert ui.store.state.unfolded == () and steps.scroller.verticalScrollBar().value() == 0


def follow(step, x, name, parameters, config, layer, positions):
    """Does one step that the picture prints, in numpy."""
    if step == "norm":
        part = "norm" if x.shape[1:] == parameters["norm_scale"].shape else name
        x = x - x.mean(1, keepdims=True) if config.norm == "layer" else x
        x = x / np.sqrt((x**2).mean(1, keepdims=True) + config.epsilon)
        return x * parameters[f"{part}_scale"] + parameters.get(f"{part}_shift", 0)
    if step == "rotate":
        angles = np.outer(positions, parameters["speeds"])
        n = angles.shape[1]
        turned = (x[:, :n] + 1j * x[:, n : 2 * n]) * np.exp(1j * angles)
        assert not config.rotary_of(layer).interleaved
        return np.hstack([turned.real, turned.imag, x[:, 2 * n :]])
    assert step in (f"× W{name[0]}", f"× W{name[0]} + b")
    return x @ parameters[f"W_{name}"] + (parameters[f"b_{name}"] if step.endswith("b") else 0)


@pytest.mark.parametrize("name", FAMILIES)
def test_following_the_picture_in_numpy_gives_its_numbers_in_every_family(launch, tiny, name):
    masks = "--mask", "0.1", "--mask", "1.0:mean", "--mask", "1.2:rule"
    ui = launch(DRINK, "--model", tiny(name), "--head", "2.3", *masks).check()
    assert (
        all(row.writes for row in ui.store.frame.focus.view.table.rows)
        and ui.view.words.table.count
    )
    model = load(tiny(name))
    parameters = {key: x.numpy() for key, x in model.head_parameters((2, 3)).items()}
    data = ui.view.picture.data
    _, inputs, *projections = data.stages
    link = ui.store.frame.focus.view.link
    for stage in projections:
        x = np.array(inputs.vectors)
        for step in stage.steps:
            x = follow(step, x, stage.ink, parameters, model.config, 2, link)
        close(x, stage.vectors)
    formula, score = data.match.note.removesuffix(", softmax").split(" = ")
    divisor = formula.removeprefix("q·k ÷ ")
    divisor = float(divisor[1:]) ** 0.5 if divisor.startswith("√") else float(divisor)
    product = projections[0].vectors[0] @ projections[1].vectors[1]
    assert float(score.replace("−", "-")) == pytest.approx(product / divisor, abs=0.06)


def test_the_toy_names_its_articles_and_takes_its_users_words(launch):
    ui = launch("--model", "toy:noun=zebra", "--head", "0.0").check()
    words = ui.view.words
    assert headline(ui) == (
        "It looks for the articles “the”, “a” and “an”, and hardly any other word that we chose."
    )
    assert len(words.table.columns) == 3 and "predicts nothing" in words.note.text()
    assert "zebra" in link_rows(ui.type("zebra", words.field).check().view.words)
    assert "not in the vocabulary" in ui.type(" yak", words.field).check().view.words.note.text()


@pytest.mark.parametrize(
    ("vocabulary", "text", "typed"),
    [("characters", "猫坐在垫子上", "狗"), ("bert", "the cats sat 猫 on", "dogs")],
)
def test_it_needs_no_english(launch, every_word, tiny, tmp_path, vocabulary, text, typed):
    if vocabulary == "characters":
        letters = [chr(code) for code in range(0x4E00, 0x4E00 + 300)] + list(text + typed)
        model = load(tiny("llama"), tokenizer=list(dict.fromkeys(letters)))
    else:
        pieces = [
            "[PAD]",
            "[UNK]",
            "[CLS]",
            "[SEP]",
            "the",
            "cat",
            "dog",
            "sat",
            "on",
            "##s",
            *"猫狗,.",
        ]
        pieces += [f"{prefix}w{n}" for n in range(200) for prefix in ("", "##")]
        (tmp_path / "vocab.txt").write_text("\n".join(pieces), "utf-8")
        model = load(tiny("llama"), tokenizer=tmp_path / "vocab.txt")
    write_new(model, tmp_path / "model")
    ui = launch(text, "--model", tmp_path / "model", "--head", "1.1").settle()
    words = ui.view.words
    tried = ui.store.frame.focus.view.table.tried
    assert len(tried.weights) > 100 and words.table.count == 7
    assert not any("[" in model.tokenizer.label(token) for token in tried.weights)
    assert all(row.writes for row in ui.store.frame.focus.view.table.rows)
    check_numbers(ui.type(typed, words.field).settle())
    assert typed in ui.click_row(words.table, 7).settle().editor.text()


def test_the_arithmetic_stays_as_it_was_left(ui):
    keys = ui.click_token(3).arithmetic().keys
    bars = keys.columns[3]
    assert keys.isVisible() and bars.values.max() < 0 and ui.window.grid.stages.isVisible()
    lengths = (bars.values - bars.origin) / bars.scale.limit
    assert lengths.min() > 0 and lengths[1] == pytest.approx(1) == lengths.max()
    assert ui.choose("The previous token").store.state.unfolded == (Fold.ARITHMETIC,)


def test_short_vectors_are_printed(launch, monkeypatch):
    ui = launch("--model", "toy", "--head", "0.0").settle()
    texts = [text for text, *_ in painted_texts(ui.view.picture, monkeypatch)]
    assert {f"{x:.2f}" for x in load("toy").run(CAT).query((0, 0))[-1]} <= set(texts)


def test_the_steps_add_up(ui):
    view = ui.click_token(3).arithmetic()
    token, position, total, resid, read, *projected = (x.values for x in view.inputs.vectors)
    assert np.array_equal(token, oracle("gpt2").transformer.wte.weight[3797])
    assert np.array_equal(token + position, total)
    block = oracle("gpt2").transformer.h[3]
    close(read, block.ln_1(torch.from_numpy(resid)))
    expected = block.attn.c_attn(torch.from_numpy(read)).view(3, 12, 64)[:, 2]
    close(projected, expected)
    close([stage.vectors[0] for stage in ui.view.picture.data.stages[:2]], [total, resid])
    _, keys, products, _, scores, _, weights, values = view.keys.columns
    close(products.vectors, keys.vectors * expected[0].numpy())
    close(products.vectors.sum(1) / 8, scores.values)
    close(torch.from_numpy(scores.values).softmax(0), weights.values)
    close(weights.values @ values.vectors, view.context.vectors[0].values)


def test_hovering_a_strip_gives_its_number_to_four_digits(ui):
    picture = ui.view.picture
    cell = picture.figure.cell_rect(1, -2).adjusted(4, 0, -4, 0)
    text = ui.tooltip(picture, QPointF(cell.x() + cell.width() * 10.5 / 64, cell.center().y()))
    name, number = text.splitlines()[0].split(": ")
    dimension = int(name.removeprefix("dimension "))
    shown = picture.data.stages[-2].vectors[1][dimension]
    assert abs(dimension - 10) <= 1
    assert np.float32(number.replace("−", "-")) == pytest.approx(shown, rel=5e-4)


def test_subtracting_the_mean_key_leaves_the_weights(ui):
    before = ui.ribbon.weights
    ui.choose("Subtract the mean key").check()
    _, keys, products, scores, *_ = ui.view.arithmetic.keys.columns
    close(keys.vectors.mean(0), 0)
    close(products.vectors.sum(1) / 8, scores.values)
    close(torch.from_numpy(scores.values).softmax(0), before)


@pytest.mark.slow
def test_a_head_that_rests_on_this_text_says_so(ui, gpt2):
    trace = gpt2.run(State.text)
    rules = gpt2.rules.result
    resting = [head for head in rules if trace.attention(head)[1:, 0].min() > 0.7]
    assert any("nearby" in str(rules[head]) for head in resting)
    for head in resting:
        ui.click_head(head).settle()
        said = ui.card.rule.text()
        share = f"it rests {trace.resting(head)[1:].mean():.0%} of the time"
        assert share in said or said.startswith("Mostly rests in this text.")


def test_a_rotary_model_shows_q_and_k_before_and_after(launch, tiny):
    ui = launch("--model", tiny("llama"), "--head", "1.3").settle()
    view = ui.arithmetic()
    assert "position rotates" in view.notes[2].text()
    assert "L1 H2 to L1 H3 share their keys and values" in view.notes[2].text()
    assert ui.wall.kv_group_size == 2
    _, _, read, query, turned, key, _, _ = (vector.values for vector in view.inputs.vectors)
    read = torch.from_numpy(read)
    attention = oracle(tiny("llama")).model.layers[1].self_attn
    close(query, attention.q_proj(read)[24:])
    close(key, attention.k_proj(read)[8:])
    assert not np.allclose(query, turned, atol=0.1)
