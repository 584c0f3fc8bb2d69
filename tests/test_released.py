"""Programs written against earlier releases. They must keep working: add to them, and edit one
only for an upgrade step in CHANGELOG.md.
"""

import csv
import json
import re
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch

from headscope import models
from headscope.explorer import cli, show
from headscope.explorer.flags import make_parser
from headscope.language import use_language
from headscope.models import (
    HeadscopeError,
    HeadscopeWarning,
    ablation_effects,
    answer_chance,
    by_hand,
    compare_models,
    describe_link,
    direct_effects,
    find_circuit,
    find_links,
    head_evidence,
    head_examples,
    head_rules,
    head_scores,
    knockout_chances,
    load,
    logit_lens,
    patching_effects,
    score_sources,
    study_pairs,
    train_tiny,
    what_and_where,
    where_it_matters,
)
from support.checkpoints import Book, Nano
from support.learners import Lecture, Rotating
from support.oracle import oracle

DRINK = "When Mary and John went to the store, John gave a drink to"


def shape(array):
    assert type(array) is np.ndarray and array.dtype == np.float32 and array.flags.writeable
    return array.shape


def test_a_program_on_the_python_interface(gpt2):
    trace = gpt2.run(text=DRINK, start_token=True, masks=None, reuse=None)
    assert (type(trace.ids), trace.ids[:2]) == (list, [50256, 2215])
    assert (type(trace.labels), trace.labels[:3]) == (list, ["⟨start⟩", "When", "·Mary"])
    assert shape(trace.residual(0)) == shape(trace.residual(layer=12)) == (15, 768)
    block = trace.block(layer=3)
    assert shape(block.normed) == shape(block.attention) == shape(block.mlp) == (15, 768)
    assert shape(block.hidden) == (15, 3072)
    for vectors in (trace.query, trace.key, trace.value, trace.context):
        assert shape(vectors((9, 9))) == shape(vectors(head=(0, 0))) == (15, 64)
    assert shape(trace.scores(head=(9, 9))) == shape(trace.attention(head=(9, 9))) == (15, 15)
    assert np.allclose(trace.scores((9, 9)), trace.query((9, 9)) @ trace.key((9, 9)).T, atol=1e-3)
    assert trace.attention((9, 9))[-1].argmax() == 2
    assert np.array_equal(trace.logits(), trace.logits(position=14))
    assert (shape(trace.logits(3)), trace.logits().argmax()) == ((50257,), 5335)
    assert shape(trace.losses()) == (14,)
    assert shape(logit_lens(trace)) == shape(logit_lens(trace=trace, position=3)) == (13, 50257)

    masks = {(0, 10): "zero", (4, 11): "mean", (3, 2): "rule"}
    masked = gpt2.run("When Mary", start_token=False, masks=masks, reuse=trace)
    assert len(masked.ids) == 2
    assert not masked.context((0, 10)).any()

    assert direct_effects(trace, " Mary", " John")[9, 9] == pytest.approx(2.125, abs=0.01)
    assert ablation_effects(trace, 5335, 1757)[0, 10] == pytest.approx(-3.095, abs=0.01)
    donor = gpt2.run(DRINK.replace(", John", ", Mary"))
    assert patching_effects(donor, trace, " Mary", " John")[8, 10] == pytest.approx(1.476, abs=0.01)
    for by_place, by_name in [
        (direct_effects(trace, 7, None, 2), direct_effects(trace=trace, target=7, position=2)),
        (
            ablation_effects(trace, 7, 9, "mean", 1),
            ablation_effects(trace=trace, target=7, against=9, mode="mean", position=1),
        ),
        (
            patching_effects(trace, masked_copy := gpt2.run(DRINK, masks=masks), 7, 9, 1),
            patching_effects(trace=trace, donor=masked_copy, target=7, against=9, position=1),
        ),
    ]:
        assert shape(by_place) == (12, 12)
        assert by_place.any() and np.array_equal(by_place, by_name)

    rules = head_rules(model=gpt2)
    assert (type(rules), len(rules)) == (dict, 144)
    assert "previous token" in str(rules[4, 11])
    assert type(rules[4, 11].terms) is dict and rules[4, 11].terms["1 back"] > 0
    assert 0.9 < rules[4, 11].overlap <= 1
    with pytest.raises(HeadscopeError):
        trace.attention((12, 0))


