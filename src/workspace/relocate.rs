//! Makes the links and the text of a borrowed copy lead to its own tree, and not to the checkout.

use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use crate::runners::files::is_package_folder;
use crate::runners::setup::Quoting;
use crate::{RepoPath, files, text};

/// Linux reads no more of a `#!` line than 255 bytes.
const MAX_SHEBANG: usize = 250;
/// A path in a text is followed for no more than this many bytes.
const MAX_PATH: usize = 4096;

/// Where the checkout and each borrowed path really are, and the tree that stands for them.
pub struct Relocation<'a> {
    pub checkout: &'a Path,
    pub borrowed: Vec<(&'a Path, &'a RepoPath)>,
    pub tree: &'a Path,
}

impl Relocation<'_> {
    fn in_a_copy(&self, real: &Path) -> Option<PathBuf> {
        self.borrowed.iter().find_map(|(source, path)| {
            Some(path.join(RepoPath::below(source, real)?).under(self.tree))
        })
    }

    fn in_the_tree(&self, real: &Path) -> Option<PathBuf> {
        self.in_a_copy(real)
            .or_else(|| Some(RepoPath::below(self.checkout, real)?.under(self.tree)))
    }

    /// The target for the copy of `link`, which is `depth` folders inside its borrowed path.
    pub fn link(&self, link: &Path, depth: usize, target: PathBuf) -> PathBuf {
        let ups = target.components().filter(|part| *part == Component::ParentDir).count();
        if target.is_relative() && ups <= depth {
            return target;
        }
        let whole = link.with_file_name("").join(&target);
        let real = match whole.parent().zip(whole.file_name()) {
            Some((folder, name)) => files::resolve(folder).join(name),
            None => files::resolve(&whole),
        };
        // A package that is the project's own must come from the tree, even if it is yet to be built.
        let is_package = link.iter().any(|name| is_package_folder(name.as_bytes()));
        let has_twin = |twin: &PathBuf| {
            (is_package && target.is_relative()) || files::exists(twin) || !files::exists(&real)
        };
        let twin = self.in_a_copy(&real).or_else(|| self.in_the_tree(&real).filter(has_twin));
        twin.unwrap_or(if target.is_relative() || real.starts_with(self.checkout) {
            real
        } else {
            target
        })
    }

    /// Rewrites each absolute path that leads into the checkout, through whatever links.
    pub fn text(&self, content: &[u8], quoting: Quoting) -> Vec<u8> {
        let mut lines = content.split_inclusive(|&byte| byte == b'\n');
        let first = lines.next().unwrap_or_default();
        let mut moved = match first.strip_prefix(b"#!") {
            Some(command) => self.shebang(command),
            None => self.line(first, quoting),
        };
        lines.for_each(|line| moved.extend(self.line(line, quoting)));
        moved
    }

    /// The kernel takes no long path here, and none with a space. Python can be started through `sh`.
    fn shebang(&self, command: &[u8]) -> Vec<u8> {
        let plain = self.line(command, Quoting::None);
        let spaces = |line: &[u8]| line.iter().filter(|byte| byte.is_ascii_whitespace()).count();
        let fits = plain.len() <= MAX_SHEBANG && spaces(&plain) == spaces(command);
        if fits || memchr::memmem::find(command, b"/python").is_none() {
            return [b"#!", &plain[..]].concat();
        }
        let words = self.line(command.trim_ascii(), Quoting::Shell);
        [b"#!/bin/sh\n'''exec' ", &words[..], b" \"$0\" \"$@\"\n' '''\n"].concat()
    }

    fn line(&self, line: &[u8], quoting: Quoting) -> Vec<u8> {
        let (mut moved, mut quote, mut at) = (Vec::new(), None, 0);
        while let Some(&byte) = line.get(at) {
            let before = &line[..at];
            let begins = before.last().is_none_or(|last| b" \t'\"=:(".contains(last))
                || before.ends_with(b"file://");
            if let Some((length, twin)) =
                (byte == b'/' && begins).then(|| self.leading(&line[at..])).flatten()
            {
                moved.extend(spelled(&twin.to_string_lossy(), quoting, quote).bytes());
                at += length;
                continue;
            }
            if matches!(byte, b'\'' | b'"') && quote.is_none_or(|open| open == byte) {
                quote = quote.xor(Some(byte));
            }
            moved.push(byte);
            at += 1;
        }
        moved
    }

    /// The length of the shortest start of `text` that is a path with a twin, and that twin.
    fn leading(&self, text: &[u8]) -> Option<(usize, PathBuf)> {
        let ends_name =
            |&at: &usize| text.get(at).is_none_or(|byte| b"/ \t\r\n'\":;)".contains(byte));
        for end in (2..=text.len().min(MAX_PATH)).filter(ends_name).filter(|_| text[1] != b'/') {
            match Path::new(std::ffi::OsStr::from_bytes(&text[..end])).canonicalize() {
                Ok(real) => match self.in_the_tree(&real) {
                    Some(twin) => return Some((end, twin)),
                    None => continue,
                },
                Err(_) if text.get(end) == Some(&b'/') => return None,
                Err(_) => {}
            }
        }
        None
    }
}

