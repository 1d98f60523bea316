//! SOAP, its users, and the WSDLs that describe it.

mod rest;
mod templates;

use serde_json::json;

use crate::rig::*;

pub const SOAP_11: &str = "http://schemas.xmlsoap.org/soap/envelope/";
const SOAP_12: &str = "http://www.w3.org/2003/05/soap-envelope";
const QUERY: &str = "SOAPAction: QUERY.v1";

pub fn envelope(header: &str, body: &str) -> String {
    envelope_in(SOAP_11, header, body)
}

pub fn envelope_in(namespace: &str, header: &str, body: &str) -> String {
    format!(
        "\n<e:Envelope xmlns:e='{namespace}'><e:Header>{header}</e:Header>\
         <e:Body>{body}</e:Body></e:Envelope>"
    )
}

pub fn token(user: &str, password: &str) -> String {
    format!(
        "<w:Security xmlns:w='urn:wsse' w:mustUnderstand='1'><w:UsernameToken>\
         <w:Username>{user}</w:Username><w:Password>{password}</w:Password>\
         </w:UsernameToken></w:Security>"
    )
}

/// The service HR has QUERY, which is open, and SECURE, which only the user APP may call.
pub fn config() -> Config {
    let secure = named("SECURE").set("users", vec!["APP"]);
    Config::new()
        .node(named("ANONYMOUS"))
        .node(named("PAY").set("password", "a/b"))
        .with("user", named("APP").set("password", "pw"))
        .with("user", named("GUEST").set("password", "pw"))
        .transactions(&["* QUERY.v1 IS", "* SECURE.v1 IS", "* JOBS.v1 IA"])
        .operation(named("QUERY").set("service", "HR"))
        .operation(secure.set("service", "HR"))
        .stub(for_operation("QUERY").set("body", "<?xml version=\"1.0\"?><ROWS>3</ROWS>"))
        .stub(for_operation("SECURE").set("body", "<OK/>"))
}

pub fn gateway() -> Gateway {
    Gateway::start(&config(), Store::None)
}

fn query_answer(namespace: &str) -> String {
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?><soapenv:Envelope xmlns:soapenv=\"{namespace}\" \
         xmlns:soapenc=\"http://schemas.xmlsoap.org/soap/encoding/\" \
         xmlns:xsd=\"http://www.w3.org/2001/XMLSchema\" \
         xmlns:xsi=\"http://www.w3.org/2001/XMLSchema-instance\">\
         <soapenv:Body><ROWS>3</ROWS></soapenv:Body></soapenv:Envelope>"
    )
}

#[test]
fn every_way_of_naming_a_soap_operation_gets_the_same_reply() {
    let gateway = gateway();
    let cases = [
        (
            SOAP.to_owned(),
            "SOAPAction: \"QUERY.v1\" | Accept-Encoding: gzip",
        ),
        (
            format!("{SOAP}/PSFT_HR/"),
            "SoapAction: QUERY.v1 | TO: PSFT_HR | Content-Type: application/x-www-form-urlencoded",
        ),
        (
            format!("{SOAP}/WRONG/HR.1.wsdl?To=PSFT_HR"),
            "SOAPAction: \"\" | OperationName: QUERY",
        ),
        (format!("{SOAP}?Operation=QUERY"), ""),
        (
            format!("{SOAP}/WRONG"),
            "SOAPAction: http://peoplesoft.com/QUERY.v1/PAY/a/b/PSFT_HR | From: NOBODY",
        ),
        (format!("{HTTP}/HR.1.wsdl"), QUERY),
    ];

    for (path, headers) in cases {
        let reply = gateway.post_to(&path, headers, envelope("", "<Q/>"));
        assert_eq!(reply.text(), query_answer(SOAP_11), "{path} {headers}");
    }
}

#[test]
fn a_soap_12_envelope_is_answered_in_soap_12_whatever_its_media_type() {
    let gateway = gateway();
    for headers in [
        "Content-Type: application/soap+xml; charset=utf-8; action=\"QUERY.v1\"",
        "Content-Type: text/xml | SOAPAction: QUERY.v1",
    ] {
        let reply = gateway.post_to(SOAP, headers, envelope_in(SOAP_12, "", ""));
        assert_eq!(reply.text(), query_answer(SOAP_12));
    }
}

