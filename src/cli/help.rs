//! The top-level help, with the commands in groups and the everyday ones first.

const GROUPS: &[(&str, &[&str])] = &[
    ("Every day", &["init", "lock", "run", "verify", "ship"]),
    ("By hand, and looking back", &["open", "kill", "status", "log", "show", "gc"]),
    ("Audits and evaluations", &["bundle", "replay", "series"]),
    ("Gates that need no seal", &["paths", "packs", "gates"]),
    ("Setting up", &["demo", "doctor", "hook", "completions", "man"]),
];

const EXIT_CODES: &str = "Exit codes: 0 pass, 1 fail, 2 cannot judge, 3 no change.";

/// Gives the program its top-level help.
pub fn with_groups(command: clap::Command) -> clap::Command {
    let (heading, literal) =
        (*command.get_styles().get_header(), *command.get_styles().get_literal());
    let mut groups = String::new();
    for (title, names) in GROUPS {
        groups += &format!("{heading}{title}:{heading:#}\n");
        for found in names.iter().filter_map(|name| command.find_subcommand(name)) {
            let about = found.get_about().map(ToString::to_string).unwrap_or_default();
            groups += &format!("  {literal}{:<12}{literal:#} {about}\n", found.get_name());
        }
        groups.push('\n');
    }
    let top = "{about}\n\n{usage-heading} {usage}\n\n";
    command.help_template(format!(
        "{top}{groups}{heading}Everywhere:{heading:#}\n{{options}}\n\n{EXIT_CODES}"
    ))
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;
    use crate::cli::Cli;

    #[test]
    fn every_command_is_in_a_group() {
        with_groups(Cli::command()).debug_assert();
        for found in Cli::command().get_subcommands().filter(|found| !found.is_hide_set()) {
            assert!(GROUPS.iter().any(|group| group.1.contains(&found.get_name())), "{found}");
        }
    }
}
