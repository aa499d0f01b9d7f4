//! Reading source code as tokens, well enough to look for signs of a cheat in it.
//!
//! Each ecosystem gives a [`Syntax`]. The lexer turns every language into one of braces and
//! semicolons, so that the rules need to know only one shape of block and statement.

mod code;
mod language;
mod lexer;
mod pattern;

pub use code::{Code, Token, TokenKind};
pub use language::{Imports, Layout, Quote, SignKind, Syntax, Telltale};
pub use lexer::unescape;
pub use pattern::TokenPattern;
