use super::simd::{Baseline, Simd, WIDTH};
use super::*;
use crate::body::rowset::Definition;

const SEEDS: &[&str] = &[
    "<a/>",
    "<?xml version='1.0' encoding='UTF-8'?>\n<!-- c -->\
     <a b=\"1\" c='&lt;'><d>x &amp; y &#233;&#x10FFFF;</d><e/></a>\n",
    "<data PsNonXml=\"Yes\"><![CDATA[a < b && c ]] > d]]><!-- <x> & --></data>",
    "<r xmlns=\"urn:a\"><A_NAME_THAT_IS_LONGER_THAN_ONE_BLOCK \
     k=\"a value that is longer than one block, too\">\
     é\u{FFFD}</A_NAME_THAT_IS_LONGER_THAN_ONE_BLOCK></r>",
    "<x:r i:k='1' xmlns:x='u' xmlns:i='http://www.w3.org/2001/XMLSchema-instance'>\
     <x:a i:nil='true'/><y:b xmlns:y='u' y:j='1' x:k='2' k='3'><y:c/></y:b><b/></x:r>",
    "<r><a xmlns:x='u'/><b xmlns:y='u'><y:c>t</y:c></b><b><c xmlns=''/></b></r>",
    "<EXACTLY_THIRTY_ONE_BYTES_LONG_X><a.b-c  x='>' y=\"'\" /></EXACTLY_THIRTY_ONE_BYTES_LONG_X>",
];

const PIECES: &[&str] = &[
    "<",
    ">",
    "/",
    "&",
    ";",
    "\"",
    "'",
    "=",
    " ",
    "\n",
    "]]>",
    "]",
    "<![CDATA[",
    "<!--",
    "-->",
    "--",
    "<?p ?>",
    "<?xml ?>",
    "<a>",
    "</a>",
    "<a/>",
    ":",
    "x:",
    "y:",
    "xml",
    "xmlns:",
    " y:k='1'",
    " xmlns:y=''",
    " b=\"1\"",
    " xmlns=\"http://www.w3.org/2000/xmlns/\"",
    " xmlns:x=\"u\"",
    "&#0;",
    "&#x;",
    "&#xD800;",
    "&#X41;",
    "&#99999999;",
    "&e;",
    "&amp",
    "\0",
    "\u{1}",
    "\u{C}",
    "\u{FFFE}",
    "\u{FFFF}",
    "\u{FEFF}",
    "é",
    "1",
    "-",
    ".",
    "<!DOCTYPE a>",
    "</>",
    "<>",
];

fn mutate(random: &mut fastrand::Rng, text: &str) -> String {
    let mut text = text.to_owned();
    for _ in 0..random.usize(1..=2) {
        let start = text.floor_char_boundary(random.usize(..=text.len()));
        let end = text.floor_char_boundary(start + [0, 0, 1, 1, 3, 12][random.usize(..6)]);
        let piece = match random.u8(..4) {
            0 => String::new(),
            1 => text[start..end].repeat(2),
            _ => PIECES[random.usize(..PIECES.len())].into(),
        };
        text.replace_range(start..end, &piece);
    }
    text
}

#[test]
fn the_scanner_never_passes_what_two_conforming_parsers_refuse() {
    let mut random = fastrand::Rng::with_seed(1);
    let rowsets = [
        Definition::sample("PERSON").generate_sized(900, 1),
        Definition::sample("PERSON").generate_sized(9000, 2),
    ];
    let mut passed = 0;
    let mut refused = 0;

    for round in 0..40_000 {
        let seed = if round % 40 == 0 {
            &rowsets[round / 40 % 2]
        } else {
            SEEDS[round % SEEDS.len()]
        };
        let text = mutate(&mut random, seed);
        let document = text.trim_ascii_start();
        let certain = scan::certainly_well_formed(document, 100);

        assert_eq!(
            certain,
            scan::scan(Baseline, document, 100).is_some(),
            "instruction sets differ on {text:?}"
        );
        assert_eq!(check(&text, 100), check_with_parser(&text, 100), "{text:?}");
        if certain {
            assert!(roxmltree::Document::parse(document).is_ok(), "{text:?}");
            passed += 1;
        } else {
            refused += 1;
        }
    }
    assert!(
        passed > 4000 && refused > 4000,
        "the mutations must reach both verdicts: {passed}, {refused}"
    );
}

#[test]
fn the_scanner_takes_usual_messages_itself() {
    let rowset = Definition::sample("PERSON").generate_sized(50_000, 3);
    for text in SEEDS.iter().copied().chain([rowset.as_str()]) {
        assert!(scan::certainly_well_formed(text, 100), "{text}");
    }
}

#[test]
fn every_byte_is_classified_as_stated() {
    fn examine(simd: impl Simd) {
        for byte in 0..=255_u8 {
            let block = &[byte; WIDTH];
            let all_if = |wanted: bool| if wanted { u32::MAX } else { 0 };
            assert_eq!(
                simd.marks(block),
                all_if(b"<&]\xEF".contains(&byte)),
                "{byte}"
            );
            assert_eq!(
                simd.controls(block),
                all_if(byte < 0x20 && !b"\t\n\r".contains(&byte)),
                "{byte}"
            );
            assert_eq!(
                simd.name_bytes(block),
                all_if(byte.is_ascii_alphanumeric() || b"_-.".contains(&byte)),
                "{byte}"
            );
        }
    }
    examine(Baseline);
    #[cfg(target_arch = "x86_64")]
    if let Some(simd) = simd::Avx2::detect() {
        examine(simd);
    }
}

