"""The character, graph and tuning as they were written, and a ground that tries every triangle."""

from types import SimpleNamespace

import numpy as np
from scipy.interpolate import RegularGridInterpolator

from .tools import AIR, GROUND, SEAT, SWIM, col, dot, unit, xy

MOVEMENTS = ("ground", "air", "root", "swim", "mantle", "hang", "ragdoll", "seat")
STEEPEST = np.cos(np.radians(62))  # the upward part of a floor's normal, at least
TRACKS = {"root_forward": 0, "root_up": 0, "hand_ik": 0, "warp_start": 1, "warp_end": 0}


def first_clip(motion):
    return motion.rings[0][0] if hasattr(motion, "rings") else motion


def played(clip, time):
    return time / clip.duration % 1 if clip.loops else np.clip(time / clip.duration, 0, 1)


class Ground:
    """A `field` (heights, spacing, corner), or `triangles` (n, 3, 3) over a floor at 0."""

    def __init__(self, *, field=None, triangles=(), waters=()):
        self.field, self.waters, triangles = field, waters, np.reshape(triangles, (-1, 3, 3))
        normals = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
        level = abs(unit(normals)[:, 2]) >= STEEPEST
        self.floors = list(zip(triangles[level], normals[level], strict=True))
        self.walls, self.rough = triangles[~level & normals.any(axis=1)], len(triangles) > 0
        if field:
            heights, spacing, corner = field
            self.axes = [corner[k] + spacing * np.arange(heights.shape[1 - k]) for k in (0, 1)]
            self.bilinear = RegularGridInterpolator(self.axes, heights.T)
            bend = max(abs(np.diff(heights, 2, axis)).max() for axis in (0, 1))
            self.rough = bend * min(1, 0.25 / spacing) > 0.04

    def _height(self, at):
        (left, *_, right), (near, *_, far) = self.axes
        return self.bilinear((np.clip(at.real, left, right), np.clip(at.imag, near, far)))

    def _crossings(self, at):
        """For each floor: the points that it covers, its heights there, and its slope."""
        x, y = at.real.copy(), at.imag.copy()
        for corners, normal in self.floors:
            (left, near, _), (right, far, _) = corners.min(0) - 1e-3, corners.max(0) + 1e-3
            rows = np.flatnonzero((x > left) & (x < right) & (y > near) & (y < far))
            if len(rows):
                spokes, slope = xy(corners) - col(at[rows]), -xy(normal) / normal[2]
                shares = (spokes.conj() * spokes[:, [1, 2, 0]]).imag / normal[2]
                rows = rows[(shares > -1e-5).all(axis=1)]
                yield rows, corners[0, 2] + dot(at[rows] - xy(corners[0]), slope), slope

    def below(self, at, top):
        """Height and slope of the highest surface under `top`."""
        if self.field:
            rises = [(self._height(at + h) - self._height(at - h)) / 2e-8 for h in (1e-8, 1e-8j)]
            return self._height(at), rises[0] + 1j * rises[1]
        shape, (at, top) = np.broadcast(at, top).shape, map(np.ravel, np.broadcast_arrays(at, top))
        height, slopes = np.full(len(at), -np.inf), np.zeros(len(at), complex)
        for rows, z, slope in self._crossings(at):
            better = (z <= top[rows]) & (z > height[rows])
            height[rows[better]], slopes[rows[better]] = z[better], slope
        return np.maximum(height, 0).reshape(shape), slopes.reshape(shape)

    def above(self, at, bottom):
        height = np.full(len(at), 1e9)
        for rows, z, _ in self._crossings(at):
            height[rows] = np.minimum(height[rows], np.where(z > bottom[rows], z, 1e9))
        return height

    def water(self, point):
        """How far the surface is above each point; -100 where there is none."""
        depth = np.full(len(point), -100.0)
        for low, high in self.waters:
            inside = (point >= low - (0, 0, 0.5)).all(axis=1) & (point[:, :2] <= high[:2]).all(axis=1)
            depth = np.where(inside, np.maximum(depth, high[2] - point[:, 2]), depth)
        return depth

    def from_wall(self, at, low, high):
        """The way from the nearest wall, each cut as low as it reaches between two heights."""
        z, flat, gaps = self.walls[..., 2], xy(self.walls), np.full((len(at), len(self.walls)), 1e3 + 0j)
        near = abs(col(at) - flat.mean(1)) < 1 + abs(flat - col(flat.mean(1))).max(1)
        rows, walls = np.nonzero(near & (z.max(1) > col(low)) & (z.min(1) < col(high)))
        order = np.argsort(z[walls], axis=1)
        (z0, z1, z2), (p0, p1, p2) = (np.take_along_axis(v[walls], order, 1).T for v in (z, flat))
        level = np.maximum(low[rows], z0 + 1e-4 * (z2 - z0))
        start = p0 + (p2 - p0) * (level - z0) / (z2 - z0)
        other, height = np.where(level < z1, p0, p2), np.where(level < z1, z0, z2)
        along = p1 + (other - p1) * (level - z1) / (height - z1) - start
        share = np.clip(dot(at[rows] - start, along) / (abs(along) ** 2 + 1e-12), 0, 1)
        gaps[rows, walls] = at[rows] - start - along * share
        return gaps[np.arange(len(at)), np.where(abs(gaps) > 1e-6, abs(gaps), np.inf).argmin(axis=1)]

    def slide(self, start, move, low, high, radius, wanted):
        """What is left of a capsule's move: it goes half a radius at a time, and walls push it out."""
        if not len(self.walls):
            return move
        radius = np.minimum(radius, 0.7)
        at, parts, pushed = xy(start), (abs(move) / (radius / 2)).astype(int) + 1, np.zeros_like(move)
        for part in range(-1, parts[wanted].max(initial=0)):
            rows = np.flatnonzero(wanted & (part < parts))
            at[rows] += (move / parts)[rows] * (part >= 0)
            for _ in range(4):
                gap = self.from_wall(at[rows], (start[:, 2] + low)[rows], (start[:, 2] + high)[rows])
                push, touching = unit(gap) * radius[rows] - gap, abs(gap) < radius[rows] - 1e-5
                if not len(rows := rows[touching]):
                    break
                at[rows] += push[touching]
                pushed[rows] += push[touching]
        return move + pushed


