//! REST, and the OpenAPI document that describes it.

use std::io::Write;
use std::net::TcpStream;

use serde_json::{Value, json};

use crate::rig::*;

fn rest(name: &str, method: &str, templates: &[&str]) -> Table {
    named(name)
        .set("rest.method", method)
        .set("rest.templates", templates.to_vec())
}

fn config() -> Config {
    let employee = rest(
        "EMP",
        "get",
        &["employee/{id}", "employee/me", "?name={who}"],
    );
    let hire = named("HIRE").set("rest.method", "POST");
    let echo = r#"{"id": "{{ path.id }}", "who": "{{ path.who }}"}"#;

    super::config()
        .transactions(&["* EMP.v1 IS", "* HIRE.v1 IS"])
        .operation(employee.set("users", vec!["APP"]).set("rest.gzip", true))
        .operation(hire.set("rest.status", 201))
        .stub(for_operation("EMP").set("body", echo))
        .stub(for_operation("HIRE").set("body", "hired {{ json('names.1') }}"))
}

fn gateway() -> Gateway {
    Gateway::start(&config(), Store::None)
}

fn basic(user_and_password: &str) -> String {
    format!(
        "Authorization: Basic {}",
        base64(user_and_password.as_bytes())
    )
}

fn get(gateway: &Gateway, tail: &str) -> Message {
    gateway.request(&format!("GET {REST}{tail}"), &basic("APP:pw"), "")
}

