//! JUnit XML, in the dialects of pytest, Node, Surefire and others.

use quick_xml::events::{BytesStart, Event};

use super::Locator;
use crate::envelope::{Outcome, Results, Unloaded};
use crate::error::Context;
use crate::{Error, RepoPath, Result, files};

const MAX_NESTING: usize = 100;

/// One `<testcase>`, as written.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Case {
    /// The names of the suites around it, outermost first.
    suites: Vec<String>,
    class: String,
    name: Option<String>,
    file: Option<String>,
    outcome: Outcome,
    /// The `message` of its failure, error or skip.
    message: String,
}

/// `None` for XML of another kind.
pub fn parse(bytes: &[u8]) -> Result<Option<Vec<Case>>> {
    const MALFORMED: &str = "is not well-formed XML";
    let text = encoding_rs::UTF_8.decode(bytes).0;
    let mut reader = quick_xml::Reader::from_str(&text);
    reader.config_mut().expand_empty_elements = true;
    let (mut cases, mut suites, mut open) = (Vec::new(), Vec::new(), None::<Case>);
    let (mut depth, mut any) = (0, false);
    loop {
        match reader.read_event().context(MALFORMED)? {
            Event::Start(tag) => {
                depth += 1;
                match (tag.local_name().as_ref(), &mut open) {
                    _ if depth > MAX_NESTING => {
                        return Err(Error::new(format!(
                            "is nested past the limit of {MAX_NESTING}"
                        )));
                    }
                    ("testsuites", None) => {}
                    ("testsuite", None) => {
                        suites.push(attribute(&tag, "name")?.unwrap_or_default())
                    }
                    _ if !any => return Ok(None),
                    ("testcase", None) => open = Some(Case::begin(&tag, &suites)?),
                    ("failure" | "error", Some(case)) => case.mark(Outcome::Failed, &tag)?,
                    ("skipped", Some(case)) if case.outcome != Outcome::Failed => {
                        case.mark(Outcome::Skipped, &tag)?
                    }
                    ("failure" | "error", None) => cases.push(Case {
                        outcome: Outcome::Failed,
                        name: Some(String::new()),
                        ..Case::begin(&tag, &suites)?
                    }),
                    _ => {}
                }
                any = true;
            }
            Event::End(tag) => {
                depth -= 1;
                match tag.local_name().as_ref() {
                    "testcase" => cases.extend(open.take()),
                    "testsuite" if open.is_none() => _ = suites.pop(),
                    _ => {}
                }
            }
            Event::Eof if depth == 0 && any => return Ok(Some(cases)),
            Event::Eof => return Err(Error::new(format!("{MALFORMED}: it ends too soon"))),
            _ => {}
        }
    }
}

fn attribute(tag: &BytesStart<'_>, name: &str) -> Result<Option<String>> {
    let Some(found) = tag.try_get_attribute(name).context("has a malformed attribute")? else {
        return Ok(None);
    };
    Ok(Some(
        quick_xml::escape::unescape(&found.value)
            .map_or_else(|_| found.value.to_string(), |text| text.into_owned()),
    ))
}

impl Case {
    fn begin(tag: &BytesStart<'_>, suites: &[String]) -> Result<Self> {
        let outcome = match attribute(tag, "status")?.as_deref() {
            Some("notrun" | "skipped" | "disabled") => Outcome::Skipped,
            Some("fail" | "failed") => Outcome::Failed,
            _ => Outcome::Passed,
        };
        let class = attribute(tag, "classname")?.unwrap_or_default();
        Ok(Self {
            suites: suites.to_vec(),
            class,
            name: attribute(tag, "name")?,
            file: attribute(tag, "file")?,
            outcome,
            message: String::new(),
        })
    }

    fn mark(&mut self, outcome: Outcome, tag: &BytesStart<'_>) -> Result<()> {
        self.outcome = outcome;
        self.message = crate::text::shorten(&attribute(tag, "message")?.unwrap_or_default(), 100);
        Ok(())
    }
}

