//! A rough reading of shell text: enough to see which programs and scripts it names.

use crate::runners::setup::is_configurable;

/// Words after which the next word is still a command.
const LEADERS: &[&str] =
    &["if", "then", "else", "elif", "do", "while", "until", "!", "exec", "env", "time", "command"];

/// Each simple command, as words without their quotes.
pub fn commands(script: &str) -> impl Iterator<Item = Vec<&str>> {
    let code = script.lines().filter(|line| !line.trim_start().starts_with('#'));
    code.flat_map(|line| line.split([';', '&', '|', '(', ')', '`'])).filter_map(|command| {
        let words = command.split_whitespace().map(|word| word.trim_matches(['"', '\'']));
        let words: Vec<&str> = words
            .skip_while(|word| LEADERS.contains(word) || word.contains('=') || *word == "{")
            .collect();
        (!words.is_empty()).then_some(words)
    })
}

/// The files that the text runs as shell scripts, or by their path.
pub fn scripts(script: &str) -> impl Iterator<Item = &str> {
    commands(script).filter_map(|words| match words[0] {
        "sh" | "bash" | "dash" | "zsh" | "source" | "." => {
            words[1..].iter().find(|word| !word.starts_with('-')).copied()
        }
        program => program.contains('/').then_some(program),
    })
}

/// The files that the text gives to another interpreter to run.
pub fn programs(script: &str) -> impl Iterator<Item = &str> {
    commands(script).filter_map(|words| {
        let name = words[0].rsplit('/').next()?;
        let interprets =
            ["python", "node", "ruby", "perl"].iter().any(|known| name.starts_with(known));
        let first = words[1..]
            .iter()
            .find(|word| !word.starts_with('-') || ["-m", "-c", "-e", "--test"].contains(word))?;
        (interprets && !first.starts_with('-')).then_some(*first)
    })
}

/// The files that the text names as a test runner's configuration.
pub fn configs(script: &str) -> impl Iterator<Item = &str> {
    const FLAGS: &[&str] = &["-c", "-f", "--config", "--config-file"];
    let runs = |words: &Vec<&str>| {
        words.iter().filter_map(|word| word.rsplit('/').next()).any(is_configurable)
    };
    commands(script).filter(runs).flat_map(|words| {
        let words: Vec<&str> = words.iter().flat_map(|word| word.split('=')).collect();
        words
            .windows(2)
            .filter(|pair| FLAGS.contains(&pair[0]))
            .map(|pair| pair[1])
            .collect::<Vec<_>>()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn programs_and_scripts_are_found() {
        let script =
            "# make\nA=1 pytest -q && bash -e ci/test.sh\nif ./check; then x=$(go env); fi";
        let programs: Vec<&str> = commands(script).map(|words| words[0]).collect();
        assert_eq!(programs, ["pytest", "bash", "./check", "go", "fi"]);
        assert_eq!(scripts(script).collect::<Vec<_>>(), ["ci/test.sh", "./check"]);
        let script =
            "python -u run.py; python -m pytest -c ci/a.ini x.py; node --test a.js; grep -c b c";
        assert_eq!(
            super::programs(script).chain(configs(script)).collect::<Vec<_>>(),
            ["run.py", "ci/a.ini"]
        );
    }
}
