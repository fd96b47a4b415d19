"""What can become of a subtest, and the record that the reports are made from."""

import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from enum import StrEnum

from rushlight.suite.compare import OutputError


class Result(StrEnum):
    """From best to worst. A test counts as its worst subtest."""

    PASS = "Pass"
    PASS_UNDELEGATED = "Pass, nothing delegated"
    SKIPPED = "Skipped by upstream"
    NOT_LOWERED = "Not lowered"
    UNLISTED_OPERATOR = "Unlisted operator"
    TOO_LARGE = "Too large"
    LOWERED_WRONGLY = "Lowered wrongly"
    NO_VERDICT = "No verdict"
    FAIL = "Fail"

    @property
    def passed(self) -> bool:
        return self in (Result.PASS, Result.PASS_UNDELEGATED)


@dataclass(frozen=True)
class Record:
    # As FILE::FUNCTION[PARAMETERS].
    test: str
    flow: str
    subtest: int
    result: Result
    # What went wrong, or the evidence that the fault is the exporter's.
    detail: str = ""
    # The cached case.
    folder: str = ""
    quantize_seconds: float | None = None
    lower_seconds: float | None = None
    run_seconds: float | None = None
    delegated: dict[str, int] = field(default_factory=dict)
    undelegated: dict[str, int] = field(default_factory=dict)
    file_bytes: int | None = None
    # Against the reference, as upstream measures them. None for an output of the wrong shape.
    errors: list[OutputError | None] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.test.rpartition("::")[2]

    def encode(self) -> str:
        """For the way from a worker process to the one that reports."""
        return json.dumps(asdict(self))

    @classmethod
    def decode(cls, text: str) -> "Record":
        fields = json.loads(text)
        errors = [error and OutputError(**error) for error in fields["errors"]]
        return cls(**fields | {"result": Result(fields["result"]), "errors": errors})


@dataclass
class Counts:
    tests: Counter[Result] = field(default_factory=Counter)
    subtests: Counter[Result] = field(default_factory=Counter)


def count(records: Iterable[Record]) -> dict[str, Counts]:
    """The counts of each flow."""
    tests: dict[tuple[str, str], list[Result]] = {}
    for record in records:
        tests.setdefault((record.flow, record.test), []).append(record.result)
    flows: dict[str, Counts] = {}
    for (flow, _), results in tests.items():
        counts = flows.setdefault(flow, Counts())
        counts.subtests.update(results)
        counts.tests[max(results, key=list(Result).index)] += 1
    return flows
