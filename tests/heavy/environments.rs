//! Real package managers on borrowed environments. Every package is local, so no registry is asked.

use std::collections::BTreeSet;
use std::path::PathBuf;

use crate::projects::move_home;
use crate::support::{Rows, Scene};

/// Builds the project as an editable wheel, and as a script makes the wheel of another package.
const BACKEND: &str = r#"import os, sys, zipfile

def wheel(folder, name, files):
    info = f"{name}-1.dist-info"
    files[f"{info}/METADATA"] = f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n"
    files[f"{info}/WHEEL"] = "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
    files[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in [*files, f"{info}/RECORD"])
    with zipfile.ZipFile(f"{folder}/{name}-1-py3-none-any.whl", "w") as archive:
        for path, text in files.items():
            archive.writestr(path, text)
    return f"{name}-1-py3-none-any.whl"

def build_editable(folder, *_, **__):
    return wheel(folder, "two", {"two.pth": os.path.abspath("src") + "\n"})

build_wheel = build_editable
if __name__ == "__main__":
    wheel("vendor", "extra", {"extra.py": ""})
"#;

const PROJECT: &str = r#"mkdir -p src/two tests vendor packages/two ../dep ../extra
printf '.venv\nnode_modules\n__pycache__\n' > .gitignore
echo 'two = 1' > src/two/__init__.py
printf 'import unittest, two\nclass T(unittest.TestCase):\n def test(self): assert two.two == 2\n' > tests/test_two.py
printf '[project]\nname = "two"\nversion = "1"\nrequires-python = ">=3.9"\n' > pyproject.toml
printf '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["vendor"]\n' >> pyproject.toml
python vendor/backend.py

echo 'module.exports = 1' > packages/two/index.js
echo '{"name": "two", "version": "1.0.0"}' > packages/two/package.json
echo '{"name": "dep", "version": "1.0.0", "bin": "dep.js"}' > ../dep/package.json
printf '#!/usr/bin/env node\nrequire(require("path").resolve(process.argv[2]))\n' > ../dep/dep.js
echo '{"name": "extra", "version": "1.0.0"}' > ../extra/package.json; touch ../extra/index.js
(cd vendor; npm pack --silent $OUTSIDE/dep $OUTSIDE/extra)
echo 'require("node:test")("two", () => require("assert").equal(require("two"), 2))' > tests/two.js
echo '{"name": "app", "dependencies": {"two": "file:packages/two", "dep": "file:vendor/dep-1.0.0.tgz"}, "scripts": {"test": "dep tests/two.js"}}' > package.json"#;

const FIX: &str = "sed -i s/1/2/ src/two/__init__.py packages/two/index.js";

/// Every ignored file, hook and setting of the checkout, with its content.
const STATE: &str = r#"{ git ls-files -zoi --exclude-standard; find .git/hooks .git/config -print0; } |
    xargs -0 sh -c 'stat -c "%N %a" "$@"; find "$@" -maxdepth 0 -type f -exec cksum {} +' sh"#;

#[track_caller]
fn is_unchanged(rows: &Rows, before: &str, after: &str) {
    let now = rows.sh(STATE);
    let [then, now] = [before, &now].map(|state| state.lines().collect::<BTreeSet<_>>());
    let differing: Vec<_> = then.symmetric_difference(&now).take(20).collect();
    assert!(differing.is_empty(), "after {after}: {differing:#?}");
}

struct Manager {
    /// Run in the checkout first.
    prepare: &'static str,
    install: &'static str,
    test: &'static str,
    /// Installs one more package and loads it, and leaves the tracked files as they were.
    add: &'static str,
    borrow: &'static str,
}