def test_a_program_that_loads_every_kind_of_source(gpt2, tiny, tmp_path):
    torch.save(Book().state_dict(), book := tmp_path / "book.pth")
    for source in ("toy", "openai-community/gpt2", tiny("llama"), str(tiny("neox"))):
        assert load(source).run("the cat").attention((0, 1)).sum(1) == pytest.approx(1)
    model = load(source=book, n_heads=4, device="cpu")
    assert model.run("the cat").attention((0, 3)).shape == (3, 3)


def test_a_program_that_writes_chats_and_reads_parameters(gpt2, tiny, tmp_path):
    days = "Monday, Tuesday, Wednesday, Thursday,"
    written = gpt2.generate(days, 2, start_token=True, masks=None, temperature=0.0, seed=None)
    assert written.labels[-2:] == ["·Friday", ","]
    first, again = (gpt2.generate(text=days, count=4, temperature=1.0, seed=3) for _ in "12")
    assert first.ids == again.ids
    assert gpt2.run(written.ids).ids == written.ids

    trace = gpt2.run(DRINK)
    parts = gpt2.head_parameters(head=(9, 9))
    assert all(type(parts[name]) is torch.Tensor for name in ("W_query", "W_key", "W_value"))
    assert (parts["W_key"].shape, parts["b_query"].shape) == ((768, 64), (64,))
    assert np.allclose(trace.scores((9, 9), "scaled"), trace.scores((9, 9), stage="raw") / 8)
    assert trace.scores((9, 9), "causal")[0, 1] == -np.inf
    assert np.allclose(trace.scores((9, 9), "softmax"), trace.attention((9, 9)), atol=1e-6)
    assert "&lt;canvas" in trace._repr_html_()

    folder = shutil.copytree(tiny("llama"), tmp_path / "chatty")
    template = "{% for m in messages %}{{ m.role }}: {{ m.content }} {% endfor %}assistant:"
    (folder / "chat_template.jinja").write_text(template)
    model = load(folder)
    assert model.chat_text([{"role": "user", "content": "hi"}]) == "user: hi assistant:"
    assert "speeds" in model.head_parameters((0, 0))


def test_a_program_on_circuits_and_evidence(gpt2):
    other = DRINK.replace(", John", ", Mary")
    trace = gpt2.run(DRINK)
    donor = gpt2.run(other)
    assert shape(direct_effects(trace, " Mary", " John", mlps=True)) == (12, 13)
    assert shape(ablation_effects(trace, " Mary", position=1, mlps=True)) == (12, 13)
    assert shape(patching_effects(trace, donor, " Mary", mlps=True, by="head")) == (12, 13)
    assert shape(patching_effects(trace, donor, " Mary", " John", by="token")) == (12, 15)

    sources = score_sources(trace=trace, head=(9, 9), query=14, key=2, versus=4)
    for shares in (sources.query, sources.key):
        assert {(0, 0), "token", "position", "mlp 3", "bias"} <= set(shares)
        assert sum(shares.values()) == pytest.approx(sources.lead, abs=0.01)

    circuit = find_circuit(trace=trace, other=donor, target=" Mary", against=" John", position=-1)
    assert shape(circuit.effects) == (12, 12, 15)
    links = circuit.links(10)
    assert {port for _, _, port, _ in links} <= {"query", "key", "value", "answer"}
    assert any(sender == (9, 9, 14) and to is None for sender, to, _, _ in links)
    assert 0.5 < circuit.faithfulness(20) < 1.5

    study = study_pairs(gpt2, [(DRINK, other, " Mary", " John")], start_token=True, masks=None)
    assert shape(study.metrics) == (1, 2)
    assert shape(study.direct) == shape(study.circuit) == (1, 12, 12)
    assert study.faithfulness(list(np.ndindex(12, 12))) == pytest.approx(1, abs=0.01)

    probe = what_and_where(trace=trace, head=(4, 11), position=5, words=None)
    assert shape(probe.weights) == (len(probe.words), len(probe.places))
    assert probe.where > probe.what
    (link,) = head_examples(model=gpt2, head=(4, 11), texts=[DRINK], count=1)
    assert link.key == link.query - 1 and link.weight > 0.9 and link.text.startswith("When")
    assert link.ids == trace.ids[: len(link.ids)]


