//! TLS, HTTP/2, the admin side's guards, reloading and stopping.

use std::net::TcpStream;
use std::process::Command;

use serde_json::json;

use crate::rig::*;

/// A gateway that takes only TLS, and knows PAY by the certificate `own.pem`.
struct TlsGateway {
    gateway: Gateway,
    /// `server`, `own` and `other`, each as a `.pem` and a `.key`.
    files: Vec<(String, String)>,
}

impl TlsGateway {
    fn start() -> Self {
        let mut files = Vec::new();
        for name in ["server", "own", "other"] {
            let (certificate, key) = identity();
            files.push((format!("{name}.pem"), certificate));
            files.push((format!("{name}.key"), key));
        }

        let config = payroll_config()
            .set_in("node", named("PAY"), "certificate", "own.pem")
            .set("tls.certificate", "server.pem")
            .set("tls.key", "server.key");
        let gateway = start_beside(&config, Store::None, &files);
        Self { gateway, files }
    }

    fn url(&self) -> String {
        let port = self.gateway.port;
        format!("https://localhost:{port}{HTTP}?From=PAY&Operation=PERSON")
    }

    /// The reply's head and body.
    fn curl(&self, flags: &str) -> String {
        let mut curl = Command::new("curl");
        curl.current_dir(self.gateway.folder())
            .args("-sSi --noproxy * --cacert server.pem -d <a/>".split(' '))
            .args(flags.split(' '))
            .arg(self.url());
        run(&mut curl, b"").ok()
    }
}

fn start_beside(config: &Config, store: Store, files: &[(String, String)]) -> Gateway {
    let files: Vec<(&str, &[u8])> = files
        .iter()
        .map(|(name, text)| (name.as_str(), text.as_bytes()))
        .collect();
    Gateway::with_files(config, store, &files)
}

#[test]
fn curl_is_served_over_http2() {
    let reply = TlsGateway::start().curl("--http2 --cert own.pem --key own.key");
    assert_has(&reply, &["HTTP/2 200", ACK]);
}

#[test]
fn sending_plain_http_to_a_tls_port_suggests_https() {
    let tls = TlsGateway::start();
    let line = format!("send {} --from PAY --operation PERSON", tls.gateway.url());

    assert_has(
        &psigw(tls.gateway.folder(), &line, "").failed(),
        &["try https://"],
    );
}

#[test]
fn curl_is_served_over_tls_1_2() {
    let reply = TlsGateway::start().curl("--http1.1 --tls-max 1.2 --cert own.pem --key own.key");
    assert_has(&reply, &["HTTP/1.1 200", ACK]);
}

#[test]
fn a_node_that_presents_another_certificate_is_refused() {
    let reply = TlsGateway::start().curl("--cert other.pem --key other.key");
    assert_has(&reply, &["bad-password", "not its own"]);
}

#[test]
fn a_node_that_presents_no_certificate_is_refused() {
    let reply = TlsGateway::start().curl("--http2");
    assert_has(&reply, &["bad-password", "presented none"]);
}

#[test]
fn a_hub_presents_its_certificate_to_a_target() {
    let far = TlsGateway::start();
    let target = named("PSFT_HR")
        .set("url", far.url())
        .set("headers.From", "PAY")
        .set("ca", "server.pem")
        .set("identity.certificate", "own.pem")
        .set("identity.key", "own.key");
    let config = Config::new()
        .set("gateway.local_node", "HUB")
        .node(named("SRC"))
        .node(target)
        .transactions(&["SRC PERSON.v1 IA", "PSFT_HR PERSON.v1 OA"]);
    let hub = start_beside(&config, Store::Memory, &far.files);

    hub.post("From: SRC | OperationName: PERSON", "<through-tls/>")
        .accepted();

    let expected = json!({ "operation": "PERSON", "xpath": "/through-tls", "within": "60s" });
    assert_eq!(far.gateway.api("/api/verify", expected)["ok"], true);
}

