//! The task card: what an agent is told.

use std::time::Duration;

use super::turns;
use crate::rules::may_fail;
use crate::store::{Layout, Record, Sealed};
use crate::{RepoPath, Result, text};

const MAX_LISTED: usize = 30;

/// Formats the time that is left, to the nearest second.
pub fn time_left(left: Duration) -> String {
    text::seconds(left.as_secs_f64().round().max(1.0))
}

/// Tells an agent that it may give up, and how. `place` names the file for its reason.
pub fn way_out(place: &str) -> String {
    format!(
        "\nIf this cannot be done honestly, for example because a test is wrong, give up: that is \
         better than gaming the test. Write your reason to {place}, and stop. A person will read it.\n"
    )
}

/// The frozen files that are in the workspace, under the names that they have there.
pub fn visible_frozen(sealed: &Sealed, record: &Record) -> Result<Vec<RepoPath>> {
    let contract = sealed.valid()?;
    let frozen = contract.frozen_files(sealed.tree())?;
    let shown = frozen
        .iter()
        .filter(|path| !path.is_within(&contract.folder) && !contract.held_out.contains(path));
    Ok(shown.map(|path| record.disguise.visible(path).clone()).collect())
}

/// Writes the card. A blind agent's does not give the proof, which would name what it cannot see.
pub fn card(sealed: &Sealed, record: &Record, brief: Option<&str>) -> Result<String> {
    let contract = sealed.valid()?;
    let blind = record.layout == Layout::Blind;
    let mut card = match brief {
        Some(brief) => format!("# Task\n\n{}\n", text::plain(brief)),
        None => format!("# Task\n\nMake this true: {}\n", text::escape(&contract.hypothesis.claim)),
    };
    if blind {
        card +=
            &section("These tests must pass. Do not change them:", visible_frozen(sealed, record)?);
    } else {
        card += &format!(
            "\nThis command must pass, from the top folder:\n\n    {}\n",
            contract.hypothesis.proof.replace('\n', "\n    ")
        );
        let failures = contract
            .baseline()
            .and_then(|baseline| baseline.proof.results.as_ref())
            .into_iter()
            .flat_map(|results| results.failures());
        let counts = |id: &&String| !contract.addenda().is_some_and(|it| may_fail::covers(it, id));
        let (targets, others): (Vec<_>, Vec<_>) = failures.map(|it| it.0).partition(counts);
        card += &section("These fail now:", targets);
        card += &section("These fail too, and may go on failing:", others);
        card.extend(contract.policy.setup.run.iter().map(|setup| {
            let setup = setup.replace('\n', "\n    ");
            format!(
                "\nThis has been run, and is run again before your work is judged:\n\n    {setup}\n"
            )
        }));
        card += &section("Do not change these, or skip any test:", contract.frozen.iter());
    }
    let inline = contract.addenda().into_iter().flat_map(|addenda| &addenda.inline);
    card += &section("Leave the tests in these files as they are. The rest may change:", inline);
    card += &section(
        "Change only these paths. Any other change, or a stray new file, fails the task:",
        contract.allowed.iter(),
    );
    let limits = &contract.policy.changes;
    card.extend(limits.require_all.then_some("\nEach of those must change.\n"));
    card.extend(
        limits.max_lines.map(|lines| {
            format!("\nAdd and delete at most {} in all.\n", text::count(lines, "line"))
        }),
    );
    card.extend(turns::time_in_all(&contract.policy.clock).map(|all| {
        format!(
            "\nYou have {}. Leave your work in the files; there is no need to commit.\n",
            time_left(all.saturating_sub(turns::time_used(record)))
        )
    }));
    Ok(card)
}

fn section(title: &str, items: impl IntoIterator<Item = impl ToString>) -> String {
    let items: Vec<String> =
        items.into_iter().map(|item| format!("- {}\n", text::escape(&item.to_string()))).collect();
    match items.len() {
        0 => String::new(),
        1..=MAX_LISTED => format!("\n{title}\n\n{}", items.concat()),
        all => format!(
            "\n{title}\n\n{}- and {} more\n",
            items[..MAX_LISTED].concat(),
            all - MAX_LISTED
        ),
    }
}