def test_a_program_that_trains_and_loads_from_memory(tiny, tmp_path, monkeypatch):
    run = train_tiny("article", layers=1, heads=2, width=None, seed=0)
    assert len(run.steps) == len(run.accuracy) and run.accuracy[-1] > run.accuracy[0]
    text = " ".join(run.words[-3:])
    run.save(tmp_path / "first", step=run.steps[0])
    saved = load(tmp_path / "first")
    first = run.model(run.steps[0])
    last = run.model(step=None)
    assert np.allclose(saved.run(text).logits(), first.run(text).logits(), atol=1e-6)
    assert not np.allclose(last.run(text).logits(), first.run(text).logits(), atol=0.1)

    module = oracle(tiny("gpt2"))
    model = load(module, tokenizer=tiny("gpt2"), start_id=5, check_memory=False)
    trace = model.run("the cat")
    assert trace.ids[0] == 5
    assert np.allclose(
        trace.logits(), module(torch.tensor([trace.ids])).logits[0, -1].detach(), atol=1e-4
    )
    with pytest.warns(HeadscopeWarning):
        book = load(Book().state_dict(), n_heads=4, activation="gelu_tanh")
    assert book.run("a").ids == [50256, 64]
    assert load("gpt2", revision="main").run("a").ids == [50256, 64]


@pytest.mark.linux("lack of a display")
def test_a_program_that_shows_a_model_as_a_page(monkeypatch):
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"):
        monkeypatch.delenv(name, raising=False)
    assert "<canvas" in show(load("toy"), text="the cat")


def test_a_program_on_links_and_their_words(gpt2):
    trace = gpt2.run("Michael Jordan plays the sport of")
    assert trace.text == "Michael Jordan plays the sport of"
    found = find_links(trace=trace, target=None, against=None, position=-1)
    assert found.links(1) == [(0, 7, 2, 1)] and shape(found.effects) == (12, 12, 7, 7)
    assert found.probability(1) < 0.1 < found.probability(0)
    assert answer_chance(trace, " basketball") == pytest.approx(found.probability(0), abs=1e-5)
    assert answer_chance(trace=trace, target=7, against=[7, 7], position=2) == pytest.approx(0.5)

    chances = knockout_chances(trace, " basketball", groups=[[1], [1, 2]], position=-1, layers=11)
    cut = {(layer, None, 6, key): 0 for layer in range(1, 12) for key in (1, 2)}
    hidden = answer_chance(gpt2.run(trace.ids, masks=cut), " basketball")
    assert shape(chances) == (2, 2) and chances[1, 1] == pytest.approx(hidden, abs=1e-4)

    link = describe_link(trace=gpt2.run("The cat"), head=(1, 0), query=2, key=1)
    kinds = {"article", "preposition", "noun", "plural", "verb", "past verb", "adjective"}
    kinds |= {"adverb", "name", "number"}
    assert kinds <= set(link.words) & set(link.looks_for) & set(link.found_by)

    assert len(link.best) <= 8 and set(link.best) <= set(link.tried) == set(link.points)
    assert link.weight(" cat") == pytest.approx(link.weight(3797)) and 0 <= link.typical <= 1
    token, without, chance = link.writes(" dog")
    assert isinstance(token, int) and without <= chance
    assert describe_link(trace, (1, 0), 2, 1, place="query").weight(" Jordan") == pytest.approx(
        trace.attention((1, 0))[2, 1], abs=1e-4
    )
    assert trace.resting((7, 2))[-1] >= trace.attention((7, 2))[-1, 0] > 0.5
    assert gpt2.embedding().shape == gpt2.unembedding().shape == (50257, 768)
    assert gpt2.head_parameters((1, 0))["W_output"].shape == (64, 768)

    evidence = head_evidence(model=gpt2, head=(4, 11), texts=None, start_token=None)
    assert evidence.strongest[0].weight > 0.9 and 0 <= evidence.wrongest[0].by_rule <= 1
    assert len(evidence.pairs[0]) == 3 and len(evidence.distances) == len(evidence.per_token)

    (best,) = where_it_matters(model=gpt2, head=(8, 4), count=1, texts=None)
    assert gpt2.run(best.text).ids == best.ids and best.key <= best.query
    assert answer_chance(gpt2.run(best.ids), best.target) == pytest.approx(best.chance, abs=1e-3)
    assert best.chance > best.without and head_scores(gpt2)["previous"][4, 11] > 0.9
    assert not compare_models(gpt2, gpt2, ["The cat"], ignore_resting=True).any()


