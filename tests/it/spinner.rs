//! The spinner, on a real terminal.

use crate::support::Rows;

const ERASE: &str = "\x1b[J";
/// Waits until a frame has reached the terminal, whose output goes to this file. It gives up after a minute.
const UNTIL_DRAWN: &str =
    r"for _ in {1..600}; do ! grep -q $'\e\[J' $OUTSIDE/screen || break; sleep 0.1; done";
/// Longer than the silence after which a spinner appears.
const SILENCE: &str = "sleep 2.6";

/// Runs a script with a terminal, and `keys` as what is typed. Returns all that was written to it.
fn on_terminal(rows: &Rows, keys: &str, script: &str) -> String {
    rows.write("../script", format!("export TERM=xterm NO_COLOR=1\n{script}"));
    let spawn = r#"import pty; pty.spawn(["bash", "../script"])"#;
    rows.sh(&format!(": > ../screen; ({keys}) | python3 -c '{spawn}' > ../screen"));
    rows.read("../screen")
}

/// Writes an agent, and gives the command that runs it.
fn run(rows: &Rows, flags: &str, agent: &str) -> String {
    rows.write("../agent", rows.script(agent));
    format!("spike-seal run --no-confine {flags} -- bash $OUTSIDE/agent")
}

/// Splits a screen into what came before the first frame, the frames, and what came after they were erased.
#[track_caller]
fn split(screen: &str) -> (&str, Vec<&str>, &str) {
    match &screen.split(ERASE).collect::<Vec<_>>()[..] {
        [before, frames @ .., after] if !frames.is_empty() => (before, frames.to_vec(), after),
        _ => panic!("no spinner in {screen:?}"),
    }
}

#[test]
fn a_silent_step_shows_its_times_until_it_ends() {
    let rows = Rows::shell().policy("[clock]\nagent = '10m'").locked();
    let screen = on_terminal(&rows, ":", &run(&rows, "", &format!("{UNTIL_DRAWN}; fix")));
    let (before, frames, after) = split(&screen);
    assert!(before.contains("running the agent") && before.ends_with('\n'), "{screen:?}");
    let is_frame = |frame: &&str| frame.contains("s, 9m") && frame.ends_with(" left\r");
    assert!(frames.iter().all(is_frame), "{screen:?}");
    assert!(after.starts_with("» proof") && after.contains("PASS"), "{screen:?}");
}

#[test]
fn it_fits_a_narrow_terminal_and_breaks_no_line_of_the_child() {
    let rows = Rows::shell().locked();
    let command = run(&rows, "", &format!("printf half; {UNTIL_DRAWN}; echo way"));
    let screen = on_terminal(&rows, ":", &format!("stty cols 12; {command}"));
    let (before, frames, after) = split(&screen);
    assert!(before.ends_with("half") && after.starts_with("way\r\n"), "{screen:?}");
    for frame in frames {
        let line = frame.split_once('\n').and_then(|it| it.1.strip_suffix("\x1b8")).unwrap();
        assert!(line.chars().count() < 12 && line.ends_with('s'), "{frame:?}");
    }
}

#[test]
fn it_is_erased_at_an_interrupt() {
    let rows = Rows::shell().locked();
    let command = format!("exec {}", run(&rows, "", "sleep 600"));
    let screen = on_terminal(&rows, &format!(r"{UNTIL_DRAWN}; printf '\3'"), &command);
    assert!(split(&screen).2.starts_with("error: interrupted"), "{screen:?}");
}

#[test]
fn there_is_none_where_it_would_be_in_the_way() {
    let cases = [
        ("", "", "2>&1 | cat"),
        ("TERM=dumb", "", ""),
        ("", "--quiet", ""),
        ("", "--json", ""),
        ("", "--interactive", ""),
        ("set -m;", "", "& wait"),
    ];
    std::thread::scope(|scope| {
        for (before, flags, after) in cases {
            scope.spawn(move || {
                let rows = Rows::shell().locked();
                let command = run(&rows, flags, &format!("{SILENCE}; fix"));
                let screen = on_terminal(&rows, ":", &format!("{before} {command} {after}"));
                let has_passed = screen.contains("PASS") || screen.contains("\"pass\"");
                assert!(
                    has_passed && !screen.contains(ERASE),
                    "{before} {flags} {after}: {screen:?}"
                );
            });
        }
    });
}
