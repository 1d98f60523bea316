//! The replies that are more than JSON under status 200.

use axum::Json;
use axum::response::{IntoResponse, Response};
use csv::{QuoteStyle, WriterBuilder};
use http::StatusCode;
use http::header::CONTENT_TYPE;
use serde::Serialize;
use serde_json::Value;

use super::api::Format;
use crate::model::printable;

/// A spreadsheet runs a cell that starts with one of these.
const FORMULA_STARTS: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];

/// JSON, under status 201.
pub(super) struct Created<T>(pub T);

/// A list, in the format that was asked for.
pub(super) struct Listing<T>(pub T, pub Format);

/// A reply that holds rows, which can be written as CSV.
pub(super) trait Rows: Serialize {
    /// The keys of a row that become columns.
    const COLUMNS: &[&str];

    fn rows(&self) -> &[impl Serialize];
}

impl<T: Serialize> IntoResponse for Created<T> {
    fn into_response(self) -> Response {
        (StatusCode::CREATED, Json(self.0)).into_response()
    }
}

impl<T: Rows> IntoResponse for Listing<T> {
    fn into_response(self) -> Response {
        let Self(list, format) = self;
        match format {
            Format::Json => Json(list).into_response(),
            Format::Csv => {
                let csv = write_csv(&list).expect("rows serialize, and memory takes every write");
                ([(CONTENT_TYPE, "text/csv; charset=UTF-8")], csv).into_response()
            }
        }
    }
}

fn write_csv<T: Rows>(list: &T) -> std::io::Result<Vec<u8>> {
    // With quotes throughout, a spreadsheet that splits on semicolons finds no cell inside another.
    let mut writer = WriterBuilder::new()
        .quote_style(QuoteStyle::NonNumeric)
        .from_writer(Vec::new());

    writer.write_record(T::COLUMNS)?;
    for row in list.rows() {
        let row = serde_json::to_value(row)?;
        let value = |column| row.get(column).expect("each column is a key of its row");
        writer.write_record(T::COLUMNS.iter().map(value).map(cell))?;
    }
    writer.into_inner().map_err(|error| error.into_error())
}

/// Text that starts as a formula does gets an apostrophe, so that it cannot run as one.
fn cell(value: &Value) -> String {
    let text = match value {
        Value::Null => return String::new(),
        Value::String(text) => printable(text),
        other => return other.to_string(),
    };

    if text.trim_start().starts_with(FORMULA_STARTS) {
        format!("'{text}")
    } else {
        text.into()
    }
}
