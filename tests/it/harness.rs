//! Stubs, faults, verify, spaces, lint, learning and recording.

use std::collections::BTreeSet;
use std::io::{self, ErrorKind, Read};
use std::net::TcpListener;

use serde_json::{Value, json};

use crate::rig::*;

fn harness(config: Config) -> Gateway {
    Gateway::start(&config, Store::Memory)
}

/// The explanation, or "ok".
fn verify(gateway: &Gateway, expected: Value) -> String {
    let verdict = gateway.api("/api/verify", expected);
    verdict["explanation"].as_str().unwrap_or("ok").into()
}

fn post_in_space(gateway: &Gateway, space: &str, headers: &str, body: &str) -> Message {
    gateway.post_to(&format!("/s/{space}{HTTP}"), headers, body)
}

/// Posts from another thread, and does not wait for the reply.
fn post_in_background(gateway: &Gateway, headers: &'static str) {
    let port = gateway.port;
    std::thread::spawn(move || call(port, &format!("POST {HTTP}"), headers, ""));
}

mod stubs {
    use super::*;

    const ASK: &str = "From: PAY | OperationName: ASK";
    const KU9: &str = "<p:r xmlns:p='u'><p:ID>KU9</p:ID><NOTE>\"&lt;{{ node }}</NOTE></p:r>";

    fn gateway_without_stubs() -> Gateway {
        harness(payroll_config().transactions(&["PAY ASK.v1 IS"]))
    }

    fn gateway_with_three_stubs() -> Gateway {
        let gateway = gateway_without_stubs();
        let stubs = [
            json!({
                "operation": "ASK",
                "when": { "node": "FIN", "version": "v2", "xpath": "/other" },
            }),
            json!({
                "operation": "ASK",
                "when": { "xpath": "//ID = 'KU9'", "headers": { "X-Term": "fall" } },
                "body": "<a v=\"{{ xpath('//NOTE') }}\"/>",
            }),
            json!({
                "operation": "ASK",
                "when": { "json": { "lines.0.n": 7 }, "node": "PAY" },
                "error": "handler-error",
                "body": "Row {{ json('lines.0.n') }} & co",
            }),
        ];
        for stub in stubs {
            gateway.api("/api/stubs", stub);
        }
        gateway
    }

    #[test]
    fn a_call_with_no_stub_is_refused() {
        let explanation = gateway_without_stubs().post(ASK, "").refused("no-handler");
        assert_has(&explanation, &["has no stub"]);
    }

    #[test]
    fn a_stub_matches_on_xpath_and_headers_and_quotes_the_sender_as_text() {
        let reply = gateway_with_three_stubs().post(&format!("{ASK} | x-term: fall"), KU9);
        assert_eq!(reply.text(), "<a v=\"&quot;&lt;{{ node }}\"/>");
    }

    #[test]
    fn a_stub_matches_on_json_and_can_answer_with_its_own_error() {
        let body = r#"<data PsNonXml="Yes">{"lines": [{"n": 7}]}</data>"#;
        let reply = gateway_with_three_stubs().post(ASK, body);
        assert_has(&reply.text(), &["<![CDATA[Row 7 & co (158,10001)]]>"]);
    }

    #[test]
    fn a_miss_shows_the_nearest_stub() {
        let reply = gateway_with_three_stubs().post(&format!("{ASK} | X-Term: spring"), KU9);
        assert_has(&reply.refused("no-handler"), &["nearest of 3"]);
    }

    #[test]
    fn a_miss_shows_the_value_that_an_xpath_found() {
        let gateway = gateway_without_stubs();
        let stub = json!({ "operation": "ASK", "when": { "xpath": "//ID = 'KU7'" } });
        gateway.api("/api/stubs", stub);

        let explanation = gateway.post(ASK, KU9).refused("no-handler");

        let found = "the XPath //ID = 'KU7' is false (//ID is \"KU9\")";
        assert_has(&explanation, &[found]);
    }

    #[test]
    fn a_reset_removes_added_stubs() {
        let gateway = gateway_with_three_stubs();
        gateway.api("/api/reset", json!({}));
        assert_has(
            &gateway.post(ASK, KU9).refused("no-handler"),
            &["has no stub"],
        );
    }

