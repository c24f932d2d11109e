"""The cases of `speed.py`, for pytest-benchmark."""

from typing import Any

import pytest

from crowd.bench import speed, yardstick

CASES = [(speed.Case, agents, threads) for agents in (1000, 10_000, 100_000) for threads in (1, None)]
CASES += [(speed.Unseen, 10_000, 1), (speed.Followed, 10_000, 1), (speed.Falling, 1000, 1)]


@pytest.mark.parametrize(("kind", "agents", "threads"), CASES)
def test_step(benchmark: Any, kind: type[speed.Case], agents: int, threads: int | None) -> None:
    case = kind(agents, threads)
    pose = benchmark.pedantic(case.step, setup=case.prepare, rounds=speed.RATE, warmup_rounds=speed.WARM_UP)
    assert pose.posed.sum() == (0 if kind is speed.Unseen else agents)
    if benchmark.stats:
        benchmark.extra_info["yardsticks"] = (
            yardstick.ns_per_agent() * agents / (benchmark.stats["mean"] * 1e9)
        )