/// A path as it must be written after the quote mark `open`.
fn spelled(path: &str, quoting: Quoting, open: Option<u8>) -> String {
    let escaped = |marks: &[char]| -> String {
        path.chars()
            .flat_map(|c| marks.contains(&c).then_some('\\').into_iter().chain([c]))
            .collect()
    };
    match (quoting, open) {
        (Quoting::Shell, None) => text::shell_word(path),
        (Quoting::Shell, Some(b'\'')) => path.replace('\'', r"'\''"),
        (Quoting::Shell, Some(_)) => escaped(&['\\', '"', '$', '`']),
        (Quoting::Backslash, Some(open)) => escaped(&['\\', open.into()]),
        (Quoting::Backslash, None) | (Quoting::None, _) => path.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `@` stands for a folder with `repo`, a link to it, `repo2`, and `env`, which is lent as `.venv`.
    fn relocated(tree: &str, relocate: impl Fn(&Relocation<'_>, &str) -> String) -> String {
        let scratch = tempfile::tempdir().unwrap();
        let top = files::resolve(scratch.path());
        ["repo/src", "repo2", "env/bin"]
            .iter()
            .for_each(|it| files::make_dir(&top.join(it)).unwrap());
        files::link("repo".as_ref(), &top.join("alias")).unwrap();
        let (checkout, env, lent) =
            (top.join("repo"), top.join("env"), RepoPath::new(".venv").unwrap());
        let relocation =
            Relocation { checkout: &checkout, borrowed: vec![(&env, &lent)], tree: tree.as_ref() };
        let top = top.to_str().unwrap();
        relocate(&relocation, top).replace(top, "@")
    }

    #[test]
    fn paths_in_a_text_follow_the_copy() {
        use Quoting::{Backslash, None, Shell};
        let through_sh = "#!/bin/sh\n'''exec' '/a b/.venv'/bin/python -E \"$0\" \"$@\"\n' '''\nx";
        for (tree, quoting, before, after) in [
            ("/t", None, "@/repo/src\n@/repo2\n@/alias", "/t/src\n@/repo2\n/t"),
            ("/t", Backslash, r#"{"url": "file://@/repo"}"#, r#"{"url": "file:///t"}"#),
            ("/t", Shell, "#!@/env/bin/python\nx", "#!/t/.venv/bin/python\nx"),
            ("/a b", Shell, "#!@/env/bin/python -E\nx", through_sh),
            ("/a b", Shell, "export V=@/env", "export V='/a b/.venv'"),
            (
                "/a'$",
                Shell,
                r#"P="@/repo/x:@/env" Q='@/repo'"#,
                r#"P="/a'\$/x:/a'\$/.venv" Q='/a'\''$'"#,
            ),
            ("/a'", Backslash, "M = {'a': '@/repo/src'}", r"M = {'a': '/a\'/src'}"),
            ("/t", Shell, "a/b / // x@/repo", "a/b / // x@/repo"),
        ] {
            let found = relocated(tree, |relocation, top| {
                String::from_utf8(relocation.text(before.replace('@', top).as_bytes(), quoting))
                    .unwrap()
            });
            assert_eq!(found, after);
        }
    }

    #[test]
    fn links_lead_where_they_did_or_to_its_twin() {
        for (before, after) in [
            ("../lib/a", "../lib/a"),
            ("../../repo/unbuilt", "/t/unbuilt"),
            ("../../repo/src", "@/repo/src"),
            ("../../repo2", "@/repo2"),
            ("@/env/lib", "/t/.venv/lib"),
            ("@/alias/src", "@/repo/src"),
        ] {
            let found = relocated("/t", |relocation, top| {
                let link = Path::new(top).join("env/bin/link");
                relocation.link(&link, 1, before.replace('@', top).into()).display().to_string()
            });
            assert_eq!(found, after);
        }
    }
}