#[test]
fn the_message_takes_along_the_namespaces_that_it_uses() {
    let gateway = gateway();
    let request = format!(
        "<e:Envelope xmlns:e='{SOAP_11}'>\
         <e:Body xmlns='d' xmlns:p='p' xmlns:x='x' xmlns:own='outer'>\
         <p:Q xmlns:own='o' t='x:int'><own:a/></p:Q></e:Body></e:Envelope>"
    );
    gateway.post_to(SOAP, QUERY, request);

    assert_eq!(
        gateway.last()["body"],
        "<p:Q xmlns=\"d\" xmlns:p=\"p\" xmlns:x=\"x\" xmlns:own='o' t='x:int'><own:a/></p:Q>"
    );
}

#[test]
fn a_one_way_call_gets_an_empty_202() {
    let reply = gateway().post_to(SOAP, "SOAPAction: JOBS.v1", envelope("", "<JOBS/>"));
    assert_eq!(reply.status(), 202);
    assert_eq!(reply.text(), "");
}

pub fn call_secure(gateway: &Gateway, header: &str) -> Message {
    gateway.post_to(SOAP, "SOAPAction: SECURE.v1", envelope(header, ""))
}

#[track_caller]
fn assert_fault(reply: &Message, reason: &str, text: &str) {
    reply.refused(reason);
    assert_eq!(reply.status(), 500);
    assert_has(&reply.text(), &[text]);
}

#[test]
fn a_listed_user_signs_in_with_a_token() {
    let reply = call_secure(&gateway(), &token("APP", "pw"));
    assert_has(&reply.text(), &["<OK/>"]);
}

#[test]
fn a_fault_is_peoplesofts_byte_for_byte() {
    let reply = call_secure(&gateway(), &token("GUEST", "pw"));
    let expected = format!(
        "<?xml version=\"1.0\"?><SOAP-ENV:Envelope xmlns:SOAP-ENV=\"{SOAP_11}\"><SOAP-ENV:Body>\
         <SOAP-ENV:Fault><faultcode>SOAP-ENV:Server</faultcode><faultstring>null</faultstring>\
         <detail><IBResponse type=\"error\" xmlns=\"\">\
         <DefaultTitle>Integration Broker Response</DefaultTitle><StatusCode>20</StatusCode>\
         <MessageID>536</MessageID><DefaultMessage>\
         <![CDATA[User GUEST not authorized to invoke Service Operation SECURE. (158,536)]]>\
         </DefaultMessage><MessageParameters><Parameter><![CDATA[GUEST]]></Parameter>\
         <Parameter><![CDATA[SECURE]]></Parameter></MessageParameters></IBResponse></detail>\
         </SOAP-ENV:Fault></SOAP-ENV:Body></SOAP-ENV:Envelope>"
    );
    assert_eq!(reply.text(), expected);
}

#[test]
fn each_way_of_failing_to_sign_in_has_its_number() {
    let gateway = gateway();
    for (header, reason, number) in [
        (token("APP", "no"), "bad-user", "<MessageID>45<"),
        (token("PAY", "a/b"), "bad-user", "<MessageID>55<"),
        (String::new(), "not-authorized", "<MessageID>536<"),
    ] {
        assert_fault(&call_secure(&gateway, &header), reason, number);
    }
}

#[test]
fn the_root_element_does_not_name_the_operation() {
    let reply = gateway().post_to(SOAP, "", envelope("", "<QUERY/>"));
    assert_fault(&reply, "missing-operation", "SOAPAction");
}

#[test]
fn a_broken_envelope_is_the_clients_fault() {
    let reply = gateway().post(QUERY, format!("<!DOCTYPE a>{}", envelope("", "")));

    let text = "SOAP-ENV:Client</faultcode><faultstring>The message being processed is invalid";
    assert_fault(&reply, "bad-envelope", text);
    assert_has(&reply.text(), &["<MessageID>10501<"]);
}

#[test]
fn a_soap_12_request_gets_a_soap_12_fault() {
    let reply = gateway().post_to(SOAP, "SOAPAction: NONE", envelope_in(SOAP_12, "", ""));
    let text = "SOAP-ENV:Receiver</SOAP-ENV:Value></SOAP-ENV:Code><SOAP-ENV:Reason>";
    assert_fault(&reply, "no-transaction", text);
}

