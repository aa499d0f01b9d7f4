//! What the source of a test class says of its tests, which their reports leave out.

use crate::runners::report::Locator;
use crate::text::MAX_TYPED_BYTES;
use crate::{RepoPath, files};

pub const EXTENSIONS: &[&str] = &["java", "kt", "scala", "groovy"];

/// The text of a source file. It is empty if the file cannot be read, and then vouches for nothing.
pub struct Source(String);

impl Source {
    pub fn of(file: &RepoPath, locator: &Locator<'_>) -> Self {
        let bytes = files::read(&file.under(locator.root()), MAX_TYPED_BYTES).unwrap_or_default();
        Self(String::from_utf8_lossy(&bytes).into_owned())
    }

    pub fn mentions(&self, text: &str) -> bool {
        self.0.contains(text)
    }

    /// Whether a runner would report tests under the name of this class, unlike a helper or a base.
    pub fn has_own_tests(&self, class: &str) -> bool {
        let marks = ["@Test", "Test\n", "Test(", "extends TestCase", "extends Specification"];
        let is_concrete = |head: &str| !head.split_whitespace().any(|word| word == "abstract");
        marks.iter().any(|mark| self.mentions(mark))
            && self.head_of_class(class).is_some_and(is_concrete)
    }

    /// Whether an annotation turns off this method or a class around it, whatever the code does.
    pub fn disables(&self, class: &str, method: &str) -> bool {
        let classes = class.rsplit('.').next().unwrap_or(class).split('$');
        let heads = classes.filter_map(|class| self.head_of_class(class));
        let annotations = heads.chain(self.head_of_method(method)).flat_map(annotations);
        annotations.into_iter().any(|annotation| {
            let name = annotation.split(|c: char| !c.is_alphanumeric()).next().unwrap_or_default();
            let is_fixed = |start| name.starts_with(start) && !name.contains("If");
            ["Ignore", "Disabled", "Enabled"].into_iter().any(is_fixed)
                || annotation.replace(' ', "").contains("enabled=false")
        })
    }

    /// Whether this method has an annotation whose name begins so, as "Before" does `@BeforeClass`.
    pub fn marks(&self, method: &str, start: &str) -> bool {
        self.head_of_method(method)
            .into_iter()
            .flat_map(annotations)
            .any(|it| it.starts_with(start))
    }

    fn head_of_class(&self, class: &str) -> Option<&str> {
        self.head_of(&format!("class {class}"))
    }

    /// `name` may have parameters after it, as in `splits(String)[1]`.
    fn head_of_method(&self, name: &str) -> Option<&str> {
        let name = name.split(['(', '[', '{']).next().filter(|name| !name.is_empty())?;
        let spellings = [format!("void {name}"), format!("fun {name}"), format!("fun `{name}`")];
        spellings.iter().find_map(|declaration| self.head_of(declaration))
    }

    /// The annotations and modifiers of a declaration: all since the statement or brace before it.
    fn head_of(&self, declaration: &str) -> Option<&str> {
        let is_whole = |at: &usize| {
            !self.0[at + declaration.len()..].starts_with(|c: char| c.is_alphanumeric() || c == '_')
        };
        let before = &self.0[..self.0.match_indices(declaration).map(|it| it.0).find(is_whole)?];
        let mut depth = 0_i64;
        let start = before.rfind(|c| {
            depth += i64::from(c == ')') - i64::from(c == '(');
            depth == 0 && matches!(c, ';' | '{' | '}')
        });
        Some(&before[start.map_or(0, |at| at + 1)..])
    }
}

/// Each annotation of a declaration's head, from its name on, less those that are commented out.
fn annotations(head: &str) -> impl Iterator<Item = &str> {
    let code = head.lines().filter(|line| !line.trim_start().starts_with(['/', '*']));
    code.flat_map(|line| line.split('@').skip(1))
}
