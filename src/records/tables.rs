//! The SQL that reads and writes the rows of records. Values are always bound.

use rusqlite::{Connection, OptionalExtension, params_from_iter};

use super::statement::{Cell, Deadline};
use super::{Change, InputRow, Record, RecordsError, Row, RowTree, charge};
use crate::body::rowset::FieldType;
use crate::model::{MemoryReservation, keywords};

/// A table that is stored in key order gives each row of over 1 kB a further page of 4 kB. So one
/// whose rows are longer than this on average is stored apart from an index of its keys.
const LONG_ROW_BYTES: usize = 500;

/// A connection to one space's rows.
pub struct Tables<'c> {
    pub(super) connection: &'c Connection,
}

/// Which rows of a record to read. They come in key order.
#[derive(Default)]
pub struct Selection {
    pub filters: Vec<Filter>,
    pub offset: usize,
    pub limit: Option<usize>,
}

/// A condition on one field.
pub struct Filter {
    pub field: usize,
    pub comparison: Comparison,
    pub value: String,
}

keywords! {
    /// Each word is SQL's operator.
    pub enum Comparison {
        Equal = "=",
        NotEqual = "<>",
        Less = "<",
        AtMost = "<=",
        Greater = ">",
        AtLeast = ">=",
        Like = "LIKE",
    }
}

impl Comparison {
    /// Whether it asks which value comes first.
    pub fn is_by_order(self) -> bool {
        !matches!(self, Self::Equal | Self::NotEqual | Self::Like)
    }
}

impl Selection {
    /// The rows whose key starts with these values.
    fn under(record: &Record, key: &[String]) -> Self {
        let filters = record.keys.iter().zip(key).map(|(field, value)| Filter {
            field: *field,
            comparison: Comparison::Equal,
            value: value.clone(),
        });
        Self {
            filters: filters.collect(),
            ..Self::default()
        }
    }

    /// `WHERE` and its conditions, with a parameter for each of [`Self::values`].
    fn conditions(&self, record: &Record) -> String {
        let mut sql = String::from("WHERE 1");
        for filter in &self.filters {
            let column = column(record, filter.field);
            sql += &format!(" AND {column} {} ?", filter.comparison);
        }
        sql
    }

    fn values(&self) -> impl Iterator<Item = &str> {
        self.filters.iter().map(|filter| filter.value.as_str())
    }
}

