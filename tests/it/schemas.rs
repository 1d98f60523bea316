//! XML Schemas and rowset definitions: what is taken, what is refused, and what is generated.
//!
//! Where `xmllint` is installed, each expected verdict is also held to libxml2's.

use std::path::Path;
use std::process::Command;

use crate::rig::*;
use crate::xpath::has_xmllint;

const XSD: &str = "http://www.w3.org/2001/XMLSchema";
const SEND: &str = "From: SRC | OperationName: ASK.v1";

/// A schema of the namespace `urn:t`, in which `x` is XML Schema's prefix.
fn schema(declarations: &str) -> String {
    format!(
        "<x:schema xmlns:x='{XSD}' xmlns='urn:t' targetNamespace='urn:t' \
         elementFormDefault='qualified'>{declarations}</x:schema>"
    )
}

fn restriction(base: &str, facets: &[(&str, &str)]) -> String {
    let facets = facets
        .iter()
        .map(|(name, value)| format!("<x:{name} value='{value}'/>"));
    let facets: String = facets.collect();
    format!("<x:simpleType><x:restriction base='{base}'>{facets}</x:restriction></x:simpleType>")
}

/// The element `r`, of a simple type.
fn restricted(base: &str, facets: &[(&str, &str)]) -> String {
    format!(
        "<x:element name='r'>{}</x:element>",
        restriction(base, facets)
    )
}

/// The element `r`, of a complex type.
fn complex(content: &str) -> String {
    format!("<x:element name='r'><x:complexType>{content}</x:complexType></x:element>")
}

fn sequence(particles: &str) -> String {
    complex(&format!("<x:sequence>{particles}</x:sequence>"))
}

/// The element `r`, of a type that is derived from `B`.
fn derived(how: &str, content: &str) -> String {
    complex(&format!(
        "<x:complexContent><x:{how} base='B'>{content}</x:{how}></x:complexContent>"
    ))
}

/// A body. `inside` is the content of `r`, or else its attributes if it starts with `@`.
fn body(inside: &str) -> String {
    let start = format!("<r xmlns='urn:t' xmlns:i='{XSD}-instance'");
    match inside.strip_prefix('@') {
        Some(attributes) => format!("{start} {attributes}/>"),
        None => format!("{start}>{inside}</r>"),
    }
}

fn config_with(version: Table) -> Config {
    Config::new()
        .node(named("SRC"))
        .transactions(&["SRC ASK.v1 IA"])
        .operation(named("ASK").with("version", version))
}

fn schema_config() -> Config {
    config_with(
        named("v1")
            .set("request.schema", "t.xsd")
            .set("request.element", "r"),
    )
}

fn gateway_with(declarations: &str) -> Gateway {
    let text = schema(declarations);
    let files = [("t.xsd", text.as_bytes())];
    Gateway::with(&schema_config(), Store::None, &files, "exec psigw")
}

fn run_with(declarations: &str, command: &str) -> (tempfile::TempDir, Output) {
    let folder = folder_with(&[
        ("psigw.toml", schema_config().to_string().as_bytes()),
        ("t.xsd", schema(declarations).as_bytes()),
    ]);
    let output = psigw(folder.path(), command, "");
    (folder, output)
}

fn libxml2_takes(folder: &Path, body: &str) -> bool {
    let mut xmllint = Command::new("xmllint");
    xmllint.current_dir(folder);
    xmllint.args(["--noout", "--schema", "t.xsd", "-"]);

    let output = run(&mut xmllint, body.as_bytes());
    assert!(matches!(output.code, 0 | 3), "{}", output.err);
    output.code == 0
}

#[track_caller]
fn assert_verdicts(declarations: &str, valid: &[&str], invalid: &[&str]) {
    let gateway = gateway_with(declarations);
    let with_libxml2 = has_xmllint();

    for (expected, bodies) in [(true, valid), (false, invalid)] {
        for body in bodies.iter().map(|inside| body(inside)) {
            if with_libxml2 {
                let theirs = libxml2_takes(gateway.folder(), &body);
                assert_eq!(theirs, expected, "libxml2, on {body}");
            }

            let reply = gateway.post(SEND, &body);
            let reason = (!expected).then_some("invalid-body");
            let text = reply.text();
            assert_eq!(reply.header("x-psigw-reason"), reason, "{body}\n{text}");
        }
    }
}

