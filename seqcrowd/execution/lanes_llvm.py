"""The operations of `lanes_plain` as LLVM vector instructions. No index is checked."""

import operator
from collections.abc import Callable
from typing import Any, cast

from llvmlite import ir
from numba import types
from numba.core.cgutils import get_or_insert_function
from numba.extending import intrinsic, models, overload, register_model

from seqcrowd.execution.lanes_plain import LANES

_INDEX = ir.IntType(64)
_FLOATS, _INTEGERS = ir.VectorType(ir.DoubleType(), LANES), ir.VectorType(_INDEX, LANES)
# Once this is added to a smaller float, the low bits hold the nearest integer.
_ROUNDER = 2.0**52


class _LanesType(types.Type):  # type: ignore[misc]
    pass


_LANES = _LanesType("Lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def _intrinsic(definition: Callable[..., Any]) -> Callable[..., Any]:
    """Make a function for kernels from one that returns its signature and emits its code."""
    return cast(Callable[..., Any], intrinsic(definition))


@_intrinsic
def load(typing: Any, array: Any, row: Any, column: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_locate(context, builder, signature, values)[0], align=8)

    return _LANES(array, types.int64, types.int64), build


@_intrinsic
def load_or_zero(typing: Any, array: Any, row: Any, column: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer, left = _locate(context, builder, signature, values)
        numbers = _INTEGERS(list(range(LANES)))
        mask = builder.icmp_signed("<", numbers, _spread(builder, left))
        vector = pointer.type.pointee
        arguments = pointer, ir.IntType(32)(1), mask, vector(None)
        kind = ir.FunctionType(vector, [argument.type for argument in arguments])
        name = f"llvm.masked.load.v{LANES}f{array.dtype.bitwidth}.p0"
        loaded = builder.call(get_or_insert_function(builder.module, kind, name), arguments)
        return loaded if vector == _FLOATS else builder.fpext(loaded, _FLOATS)

    return _LANES(array, types.int64, types.int64), build


@_intrinsic
def store(typing: Any, array: Any, row: Any, column: Any, lanes: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[3], _locate(context, builder, signature, values)[0], align=8)

    return types.void(array, types.int64, types.int64, _LANES), build


@_intrinsic
def add_rounded(typing: Any, array: Any, row: Any, column: Any, lanes: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        pointer, _ = _locate(context, builder, signature, values)
        rounder = _FLOATS([_ROUNDER] * LANES)
        bits = (builder.bitcast(x, _INTEGERS) for x in (builder.fadd(values[3], rounder), rounder))
        total = builder.add(builder.load(pointer, align=8), builder.sub(*bits))
        builder.store(total, pointer, align=8)

    return types.void(array, types.int64, types.int64, _LANES), build


@_intrinsic
def spread(typing: Any, number: Any) -> Any:
    return _LANES(types.float64), lambda _, builder, __, values: _spread(builder, values[0])


def _locate(context: Any, builder: Any, signature: Any, values: Any) -> tuple[Any, Any]:
    """Return a pointer to lanes at (array, row, column), and the columns from there on."""
    array = context.make_array(signature.args[0])(context, builder, values[0])
    width, (row, column) = builder.extract_value(array.shape, 1), values[1:3]
    first = builder.gep(array.data, [builder.add(builder.mul(row, width), column)])
    vector = ir.VectorType(context.get_data_type(signature.args[0].dtype), LANES)
    return builder.bitcast(first, vector.as_pointer()), builder.sub(width, column)


def _spread(builder: Any, value: Any) -> Any:
    vector = ir.VectorType(value.type, LANES)(None)
    for lane in range(LANES):
        vector = builder.insert_element(vector, value, _INDEX(lane))
    return vector


def _operations(emit: Callable[[Any, Any, Any], Any]) -> tuple[Any, Any]:
    """Return an operation as applied to two sets of lanes, and across the lanes of one."""

    def across(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes = [builder.extract_element(values[0], _INDEX(lane)) for lane in range(LANES)]
        while len(lanes) > 1:
            lanes = [*lanes[2:], emit(builder, *lanes[:2])]
        return lanes[0]

    def between(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, *values)

    return (
        intrinsic(lambda typing, a, b: (_LANES(_LANES, _LANES), between)),
        intrinsic(lambda typing, a: (types.float64(_LANES), across)),
    )


def _define(operation: Any, *operators: Any) -> None:
    for symbol in operators:
        overload(symbol)(lambda a, b: (lambda a, b: operation(a, b)) if a == b == _LANES else None)


_add, total = _operations(lambda builder, a, b: builder.fadd(a, b, flags=["contract"]))
_multiply, _ = _operations(lambda builder, a, b: builder.fmul(a, b, flags=["contract"]))
larger, largest = _operations(
    lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b)
)
_define(_add, operator.add, operator.iadd)
_define(_multiply, operator.mul, operator.imul)
