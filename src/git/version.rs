//! Which versions of git have the features that we use.

use crate::{Error, Result};

/// The first version of git that will do for some purpose.
#[derive(Clone, Copy)]
pub(crate) struct GitRequirement {
    major_minor: (u32, u32),
    purpose: &'static str,
}

impl GitRequirement {
    /// For every command. The newest feature that all projects need is `merge-tree --write-tree`.
    pub(crate) const OLDEST: Self = Self { major_minor: (2, 38), purpose: "spike-seal" };

    /// For `GIT_ATTR_SOURCE`. An older git ignores it, and obeys the candidate's own attributes.
    pub(crate) const ATTR_SOURCE: Self = Self {
        major_minor: (2, 41),
        purpose: "reading a file that git converts (a filter, an encoding, CRLF) or that is over \
                  16 MiB",
    };

    /// Returns an error unless `reported`, the output of `git --version`, meets this requirement.
    pub(crate) fn check(self, reported: &str) -> Result<()> {
        let reported = reported.lines().next().unwrap_or_default();
        if major_minor(reported).is_some_and(|found| found >= self.major_minor) {
            return Ok(());
        }
        let (major, minor) = self.major_minor;
        let needs = format!("{} needs git {major}.{minor} or later", self.purpose);
        Err(Error::new(format!("{needs}, but `git --version` says `{reported}`"))
            .hint(install_hint()))
    }
}

/// Says which git to install so that everything works.
pub(super) fn install_hint() -> String {
    let (major, minor) = GitRequirement::ATTR_SOURCE.major_minor;
    format!("install git {major}.{minor} or later, and put it first on PATH")
}

fn major_minor(reported: &str) -> Option<(u32, u32)> {
    let mut numbers = reported.strip_prefix("git version ")?.split(|c: char| !c.is_ascii_digit());
    Some((numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_compare_by_number_whatever_a_vendor_appends() {
        for (reported, oldest, attr_source) in [
            ("git version 1.99.0", false, false),
            ("git version 2.9.5", false, false),
            ("git version 2.37.7", false, false),
            ("git version 2.38.0", true, false),
            ("git version 2.39.5 (Apple Git-154)", true, false),
            ("git version 2.40.4", true, false),
            ("git version 2.41.0.rc2", true, true),
            ("git version 2.47.GIT", true, true),
            ("git version 2.100.1\nhub version 2.14.2", true, true),
            ("git version 3.0", true, true),
            ("git version 2", false, false),
            ("", false, false),
        ] {
            assert_eq!(GitRequirement::OLDEST.check(reported).is_ok(), oldest, "{reported}");
            assert_eq!(
                GitRequirement::ATTR_SOURCE.check(reported).is_ok(),
                attr_source,
                "{reported}"
            );
        }
    }
}
