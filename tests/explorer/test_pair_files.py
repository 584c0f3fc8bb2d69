"""Files of pairs in the shapes that public sets and spreadsheets have. The rows are our own."""

import csv
import datetime
import json
import random
import subprocess
import sys
import zipfile

import openpyxl
import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication

from headscope.explorer import cli
from headscope.explorer.document import pairs, saved, tables
from headscope.explorer.document.pair_columns import find_columns, given_columns, is_header
from headscope.explorer.document.state import Pair
from headscope.explorer.registry import View
from headscope.explorer.shell.pairs_preview import PairsPreview
from headscope.models import HeadscopeError, direct_effects
from support.fresh import close

A, B = "Ann met Bob, and Bob waved at", "Ann met Bob, and Tom waved at"
ANN, BOB = 5506, 5811  # in GPT-2
ROW = {"text": A, "other": B, "target": " Ann", "against": " Bob"}
EXPECTED = Pair(*ROW.values())


def read(path, tokenizer=None):
    table = pairs.read_file(path)
    return pairs.pairs_of(table, find_columns(table), tokenizer)


def workbook(path, *sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        (
            "a.csv",
            f',clean,corrupted,corrupted_hard,correct_idx,incorrect_idx\n7,"{A}","{B}",x,{ANN},{BOB}',
            EXPECTED,
        ),
        (
            "a.csv",
            "clean,city,who,who_idx,corrupted,corrupted_city,corrupted_who,corrupted_who_idx\n"
            f'"{A}",Rome,Ann Lee,{ANN},"{B}",Oslo,Bob Ray,{BOB}.0',
            EXPECTED,
        ),
        (
            "a.csv",
            "clean,corrupted,label\nFrom 1207 to 12,From 1201 to 12,07",
            Pair("From 1207 to 12", "From 1201 to 12", "07"),
        ),
        ("a.csv", f'Text A;Text B;Answer;Rival\n{A};{B};" Ann";" Bob"', EXPECTED),
        (
            "a.json",
            json.dumps(
                {
                    "clean_prefix": A,
                    "patch_prefix": B,
                    "clean_answer": " Ann",
                    "patch_answer": " Bob",
                }
            ),
            EXPECTED,
        ),
        (
            "a.json",
            json.dumps(
                {
                    "seed": 1,
                    "prompts": [
                        {"clean": A, "corrupt": B, "answers": [" Ann"], "wrong_answers": [" Bob"]}
                    ],
                },
                indent=2,
            ),
            EXPECTED,
        ),
        (
            "a.jsonl",
            json.dumps(
                {
                    "sentence_good": "x",
                    "one_prefix_prefix": A,
                    "one_prefix_word_good": "Ann",
                    "one_prefix_word_bad": "Bob",
                    "one_prefix_method": True,
                }
            ),
            Pair(A, "", "Ann", "Bob"),
        ),
        (
            "a.jsonl",
            json.dumps(
                {"two_prefix_prefix_good": A, "two_prefix_prefix_bad": B, "two_prefix_word": "Ann"}
            ),
            Pair(A, B, "Ann"),
        ),
        ("a.json", json.dumps([ROW], indent=1), EXPECTED),
        ("a.json", json.dumps([[*ROW], [*ROW.values()]]), EXPECTED),
        ("a.json", json.dumps({"data": {"train": [ROW]}, "n": 1}), EXPECTED),
        ("a.json", json.dumps({name: [text] for name, text in ROW.items()}), EXPECTED),
        ("a.json", json.dumps({name: {"0": text} for name, text in ROW.items()}), EXPECTED),
        ("a.json", json.dumps({"columns": [*ROW], "data": [[*ROW.values()]]}), EXPECTED),
        (
            "a.json",
            json.dumps([{"prompt": {"clean": A}, "text": A, "target": 52}]),
            Pair(A, "", "52"),
        ),
    ],
)
def test_the_shapes_of_public_sets_open(gpt2, tmp_path, name, content, expected):
    (tmp_path / name).write_text(content)
    assert read(tmp_path / name, gpt2.tokenizer)[:2] == ((expected,), [])


def test_a_spreadsheet_opens_past_its_title_and_names_what_it_leaves(tmp_path):
    rows = [["My pairs"], [], [None, "Text A", "Text B", "Answer"], [None, " 猫 a", "b", 52.0]]
    rows.append([None, "c", "d", datetime.date(2020, 1, 2)])
    found = read(workbook(tmp_path / "a.xlsx", [["Notes"]], rows))
    assert found.pairs == (Pair(" 猫 a", "b", "52"),)
    assert (
        "Only the sheet" in found.warning
        and "Row 5 was skipped: its target is '2020" in found.warning
    )


