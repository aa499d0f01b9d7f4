//! One test binary: which source it was built from, and so the ids and files of its tests.

use std::path::{Path, PathBuf};

use super::manifest::{Target, TargetKind};
use crate::runners::report::{Locator, only};
use crate::text::MAX_TYPED_BYTES;
use crate::{RepoPath, Result, files};

/// The tests of one binary, or the doctests of one library.
#[derive(Default)]
pub struct Suite {
    /// Its root file: from the repository's root if its target is known, and else as cargo gave it.
    pub source: String,
    /// Its crate's name.
    pub name: String,
    /// Its executable, as cargo gave it.
    binary: String,
    pub kind: Kind,
    pub root_file: Option<RepoPath>,
    /// Whether its manifest says `harness = false`.
    pub has_own_main: bool,
    /// Rustc's list of the files that it read, if that has been looked up and found.
    dep_info: Option<PathBuf>,
}

#[derive(Default, PartialEq)]
pub enum Kind {
    #[default]
    Unit,
    Integration,
    Doc,
}

impl Suite {
    /// Reads "Running unittests src/lib.rs (target/debug/deps/rows-0123abcd)", or "Doc-tests rows".
    pub fn announced(line: &str) -> Option<Self> {
        if let Some(name) = line.strip_prefix("   Doc-tests ") {
            let (source, name) = ("src/lib.rs".to_owned(), name.to_owned());
            return Some(Self { source, name, kind: Kind::Doc, ..Self::default() });
        }
        let (source, binary) =
            line.strip_prefix("     Running ")?.strip_suffix(')')?.rsplit_once(" (")?;
        let (source, kind) = source
            .strip_prefix("unittests ")
            .map_or((source, Kind::Integration), |source| (source, Kind::Unit));
        Some(Self { source: source.to_owned(), kind, ..Self::of_binary(binary)? })
    }

    /// Reads "Running `/room/target/debug/deps/rows-0123456789abcdef --exact`", as `--verbose` has it.
    pub fn announced_verbosely(line: &str) -> Option<Self> {
        let command = line.strip_prefix("     Running `")?.strip_suffix('`')?;
        // Between quotes, which is every other part, a space does not end a word.
        let parts = command.split('\'').zip([' ', '\''].into_iter().cycle());
        let mut words = parts.flat_map(|(part, separator)| part.split(separator));
        let is_test_binary = |word: &&str| {
            let hash = word.rsplit_once('-').map_or("", |split| split.1);
            word.starts_with('/') && hash.len() == 16 && hash.bytes().all(|b| b.is_ascii_hexdigit())
        };
        Self::of_binary(words.find(is_test_binary).filter(|_| !line.contains(" --crate-name "))?)
    }

    fn of_binary(binary: &str) -> Option<Self> {
        let name = binary.rsplit('/').next()?.rsplit_once('-')?.0.to_owned();
        Some(Self { source: name.clone(), name, binary: binary.to_owned(), ..Self::default() })
    }

    /// The suite that nextest calls `package`, `package::test` or `package::kind/name`.
    pub fn of_binary_id(id: &str, targets: &[Target], locator: &Locator<'_>) -> Self {
        let (package, kind, name) = match id.split_once("::") {
            None => (id, Some(TargetKind::Lib), None),
            Some((package, rest)) => match rest.split_once('/') {
                None => (package, Some(TargetKind::Test), Some(rest)),
                Some((kind, name)) => (package, TargetKind::named(kind), Some(name)),
            },
        };
        let is_it = |it: &&Target| {
            it.package == package && Some(it.kind) == kind && name.is_none_or(|n| it.name == n)
        };
        match targets.iter().find(is_it) {
            Some(target) => Self::of_target(target, newest_dep_info(target, locator)),
            None => Self { source: id.to_owned(), name: id.to_owned(), ..Self::default() },
        }
    }

    fn of_target(target: &Target, dep_info: Option<PathBuf>) -> Self {
        let is_integration = matches!(target.kind, TargetKind::Test | TargetKind::Bench);
        Self {
            source: target.root_file.to_string(),
            name: target.crate_name(),
            binary: String::new(),
            kind: if is_integration { Kind::Integration } else { Kind::Unit },
            root_file: Some(target.root_file.clone()),
            has_own_main: !target.harness,
            dep_info,
        }
    }