#[test]
fn the_patterns_of_one_restriction_are_alternatives() {
    let patterns = [("pattern", "[A-Z]+"), ("pattern", r"\d{2}")];
    assert_verdicts(&restricted("x:string", &patterns), &["AB", "12"], &["A1"]);
}

#[test]
fn the_patterns_of_a_type_and_its_base_must_both_match() {
    let base = restriction("x:string", &[("pattern", "[A-Z]+")]);
    let base = base.replacen("<x:simpleType", "<x:simpleType name='B'", 1);
    let declarations = base + &restricted("B", &[("pattern", "..")]);
    assert_verdicts(&declarations, &["AB"], &["ABC", "12"]);
}

#[test]
fn a_word_character_is_any_but_punctuation_and_space() {
    assert_verdicts(
        &restricted("x:string", &[("pattern", r"\w+[\w\]]\W?")]),
        &["aZ9", "é李ßЖ", "+$=€", "a]_"],
        &["a_b", "a b", "a.b"],
    );
}

#[test]
fn enumerated_numbers_are_compared_by_value() {
    let integers = [("enumeration", "1"), ("enumeration", "-20")];
    assert_verdicts(
        &restricted("x:int", &integers),
        &["1", "01", "+1", "-020"],
        &["10", "-1", "20", "1.0", ""],
    );

    let decimals = [("enumeration", "1.0"), ("enumeration", "0.50")];
    assert_verdicts(
        &restricted("x:decimal", &decimals),
        &["1", " 1.00 ", ".5"],
        &["1.01", "5", "105", "."],
    );
    assert_verdicts(
        &restricted("x:double", &[("enumeration", "1e2")]),
        &["100", "10E1"],
        &["1"],
    );
}

#[test]
fn white_space_counts_in_an_enumerated_string_and_not_in_a_token() {
    let values = [
        ("enumeration", "A"),
        ("enumeration", "b (c.)$^"),
        ("enumeration", ""),
    ];
    assert_verdicts(
        &restricted("x:string", &values),
        &["A", "b (c.)$^", ""],
        &[" A", "b (cc)$^", " "],
    );
    assert_verdicts(&restricted("x:token", &values), &[" A"], &["B"]);
}

#[test]
fn a_float_with_an_exponent_is_compared_with_its_bounds_by_value() {
    let bounds = [("minExclusive", "1e-3"), ("maxInclusive", "100")];
    assert_verdicts(
        &restricted("x:double", &bounds),
        &["1e1", "9E-1", "100"],
        &["1e3", "5e-4", "INF", "x"],
    );

    let bounded = restriction("x:float", &bounds);
    let attribute = complex(&format!("<x:attribute name='k'>{bounded}</x:attribute>"));
    assert_verdicts(&attribute, &["@k='9e1'"], &["@k='1e3'"]);
}

#[test]
fn built_in_types_take_all_of_their_spellings() {
    let of_type = |name: &str| format!("<x:element name='r' type='x:{name}'/>");
    assert_verdicts(&of_type("decimal"), &["1.", " -.5 "], &["1e1", "", "1,5"]);
    assert_verdicts(&of_type("anyURI"), &["a b", ""], &["<a/>"]);
    assert_verdicts(&of_type("NCName"), &["é1"], &["1é", "a:b", "a b"]);
    assert_verdicts(&of_type("NMTOKEN"), &["1é"], &["a b"]);

    let bounded = restricted("x:decimal", &[("maxInclusive", "9.5")]);
    assert_verdicts(&bounded, &["9.", "-10"], &["10.", "x"]);
}

#[test]
fn a_length_counts_characters() {
    let lengths = [("minLength", "2"), ("maxLength", "5")];
    assert_verdicts(
        &restricted("x:string", &lengths),
        &["Muñoz", "山&#x7530;", "a\nb"],
        &["Muñoza", "é"],
    );

    let code = restriction("x:string", &[("length", "1")]);
    let nested = sequence(&format!(
        "<x:sequence><x:element name='a'>{code}</x:element></x:sequence><x:element name='b'/>"
    ));
    assert_verdicts(&nested, &["<a>é</a><b/>"], &["<a>ab</a><b/>"]);
}

#[test]
fn total_digits_leave_out_idle_zeros() {
    assert_verdicts(
        &restricted("x:decimal", &[("totalDigits", "3")]),
        &["0012.50", "-999", "0.125"],
        &["1000", "12.25"],
    );
}

