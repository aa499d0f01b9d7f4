//! One column of the table as a bar chart in SVG. Each bar links to its checkpoint.

use crate::series::Row;

const WIDTH: f64 = 480.0;
const HEIGHT: f64 = 170.0;
const LEFT: f64 = 48.0;
const TOP: f64 = 10.0;
const BOTTOM: f64 = HEIGHT - 22.0;

pub struct Chart {
    pub title: &'static str,
    pub value: fn(&Row) -> Option<f64>,
}

impl Chart {
    /// Draws the chart. `slots` is the number of checkpoints, finished or not.
    pub fn draw(&self, rows: &[Row], slots: usize) -> String {
        let values = || rows.iter().filter_map(self.value);
        let low = -round_up(-values().fold(0.0, f64::min));
        let high = round_up(values().fold(0.0, f64::max));
        let high = if high == low { 1.0 } else { high };
        // Halved, so that the span of two extreme metrics stays finite.
        let y = |value: f64| {
            BOTTOM - (value / 2.0 - low / 2.0) / (high / 2.0 - low / 2.0) * (BOTTOM - TOP)
        };
        let step = (WIDTH - LEFT) / slots as f64;
        let left_of = |number: usize| LEFT + step * (number - 1) as f64;

        let mut svg = String::new();
        let mut levels = vec![low, 0.0, high];
        levels.dedup();
        for level in levels {
            let (at, label) = (y(level), short_number(level + 0.0));
            svg += &format!(
                r#"<line x1="{LEFT}" x2="{WIDTH}" y1="{at:.1}" y2="{at:.1}"/><text x="{}" y="{:.1}" text-anchor="end">{label}</text>"#,
                LEFT - 6.0,
                at + 4.0
            );
        }
        let every = round_up((slots as f64 / 12.0).max(1.0)) as usize;
        for number in (1..=slots).filter(|number| *number == 1 || number % every == 0) {
            let (x, y) = (left_of(number) + step / 2.0, HEIGHT - 6.0);
            svg += &format!(r#"<text x="{x:.1}" y="{y}" text-anchor="middle">{number}</text>"#);
        }
        let width = (step * 0.75).min(40.0);
        for (row, value) in rows.iter().filter_map(|row| Some((row, (self.value)(row)?))) {
            let (number, outcome) = (row.turn.number, row.outcome());
            // A zero keeps a sliver, to tell it from a value that is missing.
            let height = (y(value) - y(0.0)).abs().max(2.0);
            let top = if value < 0.0 { y(0.0) } else { y(0.0) - height };
            let x = left_of(number) + (step - width) / 2.0;
            svg += &format!(
                r##"<a href="#c{number}"><rect class="{outcome}" x="{x:.1}" y="{top:.1}" width="{width:.1}" height="{height:.1}"><title>Checkpoint {number}: {} ({outcome})</title></rect></a>"##,
                short_number(value)
            );
        }
        let title = self.title;
        format!(
            r#"<figure><figcaption>{title}</figcaption><svg viewBox="0 0 {WIDTH} {HEIGHT}" aria-label="{title}, by checkpoint">{svg}</svg></figure>"#
        )
    }
}

/// Writes a number in a few characters.
pub fn short_number(value: f64) -> String {
    match value.abs() {
        size if size >= 1e7 || (size > 0.0 && size < 0.001) => format!("{value:.1e}"),
        _ => ((value * 1000.0).round() / 1000.0).to_string(),
    }
}

/// Gives the next of 1, 2, 5, 10, 20… at or above a positive value.
fn round_up(value: f64) -> f64 {
    let unit = 10_f64.powf(value.log10().floor());
    let mut steps = [1.0, 2.0, 5.0, 10.0].into_iter().map(|times| times * unit);
    steps.find(|step| step.is_finite() && *step >= value).unwrap_or(value)
}
