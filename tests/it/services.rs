//! SOAP, REST, users, schemas and the documents that describe them.

use std::io::Read;

use serde_json::json;

use crate::rig::*;

const SOAP_11: &str = "http://schemas.xmlsoap.org/soap/envelope/";
const SOAP_12: &str = "http://www.w3.org/2003/05/soap-envelope";

pub fn envelope(header: &str, body: &str) -> String {
    format!(
        "\n<e:Envelope xmlns:e='{SOAP_11}'><e:Header>{header}</e:Header><e:Body>{body}</e:Body></e:Envelope>"
    )
}

fn token(user: &str, password: &str) -> String {
    format!(
        "<w:Security xmlns:w='urn:wsse' w:mustUnderstand='1'><w:UsernameToken><w:Username>{user}</w:Username><w:Password>{password}</w:Password></w:UsernameToken></w:Security>"
    )
}

fn services() -> Gateway {
    let tables = r#"
        node = [{ name = 'ANONYMOUS' }, { name = 'PAY', password = 'a/b' }]
        user = [{ name = 'APP', password = 'pw' }, { name = 'GUEST', password = 'pw' }]
        operation = [
            { name = 'SECURE', users = ['APP'], service = 'HR' },
            { name = 'QUERY', service = 'HR' },
            { name = 'JOBS', version = [{ name = 'v1', rowset.JOB = { EMPLID = 'CHAR', EFFDT = 'DATE', RATE = 'NUMBER' } }] },
            { name = 'EMP', users = ['APP'], rest = { method = 'get', templates = ['employee/{id}', 'employee/me', '?name={who}'], gzip = true } },
            { name = 'HIRE', rest = { method = 'POST', status = 201 } },
        ]
        stub = [
            { operation = 'QUERY', body = '<?xml version="1.0"?><ROWS>3</ROWS>' },
            { operation = 'SECURE', body = '<OK/>' },
            { operation = 'EMP', body = '{"id": "{{ path.id }}", "who": "{{ path.who }}"}' },
            { operation = 'HIRE', body = "hired {{ json('names.1') }}" },
        ]
    "#;
    Gateway::start(
        &(tables.to_owned()
            + &transactions(&[
                "* QUERY.v1 IS",
                "* SECURE.v1 IS",
                "* JOBS.v1 IA",
                "* EMP.v1 IS",
                "* HIRE.v1 IS",
            ])),
        Store::Memory,
    )
}

#[test]
fn every_way_of_naming_a_soap_operation_gets_the_same_reply() {
    let gateway = services();
    let expected = format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?><soapenv:Envelope xmlns:soapenv=\"{SOAP_11}\"><soapenv:Body><ROWS>3</ROWS></soapenv:Body></soapenv:Envelope>"
    );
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
        (format!("{HTTP}/HR.1.wsdl"), "SOAPAction: QUERY.v1"),
    ];
    cases.iter().for_each(|(path, headers)| {
        assert_eq!(
            gateway.post_to(path, headers, envelope("", "<Q/>")).text(),
            expected,
            "{path} {headers}"
        )
    });
    for headers in [
        "Content-Type: application/soap+xml; charset=utf-8; action=\"QUERY.v1\"",
        "Content-Type: text/xml | SOAPAction: QUERY.v1",
    ] {
        assert_eq!(
            gateway
                .post_to(SOAP, headers, envelope("", "").replace(SOAP_11, SOAP_12))
                .text(),
            expected.replace(SOAP_11, SOAP_12)
        );
    }
    let inheriting = envelope("", "<p:Q xmlns:own='o' t='x:int'><own:a/></p:Q>").replace(
        "<e:Body>",
        "<e:Body xmlns='d' xmlns:p='p' xmlns:x='x' xmlns:own='outer'>",
    );
    gateway.post_to(SOAP, "SOAPAction: QUERY", inheriting);
    assert_eq!(
        gateway.last()["body"],
        "<p:Q xmlns=\"d\" xmlns:p=\"p\" xmlns:x=\"x\" xmlns:own='o' t='x:int'><own:a/></p:Q>"
    );
}

