"""CUDA for a `DeviceProgram`. It calls `deploy/cuda/runtime.h`."""

from collections.abc import Iterator
from functools import lru_cache
from hashlib import sha256
from math import prod

from loopwright.emit.c.expressions import SUM
from loopwright.emit.c.statements import INDENT, Statements
from loopwright.ir.build import constant
from loopwright.ir.device import CALL, THREAD, DeviceArray, DeviceProgram, Kernel
from loopwright.ir.expr import Index, Var
from loopwright.ir.region import Dialect
from loopwright.ir.stmt import Assign, Body
from loopwright.ir.types import Pointer
from loopwright.ir.walk import find

_C = Statements(Dialect())
_show = _C.show
_NAME = "\0"


@lru_cache(maxsize=64)
def cuda_unit(program: DeviceProgram) -> tuple[str, tuple[str, ...]]:
    """What tells its function from all others, and its lines. The first ends in the number of arguments."""
    kernels = (line for each in program.kernels for line in (*_kernel(each), ""))
    text = "\n".join([f"namespace unit_{_NAME} {{", *kernels, *_function(program), f"}}  // namespace unit_{_NAME}"])
    key = f"{sha256(text.encode()).hexdigest()[:12]}_{len(program.changes)}"
    return key, tuple(text.replace(_NAME, key).split("\n"))


def symbol(key: str) -> str:
    return f"loopwright_cuda_{key}"


def _indented(lines: Iterator[str] | list[str]) -> list[str]:
    return [INDENT + line for line in lines]


def _declared(variable: Var) -> str:
    return _show.type(variable.type, _show(variable))


def _kernel(kernel: Kernel) -> Iterator[str]:
    sides = [(constant(each.last) or 0) - (constant(each.first) or 0) + 1 for each in kernel.threads]
    stored = {each.target.base for each in find(kernel.body, Assign) if isinstance(each.target, Index)}
    stored |= {each.parts for each in kernel.sums}

    def parameter(variable: Var) -> str:
        if not isinstance(variable.type, Pointer):
            return _declared(variable)
        const = "" if variable in stored else "const "
        return f"{const}{_show.type(variable.type.to)} *__restrict__ {_show(variable)}"

    bounds = f"{prod(sides)}, {kernel.resident}" if kernel.resident > 1 else prod(sides)
    yield f"static __global__ void __launch_bounds__({bounds}) lw_{kernel.name}("
    yield from _indented([", ".join(map(parameter, kernel.parameters)) + ") {"])
    lines = list(_C.body(kernel.body))
    for axis, each in zip("xyz", kernel.blocks, strict=False):
        name, start = f"lw_{each.counter}", f"{_show(each.first, SUM)} + (long)blockIdx.{axis}"
        head = f"for (long {name} = {start}; {name} <= {_show(each.last)}; {name} += gridDim.{axis}) {{"
        lines = [head, *_indented(lines), "}"]
    x, y, *_ = *sides, 1, 1
    start_lines = [
        *(f"alignas(16) __shared__ {_declared(each)};" for each in kernel.tiles),
        f"[[maybe_unused]] const {_declared(THREAD)} = threadIdx.x + {x} * (threadIdx.y + {y} * threadIdx.z);",
        *(
            f"[[maybe_unused]] const long lw_{each.counter} = {_show(each.first)} + (long)threadIdx.{axis};"
            for axis, each in zip("xyz", kernel.threads, strict=False)
        ),
    ]
    sums = (
        f"LW_collect<'{each.op}', {prod(sides)}>({_show(each.parts)}, {_show(each.value)}, {_show(THREAD)});"
        for each in kernel.sums
    )
    yield from (*_indented([*start_lines, *lines, *sums]), "}")


def _function(program: DeviceProgram) -> Iterator[str]:
    hosts = [each.host for each in program.arrays if each.host]
    at = {variable: f"at{number}" for number, variable in enumerate([*program.values, *hosts], start=1)}
    # Two files may hold the same variant.
    yield f'extern "C" __attribute__((weak)) void {symbol(_NAME)}('
    yield from _indented([", ".join(["int *status", *(f"void *{each}" for each in at.values())]) + ") {"])
    yield from (*_indented(_steps(program, at)), "}")


def _steps(program: DeviceProgram, at: dict[Var, str]) -> Iterator[str]:
    call, arrays = _show(CALL), program.arrays
    used = {*find((*program.gather, *program.work, *program.scatter), Var)}

    def part(comment: str, body: Body) -> Iterator[str]:
        yield from (f"// {comment}", *_C.body(body)) if body else ()

    yield from (f"LW_Call {call};", f"if (!{call}.ok) return;")
    for variable, address in at.items():
        of = _show.type(variable.type)
        value = f"*({of} *){address}" if variable in program.values else f"({of}){address}"
        yield f"[[maybe_unused]] {_declared(variable)} = {value};"
    yield from (f"LW_Array<{each.type.name}, {each.rank}> {_show(each.record)};" for each in arrays)
    yield from part("Which cells are used.", program.survey)
    yield from (line for each in arrays for line in _allocation(each, used))
    sums = {each: f"{_show(each.value)}__sum" for each in program.sums}
    for each, name in sums.items():
        yield f"LW_Sum<'{each.op}', {_show.type(each.value.type)}> {name}({call}, {_show(each.value)});"
        yield f"{_declared(each.parts)} = {name}.parts;"
    yield f"if (!{call}.ok) return;"
    yield from part("The rows that are read.", program.gather)
    for array in (each for each in arrays if each.is_read):
        record = _show(array.record)
        assert array.host
        source = f"{record}.staged" if array.is_gathered else f"{_show(array.host)} + {record}.first"
        yield f"{record}.upload({call}, {source});"
    yield from (f"{call}.start();", *_C.body(program.work), f"{call}.stop();")
    written = (_show(each.record) for each in arrays if each.is_written and each.host)
    yield from (f"{name}.download({call});" for name in (*written, *sums.values()))
    yield f"if (!{call}.finish()) return;"
    yield from part("Just the elements that the original writes.", program.scatter)
    yield from (f"*({_show.type(each.value.type)} *){at[each.value]} = {name}.total();" for each, name in sums.items())
    yield "*status = 1;"


def _allocation(array: DeviceArray, used: set[Var]) -> Iterator[str]:
    record, is_staged = _show(array.record), array.is_gathered or bool(array.is_written and array.host)
    yield f"{record}.allocate({_show(CALL)}, {int(is_staged)}, {int(array.has_marks)});"
    for name, variable in array.parts.items():
        field = f"stride[{name.removeprefix('stride')}]" if name.startswith("stride") else name
        if variable in used:
            yield f"{_declared(variable)} = {record}.{field};"
