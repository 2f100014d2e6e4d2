"""SIMD vectors for Numba kernels.

Numba leaves short or irregular loops scalar, so kernels spell their vectors out. These are LLVM's
portable vector types: any number of lanes works on any CPU, in as many registers as it takes.

A lane count must be a constant. Arithmetic, comparisons, ``&``, ``|`` and ``<<`` work lane by lane;
a number beside a vector takes the vector's type, and ``vector[i]`` reads one lane. Memory is a
C-ordered array or a `pointer`, addressed by flat element offset with no bounds check.
"""

import functools
import inspect
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.datamodel import DataModelManager
from numba.core.typing import Context, Signature
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from spcrf._compile.jit import inline

# Values within kernels. Their operators exist only in compiled code, out of a type checker's sight.
Vec: TypeAlias = Any
Pointer: TypeAlias = Any

_Emit: TypeAlias = Callable[["_Emitter"], ir.Value | None]
_Typed: TypeAlias = tuple[types.Type, _Emit]
_Memory: TypeAlias = types.Array | types.CPointer
_Int: TypeAlias = types.Integer
_Count: TypeAlias = types.IntegerLiteral


class Vector(types.Type):
    """The Numba type of `lanes` numbers, or booleans, of one `dtype`."""

    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype}, {lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: DataModelManager, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


class _Emitter:
    """Writes the LLVM instructions of one primitive, whose arguments go by their positions."""

    def __init__(
        self, context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: tuple
    ) -> None:
        self.context, self.builder = context, builder
        self.types, self.values = signature.args, values
        self.result = context.get_value_type(signature.return_type)

    def shuffle(self, first: ir.Value, lanes: Sequence[int], second: ir.Value = None) -> ir.Value:
        order = ir.Constant(ir.VectorType(ir.IntType(32), len(lanes)), list(lanes))
        return self.builder.shuffle_vector(first, first if second is None else second, order)

    def as_vector(self, position: int, vector: Vector) -> ir.Value:
        """Return an argument as `vector`, broadcasting it if it is a number."""
        value, kind = self.values[position], self.types[position]
        if isinstance(kind, Vector):
            return value
        number = self.context.cast(self.builder, value, kind, vector.dtype)
        single = ir.Constant(ir.VectorType(number.type, 1), None)
        single = self.builder.insert_element(single, number, cgutils.int32_t(0))
        return self.shuffle(single, [0] * vector.lanes)

    def address(self, memory: int, offset: int | None = None) -> ir.Value:
        """Return the address that a memory argument and any offset argument name."""
        start, kind = self.values[memory], self.types[memory]
        if isinstance(kind, types.Array):
            if kind.layout != "C":
                raise TypeError(f"vectors need a C-ordered array, not {kind}")
            start = self.context.make_array(kind)(self.context, self.builder, start).data
        if offset is None:
            return start
        count = self.context.cast(self.builder, self.values[offset], self.types[offset], types.intp)
        return self.builder.gep(start, [count])

    def read(self, address: ir.Value, lanes: int) -> ir.Value:
        vector = ir.VectorType(address.type.pointee, lanes)
        return self.builder.load(self.builder.bitcast(address, vector.as_pointer()), align=1)

    def write(self, address: ir.Value, vector: ir.Value) -> None:
        self.builder.store(vector, self.builder.bitcast(address, vector.type.as_pointer()), align=1)

    def call(self, name: str, result: ir.Type, *arguments: ir.Value) -> ir.Value:
        """Call an LLVM intrinsic that is overloaded on the type of its last argument."""
        vector = arguments[-1].type
        full_name = f"llvm.{name}.v{vector.count}{vector.element.intrinsic_name}"
        prototype = ir.FunctionType(result, [argument.type for argument in arguments])
        function = cgutils.get_or_insert_function(self.builder.module, prototype, full_name)
        return self.builder.call(function, arguments)


def _lowering(emit: _Emit) -> Callable[..., ir.Value]:
    return lambda *state: emit(_Emitter(*state))


def _primitive(define: Callable[..., _Typed]) -> Any:
    """Make an operation for kernels from a function of its arguments' Numba types.

    That function returns the type of the result, and a way to emit the instructions.
    """

    @functools.wraps(define)
    def typed(_: object, *kinds: types.Type) -> tuple[Signature, Callable[..., ir.Value]]:
        result, emit = define(*kinds)
        return result(*kinds), _lowering(emit)

    # Numba matches a call to these parameters, and expects its own context first.
    context = inspect.Parameter("context", inspect.Parameter.POSITIONAL_ONLY)
    parameters = [context, *inspect.signature(define).parameters.values()]
    vars(typed)["__signature__"] = inspect.Signature(parameters)
    return intrinsic(prefer_literal=True)(typed)


def _first_vector(*kinds: types.Type) -> Any:
    return next((kind for kind in kinds if isinstance(kind, Vector)), None)


# Lane counts that Python chooses

Width = tuple[bool, ...]


def width(lanes: int) -> Width:
    """Wrap a lane count for a kernel, which is then compiled for each count that it meets."""
    return (False,) * lanes  # The length of a tuple is part of its type.


@_primitive
def constant(wrapped: types.UniTuple) -> _Typed:
    """Return the lane count of a `width`."""
    return types.literal(len(wrapped)), lambda e: e.result(len(wrapped))


# Memory


@_primitive
def pointer(address: _Int, dtype: types.NumberClass) -> _Typed:
    """View an integer address as memory of `dtype`."""
    return types.CPointer(dtype.dtype), lambda e: e.builder.inttoptr(e.values[0], e.result)


@_primitive
def load(memory: _Memory, offset: _Int, lanes: _Count) -> _Typed:
    """Read `lanes` consecutive elements."""
    result = Vector(memory.dtype, lanes.literal_value)
    return result, lambda e: e.read(e.address(0, 1), result.lanes)


@_primitive
def load_matrix(memory: _Memory, offset: _Int, rows: _Count, columns: _Count) -> _Typed:
    """Read ``rows * columns`` consecutive elements: to Numba, a product is not a constant."""
    result = Vector(memory.dtype, rows.literal_value * columns.literal_value)
    return result, lambda e: e.read(e.address(0, 1), result.lanes)


@_primitive
def store(memory: _Memory, offset: _Int, vector: Vector) -> _Typed:
    """Write a vector to consecutive elements of its own type."""
    if vector.dtype != memory.dtype:
        raise TypeError(f"cannot store {vector} in {memory}")
    return types.void, lambda e: e.write(e.address(0, 1), e.values[2])


@_primitive
def prefetch(memory: _Memory, offset: _Int) -> _Typed:
    """Start to bring an element into the cache. An offset past the end is harmless."""

    def emit(e: _Emitter) -> None:
        address = e.builder.bitcast(e.address(0, 1), cgutils.voidptr_t)
        prototype = ir.FunctionType(ir.VoidType(), [address.type, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(e.builder.module, prototype, "llvm.prefetch.p0")
        read, keep_close, data = (cgutils.int32_t(flag) for flag in (0, 3, 1))
        e.builder.call(function, [address, read, keep_close, data])

    return types.void, emit


# Making and rearranging vectors


@_primitive
def broadcast(number: types.Type, lanes: _Count) -> _Typed:
    """Fill `lanes` lanes with a number, keeping its type: ``broadcast(float32(0), 16)``."""
    result = Vector(types.unliteral(number), lanes.literal_value)
    return result, lambda e: e.as_vector(0, result)


@_primitive
def lane_numbers(lanes: _Count) -> _Typed:
    """Return the int32 vector 0, 1, 2 and so on."""
    result = Vector(types.int32, lanes.literal_value)
    return result, lambda e: ir.Constant(e.result, list(range(result.lanes)))


@_primitive
def repeat(vector: Vector, times: _Count) -> _Typed:
    """Repeat each lane, as `numpy.repeat` does."""
    result = Vector(vector.dtype, vector.lanes * times.literal_value)
    order = [lane // times.literal_value for lane in range(result.lanes)]
    return result, lambda e: e.shuffle(e.values[0], order)


@_primitive
def tile(vector: Vector, lanes: _Count) -> _Typed:
    """Repeat a whole vector until it has at least `lanes` lanes."""
    result = Vector(vector.dtype, max(vector.lanes, lanes.literal_value))
    order = [lane % vector.lanes for lane in range(result.lanes)]
    return result, lambda e: e.shuffle(e.values[0], order)


@_primitive
def fan_out(tiled: Vector, lanes: _Count) -> _Typed:
    """Broadcast each of four numbers that are tiled, to a vector of its own.

    No number leaves its group of four lanes: on some CPUs that takes four times as long.
    """
    result = types.UniTuple(Vector(tiled.dtype, lanes.literal_value), 4)
    orders = [[lane // 4 * 4 + own for lane in range(lanes.literal_value)] for own in range(4)]
    return result, lambda e: e.context.make_tuple(
        e.builder, result, [e.shuffle(e.values[0], order) for order in orders]
    )


@_primitive
def transpose(vector: Vector, rows: _Count) -> _Typed:
    """Transpose a row-major matrix of `rows` rows. Both sides must be powers of two."""

    def emit(e: _Emitter) -> ir.Value:
        # Rounds of two-register shuffles: LLVM lowers one large shuffle lane by lane.
        size, height = vector.lanes, rows.literal_value
        width, matrix = size // height, e.values[0]
        zipped = [lane // 2 + lane % 2 * size // 2 for lane in range(size)]
        unzipped = [*range(0, size, 2), *range(1, size, 2)]
        for _ in range(int(math.log2(min(height, width)))):
            matrix = e.shuffle(matrix, zipped if height <= width else unzipped)
        return matrix

    return vector, emit


@_primitive
def convert(vector: Vector, dtype: types.NumberClass) -> _Typed:
    """Convert each lane to `dtype`, as `astype` does."""
    source, target = vector.dtype, dtype.dtype
    signed = getattr(source, "signed", False)
    wider = target.bitwidth > getattr(source, "bitwidth", 1)
    match isinstance(source, types.Float), isinstance(target, types.Float):
        case True, True:
            instruction = "fpext" if wider else "fptrunc"
        case True, False:
            instruction = "fptosi" if target.signed else "fptoui"
        case False, True:
            instruction = "sitofp" if signed else "uitofp"
        case _:
            instruction = ("sext" if signed else "zext") if wider else "trunc"
    result = Vector(target, vector.lanes)
    return result, lambda e: getattr(e.builder, instruction)(e.values[0], e.result)


@_primitive
def reinterpret(vector: Vector, dtype: types.NumberClass) -> _Typed:
    """Read the same bits as `dtype`, as `view` does."""
    result = Vector(dtype.dtype, vector.lanes * vector.dtype.bitwidth // dtype.dtype.bitwidth)
    return result, lambda e: e.builder.bitcast(e.values[0], e.result)


# Lane by lane


@_primitive
def select(mask: Vector, chosen: types.Type, other: types.Type) -> _Typed:
    """Choose by a mask, as `numpy.where` does. One of the choices may be a number."""
    result = _first_vector(chosen, other)
    return result, lambda e: e.builder.select(
        e.values[0], e.as_vector(1, result), e.as_vector(2, result)
    )


@_primitive
def multiply_add(a: types.Type, b: types.Type, c: types.Type) -> _Typed:
    """Return ``a * b + c`` for floats, in one instruction where the CPU has it."""
    result = _first_vector(a, b, c)
    return result, lambda e: e.call(
        "fmuladd", e.result, *(e.as_vector(i, result) for i in range(3))
    )


def _float_function(name: str) -> Any:
    def function(vector: Vector) -> _Typed:
        return vector, lambda e: e.call(name, e.result, e.values[0])

    return _primitive(function)


absolute = _float_function("fabs")
rint = _float_function("rint")
sqrt = _float_function("sqrt")


@inline
def maximum(a: Vec, b: Vec) -> Vec:
    return select(a > b, a, b)


@inline
def exp(x: Vec) -> Vec:
    """Return e**x for float32 x <= 80, to a few parts in a million.

    The result stops falling at e**-40, so that its products stay clear of slow denormals.
    """
    power = maximum(x, -40.0) * math.log2(math.e)
    # Adding 1.5 * 2**23 rounds to a whole number and leaves it in the low bits.
    shifted = power + 12582912.0
    part = power - (shifted - 12582912.0)
    series = multiply_add(part, 1.3400432e-3, 9.6760365e-3)
    series = multiply_add(part, series, 5.5503272e-2)
    series = multiply_add(part, series, 2.4022107e-1)
    series = multiply_add(part, series, 6.9314718e-1)
    series = multiply_add(part, series, 1.0)
    exponent = reinterpret(shifted, types.int32) << 23
    return reinterpret(reinterpret(series, types.int32) + exponent, types.float32)


# Across lanes


@_primitive
def total(vector: Vector) -> _Typed:
    """Add up a power of two of lanes, in the same order on every CPU."""

    def emit(e: _Emitter) -> ir.Value:
        add = e.builder.fadd if isinstance(vector.dtype, types.Float) else e.builder.add
        sums = e.values[0]
        while half := sums.type.count // 2:
            sums = add(e.shuffle(sums, range(half)), e.shuffle(sums, range(half, 2 * half)))
        return e.builder.extract_element(sums, cgutils.int32_t(0))

    return vector.dtype, emit


def _row_reduction(combine: Callable[[ir.IRBuilder, ir.Value, ir.Value], ir.Value]) -> Any:
    """Define ``function(floats, columns)``, which reduces each row of a row-major matrix."""

    def function(vector: Vector, columns: _Count) -> _Typed:
        result = Vector(vector.dtype, vector.lanes // columns.literal_value)

        def emit(e: _Emitter) -> ir.Value:
            rows = e.values[0]
            while (size := rows.type.count) > result.lanes:
                rows = combine(e.builder, *(e.shuffle(rows, range(odd, size, 2)) for odd in (0, 1)))
            return rows

        return result, emit

    return _primitive(function)


row_sums = _row_reduction(lambda builder, a, b: builder.fadd(a, b))
row_maxima = _row_reduction(
    lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b)
)


@_primitive
def bits(mask: Vector) -> _Typed:
    """Pack a mask into an int64, lane 0 lowest. It is zero if no lane is set."""
    packed = ir.IntType(mask.lanes)
    return types.int64, lambda e: e.builder.zext(e.builder.bitcast(e.values[0], packed), e.result)


@_primitive
def first_bit(packed: _Int) -> _Typed:
    """Return the position of the lowest set bit of a non-zero int64."""
    return types.int64, lambda e: e.builder.cttz(e.values[0], cgutils.true_bit)


# Operators


def _define_operator(name: str, emit: Callable[..., ir.Value], gives_mask: bool = False) -> None:
    function = getattr(operator, f"__{name}__")

    @type_callable(function)
    def infer(_: Context) -> Callable[..., types.Type | None]:
        def result(left: types.Type, right: types.Type) -> Vector | None:
            vector = _first_vector(left, right)
            if vector and all(x == vector or isinstance(x, types.Number) for x in (left, right)):
                return Vector(types.boolean, vector.lanes) if gives_mask else vector
            return None

        return result

    def emit_operator(e: _Emitter) -> ir.Value:
        vector = _first_vector(*e.types)
        return emit(e.builder, vector.dtype, e.as_vector(0, vector), e.as_vector(1, vector))

    for operands in (Vector, Vector), (Vector, types.Number), (types.Number, Vector):
        lower_builtin(function, *operands)(_lowering(emit_operator))


def _define_arithmetic(name: str, for_floats: str, for_integers: str) -> None:
    def emit(builder: ir.IRBuilder, dtype: types.Type, left: ir.Value, right: ir.Value) -> ir.Value:
        instruction = for_floats if isinstance(dtype, types.Float) else for_integers
        return getattr(builder, instruction)(left, right)

    _define_operator(name, emit)
    _define_operator(f"i{name}", emit)


def _define_comparison(name: str, symbol: str) -> None:
    def emit(builder: ir.IRBuilder, dtype: types.Type, left: ir.Value, right: ir.Value) -> ir.Value:
        if isinstance(dtype, types.Float):
            return builder.fcmp_ordered(symbol, left, right)
        signed = getattr(dtype, "signed", False)
        return (builder.icmp_signed if signed else builder.icmp_unsigned)(symbol, left, right)

    _define_operator(name, emit, gives_mask=True)


_define_arithmetic("add", "fadd", "add")
_define_arithmetic("sub", "fsub", "sub")
_define_arithmetic("mul", "fmul", "mul")
_define_arithmetic("truediv", "fdiv", "")
_define_arithmetic("and", "", "and_")
_define_arithmetic("or", "", "or_")
_define_arithmetic("lshift", "", "shl")
_define_comparison("lt", "<")
_define_comparison("le", "<=")
_define_comparison("gt", ">")
_define_comparison("ge", ">=")
_define_comparison("eq", "==")
_define_comparison("ne", "!=")


@type_callable(operator.getitem)
def _infer_lane(_: Context) -> Callable[..., types.Type | None]:
    return lambda vector, lane: vector.dtype if isinstance(vector, Vector) else None


lower_builtin(operator.getitem, Vector, types.Integer)(
    _lowering(lambda e: e.builder.extract_element(*e.values))
)
