//! `--mask`.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use regex::bytes::Regex;

use super::*;

const MASK: &str = " --mask national_id,BIRTHDATE";
const ID: &str = "123-45-6789";

fn person(id: &str) -> String {
    format!("<P><NATIONAL_ID>{id}</NATIONAL_ID><DEPT>10</DEPT></P>")
}

fn ids_in(text: &str) -> Vec<String> {
    let id = Regex::new(r"(?-u)\d{3}-\d\d-\d{4}").unwrap();
    let found = id.find_iter(text.as_bytes());
    found
        .map(|it| String::from_utf8_lossy(it.as_bytes()).into())
        .collect()
}

/// The recording of one call, and what it then replays.
fn masked(answer: Answer, call: impl Fn(&Gateway) -> Message) -> (String, Message) {
    let tape = record(&Receiver::always(answer), MASK, |it| drop(call(it)));
    let replayed = call(&Gateway::start(&tape, Store::None));
    (tape, replayed)
}

#[test]
fn a_value_has_one_stand_in_in_every_format_and_nothing_else_changes() {
    let bodies = [
        format!("<P>\r\n <NATIONAL_ID>{ID}</NATIONAL_ID><N>Ann</N></P>"),
        format!("{{ \"people\": [{{\"National_Id\" : \"{ID}\", \"n\": 1.50}}] }}"),
        format!("N;NATIONAL_ID\r\nAnn;{ID}\r\n"),
        format!("<ERROR>No row for {ID}.</ERROR>"),
    ];
    let (replies, turn) = (bodies.clone(), AtomicUsize::new(0));
    let upstream =
        Receiver::replying(move |_| Answer::status(200).body(&replies[turn.fetch_add(1, Relaxed)]));
    let ask_all = |it: &Gateway| [(); 4].map(|()| it.post(ASK, "<a/>").text());

    let tape = record(&upstream, MASK, |it| assert_eq!(ask_all(it), bodies));

    assert!(!tape.contains(ID), "{tape}");
    let stand_in = &ids_in(&tape)[0];
    let replayed = ask_all(&Gateway::start(&tape, Store::None));
    assert_eq!(replayed, bodies.map(|body| body.replace(ID, stand_in)));
}

#[test]
fn calls_that_differ_only_in_a_masked_field_become_a_sequence_for_any_value() {
    let turn = AtomicUsize::new(0);
    let upstream = Receiver::replying(move |_| {
        Answer::status(200).body(format!("<N>{}</N>", turn.fetch_add(1, Relaxed)))
    });
    let tape = record(&upstream, MASK, |it| {
        it.post(ASK, person(ID));
        it.post(ASK, person("987-65-4321"));
    });

    let gateway = Gateway::start(&tape, Store::None);

    assert_eq!(
        ["any", ""].map(|id| gateway.post(ASK, person(id)).text()),
        ["<N>0</N>", "<N>1</N>"]
    );
    gateway
        .post(ASK, person(ID).replace("10", "11"))
        .refused("no-handler");
}

#[test]
fn a_value_in_the_url_or_a_header_is_masked_and_the_call_still_matches() {
    let answer = Answer::status(200)
        .header("Location", &format!("/people/{ID}"))
        .body(person(ID));
    let line = format!("GET {REST}/PET.v1/of/{ID}?birthdate=1971-12-31&full=Y");

    let (tape, replayed) = masked(answer, |it| it.request(&line, "", ""));

    assert!(!tape.contains(ID) && !tape.contains("1971-12-31"), "{tape}");
    assert_has(&tape, &["full = \"Y\""]);
    assert_eq!(
        ids_in(replayed.header("Location").unwrap()),
        ids_in(&replayed.text())
    );
}

#[test]
fn a_value_that_the_request_has_under_another_name_is_masked_there_too() {
    let ask = |it: &Gateway| it.post(ASK, format!("<FIND><KEY>{ID}</KEY></FIND>"));

    let (tape, replayed) = masked(Answer::status(200).body(person(ID)), ask);

    assert!(!tape.contains(ID), "{tape}");
    assert_has(&replayed.text(), &["<NATIONAL_ID>"]);
}

#[test]
fn a_compressed_mime_part_is_masked_inside() {
    let reply = mime(
        "<Status><StatusCode>0</StatusCode></Status>",
        &[&person(ID)],
    );

    let (_, replayed) = masked(Answer::status(200).body(reply), ask_by_mime);

    let decoded = psigw(&repository(""), "decode", replayed.body).ok();
    assert_eq!(decoded.trim(), person(&ids_in(&decoded)[0]));
    assert!(!decoded.contains(ID));
}

#[test]
fn a_reply_in_utf_16_is_masked_and_stays_in_it() {
    let (_, replayed) = masked(Answer::status(200).body(utf16(&person(ID))), |it| {
        it.post(ASK, "<a/>")
    });

    let (text, ..) = encoding_rs::UTF_16LE.decode(&replayed.body);
    assert_eq!(replayed.body, utf16(&person(&ids_in(&text)[0])));
    assert!(!text.contains(ID));
}

#[test]
fn a_reply_that_cannot_be_read_is_not_recorded() {
    let (tape, _) = masked(Answer::status(200).body(b"%PDF\0\xFF"), |it| {
        it.post(ASK, "<a/>")
    });

    assert!(!tape.contains("[[stub]]"), "{tape}");
}

#[test]
fn two_recordings_give_a_value_different_stand_ins() {
    let tape = || {
        masked(Answer::status(200).body(person(ID)), |it| {
            it.post(ASK, "<a/>")
        })
        .0
    };

    assert_ne!(ids_in(&tape()), ids_in(&tape()));
}

#[test]
fn a_name_that_nothing_had_is_pointed_out() {
    let (tape, _) = masked(Answer::status(200).body(person(ID)), |it| {
        it.post(ASK, "<a/>")
    });

    assert_has(
        &tape,
        &["# --mask names BIRTHDATE, which no recorded field has."],
    );
}
