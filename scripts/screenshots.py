"""Redraws docs/images from the real window:  .venv/bin/python scripts/screenshots.py"""

import os
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image, ImageQt
from PySide6.QtCore import QEventLoop, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QWidget

from headscope.explorer.document.preferences import Preferences
from headscope.explorer.document.state import State
from headscope.explorer.registry import View
from headscope.explorer.shell.examples import EXAMPLES
from headscope.explorer.shell.hands_on import HANDS_ON
from headscope.explorer.shell.window import Window
from headscope.explorer.views.answer.choices import ONE_LINK, AnswerChoices
from headscope.explorer.views.circuit.choices import CIRCUIT, GREATER_THAN
from headscope.explorer.views.effects.choices import NAMES
from headscope.explorer.views.hand.choices import TASKS
from headscope.explorer.views.steps.choices import TABLES

IMAGES = Path(__file__).parents[1] / "docs" / "images"
DRAWN = 6  # links, in the animation
CROPPED = {"greater-than": 440, "read": 200}  # pixels from the top


def picture(window: Window, part: QWidget) -> Image.Image:
    while not window.session.is_settled:
        QApplication.processEvents(QEventLoop.ProcessEventsFlag.WaitForMoreEvents)
    QTest.qWait(50)
    return ImageQt.fromqpixmap(part.grab()).convert("RGB")


def stills(window: Window) -> None:
    examples = {example.state.view: example.state for example in EXAMPLES}
    for name, state, part in (
        ("table", TABLES[0].state, window),
        ("masks", HANDS_ON[0].state, window),
        ("answer", ONE_LINK.state, window),
        ("effects", NAMES.state, window),
        ("circuit", CIRCUIT.state, window),
        ("greater-than", GREATER_THAN.state, window.views),
        ("sources", examples[View.SOURCES], window.views),
        ("layers", examples[View.LAYERS], window.views),
        ("read", examples[View.READ], window.views),
        ("probe", replace(TABLES[0].state, view=View.PROBE), window.views),
        ("space", replace(TABLES[0].state, view=View.SPACE), window.views),
        ("matters", State(head=(8, 4), view=View.EVIDENCE), window.views),
        ("hand", TASKS[1].applied_to(State(view=View.HAND)), window),
        ("training", examples[View.TRAINING], window),
    ):
        window.store.reset(state)
        image = picture(window, part)
        image = image.crop((0, 0, image.width, CROPPED[name])) if name in CROPPED else image
        image.save(IMAGES / f"{name}.png", optimize=True)


def animation(window: Window) -> None:
    """Draw more and more of the links behind an answer, then choose the first and mute it."""
    window.resize(1280, 720)
    frames = []
    for count in range(1, DRAWN + 1):
        window.store.reset(ONE_LINK.state.choosing(AnswerChoices(count)))
        frames.append(picture(window, window))
    view = window.views.views[View.ANSWER]
    first_link = view.table.row_rect(0).center().toPoint()
    QTest.mouseClick(view.table.viewport(), Qt.MouseButton.LeftButton, pos=first_link)
    frames.append(picture(window, window))
    view.offers[-1].click()
    frames.append(picture(window, window))
    # One palette for all frames lets the file store only what changes.
    palette = frames[-1].quantize(255, Image.Quantize.MAXCOVERAGE, kmeans=2)
    shown = [frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames]
    times = [*[600] * (DRAWN - 1), 2500, 3000, 3500]
    first, *rest = shown[DRAWN - 1 :] + shown[: DRAWN - 1]  # all links first, for still previews
    times = times[DRAWN - 1 :] + times[: DRAWN - 1]
    first.save(IMAGES / "why.gif", save_all=True, append_images=rest, duration=times, loop=0)


def main() -> None:
    os.environ["QT_QPA_PLATFORM"] = "offscreen"
    QApplication([])
    IMAGES.mkdir(exist_ok=True)
    with TemporaryDirectory() as folder:
        window = Window(State(), Preferences(Path(folder)))
        window.resize(1440, 900)
        window.show()
        try:
            window.document.changed()
            stills(window)
            animation(window)
        finally:
            window.close()


if __name__ == "__main__":
    main()
