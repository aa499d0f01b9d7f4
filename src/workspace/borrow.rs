//! Ignored paths of the original checkout, linked into a workspace or a room.

use std::collections::BTreeMap;
use std::path::Path;

use super::{Snapshot, is_cache};
pub use crate::compat::borrow::*;
use crate::sandbox::borrowed_source;
use crate::{Digest, Error, RepoPath, Result, files};

/// Tools write here, so these are not shared.
const NODE_CACHES: &[&str] = &[".cache", ".vite", ".vite-temp", ".vitest"];

/// Links each borrowed path into `dest`.
pub fn link_all(checkout: Option<&Path>, borrowed: &[RepoPath], dest: &Path) -> Result<()> {
    for path in borrowed {
        let (from, to) = (borrowed_source(checkout, path)?, path.under(dest));
        if path.ancestors().any(|folder| folder.under(dest).is_symlink()) {
            return Err(Error::new(format!("the borrowed path {path} lies behind a symlink"))
                .hint("borrow it by its real path"));
        }
        files::remove(&to)?;
        match checkout.filter(|_| path.name() == b"node_modules") {
            Some(checkout) => mirror(&from, &to, checkout, dest, borrowed)?,
            None => files::link(&from, &to)?,
        }
    }
    Ok(())
}

/// Links packages one by one, so that those which are the project's own come from `dest`.
fn mirror(
    from: &Path,
    to: &Path,
    checkout: &Path,
    dest: &Path,
    borrowed: &[RepoPath],
) -> Result<()> {
    files::make_dir(to)?;
    for child in files::list(from)? {
        let name = child.file_name().unwrap_or_default();
        let own = child
            .is_symlink()
            .then(|| RepoPath::below(checkout, &files::resolve(&child)))
            .flatten();
        if let Some(own) = own.filter(|own| !borrowed.iter().any(|path| own.is_within(path))) {
            files::link(&own.under(dest), &to.join(name))?;
        } else if !child.is_symlink()
            && child.is_dir()
            && (name == ".bin" || name.as_encoded_bytes().starts_with(b"@"))
        {
            mirror(&child, &to.join(name), checkout, dest, borrowed)?;
        } else if !NODE_CACHES.iter().any(|cache| name == *cache) {
            files::link(&child, &to.join(name))?;
        }
    }
    Ok(())
}

/// Takes a digest of each borrowed path, to tell later whether anything in it was written to.
pub fn fingerprints(checkout: &Path, borrowed: &[RepoPath]) -> Result<BTreeMap<RepoPath, Digest>> {
    let skip =
        |name: &[u8]| is_cache(name) || NODE_CACHES.iter().any(|cache| cache.as_bytes() == name);
    borrowed
        .iter()
        .map(|path| {
            Ok((
                path.clone(),
                Snapshot::fingerprint(&borrowed_source(Some(checkout), path)?, skip)?,
            ))
        })
        .collect()
}
