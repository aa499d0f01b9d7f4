//! A child's environment.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};

/// A whole environment.
pub type Env = BTreeMap<OsString, OsString>;

/// Puts `first` at the front of a variable that holds a list.
pub fn prepend(env: &mut Env, name: &str, first: impl AsRef<OsStr>, separator: &str) {
    let mut value = first.as_ref().to_owned();
    if let Some(rest) = env.get(OsStr::new(name)).filter(|rest| !rest.is_empty()) {
        value.extend([OsStr::new(separator), rest]);
    }
    env.insert(name.into(), value);
}
