"""Import the project from this copy of it, even where it is installed from another."""

import os
import sys
from importlib.machinery import PathFinder
from importlib.util import module_from_spec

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


def redirect() -> None:
    """Rewrite `sys.path` and the tables of the import hooks that editable installs add."""
    with open(os.path.join(HERE, "places"), "rb") as places:
        root, *origins = [os.fsdecode(place) for place in places.read().split(b"\0")]
    sys.path[:] = [twin(path, root, origins) for path in sys.path]
    tables = [getattr(finder, "_redirections", {}) for finder in sys.meta_path]
    for name, module in list(sys.modules.items()):
        if name.startswith("__editable__"):
            tables.append(getattr(module, "MAPPING", {}))
            for paths in getattr(module, "NAMESPACES", {}).values():
                paths[:] = [twin(path, root, origins) for path in paths]
    for table in tables:
        table.update({name: twin(path, root, origins) for name, path in table.items()})


def run_the_one_we_hide() -> None:
    """Run the environment's own `sitecustomize`, if it has one."""
    spec = PathFinder.find_spec("sitecustomize", [path for path in sys.path if path != HERE])
    if spec and spec.loader:
        spec.loader.exec_module(module_from_spec(spec))


redirect()
run_the_one_we_hide()
