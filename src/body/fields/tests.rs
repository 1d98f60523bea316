use super::path::MAX_NAME_BYTES;
use super::*;

/// With "x" for every value that goes by ID.
fn crossed(text: &str) -> String {
    let names = ["id".to_owned()];
    let mut cross = |field: &Field| {
        let is_named = field.sought.is_some() && !field.value.is_empty();
        is_named.then(|| "x".into())
    };
    rewrite(text, &names, &mut cross).into()
}

#[test]
fn only_the_values_of_xml_change() {
    assert_eq!(
        crossed(
            "<?xml version='1.0'?>\r\n<a n='>' p:Id = '1'><p:ID t='C'> 2 </p:ID><ID t='C'/><b>3</b></a>"
        ),
        "<?xml version='1.0'?>\r\n<a n='>' p:Id = 'x'><p:ID t='C'> x </p:ID><ID t='C'/><b>3</b></a>"
    );
}

#[test]
fn what_stands_inside_a_named_element_goes_by_its_name() {
    assert_eq!(
        crossed("<ID>\n <a>1</a><b>2<![CDATA[3]]></b></ID><c>4</c>"),
        "<ID>\n <a>x</a><b><![CDATA[x]]></b></ID><c>4</c>"
    );
}

#[test]
fn only_the_values_of_json_change() {
    assert_eq!(
        crossed(r#"{"a\"": 1.50, "ID" : [2, {"b": "3\"" }, null], "c": {"id":"4"}, "d": 5}"#),
        r#"{"a\"": 1.50, "ID" : ["x", {"b": "x" }, null], "c": {"id":"x"}, "d": 5}"#
    );
}

#[test]
fn a_csv_column_is_found_under_any_separator_and_below_a_title() {
    for separator in [",", ";", "\t", "|"] {
        let table = |id: &str| {
            format!("\u{FEFF}Staff\r\n\r\nNAME,\"ID\"\r\n\"A\nB\",{id}\r\nC,\"{id}\"\r\n")
                .replace(',', separator)
        };
        assert_eq!(crossed(&table("17")), table("x"));
    }
}

#[test]
fn a_document_inside_a_value_is_entered() {
    for document in [
        "<data><![CDATA[{\"ID\": \"#\"}]]></data>",
        "<data><![CDATA[ID,N\n#,1]]></data>",
        "<data>&lt;ID&gt;#&lt;/ID&gt;</data>",
        "<link>/people?a=1&amp;id=#</link>",
        "{\"xml\": \"<ID>#</ID>\"}",
    ] {
        assert_eq!(crossed(document), document.replace('#', "x"));
    }
}

#[test]
fn a_compressed_value_is_entered() {
    let holding = |id: &str| {
        let packed = pack(format!("<ID>{id}</ID>").as_bytes());
        format!("<data>{}</data>", packed.trim_end())
    };
    assert_eq!(crossed(&holding("7")), holding("x"));
}

#[test]
fn a_document_that_is_cut_off_is_still_changed() {
    assert_eq!(crossed("<a><ID>17"), "<a><ID>x");
    assert_eq!(crossed("{\"ID\": \"17"), "{\"ID\": \"x\"");
}

#[test]
fn any_text_is_read_and_stays_as_it_is_unless_a_value_changes() {
    let parts = [
        "<",
        ">",
        "</",
        "/>",
        "<ID>",
        "<![CDATA[",
        "]]>",
        "<!--",
        "-->",
        "{",
        "}",
        "[",
        "]",
        "\"",
        "'",
        "=",
        ":",
        ",",
        "\\",
        "\n",
        " ",
        "ID",
        "é",
        "&",
        "{\"",
    ];
    let mut random = fastrand::Rng::with_seed(20);
    for _ in 0..20_000 {
        let text: String = (0..random.usize(..16))
            .map(|_| parts[random.usize(..parts.len())])
            .collect();

        assert_eq!(rewrite(&text, &[], &mut |_| None), text);
        rewrite(&text, &[], &mut |_| Some("é".into()));
    }
}

#[test]
fn a_long_name_is_not_carried_to_each_of_its_values() {
    let name = "n".repeat(10 * MAX_NAME_BYTES);
    for text in [
        format!("{name}\n1\n2"),
        format!("<{name}>1<br/>2</{name}>"),
        format!("{{\"{name}\": [1, 2]}}"),
    ] {
        let mut longest = 0;
        rewrite(&text, &[], &mut |field| {
            longest = longest.max(field.name.map_or(0, String::len));
            None
        });
        assert_eq!(longest, MAX_NAME_BYTES);
    }
}

#[test]
fn a_name_is_found_and_left_at_any_depth() {
    for start in [
        "<a>".repeat(5000),
        format!("<html>{}", "y<br>".repeat(5000)),
    ] {
        let document = start + "<ID><b>#</b>#</ID><c>1</c>";
        assert_eq!(crossed(&document), document.replace('#', "x"));
    }

    let document = r#"{"a":"#.repeat(5000) + r##"{"ID": {"b": "#"}, "c": 1}"##;
    assert_eq!(crossed(&document), document.replace('#', "x"));
}

#[test]
fn of_several_names_around_a_value_the_first_sought_counts() {
    let names = ["id", "person"].map(String::from);
    let text = "<person><id><person>1</person></id><b>2</b></person>";

    let named = rewrite(text, &names, &mut |field| field.sought.cloned());
    assert_eq!(named, text.replace('1', "id").replace('2', "person"));
}
