"""Gives a compiled model persistent state, which Vela 5.2 cannot.

The model's second input moves into region 5. Two transfers are added to the U55's command stream: one fetches
that input from there, and one leaves the output there for the next call.
"""

import copy
import struct

from executorch.exir._serialize._program import PTEFile, serialize_pte_binary
from torch import Tensor

from rushlight.lowering import Program

HEADER = struct.Struct("<16sI12x")
PORT = struct.Struct("<9i")
SCRATCH, STATE = 1, 5
# The driver actions before the stream. The last word has its length.
ACTION_BYTES = 32

DMA_START, DMA_WAIT, KERNEL_WAIT, SOURCE_REGION, TARGET_REGION = 0x010, 0x011, 0x012, 0x130, 0x131
# These are followed by a word.
SOURCE, TARGET, LENGTH = 0x4030, 0x4031, 0x4032


def _blocks(payload: bytes) -> dict[bytes, bytes]:
    blocks, start = {}, 0
    while start < len(payload):
        name, length = HEADER.unpack_from(payload, start)
        start += HEADER.size
        blocks[name.rstrip(b"\0")] = payload[start : start + length]
        start += length + -length % 16
    return blocks


def _transfer(source: tuple[int, int], target: tuple[int, int], length: int) -> bytes:
    """Each end is a region and an offset."""
    regions = SOURCE_REGION | source[0] << 16, TARGET_REGION | target[0] << 16
    words = KERNEL_WAIT, *regions, SOURCE, source[1], TARGET, target[1], LENGTH, length, DMA_START, DMA_WAIT
    return struct.pack(f"<{len(words)}I", *words)


def _with_state(payload: bytes, initial: bytes) -> bytes:
    blocks = _blocks(payload)
    first, second = blocks[b"inputs"][4 : 4 + PORT.size], blocks[b"inputs"][4 + PORT.size :]
    fed, result = PORT.unpack(second)[7], PORT.unpack(blocks[b"outputs"][4:])[7]
    actions, commands = blocks[b"cmd_data"][:ACTION_BYTES], blocks[b"cmd_data"][ACTION_BYTES:]
    fetch = _transfer((STATE, 0), (SCRATCH, fed), len(initial))
    keep = _transfer((SCRATCH, result), (STATE, 0), len(initial))
    commands = fetch + commands[:-4] + keep + commands[-4:]

    del blocks[b"vela_end_stream"]
    blocks |= {
        b"cmd_data": actions[:-2] + struct.pack("<H", len(commands) // 4) + commands,
        b"inputs": struct.pack("<I", 1) + first,
        b"persistent_size": struct.pack("<I", len(initial)),
        b"persistent_init": initial,
        b"vela_end_stream": b"",
    }
    return b"".join(
        HEADER.pack(name, len(data)) + data + bytes(-len(data) % 16) for name, data in blocks.items()
    )


def with_feedback(program: Program, initial: Tensor) -> bytes:
    """`program` is one delegate, with two int8 inputs."""
    schema = copy.deepcopy(program.serialised.executorch_program)
    [plan], [payload] = schema.execution_plan, schema.backend_delegate_data
    [call] = plan.chains[0].instructions
    call.instr_args.args.remove(plan.inputs.pop())
    payload.data = _with_state(payload.data, initial.numpy().tobytes())
    return bytes(serialize_pte_binary(PTEFile(program=schema)))