    #[test]
    fn a_stub_with_a_mistake_is_refused() {
        let gateway = gateway_without_stubs();
        let misspelt = json!({ "operation": "ASK", "bdy": "" });
        let bad_xpath = json!({ "operation": "ASK", "when": { "xpath": "//[" } });

        for (stub, problem) in [(misspelt, "Did you mean body"), (bad_xpath, "not XPath")] {
            let reply = gateway.ask_admin("POST /api/stubs", "", stub.to_string());
            assert_eq!(reply.status(), 400);
            assert_has(&reply.text(), &[problem]);
        }
    }

    #[test]
    fn times_is_exact_under_concurrency() {
        let gateway = harness(payroll_config());
        let stub = json!({ "operation": "BALANCE", "body": "<N>{{ call }}</N>", "times": 25 });
        gateway.api("/api/stubs", stub);

        let ten_calls = || [(); 10].map(|()| gateway.post(BALANCE, "").text());
        let replies = std::thread::scope(|scope| {
            let senders = [(); 8].map(|()| scope.spawn(ten_calls));
            senders.map(|sender| sender.join().unwrap()).concat()
        });

        let mut expected: BTreeSet<_> = (1..=25).map(|n| format!("<N>{n}</N>")).collect();
        expected.insert("<B>12</B>".into());
        assert_eq!(BTreeSet::from_iter(replies), expected);
    }

    #[test]
    fn a_sequence_answers_in_turn_in_each_space_and_repeats_its_last() {
        let poll = for_operation("ASK")
            .with("sequence", Table::default().set("body", "<s>queued</s>"))
            .with("sequence", Table::default().set("error", "busy"))
            .with("sequence", Table::default().set("body", "<s>done</s>"));
        let gateway = harness(payroll_config().transactions(&["PAY ASK.v1 IS"]).stub(poll));
        let ask = |space: &str| gateway.post(&format!("{ASK} | X-Psigw-Space: {space}"), "");

        assert_eq!(ask("a").text(), "<s>queued</s>");
        ask("a").refused("busy");
        assert_eq!(ask("a").text(), "<s>done</s>");
        assert_eq!(ask("a").text(), "<s>done</s>");
        assert_eq!(ask("b").text(), "<s>queued</s>");
    }

    #[test]
    fn what_one_stub_remembers_another_reads_in_the_same_space() {
        let create = for_operation("CREATE")
            .set("body", "<key>{{ call }}</key>")
            .set("set.person/{{ call }}", "{{ xpath('/name') }}");
        let get = for_operation("GET")
            .set("when.state.person/{{ xpath('/key') }}", "*")
            .set(
                "body",
                "<name>{{ state['person/' ~ xpath('/key')] }}</name>",
            );
        let config = payroll_config().transactions(&["PAY CREATE.v1 IS", "PAY GET.v1 IS"]);
        let gateway = harness(config.stub(create).stub(get));
        let send = |space: &str, operation: &str, body: &str| {
            let headers = format!("From: PAY | OperationName: {operation}");
            post_in_space(&gateway, space, &headers, body)
        };

        let key = send("a", "CREATE", "<name>A &amp; B</name>").text();

        assert_eq!(send("a", "GET", &key).text(), "<name>A &amp; B</name>");
        let elsewhere = send("b", "GET", &key).refused("no-handler");
        assert_has(&elsewhere, &["the state person/1 is absent"]);
    }

    #[test]
    fn a_templates_own_markup_is_not_escaped() {
        let gateway = harness(payroll_config());
        let body = "<r>{% macro item(v) %}<i>{{ v }}</i>{% endmacro %}\
                    {{ item(xpath('/q')) }}{{ 1 == 1 }}</r>";
        gateway.api(
            "/api/stubs",
            json!({ "operation": "BALANCE", "body": body }),
        );

        let reply = gateway.post(BALANCE, "<q>&amp;</q>");

        assert_eq!(reply.text(), "<r><i>&amp;</i>true</r>");
    }

