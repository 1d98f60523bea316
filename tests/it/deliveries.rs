//! What a target's reply, or its silence, means for a contract.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde_json::json;

use crate::rig::*;

const ERROR: &str = "<IBResponse type=\"error\"><StatusCode>20</StatusCode></IBResponse>";
const TRIES: &str = "SELECT STATUSSTRING, RETRYCOUNT FROM PSAPMSGPUBCON";
const ERRORS: &str = "SELECT PSIGW_REASON FROM PSIBERR";

/// A hub whose one message has failed to reach `url`, and will not try again for an hour.
fn backed_off(url: &str) -> (Config, Gateway) {
    let config = hub_config(&[("A", url)]).set("delivery.retry_delay", "1h");
    let gateway = Gateway::start(&config, Store::Sqlite);
    gateway.post(JOB, "<a/>").accepted();
    gateway.wait_for_rows(CONTRACTS, &["RETRY"]);
    (config, gateway)
}

fn closed_url(port: u16) -> String {
    format!("http://127.0.0.1:{port}/")
}

#[test]
fn a_compressed_error_is_no_delivery() {
    let mut cut_off = gzip(ERROR);
    cut_off.truncate(20);
    let long_error = ERROR.replace("</IB", &format!("{}</IB", " ".repeat(2 << 20)));
    let replies = [
        ("gzip", gzip(ERROR)),
        (
            "deflate",
            miniz_oxide::deflate::compress_to_vec_zlib(ERROR.as_bytes(), 6),
        ),
        ("base64(deflate)", packed(ERROR).into()),
        ("gzip", cut_off),
        ("br", vec![0x8B, 0xFF, 0x03]),
        ("gzip", ERROR.into()),
        ("identity, gzip", gzip(ERROR)),
        ("gzip, gzip", gzip(gzip(ERROR))),
        ("identity", gzip(ERROR)),
        ("identity", packed(ERROR).into()),
        ("identity", long_error.clone().into()),
        ("gzip", gzip(&long_error)),
    ];

    for (coding, body) in replies {
        let receiver = Receiver::always(
            Answer::status(200)
                .header("Content-Encoding", coding)
                .body(body),
        );
        let gateway = Gateway::start(&hub_config(&[("A", &receiver.url)]), Store::Sqlite);

        gateway.post(JOB, "<a/>").accepted();

        gateway.wait_for_rows(CONTRACTS, &["ERROR"]);
    }
}

#[test]
fn a_compressed_success_is_a_delivery() {
    for body in [
        gzip("<ok/>"),
        gzip(""),
        gzip(vec![b' '; 3 << 20]),
        Vec::new(),
    ] {
        let receiver = Receiver::always(
            Answer::status(200)
                .header("Content-Encoding", "gzip")
                .body(body),
        );
        let gateway = Gateway::start(&hub_config(&[("A", &receiver.url)]), Store::Sqlite);

        gateway.post(JOB, "<a/>").accepted();

        gateway.wait_for_rows(CONTRACTS, &["DONE"]);
    }
}

#[test]
fn retry_after_sets_the_time_of_the_next_try() {
    let receiver = Receiver::always(Answer::status(429).header("Retry-After", "1800"));
    let gateway = Gateway::start(&hub_config(&[("A", &receiver.url)]), Store::Sqlite);

    gateway.post(JOB, "<a/>").accepted();

    gateway.wait_for_rows(TRIES, &["RETRY|1"]);
    let minutes = "SELECT CAST(ROUND((JULIANDAY(DUE) - JULIANDAY(LASTUPDDTTM)) * 1440) AS INT) \
                   FROM PSIGW_LANE, PSAPMSGPUBCON";
    assert_eq!(gateway.sql(minutes), ["30"]);
}

#[test]
fn a_corrected_url_is_tried_at_once() {
    let receiver = Receiver::new();
    let (config, gateway) = backed_off(&closed_url(free_port()));

    gateway.reload(&config.set_in("node", named("A"), "url", receiver.url.as_str()));

    gateway.wait_for_rows(CONTRACTS, &["DONE"]);
}

#[test]
fn a_corrected_url_ends_an_outage_that_no_contract_waits_on() {
    let (config, gateway) = backed_off(&closed_url(free_port()));
    gateway.monitor("cancel --status retry").ok();
    let receiver = Receiver::new();

    gateway.reload(&config.set_in("node", named("A"), "url", receiver.url.as_str()));
    gateway.post(JOB, "<b/>").accepted();

    assert_eq!(receiver.wait_for(1)[0].text(), "<b/>");
}

