//! The tree that a checkpoint seals: the source so far, one more test, and an envelope for it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use toml::{Table, Value};

use super::plan::{Checkpoint, Plan};
use crate::envelope::{
    HYPOTHESIS, Listed, NetworkMode, POLICY, PathSet, Policy, PolicyAddenda, SealedTree, SignPolicy,
};
use crate::git::{Edits, Entry, Id, Mode};
use crate::spike::init::{self, PROVE};
use crate::text::shell_word;
use crate::workspace::blind::rename_class;
use crate::{Error, Progress, RepoPath, Result, files, text};

/// Endings by which runners find a test, and which must therefore stay at the end.
const SUFFIXES: &[&str] = &["_test", "_spec", "-test", "-spec", "Test", "Tests", "Spec", "IT"];

/// Removes from `tree` the series' own files and any copies, which no workspace or room may hold.
///
/// The `earlier` tests stay: they are the series' files too, but sealed and held out.
pub fn without_secrets(
    plan: &Plan,
    sentinels: &[PathBuf],
    tree: SealedTree<'_>,
    earlier: &[RepoPath],
    root: &Path,
    progress: &dyn Progress,
) -> Result<Id> {
    let (mut named, mut contents) = (BTreeSet::new(), BTreeSet::new());
    for file in sentinels {
        // The link as well as what it leads to.
        let link =
            file.parent().zip(file.file_name()).map(|(dir, name)| files::resolve(dir).join(name));
        let places = link.into_iter().chain([files::resolve(file)]);
        named.extend(places.filter_map(|place| RepoPath::below(root, &place)));
    }
    for file in plan.secrets() {
        let content = files::read(&file, text::MAX_TYPED_BYTES)?;
        // An empty `__init__.py` is no copy of an empty policy.
        if !content.trim_ascii().is_empty() {
            contents.insert(tree.objects.hash_blob(&content)?);
        }
    }
    let hidden = PathSet::parse(&plan.name, &plan.hide, &|path| tree.has(path))?;
    let (gone, left): (Vec<_>, Vec<_>) =
        tree.objects.files(tree.id, &RepoPath::root())?.into_iter().partition(|(path, entry)| {
            let is_secret = named.contains(path) || contents.contains(&entry.id);
            !earlier.contains(path) && (is_secret || hidden.contains(path))
        });
    let unmatched = |(pattern, _): &(&crate::envelope::Pattern, _)| {
        !gone.iter().any(|(path, _)| pattern.matches(path))
    };
    if let Some((pattern, entry)) =
        hidden.iter().zip(&plan.hide).find(unmatched).filter(|_| earlier.is_empty())
    {
        return Err(Error::at(
            &plan.name,
            entry.line,
            format!("{pattern} matches no tracked file"),
        )
        .hint("check its spelling; paths in `hide` start at the repository root"));
    }
    let own_folders: BTreeSet<RepoPath> = named
        .iter()
        .map(RepoPath::parent)
        .filter(|folder| !plan.visible_as.is_within(folder))
        .collect();
    let beside: Vec<&RepoPath> = left
        .iter()
        .map(|file| &file.0)
        .filter(|path| own_folders.contains(&path.parent()))
        .collect();
    if !beside.is_empty() {
        progress.warn(&format!(
            "the agent will see {}, beside the series' own files; `hide` takes paths out",
            text::some_of(beside, 5)
        ));
    }
    tree.objects.edit(tree.id, &gone.into_iter().map(|(path, _)| (path, None)).collect())
}

/// One checkpoint's tree, not yet sealed.
pub struct Draft {
    pub tree: Id,
    /// Where its test is.
    pub test: RepoPath,
}

