use super::*;
use crate::config::{Config, Origin};

const CONFIG: &str = r#"
    gateway = { local_node = "HUB" }
    node = [
        { name = "PAY", password = "right" },
        { name = "ASLEEP", active = false },
        { name = "BADGES", url = "http://127.0.0.1:9/" },
        { name = "FIN", kind = "peoplesoft", url = "http://127.0.0.1:9/" },
    ]
    user = [{ name = "ANA", password = "hers" }, { name = "BO", password = "his" }]
    transaction = [
        { node = "PAY", operation = "GUARDED", version = "v1", type = "IA" },
        { node = "PAY", operation = "TWICE", version = "v1", type = "IA" },
        { node = "PAY", operation = "TWICE", version = "v2", type = "IA" },
        { node = "PAY", operation = "JOB", version = "v1", type = "IA" },
        { node = "BADGES", operation = "JOB", version = "v1", type = "OA" },
        { node = "FIN", operation = "JOB", version = "v1", type = "OA" },
        { node = "PAY", operation = "ASK", version = "v1", type = "IS" },
        { node = "BADGES", operation = "ASK", version = "v1", type = "OS" },
        { node = "PAY", operation = "UNHEARD", version = "v1", type = "IS" },
    ]
    operation = [
        { name = "GUARDED", users = ["ANA"] },
        { name = "JOB", handler = [{ name = "NONE", url = "http://127.0.0.1:9/" }] },
    ]
"#;

/// `fields` are such as "From=PAY Password=right".
fn admit(fields: &str, is_stubbed: bool) -> Result<Admission, Refusal> {
    let config = Config::load(&Origin::Text(CONFIG.into())).unwrap();
    let mut request = Request::new(Connector::Http);
    for (name, value) in fields.split(' ').filter_map(|pair| pair.split_once('=')) {
        request
            .ib_info
            .set_if_absent(name.parse().unwrap(), value, FieldSource::Header);
    }
    resolve(&config.catalog, &request).admit(None, is_stubbed)
}

fn route(fields: &str, is_stubbed: bool) -> (Vec<Destination>, Expect) {
    let Ok(Admission::Message(admitted)) =
        admit(&format!("From=PAY Password=right {fields}"), is_stubbed)
    else {
        panic!("not admitted: {fields}");
    };
    (
        admitted.route.destinations().cloned().collect(),
        admitted.route.expect,
    )
}

fn node(name: &str) -> Destination {
    Destination::Node(name.into())
}

/// Each request has the fault that it is refused for, and a later one too.
#[test]
fn of_several_faults_the_earliest_reason_wins() {
    let pay = "From=PAY Password=right";
    let cases = [
        ("To=ELSEWHERE".to_owned(), Reason::MissingNode),
        ("From=NOBODY".into(), Reason::MissingOperation),
        (
            "From=NOBODY OperationName=ABSENT".into(),
            Reason::UnknownNode,
        ),
        (
            "From=ASLEEP OperationName=ABSENT".into(),
            Reason::InactiveNode,
        ),
        (
            "From=PAY OperationName=GUARDED UserName=ANA".into(),
            Reason::BadUser,
        ),
        (
            "From=PAY OperationName=JOB To=ELSEWHERE".into(),
            Reason::BadPassword,
        ),
        (
            format!("{pay} OperationName=ABSENT To=ELSEWHERE"),
            Reason::WrongDestination,
        ),
        (
            format!("{pay} OperationName=ABSENT VisitedNodes=HUB"),
            Reason::NoTransaction,
        ),
        (
            format!("{pay} OperationName=TWICE VisitedNodes=HUB"),
            Reason::AmbiguousTransaction,
        ),
        (
            format!("{pay} OperationName=GUARDED VisitedNodes=HUB"),
            Reason::Loop,
        ),
        (
            format!("{pay} OperationName=GUARDED UserName=BO UserPassword=his"),
            Reason::NotAuthorized,
        ),
    ];

    for (fields, reason) in cases {
        let refusal = admit(&fields, false).err();
        assert_eq!(
            refusal.map(|refusal| refusal.reason),
            Some(reason),
            "{fields}"
        );
    }
}

#[test]
fn a_ping_needs_a_password_and_no_operation() {
    let right = admit("From=PAY Password=right OperationType=ping", false);
    let wrong = admit("From=PAY Password=wrong OperationType=ping", false);

    assert!(matches!(right, Ok(Admission::Ping)));
    assert_eq!(wrong.err().unwrap().reason, Reason::BadPassword);
}

#[test]
fn a_message_goes_to_every_node_and_handler() {
    let handler = Destination::Handler("NONE".into());
    let expected = vec![node("BADGES"), node("FIN"), handler, Destination::Stub];
    assert_eq!(route("OperationName=JOB", true), (expected, Expect::Xml));
}

#[test]
fn a_message_for_one_node_passes_the_local_node_by() {
    let expected = (vec![node("BADGES")], Expect::AnyText);
    assert_eq!(route("OperationName=JOB To=BADGES", true), expected);
}

#[test]
fn a_peoplesoft_node_must_be_sent_xml() {
    assert_eq!(
        route("OperationName=JOB To=FIN", false),
        (vec![node("FIN")], Expect::Xml)
    );
}

#[test]
fn a_message_with_no_receiver_is_discarded() {
    assert_eq!(
        route("OperationName=TWICE.v1", false),
        (vec![Destination::Discard], Expect::Xml)
    );
}

#[test]
fn a_call_tries_its_stub_before_its_node() {
    let (destinations, _) = route("OperationName=ASK", true);
    assert_eq!(destinations, [Destination::Stub, node("BADGES")]);
}

#[test]
fn a_call_with_no_receiver_is_left_to_the_stubs_to_explain() {
    let (destinations, _) = route("OperationName=UNHEARD", false);
    assert_eq!(destinations, [Destination::Stub]);
}
