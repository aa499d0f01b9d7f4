//! Finding the test items of a Rust source file, with `syn`.

use std::collections::BTreeSet;
use std::ops::Range;

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use quote::ToTokens;
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{Attribute, ImplItem, Item, Meta, Token, UseTree};

/// How deep the parser may have to go. It recurses, so it gets a stack to match.
const MAX_DEPTH: usize = 2_000;
const STACK_BYTES: usize = 256 << 20;

/// An item that exists only for the tests, and lies in no other such item.
#[derive(Debug, Clone)]
pub struct TestItem {
    /// The modules and `impl` blocks around it, and then its own name.
    pub path: Vec<String>,
    pub range: Range<usize>,
}

/// A test, or any other item within a [`TestItem`] that is not a module.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Leaf {
    pub name: String,
    /// Its tokens, less what a formatter may change. For an import, one whole path.
    pub tokens: String,
    pub kind: LeafKind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum LeafKind {
    Test,
    Import,
    Other,
}

/// What a source file holds.
#[derive(Debug, Default)]
pub struct Items {
    pub tests: Vec<TestItem>,
    pub leaves: Vec<Leaf>,
    /// Where each inline module or `impl` block that is not test code ends, before its brace.
    pub scopes: Vec<(Vec<String>, usize)>,
    /// Whether `#![cfg(test)]` covers the file.
    pub is_all_tests: bool,
    pub has_other_code: bool,
    /// What the other code imports, each as a whole path.
    pub imports: BTreeSet<String>,
    /// The macros, so far, that write tests.
    test_macros: BTreeSet<String>,
}

impl Items {
    /// `within_tests` is whether the file is a module that only tests have. The error says why the
    /// text cannot be read.
    pub fn parse(text: &str, within_tests: bool) -> Result<Self, String> {
        std::thread::scope(|scope| {
            let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
            let parser = thread.spawn_scoped(scope, || Self::parse_here(text, within_tests));
            let parsed = parser.map_err(|cause| cause.to_string())?.join();
            parsed.unwrap_or_else(|_| Err("the parser gave up".to_owned()))
        })
    }

    fn parse_here(text: &str, within_tests: bool) -> Result<Self, String> {
        let at =
            |span: proc_macro2::Span, why: String| format!("line {}: {why}", span.start().line);
        // A script's first line is no Rust. Spaces keep every offset as it is.
        let is_script = text.starts_with("#!/");
        let skipped = text.lines().next().filter(|_| is_script).map_or(0, str::len);
        let code = " ".repeat(skipped) + &text[skipped..].replacen('\u{feff}', "   ", 1);
        let tokens: TokenStream = code
            .parse()
            .map_err(|cause: proc_macro2::LexError| at(cause.span(), cause.to_string()))?;
        if is_too_deep(&tokens) {
            return Err(format!("it is nested past the limit of {MAX_DEPTH}"));
        }
        let file: syn::File = syn::parse2(tokens).map_err(|it| at(it.span(), it.to_string()))?;
        let is_all_tests = within_tests || file.attrs.iter().any(needs_test);
        let mut items = Self { is_all_tests, ..Self::default() };
        file.items.iter().for_each(|item| items.add(item, &[], is_all_tests));
        Ok(items)
    }

