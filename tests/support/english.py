"""Finds the English that is left among texts that should be Chinese."""

import re
from functools import cache

from headscope.explorer.registry import View
from update_catalogs import catalog_paths, read_catalog


@cache
def translations():
    return {x.id: x.string for x in read_catalog(catalog_paths()[0]) if x.id}


def _pairs_of_words(text):
    words = re.findall(r"(?=\b([A-Za-z']+ [a-z']+)\b)", text)
    return {each.lower() for each in words}


@cache
def _english_pairs():
    english, chinese = (map(_pairs_of_words, x) for x in zip(*translations().items(), strict=True))
    return set().union(*english) - set().union(*chinese)


def english_in(texts, frame=None):
    """The texts that are an English caption, or have two words in a row of an English sentence.

    What the model reads and writes is English too, so a small word alone is let through.
    """
    state = frame and frame.state
    own = [state.text, state.other or "", *(x.text for x in state.pairs)] if state else []
    if frame and frame.focus and frame.focus.passages:
        own += [x.text for x in frame.focus.passages.passages]
    if frame and frame.focus and frame.focus.predictions:
        own += frame.focus.predictions.labels
    if frame and frame.state.view is View.EVIDENCE:
        own += [x.text for x in (*frame.focus.view.passages, *frame.focus.view.links)]
    if (
        frame and frame.model_info.metadata.designs
    ):  # the dimensions' names are the model's own data
        own.append(str(frame.model_info.metadata.dimensions))
    known = _english_pairs() - _pairs_of_words(" ".join(own))
    return sorted(
        text
        for text in texts
        if _pairs_of_words(re.sub("“.*?”", "", text)) & known
        or (text[:1].isupper() and text not in translations().get(text, text) + str(own))
    )


@cache
def english_of(caption):
    """Each English caption that has this as its translation, and the caption itself."""
    stem = caption.removesuffix("…")
    dots = "…" * caption.endswith("…")
    found = [x for x, other in translations().items() if other == caption]
    return [caption, *found, *(x + dots for x, other in translations().items() if other == stem)]
