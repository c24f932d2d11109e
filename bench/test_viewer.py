"""The cases of `viewer.py`, for pytest-benchmark."""

from typing import Any

import pytest

from crowd.bench import viewer
from crowd.viewer.opengl import graphics


@pytest.mark.parametrize("view", viewer.VIEWS)
def test_viewer(benchmark: Any, monkeypatch: pytest.MonkeyPatch, view: str) -> None:
    if not graphics().software:
        pytest.skip("needs Mesa, which can be told to draw nothing")
    monkeypatch.setenv("GALLIUM_NOOP", "1")
    _, step, frame = benchmark.pedantic(viewer.measure, viewer.VIEWS[view], rounds=1)
    benchmark.extra_info["steps_per_frame"] = frame / step
    assert frame <= 2 * step
