//! WSDLs: an imported one with this gateway's address, or one made from the catalog.

use std::fmt::Write;

use indexmap::{IndexMap, IndexSet};

use super::{active_inbound_routings, published_name};
use crate::body::Edits;
use crate::body::schema::{Schema, XSD};
use crate::body::xml::{escape, safe_name};
use crate::catalog::Catalog;
use crate::model::{ANY_NODE, Mode, Routing};

/// An imported WSDL, pointing at this gateway.
pub(super) fn with_address(text: &str, address: &str) -> Option<String> {
    let tree = roxmltree::Document::parse(text).ok()?;
    let locations = tree
        .descendants()
        .filter(|node| node.has_tag_name("address"))
        .filter_map(|node| node.attribute_node("location"));

    let mut served = Edits::new(text);
    for location in locations {
        served.replace(location.range_value(), Some(escape(address).into()));
    }
    Some(served.finish())
}

/// A document/literal WSDL for a service that has none of its own.
pub(super) fn generate(catalog: &Catalog, service: &str, address: &str) -> Option<String> {
    let routings = routings_of(catalog, service);
    if routings.is_empty() {
        return None;
    }

    let mut wsdl = Wsdl {
        service: safe_name(service),
        ..Wsdl::default()
    };
    for routing in routings {
        wsdl.add_operation(catalog, routing);
    }
    Some(wsdl.finish(address))
}

pub(super) fn soap_routings(catalog: &Catalog) -> impl Iterator<Item = &Routing> {
    active_inbound_routings(catalog).filter(|routing| {
        let operation = catalog.operation(&routing.operation);
        operation.is_none_or(|operation| operation.rest.is_none())
    })
}

/// One for each version of each operation, default versions first. Where nodes have routings of
/// their own, the one that is open to all is described.
fn routings_of<'a>(catalog: &'a Catalog, service: &str) -> Vec<&'a Routing> {
    let mut by_name: IndexMap<String, &Routing> = IndexMap::new();
    for routing in soap_routings(catalog) {
        if catalog.service_name(&routing.operation) != service {
            continue;
        }
        let chosen = by_name.entry(routing.versioned_name()).or_insert(routing);
        if chosen.node != ANY_NODE || routing.node == ANY_NODE {
            *chosen = routing;
        }
    }

    let mut routings: Vec<_> = by_name.into_values().collect();
    routings.sort_by_key(|each| catalog.default_version(&each.operation) != Some(&each.version));
    routings
}

/// The parts of a WSDL, which grow as operations are added.
#[derive(Default)]
struct Wsdl {
    service: String,
    operation_names: IndexSet<String>,
    /// The namespaces of the messages. The first has the prefix `m0`, and so on.
    namespaces: IndexSet<String>,
    imports: IndexSet<String>,
    /// For bodies with no schema: elements that take anything.
    open_elements: IndexSet<String>,
    messages: String,
    port_type: String,
    binding: String,
}

impl Wsdl {
    fn add_operation(&mut self, catalog: &Catalog, routing: &Routing) {
        let plain_name = safe_name(&routing.operation);
        let name = if self.operation_names.insert(plain_name.clone()) {
            plain_name.clone()
        } else {
            safe_name(&format!("{plain_name}_{}", routing.version))
        };

        let _ = write!(self.port_type, "<wsdl:operation name=\"{name}\">");
        let _ = write!(
            self.binding,
            "<wsdl:operation name=\"{name}\">\
             <soap:operation soapAction=\"{}\" style=\"document\"/>",
            escape(&published_name(routing))
        );

        let messages = catalog.messages(&routing.operation, &routing.version);
        let rowset = messages.and_then(|messages| messages.rowset.as_ref());
        let root = rowset.map_or(&plain_name, |rowset| &rowset.message);
        let request = messages.and_then(|messages| messages.request.as_ref());
        self.add_message(&name, "input", root, request);

        if routing.kind.mode() == Mode::Sync {
            let response = messages.and_then(|messages| messages.response.as_ref());
            self.add_message(&name, "output", &format!("{plain_name}Response"), response);
        }

        self.port_type += "</wsdl:operation>";
        self.binding += "</wsdl:operation>";
    }