    #[test]
    fn a_delayed_call_is_in_the_journal_at_once_and_holds_its_handler() {
        let config = slow_payroll_config("60s..61s")
            .set("limits.handlers", 1)
            .set("limits.handler_wait", "50ms");
        let gateway = harness(config);

        post_in_background(&gateway, BALANCE);

        let expected = json!({ "operation": "BALANCE", "within": "30s" });
        assert_eq!(verify(&gateway, expected), "ok");
        let explanation = gateway.post(BALANCE, "").refused("busy");
        assert_has(&explanation, &["limits.handlers"]);
    }
}

mod faults {
    use super::*;

    const KEYED: &str = "From: PAY | OperationName: PERSON.v1 | ExternalMessageID: key";

    /// Sends one message into a fault that breaks its connection in this way.
    fn send_into_break(how: &str) -> (Gateway, io::Result<Message>) {
        let gateway = harness(payroll_config());
        let fault = format!("fault --break {how} --times 1 --operation PERSON");
        gateway.command(&fault, "").ok();

        let reply = call(gateway.port, &format!("POST {HTTP}"), KEYED, "<a/>");
        (gateway, reply)
    }

    #[track_caller]
    fn assert_one_message_done_after(gateway: &Gateway, requests: usize) {
        let expected = json!({
            "operation": "PERSON",
            "count": requests,
            "messages": 1,
            "status": "Done",
            "within": "60s",
        });
        assert_eq!(verify(gateway, expected), "ok");
    }

    #[test]
    fn a_reset_comes_before_the_message_is_taken() {
        let (gateway, reply) = send_into_break("reset");

        assert_eq!(reply.unwrap_err().kind(), ErrorKind::ConnectionReset);
        let expected = json!({ "operation": "PERSON", "count": 0 });
        assert_eq!(verify(&gateway, expected), "ok");
    }

    #[test]
    fn a_cut_off_ends_the_reply_to_a_message_that_was_taken() {
        let (gateway, reply) = send_into_break("cut-off");

        assert_eq!(reply.unwrap_err().kind(), ErrorKind::UnexpectedEof);
        assert_one_message_done_after(&gateway, 1);
    }

    #[test]
    fn a_garbled_reply_hides_that_the_message_was_taken() {
        let (gateway, reply) = send_into_break("garble");

        assert!(!reply.unwrap().text().contains("StatusCode"));
        assert_one_message_done_after(&gateway, 1);
    }

    #[test]
    fn a_resend_after_a_lost_acknowledgement_is_the_same_message() {
        let (gateway, reply) = send_into_break("lose-ack");
        assert_eq!(reply.unwrap_err().kind(), ErrorKind::UnexpectedEof);

        gateway.post(KEYED, "<a/>").accepted();

        assert_one_message_done_after(&gateway, 2);
    }

    #[test]
    fn a_seeded_share_strikes_the_same_calls() {
        let gateway = harness(payroll_config());
        let pattern = |space: &str, seed: u64| {
            let fault = json!({ "error": "no-transaction", "share": 0.3, "seed": seed });
            gateway.api(&format!("/s/{space}/api/faults"), fault);
            [(); 200].map(|()| {
                let reply = post_in_space(&gateway, space, PAY, "");
                reply.header("x-psigw-reason").is_some()
            })
        };

        let first = pattern("a", 7);

        assert_eq!(first, pattern("b", 7));
        assert_ne!(first, pattern("c", 8));
        let struck = first.iter().filter(|is_struck| **is_struck).count();
        assert!((40..80).contains(&struck), "{struck}");
    }

    #[test]
    fn every_reason_can_be_staged_with_the_number_that_the_manual_gives() {
        let gateway = harness(payroll_config());
        let document = gateway.api("/api/openapi.json", None);
        let reasons = &document["components"]["schemas"]["Reason"]["enum"];
        let manual = std::fs::read_to_string(repository("docs/errors.md")).unwrap();

        for reason in reasons.as_array().unwrap() {
            let reason = reason.as_str().unwrap();
            gateway.api("/api/faults", json!({ "error": reason, "times": 1 }));

            let reply = gateway.post(PAY, "");
            reply.refused(reason);
            let text = reply.text();
            assert_valid("IBResponse.xsd", &text);

            let (_, rest) = text.split_once("<MessageID>").unwrap();
            let (number, _) = rest.split_once('<').unwrap();
            let is_in_manual = manual.lines().any(|line| {
                line.contains(&format!("`{reason}`")) && line.contains(&format!(",{number} "))
            });
            assert!(is_in_manual, "the manual lacks {reason} {number}");
        }
    }
}

