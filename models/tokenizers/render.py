"""The child process that renders a chat template, with the variables that `transformers` gives one.

Jinja's sandbox keeps a template away from Python. It bounds neither time nor memory, so this does.
"""

import faulthandler
import json
import sys
from contextlib import suppress
from datetime import datetime
from typing import Any, ClassVar, NoReturn

from jinja2 import TemplateError, nodes
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.sandbox import ImmutableSandboxedEnvironment

from headscope.models.limits import MAX_BYTES

TIME_LIMIT = 1.0  # seconds
MEMORY_LIMIT = 1_000_000_000  # bytes
END_MARK = "THE_BEGUN_ANSWER_ENDS_HERE"


class GenerationTag(Extension):
    """Accepts the `generation` tag, with which some templates mark the answers for training."""

    tags: ClassVar[set[str]] = {"generation"}  # type: ignore[misc]

    def parse(self, parser: Parser) -> list[nodes.Node]:
        next(parser.stream)
        return parser.parse_statements(("name:endgeneration",), drop_needle=True)


def render(template: str, variables: dict[str, Any], messages: list[Any]) -> str:
    """Renders a chat, ready for a new answer or for more of the assistant's last message."""
    *earlier, last = messages
    if last["role"] != "assistant":
        return _render(template, variables, messages, add_generation_prompt=True)
    marked = last | {"content": f"{last['content']}{END_MARK} "}
    rendered = _render(template, variables, [*earlier, marked], add_generation_prompt=False)
    text, mark, rest = rendered.rpartition(END_MARK)
    if not mark:
        _refuse("it leaves out the last message, so that answer cannot be continued")
    return text if rest.startswith(" ") else text.rstrip()  # as the template trims a message


def _render(
    template: str, variables: dict[str, Any], messages: list[Any], *, add_generation_prompt: bool
) -> str:
    jinja = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=[GenerationTag, loopcontrols]
    )
    jinja.filters["tojson"] = lambda value, **options: json.dumps(
        value, **{"ensure_ascii": False} | options
    )
    jinja.globals |= {
        "raise_exception": _refuse,
        "strftime_now": lambda pattern: datetime.now().strftime(pattern),
    }
    defaults = {"add_generation_prompt": add_generation_prompt, "tools": None, "documents": None}
    parts = []
    size = 0
    for part in jinja.from_string(template).generate(defaults | variables | {"messages": messages}):
        size += len(part)
        if size > MAX_BYTES:
            _refuse("it writes more than 1 MB")
        parts.append(part)
    return "".join(parts)


def _refuse(message: str) -> NoReturn:
    raise TemplateError(message)


def main() -> None:
    template, variables, messages = json.load(sys.stdin.buffer)
    if sys.platform != "win32":
        import resource

        with suppress(ValueError, OSError):  # macOS may refuse
            resource.setrlimit(resource.RLIMIT_AS, (MEMORY_LIMIT, MEMORY_LIMIT))
    faulthandler.dump_traceback_later(TIME_LIMIT, exit=True)  # even in the middle of one huge sum
    try:
        result = {"text": render(template, variables, messages)}
    except Exception as error:  # a template can raise anything
        result = {"error": str(error)[:500] or type(error).__name__}
    faulthandler.cancel_dump_traceback_later()
    print(json.dumps(result))


if __name__ == "__main__":
    main()
