//! What a test expects.

use std::time::Duration;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::catalog::Catalog;
use crate::model::{HumanDuration, Status};

const MAX_WAIT: Duration = Duration::from_secs(600);

/// Which requests should have arrived. Every part that is given must hold.
#[derive(Clone, Default, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Expectation {
    /// An operation or an external name, as NAME or NAME.version.
    pub operation: Option<String>,
    /// The requesting node.
    pub node: Option<String>,
    pub version: Option<String>,
    /// An XPath 1.0 expression that is true of the body.
    pub xpath: Option<String>,
    /// The values that a JSON body has at these paths.
    pub json: IndexMap<String, serde_json::Value>,
    pub headers: IndexMap<String, String>,
    /// The variables of a REST call's URI template.
    pub path: IndexMap<String, String>,
    pub query: IndexMap<String, String>,
    /// Exactly this many requests. By default at least one.
    pub count: Option<usize>,
    /// Exactly this many different messages. A repeat under one ExternalMessageID is the same one.
    pub messages: Option<usize>,
    /// Every matching message has reached this status.
    pub status: Option<Status>,
    /// Requests that match these came in this order, whatever came between.
    pub order: Vec<Expectation>,
    /// No request in the space was refused.
    pub no_refusals: bool,
    /// How long to wait for it to hold, such as "5s".
    pub within: Option<HumanDuration>,
}

impl Expectation {
    /// Why it can match nothing, if it names an operation or a node that the catalog lacks.
    pub fn check_names(&self, catalog: &Catalog) -> Option<String> {
        self.order.iter().chain([self]).find_map(|part| {
            let operation = part
                .operation
                .as_deref()
                .filter(|name| !catalog.has_inbound_name(name));
            catalog.check_names(operation, part.node.as_deref())
        })
    }

    pub(super) fn wait(&self) -> Duration {
        self.within.unwrap_or_default().0
    }

    /// The error is a mistake in the expectation itself.
    pub(super) fn check(&self, has_store: bool) -> Result<(), &'static str> {
        if self.operation.is_none() && self.order.is_empty() && !self.no_refusals {
            return Err("say what to verify: operation, order or no_refusals");
        }
        if !self.order.iter().all(Self::only_matches) {
            return Err(
                "a step of order takes only operation, node, version, xpath, json, headers, path \
                 and query",
            );
        }
        if self.wait() > MAX_WAIT {
            return Err("within is at most 10 minutes");
        }
        if self.status.is_some() && !has_store {
            return Err("status needs a store, and this gateway runs with --store none");
        }
        Ok(())
    }

    pub(super) fn is_exact(&self) -> bool {
        self.count.is_some() || self.messages.is_some()
    }

    /// That nothing comes can be known only at the deadline.
    pub(super) fn awaits_silence(&self) -> bool {
        let wants_requests = self.operation.is_some() || !self.order.is_empty() || self.is_exact();
        !wants_requests || self.count == Some(0) || self.messages == Some(0)
    }

    fn only_matches(&self) -> bool {
        !self.is_exact()
            && self.status.is_none()
            && self.within.is_none()
            && self.order.is_empty()
            && !self.no_refusals
    }
}
