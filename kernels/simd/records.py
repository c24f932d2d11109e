"""Annotated classes as memory layouts, so that kernels read `agent.facing` from one pointer.

A `Block` holds lane values for one tile of agents; its nested blocks lie inside it. A `Record` holds
scalars and points at arrays, blocks and other records; Python fills it and kernels read it.
"""

import operator
import struct
from collections.abc import Iterator, Sequence
from typing import Annotated, Any, ClassVar, NamedTuple, get_args, get_origin, get_type_hints

import numpy as np
from llvmlite import ir
from numba import from_dtype, types
from numba.core import cgutils
from numba.core.imputils import lower_getattr_generic, lower_setattr_generic
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate, infer_getattr, infer_global
from numba.extending import intrinsic, lower_builtin, models, register_model
from numpy.typing import NDArray

from .bridge import RegisterType, machine_type
from .memory import aligned, check_index
from .values import WIDTH, Bundle, Lanes, builder, emitting

Floats = Annotated[NDArray[np.float32], np.float32]
Integers = Annotated[NDArray[np.int64], np.int64]
Indices = Annotated[NDArray[np.int32], np.int32]
Flags = Annotated[NDArray[np.uint8], np.uint8]

VECTOR_BYTES = 4 * WIDTH
_BYTE_POINTER, _I64 = ir.IntType(8).as_pointer(), ir.IntType(64)


class PointerType(types.Type):
    """The numba type of a block or a record."""

    def __init__(self, layout: type["Layout"]) -> None:
        self.layout = layout
        super().__init__(f"{layout.__module__}.{layout.__name__}")  # numba tells types apart by name


class RowType(types.Type):
    """The numba type of a sequence of blocks or records: it has a length and can be indexed."""

    def __init__(self, layout: type["Layout"]) -> None:
        self.layout = layout
        super().__init__(f"{layout.__module__}.{layout.__name__}[]")


class Field(NamedTuple):
    offset: int  # bytes
    kind: Any  # its numba type
    repeats: int  # the length of a sequence that lies inside a block


class Layout:
    FIELDS: ClassVar[dict[str, Field]]
    SIZE: ClassVar[int]  # bytes

    def __init_subclass__(cls) -> None:
        cls.FIELDS, cls.SIZE = {}, 0
        for name, hint in get_type_hints(cls, include_extras=True).items():
            if get_origin(hint) is not ClassVar:
                kind, size, repeats = _measure(hint, inside=issubclass(cls, Block))
                cls.FIELDS[name] = Field(cls.SIZE, kind, repeats)
                cls.SIZE += size


def _measure(hint: Any, *, inside: bool) -> tuple[Any, int, int]:
    if get_origin(hint) is Annotated:
        base, note = get_args(hint)
        if get_origin(base) is not Sequence:
            return types.Array(from_dtype(np.dtype(note)), 1, "C"), 16, 0
        return RowType(get_args(base)[0]), get_args(base)[0].SIZE * note, note
    if get_origin(hint) is Sequence:
        return RowType(get_args(hint)[0]), 16, 0
    if issubclass(hint, Layout):
        return PointerType(hint), hint.SIZE if inside else 8, 0
    if issubclass(hint, Lanes | Bundle):
        return RegisterType(hint), VECTOR_BYTES * len(getattr(hint, "COMPONENTS", "x")), 0
    return {float: types.float32, int: types.int64}[hint], 8, 0


class Block(Layout):
    @classmethod
    def columns(cls, prefix: str = "", start: int = 0) -> Iterator[tuple[str, int, int]]:
        """The dotted name, first vector and number of vectors of each field."""
        for name, (offset, kind, repeats) in cls.FIELDS.items():
            at = start + offset // VECTOR_BYTES
            if isinstance(kind, RegisterType):
                yield prefix + name, at, len(getattr(kind.kind, "COMPONENTS", "x"))
            elif isinstance(kind, PointerType):
                yield from kind.layout.columns(f"{prefix}{name}.", at)  # type: ignore[attr-defined]
            for k in range(repeats):
                yield from kind.layout.columns(
                    f"{prefix}{name}.{k}.", at + k * kind.layout.SIZE // VECTOR_BYTES
                )


