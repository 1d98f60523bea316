//! `psigw import` of OpenAPI and WADL.

use serde_json::json;

use super::*;

fn imported(file: &str) -> Gateway {
    let config = psigw(
        &repository("tests/fixtures/rest"),
        &format!("import {file}"),
        "",
    )
    .ok();
    Gateway::start(&config, Store::None)
}

fn import_text(text: impl AsRef<[u8]>) -> Output {
    psigw(
        folder_with(&[("api", text.as_ref())]).path(),
        "import api",
        "",
    )
}

fn ask(gateway: &Gateway, method: &str, path: &str) -> Message {
    gateway.request(&format!("{method} {REST}/{path}"), "", "")
}

#[test]
fn each_path_answers_with_a_value_of_its_own_schema() {
    let gateway = imported("staff.yaml");
    let get = |path| ask(&gateway, "GET", &format!("PSFT_HR/STAFF.v1/{path}"));

    let person = json!({ "id": "KU0007", "hired": "2024-01-15" });
    assert_eq!(get("people/7").json(), person);
    assert_eq!(get("people?dept=10").json(), json!([person]));
    assert_eq!(
        get("people/count").text(),
        "<Count unit=\"head\"><total>10</total></Count>"
    );
}

#[test]
fn each_method_answers_with_its_own_status() {
    let gateway = imported("staff.yaml");

    let created = ask(&gateway, "POST", "STAFF.v1/people");

    assert_eq!(
        (created.status(), created.json()),
        (201, json!({ "id": "KU0008" }))
    );
    assert_eq!(ask(&gateway, "DELETE", "STAFF.v1/people/7").status(), 204);
    ask(&gateway, "PUT", "STAFF.v1/people/7").refused("no-transaction");
}

#[test]
fn a_file_from_windows_gives_the_same_config() {
    let text = std::fs::read_to_string(repository("tests/fixtures/rest/staff.yaml")).unwrap();

    assert_eq!(
        import_text(utf16(&text.replace('\n', "\r\n"))).ok(),
        import_text(text).ok()
    );
}

#[test]
fn swagger_2_is_read() {
    let response = json!({ "schema": { "$ref": "#/definitions/Pet" } });
    let document = json!({
        "swagger": "2.0",
        "basePath": "/PSIGW/RESTListeningConnector/PSFT_HR/my.pets.v2",
        "paths": { "/{id}": { "get": { "responses": { "200": response } } } },
        "definitions": { "Pet": { "properties": { "tame": { "type": "boolean" } } } },
    });

    let gateway = Gateway::start(&import_text(document.to_string()).ok(), Store::None);

    assert_eq!(
        ask(&gateway, "GET", "my.pets.v2/7").json(),
        json!({ "tame": true })
    );
}

#[test]
fn psigws_own_openapi_document_imports() {
    let document = ask(
        &Gateway::start(&catalog(), Store::None),
        "GET",
        "openapi.json",
    );

    let gateway = Gateway::start(&import_text(document.body).ok(), Store::None);

    assert_eq!(ask(&gateway, "GET", "PSFT_HR/PET.v1/list").status(), 200);
}

#[test]
fn what_cannot_be_served_as_written_gets_a_note() {
    let elsewhere = json!({ "responses": { "200": { "$ref": "http://elsewhere.invalid/a#/b" } } });
    let paths = json!({ "/pets": { "get": elsewhere, "options": {} }, "/{any}": { "get": {} } });

    let output = import_text(json!({ "openapi": "3.1.0", "paths": paths }).to_string());

    assert_has(
        &output.err,
        &[
            "refers to http://elsewhere.invalid/a#/b",
            "served at /PSIGW/RESTListeningConnector/pets.v1",
            "OPTIONS /pets is left out",
            "GET /{any} is left out",
        ],
    );
    output.ok();
}

#[test]
fn a_schema_that_doubles_at_every_level_gives_a_small_example() {
    let mut schemas = json!({});
    for level in 0..64 {
        let next = json!({ "$ref": format!("#/s/{}", (level + 1) % 64) });
        schemas[level.to_string()] = json!({ "properties": { "a": next, "b": next, "c": next } });
    }
    let content = json!({ "application/json": { "schema": { "$ref": "#/s/0" } } });
    let paths = json!({ "/A.v1": { "get": { "responses": { "200": { "content": content } } } } });

    let config =
        import_text(json!({ "openapi": "3.0.0", "paths": paths, "s": schemas }).to_string());

    assert!(config.ok().len() < 1 << 20);
}

#[test]
fn a_broken_document_is_refused_with_its_cause() {
    for (text, cause) in [
        ("{\"openapi\": ", "is not valid JSON"),
        ("openapi: 3.0.0\npaths: [", "is not valid YAML"),
        ("{\"name\": 1}", "is not OpenAPI"),
        ("```yaml\nopenapi: 3.0.0\n```", "is Markdown"),
        ("openapi: 3.0.0", "has no resource"),
        ("<!DOCTYPE a><application/>", "has a DOCTYPE"),
    ] {
        assert_has(&import_text(text).failed(), &[cause]);
    }
}

#[test]
fn a_wadls_resource_answers_by_its_schema() {
    let gateway = imported("WEATHER.1.wadl");

    let reply = ask(
        &gateway,
        "GET",
        "PSFT_HR/Weather.v1/weather/OR/Bend?forecast=1",
    );

    assert_eq!(reply.header("Content-Type"), Some("application/xml"));
    assert_has(&reply.text(), &["urn:example:weather", "Sky>clear<"]);
}

#[test]
fn a_wadls_nested_resources_and_references_are_followed() {
    let reply = ask(
        &imported("WEATHER.1.wadl"),
        "PUT",
        "Weather.v1/stations/123",
    );

    assert_eq!((reply.status(), reply.text()), (202, "{}".into()));
}

#[test]
fn a_wadl_without_its_schema_says_where_to_save_it() {
    let output =
        import_text(std::fs::read(repository("tests/fixtures/rest/WEATHER.1.wadl")).unwrap());

    assert_has(&output.err, &["Save the schema WEATHER.v1.xsd beside api"]);
    assert_has(&output.ok(), &["<Forecast/>"]);
}

#[test]
fn what_a_schema_gives_is_not_repeated_without_end() {
    let long = "x".repeat(1000);
    for mut schema in [
        json!({ "example": long }),
        json!({ "properties": { long.repeat(5): { "type": "null" } } }),
    ] {
        for _ in 0..4 {
            schema = json!({ "minItems": 20, "items": schema });
        }
        let response = json!({ "content": { "application/json": { "schema": schema } } });
        let paths = json!({ "/A.v1": { "get": { "responses": { "200": response } } } });

        let config = import_text(json!({ "openapi": "3.0.0", "paths": paths }).to_string());
        assert!(config.ok().len() < 2 << 20);
    }
}

#[test]
fn a_fixed_limit_on_depth_names_no_setting() {
    let wadl = format!("<application>{}", "<a>".repeat(200));
    assert_has(
        &import_text(wadl).failed(),
        &["deeper than the limit of 200."],
    );
}
