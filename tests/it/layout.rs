//! The shape of `src/`: which file imports which.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use proc_macro2::{Delimiter, TokenStream, TokenTree};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// The segments of a path. A module's are counted from the crate's root.
type Segments = Vec<String>;

/// What one module declares and mentions.
#[derive(Default)]
struct Module {
    file: String,
    defined: BTreeSet<String>,
    /// The path that each name of a `use` stands for.
    imported: BTreeMap<String, Segments>,
    globs: Vec<Segments>,
    /// Every path in its code, and in each `use` that is not a re-export.
    mentioned: Vec<Segments>,
    /// Its `#[cfg(test)]` modules.
    test_modules: Vec<String>,
}

struct Crate(BTreeMap<Segments, Module>);

/// For each file, the files that it imports from.
type Graph = BTreeMap<String, BTreeSet<String>>;

fn is(token: Option<&TokenTree>, text: &str) -> bool {
    token.is_some_and(|token| !matches!(token, TokenTree::Group(_)) && token.to_string() == text)
}

fn group(token: Option<&TokenTree>, delimiter: Delimiter) -> Option<Vec<TokenTree>> {
    match token? {
        TokenTree::Group(group) if group.delimiter() == delimiter => {
            Some(group.stream().into_iter().collect())
        }
        _ => None,
    }
}

/// Splits `a::b::c` off the front of some tokens.
fn leading_path(mut tokens: &[TokenTree]) -> (Segments, &[TokenTree]) {
    let mut path = Vec::new();
    while let [TokenTree::Ident(name), rest @ ..] = tokens {
        path.push(name.to_string());
        if !(is(rest.first(), ":") && is(rest.get(1), ":")) {
            return (path, rest);
        }
        tokens = &rest[2..];
    }
    (path, tokens)
}

impl Module {
    /// Records one tree of a `use`, such as `a::{self, b as c, d::*}`.
    fn add_use(&mut self, prefix: &[String], tree: &[TokenTree], is_reexport: bool) {
        let (path, rest) = leading_path(tree);
        let mut path = [prefix, &path].concat();
        if let Some(list) = group(rest.first(), Delimiter::Brace) {
            let trees = list.split(|token| is(Some(token), ",")).filter(|tree| !tree.is_empty());
            return trees.for_each(|tree| self.add_use(&path, tree, is_reexport));
        }
        path.pop_if(|last| last == "self");
        if is(rest.first(), "*") {
            self.globs.push(path.clone());
        } else if let Some(name) = rest.get(1).map(ToString::to_string).or(path.last().cloned()) {
            self.imported.insert(name, path.clone());
        }
        self.mentioned.extend((!is_reexport).then_some(path));
    }
}

impl Crate {
    /// Reads sources, each with its path below `src/`. A file is a module by its place alone.
    fn of(sources: impl IntoIterator<Item = (String, String)>) -> Self {
        let mut all = Self(BTreeMap::new());
        for (file, source) in sources {
            let names = file.trim_end_matches(".rs").split('/');
            let name: Segments =
                names.filter(|name| !["mod", "lib"].contains(name)).map(String::from).collect();
            let tokens: Vec<_> = source.parse::<TokenStream>().unwrap().into_iter().collect();
            all.scan(&file, &name, &tokens, true);
        }
        let tests = all.0.iter().flat_map(|(name, module)| {
            module
                .test_modules
                .iter()
                .map(move |child| [name.clone(), vec![child.clone()]].concat())
        });
        let tests: Vec<Segments> = tests.collect();
        all.0.retain(|name, _| !tests.iter().any(|test| name.starts_with(test)));
        all
    }