#[test]
fn the_template_with_the_most_fixed_text_gives_the_variables() {
    let gateway = gateway();
    for (tail, answer) in [
        (
            "/PSFT_HR/EMP.v1/employee/K%22U",
            r#"{"id": "K\"U", "who": ""}"#,
        ),
        ("/EMP.v1/employee/me", r#"{"id": "", "who": ""}"#),
        ("/EMP.v1/?name=a+b&From=2020", r#"{"id": "", "who": "a b"}"#),
    ] {
        assert_eq!(get(&gateway, tail).text(), answer);
    }
}

#[test]
fn a_wrong_node_is_told_from_a_wrong_operation() {
    let reply = get(&gateway(), "/PSFT_XX/EMP.v1/employee/1");
    let explanation = reply.refused("wrong-destination");
    assert_has(&explanation, &["It is the node that is wrong"]);
    assert_eq!(reply.status(), 500);
    assert_has(
        &reply.text(),
        &["incoming request message. (158,505)</BODY>"],
    );
}

#[test]
fn a_wrong_path_or_method_is_told_the_right_one() {
    let gateway = gateway();
    for (tail, fix) in [
        ("/PSFT_HR/EMP/employee/1", "PSFT_HR/OPERATION.v1/"),
        ("/EMP.v1/staff/1", "employee/{id}"),
        ("/HIRE.v1", "Use POST"),
    ] {
        assert_has(&get(&gateway, tail).refused("no-transaction"), &[fix]);
    }
}

#[test]
fn an_error_page_is_peoplesofts_byte_for_byte() {
    let reply = get(&gateway(), "/PSFT_HR/NONE.v1/");
    assert_eq!(reply.status(), 500);
    assert_eq!(
        reply.text(),
        "<HTML><HEAD><TITLE>RESTListeningConnector</TITLE></HEAD><BODY>\
         Unable to find a Routing corresponding to the incoming request message.</BODY></HTML>"
    );
}

#[test]
fn anyone_but_a_listed_user_is_challenged() {
    let gateway = gateway();
    for headers in [String::new(), basic("APP:no"), basic("GUEST:pw")] {
        let reply = gateway.request(&format!("GET {REST}/EMP.v1/employee/1"), &headers, "");
        assert_has(&reply.head, &["HTTP/1.1 401", "Basic realm"]);
    }
}

#[test]
fn an_answer_is_gzipped_if_the_operation_and_the_client_both_say_so() {
    let headers = basic("APP:pw") + " | Accept-Encoding: br, gzip";
    let reply = gateway().request(&format!("GET {REST}/EMP.v1/employee/1"), &headers, "");

    let text = std::io::read_to_string(flate2::read::GzDecoder::new(&reply.body[..]));
    assert_eq!(text.unwrap(), r#"{"id": "1", "who": ""}"#);
    let media_type = reply.header("Content-Type");
    assert_eq!(media_type, Some("application/json; charset=UTF-8"));
}

#[test]
fn an_answer_that_could_be_gzipped_varies_by_accept_encoding() {
    let reply = get(&gateway(), "/EMP.v1/employee/1");
    assert_eq!(reply.header("Vary"), Some("Accept-Encoding"));
}

#[test]
fn head_gets_the_headers_of_a_get_and_no_body() {
    let gateway = gateway();
    let mut stream = TcpStream::connect(("127.0.0.1", gateway.port)).unwrap();
    let user = basic("APP:pw");
    write!(
        stream,
        "HEAD {REST}/EMP.v1/employee/1 HTTP/1.0\r\n{user}\r\n\r\n"
    )
    .unwrap();

    let reply = std::io::read_to_string(stream).unwrap();
    assert_has(&reply, &[" 200 OK", "application/json"]);
    assert!(reply.ends_with("\r\n\r\n"), "{reply}");
}

#[test]
fn the_method_picks_among_operations_of_one_external_name() {
    let mut config = super::config();
    for method in ["GET", "POST"] {
        let name = format!("PET_{method}");
        config = config
            .transaction(transaction(&format!("* {name}.v1 IS")).set("external_name", "PET"))
            .operation(rest(&name, method, &["list"]))
            .stub(for_operation(&name).set("body", method));
    }
    let gateway = Gateway::start(&config, Store::None);

    for method in ["GET", "POST"] {
        let reply = gateway.request(&format!("{method} {REST}/PET.v1/list"), "", "");
        assert_eq!(reply.text(), method);
    }
}

#[test]
fn a_list_variable_has_its_values_joined_by_commas() {
    let config = super::config()
        .transactions(&["* RUN.v1 IS"])
        .operation(rest("RUN", "GET", &["{name}?values={Values*}"]))
        .stub(for_operation("RUN").set("body", "{{ path.Values }}"));
    let gateway = Gateway::start(&config, Store::None);

    assert_eq!(get(&gateway, "/RUN.v1/q?values=1,2").text(), "1,2");
}

#[test]
fn a_path_or_a_query_in_latin_1_is_read_as_that() {
    let gateway = gateway();
    for tail in ["/EMP.v1/employee/M%FCller", "/EMP.v1/?name=M%FCller"] {
        assert_has(&get(&gateway, tail).text(), &["Müller"]);
    }
}

#[test]
fn a_password_in_latin_1_signs_in() {
    let config = config().set_in("user", named("APP"), "password", "pässword");
    let gateway = Gateway::start(&config, Store::None);

    let headers = format!("Authorization: Basic {}", base64(b"APP:p\xE4ssword"));
    let reply = gateway.request(&format!("GET {REST}/EMP.v1/employee/1"), &headers, "");
    assert_eq!(reply.status(), 200);
}

#[test]
fn a_post_gets_its_operations_status_and_its_text_is_never_run() {
    let body = r#"{"names": ["a", "{{ 7 * 7 }}"]}"#;
    let reply = gateway().post_to(&format!("{REST}/HIRE.v1"), "Accept-Encoding: gzip", body);

    assert_eq!(reply.status(), 201);
    assert_eq!(reply.text(), "hired {{ 7 * 7 }}");
}

#[test]
fn openapi_gives_the_server_and_the_variables_of_a_path() {
    let gateway = gateway();
    let openapi = get(&gateway, "/openapi.json").json();

    let operation = &openapi["paths"]["/EMP.v1/employee/{id}"]["get"];
    assert_eq!(operation["parameters"][0]["name"], "id");
    let server = format!("{}{REST}/PSFT_HR", gateway.url());
    assert_eq!(openapi["servers"][0]["url"], server);
}

/// The OpenAPI paths of a gateway in which the REST operation PET has these templates.
fn paths_of(routing: Table, templates: &[&str]) -> Value {
    let config = super::config()
        .transaction(routing)
        .operation(rest("PET", "GET", templates));
    let gateway = Gateway::start(&config, Store::None);
    get(&gateway, "/openapi.json").json()["paths"].take()
}

fn first_parameter(templates: &[&str]) -> Value {
    let mut paths = paths_of(transaction("* PET.v1 IS"), templates);
    paths["/PET.v1/find"]["get"]["parameters"][0].take()
}

#[test]
fn openapi_requires_a_fixed_query_parameter_with_one_of_its_values() {
    let kind = first_parameter(&["find?kind=a", "find?kind=b&name={name}"]);
    assert_eq!(kind["required"], true);
    assert_eq!(kind["schema"]["enum"], json!(["a", "b"]));
}

#[test]
fn openapi_does_not_require_what_another_template_leaves_free() {
    for other in ["find", "find?kind={kind}"] {
        assert_eq!(first_parameter(&["find?kind=a", other])["required"], false);
    }
}

#[test]
fn openapi_gives_a_list_variable_as_an_array() {
    assert_eq!(first_parameter(&["find{?id*}"])["schema"]["type"], "array");
}

#[test]
fn openapi_gives_the_external_name() {
    let routing = transaction("* PET.v1 IS").set("external_name", "ANIMAL");
    let paths = paths_of(routing, &["list"]);
    assert_eq!(paths["/ANIMAL.v1/list"]["get"]["operationId"], "PET_v1_1");
}
