"""Runs a graph as a bare file, and holds its outputs to the reference model's."""

import subprocess

import numpy as np
import tosa_reference_model

from running import difference

_RELATIVE = {"FP32": 1e-5, "FP16": 4e-3}


def run(executable, folder, graph, inputs, options=()):
    (folder / "graph.tosa").write_bytes(graph)
    for index, values in enumerate(inputs):
        np.save(folder / f"input_{index}.npy", values)
    names = (word for index in range(len(inputs)) for word in ("-i", f"input_{index}.npy"))
    arguments = [executable, "run", "graph.tosa", *names, "-o", ".", *options]
    return subprocess.run(arguments, cwd=folder, capture_output=True, text=True, timeout=900)


def check(executable, folder, g, modes):
    graph = g.serialize()
    expected, status = tosa_reference_model.run(graph, g.inputs)
    assert status == tosa_reference_model.GraphStatus.TOSA_VALID
    for options in modes:
        result = run(executable, folder, graph, g.inputs, options)
        assert result.returncode == 0, result.stderr
        for index, (tensor, want) in enumerate(zip(g.outputs, expected, strict=True)):
            relative = _RELATIVE.get(tensor.type, 0)
            absolute = relative * float(np.nanmax(abs(want.astype(float)), initial=0))
            problem = difference(np.load(folder / f"output_{index}.npy"), want, relative, absolute)
            assert not problem, f"output {index}, {tensor}, with {options}: {problem}"
