//! `split`.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use super::*;

const THREE: &str = "<M><P>1</P><P>2</P><P>3</P></M>";

fn splitting(receiver: &Receiver) -> Hub {
    Hub::to(receiver).outbound("split", "//P")
}

/// Answers the second piece with `status` until the switch is turned off.
fn failing_midway(status: u16) -> (Receiver, Arc<AtomicBool>) {
    let is_failing = Arc::new(AtomicBool::new(true));
    let switch = is_failing.clone();
    let receiver = Receiver::replying(move |request| {
        let fails = request.text().contains('2') && is_failing.load(SeqCst);
        Answer::status(if fails { status } else { 200 })
    });
    (receiver, switch)
}

fn keys(receiver: &Receiver) -> Vec<String> {
    let key = |request: &Message| request.header("ExternalMessageID").unwrap().to_owned();
    receiver.requests().iter().map(key).collect()
}

#[test]
fn each_match_is_a_request_in_order_with_an_id_of_its_own() {
    let receiver = Receiver::new();

    let id = deliver(&splitting(&receiver).start(), THREE);

    assert_eq!(receiver.bodies(), ["<P>1</P>", "<P>2</P>", "<P>3</P>"]);
    assert_eq!(keys(&receiver), [1, 2, 3].map(|n| format!("{id}-0000{n}")));
}

#[test]
fn a_piece_keeps_the_namespaces_that_it_inherited() {
    let receiver = Receiver::new();
    let body = "<M xmlns='urn:m' xmlns:x='urn:x'><G xmlns:t='urn:t'><P x:type='t:A'/></G></M>";

    deliver(&splitting(&receiver).start(), body);

    let piece = receiver.bodies().remove(0);
    let document = roxmltree::Document::parse(&piece).unwrap();
    let root = document.root_element();
    assert_eq!(root.tag_name().namespace(), Some("urn:m"));
    assert_eq!(root.attribute(("urn:x", "type")), Some("t:A"));
    assert_eq!(root.lookup_namespace_uri(Some("t")), Some("urn:t"));
}

#[test]
fn a_piece_of_a_body_in_another_character_set_keeps_its_letters() {
    let receiver = Receiver::new();

    deliver(
        &splitting(&receiver).start(),
        utf16("<M><P>Núñez 李</P></M>"),
    );

    assert_eq!(receiver.bodies(), ["<P>Núñez 李</P>"]);
}

#[test]
fn a_resubmit_sends_every_piece_under_the_same_ids() {
    let (receiver, is_failing) = failing_midway(400);
    let gateway = splitting(&receiver).start();
    assert_has(&failure(&gateway, THREE), &["Piece 2", "HTTP 400"]);

    is_failing.store(false, SeqCst);
    gateway.monitor("resubmit --all").ok();
    gateway.wait_for_rows(STATUSES, &["DONE"]);

    assert_eq!(
        receiver.bodies().concat(),
        "<P>1</P><P>2</P><P>1</P><P>2</P><P>3</P>"
    );
    assert_eq!(keys(&receiver)[..2], keys(&receiver)[2..4]);
}

#[test]
fn a_crash_midway_loses_no_piece() {
    let (receiver, is_failing) = failing_midway(503);
    let mut gateway = splitting(&receiver)
        .setting("delivery.max_retries", 1000)
        .start();
    gateway.post(JOB, THREE).accepted();
    receiver.wait_for(2);

    gateway.kill();
    is_failing.store(false, SeqCst);
    gateway.crash_and_restart();

    gateway.wait_for_rows(STATUSES, &["DONE"]);
    assert!(
        receiver
            .bodies()
            .concat()
            .ends_with("<P>1</P><P>2</P><P>3</P>")
    );
}

#[test]
fn a_retry_goes_on_from_the_piece_that_failed_with_retries_of_its_own() {
    let count = AtomicUsize::new(0);
    let receiver = Receiver::replying(move |_| {
        let is_throttled = count.fetch_add(1, SeqCst) % 2 == 1;
        Answer::status(if is_throttled { 429 } else { 200 })
    });
    let gateway = splitting(&receiver).start();

    deliver(&gateway, "<M><P>1</P><P>2</P><P>3</P><P>4</P><P>5</P></M>");

    let numbers = receiver.bodies().concat().replace(['<', 'P', '/', '>'], "");
    assert_eq!(numbers, "122334455");
}

#[test]
fn each_piece_is_a_file_of_its_own() {
    let gateway = Hub::to_folder().outbound("split", "//P").start();

    let id = deliver(&gateway, THREE);

    let file = |n| (format!("JOB.v1.{id}-0000{n}.xml"), format!("<P>{n}</P>"));
    assert_eq!(files_in(&gateway.folder().join("out")), [1, 2, 3].map(file));
}

#[test]
fn the_pieces_of_all_segments_are_whole_messages() {
    let receiver = Receiver::new();
    let gateway = splitting(&receiver).start();
    let info = "<ExternalOperationName>JOB.v1</ExternalOperationName>\
                <From><RequestingNode>SRC</RequestingNode></From>";

    let request = mime(info, &["<M><P>1</P></M>", "<M/>", "<M><P>2</P></M>"]);
    gateway.post_to(PEOPLESOFT, "", request);

    let requests = receiver.wait_for(2);
    assert_eq!(receiver.bodies(), ["<P>1</P>", "<P>2</P>"]);
    assert!(keys(&receiver)[1].ends_with("-00002"));
    assert_eq!(requests[1].header("DataChunk"), None);
}

#[test]
fn a_gateway_behind_takes_each_piece_as_a_message() {
    let far = Config::new()
        .set("gateway.local_node", "A")
        .node(named("PSFT_HR"))
        .transactions(&["PSFT_HR JOB.v1 IA"]);
    let far = Gateway::start(&far, Store::Sqlite);
    let gateway = Hub::of(hub_config(&[("A", &(far.url() + PEOPLESOFT))]))
        .node("kind", "peoplesoft")
        .outbound("split", "//P")
        .start();

    deliver(&gateway, THREE);

    assert_eq!(far.sql("SELECT COUNT(*) FROM PSAPMSGPUBHDR"), ["3"]);
}

#[test]
fn with_no_match_nothing_is_sent_and_why_says_so() {
    let receiver = Receiver::new();
    let gateway = splitting(&receiver).start();

    let id = deliver(&gateway, "<M/>");

    assert_has(&why(&gateway, &id), &["its split //P matches nothing"]);
    assert_eq!(receiver.bodies(), [""; 0]);
}

#[test]
fn a_body_that_is_not_xml_cannot_be_split() {
    let gateway = splitting(&Receiver::new()).start();

    assert_has(&failure(&gateway, "words"), &["split //P", "not XML"]);
}

#[test]
fn only_elements_can_be_pieces() {
    let hub = Hub::to_folder().outbound("split", "//@id");

    assert_has(&hub.transform("<a id='1'/>").failed(), &["no element"]);
}
