"""Reads the commands and the examples out of the docs, for the tests that run them."""

import re
import shlex
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

# Each example that a test runs, by some text that only it has.
RUN = {
    "baked_c": "rushlight_model_init_baked(",
    "load_c": "rushlight_load_bytes(",
    "npu_file_c": "RUSHLIGHT_NPU_FILE",
    "counters_c": "rushlight_npu_count(",
    "update_c": "rushlight_update_begin(",
    "baked_rust": "baked_model()",
    "shaped_rust": "run_shaped(",
    "extension_rust": "extension!(",
    "model_python": "KeywordSpotter",
    "inspector_python": "Inspector(",
}
# The others are taken from one of these, which other tests run.
SOURCES = (
    "examples/embassy/build.rs",
    "examples/embassy/src/main.rs",
    "python/rushlight/suite/flows.py",
    "runner/src/real_npu.rs",
)


def blocks(*languages: str, page: str = "") -> list[str]:
    texts = [path.read_text() for path in PAGES if page in ("", path.stem)]
    found = [block for text in texts for block in re.findall(r"(?ms)^```(\w*)\n(.*?)^```$", text)]
    return [code for language, code in found if language in languages]


def example(name: str) -> str:
    [code] = [code for code in blocks("c", "rust", "python") if RUN[name] in code]
    return code


def commands(page: str) -> list[list[str]]:
    lines = "".join(blocks("sh", page=page)).replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True) for line in lines]


def needs_a_board(command: list[str]) -> bool:
    return command[0] == "west" or bool({"--port", "--elf"} & set(command))