#[test]
fn faults_are_exactly_peoplesofts() {
    let gateway = services();
    let secure =
        |header: &str| gateway.post_to(SOAP, "SOAPAction: SECURE.v1", envelope(header, ""));
    assert_has(&secure(&token("APP", "pw")).text(), &["<OK/>"]);
    assert_eq!(
        secure(&token("GUEST", "pw")).text(),
        format!(
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?><SOAP-ENV:Envelope xmlns:SOAP-ENV=\"{SOAP_11}\"><SOAP-ENV:Body><SOAP-ENV:Fault><faultcode>SOAP-ENV:Server</faultcode>\
         <faultstring>null</faultstring><detail><IBResponse type=\"error\" xmlns=\"\"><DefaultTitle>Integration Broker Response</DefaultTitle><StatusCode>20</StatusCode>\
         <MessageID>536</MessageID><DefaultMessage><![CDATA[User GUEST not authorized to invoke Service Operation SECURE. (158,536)]]></DefaultMessage><MessageParameters>\
         <Parameter><![CDATA[GUEST]]></Parameter><Parameter><![CDATA[SECURE]]></Parameter></MessageParameters></IBResponse></detail></SOAP-ENV:Fault></SOAP-ENV:Body></SOAP-ENV:Envelope>"
        )
    );
    let cases = [
        (secure(&token("APP", "no")), "bad-user", "<MessageID>45<"),
        (secure(&token("PAY", "a/b")), "bad-user", "<MessageID>55<"),
        (secure(""), "not-authorized", "<MessageID>536<"),
        (
            gateway.post_to(SOAP, "", envelope("", "<QUERY/>")),
            "missing-operation",
            "SOAPAction",
        ),
        (
            gateway.post_to(SOAP, "SOAPAction: QUERY", "<a/>"),
            "bad-envelope",
            "SOAP-ENV:Client</faultcode><faultstring>The message being processed is invalid",
        ),
        (
            gateway.post(
                "SOAPAction: QUERY",
                format!("<!DOCTYPE a>{}", envelope("", "")),
            ),
            "bad-envelope",
            "<MessageID>10501<",
        ),
        (
            gateway.post_to(
                SOAP,
                "SOAPAction: NONE",
                envelope("", "").replace(SOAP_11, SOAP_12),
            ),
            "no-transaction",
            "SOAP-ENV:Receiver</SOAP-ENV:Value></SOAP-ENV:Code><SOAP-ENV:Reason>",
        ),
    ];
    for (reply, reason, text) in cases {
        reply.refused(reason);
        assert_has(
            &(reply.head.clone() + &reply.text()),
            &["HTTP/1.1 500", text],
        );
    }
}

#[test]
fn rest_takes_methods_templates_and_basic_and_tells_a_wrong_node_from_a_wrong_operation() {
    let gateway = services();
    let basic = |pair: &str| format!("Authorization: Basic {}", base64(pair.as_bytes()));
    let get = |path: &str| gateway.request(&format!("GET {REST}{path}"), &basic("APP:pw"), "");
    assert_eq!(
        get("/PSFT_HR/EMP.v1/employee/K%22U").text(),
        r#"{"id": "K\"U", "who": ""}"#
    );
    assert_eq!(
        get("/EMP.v1/employee/me").text(),
        r#"{"id": "", "who": ""}"#
    );
    assert_eq!(
        get("/EMP.v1/?name=a+b&From=2020").text(),
        r#"{"id": "", "who": "a b"}"#
    );
    assert_has(
        &get("/PSFT_XX/EMP.v1/employee/1").refused("wrong-destination"),
        &["It is the node that is wrong"],
    );
    assert_has(
        &get("/PSFT_HR/EMP/employee/1").refused("no-transaction"),
        &["PSFT_HR/OPERATION.v1/"],
    );
    assert_has(
        &get("/EMP.v1/staff/1").refused("no-transaction"),
        &["employee/{id}"],
    );
    assert_has(&get("/HIRE.v1").refused("no-transaction"), &["Use POST"]);
    let missing = get("/PSFT_HR/NONE.v1/");
    assert_eq!(
        (missing.status(), missing.text().as_str()),
        (
            500,
            "<HTML><HEAD><TITLE>RESTListeningConnector</TITLE></HEAD><BODY>Unable to find a Routing corresponding to the incoming request message.</BODY></HTML>"
        )
    );
    for headers in [String::new(), basic("APP:no"), basic("GUEST:pw")] {
        assert_has(
            &gateway
                .request(&format!("GET {REST}/EMP.v1/employee/1"), &headers, "")
                .head,
            &["HTTP/1.1 401", "Basic realm"],
        );
    }
    let (zipped, mut text) = (
        gateway.request(
            &format!("GET {REST}/EMP.v1/employee/1"),
            &(basic("APP:pw") + " | Accept-Encoding: br, gzip"),
            "",
        ),
        String::new(),
    );
    flate2::read::GzDecoder::new(&zipped.body[..])
        .read_to_string(&mut text)
        .unwrap();
    assert_eq!(
        (text.as_str(), zipped.header("Content-Type")),
        (
            r#"{"id": "1", "who": ""}"#,
            Some("application/json; charset=UTF-8")
        )
    );
    let hired = gateway.post_to(
        &format!("{REST}/HIRE.v1"),
        "Accept-Encoding: gzip",
        r#"{"names": ["a", "{{ 7 * 7 }}"]}"#,
    );
    assert_eq!(
        (hired.status(), hired.text().as_str()),
        (201, "hired {{ 7 * 7 }}")
    );
    let openapi = get("/openapi.json").json();
    assert_eq!(
        (
            &openapi["paths"]["/EMP.v1/employee/{id}"]["get"]["parameters"][0]["name"],
            &openapi["servers"][0]["url"]
        ),
        (
            &"id".into(),
            &format!("{}{REST}/PSFT_HR", gateway.url()).into()
        )
    );
}

