//! What a stub can know about a request.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::json_path::JsonPath;
use super::without_values;
use crate::body::xml::{self, MAX_TREE_BYTES, StepLimit, Tree, TreeError};
use crate::body::{Payload, json};
use crate::model::{MemoryReservation, Reason, Refusal, RequestContext};

/// That of serde_json, which has no constant for it.
const MAX_JSON_DEPTH: usize = 127;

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
    /// Charged for the trees, and for the largest copy.
    reservation: Mutex<MemoryReservation>,
    largest_copy: AtomicUsize,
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
            largest_copy: AtomicUsize::new(0),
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
        let tree = self.0.tree.get_or_init(|| self.parse_xml());
        tree.as_ref().map_err(String::clone)
    }

    /// The values that `path` selects. JSON inside a PsNonXml wrapper counts.
    pub(super) fn json(&self, path: &JsonPath) -> Result<Vec<&Value>, String> {
        match self.0.json.get_or_init(|| self.parse_json()) {
            Ok(root) => Ok(path.select(root)),
            Err(cause) => Err(cause.clone()),
        }
    }

    /// Records that a condition's XPath was given up, so that it is not taken for false.
    pub(super) fn give_up(&self, limit: StepLimit) -> String {
        self.record_too_large(format!("A condition cannot be judged: {limit}."))
    }

    /// The text, once there is room for a tree of it.
    pub(super) fn text_to_parse(&self, tree_size: fn(&str) -> usize) -> Result<&str, String> {
        if self.body_size() > MAX_TREE_BYTES {
            return Err(self.record_too_large(format!(
                "The body is larger than the {} MiB that conditions and templates read. \
                 Send it in segments.",
                MAX_TREE_BYTES >> 20
            )));
        }

        let text = self.text();
        self.reserve(tree_size(text))?;
        Ok(text)
    }

    /// Makes room for what a template copies from the body. Only the largest copy is charged,
    /// because a loop lets go of each before it makes the next.
    pub(super) fn reserve_for_copy(&self, bytes: usize) -> Result<(), String> {
        let charged = self.0.largest_copy.load(Relaxed);
        if bytes > charged {
            self.reserve(bytes - charged)?;
            self.0.largest_copy.store(bytes, Relaxed);
        }
        Ok(())
    }

    fn parse_xml(&self) -> Result<Tree, String> {
        Tree::parse(self.text_to_parse(xml::tree_size)?).map_err(|error| match error {
            TreeError::Limit(cause) => self.record_too_large(format!("The body {cause}.")),
            TreeError::NotXml(_) => error.to_string(),
        })
    }

    fn parse_json(&self) -> Result<Value, String> {
        let text = self.text_to_parse(json::tree_size)?;
        let unwrapped = if text.trim_start().starts_with('<') {
            xml::non_xml_text(text)
        } else {
            None
        };
        let text = unwrapped.as_deref().unwrap_or(text);

        serde_json::from_str(text).map_err(|error| {
            // Passing over a text asks only for the grammar, at any depth.
            if serde_json::from_str::<IgnoredAny>(text).is_err() {
                return format!("the body is not JSON: {error}");
            }
            self.record_too_large(format!(
                "The body passes a limit of JSON paths, which read {MAX_JSON_DEPTH} levels, \
                 numbers of 64 bits and whole Unicode characters: {error}."
            ))
        })
    }

    fn reserve(&self, bytes: usize) -> Result<(), String> {
        let reserved = self.0.reservation.lock().grow(bytes);
        reserved.map_err(|refusal| self.record_shortage(refusal))
    }

    fn record_too_large(&self, explanation: String) -> String {
        self.record_shortage(Refusal::new(Reason::TooLarge, explanation))
    }

    /// Returns the explanation of the first shortage.
    fn record_shortage(&self, refusal: Refusal) -> String {
        self.0.shortage.get_or_init(|| refusal).explanation.clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::MemoryBudget;

    impl Call {
        pub(in crate::stub) fn with_body(body: &str, memory: &MemoryBudget) -> Self {
            let body = Payload::from_text(body, None);
            let context = RequestContext::default();
            Self::new("HR", "PERSON", "v1", context, body, memory.reservation())
        }
    }

    /// After it has been read both as XML and as JSON.
    fn shortage_of(body: &str) -> Option<Reason> {
        let call = Call::with_body(body, &MemoryBudget::unlimited());
        let _ = call.tree();
        let _ = call.json(&JsonPath::new("a").unwrap());
        call.shortage().map(|refusal| refusal.reason)
    }

    fn crowded_tag() -> String {
        let attributes: String = (0..300).map(|n| format!(" a{n}=''")).collect();
        format!("<a{attributes}/>")
    }

    #[test]
    fn xml_past_a_limit_is_a_shortage() {
        let nested = |depth| "<a>".repeat(depth) + &"</a>".repeat(depth);

        assert_eq!(shortage_of(&nested(256)), None);
        assert_eq!(shortage_of(&nested(257)), Some(Reason::TooLarge));
        assert_eq!(shortage_of(&crowded_tag()), Some(Reason::TooLarge));
    }

    #[test]
    fn json_past_a_limit_is_a_shortage() {
        let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);

        assert_eq!(shortage_of(&nested(MAX_JSON_DEPTH)), None);
        for body in [&nested(MAX_JSON_DEPTH + 1), "[1e999]", r#"["\ud800"]"#] {
            assert_eq!(shortage_of(body), Some(Reason::TooLarge), "{body}");
        }
    }

    #[test]
    fn a_body_of_another_kind_is_no_shortage() {
        let quoted_tag = format!("[\"{}\"]", crowded_tag());
        for body in ["words", "<a>", &"[".repeat(200), &quoted_tag] {
            assert_eq!(shortage_of(body), None, "{body}");
        }
    }
}
