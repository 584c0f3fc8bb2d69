import numpy as np
import pytest
from PySide6.QtCore import QRectF
from PySide6.QtGui import QImage, QPainter

from headscope.widgets.base.paint import CENTRE, draw_text
from headscope.widgets.base.scales import Scale, downsample, format_short
from headscope.widgets.base.theme import Face
from headscope.widgets.charts.quotes import Quote


def inked(text, face, rect):
    """The rows and the columns of the pixels that drawing the text darkens."""
    image = QImage(200, 60, QImage.Format.Format_Grayscale8)
    image.fill(255)
    with QPainter(image) as painter:
        draw_text(painter, rect, text, "value", face, CENTRE)
    return np.nonzero(np.array(image.constBits()).reshape(60, 200) < 200)


@pytest.mark.parametrize("face", Face)
@pytest.mark.parametrize("text", ["H0H", "H H", "<b>H</b>"])
def test_text_sits_in_the_middle_of_its_cell(qapp, face, text):
    rows, columns = inked(text, face, QRectF(20, 20, 160, 20))
    assert (rows.min() + rows.max()) / 2 == pytest.approx(29.5, abs=1.5)
    assert (columns.min() + columns.max()) / 2 == pytest.approx(99.5, abs=1.5)


def test_markup_is_drawn_as_text_and_long_text_is_cut_to_fit(qapp):
    cell = QRectF(70, 20, 60, 20)
    assert np.ptp(inked("<b>H</b>", Face.BODY, cell)[1]) > 3 * np.ptp(
        inked("H", Face.BODY, cell)[1]
    )
    _, columns = inked("W" * 99, Face.BODY, cell)
    assert 70 <= columns.min() < columns.max() <= 130


@pytest.mark.parametrize("bins", [1, 7, 333, 767])
def test_squeezing_keeps_the_strongest_of_each_bin(bins):
    values = np.random.default_rng(0).normal(size=768).astype(np.float32)
    edges = [n * 768 // bins for n in range(bins + 1)]
    expected = [max(values[edges[n] : edges[n + 1]], key=abs) for n in range(bins)]
    assert downsample(values, bins, axis=0, signed=True).tolist() == expected
    assert downsample(abs(values), bins, axis=0, signed=False).tolist() == list(map(abs, expected))


def test_a_signed_scale_is_centred_on_zero_and_saturates():
    values = np.array([-9, -2, 0, 2, np.inf, np.nan], np.float32)
    assert Scale(2, signed=True).shades(values).tolist() == [0, 0, 127, 254, 254, 0]


def test_a_quote_that_is_cut_begins_with_a_whole_word(qapp):
    quote = Quote(["Add", "·c", "umin", ",", "·salt", "·and", "·oil"], key=4, query=6)
    firsts = {quote.positions_fitting(width)[0] for width in range(20, 300, 2)}
    assert firsts == {0, 1, 4}


def test_short_numbers():
    values = [0.754, -0.001, -12.345, 123.4, 4321.5, -590_000]
    assert list(map(format_short, values)) == ["0.75", "0.00", "−12.35", "123.4", "4322", "−5.9e5"]
