"""Recognises a header by its names: ours, the usual ones, and those of public data sets."""

import re
from collections.abc import Sequence
from typing import NamedTuple

PARTS = ("text", "other", "target", "against")  # of a pair
# The column names that stand for each part, the best first.
PART_ALIASES = {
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
# The columns of public data sets, in the order of PARTS. No other column of theirs is read.
PUBLIC_DATASETS = (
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
METADATA_NAME = re.compile(
    r"(?!wrong|incorrect|bad|corrupt)(\w+_)?(id|index|idx|n|no|number|notes?|comments?|remarks?|source|split|category|type|case|group|"
    r"condition|subject|template|relation|prediction)|unnamed_\d+|备注|编号"
)
ID_SUFFIX = re.compile(r"_(token_)?(idx|ids?)$")


class Layout(NamedTuple):
    """Which column has each part, as far as the names of a header say."""

    indices: dict[str, int]  # of each part's column
    are_ids: bool = False  # the answers are token ids
    ambiguous: tuple[int, ...] = ()  # other columns that might hold a part just as well


def normalise_name(name: str) -> str:
    """Returns a name without its letter case and punctuation: “Text A” is text_a."""
    return re.sub(r"[\W_]+", "_", name[:100].lower()).strip("_")


def is_header(texts: Sequence[str]) -> bool:
    return len(match_header(texts).indices) >= 2


def is_known_name(name: str) -> bool:
    return any(normalise_name(name) in names.split() for names in PART_ALIASES.values())


def match_header(header: Sequence[str]) -> Layout:
    """Finds each part's column by its name.

    A public data set's layout wins if the header has all its columns, and they include every
    column that the usual names find.
    """
    names = [normalise_name(text) for text in header]
    by_aliases = _match_aliases(names)
    for dataset in PUBLIC_DATASETS:
        expected = {part: name for part, name in zip(PARTS, dataset, strict=True) if name}
        if not all(name in names for name in expected.values()):
            continue
        indices = {part: names.index(name) for part, name in expected.items()}
        if set(by_aliases.indices.values()) <= set(indices.values()):
            return Layout(indices)
    return by_aliases


def _match_aliases(names: list[str]) -> Layout:
    candidates = {part: _columns_for(names, part) for part in PARTS}
    are_ids = False
    if not candidates["target"]:
        if id_columns := _columns_for(names, "target", as_ids=True):
            candidates["target"] = id_columns
            candidates["against"] = _columns_for(names, "against", as_ids=True)
            are_ids = True
        elif answer_name := _name_with_corrupted_twin(names, candidates["text"]):
            candidates["target"] = [names.index(answer_name)]
            candidates["against"] = [names.index(f"corrupted_{answer_name}")]
            are_ids = bool(ID_SUFFIX.search(answer_name))
    indices = {part: columns[0] for part, columns in candidates.items() if columns}
    ambiguous = []
    for part, best in indices.items():
        for column in candidates[part][1:]:
            # Our own name for a part wins over the usual ones.
            if names[best] != part or names[column] == part:
                ambiguous.append(column)
    if len(indices) < len(PARTS):
        for column, name in enumerate(names):
            is_row_index = column == 0 and not name
            if not (is_row_index or column in indices.values() or METADATA_NAME.fullmatch(name)):
                ambiguous.append(column)
    return Layout(indices, are_ids, tuple(dict.fromkeys(ambiguous)))


def _columns_for(names: list[str], part: str, *, as_ids: bool = False) -> list[int]:
    """Returns the columns that have one of a part's names, in the order of those names."""
    aliases = PART_ALIASES[part].split()
    stems = {
        column: ID_SUFFIX.sub("", name)
        for column, name in enumerate(names)
        if bool(ID_SUFFIX.search(name)) == as_ids
    }
    matches = [column for column, stem in stems.items() if stem in aliases]
    return sorted(matches, key=lambda column: aliases.index(stems[column]))


def _name_with_corrupted_twin(names: list[str], text_columns: list[int]) -> str:
    """Finds an answer column that is named for its content, as in country and corrupted_country.

    Returns "" unless there is just one. Columns of ids are preferred.
    """
    matches = [
        name
        for column, name in enumerate(names)
        if f"corrupted_{name}" in names and column not in text_columns
    ]
    matches = [name for name in matches if ID_SUFFIX.search(name)] or matches
    return matches[0] if len(matches) == 1 else ""
