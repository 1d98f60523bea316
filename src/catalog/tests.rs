use http::{Method, StatusCode};
use jiff::civil::date;

use super::*;
use crate::model::{Mode, Reason, Refusal, RoutingType::*};

fn definitions(routings: impl IntoIterator<Item = Routing>) -> Definitions {
    Definitions {
        transactions: routings.into_iter().map(Arc::new).collect(),
        ..Definitions::default()
    }
}

fn catalog(routings: impl IntoIterator<Item = Routing>) -> Catalog {
    Catalog::new(definitions(routings))
}

fn order(node: &str, version: &str) -> Routing {
    Routing::new(node, "ORDER", version, InboundAsync)
}

fn query(name: &str) -> RoutingQuery<'_> {
    RoutingQuery::new("PAY", name, date(2026, 6, 1))
}

fn hint(result: Result<Arc<Routing>, Refusal>) -> String {
    result.unwrap_err().hint.unwrap()
}

#[test]
fn the_latest_routing_that_is_not_in_the_future_counts() {
    let dated = |year, active| Routing {
        effective: date(year, 1, 1),
        active,
        ..order("PAY", "v1")
    };
    let catalog = catalog([dated(2027, true), dated(2020, true), dated(2025, false)]);
    let in_year = |year| catalog.resolve(RoutingQuery::new("PAY", "ORDER", date(year, 1, 1)));

    assert!(hint(in_year(2019)).contains("not effective until 2020-01-01"));
    assert_eq!(in_year(2024).unwrap().effective.year(), 2020);
    assert!(hint(in_year(2026)).contains("inactive"));
    assert_eq!(in_year(2027).unwrap().effective.year(), 2027);
}

#[test]
fn an_external_name_ends_with_the_routing_that_had_it() {
    let old = Routing {
        external_name: Some("Old".into()),
        ..order("PAY", "v1")
    };
    let new = Routing {
        external_name: Some("New".into()),
        effective: date(2025, 1, 1),
        ..order("PAY", "v1")
    };
    let catalog = catalog([old, new]);

    assert!(catalog.resolve(query("New")).is_ok());
    assert!(catalog.resolve(query("New.v1")).is_ok());
    assert!(hint(catalog.resolve(query("Old"))).contains("goes by New"));
}

#[test]
fn a_nodes_own_routing_comes_before_one_for_any_node() {
    let catalog = catalog([order("*", "v1"), order("*", "v3"), order("PAY", "v1")]);

    assert_eq!(catalog.resolve(query("ORDER")).unwrap().node, "PAY");
    assert_eq!(catalog.resolve(query("ORDER.v3")).unwrap().node, "*");
}

#[test]
fn a_nodes_own_inactive_routing_shuts_it_out() {
    let inactive = Routing {
        active: false,
        ..order("PAY", "v2")
    };
    let catalog = catalog([order("*", "v2"), inactive]);

    let refusal = catalog.resolve(query("ORDER.v2")).unwrap_err();
    assert_eq!(refusal.reason, Reason::NoTransaction);
}

fn three_orders() -> Definitions {
    let sync = Routing {
        kind: InboundSync,
        ..order("PAY", "v2")
    };
    definitions([order("PAY", "v1.0"), order("PAY", "v2"), sync])
}

#[test]
fn an_ambiguous_name_is_told_its_candidates() {
    assert_eq!(
        hint(Catalog::new(three_orders()).resolve(query("ORDER"))),
        "The candidates are ORDER.v1.0 (IA), ORDER.v2 (IA), ORDER.v2 (IS)."
    );
}

#[test]
fn the_version_narrows() {
    let catalog = Catalog::new(three_orders());
    let contradiction = RoutingQuery {
        version: Some("v2"),
        ..query("ORDER.v1.0")
    };

    assert_eq!(
        catalog.resolve(query("ORDER.v1.0")).unwrap().version,
        "v1.0"
    );
    assert!(catalog.resolve(contradiction).is_err());
}

#[test]
fn the_type_narrows() {
    let sync = RoutingQuery {
        mode: Some(Mode::Sync),
        ..query("ORDER")
    };

    let routing = Catalog::new(three_orders()).resolve(sync).unwrap();
    assert_eq!(routing.kind, InboundSync);
}

#[test]
fn the_default_version_narrows() {
    let mut definitions = three_orders();
    let operation = Operation {
        default_version: Some("v1.0".into()),
        ..Operation::default()
    };
    definitions
        .operations
        .insert("ORDER".into(), operation.into());

    let routing = Catalog::new(definitions).resolve(query("ORDER")).unwrap();
    assert_eq!(routing.version, "v1.0");
}

/// PET_GET and PET_POST, both under the external name PET.
fn pets() -> Catalog {
    let mut definitions = Definitions::default();
    for method in [Method::GET, Method::POST] {
        let name = format!("PET_{method}");
        let routing = Routing {
            external_name: Some("PET".into()),
            ..Routing::new("*", &name, "v1", InboundSync)
        };
        let rest = Rest {
            method,
            templates: Vec::new(),
            status: StatusCode::OK,
            gzip: false,
        };
        let operation = Operation {
            rest: Some(rest),
            ..Operation::default()
        };
        definitions.transactions.push(routing.into());
        definitions.operations.insert(name, operation.into());
    }
    Catalog::new(definitions)
}

fn resolve_pet(method: Method) -> Result<Arc<Routing>, Refusal> {
    pets().resolve(RoutingQuery {
        method: Some(&method),
        ..query("PET.v1")
    })
}

#[test]
fn the_method_picks_among_the_operations_of_one_rest_name() {
    assert_eq!(resolve_pet(Method::GET).unwrap().operation, "PET_GET");
    assert_eq!(resolve_pet(Method::HEAD).unwrap().operation, "PET_GET");
    assert_eq!(resolve_pet(Method::POST).unwrap().operation, "PET_POST");
}

#[test]
fn a_method_that_none_of_them_takes_is_told_theirs() {
    assert_eq!(hint(resolve_pet(Method::PUT)), "Use GET, POST.");
}

#[test]
fn a_stub_under_an_external_name_is_told_the_operation() {
    let problem = pets().check_names(Some("PET"), None).unwrap();
    assert!(problem.starts_with("PET is an external name"), "{problem}");
}

#[test]
fn near_misses_name_the_fix_in_a_large_catalog() {
    let filler = (0..5000).map(|n| {
        let operation = format!("{}_{n}", ["A", "P", "Z"][n % 3]);
        Routing::new("HR", &operation, "v1", InboundAsync)
    });
    let catalog = catalog(filler.chain([order("PAY", "v1")]));
    let hint_for = |name| hint(catalog.resolve(query(name)));

    assert_eq!(
        hint_for("order.v1"),
        "Only the case differs: write ORDER.v1."
    );
    assert_eq!(hint_for("ORDRE"), "Did you mean ORDER?");
    assert!(hint_for("ORDER.V1").contains("only the case differs: write v1"));
    assert!(hint_for("A_3.v1").starts_with("A_3 belongs to HR."));
}