    /// `root` names the body's element if it has no schema.
    fn add_message(&mut self, operation: &str, way: &str, root: &str, schema: Option<&Schema>) {
        let element = match schema {
            Some(schema) => self.import(schema),
            None => self.declare_open(root),
        };

        let name = format!("{operation}_{way}");
        let _ = write!(
            self.messages,
            "<wsdl:message name=\"{name}\">\
             <wsdl:part name=\"parameter\" element=\"{element}\"/></wsdl:message>"
        );
        let _ = write!(self.port_type, "<wsdl:{way} message=\"tns:{name}\"/>");
        let _ = write!(
            self.binding,
            "<wsdl:{way}><soap:body use=\"literal\"/></wsdl:{way}>"
        );
    }

    /// Returns the element's qualified name.
    fn declare_open(&mut self, root: &str) -> String {
        self.open_elements.insert(format!(
            "<xsd:element name=\"{root}\"><xsd:complexType><xsd:sequence>\
             <xsd:any minOccurs=\"0\" maxOccurs=\"unbounded\" processContents=\"skip\"/>\
             </xsd:sequence></xsd:complexType></xsd:element>"
        ));
        format!("tns:{root}")
    }

    /// Returns the qualified name of the schema's element.
    fn import(&mut self, schema: &Schema) -> String {
        if let Some(document) = schema.document() {
            let namespace = match &*escape(&schema.namespace) {
                "" => String::new(),
                namespace => format!(" namespace=\"{namespace}\""),
            };
            let file = &document.name;
            let import = format!("<xsd:import{namespace} schemaLocation=\"{file}\"/>");
            self.imports.insert(import);
        }

        if schema.namespace.is_empty() {
            return schema.element.clone();
        }
        let (index, _) = self.namespaces.insert_full(schema.namespace.clone());
        format!("m{index}:{}", schema.element)
    }

    fn finish(self, address: &str) -> String {
        let mut prefixes = String::new();
        for (index, namespace) in self.namespaces.iter().enumerate() {
            let _ = write!(prefixes, " xmlns:m{index}=\"{}\"", escape(namespace));
        }

        let service = self.service;
        let namespace = format!("http://xmlns.oracle.com/Enterprise/Tools/services/{service}.1");
        let types: String = self.imports.into_iter().chain(self.open_elements).collect();
        format!(
            "<?xml version=\"1.0\"?><wsdl:definitions name=\"{service}.1\" \
             targetNamespace=\"{namespace}\" xmlns:tns=\"{namespace}\" \
             xmlns:wsdl=\"http://schemas.xmlsoap.org/wsdl/\" \
             xmlns:soap=\"http://schemas.xmlsoap.org/wsdl/soap/\" xmlns:xsd=\"{XSD}\"{prefixes}>\
             <wsdl:types><xsd:schema targetNamespace=\"{namespace}\">{types}</xsd:schema>\
             </wsdl:types>{messages}\
             <wsdl:portType name=\"{service}_PortType\">{port_type}</wsdl:portType>\
             <wsdl:binding name=\"{service}_Binding\" type=\"tns:{service}_PortType\">\
             <soap:binding style=\"document\" transport=\"http://schemas.xmlsoap.org/soap/http\"/>\
             {binding}</wsdl:binding><wsdl:service name=\"{service}\">\
             <wsdl:port name=\"{service}_Port\" binding=\"tns:{service}_Binding\">\
             <soap:address location=\"{address}\"/></wsdl:port></wsdl:service></wsdl:definitions>",
            messages = self.messages,
            port_type = self.port_type,
            binding = self.binding,
            address = escape(address),
        )
    }
}
