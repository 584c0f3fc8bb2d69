"""Applies a model's chat template. It is untrusted Jinja, so it runs in a process of its own."""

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

TIMEOUT = 10.0  # seconds, including Python's start; the template itself gets one
POLL_INTERVAL = 0.02  # seconds
PLAIN_TEXT_ADVICE = Message("Type the conversation as plain text instead.")


class ChatText(str):
    """Text made by a chat template. Any start token that the model wants is already in it."""

    def __add__(self, more: str) -> "ChatText":
        return ChatText(super().__add__(more))


def chat_text(
    template: Chat, messages: Sequence[Mapping[str, str]], options: Mapping[str, object]
) -> Work[str]:
    try:
        variables = {**template.special_tokens, **options}
        request = json.dumps([template.source, variables, _check_messages(messages)]).encode()
    except (TypeError, ValueError):
        raise HeadscopeError(
            "A template takes plain values, not {options}.", options=brief(options)
        ) from None
    command = [sys.executable, "-P", "-m", "headscope.models.tokenizers.render"]
    pipe = subprocess.PIPE
    deadline = time.monotonic() + TIMEOUT
    response = None
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL) as child:
        try:
            assert child.stdin
            with suppress(BrokenPipeError):
                child.stdin.write(request)
            while response is None and time.monotonic() < deadline:
                yield Progress(Message("Applying the chat template"))
                with suppress(subprocess.TimeoutExpired):
                    response = child.communicate(timeout=POLL_INTERVAL)[0]
        finally:
            child.kill()
    if not response:
        raise HeadscopeError(
            "This model's chat template does not finish. {instead}", instead=PLAIN_TEXT_ADVICE
        )
    result = json.loads(response)
    if "error" in result:
        reason = first_line(ValueError(result["error"]))
        raise HeadscopeError(
            "This model's chat template failed: {reason}. {instead}",
            reason=reason,
            instead=PLAIN_TEXT_ADVICE,
        )
    text = str(result["text"])
    check_text(text)
    return ChatText(text)


def _check_messages(messages: Sequence[Mapping[str, str]]) -> list[dict[str, str]]:
    example = '[{"role": "user", "content": "Hello"}]'
    if not isinstance(messages, list | tuple) or not messages:
        raise HeadscopeError("messages must be a list, such as {example}.", example=example)
    for message in messages:
        if not _is_message(message):
            raise HeadscopeError(
                "{item} is not a message. Give a list such as {example}.",
                item=brief(message),
                example=example,
            )
        check_text(message["content"])
    size = sum(len(message["content"].encode()) for message in messages)
    if size > MAX_BYTES:
        raise too_long(size)
    return [dict(message) for message in messages]


def _is_message(value: object) -> bool:
    return (
        isinstance(value, Mapping)
        and {"role", "content"} <= value.keys()
        and all(isinstance(key, str) and isinstance(text, str) for key, text in value.items())
    )
