use std::path::{Path, PathBuf};

use super::args::Global;
use super::render::{LISTED, more};
use super::ui::{Exit, GOOD, STRONG, Ui};
use crate::envelope::Expect;
use crate::spike::{Subject, lock};
use crate::store::Project;
use crate::{Result, files, text};

/// As wide as a field's label.
const INDENT: &str = "            ";

#[derive(clap::Args)]
pub struct Args {
    /// What the proof gives before the work; green is for a refactoring
    #[arg(long, default_value = "red", value_parser = ["red", "green"], ignore_case = true)]
    expect: String,
    /// Sign the commit with this SSH key
    #[arg(long, value_name = "KEY")]
    sign: Option<PathBuf>,
    /// Also run a known fix, to show that the exam can be passed; it is kept nowhere
    #[arg(long, value_name = "REV|PATCH")]
    solution: Option<PathBuf>,
    /// Skip the pre-commit and commit-msg hooks, as when one runs the tests
    #[arg(long)]
    no_verify: bool,
    /// Keep the seal under a ref of its own; your branch, index and files stay as they are
    #[arg(long)]
    detach: bool,
    /// Leave your other uncommitted changes out of the seal
    #[arg(long)]
    allow_dirty: bool,
    /// The commit's subject
    #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true)]
    message: Option<Subject>,
}

pub fn run(args: Args, global: &Global, ui: &Ui) -> Result<Exit> {
    let project = Project::checkout(Path::new("."))?;
    let expect =
        if args.expect.eq_ignore_ascii_case("green") { Expect::Green } else { Expect::Red };
    let options = lock::LockOptions { expect, sign: args.sign.map(|key| files::resolve(&key)) };
    let folder = global.envelope(&project)?;
    let addenda = lock::LockAddenda {
        solution: args.solution.as_deref(),
        skips_hooks: args.no_verify,
        detaches: args.detach,
        allows_dirty: args.allow_dirty,
        subject: args.message.as_ref(),
    };
    let seal = || lock::seal_and_commit(&project, &folder, &options, &addenda, ui);
    let full = project.mending(ui, seal)?;
    let locked = &full.base;
    ui.result(Exit::Done, &full, |page| {
        page.put(GOOD, "SEALED").put(STRONG, format_args!("  {}", locked.claim)).end().end();
        page.field("baseline", &locked.baseline.proof);
        for (at, target) in full.targets.iter().take(LISTED).enumerate() {
            page.field(if at == 0 { "failing" } else { "" }, &target.test);
            target.message.iter().for_each(|why| _ = page.field("", format_args!("  {why}")));
        }
        more(page, INDENT, full.targets.len());
        for (at, test) in full.may_fail.iter().take(LISTED).enumerate() {
            page.field(if at == 0 { "may fail" } else { "" }, test);
        }
        more(page, INDENT, full.may_fail.len());
        if let Some((command, guard)) = full.guard.as_ref().zip(locked.baseline.guard.as_ref()) {
            page.field("guard", format_args!("{guard}: {command}"));
        }
        page.field("judged", full.judged_by);
        page.field("frozen", text::count(locked.frozen.len(), "file"))
            .field("allowed", text::some_of(&locked.allowed, 8));
        page.field(
            "clock",
            locked
                .total
                .map_or("off".to_owned(), |total| format!("{} from `open`", text::seconds(total))),
        );
        if !full.left_out.is_empty() {
            page.field("left out", text::some_of(&full.left_out, 8));
        }
        let detached = full.reference.as_ref().map(|name| format!(", on no branch ({name})"));
        page.field("commit", locked.seal.commit.short() + &detached.unwrap_or_default()).end();
        page.line(format_args!(
            "Next: spike-seal run{0} --agent NAME, or by hand: cd \"$(spike-seal open{0})\"",
            global.envelope_flag()
        ));
    })
}