#[test]
fn an_empty_element_has_its_default_or_fixed_value() {
    let declarations = sequence(
        "<x:element name='d' type='x:int' default='5' minOccurs='0' nillable='1'/>\
         <x:element name='f' type='x:int' fixed='7' minOccurs='0'/>",
    );
    assert_verdicts(
        &declarations,
        &["<d/><f/>", "<d>6</d><f>7</f>", "<d i:nil='true'/>"],
        &["<d>x</d>", "<f>8</f>", "<d> </d>"],
    );
}

#[test]
fn a_fixed_attribute_takes_no_other_value() {
    let short = restriction("x:string", &[("maxLength", "1")]);
    let attributes = format!(
        "<x:attribute name='class' type='x:string' fixed='R'/><x:attribute name='bare' fixed='B'/>\
         <x:attribute name='n' type='x:int' fixed='1'/><x:attribute ref='global'/>\
         <x:attribute name='inline' fixed='I'>{short}</x:attribute>"
    );
    let global = "<x:attribute name='global' type='x:boolean' fixed='true'/>";
    assert_verdicts(
        &(complex(&attributes) + global),
        &[
            "",
            "@class='R' bare='B' n='01' inline='I'",
            "@xmlns:t='urn:t' t:global='1'",
        ],
        &[
            "@class='X'",
            "@bare=''",
            "@n='2'",
            "@inline='J'",
            "@xmlns:t='urn:t' t:global='0'",
        ],
    );
}

#[test]
fn a_prohibited_attribute_is_refused() {
    let prohibited = "<x:attribute name='k' use='prohibited'/>";
    assert_verdicts(&complex(prohibited), &[""], &["@k='1'"]);

    let base = "<x:complexType name='B'><x:attribute name='k'/></x:complexType>";
    let restricted = derived("restriction", prohibited) + base;
    assert_verdicts(&restricted, &[""], &["@k='1'"]);
}

const ABSTRACT_BASE: &str = "<x:complexType name='B' abstract='true'/><x:complexType name='D'>\
    <x:complexContent><x:extension base='B'/></x:complexContent></x:complexType>";

#[test]
fn an_element_of_an_abstract_type_must_name_another() {
    let declarations = format!("{ABSTRACT_BASE}<x:element name='r' type='B'/>");
    assert_verdicts(&declarations, &["@i:type='D'"], &["", "@i:type='B'"]);
}

const A_OR_B: &str = "<x:element name='a'/><x:element name='b'/>";

#[test]
fn a_choice_occurs_as_often_as_it_must() {
    let choice = format!("<x:choice minOccurs='2' maxOccurs='3'>{A_OR_B}</x:choice>");
    assert_verdicts(
        &sequence(&(choice + "<x:element name='z' minOccurs='0'/>")),
        &["<a/><b/>", "<a/><a/><z/>", "<b/><a/><b/><z/>"],
        &["", "<a/>", "<a/><z/>", "<a/><a/><a/><a/>"],
    );
}

#[test]
fn an_optional_sequence_may_start_with_a_choice() {
    let optional = format!(
        "<x:sequence minOccurs='0' maxOccurs='2'><x:choice>{A_OR_B}</x:choice>\
         <x:element name='c'/></x:sequence><x:element name='z'/>"
    );
    assert_verdicts(
        &sequence(&optional),
        &["<z/>", "<a/><c/><z/>", "<a/><c/><b/><c/><z/>"],
        &["<a/><z/>", "<c/><z/>", "<a/><c/>"],
    );
}

#[test]
fn an_extension_follows_a_base_of_any_shape() {
    let base = format!("<x:complexType name='B'><x:choice>{A_OR_B}</x:choice></x:complexType>");
    let more = "<x:sequence maxOccurs='2'><x:element name='c'/></x:sequence>";
    assert_verdicts(
        &(derived("extension", more) + &base),
        &["<a/><c/>", "<b/><c/><c/>"],
        &["<c/>", "<a/>"],
    );
}

#[test]
fn a_group_may_be_used_before_it_is_defined() {
    let groups = format!(
        "<x:group name='outer'><x:sequence><x:group ref='inner'/></x:sequence></x:group>\
         <x:group name='inner'><x:choice>{A_OR_B}</x:choice></x:group>"
    );
    assert_verdicts(
        &(complex("<x:group ref='outer' maxOccurs='2'/>") + &groups),
        &["<a/>", "<b/><a/>"],
        &["", "<a/><a/><a/>"],
    );
}

