//! This process's limit on how much of git's pack files is mapped into its memory.

use std::sync::OnceLock;

use crate::Result;
use crate::error::Context;

/// Makes libgit2 map packs in small windows, and keep large trees. Call it before opening any repository.
pub(crate) fn limit_mapped_packs() -> Result<()> {
    static OUTCOME: OnceLock<Result<()>> = OnceLock::new();
    let limit = || {
        // SAFETY: these write globals without a lock. Every thread that opens a repository
        // waits here first, so none is reading them.
        let set = unsafe {
            git2::opts::set_mwindow_size(4 << 20)
                .and_then(|()| git2::opts::set_mwindow_mapped_limit(24 << 20))
                // By default a folder of over 4 KiB is parsed anew for each name that is looked up.
                .and_then(|()| git2::opts::set_cache_object_limit(git2::ObjectType::Tree, 64 << 20))
        };
        set.context("cannot limit libgit2's memory")
    };
    OUTCOME.get_or_init(limit).clone()
}
