//! A git that is too old is refused, and never judges wrongly.

use crate::support::Rows;

/// Puts first on `PATH` a git that reports `version`, and runs `quirk` before any other call.
fn use_git(rows: &Rows, version: &str, quirk: &str) {
    let real = rows.sh("command -v git");
    let script = format!(
        "#!/bin/sh\ncase \" $* \" in *' --version '*) exec echo 'git version {version}' ;; esac\n\
         {quirk}\nexec '{real}' \"$@\"\n"
    );
    rows.write("../bin/git", script).sh("chmod +x ../bin/git");
}

#[test]
fn the_oldest_gits_are_refused_by_name_however_they_fail() {
    for quirk in ["", "echo 'unknown option' >&2; exit 129", "echo --path-format=absolute"] {
        let rows = Rows::shell().drafted();
        use_git(&rows, "2.30.2", quirk);
        rows.seal(&["lock"])
            .exits(2)
            .says("needs git 2.38")
            .says("2.30.2")
            .says("install git 2.41");
        assert_eq!(rows.sh("rm ../bin/git; git rev-list --count HEAD"), "1");
        rows.seal(&["lock"]).exits(0);
    }
}

#[test]
fn a_git_that_ignores_the_sealed_attributes_is_refused_where_they_matter() {
    let rows = Rows::shell().with("echo '*.md text eol=crlf' >.gitattributes").locked();
    let workspace = rows.open();
    use_git(&rows, "2.39.5", "unset GIT_ATTR_SOURCE");
    rows.work(&workspace, "echo x >>README.md");
    rows.verify(&workspace).exits(2).says("needs git 2.41").says("2.39.5");
    rows.seal(&["doctor"]).exits(0).says("needs git 2.41");
    rows.sh("rm ../bin/git");
    rows.verify(&workspace).exits(1).finds("extra_path");
    assert!(rows.seal(&["doctor", "--json"]).json()["git_problem"].is_null());
}

#[test]
fn that_git_still_serves_a_project_whose_files_are_not_converted() {
    let rows = Rows::shell();
    use_git(&rows, "2.39.5", "unset GIT_ATTR_SOURCE");
    let rows = rows.locked();
    rows.attempt("fix").exits(0);
    rows.seal(&["ship"]).exits(0);
}

#[test]
fn status_and_verify_do_not_ask_for_the_version() {
    let rows = Rows::shell().locked();
    let workspace = rows.open();
    rows.work(&workspace, "fix");
    use_git(&rows, "that is refused if it is asked for", "");
    rows.seal_in(&workspace, &["status"]).exits(0);
    rows.verify(&workspace).exits(0);
}
