"""A hook in unittest: run every test, and record the last attempt at each.

It listens to the result of the outermost suite, so it works under any runner that runs a suite.
"""

import functools
import os
import re
import sys
import traceback
from collections.abc import Callable, Iterator
from os import getpid
from types import TracebackType
from typing import Any

import spike_seal_canary as canary
from spike_seal_events import Record, is_wanted

# Before Python 3.9 a script's `__file__` is relative, and a test may change folder.
START = os.getcwd()
# What each method of a result means. An expected failure is a skip, as it is in pytest.
OUTCOMES = {
    "addSuccess": "passed",
    "addFailure": "failed",
    "addError": "failed",
    "addUnexpectedSuccess": "failed",
    "addSkip": "skipped",
    "addExpectedFailure": "skipped",
}
# The state of a result in which a suite tears down no class or module, before or after its tests.
BETWEEN_FIXTURES = {
    "_previousTestClass": None,
    "_moduleSetUpFailed": False,
    "_testRunEntered": True,
}
STARTS_UNITTEST = r"(unittest|absltest)\.main\(|TestRunner\(|from unittest import .*\bmain\b"


def absolute(path: object) -> "str | None":
    """Return a path from the root, if there is one."""
    return os.path.normpath(os.path.join(START, path)) if isinstance(path, str) else None


def file_of(module: str) -> "str | None":
    """Return the file of a module that has been imported."""
    return absolute(getattr(sys.modules.get(module), "__file__", None))


def source(file: "str | None") -> str:
    """Return a file's text, to look for words in."""
    try:
        with open(file or "", encoding="utf-8", errors="replace") as opened:
            return opened.read()
    except OSError:
        return ""


def defines_tests(file: "str | None") -> bool:
    """Return whether tests will be reported under this file once it can be imported."""
    text = source(file)
    # A mixin has no base, and its tests are reported under the files that use it.
    has_case = re.search(r"(?m)^class (.*\(.*Test|\w*Test\w*\((?!(object)?\)))", text)
    return bool(has_case) and "def test" in text


def identify(test: Any) -> "tuple[str | None, tuple[str, ...]]":
    """Return a test's file, and its names within that file."""
    kind, whole = type(test), str(test.id())
    if hasattr(test, "_dt_test"):
        return absolute(test._dt_test.filename), (whole,)
    if hasattr(test, "_testFunc"):
        return file_of(getattr(test._testFunc, "__module__", "")), (whole,)
    prefix = f"{kind.__module__}.{kind.__qualname__}."
    method = re.sub("^" + re.escape(prefix), "", whole)
    return file_of(kind.__module__), (kind.__qualname__, method)


def tests_in(suite: Any) -> "Iterator[Any]":
    """Yield the tests of a suite and of the suites in it."""
    for test in suite:
        if hasattr(test, "addTest"):
            yield from tests_in(test)
        elif hasattr(test, "id"):
            yield test


def is_placeholder(test: Any) -> bool:
    """Return whether the loader made this test up, to stand for a name that it could not load."""
    return type(test).__module__ == "unittest.loader"


def failed_file(placeholder: Any) -> "str | None":
    """Return the file whose import, or whose `load_tests`, failed or skipped."""
    name, error = placeholder._testMethodName, str(getattr(placeholder, "_exception", ""))
    if hasattr(sys.modules.get(name), "load_tests"):
        return file_of(name)
    tails = tuple(os.sep + name.replace(".", os.sep) + end for end in (".py", "/__init__.py"))
    # A failed import keeps its traceback as text, and may keep only the last part of its name.
    found = [absolute(path) for path in re.findall(r'File "(.*)", line', error)]
    if not error:
        found = [absolute((folder or ".") + tail) for folder in sys.path for tail in tails]
    return next((it for it in found if it and it.endswith(tails) and os.path.isfile(it)), None)


def unknown_name(test: Any) -> "str | None":
    """Return the error, if this stands for a module, class or method that does not exist."""
    error = getattr(test, "_exception", None) if is_placeholder(test) else None
    if error is None or failed_file(test) or "in <module>" in str(error):
        return None
    return f"unittest cannot find {test._testMethodName}: {str(error).strip().splitlines()[-1]}"


class Recorder:
    """The record of every suite that this process runs."""

    def __init__(self) -> None:
        self.record = Record("unittest")
        # The line of each failure, which a retry withdraws.
        self.failures: dict[object, bytes] = {}
        self.has_failed = False
        self.styles = canary.Styles()
        self.canaries: set[tuple[str, str]] = set()

    def fault(self, event: str, file: "str | None", name: str) -> None:
        self.has_failed = True
        self.record.add(event=event, file=file, name=name)


