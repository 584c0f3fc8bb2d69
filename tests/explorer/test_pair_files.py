"""Files of pairs in the shapes that public sets and spreadsheets have. The rows are our own."""

import datetime
import json
import random
import subprocess
import sys
import zipfile

import openpyxl
import pytest

from headscope.explorer.document.state import Pair
from headscope.explorer.tables import delimited, pairs
from headscope.explorer.tables.columns import find_columns
from headscope.explorer.tables.files import read_tables
from headscope.models import HeadscopeError
from support.pair_rows import ANN, BOB, EXPECTED, ROW, A, B, workbook


def read(path, tokenizer=None):
    return pairs.pairs_of(find_columns(read_tables(path)), tokenizer)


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
            json.dumps([{"meta": {"id": 1}, "text": A, "target": 52}]),
            Pair(A, "", "52"),
        ),
        (
            "counterfact.json",
            json.dumps(
                [
                    {
                        "case_id": 0,
                        "requested_rewrite": {
                            "prompt": "{} waved at",
                            "subject": "Bob",
                            "target_new": {"str": "Tom", "id": "Q2"},
                            "target_true": {"str": "Ann", "id": "Q1"},
                        },
                        "paraphrase_prompts": ["a b", "c d"],
                    }
                ]
            ),
            Pair("Bob waved at", "", "Ann", "Tom"),
        ),
        (
            "known.json",
            json.dumps([{"subject": "Bob", "attribute": "Ann", "prediction": "x", "prompt": A}]),
            Pair(A, "", "Ann"),
        ),
        (
            "edits.json",
            json.dumps([{"prompt": A, "target_new": "Tom", "ground_truth": ["Ann"], "cond": "x"}]),
            Pair(A, "", "Ann", "Tom"),
        ),
        (
            "spans.jsonl",
            json.dumps(
                {
                    "base": ["<|endoftext|>", "Ann", "", " waved as"],
                    "src": ["<|endoftext|>", "Bob", "", " waved as"],
                    "base_label": " she",
                    "src_label": " he",
                }
            ),
            Pair("Ann waved as", "Bob waved as", " she", " he"),
        ),
        (
            "mib.jsonl",
            json.dumps(
                {
                    "prompt": A,
                    "choices": ["Ann", "Bob"],
                    "metadata": {"indirect_object": "Ann", "subject": "Bob"},
                    "s2_io_flip_counterfactual": {"prompt": B},
                }
            ),
            Pair(A, B, "Ann", "Bob"),
        ),
    ],
)
def test_the_shapes_of_public_sets_open(gpt2, tmp_path, name, content, expected):
    (tmp_path / name).write_text(content)
    assert read(tmp_path / name, gpt2.tokenizer)[:2] == ((expected,), [])


def test_a_spreadsheet_opens_past_its_title_and_its_notes(tmp_path):
    rows = [["My pairs"], [], [None, "Text A", "Text B", "Answer"], [None, " 猫 a", "b", 52.0]]
    assert read(workbook(tmp_path / "a.xlsx", [["Notes"]], rows)).pairs == (
        Pair(" 猫 a", "b", "52"),
    )


def test_a_workbook_is_read_as_it_shows(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["text", "target"])
    book.active.append(["an old", "sheet"])
    book.active.sheet_state = "hidden"
    sheet = book.create_sheet()
    for row in (
        ["text", "target", "target", "against"],
        ["one_x000D_\ntwo", "hidden", 5, "is"],
        ["filtered out", "hidden", 1],
        ["rounded", "hidden", 0.125],
    ):
        sheet.append(row)
    sheet["C2"].number_format = "00"
    sheet["C4"].number_format = "0%"
    sheet.merge_cells("D2:D4")
    sheet.row_dimensions[3].hidden = sheet.column_dimensions["B"].hidden = True
    book.active = 1
    book.save(path := tmp_path / "a.xlsx")
    assert read(path).pairs == (Pair("one\ntwo", "", "05", "is"), Pair("rounded", "", "13%", "is"))


@pytest.mark.parametrize(
    ("rival", "cause"),
    [("#N/A", "is #N/A"), ("=C2", "never calculated"), (datetime.date(2020, 1, 2), "a date")],
)
def test_a_cell_that_shows_no_answer_is_named_with_its_cause(tmp_path, rival, cause):
    rows = [[*ROW], [*ROW.values()], [A, B, "x", rival]]
    with pytest.raises(pairs.UnclearError, match=f"Row 3 would be skipped: .*{cause}"):
        read(workbook(tmp_path / "a.xlsx", rows))


def test_a_large_file_gives_the_same_fair_sample_each_time():
    text = "text,target\n" + "".join(f"row {n},{['is', 'are'][n % 2]}\n" for n in range(1000))
    found = pairs.read_pairs(text)
    numbers = [int(pair.text[4:]) for pair in found.pairs]
    assert found == pairs.read_pairs(text) and numbers == sorted(set(numbers))
    assert 220 < sum(n % 2 for n in numbers) < 280 and 220 < sum(n < 500 for n in numbers) < 280
    assert "500 of the 1,000 pairs are used: a random sample" in found.warning


def test_stray_quotes_make_it_read_each_line_only_a_few_times(monkeypatch):
    closed = delimited._closed
    calls = []
    monkeypatch.setattr(delimited, "_closed", lambda line: calls.append(1) or closed(line))
    with pytest.raises(HeadscopeError):
        pairs.read_pairs("text,other,target\n" + 'a","b\n' * 10_000)
    assert len(calls) < 12 * 10_000


@pytest.mark.linux("limits on memory and time")
@pytest.mark.slow
def test_files_at_and_over_the_limits_end_within_a_cap_on_memory_and_time(tmp_path):
    files = {
        "full.csv": "text,other,target\n" + f"{'word ' * 35},{'word ' * 35},x\n" * 50_000,
        "rows.csv": "a b,c d,e\n" * 50_001,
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
from headscope.explorer.tables import columns, files, pairs
resource.setrlimit(resource.RLIMIT_DATA, (10**9, 10**9))
resource.setrlimit(resource.RLIMIT_CPU, (120, 120))
for path in sorted(pathlib.Path({str(tmp_path)!r}).iterdir()):
    try:
        print(path.name, len(pairs.pairs_of(columns.find_columns(files.read_tables(path))).pairs))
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


@pytest.mark.slow
def test_only_our_error_comes_out_of_any_json_or_damaged_spreadsheet(tmp_path, gpt2):
    rng = random.Random(0)
    outcomes = set()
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
        if n % 10 == 1:
            (path := tmp_path / "a.json").write_text(json.dumps([ROW | {"target": value(1)}]))
        elif n % 10:
            (path := tmp_path / "a.json").write_text(
                json.dumps([value(3), value(3)] if n % 2 else value(4))
            )
        else:
            name = rng.choice(list(parts))
            at = rng.randrange(900)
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
