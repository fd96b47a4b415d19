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
from rushlight.suite.upstream import listed_operators, planned_bytes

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
_ADDRESS_SPACE = 1 << 32
_ORACLES = {"reference": "the reference", "lowered": "the lowered graph"}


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
        result, detail = _judge_refusal(case, flow, executor, outputs)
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


def _judge_refusal(case: Case, flow: Flow, executor: Executor, refusal: RunError) -> tuple[Result, str]:
    missing = executor.missing_operators(case) & set(case.kernels)
    if missing and (listed := missing & listed_operators()):
        return Result.FAIL, f"Rushlight lacks {', '.join(sorted(listed))}"
    if proof := evidence.of_no_meaning(case, flow):
        return Result.LOWERED_WRONGLY, proof
    if missing:
        return Result.UNLISTED_OPERATOR, f"ExecuTorch has no kernel for {', '.join(sorted(missing))}"
    if (planned := planned_bytes(case.program)) > _ADDRESS_SPACE:
        return Result.TOO_LARGE, f"the file plans {planned:,} bytes, more than a 32-bit core can address"
    return Result.FAIL, f"refused: {refusal}"


def _judge_outputs(case: Case, flow: Flow, outputs: list[Array]) -> tuple[Result, str]:
    oracle = tolerances.oracle(case, flow)
    if difference := mismatch(outputs, case.values(oracle), tolerances.tight(case, flow)):
        problem = f"against {_ORACLES[oracle]}, {difference}"
    elif difference := mismatch(outputs, case.values("reference"), tolerances.UPSTREAM):
        problem = f"against the reference, {difference}"
    else:
        return Result.PASS, ""
    proof = evidence.of_no_meaning(case, flow) or evidence.of_wrong_meaning(case, flow, outputs)
    if proof := proof or evidence.of_wrong_stream(case, flow) or evidence.of_undefined_result(case):
        return Result.LOWERED_WRONGLY, proof
    return Result.FAIL, problem
