"""Shows how far a run is, and each failure as it happens."""

import time
from collections.abc import Iterable
from typing import TextIO

from rushlight.suite.results import Record, Result

_SECONDS_BETWEEN_LOG_LINES = 15


class Progress:
    def __init__(self, stream: TextIO) -> None:
        self.total = 0
        self._stream = stream
        self._done = self._failed = 0
        self._start = self._shown = time.monotonic()

    def advance(self, records: Iterable[Record]) -> None:
        """Counts one test, given its subtests."""
        bad = [record for record in records if record.result in (Result.FAIL, Result.NO_VERDICT)]
        self._done += 1
        self._failed += bool(bad)
        erase = "\r\x1b[K" if self._stream.isatty() else ""
        for record in bad:
            self._stream.write(f"{erase}{record.result}: {record.flow} {record.name} #{record.subtest}\n")
            self._stream.writelines(f"    {line}\n" for line in (record.detail, record.folder) if line)
        now = time.monotonic()
        last = self._done == self.total
        if erase or last or now - self._shown >= _SECONDS_BETWEEN_LOG_LINES:
            self._shown = now
            line = f"{self._done}/{self.total} tests, {self._failed} failed, {now - self._start:.0f} s"
            self._stream.write(erase + line + ("" if erase and not last else "\n"))
        self._stream.flush()