    fn add(&mut self, item: &Item, scope: &[String], within_tests: bool) {
        let (attributes, name) = head(item);
        let path = [scope, &[name]].concat();
        let mut is_test = attributes.iter().any(marks_test);
        let mut is_test_code = within_tests || attributes.iter().any(needs_test);
        if let Item::Macro(it) = item {
            let is_own = !attributes.iter().any(|it| it.path().is_ident("macro_export"));
            let called = it.mac.path.segments.last().map(|last| last.ident.to_string());
            let writes_tests = has_test_mark(it.mac.tokens.clone());
            match &it.ident {
                Some(name) if writes_tests && is_own => {
                    self.test_macros.insert(name.to_string());
                    is_test_code = true;
                }
                Some(_) => {}
                None => {
                    is_test =
                        writes_tests || called.is_some_and(|it| self.test_macros.contains(&it))
                }
            }
        }
        is_test_code |= is_test;
        if is_test_code && !within_tests {
            self.tests.push(TestItem { path: path.clone(), range: item.span().byte_range() });
        }
        self.has_other_code |= !is_test_code;
        match item {
            Item::Mod(syn::ItemMod { content: Some((brace, inside)), .. }) => {
                match is_test_code {
                    true => attributes.iter().for_each(|it| self.leaf(&path, it, LeafKind::Other)),
                    false => {
                        self.scopes.push((path.clone(), brace.span.close().byte_range().start))
                    }
                }
                inside.iter().for_each(|item| self.add(item, &path, is_test_code));
            }
            Item::Impl(block) if !is_test_code => {
                self.scopes.push((path.clone(), block.brace_token.span.close().byte_range().start));
                block.items.iter().for_each(|member| self.add_member(member, &path));
            }
            Item::Use(it) if !is_test_code => self.imports.extend(imported(&it.tree)),
            _ if !is_test_code => {}
            _ if is_test => self.leaf(&path, item, LeafKind::Test),
            Item::Use(it) => {
                self.leaves.extend(imported(&it.tree).into_iter().map(|tokens| Leaf {
                    name: scope.join("::"),
                    tokens,
                    kind: LeafKind::Import,
                }))
            }
            _ => self.leaf(&path, item, LeafKind::Other),
        }
    }

    fn add_member(&mut self, member: &ImplItem, scope: &[String]) {
        let (attributes, name) = match member {
            ImplItem::Fn(it) => (&it.attrs, &it.sig.ident),
            ImplItem::Const(it) => (&it.attrs, &it.ident),
            _ => return,
        };
        if attributes.iter().any(needs_test) {
            let path = [scope, &[name.to_string()]].concat();
            self.leaf(&path, member, LeafKind::Other);
            self.tests.push(TestItem { path, range: member.span().byte_range() });
        }
    }

    fn leaf(&mut self, path: &[String], code: &dyn ToTokens, kind: LeafKind) {
        let mut tokens = String::new();
        spell(code.to_token_stream(), &mut tokens);
        self.leaves.push(Leaf { name: path.join("::"), tokens, kind });
    }
}

/// Writes tokens without their spacing, or a comma that ends a list.
fn spell(tokens: TokenStream, out: &mut String) {
    for token in tokens {
        match token {
            TokenTree::Group(group) => {
                *out += &format!("{:?}(", group.delimiter());
                spell(group.stream(), out);
                out.truncate(out.strip_suffix(", ").unwrap_or(out).len());
                *out += ") ";
            }
            other => *out += &format!("{other} "),
        }
    }
}

/// An item's attributes and its name.
fn head(item: &Item) -> (&[Attribute], String) {
    let text = |code: &dyn ToTokens| code.to_token_stream().to_string();
    match item {
        Item::Fn(it) => (&it.attrs, it.sig.ident.to_string()),
        Item::Mod(it) => (&it.attrs, it.ident.to_string()),
        Item::Const(it) => (&it.attrs, it.ident.to_string()),
        Item::Static(it) => (&it.attrs, it.ident.to_string()),
        Item::Struct(it) => (&it.attrs, it.ident.to_string()),
        Item::Enum(it) => (&it.attrs, it.ident.to_string()),
        Item::Union(it) => (&it.attrs, it.ident.to_string()),
        Item::Trait(it) => (&it.attrs, it.ident.to_string()),
        Item::Type(it) => (&it.attrs, it.ident.to_string()),
        Item::ExternCrate(it) => (&it.attrs, it.ident.to_string()),
        Item::Use(it) => (&it.attrs, format!("use {}", text(&it.tree))),
        Item::Macro(it) => {
            (&it.attrs, it.ident.as_ref().map_or(text(&it.mac.path), |n| text(n)) + "!")
        }
        Item::Impl(it) => {
            let of = it.trait_.as_ref().map(|it| format!("{} for ", text(&it.1)));
            (&it.attrs, format!("impl {}{}", of.unwrap_or_default(), text(&it.self_ty)))
        }
        Item::ForeignMod(it) => (&it.attrs, "extern".to_owned()),
        _ => (&[], String::new()),
    }
}

