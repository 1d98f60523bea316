use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

/// An IBTRANSACTIONID. Time-ordered, which keeps the store's indexes compact.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct TransactionId(#[cfg_attr(test, schemars(with = "String"))] Uuid);

impl TransactionId {
    pub fn generate() -> Self {
        Self(Uuid::now_v7())
    }

    /// As `to_string`, without the formatter's cost.
    pub fn text(self) -> String {
        self.0
            .hyphenated()
            .encode_lower(&mut Uuid::encode_buffer())
            .to_owned()
    }

    /// Sorts before every id generated at `time` or later.
    pub fn first_at(time: jiff::Timestamp) -> Self {
        // The first 48 bits of such a UUID are its time.
        let milliseconds = u128::try_from(time.as_millisecond()).unwrap_or_default();
        Self(Uuid::from_u128(milliseconds << 80))
    }
}

impl fmt::Display for TransactionId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(out)
    }
}

impl FromStr for TransactionId {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let not_an_id = |_| {
            format!(
                "\"{}\" is not an IBTRANSACTIONID, which is a UUID",
                super::clip(text, 60)
            )
        };
        text.trim().parse().map(Self).map_err(not_an_id)
    }
}
