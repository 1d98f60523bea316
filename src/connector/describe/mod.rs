//! The documents that describe services: WSDL, XSD, WSIL and OpenAPI.

mod openapi;
mod wsdl;

use std::collections::BTreeSet;
use std::fmt::Write;

use bytes::Bytes;
use http::{Method, Response, StatusCode};

use super::reply::{XML, explained, response};
use super::{Connector, Wire};
use crate::body::schema::SchemaDocument;
use crate::body::xml::escape;
use crate::catalog::Catalog;
use crate::model::{Routing, clip, did_you_mean, form_pairs, percent_decoded};

/// The list of services.
const INSPECTION: &str = "inspection.wsil";
/// Bounds the search for a name that is near a wrong one.
const MAX_SERVICES_COMPARED: usize = 2000;

/// What a document is, by the ending of its name.
#[derive(Clone, Copy)]
enum Kind {
    Wsdl,
    Xsd,
    Wsil,
}

/// The document that a GET asks for, if it asks for one. `base` gives the client's address for
/// `/PSIGW`.
pub fn serve(
    catalog: &Catalog,
    connector: Connector,
    wire: &Wire,
    base: impl FnOnce() -> String,
) -> Option<Response<Bytes>> {
    if wire.method != Method::GET && wire.method != Method::HEAD {
        return None;
    }

    let (folder, file) = wire.tail.rsplit_once('/').unwrap_or(("", wire.tail));
    let name = match connector {
        // With a dot, the folder is an operation, and the file is part of its path.
        Connector::Rest if file == "openapi.json" && !folder.contains('.') => {
            let document = openapi::document(catalog, &base()).to_string();
            return Some(response(StatusCode::OK, "application/json", document));
        }
        Connector::Http => requested_name(file, wire.query)?,
        Connector::Soap => requested_name(file, wire.query).unwrap_or(INSPECTION.into()),
        _ => return None,
    };

    let node = catalog.local_node();
    let address = format!("{}/{}/{node}", base(), Connector::Soap.name());
    Some(match find(catalog, &name, &address) {
        Some(document) => response(StatusCode::OK, XML, document),
        None => not_found(catalog, &name),
    })
}

pub(super) fn is_document(name: &str) -> bool {
    stem_and_kind(name).is_some()
}

fn stem_and_kind(name: &str) -> Option<(&str, Kind)> {
    let (stem, ending) = name.rsplit_once('.')?;
    let endings = [
        ("wsdl", Kind::Wsdl),
        ("xsd", Kind::Xsd),
        ("wsil", Kind::Wsil),
    ];

    let mut endings = endings.into_iter();
    let (_, kind) = endings.find(|(known, _)| ending.eq_ignore_ascii_case(known))?;
    Some((stem, kind))
}

/// The name in the query, or else the path's last part.
fn requested_name(file: &str, query: &str) -> Option<String> {
    let parameter = |wanted: &str| {
        let mut parameters = form_pairs(query.as_bytes());
        let found = parameters.find(|(name, _)| name.eq_ignore_ascii_case(wanted));
        found.unwrap_or_default().1
    };
    let with_ending = |key: &str| match parameter(key) {
        name if is_document(&name) => name,
        name => format!("{name}.{key}"),
    };

    match parameter("Operation").to_ascii_lowercase().as_str() {
        "getwsdl" => Some(with_ending("wsdl")),
        "getschema" => Some(with_ending("xsd")),
        "getwsil" => Some(INSPECTION.into()),
        _ => {
            let file = percent_decoded(file);
            is_document(&file).then_some(file)
        }
    }
}

fn find(catalog: &Catalog, name: &str, address: &str) -> Option<String> {
    match stem_and_kind(name)? {
        (_, Kind::Wsil) => Some(inspection(catalog, address)),
        (stem, Kind::Wsdl) => find_wsdl(catalog, name, stem, address),
        (stem, Kind::Xsd) => {
            let by_file = schemas(catalog).find(|schema| schema.name.eq_ignore_ascii_case(name));
            let document = by_file.or_else(|| request_schema(catalog, stem))?;
            Some(document.text.clone())
        }
    }
}

