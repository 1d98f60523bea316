use http::Method;
use serde_json::{Value, json};

use crate::catalog::Catalog;
use crate::connector::Connector;

/// The REST operations, as OpenAPI 3.0.
pub(super) fn document(catalog: &Catalog, base: &str) -> Value {
    let any_text = json!({ "application/json": {}, "text/xml": {}, "text/plain": {} });
    let error =
        |description: &str| json!({ "description": description, "content": { "text/html": {} } });
    let mut paths = json!({});
    for row in catalog
        .definitions()
        .transactions
        .iter()
        .filter(|row| row.kind.is_inbound() && row.active)
    {
        let Some((operation, rest)) = catalog
            .operation(&row.operation)
            .and_then(|operation| Some((operation, operation.rest.as_ref()?)))
        else {
            continue;
        };
        for (index, template) in rest.templates.iter().enumerate() {
            let parameter = |name: &str, place: &str| json!({ "name": name, "in": place, "required": place == "path", "schema": { "type": "string" } });
            let entry = &mut paths[format!("/{}/{}", row.versioned_name(), template.path())]
                [rest.method.as_str().to_lowercase()];
            // Templates that differ only in their query share one entry.
            let mut parameters = entry["parameters"].as_array().cloned().unwrap_or_default();
            let own = template
                .path_variables()
                .map(|name| parameter(name, "path"))
                .chain(
                    template
                        .query_parameters()
                        .map(|name| parameter(name, "query")),
                );
            parameters.extend(
                own.filter(|parameter| !parameters.contains(parameter))
                    .collect::<Vec<_>>(),
            );
            *entry = json!({
                "operationId": format!("{}_{}_{}", row.operation, row.version, index + 1),
                "parameters": parameters,
                "security": if operation.users.is_some() { json!([{ "user": [] }]) } else { json!([]) },
                "responses": {
                    rest.status.as_str(): { "description": "The handler's answer", "content": any_text },
                    "401": error("Bad credentials, or no permission"),
                    "500": error("A gateway error"),
                },
            });
            if [Method::POST, Method::PUT, Method::PATCH].contains(&rest.method) {
                entry["requestBody"] = json!({ "content": any_text });
            }
        }
    }
    json!({
        "openapi": "3.0.3",
        "info": { "title": format!("REST operations of {}", catalog.local_node()), "version": "1" },
        "servers": [{ "url": format!("{base}/{}/{}", Connector::Rest.name(), catalog.local_node()) }],
        "paths": paths,
        "components": { "securitySchemes": { "user": { "type": "http", "scheme": "basic" } } },
    })
}
