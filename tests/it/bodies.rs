//! Character sets, compression and well-formedness.

use miniz_oxide::deflate::{compress_to_vec, compress_to_vec_zlib};

use crate::connectors::{PAY, config, gateway, wrapper};
use crate::rig::*;

const TEXT: &str = "<a>Muñoz</a>";
const LATIN_1: &[u8] = b"<a>Mu\xF1oz</a>";
const PACKED: &str = "Content-Encoding: base64(deflate)";
const DEFLATED: &str = "Content-Encoding: deflate";
const GZIPPED: &str = "Content-Encoding: gzip";

/// Each body, sent with its headers, is taken as [`TEXT`].
#[track_caller]
fn assert_all_give_the_text(cases: Vec<(&str, Vec<u8>)>) {
    let gateway = gateway();
    for (index, (headers, body)) in cases.into_iter().enumerate() {
        gateway.post(&format!("{PAY} | {headers}"), body).accepted();

        let request = gateway.last();
        let text = request["body"].as_str().unwrap();
        let text = text.trim_start_matches("<?xml version='1.0' encoding='UTF-8'?>");
        assert_eq!(text, TEXT, "case {index}");
    }
}

/// Each body, sent with its headers, is refused with an explanation that holds its cause.
#[track_caller]
fn assert_all_refused(reason: &str, cases: Vec<(&str, Vec<u8>, &str)>) {
    let gateway = gateway();
    for (headers, body, cause) in cases {
        let reply = gateway.post(&format!("{PAY} | {headers}"), body);
        assert_has(&reply.refused(reason), &[cause]);
    }
}

#[test]
fn every_declared_character_set_gives_the_same_text() {
    let declaration = |name: &str| format!("<?xml version='1.0' encoding='{name}'?>").into_bytes();
    let in_latin_1 = "Content-Type: text/xml; Charset=\"iso-8859-1\"";

    assert_all_give_the_text(vec![
        ("", format!("\u{FEFF}{TEXT}").into()),
        (in_latin_1, LATIN_1.into()),
        // The BOM outranks the header.
        (in_latin_1, utf16(TEXT)),
        ("", [&declaration("windows-1252"), LATIN_1].concat()),
        ("", [&declaration("utf-16"), TEXT.as_bytes()].concat()),
        ("", utf16(&wrapper("", TEXT))),
    ]);
}

#[test]
fn utf16_with_no_bom_is_big_endian_unless_it_plainly_is_not() {
    let in_order = |bytes: fn(u16) -> [u8; 2]| TEXT.encode_utf16().flat_map(bytes).collect();
    let labelled = "Content-Type: text/xml; charset=utf-16";

    assert_all_give_the_text(vec![
        (labelled, in_order(u16::to_be_bytes)),
        (labelled, in_order(u16::to_le_bytes)),
        (labelled, packed(in_order(u16::to_be_bytes)).into()),
    ]);
}

#[test]
fn every_container_gives_the_same_text() {
    let raw_deflate = compress_to_vec(TEXT.as_bytes(), 6);
    assert_all_give_the_text(vec![
        ("", packed(TEXT).into()),
        ("", packed(utf16(TEXT)).into()),
        ("", base64(&gzip(TEXT)).into()),
        ("", base64(&zip_of(&["a.xml"], TEXT)).into()),
        (PACKED, base64(&raw_deflate).into()),
        (PACKED, packed(wrapper("", TEXT)).into()),
        (DEFLATED, compress_to_vec_zlib(TEXT.as_bytes(), 6)),
        (
            DEFLATED,
            compress_to_vec_zlib(wrapper("", TEXT).as_bytes(), 6),
        ),
        (DEFLATED, raw_deflate),
        (GZIPPED, gzip(TEXT)),
        (GZIPPED, [gzip("<a>Mu"), gzip("ñoz</a>")].concat()),
        (GZIPPED, gzip(wrapper("", TEXT))),
    ]);
}

#[test]
fn a_body_may_be_empty_or_start_loosely() {
    let gateway = gateway();
    for body in [
        "",
        "\n  <?xml version='1.0'?><a/>",
        "<!-- no declaration --><a/>",
        "<M><data psnonxml='yes'><![CDATA[a < b]]></data></M>",
    ] {
        gateway.post(PAY, body).accepted();
    }
}

#[test]
fn bytes_that_are_not_text_are_refused_with_their_place() {
    let unknown = "Content-Type: text/xml; charset=klingon";
    let cases = vec![
        ("", LATIN_1.into(), "not valid UTF-8 at byte 6"),
        ("", b"<a>\0</a>".into(), "NUL at byte 4"),
        ("", packed(b"\x89PNG\xFF").into(), "not valid UTF-8"),
        (unknown, TEXT.into(), "klingon"),
    ];
    assert_all_refused("not-text", cases);
}

#[test]
fn damaged_compression_is_refused_with_its_cause() {
    let mut wrong_checksum = compress_to_vec_zlib(TEXT.as_bytes(), 6);
    *wrong_checksum.last_mut().unwrap() ^= 1;

    let cases = vec![
        ("", base64(&wrong_checksum).into(), "does not unzip"),
        ("", packed(TEXT)[..16].into(), "cut off"),
        ("", base64(&zip_of(&["a", "b"], TEXT)).into(), "2 files"),
        (PACKED, TEXT.into(), "not BASE64"),
        ("Content-Encoding: br", TEXT.into(), "Use gzip, deflate"),
    ];
    assert_all_refused("bad-compression", cases);
}

#[test]
fn ill_formed_xml_is_refused_with_its_cause() {
    let cases = vec![
        ("", "<a>\n<b></a>".into(), "line 2"),
        ("", "id,name".into(), "PsNonXml"),
        ("", "<!DOCTYPE r><r/>".into(), "has a DOCTYPE"),
        ("", "<r><DOCTYPE>x</DOC></r>".into(), "Mismatched end tag"),
    ];
    assert_all_refused("bad-xml", cases);
}

#[test]
fn an_envelope_with_a_doctype_is_refused() {
    let body = "<!DOCTYPE IBRequest [<!ENTITY e SYSTEM 'file:///none'>]><IBRequest>&e;</IBRequest>";
    assert_all_refused("bad-envelope", vec![("", body.into(), "DOCTYPE")]);
}

#[test]
fn nothing_is_inflated_before_the_sender_is_known() {
    let headers = format!("From: NOBODY | OperationName: PERSON | {GZIPPED}");
    let cut_off = &gzip(TEXT.repeat(9000))[..200];
    gateway().post(&headers, cut_off).refused("unknown-node");
}

#[test]
fn a_plain_body_is_compressed_for_the_store() {
    let gateway = Gateway::start(&config(), Store::Sqlite);
    let body = psigw::internals::rowset(200_000, 1);
    gateway.post(PAY, body).accepted();

    let is_small = "SELECT UNCOMPMIMEDATALEN / LENGTH(MIMEDATALONG) > 4 FROM PSAPMSGPUBDATA";
    assert_eq!(gateway.sql(is_small), ["1"]);
}
