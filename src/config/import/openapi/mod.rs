//! OpenAPI 3 and Swagger 2, in JSON or YAML.

mod aliases;
mod example;

use std::path::Path;

use serde_json::Value;

use super::Draft;
use super::rest::{Reply, Resource};
use example::Examples;

const METHODS: [&str; 8] = [
    "get", "post", "put", "patch", "delete", "head", "options", "trace",
];
/// A longer chain of references is a circle.
const MAX_REFERENCES: usize = 32;

/// A whole document, in which references are looked up.
#[derive(Clone, Copy)]
struct Document<'a>(&'a Value);

/// An export has no line that starts as these do.
pub(super) fn is_openapi(text: &str) -> bool {
    let is_version = |line: &str| {
        let key = line
            .split_once(':')
            .map(|(key, _)| key.trim().trim_matches(['"', '\'']));
        matches!(key, Some("openapi" | "swagger"))
    };
    text.trim_start().starts_with('{') || text.split(['\n', '\r']).any(is_version)
}

pub(super) fn resources(
    path: &Path,
    text: &str,
    draft: &mut Draft,
) -> Result<Vec<Resource>, String> {
    let file = path.display();
    let root = parse(text).map_err(|problem| format!("{file} {problem}"))?;
    if root.get("openapi").or(root.get("swagger")).is_none() {
        return Err(format!(
            "{file} is not OpenAPI: it has no \"openapi\" or \"swagger\" key."
        ));
    }

    let document = Document(&root);
    let mut examples = Examples::new(document);
    let mut resources = Vec::new();
    for (path, item) in members(&root["paths"]) {
        let item = examples.resolved(item);
        for (method, operation) in members(item).filter(|(key, _)| METHODS.contains(&key.as_str()))
        {
            resources.push(Resource {
                method: method.to_uppercase(),
                url: format!(
                    "{}/{}",
                    document.base([operation, item]),
                    path.trim_start_matches('/')
                ),
                query: document.query([item, operation]),
                reply: reply(operation, &root, &mut examples),
            });
        }
    }

    for reference in examples.unresolved() {
        draft.note(format!(
            "{file} refers to {reference}, which is not in it. No other file is read, so a stub \
             lacks that part."
        ));
    }
    Ok(resources)
}

fn parse(text: &str) -> Result<Value, String> {
    if text.trim_start().starts_with('{') {
        return serde_json::from_str(text).map_err(|error| format!("is not valid JSON: {error}."));
    }

    if text.trim_start().starts_with("```") {
        return Err("is Markdown. Remove the lines that start with ```.".into());
    }

    aliases::check(text)?;
    let not_yaml = |error: &dyn std::fmt::Display| format!("is not valid YAML: {error}.");
    let mut yaml: yaml_serde::Value = yaml_serde::from_str(text).map_err(|it| not_yaml(&it))?;
    yaml.apply_merge().map_err(|it| not_yaml(&it))?;
    serde_json::to_value(yaml).map_err(|it| not_yaml(&it))
}

fn members(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

impl<'a> Document<'a> {
    /// What `value` refers to, or itself. The error is a reference that leads nowhere in this file.
    fn resolve(self, mut value: &'a Value) -> Result<&'a Value, &'a str> {
        for _ in 0..MAX_REFERENCES {
            let Some(reference) = value["$ref"].as_str() else {
                return Ok(value);
            };
            let pointer = reference
                .strip_prefix('#')
                .map(crate::model::percent_decoded);
            value = pointer
                .and_then(|it| self.0.pointer(&it))
                .ok_or(reference)?;
        }
        Err(value["$ref"].as_str().unwrap_or_default())
    }

    /// The first server of the first of `owners` that has one, or else the document's.
    fn base(self, owners: [&Value; 2]) -> String {
        let mut servers = owners
            .into_iter()
            .chain([self.0])
            .map(|it| &it["servers"][0]);
        let Some(server) = servers.find(|it| it.is_object()) else {
            return self.0["basePath"]
                .as_str()
                .unwrap_or_default()
                .trim_end_matches('/')
                .into();
        };

        let mut url = server["url"].as_str().unwrap_or_default().to_owned();
        for (name, variable) in members(&server["variables"]) {
            if let Some(default) = variable["default"].as_str() {
                url = url.replace(&format!("{{{name}}}"), default);
            }
        }
        url.trim_end_matches('/').into()
    }

    fn query(self, owners: [&'a Value; 2]) -> Vec<String> {
        let parameters = owners.into_iter().flat_map(|it| items(&it["parameters"]));
        parameters
            .filter_map(|parameter| self.resolve(parameter).ok())
            .filter(|parameter| parameter["in"] == "query")
            .filter_map(|parameter| parameter["name"].as_str().map(Into::into))
            .collect()
    }
}

/// The success with the lowest status, in JSON if there is a choice.
fn reply<'a>(operation: &'a Value, root: &'a Value, examples: &mut Examples<'a>) -> Reply {
    let successes =
        members(&operation["responses"]).filter(|(code, _)| code.starts_with(['2', '3']));
    let (status, response) = match successes.min_by_key(|(code, _)| *code) {
        Some((code, response)) => (code.parse().ok(), response),
        None => (None, &operation["responses"]["default"]),
    };
    let response = examples.resolved(response);

    // Swagger 2 lists the types apart, and has one schema for them all.
    let produces = operation.get("produces").unwrap_or(&root["produces"]);
    let mut types: Vec<_> = members(&response["content"])
        .map(|(name, _)| name.as_str())
        .collect();
    if response
        .get("schema")
        .or(response.get("examples"))
        .is_some()
    {
        types.extend(members(&response["examples"]).map(|(name, _)| name.as_str()));
        types.extend(items(produces).filter_map(Value::as_str));
        types.extend(types.is_empty().then_some("application/json"));
    }
    let Some(content_type) = types
        .iter()
        .find(|it| it.contains("json"))
        .or(types.first())
    else {
        return Reply {
            status,
            ..Reply::default()
        };
    };

    let content = response["content"].get(content_type).unwrap_or(response);
    let named = members(&response["content"][content_type]["examples"]).next();
    let given = (content.get("example"))
        .or(response["examples"].get(content_type))
        .or_else(|| examples.resolved(named?.1).get("value"));
    Reply {
        status,
        body: examples.body(given, &content["schema"], content_type),
        content_type: (!content_type.contains('*')).then(|| content_type.to_string()),
    }
}