class Listener:
    """Follows the result of one outermost suite."""

    def __init__(self, recorder: Recorder, result: Any, tests: "list[Any]") -> None:
        self.recorder, self.record, self.result = recorder, recorder.record, result
        self.planned = [(type(test), identify(test), is_marked_skip(test)) for test in tests]
        # A suite of nothing but tests that have failed is another attempt at them.
        self.is_retry = all(name in recorder.failures for _, name, _ in self.planned)
        self.outcomes: dict[object, set[str]] = {}
        self.skipped_subtests: dict[object, int] = {}
        self.previous: object = None
        self.own_methods: dict[str, Any] = {}
        self.unloaded: list[str | None] = []
        # The outcomes of the canary, while it runs.
        self.canaries: dict[object, str] | None = None

    def attach(self) -> None:
        listeners: dict[str, Callable[..., None]] = {
            method: functools.partial(self.on_outcome, outcome)
            for method, outcome in OUTCOMES.items()
        }
        listeners.update(addSubTest=self.on_subtest, stopTest=self.on_stop)
        # Followed only so that they miss the canary.
        listeners.update(startTest=lambda *_: None, addDuration=lambda *_: None)
        for name, listener in listeners.items():
            if hasattr(self.result, name):
                self.own_methods[name] = vars(self.result).get(name)
                setattr(self.result, name, self.followed(getattr(self.result, name), listener))
        self.result.failfast = False

    def followed(self, method: Any, listener: "Callable[..., None]") -> Any:
        """Return a result's method, made to call a listener after it, and to miss the canary."""

        @functools.wraps(method)
        def both(*args: Any, **keywords: Any) -> Any:
            returned = method(*args, **keywords) if self.canaries is None else None
            if args:
                listener(*args)
            return returned

        return both

    def detach(self) -> None:
        for name, method in self.own_methods.items():
            vars(self.result).pop(name, None)
            if method is not None:
                setattr(self.result, name, method)

    def on_outcome(self, outcome: str, test: Any, *_: object) -> None:
        if hasattr(test, "test_case") and type(test).__name__ == "_SubTest":
            name = identify(test.test_case)
            if outcome == "skipped":
                self.skipped_subtests[name] = self.skipped_subtests.get(name, 0) + 1
                # unittest then says nothing of the test itself, unless it fails.
                outcome = "passed"
            self.outcomes.setdefault(name, set()).add(outcome)
        elif type(test).__name__ == "_ErrorHolder":
            if self.canaries is None:
                self.on_fixture(outcome, test.id())
        elif is_placeholder(test):
            file = failed_file(test)
            self.unloaded.append(file)
            if outcome == "failed":
                holder = file if defines_tests(file) else None
                self.recorder.fault("unloaded", holder, file or test._testMethodName)
            else:
                self.record.test(file, [] if file else [test._testMethodName], "skipped")
        else:
            self.outcomes.setdefault(identify(test), set()).add(outcome)

    def on_subtest(self, test: Any, _subtest: object, error: object) -> None:
        if error is not None:
            self.on_outcome("failed", test)

    def on_fixture(self, outcome: str, description: str) -> None:
        """Record a class's or a module's fixture, which unittest calls `setUpClass (a.B)`."""
        fixture, _, owner = description.rstrip(")").partition(" (")
        owned = [
            (name, is_marked)
            for kind, name, is_marked in self.planned
            if owner in (kind.__module__, f"{kind.__module__}.{kind.__qualname__}")
        ]
        hides_tests = fixture.startswith("setUp")
        for (file, names), is_marked in owned:
            if hides_tests and (is_marked or outcome == "skipped"):
                self.record.test(file, list(names), "skipped")
        if outcome == "failed":
            file, names = owned[0][0] if owned else (None, (owner,))
            parts = [file, names[0] if fixture.endswith("Class") else None, fixture]
            event = "unloaded" if hides_tests else "hook_failed"
            self.recorder.fault(event, file, "::".join(filter(None, parts)))

    def on_stop(self, test: Any) -> None:
        name = identify(test)
        outcomes, failures = self.outcomes.pop(name, None), self.recorder.failures
        if not outcomes:
            return
        worst = next(it for it in ("failed", "skipped", "passed") if it in outcomes)
        if self.canaries is not None:
            self.canaries[name[1]] = worst
            return
        if test is self.previous or self.is_retry:
            self.record.withdraw(failures.pop(name, b""))
        line = self.record.test(name[0], list(name[1]), worst)
        self.record.skipped_subtests(name[0], list(name[1]), self.skipped_subtests.pop(name, 0))
        self.previous = test
        if worst == "failed":
            failures[name] = line

    def on_end(self) -> None:
        if getattr(self.result, "shouldStop", False):
            self.record.add(event="cut_short")
        is_explained = self.recorder.has_failed or self.recorder.failures
        if not is_explained and not self.result.wasSuccessful():
            self.recorder.fault("hook_failed", None, "unittest, which counted a failure")
        outcomes = set(canary.attempt(self.run_canary).items())
        for style, outcome in sorted(outcomes - self.recorder.canaries):
            self.record.add(event="canary", name=style, outcome=outcome)
        self.recorder.canaries |= outcomes

    def run_canary(self) -> "dict[str, str]":
        """Run the canaries on the real result, and return the outcome of each style."""
        if not self.planned:
            return {}
        unittest, styles = sys.modules["unittest"], self.recorder.styles
        styles.read([*(file for _, (file, _), _ in self.planned), *self.unloaded])
        cases = canary.test_cases((kind for kind, _, _ in self.planned), styles)
        load = unittest.TestLoader().loadTestsFromTestCase
        suite = unittest.TestSuite([load(kind) for kind, _ in cases])
        before = {name: getattr(self.result, name) for name in BETWEEN_FIXTURES}
        outcomes = self.canaries = {}
        try:
            for name, value in BETWEEN_FIXTURES.items():
                setattr(self.result, name, value)
            suite(self.result)
        finally:
            self.canaries = None
            for name, value in before.items():
                setattr(self.result, name, value)
        return canary.by_style(
            (it, outcomes[kind.__qualname__, method])
            for kind, canaries in cases
            for method, it in canaries.items()
            if (kind.__qualname__, method) in outcomes
        )


