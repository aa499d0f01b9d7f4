//! The names of released library items that have since been moved, renamed or reshaped.
//!
//! Each module here is re-exported from the released path, and nothing else in the crate uses it.

pub mod audit;
mod git;
pub mod proof;
mod report;
pub mod rules;
pub mod spike;
mod trial;

pub mod borrow {
    use std::path::Path;

    pub use crate::sandbox::borrowed_source as source;
    use crate::workspace::borrow::Lender;
    use crate::{RepoPath, Result};

    /// Links each borrowed path into `dest`.
    pub fn link_all(checkout: Option<&Path>, borrowed: &[RepoPath], dest: &Path) -> Result<()> {
        let mut lender = Lender::new(checkout, borrowed)?;
        lender.loans.iter_mut().for_each(|loan| loan.is_linked = true);
        lender.lend_all(dest)
    }
}

pub mod envelope;

pub mod green {
    pub use crate::rules::green::Allowances as Leeway;
}

pub mod init {
    pub use crate::spike::init::InitOptions as Request;
}

pub mod lock;
pub mod run;
pub mod settings;

pub mod series;
pub mod ship;
pub mod store;
pub mod verify;
