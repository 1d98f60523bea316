use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use crate::body::Payload;
use crate::body::xml::{self, LARGEST_TREE, Tree};
use crate::model::Context;

/// A request as conditions and templates see it. Its body is parsed at most once, and only if somebody asks.
#[derive(Clone)]
pub struct Call(pub(super) Arc<Facts>);

pub(super) struct Facts {
    pub node: String,
    pub operation: String,
    pub version: String,
    pub context: Context,
    body: Payload,
    text: OnceLock<String>,
    tree: OnceLock<Result<Mutex<Tree>, String>>,
    json: OnceLock<Result<serde_json::Value, String>>,
}

impl Call {
    pub fn new(node: &str, operation: &str, version: &str, context: Context, body: Payload) -> Self {
        let (node, operation, version) = (node.into(), operation.into(), version.into());
        let (text, tree, json) = Default::default();
        Self(Arc::new(Facts { node, operation, version, context, body, text, tree, json }))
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

    pub(super) fn text(&self) -> &str {
        self.0.text.get_or_init(|| self.0.body.text())
    }

    pub(super) fn with_tree<T>(&self, ask: impl FnOnce(&Tree) -> Result<T, String>) -> Result<T, String> {
        let tree = self.0.tree.get_or_init(|| Tree::parse(self.parsable_text()?).map(Mutex::new));
        ask(&tree.as_ref().map_err(String::clone)?.lock())
    }

    /// The value at a dotted path. JSON inside a PsNonXml wrapper counts.
    pub(super) fn json(&self, path: &str) -> Result<Option<&serde_json::Value>, String> {
        let root = self.0.json.get_or_init(|| {
            let text = self.parsable_text()?;
            let unwrapped = text.trim_start().starts_with('<').then(|| xml::non_xml_text(text)).flatten();
            serde_json::from_str(unwrapped.as_deref().unwrap_or(text))
                .map_err(|error| format!("the body is not JSON: {error}"))
        });
        let mut steps = path.trim_start_matches('$').split(['.', '[', ']']).filter(|step| !step.is_empty());
        Ok(steps.try_fold(root.as_ref().map_err(String::clone)?, |value, step| {
            value.get(step).or_else(|| value.get(step.parse::<usize>().ok()?))
        }))
    }

    fn parsable_text(&self) -> Result<&str, String> {
        match self.body_size() > LARGEST_TREE {
            true => Err(format!(
                "the body is larger than the {} MiB that conditions and templates read",
                LARGEST_TREE >> 20
            )),
            false => Ok(self.text()),
        }
    }
}
