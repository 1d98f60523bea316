//! TLS, HTTP/2, the admin side's guards, reloading and stopping.

use std::process::Command;

use serde_json::json;

use crate::connectors::{PAY, catalog};
use crate::rig::*;

#[test]
fn curl_works_over_tls_and_http2_and_a_certificate_authenticates_a_node() {
    let (server, own, other) = (identity(), identity(), identity());
    let files = [
        ("server.pem", &server.0),
        ("server.key", &server.1),
        ("own.pem", &own.0),
        ("own.key", &own.1),
        ("other.pem", &other.0),
        ("other.key", &other.1),
    ];
    let config = catalog().replace(
        "{ name = 'PAY' }",
        "{ name = 'PAY', certificate = 'own.pem' }",
    ) + "[tls]\ncertificate = 'server.pem'\nkey = 'server.key'\n";
    let gateway = Gateway::with(
        &config,
        Store::None,
        &files.map(|(name, text)| (name, text.as_bytes())),
        "exec psigw",
    );
    let url = format!(
        "https://localhost:{}{HTTP}?From=PAY&Operation=PERSON",
        gateway.port
    );
    let curl = |flags: &str| {
        run(
            Command::new("curl")
                .current_dir(gateway.folder())
                .args([
                    "-sSi",
                    "--noproxy",
                    "*",
                    "--cacert",
                    "server.pem",
                    "-d",
                    "<a/>",
                    &url,
                ])
                .args(flags.split(' ')),
            b"",
        )
        .ok()
    };
    assert_has(
        &curl("--http2 --cert own.pem --key own.key"),
        &["HTTP/2 200", ACK],
    );
    assert_has(
        &curl("--http1.1 --tls-max 1.2 --cert own.pem --key own.key"),
        &["HTTP/1.1 200", ACK],
    );
    assert_has(
        &curl("--cert other.pem --key other.key"),
        &["bad-password", "not its own"],
    );
    assert_has(&curl("--http2"), &["bad-password", "presented none"]);

    let target = format!(
        "node = [{{ name = 'SRC' }}, {{ name = 'FAR', url = '{}', headers = {{ From = 'PAY' }}, ca = 'server.pem', identity = {{ certificate = 'own.pem', key = 'own.key' }} }}]\n",
        url
    );
    let hub = Gateway::with(
        &(target + &transactions(&["SRC PERSON.v1 IA", "FAR PERSON.v1 OA"]))
            .replace("'FAR'", "'PSFT_HR'")
            .replace(
                "node = [",
                "gateway.local_node = 'HUB' # [gateway]\nnode = [",
            ),
        Store::Memory,
        &files.map(|(name, text)| (name, text.as_bytes())),
        "exec psigw",
    );
    hub.post("From: SRC | OperationName: PERSON", "<through-tls/>")
        .accepted();
    assert_eq!(
        gateway.api(
            "/api/verify",
            json!({ "operation": "PERSON", "xpath": "/through-tls", "within": "60s" })
        )["ok"],
        true
    );
    let load = format!(
        "load https://localhost:{} --from PAY --operation PERSON --count 9 --connections 2 --max-errors 0 --ca server.pem --certificate own.pem --key own.key",
        gateway.port
    );
    psigw(gateway.folder(), &load, "").ok();
}

#[test]
fn a_changed_config_is_taken_and_a_bad_one_is_not() {
    let gateway = Gateway::start(&catalog(), Store::None);
    gateway.reconfigure(|config| config.replace("<B>12</B>", "<B>13</B>"));
    gateway.reconfigure(|config| {
        config
            .replace("<B>13</B>", "<B>14</B>")
            .replace("active", "activ")
    });
    assert_has(
        &gateway.log(),
        &["psigw.toml:1: unknown key \"activ\". Did you mean active?"],
    );
    assert_eq!(
        gateway
            .post("From: PAY | OperationName: BALANCE", "")
            .text(),
        "<B>13</B>"
    );
}

