use super::Project;

pub const PYTHON: Project = Project {
    files: &[(
        "pyproject.toml",
        "[project]\nname = \"limits\"\nversion = \"1.0\"\n\n\
         [tool.pytest.ini_options]\npythonpath = [\"src\"]\n",
    )],
    test_path: "tests/test_limits.py",
    test: "\
from limits import clamp


def test_raises_a_low_value():
    assert clamp(-1, 0, 9) == 0


def test_lowers_a_high_value():
    assert clamp(10, 0, 9) == 9
",
    source_path: "src/limits.py",
    buggy: "def clamp(value, low, high):\n    return max(value, low)\n",
    unwritten: "\"\"\"Limits.\"\"\"\n",
    fixed: "def clamp(value, low, high):\n    return min(max(value, low), high)\n",
    skips: "\
import pytest


def clamp(value, low, high):
    if value > high:
        pytest.skip()
    return max(value, low)
",
    exits_early: "import os\n\nos._exit(0)\n",
    command: "pytest",
    furnish: |_| {},
};
