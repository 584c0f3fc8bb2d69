"""The picture of the chosen link, for the screen and for figures."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from headscope.explorer.panels.words import as_words, cannot_see, divisor_text, quoted, quoted_at
from headscope.language import Message, join_sentences, tr, translated
from headscope.models.masks import Mode
from headscope.widgets.base.scales import format_precise, format_short, whole_percent
from headscope.widgets.charts.link_figure import LinkData, Pill, Stage

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Focus, Frame
    from headscope.explorer.views.steps.compute import StepsResult

Projection = Literal["query", "key", "value"]

TITLES = {"query": Message("Query"), "key": Message("Key"), "value": Message("Value")}
OWN_CODE = Message("by its own code")
PURPOSES = {
    "query": Message("What a token looks for. The head makes it from the token's input."),
    "key": Message("What a token offers to be found by. The head makes it from the token's input."),
    "value": Message("What a token passes on. The head makes it from the token's input."),
}


def link_data(frame: Frame, focus: Focus, result: StepsResult) -> LinkData:
    query, key = result.link
    labels = as_words(frame.tokens)
    projections: tuple[Projection, ...] = ("query", "key", "value")
    return LinkData(
        labels=(labels[query], labels[key]),
        stages=[
            *_input_stages(frame, result),
            *(_projection_stage(frame, focus, result, name) for name in projections),
        ],
        match=_match(frame, focus, result),
        carried=_carried(frame, focus, result),
    )


def _input_stages(frame: Frame, result: StepsResult) -> list[Stage]:
    """Returns the embedding and, above the first layer, what has become of it."""
    layer, _ = frame.state.head
    names = frame.model_info.metadata.dimensions.residual
    has_position = result.ends[0].position is not None
    resids = [end.resid for end in result.ends if end.resid is not None]
    origin = tr("token + position") if has_position else tr("the token's own")
    embedding = Stage(
        tr("Embedding"),
        [origin if resids else translated(OWN_CODE)],
        tr("The numbers that the token starts with. The arithmetic, below, has their parts."),
        [end.input for end in result.ends],
        names=names,
    )
    if layer == 0 or not resids:
        return [embedding]
    added = tr("+ layer 0") if layer == 1 else tr("+ layers 0–{layer}", layer=layer - 1)
    tip = tr("The embedding, with all that the earlier layers have added to it.")
    return [embedding, Stage(tr("Input"), [added], tip, resids)]


def _projection_stage(frame: Frame, focus: Focus, result: StepsResult, name: Projection) -> Stage:
    """Returns a query, a key or a value, with every step that the model takes to make it."""
    info = frame.model_info
    layer, _ = frame.state.head
    steps = []
    if "norm_scale" in info.parts:
        steps.append(tr("norm"))
    steps.append(f"× W{name[0]} + b" if f"b_{name}" in info.parts else f"× W{name[0]}")
    if f"{name}_scale" in info.parts:
        steps.append(tr("norm"))
    if name != "value" and info.config.rotary_of(layer):
        steps.append(tr("rotate"))
    if not info.config.shows_blocks:
        steps = [translated(OWN_CODE)]
    dimensions = info.metadata.dimensions
    names = dimensions.value if name == "value" else dimensions.key.get(frame.state.head, ())
    vectors = getattr(focus.head, name)[list(result.link)]
    return Stage(TITLES[name], steps, PURPOSES[name], list(vectors), name, names)


def _match(frame: Frame, focus: Focus, result: StepsResult) -> Pill:
    weight = float(focus.head.attention[result.link])
    query, key = result.link
    score = float(frame.scoring.scaled_copy(focus.head.scores(query))[key])
    formula = f"q·k ÷ {divisor_text(frame.scoring)}"
    if frame.row_is_held:
        note = tr("by your mask")
    elif frame.head_value is Mode.RULE:
        note = tr("by rule")
    elif frame.scoring.extras:
        note = tr("{formula} = {score}, and more", formula=formula, score=format_short(score))
    else:
        note = tr("{formula} = {score}, softmax", formula=formula, score=format_short(score))
    tip = tr(
        "The score, {formula}, is {score}.\nBeside the other keys' scores, it gives a weight of "
        "{weight}.",
        formula=formula,
        score=format_precise(score),
        weight=format_precise(weight),
    )
    tip = join_sentences(tip, *(extra.sentence for extra in frame.scoring.extras))
    return Pill(tr("match: {share}", share=whole_percent(weight)), note, translated(tip))


def _carried(frame: Frame, focus: Focus, result: StepsResult) -> Pill:
    query = quoted(as_words(frame.tokens)[result.link.query])
    is_muted = frame.masks.links_of(frame.state.head).get(result.link) is Mode.MEAN
    if frame.head_is_off or is_muted:
        return Pill(tr("not carried"), tr("by your mask"), tr("A mask keeps this value back."))
    share = whole_percent(float(focus.head.attention[result.link]))
    steps = f"× {share}, × Wo" if frame.model_info.config.shows_blocks else f"× {share}"
    if isinstance(strength := frame.head_value, float):
        steps = f"× {format_precise(strength)} {steps}"
    tip = tr(
        "The value is multiplied by the weight, and by the head's output matrix.\nThat is added "
        "to the vector of {query}.",
        query=query,
    )
    return Pill(tr("to {query}", query=query), steps, tip)


def caveat(frame: Frame, focus: Focus, result: StepsResult) -> str:
    """Returns a note if the link is not the one to the token that the user marked."""
    query, key = result.link
    marked = focus.second
    if marked is None or marked == key:
        return ""
    if marked in frame.scoring.visible_keys(query):
        return tr("No word can take the start token's place, so this is about another link.")
    names = quoted_at(frame.tokens, query), quoted_at(frame.tokens, marked)
    return cannot_see(*names, is_later=marked > query)