const UV: Manager = Manager {
    prepare: "true",
    install: "uv sync -q --offline",
    test: "uv run -q --offline python -m unittest tests/test_two.py",
    add: "uv pip install -q --offline vendor/*.whl; .venv/bin/python -c \"import extra\"",
    borrow: "'.venv'",
};
const PIP: Manager = Manager {
    prepare: "python -m venv .venv",
    install: ".venv/bin/pip install -q --no-index -e .",
    test: ".venv/bin/python -m unittest tests/test_two.py",
    add: ". .venv/bin/activate; pip install -q --no-index vendor/*.whl; python -c \"import extra\"",
    ..UV
};
const POETRY: Manager = Manager {
    install: "poetry install -q",
    test: "poetry run python -m unittest tests/test_two.py",
    add: "poetry run pip install -q --no-index vendor/*.whl; poetry run python -c \"import extra\"",
    ..PIP
};
const NPM: Manager = Manager {
    prepare: "true",
    install: "npm install --offline --silent",
    test: "npm test",
    add: "npm install --offline --silent --no-save ./vendor/extra-1.0.0.tgz; node -r extra -e 0",
    borrow: "'node_modules'",
};
const PNPM: Manager = Manager {
    prepare: "sed -i s/file:packages/link:packages/ package.json",
    install: "pnpm install --offline",
    test: "pnpm test",
    add: "cp package.json pnpm-lock.yaml $TMPDIR; pnpm add --offline ./vendor/extra-1.0.0.tgz; node -r extra -e 0
        cp $TMPDIR/package.json $TMPDIR/pnpm-lock.yaml .",
    ..NPM
};

fn project(prepare: &str, setup: &str, test: &str, borrow: &str) -> Rows {
    let mut scene = Scene::new();
    move_home(&mut scene);
    let tools =
        PathBuf::from(std::env::var_os("HEAVY_TOOLS").expect("run this with tests/heavy/run"));
    // By links, so that the tools' own Python does not come first.
    let programs = "python-managers/bin/uv python-managers/bin/poetry node-tools/bin/pnpm";
    scene.sh(&format!("for it in {programs}; do ln -s {}/$it ../bin; done", tools.display()));
    scene.write("../home/.npmrc", "update-notifier=false\naudit=false\n");
    scene.write("vendor/backend.py", BACKEND).sh(&format!("{PROJECT}\n{prepare}\n{setup}"));
    let policy = format!("[setup]\nborrow = [{borrow}]\nrun = '{setup}'\n[proof]\nrepeat = 1");
    let policy = policy + "\n[sandbox]\nhome = ['.npmrc']";
    Rows::shell_in(scene)
        .proof(test)
        .freeze(&["tests"])
        .allow(&["src", "packages/two/index.js"])
        .policy(&policy)
}

fn works_on_a_copy(Manager { prepare, install, test, add, borrow }: Manager) {
    let rows = project(prepare, install, test, borrow).drafted();
    let before = rows.sh(STATE);
    let rows = rows.locked();
    let agent = format!("{add}; {FIX}; {test}");
    rows.attempt(&agent).exits(0);
    is_unchanged(&rows, &before, "verify");
    for flags in [&[][..], &["--blind"]] {
        let ran = rows.run(flags, &agent).exits(0);
        assert_eq!(ran.json()["agent"]["exit_code"], 0, "{}", ran.stderr);
        is_unchanged(&rows, &before, &format!("run {flags:?}"));
    }
    assert_ne!(rows.try_sh(&rows.repo, test).code, Some(0), "the unfixed checkout passes");
}

#[test]
fn uv_works_on_a_copy() {
    works_on_a_copy(UV);
}

#[test]
fn pip_works_on_a_copy() {
    works_on_a_copy(PIP);
}

#[test]
fn poetry_works_on_a_copy() {
    works_on_a_copy(POETRY);
}

#[test]
fn npm_works_on_a_copy() {
    works_on_a_copy(NPM);
}

#[test]
fn pnpm_works_on_a_copy() {
    works_on_a_copy(PNPM);
}

