//! Lists of items and of logged calls, which are read a page at a time.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::show;
use super::verbs::Listing;
use crate::admin::api::{self, Format, Selection};
use crate::cli::admin_client::{AdminClient, with_query};
use crate::cli::output::{CommandResult, Failure, write_out};
use crate::model::TransactionId;

const PAGE_ROWS: usize = 5000;
const DEFAULT_ROWS: usize = 50;

/// The reply of a route that lists in pages.
pub(super) trait Page: Default + DeserializeOwned + Serialize {
    const PATH: &str;

    fn next(&self) -> Option<TransactionId>;

    /// Takes the following page's rows, and its `next`.
    fn append(&mut self, following: Self);

    fn in_words(&self) -> String;
}

pub(super) async fn run<P: Page>(
    admin: &AdminClient,
    mut selection: Selection,
    listing: Listing,
) -> CommandResult {
    if listing.csv && admin.json {
        return Err(Failure::usage("give --csv or --json, but not both"));
    }
    selection.oldest_first = listing.oldest_first;

    if listing.csv {
        let limit = listing.limit.unwrap_or(usize::MAX);
        return write_csv(admin, P::PATH, selection, limit).await;
    }

    let limit = listing.limit.unwrap_or(DEFAULT_ROWS);
    let list: P = read_pages(admin, selection, limit).await?;
    admin.print(&list, |list| match list.next() {
        Some(_) => list.in_words() + "There may be more: raise --limit.\n",
        None => list.in_words(),
    })
}

async fn read_pages<P: Page>(
    admin: &AdminClient,
    mut selection: Selection,
    mut rows_left: usize,
) -> Result<P, Failure> {
    let mut list = P::default();
    loop {
        let rows = rows_left.min(PAGE_ROWS);
        selection.limit = Some(rows);
        list.append(admin.get(&with_query(P::PATH, &selection)).await?);

        rows_left -= rows;
        selection.after = list.next();
        if rows_left == 0 || selection.after.is_none() {
            return Ok(list);
        }
    }
}

/// Prints each page as it comes, so that an export of any size takes little memory.
async fn write_csv(
    admin: &AdminClient,
    path: &str,
    mut selection: Selection,
    mut rows_left: usize,
) -> CommandResult {
    selection.format = Format::Csv;
    loop {
        let rows = rows_left.min(PAGE_ROWS);
        selection.limit = Some(rows);
        let page = admin.get_bytes(&with_query(path, &selection)).await?;
        let page = String::from_utf8_lossy(&page);

        // No cell holds a line break.
        let (header, records) = page.split_once('\n').unwrap_or_default();
        if selection.after.is_none() {
            write_out(format!("{header}\n"))?;
        }
        write_out(records)?;

        rows_left -= rows;
        let last_of_full_page = records.lines().nth(rows.saturating_sub(1));
        selection.after = last_of_full_page.and_then(id_of);
        if rows_left == 0 || selection.after.is_none() {
            return Ok(true);
        }
    }
}

/// A record's first cell is its id, in quotes.
fn id_of(record: &str) -> Option<TransactionId> {
    record.split('"').nth(1)?.parse().ok()
}

impl Page for api::Items {
    const PATH: &str = "/api/messages";

    fn next(&self) -> Option<TransactionId> {
        self.next
    }

    fn append(&mut self, following: Self) {
        self.items.extend(following.items);
        self.next = following.next;
    }

    fn in_words(&self) -> String {
        show::items(&self.items)
    }
}

impl Page for api::Calls {
    const PATH: &str = "/api/calls";

    fn next(&self) -> Option<TransactionId> {
        self.next
    }

    fn append(&mut self, following: Self) {
        self.calls.extend(following.calls);
        self.next = following.next;
    }

    fn in_words(&self) -> String {
        show::calls(&self.calls)
    }
}
