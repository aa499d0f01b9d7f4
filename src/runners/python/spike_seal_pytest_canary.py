"""Runs the canary through pytest's own loop, hidden from the plugins that the project asked for.

Only three kinds of hook see it: those with which pytest runs a test, our listener, and any that
the code under test has slipped in. So no reporter, cache or fixture learns of it.
"""

import ast
import functools
import inspect
import os
import re
import sys
import traceback
import warnings
from collections.abc import Callable
from types import ModuleType
from typing import Any

import pytest
from spike_seal_canary import (
    TEST_CASE,
    Canary,
    Styles,
    by_style,
    home_of,
    is_test_code,
    stand_ins,
    test_cases,
)

# The plugins that run a test and make its report, by the names that pytest gives them.
MACHINERY = (
    *("main", "runner", "python", "unittest", "skipping"),
    *("assertion", "capturemanager", "logging-plugin"),
)
# pytest leaves the last failure in these attributes of `sys`.
LAST_ERROR = ("last_type", "last_value", "last_traceback", "last_exc")
CURRENT_TEST = "PYTEST_CURRENT_TEST"


def is_in_import() -> bool:
    """Return whether this call comes from a module that pytest is importing."""
    for frame, _ in traceback.walk_stack(inspect.currentframe()):
        name, module = frame.f_code.co_name, frame.f_globals.get("__name__")
        if name in ("exec_module", "load_module"):
            return True
        if name in ("main", "_prepareconfig") and module == "_pytest.config":
            break
    return False


def declared_hooks(config: Any, slipped_in: "list[object]") -> "list[object]":
    """Return the hooks so far of the plugins that were loaded in one of the usual ways.

    A conftest is left out, since it can import hooks from the code under test.
    """
    return [
        hook.function
        for caller in vars(config.hook).values()
        if hasattr(caller, "get_hookimpls")
        for hook in caller.get_hookimpls()
        if not any(hook.plugin is it for it in slipped_in)
        and not str(hook.plugin_name).endswith("conftest.py")
    ]


def is_test_support(function: Any) -> bool:
    """Return whether a hook is defined in a test suite, or in a module named as a plugin."""
    module = home_of(function)
    file = getattr(getattr(function, "__code__", None), "co_filename", "")
    in_suite = os.path.basename(os.path.dirname(file)) in ("test", "tests")
    return in_suite or is_test_code(module) or bool(re.search(r"pytest|\btesting\b|plugin", module))


def child(kind: Any, parent: Any, **keywords: Any) -> Any:
    """Return a new node. Before pytest 5.4 there is no `from_parent`."""
    if hasattr(kind, "from_parent"):
        return kind.from_parent(parent, **keywords)
    return kind(parent=parent, **keywords)


def rewrite_asserts(config: Any, tree: ast.Module, source: str) -> None:
    """Rewrite `assert` statements as pytest does those of a test file."""
    rewrite = sys.modules["_pytest.assertion.rewrite"].rewrite_asserts
    if config.getoption("assertmode", None) == "rewrite" and int(pytest.__version__[0]) != 4:
        rewrite(tree, source.encode(), None, config)


def collect(session: Any, files: "list[str]") -> "dict[Any, Canary]":
    """Return an item for each canary. They seem to be in the first of the real tests' files."""
    styles = Styles()
    styles.read(files)
    rewrite = functools.partial(rewrite_asserts, session.config)
    if hasattr(session, "path"):
        module = child(pytest.Module, session, path=type(session.path)(files[0]))
    else:
        module = child(pytest.Module, session, fspath=type(session.fspath)(files[0]))
    module._obj = holder = ModuleType("canary")
    real = {type(item) for item in session.items}
    items: dict[Any, Canary] = {}
    for kind in stand_ins(real, pytest.Function, ["runtest"]):
        for canary in styles.canaries():
            name, test = f"test_canary_{len(items)}", canary.function(rewrite)
            case = sys.modules["unittest"].TestCase() if canary.style in TEST_CASE else None
            setattr(holder, name, called_with(test, case))
            items[child(kind, module, name=name)] = canary
    support = session.config.pluginmanager.get_plugin("unittest")
    if support and any(issubclass(kind, support.TestCaseFunction) for kind in real):
        classes = {getattr(item, "cls", None) or object for item in session.items}
        for kind, canaries in test_cases(classes, styles, rewrite):
            setattr(holder, kind.__name__, kind)
            parent = child(support.UnitTestCase, module, name=kind.__name__)
            for name, canary in canaries.items():
                items[child(support.TestCaseFunction, parent, name=name)] = canary
    for item in items:
        # No autouse fixture is to run, and formatting a traceback would take most of the time.
        item.fixturenames = []
        item.repr_failure = lambda *_, **__: ""
    return items


def called_with(method: Any, case: object) -> "Callable[[], None]":
    """Return a method as a test that asks for no fixture."""

    def test() -> None:
        method(case)

    return test


def run(
    session: Any, files: "list[str]", listener: Any, declared: "list[object]"
) -> "dict[str, str]":
    """Run the canaries, leave the session as it was, and return the outcome of each style."""
    manager = session.config.pluginmanager
    # A fixture that is still set up would be torn down by the first canary.
    if session._setupstate.stack:
        return {}
    call_hooks, known = manager._inner_hookexec, set(map(id, declared))

    @functools.lru_cache(maxsize=None)  # noqa: UP033
    def sees_canary(hook: Any) -> bool:
        if hook.plugin is listener or hook.plugin_name in MACHINERY:
            return True
        return id(hook.function) not in known and not is_test_support(hook.function)

    def call_some_hooks(name: object, hooks: "list[Any]", *rest: object) -> object:
        return call_hooks(name, list(filter(sees_canary, hooks)), *rest)

    state = {name: getattr(session, name) for name in ("items", "testsfailed")}
    last_error = {name: vars(sys)[name] for name in LAST_ERROR if name in vars(sys)}
    current = {name: os.environ[name] for name in [CURRENT_TEST] if name in os.environ}
    shows_setup = getattr(session.config.option, "setupshow", False)
    manager._inner_hookexec, session.config.option.setupshow = call_some_hooks, False
    try:
        with warnings.catch_warnings(), listener.diverted() as outcomes:
            warnings.simplefilter("ignore")
            canaries, hook = collect(session, files), session.config.hook
            session.items, session.testsfailed = list(canaries), 0
            for item in canaries:
                hook.pytest_itemcollected(item=item)
            hook.pytest_collection_modifyitems(
                session=session, config=session.config, items=session.items
            )
            hook.pytest_collection_finish(session=session)
            hook.pytest_runtestloop(session=session)
        return by_style(
            (canary, outcomes[item.nodeid])
            for item, canary in canaries.items()
            if item.nodeid in outcomes
        )
    finally:
        manager._inner_hookexec, session.config.option.setupshow = call_hooks, shows_setup
        session._setupstate.stack.clear()
        for name, value in state.items():
            setattr(session, name, value)
        for name in LAST_ERROR:
            vars(sys).pop(name, None)
        vars(sys).update(last_error)
        os.environ.pop(CURRENT_TEST, None)
        os.environ.update(current)
