//! Rewrites the links between schemas into the form that the validator follows.

use std::collections::HashMap;
use std::ops::Range;

use roxmltree::Node;

use super::parse;
use crate::body::schema::{SchemaDocument, XSD};

/// Whether `node` brings in another schema.
pub(super) fn is_schema_link(node: Node) -> bool {
    ["import", "include", "redefine"]
        .into_iter()
        .any(|name| node.has_tag_name((XSD, name)))
}

/// Gives a location to each import that has none. Schemas inside one WSDL import each other by
/// namespace alone, which the validator does not follow.
pub(super) fn link_imports_by_namespace(schemas: &mut [SchemaDocument]) -> Result<(), String> {
    let names_by_namespace: HashMap<_, _> = schemas
        .iter()
        .map(|schema| (schema.namespace.clone(), schema.name.clone()))
        .collect();

    for schema in schemas {
        let mut edits = Edits::default();
        for node in parse(&schema.text)?.descendants() {
            if node.has_tag_name((XSD, "import"))
                && !node.has_attribute("schemaLocation")
                && let Some(namespace) = node.attribute_node("namespace")
                && let Some(name) = names_by_namespace.get(namespace.value())
            {
                let end = namespace.range().end;
                edits.replace(end..end, format!(" schemaLocation=\"{name}\""));
            }
        }
        schema.text = edits.apply(&schema.text);
    }
    Ok(())
}

/// Changes to a text, given from its start to its end. The rest stays as its author wrote it.
#[derive(Default)]
pub(super) struct Edits(Vec<(Range<usize>, String)>);

impl Edits {
    pub fn replace(&mut self, range: Range<usize>, replacement: String) {
        self.0.push((range, replacement));
    }

    pub fn apply(self, text: &str) -> String {
        let mut edited = String::with_capacity(text.len());
        let mut copied = 0;
        for (range, replacement) in self.0 {
            edited.push_str(&text[copied..range.start]);
            edited.push_str(&replacement);
            copied = range.end;
        }
        edited + &text[copied..]
    }
}
