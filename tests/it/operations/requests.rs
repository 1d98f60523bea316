//! What the journal gives out of a request as it came.

use base64::Engine;

use super::*;

const PASSWORD: &str = "s3cret-w0rd";

/// All that is shown of the newest request, with the body for sending it again decoded.
fn shown(gateway: &Gateway) -> String {
    let path = format!("/api/requests/{}", gateway.last()["number"]);
    let resend = gateway.api(&format!("{path}/resend"), None);

    let mut text = gateway.api(&path, None).to_string();
    for piece in resend["pieces"].as_array().into_iter().flatten() {
        let bytes = base64::engine::general_purpose::STANDARD.decode(piece.as_str().unwrap());
        text += &String::from_utf8_lossy(&bytes.unwrap()).replace('\0', "");
    }
    text + &resend["differences"].to_string()
}

fn soap(header: &str) -> String {
    format!(
        "<s:Envelope xmlns:s='http://schemas.xmlsoap.org/soap/envelope/'><s:Header>{header}\
         </s:Header><s:Body><MARK/></s:Body></s:Envelope>"
    )
}

#[test]
fn no_envelope_gives_its_password_away_however_it_is_packed() {
    let from =
        format!("<From><RequestingNode>FIN</RequestingNode><Password>{PASSWORD}</Password></From>");
    let info = format!("<ExternalOperationName>PERSON.v1</ExternalOperationName>{from}");
    let token = format!(
        "<w:Security xmlns:w='http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss-wssecurity-secext-1.0.xsd'>\
         <w:UsernameToken><w:Username>U</w:Username><w:Password>{PASSWORD}</w:Password></w:UsernameToken></w:Security>"
    );
    let action = format!(
        "<a:Action xmlns:a='http://www.w3.org/2005/08/addressing'>#PERSON.v1#FIN#{PASSWORD}#</a:Action>"
    );
    let envelopes = [
        (
            HTTP,
            format!(
                "<IBRequest>{info}<ContentSections><ContentSection><Data><![CDATA[<MARK/>]]></Data></ContentSection></ContentSections></IBRequest>"
            ),
        ),
        (HTTP, format!("<IBRequest><MARK/>{info}<unclosed>")),
        (
            HTTP,
            format!("MARK=1&From=FIN&Password={PASSWORD}&OperationName=PERSON.v1"),
        ),
        (PEOPLESOFT, mime(&format!("<MARK/>{info}"), &["<a/>"])),
        (SOAP, soap(&token)),
        (SOAP, soap(&action)),
        (
            "/PSIGW/PS81ListeningConnector",
            format!("<request><MARK/><from node='FIN' password='{PASSWORD}'/></request>"),
        ),
    ];
    let gateway = Gateway::start(&payroll_config(), Store::None);

    for (path, envelope) in envelopes {
        let is_form = envelope.starts_with("MARK");
        let media_type = if is_form {
            "application/x-www-form-urlencoded"
        } else {
            "text/xml"
        };
        let mut forms = vec![
            ("identity", envelope.clone().into_bytes()),
            ("gzip", gzip(&envelope)),
            ("deflate", zlib(&envelope)),
            ("base64(deflate)", packed(&envelope).into_bytes()),
            ("identity", packed(&envelope).into_bytes()),
        ];
        forms.extend(
            envelope
                .starts_with('<')
                .then(|| ("identity", utf16(&envelope))),
        );

        for (encoding, bytes) in forms {
            gateway.post_to(
                path,
                &format!("Content-Type: {media_type} | Content-Encoding: {encoding}"),
                bytes,
            );

            let text = shown(&gateway);
            assert!(!text.contains(PASSWORD), "{encoding}: {text}");
            assert!(text.contains("MARK"), "{encoding} of {envelope}: {text}");
        }
    }
}

#[test]
fn an_envelope_with_a_password_in_a_compressed_part_is_not_given_out() {
    let gateway = Gateway::start(&payroll_config(), Store::None);
    let section = format!("<a><Password>{PASSWORD}</Password></a>");

    gateway.post_to(
        PEOPLESOFT,
        "",
        mime(
            "<From><RequestingNode>NOBODY</RequestingNode></From>",
            &[&section],
        ),
    );

    let text = shown(&gateway);
    assert_has(&text, &["The body cannot be given"]);
    assert!(!text.contains(&packed(&section)[..20]), "{text}");
}

#[test]
fn a_body_that_was_cut_says_so() {
    let gateway = Gateway::start(&payroll_config(), Store::None);

    gateway.post("From: NOBODY", "x".repeat(100_000));

    assert_eq!(gateway.last()["body_truncated"], true);
    assert_has(&shown(&gateway), &["The body cannot be given"]);
}

#[test]
fn a_reply_that_went_as_gzip_is_shown_as_text() {
    let rest = named("BALANCE")
        .set("rest.method", "GET")
        .set("rest.gzip", true);
    let gateway = Gateway::start(
        &payroll_config().node(named("ANONYMOUS")).operation(rest),
        Store::None,
    );

    let reply = gateway.request(
        &format!("GET {REST}/PSFT_HR/BALANCE.v1/"),
        "Accept-Encoding: gzip",
        "",
    );

    assert_eq!(reply.header("Content-Encoding"), Some("gzip"));
    assert_eq!(gateway.api("/api/requests/1", None)["reply"], "<B>12</B>");
}

#[test]
fn a_logs_plain_and_compressed_bodies_are_decoded_in_order() {
    let gateway = Gateway::start(&payroll_config(), Store::None);
    let part = |id: &str, text: &str| {
        format!("--Integration_Server_MIME_Boundary\r\nContent-ID: {id}\r\n\r\n{text}\r\n")
    };
    let info = "<IBInfo><ContentSections><ContentSection><ID>ContentSection0</ID></ContentSection></ContentSections></IBInfo>";
    let plain = part("IBInfo", info) + &part("ContentSection0", "<first/>");
    let log = format!(
        "{plain}--Integration_Server_MIME_Boundary--\r\nLater:\r\n{}",
        packed("<second/>")
    );

    let decoded = gateway.api("/api/decode", serde_json::json!({ "text": log }));

    assert_eq!(each(&decoded["bodies"], "text"), ["<first/>", "<second/>"]);
}
