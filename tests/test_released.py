"""Programs written against the first release. They must keep working: add to them, and edit one
only for an upgrade step in CHANGELOG.md.
"""

import csv
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from headscope.models import (
    HeadscopeError,
    ablation_effects,
    direct_effects,
    head_rules,
    load,
    logit_lens,
    patching_effects,
)
from support.checkpoints import Book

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
