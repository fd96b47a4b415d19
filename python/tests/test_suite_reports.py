import csv
import io
import json
import math
from xml.etree import ElementTree

import pytest

from rushlight.suite import reports
from rushlight.suite.compare import OutputError
from rushlight.suite.progress import Progress
from rushlight.suite.results import Record, Result, count

PASSED = Record(
    "operators/test_add.py::test_add_dtype[float32]",
    "cortex_m",
    0,
    Result.PASS,
    quantize_seconds=0.25,
    lower_seconds=1.5,
    delegated={"cortex_m::quantized_add": 1},
    undelegated={"cortex_m::quantize_per_tensor": 2},
    file_bytes=1500,
    errors=[OutputError(0.5, 0.125, 40.0), OutputError(0.0, 0.0, math.inf), None],
)
ONE_OF_EACH = [Record(f"f.py::test_{n}", "portable", 0, result, "why") for n, result in enumerate(Result)]


def failed(detail="", test="f.py::test_x"):
    return Record(test, "portable", 0, Result.FAIL, detail)


def csv_rows(records):
    return list(csv.DictReader(io.StringIO(reports.as_csv("", records), newline="")))


def test_csv_has_upstreams_columns_in_upstreams_order():
    from executorch.backends.test.suite.reporting import CSV_FIELD_NAMES

    [row] = csv_rows([PASSED])
    assert [name for name in row if name in CSV_FIELD_NAMES] == CSV_FIELD_NAMES
    assert [row[name] for name in CSV_FIELD_NAMES] == [
        *(PASSED.test, "test_add_dtype", "0", "cortex_m", "float32", "Pass", "Pass", "True", "0.25", "1.5"),
        *("1", "2", '{"cortex_m::quantized_add": 1}', '{"cortex_m::quantize_per_tensor": 2}', "1.5"),
        *("0.5", "0.125", "40.0", "0.0", "0.0", "inf", ""),
    ]
    assert row["Output 2 SNR"] == ""


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", "\t1", "\r1", "  =1"])
def test_csv_text_is_never_a_formula(text):
    [row] = csv_rows([failed(detail=text, test=text)])
    assert row["Error"] == row["Test ID"] == f"'{text}"


def test_csv_keeps_negative_numbers_and_awkward_text():
    record = Record("t", "portable", 0, Result.FAIL, 'a,"b"\nc', errors=[OutputError(1.0, 1.0, -3.0)])
    [row] = csv_rows([record])
    assert (row["Output 0 SNR"], row["Error"]) == ("-3.0", 'a,"b"\nc')


def test_json_is_strict_and_has_the_counts():
    report = json.loads(reports.as_json("title", [PASSED, failed()]), parse_constant=pytest.fail)
    assert report["subtests"][0]["Output 1 SNR"] == "inf"
    assert report["counts"]["portable"] == {"tests": {"Fail": 1}, "subtests": {"Fail": 1}}


def test_junit_fails_only_what_is_ours():
    [suite] = ElementTree.fromstring(reports.as_junit("", ONE_OF_EACH))
    assert suite.attrib == {"name": "portable", "tests": "9", "failures": "1", "errors": "1", "skipped": "5"}
    assert [case[1].get("message") for case in suite if case.find("failure") is not None] == ["Fail: why"]
    assert suite[6].find("skipped").get("message") == "Lowered wrongly: why"


def test_junit_text_stays_text():
    [[case]] = ElementTree.fromstring(reports.as_junit("\0", [failed('"/><a>&\x1b[0m', "f.py::<b>")]))
    assert case.get("name") == "<b> #0"
    assert case.find("failure").get("message") == 'Fail: "/><a>&\ufffd[0m'


def test_markdown_text_stays_text():
    text = reports.as_markdown("", [failed("a|b\n# <i>[x](y) `c` *d* _e_ f_g \\ http://h")])
    assert r"| a\|b \# \<i\>\[x\](y) \`c\` \*d\* \_e\_ f_g \\ http\://h |" in text


def test_markdown_keeps_the_classes_apart_with_the_worst_first():
    lines = reports.as_markdown("", ONE_OF_EACH).splitlines()
    assert [line[3:] for line in lines if line.startswith("## ")] == list(reversed(Result))
    assert "| Total | 9 (9) |" in lines


def test_a_test_counts_as_its_worst_subtest():
    results = [Result.PASS, Result.FAIL, Result.NOT_LOWERED, Result.PASS]
    counts = count(Record("t", "portable", n, result) for n, result in enumerate(results))["portable"]
    assert counts.tests == {Result.FAIL: 1}
    assert counts.subtests == {Result.PASS: 2, Result.FAIL: 1, Result.NOT_LOWERED: 1}


def test_a_record_survives_the_way_between_processes():
    assert Record.decode(PASSED.encode()) == PASSED


def test_progress_names_each_failure_and_its_case():
    stream = io.StringIO()
    progress = Progress(stream)
    progress.total = 2
    progress.advance([PASSED])
    progress.advance([Record("f.py::test_x", "portable", 3, Result.FAIL, "why", "the/case")])
    assert stream.getvalue().startswith(
        "Fail: portable test_x #3\n    why\n    the/case\n2/2 tests, 1 failed"
    )