#[test]
fn a_reply_that_finds_no_room_counts_as_a_try() {
    let receiver = Receiver::always(Answer::status(200).body(vec![b' '; 3 << 20]));
    let config = hub_config(&[("A", &receiver.url)])
        .set("limits.memory", "2MiB")
        .set("delivery.max_retries", 1);
    let gateway = Gateway::start(&config, Store::Sqlite);

    gateway.post(JOB, "<a/>").accepted();

    gateway.wait_for_rows(TRIES, &["TIME|1"]);
}

#[test]
fn an_error_page_or_a_redirect_puts_no_password_in_the_log() {
    for answer in [
        Answer::status(401).body("ana with s3cret-word is wrong"),
        Answer::status(301).header("Location", "http://ana:s3cret-word2@example.edu/new"),
    ] {
        let receiver = Receiver::always(answer);
        let config = hub_config(&[("A", &receiver.url)])
            .set_in("node", named("A"), "basic.user", "ana")
            .set_in("node", named("A"), "basic.password", "s3cret-word");
        let gateway = Gateway::start(&config, Store::Sqlite);

        gateway.post(JOB, "<a/>").accepted();

        wait_for("the error is logged", || {
            gateway.log().contains("is in Error")
        });
        assert!(!gateway.log().contains("s3cret") && !gateway.log().contains('@'));
    }
}

#[test]
fn an_error_that_repeats_the_body_puts_none_of_its_passwords_in_the_log() {
    let echo = "<Password>hunter22</Password>";
    let refusal = format!(
        "<IBResponse type='error'><StatusCode>20</StatusCode>\
         <DefaultMessage><![CDATA[{echo}]]></DefaultMessage></IBResponse>"
    );
    for answer in [
        Answer::status(500).body(json!({ "status": "fail", "data": echo }).to_string()),
        Answer::status(500).body(&refusal),
        Answer::status(200).body(&refusal),
    ] {
        let receiver = Receiver::always(answer);
        let gateway = Gateway::start(&hub_config(&[("A", &receiver.url)]), Store::Sqlite);

        gateway.post(JOB, echo).accepted();

        wait_for("the error is logged", || {
            gateway.log().contains("is in Error")
        });
        assert_has(&gateway.log(), &["<Password>***"]);
        assert!(!gateway.log().contains("hunter22"));
    }
}

#[test]
fn a_node_that_answers_a_ping_is_tried_at_once() {
    let port = free_port();
    let (_, gateway) = backed_off(&closed_url(port));
    let _receiver = Receiver::replying_on(port, |_| Answer::status(200));

    gateway.api("/api/ping", json!({ "node": "A" }));

    gateway.wait_for_rows(CONTRACTS, &["DONE"]);
}

#[test]
fn a_restart_tries_at_once() {
    let port = free_port();
    let (_, mut gateway) = backed_off(&closed_url(port));
    let _receiver = Receiver::replying_on(port, |_| Answer::status(200));

    gateway.crash_and_restart();

    gateway.wait_for_rows(CONTRACTS, &["DONE"]);
}

/// DEAD and LIVE each have a handler named APPLY, and DEAD's cannot be reached.
fn handlers_of_one_name_keep_their_own_outages(store: Store) {
    let live = Receiver::new();
    let config = Config::new()
        .set("delivery.retry_delay", "1h")
        .node(named("SRC"))
        .transactions(&["SRC DEAD.v1 IA", "SRC LIVE.v1 IA", "SRC APART.v1 IA"])
        .queue(named("SHARED").set("ordered", false))
        .operation(
            named("DEAD")
                .set("queue", "SHARED")
                .handler("APPLY", &closed_url(free_port())),
        )
        .operation(
            named("LIVE")
                .set("queue", "SHARED")
                .handler("APPLY", &live.url),
        )
        .operation(named("APART").handler("APPLY", &live.url));
    let gateway = Gateway::start(&config, store);
    let send = |operation| {
        gateway
            .post(&format!("From: SRC | OperationName: {operation}"), "<a/>")
            .accepted()
    };
    send("DEAD");
    gateway.wait_for_rows("SELECT STATUSSTRING FROM PSAPMSGSUBCON", &["RETRY"]);

    for _ in 0..12 {
        for operation in ["DEAD", "LIVE", "APART"] {
            send(operation);
        }
    }

    let statuses = "SELECT IB_OPERATIONNAME, STATUSSTRING, COUNT(*) FROM PSAPMSGSUBCON GROUP BY 1, 2 ORDER BY 1, 2";
    gateway.wait_for_rows(
        statuses,
        &[
            "APART|DONE|12",
            "DEAD|NEW|12",
            "DEAD|RETRY|1",
            "LIVE|DONE|12",
        ],
    );
}

