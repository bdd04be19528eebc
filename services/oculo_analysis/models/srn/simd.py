"""Explicit SIMD for numba: vectors of float32 that live in registers.

Left alone, LLVM vectorises one plain loop at a time, at 256 bits. The kernel needs a tile of weights held in
registers through three operations. These are LLVM's own portable vectors, which it maps onto AVX-512, AVX2,
SSE or NEON.

A *tile* is a vector of `ROWS` rows of `LANES` numbers, row by row. Nothing here checks bounds. numba's cache
watches only kernel.py, so touch that file after changing this one.
"""

# numba types little of its extension interface.
# mypy: disable-error-code="no-untyped-call, attr-defined"

import operator
from collections.abc import Callable, Iterable
from functools import reduce
from typing import Any

from llvmlite import ir
from numba import config, extending, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import lower_builtin, models, register_model, type_callable

_features = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
# The kernel keeps two tiles in registers, with room to spare: AVX-512 has 32 of 16 floats, AVX2 16 of 8.
ROWS, LANES = (8, 16) if "+avx512f" in _features else (4, 8)
TILE = ROWS * LANES
CACHE_LINE = 64

intrinsic: Callable[..., Callable[..., Any]] = extending.intrinsic
_FLOAT, _INT = ir.FloatType(), ir.IntType(32)
_MAY_FUSE = ("contract",)  # a multiplication and an addition may become one instruction; nothing is reordered


class Vector(types.Type):
    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(f"Vector({width})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(_FLOAT, vector.width))


def _pick(builder: Any, vector: Any, indices: Iterable[int]) -> Any:
    mask = list(indices)
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(_INT, len(mask)), mask))


def _address(context: Any, builder: Any, array_type: Any, array: Any, offset: Any, width: int) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [offset]), ir.VectorType(_FLOAT, width).as_pointer())


def _widen(context: Any, builder: Any, value_type: Any, value: Any, width: int) -> Any:
    """A vector as it is, or a number repeated to fill one."""
    if isinstance(value_type, Vector):
        return value
    number = context.cast(builder, value, value_type, types.float32)
    single = builder.insert_element(ir.Constant(ir.VectorType(_FLOAT, 1), None), number, _INT(0))
    return _pick(builder, single, [0] * width)


