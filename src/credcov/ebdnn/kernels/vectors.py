"""SIMD vectors of single-precision numbers, as types for compiled code.

Numba vectorises simple loops, but cannot keep several accumulators in registers. These vectors
can, and LLVM translates them for any processor: their width affects only speed and rounding.
They have ``+ - * /`` and the functions below, none of which checks an index.
"""

# mypy: allow-untyped-defs

import operator

from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
REGISTER_LANES = 16 if "+avx512f" in _FEATURES else 8
# The six accumulators of `multiply_add` then saturate the FMA units and still fit in registers.
LANES = 2 * REGISTER_LANES


class _VectorType(types.Type):
    def __init__(self, lane_count):
        self.ir_type = ir.VectorType(ir.FloatType(), lane_count)
        super().__init__(name=f"float32x{lane_count}")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager, numba_type):
        super().__init__(manager, numba_type, numba_type.ir_type)


# Arithmetic. Each function receives LLVM's builder, and compiled code passes it the vectors.


def _register_function(arity, result_type=None):
    """Decorate a function of `arity` vectors, which by default returns a vector of their type."""

    def register(emit):
        type_callable(emit)(lambda context: lambda a, b=None, c=None: result_type or a)
        lower_builtin(emit, *[_VectorType] * arity)(
            lambda context, builder, signature, vectors: emit(builder, *vectors)
        )
        return emit

    return register


def _register_operator(python_operator, instruction):
    type_callable(python_operator)(
        lambda context: lambda a, b: a if isinstance(a, _VectorType) and a == b else None
    )
    lower_builtin(python_operator, _VectorType, _VectorType)(
        lambda context, builder, signature, vectors: getattr(builder, instruction)(*vectors)
    )


_register_operator(operator.add, "fadd")
_register_operator(operator.sub, "fsub")
_register_operator(operator.mul, "fmul")
_register_operator(operator.truediv, "fdiv")


@_register_function(3)
def fma(builder, a, b, c):
    """Return ``a * b + c``, in one instruction where the processor has it."""
    return _call_llvm(builder, "fmuladd", a, b, c)


@_register_function(1)
def sqrt(builder, a):
    return _call_llvm(builder, "sqrt", a)


@_register_function(2)
def maximum(builder, a, b):
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


@_register_function(1)
def relu(builder, a):
    return maximum(builder, a, a.type(None))


@_register_function(2)
def select_positive(builder, test, a):
    """Return `a` in the lanes where `test` is positive, and zero in the others."""
    return builder.select(builder.fcmp_ordered(">", test, a.type(None)), a, a.type(None))


@_register_function(1, types.intp)
def get_positive_mask(builder, a):
    """Return an integer whose bit i is set if lane i is positive. `a` has at most 64 lanes."""
    bits = builder.bitcast(builder.fcmp_ordered(">", a, a.type(None)), ir.IntType(a.type.count))
    return builder.zext(bits, cgutils.intp_t)


@_register_function(1, types.intp)
def count_positive(builder, a):
    return builder.ctpop(get_positive_mask(builder, a))


@_register_function(2, types.UniTuple(types.float32, 2))
def sum_lanes(builder, a, b):
    """Return the sum of the `LANES` lanes of `a`, and that of `b`."""

    def add_halves(vector):
        half = vector.type.count // 2
        halves = (_shuffle(builder, vector, vector, range(i, i + half)) for i in (0, half))
        return builder.fadd(*halves)

    # The two sums share their additions, with `a` in the even lanes and `b` in the odd.
    a, b = add_halves(a), add_halves(b)
    pairs = [lane + side for lane in range(0, REGISTER_LANES, 2) for side in (0, REGISTER_LANES)]
    both = builder.fadd(*(_shuffle(builder, a, b, [lane + i for lane in pairs]) for i in (0, 1)))
    while both.type.count > 2:
        both = add_halves(both)
    sums = [builder.extract_element(both, cgutils.int32_t(lane)) for lane in (0, 1)]
    return cgutils.pack_array(builder, sums)


# Conversions between vectors, scalars and matrices.


