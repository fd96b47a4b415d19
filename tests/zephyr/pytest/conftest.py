from pathlib import Path

import harness
import pytest
from application import App


@pytest.fixture(scope="session")
def app(tmp_path_factory: pytest.TempPathFactory) -> App:
    return App(tmp_path_factory.mktemp("zephyr"))


@pytest.fixture(scope="session")
def digits(app: App) -> Path:
    program = app.models / "the digits.pte"
    harness.rushlight("export", harness.ROOT / "models/digits.py", "--target", "cortex-m55", "-o", program)
    return program
