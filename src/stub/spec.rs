//! A stub as users write it, in the config or to the API.

use std::path::PathBuf;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::Delay;
use crate::catalog::Catalog;
use crate::model::{Connector, MessageNumber, Reason};

pub(super) const NUMBER_NEEDS_ERROR: &str =
    "a number belongs to an error. Add one, such as error = \"handler-error\".";

/// A stand-in for an operation's handler: when it answers, and with what.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct StubSpec {
    /// The operation that it handles, as NAME or NAME.version.
    pub operation: String,
    /// Conditions, all of which must hold. The last stub added that matches wins.
    #[serde(default, skip_serializing_if = "When::is_empty")]
    pub when: When,
    /// The reply, as a template. With `error`, the handler's own error text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body: Option<String>,
    /// In place of `body`: the file that holds it. Only the config file may give one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body_file: Option<PathBuf>,
    /// Answers with this PeopleSoft error.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Reason>,
    /// The error's message set and number, such as "158,16017", in place of its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub number: Option<MessageNumber>,
    /// A wait such as "200ms", or a random one such as "100ms..2s".
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delay: Option<Delay>,
    /// The HTTP status of a REST reply, or of a raw one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<u16>,
    /// By default it follows from the body: XML, JSON or text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub content_type: Option<String>,
    /// The status, headers and body are this connector's whole reply, and are sent as they are.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub raw: Option<Connector>,
    /// The headers of a raw reply.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub headers: IndexMap<String, String>,
    /// In place of `body`: the bytes of a raw reply that is not text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body_base64: Option<String>,
    /// State to remember. Keys and values are templates.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub set: IndexMap<String, String>,
    /// One reply for each call in turn. The last repeats.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sequence: Vec<Step>,
    /// It is used up after this many calls.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub times: Option<u64>,
    /// With false, bodies are sent exactly as written.
    #[serde(default = "yes")]
    pub template: bool,
}

fn yes() -> bool {
    true
}

/// One reply of a sequence. Its keys mean what a stub's do.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Step {
    pub body: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body_file: Option<PathBuf>,
    pub error: Option<Reason>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub number: Option<MessageNumber>,
    pub delay: Option<Delay>,
    pub status: Option<u16>,
    pub content_type: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub raw: Option<Connector>,
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub headers: IndexMap<String, String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body_base64: Option<String>,
    pub set: IndexMap<String, String>,
}

/// What must be true of a request. All that is given must hold.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct When {
    /// The requesting node.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// XPath 1.0 that must be true. A name matches in any namespace.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub xpath: Option<String>,
    /// Values in a JSON body, by path, such as "lines.0.sku" or "$..sku".
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub json: IndexMap<String, serde_json::Value>,
    /// HTTP headers, by name in any case.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub headers: IndexMap<String, String>,
    /// The variables of a REST operation's URI template.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub path: IndexMap<String, String>,
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub query: IndexMap<String, String>,
    /// Remembered state. Keys are templates. "*" means any value, and "" none.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub state: IndexMap<String, String>,
    /// The whole body, apart from white space at its ends.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body: Option<String>,
    /// Elements, JSON fields and CSV columns of `body` that may have any value.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ignore: Vec<String>,
    /// A URI template that a REST call fits, such as "employee/{id}".
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resource: Option<String>,
}

impl When {
    fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

impl StubSpec {
    /// Turns an operation given as `NAME.version` into a name and a condition.
    pub fn with_version_apart(mut self, catalog: &Catalog) -> Self {
        let name = catalog.parse_name(&self.operation);
        if let Some(version) = name.version {
            self.when.version.get_or_insert(version.into());
            self.operation = name.operation.into();
        }
        self
    }

    /// Its replies, in order. Those of a sequence inherit what the stub itself sets.
    pub(super) fn steps(&self) -> Result<Vec<Step>, String> {
        // The config has read its files by now, and nobody else may choose one.
        let mut files = self.sequence.iter().map(|step| &step.body_file);
        if self.body_file.is_some() || files.any(Option::is_some) {
            return Err("body_file works only in the config file. Send its text as body.".into());
        }

        let own = Step {
            body: self.body.clone(),
            body_base64: self.body_base64.clone(),
            error: self.error,
            number: self.number,
            ..Step::default()
        };
        if self.sequence.is_empty() {
            return Ok(vec![self.inherited_by(own)]);
        }
        if own.body.or(own.body_base64).is_some() || own.error.is_some() {
            let problem = "a stub has a sequence, or a body or error of its own, but not both.";
            return Err(problem.into());
        }

        if own.number.is_some() {
            return Err("in a sequence, a number stands beside the error of its step.".into());
        }

        let steps = self.sequence.iter().cloned();
        Ok(steps.map(|step| self.inherited_by(step)).collect())
    }

    fn inherited_by(&self, step: Step) -> Step {
        let mut set = self.set.clone();
        set.extend(step.set);
        let mut headers = self.headers.clone();
        headers.extend(step.headers);
        Step {
            raw: step.raw.or(self.raw),
            headers,
            delay: step.delay.or(self.delay),
            status: step.status.or(self.status),
            content_type: step.content_type.or(self.content_type.clone()),
            set,
            ..step
        }
    }
}

impl Step {
    pub(super) fn check(&self) -> Result<(), String> {
        if let Some(status) = self.status
            && !(200..600).contains(&status)
        {
            return Err("status is an HTTP status from 200 to 599.".into());
        }
        if let Some(content_type) = &self.content_type
            && http::HeaderValue::from_str(content_type).is_err()
        {
            return Err("content_type is not a valid header value.".into());
        }
        if self.number.is_some() && self.error.is_none() {
            return Err(NUMBER_NEEDS_ERROR.into());
        }
        if self.raw.is_none() && (!self.headers.is_empty() || self.body_base64.is_some()) {
            let problem = "headers and body_base64 belong to a raw reply. Add raw, with the \
                           connector's name, as in raw = \"rest\".";
            return Err(problem.into());
        }
        if self.body.is_some() && self.body_base64.is_some() {
            return Err("a reply has a body or a body_base64, but not both.".into());
        }
        Ok(())
    }
}