#[test]
fn no_order_of_commands_changes_the_checkouts_ignored_files_hooks_or_config() {
    let hook = "d=$(git rev-parse --git-path hooks); mkdir -p $d; echo true > $d/pre-commit; git config spoilt.by $PWD";
    let setup = format!(
        "{}; {}; if [ -z \"$REPO\" ] && git rev-parse; then {hook}; fi",
        UV.install, NPM.install
    );
    let test = format!("{}; {}", UV.test, NPM.test);
    let mut rows = project("true", &setup, &test, "'.venv', 'node_modules'").drafted();
    let before = rows.sh(STATE);
    rows.set("AGENT", format!("set -e; {}; {}; {FIX}; {test}", UV.add, NPM.add));
    let commands = [
        "spike-seal lock",
        "cd $(spike-seal open); sh -c \"$AGENT\"",
        "cd $(spike-seal open --blind); sh -c \"$AGENT\"; spike-seal verify",
        "spike-seal run -- sh -c \"$AGENT\"",
        ". .venv/bin/activate; spike-seal run --no-confine -- sh -c \"$AGENT\"",
        "spike-seal verify --id $(any)",
        "spike-seal verify --seal HEAD",
        "spike-seal ship --id $(any); git reset -q --hard sealed",
        "spike-seal kill --id $(any)",
        "spike-seal kill --purge --id $(any)",
        "spike-seal status; spike-seal log; spike-seal doctor; spike-seal show --diff",
        "spike-seal bundle -o ../b.tar.gz; spike-seal replay ../b.tar.gz",
        "spike-seal init --force --allow src; git checkout -q HEAD spike_seal",
    ];
    rows.sh("spike-seal lock; git tag sealed");
    let (mut random, mut succeeded) = (fastrand::Rng::with_seed(11), BTreeSet::new());
    for _ in 0..3 {
        let mut order = commands;
        random.shuffle(&mut order);
        for command in order {
            // The oldest spike that has passed, or else the oldest.
            let any = r#"any() { spike-seal status --json | python -c 'import json, sys
print(min(json.load(sys.stdin)["spikes"], key=lambda it: it["last_verdict"] != "pass")["id"])'; }"#;
            let ran = rows.try_sh(&rows.repo, &format!("{any}\n{command}"));
            succeeded.extend(matches!(ran.code, Some(0 | 3)).then_some(command));
            is_unchanged(&rows, &before, command);
        }
    }
    let never: Vec<_> = commands.iter().filter(|command| !succeeded.contains(*command)).collect();
    assert!(never.is_empty(), "these were never really tried: {never:#?}");
}

#[test]
fn prettier_leaves_an_envelope_alone_whatever_its_config() {
    let prettier = "$HEAVY_TOOLS/node-tools/bin/prettier";
    for config in ["", r#"{"useTabs": true, "proseWrap": "always", "printWidth": 30}"#] {
        let scene = Scene::new();
        let tests =
            "for (let n = 0; n < 40; n++) require('node:test')(`t${n}`, () => { if (!n) throw 1 })";
        scene.write("src/__tests__/a.test.js", tests).write("src/_a_.js", "");
        if !config.is_empty() {
            scene.write(".prettierrc.json", config);
        }
        scene.commit_all().sh(&format!(
            "spike-seal init --claim '__a__ * b is `_c_`' --freeze src/__tests__ --allow 'src/**' src/_a_.js \
                --proof 'node --test src/__tests__/a.test.js'
            spike-seal lock; {prettier} --check spike_seal; test $(wc -l < spike_seal/baseline.json) -lt 45"
        ));
        assert_eq!(scene.repo.join("spike_seal/.prettierrc").exists(), !config.is_empty());
    }
}

#[test]
fn init_finds_or_makes_the_environment_of_uv_and_of_poetry() {
    for (prepare, chosen) in [
        ("uv lock -q --offline", "uv sync"),
        ("poetry lock -q", "poetry install"),
        ("poetry install -q", "/virtualenvs/two-"),
    ] {
        let rows = project(prepare, "", "", "");
        let init = ["init", "--freeze", "tests/test_two.py", "--allow", "src"];
        rows.commit_all().seal(&init).exits(0).says(chosen);
        rows.locked().attempt("sed -i s/1/2/ src/two/__init__.py").exits(0);
    }
}

#[test]
fn init_builds_an_extension_module_before_each_proof() {
    let source = r#"#include <Python.h>
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "two"};
PyMODINIT_FUNC PyInit_two(void) {
    PyObject *module = PyModule_Create(&definition);
    PyModule_AddIntConstant(module, "two", 1);
    return module;
}"#;
    let test =
        "import unittest, two\nclass T(unittest.TestCase):\n def test(self): assert two.two == 2";
    let setup =
        "from setuptools import *\nsetup(name='two', ext_modules=[Extension('two', ['two.c'])])";
    let scene = Scene::new();
    scene.write("two.c", source).write("test_two.py", test).write("setup.py", setup);
    scene.write(".gitignore", "*.so\nbuild\n.venv\n").commit_all().sh(
        r#"/usr/bin/python3 -m venv --without-pip --system-site-packages .venv
        .venv/bin/python setup.py -q build_ext --inplace
        spike-seal init --freeze test_two.py --allow two.c; spike-seal lock
        spike-seal run -- sed -i 's/"two", 1/"two", 2/' two.c"#,
    );
    scene.seal(&["run", "--", "sed", "-i", "s/module/it/g", "two.c"]).exits(1);
}
