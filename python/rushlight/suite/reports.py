"""Writes the records as CSV, JSON, JUnit and Markdown."""

import csv
import io
import json
import math
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from rushlight.suite.results import Record, Result, count
from rushlight.suite.selection import function_name

Row = dict[str, Any]


def write_all(folder: Path, title: str, records: Sequence[Record]) -> None:
    writers = {"csv": as_csv, "json": as_json, "xml": as_junit, "md": as_markdown}
    for extension, writer in writers.items():
        text = writer(title, records)
        (folder / f"report.{extension}").write_text(text, "utf-8", errors="backslashreplace", newline="")


def _rows(records: Sequence[Record]) -> list[Row]:
    outputs = max((len(record.errors) for record in records), default=0)
    return [_row(record, outputs) for record in records]


def _row(record: Record, outputs: int) -> Row:
    """Upstream's columns under upstream's names, then ours."""
    row = {
        "Test ID": record.test,
        "Test Case": function_name(record.test),
        "Subtest": record.subtest,
        "Flow": record.flow,
        "Params": record.test.partition("[")[2].removesuffix("]"),
        "Result": _verdict(record.result),
        "Result Detail": record.result.value,
        "Delegated": bool(record.delegated),
        "Quantize Time (s)": _rounded(record.quantize_seconds),
        "Lower Time (s)": _rounded(record.lower_seconds),
        "Delegated Nodes": sum(record.delegated.values()),
        "Undelegated Nodes": sum(record.undelegated.values()),
        "Delegated Ops": record.delegated,
        "Undelegated Ops": record.undelegated,
        "PTE Size (Kb)": record.file_bytes and record.file_bytes / 1000,
    }
    for index in range(outputs):
        error = record.errors[index] if index < len(record.errors) else None
        row[f"Output {index} Error Max"] = _rounded(error.largest if error else None)
        row[f"Output {index} Error MAE"] = _rounded(error.mean if error else None)
        row[f"Output {index} SNR"] = _rounded(error.snr_db if error else None)
    return row | {"Error": record.detail, "Run Time (s)": _rounded(record.run_seconds), "Case": record.folder}


def _verdict(result: Result) -> str:
    if result.passed:
        return "Pass"
    return {Result.FAIL: "Fail", Result.NO_VERDICT: "Error"}.get(result, "Skip")


def _rounded(value: float | None) -> float | None:
    return None if value is None else float(f"{value:.4g}")


def _text(value: Any) -> str:
    if isinstance(value, dict):
        return json.dumps(value) if value else ""
    return "" if value is None else str(value)


def as_csv(title: str, records: Sequence[Record]) -> str:
    rows = _rows(records)
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerows(rows[:1])
    writer.writerows(map(_csv_cell, row.values()) for row in rows)
    return text.getvalue()


def _csv_cell(value: Any) -> str:
    # A spreadsheet would take such text for a formula.
    is_formula = isinstance(value, str) and re.match(r"[\t\r]|\s*[=+\-@]", value)
    return f"'{value}" if is_formula else _text(value)


def as_json(title: str, records: Sequence[Record]) -> str:
    counts = {flow: vars(each) for flow, each in count(records).items()}
    rows = [{name: _json_value(value) for name, value in row.items()} for row in _rows(records)]
    return json.dumps({"title": title, "counts": counts, "subtests": rows}, indent=1, allow_nan=False) + "\n"


def _json_value(value: Any) -> Any:
    # JSON has no infinity, which is the SNR of an exact result.
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def as_junit(title: str, records: Sequence[Record]) -> str:
    root = ElementTree.Element("testsuites", name=_xml_text(title))
    all_rows = _rows(records)
    for flow in count(records):
        rows = [row for row in all_rows if row["Flow"] == flow]
        verdicts = [row["Result"] for row in rows]
        totals = {"failures": "Fail", "errors": "Error", "skipped": "Skip"}
        counts = {total: verdicts.count(verdict) for total, verdict in totals.items()}
        suite = _element(root, "testsuite", name=flow, tests=len(rows), **counts)
        for row in rows:
            _add_junit_case(suite, row)
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="unicode") + "\n"


def _add_junit_case(suite: ElementTree.Element, row: Row) -> None:
    file, _, name = row["Test ID"].partition("::")
    case = _element(
        suite,
        "testcase",
        classname=f"{row['Flow']}.{file.removesuffix('.py').replace('/', '.')}",
        name=f"{name} #{row['Subtest']}",
        time=row["Run Time (s)"] or 0,
    )
    properties = _element(case, "properties")
    for column, value in row.items():
        if _text(value):
            _element(properties, "property", name=column, value=value)
    if tag := {"Fail": "failure", "Error": "error", "Skip": "skipped"}.get(row["Result"]):
        _element(case, tag, message=f"{row['Result Detail']}: {row['Error']}")


def _element(parent: ElementTree.Element, tag: str, **attributes: Any) -> ElementTree.Element:
    return ElementTree.SubElement(parent, tag, {key: _xml_text(value) for key, value in attributes.items()})


def _xml_text(value: Any) -> str:
    # XML cannot hold these characters even as references.
    return re.sub(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]", "\ufffd", _text(value))


def as_markdown(title: str, records: Sequence[Record]) -> str:
    lines = [f"# {_markdown_text(title)}", "", *_table(summary(records))]
    for result in reversed(Result):
        rows = _rows([record for record in records if record.result is result])
        # The heading and the ID say these already.
        repeated = ("Test Case", "Params", "Result", "Result Detail")
        columns = [name for row in rows[:1] for name in row if name not in repeated]
        columns = [name for name in columns if any(_text(row[name]) for row in rows)]
        if rows:
            lines += [
                "",
                f"## {result}",
                "",
                *_table([columns, *([row[c] for c in columns] for row in rows)]),
            ]
    return "\n".join(lines) + "\n"


def summary(records: Sequence[Record]) -> list[list[str]]:
    """A table of the counts, with a column for each flow."""
    flows = count(records)
    table = [["Tests (subtests)", *flows]]
    for result in Result:
        table.append([result, *(f"{c.tests[result]} ({c.subtests[result]})" for c in flows.values())])
    return [*table, ["Total", *(f"{c.tests.total()} ({c.subtests.total()})" for c in flows.values())]]


def _table(rows: Sequence[Sequence[Any]]) -> Iterable[str]:
    header, *body = ("| " + " | ".join(map(_markdown_text, row)) + " |" for row in rows)
    return [header, "|---" * len(rows[0]) + "|", *body]


def _markdown_text(value: Any) -> str:
    one_line = re.sub(r"[\s\x00-\x1f]+", " ", _text(value))
    # An underscore inside a word is plain text already. The last two would become links.
    return re.sub(r"[\\`*\[\]<>|&~$#@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.", r"\\\g<0>", one_line)
