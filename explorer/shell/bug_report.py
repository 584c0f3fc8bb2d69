"""The details that a bug report needs. They have no text, file name or path of the user's."""

from __future__ import annotations

import platform
from importlib.metadata import version
from typing import TYPE_CHECKING

from PySide6.QtCore import QSysInfo
from PySide6.QtGui import QGuiApplication

from headscope.explorer.shell import error_log
from headscope.models.loading.catalog import CATALOG

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import ModelInfo

PACKAGES = "headscope", "torch", "PySide6-Essentials", "numpy", "tokenizers", "huggingface_hub"


def bug_report(model_info: ModelInfo | None, device: str) -> str:
    lines = [
        f"{QSysInfo.prettyProductName()} on {QSysInfo.currentCpuArchitecture()}",
        f"Python {platform.python_version()}",
        *(f"{name} {version(name)}" for name in PACKAGES),
        f"Display: {QGuiApplication.platformName()}",
        f"Device: {device}",
        f"Model: {_describe_model(model_info) if model_info else 'none'}",
        "Last error: " + ("\n".join(error_log.last_error) or "none"),
    ]
    return "\n".join(lines)


def _describe_model(model_info: ModelInfo) -> str:
    source = model_info.choice.source
    config = model_info.config
    name = source if source in CATALOG else "not in the menu"
    return f"{name}; {config.n_layers} layers, {config.n_heads} heads, width {config.d_model}"
