"""Moving lanes to and from arrays, and between lanes and scalars. NUMBA_BOUNDSCHECK covers all of it."""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from .bridge import RegisterType
from .values import BITS, FLOATS, INTEGERS, WIDTH, Lanes, Mask, broadcast, builder, call, emitting

Array = NDArray[np.float32]
ALIGNMENT = 64
LINE = ALIGNMENT // 4  # floats

_LANES, _MASK, _INDEX = RegisterType(Lanes), RegisterType(Mask), types.intp
_I32, _I64 = ir.IntType(32), ir.IntType(64)


def aligned(count: int, dtype: Any = np.float32) -> NDArray[Any]:
    """Zeros that start on a cache line."""
    size = count * np.dtype(dtype).itemsize
    raw = np.zeros(size + ALIGNMENT, np.uint8)
    start = -raw.ctypes.data % ALIGNMENT
    return raw[start : start + size].view(dtype)


def padded(count: int) -> int:
    """Rounded up to whole vectors."""
    return -(-count // WIDTH) * WIDTH


def check_index(context: Any, index: Any, size: Any) -> None:
    if config.BOUNDSCHECK:
        with cgutils.if_unlikely(builder(), builder().icmp_unsigned(">=", index, size)):
            context.call_conv.return_user_exc(builder(), IndexError, ("a kernel left its array",))


class _Span:
    """A numba array, while compiling."""

    def __init__(self, context: Any, kind: Any, value: Any) -> None:
        self.context, self.array = context, context.make_array(kind)(context, builder(), value)

    def at(self, index: Any, count: int = 1) -> Any:
        for end in {0, count - 1}:
            check_index(self.context, builder().add(index, _I64(end)), self.array.nitems)
        return builder().gep(self.array.data, [index])

    def vector(self, index: Any) -> Any:
        return builder().bitcast(self.at(index, WIDTH), FLOATS.as_pointer())


def _operation(result: Any, *parameters: Any) -> Callable[[Callable[..., Any]], Any]:
    """An intrinsic with a fixed signature. A parameter of None takes any array."""

    def decorate(emit: Callable[..., Any]) -> Any:
        def generate(context: Any, into: Any, signature: Any, args: Any) -> Any:
            with emitting(into):
                values = [
                    _Span(context, kind, value) if isinstance(kind, types.Array) else value
                    for kind, value in zip(signature.args, args, strict=True)
                ]
                return emit(*values)

        def typer(given: tuple[Any, ...]) -> Any:
            kinds = [
                kind if wanted is None else wanted for wanted, kind in zip(parameters, given, strict=True)
            ]
            return result(*kinds), generate

        shapes: list[Callable[..., Any]] = [  # numba reads the number of parameters from the function
            lambda _: typer(()),
            lambda _, a: typer((a,)),
            lambda _, a, b: typer((a, b)),
            lambda _, a, b, c: typer((a, b, c)),
            lambda _, a, b, c, d: typer((a, b, c, d)),
            lambda _, a, b, c, d, e: typer((a, b, c, d, e)),
        ]
        shape = shapes[len(parameters)]
        shape.__name__ = emit.__name__
        return intrinsic(shape)

    return decorate


@_operation(_LANES, None, _INDEX)
def load(array: _Span, index: Any) -> Any:
    return builder().load(array.vector(index), align=4)


@_operation(types.none, None, _INDEX, _LANES)
def store(array: _Span, index: Any, value: Any) -> None:
    builder().store(value, array.vector(index), align=4)


@_operation(types.none, None, _INDEX, _MASK)
def store_flags(array: _Span, index: Any, mask: Any) -> None:
    """One byte per lane."""
    flags = builder().zext(mask, ir.VectorType(ir.IntType(8), WIDTH))
    builder().store(flags, builder().bitcast(array.at(index, WIDTH), flags.type.as_pointer()), align=1)


def _index(row: Any, stride: Any, column: Any) -> Any:
    emit = builder()
    first = emit.mul(emit.fptosi(row, INTEGERS), broadcast(emit.trunc(stride, _I32)))
    return emit.add(first, emit.fptosi(column, INTEGERS))


def _indices(row: Any, stride: Any, column: Any) -> list[Any]:
    emit, index = builder(), _index(row, stride, column)
    return [emit.zext(emit.extract_element(index, _I32(k)), _I64) for k in range(WIDTH)]


@_operation(types.none, None, _INDEX, _LANES, _INDEX, _LANES)
def store_indices(array_out: _Span, at: Any, row: Any, stride: Any, column: Any) -> None:
    """`row * stride + column`, as 32-bit integers."""
    place = builder().bitcast(array_out.at(at, WIDTH), INTEGERS.as_pointer())
    builder().store(_index(row, stride, column), place, align=4)


def _pairs(array: _Span, indices: list[Any]) -> list[Any]:
    """By plain loads: they are no slower than a hardware gather, and every CPU has them."""
    emit, pairs = builder(), ir.VectorType(_I64, WIDTH)(ir.Undefined)
    for k, index in enumerate(indices):
        pair = emit.load(emit.bitcast(array.at(index, 2), _I64.as_pointer()), align=4)
        pairs = emit.insert_element(pairs, pair, _I32(k))
    both = emit.bitcast(pairs, ir.VectorType(ir.FloatType(), 2 * WIDTH))
    return [emit.shuffle_vector(both, both, INTEGERS(list(range(k, 2 * WIDTH, 2)))) for k in (0, 1)]


@_operation(types.UniTuple(_LANES, 2), None, _LANES, _INDEX, _LANES)
def gather_pair(array: _Span, row: Any, stride: Any, column: Any) -> Any:
    """`array[row * stride + column]` and the number after it, for each lane."""
    return cgutils.pack_array(builder(), _pairs(array, _indices(row, stride, column)))


@_operation(types.UniTuple(_LANES, 4), None, _LANES, _INDEX, _LANES, _INDEX)
def gather_pairs(array: _Span, row: Any, stride: Any, column: Any, gap: Any) -> Any:
    """That pair, and the one that lies `gap` further on."""
    near = _indices(row, stride, column)
    far = [builder().add(index, gap) for index in near]
    return cgutils.pack_array(builder(), _pairs(array, near) + _pairs(array, far))


def _transposed(rows: list[Any]) -> list[Any]:
    """Swaps blocks of 1, 2, 4 ... across the diagonal. Even AVX2 has cheap shuffles for that."""
    for size in (1 << k for k in range(WIDTH.bit_length() - 1)):
        low = [k - size + WIDTH if k & size else k for k in range(WIDTH)]
        picks = INTEGERS(low), INTEGERS([k + size for k in low])
        rows = [
            builder().shuffle_vector(rows[k & ~size], rows[k | size], picks[bool(k & size)])
            for k in range(WIDTH)
        ]
    return rows


@_operation(types.none, None, _INDEX, _INDEX, None)
def rows_to_lanes(rows: _Span, stride: Any, column: Any, tile_out: _Span) -> None:
    """WIDTH columns of WIDTH rows become vectors `column` onwards of the tile."""
    emit = builder()
    loaded = [
        emit.load(rows.vector(emit.add(column, emit.mul(stride, _I64(k)))), align=4) for k in range(WIDTH)
    ]
    for k, vector in enumerate(_transposed(loaded)):
        emit.store(vector, tile_out.vector(emit.mul(emit.add(column, _I64(k)), _I64(WIDTH))), align=4)


@_operation(types.none, None, _INDEX, None, None)
def lanes_to_rows(tile: _Span, column: Any, starts: _Span, rows_out: _Span) -> None:
    """Vectors `column` onwards of the tile become LINE columns of the rows that begin at `starts`.

    The rows must be aligned. Whole lines go past the caches, which is four times as fast for a large crowd.
    """
    emit = builder()
    vectors = [
        emit.load(tile.vector(emit.mul(emit.add(column, _I64(k)), _I64(WIDTH))), align=4) for k in range(LINE)
    ]
    parts = {first: _transposed(vectors[first : first + WIDTH]) for first in range(0, LINE, WIDTH)}
    for k in range(WIDTH):
        start = emit.add(emit.load(starts.at(_I64(k))), column)
        for first, part in parts.items():
            written = emit.store(part[k], rows_out.vector(emit.add(start, _I64(first))), align=4 * WIDTH)
            written.set_metadata("nontemporal", emit.module.add_metadata([_I32(1)]))


@_operation(types.none)
def finish_streams() -> None:
    """Make what `lanes_to_rows` wrote visible to other threads."""
    builder().fence("seq_cst")


@_operation(types.none, None, _INDEX)
def prefetch(array: _Span, index: Any) -> None:
    """A hint, which may point beyond the array."""
    place = builder().bitcast(builder().gep(array.array.data, [index]), ir.IntType(8).as_pointer())
    call("llvm.prefetch.p0", ir.VoidType(), place, _I32(0), _I32(3), _I32(1))


@_operation(_INDEX, _MASK)
def bits(mask: Any) -> Any:
    """The mask as a number, lane 0 lowest."""
    return builder().zext(builder().bitcast(mask, ir.IntType(WIDTH)), _I64)


@_operation(types.boolean, _MASK)
def some(mask: Any) -> Any:
    return builder().icmp_unsigned("!=", builder().bitcast(mask, ir.IntType(WIDTH)), ir.IntType(WIDTH)(0))


@_operation(_MASK, _INDEX)
def mask_of(number: Any) -> Any:
    return builder().bitcast(builder().trunc(number, ir.IntType(WIDTH)), BITS)


@_operation(_INDEX, _INDEX)
def lowest(number: Any) -> Any:
    """The place of the lowest set bit. `number &= number - 1` moves on to the next."""
    return call("llvm.cttz.i64", _I64, number, ir.IntType(1)(0))


@_operation(_INDEX, _INDEX)
def count_bits(number: Any) -> Any:
    return call("llvm.ctpop.i64", _I64, number)


@_operation(types.float32, _LANES, _INDEX)
def lane(vector: Any, index: Any) -> Any:
    return builder().extract_element(vector, index)


@_operation(_LANES, _LANES, _INDEX, types.float32)
def with_lane(vector: Any, index: Any, value: Any) -> Any:
    here = builder().icmp_signed("==", INTEGERS(list(range(WIDTH))), broadcast(builder().trunc(index, _I32)))
    return builder().select(here, broadcast(value), vector)


@_operation(_INDEX, None, _INDEX)
def claim(counter_inout: _Span, count: Any) -> Any:
    """Add to a counter that threads share, and return what it held."""
    return builder().atomic_rmw("add", counter_inout.at(_I64(0)), count, "monotonic")


@_operation(_INDEX)
def cycles() -> Any:
    """The processor's clock, in its own units."""
    return call("llvm.readcyclecounter", _I64)