def _mode(leaf):
    given = {name: node.value for name, node in leaf.settings.items()}
    kind = MOVEMENTS.index(given.get("movement", "ground"))
    defaults = {
        "planted": kind == GROUND, "steering": kind in (GROUND, AIR, SWIM), "align": False, "grabs": False,
        "upper_body": kind in (GROUND, AIR, SEAT), "capsule": 1.0, "launch": 0.0, "model": "stand",
    }  # fmt: skip
    return {name: given.get(name, default) for name, default in defaults.items()} | {"movement": kind}


class World:
    """`doll` is the engine's own table of a ragdoll's points and limits, which has no other source."""

    def __init__(self, character, graph, tuning, doll, **ground):
        self.graph, self.tuning, self.doll, self.ground = graph, tuning, doll, Ground(**ground)
        self.skeleton, self.roles = character.skeleton, character.skeleton.roles
        self.height, self.stature, (self.heel, self.tip) = (
            self.skeleton.height,
            character.stature,
            character.sole,
        )
        self.__dict__.update(tuning.settings)
        self.tilt = np.tan(tuning.settings["tilt"])
        self.legs = [self._leg("left", 1, 0.0), self._leg("right", -1, 0.5)]
        self.modes = [_mode(leaf) for leaf in graph.states]

        # The motions that slots name by number, and the number that each state plays.
        names = [leaf.settings["motion"].value for leaf in graph.states]
        distinct, overlays = list(dict.fromkeys(names)), [leaf.settings for leaf in graph.overlay_states[1:]]
        self.body = SimpleNamespace(
            states=graph.states,
            motions=[character.motions[name] for name in distinct],
            plays=np.array([distinct.index(name) for name in names]),
        )
        self.upper = SimpleNamespace(
            states=graph.overlay_states,
            motions=[
                character.motions[each["motion"].value] if "motion" in each else None for each in overlays
            ],
            layers=[each["layers"].value if "layers" in each else {} for each in overlays],
            plays=np.array([0, *range(len(overlays))]),
        )
        for layer in (self.body, self.upper):
            clips = [first_clip(layer.motions[number]) for number in layer.plays]
            layer.duration = np.array([clip.duration if clip else 1.0 for clip in clips])
            layer.loops = np.array([clip.loops if clip else True for clip in clips])

    def _leg(self, name, side, phase):
        joints = {part: self.roles[f"{name}_{part}"] for part in ("hip", "knee", "ankle", "toe")}
        hip, knee, ankle, ball = self.skeleton.rest[list(joints.values())]
        bones = {"thigh": knee - hip, "shin": ankle - knee, "lever": ankle - ball, "ball": ball}
        return SimpleNamespace(**joints, **bones, side=side, phase=phase)

    def curve(self, name, x):
        return np.interp(x, *self.tuning.curves[f"{name}_curve"])

    def gait(self, a, velocity):
        return self.curve("gait", abs(velocity) / np.sqrt(a.size * self.stature))

    def mode(self, a):
        state = a.body.state.astype(int)
        mode = SimpleNamespace(
            **{key: np.array([m[key] for m in self.modes])[state] for key in self.modes[0]}
        )
        mode.climbing = np.isin(mode.movement, (MOVEMENTS.index("mantle"), MOVEMENTS.index("hang")))
        mode.busy = (mode.movement != GROUND) | ~mode.planted | mode.align | (a.action.busy > 0)
        return mode

    def track(self, a, name, time):
        """A curve of the clip that each agent's state plays; "speed" is the rate of "root_forward"."""
        found, time, numbers = (
            np.zeros(len(a)),
            np.broadcast_to(time, len(a)),
            self.body.plays[a.body.state.astype(int)],
        )
        for number in np.unique(numbers):
            clip, curve = first_clip(self.body.motions[number]), "root_forward" if name == "speed" else name
            at = np.linspace(0, 1, len(clip.pelvis))
            values = np.broadcast_to(clip.curves.get(curve, TRACKS[curve]), at.shape)
            values = np.gradient(values, at[1] * clip.duration) if name == "speed" else values
            found[numbers == number] = np.interp(played(clip, time[numbers == number]), at, values)
        return found
