//! The commands that a script of `package.json` comes down to, through the scripts that it calls.

use serde_json::Value;

/// The most scripts that are followed, so that one which calls itself ends.
const MAX_SCRIPTS: usize = 200;

/// One simple command. Its words are shell text, with their quotes.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Step {
    /// As `NAME=value`.
    pub variables: Vec<String>,
    /// The call of `nyc` that it runs under, if any.
    pub instrumenter: Vec<String>,
    pub words: Vec<String>,
    /// The scripts that led to it, outermost first.
    pub scripts: Vec<String>,
}

impl Step {
    pub fn program(&self) -> &str {
        self.words.first().map_or("", |word| program_name(word))
    }

    pub fn has(&self, word: &str) -> bool {
        self.words.iter().any(|found| found == word)
    }
}

/// `jest` for `./node_modules/.bin/jest` and for `node_modules/jest/bin/jest.js`.
pub fn program_name(word: &str) -> &str {
    let word = unquoted(word);
    let file = word.rsplit('/').next().unwrap_or(word);
    match word.contains("node_modules/") {
        true => file.split('.').next().unwrap_or(file),
        false => word,
    }
}

pub fn unquoted(word: &str) -> &str {
    word.trim_matches(['"', '\''])
}

/// The steps of a script, after those of its `pre` script. `None` if it needs more of the shell,
/// or of the package manager, than a list of commands.
pub fn of_script(scripts: &Value, name: &str) -> Option<Vec<Step>> {
    let mut expansion = Expansion { scripts, budget: MAX_SCRIPTS, steps: Vec::new() };
    expansion.script(name, &[], &Step::default())?;
    Some(expansion.steps)
}

struct Expansion<'a> {
    scripts: &'a Value,
    budget: usize,
    steps: Vec<Step>,
}

impl Expansion<'_> {
    /// `arguments` go to the script's last command. `outer` is the step that called it.
    fn script(&mut self, name: &str, arguments: &[String], outer: &Step) -> Option<()> {
        self.budget = self.budget.checked_sub(1)?;
        let mut outer = outer.clone();
        outer.scripts.push(name.to_owned());
        let before = format!("pre{name}");
        if self.scripts[&before].is_string() {
            self.script(&before, &[], &outer)?;
        }
        let Some(mut commands) = split(self.scripts[name].as_str()?) else {
            // Only the package manager can run this one, but the steps around it still count.
            let words = ["npm", "run", name, "--"].map(String::from);
            let words = words.into_iter().chain(arguments.iter().cloned()).collect();
            return (outer.scripts.len() > 1).then(|| self.steps.push(Step { words, ..outer }));
        };
        commands.last_mut().into_iter().for_each(|last| last.extend_from_slice(arguments));
        commands.iter().try_for_each(|words| self.command(words, outer.clone()))
    }

    fn command(&mut self, words: &[String], mut step: Step) -> Option<()> {
        let Some((first, rest)) = words.split_first() else { return Some(()) };
        if is_assignment(first) {
            step.variables.push(first.clone());
            return self.command(rest, step);
        }
        let is_quiet = |word: &&String| ["-s", "--silent", "-q", "--quiet"].contains(&&***word);
        let plain: Vec<String> = rest.iter().filter(|word| !is_quiet(word)).cloned().collect();
        let names: Vec<&str> = plain.iter().map(|word| unquoted(word)).collect();
        let is_script = |name: &str| self.scripts[name].is_string();
        match (program_name(first), &names[..]) {
            ("cross-env" | "env" | "npx", [next, ..]) if !next.starts_with('-') => {
                self.command(rest, step)
            }
            ("npx", ["--no-install" | "--no", ..]) | ("pnpm" | "yarn", ["exec", ..]) => {
                self.command(&plain[1..], step)
            }
            (tool @ ("c8" | "nyc"), _) if rest.iter().any(|word| starts_tests(word)) => {
                let at = 1 + rest.iter().position(|word| starts_tests(word))?;
                if tool == "nyc" {
                    step.instrumenter = words[..at].to_vec();
                }
                self.command(&words[at..], step)
            }
            ("npm" | "pnpm" | "yarn" | "bun", ["run" | "run-script", name, ..])
            | ("node", ["--run", name, ..])
                if is_script(name) =>
            {
                self.script(name, passed_on(first, &plain[2..])?, &step)
            }
            ("npm" | "pnpm" | "yarn", [name, ..]) if is_script(name) => {
                self.script(name, passed_on(first, &plain[1..])?, &step)
            }
            ("pnpm" | "yarn", [name, ..]) if starts_tests(name) => self.command(&plain, step),
            ("npm-run-all" | "npm-run-all2" | "run-s" | "run-p", patterns) => {
                let all = self.scripts.as_object()?;
                let patterns = patterns.iter().filter(|word| !word.starts_with('-'));
                let matching = patterns.flat_map(|pattern| {
                    let start = pattern.strip_suffix('*').map(|it| it.trim_end_matches('*'));
                    all.keys().filter(move |it| start.map_or(it == pattern, |s| it.starts_with(s)))
                });
                matching.into_iter().try_for_each(|name| self.script(name, &[], &step))
            }
            _ => {
                self.steps.push(Step { words: words.to_vec(), ..step });
                Some(())
            }
        }
    }
}