    fn scan(&mut self, file: &str, name: &Segments, tokens: &[TokenTree], at_top: bool) {
        const DEFINING: [&str; 7] = ["struct", "enum", "trait", "type", "fn", "const", "static"];
        self.0.entry(name.clone()).or_default().file = file.to_owned();
        let mut at = 0;
        while let Some(token) = tokens.get(at) {
            let module = self.0.get_mut(name).unwrap();
            let before = |count: usize| tokens.get(at.checked_sub(count)?);
            let rest = &tokens[at + 1..];
            let end = |token: &TokenTree| is(Some(token), ";");
            at += 1 + match token {
                TokenTree::Group(attribute)
                    if attribute.to_string().replace(' ', "") == "[cfg(test)]" =>
                {
                    let is_last =
                        |token| end(token) || group(Some(token), Delimiter::Brace).is_some();
                    let item =
                        &rest[..rest.iter().position(is_last).map_or(rest.len(), |last| last + 1)];
                    let declared = item.windows(2).filter(|pair| is(pair.first(), "mod"));
                    module.test_modules.extend(declared.map(|pair| pair[1].to_string()));
                    item.len()
                }
                TokenTree::Group(inner) => {
                    let inner: Vec<_> = inner.stream().into_iter().collect();
                    match before(1).filter(|_| is(before(2), "mod")) {
                        Some(child) => {
                            let child = [name.clone(), vec![child.to_string()]].concat();
                            self.scan(file, &child, &inner, true);
                        }
                        None => self.scan(file, name, &inner, false),
                    }
                    0
                }
                TokenTree::Ident(word) if word == "use" && !is(rest.first(), "<") => {
                    let length = rest.iter().position(end).unwrap();
                    module.add_use(
                        &[],
                        &rest[..length],
                        is(before(1), "pub") || is(before(2), "pub"),
                    );
                    length
                }
                TokenTree::Ident(word) if DEFINING.iter().any(|keyword| is(before(1), keyword)) => {
                    module.defined.extend(at_top.then(|| word.to_string()));
                    0
                }
                TokenTree::Ident(word) => {
                    let (path, after) = leading_path(&tokens[at..]);
                    // A lone word in lower case is a variable, unless it is called.
                    let is_call = group(after.first(), Delimiter::Parenthesis).is_some()
                        && !is(before(1), ".");
                    let is_item = path.len() > 1
                        || is_call
                        || word.to_string().starts_with(char::is_uppercase);
                    module.mentioned.extend(is_item.then_some(path));
                    rest.len() - after.len()
                }
                _ => 0,
            };
        }
    }

    /// The files through which `path` leads from the module `from`, the last of which defines it.
    /// `None` for what is not an item of this crate.
    fn resolve(&self, from: &[String], path: &[String], hops: usize) -> Option<Vec<&str>> {
        let (module, (first, rest)) = (self.0.get(from)?, path.split_first()?);
        let (child, hops) = ([from, &path[..1]].concat(), hops.checked_sub(1)?);
        let mut files = match first.as_str() {
            "crate" => self.resolve(&[], rest, hops)?,
            "self" => self.resolve(from, rest, hops)?,
            "super" => self.resolve(from.split_last()?.1, rest, hops)?,
            _ if !rest.is_empty() && self.0.contains_key(&child) => {
                self.resolve(&child, rest, hops)?
            }
            _ if module.defined.contains(first) => Vec::new(),
            _ => match module.imported.get(first) {
                Some(target) => self.resolve(from, &[target, rest].concat(), hops)?,
                // A glob's own first word, such as `std`, cannot come from a glob.
                None if module.globs.iter().any(|glob| glob[0] == *first) => return None,
                None => module
                    .globs
                    .iter()
                    .find_map(|glob| self.resolve(from, &[glob, path].concat(), hops))?,
            },
        };
        files.insert(0, &module.file);
        Some(files)
    }

    /// Every mention of an item, as the files that lead from the mention to the item.
    fn routes(&self) -> impl Iterator<Item = Vec<&str>> {
        self.0.iter().flat_map(move |(name, module)| {
            let paths: BTreeSet<_> = module.mentioned.iter().collect();
            paths.into_iter().filter_map(move |path| self.resolve(name, path, 24))
        })
    }

    fn graph(&self) -> Graph {
        let mut graph = Graph::new();
        for route in self.routes() {
            let (from, to) = (route[0], route[route.len() - 1]);
            graph.entry(from.to_owned()).or_default().extend((from != to).then(|| to.to_owned()));
        }
        graph
    }

    /// The files outside `compat` whose own code reaches into it, or through it.
    fn users_of_compat(&self) -> BTreeSet<&str> {
        let is_compat = |file: &&str| top_module(file) == "compat";
        let routes =
            self.routes().filter(|route| !is_compat(&route[0]) && route.iter().any(is_compat));
        routes.map(|route| route[0]).collect()
    }
}

fn top_module(file: &str) -> &str {
    file.split(['/', '.']).next().unwrap()
}

