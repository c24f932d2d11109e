"""Compiles a character, a graph and a tuning into the tables that kernels read."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..arrays import Floats
from ..content import quaternions
from ..content.character import LEG_PARTS, Character
from ..content.regions import CURVES
from ..graph.document import suggest
from ..graph.graph import Graph
from ..graph.guards import Test
from ..graph.machine import Leaf
from ..graph.tuning import Keys, Tuning
from ..kernels import tables as t
from ..kernels.scene import ANCHORS, Drivers, Signals
from .banks import Playable, body_bank, overlay_bank

ADULT_HIP = 0.92  # m: the height of the hips that the tuning's lengths are for
_SIGNALS = {name: at for name, at, _ in Signals.columns()}
_DRIVERS = {name: at for name, at, _ in Drivers.columns()}
_LANDINGS = {"left": 0.0, "right": 0.5, "front_left": 0.25, "front_right": 0.75}
# A skeleton that lacks one of these roles turns the next one instead, if it has that.
_STAND_INS = {"waist": "spine", "spine": "chest", "neck": "head"}


class Tables(NamedTuple):
    body: t.Layer
    upper: t.Layer
    rig: t.Rig
    tuning: t.Tuning
    motion_names: tuple[str, ...]  # of the body's motions, by number


def _curve(keys: Keys) -> t.Curve:
    spans = pairwise(zip(*keys, strict=True))
    pieces = [t.Piece(start=x, scale=1 / (end - x), rise=top - y) for (x, y), (end, top) in spans if top != y]
    return t.Curve(first=keys.outputs[0], pieces=pieces)


def _tuning(tuning: Tuning) -> t.Tuning:
    models = [
        t.Model(walk=walk, run=run, sprint=sprint, acceleration=_curve(acceleration), braking=_curve(braking))
        for (walk, run, sprint), acceleration, braking in tuning.models.values()
    ]
    curves = {name: _curve(keys) for name, keys in tuning.curves.items()}
    return t.Tuning(
        models=models,
        gait=curves["gait_curve"],
        slope=curves["slope_angle_curve"],
        lean=curves["lean_curve"],
        rotation_rate=curves["rotation_rate_curve"],
        stop=curves["stop_deceleration_curve"],
        **tuning.settings | {"tilt": np.tan(tuning.settings["tilt"])},
    )


def _term(tests: Sequence[Test], triggers: Sequence[str]) -> t.Term:
    bits = {name: 1 << k for k, name in enumerate(triggers)}
    conditions = [
        t.Condition(
            signal=_SIGNALS.get(test.variable, 0), other=_SIGNALS.get(test.other or "zero", 0),
            trigger=bits.get(test.variable, 0), low=test.low, high=test.high,
        )
        for test in tests
    ]  # fmt: skip
    used = {bits[test.variable] for test in tests if test.variable in bits and not test.low <= 0 <= test.high}
    return t.Term(conditions=conditions, triggers=sum(used))


def _state(leaf: Leaf, graph: Graph, tuning: Tuning, motion: int) -> t.State:
    transitions = [
        t.Transition(terms=[_term(tests, graph.triggers) for tests in guard], target=target, blend=blend)
        for guard, target, blend in leaf.transitions
    ]
    model = leaf.settings["model"].choice(tuning.models) if "model" in leaf.settings else "stand"
    return t.State(transitions=transitions, motion=motion, model=list(tuning.models).index(model))


def _bone(vector: Floats) -> t.Bone:
    x, y, z, w = quaternions.between(vector, np.array([0.0, 0.0, -1.0]))
    return t.Bone(length=np.linalg.norm(vector), x=x, y=y, z=z, w=w)


def _leg(character: Character, name: str) -> t.Leg:
    skeleton = character.skeleton
    joints = {part: skeleton.roles[f"{name}_{part}"] for part in LEG_PARTS}
    hip, knee, ankle, toe = skeleton.rest[list(joints.values())]
    backward = len(character.legs) > 2 and np.cross(knee - hip, ankle - knee)[1] < 0
    return t.Leg(
        **joints, joints=skeleton.below(joints["hip"])[1:], thigh=_bone(knee - hip), shin=_bone(ankle - knee),
        bend=-1 if backward else 1, side=1 if name.endswith("left") else -1,
        phase=character.landings.get(name, _LANDINGS[name]), x=toe[0], y=toe[1], z=toe[2],
        **{f"ankle_{axis}": value for axis, value in zip("xyz", ankle - toe, strict=True)},
        heel=character.sole[0], tip=character.sole[1],
    )  # fmt: skip


def _additives(character: Character, graph: Graph) -> list[t.Additive]:
    skeleton, entries = character.skeleton, []
    joints = {name: k for k, name in enumerate(skeleton.names)} | dict(skeleton.roles)
    roles = Character.human().skeleton.roles
    for driver, node, (x, y, z) in graph.additives:
        name = str(node.place[-1])
        if name not in joints and name not in roles:
            node.refuse(f"is neither a role nor a joint of {character.name}; {suggest(name, joints)}")
        while name not in joints and name in _STAND_INS:
            name = _STAND_INS[name]
        if name in joints and (x or y or z):
            entries.append(t.Additive(joint=joints[name], driver=_DRIVERS[driver], x=x, y=y, z=z))
    return sorted(entries, key=lambda entry: entry.joint)


def _rig(character: Character, graph: Graph, layered: list[int], anchored: set[str]) -> t.Rig:
    skeleton, roles = character.skeleton, character.skeleton.roles
    anchors = {roles[role]: k for k, role in enumerate(ANCHORS) if role in anchored}
    joints = [
        t.Joint(parent=int(parent), x=x, y=y, z=z, anchor=anchors.get(k, -1))
        for k, (parent, (x, y, z)) in enumerate(zip(skeleton.parents, skeleton.offsets, strict=True))
    ]
    return t.Rig(
        joints=joints,
        legs=[_leg(character, leg) for leg in character.legs],
        additives=_additives(character, graph),
        shoulders=[roles[role] for role in ("left_shoulder", "right_shoulder") if role in roles],
        layered=layered,
        height=skeleton.height,
        stature=skeleton.rest[roles["left_hip"], 2] / ADULT_HIP,
    )


def _overlay(character: Character, leaf: Leaf) -> tuple[Playable, dict[str, float]]:
    motion = character.motions[leaf.settings["motion"].choice(character.motions)]
    layers = leaf.settings["layers"].only(*CURVES).items() if "layers" in leaf.settings else ()
    return motion, {name: node.number(0, 1) for name, node in layers}


@lru_cache(maxsize=8)
def compile_tables(character: Character, graph: Graph, tuning: Tuning) -> Tables:
    played = [leaf.settings["motion"].choice(character.motions) for leaf in graph.states]
    names = tuple(dict.fromkeys(played))
    motions, bank, width = body_bank(character, [character.motions[name] for name in names])
    states = [
        _state(leaf, graph, tuning, names.index(name))
        for leaf, name in zip(graph.states, played, strict=True)
    ]
    body = t.Layer(states=states, motions=motions, bank=bank, width=width)

    overlays = [_overlay(character, leaf) for leaf in graph.overlay_states[2:]]
    motions, bank, width, layered = overlay_bank(character, overlays, character.motions[names[0]])
    states = [_state(leaf, graph, tuning, max(k - 1, 0)) for k, leaf in enumerate(graph.overlay_states)]
    upper = t.Layer(states=states, motions=motions, bank=bank, width=width)
    anchored = {role for k, role in enumerate(ANCHORS) if bank[:, 4 * k : 4 * k + 4].any()}
    return Tables(body, upper, _rig(character, graph, layered, anchored), _tuning(tuning), names)
