//! Stubs, faults, verifying and spaces.

use serde::{Deserialize, Serialize};

pub use crate::harness::Expectation;
use crate::harness::Listed;
use crate::stub::State;
pub use crate::stub::{FaultSpec, StubSpec};

/// The stubs that a space sees, and what they have remembered.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Stubs {
    pub stubs: Vec<Listed<StubSpec>>,
    pub state: State,
}

/// The faults that a space sees.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Faults {
    pub faults: Vec<Listed<FaultSpec>>,
}

/// A stub or a fault was added.
#[derive(Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Added {
    pub id: u64,
    /// Set if it names something that the catalog lacks.
    pub warning: Option<String>,
}

/// Whether an expectation holds.
#[derive(Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Verdict {
    pub ok: bool,
    /// How many accepted requests match.
    pub count: usize,
    /// Why it does not hold.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub explanation: Option<String>,
    pub warning: Option<String>,
}

/// The named spaces in use.
#[derive(Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Spaces {
    pub spaces: Vec<String>,
}

/// The catalog that `--learn` has seen so far.
#[derive(Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Learned {
    /// TOML.
    pub config: String,
}
