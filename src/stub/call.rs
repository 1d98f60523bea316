use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use crate::body::xml::{self, MAX_TREE_BYTES, Tree};
use crate::body::{Payload, json};
use crate::model::{MemoryReservation, Reason, Refusal, RequestContext};

/// A request as conditions and templates see it. Its body is parsed at most once, and only if somebody asks.
#[derive(Clone)]
pub struct Call(pub(super) Arc<Facts>);

pub(super) struct Facts {
    pub node: String,
    pub operation: String,
    pub version: String,
    pub context: RequestContext,
    body: Payload,
    text: OnceLock<String>,
    tree: OnceLock<Result<Mutex<Tree>, String>>,
    json: OnceLock<Result<serde_json::Value, String>>,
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
        let (node, operation, version, reservation) = (
            node.into(),
            operation.into(),
            version.into(),
            reservation.into(),
        );
        let (text, tree, json, shortage) = Default::default();
        Self(Arc::new(Facts {
            node,
            operation,
            version,
            context,
            body,
            text,
            tree,
            json,
            reservation,
            shortage,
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

    /// Set if a limit kept the body from being parsed. A condition that failed may then be true.
    pub fn shortage(&self) -> Option<&Refusal> {
        self.0.shortage.get()
    }

    pub(super) fn text(&self) -> &str {
        self.0.text.get_or_init(|| self.0.body.text())
    }

    pub(super) fn with_tree<T>(
        &self,
        ask: impl FnOnce(&Tree) -> Result<T, String>,
    ) -> Result<T, String> {
        let tree = self
            .0
            .tree
            .get_or_init(|| Tree::parse(self.text_to_parse(xml::tree_size)?).map(Mutex::new));
        ask(&tree.as_ref().map_err(String::clone)?.lock())
    }

    /// The value at a dotted path. JSON inside a PsNonXml wrapper counts.
    pub(super) fn json(&self, path: &str) -> Result<Option<&serde_json::Value>, String> {
        let root = self.0.json.get_or_init(|| {
            let text = self.text_to_parse(json::tree_size)?;
            let unwrapped = text
                .trim_start()
                .starts_with('<')
                .then(|| xml::non_xml_text(text))
                .flatten();
            serde_json::from_str(unwrapped.as_deref().unwrap_or(text))
                .map_err(|error| format!("the body is not JSON: {error}"))
        });
        let mut steps = path
            .trim_start_matches('$')
            .split(['.', '[', ']'])
            .filter(|step| !step.is_empty());
        Ok(
            steps.try_fold(root.as_ref().map_err(String::clone)?, |value, step| {
                value
                    .get(step)
                    .or_else(|| value.get(step.parse::<usize>().ok()?))
            }),
        )
    }

    fn text_to_parse(&self, tree_size: fn(&str) -> usize) -> Result<&str, String> {
        let room = match self.body_size() > MAX_TREE_BYTES {
            true => Err(Refusal::new(
                Reason::TooLarge,
                format!(
                    "The body is larger than the {} MiB that conditions and templates read. Send it in segments.",
                    MAX_TREE_BYTES >> 20
                ),
            )),
            false => self.0.reservation.lock().grow(tree_size(self.text())),
        };
        room.map(|()| self.text())
            .map_err(|refusal| self.0.shortage.get_or_init(|| refusal).explanation.clone())
    }
}