#[test]
fn a_rowset_that_breaks_its_definition_gets_the_path_the_value_and_the_rule() {
    let gateway = services();
    let good = "<JOBS><FieldTypes><JOB class='R'><EFFDT type='DATE'/><RATE type='NUMBER'/></JOB><PSCAMA class='R'/></FieldTypes><MsgData><Transaction>\
                <JOB class='R'><EFFDT>2026-02-28</EFFDT><RATE>-1.5</RATE></JOB><PSCAMA class='R'><AUDIT_ACTN>A</AUDIT_ACTN></PSCAMA></Transaction></MsgData></JOBS>";
    let one_way = gateway.post_to(SOAP, "SOAPAction: JOBS.v1", envelope("", good));
    assert_eq!((one_way.status(), one_way.body.len()), (202, 0));
    let cases = [
        (
            "02-28",
            "02-30",
            "/JOBS/MsgData/Transaction[1]/JOB/EFFDT: \"2026-02-30\" is not a DATE",
        ),
        ("-1.5", "1,5", "\"1,5\" is not a NUMBER"),
        (
            "type='DATE'",
            "type='CHAR'",
            "/JOBS/FieldTypes/JOB/EFFDT: its type is \"CHAR\", but the field is DATE",
        ),
        ("<RATE type='NUMBER'/>", "", "does not list JOB.RATE"),
        ("RATE>", "RAET>", "Did you mean RATE"),
        (
            "<PSCAMA class='R'><AUDIT_ACTN>A</AUDIT_ACTN></PSCAMA>",
            "",
            "ends in a PSCAMA",
        ),
        (">A<", ">X<", "\"X\" is not an audit action"),
        ("JOBS>", "JOB_SYNC>", "its message name, JOBS"),
    ];
    cases.iter().for_each(|(right, wrong, rule)| {
        assert_has(
            &gateway
                .post("OperationName: JOBS", good.replace(right, wrong))
                .refused("invalid-body"),
            &[rule],
        )
    });
}

#[test]
fn a_wsdl_is_generated_and_served_with_the_address_that_the_client_used() {
    let gateway = services();
    for path in [
        "/HR.1.wsdl",
        "/PSFT_HR/HR.1.wsdl",
        "?Operation=GetWSDL&wsdl=HR.1",
    ] {
        let wsdl = gateway
            .request(
                &format!("GET /s/t1{SOAP}{path}"),
                "Host: gw.example.edu:81 | X-Forwarded-Proto: https",
                "",
            )
            .text();
        roxmltree::Document::parse(&wsdl).unwrap();
        assert_has(
            &wsdl,
            &[
                "soapAction=\"QUERY.v1\"",
                "soapAction=\"SECURE.v1\"",
                &format!("location=\"https://gw.example.edu:81/s/t1{SOAP}/PSFT_HR\""),
            ],
        );
    }
    for path in ["/PSFT_HR/inspection.wsil", "?Operation=GetWSIL"] {
        assert_has(
            &gateway.request(&format!("GET {SOAP}{path}"), "", "").text(),
            &["/PSFT_HR/HR.1.wsdl", "/PSFT_HR/JOBS.1.wsdl"],
        );
    }
    assert_has(
        &gateway
            .request(&format!("GET {SOAP}/hr.1.wsdl"), "", "")
            .text(),
        &["write HR.1.wsdl"],
    );
    assert_eq!(
        gateway
            .request(&format!("GET {SOAP}/..%2Fpsigw.toml.xsd"), "", "")
            .status(),
        404
    );
}