on_both_stores!(handlers_of_one_name_keep_their_own_outages);

#[test]
fn a_store_that_cannot_be_read_uses_up_no_retries() {
    let Some(server) = Postgres::start() else {
        return;
    };
    let server = Arc::new(server);
    let receiver = Receiver::new();
    let config = hub_config(&[("A", &receiver.url)]).set("delivery.max_retries", 0);
    let gateway = Gateway::start(&config, Store::Postgres(server.clone()));
    gateway.monitor("pause node A").ok();
    gateway.post(JOB, "<a/>").accepted();

    server.sql("ALTER TABLE PSAPMSGPUBDATA RENAME TO HIDDEN");
    gateway.monitor("resume node A").ok();
    gateway.wait_for_rows(ERRORS, &["busy"]);
    assert_has(
        &gateway.monitor("health").failed(),
        &["Deliveries are put off"],
    );
    server.sql("ALTER TABLE HIDDEN RENAME TO PSAPMSGPUBDATA");

    gateway.wait_for_rows(TRIES, &["DONE|0"]);
    assert_eq!(gateway.sql(ERRORS), ["busy"]);
}

#[test]
fn a_target_that_demands_http_1_1_is_given_it() {
    let (certificate, key) = identity();
    let receiver = Receiver::new();
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let resets = Arc::new(AtomicUsize::new(0));
    let port = runtime.block_on(http1_only_front(
        &certificate,
        &key,
        &receiver,
        resets.clone(),
    ));
    let config = hub_config(&[("A", &format!("https://localhost:{port}/"))]).set_in(
        "node",
        named("A"),
        "ca",
        "ca.pem",
    );
    let gateway = Gateway::with_files(
        &config,
        Store::Sqlite,
        &[("ca.pem", certificate.as_bytes())],
    );

    gateway.post(JOB, "<a/>").accepted();
    gateway.post(JOB, "<b/>").accepted();

    gateway.wait_for_rows(TRIES, &["DONE|0", "DONE|0"]);
    assert_eq!(receiver.bodies(), ["<a/>", "<b/>"]);
    assert_eq!(resets.load(SeqCst), 1);
}

/// A TLS server that agrees to HTTP/2 and then resets each stream, as IIS can. HTTP/1.1 it passes
/// on to `receiver`.
async fn http1_only_front(
    certificate: &str,
    key: &str,
    receiver: &Receiver,
    resets: Arc<AtomicUsize>,
) -> u16 {
    let chain = vec![CertificateDer::from_pem_slice(certificate.as_bytes()).unwrap()];
    let key = PrivateKeyDer::from_pem_slice(key.as_bytes()).unwrap();
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let mut tls = rustls::ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(chain, key)
        .unwrap();
    tls.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
    let acceptor = tokio_rustls::TlsAcceptor::from(Arc::new(tls));

    let behind = receiver.url.split('/').nth(2).unwrap().to_owned();
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    let serve = move |stream| {
        let accepted = acceptor.accept(stream);
        let behind = behind.clone();
        let resets = resets.clone();
        async move {
            let mut stream = accepted.await.unwrap();
            if stream.get_ref().1.alpn_protocol() != Some(b"h2") {
                let mut behind = tokio::net::TcpStream::connect(behind).await.unwrap();
                let _ = tokio::io::copy_bidirectional(&mut stream, &mut behind).await;
                return;
            }

            let mut connection = h2::server::handshake(stream).await.unwrap();
            while let Some(Ok((_, mut respond))) = connection.accept().await {
                resets.fetch_add(1, SeqCst);
                respond.send_reset(h2::Reason::HTTP_1_1_REQUIRED);
            }
        }
    };
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            tokio::spawn(serve(stream));
        }
    });
    port
}
