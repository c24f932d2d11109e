"""Moves the root: toward the wanted velocity, or to the position that the host gave."""

from .compiling import inline
from .ground import probe
from .scene import Scene, Work
from .simd import (
    Flat,
    Lanes,
    Mask,
    approach,
    bits,
    dot,
    ease,
    heading,
    mix,
    unit,
    formula,
    has_bit,
    lane,
    length,
    limit,
    lowest,
    maximum,
    minimum,
    raised,
    select,
    splat,
    sqrt,
)
from .state import FOLLOWED, FORESEEN, VELOCITY, Agent
from .tables import value_at
from .walls import slide

STILL = 0.01  # m/s
AVERTED = 0.3  # of the acceleration is left to a body that has yet to turn round
TRAVEL_LAG = 0.08  # s
INTENT_LAG = 0.1  # s


@formula
def chase(velocity: Flat, wanted: Flat, acceleration: Lanes, time: Lanes | float) -> tuple[Flat, Flat]:
    """The way made and the velocity reached by accelerating evenly toward `wanted`. Exact for any time."""
    gap = wanted - velocity
    needed = length(gap) / acceleration
    spent = minimum(needed, time)
    left = gap * (1 - spent / maximum(needed, 1e-9))
    return wanted * time - (gap + left) * (0.5 * spent), wanted - left


@formula
def natural(speed: Lanes, size: Lanes | float) -> Lanes:
    """The speed at which a body of size 1 moves alike: that of the same Froude number."""
    return speed / sqrt(splat(size))


@inline
def _limits(scene: Scene, agent: Agent, gait: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """Top speed, acceleration and braking, from the movement model of each agent's state."""
    top, acceleration, braking = splat(0.0), splat(1.0), splat(1.0)
    todo = bits(agent.size > 0)
    while todo:
        state = lane(agent.body.state, lowest(todo))
        here, model = agent.body.state == state, scene.tuning.models[scene.body.states[int(state)].model]
        todo &= ~bits(here)
        top = select(
            here, select(agent.gait == 1, model.walk, select(agent.gait == 2, model.run, model.sprint)), top
        )
        acceleration = select(here, value_at(model.acceleration, gait), acceleration)
        braking = select(here, value_at(model.braking, gait), braking)
    return top, acceleration, braking


@inline
def _keep_off_walls(scene: Scene, agent: Agent, move: Flat, steered: Mask) -> Flat:
    tuning, size = scene.tuning, agent.size * scene.rig.stature
    return slide(
        scene.ground, agent.position, move, size * tuning.step_height, agent.size * scene.rig.height,
        size * tuning.radius, steered,
    )  # fmt: skip


def movement(scene: Scene, agent: Agent, work: Work) -> None:
    dt, tuning, size = work.dt, scene.tuning, agent.size * scene.rig.stature
    followed, velocity = has_bit(agent.control, FOLLOWED), agent.velocity.xy
    midway = velocity + (velocity - agent.travel) * (0.5 * dt / TRAVEL_LAG)  # so that dt hardly matters
    top, acceleration, braking = _limits(scene, agent, value_at(tuning.gait, natural(length(midway), size)))

    wanted = select(followed, agent.wanted, limit(agent.wanted, top))
    stopping = dot(wanted, wanted) < STILL**2
    braking *= select(stopping, value_at(tuning.stop, agent.released + 0.5 * dt), 1.0)
    agent.released = select(stopping, minimum(agent.released + dt, 60.0), 0.0)
    aligned = dot(unit(wanted), heading(agent.facing + agent.turn_rate * (0.5 * dt)))
    acceleration *= select(agent.rotation == VELOCITY, mix(AVERTED, 1.0, ease(aligned, -0.4, 0.8)), 1.0)
    rate = mix(acceleration, braking, ease(dot(unit(wanted - velocity), midway), 0.0, -0.3))
    rate = select(stopping, braking, rate)
    move, velocity = chase(velocity, wanted, rate, dt)
    intent = wanted

    if len(scene.ground.wall_items):
        free, move = move, _keep_off_walls(scene, agent, move, ~followed)
        push = move - free
        blocked = dot(push, push) > 1e-12
        velocity = select(
            blocked, velocity - push * minimum(dot(velocity, push) / dot(push, push), 0.0), velocity
        )
        intent = _keep_off_walls(scene, agent, wanted * 0.4, ~followed) * 2.5

    place = agent.position.xy + move
    if dt > 0:
        way = agent.target.xy - agent.position.xy
        velocity = select(followed, way * (1 / scene.remaining), velocity)
        place = select(followed, agent.target.xy - way * (1 - dt / scene.remaining), place)
    else:
        velocity = select(followed, agent.velocity.xy, velocity)
    top = (
        select(followed & (agent.target.z < 1e8), agent.target.z, agent.position.z)
        + size * tuning.step_height
    )
    z, slope = probe(scene.ground, raised(place, top), agent.size > 0)
    agent.position, agent.velocity = raised(place, z), raised(velocity, dot(slope, velocity))

    agent.travel = approach(agent.travel, velocity, TRAVEL_LAG, work.easing)
    intent = select(followed & ~has_bit(agent.control, FORESEEN), velocity, intent)
    agent.intent = approach(agent.intent, intent, INTENT_LAG, work.easing)
    work.stride.acceleration = rate
    work.signals.speed, work.signals.wanted_speed = length(velocity), length(intent)
    work.signals.gait = value_at(tuning.gait, natural(length(agent.travel), size))