#[test]
fn load_presents_a_certificate() {
    let gateway = TlsGateway::start().gateway;
    let line = format!(
        "load https://localhost:{} --from PAY --operation PERSON --count 9 --connections 2 \
         --max-errors 0 --ca server.pem --certificate own.pem --key own.key",
        gateway.port
    );
    psigw(gateway.folder(), &line, "").ok();
}

fn answering_balance_with(body: &str) -> Config {
    payroll_config().set_in("stub", for_operation("BALANCE"), "body", body)
}

#[test]
fn a_changed_config_is_taken() {
    let gateway = Gateway::start(&payroll_config(), Store::None);
    gateway.reload(&answering_balance_with("<B>13</B>"));
    assert_eq!(gateway.post(BALANCE, "").text(), "<B>13</B>");
}

#[test]
fn a_config_with_a_mistake_is_logged_and_not_taken() {
    let gateway = Gateway::start(&payroll_config(), Store::None);
    let config = answering_balance_with("<B>14</B>").set_in("node", named("PAY"), "activ", false);

    gateway.reload(&config);

    let mistake = "psigw.toml:3: unknown key \"activ\". Did you mean active?";
    assert_has(&gateway.log(), &[mistake]);
    assert_eq!(gateway.post(BALANCE, "").text(), "<B>12</B>");
}

#[test]
fn a_signal_lets_a_request_in_progress_finish() {
    for signal in ["INT", "TERM"] {
        let mut gateway = Gateway::start(&slow_payroll_config("500ms"), Store::Sqlite);
        let port = gateway.port;
        let _idle = TcpStream::connect(("127.0.0.1", port)).unwrap();
        let sender = std::thread::spawn(move || call(port, &format!("POST {HTTP}"), BALANCE, ""));
        wait_for("the request is in the journal", || {
            !gateway.last().is_null()
        });

        assert_eq!(gateway.stop(signal), Some(0));

        assert_eq!(sender.join().unwrap().unwrap().text(), "<B>12</B>");
        assert_eq!(gateway.sql("SELECT COUNT(*) FROM PSAPMSGDOMSTAT"), ["0"]);
    }
}

const FULL_TOKEN: &str = "Authorization: Bearer all";
const READ_TOKEN: &str = "Authorization: Bearer look";

/// A gateway with both tokens, and the id of a message whose body must not leak.
fn guarded_gateway() -> (Gateway, String) {
    let config = payroll_config()
        .set("admin.token", "all")
        .set("admin.read_token", "look")
        .set("admin.hosts", vec!["gw.example.edu"]);
    let gateway = Gateway::start(&config, Store::Memory);
    let id = gateway.post(PAY, "<secret/>").accepted();
    (gateway, id)
}

/// Also checks that the reply does not show the body.
#[track_caller]
fn assert_admin_status(gateway: &Gateway, line: &str, headers: &str, status: u16) {
    let reply = gateway.ask_admin(line, headers, "");
    assert_eq!(reply.status(), status, "{line} {headers}");
    assert!(!reply.text().contains("<secret"), "{line} {headers}");
}

#[test]
fn a_missing_or_wrong_token_is_refused() {
    let (gateway, _) = guarded_gateway();
    let wrong_token = "Authorization: Bearer al";

    assert_admin_status(&gateway, "GET /api/requests", "", 401);
    assert_admin_status(&gateway, "GET /s/x/metrics", wrong_token, 401);
}

#[test]
fn with_no_token_health_says_only_that_the_gateway_is_ready() {
    let (gateway, _) = guarded_gateway();

    assert_admin_status(&gateway, "GET /api/health", "", 200);
    assert_eq!(gateway.api("/api/health", None), json!({ "ready": true }));
    assert_has(&gateway.monitor("health").failed(), &["PSIGW_TOKEN"]);
}

