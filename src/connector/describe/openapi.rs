//! The REST operations, as OpenAPI 3.0.

use http::Method;
use indexmap::{IndexMap, IndexSet};
use serde_json::{Value, json};

use super::{active_inbound_routings, published_name};
use crate::catalog::{Catalog, Operation, Rest, UriTemplate};
use crate::connector::Connector;

pub(super) fn document(catalog: &Catalog, base: &str) -> Value {
    let mut paths = json!({});
    let mut paths_by_id: IndexMap<String, IndexSet<String>> = IndexMap::new();

    for routing in active_inbound_routings(catalog) {
        let Some(operation) = catalog.operation(&routing.operation) else {
            continue;
        };
        let Some(rest) = &operation.rest else {
            continue;
        };

        let method = rest.method.as_str().to_lowercase();
        for (path, group) in by_path(&rest.templates) {
            let path = format!("/{}/{path}", published_name(routing));
            let mut id = format!("{}_{}_{}", routing.operation, routing.version, group.number);

            // An operation can have several external names, and ids must differ.
            let with_this_id = paths_by_id.entry(id.clone()).or_default();
            let (earlier_paths, _) = with_this_id.insert_full(path.clone());
            if earlier_paths > 0 {
                id = format!("{id}_{}", earlier_paths + 1);
            }
            paths[path][&method] = entry(&id, operation, rest, &group.templates);
        }
    }

    let node = catalog.local_node();
    json!({
        "openapi": "3.0.3",
        "info": { "title": format!("REST operations of {node}"), "version": "1" },
        "servers": [{ "url": format!("{base}/{}/{node}", Connector::Rest.name()) }],
        "paths": paths,
        "components": { "securitySchemes": { "user": { "type": "http", "scheme": "basic" } } },
    })
}

/// Templates that differ only in their query, and so share one entry.
#[derive(Default)]
struct Group<'a> {
    templates: Vec<&'a UriTemplate>,
    /// The last one's place among the operation's templates, from 1.
    number: usize,
}

fn by_path(templates: &[UriTemplate]) -> IndexMap<&str, Group<'_>> {
    let mut groups: IndexMap<_, Group> = IndexMap::new();
    for (number, template) in (1..).zip(templates) {
        let group = groups.entry(template.path()).or_default();
        group.templates.push(template);
        group.number = number;
    }
    groups
}

fn entry(id: &str, operation: &Operation, rest: &Rest, templates: &[&UriTemplate]) -> Value {
    let any_text = json!({ "application/json": {}, "text/xml": {}, "text/plain": {} });
    let error = |meaning: &str| json!({ "description": meaning, "content": { "text/html": {} } });
    let security = match operation.users {
        Some(_) => json!([{ "user": [] }]),
        None => json!([]),
    };

    let mut entry = json!({
        "operationId": id,
        "parameters": parameters(templates),
        "security": security,
        "responses": {
            rest.status.as_str(): { "description": "The handler's answer", "content": any_text },
            "401": error("Bad credentials, or no permission"),
            "500": error("A gateway error"),
        },
    });
    if matches!(rest.method, Method::POST | Method::PUT | Method::PATCH) {
        entry["requestBody"] = json!({ "content": any_text });
    }
    entry
}

/// `templates` have one path.
fn parameters(templates: &[&UriTemplate]) -> Vec<Value> {
    let mut in_path = IndexMap::new();
    let mut in_query = IndexMap::new();
    for template in templates {
        for name in template.path_variables() {
            let schema = json!({ "type": "string" });
            in_path.insert(name, parameter(name, "path", true, schema));
        }
        for name in template.query().iter().map(|each| each.name.as_str()) {
            in_query.insert(name, query_parameter(name, templates));
        }
    }
    in_path
        .into_values()
        .chain(in_query.into_values())
        .collect()
}

/// One that no template has as a variable takes only its fixed values. It is required if every
/// template fixes it.
fn query_parameter(name: &str, templates: &[&UriTemplate]) -> Value {
    let all = templates.iter().flat_map(|template| template.query());
    let uses: Vec<_> = all.filter(|each| each.name == name).collect();
    let fixed: Option<IndexSet<&str>> = uses.iter().map(|each| each.fixed_value()).collect();

    let is_required = fixed.is_some() && uses.len() >= templates.len();
    let schema = match fixed {
        Some(values) => json!({ "type": "string", "enum": values }),
        None if uses.iter().any(|each| each.is_list()) => {
            json!({ "type": "array", "items": { "type": "string" } })
        }
        None => json!({ "type": "string" }),
    };
    parameter(name, "query", is_required, schema)
}

fn parameter(name: &str, place: &str, is_required: bool, schema: Value) -> Value {
    json!({ "name": name, "in": place, "required": is_required, "schema": schema })
}
