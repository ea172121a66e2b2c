"""The machine-level operations that kernels share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from cosalign.core.runtime.jit import inlined

_ROW_TYPES = (types.float32, types.uint16, types.int8)
_AHEAD = 32  # rows between the one that is summed and the one that is asked for


def _ask_for(builder: Any, address: Any) -> None:
    byte_pointer = ir.IntType(8).as_pointer()
    int32 = ir.IntType(32)
    signature = ir.FunctionType(ir.VoidType(), [byte_pointer, int32, int32, int32])
    call = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
    builder.call(call, [builder.bitcast(address, byte_pointer), int32(0), int32(3), int32(1)])


def _prefetch(_: Any, array: Any, index: Any) -> Any:
    """Ask for the cache line of element `index` of the flattened array."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        _ask_for(builder, builder.gep(context.make_array(array)(context, builder, args[0]).data, [args[1]]))
        return context.get_dummy_value()

    return types.void(array, types.intp), generate


def _choose(_: Any, condition: Any, chosen: Any, other: Any) -> Any:
    """`chosen if condition else other`, which the compiler may not turn into a branch."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        choice = builder.select(*args)
        choice.set_metadata("unpredictable", builder.module.add_metadata([]))
        return choice

    return other(types.boolean, other, other), generate


def _differing_bits(_: Any, first: Any, row: Any, second: Any, group: Any, bar: Any) -> Any:
    """Between `first[row]` and each of the 8 columns of `second[group]`; and a bit for each that is under `bar`.

    Both hold uint32, a multiple of 16 to a row or column.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        int32 = ir.IntType(32)
        words = ir.VectorType(int32, 8)
        octets = ir.VectorType(ir.IntType(8), 32)
        rows, groups = (context.make_array(signature.args[at])(context, builder, args[at]) for at in (0, 2))
        size = builder.extract_value(rows.shape, 1)
        one = builder.gep(rows.data, [builder.mul(args[1], size)])
        eight = builder.gep(builder.bitcast(groups.data, words.as_pointer()), [builder.mul(args[3], size)])
        count = cgutils.get_or_insert_function(builder.module, ir.FunctionType(octets, [octets]), "llvm.ctpop.v32i8")
        totals = cgutils.alloca_once_value(builder, words(None))
        with cgutils.for_range_slice(builder, size.type(0), size, size.type(16)) as (start, _):
            by_byte = octets(None)
            for step in range(16):
                at = builder.add(start, size.type(step))
                word = _splat(builder, builder.load(builder.gep(one, [at])), 8)
                differing = builder.xor(word, builder.load(builder.gep(eight, [at]), align=4))
                by_byte = builder.add(by_byte, builder.call(count, [builder.bitcast(differing, octets)]))
            by_word = builder.bitcast(by_byte, words)
            for shift, mask in ((8, 0x00FF00FF), (16, 0x0000FFFF)):
                halves = by_word, builder.lshr(by_word, words([shift] * 8))
                by_word = builder.add(*(builder.and_(half, words([mask] * 8)) for half in halves))
            builder.store(builder.add(builder.load(totals), by_word), totals)
        counts = builder.load(totals)
        is_under = builder.bitcast(builder.icmp_signed("<", counts, _splat(builder, args[4], 8)), ir.IntType(8))
        lanes = [builder.extract_element(counts, int32(lane)) for lane in range(8)]
        as_tuple = context.make_tuple(builder, signature.return_type[0], lanes)
        return context.make_tuple(builder, signature.return_type, [as_tuple, is_under])

    result = types.Tuple((types.UniTuple(types.int32, 8), types.uint8))
    return result(first, types.intp, second, types.intp, types.int32), generate


def _totals_of_four(builder: Any, vectors: Sequence[Any]) -> list[Any]:
    """The sum of each vector's 8 lanes. Done together, that takes half the shuffles."""

    def add_lanes(first: Any, second: Any, some: list[int], others: list[int]) -> Any:
        masks = (ir.VectorType(ir.IntType(32), len(lanes))(lanes) for lanes in (some, others))
        add = builder.fadd if first.type.element == ir.FloatType() else builder.add
        return add(*(builder.shuffle_vector(first, second, mask) for mask in masks))

    even = [0, 2, 8, 10, 4, 6, 12, 14]
    odd = [lane + 1 for lane in even]
    first_two = add_lanes(vectors[0], vectors[1], even, odd)
    last_two = add_lanes(vectors[2], vectors[3], even, odd)
    halves = add_lanes(first_two, last_two, even, odd)
    totals = add_lanes(halves, halves, [0, 1, 2, 3], [4, 5, 6, 7])
    return [builder.extract_element(totals, ir.IntType(32)(lane)) for lane in range(4)]


