"""The view's text on the head and its task. Every attention weight is from a real run."""

from __future__ import annotations

from typing import TYPE_CHECKING

from headscope.explorer.panels.finding import Statement
from headscope.explorer.panels.link_caption import chosen_link_caption
from headscope.explorer.panels.words import quoted
from headscope.explorer.views.hand.choices import GOALS
from headscope.language import Message, join_sentences, join_with_and, tr, translated
from headscope.models.designs.tasks import ENOUGH, HandTask
from headscope.models.masks import Mode
from headscope.models.tokenizers.labels import START_LABEL
from headscope.widgets.base.scales import whole_percent

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Focus, Frame
    from headscope.explorer.views.hand.compute import HandResult, TaskResult
    from headscope.models.training.hand_tasks import Attempt

MAX_NAMED_WORDS = 3  # in the note on unknown words
NO_FUTURE_NOTE = Message("When a model writes, those are not there yet.")
HINTS = {
    HandTask.ANY_ARTICLE: (
        Message(
            "A score is large where a query and a key are large in the same column. In W query, "
            "give “noun” a 4 under “kind”. Which row of W key must answer that?"
        )
    ),
    HandTask.NEAREST_ARTICLE: (
        Message(
            "The nearer article has the larger position. In W key, give the row “position” a 2 "
            "under “place”. Then raise “place” in a noun's query. Too much, and the noun looks at "
            "itself."
        )
    ),
    HandTask.PREVIOUS_WORD: (
        Message(
            "Each key says which place it is in. In W query, the row “2nd” must ask for the "
            "column “1st”, and so on. Softmax needs a large number there, such as 8."
        )
    ),
}


def statement(frame: Frame, focus: Focus, result: HandResult) -> Statement:
    notes = [*_switch_notes(frame, focus, result), _unknown_words_note(result)]
    task_result = result.task_result
    if task_result is None or task_result.problem:
        headline, weight_text = chosen_link_caption(frame, focus)
        advice = tr("Start from has smaller heads.") if frame.model_info.metadata.built_as else ""
        notes = [weight_text, *notes, task_result.problem if task_result else advice]
        return Statement(tr("{sentence}.", sentence=headline), join_sentences(*notes))
    mask_note = tr("The task is checked without your masks.") if frame.masks else ""
    task_text = translated(GOALS[task_result.task]).rstrip(".。")
    goal = tr(
        "Task: {job}, with at least {enough:.0%} of its attention.", job=task_text, enough=ENOUGH
    )
    task_words = (*task_result.task.start.words, START_LABEL)
    added_word = next((word for word in result.words if word.lower() not in task_words), None)
    if added_word and task_result.task is not HandTask.PREVIOUS_WORD:
        notes.append(
            tr("The task checks only its own nouns, and not {word}.", word=quoted(added_word))
        )
    return Statement(_task_headline(task_result), join_sentences(goal, *notes, mask_note))


def _task_headline(task_result: TaskResult) -> str:
    if task_result.on_text and not task_result.on_text.passes:
        return tr("Not yet. {fault}", fault=_failure_text(task_result.task, task_result.on_text))
    if task_result.misses:
        text = " ".join(task_result.misses[0].words)
        failure = (
            tr("It works here, but not in “{text}”.", text=text)
            if task_result.on_text
            else tr("It does not work in “{text}”.", text=text)
        )
        return join_sentences(failure, _failure_text(task_result.task, task_result.misses[0]))
    return tr("It works, on all {count} other sentences.", count=len(task_result.others))


def _failure_text(task: HandTask, attempt: Attempt) -> str:
    """Returns a sentence on where a word's attention goes, and where it should go."""
    words = attempt.words
    query = attempt.query
    stray = attempt.distractor
    wanted_label = {
        HandTask.ANY_ARTICLE: tr("articles"),
        HandTask.NEAREST_ARTICLE: tr(
            "the nearest {word}", word=quoted(words[attempt.target_key[0]])
        ),
        HandTask.PREVIOUS_WORD: quoted(words[attempt.target_key[0]]),
    }[task]
    stray_label = quoted(words[stray])
    if stray == query:
        stray_label = tr("itself")
    elif stray == -1:
        stray_label = START_LABEL
    elif stray > query:
        stray_label = tr("the later {word}", word=stray_label)
    elif words[stray] == words[attempt.target_key[0]]:
        stray_label = tr("the other {word}", word=stray_label)
    share = whole_percent(min(attempt.share, ENOUGH - 0.01))  # it is never rounded up to enough
    query_label = quoted(words[query])
    return tr(
        "{who} gives {share} to {wanted}, and {stray_share} to {other}.",
        who=query_label,
        share=share,
        wanted=wanted_label,
        stray_share=whole_percent(attempt.distractor_share),
        other=stray_label,
    )


def _switch_notes(frame: Frame, focus: Focus, result: HandResult) -> list[str]:
    """Returns what it does to the chosen token that causal masking or scaling is off."""
    position = focus.position
    weights = focus.head.attention[focus.position]
    notes = []
    query_label = quoted(frame.tokens.labels[position])
    if not result.design.causal and position + 1 < len(weights):
        future_share = whole_percent(weights[position + 1 :].sum())
        notes.append(
            tr(
                "{who} gives {later} to later words. {not_written}",
                who=query_label,
                later=future_share,
                not_written=NO_FUTURE_NOTE,
            )
        )
    elif not result.design.causal:
        notes.append(tr("Each word can see later words. {not_written}", not_written=NO_FUTURE_NOTE))
    is_overridden = frame.row_is_held or frame.head_value is Mode.RULE
    top_weight = whole_percent(weights.max())
    scaled_top_weight = whole_percent(result.top_weight_if_scaled)
    if not result.design.scaled and not is_overridden and top_weight != scaled_top_weight:
        divisor = f"√{len(result.design.key_names)}"
        notes.append(
            tr(
                "Dividing by {root} would soften its largest weight, from {now} to {divided}.",
                root=divisor,
                now=top_weight,
                divided=scaled_top_weight,
            )
        )
    return notes


def _unknown_words_note(result: HandResult) -> str:
    """Returns a sentence that names a few of the text's words that the head lacks, if any."""
    unknown = [word for word in dict.fromkeys(result.words) if result.design.row_of(word) is None]
    if not unknown:
        return ""
    names = [quoted(word) for word in unknown[:MAX_NAMED_WORDS]]
    if len(unknown) > MAX_NAMED_WORDS:
        names.append(tr("others"))
    return tr(
        "The head does not know {names}. Type a number in a word's row to add it.",
        names=join_with_and(names),
    )