@pytest.mark.parametrize(
    ("count", "which", "second"), [(501, "the first ones", 1), (12000, "one in every 24", 24)]
)
def test_500_rows_of_a_large_file_are_used_and_it_says_which(count, which, second):
    found = pairs.read_pairs("text,target\n" + "".join(f"row {n},x\n" for n in range(count)))
    assert len(found.pairs) == 500 and found.pairs[1].text == f"row {second}"
    assert f"500 of the {count:,} pairs are used: {which}" in found.warning


def test_stray_quotes_make_it_read_each_line_only_a_few_times(monkeypatch):
    closed, calls = tables._closed, []
    monkeypatch.setattr(tables, "_closed", lambda line: calls.append(1) or closed(line))
    with pytest.raises(HeadscopeError):
        pairs.read_pairs("text,other,target\n" + 'a","b\n' * 10_000)
    assert len(calls) < 12 * 10_000


def test_files_at_and_over_the_limits_end_within_a_cap_on_memory_and_time(tmp_path):
    files = {
        "full.csv": "text,other,target\n" + f"{'word ' * 35},{'word ' * 35},x\n" * 50_000,
        "rows.csv": "a b,c d,e\n" * 60_000,
        "large.csv": "a" * 20_000_001,
        "wide.csv": "text,target" + ",x" * 5_000_000,
        "blank.csv": "\n" * 5_000_000,
        "deep.json": "[[" * 1_000_000,
        "keys.jsonl": "".join(f'{{"k{n}": 1}}\n' for n in range(20_000)),
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    with zipfile.ZipFile(tmp_path / "bomb.xlsx", "w", zipfile.ZIP_DEFLATED) as packed:
        packed.writestr("xl/sharedStrings.xml", b" " * 101_000_000)
    program = f"""
import pathlib, resource
from headscope.explorer.document import pairs
resource.setrlimit(resource.RLIMIT_DATA, (10**9, 10**9))
resource.setrlimit(resource.RLIMIT_CPU, (120, 120))
for path in sorted(pathlib.Path({str(tmp_path)!r}).iterdir()):
    try:
        table = pairs.read_file(path)
        print(path.name, len(pairs.pairs_of(table, pairs.find_columns(table)).pairs))
    except pairs.HeadscopeError as error:
        print(path.name, error)
"""
    lines = subprocess.check_output([sys.executable, "-c", program], text=True).splitlines()
    said = dict(line.split(" ", 1) for line in lines)
    assert len(said) == 8 and said["full.csv"] == "500" and "50,000 rows" in said["rows.csv"]
    assert (
        "20 MB" in said["large.csv"]
        and "20 MB" in said["bomb.xlsx"]
        and "damaged" in said["deep.json"]
    )


def test_only_our_error_comes_out_of_any_json_or_damaged_spreadsheet(tmp_path, gpt2):
    rng, outcomes = random.Random(0), set()
    names = ["text", "target", "correct_idx", "columns", "data", "0", "clean", "\ud800", ""]

    def value(depth):
        if not depth or rng.random() < 0.3:
            return rng.choice(["a b", "", 7, -1, 10**30, 0.5, None, True, "\udc00", float("nan")])
        inner = [value(depth - 1) for _ in range(rng.randrange(4))]
        return inner if rng.random() < 0.4 else dict(zip(rng.sample(names, 4), inner, strict=False))

    whole = workbook(tmp_path / "whole.xlsx", [[*ROW], [*ROW.values()]])
    with zipfile.ZipFile(whole) as packed:
        parts = {name: packed.read(name) for name in packed.namelist()}
    for n in range(1500):
        if n % 10:
            (path := tmp_path / "a.json").write_text(
                json.dumps([value(3), value(3)] if n % 2 else value(4))
            )
        else:
            name, at = rng.choice(list(parts)), rng.randrange(900)
            with zipfile.ZipFile(path := tmp_path / "a.xlsx", "w") as packed:
                for each, data in parts.items():
                    packed.writestr(
                        each, data[:at] + b"9" + data[at + 1 :] if each == name else data
                    )
        try:
            outcomes.add(
                (
                    path.suffix,
                    all(x.text.encode() and x.target for x in read(path, gpt2.tokenizer).pairs),
                )
            )
        except HeadscopeError as error:
            outcomes.add((path.suffix, str(error).encode() and None))
    assert outcomes == {(suffix, x) for suffix in (".json", ".xlsx") for x in (True, None)}


def preview(ui):
    return next((x for x in ui.children(PairsPreview) if x.isVisible()), None)


def test_the_user_assigns_columns_that_are_not_known(launch, tmp_path):
    path = workbook(
        tmp_path / "a.xlsx",
        [["Good word", "Sentence <b>one", "n"], ["sat", "the cat", 1], ["ran", "a dog", 2]],
    )
    ui = launch("--model", "toy").settle().drop(path)
    dialog = preview(ui)
    assert (
        "among 'Good word'" in dialog.why.text()
        and not dialog.use.isEnabled()
        and not ui.store.state.pairs
    )
    for part, steps in (("text", 2), ("target", 1)):
        for _ in range(steps):
            ui.qtbot.keyClick(dialog.boxes[part], Qt.Key.Key_Down)
    assert [x.texts[1] for x in dialog.pairs.columns] == ["a dog", "", "ran", ""]
    ui.click(dialog.use).activate().check()
    assert ui.store.state.pairs == (Pair("the cat", "", "sat"), Pair("a dog", "", "ran"))
    dialog = preview(ui.choose("Choose the columns"))
    assert len(ui.click(dialog.has_header).store.state.pairs) == 2
    dialog.close()


def test_pairs_with_no_b_have_direct_effects_and_no_circuit(launch, tiny):
    ui = launch("--model", "toy").settle()
    QApplication.clipboard().setText("prompt\tanswer\trival\nthe cat\tsat\tran\na dog\tran\tsat")
    study = ui.choose("Paste pairs").check().store.frame.focus.view
    model = ui.window.session._engine.model
    close(study.effects[1], direct_effects(model.run("a dog"), "ran", "sat"))
    assert "in B" not in ui.said and ui.store.state.other is None
    assert "has none" in ui.open_view(View.CIRCUIT).finding.summary.text()


def test_ids_are_spelled_by_the_model_and_asked_about_if_they_may_be_anothers(
    launch, tmp_path, capsys
):
    (path := tmp_path / "a.csv").write_text(
        f'clean,corrupted,correct_idx,incorrect_idx\n"{A}","{B}",{ANN},{BOB}'
    )
    ui = launch("--pairs", path).settle()
    assert ui.store.state.pairs == (EXPECTED,) and "the first is ' Ann'" in ui.error
    out = ["--pairs", str(path), "--save", str(tmp_path / "a.headscope")]
    assert cli.main(out) == 0 and saved.read_file(tmp_path / "a.headscope").state.pairs == (
        EXPECTED,
    )
    assert (
        cli.main([*out, "--model=pythia-70m"]) == 2 and "another model's" in capsys.readouterr().err
    )
    assert cli.main([*out, "--model=pythia-70m", "--columns=target=correct_idx"]) == 0
    ui = launch("--pairs", path, "--model", "pythia-70m").settle()
    assert not ui.store.state.pairs and preview(ui).pairs.columns[2].texts[0] not in (
        "·Ann",
        str(ANN),
    )
    preview(ui).close()


def test_the_command_names_the_columns_and_takes_them_by_name_or_number(tmp_path, capsys):
    (path := tmp_path / "a.csv").write_text(
        "Stimuli\n\nn;Sentence;Gold\n1;the cat;sat\n2;a dog;ran"
    )
    arguments = ["--model=toy", f"--pairs={path}", f"--export-view={tmp_path / 'out.csv'}"]
    assert cli.main(arguments) == 2
    assert (
        "among 'n', 'Sentence', 'Gold'. Say which is which with --columns"
        in capsys.readouterr().err
    )
    assert cli.main([*arguments, "--columns=text=sentence, target=3"]) == 0
    rows = list(csv.reader((tmp_path / "out.csv").read_text("utf-8-sig").splitlines()))
    assert rows[2][:3] == ["[2] a dog", "[2] ", "[2]  ran"]
    for bad, why in (("text=nope,target=3", "no column 'nope'"), ("txt=1", "names 'txt'")):
        assert cli.main([*arguments, f"--columns={bad}"]) == 2 and why in capsys.readouterr().err


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("0,1,2,3\nThe keys,The key,are,is", "text=1,other=2,target=3,against=4"),
        ("句子,对照,答案,错误\nThe keys,The key,are,is", ""),
        (
            "Sentence one,Sentence two,Good,Bad\nThe keys,The key,are,is",
            "text=1,other=2,target=3,against=4",
        ),
        (
            "|text|other|target|against|\n|---|:---|---|---|\n|The keys|The key|are|is|",
            "",
        ),
        ("text,other,completion,label,against\nThe keys,The key,are,plural,is", ""),
    ],
)
def test_a_header_is_never_taken_for_a_pair(text, columns):
    table = tables.table_in(text, is_header)
    found = pairs.pairs_of(table, given_columns(table, columns) if columns else find_columns(table))
    assert found.pairs == (Pair("The keys", "The key", "are", "is"),)


def test_what_may_be_meant_otherwise_is_said_or_left_out():
    assert "read as text, such as '389'" in pairs.read_pairs("text,label\nThe keys,389").warning
    assert pairs.read_pairs('text,target,against\n"The keys","are",NA').pairs[0].against == ""
