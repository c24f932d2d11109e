"""One thread's share of a tick: it claims tiles, and takes each through the stages while it is in cache."""

from .compiling import inline, routine, run_stage
from .ground import probe
from .scene import Scene, Work
from .simd import (
    WIDTH, claim, count_bits, cycles, finish_streams, has_bit, length, load, lowest, mask_of, prefetch,
    raised, select, shifted, some, store, store_flags,
)  # fmt: skip
from .state import ARRIVING, FACED, FOLLOWED, FORESEEN, SETTLED, SWIM, Agent
from .visibility import visible

HOP = 1.0  # m: a followed agent that jumps further than this and its top speed explain starts anew
TOP_SPEED = 12.0  # m/s
ALL = (1 << WIDTH) - 1


@inline
def _run(scene: Scene, stage: int, clock: int, agent: Agent, work: Work) -> None:
    started = cycles() if scene.timed else 0
    run_stage(stage, scene, agent, work)
    if scene.timed:
        work.clocks[clock] += cycles() - started


@routine
def _pose(scene: Scene, agent: Agent, work: Work) -> None:
    for k in range(len(scene.pose)):
        _run(scene, scene.pose[k], len(scene.logic) + k, agent, work)


@routine
def _settle(scene: Scene, tile: int, work: Work) -> None:
    """Run the logic on a copy of the tile with every filter at its goal, and keep the fresh lanes."""
    start, spare = tile * scene.tile_size, work.spare
    for at in range(0, scene.tile_size, WIDTH):
        store(work.spare_floats, at, load(scene.state, start + at))
    fresh, arriving, triggers = spare.fresh != SETTLED, spare.fresh == ARRIVING, spare.triggers

    velocity = spare.wanted * select(has_bit(spare.control, FORESEEN), 1.0, 0.0)
    place = spare.target.xy - velocity * scene.remaining
    z, _ = probe(scene.ground, raised(place, spare.target.z + scene.tuning.step_height), arriving)
    spare.position = select(arriving, raised(place, z), spare.position)
    spare.velocity = select(arriving, raised(velocity, 0.0), spare.velocity)
    spare.facing = select(arriving & has_bit(spare.control, FACED), spare.target_facing, spare.facing)
    spare.triggers, spare.stepping = 0.0, select(length(spare.velocity.xy) > 0.1, 1.0, 0.0)

    work.dt, work.easing, work.settling = 0.0, 1e5, 1
    for k in range(len(scene.logic)):
        run_stage(scene.logic[k], scene, spare, work)
    spare.fresh, spare.events, spare.triggers = SETTLED, 0.0, triggers
    for at in range(0, scene.tile_size, WIDTH):
        store(
            scene.state, start + at, select(fresh, load(work.spare_floats, at), load(scene.state, start + at))
        )


@inline
def _advance(scene: Scene, tile: int, agent: Agent, work: Work) -> None:
    if scene.opening:
        jump = length(agent.target.xy - agent.position.xy) > HOP + TOP_SPEED * scene.remaining
        jump &= has_bit(agent.control, FOLLOWED)
        if some(jump):
            agent.fresh = select(jump & (agent.action.movement <= SWIM), ARRIVING, agent.fresh)
        if some(agent.fresh != SETTLED):
            _settle(scene, tile, work)
    agent.events, agent.refused = 0.0, 0.0
    if scene.dt > 0:
        work.dt, work.easing, work.settling, work.row = scene.dt, scene.dt, 0, tile * WIDTH
        # The next tile is fetched a little before each stage, since a burst would stall.
        state, hot, stages, ahead = scene.state, scene.hot, scene.logic, (tile + 1) * scene.tile_size
        each = len(hot) // len(stages)
        for k in range(len(stages)):
            for field in range(k * each, k * each + each):
                prefetch(state, ahead + hot[field])
            _run(scene, stages[k], k, agent, work)


@inline
def _pose_queue(scene: Scene, work: Work, queued: int, nowhere: int) -> None:
    for k in range(WIDTH):
        work.starts[k] = work.queue_starts[k] if k < queued else nowhere
    _pose(scene, work.queue, work)


def tick(scene: Scene, work: Work) -> None:
    tiles, queued = (scene.count + WIDTH - 1) // WIDTH, 0
    capacity = len(scene.posed)
    nowhere = capacity * scene.pose_width
    while True:
        first = claim(scene.next_tile, scene.chunk)
        if first >= tiles:
            break
        for tile in range(first, min(first + scene.chunk, tiles)):
            agent, row = shifted(scene.agents, tile * scene.tile_size), tile * WIDTH
            _advance(scene, tile, agent, work)
            if not scene.posing:
                continue
            seen = (
                visible(scene, agent) & (ALL >> max(row + WIDTH - scene.count, 0)) if len(scene.pose) else 0
            )
            store_flags(scene.posed, row, mask_of(seen))
            planted = agent.action.aloft < 0.5 if some(agent.action.busy > 0) else mask_of(ALL)
            for k in range(len(scene.rig.legs)):
                store_flags(scene.contacts, k * capacity + row, planted & (agent.feet[k].swing >= 1))

            if 4 * count_bits(seen) >= 3 * WIDTH:
                for k in range(WIDTH):
                    work.starts[k] = (row + k) * scene.pose_width if seen >> k & 1 else nowhere
                _pose(scene, agent, work)
                continue
            while seen:  # a few agents: gather them into full tiles
                k, seen = lowest(seen), seen & (seen - 1)
                for at in range(0, scene.tile_size, WIDTH):
                    work.queue_floats[at + queued] = scene.state[tile * scene.tile_size + at + k]
                work.queue_starts[queued], queued = (row + k) * scene.pose_width, queued + 1
                if queued == WIDTH:
                    _pose_queue(scene, work, queued, nowhere)
                    queued = 0
    if queued:
        _pose_queue(scene, work, queued, nowhere)
    finish_streams()