def define_constructors(lane_count):
    """Return the functions `load` and `broadcast` for vectors of `lane_count` lanes."""
    vector_type = _VectorType(lane_count)

    @intrinsic
    def load(typing_context, matrix, row, column):
        """Return ``matrix[row, column : column + lane_count]``."""

        def emit(context, builder, signature, arguments):
            pointer = _get_pointer(context, builder, matrix, *arguments, lane_count)
            return builder.load(pointer, align=4)

        return vector_type(matrix, types.intp, types.intp), emit

    @intrinsic
    def broadcast(typing_context, value):
        """Return a vector with `value` in every lane."""

        def emit(context, builder, signature, arguments):
            zeros = vector_type.ir_type(None)
            first = builder.insert_element(zeros, arguments[0], cgutils.int32_t(0))
            return _shuffle(builder, first, first, [0] * lane_count)

        return vector_type(types.float32), emit

    return load, broadcast


load, broadcast = define_constructors(LANES)


@intrinsic
def store(typing_context, matrix, row, column, vector):
    """Write `vector` to ``matrix[row]``, from `column` on."""

    def emit(context, builder, signature, arguments):
        pointer = _get_pointer(context, builder, matrix, *arguments[:3], vector.ir_type.count)
        builder.store(arguments[3], pointer, align=4)

    return types.void(matrix, types.intp, types.intp, vector), emit


@intrinsic
def prefetch(typing_context, matrix, row, column):
    """Start to load the cache line of ``matrix[row, column]``, which may be out of bounds."""

    def emit(context, builder, signature, arguments):
        pointer = _get_pointer(context, builder, matrix, *arguments, 1)
        options = [cgutils.int32_t(option) for option in (0, 3, 1)]  # read, every level, data
        function_type = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
        builder.call(function, [builder.bitcast(pointer, cgutils.voidptr_t), *options])

    return types.void(matrix, types.intp, types.intp), emit


@intrinsic
def transpose_tile(typing_context, source, target, row, column):
    """Transpose the tile of `REGISTER_LANES` rows and four columns at ``source[row, column]``.

    The loads place the rows so that no shuffle crosses a group of four lanes, which is slow.
    """

    def emit(context, builder, signature, arguments):
        source_array, target_array, row, column = arguments

        def load_rows(offsets):
            if len(offsets) == 1:
                index = builder.add(row, row.type(offsets[0]))
                pointer = _get_pointer(context, builder, source, source_array, index, column, 4)
                return builder.load(pointer, align=4)
            half = len(offsets) // 2
            halves = load_rows(offsets[:half]), load_rows(offsets[half:])
            return _shuffle(builder, *halves, range(4 * len(offsets)))

        vectors = [load_rows(range(i, REGISTER_LANES, 4)) for i in range(4)]
        patterns = [
            [
                group + half + lane + side
                for group in range(0, REGISTER_LANES, 4)
                for lane in (0, 1)
                for side in (0, REGISTER_LANES)
            ]
            for half in (0, 2)
        ]
        for _ in range(2):  # two perfect shuffles transpose a 4 by 4 matrix
            vectors = [
                _shuffle(builder, vectors[i], vectors[i + 2], pattern)
                for i in (0, 1)
                for pattern in patterns
            ]
        for i, vector in enumerate(vectors):
            position = builder.add(column, column.type(i)), row
            pointer = _get_pointer(
                context, builder, target, target_array, *position, REGISTER_LANES
            )
            builder.store(vector, pointer, align=4)

    return types.void(source, target, types.intp, types.intp), emit


@intrinsic
def insert_fence(typing_context):
    """Stop the compiler from moving or merging memory accesses across this call, at no cost."""

    def emit(context, builder, signature, arguments):
        builder.fence("seq_cst", "singlethread")

    return types.void(), emit


def _get_pointer(context, builder, array_type, array, row, column, lane_count):
    array = context.make_array(array_type)(context, builder, array)
    pointer = cgutils.get_item_pointer(context, builder, array_type, array, [row, column])
    return builder.bitcast(pointer, ir.VectorType(ir.FloatType(), lane_count).as_pointer())


def _shuffle(builder, first, second, lanes):
    """Return the given `lanes` of the concatenation of `first` and `second`."""
    lanes = list(lanes)
    return builder.shuffle_vector(first, second, ir.VectorType(ir.IntType(32), len(lanes))(lanes))


def _call_llvm(builder, name, *vectors):
    vector_type = vectors[0].type
    function_type = ir.FunctionType(vector_type, [vector_type] * len(vectors))
    full_name = f"llvm.{name}.v{vector_type.count}f32"
    function = cgutils.get_or_insert_function(builder.module, function_type, full_name)
    return builder.call(function, vectors)
