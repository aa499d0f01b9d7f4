"""The pytest plugin for first-edition seals: run every test, and leave a JUnit report a call."""

import os
import shutil
import uuid
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

# A pytest that a test starts is that test's business.
FOLDER = "" if "PYTEST_CURRENT_TEST" in os.environ else os.environ.get("SPIKE_SEAL_PYTEST", "")


class Call:
    """One call of pytest. Its `.unfinished` file stays unless it runs to the end."""

    def __init__(self, config: "pytest.Config") -> None:
        self.config = config
        self.name = Path(FOLDER, uuid.uuid4().hex)
        self.interrupted = False
        self.report = self.name.with_suffix(".xml")
        asked = config.option.xmlpath
        if not asked or asked == os.devnull or asked.startswith(FOLDER):
            config.option.xmlpath = asked = str(self.report)
        self.written = os.path.abspath(os.path.expanduser(os.path.expandvars(asked)))
        config.option.maxfail = 0

    def pytest_sessionstart(self) -> None:
        self.name.with_suffix(".root").write_bytes(os.fsencode(str(self.config.rootpath)))
        self.name.with_suffix(".unfinished").touch()

    def pytest_keyboard_interrupt(self) -> None:
        self.interrupted = True

    def pytest_unconfigure(self) -> None:
        marker = self.name.with_suffix(".unfinished")
        if not marker.exists():
            return
        if self.written != str(self.report) and os.path.isfile(self.written):
            shutil.copyfile(self.written, self.report)
        if not self.interrupted:
            marker.unlink()


@pytest.hookimpl(hookwrapper=True)
def pytest_load_initial_conftests() -> "Generator[None, Any, None]":
    """Leave a mark if the code that a conftest imports ends the process."""
    marker = Path(FOLDER, uuid.uuid4().hex + ".unfinished")
    outermost = FOLDER and "PYTEST_CURRENT_TEST" not in os.environ
    if outermost:
        marker.touch()
    outcome = yield
    if outermost and not (outcome.excinfo and outcome.excinfo[0] is SystemExit):
        marker.unlink()


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: "pytest.Config") -> None:
    """Take part only in the outermost pytest, and not in its workers."""
    nested = "PYTEST_CURRENT_TEST" in os.environ or hasattr(config, "workerinput")
    if FOLDER and not nested and hasattr(config, "rootpath") and hasattr(config.option, "xmlpath"):
        config.pluginmanager.register(Call(config))
