"""Teaches numba the lane values, and turns straight-line Python on them into inline instructions.

A `@formula` is run once per use while its caller compiles, so it costs no numba compilation of its own.
It may loop over Python constants, and never branches on data.
"""

import operator
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

from llvmlite import ir
from numba import types
from numba.core.imputils import lower_cast, lower_getattr_generic
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate, infer_getattr, infer_global
from numba.extending import lower_builtin, models, register_model

from .values import BITS, FLOATS, Bundle, Flat, Lanes, Mask, Quat, Vec, broadcast, builder, emitting

Function = TypeVar("Function", bound=Callable[..., Any])


class RegisterType(types.Type):
    """The numba type of `Lanes`, `Mask` or a bundle."""

    def __init__(self, kind: type) -> None:
        self.kind = kind
        super().__init__(kind.__name__)


def machine_type(kind: type) -> Any:
    if issubclass(kind, Bundle):
        return ir.ArrayType(FLOATS, len(kind.COMPONENTS))
    return BITS if kind is Mask else FLOATS


@register_model(RegisterType)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: RegisterType) -> None:
        super().__init__(manager, numba_type, machine_type(numba_type.kind))


def _wrap(kind: Any, value: Any) -> Any:
    if issubclass(kind, Bundle):
        return kind(*(Lanes(builder().extract_value(value, k)) for k in range(len(kind.COMPONENTS))))
    return kind(value)


def wrap(context: Any, numba_type: Any, value: Any) -> Any:
    """A numba value as a lane value. Scalars go to every lane."""
    if isinstance(numba_type, RegisterType):
        return _wrap(numba_type.kind, value)
    if isinstance(numba_type, types.Boolean):
        return Mask(broadcast(value))
    return Lanes(broadcast(context.cast(builder(), value, numba_type, types.float32)))


def unwrap(result: Any) -> Any:
    if isinstance(result, tuple | Bundle):
        parts = [unwrap(part) for part in (result if isinstance(result, tuple) else result.parts)]
        kinds = [part.type for part in parts]
        alike = all(kind == kinds[0] for kind in kinds)
        packed = (ir.ArrayType(kinds[0], len(kinds)) if alike else ir.LiteralStructType(kinds))(ir.Undefined)
        for k, part in enumerate(parts):
            packed = builder().insert_value(packed, part, k)
        return packed
    return result.value


def _kind(numba_type: Any) -> type | None:
    if isinstance(numba_type, RegisterType):
        return numba_type.kind
    if isinstance(numba_type, types.Boolean):
        return Mask
    return Lanes if isinstance(numba_type, types.Number) else None


def _type_of(result: Any) -> Any:
    if isinstance(result, tuple):
        return types.BaseTuple.from_types([_type_of(part) for part in result])
    return RegisterType(type(result))


@cache
def _result_type(function: Callable[..., Any], kinds: tuple[type, ...]) -> Any:
    """Found by a dry run into a module that is thrown away."""
    signature = ir.FunctionType(ir.VoidType(), [machine_type(kind) for kind in kinds])
    dry = ir.Function(ir.Module(), signature, "dry")
    with emitting(ir.IRBuilder(dry.append_basic_block())):
        return _type_of(function(*map(_wrap, kinds, dry.args)))


def _teach(key: Any, function: Callable[..., Any], *patterns: tuple[Any, ...]) -> None:
    """Make `key(...)` in a kernel emit `function(...)`. An operator names the patterns that it claims."""

    class Template(AbstractTemplate):
        def generic(self, args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
            kinds = tuple(map(_kind, args))
            if keywords or None in kinds or (patterns and not any(isinstance(a, RegisterType) for a in args)):
                return None
            return _result_type(function, kinds)(*args)

    def lower(context: Any, into: Any, signature: Any, args: Any) -> Any:
        with emitting(into):
            return unwrap(
                function(*(wrap(context, *pair) for pair in zip(signature.args, args, strict=True)))
            )

    Template.key = key
    infer_global(key, types.Function(Template))
    for pattern in patterns or [(types.VarArg(types.Any),)]:
        lower_builtin(key, *pattern)(lower)


def formula(function: Function) -> Function:
    """Let kernels call a function of lane values. Formulas may call each other."""
    _teach(function, function)
    return function


_PAIRS = [(RegisterType, RegisterType)] + [
    pair
    for scalar in (types.Number, types.Boolean)
    for pair in ((RegisterType, scalar), (scalar, RegisterType))
]
for _name in ("add", "sub", "mul", "truediv", "matmul", "and_", "or_"):
    for _key in (_name, "i" + _name.rstrip("_")):
        _teach(getattr(operator, _key), getattr(operator, _name), *_PAIRS)
for _relation in (operator.lt, operator.le, operator.gt, operator.ge, operator.eq, operator.ne):
    _teach(_relation, _relation, *_PAIRS)
for _unary in (operator.neg, operator.invert, abs):
    _teach(_unary, _unary, (RegisterType,))
for _bundle in (Flat, Vec, Quat):
    formula(_bundle)


@infer_getattr
class _Components(AttributeTemplate):
    key = RegisterType

    def generic_resolve(self, owner: RegisterType, name: str) -> Any:
        return _result_type(_getter(name), (owner.kind,))


@cache
def _getter(name: str) -> Callable[[Any], Any]:
    return operator.attrgetter(name)


@lower_getattr_generic(RegisterType)
def _component(context: Any, into: Any, owner: RegisterType, value: Any, name: str) -> Any:
    with emitting(into):
        return unwrap(getattr(wrap(context, owner, value), name))


@lower_cast(types.Number, RegisterType)
def _to_all_lanes(context: Any, into: Any, source: Any, _: Any, value: Any) -> Any:
    with emitting(into):
        return wrap(context, source, value).value
