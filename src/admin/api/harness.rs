//! Stubs, faults, verifying and spaces.

use serde::{Deserialize, Serialize};

use crate::harness::Listed;
pub use crate::harness::{Expectation, Verdict};
use crate::stub::State;
pub use crate::stub::{FaultSpec, StubSpec};

/// What a space's reset or removal does with its stored messages.
#[derive(Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
pub struct ResetQuery {
    /// Cancels those of a named space that are not yet delivered. By default they go on.
    pub cancel: bool,
}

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
