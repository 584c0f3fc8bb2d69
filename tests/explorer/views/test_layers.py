"""Layers, in the window."""

import numpy as np
import pytest
from PySide6.QtCore import QPointF


def test_the_layers_view_ends_where_the_prediction_panel_is(ui):
    view = ui.choose("An answer takes shape").settle().view
    assert "“Friday” is the top guess from layer 9 on" in ui.said
    assert "rises most in layer 9" in ui.said and "most from “Thursday”" in ui.said
    data = view.chart.data
    figure = view.chart.figure
    assert data.chances[-1] == pytest.approx(
        ui.window.predictions.table.columns[2].values[0], abs=1e-4
    )
    assert (
        np.allclose(data.contribution_norms.sum(1), 1) and "9 × 768 = 6,912" in data.resid_caption
    )
    tips = [ui.tooltip(view.chart, figure.row(n).center() + QPointF(400, 0)) for n in (2, 11)]
    assert "An estimate" in tips[0] and "The model's own" in tips[1]
    assert ui.type(" Friday").check().view.chart.data.n_resid_tokens == 10
    assert ui.click(view.chart, figure.row(2).center()).wall.head[0] == 2
