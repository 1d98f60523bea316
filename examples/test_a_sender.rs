//! Tests a small sender against an embedded gateway: `cargo test --example test_a_sender`.

use std::io::{Read, Write};
use std::net::TcpStream;

/// The code under test. It tries three times, always under the same ExternalMessageID.
fn send_person(gateway_url: &str, emplid: &str) -> Result<(), String> {
    let body = format!("<PERSON><EMPLID>{emplid}</EMPLID></PERSON>");
    let request = format!(
        "POST /PSIGW/HttpListeningConnector HTTP/1.0\r\nFrom: PAYROLL\r\nOperationName: PERSON_SYNC.v1\r\n\
         ExternalMessageID: person-{emplid}\r\nContent-Length: {}\r\n\r\n{body}",
        body.len()
    );
    let post = || {
        let (mut stream, mut reply) = (
            TcpStream::connect(gateway_url.trim_start_matches("http://")).ok()?,
            String::new(),
        );
        stream.write_all(request.as_bytes()).ok()?;
        stream
            .read_to_string(&mut reply)
            .ok()
            .filter(|_| reply.contains("</IBResponse>"))
            .map(|_| reply)
    };
    let reply = (0..3).find_map(|_| post()).ok_or("no reply")?;
    // An error comes inside HTTP 200.
    if reply.contains("<StatusCode>0</StatusCode>") {
        Ok(())
    } else {
        Err(reply)
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let gateway = psigw::Gateway::builder().start()?;
    send_person(gateway.url(), "KU0007")?;
    println!("{:#?}", gateway.requests()?);
    Ok(())
}

#[cfg(test)]
mod tests {
    use psigw::{Error, Gateway};

    use super::send_person;

    const CATALOG: &str = r#"
        node = [{ name = "PAYROLL" }]
        transaction = [{ node = "PAYROLL", operation = "PERSON_SYNC", version = "v1", type = "IA" }]
    "#;

    #[test]
    fn the_person_arrives() -> Result<(), Error> {
        let gateway = Gateway::start(CATALOG)?;
        assert_eq!(send_person(gateway.url(), "KU0007"), Ok(()));
        gateway.verify(r#"{"operation": "PERSON_SYNC", "xpath": "//EMPLID = 'KU0007'", "no_refusals": true}"#).map(drop)
    }

    #[test]
    fn a_refusal_is_noticed() -> Result<(), Error> {
        let gateway = Gateway::start(CATALOG)?;
        gateway.fault(r#"{"error": "no-transaction"}"#)?;
        assert!(
            send_person(gateway.url(), "KU0007")
                .unwrap_err()
                .contains("(158,505)")
        );
        Ok(())
    }

    #[test]
    fn a_lost_acknowledgement_makes_no_duplicate() -> Result<(), Error> {
        let gateway = Gateway::start(CATALOG)?;
        gateway.fault(r#"{"break": "lose-ack", "times": 1}"#)?;
        assert_eq!(send_person(gateway.url(), "KU0007"), Ok(()));
        gateway
            .verify(r#"{"operation": "PERSON_SYNC", "count": 2, "messages": 1}"#)
            .map(drop)
    }
}
