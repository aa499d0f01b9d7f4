//! The columns by which `status` and `log` set spikes side by side.

use anstyle::Style;

use super::render;
use super::ui::{CAUTION, FAINT};
use crate::rules::Ruling;
use crate::spike::status::Summary;
use crate::text;

pub const HEADING: [&str; 6] = ["AGENT", "ATTEMPT", "VERDICT", "SIGNS", "LINES", "TIME"];

pub fn cells(ruling: Option<Ruling>, summary: &Summary) -> [(Style, String); 6] {
    let Summary { agent, signs, lines, seconds, .. } = summary;
    let cell = |style, text: Option<String>| text.map_or((FAINT, "-".to_owned()), |it| (style, it));
    let gave_up = agent.as_ref().is_some_and(|agent| agent.gave_up.is_some());
    let attempt = agent
        .as_ref()
        .map(|it| format!("{}{}", it.attempt, if gave_up { ", gave up" } else { "" }));
    let plain = Style::new();
    [
        cell(plain, agent.as_ref().map(|agent| text::shorten(&agent.name, 20))),
        cell(plain, attempt),
        cell(
            ruling.map_or(plain, |it| render::style_with(it, signs)),
            ruling.map(|it| it.to_string()),
        ),
        cell(
            if signs.is_empty() { plain } else { CAUTION },
            ruling.map(|_| signs.len().to_string()),
        ),
        cell(plain, lines.map(|lines| lines.to_string())),
        cell(plain, seconds.map(text::seconds)),
    ]
}
