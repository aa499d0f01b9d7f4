//! `audit` and its modules, as they were before verdicts had newer fields.

pub mod top {
    use std::ffi::OsStr;

    use crate::audit::Replayed;
    pub use crate::audit::replay::ReplayOptions as Options;
    use crate::audit::replay::replay_target;
    pub use crate::rules::replay::{Objection, Reason, ReplayOutcome as Outcome, Signers};
    use crate::{Progress, Result};

    /// Replays a bundle's file, or a revision of the checkout that this process is in.
    pub fn replay(target: &OsStr, options: &Options, progress: &dyn Progress) -> Result<Replayed> {
        let replayed = replay_target(target, options, progress);
        replayed.map(|full| full.base).map_err(|failure| failure.error)
    }
}

pub mod attestation {
    use crate::audit::attestation::sign_verdict;
    use crate::audit::sshsig::Key;
    use crate::compat::ship::with_filed_addenda;
    use crate::rules::Verdict;
    use crate::spike::verify::Submission;
    use crate::{Progress, Result};

    /// Signs a verdict that has just been filed, and puts the envelope in its evidence folder.
    pub fn sign(
        submission: &Submission,
        verdict: &Verdict,
        key: &Key,
        progress: &dyn Progress,
    ) -> Result<()> {
        sign_verdict(submission, &with_filed_addenda(verdict)?, key, progress)
    }
}

pub mod batch {
    use crate::Result;
    pub use crate::audit::batch::BatchOptions as Request;
    pub use crate::audit::batch::answer::ErrorReport as Said;
    pub use crate::audit::batch::folder::BatchFolder as Folder;
    pub use crate::audit::batch::list::TaskList as Order;
    pub use crate::audit::batch::progress::BatchProgress as Counter;
    use crate::audit::batch::{Answer, Task};

    impl Answer {
        /// Whether asking again is pointless.
        pub fn is_settled(&self) -> bool {
            self.is_final()
        }
    }

    impl Folder {
        /// Reads an earlier run's answer if it is final, and removes any other.
        pub fn settled(&self, task: &Task) -> Result<Option<Answer>> {
            self.reusable_answer(task)
        }
    }
}

pub mod remote {
    use crate::audit::remote::{Destination, verify_on};
    use crate::rules::Verdict;
    use crate::spike::verify::Submission;
    use crate::{Progress, Result};

    /// Has `host` judge the submission, and files its verdict and log here.
    pub fn verify(
        submission: &Submission,
        host: &Destination,
        progress: &dyn Progress,
    ) -> Result<Verdict> {
        verify_on(submission, host, progress).map(|full| full.base)
    }
}

pub mod shipped {
    use crate::Result;
    use crate::audit::attestation::Attestation;
    use crate::audit::shipped::ShipTrailers;
    use crate::git::Id;
    use crate::rules::Verdict;

    /// What `ship` leaves in a commit's message.
    #[derive(Debug)]
    pub struct Trailers {
        pub verdict: Option<Verdict>,
        pub attestation: Option<Attestation>,
        pub excludes: Option<String>,
        pub proved: Option<Id>,
    }

    impl Trailers {
        pub fn parse(message: &str) -> Result<Self> {
            let ShipTrailers { verdict, attestation, excludes, proved, .. } =
                ShipTrailers::parse(message)?;
            Ok(Self { verdict: verdict.map(|full| full.base), attestation, excludes, proved })
        }
    }
}

pub mod wire {
    use serde::{Deserialize, Serialize};

    use crate::audit::remote::wire::Bytes;
    pub use crate::audit::remote::wire::JudgeRequest as Request;
    use crate::rules::Verdict;

    /// One message from the server. It reads and writes the same lines as the current type.
    #[derive(Debug, Serialize, Deserialize)]
    #[serde(rename_all = "snake_case")]
    pub enum Frame {
        Hello(String),
        Beat,
        Step(String),
        Warn(String),
        Output(Bytes),
        Log(Bytes),
        Verdict(Box<Verdict>),
        Error { message: String, hint: Option<String> },
    }
}
