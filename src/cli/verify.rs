use std::path::{Path, PathBuf};

use super::args::{Global, Which};
use super::render;
use super::ui::{Exit, Ui};
use crate::audit::sshsig::Key;
use crate::audit::{attestation, remote};
use crate::rules::FullVerdict;
use crate::spike::verify::{Submission, VerifyOptions};
use crate::store::ATTESTATION;
use crate::{Progress, Result};

#[derive(clap::Args)]
pub struct Args {
    /// The sealed commit, where no open spike records one
    #[arg(long, value_name = "REV")]
    seal: Option<String>,
    /// Judge this commit instead of the files on disk
    #[arg(long, value_name = "REV")]
    candidate: Option<String>,
    /// Judge on another host, over ssh
    #[arg(long, value_name = "DEST")]
    host: Option<remote::Destination>,
    /// Sign the verdict with this SSH key
    #[arg(long, value_name = "KEY")]
    sign: Option<PathBuf>,
    #[command(flatten)]
    which: Which,
}

/// What `verify --sign --json` prints.
#[derive(serde::Serialize)]
struct Signed {
    #[serde(flatten)]
    verdict: FullVerdict,
    attestation: PathBuf,
}

pub fn run(args: Args, global: &Global, ui: &Ui) -> Result<Exit> {
    let key = args.sign.as_deref().map(Key::find).transpose()?;
    let options = VerifyOptions {
        selector: global.selector(args.which.id),
        seal: args.seal,
        candidate: args.candidate,
    };
    let judge = || {
        let submission = Submission::find(Path::new("."), &options)?;
        let verdict = match &args.host {
            Some(host) => remote::verify_on(&submission, host, ui)?,
            None => submission.judge_here(ui)?,
        };
        Ok((submission, verdict))
    };
    let (submission, verdict) = judge().or_else(|error| match global.project() {
        Ok(project) => project.retry_if_mended(error, ui, judge),
        Err(_) => Err(error),
    })?;
    if let Some(key) = key {
        attestation::sign_verdict(&submission, &verdict, &key, ui).map_err(|error| {
            error.during(format_args!("the verdict {} is filed, but not signed", verdict.id))
        })?;
        let attestation = verdict.evidence_dir.join(ATTESTATION);
        ui.step(&format!("signed: {}", attestation.display()));
        if ui.json {
            return ui.result(verdict.verdict.into(), &Signed { verdict, attestation }, |_| {});
        }
    }
    render::announce(ui, &verdict)
}
