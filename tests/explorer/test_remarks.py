"""The window says what it left out of a text, or could not read well."""

import pickle

import pytest
import torch

from headscope.explorer.registry import View
from headscope.models import HeadscopeWarning, load, study_pairs
from support.checkpoints import Book


def test_characters_that_the_pairs_lose_are_named(launch, tmp_path):
    (tmp_path / "meta.pkl").write_bytes(
        pickle.dumps({"stoi": {x: n for n, x in enumerate("abc ")}})
    )
    torch.save(Book(vocabulary=4).state_dict(), book := tmp_path / "book.pth")
    with pytest.warns(HeadscopeWarning, match="of the pairs, which are left out: é"):
        study_pairs(load(book, n_heads=2), [("ab", "cb", "a", None), ("aé", "cé", "a", None)])
    (path := tmp_path / "pairs.csv").write_text("text,other,target\nab,cb,|a\naé,cé,|a\n")
    ui = launch("--model", book, "--n-heads", 2, "--pairs", path).settle()
    assert "of the pairs, which are left out: é" in ui.window.remarks.label.text()


def test_a_text_b_that_is_cut_is_said_in_every_view(launch):
    ui = launch("the cat", "--model", "toy", "--compare", "the cat " * 20)
    for view in (View.STEPS, View.EFFECTS):
        ui.open_view(view)
        assert ui.window.remarks.isVisible()
        assert "last 9 of text B are left out" in ui.window.remarks.label.text()


def test_the_banner_on_a_script_goes_with_the_text(ui):
    assert ui.replace_text("猫坐在垫子上").notices.model.isVisible()
    assert not ui.replace_text("The cat").notices.model.isVisible()


def test_a_script_in_bytes_is_told_once_with_a_model_that_reads_it(ui):
    banner = ui.notices.model
    for fine in ("The café 猫 sat", "Привет, как дела сегодня"):
        assert not ui.replace_text(fine).notices.model.isVisible()
    ui.replace_text("猫坐在垫子上")
    assert (
        "cuts Chinese characters into bytes" in banner.label.text()
        and "uer/gpt2-chinese" in banner.label.text()
    )
    banner.hide()
    assert not ui.type("睡觉").settle().notices.model.isVisible()
    assert "Korean" in ui.replace_text("고양이가 앉았다").notices.model.label.text()
