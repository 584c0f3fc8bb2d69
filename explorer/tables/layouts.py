"""The names of columns that are known: ours, the usual ones, and those of public sets."""

import re
from collections.abc import Sequence
from typing import NamedTuple

PARTS = ("text", "other", "target", "against")
NAMES = {
    "text": (
        "text text_a clean clean_prefix clean_prompt clean_text clean_input prompt base prefix "
        "input context 句子 文本"
    ),
    "other": (
        "other text_b corrupted corrupt patch_prefix corrupted_prompt corrupt_prompt "
        "corrupted_prefix corrupted_text corrupt_text corrupted_input counterfactual src 对照"
    ),
    "target": (
        "target answer answers clean_answer correct correct_answer target_true ground_truth "
        "attribute base_label completion output target_new label 答案"
    ),
    "against": (
        "against rival wrong_answer wrong_answers wrong incorrect incorrect_answer patch_answer "
        "corrupted_answer corrupt_answer target_false src_label foil distractor corrupted_label "
        "错误 错误答案"
    ),
}
# The columns of public sets, in the order of PARTS. Their other columns hold no part of a pair.
PUBLIC = (
    ("one_prefix_prefix", "", "one_prefix_word_good", "one_prefix_word_bad"),  # BLiMP
    ("two_prefix_prefix_good", "two_prefix_prefix_bad", "two_prefix_word", ""),
    (  # CounterFact
        "requested_rewrite_prompt",
        "",
        "requested_rewrite_target_true_str",
        "requested_rewrite_target_new_str",
    ),
    ("prompt", "", "target_true_str", "target_new_str"),  # ROME's requests
    ("prompt", "", "target_true", "target_new"),
    ("prompt", "", "target_true", "target_false"),  # CounterFact, for tracing
    ("prompt", "", "ground_truth", "target_new"),  # KnowEdit
    (  # MIB's indirect objects
        "prompt",
        "s2_io_flip_counterfactual_prompt",
        "metadata_indirect_object",
        "metadata_subject",
    ),
)
# Columns that describe a row, and so hold no part of its pair. So does a first one with no name.
BESIDE = re.compile(
    r"(?!wrong|incorrect|bad|corrupt)(\w+_)?(id|index|idx|n|no|number|notes?|comments?|remarks?|source|split|category|type|case|group|"
    r"condition|subject|template|relation|prediction)|unnamed_\d+|备注|编号"
)
IDS = re.compile(r"_(token_)?(idx|ids?)$")


class Layout(NamedTuple):
    """Which column has each part, as far as the names of a header say."""

    places: dict[str, int]
    are_ids: bool = False  # the answers are token ids
    undecided: tuple[int, ...] = ()  # other columns that might hold a part just as well


def plain(name: str) -> str:
    """Returns a name without its letter case and punctuation: “Text A” is text_a."""
    return re.sub(r"[\W_]+", "_", name[:100].lower()).strip("_")


def is_header(texts: Sequence[str]) -> bool:
    return len(layout_of(texts).places) >= 2


def is_known(name: str) -> bool:
    return any(plain(name) in names.split() for names in NAMES.values())


def layout_of(header: Sequence[str]) -> Layout:
    names = [plain(text) for text in header]
    usual = _by_usual_names(names)
    for public in PUBLIC:
        places = {
            x: names.index(name)
            for x, name in zip(PARTS, public, strict=True)
            if name in names and name
        }
        has_all = len(places) == len(list(filter(None, public)))
        if has_all and set(usual.places.values()) <= set(places.values()):
            return Layout(places)
    return usual


def _by_usual_names(names: list[str]) -> Layout:
    found = {part: _columns_named(names, part) for part in PARTS}
    are_ids = False
    if not found["target"] and (ids := _columns_named(names, "target", as_ids=True)):
        found |= {"target": ids, "against": _columns_named(names, "against", as_ids=True)}
        are_ids = True
    elif not found["target"] and (twin := _twin(names, found["text"])):
        found |= {"target": [names.index(twin)], "against": [names.index(f"corrupted_{twin}")]}
        are_ids = bool(IDS.search(twin))
    places = {part: columns[0] for part, columns in found.items() if columns}
    undecided = []
    for part, (first, *others) in ((x, columns) for x, columns in found.items() if columns):
        # Our own name for a part wins over the usual ones.
        undecided += [n for n in others if names[first] != part or names[n] == part]
    if len(places) < len(PARTS):
        unused = (n for n, name in enumerate(names) if (name or n) and n not in places.values())
        undecided += [n for n in unused if not BESIDE.fullmatch(names[n])]
    return Layout(places, are_ids, tuple(dict.fromkeys(undecided)))


def _columns_named(names: list[str], part: str, *, as_ids: bool = False) -> list[int]:
    """Returns the columns that have one of a part's names, in the order of those names."""
    known = NAMES[part].split()
    stems = {n: IDS.sub("", x) for n, x in enumerate(names) if bool(IDS.search(x)) == as_ids}
    return sorted((n for n in stems if stems[n] in known), key=lambda n: known.index(stems[n]))


def _twin(names: list[str], texts: list[int]) -> str:
    """Finds an answer that is named for what it is, as in country and corrupted_country."""
    twins = [x for n, x in enumerate(names) if f"corrupted_{x}" in names and n not in texts]
    twins = [x for x in twins if IDS.search(x)] or twins
    return twins[0] if len(twins) == 1 else ""
