//! The schemas of a component's messages: an imported WSDL's, or else made from its records.

use std::sync::Arc;

use sha2::{Digest, Sha256};

use super::Method;
use crate::application::xsd::{self, Form, Occurs};
use crate::body::rowset::FieldType;
use crate::body::schema::{Schema, SchemaSet};
use crate::catalog::Definitions;
use crate::records::Record;

const MESSAGE_FIELDS: [&str; 5] = [
    "type",
    "messagesetnumber",
    "messagenumber",
    "messagetext",
    "explaintext",
];

/// Whether a row is sent to be saved, or is shown.
#[derive(Clone, Copy, PartialEq)]
enum Usage {
    Saved,
    Shown,
}

/// The schema that the config has for a root element.
pub(super) fn imported(definitions: &Definitions, root: &str) -> Option<Schema> {
    let of_operations = (definitions.operations.values())
        .flat_map(|operation| operation.versions.values())
        .flat_map(|messages| messages.request.iter().chain(&messages.response))
        .find(|schema| schema.element == root);

    of_operations.cloned().or_else(|| {
        let mut services = definitions.services.values();
        services.find_map(|service| service.schemas.element(Some(root)).ok())
    })
}

pub(super) fn generate(
    component: &str,
    record: &Record,
    find: &[usize],
) -> Result<Arc<SchemaSet>, String> {
    let keys = properties(record, &record.keys, Occurs::Once);
    let find_keys = properties(record, find, Occurs::Optional);
    let saved = |detail: &str| {
        let messages = xsd::optional_texts(&MESSAGE_FIELDS);
        let detail = detail.to_owned() + &xsd::group("messages", Occurs::Repeated, &messages);
        xsd::value("notification", "int", Occurs::Once)
            + &xsd::group("detail", Occurs::Optional, &detail)
    };

    let mut documents = Vec::new();
    for method in Method::ALL {
        let (request, reply) = match method {
            Method::Get => (keys.clone(), row(record, Usage::Shown)),
            Method::Find => {
                let matches = xsd::group(component, Occurs::Repeated, &find_keys);
                (find_keys.clone(), matches)
            }
            Method::Create => {
                let created = xsd::group(component, Occurs::Optional, &keys);
                (row(record, Usage::Saved), saved(&created))
            }
            Method::Update | Method::UpdateData => (row(record, Usage::Saved), saved("")),
        };

        for (root, elements) in [
            (method.request_root(component), request),
            (method.reply_root(component), reply),
        ] {
            let message = message_name(&root);
            documents.push(xsd::document(&message, Form::Qualified, &root, &elements));
        }
    }
    xsd::compile(documents)
}

/// PeopleSoft draws the digits at random. These stay the same, so a generated client keeps working.
fn message_name(root: &str) -> String {
    let digest = Sha256::digest(root);
    let number = u32::from_be_bytes([digest[0], digest[1], digest[2], digest[3]]);
    format!("M{number}.V1")
}

/// Its properties, without the keys that its parent has, and then its collections.
fn row(record: &Record, usage: Usage) -> String {
    let (inherited, own_keys) = record.keys.split_at(record.inherited_keys());

    let mut elements = String::new();
    for index in 0..record.fields.len() {
        if own_keys.contains(&index) && usage == Usage::Saved {
            // Any key may be given as NEXT.
            elements += &xsd::value(record.plain_name(index), "string", Occurs::Once);
        } else if !inherited.contains(&index) {
            elements += &properties(record, &[index], Occurs::Optional);
        }
    }

    let action = (usage == Usage::Saved).then_some("CINodeAction");
    for child in &record.children {
        let content = row(child, usage);
        elements += &xsd::group_with_attribute(&child.name, Occurs::Repeated, &content, action);
    }
    elements
}

/// A date is a string, since an empty element is no `xsd:date`.
fn properties(record: &Record, fields: &[usize], occurs: Occurs) -> String {
    let element = |index: &usize| {
        let kind = match record.fields[*index].kind {
            FieldType::Number => "decimal",
            _ => "string",
        };
        xsd::value(record.plain_name(*index), kind, occurs)
    };
    fields.iter().map(element).collect()
}
