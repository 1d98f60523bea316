//! What a contract's routings make of its body.

use serde::{Deserialize, Serialize};

use super::Body;

/// The requests that a contract becomes under today's config.
#[derive(Default, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Preview {
    /// False if the body goes as it is. The rest is then empty.
    pub has_rules: bool,
    pub requests: Vec<PreviewedRequest>,
    /// There are more requests than these.
    pub truncated: bool,
    /// What is not sent, and by what it is filtered out.
    pub filtered: Option<String>,
    /// What fails after these requests.
    pub error: Option<String>,
}

/// One request, or one file.
#[derive(Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct PreviewedRequest {
    /// The method and the path below the node's url, or the file's name, if the routing sets any.
    pub address: Option<String>,
    /// Those that the routing adds, with stars for keys.
    pub headers: Vec<(String, String)>,
    pub body: Body,
}
