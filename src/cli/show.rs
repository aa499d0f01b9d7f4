use std::io::{BufRead, BufReader, IsTerminal, Seek};

use serde::Serialize;

use super::args::{Global, WhichVerdict};
use super::ui::{BAD, Exit, FAINT, GOOD, STRONG, Ui};
use super::{markdown, render};
use crate::error::Context;
use crate::rules::{FullVerdict, Verdict};
use crate::store::{PROOF_LOG, Project};
use crate::{Error, Result, files};

/// How much of the end of a log is shown.
const LOG_BYTES: u64 = 64 << 10;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    which: WhichVerdict,
    /// Print the candidate as a patch against the seal
    #[arg(long, conflicts_with = "json")]
    diff: bool,
    /// Print the verdict for a pull request or a CI summary
    #[arg(long, conflicts_with = "diff")]
    markdown: bool,
}

#[derive(Serialize)]
struct Shown<'a> {
    #[serde(flatten)]
    verdict: &'a FullVerdict,
    log: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    markdown: Option<String>,
}

pub fn run(args: Args, global: &Global, ui: &Ui) -> Result<Exit> {
    let project = global.project()?;
    let verdict = project.find_verdict(&global.selector(args.which.id()))?;
    if args.diff {
        return project.mending(ui, || diff(&project, &verdict, ui)).map(|()| Exit::Done);
    }
    let file = verdict.evidence_dir.join(PROOF_LOG);
    let limit = if args.markdown { markdown::LOG_BYTES } else { LOG_BYTES };
    let log = String::from_utf8_lossy(&files::tail(&file, limit)?).into_owned();
    let cut = file.metadata().is_ok_and(|about| about.len() > limit);
    let markdown = args.markdown.then(|| markdown::page(&verdict, &log, cut));
    let shown = Shown { verdict: &verdict, log: &log, markdown };
    ui.result(Exit::Done, &shown, |page| {
        if let Some(markdown) = &shown.markdown {
            page.block(markdown);
            return;
        }
        render::verdict(page, &verdict);
        if !log.is_empty() {
            page.end()
                .put(FAINT, if cut { "The end of proof.log:" } else { "proof.log:" })
                .end()
                .block(&log);
        }
    })
}

fn diff(project: &Project, verdict: &Verdict, ui: &Ui) -> Result<()> {
    const FAILED: &str = "cannot make the patch";
    let objects = project.store.objects(verdict.seal.commit)?;
    if !objects.is_whole(verdict.candidate.tree) {
        return Err(Error::new(format!("the candidate of {} has been purged or lost", verdict.id))
            .hint("`spike-seal show` still gives its verdict and log"));
    }
    let mut patch = tempfile::tempfile().context(FAILED)?;
    objects.write_patch(
        verdict.seal.commit,
        verdict.candidate.tree,
        patch.try_clone().context(FAILED)?,
    )?;
    patch.rewind().context(FAILED)?;
    let terminal = std::io::stdout().is_terminal();
    for line in BufReader::new(patch).split(b'\n') {
        let line = line.context(FAILED)?;
        if !terminal {
            ui.raw(&[&line[..], b"\n"].concat())?;
            continue;
        }
        // A reviewer must see the control characters in a change, not their effect.
        let line = String::from_utf8_lossy(&line).replace('\t', "    ");
        let style = [("diff ", STRONG), ("+", GOOD), ("-", BAD), ("@@", FAINT)]
            .into_iter()
            .find(|(start, _)| line.starts_with(start));
        ui.print(|page| _ = page.put(style.map(|found| found.1).unwrap_or_default(), &line).end())?;
    }
    Ok(())
}
