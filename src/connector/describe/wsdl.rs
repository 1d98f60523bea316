use std::fmt::Write;
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};

use crate::body::schema::{Schema, XSD};
use crate::body::xml::escape;
use crate::catalog::Catalog;
use crate::model::{Mode, Routing};

/// An imported WSDL, pointing at this gateway.
pub(super) fn with_address(text: &str, address: &str) -> Option<String> {
    let tree = roxmltree::Document::parse(text).ok()?;
    let locations = tree
        .descendants()
        .filter(|node| node.has_tag_name("address"))
        .filter_map(|node| node.attribute_node("location"));
    let mut served = text.to_owned();
    locations
        .rev()
        .for_each(|location| served.replace_range(location.range_value(), &escape(address)));
    Some(served)
}

pub(super) fn soap_transactions(catalog: &Catalog) -> impl Iterator<Item = &Arc<Routing>> {
    let is_rest = |row: &Routing| {
        catalog
            .operation(&row.operation)
            .is_some_and(|operation| operation.rest.is_some())
    };
    catalog
        .definitions()
        .transactions
        .iter()
        .filter(move |row| row.kind.is_inbound() && row.active && !is_rest(row))
}

/// A document/literal WSDL for a service that has none of its own.
pub(super) fn generate(catalog: &Catalog, service: &str, address: &str) -> Option<String> {
    let rows =
        soap_transactions(catalog).filter(|row| catalog.service_name(&row.operation) == service);
    let mut rows: Vec<_> = rows
        .map(|row| (row.versioned_name(), row))
        .collect::<IndexMap<_, _>>()
        .into_values()
        .collect();
    rows.first()?;
    rows.sort_by_key(|row| catalog.default_version(&row.operation) != Some(&row.version));
    let service = element_name(service);
    let mut parts = Parts {
        namespace: format!("http://xmlns.oracle.com/Enterprise/Tools/services/{service}.1"),
        ..Parts::default()
    };
    rows.into_iter()
        .for_each(|row| parts.operation(catalog, row));
    let Parts {
        namespace,
        imports,
        open_elements,
        messages,
        port,
        binding,
        ..
    } = parts;
    let imports: String = imports.into_iter().collect();
    let open_elements: String = open_elements.into_iter().collect();
    Some(format!(
        "<?xml version=\"1.0\"?><wsdl:definitions name=\"{service}.1\" targetNamespace=\"{namespace}\" xmlns:tns=\"{namespace}\" \
         xmlns:wsdl=\"http://schemas.xmlsoap.org/wsdl/\" xmlns:soap=\"http://schemas.xmlsoap.org/wsdl/soap/\" xmlns:xsd=\"{XSD}\"{}>\
         <wsdl:types><xsd:schema targetNamespace=\"{namespace}\">{imports}{open_elements}</xsd:schema></wsdl:types>{messages}\
         <wsdl:portType name=\"{service}_PortType\">{port}</wsdl:portType>\
         <wsdl:binding name=\"{service}_Binding\" type=\"tns:{service}_PortType\">\
         <soap:binding style=\"document\" transport=\"http://schemas.xmlsoap.org/soap/http\"/>{binding}</wsdl:binding>\
         <wsdl:service name=\"{service}\"><wsdl:port name=\"{service}_Port\" binding=\"tns:{service}_Binding\">\
         <soap:address location=\"{}\"/></wsdl:port></wsdl:service></wsdl:definitions>",
        parts
            .prefixes
            .iter()
            .enumerate()
            .map(|(index, uri)| format!(" xmlns:m{index}=\"{}\"", escape(uri)))
            .collect::<String>(),
        escape(address),
    ))
}

#[derive(Default)]
struct Parts {
    namespace: String,
    names: IndexSet<String>,
    prefixes: IndexSet<String>,
    imports: IndexSet<String>,
    /// For bodies with no schema: elements that take anything.
    open_elements: IndexSet<String>,
    messages: String,
    port: String,
    binding: String,
}

impl Parts {
    fn operation(&mut self, catalog: &Catalog, row: &Routing) {
        let plain = element_name(&row.operation);
        let name = if self.names.insert(plain.clone()) {
            plain.clone()
        } else {
            element_name(&format!("{plain}_{}", row.version))
        };
        let messages = catalog.messages(&row.operation, &row.version);
        let root = messages
            .and_then(|messages| messages.rowset.as_ref())
            .map_or(&plain, |rowset| &rowset.message);
        let input = (
            "input",
            root.clone(),
            messages.and_then(|messages| messages.request.as_ref()),
        );
        let output = (
            "output",
            format!("{plain}Response"),
            messages.and_then(|messages| messages.response.as_ref()),
        );
        let _ = write!(self.port, "<wsdl:operation name=\"{name}\">");
        let _ = write!(
            self.binding,
            "<wsdl:operation name=\"{name}\"><soap:operation soapAction=\"{}\" style=\"document\"/>",
            escape(&row.versioned_name())
        );
        for (direction, root, schema) in [input]
            .into_iter()
            .chain((row.kind.mode() == Mode::Sync).then_some(output))
        {
            let element = self.element(&root, schema);
            let _ = write!(
                self.messages,
                "<wsdl:message name=\"{name}_{direction}\"><wsdl:part name=\"parameter\" element=\"{element}\"/></wsdl:message>"
            );
            let _ = write!(
                self.port,
                "<wsdl:{direction} message=\"tns:{name}_{direction}\"/>"
            );
            let _ = write!(
                self.binding,
                "<wsdl:{direction}><soap:body use=\"literal\"/></wsdl:{direction}>"
            );
        }
        self.port += "</wsdl:operation>";
        self.binding += "</wsdl:operation>";
    }

    /// Declares or imports a body's root, and returns its qualified name.
    fn element(&mut self, root: &str, schema: Option<&Schema>) -> String {
        let Some(Schema {
            set,
            namespace,
            element,
        }) = schema
        else {
            self.open_elements.insert(format!(
                "<xsd:element name=\"{root}\"><xsd:complexType><xsd:sequence>\
                 <xsd:any minOccurs=\"0\" maxOccurs=\"unbounded\" processContents=\"skip\"/></xsd:sequence></xsd:complexType></xsd:element>"
            ));
            return format!("tns:{root}");
        };
        let attribute = if namespace.is_empty() {
            String::new()
        } else {
            format!(" namespace=\"{}\"", escape(namespace))
        };
        let document = set
            .documents
            .iter()
            .find(|document| document.namespace == *namespace);
        self.imports.extend(document.map(|document| {
            format!(
                "<xsd:import{attribute} schemaLocation=\"{}\"/>",
                document.name
            )
        }));
        if namespace.is_empty() {
            element.clone()
        } else {
            format!(
                "m{}:{element}",
                self.prefixes.insert_full(namespace.clone()).0
            )
        }
    }
}

fn element_name(name: &str) -> String {
    let name = name.replace(|c: char| !c.is_alphanumeric() && !"-.".contains(c), "_");
    if name.starts_with(char::is_alphabetic) {
        name
    } else {
        format!("_{name}")
    }
}
