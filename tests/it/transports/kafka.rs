use std::collections::BTreeMap;

use super::*;

fn start(url: String) -> Gateway {
    let routing = plain_routing().set("request.headers.X-Sender", "{{ node }}");
    Gateway::start(&hub_to(named("A").set("url", url), routing), Store::Sqlite)
}

fn start_signing_in(kafka: &Kafka, topic: &str, mechanism: &str, password: &str) -> Gateway {
    let node = named("A")
        .set(
            "url",
            format!("kafka://127.0.0.1:{}/{topic}", kafka.secure_port),
        )
        .set("ca", "ca.pem")
        .set("kafka.sasl", mechanism)
        .set("kafka.user", "hub")
        .set("kafka.password", password);
    let files = [("ca.pem", kafka.certificate.as_bytes())];
    Gateway::with_files(&hub_to(node, plain_routing()), Store::Sqlite, &files)
}

#[test]
fn a_record_has_the_body_the_routing_fields_and_the_partition_that_java_gives_its_key() {
    let Some(kafka) = Kafka::shared() else { return };
    let keys = [
        "K",
        "KU",
        "KU0",
        "KU00",
        "KU001",
        "KU0042",
        "Zoë-7",
        "0123456789abcdef",
    ];
    kafka.create_topic("people", 7);
    kafka.produce_keys("people", &keys);
    let gateway = start(kafka.url("people"));

    for key in keys {
        gateway
            .post(&format!("{JOB} | SubQueue: {key}"), "<a>é</a>")
            .accepted();
    }

    let records = kafka.consume("people", 2 * keys.len());
    for key in keys {
        let same_key: Vec<_> = records.iter().filter(|record| record.key == key).collect();
        let [java, ours] = same_key[..] else {
            panic!("{key} is not there twice: {records:?}");
        };
        assert_eq!(ours.partition, java.partition, "{key}");
        assert_eq!(ours.value, "<a>é</a>");
        let fields = [
            "OperationName:JOB.v1",
            "From:PSFT_HR",
            "OrigNode:SRC",
            "x-sender:SRC",
        ];
        assert_has(&ours.headers, &fields);
    }
}

#[test]
fn each_sasl_mechanism_signs_in_over_tls() {
    let Some(kafka) = Kafka::shared() else { return };
    kafka.create_topic("secure", 1);

    for mechanism in ["plain", "scram-sha-256", "scram-sha-512"] {
        let gateway = start_signing_in(&kafka, "secure", mechanism, Kafka::PASSWORD);
        gateway.post(JOB, mechanism).accepted();
        gateway.wait_for_rows(UNFINISHED, &["0"]);
    }
    assert_eq!(kafka.size("secure"), 3);
}

#[test]
fn a_wrong_password_is_explained_and_not_shown() {
    let Some(kafka) = Kafka::shared() else { return };
    let gateway = start_signing_in(&kafka, "any", "scram-sha-256", "not-the-password");

    let mut said = String::new();
    wait_for("Kafka answers", || {
        said = gateway.monitor("ping A").failed();
        said.contains("does not let psigw sign in")
    });
    assert!(!(said + &gateway.log()).contains("not-the-password"));
}

#[test]
fn a_missing_topic_is_explained_and_waited_for() {
    let Some(kafka) = Kafka::shared() else { return };
    let gateway = start(kafka.url("later"));
    gateway.post(JOB, "<a/>").accepted();
    wait_for("the topic is missed", || {
        gateway
            .monitor("ping A")
            .failed()
            .contains("Kafka has no topic later")
    });

    kafka.create_topic("later", 1);

    wait_for("the topic is found", || gateway.monitor("ping A").code == 0);
    gateway.wait_for_rows(UNFINISHED, &["0"]);
}

#[test]
fn a_record_that_is_too_large_is_an_error_that_names_the_limit() {
    let Some(kafka) = Kafka::shared() else { return };
    kafka.create_topic("small", 1);
    let gateway = start(kafka.url("small"));

    let id = gateway.post(JOB, "x".repeat(2 << 20)).accepted();

    assert_has(
        &why_in(&gateway, &id, "ERROR"),
        &["too large", "max.message.bytes"],
    );
}

#[test]
fn a_broker_that_is_killed_in_mid_stream_gets_every_record_in_order() {
    let Some(kafka) = Kafka::start() else { return };
    kafka.create_topic("stream", 3);
    let node = named("A").set("url", kafka.url("stream")).set("rate", 30);
    let gateway = Gateway::start(&hub_to(node, plain_routing()), Store::Sqlite);
    gateway.monitor("pause node A").ok();
    for number in 0..90 {
        let headers = format!("{JOB} | SubQueue: lane{}", number % 3);
        gateway.post(&headers, (number / 3).to_string()).accepted();
    }

    gateway.monitor("resume node A").ok();
    wait_for("some records arrive", || {
        gateway.sql(UNFINISHED)[0].parse::<u32>().unwrap() < 85
    });
    kafka.kill();
    gateway.wait_for_rows("SELECT MSGNODENAME FROM PSNODESDOWN", &["A"]);
    kafka.start_again();
    wait_for("all is delivered", || {
        gateway.monitor("ping A");
        gateway.sql(UNFINISHED) == ["0"]
    });

    let mut lanes: BTreeMap<_, Vec<usize>> = BTreeMap::new();
    for record in kafka.consume("stream", kafka.size("stream")) {
        lanes
            .entry(record.key)
            .or_default()
            .push(record.value.parse().unwrap());
    }
    assert_eq!(lanes.len(), 3);
    for mut numbers in lanes.into_values() {
        // The record that was on its way may have come twice.
        numbers.dedup();
        assert_eq!(numbers, Vec::from_iter(0..30));
    }
}
