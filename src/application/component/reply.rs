//! A component's reply.

use std::fmt::Write;

use super::shape::{Member, Shape};
use crate::body::schema::Schema;
use crate::body::xml::escape;
use crate::records::RowTree;

/// Writes every element with the request's prefix, which some clients look for as text.
pub(super) struct ReplyWriter<'a> {
    root: &'a str,
    /// With its colon, or else empty.
    prefix: String,
    text: String,
}

impl<'a> ReplyWriter<'a> {
    pub fn new(request_prefix: Option<&str>, schema: &'a Schema) -> Self {
        let (prefix, declaration) = match request_prefix {
            Some(prefix) if !schema.namespace.is_empty() => {
                (format!("{prefix}:"), format!("xmlns:{prefix}"))
            }
            _ => (String::new(), "xmlns".into()),
        };

        let (root, namespace) = (&schema.element, escape(&schema.namespace));
        Self {
            text: format!("<{prefix}{root} {declaration}=\"{namespace}\">"),
            root,
            prefix,
        }
    }

    /// A row's properties and collections, with no element around them.
    pub fn properties(&mut self, shape: Option<&Shape>, row: &RowTree) {
        for member in shape.iter().flat_map(|shape| &shape.members) {
            match member {
                Member::Property {
                    element,
                    index,
                    field,
                } => self.value(element, &field.show(&row.values[*index])),
                Member::Collection { index, rows } => {
                    self.rows(Some(rows), row.collections[*index].values());
                }
                Member::Empty { element } => self.value(element, ""),
            }
        }
    }

    pub fn rows<'r>(&mut self, shape: Option<&Shape>, rows: impl IntoIterator<Item = &'r RowTree>) {
        let Some(Shape { element, .. }) = shape else {
            return;
        };
        for row in rows {
            self.open(element);
            self.properties(shape, row);
            self.close(element);
        }
    }

    pub fn saved(&mut self) {
        self.value("notification", "1");
    }

    pub fn created(&mut self, shape: Option<&Shape>, row: &RowTree) {
        self.saved();
        if shape.is_some() {
            self.open("detail");
            self.rows(shape, [row]);
            self.close("detail");
        }
    }

    pub fn finish(mut self) -> String {
        self.close(self.root);
        self.text
    }

    fn value(&mut self, element: &str, value: &str) {
        if value.is_empty() {
            let _ = write!(self.text, "<{}{element}/>", self.prefix);
            return;
        }

        self.open(element);
        self.text += &escape(value);
        self.close(element);
    }

    fn open(&mut self, element: &str) {
        let _ = write!(self.text, "<{}{element}>", self.prefix);
    }

    fn close(&mut self, element: &str) {
        let _ = write!(self.text, "</{}{element}>", self.prefix);
    }
}
