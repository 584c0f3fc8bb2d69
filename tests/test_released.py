"""Programs written against earlier releases. They must keep working: add to them, and edit one
only for an upgrade step in CHANGELOG.md.
"""

import csv
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from headscope.explorer import show
from headscope.models import (
    HeadscopeError,
    HeadscopeWarning,
    ablation_effects,
    direct_effects,
    find_circuit,
    head_examples,
    head_rules,
    load,
    logit_lens,
    patching_effects,
    score_sources,
    study_pairs,
    train_tiny,
    what_and_where,
)
from support.checkpoints import Book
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
    for source in ("toy", "distilbert/distilgpt2", tiny("llama"), str(tiny("neox"))):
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
    assert load("distilgpt2", revision="main").run("a").ids == [50256, 64]

    for name in ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"):
        monkeypatch.delenv(name, raising=False)
    assert "<canvas" in show(load("toy"), text="the cat")


def headscope(*arguments):
    command = [Path(sys.executable).with_name("headscope"), *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def test_a_script_on_the_flags(gpt2, tmp_path):
    assert headscope("--version").startswith("headscope ")
    assert headscope("-h") == headscope("--help")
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


def test_a_script_on_the_flags_for_questions_and_odd_models(gpt2, tiny, tmp_path):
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
