"""The machine-level operations that kernels share."""

from __future__ import annotations

from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from cosalign.core.runtime.jit import inlined


def _prefetch(_: Any, array: Any, index: Any) -> Any:
    """Ask for the cache line of element `index` of the flattened array."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        byte_pointer = ir.IntType(8).as_pointer()
        int32 = ir.IntType(32)
        address = builder.gep(context.make_array(array)(context, builder, args[0]).data, [args[1]])
        signature = ir.FunctionType(ir.VoidType(), [byte_pointer, int32, int32, int32])
        call = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
        builder.call(call, [builder.bitcast(address, byte_pointer), int32(0), int32(3), int32(1)])
        return context.get_dummy_value()

    return types.void(array, types.intp), generate


def _differing_bits(_: Any, first: Any, first_at: Any, second: Any, second_at: Any) -> Any:
    """Between the 512 bits from `first.flat[first_at]` and those from `second.flat[second_at]`, both uint64."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        words = ir.VectorType(ir.IntType(64), 8)
        blocks = []
        for array in (0, 2):
            data = context.make_array(signature.args[array])(context, builder, args[array]).data
            address = builder.bitcast(builder.gep(data, [args[array + 1]]), words.as_pointer())
            blocks.append(builder.load(address, align=8))
        count = cgutils.get_or_insert_function(builder.module, ir.FunctionType(words, [words]), "llvm.ctpop.v8i64")
        total_type = ir.FunctionType(words.element, [words])
        total = cgutils.get_or_insert_function(builder.module, total_type, "llvm.vector.reduce.add.v8i64")
        return builder.call(total, [builder.call(count, [builder.xor(*blocks)])])

    return types.int64(first, types.intp, second, types.intp), generate


