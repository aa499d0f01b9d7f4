//! Removing what a spike leaves behind. Each step is safe to repeat after a crash.

use super::{Ending, Layout, Record, State, Store, candidates_of};
use crate::room::Pool;
use crate::{Result, files};

impl Store {
    /// Removes the workspace of a spike that is not open.
    pub(crate) fn finish_closing(&self, mut record: Record) -> Result<()> {
        files::remove(&record.workspace)?;
        record.scratch.iter().try_for_each(|folder| files::remove(folder))?;
        if record.layout == Layout::Worktree {
            let _changing = self.changing_checkout()?;
            record.repo.forget_worktree(&record.workspace)?;
        }
        if let State::Closing(ending) = record.state {
            if ending == Ending::Purged {
                self.purge_candidates(&record)?;
            }
            record.state = State::Closed(ending);
        }
        self.close(&record)
    }

    /// Drops a spike's stored candidates, and every room that may hold one.
    pub(crate) fn purge_candidates(&self, record: &Record) -> Result<()> {
        let objects = self.objects(record.seal)?;
        objects.release(&candidates_of(&record.id))?;
        Pool(self.rooms()).clear()?;
        self.compact(&objects)
    }
}
