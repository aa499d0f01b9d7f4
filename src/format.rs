//! What all stored formats share: a version, and times.

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;
use time::OffsetDateTime;
use time::format_description::well_known::Rfc3339;

/// A format's version. It is written as `N`, and a file with any other number is refused.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Version<const N: u32>;

impl<const N: u32> Serialize for Version<N> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_u32(N)
    }
}

impl<'de, const N: u32> Deserialize<'de> for Version<N> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match u32::deserialize(deserializer)? {
            found if found == N => Ok(Self),
            found => Err(serde::de::Error::custom(format!(
                "it has format version {found}, and this release reads {N}; upgrade spike-seal"
            ))),
        }
    }
}

/// Which release's rules bind a seal. `lock` writes it as the version of the baseline.
///
/// A seal is always judged by its own edition, so that its verdicts reproduce.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Edition(u32);

impl Edition {
    /// Also that of a seal with no baseline.
    pub const FIRST: Self = Self(1);
    pub const SECOND: Self = Self(2);
    /// The one that `lock` writes.
    pub const CURRENT: Self = Self::SECOND;
}

impl std::fmt::Display for Edition {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

/// The JSON of `base`, with the fields of `added` laid over it at any depth.
///
/// A released type cannot gain a field, so newer fields are kept in a type beside it.
pub(crate) fn merged(base: &impl Serialize, added: &impl Serialize) -> serde_json::Result<Value> {
    fn lay(base: &mut Value, added: Value) {
        match (base, added) {
            (Value::Object(base), Value::Object(added)) => added
                .into_iter()
                .for_each(|(key, value)| lay(base.entry(key).or_insert(Value::Null), value)),
            (base, added) => *base = added,
        }
    }
    let mut json = serde_json::to_value(base)?;
    lay(&mut json, serde_json::to_value(added)?);
    Ok(json)
}

/// A length of time as it is stored: seconds, to the millisecond.
pub(crate) fn seconds(length: std::time::Duration) -> f64 {
    length.as_millis() as f64 / 1000.0
}

/// A moment in UTC, stored as RFC 3339.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Moment(#[serde(with = "time::serde::rfc3339")] OffsetDateTime);

impl Moment {
    pub fn now() -> Self {
        Self(OffsetDateTime::now_utc())
    }

    /// Zero if `earlier` is in fact later.
    pub fn since(self, earlier: Self) -> std::time::Duration {
        (self.0 - earlier.0).try_into().unwrap_or_default()
    }

    pub(crate) fn before(self, length: std::time::Duration) -> Self {
        Self(length.try_into().map_or(self.0, |length| self.0.saturating_sub(length)))
    }

    pub fn is_in_this_second(self) -> bool {
        self.0.unix_timestamp() == Self::now().0.unix_timestamp()
    }
}

/// To the second: `2026-01-31T09:00:00Z`.
impl std::fmt::Display for Moment {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let whole = self.0.replace_nanosecond(0).unwrap_or(self.0);
        f.write_str(&whole.format(&Rfc3339).unwrap_or_else(|_| whole.to_string()))
    }
}
