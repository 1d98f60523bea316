//! A result in each of its formats. Clients read these as text, so there are no prefixes and no
//! white space.

use std::collections::HashSet;
use std::fmt::Write;
use std::ops::Range;

use serde_json::Value;

use super::request::Layout;
use super::result::QueryResult;
use crate::application::xsd::namespace;
use crate::body::rowset::FieldType;
use crate::body::xml::{cdata, escape};
use crate::records::{Field, without_alias};

const WEB_ROW_SET_PROPERTIES: &str = "<properties><escape-processing>true</escape-processing>\
    <fetch-direction>1000</fetch-direction><fetch-size>0</fetch-size>\
    <isolation-level>1</isolation-level><key-columns/><map/><max-field-size>0</max-field-size>\
    <max-rows>0</max-rows><query-timeout>0</query-timeout><read-only>true</read-only>\
    <show-deleted>false</show-deleted><table-name/></properties>";

/// The reply that holds rows.
pub(super) fn results_message(version: &str, content: &str) -> String {
    const ROOT: &str = "QAS_GETQUERYRESULTS_RESP_MSG";
    let namespace = namespace(&format!("{ROOT}.{version}"));
    format!("<{ROOT} xmlns=\"{namespace}\">{content}</{ROOT}>")
}

/// A reply of the form `X_MSG/X/PTQASWRK`, with an X for each item.
pub(super) fn small_message<'a>(
    name: &str,
    items: impl IntoIterator<Item = Vec<(&'a str, &'a str)>>,
) -> String {
    let outer = namespace(&format!("{name}_MSG.VERSION_1"));
    let inner = namespace(&format!("{name}.VERSION_1"));

    let mut text = format!("<{name}_MSG xmlns=\"{outer}\">");
    for fields in items {
        let _ = write!(text, "<{name}><PTQASWRK class=\"R\" xmlns=\"{inner}\">");
        for (field, value) in fields {
            let _ = write!(text, "<{field}>{}</{field}>", escape(value));
        }
        let _ = write!(text, "</PTQASWRK></{name}>");
    }
    text + "</" + name + "_MSG>"
}

impl QueryResult {
    /// The key `queryname=` does end in an equals sign.
    pub fn to_json(&self) -> String {
        let keys = self.json_keys();
        let mut text = format!(
            r#"{{"status":"success","data":{{"query":{{"numrows":{},"queryname=":{},"rows":["#,
            self.rows.len(),
            Value::from(self.query.as_str())
        );

        for (number, row) in (1..).zip(&self.rows) {
            let comma = if number > 1 { "," } else { "" };
            let _ = write!(text, r#"{comma}{{"attr:rownumber":{number}"#);
            for ((key, field), value) in keys.iter().zip(&self.fields).zip(row) {
                let _ = write!(text, ",{key}:{}", field.to_json(value));
            }
            text += "}";
        }
        text + "]}}}"
    }

    pub fn to_xml(&self, layout: Layout, rows: Range<usize>) -> String {
        match layout {
            Layout::Xmlp => self.xmlp(rows),
            Layout::WebRowSet => self.web_row_set(rows),
        }
    }

    /// They lose their aliases, unless two would then be the same.
    fn json_keys(&self) -> Vec<Value> {
        let names = || self.fields.iter().map(|field| field.name.as_str());
        let short: HashSet<_> = names().map(without_alias).collect();

        if short.len() < self.fields.len() {
            return names().map(Value::from).collect();
        }
        names().map(without_alias).map(Value::from).collect()
    }

    fn xmlp(&self, rows: Range<usize>) -> String {
        let mut text = format!(
            "<query numrows=\"{}\" queryname=\"{}\" xmlns=\"{}\">",
            rows.len(),
            escape(&self.query),
            namespace("QAS_QUERYRESULTS_XMLP_RESP.VERSION_1")
        );

        for index in rows {
            let _ = write!(text, "<row rownumber=\"{}\">", index + 1);
            for (field, value) in self.fields.iter().zip(&self.rows[index]) {
                let name = &field.name;
                let _ = match value.as_str() {
                    "" => write!(text, "<{name}/>"),
                    _ => write!(text, "<{name}>{}</{name}>", xmlp_value(field, value)),
                };
            }
            text += "</row>";
        }
        text + "</query>"
    }

    fn web_row_set(&self, rows: Range<usize>) -> String {
        let mut text = format!(
            "<webRowSet xmlns=\"http://java.sun.com/xml/ns/jdbc\">{WEB_ROW_SET_PROPERTIES}\
             <metadata><column-count>{}</column-count>",
            self.fields.len()
        );
        for index in 0..self.fields.len() {
            text += &self.column_definition(index, rows.clone());
        }
        text += "</metadata><data>";

        for row in &self.rows[rows] {
            text += "<currentRow>";
            for (field, value) in self.fields.iter().zip(row) {
                let value = field.show(value);
                let _ = write!(text, "<columnValue>{}</columnValue>", escape(&value));
            }
            text += "</currentRow>";
        }
        text + "</data></webRowSet>"
    }

    fn column_definition(&self, index: usize, rows: Range<usize>) -> String {
        let Field { name, kind } = &self.fields[index];
        let (type_number, type_name) = match kind {
            FieldType::Char => (12, "VARCHAR"),
            FieldType::Number => (3, "DECIMAL"),
            FieldType::Date => (91, "DATE"),
            FieldType::Time => (92, "TIME"),
            FieldType::DateTime => (93, "TIMESTAMP"),
        };

        let is_number = *kind == FieldType::Number;
        let fractions = self.rows[rows].iter().filter(|_| is_number);
        let fractions = fractions.filter_map(|row| row[index].split_once('.'));
        let places = fractions.map(|(_, digits)| digits.len()).max().unwrap_or(0);

        format!(
            "<column-definition><column-index>{}</column-index>\
             <auto-increment>false</auto-increment><case-sensitive>false</case-sensitive>\
             <currency>false</currency><nullable>0</nullable><signed>{is_number}</signed>\
             <searchable>false</searchable><column-display-size>0</column-display-size>\
             <column-label>{}</column-label><column-name>{name}</column-name><schema-name/>\
             <column-precision>{places}</column-precision><column-scale>0</column-scale>\
             <table-name/><catalog-name/><column-type>{type_number}</column-type>\
             <column-type-name>{type_name}</column-type-name></column-definition>",
            index + 1,
            without_alias(name)
        )
    }
}

fn xmlp_value(field: &Field, value: &str) -> String {
    match field.kind {
        FieldType::Char => cdata(value),
        FieldType::Time => escape(value.strip_suffix(":00").unwrap_or(value)).into(),
        _ => escape(&field.show(value)).into(),
    }
}
