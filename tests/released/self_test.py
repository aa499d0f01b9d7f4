"""Shows on a small library that the client fails for each kind of break, and for nothing else."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from check import breaks
from client import Client
from rustdoc import RUSTDOC_FLAGS, Crate

RELEASED = """
pub mod shapes {
    #[derive(Clone)] pub struct Open { pub size: u32, pub name: String }
    pub struct Closed { pub size: u64, secret: u8 }
    pub struct Unit;
    pub enum Kind { First, Second }
    pub enum Event { Moved { by: i16 }, Named(Box<str>) }
    impl Closed {
        pub const LIMIT: usize = 1;
        pub fn label(&self, other: &str) -> &str { loop {} }
        pub fn inner(&self) -> Option<&crate::private::Inner> { None }
        pub fn sizes(&self) -> impl DoubleEndedIterator<Item = u8> { 0..1 }
    }
    impl std::ops::Deref for Unit { type Target = str; fn deref(&self) -> &str { "" } }
}
mod private {
    #[derive(Debug)] pub struct Inner { pub count: u16, pub deeper: Vec<Deeper> }
    #[derive(Debug)] pub struct Deeper { pub flag: bool }
    impl Inner { pub fn total(&self) -> i8 { 0 } }
}
pub use shapes::Open;
#[doc(hidden)] pub fn hidden(text: &String) -> &'static String { loop {} }
pub fn show<T: std::fmt::Display>(item: T) {}
pub type Sizes = Vec<u32>;
pub const NAME: &str = "";
pub trait Sink: Sync { fn put(&self, byte: u8); fn flush(&self) {} }
"""

# What must be reported, the released text, and what replaces it.
BREAKS = [
    ("the path sample::Open", "pub use shapes::Open;", ""),
    ("the type sample::Open", "pub use shapes::Open;", "pub struct Open;"),
    ("the path sample::hidden", "pub fn hidden", "fn hidden"),
    ("the function sample::hidden", "text: &String", "text: &str"),
    ("the function sample::hidden", "-> &'static String", "-> &'static Box<String>"),
    ("the function sample::hidden", "-> &'static String", "-> &String"),
    ("the function sample::show", "T: std::fmt::Display", "T: std::fmt::Display + Send"),
    ("a literal of sample::shapes::Open", "name: String", "name: String, pub more: u8"),
    ("a literal of sample::shapes::Open", "#[derive(Clone)]", "#[derive(Clone)] #[non_exhaustive]"),
    ("a literal of sample::shapes::Unit", "struct Unit;", "struct Unit {}"),
    (
        "a pattern of sample::shapes::Open",
        "pub use",
        "impl Drop for Open { fn drop(&mut self) {} } pub use",
    ),
    ("the field sample::shapes::Closed::size", "size: u64", "size: u32"),
    ("the field sample::shapes::Closed::size", "pub size: u64", "size: u64"),
    ("a match on sample::shapes::Kind", "Second", "Second, Third"),
    ("the value of sample::shapes::Kind::First", "First, Second", "Second, First"),
    ("a literal of sample::shapes::Event::Moved", "by: i16", "by: i16, to: i16"),
    ("a literal of sample::shapes::Event::Named", "Box<str>", "String"),
    ("the impl of std::clone::Clone", "#[derive(Clone)]", ""),
    ("the impl of std::marker::Send", "secret: u8", "secret: std::rc::Rc<u8>"),
    (
        "the impl of std::ops::Deref",
        'str; fn deref(&self) -> &str { ""',
        "u8; fn deref(&self) -> &u8 { &0",
    ),
    ("the constant sample::shapes::Closed::LIMIT", "LIMIT: usize", "LIMIT: u32"),
    ("the constant sample::NAME", 'NAME: &str = ""', 'NAME: &&str = &""'),
    ("the method sample::shapes::Closed::label", "pub fn label", "fn label"),
    ("the method sample::shapes::Closed::label", "label(&self", "label(&mut self"),
    (
        "the method sample::shapes::Closed::label",
        "(&self, other: &str) -> &str",
        "<'a>(&'a self, other: &'a str) -> &'a str",
    ),
    ("the method sample::shapes::Closed::sizes", "DoubleEndedIterator", "Iterator"),
    ("the type sample::Sizes", "Vec<u32>", "Vec<u64>"),
    ("an impl of sample::Sink with required", "fn flush(&self) {}", "fn flush(&self);"),
    ("an impl of sample::Sink with required", "Sink: Sync", "Sink: Sync + Send"),
    ("an impl of sample::Sink with all", "fn flush(&self) {}", ""),
    ("the supertraits of sample::Sink", "Sink: Sync", "Sink"),
    ("the type dyn sample::Sink", "fn flush(&self) {}", "fn flush(&self) {} fn any<T>(&self) {}"),
    ("the field sample::private::Inner::count", "count: u16", "count: u8"),
    ("the field sample::private::Deeper::flag", "pub flag", "flag"),
    ("the method sample::private::Inner::total", "-> i8", "-> u8"),
    ("the impl of std::fmt::Debug", "#[derive(Debug)] pub struct Inner", "pub struct Inner"),
]

HARMLESS = [
    ("pub mod shapes {", "#[doc(hidden)] pub mod shapes { pub use crate::moved::*; } mod moved {"),
    ("pub fn show", "pub use renamed as show; pub fn renamed"),
    ("secret: u8", "secret: u8, more: String"),
    ("Deeper", "Renamed"),
    ("fn flush(&self) {}", "fn flush(&self) {} fn close(&self) {}"),
]


def breaks_after(old, new, client, folder):
    assert old in RELEASED, old
    source = folder / "sample.rs"
    source.write_text(RELEASED.replace(old, new))
    rustc = ["rustc", "--edition=2024", "--crate-type=lib", "--emit=metadata", "-Awarnings"]
    subprocess.run([*rustc, f"--out-dir={folder}", source], check=True)
    return breaks(client, {"sample": folder / "libsample.rmeta"}, folder / "client.rs")


def main(folder):
    (folder / "sample.rs").write_text(RELEASED)
    rustdoc = ["rustdoc", "--edition=2024", *RUSTDOC_FLAGS, "-o", folder, folder / "sample.rs"]
    subprocess.run(rustdoc, check=True, env={**os.environ, "RUSTC_BOOTSTRAP": "1"})
    client = Client(Crate(folder / "sample.json"))
    wrong = []
    for old, new in HARMLESS:
        if found := breaks_after(old, new, client, folder):
            wrong.append(f"`{new}` breaks nothing, but gave {found}")
    for label, old, new in BREAKS:
        found = breaks_after(old, new, client, folder)
        if not any(label in each for each in found):
            wrong.append(f"`{old}` to `{new}` breaks {label}, but gave {found}")
    if wrong:
        sys.exit("\n".join(wrong))
    print(f"the client notices all {len(BREAKS)} breaks, and none of {len(HARMLESS)} safe changes")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