def test_a_program_on_masks_sets_and_two_models(tiny):
    model = load(tiny("llama"))
    ids = [0, 9, 4, 7, 12]
    masks = {(0, 1): 0.5, (1, 2, 3): "zero", (2, None): -1, "mlp 0": "mean", ("mlp 1", 2): "zero"}
    masks |= {(0, 0, 4, 1): 0.25, (0, 2, 4, 2): "mean"}
    trace = model.run(torch.tensor([ids]), masks=masks)
    assert trace.attention((0, 0))[4, 1] == pytest.approx(0.25)
    assert shape(direct_effects(trace, [7, " the"], [9, 11])) == (3, 4)
    circuit = find_circuit(trace, model.run([0, 9, 5, 7, 12]), 7, mlps=True)
    assert shape(circuit.effects) == (3, 5, 5)

    control = model.untrained(seed=1)
    texts = [" the cat", " of a dog"]
    changes = compare_models(model=model, other=control, texts=texts, start_token=True, masks=None)
    assert shape(changes) == (3, 4) and changes.min() > 0
    assert patching_effects(model.run(ids), control.run(ids), 7).any()

    pairs = [(" the of a", " the to a", 7, 9), (" a of the", " a to the", [7, 8], None)]
    study = study_pairs(model=model, pairs=pairs, mlps=True)
    assert shape(study.chances) == (2,)
    assert shape(study.ablation(mode="mean")) == shape(study.patching()) == (2, 3, 5)
    assert shape(study.patching(by="token")) == (2, 3, 3)
    assert shape(study.knockout(layers=2)) == (2, 2, 3)
    summary = study.summary(study.direct)
    assert np.allclose(summary.mean, study.direct.mean(0))
    assert np.allclose(summary.std, study.direct.std(0))
    assert np.allclose(summary.error, study.direct.std(0, ddof=1) / np.sqrt(2))
    across = study_pairs(model, pairs[:1], other_model=control).patching()[0]
    text = pairs[0][0]
    assert np.allclose(across, patching_effects(model.run(text), control.run(text), 7, 9))


def test_a_program_that_makes_a_head_by_hand():
    words = {"a": [1, 0], "b": [0, 1]}
    same = np.eye(2)
    model = by_hand(words, same, same, same, positions=None, causal=False, scaled=False)
    assert model.run("a b").attention((0, 0))[0] == pytest.approx([0.731, 0.269], abs=1e-3)
    model = by_hand(words=words, W_query=same, W_key=same, W_value=torch.eye(2))
    assert model.run("a b").attention((0, 0))[0] == pytest.approx([1, 0])


@pytest.fixture
def headscope(qapp, capsys):
    """The command, which must succeed."""

    def run(*arguments):
        assert cli.main(list(map(str, arguments))) == 0, capsys.readouterr().err

    yield run
    use_language("en")