#[test]
fn an_asynchronous_reply_goes_to_the_nodes_url_and_never_to_reply_to() {
    let (node, stranger) = (Receiver::new(), Receiver::new());
    let config = format!(
        "node = [{{ name = 'PAY', url = '{}' }}]\noperation = [{{ name = 'CALC', async_reply = true }}]\nstub = [{{ operation = 'CALC', body = '<SUM>4</SUM>' }}]\n",
        node.url
    );
    let gateway = Gateway::start(
        &(config + &transactions(&["PAY CALC.v1 IA"])),
        Store::Memory,
    );
    let addressing = "http://www.w3.org/2005/08/addressing";
    let header = format!(
        "<MessageID xmlns='{addressing}'>urn:m&amp;1</MessageID><ReplyTo xmlns='{addressing}'><Address>{}</Address></ReplyTo>",
        stranger.url
    );
    assert_eq!(
        gateway
            .post_to(
                SOAP,
                "SOAPAction: CALC.v1 | From: PAY",
                envelope(&header, "<ADD/>")
            )
            .status(),
        202
    );
    assert_has(
        &node.wait_for(1)[0].text(),
        &[
            &format!("<wsa:RelatesTo xmlns:wsa=\"{addressing}\">urn:m&amp;1</wsa:RelatesTo>"),
            ">CALC.v1</wsa:Action>",
            "<soapenv:Body><SUM>4</SUM>",
        ],
    );
    gateway.api(
        "/api/stubs",
        json!({ "operation": "CALC", "body": envelope("", "<OWN/>") }),
    );
    gateway.post_to(
        SOAP,
        "SOAPAction: CALC.v1 | From: PAY",
        envelope(&header, "<ADD/>"),
    );
    assert_has(
        &node.wait_for(2)[1].text(),
        &["</wsa:RelatesTo></soapenv:Header><soapenv:Body><OWN/>"],
    );
    assert!(stranger.requests().is_empty());
}

#[test]
fn whatever_a_handler_answers_the_reply_is_a_sound_envelope_of_the_right_version() {
    let gateway = services();
    let ask = |answer: &str, namespace: &str| {
        gateway.api(
            "/api/stubs",
            json!({ "operation": "QUERY", "body": answer }),
        );
        let reply = gateway.post_to(
            SOAP,
            "SOAPAction: QUERY",
            envelope("", "").replace(SOAP_11, namespace),
        );
        let text = reply.text();
        let tree = roxmltree::Document::parse(text.trim_start()).unwrap();
        let content = tree
            .root_element()
            .last_element_child()
            .unwrap()
            .first_element_child()
            .unwrap();
        (
            reply.status(),
            tree.root_element().tag_name().namespace() == Some(namespace),
            content.tag_name().name().to_owned(),
        )
    };
    assert_eq!(ask(&envelope("", "<A/>"), SOAP_11), (200, true, "A".into()));
    assert_eq!(ask(&envelope("", "<A/>"), SOAP_12), (200, true, "A".into()));
    assert_eq!(
        ask(&envelope("", "<e:Fault/>"), SOAP_11),
        (500, true, "Fault".into())
    );
    assert_eq!(
        ask(&envelope("", "<Fault xmlns='urn:app'/>"), SOAP_11),
        (200, true, "Fault".into())
    );
    assert_eq!(
        ask(&format!("<Fault xmlns='{SOAP_11}'/>"), SOAP_12),
        (500, false, "Fault".into())
    );
    assert_eq!(
        ask(
            &envelope("", &format!("<A>{}</A>", "<b/>".repeat(50_000))),
            SOAP_12
        ),
        (200, true, "A".into())
    );
    assert_eq!(
        ask("<!DOCTYPE html><html><br></html>", SOAP_11),
        (200, true, "data".into())
    );
    let foreign = gateway.post_to(
        SOAP,
        "SOAPAction: QUERY",
        envelope("", "").replace(SOAP_11, "urn:other"),
    );
    assert_has(&foreign.text(), &["<faultcode>SOAP-ENV:VersionMismatch<"]);
    let attached = gateway.post_to(
        SOAP,
        "Content-Type: multipart/related; boundary=B",
        "--B\r\n\r\n<a/>\r\n--B--",
    );
    assert_has(&attached.refused("bad-envelope"), &["MTOM"]);
}
