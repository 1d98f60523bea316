//! A node's `oauth2`, `rate`, `proxy` and `old_password`.

use std::io::{BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use super::*;

const SECRET: &str = "s3cret+word";

/// Hands out `token-1`, `token-2` and so on, each with this `expires_in`.
fn issuing(expires_in: &'static str) -> impl Fn(&Message) -> Answer + Send + Sync {
    let count = AtomicUsize::new(0);
    move |_| {
        let number = count.fetch_add(1, SeqCst) + 1;
        let json = format!(r#"{{"access_token": "token-{number}", "expires_in": {expires_in}}}"#);
        Answer::status(200).body(json)
    }
}

fn with_oauth2(receiver: &Receiver, token_url: &str) -> Hub {
    Hub::to(receiver)
        .node("oauth2.token_url", token_url)
        .node("oauth2.client_id", "hub")
        .node("oauth2.client_secret", SECRET)
}

fn unordered(hub: Hub) -> Hub {
    hub.change(|config| config.set_in("queue", named("WORK"), "ordered", false))
}

fn tokens(receiver: &Receiver) -> Vec<String> {
    let token = |request: &Message| request.header("Authorization").unwrap()[7..].to_owned();
    receiver.requests().iter().map(token).collect()
}

/// Looks in the log, the API's replies and the store's files.
#[track_caller]
fn assert_shown_nowhere(gateway: &Gateway, secrets: &[&str]) {
    let mut shown = gateway.log();
    let id = &gateway.sql("SELECT IBTRANSACTIONID FROM PSAPMSGPUBHDR")[0];
    for route in ["catalog", "health", "requests", &format!("messages/{id}")] {
        shown += &gateway.api(&format!("/api/{route}"), None).to_string();
    }
    for file in ["psigw.db", "psigw.db-wal"] {
        let bytes = std::fs::read(gateway.folder().join(file)).unwrap_or_default();
        shown += &String::from_utf8_lossy(&bytes);
    }

    for secret in secrets {
        assert!(!shown.contains(secret), "{secret} is shown");
    }
}

#[test]
fn one_token_serves_all_workers() {
    let [login, receiver] = [Receiver::replying(issuing("3600")), Receiver::new()];
    let hub = with_oauth2(&receiver, &login.url).node("oauth2.scope", "a b");
    let gateway = unordered(hub).start();
    gateway.monitor("pause node A").ok();
    for _ in 0..8 {
        gateway.post(JOB, "<a/>").accepted();
    }

    gateway.monitor("resume node A").ok();

    receiver.wait_for(8);
    assert_eq!(tokens(&receiver), ["token-1"; 8]);
    assert_eq!(login.bodies(), ["grant_type=client_credentials&scope=a+b"]);
    let basic = format!("Basic {}", base64(b"hub:s3cret%2Bword"));
    assert_eq!(login.requests()[0].header("Authorization"), Some(&*basic));
}

#[test]
fn the_secret_can_come_from_the_environment_and_go_in_the_body() {
    let [login, receiver] = [Receiver::replying(issuing("3600")), Receiver::new()];
    let gateway = Hub::to(&receiver)
        .node("oauth2.token_url", &*login.url)
        .node("oauth2.client_id", "hub")
        .node("oauth2.client_secret_env", "WORD")
        .node("oauth2.client_auth", "body")
        .start_with(Store::Sqlite, "export WORD=w; exec psigw");

    deliver(&gateway, "<a/>");

    assert_has(&login.bodies()[0], &["client_id=hub&client_secret=w"]);
    assert_eq!(login.requests()[0].header("Authorization"), None);
}

#[test]
fn a_token_is_renewed_before_it_expires() {
    let [login, receiver] = [Receiver::replying(issuing("\"1\"")), Receiver::new()];
    let gateway = with_oauth2(&receiver, &login.url).start();
    deliver(&gateway, "<a/>");

    std::thread::sleep(Duration::from_millis(800));
    deliver(&gateway, "<a/>");

    assert_eq!(tokens(&receiver), ["token-1", "token-2"]);
}

#[test]
fn a_refused_token_is_replaced_once_and_shown_nowhere() {
    let login = Receiver::replying(issuing("3600"));
    let receiver = Receiver::replying(|request| Answer::status(401).body(&request.head));
    let gateway = with_oauth2(&receiver, &login.url).start();

    assert_has(&failure(&gateway, "<a/>"), &["HTTP 401", "Bearer ***"]);

    assert_eq!(tokens(&receiver), ["token-1", "token-2"]);
    assert_shown_nowhere(&gateway, &["token-1", "token-2", SECRET]);
}

#[test]
fn a_token_service_that_is_down_is_an_outage_and_uses_no_retries() {
    let port = free_port();
    let receiver = Receiver::new();
    let gateway = with_oauth2(&receiver, &format!("http://127.0.0.1:{port}/")).start();
    let id = gateway.post(JOB, "<a/>").accepted();
    gateway.wait_for_rows("SELECT MSGNODENAME FROM PSNODESDOWN", &["A"]);
    wait_for("why names it", || {
        why(&gateway, &id).contains("token service")
    });

    let tries = AtomicUsize::new(0);
    let issue = issuing("3600");
    let _login = Receiver::replying_on(port, move |request| match tries.fetch_add(1, SeqCst) {
        0 => Answer::hang_up(),
        1..=3 => Answer::status(503),
        _ => issue(request),
    });

    gateway.wait_for_rows(
        "SELECT STATUSSTRING, RETRYCOUNT FROM PSAPMSGPUBCON",
        &["DONE|0"],
    );
}

#[test]
fn a_refused_client_is_an_error_that_does_not_repeat_the_secret() {
    let json = format!(r#"{{"error": "invalid_client", "error_description": "not {SECRET}"}}"#);
    let login = Receiver::always(Answer::status(400).body(json));
    let gateway = with_oauth2(&Receiver::new(), &login.url).start();

    assert_has(&failure(&gateway, "<a/>"), &["invalid_client", "oauth2"]);
    assert_shown_nowhere(&gateway, &[SECRET]);
}

#[test]
fn a_rate_holds_for_all_workers_and_pieces_together() {
    let receiver = Receiver::new();
    let hub = Hub::to(&receiver).node("rate", 20).outbound("split", "//P");
    let gateway = unordered(hub).start();
    let started = Instant::now();

    for _ in 0..4 {
        gateway.post(JOB, "<M><P/><P/><P/></M>").accepted();
    }
    receiver.wait_for(12);

    // Only a lower bound, which no slow machine can break.
    assert!(started.elapsed() >= Duration::from_millis(11 * 50));
}

#[test]
fn a_call_that_gets_no_turn_is_busy() {
    let gateway = Hub::to(&Receiver::new())
        .change(|config| config.transactions(&["SRC ASK.v1 IS", "A ASK.v1 OS"]))
        .setting("delivery.timeout", "2s")
        .node("rate", 0.001)
        .start();
    let ask = || gateway.post("From: SRC | OperationName: ASK.v1", "<a/>");

    assert_eq!(ask().header("x-psigw-reason"), None);
    assert_has(&ask().refused("busy"), &["rate"]);
}

#[test]
fn plain_http_goes_to_the_proxy_with_its_whole_url() {
    let [proxy, target] = [Receiver::new(), Receiver::new()];
    let address = proxy.url.replace("//", "//me:p%40ss@").replace("/in", "");
    let gateway = Hub::to(&target)
        .node("proxy_env", "WAY")
        .start_with(Store::Sqlite, &format!("export WAY={address}; exec psigw"));

    deliver(&gateway, "<a/>");

    let request = proxy.requests().remove(0);
    let basic = format!("Basic {}", base64(b"me:p@ss"));
    assert_eq!(request_line(&request), format!("POST {}", target.url));
    assert_eq!(request.header("Proxy-Authorization"), Some(&*basic));
    assert_eq!(target.requests().len(), 0);
}

#[test]
fn tls_goes_through_the_proxy_in_a_tunnel() {
    let (certificate, key) = identity();
    let (port, seen) = tunnelling_proxy(&certificate, &key);
    let hub = Hub::of(hub_config(&[("A", "https://localhost:1/in")]))
        .node("proxy", format!("http://me:pass@127.0.0.1:{port}"))
        .node("ca", "ca.pem")
        .file("ca.pem", certificate);

    deliver(&hub.start(), "<a/>");

    let [connect, inside] = seen.recv().unwrap();
    assert_eq!(request_line(&connect), "CONNECT localhost:1");
    assert!(connect.header("Proxy-Authorization").is_some());
    assert_eq!(request_line(&inside), "POST /in");
    assert_eq!(inside.header("Proxy-Authorization"), None);
}

#[test]
fn a_proxy_that_is_down_is_an_outage_and_its_password_is_shown_nowhere() {
    let address = format!("127.0.0.1:{}", free_port());
    let gateway = Hub::to(&Receiver::new())
        .node("proxy", format!("http://me:proxy-word@{address}"))
        .start();

    let id = gateway.post(JOB, "<a/>").accepted();

    gateway.wait_for_rows("SELECT MSGNODENAME FROM PSNODESDOWN", &["A"]);
    wait_for("why names it", || why(&gateway, &id).contains(&address));
    assert_shown_nowhere(&gateway, &["proxy-word", &base64(b"me:proxy-word")]);
}

#[test]
fn the_old_password_is_accepted_beside_the_new_and_never_presented() {
    let receiver = Receiver::new();
    let gateway = Hub::to(&receiver)
        .change(|config| config.transactions(&["A JOB.v1 IA"]))
        .node("kind", "peoplesoft")
        .node("password", "new-word")
        .node("old_password_env", "OLD")
        .start_with(Store::Sqlite, "export OLD=old-word; exec psigw");
    let send = |password| {
        let headers = format!("From: A | OperationName: JOB.v1 | Password: {password}");
        gateway.post(&headers, "<a/>")
    };

    send("new-word").accepted();
    send("old-word").accepted();
    send("other").refused("bad-password");

    gateway.post(JOB, "<a/>").accepted();
    assert_has(&receiver.wait_for(1)[0].text(), &["new-word"]);
    assert_shown_nowhere(&gateway, &["old-word"]);
}

/// A proxy that takes one CONNECT, and itself plays the TLS server behind it. It reports that
/// request, and the one inside the tunnel.
fn tunnelling_proxy(certificate: &str, key: &str) -> (u16, mpsc::Receiver<[Message; 2]>) {
    use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};

    let chain = vec![CertificateDer::from_pem_slice(certificate.as_bytes()).unwrap()];
    let key = PrivateKeyDer::from_pem_slice(key.as_bytes()).unwrap();
    let provider = rustls::crypto::aws_lc_rs::default_provider();
    let tls = rustls::ServerConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(chain, key)
        .unwrap();

    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let (report, seen) = mpsc::channel();
    std::thread::spawn(move || {
        let mut stream: TcpStream = listener.accept().unwrap().0;
        let connect = Message::read(&mut BufReader::new(&stream)).unwrap();
        stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();

        let session = rustls::ServerConnection::new(Arc::new(tls)).unwrap();
        let mut tunnel = rustls::StreamOwned::new(session, stream);
        let inside = Message::read(&mut BufReader::new(&mut tunnel)).unwrap();
        let answer = b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n";
        tunnel.write_all(answer).unwrap();
        report.send([connect, inside]).unwrap();
    });
    (port, seen)
}
