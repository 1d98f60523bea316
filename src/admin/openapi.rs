//! Derives `schemas/admin.openapi.json` from the route table and its handlers' signatures.
//!
//! Only tests compile this. The server includes the file, so it needs no schema library.

use std::borrow::Cow;

use axum::extract::State;
use axum::{Extension, Json};
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::{Map, Value, json};

use super::extract::{Id, Input, JsonOrCsv, Parameters};
use super::metrics::PrometheusText;
use super::reply::{Created, Listing};
use super::status::OpenApiDocument;
use super::{ApiError, api, routes};

/// Types from other modules, and what the API calls them.
const PUBLIC_NAMES: [(&str, &str); 7] = [
    ("ConnectionFault", "Break"),
    ("FaultSpec", "Fault"),
    // The instances of a generic type are numbered in the order of the routes.
    ("Listed", "ListedStub"),
    ("Listed2", "ListedFault"),
    ("Routing", "Transaction"),
    ("RoutingType", "Type"),
    ("StubSpec", "Stub"),
];

/// One route's description, while it is being made.
pub(super) struct Operation<'a> {
    path: &'static str,
    object: Value,
    generators: &'a mut Generators,
}

/// An optional key may be left out of a request, but is always in a reply.
struct Generators {
    requests: SchemaGenerator,
    replies: SchemaGenerator,
}

/// A handler whose arguments and result can all be described.
pub(super) trait Signature<Arguments> {
    fn describe(&self, operation: &mut Operation);
}

/// An argument or a result of a handler.
trait Part {
    fn describe(_: &mut Operation) {}
}

/// Stands for a timestamp.
pub(super) struct DateTime;

impl JsonSchema for DateTime {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "DateTime".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "string", "format": "date-time" })
    }
}

macro_rules! signature {
    ($($argument:ident),*) => {
        impl<F, R, $($argument: Part),*> Signature<($($argument,)*)> for F
        where
            F: Fn($($argument),*) -> R,
            R: Future<Output: Part>,
        {
            fn describe(&self, operation: &mut Operation) {
                $($argument::describe(operation);)*
                R::Output::describe(operation);
            }
        }
    };
}

signature!();
signature!(A);
signature!(A, B);
signature!(A, B, C);
signature!(A, B, C, D);
signature!(A, B, C, D, E);

impl<T> Part for State<T> {}

impl<T> Part for Extension<T> {}

impl<T: JsonSchema> Part for Id<T> {
    fn describe(operation: &mut Operation) {
        let name = operation.path.split(['{', '}']).nth(1).unwrap();
        let schema = operation.generators.requests.subschema_for::<T>();
        let parameter = json!({ "name": name, "in": "path", "required": true, "schema": schema });
        operation.add_parameter(parameter);
    }
}

impl<T: JsonSchema> Part for Parameters<T> {
    fn describe(operation: &mut Operation) {
        let object = T::json_schema(&mut operation.generators.requests).to_value();
        let required = object["required"].as_array().cloned().unwrap_or_default();

        for (name, schema) in object["properties"].as_object().unwrap() {
            operation.add_parameter(json!({
                "name": name,
                "in": "query",
                "required": required.contains(&json!(name)),
                "schema": without_null(schema.clone()),
            }));
        }
    }
}

impl<T: JsonSchema> Part for Input<T> {
    fn describe(operation: &mut Operation) {
        let schema = operation.generators.requests.subschema_for::<T>();
        operation.object["requestBody"]["content"]["application/json"]["schema"] = schema.into();
    }
}

impl Part for JsonOrCsv {
    fn describe(operation: &mut Operation) {
        Input::<super::api::RecordRows>::describe(operation);
        operation.object["requestBody"]["content"]["text/csv"]["schema"] =
            json!({ "type": "string" });
    }
}

impl<T: Part> Part for Result<T, ApiError> {
    fn describe(operation: &mut Operation) {
        T::describe(operation);
    }
}

impl<T: JsonSchema> Part for Json<T> {
    fn describe(operation: &mut Operation) {
        operation.add_reply::<T>("200", "application/json");
    }
}

