"""Runs one exported subtest, and decides whose fault a bad result is."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from rushlight.suite import evidence, tolerances
from rushlight.suite.case import Array, Case
from rushlight.suite.compare import mismatch, output_error
from rushlight.suite.executor import Executor, Refusal, RunError
from rushlight.suite.flows import Flow
from rushlight.suite.results import Record, Result
from rushlight.suite.upstream import listed_operators

_STAGES = {
    "eager": "PyTorch cannot run the model",
    "prepare": "upstream's tester cannot take the model",
    "quantize": "quantising failed",
    "export": "torch.export failed",
    "reference": "PyTorch cannot run the reference",
    "lower": "lowering failed",
    "describe": "the lowered graph cannot be read",
    "serialize": "serialising failed",
}
_ORACLES = {"reference": "PyTorch", "lowered": "the lowered graph"}


def judge(
    test: str, subtest: int, case: Case, flow: Flow, executor: Executor, modes: Sequence[str]
) -> Record:
    in_backend = Counter({name: n for name, n in case.operators.items() if flow.is_backend_operator(name)})
    record = Record(
        test,
        flow.name,
        subtest,
        Result.NOT_LOWERED,
        folder=str(case.folder),
        quantize_seconds=case.seconds.get("quantize"),
        lower_seconds=case.seconds.get("lower"),
        delegated=dict(Counter(case.delegated) + in_backend),
        undelegated=dict(Counter(case.operators) - in_backend),
    )
    if case.failure:
        return replace(record, detail=f"{_STAGES[case.failure['stage']]}: {case.failure['message']}")

    start = time.perf_counter()
    runs = {mode: _attempt(executor, case, mode) for mode in modes}
    record = replace(record, run_seconds=time.perf_counter() - start, file_bytes=case.program.stat().st_size)
    outputs = runs[modes[0]]
    if not isinstance(outputs, RunError):
        record = replace(record, errors=list(map(output_error, outputs, case.values("reference"))))

    if fault := _fault_whatever_the_file(runs):
        result, detail = Result.FAIL, fault
    elif isinstance(outputs, RunError):
        result, detail = _judge_refusal(case, executor, outputs)
    else:
        result, detail = _judge_outputs(case, flow, outputs)
    if result is Result.PASS and flow.has_backend and not record.delegated:
        result = Result.PASS_UNDELEGATED
    return replace(record, result=result, detail=detail)


def _attempt(executor: Executor, case: Case, mode: str) -> list[Array] | RunError:
    try:
        return executor.run(case, mode)
    except RunError as error:
        return error


def _fault_whatever_the_file(runs: dict[str, list[Array] | RunError]) -> str | None:
    """No file excuses a crash, or modes that disagree."""
    all_refused = all(isinstance(run, Refusal) for run in runs.values())
    outputs = {}
    for mode, run in runs.items():
        if not isinstance(run, RunError):
            outputs[mode] = run
        elif not isinstance(run, Refusal):
            return f"the {mode} run broke: {run}"
        elif not all_refused:
            return f"only the {mode} run was refused: {run}"
    if len(outputs) == 2 and (difference := mismatch(outputs["baked"], outputs["loaded"], tolerances.EXACT)):
        return f"baked against loaded, {difference}"
    return None


def _judge_refusal(case: Case, executor: Executor, refusal: RunError) -> tuple[Result, str]:
    if missing := executor.missing_operators(case):
        if listed := missing & listed_operators():
            return Result.FAIL, f"Rushlight lacks {', '.join(sorted(listed))}"
        if missing <= set(case.kernels):
            return Result.UNLISTED_OPERATOR, f"ExecuTorch has no kernel for {', '.join(sorted(missing))}"
    if reason := evidence.for_refusal(case):
        return Result.LOWERED_WRONGLY, f"{reason}. Rushlight refuses it: {refusal}"
    return Result.FAIL, f"refused: {refusal}"


def _judge_outputs(case: Case, flow: Flow, outputs: list[Array]) -> tuple[Result, str]:
    if flow.oracle in case.unavailable:
        return Result.LOWERED_WRONGLY, f"the lowered graph fails in Python: {case.unavailable[flow.oracle]}"
    tight = tolerances.tight(case, flow)
    if difference := mismatch(outputs, case.values(flow.oracle), tight):
        problem = f"against {_ORACLES[flow.oracle]}, {difference}"
    elif difference := mismatch(outputs, case.values("reference"), tolerances.UPSTREAM):
        problem = f"against the reference, {difference}"
    else:
        return Result.PASS, ""
    if reason := evidence.for_outputs(case, flow, outputs):
        return Result.LOWERED_WRONGLY, reason
    return Result.FAIL, problem