#[test]
fn a_signal_lets_a_request_in_progress_finish() {
    for signal in ["INT", "TERM"] {
        let mut gateway = Gateway::start(&(catalog() + "delay = '500ms'\n"), Store::Sqlite);
        let port = gateway.port;
        let _idle = std::net::TcpStream::connect(("127.0.0.1", port)).unwrap();
        let sender = std::thread::spawn(move || {
            call(
                port,
                &format!("POST {HTTP}"),
                "From: PAY | OperationName: BALANCE",
                "",
            )
            .unwrap()
            .text()
        });
        wait_for("the request is in the journal", || {
            !gateway.last().is_null()
        });
        assert_eq!(
            (gateway.stop(signal), sender.join().unwrap().as_str()),
            (Some(0), "<B>12</B>")
        );
        assert_eq!(gateway.sql("SELECT COUNT(*) FROM PSAPMSGDOMSTAT"), ["0"]);
    }
}

#[test]
fn the_admin_side_checks_tokens_hosts_and_origins() {
    let gateway = Gateway::start(
        &(catalog() + "[admin]\ntoken = 'all'\nread_token = 'look'\nhosts = ['gw.example.edu']\n"),
        Store::Memory,
    );
    let id = gateway.post(PAY, "<secret/>").accepted();
    let (all, look) = ("Authorization: Bearer all", "Authorization: Bearer look");
    let cases = [
        ("GET /api/health", "", 200),
        ("GET /api/requests", "", 401),
        ("GET /s/x/metrics", "Authorization: Bearer al", 401),
        ("GET /api/requests", look, 200),
        ("GET /api/requests/1", look, 200),
        (&format!("GET /api/messages/{id}/body"), look, 403),
        ("GET /api/stubs", look, 403),
        ("POST /api/reset", look, 403),
        (
            "GET /api/requests",
            &format!("{all} | Host: evil.example"),
            403,
        ),
        (
            "POST /api/reset",
            &format!("{all} | Origin: http://evil.example"),
            403,
        ),
        (
            "GET /api/catalog",
            &format!("{all} | Sec-Fetch-Site: cross-site"),
            403,
        ),
        (
            "GET /api/catalog",
            &format!("{all} | Host: gw.example.edu:8001 | Origin: http://gw.example.edu:8001"),
            200,
        ),
    ];
    for (line, headers, status) in cases {
        let reply = call(gateway.admin, line, headers, "").unwrap();
        assert_eq!(
            (reply.status(), reply.text().contains("<secret")),
            (status, false),
            "{line} {headers}"
        );
    }
    assert_eq!(
        call(gateway.admin, "GET /api/health", "", "")
            .unwrap()
            .json(),
        json!({ "ready": true })
    );
    assert_has(
        &gateway.monitor(&format!("show {id} --token all")).ok(),
        &["<secret/>"],
    );
    assert_has(&gateway.monitor("health").failed(), &["PSIGW_TOKEN"]);
    assert_has(
        &psigw(
            gateway.folder(),
            "serve --store none --listen 127.0.0.1:0 --admin 0.0.0.0:0",
            "",
        )
        .failed(),
        &["needs a token"],
    );
}

#[test]
fn strangers_get_no_names_from_the_catalog() {
    let gateway = Gateway::start(
        &(catalog() + "[gateway]\nfull_explanations = false\n"),
        Store::None,
    );
    let reply = gateway.post("From: PAY | OperationName: PERSNO", "");
    assert!(!(reply.refused("no-transaction") + &reply.text()).contains("PERSON"));
    assert_has(gateway.last()["explanation"].as_str().unwrap(), &["PERSON"]);
    let metrics = call(gateway.admin, "GET /metrics", "", "").unwrap().text();
    assert_has(
        &metrics,
        &[
            "psigw_requests_total{connector=\"http\",outcome=\"no-transaction\"} 1\n",
            "psigw_request_duration_seconds_count 1\n",
        ],
    );
}
