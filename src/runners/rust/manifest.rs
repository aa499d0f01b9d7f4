//! The packages of a project and their targets, as cargo would find them from each `Cargo.toml`.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::runners::report::Locator;
use crate::text::MAX_TYPED_BYTES;
use crate::{RepoPath, Result, files};

/// The parts of a `Cargo.toml` that bear on tests.
#[derive(Deserialize)]
pub struct Manifest {
    package: Option<Declared>,
    pub workspace: Option<toml::Table>,
    #[serde(default)]
    features: BTreeMap<String, Vec<String>>,
    lib: Option<Declared>,
    #[serde(default)]
    bin: Vec<Declared>,
    #[serde(default)]
    test: Vec<Declared>,
    #[serde(default)]
    bench: Vec<Declared>,
    #[serde(default)]
    example: Vec<Declared>,
}

/// The table of a package or a target.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Declared {
    name: Option<String>,
    path: Option<String>,
    harness: Option<bool>,
    required_features: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TargetKind {
    Lib,
    Bin,
    Test,
    Bench,
    Example,
}

/// One crate of a package.
#[derive(Debug, Clone)]
pub struct Target {
    pub package: String,
    pub kind: TargetKind,
    pub name: String,
    pub root_file: RepoPath,
    /// Whether libtest runs its tests, rather than a `main` of its own.
    pub harness: bool,
    pub required_features: Vec<String>,
}

impl TargetKind {
    /// From the word that cargo and nextest use for it.
    pub fn named(word: &str) -> Option<Self> {
        match word {
            "lib" | "proc-macro" => Some(Self::Lib),
            "bin" => Some(Self::Bin),
            "test" => Some(Self::Test),
            "bench" => Some(Self::Bench),
            "example" => Some(Self::Example),
            _ => None,
        }
    }
}

impl Target {
    pub fn crate_name(&self) -> String {
        self.name.replace('-', "_")
    }
}

impl Manifest {
    /// Whether the package has this feature, and `default` does not name it.
    pub fn leaves_off(&self, feature: &str) -> bool {
        let mut default = self.features.get("default").into_iter().flatten();
        self.features.contains_key(feature) && !default.any(|it| it == feature)
    }

    /// `None` if it does not parse, which cargo will say for itself.
    pub fn parse(text: &str) -> Option<Self> {
        toml::from_str(text).ok()
    }

    pub fn package_name(&self) -> Option<&str> {
        self.package.as_ref()?.name.as_deref()
    }

    /// The targets of the package in `folder`: those it declares, and those that `sources` imply.
    pub fn targets(&self, folder: &RepoPath, sources: &[&RepoPath]) -> Vec<Target> {
        let Some(package) = self.package_name() else { return Vec::new() };
        let usual = |name: &str, file: &str| {
            let file = folder.join(file);
            sources.contains(&&file).then(|| (name.to_owned(), file))
        };
        let within = |inner: &str| roots_in(&folder.join(inner), sources);
        let library = usual(package, "src/lib.rs");
        let binaries = usual(package, "src/main.rs").into_iter().chain(within("src/bin"));
        let mut targets = Vec::new();
        for (kind, declared, mut implied) in [
            (TargetKind::Lib, self.lib.as_slice(), Vec::from_iter(library)),
            (TargetKind::Bin, &self.bin, binaries.collect()),
            (TargetKind::Test, &self.test, within("tests")),
            (TargetKind::Bench, &self.bench, within("benches")),
            (TargetKind::Example, &self.example, within("examples")),
        ] {
            let target = |name: &str, root_file, declared: &Declared| Target {
                package: package.to_owned(),
                kind,
                name: name.to_owned(),
                root_file,
                harness: declared.harness != Some(false),
                required_features: declared.required_features.clone(),
            };
            for declared in declared {
                let name = declared.name.as_deref().unwrap_or(package);
                let namesake = implied.iter().find(|it| it.0 == name || kind == TargetKind::Lib);
                let root_file = match &declared.path {
                    Some(path) => RepoPath::new(path).ok().map(|path| folder.join(path)),
                    None => namesake.map(|it| it.1.clone()),
                };
                implied.retain(|it| it.0 != name && Some(&it.1) != root_file.as_ref());
                targets.extend(root_file.map(|file| target(name, file, declared)));
            }
            let plain = Declared::default();
            targets.extend(implied.into_iter().map(|(name, file)| target(&name, file, &plain)));
        }
        targets
    }
}

/// Each `NAME.rs` and `NAME/main.rs` in `folder`, with its name.
fn roots_in(folder: &RepoPath, sources: &[&RepoPath]) -> Vec<(String, RepoPath)> {
    let named = |file: &&RepoPath| {
        let inner = file.as_path().strip_prefix(folder.as_path()).ok()?.to_str()?;
        let name = inner.strip_suffix("/main.rs").or(inner.strip_suffix(".rs"))?;
        (!name.contains('/')).then(|| (name.to_owned(), (*file).clone()))
    };
    sources.iter().filter_map(named).collect()
}

/// Every target of the project, those of the outermost packages first.
pub fn all_targets(locator: &Locator<'_>) -> Result<Vec<Target>> {
    let mut sources: Vec<&RepoPath> =
        locator.files()?.filter(|file| file.name().ends_with(b".rs")).collect();
    sources.sort();
    let mut manifests = locator.ending_with("Cargo.toml")?;
    manifests.sort_by_key(|file| (file.names().count(), file.clone()));
    let of_package = |file: &RepoPath| {
        let bytes = files::read(&file.under(locator.root()), MAX_TYPED_BYTES).ok()?;
        let folder = file.parent();
        let own: Vec<_> = sources.iter().copied().filter(|it| it.is_within(&folder)).collect();
        Some(Manifest::parse(&String::from_utf8_lossy(&bytes))?.targets(&folder, &own))
    };
    Ok(manifests.iter().filter_map(of_package).flatten().collect())
}