/// Adds the cases to `results`. `base` is the folder that the runner took as its root.
pub fn record(
    cases: &[Case],
    base: &RepoPath,
    locator: &Locator<'_>,
    results: &mut Results,
) -> Result<()> {
    for case in cases {
        let Some(name) = case.name.as_deref().map(|name| locator.without_root(name)) else {
            // pytest writes a nameless case for the test that it was interrupted in.
            results.cut_short = true;
            continue;
        };
        let whole_module = case.message.starts_with("collection ");
        let dotted = if whole_module && case.class.is_empty() { &name } else { &case.class };
        let module = locator.module(base, &locator.without_root(dotted))?;
        let named = case
            .file
            .as_deref()
            .map(|file| locator.file(base, &locator.without_root(file)))
            .transpose()?
            .flatten();
        let file = module.as_ref().and_then(|module| module.file.clone()).or(named);
        let script = if case.class == "test" && case.suites.is_empty() {
            locator.script(&name)?
        } else {
            None
        };
        let scope = match &module {
            Some(module) => module.id.clone(),
            // Node gives every test the class "test"; only its suites tell them apart.
            None if case.class.is_empty() || case.class == "test" => case
                .suites
                .iter()
                .map(|suite| locator.without_root(suite))
                .collect::<Vec<_>>()
                .join("::"),
            None => locator.without_root(&case.class),
        };
        let (id, file, whole_file) = match script {
            Some(script) => (script.to_string(), Some(script), true),
            None if whole_module
                || name.is_empty()
                || name == "initializationError"
                || name == case.class =>
            {
                (
                    if module.is_some() || name.is_empty() { scope } else { name },
                    file,
                    case.outcome == Outcome::Failed
                        && (whole_module || module.is_some() || case.class.is_empty()),
                )
            }
            None => (if scope.is_empty() { name } else { format!("{scope}::{name}") }, file, false),
        };
        // Node reports a file as a test of its own only when the file reported no tests.
        let declares_tests = || file.as_ref().is_some_and(|file| uses_node_test(locator, file));
        match case.outcome {
            Outcome::Failed if whole_file && (case.class != "test" || declares_tests()) => {
                _ = results.unloaded.insert(Unloaded { name: id, file })
            }
            Outcome::Passed if whole_file && declares_tests() => {
                results.record(id, file, Outcome::Skipped)
            }
            outcome => results.record(id, file, outcome),
        }
    }
    Ok(())
}

fn uses_node_test(locator: &Locator<'_>, file: &RepoPath) -> bool {
    let content = files::read(&file.under(locator.root()), crate::text::MAX_TYPED_BYTES);
    content.is_ok_and(|content| memchr::memmem::find(&content, b"node:test").is_some())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outcomes(xml: &str) -> Vec<Outcome> {
        parse(xml.as_bytes()).unwrap().unwrap().iter().map(|case| case.outcome).collect()
    }

    #[test]
    fn a_failure_outranks_a_skip_and_a_rerun_is_no_failure() {
        let xml = r#"<testsuite><testcase name="a"><failure/><skipped/></testcase>
            <testcase name="b"><flakyFailure/></testcase><testcase name="c" status="notrun"/><error/></testsuite>"#;
        assert_eq!(
            outcomes(xml),
            [Outcome::Failed, Outcome::Passed, Outcome::Skipped, Outcome::Failed]
        );
    }

    #[test]
    fn a_report_that_is_cut_short_or_too_deep_is_refused() {
        assert!(parse(b"<testsuite><testcase name='a'/>").is_err());
        assert!(
            parse("<testsuite>".repeat(100_000).as_bytes()).unwrap_err().message.contains("limit")
        );
        assert_eq!(parse(b"<project><testcase/></project>"), Ok(None));
    }
}