#[test]
fn an_envelope_in_another_namespace_is_a_version_mismatch() {
    let reply = gateway().post_to(SOAP, QUERY, envelope_in("urn:other", "", ""));
    let text = "<faultcode>SOAP-ENV:VersionMismatch<";
    assert_fault(&reply, "bad-envelope", text);
}

#[test]
fn a_media_type_is_known_in_any_letter_case() {
    let gateway = gateway();
    for media_type in ["multipart/related", "Multipart/Related"] {
        let headers = format!("Content-Type: {media_type}; boundary=B");
        let reply = gateway.post_to(SOAP, &headers, "--B\r\n\r\n<a/>\r\n--B--");
        assert_has(&reply.refused("bad-envelope"), &["MTOM"]);
    }

    let reply = gateway.post_to(SOAP, "Content-Type: Application/SOAP+XML", "<a/>");
    assert_fault(&reply, "bad-envelope", SOAP_12);
}

/// What a caller gets when the handler answers in some way.
#[derive(Debug, PartialEq)]
struct Reply {
    status: u16,
    namespace: String,
    /// The name of the Body's element.
    content: String,
}

fn reply(status: u16, namespace: &str, content: &str) -> Reply {
    Reply {
        status,
        namespace: namespace.into(),
        content: content.into(),
    }
}

fn reply_to(request_namespace: &str, answer: &str) -> Reply {
    let config = config().stub(for_operation("QUERY").set("body", answer));
    let request = envelope_in(request_namespace, "", "");
    let message = Gateway::start(&config, Store::None).post_to(SOAP, QUERY, request);

    let text = message.text();
    let tree = roxmltree::Document::parse(text.trim_start()).unwrap();
    let root = tree.root_element();
    let body = root.last_element_child().unwrap();
    let content = body.first_element_child().unwrap().tag_name().name();
    reply(
        message.status(),
        root.tag_name().namespace().unwrap(),
        content,
    )
}

#[test]
fn a_handlers_own_envelope_comes_in_the_requests_version() {
    let large = format!("<A>{}</A>", "<b/>".repeat(50_000));
    for (namespace, content) in [(SOAP_11, "<A/>"), (SOAP_12, "<A/>"), (SOAP_12, &large)] {
        let actual = reply_to(namespace, &envelope("", content));
        assert_eq!(actual, reply(200, namespace, "A"));
    }
}

#[test]
fn a_handlers_fault_keeps_its_version_and_gets_500() {
    let fault = reply(500, SOAP_11, "Fault");
    assert_eq!(reply_to(SOAP_11, &envelope("", "<e:Fault/>")), fault);
    assert_eq!(
        reply_to(SOAP_12, &format!("<Fault xmlns='{SOAP_11}'/>")),
        fault
    );
}

#[test]
fn an_applications_own_fault_element_is_an_answer() {
    let actual = reply_to(SOAP_11, &envelope("", "<Fault xmlns='urn:app'/>"));
    assert_eq!(actual, reply(200, SOAP_11, "Fault"));
}

#[test]
fn an_ill_formed_answer_goes_in_as_text() {
    let actual = reply_to(SOAP_11, "<!DOCTYPE html><html><br></html>");
    assert_eq!(actual, reply(200, SOAP_11, "data"));
}

const ADDRESSING: &str = "http://www.w3.org/2005/08/addressing";

/// A gateway that answers CALC later, to `node`.
fn async_replier(node: &Receiver) -> Gateway {
    let config = Config::new()
        .target("PAY", &node.url)
        .transactions(&["PAY CALC.v1 IA"])
        .operation(named("CALC").set("async_reply", true))
        .stub(for_operation("CALC").set("body", "<SUM>4</SUM>"));
    Gateway::start(&config, Store::Memory)
}

#[track_caller]
fn call_calc(gateway: &Gateway, more_headers: &str) {
    let header = format!("<MessageID xmlns='{ADDRESSING}'>urn:m&amp;1</MessageID>{more_headers}");
    let request = envelope(&header, "<ADD/>");
    let reply = gateway.post_to(SOAP, "SOAPAction: CALC.v1 | From: PAY", request);
    assert_eq!(reply.status(), 202);
}