mod verifying {
    use super::*;

    /// Has accepted ORDER.v1, PERSON.v1 and ORDER.v2, whose handler fails.
    fn gateway_after_three_messages() -> Gateway {
        let failing = for_operation("ORDER")
            .set("when.version", "v2")
            .set("error", "handler-error")
            .set("body", "out of stock");
        let gateway = harness(payroll_config().stub(failing));

        for (operation, number) in ["ORDER.v1", "PERSON.v1", "ORDER.v2"].iter().zip(1..) {
            let headers = format!("From: PAY | OperationName: {operation}");
            gateway
                .post(&headers, format!("<n>{number}</n>"))
                .accepted();
        }
        gateway
    }

    /// The same, and a fourth that was refused for its case.
    fn gateway_after_a_refusal() -> Gateway {
        let gateway = gateway_after_three_messages();
        gateway.post("From: PAY | OperationName: Person.v1", "<n>4</n>");
        gateway
    }

    #[test]
    fn an_order_that_was_kept_holds() {
        let line = "verify --order ORDER.v1,PERSON,ORDER --no-refusals";
        gateway_after_three_messages().command(line, "").ok();
    }

    #[test]
    fn an_order_that_was_broken_names_its_step() {
        let order = json!([{ "xpath": "/n = 3" }, { "xpath": "/n = 1" }]);
        let expected = json!({ "operation": "ORDER", "order": order });

        let explanation = verify(&gateway_after_three_messages(), expected);

        assert_has(&explanation, &["step 2 of the order"]);
    }

    #[test]
    fn a_status_is_waited_for_and_a_wrong_one_is_explained() {
        let gateway = gateway_after_three_messages();

        let done =
            json!({ "operation": "ORDER", "version": "v1", "status": "done", "within": "60s" });
        assert_eq!(verify(&gateway, done), "ok");

        let failed = json!({ "operation": "ORDER.v2", "status": "Error", "within": "60s" });
        assert_eq!(verify(&gateway, failed), "ok");

        let all_done = json!({ "operation": "ORDER", "status": "Done" });
        assert_has(&verify(&gateway, all_done), &["out of stock"]);
    }

    #[test]
    fn a_count_that_is_exceeded_fails() {
        let expected = json!({ "operation": "ORDER", "count": 1, "within": "60s" });
        assert_has(
            &verify(&gateway_after_three_messages(), expected),
            &["exactly 1 accepted request of ORDER, and found 2"],
        );
    }

    #[test]
    fn a_miss_shows_a_refused_request_that_came_close() {
        let expected = json!({ "operation": "PERSON", "xpath": "/n = 4" });
        let explanation = verify(&gateway_after_a_refusal(), expected);
        assert_has(&explanation, &["Only the case differs"]);
    }

    #[test]
    fn no_refusals_names_the_one_that_was_refused() {
        let explanation = verify(&gateway_after_a_refusal(), json!({ "no_refusals": true }));
        let refusal = "request 4 (Person.v1 from PAY) was refused";
        assert_has(&explanation, &[refusal]);
    }

    #[test]
    fn the_command_fails_and_says_what_came_instead() {
        let gateway = gateway_after_a_refusal();
        let output = gateway.command("verify --operation PERSON --node FIN", "");
        assert_has(&output.failed(), &["the node is \"PAY\", not \"FIN\""]);
    }

    /// Has got a refusal and 40 of PERSON, of which its journal holds only the last.
    fn gateway_after_evictions() -> Gateway {
        let gateway = harness(payroll_config().set("limits.journal", "20KiB"));
        gateway.post("From: NOBODY", "");
        for number in 0..40 {
            gateway.post(PAY, format!("<n>{number}</n>"));
        }
        gateway
    }

