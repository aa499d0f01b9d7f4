//! The task card: what an agent is told.

use std::time::Duration;

use crate::envelope::Clock;
use crate::rules::may_fail;
use crate::store::{Layout, Record, Sealed};
use crate::{RepoPath, Result, text};

const MAX_LISTED: usize = 30;

/// When the agent is stopped: early enough that what it has done can still be handed in.
pub fn agent_time(clock: &Clock) -> Option<Duration> {
    let total = clock.total.filter(|total| total.as_secs() >= 60);
    let in_time = total.map_or(Duration::MAX, |total| total - Duration::from_secs(10));
    clock.agent.map(|agent| agent.min(in_time))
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
    let clock = &contract.policy.clock;
    let time = [agent_time(clock), clock.total].into_iter().flatten().min();
    card.extend(time.map(|time| {
        format!(
            "\nYou have {}. Leave your work in the files; there is no need to commit.\n",
            text::duration(time)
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
