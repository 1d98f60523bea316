//! What a stub can know about a request.

use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use serde_json::Value;

use super::json_path::JsonPath;
use super::without_values;
use crate::body::xml::{self, MAX_TREE_BYTES, StepLimit, Tree};
use crate::body::{Payload, json};
use crate::model::{MemoryReservation, Reason, Refusal, RequestContext};

/// A request as conditions and templates see it. Its body is parsed at most once, and only if
/// somebody asks.
#[derive(Clone)]
pub struct Call(Arc<Shared>);

/// What the clones of a [`Call`] share.
struct Shared {
    node: String,
    operation: String,
    version: String,
    context: RequestContext,
    body: Payload,
    text: OnceLock<String>,
    /// The text without the fields that a condition last ignored. A recording's stubs share them.
    emptied: Mutex<Option<(Vec<String>, Arc<str>)>>,
    tree: OnceLock<Result<Tree, String>>,
    json: OnceLock<Result<Value, String>>,
    /// Charged for the trees.
    reservation: Mutex<MemoryReservation>,
    shortage: OnceLock<Refusal>,
}

impl Call {
    pub fn new(
        node: &str,
        operation: &str,
        version: &str,
        context: RequestContext,
        body: Payload,
        reservation: MemoryReservation,
    ) -> Self {
        Self(Arc::new(Shared {
            node: node.into(),
            operation: operation.into(),
            version: version.into(),
            context,
            body,
            text: OnceLock::new(),
            emptied: Mutex::default(),
            tree: OnceLock::new(),
            json: OnceLock::new(),
            reservation: Mutex::new(reservation),
            shortage: OnceLock::new(),
        }))
    }

    pub fn operation(&self) -> &str {
        &self.0.operation
    }

    pub fn space(&self) -> &str {
        &self.0.context.space
    }

    pub fn body_size(&self) -> usize {
        self.0.body.size()
    }

    /// Set if a limit kept the body from being read. A condition that failed may then be true.
    pub fn shortage(&self) -> Option<&Refusal> {
        self.0.shortage.get()
    }

    pub(super) fn node(&self) -> &str {
        &self.0.node
    }

    pub(super) fn version(&self) -> &str {
        &self.0.version
    }

    pub(super) fn context(&self) -> &RequestContext {
        &self.0.context
    }

    pub fn body(&self) -> &Payload {
        &self.0.body
    }

    pub fn text(&self) -> &str {
        self.0.text.get_or_init(|| self.0.body.text())
    }

    /// The body as `when.body` compares it.
    pub(super) fn text_without(&self, ignored: &[String]) -> Arc<str> {
        match &mut *self.0.emptied.lock() {
            Some((names, text)) if names == ignored => text.clone(),
            last => {
                let text: Arc<str> = without_values(self.text(), ignored).into();
                *last = Some((ignored.into(), text.clone()));
                text
            }
        }
    }

    /// The body, for XPath.
    pub fn tree(&self) -> Result<&Tree, String> {
        let parse = || Tree::parse(self.text_to_parse(xml::tree_size)?);
        self.0
            .tree
            .get_or_init(parse)
            .as_ref()
            .map_err(String::clone)
    }

    /// The values that `path` selects. JSON inside a PsNonXml wrapper counts.
    pub(super) fn json(&self, path: &JsonPath) -> Result<Vec<&Value>, String> {
        let parse = || parse_json(self.text_to_parse(json::tree_size)?);
        match self.0.json.get_or_init(parse) {
            Ok(root) => Ok(path.select(root)),
            Err(cause) => Err(cause.clone()),
        }
    }

    /// Records that a condition's XPath was given up, so that it is not taken for false.
    pub(super) fn give_up(&self, limit: StepLimit) -> String {
        let explanation = format!("A condition cannot be judged: {limit}.");
        self.record_shortage(Refusal::new(Reason::TooLarge, explanation))
    }

    /// The text, once there is room for a tree of it.
    pub(super) fn text_to_parse(&self, tree_size: fn(&str) -> usize) -> Result<&str, String> {
        if self.body_size() > MAX_TREE_BYTES {
            let explanation = format!(
                "The body is larger than the {} MiB that conditions and templates read. \
                 Send it in segments.",
                MAX_TREE_BYTES >> 20
            );
            return Err(self.record_shortage(Refusal::new(Reason::TooLarge, explanation)));
        }

        let text = self.text();
        let reserved = self.0.reservation.lock().grow(tree_size(text));
        reserved.map_err(|refusal| self.record_shortage(refusal))?;
        Ok(text)
    }

    /// Returns the explanation of the first shortage.
    fn record_shortage(&self, refusal: Refusal) -> String {
        self.0.shortage.get_or_init(|| refusal).explanation.clone()
    }
}

fn parse_json(text: &str) -> Result<Value, String> {
    let unwrapped = if text.trim_start().starts_with('<') {
        xml::non_xml_text(text)
    } else {
        None
    };
    serde_json::from_str(unwrapped.as_deref().unwrap_or(text))
        .map_err(|error| format!("the body is not JSON: {error}"))
}