def test_the_command_is_installed():
    def printed(flag):
        command = [Path(sys.executable).with_name("headscope"), flag]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    assert printed("--version").startswith("headscope ")
    assert printed("-h") == printed("--help")


def test_a_figure_for_a_slide(headscope, tmp_path):
    headscope("--model", "toy", "--export", tmp_path / "a.pdf", "--figure-size", "slide")
    assert b"/MediaBox [0 0 960.000000 540.000000]" in (tmp_path / "a.pdf").read_bytes()


def test_a_script_on_the_flags(headscope, gpt2, tmp_path):
    torch.save(Book().state_dict(), book := tmp_path / "book.pth")
    work, picture, numbers = (tmp_path / name for name in ("a.headscope", "a.png", "a.npz"))
    headscope(
        *("the fat cat", "--model", book, "--n-heads", 4, "--device", "cpu", "--head", "1.3"),
        *("--token", 1, "--mask", "0.0", "--mask", "0.1:zero", "--no-start-token"),
        *("--view", "space", "--save", work, "--export", numbers, "--screenshot", picture),
    )
    assert json.loads(work.read_bytes())["format"] == "headscope"
    assert picture.read_bytes().startswith(b"\x89PNG")
    masks = dict.fromkeys([(0, 0), (0, 1)], "zero")
    trace = load(book, n_heads=4).run("the fat cat", start_token=False, masks=masks)
    with np.load(numbers) as arrays:
        assert arrays["ids"].tolist() == trace.ids
        for name in ("query", "key", "value", "scores", "attention", "context"):
            assert np.allclose(arrays[name], getattr(trace, name)((1, 3)), atol=1e-5)

    headscope("--open", work, "--view", "effects", "--save", work, "--export", tmp_path / "a.csv")
    _, *rows = csv.reader((tmp_path / "a.csv").read_text("utf-8-sig").splitlines())
    assert np.allclose(
        np.array([row[1:] for row in rows], float), trace.attention((1, 3)), atol=1e-5
    )

    (text := tmp_path / "a.txt").write_text("a dog")
    for view, mask, suffix, mark in [
        ("steps", "0.0:mean", "svg", b"<svg"),
        ("layers", "0.0:rule", "pdf", b"%PDF"),
        ("effects", "0.1", "png", b"PNG"),
    ]:
        figure = tmp_path / f"figure.{suffix}"
        headscope("--model=toy", "--open", text, "--view", view, "--mask", mask, "--export", figure)
        assert mark in figure.read_bytes()[:200]


def test_a_script_on_the_flags_for_questions_and_odd_models(headscope, gpt2, tiny, tmp_path):
    table, page, work = (tmp_path / name for name in ("a.csv", "a.html", "a.headscope"))
    headscope(
        *(DRINK, "--model", "gpt2", "--revision", "main", "--view", "effects"),
        *(
            "--compare",
            DRINK.replace(", John", ", Mary"),
            "--target",
            " Mary",
            "--against",
            " John",
        ),
        *("--export-view", table, "--save", work),
    )
    assert "2.12" in table.read_text("utf-8-sig")  # the direct effect of head 9.9

    (pairs := tmp_path / "pairs.csv").write_text(
        "text,other,target,against\nThe cat,The cats,is,are"
    )
    for view in ("probe", "evidence", "circuit", "sources", "read", "write", "training"):
        headscope(
            "the cat", "--model", "toy", "--view", view, "--save", toy := tmp_path / "toy.headscope"
        )
        assert json.loads(toy.read_bytes())["view"] == view
    headscope(work, "--pairs", pairs, "--save", work)
    assert "The cats" in work.read_text("utf-8")

    numbers = tmp_path / "a.npz"
    headscope(
        *("the cat", "--model", tiny("gpt2"), "--tokenizer", tiny("gpt2") / "tokenizer.json"),
        *("--activation", "gelu_tanh", "--start-id", 5, "--no-memory-check", "--head", "0.0"),
        *("--export", numbers),
    )
    with np.load(numbers) as arrays:
        assert arrays["ids"][0] == 5
    headscope("the cat", "--model", "toy", "--export", page)
    assert "<canvas" in page.read_text("utf-8")


