"""The flags that name a file never replace what they should not."""

from dataclasses import replace

import pytest

from headscope.explorer import cli
from headscope.explorer.document import saved
from headscope.explorer.document.masks import of_heads
from headscope.explorer.document.model_choice import ModelChoice
from headscope.explorer.document.state import State
from support.window import IN_FILE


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
    (tmp_path / "link.csv").hardlink_to(path)
    code, said = run("--model", "toy", *flags.split())
    assert code == 2 and "would replace" in said and path.read_text("utf-8") == rows


def test_saving_keeps_a_mask_that_the_model_lacks(run, tmp_path):
    state = State(ModelChoice("toy"), head=(9, 9), masks=of_heads([(9, 9)]))
    saved.save(state, file := tmp_path / "f.headscope")
    code, said = run("--open", file, "--save", file)
    assert code == 0 and "layer 9, head 9 is set aside" in said and "no head 9.9. Using 0.0" in said
    assert saved.read_file(file).state == state


@pytest.mark.parametrize("content", [b"my notes", b'{"cells": []}', b"\x89PNG\0", b"caf\xe9"])
@pytest.mark.parametrize("name", ["notes.txt", "notes.headscope"])
def test_the_save_flag_never_replaces_a_file_that_is_not_ours(capsys, tmp_path, name, content):
    (path := tmp_path / name).write_bytes(content)
    assert cli.main(["--model=toy", f"--open={path}", f"--save={path}"]) == 2
    assert "left as it is" in capsys.readouterr().err
    assert path.read_bytes() == content


def test_a_tilde_in_any_path_flag_is_the_home_folder(qapp, file, set_home):
    set_home(file.parent)
    flags = ["--open=~/work.headscope", "--save=~/work.headscope", "--export=~/a.csv"]
    assert cli.main([*flags, "--screenshot=~/a.png", "--head=0.1"]) == 0
    assert saved.read_file(file).state == replace(IN_FILE, head=(0, 1))
    assert {"a.csv", "a.png"} <= {path.name for path in file.parent.iterdir()}
