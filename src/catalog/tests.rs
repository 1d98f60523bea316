use jiff::civil::date;

use super::*;
use crate::model::{Mode, Reason, Refusal, RoutingType::*};

fn catalog(rows: impl IntoIterator<Item = Routing>) -> Catalog {
    Catalog::new(Definitions {
        transactions: rows.into_iter().map(Arc::new).collect(),
        ..Definitions::default()
    })
}

fn row(node: &str, version: &str) -> Routing {
    Routing::new(node, "ORDER", version, InboundAsync)
}

fn ask(name: &str) -> RoutingQuery<'_> {
    RoutingQuery {
        node: "PAY",
        name,
        mode: None,
        version: None,
        today: date(2026, 6, 1),
    }
}

fn hint(result: Result<Arc<Routing>, Refusal>) -> String {
    result.unwrap_err().hint.unwrap()
}

#[test]
fn the_latest_row_that_is_not_in_the_future_counts() {
    let dated = |year, active| Routing {
        effective: date(year, 1, 1),
        active,
        ..row("PAY", "v1")
    };
    let catalog = catalog([dated(2027, true), dated(2020, true), dated(2025, false)]);
    let in_year = |year| {
        catalog.resolve(RoutingQuery {
            today: date(year, 1, 1),
            ..ask("ORDER")
        })
    };
    assert!(hint(in_year(2019)).contains("not effective until 2020-01-01"));
    assert_eq!(in_year(2024).unwrap().effective.year(), 2020);
    assert!(hint(in_year(2026)).contains("inactive"));
    assert_eq!(in_year(2027).unwrap().effective.year(), 2027);
}

#[test]
fn an_external_name_ends_with_the_row_that_had_it() {
    let old = Routing {
        external_name: Some("Old".into()),
        ..row("PAY", "v1")
    };
    let new = Routing {
        external_name: Some("New".into()),
        effective: date(2025, 1, 1),
        ..row("PAY", "v1")
    };
    let catalog = catalog([old, new]);
    assert!(catalog.resolve(ask("New")).is_ok() && catalog.resolve(ask("New.v1")).is_ok());
    assert!(hint(catalog.resolve(ask("Old"))).contains("goes by New"));
}

#[test]
fn any_node_rows_come_second_and_not_past_an_inactive_own_row() {
    let catalog = catalog([
        row("*", "v1"),
        row("*", "v2"),
        row("*", "v3"),
        row("PAY", "v1"),
        Routing {
            active: false,
            ..row("PAY", "v2")
        },
    ]);
    assert_eq!(catalog.resolve(ask("ORDER")).unwrap().node, "PAY");
    assert_eq!(
        catalog.resolve(ask("ORDER.v2")).unwrap_err().reason,
        Reason::NoTransaction
    );
    assert_eq!(catalog.resolve(ask("ORDER.v3")).unwrap().node, "*");
}

#[test]
fn type_version_and_default_version_each_narrow() {
    let mut definitions = catalog([
        row("PAY", "v1.0"),
        row("PAY", "v2"),
        Routing {
            kind: InboundSync,
            ..row("PAY", "v2")
        },
    ])
    .definitions;
    let catalog = Catalog::new(definitions.clone());
    assert_eq!(
        hint(catalog.resolve(ask("ORDER"))),
        "The candidates are ORDER.v1.0 (IA), ORDER.v2 (IA), ORDER.v2 (IS)."
    );
    assert_eq!(catalog.resolve(ask("ORDER.v1.0")).unwrap().version, "v1.0");
    assert_eq!(
        catalog
            .resolve(RoutingQuery {
                mode: Some(Mode::Sync),
                ..ask("ORDER")
            })
            .unwrap()
            .kind,
        InboundSync
    );
    assert!(
        catalog
            .resolve(RoutingQuery {
                version: Some("v2"),
                ..ask("ORDER.v1.0")
            })
            .is_err()
    );
    let operation = Operation {
        default_version: Some("v1.0".into()),
        ..Operation::default()
    };
    definitions
        .operations
        .insert("ORDER".into(), operation.into());
    assert_eq!(
        Catalog::new(definitions)
            .resolve(ask("ORDER"))
            .unwrap()
            .version,
        "v1.0"
    );
}

#[test]
fn near_misses_name_the_fix_in_a_large_catalog() {
    let filler = (0..5000).map(|n| {
        Routing::new(
            "HR",
            &format!("{}_{n}", ["A", "P", "Z"][n % 3]),
            "v1",
            InboundAsync,
        )
    });
    let catalog = catalog(filler.chain([row("PAY", "v1")]));
    assert_eq!(
        hint(catalog.resolve(ask("order.v1"))),
        "Only the case differs: write ORDER.v1."
    );
    assert_eq!(hint(catalog.resolve(ask("ORDRE"))), "Did you mean ORDER?");
    assert!(hint(catalog.resolve(ask("ORDER.V1"))).contains("only the case differs: write v1"));
    assert!(hint(catalog.resolve(ask("A_3.v1"))).starts_with("A_3 belongs to HR."));
}

#[test]
fn uri_templates_give_their_variables() {
    let fit = |template, path, query: &[(&str, &str)]| {
        let query: Vec<_> = query
            .iter()
            .map(|(name, value)| (name.to_string(), value.to_string()))
            .collect();
        let variables = UriTemplate::parse(template).unwrap().fit(path, &query)?;
        Some(
            variables
                .iter()
                .map(|(name, value)| format!("{name}={value}"))
                .collect::<Vec<_>>()
                .join(" "),
        )
    };
    assert_eq!(
        fit(
            "employee/{id}/job/{n}.json",
            "employee/K%2FU/job/1.2.json/",
            &[]
        )
        .unwrap(),
        "id=K/U n=1.2"
    );
    assert_eq!(
        fit("find{?name,city}", "find", &[("city", "Oslo")]).unwrap(),
        "city=Oslo"
    );
    assert_eq!(
        fit("?kind=all&q={text}", "", &[("q", "x"), ("kind", "all")]).unwrap(),
        "text=x"
    );
    assert_eq!(fit("?kind=all", "", &[]), None);
    assert_eq!(fit("employee/{id}", "employee", &[]), None);
    assert!(UriTemplate::parse("employee/{id").is_err());
}