    #[test]
    fn a_verify_that_needs_evicted_entries_says_so() {
        let gateway = gateway_after_evictions();
        let kept = gateway.api("/api/requests", None);
        let evicted = format!("{} entries were evicted", kept["evicted"]);

        for expected in [
            json!({ "operation": "PERSON", "count": kept["total"] }),
            json!({ "operation": "PERSON", "xpath": "/n = 0", "count": 0 }),
            json!({ "no_refusals": true }),
        ] {
            assert_has(&verify(&gateway, expected), &[&evicted]);
        }
    }

    #[test]
    fn a_verify_that_evictions_cannot_change_holds() {
        let gateway = gateway_after_evictions();
        for expected in [
            json!({ "operation": "PERSON", "xpath": "/n = 39" }),
            json!({ "operation": "ORDER", "count": 0 }),
        ] {
            assert_eq!(verify(&gateway, expected), "ok");
        }
    }

    #[test]
    fn a_call_that_is_still_with_its_target_is_listed_and_not_yet_counted() {
        let silent = TcpListener::bind("127.0.0.1:0").unwrap();
        let config = payroll_config()
            .target("FAR", &format!("http://{}", silent.local_addr().unwrap()))
            .transactions(&["PAY ASK.v1 IS", "FAR ASK.v1 OS"]);
        let gateway = Gateway::start(&config, Store::None);

        post_in_background(&gateway, "From: PAY | OperationName: ASK");

        wait_for("it is in the journal", || gateway.last()["pending"] == true);
        let counted = verify(&gateway, json!({ "operation": "ASK" }));
        assert_has(&counted, &["has not answered yet"]);
        let refusals = verify(&gateway, json!({ "no_refusals": true }));
        assert_has(&refusals, &["may yet be"]);
    }
}

mod spaces {
    use super::*;

    fn send_same_message(gateway: &Gateway, space: &str) -> Message {
        let headers = format!("{PAY} | ExternalMessageID: same");
        post_in_space(gateway, space, &headers, "<a/>")
    }

    #[track_caller]
    fn assert_one_reaches(gateway: &Gateway, space: &str, status: &str) {
        let line = format!(
            "verify --space {space} --operation PERSON --count 1 --status {status} --within 60s"
        );
        gateway.command(&line, "").ok();
    }

    /// Its handler fails in the space `a`, and works in `b`.
    fn gateway_that_fails_in_a() -> Gateway {
        let gateway = harness(payroll_config());
        let failing = json!({ "operation": "PERSON", "error": "handler-error" });
        gateway.api("/s/a/api/stubs", failing);
        gateway.api("/s/b/api/stubs", json!({ "operation": "PERSON" }));
        gateway
    }

    #[test]
    fn spaces_share_no_keys_or_lanes() {
        let gateway = gateway_that_fails_in_a();

        let in_a = send_same_message(&gateway, "a").accepted();
        let in_b = send_same_message(&gateway, "b").accepted();

        assert_ne!(in_a, in_b);
        assert_one_reaches(&gateway, "a", "Error");
        assert_one_reaches(&gateway, "b", "Done");
    }

    #[test]
    fn a_reset_leaves_a_spaces_keys_and_lanes_behind() {
        let gateway = gateway_that_fails_in_a();
        let before = send_same_message(&gateway, "a").accepted();
        assert_one_reaches(&gateway, "a", "Error");

        gateway.api("/s/a/api/reset", json!({}));

        assert_ne!(send_same_message(&gateway, "a").accepted(), before);
        assert_one_reaches(&gateway, "a", "Done");
    }

    #[test]
    fn a_space_past_the_limit_is_refused_until_another_is_removed() {
        let gateway = harness(payroll_config().set("limits.spaces", 2));
        send_same_message(&gateway, "a").accepted();
        send_same_message(&gateway, "b").accepted();

        let explanation = send_same_message(&gateway, "c").refused("busy");
        assert_has(&explanation, &["limits.spaces"]);

        gateway.ask_admin("DELETE /s/a/api/space", "", "");
        send_same_message(&gateway, "c").accepted();
    }

    #[test]
    fn an_idle_space_expires_with_its_journal() {
        let gateway = harness(payroll_config());
        send_same_message(&gateway, "b").accepted();

        gateway.reload(&payroll_config().set("limits.space_idle", "1ms"));

        wait_for("the space expires", || {
            gateway.api("/api/spaces", None)["spaces"] == json!([])
        });
        assert_eq!(gateway.api("/s/b/api/requests", None)["total"], 0);
    }
}

