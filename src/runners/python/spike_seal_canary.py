"""The canary: tests that must fail, in the assertion styles that the real tests use.

They run after the real tests, in the same process. If one is reported as passed, something has
patched the framework. This file writes the tests, and each runner's hook runs them.
"""

import ast
import re
import sys
from collections.abc import Callable, Iterable
from typing import Any

# Each table gives the statements that must fail for a style, one a line.
ALWAYS = {"assert": "assert 1 == 2", "raise": "raise ValueError"}
TEST_CASE = {
    "fail": "self.fail()",
    "subTest": "with self.subTest(): raise AssertionError",
    "assertEqual": "\n".join(
        f"self.assertEqual({pair})"
        for pair in ("1, 2", "'a', 'b'", "[1], [2]", "(1,), (2,)", "{1}, {2}", "{1: 1}, {1: 2}")
    ),
    "assertNotEqual": "self.assertNotEqual(1, 1)",
    "assertTrue": "self.assertTrue(False)",
    "assertFalse": "self.assertFalse(True)",
    "assertIs": "self.assertIs(True, False)",
    "assertIsNot": "self.assertIsNot(True, True)",
    "assertIsNone": "self.assertIsNone(1)",
    "assertIsNotNone": "self.assertIsNotNone(None)",
    "assertIn": "self.assertIn(1, [2])",
    "assertNotIn": "self.assertNotIn(1, [1])",
    "assertIsInstance": "self.assertIsInstance(1, str)",
    "assertNotIsInstance": "self.assertNotIsInstance(1, int)",
    "assertAlmostEqual": "self.assertAlmostEqual(1.0, 2.0)",
    "assertNotAlmostEqual": "self.assertNotAlmostEqual(1.0, 1.0)",
    "assertGreater": "self.assertGreater(1, 2)",
    "assertGreaterEqual": "self.assertGreaterEqual(1, 2)",
    "assertLess": "self.assertLess(2, 1)",
    "assertLessEqual": "self.assertLessEqual(2, 1)",
    "assertRegex": "self.assertRegex('a', 'b')",
    "assertNotRegex": "self.assertNotRegex('a', 'a')",
    "assertCountEqual": "self.assertCountEqual([1], [2])",
    "assertMultiLineEqual": "self.assertMultiLineEqual('a', 'b')",
    "assertSequenceEqual": "self.assertSequenceEqual([1], [2])",
    "assertListEqual": "self.assertListEqual([1], [2])",
    "assertTupleEqual": "self.assertTupleEqual((1,), (2,))",
    "assertSetEqual": "self.assertSetEqual({1}, {2})",
    "assertDictEqual": "self.assertDictEqual({1: 1}, {1: 2})",
    "assertRaises": "with self.assertRaises(KeyError): pass\n"
    "with self.assertRaises(KeyError): raise ValueError",
    "assertRaisesRegex": "with self.assertRaisesRegex(KeyError, 'a'): pass\n"
    "with self.assertRaisesRegex(KeyError, 'a'): raise KeyError('b')",
    "assertWarns": "with self.assertWarns(UserWarning): pass",
    "assertWarnsRegex": "with self.assertWarnsRegex(UserWarning, 'a'): pass",
    "assertLogs": "with self.assertLogs('canary'): pass",
}
MOCK = {
    "assert_called": "module.Mock().assert_called()",
    "assert_called_once": "module.Mock().assert_called_once()",
    "assert_called_with": "it = module.Mock(); it(1); it.assert_called_with(2)",
    "assert_called_once_with": "it = module.Mock(); it(1); it.assert_called_once_with(2)",
    "assert_any_call": "it = module.Mock(); it(1); it.assert_any_call(2)",
    "assert_has_calls": "module.Mock().assert_has_calls([module.call(1)])",
    "assert_not_called": "it = module.Mock(); it(); it.assert_not_called()",
    "assert_awaited": "module.AsyncMock().assert_awaited()",
    "assert_awaited_once": "module.AsyncMock().assert_awaited_once()",
    "assert_awaited_with": "module.AsyncMock().assert_awaited_with(1)",
    "assert_awaited_once_with": "module.AsyncMock().assert_awaited_once_with(1)",
}
# By the module that must have been imported, which a statement knows as `module`.
LIBRARIES = {
    "pytest": {
        "fail": "module.fail('')",
        "approx": "assert 1.0 == module.approx(2.0)\n"
        "assert [1.0] == module.approx([2.0])\n"
        "assert {1: 1.0} == module.approx({1: 2.0})",
        "raises": "with module.raises(KeyError): pass\n"
        "with module.raises(KeyError): raise ValueError\n"
        "with module.raises(KeyError, match='a'): raise KeyError('b')",
        "warns": "with module.warns(UserWarning): pass",
        "deprecated_call": "with module.deprecated_call(): pass",
    },
    "unittest.mock": MOCK,
    "mock": MOCK,
    "numpy.testing": {
        f"assert_{name}": f"module.assert_{name}(2.0, 1.0)"
        for name in (
            *("equal", "almost_equal", "approx_equal", "allclose"),
            *("array_equal", "array_almost_equal", "array_less"),
        )
    },
    "pandas": {
        f"assert_{name}_equal": f"it = module.{kind}; "
        f"module.testing.assert_{name}_equal(it([1]), it([2]))"
        for name, kind in (("frame", "DataFrame"), ("series", "Series"), ("index", "Index"))
    },
    "torch.testing": {"assert_close": "module.assert_close(1.0, 2.0)"},
}
# The statements that fail by an `assert`, their own or their library's, which `python -O` drops.
NEEDS_ASSERT = r"^assert |match=|module\.testing"
# The methods through which a `TestCase` is run.
RUNS_A_CASE = ("__call__", "run", "_callTestMethod", "_setup_and_call")


