"""The process that renders a chat template, with the names that `transformers` gives one.

Jinja's sandbox keeps a template from Python. It bounds neither time nor memory, so this does.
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

SECONDS = 1.0
MEMORY = 1_000_000_000
END_MARK = "THE_BEGUN_ANSWER_ENDS_HERE"


class Generation(Extension):
    """Accepts the `generation` tag, with which some templates mark the answers for training."""

    tags: ClassVar[set[str]] = {"generation"}  # type: ignore[misc]

    def parse(self, parser: Parser) -> list[nodes.Node]:
        next(parser.stream)
        return parser.parse_statements(("name:endgeneration",), drop_needle=True)


def render(template: str, given: dict[str, Any], messages: list[Any]) -> str:
    """Renders a chat, ready for a new answer or for more of the assistant's last message."""
    *earlier, last = messages
    if last["role"] != "assistant":
        return _render(template, given, messages, new_turn=True)
    marked = last | {"content": f"{last['content']}{END_MARK} "}
    text, mark, rest = _render(template, given, [*earlier, marked], new_turn=False).rpartition(
        END_MARK
    )
    if not mark:
        _refuse("it leaves out the last message, so that answer cannot be continued")
    return text if rest.startswith(" ") else text.rstrip()  # as the template trims a message


def _render(template: str, given: dict[str, Any], messages: list[Any], *, new_turn: bool) -> str:
    jinja = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=[Generation, loopcontrols]
    )
    jinja.filters["tojson"] = lambda x, **options: json.dumps(
        x, **{"ensure_ascii": False} | options
    )
    jinja.globals |= {
        "raise_exception": _refuse,
        "strftime_now": lambda x: datetime.now().strftime(x),
    }
    usual = {"add_generation_prompt": new_turn, "tools": None, "documents": None}
    parts = []
    size = 0
    for part in jinja.from_string(template).generate(usual | given | {"messages": messages}):
        if (size := size + len(part)) > MAX_BYTES:
            _refuse("it writes more than 1 MB")
        parts.append(part)
    return "".join(parts)


def _refuse(message: str) -> NoReturn:
    raise TemplateError(message)


def main() -> None:
    given = json.load(sys.stdin.buffer)
    if sys.platform != "win32":
        import resource

        with suppress(ValueError, OSError):  # macOS may refuse
            resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
    faulthandler.dump_traceback_later(SECONDS, exit=True)  # even in the middle of one huge sum
    try:
        result = {"text": render(*given)}
    except Exception as error:  # a template can raise anything
        result = {"error": str(error)[:500] or type(error).__name__}
    faulthandler.cancel_dump_traceback_later()
    print(json.dumps(result))


if __name__ == "__main__":
    main()