/// Whether it is `#[test]`, or a framework's own mark.
fn marks_test(attribute: &Attribute) -> bool {
    let marks = ["test", "rstest", "test_case", "quickcheck", "proptest", "wasm_bindgen_test"];
    attribute.path().segments.last().is_some_and(|last| marks.iter().any(|it| last.ident == it))
}

/// Whether a macro's tokens mark some function as a test, as those of `proptest!` do.
fn has_test_mark(tokens: TokenStream) -> bool {
    tokens.into_iter().any(|token| {
        let TokenTree::Group(group) = token else { return false };
        let mut inside = group.stream().into_iter();
        let is_mark = group.delimiter() == Delimiter::Bracket
            && matches!((inside.next(), inside.next()), (Some(TokenTree::Ident(it)), None) if it == "test");
        is_mark || has_test_mark(group.stream())
    })
}

/// Each path that a `use` brings in.
fn imported(tree: &UseTree) -> Vec<String> {
    match tree {
        UseTree::Path(it) => {
            imported(&it.tree).iter().map(|rest| format!("{}::{rest}", it.ident)).collect()
        }
        UseTree::Group(it) => it.items.iter().flat_map(imported).collect(),
        last => vec![last.to_token_stream().to_string()],
    }
}

/// Whether it is a `cfg` that holds only in tests.
fn needs_test(attribute: &Attribute) -> bool {
    fn holds_only_in_tests(condition: &Meta) -> bool {
        let Meta::List(list) = condition else { return condition.path().is_ident("test") };
        let parts = list.parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated);
        let parts = parts.unwrap_or_default();
        match list.path.get_ident().map(ToString::to_string).as_deref() {
            Some("cfg" | "all") => parts.iter().any(holds_only_in_tests),
            Some("any") => !parts.is_empty() && parts.iter().all(holds_only_in_tests),
            _ => false,
        }
    }
    attribute.path().is_ident("cfg") && holds_only_in_tests(&attribute.meta)
}

/// Whether the parser might recurse past the limit: by brackets, or by a long run such as `!!!x`.
fn is_too_deep(tokens: &TokenStream) -> bool {
    let mut pending = vec![(tokens.clone(), 0)];
    while let Some((tokens, outer)) = pending.pop() {
        // Commas end a run, but for those between `<>` or `||`, which are counted apart.
        let (mut run, mut open, mut after_block, mut after_hash) = (0, 0, false, false);
        for token in tokens {
            let mark = if let TokenTree::Punct(punct) = &token { punct.as_char() } else { ' ' };
            let starts_item =
                matches!(&token, TokenTree::Ident(word) if word != "else" && word != "as");
            match mark {
                ';' => (run, open) = (0, 0),
                ',' => run = 0,
                '<' | '|' => open += 1,
                '#' if after_block => (run, open) = (0, 0),
                '#' => {}
                _ if after_block && starts_item => (run, open) = (1, 0),
                // An attribute is no part of a run.
                _ if after_hash => {}
                _ => run += 1,
            }
            if outer + run + open > MAX_DEPTH {
                return true;
            }
            after_hash = mark == '#' || (after_hash && mark == '!');
            after_block =
                matches!(&token, TokenTree::Group(it) if it.delimiter() == Delimiter::Brace);
            if let TokenTree::Group(group) = token {
                pending.push((group.stream(), outer + run + open + 1));
            }
        }
    }
    false
}
