"""The record that pytest or unittest sends as its tests end. `report/events.rs` reads it."""

import json
import os
from _thread import allocate_lock
from os import getpid

VARIABLE = "SPIKE_SEAL_EVENTS"
END = b'{"event": "end"}\n'
# With the record's name, this fits the 512 bytes that every system writes to a pipe in one go.
PIECE = 448


def is_wanted() -> bool:
    """Return whether a runner that starts now is the proof's, and not one that a test started."""
    return bool(os.environ.get(VARIABLE)) and "PYTEST_CURRENT_TEST" not in os.environ


class Record:
    """One call's events. Between `begin` and `leave`, every other runner below it is silent."""

    def __init__(self, runner: str) -> None:
        self.folder = os.environ[VARIABLE]
        self.name = os.urandom(16).hex()
        # Kept open, since a test may replace `open` or the file system. Python warns at exit of an
        # open file, unless its descriptor is another's to close.
        descriptor = os.open(os.path.join(self.folder, "pipe"), os.O_WRONLY)
        self.file = open(descriptor, "wb", buffering=0, closefd=False)  # noqa: SIM115
        self.encode = json.JSONEncoder(ensure_ascii=False).encode
        self.process = getpid()
        self.sending = allocate_lock()
        self.lines: list[bytes | None] = []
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
        """Drop a record that holds no result, as if the runner had never started."""
        self.leave(finished=False)
        self.add(event="discard")
        descriptor = self.file.fileno()
        self.file.close()
        os.close(descriptor)

    def add(self, **event: object) -> bytes:
        """Write an event, and return its line."""
        line = self.encode(event).encode("utf-8", "replace") + b"\n"
        # A test that forks may leave its child running the rest of the tests.
        if getpid() == self.process:
            name, text = self.name.encode(), line[:-1]
            with self.sending:
                self.lines.append(line)
                for at in range(0, len(text), PIECE):
                    mark = b"+" if at + PIECE < len(text) else b" "
                    self.file.write(name + mark + text[at : at + PIECE] + b"\n")
        return line

    def withdraw(self, line: bytes) -> None:
        """Take back the end, or a failure that unittest has tried again."""
        if getpid() == self.process and line in self.lines:
            number = self.lines.index(line)
            self.lines[number] = None
            self.add(event="withdraw", line=number)

    def test(self, file: "str | None", name: "list[str]", outcome: str) -> bytes:
        """Write a test's result, and return its line."""
        return self.add(event="test", file=file, name=name, outcome=outcome)

    def skipped_subtests(self, file: "str | None", name: "list[str]", count: int) -> None:
        """Write each as a test, so that a new skip is noticed though its parent passes."""
        for number in range(1, count + 1):
            title = f"{''.join(name[-1:])}[skipped subtest {number}]"
            self.test(file, [*name[:-1], title], "skipped")
