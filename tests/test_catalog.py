"""Every sentence is marked for translation, and has one with the same placeholders."""

import ast
import pickle
import re
from collections import Counter

import pytest

from headscope.language import Message, join_sentences, join_with_and, tr, translated, use_language
from update_catalogs import (
    MARKERS,
    ROOT,
    catalog_paths,
    placeholders,
    read_catalog,
    templates,
)

SENTENCE = re.compile(r"[A-Z][a-z']+ [a-z].* [a-z]+[.?…]")
ENGLISH_ONLY = {  # the terminal, generated code, and texts for the model to read
    "explorer/system.py",
    "explorer/flags.py",
    "explorer/shell/languages.py",
    "explorer/exports/script.py",
    "explorer/views/read/choices.py",
}


def faults_of(translations, used):
    found = [f"no translation: {x}" for x in used if not translations.get(x)]
    found += [f"not used: {x}" for x in translations if x not in used]
    for english, other in translations.items():
        if other and placeholders(english) != placeholders(other):
            found.append(f"other placeholders: {english}")
        if other and re.findall(r"&(\w)", english.upper()) != re.findall(r"&(\w)", other):
            found.append(f"another menu key: {english}")
    return found


@pytest.mark.parametrize("path", catalog_paths(), ids=lambda path: path.stem)
def test_the_catalog_has_just_the_sentences_of_the_source(path):
    translations = {x.id: "" if x.fuzzy else x.string for x in read_catalog(path) if x.id}
    assert faults_of(translations, {text for text, _ in templates()}) == []


def test_that_check_can_fail():
    translations = {"a {x}": "{y}", "b {x:.0%}": "{x}", "c": "", "d": "丁", "&File": "文件"}
    found = faults_of(translations, {"a {x}", "b {x:.0%}", "c", "e", "&File"})
    assert Counter(each.split(":")[0] for each in found) == {
        "no translation": 2,
        "not used": 1,
        "other placeholders": 2,
        "another menu key": 1,
    }


def unmarked(source):
    """The sentences of a module that no marker holds, and the markers that hold no whole one."""
    tree = ast.parse(source)
    found = []
    exempt = set()
    for node in ast.walk(tree):
        match node:
            case ast.Expr(ast.Constant() as docstring):
                exempt.add(docstring)
            case ast.Call(ast.Name(name), [first], keywords) if name in MARKERS:
                exempt.add(first)
                if isinstance(first, ast.JoinedStr | ast.BinOp):
                    found.append(ast.unparse(first))
                elif isinstance(first, ast.Constant) and (keywords or name == "tr"):
                    wanted = {field for field, _ in placeholders(first.value)}
                    given = {each.arg for each in keywords}
                    is_right = given == wanted if name == "tr" else given <= wanted
                    found += [] if is_right else [first.value]
    texts = (x for x in ast.walk(tree) if isinstance(x, ast.Constant) and x not in exempt)
    return found + [x.value for x in texts if SENTENCE.fullmatch(str(x.value).strip())]


def test_no_sentence_of_the_source_is_left_unmarked():
    paths = (x for top in ("explorer", "models", "widgets") for x in (ROOT / top).rglob("*.py"))
    sources = {x.relative_to(ROOT).as_posix(): x.read_bytes() for x in paths}
    found = {name: unmarked(x) for name, x in sources.items() if name not in ENGLISH_ONLY}
    assert len(found) > 300 and {name: each for name, each in found.items() if each} == {}


@pytest.mark.parametrize(
    "line", ['say("Type some text.")', 'tr(f"Head {x}")', 'tr("Head {head}", x=1)', 'tr("{a}")']
)
def test_that_check_can_fail_too(line):
    assert unmarked(line) and not unmarked('tr("Head {head}", head=1)')


@pytest.fixture
def chinese():
    use_language("zh")
    yield
    use_language("en")


def test_a_message_is_english_until_it_is_translated(chinese):
    step = Message("step {step:,}", step=1000)
    error = ValueError(
        join_sentences(Message("{name} is not here.", name=step), "", Message("Stopped."))
    )
    wrapped = pickle.loads(
        pickle.dumps(Message("Pair {number} is skipped. {reason}", number=2, reason=error))
    )
    assert wrapped == "Pair 2 is skipped. step 1,000 is not here. Stopped."
    assert translated(wrapped) == "已跳过第 2 对。这里没有第 1,000 步。已停止。"
    assert (x := join_with_and(["a", "b", Message("nouns")])) == "a, b and nouns"
    assert translated(x) == "a、b 和名词"


def test_a_users_text_is_never_looked_up_or_filled_in(chinese):
    assert translated("Open") == "Open" and tr("Open") == "打开"
    assert tr("Saved {name}.", name="Open {name} {0!r}") == "已保存 Open {name} {0!r}。"
