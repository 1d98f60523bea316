use std::fmt;

use serde::{Deserialize, Deserializer};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

/// A password or token. It cannot be printed or serialised by accident.
#[derive(Clone)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(with = "String"))]
pub struct Secret {
    text: String,
    digest: [u64; 4],
}

fn digest(text: &str) -> [u64; 4] {
    let bytes = Sha256::digest(text);
    std::array::from_fn(|index| u64::from_ne_bytes(bytes.as_chunks().0[index]))
}

impl Secret {
    pub fn new(text: impl Into<String>) -> Self {
        let text = text.into();
        Self {
            digest: digest(&text),
            text,
        }
    }

    /// Compares digests in constant time, so that timing shows neither a prefix nor the length.
    pub fn matches(&self, offered: &str) -> bool {
        self.digest.ct_eq(&digest(offered)).into()
    }

    pub fn reveal(&self) -> &str {
        &self.text
    }
}

impl PartialEq for Secret {
    fn eq(&self, other: &Self) -> bool {
        self.digest.ct_eq(&other.digest).into()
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
        String::deserialize(input)
            .map(Self::new)
            .map_err(|_| serde::de::Error::custom("a secret is text: put it in quotes"))
    }
}