/// An imported WSDL by its file's name or its service's, or else a generated one.
fn find_wsdl(catalog: &Catalog, name: &str, stem: &str, address: &str) -> Option<String> {
    let service = match stem.rsplit_once('.') {
        Some((service, number)) if number.parse::<u32>().is_ok() => service,
        _ => stem,
    };

    let services = &catalog.definitions().services;
    let mut imported = services.values().flat_map(|service| &service.wsdls);
    let by_file = imported.find(|(file, _)| file == name);
    match by_file.or_else(|| services.get(service)?.wsdls.first()) {
        Some((_, text)) => wsdl::with_address(text, address),
        None => wsdl::generate(catalog, service, address),
    }
}

fn request_schema<'a>(catalog: &'a Catalog, operation: &str) -> Option<&'a SchemaDocument> {
    catalog
        .messages_named(operation)?
        .request
        .as_ref()?
        .document()
}

fn not_found(catalog: &Catalog, name: &str) -> Response<Bytes> {
    let services = service_names(catalog).into_iter();
    let wsdls: Vec<_> = services
        .take(MAX_SERVICES_COMPARED)
        .map(|service| format!("{service}.1.wsdl"))
        .collect();
    let xsds = schemas(catalog).map(|schema| schema.name.as_str());

    let near = did_you_mean(name, wsdls.iter().map(String::as_str).chain(xsds));
    let fix = near.unwrap_or_else(|| format!("{INSPECTION} lists the services."));
    let explanation = format!("There is no document {}. {fix}", clip(name, 100));
    explained(StatusCode::NOT_FOUND, &explanation)
}

/// Those of the imported services, and then those of the operations.
fn schemas(catalog: &Catalog) -> impl Iterator<Item = &SchemaDocument> {
    let definitions = catalog.definitions();
    let of_services = definitions.services.values().map(|each| &each.schemas);
    let of_operations = definitions
        .operations
        .values()
        .flat_map(|operation| operation.versions.values())
        .flat_map(|messages| messages.request.iter().chain(&messages.response))
        .map(|schema| &schema.set);

    of_services
        .chain(of_operations)
        .flat_map(|set| &set.documents)
}

fn service_names(catalog: &Catalog) -> BTreeSet<&str> {
    let imported = catalog.definitions().services.keys().map(String::as_str);
    wsdl::soap_routings(catalog)
        .map(|routing| catalog.service_name(&routing.operation))
        .chain(imported)
        .collect()
}

fn inspection(catalog: &Catalog, address: &str) -> String {
    let address = escape(address);
    let mut services = String::new();
    for name in service_names(catalog).into_iter().map(escape) {
        let _ = write!(
            services,
            "<service><name>{name}</name>\
             <description referencedNamespace=\"http://schemas.xmlsoap.org/wsdl/\" \
             location=\"{address}/{name}.1.wsdl\"/></service>"
        );
    }

    format!(
        "<?xml version=\"1.0\"?>\
         <inspection xmlns=\"http://schemas.xmlsoap.org/ws/2001/10/inspection/\">\
         {services}</inspection>"
    )
}

fn active_inbound_routings(catalog: &Catalog) -> impl Iterator<Item = &Routing> {
    let all = catalog.definitions().transactions.iter().map(AsRef::as_ref);
    all.filter(|routing: &&Routing| routing.kind.is_inbound() && routing.active)
}

/// The name that clients call a routing by: its external name if it has one, with the version.
fn published_name(routing: &Routing) -> String {
    let name = routing.external_name.as_ref().unwrap_or(&routing.operation);
    let has_version = name
        .rsplit_once('.')
        .is_some_and(|(_, ending)| ending.eq_ignore_ascii_case(&routing.version));

    if has_version && routing.external_name.is_some() {
        return name.clone();
    }
    format!("{name}.{}", routing.version)
}