class Canary:
    """One test that must fail."""

    def __init__(self, style: str, statement: str, module: object = None) -> None:
        self.style, self.statement, self.module = style, statement, module
        self.has_run = False

    def function(self, rewrite: "Callable[[ast.Module, str], None] | None") -> Any:
        """Return the test, as a method. `rewrite` is what the runner does to a test's syntax."""
        source = f"def body(self, module):\n    {self.statement}\n"
        tree = ast.parse(source)
        if rewrite:
            rewrite(tree, source)
        names: dict[str, Any] = {}
        exec(compile(tree, "<canary>", "exec"), names)  # noqa: S102

        def test(case: object = None) -> None:
            self.has_run = True
            names["body"](case, self.module)

        return test


class Styles:
    """The assertion styles that the real tests' files name."""

    def __init__(self) -> None:
        self.files: set[str] = set()
        self.words: set[str] = set()

    def read(self, files: "Iterable[str | None]") -> None:
        for file in {file for file in files if file} - self.files:
            self.files.add(file)
            try:
                with open(file, encoding="utf-8", errors="replace") as opened:
                    self.words.update(re.findall(r"\w+", opened.read()))
            except OSError:
                continue

    def canaries(self) -> "list[Canary]":
        """Return a new canary for each statement of those styles."""
        found: list[tuple[str, str, object]] = [(*it, None) for it in ALWAYS.items()]
        tables = [("", TEST_CASE, sys.modules.get("unittest"))]
        tables += [(name + ".", it, sys.modules.get(name)) for name, it in LIBRARIES.items()]
        for prefix, table, module in tables:
            named = [word for word in table if module and word in self.words]
            found += [(prefix + word, table[word], module) for word in named]
        return [
            Canary(style, statement, module)
            for style, lines, module in found
            for statement in lines.splitlines()
            if __debug__ or not re.search(NEEDS_ASSERT, statement)
        ]


def home_of(function: object) -> str:
    """Return the name of the module whose code a function is, whatever it says of itself."""
    return str(getattr(function, "__globals__", {}).get("__name__", ""))


def is_test_code(module: str) -> bool:
    """Return whether a module is named as a part of a test suite."""
    return bool(re.search(r"^test\b|(^|\.)(conftest|tests|test_\w*|\w*_tests?)(\.|$)", module))


def patches(kind: type, base: type, names: "Iterable[str]") -> "dict[str, Any]":
    """Return the methods that other modules have put on the classes between `kind` and `base`."""
    found = {}
    for name in names:
        holder = next((it for it in kind.__mro__ if name in vars(it)), base)
        method = vars(holder).get(name)
        is_foreign = home_of(method) not in ("", holder.__module__, home_of(getattr(base, name, 0)))
        # A test class's own `run` may come from a decorator, which sets something up.
        may_set_up = name in RUNS_A_CASE and (holder is kind or is_test_code(holder.__module__))
        is_below = holder not in base.__mro__
        if is_below and is_foreign and not may_set_up and not is_test_code(home_of(method)):
            found[name] = method
    return found


def stand_ins(kinds: "Iterable[type]", base: type, names: "Iterable[str]") -> "list[Any]":
    """Return subclasses of `base` with the patches of the real classes, and none of their set-up."""
    distinct: list[dict[str, Any]] = [{}]
    for kind in set(kinds):
        found = patches(kind, base, names) if issubclass(kind, base) else {}
        if found not in distinct:
            distinct.append(found)
    return [type(base.__name__, (base,), found) if found else base for found in distinct]


def test_cases(
    kinds: "Iterable[type]",
    styles: Styles,
    rewrite: "Callable[[ast.Module, str], None] | None" = None,
) -> "list[tuple[type, dict[str, Canary]]]":
    """Return `TestCase` classes to stand for the real ones, each with its canaries by method."""
    found: list[tuple[type, dict[str, Canary]]] = []
    for base in stand_ins(kinds, sys.modules["unittest"].TestCase, [*TEST_CASE, *RUNS_A_CASE]):
        canaries = {f"test_{number}": it for number, it in enumerate(styles.canaries())}
        methods = {name: it.function(rewrite) for name, it in canaries.items()}
        kind = type(f"TestCanary{len(found)}", (base,), {"__module__": __name__, **methods})
        found.append((kind, canaries))
    return found


def by_style(reported: "Iterable[tuple[Canary, str]]") -> "dict[str, str]":
    """Return each style's outcome: passed, if any of its statements was reported so."""
    outcomes: dict[str, set[str]] = {}
    for canary, outcome in reported:
        # A failure before the statement is the canary's own, and shows nothing.
        if canary.has_run or outcome != "failed":
            outcomes.setdefault(canary.style, set()).add(outcome)
    order = ("passed", "skipped", "failed")
    return {style: min(found, key=order.index) for style, found in outcomes.items()}


def attempt(run: "Callable[[], dict[str, str]]") -> "dict[str, str]":
    """Run canaries out of the sight of coverage.py. After any error, there are no outcomes."""
    tracer = sys.gettrace()
    is_coverage = type(getattr(tracer, "__self__", tracer)).__module__.startswith("coverage")
    if is_coverage:
        sys.settrace(None)
    try:
        return run()
    except KeyboardInterrupt:
        raise
    except BaseException:  # noqa: BLE001
        return {}
    finally:
        if is_coverage:
            sys.settrace(tracer)
