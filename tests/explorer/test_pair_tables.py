"""Pairs that are typed or pasted as a table."""

import csv
import io
import json
import random
from dataclasses import astuple

import pytest

from headscope.explorer.document.state import Pair
from headscope.explorer.tables import pairs
from headscope.explorer.tables.columns import given_columns
from headscope.explorer.tables.files import tables_in
from headscope.explorer.tables.layouts import PARTS as COLUMNS
from headscope.explorer.tables.pairs import UnclearError, pairs_of, read_pairs
from headscope.models import (
    HeadscopeError,
)
from support.texts import awkward

ROWS = [
    ['Well, the "keys"; all', "Well, the key; one", "are", "is"],
    ["Café 猫\nand", "b c", "x", "y"],
]
PAIRS = tuple(Pair(*row) for row in ROWS)


def read_when_asked(text):
    """The pairs of a file that is not a full rectangle, once the user has confirmed its columns."""
    with pytest.raises(UnclearError):
        read_pairs(text)
    return pairs_of(given_columns(tables_in(text), "text=text"))


def table(rows, **dialect):
    csv.writer(text := io.StringIO(), **dialect).writerows(rows)
    return text.getvalue()


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize(
    "rows",
    [
        [COLUMNS, *ROWS],
        ROWS,
        [
            ["My pairs", "", "", ""],
            [],
            [" Text", "OTHER ", "Target", "Against"],
            ROWS[0],
            [""] * 4,
            ROWS[1],
        ],
        [["n", *COLUMNS[::-1], "notes", ""], *([7, *row[::-1], "a, b", ""] for row in ROWS)],
        [COLUMNS, ROWS[0], COLUMNS, ROWS[1]],
    ],
    ids=["plain", "no header", "title and blanks", "other columns", "header again"],
)
def test_tables_read_the_same_however_they_were_saved(rows, delimiter):
    assert read_pairs("\ufeff" + table(rows, delimiter=delimiter))[:2] == (PAIRS, [])


def test_json_lines_and_answers_that_continue_a_word():
    lines = [json.dumps(dict(zip(COLUMNS, row, strict=True))) for row in ROWS]
    lines.append('{"text": "Mr Durs", "other": "Mr Bl", "target": "|ley", "against": null}')
    found = read_when_asked(",\n\n".join(lines))
    assert found[:2] == ((*PAIRS, Pair("Mr Durs", "Mr Bl", "|ley")), [])


@pytest.mark.parametrize(
    ("bad", "why"),
    [
        ("When a, b,When c, d,x,y", "more cells"),
        ('"never closed,b,x,y', "quotation marks"),
        ("a,,x,y", "no other"),
        ("a note", "fewer cells"),
    ],
)
def test_a_bad_row_is_named_and_the_rest_are_read(bad, why):
    found = read_when_asked(f'text,other,target,against\n{bad}\n"a, b",c,x,y')
    assert found.pairs == (Pair("a, b", "c", "x", "y"),)
    assert found.warning.startswith("Line 2 was skipped") and why in found.warning


@pytest.mark.parametrize("bad", ["[1]", "{", '{"text": "a", "other": "b", "target": true}'])
def test_a_bad_json_line_is_named(bad):
    found = read_when_asked(f'{{"text": "a", "other": "b", "target": "c"}}\n{bad}')
    assert len(found.pairs) == 1 and found.warning.startswith("Line 2")


def test_a_stray_quote_or_an_unknown_header_is_never_read_as_a_pair():
    found = read_when_asked('text,other,target,against\n"A cat,Cats,is,are\nThe 5",The 6,is,are')
    assert [pair.text for pair in found.pairs] == ['The 5"'] and "Line 2" in found.warning
    found = read_pairs('prompt\tcorrupt\tanswer\n"Hi" said he\t"Ho" said he\tand')
    assert [pair.text for pair in found.pairs] == ['"Hi" said he'] and not found.warning
    with pytest.raises(HeadscopeError, match="among 'first', 'second', 'word'"):
        read_pairs("first,second,word\nthe cat,a cat,sat")


def test_a_header_that_lacks_a_column_is_not_taken_for_a_pair():
    with pytest.raises(HeadscopeError, match="which column has the text"):
        read_pairs("other,target,against\na,b,c")


def test_only_our_error_comes_out_of_any_text():
    rng = random.Random(0)
    refused = 0
    for _ in range(1000):
        pieces = [",", ",", "\n", '"', "\t", "{", "text,other,target\n", "a", "b", awkward(rng, 2)]
        try:
            tables = tables_in("".join(rng.choices(pieces, k=20)))
            found = pairs_of(given_columns(tables, "text=1,target=3"))
            assert all(pair.text and pair.target for pair in found.pairs)
        except HeadscopeError:
            refused += 1
    assert 100 < refused < 990


def test_each_row_of_a_file_may_have_its_own_set():
    row = {"text": "The keys", "answers": [" are", " were"], "wrong_answers": [" is"]}
    as_pandas = "text,target,against\nThe keys,\"[' are', ' were']\",\" is\""
    for text in json.dumps([row]), as_pandas:
        assert pairs.read_pairs(text).pairs == (Pair("The keys", "", "[' are', ' were']", " is"),)


@pytest.mark.parametrize(
    ("rows", "pair", "said"),
    [
        ('text,other,target\n" a, b"," c ",d', (" a, b", " c ", "d", ""), ""),
        ('text, other, target\n"a ""x""", " b", d', ('a "x"', " b", "d", ""), ""),
        ("Text A,Text B,Answer,Rival\na,b, c, d", ("a", "b", " c", " d"), ""),
        ("text\tother\ttarget\n a\t b\tc", ("a", "b", "c", ""), "space around a text"),
        ("text,other,target\n3 + 4 = ,3 + 5 = ,7", ("3 + 4 =", "3 + 5 =", "7", ""), "space around"),
        ('text,other,target\n"Q: \nA:",b,"c" ', ("Q: \nA:", "b", "c", ""), ""),
        ("text,other,target\ntarget,other,text\nc,b,a", ("a", "b", "c", ""), ""),
        ("id,text,other,target,note\n1,a,b,c,d", ("a", "b", "c", ""), "not read: 'id', 'note'"),
        (
            '{"text": " a", "other": "b", "target": "c", "Rival": "d", "n": 1}',
            (" a", "b", "c", "d"),
            "'n'",
        ),
    ],
)
def test_no_space_or_column_of_a_file_of_pairs_is_dropped_without_a_word(rows, pair, said):
    found = read_pairs(rows)
    assert astuple(found.pairs[0]) == pair
    assert said in found.warning and bool(said) == bool(found.warning)
