//! A component's errors, with PeopleSoft's numbers and words.

use std::fmt::Write;

use super::Component;
use super::edit::Edit;
use super::shape::Shape;
use crate::application::failure;
use crate::body::xml::{cdata, escape};
use crate::model::{CatalogueEntry, ErrorForm, Reason, Refusal};
use crate::records::Record;

const NO_ROW: CatalogueEntry = CatalogueEntry {
    set: 91,
    number: 50,
    text: "No rows exist for the specified keys.  {%1}",
};
const ROW_EXISTS: CatalogueEntry = CatalogueEntry {
    set: 91,
    number: 49,
    text: "Row already exists with the specified keys.  {%1}",
};
const ABSENT_KEY: CatalogueEntry = CatalogueEntry {
    set: 158,
    number: 16017,
    text: "The key %1 was not found in the request.",
};

pub(super) fn no_row(component: &str, record: &Record, key: &[String]) -> Refusal {
    let (name, key) = (&record.name, record.describe(key));
    let explanation = format!("In this space, {name} has no row with {key}.");
    numbered(&NO_ROW, component, explanation)
}

/// For a component whose record is a child.
pub(super) fn no_parent(component: &str, record: &Record, key: &[String]) -> Refusal {
    let (name, key) = (
        &record.name,
        record.describe(&key[..record.inherited_keys()]),
    );
    let explanation = format!("In this space, the parent of {name} has no row with {key}.");
    numbered(&NO_ROW, component, explanation)
}

pub(super) fn row_exists(component: &str, record: &Record, key: &[String]) -> Refusal {
    let (name, key) = (&record.name, record.describe(key));
    let explanation = format!("In this space, {name} already has a row with {key}.");
    numbered(&ROW_EXISTS, component, explanation)
}

pub(super) fn absent_key(field: &str) -> Refusal {
    let explanation = format!("The request has no element for the key {field}. Add one.");
    numbered(&ABSENT_KEY, field, explanation)
}

fn numbered(entry: &'static CatalogueEntry, parameter: &str, explanation: String) -> Refusal {
    Refusal {
        entry,
        ..failure(explanation).with_parameters([parameter])
    }
}

impl Component {
    /// A component's IBResponse has a MessageSetID, and the keys that were sent.
    pub(super) fn with_fault_detail(
        &self,
        refusal: Refusal,
        shape: &Shape,
        edit: &Edit,
    ) -> Refusal {
        if refusal.reason != Reason::HandlerError {
            return refusal;
        }

        let mut keys = String::new();
        for index in &self.record.keys {
            let field = &self.record.fields[*index];
            let name = shape.element_of(*index).unwrap_or(&field.name);
            let value = escape(edit.texts[*index].as_deref().unwrap_or_default());
            let _ = write!(keys, "<{name}>{value}</{name}>");
        }

        let CatalogueEntry { set, number, .. } = refusal.entry;
        let content = format!(
            "<DefaultTitle>Integration Broker Response</DefaultTitle><StatusCode>{}</StatusCode>\
             <MessageSetID>{set}</MessageSetID><MessageID>{number}</MessageID>\
             <DefaultMessage>{}</DefaultMessage>\
             <MessageParameters><keyinformation>{keys}</keyinformation></MessageParameters>",
            refusal.status_code(),
            cdata(&format!("{} ({set},{number})", refusal.text()))
        );
        let detail = match &self.fault_wrapper {
            None => format!("<IBResponse type=\"error\" xmlns=\"\">{content}</IBResponse>"),
            Some(namespace) => format!(
                "<CIFault xmlns=\"{}\"><IBResponse type=\"error\">{content}</IBResponse></CIFault>",
                escape(namespace)
            ),
        };
        refusal.with_form(ErrorForm::FaultDetail(detail))
    }
}
