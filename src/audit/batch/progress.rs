//! Tells the user of each answer as it arrives.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::Answer;
use crate::Progress;

/// How many of a batch's tasks have ended.
pub struct BatchProgress<'a> {
    done: AtomicUsize,
    all: usize,
    pub progress: &'a dyn Progress,
}

impl<'a> BatchProgress<'a> {
    pub(super) fn new(all: usize, progress: &'a dyn Progress) -> Self {
        Self { done: AtomicUsize::new(0), all, progress }
    }

    /// Counts one answer, and prints its line.
    pub fn count(&self, answer: &Answer) {
        let done = self.done.fetch_add(1, Ordering::Relaxed) + 1;
        self.progress.step(&format!(
            "[{done}/{}] {}: {}",
            self.all,
            answer.target(),
            answer.word()
        ));
    }
}