/// The arguments that a package manager hands to a script. `None` if npm takes some for itself.
fn passed_on<'a>(manager: &str, words: &'a [String]) -> Option<&'a [String]> {
    match words.split_first() {
        Some((first, rest)) if first == "--" => Some(rest),
        Some(_) if manager == "npm" => None,
        _ => Some(words),
    }
}

/// Whether this word is where the command that a coverage tool wraps begins.
fn starts_tests(word: &str) -> bool {
    const PROGRAMS: &[&str] = &[
        "jest",
        "vitest",
        "mocha",
        "_mocha",
        "ts-mocha",
        "ava",
        "tape",
        "node",
        "tsx",
        "npm",
        "pnpm",
        "yarn",
        "cross-env",
    ];
    PROGRAMS.contains(&program_name(word))
}

fn is_assignment(word: &str) -> bool {
    let is_name = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    word.split_once('=').is_some_and(|(name, _)| !name.is_empty() && is_name(name))
}

/// The words of each command in a list joined by `&&` or `;`, less any formatter that it is piped to.
fn split(script: &str) -> Option<Vec<Vec<String>>> {
    if script.contains("npm_package_") || script.contains("npm_config_") {
        return None;
    }
    let (mut commands, mut words, mut word) = (Vec::new(), Vec::new(), String::new());
    let (mut quote, mut piped) = (None, false);
    let mut characters = script.chars().chain([';']).peekable();
    while let Some(character) = characters.next() {
        match (quote, character) {
            (None | Some('"'), '\\') => word.extend([character, characters.next()?]),
            (None, '"' | '\'') => {
                quote = Some(character);
                word.push(character);
            }
            (Some(open), _) => {
                quote = quote.filter(|_| character != open);
                word.push(character);
            }
            (None, '(' | ')' | '`' | '#' | '<' | '>') => return None,
            (None, '&') if characters.next() != Some('&') => return None,
            (None, '|') if characters.peek() == Some(&'|') => return None,
            (None, ' ' | '\t' | '|' | '&' | ';' | '\n') => {
                words.extend(Some(std::mem::take(&mut word)).filter(|it| !it.is_empty() && !piped));
                if !matches!(character, ' ' | '\t') {
                    commands.extend(Some(std::mem::take(&mut words)).filter(|it| !it.is_empty()));
                    piped = character == '|';
                }
            }
            (None, _) => word.push(character),
        }
    }
    let is_compound =
        |words: &Vec<String>| ["if", "for", "while", "case", "{"].contains(&&*words[0]);
    (quote.is_none() && !commands.iter().any(is_compound)).then_some(commands)
}
