"""No file, step, mask or model is replaced by another without a word."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch

from headscope.explorer import cli, notebook
from headscope.explorer.document import saved
from headscope.explorer.document.masks import of_heads
from headscope.explorer.document.model_choice import ModelChoice
from headscope.explorer.document.state import State
from headscope.models import HeadscopeError, load
from headscope.models.loading.steps import checkpoints_in
from support.checkpoints import Book, at_step


@pytest.fixture
def run(qapp, capsys, tmp_path, monkeypatch):
    """The command, in a folder of its own. It gives the exit code and what was said."""
    monkeypatch.chdir(tmp_path)

    def command(*arguments):
        capsys.readouterr()
        return cli.main(list(map(str, arguments))), capsys.readouterr().err

    return command


@pytest.mark.parametrize(
    "flags",
    [
        "--pairs p.csv --export-view p.csv",
        "--pairs p.csv --export ./link.csv",
        "--open p.csv --export p.csv",
        "p.csv --export p.csv",
        "l.json --save l.json",
        "--export a.png --screenshot a.png",
    ],
)
def test_an_output_never_replaces_an_input(run, tmp_path, flags):
    (path := tmp_path / "p.csv").write_text(rows := "the cat,a cat,dog\n")
    saved.save(State(), tmp_path / "l.json")
    (tmp_path / "link.csv").symlink_to(path)
    code, said = run("--model", "toy", *flags.split())
    assert code == 2 and "would replace" in said and path.read_text() == rows


def test_saving_keeps_a_mask_that_the_model_lacks(run, tmp_path):
    state = State(ModelChoice("toy"), head=(9, 9), masks=of_heads([(9, 9)]))
    saved.save(state, file := tmp_path / "f.headscope")
    code, said = run("--open", file, "--save", file)
    assert code == 0 and "layer 9, head 9 is set aside" in said and "no head 9.9. Using 0.0" in said
    assert saved.read_file(file).state == state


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


def test_a_step_that_is_gone_damaged_or_a_copy_is_named(run, tiny, tmp_path):
    for step, weights in ((100, 100), (200, 100), (300, 300)):
        at_step(tiny("llama"), tmp_path / "run" / f"checkpoint-{step}", weights)
    (tmp_path / "run/checkpoint-300/model.safetensors").write_bytes(b"cut")
    code, said = run("--model", "run", "--view", "training", "--export-view", "a.csv")
    assert code == 0 and "Step 300 is skipped" in said
    assert "very same weights, so nothing changes between them: step 100, step 200" in said
    for step in (150, 300):
        saved.save(State(ModelChoice(str(tmp_path / "run")), step=step), tmp_path / "f.headscope")
        code, said = run("--open", "f.headscope", "--export", "b.csv")
        assert code == 2 and f"saved at step {step}" in said and not (tmp_path / "b.csv").exists()


@pytest.mark.parametrize(
    ("names", "steps"),
    [
        ("model_pg_1000 model_pg_2000 model_pg_2417_interrupted", [1000, 2000, 2417]),
        ("epoch_1_step_50 epoch_1_step_100 epoch_2_step_50 epoch_10_step_0", [50, 100, 150, 151]),
        ("epoch=0-step=50 epoch=1-step=100", [50, 100]),
        ("epoch_1_batch_500 epoch_2_batch_100", [500, 600]),
        ("model_1000_loss_3 model_2000_loss_2", [1000, 2000]),
        ("model_2025-01-30 model_2025-02-02", [20250130, 20250202]),
        ("step_2_000 step_2.5k", [2000, 2500]),
    ],
)
def test_every_checkpoint_of_a_run_is_on_its_timeline_in_order(tmp_path, names, steps):
    for name in [*names.split(), "best"]:
        (tmp_path / f"{name}.pth").touch()
    places, remarks = checkpoints_in(tmp_path)
    assert list(places) == steps and "Not on the timeline: best.pth." in remarks[0]
    assert [x.source for x in places.values()] == [f"{tmp_path / x}.pth" for x in names.split()]


def test_qwen_has_the_same_ids_by_every_route(run, launch, tiny, tmp_path):
    model = load(tiny("qwen2"))
    ids = model.tokenizer.following("the man")
    assert model.run("the man").ids == ids == model.run("the man", start_token=True).ids[1:]
    for source in (tiny("qwen2"), notebook._handed_over(model)):
        assert run("the man", "--model", source, "--export", "a.npz")[0] == 0
        assert np.load("a.npz")["ids"].tolist() == ids
        ui = launch("the man", "--model", source).settle()
        assert list(ui.store.frame.a.ids) == ids
    assert not ui.choose("The previous token").settle().store.frame.a.has_start
