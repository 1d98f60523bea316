use super::*;

/// The element `r`, declared by `declarations`.
fn schema(declarations: &str) -> Schema {
    let text = format!(
        "<x:schema xmlns:x='{XSD}' xmlns='urn:t' targetNamespace='urn:t' elementFormDefault='qualified'>{declarations}</x:schema>"
    );
    let set = SchemaSet::compile(vec![SchemaDocument {
        name: "t.xsd".into(),
        namespace: "urn:t".into(),
        text,
    }]);
    Arc::new(set.unwrap()).element(Some("r")).unwrap()
}

fn restricted(base: &str, facets: &str) -> Schema {
    schema(&format!(
        "<x:element name='r'><x:simpleType><x:restriction base='x:{base}'>{facets}</x:restriction></x:simpleType></x:element>"
    ))
}

#[test]
fn lengths_count_characters_and_digits_leave_out_idle_zeros() {
    let name = restricted("string", "<x:minLength value='2'/><x:maxLength value='5'/>");
    let amount = restricted("decimal", "<x:totalDigits value='3'/>");
    let check =
        |schema: &Schema, value: &str| schema.check(&format!("<r xmlns='urn:t'>{value}</r>"), 9);
    assert_eq!(
        [
            check(&name, "Muñoz"),
            check(&name, "山&#x7530;"),
            check(&amount, "0012.50")
        ],
        [Ok(()), Ok(()), Ok(())]
    );
    assert_eq!(
        check(&name, "Muñoza").unwrap_err(),
        "/r is \"Muñoza\": Value length 6 exceeds maxLength 5."
    );
    assert!(check(&name, "é").is_err() && check(&amount, "1000").is_err());
}

#[test]
fn a_body_full_of_errors_is_reported_without_a_path() {
    let list = schema(
        "<x:element name='r'><x:complexType><x:sequence><x:element name='n' type='x:int' maxOccurs='unbounded'/></x:sequence></x:complexType></x:element>",
    );
    let breach = list
        .check(
            &format!("<r xmlns='urn:t'>{}</r>", "<n>x</n>\n".repeat(100_000)),
            9,
        )
        .unwrap_err();
    assert!(breach.contains("first of about 100000 errors"), "{breach}");
}

#[test]
fn examples_pass_their_own_schemas() {
    let inherited = "<x:complexType name='B' abstract='true'><x:sequence><x:element name='a' type='x:int'/></x:sequence><x:attribute name='k' use='required'/></x:complexType>";
    let schemas = [
        restricted("dateTime", "<x:pattern value='.*Z'/>"),
        restricted(
            "string",
            "<x:pattern value='[A-Z]+-\\d*'/><x:minLength value='6'/>",
        ),
        restricted("date", "<x:minExclusive value='2030-05-31'/>"),
        restricted(
            "decimal",
            "<x:minExclusive value='0'/><x:maxExclusive value='1'/>",
        ),
        schema(&format!(
            "{inherited}<x:complexType name='D'><x:complexContent><x:extension base='B'/></x:complexContent></x:complexType><x:element name='r' type='B'/>"
        )),
        schema(&format!(
            "{inherited}<x:element name='r'><x:complexType><x:complexContent><x:restriction base='B'><x:sequence><x:element name='a' type='x:int'/></x:sequence></x:restriction></x:complexContent></x:complexType></x:element>"
        )),
        schema(
            "<x:element name='head' abstract='true' type='x:int'/><x:element name='member' substitutionGroup='head' type='x:int'/><x:element name='r'><x:complexType><x:sequence><x:element ref='head'/></x:sequence></x:complexType></x:element>",
        ),
    ];
    schemas.iter().for_each(|schema| {
        assert_eq!(
            schema.check(&schema.example(), 99),
            Ok(()),
            "{}",
            schema.example()
        )
    });
    assert!(
        schemas[4].example().contains("type=\"t:D\"") && schemas[5].example().contains(" k=\"")
    );
}