def _dot_block(_: Any, left: Any, left_rows: Any, right: Any, right_rows: Any) -> Any:
    """The dot products of 4 float32 rows with 3, over as many whole blocks of 8 columns as there are.

    Twelve sums and their operands just fill AVX2's registers.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        floats = ir.VectorType(ir.FloatType(), 8)
        starts = []
        for at in (0, 2):
            matrix = context.make_array(signature.args[at])(context, builder, args[at])
            width = builder.extract_value(matrix.shape, 1)
            rows = cgutils.unpack_tuple(builder, args[at + 1])
            starts.append([builder.gep(matrix.data, [builder.mul(row, width)]) for row in rows])
        sums = [cgutils.alloca_once(builder, floats) for _ in range(12)]
        for total in sums:
            builder.store(floats(None), total)
        with cgutils.for_range(builder, builder.sdiv(width, width.type(8))) as loop:
            column = builder.mul(loop.index, width.type(8))
            seconds = [_load_floats(builder, builder.gep(start, [column]), 8, False) for start in starts[1]]
            for i, start in enumerate(starts[0]):
                first = _load_floats(builder, builder.gep(start, [column]), 8, False)
                for total, second in zip(sums[3 * i :], seconds, strict=False):
                    term = builder.fmul(first, second, flags=["contract"])
                    builder.store(builder.fadd(builder.load(total), term, flags=["contract"]), total)
        add_type = ir.FunctionType(floats.element, [floats.element, floats])
        add = cgutils.get_or_insert_function(builder.module, add_type, "llvm.vector.reduce.fadd.v8f32")
        products = [
            builder.call(add, [floats.element(0), builder.load(total)], fastmath=["reassoc", "nsz"]) for total in sums
        ]
        return context.make_tuple(builder, signature.return_type, products)

    rows = types.UniTuple(types.intp, 4), types.UniTuple(types.intp, 3)
    return types.UniTuple(types.float32, 12)(left, rows[0], right, rows[1]), generate


def _splat(builder: Any, value: Any, lanes: int) -> Any:
    int32 = ir.IntType(32)
    first = builder.insert_element(ir.VectorType(value.type, lanes)(ir.Undefined), value, int32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(int32, lanes)(None))


def _load_floats(builder: Any, address: Any, lanes: int, half: bool) -> Any:
    floats = ir.VectorType(ir.FloatType(), lanes)
    if not half:
        return builder.load(builder.bitcast(address, floats.as_pointer()), align=4)
    # float16 is widened with integer operations, which every processor has.
    words = ir.VectorType(ir.IntType(32), lanes)
    bits = builder.load(builder.bitcast(address, ir.VectorType(ir.IntType(16), lanes).as_pointer()), align=2)
    moved = builder.and_(builder.shl(builder.sext(bits, words), words([13] * lanes)), words([0x8FFFE000] * lanes))
    return builder.fmul(builder.bitcast(moved, floats), floats([2.0**112] * lanes))


def _block_sum(lanes: int) -> Any:
    """Sums `lanes` columns in registers: numba's own loops store the running sum after every row."""

    def define(_: Any, out: Any, at: Any, matrix: Any, column: Any, rows: Any, weights: Any, lo: Any, hi: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            target, source, indexes, factors = (
                context.make_array(signature.args[i])(context, builder, args[i]) for i in (0, 2, 4, 5)
            )
            floats = ir.VectorType(ir.FloatType(), lanes)
            width = builder.extract_value(source.shape, 1)
            total = cgutils.alloca_once(builder, floats)
            builder.store(floats(None), total)
            with cgutils.for_range(builder, args[7], start=args[6]) as loop:
                row = builder.sext(builder.load(builder.gep(indexes.data, [loop.index])), width.type)
                address = builder.gep(source.data, [builder.add(builder.mul(row, width), args[3])])
                values = _load_floats(builder, address, lanes, matrix.dtype == types.uint16)
                factor = _splat(builder, builder.load(builder.gep(factors.data, [loop.index])), lanes)
                term = builder.fmul(values, factor, flags=["contract"])
                builder.store(builder.fadd(builder.load(total), term, flags=["contract"]), total)
            address = builder.gep(target.data, [builder.add(args[1], args[3])])
            builder.store(builder.load(total), builder.bitcast(address, floats.as_pointer()), align=4)
            return context.get_dummy_value()

        fits = out.dtype == weights.dtype == types.float32 and rows.dtype == types.int32
        if not fits or matrix.dtype not in (types.float32, types.uint16) or {out.layout, matrix.layout} != {"C"}:
            return None
        return types.void(out, types.intp, matrix, types.intp, rows, weights, types.intp, types.intp), generate

    return intrinsic(define)


prefetch = intrinsic(_prefetch)
dot_block = intrinsic(_dot_block)
differing_bits = intrinsic(_differing_bits)
_sum64 = _block_sum(64)
_sum16 = _block_sum(16)
_sum1 = _block_sum(1)


@inlined
def weighted_sum(out: Any, at: int, matrix: Any, rows: Any, weights: Any, lo: int, hi: int) -> None:
    """`out.flat[at : at + width] = weights[lo:hi] @ matrix[rows[lo:hi]]`. A uint16 matrix holds float16 bits."""
    width = matrix.shape[1]
    # The last block overlaps the one before it, which is harmless because blocks are stored, not added.
    if width >= 64:
        for column in range(0, width, 64):
            _sum64(out, at, matrix, min(column, width - 64), rows, weights, lo, hi)
    elif width >= 16:
        for column in range(0, width, 16):
            _sum16(out, at, matrix, min(column, width - 16), rows, weights, lo, hi)
    else:
        for column in range(width):
            _sum1(out, at, matrix, column, rows, weights, lo, hi)


@inlined
def rough_exp(x: Any) -> Any:
    """Within 1% for x from -20 to 20, in arithmetic that a loop can do eight at a time."""
    y = max(x, np.float32(-30)) * np.float32(1 / 64)
    y = np.float32(1) + y * (np.float32(1) + y * (np.float32(1 / 2) + y * np.float32(1 / 6)))
    y *= y
    y *= y
    y *= y
    y *= y
    y *= y
    return y * y
