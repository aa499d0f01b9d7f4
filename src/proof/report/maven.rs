//! What Maven's output adds to Surefire's reports: the test files that did not compile.

use super::Locator;
use crate::envelope::{Results, Unloaded};
use crate::{RepoPath, Result};

#[derive(Default)]
pub(super) struct Maven {
    /// Maven or Gradle ran.
    pub seen: bool,
}

impl Maven {
    pub fn read(&mut self, line: &str, locator: &Locator<'_>, results: &mut Results) -> Result<()> {
        self.seen |= ["[INFO] BUILD ", "[INFO] Tests run:", "[ERROR] Tests run:", "> Task :"]
            .iter()
            .any(|start| line.starts_with(start));
        let Some((stem, _)) =
            line.strip_prefix("[ERROR] ").and_then(|rest| rest.split_once(".java:["))
        else {
            return Ok(());
        };
        if let Some(file) =
            locator.file(&RepoPath::root(), &locator.without_root(&format!("{stem}.java")))?
        {
            // A broken source file, or a helper, holds no test that could report a pass.
            let is_test = memchr::memmem::find(file.name(), b"Test").is_some();
            results
                .unloaded
                .insert(Unloaded { name: file.to_string(), file: is_test.then_some(file) });
            results.cut_short = true;
        }
        Ok(())
    }
}
