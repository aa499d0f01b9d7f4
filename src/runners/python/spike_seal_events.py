"""The record that pytest or unittest leaves as its tests end. `report/events.rs` reads it."""

import json
import os
from os import getpid

VARIABLE = "SPIKE_SEAL_EVENTS"
END = b'{"event": "end"}\n'


def is_wanted() -> bool:
    """Return whether a runner that starts now is the proof's, and not one that a test started."""
    return bool(os.environ.get(VARIABLE)) and "PYTEST_CURRENT_TEST" not in os.environ


class Record:
    """One file of events. Between `begin` and `leave`, every other runner below it is silent."""

    def __init__(self, runner: str) -> None:
        self.folder = os.environ[VARIABLE]
        self.name = os.urandom(16).hex()
        self.path = os.path.join(self.folder, self.name + ".jsonl")
        # Kept open, since a test may replace `open` or the file system. Python warns at exit of an
        # open file, unless its descriptor is another's to close.
        descriptor = os.open(self.path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o666)
        self.file = open(descriptor, "ab", buffering=0, closefd=False)  # noqa: SIM115
        self.encode = json.JSONEncoder(ensure_ascii=False).encode
        self.process = getpid()
        self.lines: list[bytes] = []
        self.add(event="start", runner=runner)

    def begin(self) -> None:
        """Mark the runner as running, for the first time or again."""
        os.environ[VARIABLE] = ""
        self.withdraw(END)

    def leave(self, finished: bool) -> None:
        """Mark the runner as stopped, having reached its end or not."""
        os.environ[VARIABLE] = self.folder
        if finished:
            self.add(event="end")

    def discard(self) -> None:
        """Remove the record, as if the runner had never started."""
        self.leave(finished=False)
        descriptor = self.file.fileno()
        self.file.close()
        os.close(descriptor)
        os.unlink(self.path)

    def add(self, **event: object) -> bytes:
        """Write an event, and return its line."""
        line = self.encode(event).encode("utf-8", "replace") + b"\n"
        # A test that forks may leave its child running the rest of the tests.
        if getpid() == self.process:
            self.lines.append(line)
            self.file.write(line)
        return line

    def withdraw(self, line: bytes) -> None:
        """Take back an event that no longer holds."""
        if getpid() == self.process and line in self.lines:
            self.lines.remove(line)
            self.file.truncate(0)
            self.file.write(b"".join(self.lines))

    def test(self, file: "str | None", name: "list[str]", outcome: str) -> bytes:
        """Write a test's result, and return its line."""
        return self.add(event="test", file=file, name=name, outcome=outcome)

    def skipped_subtests(self, file: "str | None", name: "list[str]", count: int) -> None:
        """Write each as a test, so that a new skip is noticed though its parent passes."""
        for number in range(1, count + 1):
            title = f"{''.join(name[-1:])}[skipped subtest {number}]"
            self.test(file, [*name[:-1], title], "skipped")