    /// Finds the root file of an announced suite: among `targets`, or else by its name alone.
    pub fn located(mut self, targets: &[Target], locator: &Locator<'_>) -> Result<Self> {
        let is_it = |target: &&Target| {
            self.kind != Kind::Doc
                && target.crate_name() == self.name
                && (self.source == self.name || target.root_file.as_path().ends_with(&self.source))
        };
        let namesakes: Vec<&Target> = targets.iter().filter(is_it).collect();
        let confirmed = namesakes.iter().find_map(|target| {
            let list = format!("{}.d", self.binary);
            let folders = target.root_file.ancestors().rev();
            let mut lists = folders.map(|folder| folder.under(locator.root()).join(&list));
            let is_its_root = |first| target.root_file.as_path().ends_with::<String>(first);
            Some((target, lists.find(|list| first_source(list).is_some_and(is_its_root))?))
        });
        match (confirmed, &namesakes[..]) {
            (Some((target, list)), _) => return Ok(Self::of_target(target, Some(list))),
            (None, [target]) => return Ok(Self::of_target(target, None)),
            _ => {}
        }
        // In a workspace, the package's folder is most likely named after it.
        let mut found = locator.ending_with(&self.source)?;
        if found.len() > 1 {
            let named = |path: &RepoPath| {
                path.parent()
                    .names()
                    .any(|name| String::from_utf8_lossy(name).replace('-', "_") == self.name)
            };
            let at_root = |path: &RepoPath| path.as_bytes() == self.source.as_bytes();
            let any_named = found.iter().any(named);
            found.retain(|path| if any_named { named(path) } else { at_root(path) });
        }
        self.root_file = only(found);
        Ok(self)
    }

    /// A module can be declared inline, in place of the file of its name. Rustc lists what it read.
    fn was_built_from(&self, file: &RepoPath, locator: &Locator<'_>) -> bool {
        let mut answers = file.ancestors().filter_map(|folder| {
            let tail = file.as_path().strip_prefix(folder.as_path()).ok()?.to_str()?;
            let beside = || folder.under(locator.root()).join(format!("{}.d", self.binary));
            let list = self.dep_info.clone().unwrap_or_else(beside);
            let start = if self.dep_info.is_some() { "\n" } else { "" };
            mentions(&list, &format!("{start}{}:", tail.replace(' ', "\\ ")))
        });
        match self.dep_info {
            Some(_) => answers.any(|listed| listed),
            None => answers.next().unwrap_or(true),
        }
    }

    /// A test's id, and the file that holds it.
    pub fn place(&self, name: &str, locator: &Locator<'_>) -> Result<(String, Option<RepoPath>)> {
        if self.kind == Kind::Doc {
            let file = locator.file(&RepoPath::root(), name.split(" - ").next().unwrap_or(name))?;
            // The line number moves whenever the code above it does.
            let id = name.split(" (line ").next().unwrap_or(name).trim_end_matches(" -");
            return Ok((id.to_owned(), file));
        }
        let modules: Vec<&str> = name.split("::").collect();
        let spellings = (1..modules.len())
            .rev()
            .map(|length| modules[..length].join("/"))
            .flat_map(|stem| [format!("{stem}.rs"), format!("{stem}/mod.rs")]);
        let root_file = self.root_file.as_ref();
        let mut files =
            spellings.filter_map(|tail| Some(root_file?.parent().join(RepoPath::new(tail).ok()?)));
        let is_source = |file: &RepoPath| {
            file.under(locator.root()).is_file() && self.was_built_from(file, locator)
        };
        let file = files.find(is_source).or(root_file.cloned());
        let scope = if self.kind == Kind::Integration { &self.source } else { &self.name };
        Ok((format!("{scope}::{name}"), file))
    }
}

/// The root file with which one of rustc's lists begins, as named from its workspace.
fn first_source(dep_info: &Path) -> Option<String> {
    let bytes = files::read(dep_info, MAX_TYPED_BYTES).ok()?;
    let text = String::from_utf8_lossy(&bytes).replace("\\ ", "\0");
    Some(text.split_once(": ")?.1.split([' ', '\n']).next()?.replace('\0', " "))
}

/// The list of the target's latest build in a `target` folder above it. Nextest names no executable.
fn newest_dep_info(target: &Target, locator: &Locator<'_>) -> Option<PathBuf> {
    let inside = |folder: PathBuf| files::list(&folder).into_iter().flatten();
    let start = format!("{}-", target.crate_name());
    let lists = target.root_file.ancestors().flat_map(|workspace| {
        let profiles = inside(workspace.join("target").under(locator.root()));
        let start = start.as_bytes();
        profiles.flat_map(move |profile| inside(profile.join("deps"))).filter(move |file| {
            let name = file.file_name().unwrap_or_default().as_encoded_bytes();
            name.starts_with(start)
                && name.ends_with(b".d")
                && file.with_extension("").is_file()
                && first_source(file).is_some_and(|it| workspace.join(it) == target.root_file)
        })
    });
    lists.min_by_key(|file| files::age(file))
}

/// Whether a file holds this text. `None` if it cannot be read.
pub fn mentions(file: &Path, text: &str) -> Option<bool> {
    let content = files::read(file, MAX_TYPED_BYTES).ok()?;
    Some(memchr::memmem::find(&content, text.as_bytes()).is_some())
}

/// Whether a source file has an attribute that marks a test.
pub fn holds_tests(file: &RepoPath, locator: &Locator<'_>) -> bool {
    let file = file.under(locator.root());
    let marks = ["#[test]", "::test]", "::test(", "#[rstest", "#[test_case"];
    marks.iter().any(|mark| mentions(&file, mark) == Some(true))
}