mod lint {
    use super::*;

    /// The rules that a request breaks, when its body has been sent once before.
    fn rules_on_resend(query: &str, headers: &str) -> Vec<Value> {
        let gateway = harness(payroll_config());
        let clean = format!("{PAY} | Content-Type: text/xml");
        gateway.post(&clean, "<a/>").accepted();
        assert_eq!(gateway.last()["lint"], json!([]));

        let path = format!("{HTTP}{query}");
        gateway.post_to(&path, headers, "<a/>").accepted();
        let request = gateway.last();
        let warnings = request["lint"].as_array().unwrap();
        warnings.iter().map(|one| one["rule"].clone()).collect()
    }

    #[test]
    fn it_warns_of_what_will_hurt() {
        let headers = "From: PAY | OperationName: PERSON | Content-Type: application/json";
        assert_eq!(
            rules_on_resend("?Password=x", headers),
            [
                "password-in-url",
                "no-version",
                "resent-without-id",
                "wrong-media-type"
            ]
        );
    }

    #[test]
    fn a_resend_with_an_id_is_clean() {
        let rules = rules_on_resend("", &format!("{PAY} | ExternalMessageID: 1"));
        assert!(rules.is_empty(), "{rules:?}");
    }
}

mod publishing {
    use super::*;

    #[test]
    fn it_reaches_a_receiver_as_peoplesoft_would() {
        let receiver = Receiver::new();
        let gateway = harness(hub_config(&[("A", &receiver.url)]));

        let output = gateway.command("publish --operation JOB --rows 3", "");

        assert_has(&output.ok(), &["to A"]);
        let request = &receiver.wait_for(1)[0];
        assert_eq!(request.header("From"), Some("PSFT_HR"));
        assert_eq!(request.text().matches("<Transaction>").count(), 3);
    }

    #[test]
    fn a_misspelt_operation_gets_the_right_name() {
        let receiver = Receiver::new();
        let gateway = harness(hub_config(&[("A", &receiver.url)]));

        let output = gateway.command("publish --operation JOBS", "");

        assert_has(&output.failed(), &["Did you mean JOB"]);
    }
}

mod learning_and_recording {
    use super::*;

    const SIGNED_ENVELOPE: &str = "\n<e:Envelope \
        xmlns:e='http://schemas.xmlsoap.org/soap/envelope/'><e:Header><UsernameToken>\
        <Username>PS</Username><Password>t0ken</Password></UsernameToken></e:Header>\
        <e:Body><id>1</id></e:Body></e:Envelope>";

    /// Sends to each kind of connector, and returns each reply's status and text.
    fn tour(gateway: &Gateway) -> [String; 5] {
        let from_fin = "From: FIN | To: PSFT_HR | Password: p@ss-w0rd | OperationName: PERSON.v1";
        let sync_balance = format!("{BALANCE} | OperationType: sync");
        let replies = [
            gateway.post(from_fin, "<a/>"),
            gateway.post_to(SOAP, "SOAPAction: BALANCE.v1", SIGNED_ENVELOPE),
            gateway.post(&sync_balance, "<id>2</id>"),
            gateway.post(&sync_balance, "<id>2</id>"),
            gateway.request(&format!("GET {REST}/EMP.v1/employee/7?full=yes"), "", ""),
        ];

        replies.map(|reply| {
            let id = reply.header("TransactionID").unwrap();
            format!("{} {}", reply.status(), reply.text().replace(id, "ID"))
        })
    }

    fn start_with_no_catalog(flags: &str) -> Gateway {
        let shell = format!("exec psigw {flags}");
        Gateway::with("[gateway]", Store::None, &[], &shell)
    }

    #[test]
    fn what_learn_prints_is_a_catalog_that_takes_the_same_requests() {
        let mut learner = start_with_no_catalog("--learn");
        let replies = tour(&learner);
        for reply in &replies {
            assert!(reply.starts_with("200 "), "{reply}");
            assert!(!reply.contains("error"), "{reply}");
        }

        learner.stop("INT");
        let mut config = String::new();
        learner.stdout.read_to_string(&mut config).unwrap();

        assert!(!config.contains("w0rd"));
        assert_eq!(tour(&Gateway::start(&config, Store::None)), replies);
    }

