use serde::{Deserialize, Serialize};

pub type Pairs = Vec<(String, String)>;

/// What a handler learns of a request besides its body. It holds no password.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct RequestContext {
    /// Empty for the space with no name.
    pub space: String,
    pub query: Pairs,
    /// Names are in lower case.
    pub headers: Pairs,
    /// The variables of a REST operation's URI template.
    pub variables: Pairs,
    /// A REST call's path, after the operation's name.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub resource: String,
}
