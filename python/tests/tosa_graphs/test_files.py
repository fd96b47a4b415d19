"""Versions, refusals, and what `inspect` says."""

import json
import subprocess

import numpy as np
import pytest
from tosa.TosaGraph import TosaGraph

from running import BAKED, LOADED

from .builder import PROPAGATE, Graph
from .trial import check, run


def sum_of(g, type="INT32"):
    g.give(g.call("ADD", [g.given(g.values((2, 3), type), type) for _ in range(2)], (2, 3), type))
    return g


def with_version(graph, major, minor):
    changed = bytearray(graph)
    table = TosaGraph.GetRootAs(changed).Version()._tab
    for slot, number in ((4, major), (6, minor)):
        start = table.Pos + table.Offset(slot)
        changed[start : start + 4] = number.to_bytes(4, "little")
    return bytes(changed)


def refusal(executable, folder, graph, inputs):
    messages = {run(executable, folder, graph, inputs, options) for options in (BAKED, LOADED)}
    assert {each.returncode for each in messages} == {1}
    [message] = {each.stderr for each in messages}
    return message


@pytest.mark.parametrize("version", [(0, 80), (1, 2), (2, 0)])
def test_another_version_is_refused_by_its_number(executable, tmp_path, version):
    g = sum_of(Graph(0))
    message = refusal(executable, tmp_path, with_version(g.serialize(), *version), g.inputs)
    assert "TOSA {}.{}, and Rushlight reads 1.0 and 1.1; export the model again".format(*version) in message


def test_the_version_in_the_file_chooses_its_operators(executable, tmp_path):
    g = Graph(0, version=(1, 1))
    operands = [g.any((1, 2, 2, 1), "INT8"), *map(g.ints, ([2, 2], [1, 1], [0] * 4))]
    g.give(g.call("MAX_POOL2D_ADAPTIVE", operands, (1, 1, 1, 1), "INT8", PROPAGATE))
    check(executable, tmp_path, g, [BAKED])
    assert "UNKNOWN is not in" in refusal(executable, tmp_path, with_version(g.serialize(), 1, 0), g.inputs)


def test_another_extensions_operator_is_refused_by_name(executable, tmp_path):
    g = Graph(0)
    g.give(g.call("CUSTOM", [g.given(g.values((2,), "INT8"), "INT8")], (2,), "INT8", "mine", "ours", []))
    assert "CUSTOM is not in TOSA's integer or float profile" in refusal(
        executable, tmp_path, g.serialize(), g.inputs
    )


def test_a_wrong_shape_is_refused_with_its_operator(executable, tmp_path):
    g = Graph(0)
    g.give(g.call("ABS", [g.given(g.values((2, 3), "INT32"), "INT32")], (2, 4), "INT32"))
    message = refusal(executable, tmp_path, g.serialize(), g.inputs)
    assert "ABS (operator 0 of its graph): its result's shape does not follow" in message


def test_an_index_out_of_range_is_an_error(executable, tmp_path):
    g = Graph(0)
    operands = [g.given(g.values((1, 3, 2), "INT8"), "INT8"), g.given(np.array([[3]], np.int32), "INT32")]
    g.give(g.call("GATHER", operands, (1, 1, 2), "INT8"))
    for options in (BAKED, LOADED):
        result = run(executable, tmp_path, g.serialize(), g.inputs, options)
        assert result.returncode == 1 and "index" in result.stderr


def test_inspect_lists_a_bare_graph(executable, tmp_path):
    (tmp_path / "a.tosa").write_bytes(sum_of(Graph(0, version=(1, 1)), "FP32").serialize())
    text, report = (
        subprocess.run(
            [executable, "inspect", tmp_path / "a.tosa", *options], check=True, capture_output=True, text=True
        ).stdout
        for options in ([], ["--json"])
    )
    assert "TOSA 1.1 graph" in text
    [method] = json.loads(report)["methods"]
    [graph] = method["tosa_graphs"]
    assert (graph["version"], graph["types"], graph["operators"]) == ("1.1", ["FP32"], {"ADD": 1})
    assert [each["shape"] for each in method["inputs"]] == [[2, 3]] * 2


def test_transposes_around_an_elementwise_operator_cancel(executable, tmp_path):
    g = Graph(0)
    turned = g.transposed(g.given(g.values((2, 3, 4), "FP32"), "FP32"), [2, 0, 1])
    g.give(g.transposed(g.call("TANH", [turned], turned.shape, "FP32"), [1, 2, 0]))
    check(executable, tmp_path, g, [BAKED, LOADED])
    report = subprocess.run(
        [executable, "inspect", tmp_path / "graph.tosa", "--json"], check=True, capture_output=True
    )
    [method] = json.loads(report.stdout)["methods"]
    assert [each["operator"] for each in method["placements"]] == ["TOSABackend: functions::tanh<f32>"]
