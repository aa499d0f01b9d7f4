//! Finds the last of many globs that matches a path, without trying each.

use aho_corasick::AhoCorasick;

use super::fnmatch::{Glob, Name};
use crate::Result;
use crate::error::Context;

/// An index of globs by their longest literal. A glob can match only a path that holds that text,
/// and one pass over the path finds them all.
#[derive(Debug)]
pub struct Index {
    /// Each glob, with the number of its pack, in the matrix's order.
    globs: Vec<(usize, Glob)>,
    literals: AhoCorasick,
    /// The glob that each literal came from.
    sources: Vec<usize>,
    without_literal: Vec<usize>,
}

impl Index {
    pub fn new(globs: Vec<(usize, Glob)>) -> Result<Self> {
        let literals: Vec<String> = globs.iter().map(|(_, glob)| glob.longest_literal()).collect();
        let (without_literal, sources): (Vec<_>, Vec<_>) =
            (0..globs.len()).partition(|&at| literals[at].is_empty());
        let literals = AhoCorasick::new(sources.iter().map(|&at| &literals[at]));
        Ok(Self {
            globs,
            literals: literals.context("cannot index the globs")?,
            sources,
            without_literal,
        })
    }

    /// Returns the number of the last pack that matches.
    pub fn last_match(&self, path: &[u8]) -> Option<usize> {
        let found =
            self.literals.find_overlapping_iter(path).map(|found| self.sources[found.pattern()]);
        let mut candidates: Vec<usize> =
            found.chain(self.without_literal.iter().copied()).collect();
        candidates.sort_unstable();
        candidates.dedup();
        let name = Name::new(path);
        let mut candidates = candidates.into_iter().rev().map(|at| &self.globs[at]);
        candidates.find(|(_, glob)| glob.matches_name(&name)).map(|(pack, _)| *pack)
    }
}
