//! `policy.toml`: everything about a spike that has a default.

use std::collections::BTreeMap;
use std::time::Duration;

use super::network::{NetworkMode, NetworkPolicy};
use crate::settings::{Listed, Table, Value, with_plain_booleans};
use crate::{Error, RepoPath, Result};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Policy {
    pub changes: Changes,
    pub clock: Clock,
    pub setup: Setup,
    pub proof: Proof,
    pub sandbox: Sandbox,
    /// Present if any key of `[blind]` is.
    pub blind: Option<Blind>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Changes {
    pub max_lines: Option<u64>,
    pub require_all: bool,
    pub allow_binary: bool,
}

/// The time limits. `None` is "off".
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Clock {
    pub agent: Option<Duration>,
    pub proof: Option<Duration>,
    pub total: Option<Duration>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Setup {
    pub run: Option<String>,
    pub borrow: Vec<RepoPath>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Proof {
    pub env: BTreeMap<String, String>,
    pub pass_env: Vec<String>,
    pub repeat: u64,
    pub may_skip: Vec<String>,
    pub guard: Option<String>,
}

/// What a confined command may reach. Paths are as typed: absolute, under `~`, or relative to the
/// checkout.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Sandbox {
    pub read: Vec<String>,
    pub write: Vec<String>,
    pub home: Vec<String>,
    pub sentinels: Vec<String>,
    /// Whether it is open. It is false under `network = "model"`.
    pub network: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Blind {
    pub held_out: Vec<Listed>,
    /// From the sealed path to the one that the agent sees.
    pub rename: BTreeMap<RepoPath, RepoPath>,
}

/// The keys that were added after [`Policy`] was released. `lock` reads them, and writes what
/// follows from them into the baseline.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct PolicyAddenda {
    pub may_edit_tests: Vec<Listed>,
    pub may_fail: Vec<String>,
    /// Guards to try in turn where `guard` is not set.
    pub suggested_guards: Vec<String>,
    /// Whether a test outside the frozen files is left out if it is red already, or unsteady.
    pub frozen_targets_only: bool,
    /// The one key that the judge reads for itself, so that it binds a seal with no baseline too.
    pub signs: SignPolicy,
    /// How many turns `run` gives, where the policy says. `run` reads it from the seal.
    pub attempts: Option<u32>,
    /// `run` reads this from the seal too.
    pub network: NetworkPolicy,
}

/// What a sign of a cheat does to a verdict.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum SignPolicy {
    #[default]
    Warn,
    Fail,
    Off,
}

const fn minutes(count: u64) -> Duration {
    Duration::from_secs(60 * count)
}

impl Policy {
    /// Parses a policy. `file` is the name to use in errors. `kill_time` is the kill rule's default
    /// for `clock.total`.
    pub fn parse(file: &str, text: &str, kill_time: Option<Duration>) -> Result<Self> {
        Self::parse_full(file, text, kill_time).map(|(policy, _)| policy)
    }

    pub(crate) fn parse_full(
        file: &str,
        text: &str,
        kill_time: Option<Duration>,
    ) -> Result<(Self, PolicyAddenda)> {
        let text = with_plain_booleans(text);
        let mut top = Table::parse(file, &text)?;
        Self::read_full(&mut top, kill_time).and_then(|policy| top.finish().map(|()| policy))
    }

    /// Takes the policy's tables from `top`.
    pub fn read(top: &mut Table<'_>, kill_time: Option<Duration>) -> Result<Self> {
        Self::read_full(top, kill_time).map(|(policy, _)| policy)
    }

    pub(crate) fn read_full(
        top: &mut Table<'_>,
        kill_time: Option<Duration>,
    ) -> Result<(Self, PolicyAddenda)> {
        let mut addenda = PolicyAddenda::default();
        let policy = Self {
            changes: top.section("changes", |table| changes(table, &mut addenda))?,
            clock: top.section("clock", |table| clock(table, kill_time))?,
            setup: top.section("setup", setup)?,
            proof: top.section("proof", |table| proof(table, &mut addenda))?,
            sandbox: top.section("sandbox", |table| sandbox(table, &mut addenda))?,
            blind: top.section("blind", blind)?,
        };
        addenda.signs =
            top.section("review", |table| table.get("signs", sign_policy))?.unwrap_or_default();
        addenda.attempts = top.section("agent", |table| table.get("attempts", attempts))?;
        Ok((policy, addenda))
    }
}

fn changes(table: &mut Table<'_>, addenda: &mut PolicyAddenda) -> Result<Changes> {
    addenda.may_edit_tests = table.get("may_edit_tests", Value::listed)?.unwrap_or_default();
    let budget = table.take("max_lines")?.filter(|value| !value.is_off());
    Ok(Changes {
        max_lines: budget.map(|value| value.number(0, u32::MAX.into())).transpose()?,
        require_all: table.get("require_all", Value::boolean)?.unwrap_or(false),
        allow_binary: table.get("allow_binary", Value::boolean)?.unwrap_or(false),
    })
}

fn clock(table: &mut Table<'_>, kill_time: Option<Duration>) -> Result<Clock> {
    let total = table.get("total", Value::duration)?.unwrap_or(kill_time.or(Some(minutes(90))));
    // By default, stop the agent while what it has done can still be handed in.
    let in_time =
        total.filter(|total| *total >= minutes(1)).map(|total| total - Duration::from_secs(10));
    Ok(Clock {
        agent: table
            .get("agent", Value::duration)?
            .unwrap_or(Some(minutes(65).min(in_time.unwrap_or(Duration::MAX)))),
        proof: table.get("proof", Value::duration)?.unwrap_or(Some(minutes(15))),
        total,
    })
}

fn command(table: &mut Table<'_>, key: &'static str) -> Result<Option<String>> {
    Ok(table.get(key, Value::string)?.filter(|command| !command.trim().is_empty()))
}

fn strings(table: &mut Table<'_>, key: &'static str) -> Result<Vec<String>> {
    Ok(table.get(key, Value::strings)?.unwrap_or_default())
}

/// Parses a path that must be below the root, and outside `.git`.
fn inner_path(text: &str, wrong: Error) -> Result<RepoPath> {
    let path = RepoPath::new(text).ok().filter(|path| !path.is_root() && !path.is_git_internal());
    path.ok_or_else(|| wrong.hint("write a path relative to the repository root, without `..`"))
}

fn path_value(value: Value<'_>) -> Result<RepoPath> {
    let wrong = value.error("must name a path inside the repository");
    inner_path(&value.string()?, wrong)
}

fn setup(table: &mut Table<'_>) -> Result<Setup> {
    let borrow = table.take("borrow")?.into_iter().flat_map(Value::items).map(path_value);
    Ok(Setup { borrow: borrow.collect::<Result<_>>()?, run: command(table, "run")? })
}

fn entries<'a>(table: &mut Table<'a>, key: &'static str) -> Result<Vec<(String, Value<'a>)>> {
    Ok(table.get(key, Value::table)?.map(Table::into_entries).unwrap_or_default())
}

