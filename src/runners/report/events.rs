//! The events that our hooks inside a runner write as its tests end: one file a call, one JSON object a line.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use serde::Deserialize;

use super::entry::{Entry, Kind};
use super::locate::Locator;
use super::output::MAX_TESTS;
use super::results::Outcome;
use super::tally::Tally;
use crate::error::Context;
use crate::{Error, RepoPath, Result};

/// A `file` is absolute. Each event is recorded by the method of [`Tally`] that has its name.
#[derive(Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
enum Event {
    Start {
        runner: String,
    },
    /// `name` is the test's own title, after those of the suites around it.
    Test {
        file: Option<String>,
        name: Vec<String>,
        #[serde(with = "OutcomeName")]
        outcome: Outcome,
    },
    File {
        file: String,
        #[serde(with = "OutcomeName")]
        outcome: Outcome,
    },
    Unloaded {
        file: Option<String>,
        name: String,
    },
    HookFailed {
        file: Option<String>,
        name: String,
    },
    NotStarted {
        message: String,
    },
    /// A test of ours that must fail. `name` is the style of its assertion.
    Canary {
        name: String,
        #[serde(with = "OutcomeName")]
        outcome: Outcome,
    },
    /// The runner gave up before its last test, as after `--bail`.
    CutShort,
    End,
}

#[derive(Deserialize)]
#[serde(remote = "Outcome", rename_all = "snake_case")]
enum OutcomeName {
    Passed,
    Failed,
    Skipped,
    Ignored,
}

/// What has been reported as events.
#[derive(Default)]
pub struct Events {
    pub runners: BTreeSet<String>,
    /// By their own title, with their file and outcome.
    tests: HashMap<String, Vec<(Option<RepoPath>, Outcome)>>,
}

impl Events {
    /// Adds one call of a runner to the tally. `exit_code` is the whole command's.
    pub fn read(
        &mut self,
        bytes: &[u8],
        exit_code: i32,
        locator: &Locator<'_>,
        tally: &mut Tally,
    ) -> Result<()> {
        let place = |file: Option<String>| {
            let in_tree = |file: &Path| RepoPath::below(locator.root(), file);
            file.and_then(|file| in_tree(file.as_ref())).filter(|file| !file.is_root())
        };
        let (mut runner, mut ended, mut started) = ("a test runner".to_owned(), false, true);
        // A process that is killed leaves half a line, and no end.
        let lines = bytes.split_inclusive(|&byte| byte == b'\n').filter(|it| it.ends_with(b"\n"));
        for (number, line) in (1..).zip(lines) {
            if number > MAX_TESTS {
                return Err(Error::new(format!("has more than the limit of {MAX_TESTS} events")));
            }
            match serde_json::from_slice(line)
                .context(format_args!("is damaged at line {number}"))?
            {
                Event::Start { runner: name } => runner = name,
                Event::Test { file, name, outcome } => {
                    let file = place(file);
                    let name: Vec<_> = name.iter().map(|part| locator.without_root(part)).collect();
                    let title = name.last().cloned().unwrap_or_default();
                    self.tests.entry(title).or_default().push((file.clone(), outcome));
                    let id: Vec<_> = file.iter().map(RepoPath::to_string).chain(name).collect();
                    tally.test(id.join("::"), file, outcome);
                }
                Event::File { file, outcome } => {
                    tally.whole_file(locator.without_root(&file), place(Some(file)), outcome);
                }
                Event::Unloaded { file, name } => {
                    tally.unloaded(locator.without_root(&name), place(file));
                }
                Event::HookFailed { file, name } => {
                    tally.failed_hook(locator.without_root(&name), place(file));
                }
                Event::NotStarted { message } => {
                    started = false;
                    tally.could_not_start(&locator.without_root(&message));
                }
                Event::Canary { name, outcome } => tally.canary(&name, outcome),
                Event::CutShort => tally.results.cut_short = true,
                Event::End => ended = true,
            }
        }
        self.runners.insert(runner.clone());
        match (started, ended) {
            (false, _) => {}
            (true, true) => tally.runner_reported(),
            (true, false) => tally.did_not_finish(&runner, exit_code),
        }
        Ok(())
    }

    /// Whether a JUnit case only repeats a test that an event has reported. A new failure never does.
    pub fn already_reported(&self, entry: &Entry) -> bool {
        let Kind::Test(outcome) = entry.kind else { return false };
        // Reporters put the suites' titles in front of the test's own.
        let name = &entry.name;
        let ends = name.match_indices(' ').map(|(at, _)| &name[at + 1..]).take(100);
        let mut same_title = ends.chain([&**name]).filter_map(|end| self.tests.get(end)).flatten();
        same_title.any(|(file, known)| {
            (entry.file.is_none() || entry.file == *file)
                && (outcome != Outcome::Failed || *known == Outcome::Failed)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runners::report::junit;

    const START: &str = "{\"event\":\"start\",\"runner\":\"Jest\"}\n";
    const PASS: &str = "{\"event\":\"test\",\"file\":\"/room/a.js\",\"name\":[\"s\",\"it adds\"],\"outcome\":\"passed\"}\n";
    const END: &str = "{\"event\":\"end\"}\n";

    fn with_locator<T>(read: impl FnOnce(&Locator<'_>) -> T) -> T {
        read(&Locator::new("/room".as_ref(), &|| Ok(vec![RepoPath::new("b.js")?])))
    }

    #[test]
    fn a_call_counts_as_whole_only_with_its_end() {
        let not_started = "{\"event\":\"not_started\",\"message\":\"bad flag\"}\n";
        for (lines, expected) in [
            ([START, PASS, END], Ok(Some((1, false)))),
            ([START, PASS, ""], Ok(Some((1, true)))),
            ([START, PASS, END.trim_end()], Ok(Some((1, true)))),
            (["", "", ""], Ok(Some((0, true)))),
            ([START, not_started, ""], Ok(None)),
            ([START, "{\"event\":\"te\n", END], Err(())),
        ] {
            let mut tally = Tally::default();
            let read = with_locator(|locator| {
                Events::default().read(lines.concat().as_bytes(), 0, locator, &mut tally)
            });
            let results = tally.into_report().results;
            assert!(
                results.iter().flat_map(|it| it.tests.keys()).all(|id| id == "a.js::s::it adds")
            );
            let found = results.map(|results| (results.tests.len(), results.cut_short));
            assert_eq!(read.map(|()| found).map_err(drop), expected, "{lines:?}");
        }
    }

    #[test]
    fn a_junit_case_is_dropped_only_if_it_says_nothing_new() {
        for (case, expected) in [
            ("<testcase name='s > it adds'/>", true),
            ("<testcase name='it adds'/>", true),
            ("<testcase name='it adds'><failure/></testcase>", false),
            ("<testcase name='it adds' file='b.js'/>", false),
            ("<testcase name='fit adds'/>", false),
        ] {
            with_locator(|locator| {
                let mut events = Events::default();
                events.read(PASS.as_bytes(), 0, locator, &mut Tally::default()).unwrap();
                let xml = format!("<testsuite>{case}</testsuite>");
                let parsed = junit::parse(xml.as_bytes()).unwrap().unwrap().remove(0);
                let entry = Entry::of(parsed, &RepoPath::root(), locator).unwrap();
                assert_eq!(events.already_reported(&entry), expected, "{case}");
            });
        }
    }
}
