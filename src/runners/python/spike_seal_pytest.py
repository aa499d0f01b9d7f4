"""A pytest plugin: run every test, and record the last attempt at each."""

import contextlib
import os
import re
import shutil
import sys
from collections.abc import Generator
from typing import Any

import pytest
import spike_seal_pytest_canary as canary
from spike_seal_canary import attempt as attempt_canary
from spike_seal_events import VARIABLE, Record, is_wanted

# Where the report goes that stands in for this plugin when plugins are turned off.
FOLDER = os.environ.get("SPIKE_SEAL_PYTEST", "")
# The key under which an xdist worker hands over its canary's outcomes.
CANARY = "spike_seal_canary"
# The plugins that a module registered as it was imported.
slipped_in: "list[object]" = []

# pytest-cov measures every file unless it is told which, but none whose path starts with "<".
for own in ("canary", "events", "pytest", "pytest_canary"):
    sys.modules[f"spike_seal_{own}"].__file__ = f"<spike-seal>/spike_seal_{own}.py"


class Attempt:
    """What is known of one try at a test, from its setup to its teardown."""

    def __init__(self, file: str) -> None:
        self.file = file
        self.outcomes: set[str] = set()
        self.skipped_subtests = 0
        self.is_retried = False


class FileStamp:
    """Puts the test's file on each report. A node id lacks it if the file is outside the root."""

    @staticmethod
    def stamp(node: Any, outcome: Any) -> None:
        if outcome.excinfo is None:
            outcome.get_result().spike_seal_file = str(getattr(node, "path", None) or node.fspath)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: Any) -> "Generator[None, Any, None]":
        self.stamp(collector, (yield))

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, item: Any) -> "Generator[None, Any, None]":
        self.stamp(item, (yield))


class Listener:
    """Turns reports into one outcome a test, for the real tests and the canary alike."""

    def __init__(self, config: Any) -> None:
        self.root = str(getattr(config, "rootpath", None) or config.rootdir)
        self.attempts: dict[str, Attempt] = {}
        self.canaries: dict[str, str] | None = None
        self.has_tried = False

    def file_of(self, report: Any) -> str:
        # xdist makes up the report of a test that killed its worker.
        from_id = os.path.join(self.root, report.nodeid.split("::")[0])
        return str(getattr(report, "spike_seal_file", from_id))

    def pytest_runtest_logreport(self, report: Any) -> None:
        self.has_tried = True
        attempt = self.attempts.get(report.nodeid)
        if attempt is None or (attempt.is_retried and report.when != "teardown"):
            attempt = self.attempts[report.nodeid] = Attempt(self.file_of(report))
        is_subtest = type(report).__name__.lower() == "subtestreport"
        if report.outcome not in ("passed", "failed", "skipped"):
            # Each plugin that retries has a word of its own for an attempt that does not count.
            attempt.is_retried = True
        elif is_subtest and not report.failed:
            attempt.skipped_subtests += report.skipped
        elif report.when == "call" or not report.passed:
            attempt.outcomes.add(report.outcome)

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        attempt = self.attempts.pop(nodeid, None)
        if attempt is None or attempt.is_retried or not attempt.outcomes:
            return
        worst = next(it for it in ("failed", "skipped", "passed") if it in attempt.outcomes)
        if self.canaries is None:
            self.on_test(nodeid, attempt, worst)
        else:
            self.canaries[nodeid] = worst

    def on_test(self, nodeid: str, attempt: Attempt, outcome: str) -> None:
        """Take a real test's outcome. A worker leaves that to the process that started it."""

    def finish_attempts(self) -> None:
        for nodeid in list(self.attempts):
            self.pytest_runtest_logfinish(nodeid)

    @contextlib.contextmanager
    def diverted(self) -> "Generator[dict[str, str], None, None]":
        """Give the outcomes that come meanwhile to the caller, by node id."""
        real, self.attempts, self.canaries = self.attempts, {}, {}
        try:
            yield self.canaries
            self.finish_attempts()
        finally:
            self.attempts, self.canaries = real, None


class CanaryRun:
    """Runs the canary after the last test, in each process that loads the code under test."""

    def __init__(self, listener: Listener, record: "Record | None") -> None:
        self.listener, self.record = listener, record
        self.declared: list[object] | None = None
        self.files: dict[str, None] = {}

    @pytest.hookimpl(hookwrapper=True)
    def pytest_collection(self, session: Any) -> "Generator[None, Any, None]":
        with contextlib.suppress(Exception):
            if self.declared is None:
                self.declared = canary.declared_hooks(session.config, slipped_in)
        yield

    def pytest_runtest_logreport(self, report: Any) -> None:
        self.files[self.listener.file_of(report)] = None

    def pytest_collectreport(self, report: Any) -> None:
        # The styles of a file that cannot be imported yet belong in the baseline too.
        if report.failed:
            self.pytest_runtest_logreport(report)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        self.write(getattr(node, "workeroutput", {}).get(CANARY, {}))

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: Any, exitstatus: int) -> None:
        config, files, declared = session.config, list(self.files), self.declared
        is_debugging = config.getoption("usepdb", False) or config.getoption("trace", False)
        if declared is None or not files or exitstatus not in (0, 1) or is_debugging:
            return
        outcomes = attempt_canary(lambda: canary.run(session, files, self.listener, declared))
        getattr(config, "workeroutput", {})[CANARY] = outcomes
        self.write(outcomes)

    def write(self, outcomes: "dict[str, str]") -> None:
        for style, outcome in outcomes.items():
            if self.record:
                self.record.add(event="canary", name=style, outcome=outcome)


