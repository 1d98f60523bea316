//! The journal tells the truth about requests that end in unusual ways, and learning and recording
//! write configs that take what they saw.

use std::sync::{Mutex, mpsc};

use serde_json::json;

use crate::rig::*;

fn recording_from(upstream: &Receiver) -> Gateway {
    let upstream = upstream.url.trim_end_matches("/in");
    let shell = format!("exec psigw --record tape.toml --upstream {upstream}");
    Gateway::with(&Config::new(), Store::None, &[], &shell)
}

fn call_pet(gateway: &Gateway, method: &str) -> Message {
    gateway.request(&format!("{method} {REST}/PET.v1/7"), "", "")
}

#[test]
fn a_call_that_its_http_2_client_cancels_is_still_completed() {
    let (release, released) = mpsc::channel::<()>();
    let released = Mutex::new(released);
    let receiver = Receiver::replying(move |_| {
        let _ = released.lock().unwrap().recv();
        Answer::status(200)
    });
    let config = Config::new()
        .node(named("SRC"))
        .target("A", &receiver.url)
        .transactions(&["SRC ASK.v1 IS", "A ASK.v1 OS"]);
    let gateway = Gateway::start(&config, Store::None);

    let runtime = tokio::runtime::Runtime::new().unwrap();
    let stream = runtime
        .block_on(tokio::net::TcpStream::connect(("127.0.0.1", gateway.port)))
        .unwrap();
    let (mut client, mut connection) = runtime.block_on(h2::client::handshake(stream)).unwrap();
    let mut pings = connection.ping_pong().unwrap();
    runtime.spawn(connection);
    let url = format!("{}{HTTP}?From=SRC&Operation=ASK", gateway.url());
    let (_reply, mut request) = client
        .send_request(http::Request::post(url).body(()).unwrap(), true)
        .unwrap();
    receiver.wait_for(1);

    request.send_reset(h2::Reason::CANCEL);
    // The answers to these show that the gateway has read the reset.
    for _ in 0..2 {
        runtime.block_on(pings.ping(h2::Ping::opaque())).unwrap();
    }
    drop(release);

    let expectation =
        json!({ "operation": "ASK", "count": 1, "no_refusals": true, "within": "30s" });
    assert_eq!(gateway.api("/api/verify", expectation)["ok"], true);
}

#[test]
fn an_upstreams_plain_error_is_a_refusal() {
    let upstream = Receiver::always(Answer::status(502).body("Bad Gateway"));
    let gateway = recording_from(&upstream);

    assert_eq!(gateway.post(JOB, "<a/>").status(), 502);
    assert_eq!(gateway.last()["reason"], "target-error");

    assert_eq!(call_pet(&gateway, "GET").status(), 502);
    assert_eq!(gateway.last()["reason"], "target-error");
    assert_eq!(gateway.api("/api/stats", None)["accepted"], 0);
}

#[test]
fn a_rest_handlers_404_is_its_answer() {
    let upstream = Receiver::always(Answer::status(404).body("no such pet"));
    let gateway = recording_from(&upstream);

    call_pet(&gateway, "GET");

    assert_eq!(gateway.last()["reason"], json!(null));
}

#[test]
fn a_recording_has_an_operation_for_each_method() {
    let upstream = Receiver::replying(|request| {
        Answer::status(200).body(request.head.split(' ').next().unwrap())
    });
    let mut recorder = recording_from(&upstream);
    let methods = ["GET", "POST", "DELETE"];
    for method in methods {
        call_pet(&recorder, method);
    }
    recorder.stop("TERM");

    let tape = std::fs::read_to_string(recorder.folder().join("tape.toml")).unwrap();
    let replay = Gateway::start(&tape, Store::None);
    assert_eq!(
        methods.map(|method| call_pet(&replay, method).text()),
        methods
    );
}

#[test]
fn a_learned_config_has_an_operation_for_each_method() {
    let learner = Gateway::with(&Config::new(), Store::None, &[], "exec psigw --learn");
    let methods = ["POST", "GET", "PUT"];
    for method in methods {
        call_pet(&learner, method);
    }

    let learned = learner.api("/api/learned", None);
    let gateway = Gateway::start(learned["config"].as_str().unwrap(), Store::None);
    for method in methods {
        assert_eq!(call_pet(&gateway, method).status(), 200, "{method}");
    }
}

#[test]
fn verify_takes_an_external_name_without_a_warning() {
    let gateway = Gateway::start(&payroll_config(), Store::None);
    gateway.post(PAY, "<a/>").accepted();

    let verdict = gateway.api(
        "/api/verify",
        json!({ "operation": "PersonUpdate", "count": 1 }),
    );

    assert_eq!(verdict, json!({ "ok": true, "count": 1, "warning": null }));
}