#[test]
fn an_asynchronous_reply_goes_to_the_nodes_url_and_never_to_reply_to() {
    let node = Receiver::new();
    let stranger = Receiver::new();
    let gateway = async_replier(&node);

    let url = &stranger.url;
    let reply_to = format!("<ReplyTo xmlns='{ADDRESSING}'><Address>{url}</Address></ReplyTo>");
    call_calc(&gateway, &reply_to);

    assert_has(
        &node.wait_for(1)[0].text(),
        &[
            &format!("<wsa:RelatesTo xmlns:wsa=\"{ADDRESSING}\">urn:m&amp;1</wsa:RelatesTo>"),
            ">CALC.v1</wsa:Action>",
            "<soapenv:Body><SUM>4</SUM>",
        ],
    );
    assert!(stranger.requests().is_empty());
}

#[test]
fn a_handlers_own_envelope_gets_the_headers_of_an_asynchronous_reply() {
    let node = Receiver::new();
    let gateway = async_replier(&node);
    let stub = json!({ "operation": "CALC", "body": envelope("", "<OWN/>") });
    gateway.api("/api/stubs", stub);

    call_calc(&gateway, "");
    let expected = "</wsa:RelatesTo></soapenv:Header><soapenv:Body><OWN/>";
    assert_has(&node.wait_for(1)[0].text(), &[expected]);
}

fn get(gateway: &Gateway, tail: &str) -> Message {
    gateway.request(&format!("GET {SOAP}{tail}"), "", "")
}

#[test]
fn a_wsdl_is_generated_and_served_with_the_address_that_the_client_used() {
    let gateway = gateway();
    let headers = "Host: gw.example.edu:81 | X-Forwarded-Proto: https";
    let location = format!("location=\"https://gw.example.edu:81/s/t1{SOAP}/PSFT_HR\"");

    for tail in [
        "/HR.1.wsdl",
        "/PSFT_HR/HR.1.wsdl",
        "?Operation=GetWSDL&wsdl=HR.1",
    ] {
        let line = format!("GET /s/t1{SOAP}{tail}");
        let wsdl = gateway.request(&line, headers, "").text();

        roxmltree::Document::parse(&wsdl).unwrap();
        let actions = ["soapAction=\"QUERY.v1\"", "soapAction=\"SECURE.v1\""];
        assert_has(&wsdl, &actions);
        assert_has(&wsdl, &[&location]);
    }
}

#[test]
fn a_generated_wsdl_gives_the_external_name_as_its_action() {
    for external_name in ["JB_GO", "JB_GO.v1"] {
        let config = config()
            .transaction(transaction("* START.v1 IS").set("external_name", external_name))
            .transaction(transaction("PAY START.v1 IS").set("external_name", "PAYS_OWN"))
            .stub(for_operation("START").set("body", "<OK/>"));
        let gateway = Gateway::start(&config, Store::None);

        let operation = "<wsdl:operation name=\"START\"><soap:operation soapAction=\"JB_GO.v1\"";
        assert_has(&get(&gateway, "/START.1.wsdl").text(), &[operation]);
        let reply = gateway.post_to(SOAP, "SOAPAction: JB_GO.v1", envelope("", ""));
        assert_has(&reply.text(), &["<OK/>"]);
    }
}

#[test]
fn the_inspection_document_lists_the_services() {
    let gateway = gateway();
    for tail in ["/PSFT_HR/inspection.wsil", "?Operation=GetWSIL"] {
        let wsdls = ["/PSFT_HR/HR.1.wsdl", "/PSFT_HR/JOBS.1.wsdl"];
        assert_has(&get(&gateway, tail).text(), &wsdls);
    }
}

#[test]
fn a_misspelt_document_is_told_the_nearest() {
    assert_has(&get(&gateway(), "/hr.1.wsdl").text(), &["write HR.1.wsdl"]);
}

#[test]
fn a_documents_name_is_never_a_path() {
    assert_eq!(get(&gateway(), "/..%2Fpsigw.toml.xsd").status(), 404);
}
