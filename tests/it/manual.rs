//! The links between the manual's pages.

use std::path::{Path, PathBuf};

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use crate::rig::*;

/// A page's links, and the anchors of its headings.
#[derive(Default)]
struct Outline {
    links: Vec<String>,
    anchors: Vec<String>,
}

fn outline(page: &Path) -> Outline {
    let markdown = std::fs::read_to_string(page).unwrap();
    let mut outline = Outline::default();
    let mut since_heading = String::new();

    for event in Parser::new_ext(&markdown, Options::ENABLE_TABLES) {
        match event {
            Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                outline.links.push(dest_url.to_string());
            }
            Event::Start(Tag::Heading { .. }) => since_heading.clear(),
            Event::Text(text) | Event::Code(text) => since_heading.push_str(&text),
            Event::End(TagEnd::Heading(_)) => outline.anchors.push(anchor(&since_heading)),
            _ => {}
        }
    }
    outline
}

/// As GitHub makes one.
fn anchor(heading: &str) -> String {
    let mut anchor = heading.to_lowercase().replace(' ', "-");
    anchor.retain(|letter| letter.is_alphanumeric() || "-_".contains(letter));
    anchor
}

fn pages_in_docs() -> Vec<PathBuf> {
    let entries = std::fs::read_dir(repository("docs")).unwrap();
    entries
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension() == Some("md".as_ref()))
        .collect()
}

fn leads_somewhere(page: &Path, link: &str) -> bool {
    let target = |file: &str| match file {
        "" => page.to_owned(),
        _ => page.parent().unwrap().join(file),
    };

    match link.split_once('#') {
        Some((file, anchor)) => outline(&target(file)).anchors.contains(&anchor.to_owned()),
        None => target(link).exists(),
    }
}

#[test]
fn every_link_within_the_repository_leads_to_a_file_or_a_heading() {
    let mut pages = pages_in_docs();
    pages.push(repository("README.md"));

    let mut broken = Vec::new();
    for page in pages {
        for link in outline(&page).links {
            if !link.contains("://") && !leads_somewhere(&page, &link) {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }

    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn the_readme_links_to_every_page() {
    let links = outline(&repository("README.md")).links;

    for page in pages_in_docs() {
        let is_linked = links.iter().any(|link| repository(link) == page);
        assert!(is_linked, "the README lacks {}", page.display());
    }
}