#[test]
fn a_breach_gives_the_path_the_value_and_the_rule_as_the_schema_has_it() {
    let name = restriction("x:string", &[("maxLength", "5")]);
    let gateway = gateway_with(&sequence(&format!(
        "<x:sequence maxOccurs='9'><x:element name='n'>{name}</x:element></x:sequence>"
    )));

    let reply = gateway.post(SEND, body("<n>Muñoz</n>\n<n>Moreno</n>"));
    assert_has(
        &reply.refused("invalid-body"),
        &["/r/n is \"Moreno\": 'Moreno' is longer than maxLength 5."],
    );
}

#[test]
fn a_body_full_of_errors_is_reported_without_a_path() {
    let gateway = gateway_with(&sequence(
        "<x:element name='n' type='x:int' maxOccurs='unbounded'/>",
    ));
    let reply = gateway.post(SEND, body(&"<n>x</n>\n".repeat(100_000)));
    assert_has(
        &reply.refused("invalid-body"),
        &["first of about 100000 errors"],
    );
}

#[test]
fn check_warns_of_each_construct_that_is_not_enforced() {
    let text = "<x:complexType name='B'><x:simpleContent><x:extension base='x:string'/>\
                </x:simpleContent></x:complexType>";
    let shorter = "<x:simpleContent><x:restriction base='B'><x:maxLength value='1'/>\
                   </x:restriction></x:simpleContent>";
    let union = "<x:element name='r'><x:simpleType><x:union memberTypes='x:int x:date'/>\
                 </x:simpleType></x:element>";
    let repeats = "<x:choice minOccurs='2' maxOccurs='2'><x:element name='a' maxOccurs='2'/>\
                   </x:choice>";
    let namesakes = "<x:element name='a' type='x:int' default='1'/><x:element name='b'/>\
                     <x:element name='a' type='x:int'/>";

    let cases = [
        (union.into(), "t.xsd, line 1: xs:union is not enforced"),
        (complex(shorter) + text, "simpleContent restriction"),
        (complex(repeats), "minOccurs above 1"),
        (complex("<x:all minOccurs='0'/>"), "on xs:all"),
        (complex("<x:attribute name='k' type='x:ID'/>"), "an ID"),
        (sequence(namesakes), "default or fixed value is not applied"),
    ];
    for (declarations, warning) in cases {
        let (_, output) = run_with(&declarations, "check --config psigw.toml");
        assert_has(&(output.out + &output.err), &[warning]);
    }
}

#[test]
fn check_does_not_warn_of_what_is_mended() {
    let declarations = sequence("<x:element name='a' type='x:decimal' fixed='1'/>");
    let (_, output) = run_with(&declarations, "check --config psigw.toml");
    assert!(!(output.out + &output.err).contains("t.xsd"));
}

const GENERATE: &str = "generate --config psigw.toml --operation ASK.v1";

/// Returns what was generated.
#[track_caller]
fn assert_generates_valid(declarations: &str) -> String {
    let (folder, output) = run_with(declarations, GENERATE);
    assert_eq!(output.err, "", "{declarations}");

    let example = output.ok();
    gateway_with(declarations).post(SEND, &example).accepted();
    if has_xmllint() {
        assert!(libxml2_takes(folder.path(), &example), "{example}");
    }
    example
}

#[test]
fn a_generated_text_fits_its_patterns_and_its_length() {
    let upper_case = r"([A-Z]|[0-9]|\p{Z}|\p{P}|\p{Lu})*";
    let cases: [&[(&str, &str)]; 8] = [
        &[("pattern", upper_case), ("maxLength", "3")],
        &[("pattern", r"[A-Z]+-\d*"), ("minLength", "6")],
        &[("pattern", r"[A-Z]+\d+"), ("length", "15")],
        &[("pattern", r"[A-Z]{9}|\d"), ("maxLength", "2")],
        &[("pattern", r"[A-Z-[A-F]]{2}\p{Sc}^")],
        &[("pattern", r"\i\c*\s[α-ω]+")],
        &[("pattern", r"\p{IsBasicLatin}{7}")],
        &[
            ("enumeration", "long"),
            ("enumeration", "ok"),
            ("pattern", ".."),
        ],
    ];
    for facets in cases {
        assert_generates_valid(&restricted("x:string", facets));
    }
}

