"""Who is posed, and in how much detail."""

import numpy as np

from .tools import Z, col, norm, unit

UNSEEN, SPARSE, REDUCED, FULL = range(4)


def _pixels(w, a, camera):
    height = a.size * w.height
    reach = norm(w.skeleton.rest - Z * w.height / 2).max()
    way, radius = a.position + Z * col(height / 2) - camera.eye, a.size * max(0.85 * w.height, 1.3 * reach)
    forward = unit(np.subtract(camera.at, camera.eye))
    right, focal = unit(np.cross(forward, Z)), camera.size[1] / 2 / np.tan(np.radians(camera.fov_deg) / 2)
    inside = True
    for across, side in zip((right, np.cross(right, forward)), camera.size, strict=True):
        half = np.arctan(side / 2 / focal)
        inside &= abs(way @ across) * np.cos(half) - way @ forward * np.sin(half) < radius
    return inside * height * focal / norm(way)


def visibility(w, a, cameras, detail, level, fade, dt, beat):
    """The next level and fade, and who is posed in full, who without IK, and whose last pose is carried."""
    pixels, appears = np.max([_pixels(w, a, camera) for camera in cameras], axis=0), level == UNSEEN
    new = np.full(len(a), UNSEEN)
    for step, least in enumerate((detail.sparse, detail.reduced, detail.full), SPARSE):
        new[pixels > least * np.where(~appears & (level < step), 1.15, 1)] = step
    new[a.pinned > 0] = FULL
    fade = np.where(appears, new < FULL, np.clip(fade + np.where(new == FULL, -dt, dt) / 0.3, 0, 1))
    full = (new == FULL) | ((new > UNSEEN) & (fade < 1))
    due = (256 * a.posture % 1 * detail.interval).astype(int) == beat % detail.interval
    carried = ~full & (new == SPARSE) & ~due & ~appears
    return new, fade, full, (new > UNSEEN) & ~full & ~carried, carried