/// Adds a checkpoint's test and envelope to `source`, whose `earlier` tests are now held out.
pub fn draft(
    (plan, addenda): (&Plan, &PolicyAddenda),
    checkpoint: &Checkpoint,
    source: SealedTree<'_>,
    earlier: &[RepoPath],
    folder: &RepoPath,
) -> Result<Draft> {
    if source.has(&plan.visible_as)? {
        return Err(Error::new(format!("{} is already in the repository", plan.visible_as))
            .hint("choose another name for `visible_as`, or list that file in `hide`"));
    }
    let own = plan
        .visible_as
        .parent()
        .join(checkpoint.file.file_name().unwrap_or_default().as_encoded_bytes());
    let test = free_name(&own, &plan.visible_as, checkpoint.number, source)?;
    let content = rename_class(&checkpoint.content, &own, &test);

    let mut policy = plan.policy.clone();
    let blind = policy.blind.get_or_insert_default();
    blind.held_out.extend(earlier.iter().map(|path| Listed { text: path.to_string(), line: 0 }));
    blind.rename.insert(test.clone(), plan.visible_as.clone());
    // As in a hypothesis, a proof of several lines stops at the first that fails.
    let strict = if plan.proof.contains('\n') { "set -e\n" } else { "" };
    let envelope = [
        (HYPOTHESIS, hypothesis(plan, checkpoint, &test, folder)),
        (POLICY, policy_text(&policy, addenda)),
        (PROVE, format!("{strict}{}\n", plan.proof)),
    ];
    let entry =
        |mode, content: &[u8]| Ok(Some(Entry { mode, id: source.objects.write_blob(content)? }));
    let mode = if checkpoint.executable { Mode::Executable } else { Mode::File };
    let mut edits = Edits::from([(folder.clone(), None), (test.clone(), entry(mode, &content)?)]);
    for (name, text) in envelope {
        edits.insert(folder.join(name), entry(Mode::File, text.as_bytes())?);
    }
    Ok::<_, Error>(Draft { tree: source.objects.edit(source.id, &edits)?, test })
}

/// Names a test: by its own name if that is free, or else the visible one with a number in it.
fn free_name(
    own: &RepoPath,
    visible: &RepoPath,
    number: usize,
    source: SealedTree<'_>,
) -> Result<RepoPath> {
    let typeable =
        std::str::from_utf8(own.as_bytes()).is_ok_and(|own| !own.contains(text::is_unsafe));
    if typeable && own != visible && !source.has(own)? {
        return Ok(own.clone());
    }
    let mut tag = format!("{number:02}");
    while source.has(&numbered(visible, &tag))? {
        tag.insert(0, '0');
    }
    Ok(numbered(visible, &tag))
}

fn numbered(visible: &RepoPath, tag: &str) -> RepoPath {
    let name = String::from_utf8_lossy(visible.name());
    let stem = name.split('.').next().unwrap_or_default();
    let start = SUFFIXES.iter().find_map(|suffix| stem.strip_suffix(suffix));
    let start = start.filter(|start| !start.is_empty()).unwrap_or(stem);
    let joint = if name.starts_with(char::is_uppercase) { "" } else { "_" };
    visible.parent().join(format!("{start}{joint}{tag}{}", &name[start.len()..]))
}

fn hypothesis(plan: &Plan, checkpoint: &Checkpoint, test: &RepoPath, folder: &RepoPath) -> String {
    let texts = |list: &[Listed]| list.iter().map(|entry| entry.text.clone()).collect::<Vec<_>>();
    let frozen = [vec![test.to_string()], texts(&plan.freeze)].concat();
    let proof = format!("sh {}", shell_word(&folder.join(PROVE).to_string()));
    let text = init::hypothesis(&checkpoint.title(), &proof, &frozen, &texts(&plan.allow));
    // The template's own rule names a minute, and here the policy has the clock.
    let fields = text.rsplit_once("\nKill:").map_or(text.as_str(), |parts| parts.0);
    format!("{fields}\nKill: still red when the agent stops.\n")
}

