"""The pytest plugin that stands in for upstream's conftest.py, in each process that runs tests."""

import functools
from collections.abc import Generator
from pathlib import Path
from typing import Any
from unittest import mock

import pytest
import torch

from rushlight import haste
from rushlight.suite.cache import Cache
from rushlight.suite.case import Case
from rushlight.suite.executor import Executor
from rushlight.suite.export import Subtest, export, seed
from rushlight.suite.flows import FLOWS
from rushlight.suite.judge import judge
from rushlight.suite.selection import function_name, select
from rushlight.suite.session import RECORD, split_id
from rushlight.suite.settings import Settings


class Runner:
    """What upstream's tests know as `test_runner`. Unlike upstream's, it goes on after a bad subtest."""

    def __init__(self, item: pytest.Item, settings: Settings) -> None:
        self._item = item
        self._settings = settings
        self._test, self._flow_name = split_id(item.nodeid)
        self._subtest = 0
        # The tests read this attribute.
        self._flow = FLOWS[self._flow_name].load()

    def lower_and_run_model(
        self,
        model: torch.nn.Module,
        inputs: Any,
        generate_random_test_inputs: bool = True,
        dynamic_shapes: Any = None,
    ) -> None:
        subtest = Subtest(model, inputs, generate_random_test_inputs, dynamic_shapes)
        cache = _cache(self._flow_name, self._settings.cache)
        case = Case(cache.case(self._test, self._subtest, functools.partial(export, subtest, self._flow)))
        executor = Executor(Path(self._settings.command), self._settings.where)
        record = judge(
            self._test, self._subtest, case, FLOWS[self._flow_name], executor, self._settings.modes
        )
        self._item.user_properties.append((RECORD, record.encode()))
        self._subtest += 1


@functools.cache
def _cache(flow: str, root: str) -> Cache:
    return Cache.of(FLOWS[flow], Path(root))


def _settings(config: pytest.Config) -> Settings:
    return Settings.decode(config.getoption("rushlight_settings"))


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--rushlight-settings")


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector: pytest.Collector) -> Generator[None, Any, Any]:
    if not collector.nodeid.startswith("operators/"):
        return (yield)
    # Upstream spares its backends NaN, infinity and in-place activations. A CPU runtime should take them.
    with mock.patch("unittest.skip", lambda reason: lambda test: test):
        return (yield)


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    metafunc.parametrize("test_runner", _settings(metafunc.config).flows, indirect=True)


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    settings = _settings(config)
    chosen = select((split_id(item.nodeid)[0] for item in items), settings)
    items[:] = [item for item in items if split_id(item.nodeid)[0] in chosen]
    items.sort(key=lambda item: settings.flows.index(split_id(item.nodeid)[1]))


@pytest.fixture(scope="session")
def tuned_process() -> None:
    # Sums must not depend on the number of cores.
    torch.set_num_threads(1)
    haste.tune_process()


@pytest.fixture
def test_runner(request: pytest.FixtureRequest, tuned_process: None) -> Runner:
    test, flow = split_id(request.node.nodeid)
    skip, reason = FLOWS[flow].load().should_skip_test(function_name(test), request.node.callspec.params)
    if skip:
        pytest.skip(reason)
    runner = Runner(request.node, _settings(request.config))
    seed(test)
    return runner