impl Tables<'_> {
    pub fn count(&self, record: &Record) -> Result<usize, RecordsError> {
        let sql = format!("SELECT count(*) FROM {}", table(&record.name));
        self.number(&sql)
    }

    /// Calls `each` for one row after the other, and holds no more than that one.
    pub fn select<E: From<RecordsError>>(
        &self,
        record: &Record,
        selection: &Selection,
        mut each: impl FnMut(Row) -> Result<(), E>,
    ) -> Result<(), E> {
        // Only a pattern can take much longer than it takes to read the rows.
        let is_pattern = |filter: &Filter| filter.comparison == Comparison::Like;
        let _deadline = selection
            .filters
            .iter()
            .any(is_pattern)
            .then(Deadline::start);

        let at_most = |count: usize| i64::try_from(count).unwrap_or(i64::MAX);
        let sql = format!(
            "SELECT * FROM {} {} ORDER BY {} LIMIT {} OFFSET {}",
            table(&record.name),
            selection.conditions(record),
            columns(record, &record.keys),
            selection.limit.map_or(-1, at_most),
            at_most(selection.offset)
        );

        let statement = self.connection.prepare_cached(&sql);
        let mut statement = statement.map_err(RecordsError::from)?;
        let rows = statement.query_map(params_from_iter(selection.values()), |row| {
            let cells = (0..record.fields.len()).map(|index| row.get::<_, Cell>(index));
            cells.map(|cell| cell.map(Cell::into_text)).collect()
        });
        for row in rows.map_err(RecordsError::from)? {
            each(row.map_err(RecordsError::from)?)?;
        }
        Ok(())
    }

    pub fn rows(
        &self,
        record: &Record,
        selection: &Selection,
        memory: &mut MemoryReservation,
    ) -> Result<Vec<Row>, RecordsError> {
        let mut rows = Vec::new();
        self.select(record, selection, |row| {
            charge(memory, record.row_size(&row)).map(|()| rows.push(row))
        })?;
        Ok(rows)
    }

    pub fn row(
        &self,
        record: &Record,
        key: &[String],
        memory: &mut MemoryReservation,
    ) -> Result<Option<Row>, RecordsError> {
        Ok(self
            .rows(record, &Selection::under(record, key), memory)?
            .pop())
    }

    /// Whether a row with this key would have its parent. One of a top record needs none.
    pub fn has_parent(&self, record: &Record, key: &[String]) -> Result<bool, RecordsError> {
        let Some(parent) = &record.parent else {
            return Ok(true);
        };

        // The parent's keys have the same names as the child's first.
        let key = &key[..parent.key_count];
        let conditions = Selection::under(record, key).conditions(record);
        let sql = format!("SELECT 1 FROM {} {conditions}", table(&parent.name));
        let mut statement = self.connection.prepare_cached(&sql)?;
        Ok(statement.exists(params_from_iter(key))?)
    }

    pub fn tree(
        &self,
        record: &Record,
        key: &[String],
        memory: &mut MemoryReservation,
    ) -> Result<Option<RowTree>, RecordsError> {
        let row = self.row(record, key, memory)?;
        row.map(|row| self.with_collections(record, row, memory))
            .transpose()
    }

    pub(super) fn with_collections(
        &self,
        record: &Record,
        row: Row,
        memory: &mut MemoryReservation,
    ) -> Result<RowTree, RecordsError> {
        let key = record.key_of(&row);
        let mut tree = RowTree::new(record, row);

        for (child, collection) in record.children.iter().zip(&mut tree.collections) {
            for row in self.rows(child, &Selection::under(child, &key), memory)? {
                let key = child.key_of(&row);
                collection.insert(key, self.with_collections(child, row, memory)?);
            }
        }
        Ok(tree)
    }

    /// The highest value that ends in a digit, of the key field that follows `earlier_keys`. Of
    /// two texts the longer is the higher. It writes an index, so only a writer may ask.
    pub fn highest_key(
        &self,
        record: &Record,
        earlier_keys: &[String],
    ) -> Result<Option<String>, RecordsError> {
        let position = earlier_keys.len();
        let field = record.keys[position];
        let (table, key) = (table(&record.name), column(record, field));
        let length = match record.fields[field].kind {
            FieldType::Number => format!("({key} IS NULL)"),
            _ => format!("length({key})"),
        };
        let ends_in_digit = format!("{key} GLOB '*[0-9]'");

        let earlier: String = record.keys[..position]
            .iter()
            .map(|field| column(record, *field) + ", ")
            .collect();
        self.connection.execute_batch(&format!(
            "CREATE INDEX IF NOT EXISTS \"NEXT {} {position}\" ON {table} \
             ({earlier}{length}, {key}) WHERE {ends_in_digit}",
            record.name
        ))?;

        let selection = Selection::under(record, earlier_keys);
        let sql = format!(
            "SELECT {key} FROM {table} {} AND {ends_in_digit} \
             ORDER BY {length} DESC, {key} DESC LIMIT 1",
            selection.conditions(record)
        );
        let mut statement = self.connection.prepare_cached(&sql)?;
        let highest = statement.query_row(params_from_iter(selection.values()), |row| row.get(0));
        Ok(highest.optional()?.map(Cell::into_text))
    }

    /// An empty table that suits rows such as these.
    pub(super) fn create(&self, record: &Record, rows: &[InputRow]) -> Result<(), RecordsError> {
        let mut definitions = String::new();
        for (index, field) in record.fields.iter().enumerate() {
            // RTRIM lets PeopleSoft's idiom, = ' ', find an empty text.
            let (column, kind) = (column(record, index), column_type(field.kind));
            definitions += &format!("{column} {kind} COLLATE RTRIM, ");
        }

        let values = rows.iter().flat_map(|row| &row.values);
        let bytes: usize = values.map(|value| value.len() + 1).sum();
        let is_long = bytes > rows.len() * LONG_ROW_BYTES;
        let layout = if is_long { "" } else { "WITHOUT ROWID" };

        Ok(self.connection.execute_batch(&format!(
            "CREATE TABLE {} ({definitions}PRIMARY KEY ({})) {layout}",
            table(&record.name),
            columns(record, &record.keys)
        ))?)
    }

    pub(super) fn insert<'r>(
        &self,
        record: &Record,
        rows: impl IntoIterator<Item = &'r Row>,
    ) -> Result<(), RecordsError> {
        // An empty date or time is NULL, as in PeopleSoft, except where it is a key.
        let parameter = |index: usize| match record.fields[index].kind {
            FieldType::Char | FieldType::Number => "?",
            _ if record.keys.contains(&index) => "?",
            _ => "nullif(?, '')",
        };
        let parameters: Vec<_> = (0..record.fields.len()).map(parameter).collect();
        let (table, parameters) = (table(&record.name), parameters.join(", "));

        let columns = columns(record, &Vec::from_iter(0..record.fields.len()));
        let sql = format!("INSERT INTO {table} ({columns}) VALUES ({parameters})");
        let mut statement = self.connection.prepare_cached(&sql)?;
        for row in rows {
            let inserted = statement.execute(params_from_iter(row));
            inserted.map_err(|error| match error.into() {
                RecordsError::LargeValue => RecordsError::LargeRow {
                    record: record.name.clone(),
                    key: record.describe(&record.key_of(row)),
                },
                error => error,
            })?;
        }
        Ok(())
    }

    pub(super) fn apply(&self, record: &Record, change: &Change) -> Result<(), RecordsError> {
        if let Some(before) = &change.before {
            self.delete_tree(record, &record.key_of(&before.values))?;
        }
        if let Some(after) = &change.after {
            self.insert_tree(record, after)?;
        }
        Ok(())
    }

    /// The memory that all tables take.
    pub(super) fn size(&self) -> Result<usize, RecordsError> {
        Ok(self.number("PRAGMA page_count")? * self.number("PRAGMA page_size")?)
    }

    fn delete_tree(&self, top: &Record, key: &[String]) -> Result<(), RecordsError> {
        for record in top.family() {
            let conditions = Selection::under(record, key).conditions(record);
            let sql = format!("DELETE FROM {} {conditions}", table(&record.name));
            let mut statement = self.connection.prepare_cached(&sql)?;
            statement.execute(params_from_iter(key))?;
        }
        Ok(())
    }

    fn insert_tree(&self, record: &Record, tree: &RowTree) -> Result<(), RecordsError> {
        self.insert(record, [&tree.values])?;
        for (child, collection) in record.children.iter().zip(&tree.collections) {
            for row in collection.values() {
                self.insert_tree(child, row)?;
            }
        }
        Ok(())
    }

    fn number(&self, sql: &str) -> Result<usize, RecordsError> {
        let number: i64 = self.connection.query_row(sql, [], |row| row.get(0))?;
        Ok(number as usize)
    }
}

/// Each gives SQLite the right affinity, and tells a query what type its result column has.
pub(super) fn column_type(kind: FieldType) -> &'static str {
    match kind {
        FieldType::Char => "TEXT",
        FieldType::Number => "NUMERIC",
        FieldType::Date => "DATE_TEXT",
        FieldType::Time => "TIME_TEXT",
        FieldType::DateTime => "DATETIME_TEXT",
    }
}

/// The names of records and fields are XML names, so they hold no quotes.
fn table(record: &str) -> String {
    format!("\"PS_{record}\"")
}

fn column(record: &Record, field: usize) -> String {
    format!("\"{}\"", record.fields[field].name)
}

fn columns(record: &Record, fields: &[usize]) -> String {
    let names: Vec<_> = fields.iter().map(|field| column(record, *field)).collect();
    names.join(", ")
}
