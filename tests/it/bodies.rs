//! Character sets, compression and well-formedness.

use crate::connectors::{PAY, catalog};
use crate::rig::*;

const TEXT: &str = "<a>Muñoz</a>";

#[test]
fn every_declared_character_set_and_container_gives_the_same_text() {
    let gateway = Gateway::start(&catalog(), Store::None);
    let (latin, declared) = (b"<a>Mu\xF1oz</a>", "Content-Encoding: base64(deflate)");
    let wrapper = format!(
        "<IBRequest><ContentSections><ContentSection><Data><![CDATA[{TEXT}]]></Data></ContentSection></ContentSections></IBRequest>"
    );
    let cases: [(&str, Vec<u8>); 15] = [
        (declared, packed(&wrapper).into()),
        ("", format!("\u{FEFF}{TEXT}").into()),
        ("Content-Type: text/xml; charset=ISO-8859-1", utf16(TEXT)),
        (
            "Content-Type: text/xml; Charset=\"iso-8859-1\"",
            latin.into(),
        ),
        (
            "",
            [
                b"<?xml version='1.0' encoding='windows-1252'?>",
                latin.as_slice(),
            ]
            .concat(),
        ),
        (
            "",
            format!("<?xml version='1.0' encoding='utf-16'?>{TEXT}").into(),
        ),
        ("", packed(TEXT).into()),
        ("", packed(utf16(TEXT)).into()),
        ("", base64(&gzip(TEXT)).into()),
        ("", base64(&zip_of(&["a.xml"], TEXT)).into()),
        (
            declared,
            base64(&miniz_oxide::deflate::compress_to_vec(TEXT.as_bytes(), 6)).into(),
        ),
        ("Content-Encoding: gzip", gzip(TEXT)),
        (
            "Content-Encoding: gzip",
            [gzip("<a>Mu"), gzip("ñoz</a>")].concat(),
        ),
        ("Content-Encoding: gzip", gzip(&wrapper)),
        ("", utf16(&wrapper)),
    ];
    for (index, (headers, body)) in cases.into_iter().enumerate() {
        gateway.post(&format!("{PAY} | {headers}"), body).accepted();
        assert_eq!(
            gateway.last()["body"]
                .as_str()
                .unwrap()
                .replace("<?xml version='1.0' encoding='UTF-8'?>", ""),
            TEXT,
            "case {index}"
        );
    }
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
fn a_bad_body_is_refused_with_its_cause() {
    let gateway = Gateway::start(&catalog(), Store::None);
    let mut wrong_checksum = miniz_oxide::deflate::compress_to_vec_zlib(TEXT.as_bytes(), 6);
    *wrong_checksum.last_mut().unwrap() ^= 1;
    let cases: [(&str, Vec<u8>, &str, &str); 11] = [
        (
            "",
            b"<a>Mu\xF1oz</a>".into(),
            "not-text",
            "not valid UTF-8 at byte 6",
        ),
        ("", b"<a>\0</a>".into(), "not-text", "NUL at byte 4"),
        (
            "",
            packed(b"\x89PNG\xFF").into(),
            "not-text",
            "not valid UTF-8",
        ),
        (
            "Content-Type: text/xml; charset=klingon",
            TEXT.into(),
            "not-text",
            "klingon",
        ),
        (
            "",
            base64(&wrong_checksum).into(),
            "bad-compression",
            "does not unzip",
        ),
        ("", packed(TEXT)[..16].into(), "bad-compression", "cut off"),
        (
            "",
            base64(&zip_of(&["a", "b"], TEXT)).into(),
            "bad-compression",
            "2 files",
        ),
        (
            "Content-Encoding: base64(deflate)",
            TEXT.into(),
            "bad-compression",
            "not BASE64",
        ),
        ("", "<a>\n<b></a>".into(), "bad-xml", "line 2"),
        ("", "id,name".into(), "bad-xml", "PsNonXml"),
        (
            "",
            "<!DOCTYPE IBRequest [<!ENTITY e SYSTEM 'file:///none'>]><IBRequest>&e;</IBRequest>"
                .into(),
            "bad-envelope",
            "DOCTYPE",
        ),
    ];
    for (headers, body, reason, cause) in cases {
        assert_has(
            &gateway
                .post(&format!("{PAY} | {headers}"), body)
                .refused(reason),
            &[cause],
        );
    }
    assert_has(
        &gateway.post(PAY, "<a>&</a>").text(),
        &[
            "<MessageSet>159</MessageSet><MessageID>5</MessageID>",
            "XML parser error at line 1, column",
        ],
    );
    // The sender is known first, and only then is anything inflated.
    gateway
        .post(
            "From: NOBODY | OperationName: PERSON | Content-Encoding: gzip",
            &gzip(TEXT.repeat(9000))[..200],
        )
        .refused("unknown-node");
}

#[test]
fn seeded_mutations_of_every_envelope_get_a_well_formed_reply() {
    let document = mime(
        "<MessageName>PERSON_SYNC</MessageName><From><RequestingNode>PAYROLL</RequestingNode></From>",
        &["<a/>"],
    );
    let seeds = [
        "\0\nFrom=PAYROLL\ntext/xml; charset=utf-8\n<IBRequest><MessageName>PERSON_SYNC</MessageName><ContentSections><ContentSection><Data>&lt;é/></Data></ContentSection></ContentSections></IBRequest>".into(),
        format!("\u{1}\n\n\n{document}"),
        "\u{2}\n\n\n<request><from node='PAYROLL'/><operations><invoke><variable><publication><subject>PERSON_SYNC</subject></publication></variable></invoke></operations></request>".into(),
        "\u{3}/PSFT_HR\n\napplication/soap+xml; action=\"http://peoplesoft.com/GET_BALANCE/PAYROLL//\"\n<e:Envelope xmlns:e='http://www.w3.org/2003/05/soap-envelope' xmlns:x='é'><e:Body><x:a/></e:Body></e:Envelope>".into(),
        "\u{4}/PSFT_HR/EMPLOYEE.v1/employee/%C3%A9\na=b\n\n{}".to_owned(),
    ];
    let mut random = fastrand::Rng::with_seed(5);
    let mut replies = 0;
    for round in 0..6000 {
        let mut input = seeds[round % seeds.len()].clone().into_bytes();
        for _ in 0..random.usize(1..4) {
            let (at, from) = (random.usize(1..input.len()), random.usize(..input.len()));
            let piece = if random.bool() {
                input[from..(from + random.usize(..20)).min(input.len())].to_vec()
            } else {
                vec![random.u8(..)]
            };
            input.splice(at..(at + random.usize(..4)).min(input.len()), piece);
        }
        psigw::internals::text(&input);
        let Some(reply) = psigw::internals::request(&input) else {
            continue;
        };
        let reply = std::str::from_utf8(&reply).unwrap();
        let xml = reply
            .lines()
            .find(|line| line.starts_with('<'))
            .unwrap_or("<empty/>");
        assert!(roxmltree::Document::parse(xml).is_ok(), "{reply}");
        replies += 1;
    }
    assert!(replies > 4000);
}

#[test]
fn a_plain_body_is_compressed_for_the_store() {
    let gateway = Gateway::start(&catalog(), Store::Sqlite);
    gateway
        .post(PAY, psigw::internals::rowset(200_000, 1))
        .accepted();
    assert_eq!(
        gateway.sql("SELECT UNCOMPMIMEDATALEN / LENGTH(MIMEDATALONG) > 4 FROM PSAPMSGPUBDATA"),
        ["1"]
    );
}
