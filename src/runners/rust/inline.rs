//! Putting the sealed `#[cfg(test)]` and `#[test]` items back into a candidate's source file.

use super::items::{Items, Leaf, LeafKind, TestItem};
use crate::runners::ecosystem::{InlineTests, Outline, Restored, SealedFile};
use crate::{Error, RepoPath, Result};

pub const TESTS: InlineTests = InlineTests {
    extension: "rs",
    restore,
    survey,
    // A doctest's id is its file, and then the item that it is on.
    is_item: |id, _| !id.contains(".rs - ") && !id.ends_with(".rs"),
};

fn survey(path: &RepoPath, read: SealedFile<'_>) -> Result<Outline> {
    let items = parse(path, &text_of(read(path)?), is_test_module(path, read)?)?;
    let words = items
        .leaves
        .iter()
        .flat_map(|it| it.tokens.split(|c: char| !c.is_alphanumeric() && c != '_'));
    let is_gated = |leaf: &Leaf| ["cfg", "ignore"].iter().any(|it| leaf.tokens.contains(it));
    // A module's attributes are leaves with its name.
    let has_gated_module = |test: &Leaf| {
        let mut around =
            items.leaves.iter().filter(|it| test.name.starts_with(&format!("{}::", it.name)));
        around.any(|it| {
            it.kind == LeafKind::Other
                && is_gated(it)
                && !it.tokens.contains("cfg Parenthesis(test )")
        })
    };
    let is_plain =
        |leaf: &&Leaf| leaf.tokens.contains("# Bracket(test ) ") && !leaf.name.ends_with('!');
    let plain =
        items.leaves.iter().filter(is_plain).filter(|it| !is_gated(it) && !has_gated_module(it));
    Ok(Outline {
        test_words: words.map(str::to_owned).collect(),
        plain_tests: plain.filter_map(|it| Some(it.name.rsplit("::").next()?.to_owned())).collect(),
        has_other_code: items.has_other_code,
    })
}

fn text_of(bytes: Option<Vec<u8>>) -> String {
    String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned()
}

fn parse(path: &RepoPath, text: &str, within_tests: bool) -> Result<Items> {
    Items::parse(text, within_tests).map_err(|why| {
        Error::new(format!("cannot tell the tests in {path} from its other code: {why}"))
            .hint("list it in `may_edit_tests` under [changes], and lock again")
    })
}