#[test]
fn a_generated_number_or_date_fits_its_bounds_and_its_pattern() {
    let cases: [(&str, &[(&str, &str)]); 5] = [
        ("x:dateTime", &[("pattern", ".*Z")]),
        ("x:dateTime", &[("pattern", r".*:\d\d")]),
        ("x:date", &[("minExclusive", "2030-05-31")]),
        ("x:decimal", &[("minExclusive", "0"), ("maxExclusive", "1")]),
        ("x:int", &[("minInclusive", "500"), ("pattern", r"\d{4}")]),
    ];
    for (base, facets) in cases {
        assert_generates_valid(&restricted(base, facets));
    }
}

#[test]
fn generated_lists_unions_and_ids_are_valid() {
    let types = "<x:simpleType name='L'><x:list itemType='x:int'/></x:simpleType>\
        <x:simpleType name='U'><x:union memberTypes='x:date x:int'/></x:simpleType>";
    let three = restriction("L", &[("length", "3")]);
    let elements = sequence(&format!(
        "<x:element name='l'>{three}</x:element><x:element name='u' type='U'/>\
         <x:element name='k' minOccurs='2' maxOccurs='2'><x:complexType>\
         <x:attribute name='id' type='x:ID' use='required'/></x:complexType></x:element>"
    ));

    let (folder, output) = run_with(&(elements + types), GENERATE);
    assert_has(&output.out, &["<l>1 1 1</l>", "<u>2026-01-01</u>", "id2"]);
    assert!(!has_xmllint() || libxml2_takes(folder.path(), &output.out));
}

#[test]
fn what_is_abstract_is_generated_as_something_concrete() {
    let typed = assert_generates_valid(&format!("{ABSTRACT_BASE}<x:element name='r' type='B'/>"));
    assert_has(&typed, &["type=\"t:D\""]);

    let group = "<x:element name='head' abstract='true' type='x:int'/>\
                 <x:element name='member' substitutionGroup='head' type='x:int'/>";
    let substituted = assert_generates_valid(&(sequence("<x:element ref='head'/>") + group));
    assert_has(&substituted, &["<member>"]);
}

#[test]
fn a_generated_restriction_inherits_its_bases_attributes() {
    let content = "<x:sequence><x:element name='a' type='x:int'/></x:sequence>";
    let base = format!(
        "<x:complexType name='B'>{content}<x:attribute name='k' use='required'/></x:complexType>"
    );
    let example = assert_generates_valid(&(derived("restriction", content) + &base));
    assert_has(&example, &[" k=\""]);
}

#[test]
fn generate_warns_where_no_value_fits() {
    let impossible = restricted("x:string", &[("pattern", "A{5}"), ("maxLength", "2")]);
    let (_, output) = run_with(&impossible, GENERATE);
    assert_has(&output.err, &["/r is \"te\"", "A{5}"]);
}

/// The rules and explanations of the last request's lint.
fn lint(gateway: &Gateway) -> String {
    gateway.last()["lint"].to_string()
}

#[test]
fn a_body_with_no_namespace_is_taken_with_a_warning() {
    let gateway = gateway_with(&sequence("<x:element name='ID' type='x:int'/>"));
    for body in ["<r><ID>7</ID></r>", "<r><Id>7</Id></r>"] {
        gateway.post(SEND, body).accepted();
        assert_has(&lint(&gateway), &["no-namespace", "urn:t"]);
    }
}

#[test]
fn a_body_with_no_namespace_is_still_checked() {
    let gateway = gateway_with(&sequence("<x:element name='ID' type='x:int'/>"));
    for (body, breach) in [
        ("<r><ID>x</ID></r>", "/r/ID is \"x\""),
        ("<r><KEY>7</KEY></r>", "'ID'"),
        ("<q><ID>7</ID></q>", "the root must be r"),
        ("<r xmlns='urn:u'><ID>7</ID></r>", "the namespace \"urn:t\""),
    ] {
        assert_has(&gateway.post(SEND, body).refused("invalid-body"), &[breach]);
    }
}

const FIELD_TYPES: &str = "<FieldTypes><JOB class='R'><EFFDT type='DATE'/><RATE type='NUMBER'/>\
    </JOB><PSCAMA class='R'/></FieldTypes>";
const JOB_ROW: &str = "<JOB class='R'><EFFDT>2026-02-28</EFFDT><RATE>-1.5</RATE></JOB>";
const PSCAMA: &str = "<PSCAMA class='R'><AUDIT_ACTN>A</AUDIT_ACTN></PSCAMA>";