class Record(Layout):
    """Set every field by keyword. A field that points at blocks takes a float32 array of their memory."""

    def __init__(self, **values: Any) -> None:
        if values.keys() != self.FIELDS.keys():
            raise TypeError(f"{type(self).__name__} differs in {sorted(values.keys() ^ self.FIELDS.keys())}")
        memory = aligned(self.SIZE, np.uint8)
        self.__dict__.update(_memory=memory, _address=memory.ctypes.data, _owned={})
        self.update(**values)

    def values(self, kind: "type[Record] | None" = None) -> dict[str, Any]:
        """Its fields, or those of a `kind` that it extends, to make another record from."""
        return {name: self.__dict__[name] for name in (kind or self).FIELDS}

    def update(self, **values: Any) -> None:
        for name, value in values.items():
            setattr(self, name, value)

    def __setattr__(self, name: str, value: Any) -> None:
        offset, kind, _ = self.FIELDS[name]
        memory = self.__dict__["_memory"]
        if kind is types.float32 or kind is types.int64:
            struct.pack_into("f" if kind is types.float32 else "q", memory, offset, value)
        elif isinstance(kind, PointerType):
            struct.pack_into("Q", memory, offset, address_of(value))
        elif isinstance(kind, types.Array):
            value = np.ascontiguousarray(value, kind.dtype.name).reshape(-1)
            struct.pack_into("Qq", memory, offset, address_of(value), value.size)
        else:
            packed = value
            if issubclass(kind.layout, Record):  # copied: later changes to the items are not seen
                packed = np.frombuffer(b"".join(bytes(item.__dict__["_memory"]) for item in value), np.uint8)
            self.__dict__["_owned"][name] = packed
            struct.pack_into("Qq", memory, offset, address_of(packed), packed.nbytes // kind.layout.SIZE)
        self.__dict__[name] = value


def address_of(value: Record | NDArray[Any]) -> int:
    return value.__dict__["_address"] if isinstance(value, Record) else value.ctypes.data


@register_model(PointerType)
class _PointerModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _BYTE_POINTER)


@register_model(RowType)
class _RowModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, ir.LiteralStructType([_BYTE_POINTER, _I64]))


@infer_getattr
class _Fields(AttributeTemplate):
    key = PointerType

    def generic_resolve(self, owner: PointerType, name: str) -> Any:
        return owner.layout.FIELDS[name].kind


def _place(pointer: Any, offset: int, kind: Any) -> Any:
    return builder().bitcast(builder().gep(pointer, [_I64(offset)]), kind.as_pointer())


def _array(context: Any, kind: Any, data: Any, size: Any) -> Any:
    array = context.make_array(kind)(context, builder())
    item = _I64(kind.dtype.bitwidth // 8)
    data = builder().bitcast(data, array.data.type)
    context.populate_array(array, data=data, shape=[size], strides=[item], itemsize=item, meminfo=None)
    return array._getvalue()


@lower_getattr_generic(PointerType)
def _read(context: Any, into: Any, owner: PointerType, pointer: Any, name: str) -> Any:
    offset, kind, repeats = owner.layout.FIELDS[name]
    with emitting(into):
        if issubclass(owner.layout, Block) and not isinstance(kind, RegisterType):
            inner = into.gep(pointer, [_I64(offset)])
            return cgutils.make_anonymous_struct(into, [inner, _I64(repeats)]) if repeats else inner
        if isinstance(kind, types.Array):
            data, size = _place(pointer, offset, _BYTE_POINTER), _place(pointer, offset + 8, _I64)
            return _array(context, kind, into.load(data), into.load(size))
        return into.load(_place(pointer, offset, context.get_value_type(kind)), align=4)


@lower_setattr_generic(PointerType)
def _write(context: Any, into: Any, signature: Any, args: Any, name: str) -> None:
    offset, kind, _ = signature.args[0].layout.FIELDS[name]
    stored = machine_type(kind.kind) if isinstance(kind, RegisterType) else context.get_value_type(kind)
    with emitting(into):
        value = context.cast(into, args[1], signature.args[1], kind)
        into.store(value, _place(args[0], offset, stored), align=4)


@infer_global(operator.getitem)
class _Item(AbstractTemplate):
    def generic(self, args: Any, _: Any) -> Any:
        return PointerType(args[0].layout)(args[0], types.intp) if isinstance(args[0], RowType) else None


@infer_global(len)
class _Length(AbstractTemplate):
    def generic(self, args: Any, _: Any) -> Any:
        return types.intp(*args) if isinstance(args[0], RowType) else None


@lower_builtin(operator.getitem, RowType, types.intp)
def _item(context: Any, into: Any, signature: Any, args: Any) -> Any:
    with emitting(into):
        check_index(context, args[1], into.extract_value(args[0], 1))
    return into.gep(into.extract_value(args[0], 0), [into.mul(args[1], _I64(signature.args[0].layout.SIZE))])


@lower_builtin(len, RowType)
def _length(context: Any, into: Any, signature: Any, args: Any) -> Any:
    return into.extract_value(args[0], 1)


def _floats_of(_: Any, blocks: Any) -> Any:
    """The memory of a block, or of a sequence of them, as a float32 array."""
    kind = types.Array(types.float32, 1, "C")

    def generate(context: Any, into: Any, signature: Any, args: Any) -> Any:
        data, size = args[0], _I64(blocks.layout.SIZE // 4)
        if isinstance(blocks, RowType):
            data, size = into.extract_value(data, 0), into.mul(size, into.extract_value(data, 1))
        with emitting(into):
            return _array(context, kind, data, size)

    return kind(blocks), generate


floats_of = intrinsic(_floats_of)


def _shifted(_: Any, block: Any, floats: Any) -> Any:
    """The block that lies so many floats further on."""

    def generate(context: Any, into: Any, signature: Any, args: Any) -> Any:
        return into.gep(args[0], [into.mul(args[1], _I64(4))])

    return block(block, types.intp), generate


shifted = intrinsic(_shifted)
