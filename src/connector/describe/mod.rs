//! The documents that describe services: WSDL, XSD, WSIL and OpenAPI.

mod openapi;
mod wsdl;

use std::collections::BTreeSet;

use bytes::Bytes;
use http::{Method, Response, StatusCode};
use percent_encoding::percent_decode_str;

use super::reply::{XML, explained, response};
use super::{Connector, Wire};
use crate::body::schema::SchemaDocument;
use crate::body::xml::escape;
use crate::catalog::Catalog;
use crate::model::did_you_mean;

pub(super) fn is_document(name: &str) -> bool {
    name.rsplit_once('.').is_some_and(|(_, ending)| {
        ["wsdl", "xsd", "wsil"]
            .iter()
            .any(|known| ending.eq_ignore_ascii_case(known))
    })
}

/// The document that a GET asks for, if it asks for one. `base` gives the client's address for `/PSIGW`.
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
    if connector == Connector::Rest {
        let document = (file == "openapi.json" && !folder.contains('.'))
            .then(|| openapi::document(catalog, &base()))?;
        return Some(response(
            StatusCode::OK,
            "application/json",
            document.to_string(),
        ));
    }
    let file = percent_decode_str(file).decode_utf8_lossy();
    let parameter = |wanted: &str| {
        form_urlencoded::parse(wire.query.as_bytes())
            .find(|(name, _)| name.eq_ignore_ascii_case(wanted))
            .map(|(_, value)| value)
    };
    let with_ending = |key: &str| {
        let name = parameter(key).unwrap_or_default();
        if is_document(&name) {
            name.into_owned()
        } else {
            format!("{name}.{key}")
        }
    };
    let name = match parameter("Operation")
        .map(|operation| operation.to_ascii_lowercase())
        .as_deref()
    {
        _ if !matches!(connector, Connector::Soap | Connector::Http) => return None,
        Some("getwsdl") => with_ending("wsdl"),
        Some("getschema") => with_ending("xsd"),
        Some("getwsil") => "inspection.wsil".into(),
        _ if is_document(&file) => file.into_owned(),
        _ if connector == Connector::Soap => "inspection.wsil".into(),
        _ => return None,
    };
    let address = format!(
        "{}/{}/{}",
        base(),
        Connector::Soap.name(),
        catalog.local_node()
    );
    Some(match find(catalog, &name, &address) {
        Some(document) => response(StatusCode::OK, XML, document),
        None => {
            let services: Vec<_> = service_names(catalog)
                .iter()
                .take(2000)
                .map(|service| format!("{service}.1.wsdl"))
                .collect();
            let near = did_you_mean(
                &name,
                services
                    .iter()
                    .map(String::as_str)
                    .chain(schemas(catalog).map(|schema| schema.name.as_str())),
            );
            let fix = near.unwrap_or_else(|| "inspection.wsil lists the services.".into());
            explained(
                StatusCode::NOT_FOUND,
                &format!(
                    "There is no document {}. {fix}",
                    crate::model::clip(&name, 100)
                ),
            )
        }
    })
}

fn find(catalog: &Catalog, name: &str, address: &str) -> Option<String> {
    let (stem, ending) = name.rsplit_once('.')?;
    match ending.to_ascii_lowercase().as_str() {
        "wsil" => Some(inspection(catalog, address)),
        "xsd" => {
            let of_operation = || {
                let request = catalog.messages_named(stem)?.request.as_ref()?;
                request
                    .set
                    .documents
                    .iter()
                    .find(|document| document.namespace == request.namespace)
            };
            let document = schemas(catalog)
                .find(|schema| schema.name.eq_ignore_ascii_case(name))
                .or_else(of_operation)?;
            Some(document.text.clone())
        }
        _ => {
            let services = &catalog.definitions().services;
            let service = stem
                .rsplit_once('.')
                .filter(|(_, number)| number.parse::<u32>().is_ok())
                .map_or(stem, |(service, _)| service);
            let by_file = services
                .values()
                .flat_map(|service| &service.wsdls)
                .find(|(file, _)| file == name);
            match by_file.or_else(|| services.get(service)?.wsdls.first()) {
                Some((_, text)) => wsdl::with_address(text, address),
                None => wsdl::generate(catalog, service, address),
            }
        }
    }
}

fn schemas(catalog: &Catalog) -> impl Iterator<Item = &SchemaDocument> {
    let definitions = catalog.definitions();
    let messages = definitions
        .operations
        .values()
        .flat_map(|operation| operation.versions.values());
    let of_operations = messages
        .flat_map(|messages| messages.request.iter().chain(&messages.response))
        .map(|schema| &schema.set);
    definitions
        .services
        .values()
        .map(|service| &service.schemas)
        .chain(of_operations)
        .flat_map(|set| &set.documents)
}

fn service_names(catalog: &Catalog) -> BTreeSet<&str> {
    let generated =
        wsdl::soap_transactions(catalog).map(|row| catalog.service_name(&row.operation));
    generated
        .chain(catalog.definitions().services.keys().map(String::as_str))
        .collect()
}

fn inspection(catalog: &Catalog, address: &str) -> String {
    let service = |name: &&str| {
        format!(
            "<service><name>{name}</name><description referencedNamespace=\"http://schemas.xmlsoap.org/wsdl/\" location=\"{}/{name}.1.wsdl\"/></service>",
            escape(address),
            name = escape(name)
        )
    };
    let services: String = service_names(catalog).iter().map(service).collect();
    format!(
        "<?xml version=\"1.0\"?><inspection xmlns=\"http://schemas.xmlsoap.org/ws/2001/10/inspection/\">{services}</inspection>"
    )
}