/// The shortest circle through each file that is on one, written as `a.rs -> b.rs -> a.rs`.
fn circles(graph: &Graph) -> BTreeSet<String> {
    let through = |start: &String| {
        let (mut seen, mut queue) =
            (BTreeSet::new(), std::collections::VecDeque::from([vec![start.as_str()]]));
        while let Some(mut route) = queue.pop_front() {
            let imports = graph.get(route[route.len() - 1]).into_iter().flatten();
            if imports.clone().any(|file| file == start) {
                let least = (0..route.len()).min_by_key(|&at| route[at]).unwrap();
                route.rotate_left(least);
                return Some(format!("{} -> {}", route.join(" -> "), route[0]));
            }
            let unseen = imports.filter(|file| seen.insert(*file));
            queue.extend(unseen.map(|file| [&route[..], &[file]].concat()));
        }
        None
    };
    graph.keys().filter_map(through).collect()
}

fn this_crate() -> Crate {
    let src = Path::new(ROOT).join("src");
    let files = ignore::Walk::new(&src).map(|entry| entry.unwrap().into_path());
    Crate::of(files.filter(|file| file.extension().is_some_and(|end| end == "rs")).map(|file| {
        let name = file.strip_prefix(&src).unwrap().display().to_string();
        (name, std::fs::read_to_string(&file).unwrap())
    }))
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    let graph = this_crate().graph();
    assert!(graph["cli/packs.rs"].contains("gates/packs/record.rs"), "{graph:#?}");
    let circles = circles(&graph);
    assert!(circles.is_empty(), "{circles:#?}");
}

#[test]
fn only_a_re_export_refers_to_compat() {
    assert_eq!(this_crate().users_of_compat(), BTreeSet::new());
}

#[test]
fn imports_point_down_the_list_of_modules() {
    let page = std::fs::read_to_string(Path::new(ROOT).join("docs/architecture.md")).unwrap();
    let table = page.split("| `src/` | Job |").nth(1).unwrap().split("\n\n").next().unwrap();
    let rows: Vec<&str> = table.lines().skip(2).map(|row| row.split('|').nth(1).unwrap()).collect();
    let row_of = |file: &str| {
        let module = top_module(file);
        let row = rows.iter().position(|row| row.contains(&format!("`{module}`")));
        row.unwrap_or_else(|| panic!("docs/architecture.md does not list `{module}`"))
    };
    let mut upward = Vec::new();
    for (file, imports) in this_crate().graph() {
        if !["compat", "lib", "main"].contains(&top_module(&file)) {
            let above = imports.iter().filter(|import| row_of(import) < row_of(&file));
            upward.extend(above.map(|import| format!("{file} -> {import}")));
        }
    }
    assert!(upward.is_empty(), "{upward:#?}");
}

/// A crate whose `a/x.rs` imports `a/y.rs`, with this as the text of `a/y.rs`.
fn sample(y: &str) -> Crate {
    let files = [
        ("lib.rs", "mod a; mod compat; pub use a::X;"),
        ("a/mod.rs", "modules! { x, y } pub use x::*; pub use crate::compat::*; fn f() { y::g() }"),
        ("a/x.rs", "use super::y::Y; pub struct X(Y);"),
        ("a/y.rs", &format!("pub struct Y; pub fn g() {{}} {y}")),
        ("compat.rs", "pub use crate::a::y::Y as Old; pub struct Gone;"),
    ];
    Crate::of(files.map(|(file, source)| (file.to_owned(), source.to_owned())))
}

#[test]
fn a_circle_is_found_however_the_import_is_written() {
    let with_x = "a/x.rs -> a/y.rs -> a/x.rs";
    for (y, circle) in [
        ("use super::x::X;", Some(with_x)),
        ("use crate::{X as Z, a};", Some(with_x)),
        ("use super::*; type Z = X;", Some(with_x)),
        ("use super::x::{self}; type Z = x::X;", Some(with_x)),
        ("fn h() { vec![crate::a::X::new()]; }", Some(with_x)),
        ("mod inner { use super::super::X; }", Some(with_x)),
        ("pub use super::X; type Z = X;", Some(with_x)),
        ("use super::f;", Some("a/mod.rs -> a/y.rs -> a/mod.rs")),
        ("pub(crate) use super::X;", None),
        ("#[cfg(test)] mod tests { use crate::X; }", None),
        ("/// [`crate::X`]\nconst S: &str = \"super::X\";", None),
    ] {
        assert_eq!(Vec::from_iter(circles(&sample(y).graph())), Vec::from_iter(circle), "{y}");
    }
}

#[test]
fn a_use_of_compat_is_found_behind_a_re_export() {
    for (y, users) in [
        ("use crate::compat::Gone;", &["a/y.rs"][..]),
        ("use super::Old;", &["a/y.rs"]),
        ("pub use crate::compat::Gone;", &[]),
    ] {
        assert_eq!(Vec::from_iter(sample(y).users_of_compat()), users, "{y}");
    }
}