def is_marked_skip(test: Any) -> bool:
    """Return whether a decorator keeps this test from passing."""
    method = getattr(test, getattr(test, "_testMethodName", ""), None)
    marks = ("__unittest_skip__", "__unittest_expecting_failure__")
    return any(getattr(holder, mark, False) for holder in (test, method) for mark in marks)


recorders: "dict[int, Recorder]" = {}


def recorded(run: Any) -> Any:
    """Return a suite's method, made to record its tests if no other suite is running."""

    @functools.wraps(run)
    def run_and_record(suite: Any, *args: Any, **keywords: Any) -> Any:
        result = args[0] if args else keywords.get("result")
        can_listen = hasattr(result, "__dict__") and hasattr(result, "wasSuccessful")
        if not is_wanted() or not can_listen:
            return run(suite, *args, **keywords)
        if getpid() not in recorders:
            recorders[getpid()] = Recorder()
        recorder, tests = recorders[getpid()], list(tests_in(suite))
        listener, finished = Listener(recorder, result, tests), False
        unknown = next(filter(None, map(unknown_name, tests)), None)
        del tests
        recorder.record.begin()
        if unknown:
            recorder.record.add(event="not_started", message=unknown)
        else:
            listener.attach()
        try:
            returned = run(suite, *args, **keywords)
            if not unknown:
                listener.on_end()
            finished = True
            return returned
        finally:
            listener.detach()
            recorder.record.leave(finished)

    return run_and_record


def watched(load: Any) -> Any:
    """Return a loader's method, made to leave an unfinished record if an import ends the process."""

    @functools.wraps(load)
    def load_on_record(*args: Any, **keywords: Any) -> Any:
        record, exiting = Record("unittest") if is_wanted() else None, False
        try:
            return load(*args, **keywords)
        except SystemExit:
            # A module may run its own tests as it is imported, and then exit.
            exiting = not recorders
            raise
        finally:
            if record and exiting:
                record.file.close()
            elif record:
                record.discard()

    return load_on_record


def install() -> None:
    """Hook into unittest, which has been imported."""
    import unittest

    # A subclass may replace `run`, and a script may call `run` itself.
    for kind, method in ((unittest.BaseTestSuite, "__call__"), (unittest.TestSuite, "run")):
        setattr(kind, method, recorded(getattr(kind, method)))
    for method in ("discover", "loadTestsFromName"):
        setattr(unittest.TestLoader, method, watched(getattr(unittest.TestLoader, method)))


def record_crash(error: BaseException, trace: TracebackType) -> None:
    """Record the error that is ending this process, if it kept unittest from loading its tests."""
    frames = [frame for frame, _ in traceback.walk_tb(trace)]
    names = [str(frame.f_globals.get("__name__")) for frame in frames]
    if recorders or not is_wanted() or names[0] not in ("__main__", "runpy"):
        return
    files = [absolute(it.f_code.co_filename) for it in frames if it.f_code.co_name == "<module>"]
    script = files[0] if names[0] == "__main__" else None
    if not (
        "unittest.loader" in names
        or ("django.core.management" in names and sys.argv[1:2] == ["test"])
        or re.search(STARTS_UNITTEST, source(script))
    ):
        return
    files.append(absolute(getattr(error, "filename", None)))
    named_so = [it for it in files if it and re.search(r"/test[^/]*$|_test\.py$", it)]
    file = next(filter(defines_tests, [script, *named_so]), None)
    record = Record("unittest")
    if type(error).__name__ == "SkipTest":
        record.test(file, [] if file else ["unittest"], "skipped")
    else:
        record.add(event="unloaded", file=file, name=file or "the tests of unittest")
    record.file.close()
