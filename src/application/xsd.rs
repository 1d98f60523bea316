//! Writes the schemas that describe a service's messages to its clients.

use std::sync::Arc;

use crate::body::schema::{SchemaDocument, SchemaSet, XSD};

/// Where PeopleSoft's messages have their namespaces.
const SCHEMAS: &str = "http://xmlns.oracle.com/Enterprise/Tools/schemas/";

/// How often an element may stand.
#[derive(Clone, Copy)]
pub(super) enum Occurs {
    Once,
    Optional,
    Repeated,
}

/// Whether the elements inside the root are in its namespace.
#[derive(Clone, Copy)]
pub(super) enum Form {
    Qualified,
    Unqualified,
}

impl Occurs {
    fn attributes(self) -> &'static str {
        match self {
            Self::Once => "",
            Self::Optional => " minOccurs=\"0\"",
            Self::Repeated => " minOccurs=\"0\" maxOccurs=\"unbounded\"",
        }
    }
}

/// Of a message such as `M123456.V1`.
pub(super) fn namespace(message: &str) -> String {
    [SCHEMAS, message].concat()
}

/// An element that holds a value of one of XML Schema's own types.
pub(super) fn value(name: &str, kind: &str, occurs: Occurs) -> String {
    let occurs = occurs.attributes();
    format!("<xsd:element name=\"{name}\" type=\"xsd:{kind}\"{occurs}/>")
}

/// Optional elements that hold text.
pub(super) fn optional_texts(names: &[&str]) -> String {
    let elements = names.iter();
    elements
        .map(|name| value(name, "string", Occurs::Optional))
        .collect()
}

/// An element that holds others.
pub(super) fn group(name: &str, occurs: Occurs, elements: &str) -> String {
    group_with_attribute(name, occurs, elements, None)
}

pub(super) fn group_with_attribute(
    name: &str,
    occurs: Occurs,
    elements: &str,
    attribute: Option<&str>,
) -> String {
    let attribute =
        attribute.map(|name| format!("<xsd:attribute name=\"{name}\" type=\"xsd:string\"/>"));
    format!(
        "<xsd:element name=\"{name}\"{}><xsd:complexType><xsd:sequence>{elements}</xsd:sequence>\
         {}</xsd:complexType></xsd:element>",
        occurs.attributes(),
        attribute.unwrap_or_default()
    )
}

pub(super) fn document(message: &str, form: Form, root: &str, elements: &str) -> SchemaDocument {
    let namespace = namespace(message);
    let form = match form {
        Form::Qualified => "qualified",
        Form::Unqualified => "unqualified",
    };

    SchemaDocument {
        name: format!("{message}.xsd"),
        text: format!(
            "<?xml version=\"1.0\"?><xsd:schema xmlns:xsd=\"{XSD}\" \
             targetNamespace=\"{namespace}\" elementFormDefault=\"{form}\">{}</xsd:schema>",
            group(root, Occurs::Once, elements)
        ),
        namespace,
    }
}

pub(super) fn compile(documents: Vec<SchemaDocument>) -> Result<Arc<SchemaSet>, String> {
    SchemaSet::compile(documents).map(Arc::new)
}
