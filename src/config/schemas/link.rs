//! Rewrites the links between schemas into the form that the validator follows.

use std::collections::{HashMap, HashSet};

use roxmltree::Node;

use super::parse;
use crate::body::Edits;
use crate::body::schema::{SchemaDocument, XSD};

/// Whether `node` brings in another schema.
pub(super) fn is_schema_link(node: Node) -> bool {
    ["import", "include", "redefine"]
        .into_iter()
        .any(|name| node.has_tag_name((XSD, name)))
}

/// Removes the schemas of the `incomplete` namespaces, and of those that build on them. What is
/// left can be enforced in full.
pub(super) fn remove_incomplete(
    schemas: &mut Vec<SchemaDocument>,
    mut incomplete: Vec<String>,
) -> Result<(), String> {
    if incomplete.is_empty() {
        return Ok(());
    }

    let mut users: HashMap<String, Vec<String>> = HashMap::new();
    for schema in schemas.iter() {
        for used in namespaces_used(&schema.text)? {
            let of_namespace = users.entry(used).or_default();
            of_namespace.push(schema.namespace.clone());
        }
    }

    let mut removed = HashSet::new();
    while let Some(namespace) = incomplete.pop() {
        incomplete.extend(users.remove(&namespace).unwrap_or_default());
        removed.insert(namespace);
    }
    schemas.retain(|schema| !removed.contains(&schema.namespace));
    Ok(())
}

/// The namespaces of the types, elements, attributes and groups that a schema refers to.
fn namespaces_used(text: &str) -> Result<HashSet<String>, String> {
    const REFERENCES: [&str; 6] = [
        "type",
        "ref",
        "base",
        "itemType",
        "memberTypes",
        "substitutionGroup",
    ];

    let mut used = HashSet::new();
    for node in parse(text)?.descendants() {
        let values = REFERENCES.iter().filter_map(|key| node.attribute(*key));
        for name in values.flat_map(str::split_whitespace) {
            let namespace = match name.split_once(':') {
                Some(("xml", _)) => Some(roxmltree::NS_XML_URI),
                Some((prefix, _)) => node.lookup_namespace_uri(Some(prefix)),
                None => node.lookup_namespace_uri(None),
            };
            used.insert(namespace.unwrap_or_default().to_owned());
        }
    }
    Ok(used)
}

/// Has each import name a schema of the set, or no file at all.
///
/// Schemas inside one WSDL import each other by namespace alone, which the validator does not
/// follow. And it must not go looking for a file that is missing or was removed.
pub(super) fn link_imports(schemas: &mut [SchemaDocument]) -> Result<(), String> {
    let names: HashSet<_> = schemas.iter().map(|schema| schema.name.clone()).collect();
    let names_by_namespace: HashMap<_, _> = schemas
        .iter()
        .map(|schema| (schema.namespace.clone(), schema.name.clone()))
        .collect();

    for schema in schemas {
        let tree = parse(&schema.text)?;
        let imports = tree
            .descendants()
            .filter(|node| node.has_tag_name((XSD, "import")));

        let mut edits = Edits::new(&schema.text);
        for import in imports {
            let namespace = import.attribute_node("namespace");
            let range = match (import.attribute_node("schemaLocation"), namespace) {
                (Some(location), _) if names.contains(location.value()) => continue,
                (Some(location), _) => location.range(),
                (None, Some(namespace)) => namespace.range().end..namespace.range().end,
                (None, None) => continue,
            };
            let name = namespace.and_then(|namespace| names_by_namespace.get(namespace.value()));
            let location = name.map(|name| format!(" schemaLocation=\"{name}\""));
            edits.replace(range, Some(location.unwrap_or_default()));
        }
        schema.text = edits.finish();
    }
    Ok(())
}
