"""A saved file finds its own model, or says that it is another."""

import json
import shutil
from dataclasses import replace

import pytest
import torch

from headscope.explorer.document import saved
from headscope.explorer.document.model_choice import ModelChoice
from headscope.explorer.document.state import State
from headscope.models import HeadscopeError, load
from support.checkpoints import Book, at_step
from support.window import IN_FILE


def test_a_mistyped_path_is_not_sent_to_the_hub(run, hub, tmp_path):
    (tmp_path / "runs").mkdir()
    code, said = run("--model", "runs/secret-finetune", "--export", "a.csv")
    assert code == 2 and "No such folder" in said
    torch.save(Book().state_dict(), "book.pth")
    with pytest.raises(HeadscopeError, match="no tokenizer at"):
        load("book.pth", n_heads=2, tokenizer="runs/secret-tokenizer")
    assert not hub.requests


def test_a_file_downloads_no_tokenizer_unasked(run, launch, hub, tmp_path):
    torch.save(Book().state_dict(), book := tmp_path / "book.pth")
    saved.save(State(ModelChoice(str(book), 2)), file := tmp_path / "f.headscope")
    code, said = run("--open", file, "--export", "a.csv")
    assert code == 2 and "tokenizer of gpt2" in said
    assert "tokenizer of gpt2" in launch(file).settle().error
    assert not hub.requests


def test_another_model_in_the_place_of_the_saved_one_is_said_to_be_so(run, launch, tiny, tmp_path):
    own = shutil.copytree(tiny("llama"), tmp_path / "runs" / "model")
    assert run("--model", own, "--save", "f.headscope") == (0, "")
    (tmp_path / "runs").rename(tmp_path / "renamed")
    at_step(tiny("llama"), tmp_path / "model", 500)
    code, said = run("--open", "f.headscope", "--export", "a.csv")
    assert code == 2 and "is a different model" in said
    ui = launch("f.headscope").settle()
    assert "is a different model" in ui.error and ui.window.document.path is None
    assert run("--open", "f.headscope", "--model", "renamed/model", "--export", "a.csv") == (0, "")
    at_step(tiny("llama"), own, 500)
    code, said = run("--open", "f.headscope", "--export", "a.csv")
    assert code == 0 and "saved with a different model" in said


def test_a_file_with_no_fingerprint_says_that_it_cannot_tell(run, tiny, tmp_path):
    shutil.copytree(tiny("llama"), tmp_path / "model")
    old = {"format": "headscope", "version": 2, "text": "a", "model": {"source": "/gone/model"}}
    (tmp_path / "f.headscope").write_text(json.dumps(old))
    assert "cannot tell" in run("--open", "f.headscope", "--export", "a.csv")[1]


def test_a_tokenizer_that_is_taken_from_beside_the_file_is_named(run, tiny, tmp_path):
    shutil.copy(tiny("llama") / "tokenizer.json", tmp_path)
    choice = ModelChoice(str(tiny("llama")), tokenizer="/gone/tokenizer.json")
    saved.save(State(choice), tmp_path / "f.headscope")
    assert "tokenizer, /gone/tokenizer.json, is gone" in run("f.headscope", "--export", "a.csv")[1]


def test_naming_the_files_own_model_keeps_its_settings(run, tiny, tmp_path):
    shutil.copytree(tiny("llama"), tmp_path / "mine")
    choice = ModelChoice(str(tmp_path / "gone"), tokenizer=str(tiny("neox")), start_id=7)
    saved.save(State(choice), tmp_path / "f.headscope")
    assert run("--open", "f.headscope", "--model", "mine", "--save", "g.headscope")[0] == 0
    kept = saved.read_file(tmp_path / "g.headscope").state.model
    assert kept == replace(choice, source=str(tmp_path / "mine"))
    assert "not used" in run("--open", "g.headscope", "--model", "toy", "--export", "a.csv")[1]


def test_a_file_keeps_its_model_if_loading_that_is_cancelled(launch, tiny, file, answer):
    saved.save(state := replace(IN_FILE, model=ModelChoice(str(tiny("llama")))), file)
    other = answer(file.with_stem("other"))
    ui = launch("--model", "toy").settle().drop(file)
    ui.click(ui.notices.model.buttons["Cancel"]).settle().press("Ctrl+S", ui.editor)
    assert saved.read_file(file).state == state
    assert saved.read_file(other).state == IN_FILE


def test_a_file_that_moved_with_its_model_opens(launch, tiny, tmp_path):
    model = shutil.copytree(tiny("llama"), tmp_path / "lesson" / "mine")
    saved.save(State(ModelChoice(str(model))), model.with_name("a.headscope"))
    moved = shutil.move(model.parent, tmp_path / "moved")
    assert launch(moved / "a.headscope").settle().store.model_info.metadata.title == "mine"
