"""Text and boxes drawn over the scene, placed in pixels from the bottom left corner."""

from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
import pyvista as pv
from vtkmodules.vtkRenderingCore import vtkActor2D, vtkPolyDataMapper2D, vtkTextActor

from .colors import Coloring, unpack

PANEL, INK, ACCENT = 0x1C222B, 0xF2F4F7, 0xF2A33C

_FONT = str(Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSansMono.ttf"))
_FONT_FILE = 4  # VTK_FONT_FILE


def text_size(renderer: Any) -> int:
    """The height of a letter in pixels, from which all other sizes follow."""
    width, height = renderer.GetSize()
    return max(9, round(min(width / 92, height / 52)))


class Box:
    def __init__(self, renderer: Any, color: int, opacity: float = 1.0) -> None:
        self._corners = pv.PolyData(np.zeros((4, 3)), faces=[4, 0, 1, 2, 3])
        mapper = vtkPolyDataMapper2D()
        mapper.SetInputData(self._corners)
        self.actor = vtkActor2D()
        self.actor.SetMapper(mapper)
        self.actor.GetProperty().SetOpacity(opacity)
        self.actor.VisibilityOff()
        self.bounds = (0.0, 0.0, 0.0, 0.0)
        self.paint(color)
        renderer.AddViewProp(self.actor)

    def paint(self, color: int) -> None:
        self.actor.GetProperty().SetColor(*unpack(color))

    def place(self, left: float, bottom: float, right: float, top: float) -> None:
        if self.bounds != (left, bottom, right, top):
            self.bounds = left, bottom, right, top
            self._corners.points[:, :2] = (left, bottom), (right, bottom), (right, top), (left, top)
        self.actor.VisibilityOn()

    def hide(self) -> None:
        self.actor.VisibilityOff()

    def contains(self, x: float, y: float) -> bool:
        left, bottom, right, top = self.bounds
        return bool(self.actor.GetVisibility()) and left <= x <= right and bottom <= y <= top


class Label:
    """Lines of text, on a dark box unless `boxed` is False."""

    def __init__(self, renderer: Any, *, boxed: bool = True) -> None:
        self._renderer = renderer
        self.box = Box(renderer, PANEL, 0.8 if boxed else 0.0)
        self.actor = vtkTextActor()
        style = self.actor.GetTextProperty()
        style.SetFontFamily(_FONT_FILE)
        style.SetFontFile(_FONT)
        style.SetColor(*unpack(INK))
        style.SetLineSpacing(1.25)
        style.SetVerticalJustificationToTop()
        self.actor.VisibilityOff()
        renderer.AddViewProp(self.actor)

    def show(self, text: str, x: float, y: float, *, right: bool = False, top: bool = False) -> None:
        """Put the box's bottom left corner at (x, y), or the corner that `right` and `top` name."""
        size = text_size(self._renderer)
        # With either of these characters VTK typesets the text as mathematics, 70 times more slowly.
        self.actor.SetInput(text.replace("|", "¦").replace("$", "\N{SMALL DOLLAR SIGN}"))
        self.actor.GetTextProperty().SetFontSize(size)
        extent = [0.0, 0.0]
        self.actor.GetSize(self._renderer, extent)
        pad = size // 2
        width, height = extent[0] + 2 * pad, extent[1] + 2 * pad
        left, bottom = x - right * width, y - top * height
        self.box.place(left, bottom, left + width, bottom + height)
        self.actor.SetPosition(left + pad, bottom + height - pad)
        self.actor.VisibilityOn()

    def hide(self) -> None:
        self.box.hide()
        self.actor.VisibilityOff()


class Legend:
    """The meaning of a colouring, at the right edge, just above where a timeline would be."""

    def __init__(self, renderer: Any) -> None:
        self._renderer = renderer
        self.box = Box(renderer, PANEL, 0.8)
        self._rows: list[tuple[Box, Label]] = []
        self._shown: object = None

    def show(self, coloring: Coloring | None) -> None:
        entries: list[tuple[str, int | None]] = [] if coloring is None else list(coloring.legend)
        if coloring is not None and coloring.title:
            entries.insert(0, (coloring.title, None))
        if self._shown == (shown := (entries, self._renderer.GetSize())):
            return
        self._shown = shown
        self.box.hide()
        while len(self._rows) < len(entries):
            self._rows.append((Box(self._renderer, INK), Label(self._renderer, boxed=False)))
        for swatch, label in self._rows:
            swatch.hide()
            label.hide()
        if not entries:
            return
        size = text_size(self._renderer)
        pad, line = size // 2, round(1.4 * size)
        width = max(0.62 * len(text) + 1.5 * (color is not None) for text, color in entries) * size + 2 * pad
        right, bottom = self._renderer.GetSize()[0] - size, 4 * size
        left, top = round(right - width), bottom + len(entries) * line + 2 * pad
        self.box.place(left, bottom, right, top)
        for row, ((text, color), (swatch, label)) in enumerate(zip(entries, self._rows, strict=False)):
            y = top - row * line
            label.show(text, left + (0 if color is None else 1.5 * size), y - 2, top=True)
            if color is not None:
                swatch.paint(color)
                swatch.place(left + pad, y - pad - size - 2, left + pad + size, y - pad - 2)