def _is_wide(context: Any) -> bool:
    """Whether the processor has AVX-512, whose registers hold four times the values of AVX2's."""
    return "+avx512bw" in context.codegen().magic_tuple()[2]


def _has_wide_registers(_: Any) -> Any:
    return types.boolean(), lambda context, *_: context.get_constant(types.boolean, _is_wide(context))


def _columns_at_once(context: Any, left: Any, right: Any) -> int:
    if left.dtype == right.dtype == types.int8:
        return 32 if _is_wide(context) else 16
    return 8


def _dot_columns(_: Any, left: Any, right: Any) -> Any:
    """How many columns of these matrices `dot_block` takes at once."""

    def generate(context: Any, *_: Any) -> Any:
        return context.get_constant(types.intp, _columns_at_once(context, left, right))

    return types.intp(left, right), generate


def _lanes(builder: Any, vector: Any, lanes: range) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(ir.IntType(32), len(lanes))(list(lanes)))


def _load_integers(builder: Any, address: Any, lanes: int) -> Any:
    values = builder.load(builder.bitcast(address, ir.VectorType(ir.IntType(8), lanes).as_pointer()), align=1)
    return builder.sext(values, ir.VectorType(ir.IntType(32), lanes))


def _add_paired_products(builder: Any, total: Any, first: Any, second: Any) -> None:
    """Neighbouring products share a lane, which is one instruction on x86."""
    products = builder.mul(first, second)
    even, odd = (_lanes(builder, products, range(start, first.type.count, 2)) for start in (0, 1))
    builder.store(builder.add(builder.load(total), builder.add(even, odd)), total)