/// Writes a `policy.toml` that reads back as `policy`.
pub fn policy_text(policy: &Policy, addenda: &PolicyAddenda) -> String {
    let Policy { changes, clock, setup, proof, sandbox, blind } = policy;
    let PolicyAddenda {
        may_edit_tests,
        may_fail,
        suggested_guards,
        frozen_targets_only,
        signs,
        attempts: _,
        network,
    } = addenda;
    fn list<T: ToString>(items: impl IntoIterator<Item = T>) -> Value {
        Value::Array(items.into_iter().map(|item| item.to_string().into()).collect())
    }
    fn map<T: ToString>(pairs: impl IntoIterator<Item = (T, T)>) -> Value {
        let entry = |(name, value): (T, T)| (name.to_string(), value.to_string().into());
        Value::Table(pairs.into_iter().map(entry).collect())
    }
    let time = |length: Option<Duration>| -> Value {
        length
            .map_or("off".to_owned(), |length| humantime::format_duration(length).to_string())
            .into()
    };
    let command = |command: &Option<String>| Value::from(command.as_deref().unwrap_or(""));
    let mut top = Table::new();
    let mut section = |name: &str, keys: Vec<(&str, Value)>| {
        let is_set = |value: &Value| match value {
            Value::String(text) => !text.is_empty(),
            Value::Array(items) => !items.is_empty(),
            Value::Table(table) => !table.is_empty(),
            _ => true,
        };
        let keys = keys.into_iter().filter(|key| is_set(&key.1));
        top.insert(
            name.into(),
            Value::Table(keys.map(|(key, value)| (key.into(), value)).collect()),
        );
    };
    section(
        "changes",
        vec![
            ("max_lines", changes.max_lines.map_or("off".into(), |lines| (lines as i64).into())),
            ("require_all", changes.require_all.into()),
            ("allow_binary", changes.allow_binary.into()),
            ("may_edit_tests", list(may_edit_tests.iter().map(|entry| &entry.text))),
        ],
    );
    section(
        "clock",
        vec![
            ("agent", time(clock.agent)),
            ("proof", time(clock.proof)),
            ("total", time(clock.total)),
        ],
    );
    section("setup", vec![("run", command(&setup.run)), ("borrow", list(&setup.borrow))]);
    section(
        "proof",
        vec![
            ("env", map(&proof.env)),
            ("pass_env", list(&proof.pass_env)),
            ("repeat", (proof.repeat as i64).into()),
            ("may_skip", list(&proof.may_skip)),
            ("guard", command(&proof.guard)),
            ("may_fail", list(may_fail)),
            ("suggested_guards", list(suggested_guards)),
            // Left out when false, so that the digest in an older journal still matches.
            ("frozen_targets_only", if *frozen_targets_only { true.into() } else { "".into() }),
        ],
    );
    let is_relayed = network.mode == NetworkMode::Model;
    section(
        "sandbox",
        vec![
            ("read", list(&sandbox.read)),
            ("write", list(&sandbox.write)),
            ("home", list(&sandbox.home)),
            ("sentinels", list(&sandbox.sentinels)),
            ("network", if is_relayed { "model".into() } else { sandbox.network.into() }),
            ("hosts", list(&network.hosts)),
        ],
    );
    // The default is left out, for the same reason.
    match signs {
        SignPolicy::Warn => {}
        SignPolicy::Fail => section("review", vec![("signs", "fail".into())]),
        SignPolicy::Off => section("review", vec![("signs", "off".into())]),
    }
    if let Some(blind) = blind {
        let held_out = list(blind.held_out.iter().map(|entry| &entry.text));
        section("blind", vec![("held_out", held_out), ("rename", map(&blind.rename))]);
    }
    top.to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_numbered_name_keeps_what_runners_look_for() {
        for (visible, expected) in [
            ("t/test_main.py", "t/test_main_07.py"),
            ("t/MainTest.java", "t/Main07Test.java"),
            ("t/Test.java", "t/Test07.java"),
            ("main_test.go", "main_07_test.go"),
            ("t/main.test.js", "t/main_07.test.js"),
        ] {
            assert_eq!(numbered(&RepoPath::new(visible).unwrap(), "07").to_string(), expected);
        }
    }

    #[test]
    fn a_policy_reads_back_as_it_was() {
        let full = "changes = { max_lines = 5, require_all = true, allow_binary = true }\n\
            clock = { agent = '1500ms', proof = 'off', total = '40d' }\n\
            setup = { run = \"a 'b'\\n\\\"c\\\"\", borrow = ['.venv'] }\n\
            proof = { env = { 'A b' = '' }, pass_env = ['B'], repeat = 3, may_skip = ['t'], guard = 'g', may_fail = ['u'], suggested_guards = ['h'], frozen_targets_only = true }\n\
            sandbox = { read = ['r'], write = ['w'], home = ['h'], sentinels = ['s'], network = false }\n\
            blind = { rename = { 'a/b.py' = 'c.py' } }\n";
        for text in ["", full, "sandbox = { network = 'model', hosts = ['a.example'] }"] {
            let read = Policy::parse_full("P", text, None).unwrap();
            assert_eq!(
                Policy::parse_full("P", &policy_text(&read.0, &read.1), None).unwrap(),
                read
            );
        }
    }
}
