"""Runs VGF graphs on Arm's scenario runner for the `rushlight` command, in the SDK's own environment.

A request is a line of JSON and then its data. The reply is one byte and then its data. Any failure ends the
process, with the reason on the standard error.

    do      fields                  data                   reply
    open
    load    bytes, inputs, outputs  the VGF file
    run     graph                   each input's elements  each output's elements
"""

import ctypes
import json
import math
import os
import sys
import tempfile
from typing import Any, BinaryIO

import numpy as np
import scenario_runner_py as runner

_FORMATS = {
    "bool": runner.Format.R8BoolArm,
    "int8": runner.Format.R8Sint,
    "uint8": runner.Format.R8Uint,
    "int16": runner.Format.R16Sint,
    "int32": runner.Format.R32Sint,
    "int64": runner.Format.R64Sint,
    "float16": runner.Format.R16Sfloat,
    "float32": runner.Format.R32Sfloat,
}

Port = dict[str, Any]


class Graph:
    def __init__(self, vgf: bytes, inputs: list[Port], outputs: list[Port]) -> None:
        builder, info = runner.ScenarioBuilder(), runner.VgfInfo()
        with tempfile.NamedTemporaryFile(suffix=".vgf") as file:
            file.write(vgf)
            file.flush()
            info.load_source(file.name)
        dispatch = runner.DispatchVgfData(builder.add_vgf(info))
        self.inputs, self.outputs = (
            [(port, builder.add_tensor(port["shape"], _FORMATS[port["dtype"]])) for port in ports]
            for ports in (inputs, outputs)
        )
        dispatch.bindings = [
            runner.TypedBinding(0, port["binding"], tensor, runner.DescriptorType.TensorArm)
            for port, tensor in self.inputs + self.outputs
        ]
        builder.add_dispatch_vgf(dispatch)
        self.scenario = builder.build()

    def run(self, data: BinaryIO) -> bytes:
        for port, tensor in self.inputs:
            dtype = np.dtype(port["dtype"])
            elements = np.frombuffer(data.read(math.prod(port["shape"]) * dtype.itemsize), dtype)
            self.scenario.upload(tensor, elements.reshape(port["shape"]))
        self.scenario.run()
        return b"".join(self.scenario.download(tensor).tobytes() for _, tensor in self.outputs)


def _keep_shader_compiler(layer: str, offset: int) -> None:
    """The layer sets glslang up and tears it down for each shader, which is most of a graph's compile time.

    glslang counts its users, so one more keeps it up. The layer does not export the function for that.
    """
    anchor = ctypes.cast(ctypes.CDLL(layer).vkGetInstanceProcAddr, ctypes.c_void_p).value or 0
    ctypes.CFUNCTYPE(ctypes.c_int)(anchor + offset)()


def _serve(requests: BinaryIO, replies: BinaryIO) -> None:
    graphs: list[Graph] = []
    for request in map(json.loads, requests):
        data = b""
        match request["do"]:
            case "open":
                runner.ScenarioBuilder().build()
            case "load":
                graphs.append(Graph(requests.read(request["bytes"]), request["inputs"], request["outputs"]))
            case "run":
                data = graphs[request["graph"]].run(requests)
        replies.write(b"\0" + data)
        replies.flush()
    # Nothing needs the time that Vulkan takes to tear down.
    os._exit(0)


def main() -> None:
    # The SDK logs to the standard output.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    sys.tracebacklimit = 0
    _keep_shader_compiler(sys.argv[1], int(sys.argv[2]))
    _serve(sys.stdin.buffer, replies)


if __name__ == "__main__":
    main()
