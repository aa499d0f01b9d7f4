//! Small helpers put in a runner's way, so that the proof itself needs no change.

use std::ffi::OsStr;
use std::path::Path;

use super::environment::{Origins, prepend};
use crate::process::{self, Env};
use crate::text::shell_word;
use crate::{Result, files};

/// Makes Python import the project from `root`, even where it is installed from another copy.
pub fn redirect_python(dir: &Path, origins: Origins<'_>, root: &Path, env: &mut Env) -> Result<()> {
    let places: Vec<&[u8]> = std::iter::once(root)
        .chain(origins.iter())
        .map(|path| path.as_os_str().as_encoded_bytes())
        .collect();
    files::write(&dir.join("places"), places.join(&0))?;
    files::write(&dir.join("sitecustomize.py"), include_str!("sitecustomize.py"))?;
    prepend(env, "PYTHONPATH", dir, ":");
    Ok(())
}

/// Adds the pytest plugin and the wrappers. `dir` is the one given to [`redirect_python`].
pub fn wrap_runners(dir: &Path, env: &mut Env) -> Result<()> {
    files::write(&dir.join("spike_seal_pytest.py"), include_str!("spike_seal_pytest.py"))?;
    let package = dir.join("spike_seal_pytest-1.dist-info");
    files::write(
        &package.join("METADATA"),
        "Metadata-Version: 2.1\nName: spike-seal-pytest\nVersion: 1\n",
    )?;
    files::write(
        &package.join("entry_points.txt"),
        "[pytest11]\nspike_seal = spike_seal_pytest\n",
    )?;
    let (bin, wrapper) = (dir.join("bin"), dir.join("wrapper"));
    let path = env.get(OsStr::new("PATH")).cloned().unwrap_or_default();
    files::write(
        &wrapper,
        include_str!("wrapper.sh").replace("@DIR@", &shell_word(&dir.to_string_lossy())),
    )?;
    files::set_mode(&wrapper, 0o755)?;
    for program in ["cargo", "go", "python", "python3", "pytest"]
        .into_iter()
        .filter(|program| process::which(program, &path).is_some())
    {
        files::link(&wrapper, &bin.join(program))?;
    }
    prepend(env, "PATH", &bin, ":");
    env.insert("SPIKE_SEAL_SITE".into(), dir.into());
    Ok(())
}

/// If `lent` is a link to a virtual environment, puts a copy in its place whose programs keep our
/// folder on `PYTHONPATH`. A proof that calls them by path and sets that variable would lose it.
pub fn wrap_virtual_environment(lent: &Path) -> Result<()> {
    let real = files::resolve(lent);
    if !lent.is_symlink() || !real.join("pyvenv.cfg").is_file() {
        return Ok(());
    }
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
