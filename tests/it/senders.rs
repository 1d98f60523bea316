//! Replies that must be worded as captured ones are, and the logs that people bring.

use crate::rig::*;
use crate::services::{SOAP_11, call_secure, config, envelope, envelope_in, gateway, token};

const NOT_SOAP: &str = "<faultstring>PeopleSoftServiceListeningConnector: HTTPRequest : \
    Invalid SoapRequest - Wrong SoapVersion</faultstring>";

#[test]
fn a_body_that_is_not_soap_gets_the_captured_fault() {
    let expected = format!(
        "<?xml version=\"1.0\"?><SOAP-ENV:Envelope xmlns:SOAP-ENV=\"{SOAP_11}\"><SOAP-ENV:Body>\
         <SOAP-ENV:Fault><faultcode>SOAP-ENV:Client</faultcode>{NOT_SOAP}<detail>\
         <IBResponse type=\"error\" xmlns=\"\">\
         <DefaultTitle>Integration Broker Response</DefaultTitle><StatusCode>20</StatusCode>\
         <MessageID>10501</MessageID>\
         <DefaultMessage><![CDATA[The message being processed is invalid]]></DefaultMessage>\
         </IBResponse></detail></SOAP-ENV:Fault></SOAP-ENV:Body></SOAP-ENV:Envelope>"
    );

    let gateway = gateway();
    for body in ["<a></a>", "{}", ""] {
        let reply = gateway.post_to(SOAP, "", body);
        reply.refused("bad-envelope");
        assert_eq!(reply.status(), 500);
        assert_eq!(reply.text(), expected);
    }
}

#[test]
fn an_envelope_of_no_known_version_is_worded_as_not_soap() {
    let reply = gateway().post_to(SOAP, "", envelope_in("urn:other", "", ""));
    assert_has(&reply.text(), &[NOT_SOAP]);
}

#[test]
fn a_bad_token_has_the_node_as_its_one_parameter() {
    let reply = call_secure(&gateway(), &token("APP", "wrong"));
    let parameters = "<MessageParameters><Parameter><![CDATA[ANONYMOUS]]></Parameter>\
                      </MessageParameters>";
    assert_has(&reply.text(), &[parameters]);
}

#[test]
fn a_node_password_in_a_header_of_a_soap_call_is_taken_with_a_warning() {
    let gateway = gateway();
    let headers = "SOAPAction: QUERY.v1 | From: PAY | Password: a/b";

    assert_eq!(
        gateway.post_to(SOAP, headers, envelope("", "")).status(),
        200
    );
    let lint = gateway.last()["lint"].to_string();
    assert_has(&lint, &["soap-password-header"]);
}

#[test]
fn keys_that_differ_in_a_latin_1_letter_are_two_messages() {
    let gateway = Gateway::start(&config(), Store::Memory);
    let send = |key: &[u8]| {
        let line = format!("POST {HTTP}?Operation=JOBS HTTP/1.1\r\nHost: x\r\nExternalMessageID: ");
        let request = [line.as_bytes(), key, b"\r\nContent-Length: 4\r\n\r\n<a/>"].concat();
        exchange(gateway.port, &request).unwrap().accepted()
    };

    let first = send(b"M\xFCller");
    assert_ne!(send(b"M\xF6ller"), first);
    assert_eq!(send("Müller".as_bytes()), first);
}

/// The message and the parameters of PeopleSoft's error 159,5.
fn parser_error(line: usize, column: usize, cause: &str) -> String {
    let detail = format!(
        "Fatal Error: at file Integration Server  line: {line}  column: {column}  message: {cause}"
    );
    format!(
        "<MessageID>5</MessageID>\
         <DefaultMessage><![CDATA[XML parser error ParseXmlString {detail} (159,5)]]>\
         </DefaultMessage><MessageParameters><Parameter><![CDATA[ParseXmlString]]></Parameter>\
         <Parameter><![CDATA[{detail}]]></Parameter></MessageParameters>"
    )
}

#[test]
fn ill_formed_xml_gets_the_captured_parser_error() {
    let gateway = gateway();
    let cut_off = parser_error(2, 4, "the document ends before it is complete");
    let doctype = parser_error(2, 2, "a DOCTYPE is not allowed");

    for (body, error) in [("<a>\n<b>", cut_off), ("\n <!DOCTYPE a><a/>", doctype)] {
        let reply = gateway.post("OperationName: JOBS", body);
        assert_has(&reply.text(), &["<MessageSet>159</MessageSet>", &error]);
    }
}

#[test]
fn a_stubs_parser_error_is_worded_like_a_real_one() {
    let config = config().stub(for_operation("QUERY").set("error", "bad-xml"));
    let gateway = Gateway::start(&config, Store::None);

    let reply = gateway.post_to(SOAP, "SOAPAction: QUERY", envelope("", ""));
    let error = parser_error(1, 1, "the document is not well-formed");
    assert_has(&reply.text(), &[&error]);
}

fn decode(input: &str) -> Output {
    psigw(folder_with(&[]).path(), "decode", input)
}

#[test]
fn decode_says_that_a_log_holds_no_bodies() {
    for log in [
        "<HTML><BODY><H4>2026-01-02</H4><TEXTAREA>a stack trace</TEXTAREA></BODY>",
        "2026-01-02 03:04:05 ERROR: the target did not answer\n",
        "the target did not answer",
    ] {
        assert_has(&decode(log).failed(), &["holds no message bodies"]);
    }
}

#[test]
fn decode_still_explains_a_damaged_body() {
    let whole = packed("<a>some text that is long enough</a>");
    assert_has(&decode(&whole[..24]).failed(), &["cut off"]);

    let with_stray = format!("{}!{}", &whole[..20], &whole[20..]);
    assert_has(&decode(&with_stray).failed(), &["character 21 is '!'"]);
}
