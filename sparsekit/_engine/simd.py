"""SIMD intrinsics for kernels: vectors of LANES numbers that stay in registers.

The compiler vectorizes plain loops, but keeps their accumulators in memory and misses some
instructions. Each intrinsic emits a few portable LLVM vector instructions. Kernels call it without
its first argument, the typing context. The other arguments are Numba types.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing.templates import Signature

from sparsekit._utils.types import Array

LANES = 64
CACHE_LINE_BYTES = 64
STREAM_COUNT = 8  # sequential reads that a hardware prefetcher can track at once

type CodeGenerator = Callable[[BaseContext, ir.IRBuilder, Signature, Sequence[ir.Value]], ir.Value]
type Definition = tuple[Signature, CodeGenerator]

# Numba's own annotation would keep the first argument.
intrinsic: Callable[[Any], Callable[..., Any]] = extending.intrinsic


class Lanes(types.Type):
    """The Numba type of a vector of LANES numbers."""

    def __init__(self, dtype: types.Type) -> None:
        self.dtype = dtype
        super().__init__(f"sparsekit.Lanes({dtype})")


@extending.register_model(Lanes)
class _LanesModel(extending.models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element_type = manager.lookup(lanes.dtype).get_value_type()
        vector_type = ir.VectorType(element_type, LANES)
        super().__init__(manager, lanes, vector_type)  # type: ignore[no-untyped-call]


FLOAT_LANES = Lanes(types.float32)
INT_LANES = Lanes(types.int32)


def pad_to_lanes(count: int) -> int:
    """Round `count` up to a multiple of LANES."""
    return -(-count // LANES) * LANES


def allocate_aligned(row_count: int, length: int) -> Array:
    """Return rows of float32 zeros that start on cache lines. `length` is a multiple of LANES."""
    byte_count = 4 * row_count * length
    buffer = np.zeros(byte_count + CACHE_LINE_BYTES, np.uint8)
    start = -buffer.ctypes.data % CACHE_LINE_BYTES
    return buffer[start : start + byte_count].view(np.float32).reshape(row_count, length)


class _ArrayAccessor:
    """Emits loads from a contiguous array, through an opaque pointer."""

    def __init__(
        self, context: BaseContext, builder: ir.IRBuilder, array_type: types.Array, array: ir.Value
    ) -> None:
        self.builder = builder
        self.element_type = context.get_data_type(array_type.dtype)
        self.fields = context.make_array(array_type)(context, builder, array)

    def get_pointer(self, index: ir.Value) -> ir.Value:
        address = self.builder.ptrtoint(self.fields.data, cgutils.intp_t)
        pointer = self.builder.inttoptr(address, ir.PointerType())
        return self.builder.gep(pointer, [index], source_etype=self.element_type)

    def load_scalar(self, index: ir.Value) -> ir.Value:
        return self.builder.load(self.get_pointer(index), typ=self.element_type)

    def load_vector(self, start: ir.Value) -> ir.Value:
        vector_type = ir.VectorType(self.element_type, LANES)
        return self.builder.load(self.get_pointer(start), align=1, typ=vector_type)


def _make_generator(emit: Callable[..., ir.Value]) -> CodeGenerator:
    """Pass `emit` the IR builder and the arguments, with each array as an `_ArrayAccessor`."""

    def generate_code(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
    ) -> ir.Value:
        values = [
            _ArrayAccessor(context, builder, arg_type, arg)
            if isinstance(arg_type, types.Array)
            else arg
            for arg_type, arg in zip(signature.args, args, strict=True)
        ]
        return emit(builder, *values)

    return generate_code


def _make_int_vector_type(bit_width: int, length: int = LANES) -> ir.VectorType:
    return ir.VectorType(ir.IntType(bit_width), length)


def _emit_shuffle(builder: ir.IRBuilder, vector: ir.Value, indices: Sequence[int]) -> ir.Value:
    mask = _make_int_vector_type(32, len(indices))(list(indices))
    return builder.shuffle_vector(vector, vector, mask)


def _emit_broadcast(builder: ir.IRBuilder, scalar: ir.Value) -> ir.Value:
    vector = builder.bitcast(scalar, ir.VectorType(scalar.type, 1))
    return _emit_shuffle(builder, vector, [0] * LANES)


def _emit_call(builder: ir.IRBuilder, name: str, return_type: ir.Type, *args: ir.Value) -> ir.Value:
    function_type = ir.FunctionType(return_type, [arg.type for arg in args])
    function = cgutils.get_or_insert_function(builder.module, function_type, f"llvm.{name}")
    return builder.call(function, args)


def _emit_multiply_add(
    builder: ir.IRBuilder, total: ir.Value, left: ir.Value, right: ir.Value
) -> ir.Value:
    left = left if left.type == total.type else builder.sitofp(left, total.type)
    return _emit_call(builder, f"fmuladd.v{LANES}f32", total.type, left, right, total)


@intrinsic
def load(_: object, array: types.Array, start: types.Type) -> Definition:
    """Load LANES entries of a contiguous array, from the flat index `start`."""
    generator = _make_generator(lambda _, array, start: array.load_vector(start))
    return Lanes(array.dtype)(array, types.intp), generator


@intrinsic
def store(_: object, array: types.Array, start: types.Type, lanes: Lanes) -> Definition:
    def emit(
        builder: ir.IRBuilder, array: _ArrayAccessor, start: ir.Value, lanes: ir.Value
    ) -> None:
        builder.store(lanes, array.get_pointer(start), align=1)

    return types.void(array, types.intp, Lanes(array.dtype)), _make_generator(emit)


@intrinsic
def broadcast(_: object, scalar: types.Type) -> Definition:
    return Lanes(scalar)(scalar), _make_generator(_emit_broadcast)


@intrinsic
def add_product(_: object, total: Lanes, left: Lanes, right: Lanes) -> Definition:
    """Compute total + left · right in single precision. `left` may hold integers."""
    return FLOAT_LANES(FLOAT_LANES, left, FLOAT_LANES), _make_generator(_emit_multiply_add)


@intrinsic
def add_streams(
    _: object,
    total: Lanes,
    table: types.Array,
    starts: types.Array,
    weights: types.Array,
    offset: types.Type,
) -> Definition:
    """Compute total + Σ load(table, starts[i] + offset) · weights[i] over i < STREAM_COUNT.

    The loop is unrolled, because hardware prefetchers track one stream per load instruction.
    """

    def emit(
        builder: ir.IRBuilder,
        total: ir.Value,
        table: _ArrayAccessor,
        starts: _ArrayAccessor,
        weights: _ArrayAccessor,
        offset: ir.Value,
    ) -> ir.Value:
        for i in map(cgutils.intp_t, range(STREAM_COUNT)):
            entries = table.load_vector(builder.add(starts.load_scalar(i), offset))
            weight = _emit_broadcast(builder, weights.load_scalar(i))
            total = _emit_multiply_add(builder, total, entries, weight)
        return total

    return FLOAT_LANES(FLOAT_LANES, table, starts, weights, types.intp), _make_generator(emit)


@intrinsic
def add_pair_products(_: object, total: Lanes, left: Lanes, right: types.Type) -> Definition:
    """Compute total + a·u + b·v, for int8 (a, b) in each lane of `left` and int16 (u, v)."""

    def emit(builder: ir.IRBuilder, total: ir.Value, left: ir.Value, right: ir.Value) -> ir.Value:
        def unpack_pairs(pairs: ir.Value, bit_width: int) -> ir.Value:
            unpacked = builder.bitcast(pairs, _make_int_vector_type(bit_width, 2 * LANES))
            return builder.sext(unpacked, _make_int_vector_type(32, 2 * LANES))

        right = _emit_broadcast(builder, right)
        products = builder.mul(unpack_pairs(left, 8), unpack_pairs(right, 16))
        even = _emit_shuffle(builder, products, range(0, 2 * LANES, 2))
        odd = _emit_shuffle(builder, products, range(1, 2 * LANES, 2))
        return builder.add(total, builder.add(even, odd))

    return INT_LANES(INT_LANES, Lanes(types.int16), types.int32), _make_generator(emit)


def _make_unary_intrinsic(name: str) -> Callable[..., Any]:
    def emit(builder: ir.IRBuilder, lanes: ir.Value) -> ir.Value:
        return _emit_call(builder, f"{name}.v{LANES}f32", lanes.type, lanes)

    return intrinsic(lambda _, lanes: (FLOAT_LANES(FLOAT_LANES), _make_generator(emit)))


absolute = _make_unary_intrinsic("fabs")
sqrt = _make_unary_intrinsic("sqrt")


@intrinsic
def maximum(_: object, left: Lanes, right: Lanes) -> Definition:
    def emit(builder: ir.IRBuilder, left: ir.Value, right: ir.Value) -> ir.Value:
        return builder.select(builder.fcmp_ordered(">", left, right), left, right)

    return FLOAT_LANES(FLOAT_LANES, FLOAT_LANES), _make_generator(emit)


@intrinsic
def reduce_max(_: object, lanes: Lanes) -> Definition:
    """Return the largest lane. Lanes must be non-negative, to sort like their bit patterns."""

    def emit(builder: ir.IRBuilder, lanes: ir.Value) -> ir.Value:
        bits = builder.bitcast(lanes, _make_int_vector_type(32))
        max_bits = _emit_call(builder, f"vector.reduce.smax.v{LANES}i32", ir.IntType(32), bits)
        return builder.bitcast(max_bits, ir.FloatType())

    return types.float32(FLOAT_LANES), _make_generator(emit)


@intrinsic
def compare_at_least(_: object, lanes: Lanes, threshold: types.Type) -> Definition:
    """Return a bit mask whose bit j is set if lane j is at least `threshold`."""

    def emit(builder: ir.IRBuilder, lanes: ir.Value, threshold: ir.Value) -> ir.Value:
        flags = builder.fcmp_ordered(">=", lanes, _emit_broadcast(builder, threshold))
        return builder.bitcast(flags, ir.IntType(LANES))

    return types.int64(FLOAT_LANES, types.float32), _make_generator(emit)


@intrinsic
def count_trailing_zeros(_: object, bits: types.Type) -> Definition:
    generator = _make_generator(lambda builder, bits: builder.cttz(bits, cgutils.false_bit))
    return types.int64(types.int64), generator


@intrinsic
def count_set_bits(_: object, bits: types.Type) -> Definition:
    return types.int64(types.int64), _make_generator(ir.IRBuilder.ctpop)


@intrinsic
def prefetch(_: object, array: Any) -> Definition:
    """Start loading a contiguous array into the cache."""
    step = cgutils.intp_t(8 * CACHE_LINE_BYTES // array.dtype.bitwidth)
    hints = [cgutils.int32_t(hint) for hint in (0, 2, 1)]  # read access, L2 locality, data cache

    def emit(builder: ir.IRBuilder, array: _ArrayAccessor) -> None:
        with cgutils.for_range_slice(builder, step.type(0), array.fields.nitems, step) as (i, _):
            _emit_call(builder, "prefetch.p0", ir.VoidType(), array.get_pointer(i), *hints)

    return types.void(array), _make_generator(emit)