class Call(Listener):
    """One call of pytest. Its record has no end unless every test was tried."""

    def __init__(self, config: Any) -> None:
        super().__init__(config)
        asked = getattr(config.option, "xmlpath", None)
        self.junit = asked and os.path.abspath(os.path.expanduser(os.path.expandvars(asked)))
        self.record = Record("pytest")
        self.record.begin()
        self.started = self.finished = self.interrupted = False

    def on_test(self, nodeid: str, attempt: Attempt, outcome: str) -> None:
        self.record.test(attempt.file, names_in(nodeid), outcome)
        self.record.skipped_subtests(attempt.file, names_in(nodeid), attempt.skipped_subtests)

    def pytest_sessionstart(self) -> None:
        self.started = True

    def pytest_collectreport(self, report: Any) -> None:
        if report.passed:
            return
        path = self.file_of(report)
        is_module = os.path.isfile(path) and os.path.basename(path) != "__init__.py"
        file, inside = path if is_module else None, names_in(report.nodeid)
        if report.failed:
            holder = None if file and is_helper(file) else file
            self.record.add(event="unloaded", file=holder, name="::".join([path, *inside]))
        else:
            self.record.test(file, inside if file else [path], "skipped")

    def pytest_keyboard_interrupt(self) -> None:
        self.interrupted = True

    def pytest_internalerror(self, excinfo: Any) -> None:
        self.interrupted = True
        # Code under test that exits on import is red. Any other crash this early is pytest's own.
        if not self.has_tried and not excinfo.errisinstance(SystemExit):
            self.record.add(event="not_started", message=excinfo.exconly())

    def pytest_sessionfinish(self, session: Any) -> None:
        self.finish_attempts()
        self.finished = not getattr(session, "shouldfail", False)

    def pytest_unconfigure(self) -> None:
        if not self.started:
            self.record.discard()
            return
        if FOLDER and self.junit and os.path.isfile(self.junit):
            name = self.record.name + ".repeated"
            shutil.copyfile(self.junit, os.path.join(FOLDER, name))
        self.record.leave(self.finished and not self.interrupted)
        self.record.file.close()


def is_helper(file: str) -> bool:
    """Return whether a module is named like a test file, and yet has no tests."""
    with open(file, "rb") as source:
        declares_tests = re.search(rb"(?m)def test|^class .*Test|^test\w* *=|>>>", source.read())
    return file.endswith(".py") and not declares_tests


def names_in(nodeid: str) -> "list[str]":
    """Return the classes and the function that a node id names after its file."""
    names, bracket, parameters = nodeid.partition("::")[2].partition("[")
    found = [name for name in names.split("::") if name not in ("", "()")]
    return [*found[:-1], "".join(found[-1:]) + bracket + parameters] if found or bracket else []


@pytest.hookimpl(hookwrapper=True)
def pytest_load_initial_conftests(
    early_config: Any, args: "list[str]"
) -> "Generator[None, Any, None]":
    """Leave an unfinished record if the code that a conftest imports ends the process."""
    if FOLDER and not hasattr(early_config.known_args_namespace, "xmlpath"):
        # After `-p no:junitxml`, our flag would be a usage error.
        args[:] = [arg for arg in args if not arg.startswith("--junitxml=" + FOLDER)]
    record = Record("pytest") if is_wanted() else None
    if record:
        record.begin()
    outcome = yield
    if record and not (outcome.excinfo and outcome.excinfo[0] is SystemExit):
        record.discard()


def pytest_plugin_registered(plugin: object) -> None:
    """Note a plugin that was not loaded in one of the usual ways."""
    if canary.is_in_import():
        slipped_in.append(plugin)


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: Any) -> None:
    """Take part only in the outermost pytest and its workers."""
    if VARIABLE not in os.environ:
        return
    if FOLDER and (getattr(config.option, "xmlpath", None) or "").startswith(FOLDER):
        config.option.xmlpath = None
    if hasattr(config, "workerinput"):
        listener, record = Listener(config), None
    elif is_wanted():
        config.option.maxfail = 0
        listener = Call(config)
        record = listener.record
    else:
        return
    for plugin in (FileStamp(), listener, CanaryRun(listener, record)):
        config.pluginmanager.register(plugin)