#[test]
fn a_read_only_token_sees_no_bodies() {
    let (gateway, id) = guarded_gateway();
    let body = format!("GET /api/messages/{id}/body");

    assert_admin_status(&gateway, "GET /api/requests", READ_TOKEN, 200);
    assert_admin_status(&gateway, "GET /api/requests/1", READ_TOKEN, 200);
    assert_admin_status(&gateway, &body, READ_TOKEN, 403);
    assert_admin_status(&gateway, "GET /api/stubs", READ_TOKEN, 403);
}

#[test]
fn a_read_only_token_takes_no_actions() {
    let (gateway, _) = guarded_gateway();
    assert_admin_status(&gateway, "POST /api/reset", READ_TOKEN, 403);
}

#[test]
fn the_full_token_sees_bodies() {
    let (gateway, id) = guarded_gateway();
    let shown = gateway.monitor(&format!("show {id} --token all")).ok();
    assert_has(&shown, &["<secret/>"]);
}

#[test]
fn the_admin_side_answers_only_under_its_own_host_names() {
    let (gateway, _) = guarded_gateway();
    let foreign = format!("{FULL_TOKEN} | Host: evil.example");
    let own =
        format!("{FULL_TOKEN} | Host: gw.example.edu:8001 | Origin: http://gw.example.edu:8001");

    assert_admin_status(&gateway, "GET /api/requests", &foreign, 403);
    assert_admin_status(&gateway, "GET /api/catalog", &own, 200);
}

#[test]
fn the_admin_side_refuses_another_sites_page() {
    let (gateway, _) = guarded_gateway();
    let origin = format!("{FULL_TOKEN} | Origin: http://evil.example");
    let cross_site = format!("{FULL_TOKEN} | Sec-Fetch-Site: cross-site");

    assert_admin_status(&gateway, "POST /api/reset", &origin, 403);
    assert_admin_status(&gateway, "GET /api/catalog", &cross_site, 403);
}

#[test]
fn the_admin_side_does_not_start_off_loopback_without_a_token() {
    let folder = folder_with(&[]);
    let line = "serve --store none --listen 127.0.0.1:0 --admin 0.0.0.0:0";
    assert_has(&psigw(folder.path(), line, "").failed(), &["needs a token"]);
}

const MISSPELT: &str = "From: PAY | OperationName: PERSNO";

#[test]
fn strangers_get_no_names_from_the_catalog() {
    let config = payroll_config().set("gateway.full_explanations", false);
    let gateway = Gateway::start(&config, Store::None);

    let reply = gateway.post(MISSPELT, "");

    assert!(!reply.refused("no-transaction").contains("PERSON"));
    assert!(!reply.text().contains("PERSON"));
    assert_has(gateway.last()["explanation"].as_str().unwrap(), &["PERSON"]);
}

#[test]
fn metrics_count_requests_by_outcome() {
    let gateway = Gateway::start(&payroll_config(), Store::None);
    gateway.post(MISSPELT, "");

    assert_has(
        &gateway.ask_admin("GET /metrics", "", "").text(),
        &[
            "psigw_requests_total{connector=\"http\",outcome=\"no-transaction\"} 1\n",
            "psigw_request_duration_seconds_count 1\n",
        ],
    );
}

#[test]
fn the_duration_buckets_keep_their_labels() {
    let gateway = Gateway::start(&payroll_config(), Store::None);

    let metrics = gateway.ask_admin("GET /metrics", "", "").text();

    let labels = metrics.split("_bucket{le=\"").skip(1);
    let bounds = Vec::from_iter(labels.map(|rest| rest.split('"').next().unwrap()));
    assert_eq!(
        bounds.join(" "),
        "0.00005 0.0001 0.00025 0.0005 0.001 0.0025 0.005 0.01 0.025 0.05 0.1 0.25 0.5 1 2.5 10 \
         60 +Inf"
    );
}

#[test]
fn the_senders_port_points_to_the_admin_port_for_the_api() {
    let gateway = Gateway::start(&payroll_config(), Store::None);

    let reply = gateway.request("GET /api/health", "", "");

    assert_has(&reply.text(), &["on the admin port"]);
}