    /// A gateway that answers the tour, and one that records it in `tape.toml`.
    fn upstream_and_recorder() -> (Gateway, Gateway) {
        let balance = "<B>{{ xpath('/id') }} {{ call }} {{ '{{' }}</B>";
        let employee = for_operation("EMP")
            .set("status", 404)
            .set("body", "[{{ path.id }}]");
        let rest = named("EMP")
            .set("rest.method", "GET")
            .set("rest.templates", vec!["employee/{id}"]);
        let config = payroll_config()
            .node(named("ANONYMOUS"))
            .transactions(&["* EMP.v1 IS"])
            .operation(rest)
            .stub(for_operation("BALANCE").set("body", balance))
            .stub(employee);

        let upstream = Gateway::start(&config, Store::None);
        let flags = format!("--record tape.toml --upstream {}", upstream.url());
        (upstream, start_with_no_catalog(&flags))
    }

    /// The replies to a recorded tour, and the recording. The upstream is gone by then.
    fn record_tour() -> ([String; 5], String) {
        let (_upstream, mut recorder) = upstream_and_recorder();
        let replies = tour(&recorder);

        recorder.stop("TERM");
        let tape = std::fs::read_to_string(recorder.folder().join("tape.toml")).unwrap();
        (replies, tape)
    }

    #[test]
    fn a_recording_replays_offline() {
        let (replies, tape) = record_tour();

        assert_eq!(replies[3..], ["200 <B>2 3 {{</B>", "404 [7]"]);
        assert_eq!(tour(&Gateway::start(&tape, Store::None)), replies);
    }

    #[test]
    fn a_recording_holds_no_credentials() {
        let (_, tape) = record_tour();
        assert!(!tape.contains("w0rd") && !tape.contains("t0ken"), "{tape}");
    }

    #[test]
    fn a_recorder_passes_on_no_path_that_leaves_the_connector() {
        let (_upstream, recorder) = upstream_and_recorder();
        let reply = recorder.post_to(&format!("{HTTP}/%2e%2e/admin"), PAY, "");
        reply.refused("bad-envelope");
    }
}

mod embedded {
    use super::*;

    fn start() -> (psigw::Gateway, u16) {
        let gateway = psigw::Gateway::start(&payroll_config().to_string()).unwrap();
        let port = gateway.url().rsplit(':').next().unwrap().parse().unwrap();
        (gateway, port)
    }

    fn ask_balance(port: u16) -> Message {
        call(port, &format!("POST {HTTP}"), BALANCE, "<q/>").unwrap()
    }

    #[tokio::test]
    async fn it_answers_from_a_stub_inside_an_async_test() {
        let (gateway, port) = start();
        let stub = json!({ "operation": "BALANCE", "body": "<own/>" });
        gateway.stub(stub).unwrap();

        assert_eq!(ask_balance(port).text(), "<own/>");
        assert_eq!(gateway.requests().unwrap()[0].body, "<q/>");
    }

    #[test]
    fn a_verify_that_fails_says_what_came() {
        let (gateway, port) = start();
        ask_balance(port);

        let error = gateway.verify(r#"{"operation": "PERSON"}"#).unwrap_err();

        assert_has(&error.to_string(), &["found none", "BALANCE"]);
    }

    #[test]
    fn a_fault_that_can_match_nothing_is_an_error() {
        let (gateway, _) = start();
        let error = gateway.fault(r#"{"operation": "BALANCE.v9", "error": "busy"}"#);
        assert_has(&error.unwrap_err().to_string(), &["matches nothing"]);
    }

    #[test]
    fn a_config_with_a_mistake_is_an_error() {
        let error = psigw::Gateway::start("nodes = []").unwrap_err();
        assert_has(&error.to_string(), &["Did you mean node"]);
    }

    #[tokio::test]
    async fn it_stops_when_it_is_dropped() {
        let (gateway, port) = start();

        drop(gateway);

        let error = call(port, "GET /", "", "").unwrap_err();
        assert_eq!(error.kind(), ErrorKind::ConnectionRefused);
    }
}
