//! `spike`

pub use crate::store::{Project, Sealed, Selector, Spike};

pub mod hook {
    pub use crate::agent::hook::{Refusal, check};
}

pub mod judge {
    pub use crate::judge::Judge as Case;
    use crate::rules::Verdict;
    use crate::{Progress, Result};

    impl Case<'_> {
        /// The verdict. It has no id, spike, agent or evidence folder until a store files it.
        pub fn judge(&self, progress: &dyn Progress) -> Result<Verdict> {
            self.verdict(progress).map(|full| full.base)
        }

        /// The verdict if the rules settle it, or `None` if the proof must.
        pub fn judge_without_running(&self) -> Result<Option<Verdict>> {
            Ok(self.verdict_without_running()?.map(|full| full.base))
        }
    }
}
