//! Lists as CSV, for spreadsheets.

use axum::response::{IntoResponse, Response};
use http::header::CONTENT_TYPE;
use serde_json::Value;

use crate::model::{keywords, printable};

keywords! {
    #[derive(Default)]
    pub enum Format {
        #[default]
        Json = "json",
        Csv = "csv",
    }
}

pub(super) fn csv_reply(rows: &[Value], columns: &[&str]) -> Response {
    (
        [(CONTENT_TYPE, "text/csv; charset=UTF-8")],
        csv(rows, columns),
    )
        .into_response()
}

/// No cell can run as a formula: one that starts as a formula does gets an apostrophe.
fn csv(rows: &[Value], columns: &[&str]) -> Vec<u8> {
    let cell = |value: &Value| match value {
        Value::Null => String::new(),
        Value::String(text) => {
            let text = printable(text);
            if text
                .trim_start()
                .starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
            {
                format!("'{text}")
            } else {
                text.into()
            }
        }
        other => other.to_string(),
    };
    // Quoted throughout, so that a spreadsheet that splits on semicolons finds no cell inside another.
    let mut writer = ::csv::WriterBuilder::new()
        .quote_style(::csv::QuoteStyle::NonNumeric)
        .from_writer(Vec::new());
    let header = [columns
        .iter()
        .map(|name| (*name).to_owned())
        .collect::<Vec<_>>()];
    for record in header.into_iter().chain(
        rows.iter()
            .map(|row| columns.iter().map(|column| cell(&row[column])).collect()),
    ) {
        writer
            .write_record(record)
            .expect("memory takes every write");
    }
    writer.into_inner().unwrap_or_default()
}