@intrinsic(prefer_literal=True)
def load(typing: Any, array: Any, offset: Any, width: Any) -> Any:
    """`array.flat[offset : offset + width]`, for a constant `width`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, array, args[0], args[1], width.literal_value), align=4)

    return Vector(width.literal_value)(array, types.intp, width), emit


@intrinsic
def store(typing: Any, array: Any, offset: Any, vector: Any) -> Any:
    """`array.flat[offset : offset + len(vector)] = vector`"""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, array, args[0], args[1], vector.width), align=4)

    return types.none(array, types.intp, vector), emit


@intrinsic
def prefetch_tile(typing: Any, array: Any, offset: Any) -> Any:
    """Asks for a tile to be brought into the first-level cache. Harmless outside the array."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        for start in range(0, 4 * TILE, CACHE_LINE):
            at = _address(context, builder, array, args[0], builder.add(args[1], args[1].type(start // 4)), 1)
            at = builder.bitcast(at, cgutils.voidptr_t)
            kind = ir.FunctionType(ir.VoidType(), [at.type, _INT, _INT, _INT])
            prefetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
            builder.call(prefetch, [at, _INT(0), _INT(3), _INT(1)])  # to read, into every level, as data

    return types.none(array, types.intp), emit


@intrinsic(prefer_literal=True)
def zeros(typing: Any, width: Any) -> Any:
    vector = Vector(width.literal_value)
    return vector(width), lambda context, *_: context.get_constant_null(vector)


@intrinsic
def down_columns(typing: Any, row: Any) -> Any:
    """The tile whose every row is this vector of `LANES` numbers."""
    return Vector(TILE)(row), lambda _, builder, __, args: _pick(builder, args[0], [*range(LANES)] * ROWS)


@intrinsic
def along_rows(typing: Any, column: Any) -> Any:
    """The tile whose every column is this vector of `ROWS` numbers."""
    indices = [index // LANES for index in range(TILE)]
    return Vector(TILE)(column), lambda _, builder, __, args: _pick(builder, args[0], indices)


@intrinsic
def row_sums(typing: Any, tile: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        sums = args[0]
        while (width := sums.type.count) > ROWS:
            half = width // ROWS // 2
            left = [index for index in range(width) if index // half % 2 == 0]
            sums = builder.fadd(_pick(builder, sums, left), _pick(builder, sums, (i + half for i in left)))
        return sums

    return Vector(ROWS)(tile), emit


@intrinsic
def total(typing: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return reduce(builder.fadd, (builder.extract_element(args[0], _INT(i)) for i in range(vector.width)))

    return types.float32(vector), emit


@intrinsic
def add_rows(typing: Any, row: Any, tile: Any) -> Any:
    """`row` plus each row of the tile."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        sums = args[0]
        for start in range(0, TILE, LANES):
            sums = builder.fadd(sums, _pick(builder, args[1], range(start, start + LANES)), flags=_MAY_FUSE)
        return sums

    return row(row, tile), emit


@intrinsic
def logistic(typing: Any, vector: Any) -> Any:
    """`1 / (1 + exp(-x))` to float32's precision, with `x` held within ±30.

    That bound changes a result by under 1e-13, and keeps the kernel clear of denormal numbers, which many
    processors handle a hundred times slower.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        x = args[0]
        floats, ints = x.type, ir.VectorType(_INT, vector.width)

        def multiply_add(a: Any, b: Any, c: Any) -> Any:
            return builder.fadd(builder.fmul(a, b, flags=_MAY_FUSE), c, flags=_MAY_FUSE)

        for beyond, bound in ((">", floats(30.0)), ("<", floats(-30.0))):
            x = builder.select(builder.fcmp_ordered(beyond, x, bound), bound, x)
        # exp(-x) = 2**n * exp(-r). Adding 1.5 * 2**23 rounds n to a whole number, left in the low bits.
        rounder = floats(1.5 * 2**23 + 127)
        biased_n = multiply_add(x, floats(-1.4426950408889634), rounder)
        n = builder.fsub(biased_n, rounder)
        r = multiply_add(n, floats(-2.12194440e-4), multiply_add(n, floats(0.693359375), x))  # ln 2, split
        series = floats(-1 / 5040)
        for coefficient in (1 / 720, -1 / 120, 1 / 24, -1 / 6, 1 / 2, -1.0, 1.0):
            series = multiply_add(series, r, floats(coefficient))
        power = builder.bitcast(builder.shl(builder.bitcast(biased_n, ints), ints(23)), floats)
        return builder.fdiv(floats(1.0), multiply_add(series, power, floats(1.0)))

    return vector(vector), emit


def _define(instruction: str, *operators: Callable[..., Any]) -> None:
    """Gives vectors an arithmetic operator. Either operand may be a number."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        width = signature.return_type.width
        operands = [
            _widen(context, builder, *typed, width) for typed in zip(signature.args, args, strict=True)
        ]
        return getattr(builder, instruction)(*operands, flags=_MAY_FUSE)

    def result_type(context: Any) -> Any:
        def typer(left: Any, right: Any) -> Any:
            return next((operand for operand in (left, right) if isinstance(operand, Vector)), None)

        return typer

    for function in operators:
        type_callable(function)(result_type)
        for operands in ((Vector, Vector), (Vector, types.Number), (types.Number, Vector)):
            lower_builtin(function, *operands)(lower)


_define("fadd", operator.add, operator.iadd)
_define("fsub", operator.sub, operator.isub)
_define("fmul", operator.mul, operator.imul)