#[test]
fn ill_formed_documents_are_refused() {
    let documents = [
        "<a>",
        "<a/><b/>",
        "<a/>x",
        "x<a/>",
        "<a></b>",
        "<a b=1/>",
        "<a b='1' b='2'/>",
        "<a b='<'/>",
        "<a>&</a>",
        "<a>&e;</a>",
        "<a>]]></a>",
        "<1/>",
        "<a>\u{1}</a>",
        "<a>&#0;</a>",
        "<a><!-- -- --></a>",
        "<x:a/>",
        "<xmlns:a/>",
        "<p:a:b xmlns:p='u'/>",
        "<a:/>",
        "<:a/>",
        "<p:1b xmlns:p='u'/>",
        "<a p:-b='' xmlns:p='u'/>",
        "<a xmlns:1='u'/>",
        "\u{FEFF}<a>éé</b>xmlns",
        "<r><a xmlns:x='u'/><x:b/></r>",
        "<r><a xmlns:x='u'></a><a><b x:k='1'/></a></r>",
        "<a xmlns:x='u' xmlns:y='u' x:k='1' y:k='2'/>",
        "<a xmlns:x=''/>",
        "<a b='1'c='2'/>",
        "<a/><?xml version='1.0'?>",
        "<!-- only -->",
        "<a>\u{FFFF}</a>",
    ];
    for document in documents {
        assert!(
            matches!(check(document, 100), Err(XmlError::Malformed { .. })),
            "{document}"
        );
    }
}

#[test]
fn a_doctype_is_refused() {
    assert_eq!(
        check("<!DOCTYPE a SYSTEM 'file:///etc/passwd'><a/>", 100),
        Err(XmlError::Doctype)
    );
}

#[test]
fn an_error_that_quotes_the_word_doctype_is_not_a_doctype() {
    for document in [
        "<r><DOCTYPE>x</DOC></r>",
        "<r>&DOCTYPE;</r>",
        "<DOCTYPE:r/>",
    ] {
        let result = check(document, 100);
        assert!(
            matches!(result, Err(XmlError::Malformed { .. })),
            "{result:?}"
        );
    }
}

#[test]
fn depth_has_an_exact_limit() {
    for depth in [3, 64, 65, 200] {
        let nested = |depth: usize| "<a>".repeat(depth - 1) + "<b/>" + &"</a>".repeat(depth - 1);
        assert_eq!(check(&nested(depth), depth as u32), Ok(()));
        assert_eq!(
            check(&nested(depth + 1), depth as u32),
            Err(XmlError::TooDeep(depth as u32))
        );
    }
}

#[test]
fn attributes_have_an_exact_limit() {
    let tag = |count: usize| (0..count).fold("<a".to_owned(), |tag, n| format!("{tag} k{n}='='"));
    assert_eq!(check(&(tag(256) + "/>"), 9), Ok(()));
    assert_eq!(
        check(&(tag(257) + "/>"), 9),
        Err(XmlError::TooManyAttributes)
    );
    assert_eq!(check(&tag(5000), 9), Err(XmlError::TooManyAttributes));
}

#[test]
fn only_namespaces_in_scope_count_towards_their_limit() {
    let scope = (0..200).fold("<a".to_owned(), |tag, n| format!("{tag} xmlns:p{n}='u'")) + ">";
    assert_eq!(
        check(&format!("<r>{}</r>", format!("{scope}</a>").repeat(9)), 9),
        Ok(())
    );
    assert_eq!(check(&scope.repeat(3), 9), Err(XmlError::TooManyNamespaces));
}

#[test]
fn a_namespaces_length_has_an_exact_limit() {
    let named = |length: usize| format!("<a xmlns='{}'/>", "u".repeat(length));
    assert_eq!(
        [check(&named(512), 9), check(&named(513), 9)],
        [Ok(()), Err(XmlError::LongNamespace)]
    );
    assert_eq!(
        check_with_parser(&format!("<a b='{0}'>xmlns='{0}'</a>", "u".repeat(600)), 9),
        Ok(())
    );
}

#[test]
fn a_position_counts_the_white_space_before_the_document() {
    let Err(XmlError::Malformed { line, .. }) = check("\n\n  <a>\n<b></a>", 9) else {
        panic!("accepted")
    };
    assert_eq!(line, 4);
}

#[test]
fn non_xml_text_survives_its_wrapper() {
    assert_eq!(
        non_xml_text(&wrap_non_xml("a ]]> <b>")).unwrap(),
        "a ]]> <b>"
    );
    assert_eq!(
        non_xml_text("<M><data psnonxml='yes'>x</data></M>").unwrap(),
        "x"
    );
    assert_eq!(non_xml_text("<data>x</data>"), None);
}

#[test]
fn a_stray_bom_does_not_shift_a_value() {
    assert_eq!(
        first_values("\u{FEFF}<r>éé<id>é7</id></r>", &["id".into()]),
        ["é7"]
    );
}
