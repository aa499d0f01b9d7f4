//! Files that decide which tests run, or how. They may change only when allowed by name.

use crate::RepoPath;

/// Names, in any folder. `*` stands for anything, and a name with `/` is the end of a path.
const ANYWHERE: &[&str] = &[
    // Python
    "conftest.py",
    "pytest.ini",
    ".pytest.ini",
    "pytest.toml",
    ".pytest.toml",
    "tox.ini",
    "setup.cfg",
    "pyproject.toml",
    "noxfile.py",
    "sitecustomize.*",
    "usercustomize.*",
    "sitecustomize/__init__.py",
    "*.pth",
    "entry_points.txt",
    "pyvenv.cfg",
    ".python-version",
    ".coveragerc",
    "uv.toml",
    // Rust
    "cargo.toml",
    ".cargo/config",
    ".cargo/config.toml",
    "rust-toolchain",
    "rust-toolchain.toml",
    "nextest.toml",
    // Node
    "package.json",
    ".npmrc",
    ".yarnrc*",
    ".pnpmfile.cjs",
    ".nvmrc",
    "node.config.json",
    "jest.config.*",
    "jest.setup.*",
    "vitest.config.*",
    "vitest.workspace.*",
    "vitest.setup.*",
    "vite.config.*",
    ".mocharc*",
    "babel.config.*",
    ".babelrc*",
    "karma.conf.*",
    "playwright.config.*",
    "ava.config.*",
    "bunfig.toml",
    "deno.json*",
    // Go
    "go.mod",
    "go.work",
    // Java
    "pom.xml",
    "mvnw",
    "maven.config",
    "jvm.config",
    ".mvn/extensions.xml",
    "build.gradle*",
    "settings.gradle*",
    "gradle.properties",
    "gradlew",
    "junit-platform.properties",
    "testng.xml",
    "services/org.junit.*",
    // Other runners, git, and another spike's seal
    "makefile",
    "gnumakefile",
    "justfile",
    ".justfile",
    "cmakelists.txt",
    "rakefile",
    ".rspec",
    "phpunit.xml*",
    ".tool-versions",
    ".gitattributes",
    ".gitmodules",
    "seal.sha256",
];

/// Build scripts. Below a `src` folder these names are ordinary modules.
const OUTSIDE_SOURCE: &[&str] = &["build.rs", "setup.py"];

/// Python modules that would be imported in place of the runner, from a folder on its path.
const RUNNER_MODULES: &[&str] =
    &["pytest", "_pytest", "pluggy", "py", "iniconfig", "unittest", "spike_seal_pytest"];
const IMPORT_ROOTS: &[&str] = &["src/", "lib/", "tests/", "test/"];

pub fn steers_a_runner(path: &RepoPath) -> bool {
    let path = String::from_utf8_lossy(path.as_bytes()).to_lowercase();
    let from_root = IMPORT_ROOTS.iter().find_map(|root| path.strip_prefix(root)).unwrap_or(&path);
    let shadows = |module: &&str| {
        from_root.strip_prefix(module).is_some_and(|rest| {
            matches!(rest, "" | ".py" | ".pyc" | "/__init__.py" | "/__init__.pyc")
                || (rest.starts_with('.') && rest.ends_with(".so"))
        })
    };
    let in_source = path.split('/').any(|folder| folder == "src");
    ANYWHERE.iter().any(|pattern| ends_like(&path, pattern))
        || (!in_source && OUTSIDE_SOURCE.iter().any(|pattern| ends_like(&path, pattern)))
        || RUNNER_MODULES.iter().any(shadows)
}

/// The `X.py` over which Python prefers this file: `X/__init__.py`, or a compiled `X.*.so`.
pub fn shadowed_module(path: &RepoPath) -> Option<RepoPath> {
    let stem = match path.name() {
        b"__init__.py" | b"__init__.pyc" => path.parent(),
        name if name.ends_with(b".so") => {
            path.parent().join(name.split(|&byte| byte == b'.').next()?)
        }
        _ => return None,
    };
    RepoPath::new([stem.as_bytes(), b".py"].concat()).ok()
}

fn ends_like(path: &str, pattern: &str) -> bool {
    let mut names = path.rsplit('/');
    pattern.rsplit('/').all(|wanted| {
        names.next().is_some_and(|name| match wanted.split_once('*') {
            Some((start, end)) => name.starts_with(start) && name.ends_with(end),
            None => name == wanted,
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runner_files_steer_and_their_namesakes_do_not() {
        let steers = |path: &str| steers_a_runner(&RepoPath::new(path).unwrap());
        for path in [
            "a/b/conftest.py",
            "Makefile",
            "x.pth",
            "a/.cargo/config.toml",
            "pytest.py",
            "src/pytest/__init__.py",
            "crates/a/build.rs",
        ] {
            assert!(steers(path), "{path}");
        }
        for path in [
            "config.toml",
            "src/build.rs",
            "src/app/setup.py",
            "src/app/pytest.py",
            "pytest_tools.py",
            "my_conftest.py",
        ] {
            assert!(!steers(path), "{path}");
        }
    }
}
