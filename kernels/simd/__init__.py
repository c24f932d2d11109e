"""The small language that kernels are written in: lanes, formulas on them, and memory layouts."""

from .algebra import (
    about, arc, cross, dot, inverse, length, limit, raised, rotate, turn, turn_back, unit, yaw,
)
from .bridge import formula
from .maths import (
    angle_of, approach, clamp, copysign, decay, ease, flag, floor, fraction, half_heading, has_bit, heading,
    maximum, minimum, mix, ramp, select, snap, soft_positive, splat, spring, sqrt, wrap,
)
from .memory import (
    aligned, bits, claim, count_bits, cycles, gather_pair, lane, lanes_to_rows, load, lowest, mask_of, padded,
    rows_to_lanes, some, store, store_flags, with_lane,
)
from .records import Block, Flags, Floats, Indices, Integers, Record, address_of, floats_of, shifted
from .values import WIDTH, Flat, Lanes, Mask, Quat, Vec