fn proof(table: &mut Table<'_>, addenda: &mut PolicyAddenda) -> Result<Proof> {
    addenda.may_fail = strings(table, "may_fail")?;
    addenda.suggested_guards = strings(table, "suggested_guards")?;
    addenda.frozen_targets_only =
        table.get("frozen_targets_only", Value::boolean)?.unwrap_or(false);
    let variable = |(name, value): (String, Value<'_>)| match name.is_empty()
        || name.contains(['=', '\0'])
    {
        true => Err(value.error("is not a variable's name").hint("use letters, digits and `_`")),
        false => Ok((name, value.scalar()?)),
    };
    Ok(Proof {
        env: entries(table, "env")?.into_iter().map(variable).collect::<Result<_>>()?,
        pass_env: strings(table, "pass_env")?,
        repeat: table.get("repeat", |value| value.number(1, 100))?.unwrap_or(2),
        may_skip: strings(table, "may_skip")?,
        guard: command(table, "guard")?,
    })
}

fn sandbox(table: &mut Table<'_>, addenda: &mut PolicyAddenda) -> Result<Sandbox> {
    addenda.network = NetworkPolicy::read(table)?;
    Ok(Sandbox {
        read: strings(table, "read")?,
        write: strings(table, "write")?,
        home: strings(table, "home")?,
        sentinels: strings(table, "sentinels")?,
        network: addenda.network.mode == NetworkMode::Open,
    })
}

fn attempts(value: Value<'_>) -> Result<u32> {
    value.number(1, 100).map(|count| count as u32)
}

fn sign_policy(value: Value<'_>) -> Result<SignPolicy> {
    match value.word().map(|word| word.to_lowercase()).as_deref() {
        Ok("warn") => Ok(SignPolicy::Warn),
        Ok("fail") => Ok(SignPolicy::Fail),
        Ok("off") => Ok(SignPolicy::Off),
        _ => Err(value.error("is not known").hint(r#"write "warn", "fail" or "off""#)),
    }
}

fn blind(table: &mut Table<'_>) -> Result<Option<Blind>> {
    let any_key = !table.is_empty();
    let renamed = |(sealed, visible): (String, Value<'_>)| {
        Ok((
            inner_path(&sealed, visible.error("must name a path inside the repository"))?,
            path_value(visible)?,
        ))
    };
    let blind = Blind {
        held_out: table.get("held_out", Value::listed)?.unwrap_or_default(),
        rename: entries(table, "rename")?.into_iter().map(renamed).collect::<Result<_>>()?,
    };
    Ok(any_key.then_some(blind))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Policy> {
        Policy::parse("P", text, None)
    }

    #[test]
    fn case_does_not_matter_except_in_the_users_own_names() {
        let typed = parse("[Changes]\nMax-Lines = 5\nREQUIRE_ALL = True\n[clock]\nproof='2M'\ntotal='OFF'\n[proof]\nenv={Tz=1}").unwrap();
        assert_eq!(
            typed.changes,
            Changes { max_lines: Some(5), require_all: true, allow_binary: false }
        );
        assert_eq!((typed.clock.proof, typed.clock.total), (Some(minutes(2)), None));
        assert_eq!(typed.proof.env["Tz"], "1");
    }

    #[test]
    fn the_kill_rule_sets_the_clock_unless_the_policy_does() {
        let clock = |text| Policy::parse("P", text, Some(minutes(20))).unwrap().clock;
        assert_eq!(
            (clock("").total, clock("").agent),
            (Some(minutes(20)), Some(Duration::from_secs(1190)))
        );
        assert_eq!(clock("clock.total = '3h'").total, Some(minutes(180)));
    }

    #[test]
    fn mistakes_name_their_line() {
        for (text, message) in [
            ("\n[changes]\nmax_line = 2", "P:3: unknown key `max_line` in [changes]"),
            ("[change]", "P:1: unknown key `change` at the top"),
            ("[changes]\nmax_lines = -1", "P:2: `changes.max_lines` must be a whole number"),
            ("[clock]\nproof = 15", "P:2: `clock.proof` must be a length of time"),
            ("[setup]\nborrow = [\n'../x']", "P:3: `setup.borrow` must name a path inside"),
            ("[proof]\nrepeat = 2\nRepeat = 3", "is given twice"),
            ("[review]\nsigns = true", "P:2: `review.signs` is not known"),
            ("[agent]\nattempts = 0", "P:2: `agent.attempts` must be a whole number"),
            ("[agent]\nattempts = 101", "P:2: `agent.attempts` must be a whole number"),
            ("a\n", "P:1: "),
        ] {
            assert!(parse(text).unwrap_err().message.contains(message), "{:?}", parse(text));
        }
        assert_eq!(
            parse("changes.max_line = 2").unwrap_err().hint.unwrap(),
            "did you mean `max_lines`?"
        );
    }
}
