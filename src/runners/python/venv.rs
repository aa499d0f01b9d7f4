//! What a borrowed Python environment needs in order to work from another tree.

use std::path::{Path, PathBuf};

use crate::runners::ecosystem::Quoting;
use crate::text::shell_word;
use crate::{Result, files};

/// Python runs this line as it starts, before it looks for `sitecustomize`.
const KEEP_HOOKS: &str = "import os, sys; site = os.environ.get('SPIKE_SEAL_SITE'); \
    site and not sys.flags.ignore_environment and site not in sys.path and sys.path.insert(0, site)\n";

/// An environment's scripts name its Python, and an editable install names the project.
pub fn names_its_place(file: &Path) -> Option<Quoting> {
    let (folder, name) = (file.parent()?, file.file_name()?.to_str()?);
    if folder.ends_with("site-packages") {
        let is_finder = name.starts_with('_') && name.ends_with(".py");
        let is_list = name.ends_with(".pth") || name.ends_with(".egg-link");
        return (is_finder || is_list).then_some(Quoting::Backslash);
    }
    let is_environment =
        || ["../pyvenv.cfg", "../conda-meta"].iter().any(|it| folder.join(it).exists());
    let is_script = folder.ends_with("bin") && is_environment();
    match name {
        "direct_url.json" => Some(Quoting::Backslash),
        // Poetry lists its files by their whole paths, and an uninstall would remove the originals.
        "RECORD" => Some(Quoting::None),
        _ => is_script.then_some(Quoting::Shell),
    }
}

/// Makes a virtual environment keep our folder on its path. A proof that calls its Python by path,
/// and sets `PYTHONPATH`, would lose that. Gives the paths that it wrote.
pub fn keep_hooks(lent: &Path) -> Result<Vec<PathBuf>> {
    if !lent.join("pyvenv.cfg").is_file() {
        return Ok(Vec::new());
    }
    if lent.is_symlink() {
        return wrap(lent).map(|()| vec![lent.to_owned()]);
    }
    let sites = files::list(&lent.join("lib"))?.into_iter().map(|it| it.join("site-packages"));
    let own = sites
        .filter(|site| site.is_dir() && files::resolve(site).starts_with(files::resolve(lent)));
    let lacking: Vec<_> =
        own.map(|site| site.join("spike_seal.pth")).filter(|it| !files::exists(it)).collect();
    lacking.iter().try_for_each(|file| files::write(file, KEEP_HOOKS)).map(|()| lacking)
}

/// Replaces the link `lent` with a folder of links, whose programs are scripts that call the real ones.
fn wrap(lent: &Path) -> Result<()> {
    let real = files::resolve(lent);
    files::remove(lent)?;
    let inside = files::list(&real)?.into_iter().filter(|entry| !entry.ends_with("bin"));
    for entry in inside.chain(files::list(&real.join("bin"))?) {
        let twin = lent.join(entry.strip_prefix(&real).unwrap_or(&entry));
        let quoted = |path: &Path| shell_word(&path.to_string_lossy());
        match twin.strip_prefix(lent).ok().and_then(Path::to_str).unwrap_or_default() {
            "bin/activate" => files::write(
                &twin,
                format!(". {}\nPATH={}:$PATH\n", quoted(&entry), quoted(&lent.join("bin"))),
            )?,
            "bin/python" | "bin/python3" | "bin/pytest" => {
                let keep = r#"[ -z "${SPIKE_SEAL_SITE-}" ] || export PYTHONPATH="$SPIKE_SEAL_SITE${PYTHONPATH:+:$PYTHONPATH}""#;
                files::write(
                    &twin,
                    format!("#!/bin/sh\n{keep}\nexec {} \"$@\"\n", quoted(&entry)),
                )?;
                files::set_mode(&twin, 0o755)?;
            }
            _ => files::link(&entry, &twin)?,
        }
    }
    Ok(())
}
