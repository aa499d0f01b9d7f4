//! JUnit XML, as it is written. What a case means is for each ecosystem to say.

use quick_xml::events::{BytesStart, Event};

use super::results::Outcome;
use crate::error::Context;
use crate::{Error, Result};

/// The largest report that is read.
pub const MAX_REPORT_BYTES: u64 = 64 << 20;
const MAX_NESTING: usize = 100;

/// One `<testcase>`, as written.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TestCase {
    /// The names of the suites around it, outermost first.
    pub(crate) suites: Vec<String>,
    pub(crate) class: String,
    pub(crate) name: Option<String>,
    pub(crate) file: Option<String>,
    pub(crate) outcome: Outcome,
    /// Its `status` attribute, which only some runners write.
    pub(crate) status: Option<String>,
    /// The `message` of its failure, error or skip.
    pub(crate) message: String,
    /// Whether it is marked as yet to be done, even if it then failed.
    pub(crate) todo: bool,
}

/// Whether a file that starts with these bytes was meant as a report, however it goes on.
pub(crate) fn starts_like_a_report(head: &[u8]) -> bool {
    let text = encoding_rs::UTF_8.decode(head).0;
    let mut reader = quick_xml::Reader::from_str(&text);
    loop {
        let rest = text.get(reader.buffer_position() as usize..).unwrap_or_default();
        let rest = rest.trim();
        if rest.starts_with("<testsuite") || (!rest.is_empty() && "<testsuite".starts_with(rest)) {
            return true;
        }
        if let Ok(Event::Start(_) | Event::Empty(_) | Event::Eof) | Err(_) = reader.read_event() {
            return false;
        }
    }
}

/// The cases of a report. `None` for XML of another kind.
pub fn parse(bytes: &[u8]) -> Result<Option<Vec<TestCase>>> {
    const MALFORMED: &str = "is not well-formed XML";
    let text = encoding_rs::UTF_8.decode(bytes).0;
    let mut reader = quick_xml::Reader::from_str(&text);
    reader.config_mut().expand_empty_elements = true;
    let (mut cases, mut suites, mut open) = (Vec::new(), Vec::new(), None::<TestCase>);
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
                    ("testcase", None) => open = Some(TestCase::begin(&tag, &suites)?),
                    ("failure" | "error", Some(case)) => case.mark(Outcome::Failed, &tag)?,
                    ("skipped", Some(case)) if case.outcome != Outcome::Failed => {
                        case.mark(Outcome::Skipped, &tag)?
                    }
                    ("failure" | "error", None) => cases.push(TestCase {
                        outcome: Outcome::Failed,
                        name: Some(String::new()),
                        ..TestCase::begin(&tag, &suites)?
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

impl TestCase {
    fn begin(tag: &BytesStart<'_>, suites: &[String]) -> Result<Self> {
        let status = attribute(tag, "status")?;
        let outcome = match status.as_deref() {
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
            status,
            message: String::new(),
            todo: false,
        })
    }

    fn mark(&mut self, outcome: Outcome, tag: &BytesStart<'_>) -> Result<()> {
        self.outcome = outcome;
        self.todo |=
            outcome == Outcome::Skipped && attribute(tag, "type")?.as_deref() == Some("todo");
        self.message = crate::text::shorten(&attribute(tag, "message")?.unwrap_or_default(), 100);
        Ok(())
    }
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

    #[test]
    fn a_report_is_known_by_its_first_tag() {
        for (head, expected) in [
            ("<testsuite><testcase name='a'><fail", true),
            ("\u{feff}<?xml version='1.0'?>\n<!-- x -->\n<testsuites na", true),
            ("<?xml version='1.0'?><coverage><testsuite>", false),
            ("not XML", false),
            ("", false),
        ] {
            assert_eq!(starts_like_a_report(head.as_bytes()), expected, "{head}");
        }
    }
}
