//! Gathering what the test runners of one command reported: in their output, as events, or as JUnit XML.

mod collect;
mod entry;
mod events;
pub mod junit;
mod locate;
mod log;
mod message;
mod output;
mod results;
mod search;
mod tally;
mod watch;

#[cfg(test)]
pub use collect::collect_sample;
pub use collect::{Collector, CommandRun, Traces};
pub use entry::{Entry, Kind, keep_one_case_a_test};
pub use locate::{Locator, only};
pub use log::CommandLog;
pub use message::{Messages, title};
pub use output::Readers;
#[cfg(test)]
pub use output::read_sample;
pub use results::{Counts, Outcome, Results, Test, Unloaded};
pub use tally::{Report, Tally};
