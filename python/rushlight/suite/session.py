"""Runs pytest over the installed tests, and gathers the records from every worker."""

import os
from collections.abc import Sequence

import pytest

from rushlight.suite.flows import FLOWS
from rushlight.suite.progress import Progress
from rushlight.suite.results import Record, Result
from rushlight.suite.settings import Settings
from rushlight.suite.upstream import tests_folder

# The user property that carries a record in a test's report.
RECORD = "rushlight_record"


def split_id(node_id: str) -> tuple[str, str]:
    """Separates a pytest ID into the test, which is the same in every flow, and the flow."""
    function, _, bracketed = node_id.partition("[")
    parameters = bracketed.removesuffix("]").split("-")
    flow = next(parameter for parameter in parameters if parameter in FLOWS)
    parameters.remove(flow)
    return (f"{function}[{'-'.join(parameters)}]" if parameters else function), flow


class Session:
    def __init__(self, progress: Progress) -> None:
        self.records: list[Record] = []
        # Why the run is incomplete.
        self.problems: list[str] = []
        self._progress = progress

    def run(self, suites: Sequence[str], settings: Settings, jobs: int) -> None:
        # Neither the user's pytest set-up nor upstream's has a say.
        os.environ.pop("PYTEST_ADDOPTS", None)
        arguments = [
            *(str(tests_folder() / suite) for suite in suites),
            f"--rootdir={tests_folder()}",
            f"--config-file={os.devnull}",
            "--noconftest",
            "--disable-plugin-autoload",
            "--import-mode=importlib",
            "--assert=plain",
            *("-p", "no:cacheprovider", "-p", "no:logging", "-p", "no:terminal", "-W", "ignore"),
            *("-p", "rushlight.suite.plugin", f"--rushlight-settings={settings.encode()}"),
            *(("-p", "xdist.plugin", f"--numprocesses={jobs}") if jobs > 1 else ()),
        ]
        status = pytest.main(arguments, plugins=[self])
        finished = (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED, pytest.ExitCode.NO_TESTS_COLLECTED)
        if status not in finished and not self.problems:
            self.problems.append(f"pytest stopped early: {pytest.ExitCode(status).name}")
        self.records.sort(key=lambda record: (settings.flows.index(record.flow), record.test, record.subtest))

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self.problems.append(f"cannot collect {report.nodeid}: {report.longreprtext}")

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self._progress.total = len(session.items)

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: Sequence[str]) -> None:
        self._progress.total = len(ids)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        # Each test has one report that tells: its call's, or else that of whatever came in the way.
        if report.when == "teardown" or (report.when == "setup" and report.passed):
            return
        records = [Record.decode(str(value)) for name, value in report.user_properties if name == RECORD]
        test, flow = split_id(report.nodeid)
        if report.skipped and isinstance(report.longrepr, tuple):
            reason = report.longrepr[2].removeprefix("Skipped: ")
            records.append(Record(test, flow, len(records), Result.SKIPPED, reason))
        elif not report.passed:
            records.append(Record(test, flow, len(records), Result.NO_VERDICT, report.longreprtext[-2000:]))
        self.records += records
        self._progress.advance(records)