impl<T: JsonSchema> Part for Created<T> {
    fn describe(operation: &mut Operation) {
        operation.add_reply::<T>("201", "application/json");
    }
}

impl<T: JsonSchema> Part for Listing<T> {
    fn describe(operation: &mut Operation) {
        operation.add_reply::<T>("200", "application/json");
        operation.add_reply::<String>("200", "text/csv");
    }
}

impl Part for PrometheusText {
    fn describe(operation: &mut Operation) {
        operation.add_reply::<String>("200", "text/plain");
    }
}

impl Part for OpenApiDocument {
    fn describe(operation: &mut Operation) {
        operation.add_reply::<Map<String, Value>>("200", "application/json");
    }
}

impl Operation<'_> {
    fn add_parameter(&mut self, parameter: Value) {
        match &mut self.object["parameters"] {
            Value::Array(parameters) => parameters.push(parameter),
            none => *none = json!([parameter]),
        }
    }

    fn add_reply<T: JsonSchema>(&mut self, status: &str, media_type: &str) {
        let schema = self.generators.replies.subschema_for::<T>();
        let response = &mut self.object["responses"][status];
        response["description"] = "Success".into();
        response["content"][media_type]["schema"] = schema.into();
    }
}

/// A query can leave a parameter out, but has no null to give it.
fn without_null(mut schema: Value) -> Value {
    if let Some(json_type) = schema["type"].get(0).cloned() {
        schema["type"] = json_type;
    }

    let keys = schema.as_object_mut().unwrap();
    keys.retain(|_, value| !value.is_null());
    if let Some(alternatives) = keys.shift_remove("anyOf") {
        keys.extend(alternatives[0].as_object().unwrap().clone());
    }
    schema
}

fn document() -> Value {
    let mut settings = SchemaSettings::draft2020_12();
    settings.definitions_path = "/components/schemas".into();
    let mut generators = Generators {
        requests: settings.clone().for_deserialize().into_generator(),
        replies: settings.for_serialize().into_generator(),
    };

    let mut paths = json!({});
    for route in routes::all() {
        let mut operation = Operation {
            path: route.path,
            object: json!({ "summary": route.summary.trim() }),
            generators: &mut generators,
        };
        (route.describe)(&mut operation);
        operation.object["responses"]["default"]["$ref"] = "#/components/responses/Error".into();
        paths[route.path][route.method.as_str().to_lowercase()] = operation.object;
    }

    let error = generators.replies.subschema_for::<api::Error>();
    // A type that goes both ways is described as a request, which its replies satisfy too.
    let mut schemas = generators.replies.take_definitions(true);
    schemas.extend(generators.requests.take_definitions(true));
    schemas.sort_keys();

    json!({
        "openapi": "3.1.0",
        "info": {
            "title": "psigw admin API",
            "version": "1",
            "description": "Prefix any path with /s/NAME, or send X-Psigw-Space, to use a space. \
                            Replies may gain keys.",
        },
        "servers": [{ "url": "http://127.0.0.1:8001" }],
        "security": [{ "token": [] }, {}],
        "paths": paths,
        "components": {
            "securitySchemes": { "token": { "type": "http", "scheme": "bearer" } },
            "responses": {
                "Error": {
                    "description": "What went wrong, and the fix",
                    "content": { "application/json": { "schema": error } },
                },
            },
            "schemas": schemas,
        },
    })
}

#[test]
fn the_schema_file_is_current() {
    let mut current = format!("{:#}\n", document());
    for (own, public) in PUBLIC_NAMES {
        current = current
            .replace(
                &format!("/schemas/{own}\""),
                &format!("/schemas/{public}\""),
            )
            .replace(&format!("\"{own}\": {{"), &format!("\"{public}\": {{"));
    }

    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/schemas/admin.openapi.json");
    if std::env::var_os("PSIGW_WRITE_SCHEMAS").is_some() {
        std::fs::write(path, &current).unwrap();
    }
    assert!(
        std::fs::read_to_string(path).unwrap() == current,
        "schemas/admin.openapi.json is out of date: run the tests with PSIGW_WRITE_SCHEMAS=1"
    );
}
