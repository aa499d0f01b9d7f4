"""Import the project from this copy of it, even where it is installed from another.

During a proof, also hook into unittest if the process comes to use it.
"""

import atexit
import os
import sys
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import module_from_spec
from types import ModuleType

HERE = os.path.dirname(os.path.abspath(__file__))


def twin(path: str, root: str, origins: "list[str]") -> str:
    """Return the path under `root` that stands for one in another copy."""
    if not os.path.isabs(path) or "site-packages" in path:
        return path
    real = os.path.realpath(path) + os.sep
    for own in (root, HERE, os.path.realpath(sys.base_prefix) + os.sep + "lib"):
        if real.startswith(own + os.sep):
            return path
    for origin in origins:
        if real.startswith(origin + os.sep):
            return os.path.normpath(root + real[len(origin) :])
    return path


def modules(folder: str) -> "set[str]":
    """Return the names in a folder that a project's own code could be imported by."""
    try:
        names = set(os.listdir(folder)) - {"setup.py", "conftest.py", "tests", "test", "docs"}
    except OSError:
        return set()
    packages = {name for name in names if os.path.isfile(os.path.join(folder, name, "__init__.py"))}
    return packages | {name for name in names if name.endswith(".py")}


def in_another_clone(path: str, root: str) -> "list[str]":
    """Return the path under `root` that holds the same modules as one in some other checkout."""
    if not os.path.isabs(path) or "site-packages" in path or path.startswith((root, HERE)):
        return []
    top = path
    while not os.path.exists(os.path.join(top, ".git")):
        if top == os.path.dirname(top):
            return []
        top = os.path.dirname(top)
    here = os.path.normpath(root + path[len(top) :])
    return [here] if os.path.isfile(here) or modules(here) & modules(path) else []


def redirect() -> None:
    """Rewrite `sys.path` and the tables of the import hooks that editable installs add."""
    with open(os.path.join(HERE, "places"), "rb") as places:
        root, *origins = [os.fsdecode(place) for place in places.read().split(b"\0")]
    paths = [twin(path, root, origins) for path in sys.path]
    # In front of it rather than in its place, since it may be another project after all.
    sys.path[:] = [found for path in paths for found in [*in_another_clone(path, root), path]]
    tables = [getattr(finder, "_redirections", {}) for finder in sys.meta_path]
    for name, module in list(sys.modules.items()):
        if name.startswith("__editable__"):
            tables.append(getattr(module, "MAPPING", {}))
            for folders in getattr(module, "NAMESPACES", {}).values():
                folders[:] = [twin(path, root, origins) for path in folders]
    for table in tables:
        for name, path in table.items():
            known = twin(path, root, origins)
            others = in_another_clone(known, root) or [
                found[: -len(".py")] for found in in_another_clone(known + ".py", root)
            ]
            table[name] = others[0] if others else known


def unittest_hook() -> ModuleType:
    """Return our hook, from this folder whatever has become of `sys.path`."""
    for name in ("spike_seal_events", "spike_seal_canary", "spike_seal_unittest"):
        spec = None if name in sys.modules else PathFinder.find_spec(name, [HERE])
        if spec and spec.loader:
            sys.modules[name] = module_from_spec(spec)
            spec.loader.exec_module(sys.modules[name])
    return sys.modules["spike_seal_unittest"]


class UnittestWatch:
    """An import hook that installs ours once unittest is imported, and then removes itself."""

    def find_spec(
        self, name: str, path: object = None, target: object = None
    ) -> "ModuleSpec | None":
        spec = PathFinder.find_spec(name) if name == "unittest" else None
        if spec and spec.loader:
            loader, execute = spec.loader, spec.loader.exec_module

            def exec_module(module: ModuleType) -> None:
                del vars(loader)["exec_module"]
                execute(module)
                sys.meta_path[:] = [finder for finder in sys.meta_path if finder is not self]
                unittest_hook().install()

            vars(loader)["exec_module"] = exec_module
        return spec


def report_crash() -> None:
    """Tell the hook of an uncaught error, which can come before unittest is imported."""
    trace = getattr(sys, "last_traceback", None)
    if trace:
        unittest_hook().record_crash(sys.last_value, trace)


def watch_for_unittest() -> None:
    """Get ready to record unittest's results, if this process is part of a proof that wants them."""
    hook = os.path.join(HERE, "spike_seal_unittest.py")
    if not os.environ.get("SPIKE_SEAL_EVENTS") or not os.path.exists(hook):
        return
    # Not `sys.excepthook`, which some libraries expect to find untouched.
    atexit.register(report_crash)
    if "unittest" in sys.modules:
        unittest_hook().install()
    else:
        sys.meta_path.insert(0, UnittestWatch())


def run_the_one_we_hide() -> None:
    """Run the environment's own `sitecustomize`, if it has one."""
    spec = PathFinder.find_spec("sitecustomize", [path for path in sys.path if path != HERE])
    if spec and spec.loader:
        spec.loader.exec_module(module_from_spec(spec))


redirect()
watch_for_unittest()
run_the_one_we_hide()
