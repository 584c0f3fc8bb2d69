"""A model's chat template. It is Jinja from a stranger, so it runs in a process of its own."""

import json
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress

from headscope.language import Message
from headscope.models.errors import HeadscopeError, brief, first_line
from headscope.models.limits import MAX_BYTES, check_text, too_long
from headscope.models.tokenizers.base import Chat
from headscope.models.work import Progress, Work

PATIENCE = 10.0  # seconds, with starting Python; the template itself gets one
HEARTBEAT = 0.02
INSTEAD = Message("Type the conversation as plain text instead.")


class ChatText(str):
    """Text made by a chat template. Any start token that the model wants is already in it."""

    def __add__(self, more: str) -> "ChatText":
        return ChatText(super().__add__(more))


def chat_text(
    chat: Chat, messages: Sequence[Mapping[str, str]], options: Mapping[str, object]
) -> Work[str]:
    try:
        given = json.dumps(
            [chat.template, {**chat.special, **options}, _checked(messages)]
        ).encode()
    except (TypeError, ValueError):
        raise HeadscopeError(
            "A template takes plain values, not {options}.", options=brief(options)
        ) from None
    command = [sys.executable, "-P", "-m", "headscope.models.tokenizers.render"]
    pipe = subprocess.PIPE
    deadline = time.monotonic() + PATIENCE
    answer = None
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL) as child:
        try:
            assert child.stdin
            with suppress(BrokenPipeError):
                child.stdin.write(given)
            while answer is None and time.monotonic() < deadline:
                yield Progress(Message("Applying the chat template"))
                with suppress(subprocess.TimeoutExpired):
                    answer = child.communicate(timeout=HEARTBEAT)[0]
        finally:
            child.kill()
    if not answer:
        raise HeadscopeError(
            "This model's chat template does not finish. {instead}", instead=INSTEAD
        )
    result = json.loads(answer)
    if "error" in result:
        why = first_line(ValueError(result["error"]))
        raise HeadscopeError(
            "This model's chat template failed: {reason}. {instead}", reason=why, instead=INSTEAD
        )
    check_text(text := str(result["text"]))
    return ChatText(text)


def _checked(messages: Sequence[Mapping[str, str]]) -> list[dict[str, str]]:
    example = '[{"role": "user", "content": "Hello"}]'
    if not isinstance(messages, list | tuple) or not messages:
        raise HeadscopeError("messages must be a list, such as {example}.", example=example)
    for each in messages:
        fits = isinstance(each, Mapping) and {"role", "content"} <= each.keys()
        if not (fits and all(isinstance(x, str) for pair in each.items() for x in pair)):
            raise HeadscopeError(
                "{item} is not a message. Give a list such as {example}.",
                item=brief(each),
                example=example,
            )
        check_text(each["content"])
    if (size := sum(len(each["content"].encode()) for each in messages)) > MAX_BYTES:
        raise too_long(size)
    return list(map(dict, messages))
