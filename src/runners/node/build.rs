//! What must be built before a package's tests can import it: its siblings in a workspace, and itself.

use serde_json::Value;

use crate::runners::survey::{Survey, argument};
use crate::{RepoPath, Result, files};

/// The most packages of a workspace that are followed.
const MAX_PACKAGES: usize = 200;

/// The commands that build what the package in `folder` needs, each after what it depends on.
///
/// `tests` are the texts of the frozen tests. With `builds_itself`, the proof has a build of its own.
pub fn commands(
    survey: &Survey<'_>,
    folder: &RepoPath,
    tests: &[(RepoPath, String)],
    builds_itself: bool,
) -> Result<Vec<String>> {
    let mut order = Vec::new();
    visit(survey, folder, &mut Vec::new(), &mut order);
    let mut commands = Vec::new();
    for (package, manifest) in order {
        let Some(script) =
            ["build", "compile"].into_iter().find(|it| manifest["scripts"][it].is_string())
        else {
            continue;
        };
        let has_built_entry = has_built_entry(survey, &package, &manifest)?;
        if package != *folder && has_built_entry {
            commands.push(format!("(cd {} && npm run {script})", argument(&package, folder)));
        } else if package == *folder && !builds_itself {
            let mut is_needed = false;
            for (test, specifier) in
                tests.iter().flat_map(|(test, text)| specifiers(text).map(move |it| (test, it)))
            {
                is_needed |= match resolve(&test.parent(), specifier) {
                    Some(path) if path == package => has_built_entry,
                    Some(path) => is_built(survey, &path)?,
                    None => has_built_entry && manifest["name"] == specifier,
                };
            }
            commands.extend(is_needed.then(|| format!("npm run {script}")));
        }
    }
    Ok(commands)
}

/// Adds a package to `order`, after the members of its workspace that it depends on.
fn visit(
    survey: &Survey<'_>,
    package: &RepoPath,
    seen: &mut Vec<RepoPath>,
    order: &mut Vec<(RepoPath, Value)>,
) {
    if seen.contains(package) || seen.len() >= MAX_PACKAGES {
        return;
    }
    seen.push(package.clone());
    let text = survey.read(&package.join("package.json")).unwrap_or_default();
    let manifest: Value = serde_json::from_str(&text).unwrap_or_default();
    let lists = ["dependencies", "devDependencies", "peerDependencies"];
    for name in lists.iter().filter_map(|list| manifest[list].as_object()).flat_map(|it| it.keys())
    {
        let around = std::iter::once(package.clone()).chain(package.ancestors().rev());
        let mut places = around.map(|at| at.under(survey.root).join("node_modules").join(name));
        let installed = places.find(|place| place.exists()).map(|place| files::resolve(&place));
        let member = installed.and_then(|place| RepoPath::below(survey.root, &place));
        if let Some(member) = member.filter(|it| !it.names().any(|name| name == b"node_modules")) {
            visit(survey, &member, seen, order);
        }
    }
    order.push((package.clone(), manifest));
}

fn is_built(survey: &Survey<'_>, path: &RepoPath) -> Result<bool> {
    let is_installed = path.names().any(|name| name == b"node_modules");
    Ok(!is_installed && !path.is_root() && (survey.is_ignored)(path)?)
}

/// Whether importing the package leads to an ignored file.
fn has_built_entry(survey: &Survey<'_>, package: &RepoPath, manifest: &Value) -> Result<bool> {
    let mut pending = vec![&manifest["main"], &manifest["exports"]];
    while let Some(entry) = pending.pop() {
        match entry {
            Value::Object(conditions) => {
                pending.extend(conditions.iter().filter(|it| it.0 != "types").map(|it| it.1));
            }
            Value::String(entry) => {
                let path = resolve(package, &format!("./{entry}"));
                if path.map_or(Ok(false), |path| is_built(survey, &path))? {
                    return Ok(true);
                }
            }
            _ => {}
        }
    }
    Ok(false)
}

/// What a file imports or requires.
fn specifiers(text: &str) -> impl Iterator<Item = &str> {
    let after =
        ["require(", "from ", "import("].into_iter().flat_map(|how| text.split(how).skip(1));
    after.filter_map(|rest| rest.strip_prefix(['\'', '"'])?.split(['\'', '"', '\n']).next())
}

/// The path of a relative specifier. `None` for the name of a package.
fn resolve(folder: &RepoPath, specifier: &str) -> Option<RepoPath> {
    let step = |at: RepoPath, name: &str| match name {
        "" | "." => at,
        ".." => at.parent(),
        name => at.join(name),
    };
    specifier.starts_with('.').then(|| specifier.split('/').fold(folder.clone(), step))
}

#[cfg(test)]
mod tests {
    use crate::files;
    use crate::runners::suggest::for_folder;

    #[test]
    fn what_the_tests_import_is_built_first() {
        for (import, script, expected) in [
            ("../src/a", "node --test", "(cd ../lib && npm run build)"),
            ("../dist/a", "node --test", "(cd ../lib && npm run build); npm run build"),
            ("..", "node --test", "(cd ../lib && npm run build); npm run build"),
            ("app", "node --test", "(cd ../lib && npm run build); npm run build"),
            ("..", "tsc && node --test", "(cd ../lib && npm run build)"),
        ] {
            let root = tempfile::tempdir().unwrap();
            let write =
                |path: &str, text: &str| files::write(&root.path().join(path), text).unwrap();
            let scripts = format!(r#""scripts": {{"build": "tsc", "test": "{script}"}}"#);
            let needs = r#""dependencies": {"lib": "*", "other": "1"}"#;
            write(
                "app/package.json",
                &format!(r#"{{"name": "app", "main": "dist/a", {scripts}, {needs}}}"#),
            );
            write(
                "lib/package.json",
                &format!(r#"{{"exports": {{".": "./dist/b.js"}}, {scripts}}}"#),
            );
            write(
                "node_modules/other/package.json",
                &format!(r#"{{"main": "dist/c", {scripts}}}"#),
            );
            write("app/test/a.test.js", &format!("require('{import}')"));
            files::link("../../lib".as_ref(), &root.path().join("app/node_modules/lib")).unwrap();
            let ignored =
                ["app/dist", "app/node_modules", "lib/dist", "lib/node_modules", "node_modules"];
            let found = for_folder(root.path(), &["app/test"], &ignored).unwrap();
            assert_eq!((found.setup.join("; ").as_str(), found.borrow.len()), (expected, 3));
        }
    }
}
