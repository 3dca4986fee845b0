"""Compiles one block kernel to scalar code. `compiler.py` runs this module in a new process.

Numba lowers the kernel with one lane in each value. Its LLVM IR then gets an entry point whose
parameters are 64-bit slots: the number of blocks, and then the flattened kernel arguments.
"""

import re
from typing import Any

import llvmlite.binding as llvm
from numba.core import types

from ..backend import Block, BlockKernel, StreamingKernel
from ..blocks import get_env_slice
from ..cpu.prefetch import PrefetchState
from ..jit import jit_function, jit_inline
from ..lanes.llvm import LANE_INDEX_FUNCTION
from ..records import LANES
from .compiler import ENTRY_POINT, Target

PTX_TRIPLE = "nvptx64-nvidia-cuda"
PTX_ARCHITECTURE = "sm_70"  # the driver compiles PTX for this or any later GPU
_HIDDEN_PARAMETER_COUNT = 3  # numba's result and exception pointers, and the block index

# GPU thread i runs lane i % 16 of block i // 16.
_PTX_ENTRY_POINT = """
declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()
declare i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
declare i32 @llvm.nvvm.read.ptx.sreg.ntid.x()

define i32 @{lane_index_function}() {{
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %lane = urem i32 %thread, {lanes}
  ret i32 %lane
}}

define ptx_kernel void @{entry_point}(i64 %block_count, {slot_parameters}) {{
  %result = alloca ptr
  %exception = alloca ptr
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %group = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %group_size = call i32 @llvm.nvvm.read.ptx.sreg.ntid.x()
  %group_start = mul i32 %group, %group_size
  %env = add i32 %group_start, %thread
  %block32 = udiv i32 %env, {lanes}
  %block = zext i32 %block32 to i64
  %is_in_range = icmp slt i64 %block, %block_count
  br i1 %is_in_range, label %run, label %done
run:
  {conversions}
  %status = call i32 @"{function}"(ptr %result, ptr %exception, i64 %block, {arguments})
  br label %done
done:
  ret void
}}
"""

# The host runs the same threads one after another, and takes the slots as an array.
_HOST_ENTRY_POINT = """
@lane = internal global i32 0

define i32 @{lane_index_function}() {{
  %lane = load i32, ptr @lane
  ret i32 %lane
}}

define void @{entry_point}(ptr %slots) {{
start:
  %result = alloca ptr
  %exception = alloca ptr
  %block_count = load i64, ptr %slots
  %env_count = mul i64 %block_count, {lanes}
  {slot_loads}
  {conversions}
  br label %run
run:
  %env = phi i64 [0, %start], [%next_env, %run]
  %block = udiv i64 %env, {lanes}
  %lane64 = urem i64 %env, {lanes}
  %lane = trunc i64 %lane64 to i32
  store i32 %lane, ptr @lane
  %status = call i32 @"{function}"(ptr %result, ptr %exception, i64 %block, {arguments}) noinline
  %next_env = add i64 %env, 1
  %has_next = icmp slt i64 %next_env, %env_count
  br i1 %has_next, label %run, label %done
done:
  ret void
}}
"""


def _create_thread_function(kernel: BlockKernel) -> Any:
    """Return `function(block_index, arguments)`. Every block has a scratch row of its own."""
    process_block = jit_inline(kernel.function)

    def run_block(block_index: int, arguments: tuple[Any, ...]) -> None:
        process_block(Block(block_index, block_index), *arguments)

    def run_streaming_block(block_index: int, arguments: tuple[Any, ...]) -> None:
        stream = arguments[0]
        rows = stream.output[get_env_slice(block_index)]
        prefetch = PrefetchState(stream.cycle_counts, ((0, 0),), rows, rows)  # it is never read
        process_block(Block(block_index, block_index), rows, prefetch, *arguments[1:])

    return jit_function(run_streaming_block if isinstance(kernel, StreamingKernel) else run_block)


def _format_conversion(index: int, llvm_type: str, target: Target) -> str:
    """Return the IR that converts `%slot{index}` to `%argument{index}`, of `llvm_type`."""
    slot = f"i64 %slot{index}"
    if llvm_type == "ptr" and target == "ptx":  # address space 1 is the GPU's global memory
        return (
            f"%global{index} = inttoptr {slot} to ptr addrspace(1)\n"
            f"%argument{index} = addrspacecast ptr addrspace(1) %global{index} to ptr"
        )
    instruction = {"ptr": "inttoptr", "i64": "bitcast", "double": "bitcast"}.get(llvm_type, "trunc")
    return f"%argument{index} = {instruction} {slot} to {llvm_type}"


def _format_entry_point(function: Any, target: Target) -> str:
    llvm_types = [str(argument.type) for argument in function.arguments][_HIDDEN_PARAMETER_COUNT:]
    slots = list(enumerate(llvm_types))
    return (_PTX_ENTRY_POINT if target == "ptx" else _HOST_ENTRY_POINT).format(
        entry_point=ENTRY_POINT,
        function=function.name,
        lane_index_function=LANE_INDEX_FUNCTION,
        lanes=LANES,
        slot_parameters=", ".join(f"i64 %slot{index}" for index, _ in slots),
        slot_loads="\n".join(
            f"%address{index} = getelementptr i64, ptr %slots, i64 {index + 1}\n"
            f"%slot{index} = load i64, ptr %address{index}"
            for index, _ in slots
        ),
        conversions="\n".join(_format_conversion(*slot, target) for slot in slots),
        arguments=", ".join(f"{llvm_type} %argument{index}" for index, llvm_type in slots),
    )


def _create_target_machine(target: Target) -> Any:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    if target == "ptx":
        return llvm.Target.from_triple(PTX_TRIPLE).create_target_machine(PTX_ARCHITECTURE, opt=3)
    return llvm.Target.from_default_triple().create_target_machine(codemodel="jitdefault")


def generate_code(kernel: BlockKernel, argument_types: Any, target: Target) -> bytes:
    """Return PTX or a host object file for `kernel`; `argument_types` is a numba tuple type."""
    llvm.add_symbol(LANE_INDEX_FUNCTION, 1)  # numba links its own host code, which never runs
    dispatcher = _create_thread_function(kernel)
    signature = (types.intp, argument_types)
    dispatcher.compile(signature)
    overload = dispatcher.overloads[signature]
    source = overload.library.get_llvm_str()
    function = llvm.parse_assembly(source).get_function(overload.fndesc.llvm_func_name)
    source = re.sub(rf"^(target |declare .*@{LANE_INDEX_FUNCTION}\b).*$", "", source, flags=re.M)

    machine = _create_target_machine(target)
    module = llvm.parse_assembly(source + _format_entry_point(function, target))
    module.triple = machine.triple
    module.data_layout = str(machine.target_data)
    for symbol in (*module.functions, *module.global_variables):
        if not symbol.is_declaration and symbol.name != ENTRY_POINT:
            symbol.linkage = "internal"
            if symbol.is_function and target == "ptx":
                symbol.add_function_attribute("alwaysinline")
    options = llvm.create_pipeline_tuning_options(speed_level=3)
    options.loop_vectorization = False
    options.slp_vectorization = False
    pass_builder = llvm.create_pass_builder(machine, options)
    pass_builder.getModulePassManager().run(module, pass_builder)
    return (
        machine.emit_assembly(module).encode() if target == "ptx" else machine.emit_object(module)
    )
