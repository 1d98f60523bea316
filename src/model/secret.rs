use std::fmt;

use serde::{Deserialize, Deserializer};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

/// A password or token. It cannot be printed or serialised by accident.
#[derive(Clone)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Secret(String);

impl Secret {
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    /// Compares digests in constant time, so that timing shows neither a prefix nor the length.
    pub fn matches(&self, offered: &str) -> bool {
        Sha256::digest(&self.0).as_slice().ct_eq(Sha256::digest(offered).as_slice()).into()
    }

    pub fn reveal(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("***")
    }
}

impl<'de> Deserialize<'de> for Secret {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        // serde's own error would quote the value.
        String::deserialize(input).map(Self).map_err(|_| serde::de::Error::custom("a secret is text: put it in quotes"))
    }
}