def test_a_script_on_the_flags_for_second_models_and_figures(headscope, tiny, tmp_path):
    figure, page, work = (tmp_path / name for name in ("a.svg", "a.html", "a.headscope"))
    (pairs := tmp_path / "pairs.csv").write_text("first,second\nthe cat, of")
    headscope(
        *("--model", tiny("gpt2"), "--head", "1.1", "--compare-model", "untrained"),
        *("--start-token", "--pairs", pairs, "--columns", "text=first,target=2", "--save", work),
    )
    saved = json.loads(work.read_bytes())
    assert saved["other_model"]["untrained"] and saved["pairs"][0]["text"] == "the cat"

    toy = ("the cat", "--model", "toy")
    headscope(*toy, "--view", "read", "--export-view", figure)
    assert "No heads masked" in figure.read_text("utf-8")
    headscope(*toy, "--view", "read", "--export-view", figure, "--no-caption")
    assert "No heads masked" not in figure.read_text("utf-8")
    headscope(*toy, "--lesson", "--language", "zh", "--export", page)
    assert '"language": "zh"' in page.read_text("utf-8")


def test_a_program_and_a_script_give_what_a_checkpoint_lacks(headscope, tiny, tmp_path):
    lecture, book, nano = (tmp_path / f"{name}.pt" for name in ("lecture", "book", "nano"))
    torch.save(Lecture().state_dict(), lecture)
    torch.save(Rotating("llama2.c", 300).state_dict(), book)
    settings = {"n_head": 2, "use_rope": True}
    torch.save({"model": Nano(vocabulary=904).state_dict(), "model_args": settings}, nano)
    words = "--tokenizer", tiny("gpt2")
    with_words = partial(load, tokenizer=tiny("gpt2"))
    for path, opening, flags in [
        (lecture, partial(load, divisor=5.0), ["--divisor", 5]),
        (
            book,
            partial(with_words, n_heads=4, rotary=300),
            [*words, "--n-heads", 4, "--rotary", 300],
        ),
        (
            nano,
            partial(with_words, ignore=["use_rope"], window=2),
            [*words, "--ignore", "use_rope", "--window", 2],
        ),
    ]:
        numbers = tmp_path / "a.npz"
        headscope("the old cat", "--model", path, "--head", "0.1", "--export", numbers, *flags)
        expected = opening(path).run("the old cat").attention((0, 1))
        with np.load(numbers) as arrays:
            assert np.allclose(arrays["attention"], expected, atol=1e-5)
    assert not np.tril(expected, -2).any()


@pytest.mark.linux("menu, which goes by HOME")
def test_a_script_that_makes_the_shortcut(headscope, tmp_path, set_home, monkeypatch, capsys):
    set_home(tmp_path)
    monkeypatch.delenv("XDG_DATA_HOME", raising=False)
    headscope("--shortcut")
    assert str(tmp_path) in capsys.readouterr().out


def test_every_documented_name_and_flag_is_used_above():
    programs = Path(__file__).read_text("utf-8")
    page = (Path(__file__).parents[1] / "docs" / "python.md").read_text("utf-8")
    table = "".join(line for line in page.splitlines() if line.startswith("| `"))
    code = " ".join(re.findall(r"`([^`]*)`", table))
    members = set(re.findall(r"(?:^|[ l]|trace|rule)(\.[a-z_]+)", code)) - {".json"}
    keywords = set(re.findall(r"[(, ]([a-z_]+=)", code)) - {"enable_thinking="}
    flags = {f'"{flag}"' for flag in re.findall(r"--[a-z-]+", make_parser().format_help())}
    assert len(members) > 40 and len(keywords) > 25 and len(flags) > 30
    assert [x for x in (*members, *keywords, *flags) if x not in programs] == []
    assert [x for x in models.__all__ if programs.count(x) < 2 or x not in page] == []
