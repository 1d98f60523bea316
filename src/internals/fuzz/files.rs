//! What people write, export and paste.

use std::path::PathBuf;

use tempfile::TempDir;

use super::{SMALL, parts, uncharged};
use crate::body::{self, partition, xml};
use crate::catalog::UriTemplate;
use crate::config::import::{self, ImportOptions};
use crate::config::sheet::read_date;
use crate::config::{Config, Origin};
use crate::connector;
use crate::load::{Allowance, Stages};
use crate::model::MessageNumber;

/// Every reader of what people paste or type.
pub fn text(input: &[u8]) {
    connector::bodies_in(input, SMALL, &mut uncharged());
    let _ = crate::load::take_chunks(input, &mut Vec::new());
    let _ = crate::cli::saved_request::read_saved(input.into());

    let text = String::from_utf8_lossy(input);
    let _ = read_date(&text, None);
    body::redact(&text);
    partition::first_values(&text, &["id".into()]);
    xml::tree_size(&text);
    connector::without_stray_password(&text);

    let (first_line, rest) = text.split_once('\n').unwrap_or_default();
    let _ = first_line.parse::<Stages>();
    let _ = first_line.parse::<Allowance>();
    let _ = first_line.parse::<MessageNumber>();
    let _ = connector::whole_url(first_line);
    if let Ok(template) = UriTemplate::parse(first_line) {
        template.fit(rest, &[]);
    }
}

/// A CSV file under `--data`.
pub fn csv(input: &[u8]) {
    let (folder, _) = saved_as("rows.csv", input);
    let _ = Config::load(&Origin::Data(folder.path().into()));
}

/// A WSDL, OpenAPI or WADL document, or an export. What is imported is TOML.
pub fn import(input: &[u8]) {
    let (_folder, file) = saved_as("document", input);
    let Ok(draft) = import::import(&[file], &ImportOptions::default()) else {
        return;
    };

    let config = draft.to_toml();
    if let Err(error) = config.parse::<toml::Table>() {
        panic!("{error} in {config}");
    }
    let _ = Config::load(&Origin::Text(config));
}

/// A config, and the file `other` beside it.
pub fn config(input: &[u8]) {
    let [config, other] = parts(input);
    let may_name_a_file_elsewhere = ["\"/", "'/", "..", "\\"]
        .iter()
        .any(|start| config.contains(start));
    if may_name_a_file_elsewhere {
        return;
    }

    let (folder, file) = saved_as("psigw.toml", config.as_bytes());
    std::fs::write(folder.path().join("other"), other).expect("the folder takes files");
    let _ = Config::load(&Origin::File(file));
}

fn saved_as(name: &str, content: &[u8]) -> (TempDir, PathBuf) {
    let folder = TempDir::new().expect("there is a temporary folder");
    let file = folder.path().join(name);
    std::fs::write(&file, content).expect("the folder takes files");
    (folder, file)
}