def _dot_block(_: Any, left: Any, left_rows: Any, right: Any, right_rows: Any, later_rows: Any) -> Any:
    """The dot products of 4 rows with 3, over as many whole blocks of `dot_columns` as there are.

    Twelve sums and their operands just fill AVX2's registers. Meanwhile `later_rows`, one of each matrix, are fetched.
    """
    is_integer = left.dtype == right.dtype == types.int8

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        columns = _columns_at_once(context, left, right)
        sum_type = ir.VectorType(ir.IntType(32), columns // 2) if is_integer else ir.VectorType(ir.FloatType(), columns)
        starts = []
        later_starts = []
        for at, later in zip((0, 2), cgutils.unpack_tuple(builder, args[4]), strict=True):
            matrix = context.make_array(signature.args[at])(context, builder, args[at])
            width = builder.extract_value(matrix.shape, 1)
            rows = cgutils.unpack_tuple(builder, args[at + 1])
            starts.append([builder.gep(matrix.data, [builder.mul(row, width)]) for row in rows])
            later_starts.append(builder.gep(matrix.data, [builder.mul(later, width)]))
        sums = [cgutils.alloca_once(builder, sum_type) for _ in range(12)]
        for total in sums:
            builder.store(sum_type(None), total)
        with cgutils.for_range(builder, builder.sdiv(width, width.type(columns))) as loop:
            column = builder.mul(loop.index, width.type(columns))

            def load(start: Any, dtype: Any) -> Any:
                address = builder.gep(start, [column])
                if is_integer:
                    return _load_integers(builder, address, columns)
                return _load_row(context, builder, address, columns, dtype)

            for start in later_starts:
                _ask_for(builder, builder.gep(start, [column]))
            seconds = [load(start, right.dtype) for start in starts[1]]
            for i, start in enumerate(starts[0]):
                first = load(start, left.dtype)
                for total, second in zip(sums[3 * i :], seconds, strict=False):
                    (_add_paired_products if is_integer else _add_product)(builder, total, first, second)
        lanes = [builder.load(total) for total in sums]
        if sum_type.count == 16:
            lanes = [builder.add(_lanes(builder, one, range(8)), _lanes(builder, one, range(8, 16))) for one in lanes]
        products = [product for at in (0, 4, 8) for product in _totals_of_four(builder, lanes[at : at + 4])]
        if is_integer:
            products = [builder.sitofp(product, ir.FloatType()) for product in products]
        return context.make_tuple(builder, signature.return_type, products)

    four, three, two = (types.UniTuple(types.intp, count) for count in (4, 3, 2))
    return types.UniTuple(types.float32, 12)(left, four, right, three, two), generate


def _add_product(builder: Any, total: Any, first: Any, second: Any) -> None:
    term = builder.fmul(first, second, flags=["contract"])
    builder.store(builder.fadd(builder.load(total), term, flags=["contract"]), total)


def _splat(builder: Any, value: Any, lanes: int) -> Any:
    int32 = ir.IntType(32)
    first = builder.insert_element(ir.VectorType(value.type, lanes)(ir.Undefined), value, int32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(int32, lanes)(None))


def _add_signs(_: Any, out: Any, at: Any, bits: Any, size: Any) -> Any:
    """`out[at + j] += size if bit j is set else -size`, for 32 float32 values."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        words = ir.VectorType(ir.IntType(32), 32)
        address = builder.gep(context.make_array(out)(context, builder, args[0]).data, [args[1]])
        bit_of_lane = builder.and_(_splat(builder, args[2], 32), words([1 << lane for lane in range(32)]))
        sizes = _splat(builder, args[3], 32)
        signed = builder.select(builder.icmp_unsigned("==", bit_of_lane, words(None)), builder.fneg(sizes), sizes)
        total = builder.fadd(_load_floats(builder, address, 32), signed)
        builder.store(total, builder.bitcast(address, total.type.as_pointer()), align=4)
        return context.get_dummy_value()

    if out.dtype != types.float32 or out.layout != "C":
        return None
    return types.void(out, types.intp, types.uint32, types.float32), generate


def _load_floats(builder: Any, address: Any, lanes: int) -> Any:
    return builder.load(builder.bitcast(address, ir.VectorType(ir.FloatType(), lanes).as_pointer()), align=4)


def _load_halves(context: Any, builder: Any, address: Any, lanes: int) -> Any:
    """float16 as float32: by the processor's own instruction, or else by integer operations."""
    floats = ir.VectorType(ir.FloatType(), lanes)
    bits = builder.load(builder.bitcast(address, ir.VectorType(ir.IntType(16), lanes).as_pointer()), align=2)
    if "+f16c" in context.codegen().magic_tuple()[2]:
        return builder.fpext(builder.bitcast(bits, ir.VectorType(ir.HalfType(), lanes)), floats)
    words = ir.VectorType(ir.IntType(32), lanes)
    moved = builder.and_(builder.shl(builder.sext(bits, words), words([13] * lanes)), words([0x8FFFE000] * lanes))
    return builder.fmul(builder.bitcast(moved, floats), floats([2.0**112] * lanes))


def _load_row(context: Any, builder: Any, address: Any, lanes: int, dtype: Any) -> Any:
    """As float32. A uint16 matrix holds float16 bits."""
    if dtype == types.uint16:
        return _load_halves(context, builder, address, lanes)
    if dtype == types.int8:
        return builder.sitofp(_load_integers(builder, address, lanes), ir.VectorType(ir.FloatType(), lanes))
    return _load_floats(builder, address, lanes)


def _block_sum(lanes: int, sums: int = 1, looks_ahead: bool = False) -> Any:
    """Sums `lanes` columns in registers: numba's own loops store the running sum after every row.

    Each further sum takes its weights from `hi` places further on, and is stored a row further on.
    """

    def define(_: Any, out: Any, at: Any, matrix: Any, column: Any, rows: Any, weights: Any, lo: Any, hi: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            target, source, indexes, factors = (
                context.make_array(signature.args[i])(context, builder, args[i]) for i in (0, 2, 4, 5)
            )
            floats = ir.VectorType(ir.FloatType(), lanes)
            width = builder.extract_value(source.shape, 1)
            integer = width.type

            def block_of(index: Any) -> Any:
                row = builder.sext(builder.load(builder.gep(indexes.data, [index])), integer)
                return builder.gep(source.data, [builder.add(builder.mul(row, width), args[3])])

            totals = [cgutils.alloca_once(builder, floats) for _ in range(sums)]
            for total in totals:
                builder.store(floats(None), total)
            with cgutils.for_range(builder, args[7], start=args[6]) as loop:
                if looks_ahead:
                    later = builder.add(loop.index, integer(_AHEAD))
                    is_listed = builder.icmp_signed("<", later, indexes.nitems)
                    later_block = block_of(builder.select(is_listed, later, loop.index))
                    for line in range(0, lanes, 512 // matrix.dtype.bitwidth):
                        _ask_for(builder, builder.gep(later_block, [integer(line)]))
                values = _load_row(context, builder, block_of(loop.index), lanes, matrix.dtype)
                for k, total in enumerate(totals):
                    place = builder.add(loop.index, builder.mul(args[7], integer(k)))
                    factor = _splat(builder, builder.load(builder.gep(factors.data, [place])), lanes)
                    _add_product(builder, total, values, factor)
            for k, total in enumerate(totals):
                place = builder.add(builder.add(args[1], args[3]), builder.mul(width, integer(k)))
                address = builder.bitcast(builder.gep(target.data, [place]), floats.as_pointer())
                builder.store(builder.load(total), address, align=4)
            return context.get_dummy_value()

        fits = out.dtype == weights.dtype == types.float32 and rows.dtype == types.int32
        if not fits or matrix.dtype not in _ROW_TYPES or {out.layout, matrix.layout} != {"C"}:
            return None
        return types.void(out, types.intp, matrix, types.intp, rows, weights, types.intp, types.intp), generate

    return intrinsic(define)


prefetch = intrinsic(_prefetch)
choose = intrinsic(_choose)
add_signs = intrinsic(_add_signs)
dot_block = intrinsic(_dot_block)
dot_columns = intrinsic(_dot_columns)
differing_bits = intrinsic(_differing_bits)
has_wide_registers = intrinsic(_has_wide_registers)
_sum64 = _block_sum(64)
_sum16 = _block_sum(16)
_sum1 = _block_sum(1)
_streamed_sum64 = _block_sum(64, looks_ahead=True)
_streamed_two_sums32 = _block_sum(32, sums=2, looks_ahead=True)
_streamed_sum128 = _block_sum(128, looks_ahead=True)
_streamed_two_sums128 = _block_sum(128, sums=2, looks_ahead=True)
_two_sums1 = _block_sum(1, sums=2)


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
def streamed_sum(out: Any, at: int, matrix: Any, rows: Any, weights: Any, lo: int, hi: int) -> None:
    """`weighted_sum` for a matrix that is too large for the cache. It fetches the rows that `rows` lists after `hi`."""
    width = matrix.shape[1]
    if has_wide_registers() and width % 128 == 0:
        for column in range(0, width, 128):
            _streamed_sum128(out, at, matrix, column, rows, weights, lo, hi)
    elif width >= 64:
        for column in range(0, width, 64):
            _streamed_sum64(out, at, matrix, min(column, width - 64), rows, weights, lo, hi)
    else:
        weighted_sum(out, at, matrix, rows, weights, lo, hi)


@inlined
def two_streamed_sums(out: Any, at: int, matrix: Any, rows: Any, weights: Any, count: int) -> None:
    """Of `matrix[rows[:count]]`, read once: by `weights[:count]`, and after it by `weights[count : 2 * count]`."""
    width = matrix.shape[1]
    if has_wide_registers() and width % 128 == 0:
        for column in range(0, width, 128):
            _streamed_two_sums128(out, at, matrix, column, rows, weights, 0, count)
    elif width >= 32:
        for column in range(0, width, 32):
            _streamed_two_sums32(out, at, matrix, min(column, width - 32), rows, weights, 0, count)
    else:
        for column in range(width):
            _two_sums1(out, at, matrix, column, rows, weights, 0, count)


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


@inlined
def rough_log(x: Any) -> Any:
    """Within 0.0001 for a positive float32, in arithmetic that a loop can do eight at a time."""
    bits = np.float32(x).view(np.int32)
    mantissa = np.int32(bits & 0x7FFFFF | 0x3F800000).view(np.float32)
    t = (mantissa - np.float32(1)) / (mantissa + np.float32(1))
    series = np.float32(2) + t * t * (np.float32(2 / 3) + t * t * (np.float32(2 / 5) + t * t * np.float32(2 / 7)))
    return np.float32(np.int32((bits >> 23) - 127)) * np.float32(0.6931472) + t * series