/// Whether this file, or a module above it, is declared with `#[cfg(test)] mod NAME;`.
fn is_test_module(path: &RepoPath, read: SealedFile<'_>) -> Result<bool> {
    let stem = RepoPath::new(path.as_bytes().strip_suffix(b".rs").unwrap_or(path.as_bytes()))?;
    for module in stem.ancestors().skip(1).chain([stem.clone()]) {
        let (folder, name) = (module.parent(), String::from_utf8_lossy(module.name()));
        let beside = RepoPath::new([folder.as_bytes(), b".rs"].concat())?;
        let inside = ["lib.rs", "main.rs", "mod.rs"].map(|name| folder.join(name));
        // `a_tests.rs` may be declared in `a.rs`, by its `#[path]`.
        let sibling = name.rsplit_once('_').map(|(start, _)| folder.join(format!("{start}.rs")));
        let marks = [format!("mod {name};"), format!("\"{name}.rs\"")];
        let names_it = |text: &str| marks.iter().any(|mark| text.contains(mark));
        for parent in inside.into_iter().chain([beside]).chain(sibling) {
            let text = text_of(read(&parent)?);
            if !names_it(&text) || !text.contains("test") {
                continue;
            }
            let declares = |it: &TestItem| {
                text.get(it.range.clone()).is_some_and(|it| it.ends_with(';') && names_it(it))
            };
            if parse(&parent, &text, false)?.tests.iter().any(declares) {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

fn restore(path: &RepoPath, read: SealedFile<'_>, candidate: &[u8]) -> Result<Option<Restored>> {
    let (old, mut new) = (text_of(read(path)?), text_of(Some(candidate.to_vec())));
    let within_tests = is_test_module(path, read)?;
    // A new file is no part of the sealed tests, and can be reached only through an old one.
    if old.is_empty() || !(within_tests || old.contains("test") || new.contains("test")) {
        return Ok(None);
    }
    let (sealed, own) = (parse(path, &old, within_tests)?, parse(path, &new, within_tests)?);
    let (mut gone, mut added) = (sealed.leaves.clone(), own.leaves.clone());
    added.sort();
    gone.retain(|leaf| added.binary_search(leaf).map(|at| added.remove(at)).is_err());
    // An import may move from the code into its tests, which had it by `use super::*`.
    let is_harmless = |leaf: &Leaf| match leaf.kind {
        LeafKind::Import => sealed.imports.contains(&leaf.tokens),
        kind => kind == LeafKind::Test,
    };
    if gone.is_empty() && added.iter().all(is_harmless) {
        return Ok(None);
    }
    let altered = gone.into_iter().filter(|leaf| leaf.kind != LeafKind::Import);
    let altered = altered.map(|leaf| leaf.name).collect();
    if sealed.is_all_tests {
        return Ok(Some(Restored { content: old.into_bytes(), altered }));
    }
    // Each sealed item takes the place of its namesake, since the order of macros matters.
    let mut places: Vec<_> = own.tests.iter().map(|it| (it, String::new())).collect();
    let mut edits = Vec::new();
    for item in &sealed.tests {
        let code = old.get(item.range.clone()).unwrap_or_default().to_owned();
        match places.iter_mut().find(|(it, taken)| it.path == item.path && taken.is_empty()) {
            Some(place) => place.1 = code,
            None => {
                let scope = item.path.split_last().map_or(&[][..], |split| split.1);
                let end = own.scopes.iter().find(|it| it.0 == scope).map_or(new.len(), |it| it.1);
                edits.push((end..end, format!("\n{code}\n")));
            }
        }
    }
    edits.extend(places.into_iter().map(|(item, code)| (item.range.clone(), code)));
    edits.sort_by_key(|edit| edit.0.start);
    edits.into_iter().rev().for_each(|(range, code)| new.replace_range(range, &code));
    Ok(Some(Restored { content: new.into_bytes(), altered }))
}

#[cfg(test)]
mod tests {
    use super::*;

    const TESTS: &str = "#[cfg(test)] mod t { use super::*; #[test] fn a() { é(\"}\", 1); } }";

    /// The sealed form without its spaces, and the altered names.
    fn restored(path: &str, sealed: &[(&str, &str)], candidate: &str) -> Result<Option<String>> {
        let read = |path: &RepoPath| {
            let found = sealed.iter().find(|file| file.0.as_bytes() == path.as_bytes());
            Ok(found.map(|file| file.1.into()))
        };
        let restored = restore(&RepoPath::new(path).unwrap(), &read, candidate.as_bytes())?;
        Ok(restored.map(|Restored { content, altered }| {
            squeezed(&(String::from_utf8(content).unwrap() + "|" + &altered.join(",")))
        }))
    }

    fn squeezed(text: &str) -> String {
        text.split_whitespace().collect()
    }

    #[test]
    fn the_candidates_code_gets_the_sealed_tests() {
        let sealed = format!("fn f() {{ 1 }} {TESTS}");
        let with = |from: &str, to: &str| format!("fn f() {{ 2 }} {}", TESTS.replace(from, to));
        for (candidate, altered) in [
            (with("", ""), None),
            (with("1);", "1,\r\n); // why\n"), None),
            (with("#[test]", "#[test] fn b() {} #[test]"), None),
            (with("1)", "2)"), Some("t::a")),
            (with("#[test]", "#[test] #[ignore]"), Some("t::a")),
            (with("\"}\"", "\" }\""), Some("t::a")),
            (with("cfg(test)", "cfg(all(test, unix))"), Some("t")),
            (with("use super::*;", "fn f() { 1 }"), Some("")),
            (with("} }", "} } #[cfg(test)] fn g() {}"), Some("")),
            ("fn f() { 2 }".to_owned(), Some("t,t::a")),
        ] {
            let expected = altered.map(|it| squeezed(&format!("{}|{it}", with("", ""))));
            let found = restored("src/lib.rs", &[("src/lib.rs", &sealed)], &candidate);
            assert_eq!(found.unwrap(), expected, "{candidate}");
        }
    }

    #[test]
    fn test_items_are_found_wherever_they_stand() {
        for sealed in [
            "mod m { fn f() {} #[tokio::test] async fn a() { 1; } }",
            "impl S { #[cfg(test)] fn helper() { 1; } }",
            "proptest! { #[test] fn a(x in 0..1) {} }",
            "\u{feff}/// Docs.\n#[test] fn a() { 1; }",
            "#![cfg(test)] const A: u8 = 1;",
            "macro_rules! case { ($n:ident, $v:expr) => { #[test] fn $n() {} } } case!(a, 1);",
        ] {
            let found = restored("a.rs", &[("a.rs", sealed)], &sealed.replace('1', "2")).unwrap();
            assert!(found.unwrap().starts_with(&squeezed(&format!("{sealed}|"))), "{sealed}");
        }
        for code in
            ["#[cfg(not(test))] const A: u8 = 1;", "#[cfg(any(test, unix))] const A: u8 = 1;"]
        {
            assert_eq!(restored("a.rs", &[("a.rs", code)], &code.replace('1', "2")), Ok(None));
        }
    }

    #[test]
    fn only_what_the_code_imported_may_move_into_its_tests() {
        let sealed = format!("use a::{{b, c}}; {TESTS}");
        for (import, is_restored) in
            [("use a::b;", false), ("use x::b;", true), ("use a::c as b;", true)]
        {
            let candidate = TESTS.replace("#[test]", &format!("{import} #[test]"));
            let found = restored("a.rs", &[("a.rs", &sealed)], &candidate).unwrap();
            assert_eq!(found.is_some(), is_restored, "{import}");
        }
    }

    #[test]
    fn a_plain_test_has_no_condition() {
        let text = "#[cfg(test)] mod t { use a::cfg; #[test] fn a() {} #[test] #[ignore] fn b() {} fn c() {}
            #[cfg(unix)] mod u { #[test] fn d() {} } #[rstest] fn e() {} }";
        let read = |path: &RepoPath| Ok((path.name() == b"a.rs").then(|| text.into()));
        let outline = survey(&RepoPath::new("a.rs").unwrap(), &read).unwrap();
        assert_eq!(Vec::from_iter(outline.plain_tests), ["a"]);
    }

    #[test]
    fn a_module_that_only_tests_have_is_restored_whole() {
        for (parent, expected) in [
            ("#[cfg(test)]\nmod aid;", Some("constA:u8=1;|A")),
            ("#[cfg(test)] #[path = \"aid.rs\"] mod t;", Some("constA:u8=1;|A")),
            ("mod aid; // test", None),
        ] {
            let sealed = [("src/a.rs", parent), ("src/a/aid/deep.rs", "const A: u8 = 1;")];
            let found = restored("src/a/aid/deep.rs", &sealed, "const A: u8 = 2;");
            assert_eq!(found.unwrap().as_deref(), expected);
        }
    }

    #[test]
    fn code_that_cannot_be_read_is_an_error_and_no_crash() {
        let deep = |open: &str, close: &str, times| {
            format!("const A: u8 = {}1{};", open.repeat(times), close.repeat(times))
        };
        for (candidate, is_read) in [
            ("fn f( {".to_owned(), false),
            ("fn fn".to_owned(), false),
            (deep("(", ")", 990), true),
            (deep("{", "}", 990), true),
            (deep("!", "", 1_900), true),
            (deep("(", ")", 100_000), false),
            (deep("!", "", 100_000), false),
            (deep("|a, b| ", "", 100_000), false),
            (deep("", "()", 100_000), false),
            ("/// A.\nfn f() {}\n".repeat(5_000), true),
        ] {
            let found = restored("a.rs", &[("a.rs", TESTS)], &candidate);
            assert_eq!(found.is_ok(), is_read, "{}", &candidate[..5]);
        }
    }
}
