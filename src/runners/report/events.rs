//! The events that our hooks inside a runner write as its tests end: one record a call, one JSON
//! object a line. All records come through one pipe, so what has been sent cannot be edited.

use std::collections::{BTreeMap, BTreeSet, HashMap};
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
    /// The event on this line of the record, counted from 0, no longer holds.
    Withdraw {
        line: usize,
    },
    /// The runner never began.
    Discard,
}

#[derive(Deserialize)]
#[serde(remote = "Outcome", rename_all = "snake_case")]
enum OutcomeName {
    Passed,
    Failed,
    Skipped,
    Ignored,
}

/// Sorts what came through the pipe into records, by their names.
///
/// A pipe keeps only short writes whole, so an event is sent in pieces of a line each:
/// `NAME+TEXT` where more follows, and `NAME TEXT` for the last.
pub fn records(sent: &[u8]) -> Result<BTreeMap<&[u8], Vec<u8>>> {
    let mut records = BTreeMap::<_, Vec<u8>>::new();
    for piece in sent.split_inclusive(|&byte| byte == b'\n') {
        let at = memchr::memchr2(b'+', b' ', piece).ok_or_else(|| Error::new("has no name"))?;
        let text = if piece[at] == b'+' { piece.strip_suffix(b"\n") } else { None };
        records.entry(&piece[..at]).or_default().extend(&text.unwrap_or(piece)[at + 1..]);
        if records.len() > MAX_TESTS {
            return Err(Error::new(format!("is past the limit of {MAX_TESTS} records")));
        }
    }
    Ok(records)
}

/// The events of a record that still hold, or `None` if it was discarded.
///
/// The code under test can send events too, so no more can be taken back than our hooks need.
fn standing(record: &[u8]) -> Result<Option<Vec<Event>>> {
    let mut events: Vec<Option<Event>> = Vec::new();
    // A process that is killed leaves half a line, and no end.
    let lines = record.split_inclusive(|&byte| byte == b'\n').filter(|it| it.ends_with(b"\n"));
    for (number, line) in (1..).zip(lines) {
        if number > MAX_TESTS {
            return Err(Error::new(format!("has more than the limit of {MAX_TESTS} events")));
        }
        let event =
            serde_json::from_slice(line).context(format_args!("is damaged at line {number}"))?;
        if let Event::Withdraw { line } = event {
            // Only unittest's hook reports a test before it knows whether a retry follows.
            let retries = matches!(events.first(), Some(Some(Event::Start { runner })) if runner == "unittest");
            match events.get_mut(line).and_then(Option::take) {
                Some(Event::End) => {}
                Some(Event::Test { outcome: Outcome::Failed, .. }) if retries => {}
                _ => return Err(Error::new("takes back a result")),
            }
        }
        events.push(Some(event));
    }
    let events: Vec<Event> = events.into_iter().flatten().collect();
    let is_no_result = |event: &Event| {
        matches!(event, Event::Start { .. } | Event::NotStarted { .. } | Event::Discard)
    };
    match events.iter().any(|event| matches!(event, Event::Discard)) {
        false => Ok(Some(events)),
        true if events.iter().all(is_no_result) => Ok(None),
        true => Err(Error::new("takes back its results")),
    }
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
        let Some(events) = standing(bytes)? else { return Ok(()) };
        for event in events {
            match event {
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
                Event::Withdraw { .. } | Event::Discard => {}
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
    fn pieces_are_joined_within_their_record() {
        let found = records(b"a+one \nb 1+1\na two\nb+half\n").unwrap();
        assert_eq!(Vec::from_iter(found.into_values()), [&b"one two\n"[..], b"1+1\nhalf"]);
        assert!(records(b"nameless\n").is_err());
    }

    #[test]
    fn only_an_end_a_retried_failure_or_an_empty_record_can_be_taken_back() {
        let (unittest, fail) =
            (&*START.replace("Jest", "unittest"), &*PASS.replace("passed", "failed"));
        let withdraw = "{\"event\":\"withdraw\",\"line\":1}\n";
        let discard = "{\"event\":\"discard\"}\n";
        for (lines, expected) in [
            ([START, END, withdraw], Ok(Some(2))),
            ([unittest, fail, withdraw], Ok(Some(2))),
            ([START, discard, ""], Ok(None)),
            ([START, fail, withdraw], Err(())),
            ([unittest, PASS, withdraw], Err(())),
            ([unittest, withdraw, ""], Err(())),
            ([unittest, fail, discard], Err(())),
            ([unittest, discard, fail], Err(())),
        ] {
            let found = standing(lines.concat().as_bytes()).map_err(drop);
            assert_eq!(found.map(|it| it.map(|events| events.len())), expected, "{lines:?}");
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
