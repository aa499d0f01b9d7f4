//! All that is known of test runners: one file an ecosystem, and the code that asks each in turn.
//!
//! To add a runner, write a file that defines `ECOSYSTEM`, and name it in the list below.

mod ecosystem;
pub mod files;
pub mod material;
pub mod outcomes;
pub mod report;
pub mod setup;
pub mod suggest;
mod survey;
pub mod syntax;

use ecosystem::Ecosystem;
use syntax::Syntax;

use crate::RepoPath;
use crate::format::Edition;

macro_rules! ecosystems {
    ($($name:ident,)*) => {
        $(mod $name;)*
        const ALL: &[&Ecosystem] = &[$(&$name::ECOSYSTEM),*];
    };
}

ecosystems! {
    python,
    rust,
    go,
    node,
    jvm,
    cmake,
    make,
    other,
}

/// The language of a source file, if signs are sought in it.
pub fn syntax_of(path: &RepoPath) -> Option<&'static Syntax> {
    let mut all = ALL.iter().filter_map(|ecosystem| ecosystem.syntax);
    all.find(|syntax| survey::has_extension(path, syntax.extensions))
}

/// The ecosystems that a seal of this edition knows.
fn known_to(edition: Edition) -> impl Iterator<Item = &'static Ecosystem> {
    ALL.iter().copied().filter(move |ecosystem| ecosystem.since <= edition)
}