fn rowset(field_types: &str, records: &[&str]) -> String {
    let records = records.concat();
    format!("<ASK>{field_types}<MsgData><Transaction>{records}</Transaction></MsgData></ASK>")
}

fn rowset_gateway() -> Gateway {
    let version = named("v1")
        .set("rowset.JOB.EMPLID", "CHAR")
        .set("rowset.JOB.EFFDT", "DATE")
        .set("rowset.JOB.RATE", "NUMBER");
    Gateway::start(&config_with(version), Store::None)
}

#[test]
fn a_rowset_as_peoplesoft_writes_it_has_no_warning() {
    let gateway = rowset_gateway();
    let body = rowset(FIELD_TYPES, &[JOB_ROW, PSCAMA]);
    gateway.post(SEND, body).accepted();
    assert_eq!(lint(&gateway), "[]");
}

#[test]
fn a_rowset_that_breaks_its_definition_gets_the_path_the_value_and_the_rule() {
    let gateway = rowset_gateway();
    let good = rowset(FIELD_TYPES, &[JOB_ROW, PSCAMA]);
    let bad_date = "/ASK/MsgData/Transaction[1]/JOB/EFFDT: \"2026-02-30\" is not a DATE";

    for (right, wrong, rule) in [
        ("02-28", "02-30", bad_date),
        ("-1.5", "1,5", "\"1,5\" is not a NUMBER"),
        ("RATE>", "RAET>", "Did you mean RATE"),
        (">A<", ">X<", "\"X\" is not an audit action"),
        ("ASK>", "JOB_SYNC>", "its message name, ASK"),
    ] {
        let reply = gateway.post(SEND, good.replace(right, wrong));
        assert_has(&reply.refused("invalid-body"), &[rule]);
    }
}

#[test]
fn flawed_field_types_are_taken_with_a_warning() {
    let gateway = rowset_gateway();
    let only = |field: &str| format!("<FieldTypes><JOB class='R'>{field}</JOB></FieldTypes>");

    for (field_types, flaw) in [
        (String::new(), "has no FieldTypes"),
        (only("<EFFDT/>"), "no type for JOB.EFFDT"),
        (only("<EFFDT type='CHAR'/>"), "but the field is DATE"),
        (only("<EFFDT type='DATE'/>"), "does not list JOB.RATE"),
    ] {
        let body = rowset(&field_types, &[JOB_ROW, PSCAMA]);
        gateway.post(SEND, body).accepted();
        assert_has(&lint(&gateway), &["rowset-field-types", flaw]);
    }
}

#[test]
fn a_value_is_held_to_its_definition_whatever_field_types_say() {
    let gateway = rowset_gateway();
    let as_text = "<FieldTypes><JOB class='R'><RATE type='CHAR'/></JOB></FieldTypes>";

    for field_types in ["", as_text] {
        let body = rowset(field_types, &["<JOB class='R'><RATE>one</RATE></JOB>"]);
        let reply = gateway.post(SEND, body);
        assert_has(&reply.refused("invalid-body"), &["is not a NUMBER"]);
    }
}

#[test]
fn a_missing_or_early_pscama_is_taken_with_a_warning() {
    let gateway = rowset_gateway();
    for (records, flaw) in [
        ([JOB_ROW, ""], "Transaction 1 has no PSCAMA"),
        ([PSCAMA, JOB_ROW], "a record after its PSCAMA"),
    ] {
        gateway.post(SEND, rowset(FIELD_TYPES, &records)).accepted();
        assert_has(&lint(&gateway), &["rowset-pscama", flaw]);
    }
}

#[test]
fn a_generated_child_record_has_its_parents_keys() {
    let version = named("v1")
        .set("rowset.PERSON.EMPLID", "CHAR")
        .set("rowset.NAMES.EMPLID", "CHAR");
    let config = config_with(version).to_string();
    let folder = folder_with(&[("psigw.toml", config.as_bytes())]);

    let text = psigw(folder.path(), &format!("{GENERATE} --rows 2"), "").ok();
    let tree = roxmltree::Document::parse(&text).unwrap();
    let keys: Vec<&str> = tree
        .descendants()
        .filter(|node| node.has_tag_name("EMPLID"))
        .filter_map(|node| node.text())
        .collect();
    assert_eq!(keys, [keys[0], keys[0], keys[2], keys[2]]);
    assert_ne!(keys[0], keys[2]);
}
