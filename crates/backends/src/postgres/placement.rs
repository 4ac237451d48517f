//! Decides which table of locks a URL means. Locks in a second one would exclude none in the first.
//!
//! A new table goes in a schema of tslock's own, out of the way of the application's migrations.
//! Older releases don't look there, but they make no table while another schema has one of its
//! name, unless the URL chooses their schema. So such a URL's table goes where they would put it.
//! Prisma's `schema=public` is no choice, so there a new table leaves `ddl::reserve` in its place.

use tslock_store::api::{Failure, FailureKind};

use super::catalog::Catalog;
use super::settings::Settings;
use super::table_name::{OWN_SCHEMA, TableName};

const CHOOSE: &str = "add ?schema= to the URL: that table's schema to share its locks, with USAGE \
    on it, or another to keep separate locks";

pub enum Place {
    Found(TableName),
    /// It was there once.
    Lost(TableName),
    New(TableName),
}

pub fn locate(settings: &Settings, catalog: &Catalog) -> Result<Place, Failure> {
    let wanted = &settings.table;
    match home(settings, catalog, wanted)? {
        Some(table) if catalog.table(&table).is_some() => return Ok(Place::Found(table)),
        Some(table) => return Ok(Place::Lost(table)),
        None => {}
    }
    // ShedLock does not quote its table's name, so its `Locks` is `locks`.
    let folded = TableName { name: wanted.name.to_ascii_lowercase(), ..wanted.clone() };
    if let Some(folded) = home(settings, catalog, &folded)? {
        return Err(Failure::new(format!("has no table {wanted}, but has {folded}"))
            .hint("letter case counts in ?table="));
    }
    let table = new_place(settings, catalog);
    let rivals = Rivals::of(settings, catalog, &table);
    let twins = catalog.homes(wanted).filter(|twin| rivals.include(twin));
    let Some(twins) = TableName::list(twins) else { return Ok(Place::New(table)) };
    let place = if wanted.schema.is_none() { " on this user's search_path" } else { "" };
    Err(Failure::new(format!("has no table {wanted}{place}, but has {twins}"))
        .kind(FailureKind::Denied)
        .hint(CHOOSE))
}

/// The schemas in which a table of the same name forbids making another.
#[derive(Clone, Copy)]
pub enum Rivals {
    All,
    Own,
    None,
}

impl Rivals {
    pub fn of(settings: &Settings, catalog: &Catalog, table: &TableName) -> Self {
        // The URL's search path counts only where it took effect: a pooler may have dropped it, or
        // the user may lack USAGE on its schema.
        let is_chosen = settings.table.schema.is_some()
            || (catalog.default_schema.is_some()
                && catalog.default_schema.as_deref() == settings.first_of_search_path());
        match table.schema.as_deref() {
            _ if !is_chosen => Self::All,
            Some(OWN_SCHEMA) if settings.has_prismas_schema => Self::All,
            // It is the usual default, so naming it shows no wish for separate locks.
            Some("public") => Self::Own,
            _ => Self::None,
        }
    }

    fn include(self, twin: &TableName) -> bool {
        match self {
            Self::All => true,
            Self::Own => twin.is_in_own_schema(),
            Self::None => false,
        }
    }
}

/// Where this name leads to a table, or to what is left of one.
fn home(
    settings: &Settings,
    catalog: &Catalog,
    wanted: &TableName,
) -> Result<Option<TableName>, Failure> {
    let own = catalog.homes(wanted).find(TableName::is_in_own_schema);
    if wanted.schema.is_some() {
        let named = catalog.homes(wanted).find(|home| home == wanted);
        return Ok(named.or(own.filter(|_| settings.has_prismas_schema)));
    }
    match (catalog.on_search_path(wanted), own) {
        (None, own) if settings.first_of_search_path() == Some("public") => Ok(own),
        (found, _) if !settings.leaves_schema_open() => Ok(found),
        (Some(found), Some(own)) if found != own => {
            Err(Failure::new(format!("has both {found} and {own}, and the URL chooses neither"))
                .kind(FailureKind::Denied)
                .hint("give every client the same ?schema=, that of the table with your history"))
        }
        (found, own) => Ok(found.or(own)),
    }
}

fn new_place(settings: &Settings, catalog: &Catalog) -> TableName {
    let wanted = &settings.table;
    let prefers_own = catalog.may_create_in_own_schema || !catalog.may_create_in_default_schema;
    // Another schema's clients would find two tables if one appeared in ours.
    let is_first = catalog.homes(wanted).next().is_none();
    match (&wanted.schema, &catalog.default_schema) {
        _ if settings.has_prismas_schema && prefers_own && is_first => wanted.in_schema(OWN_SCHEMA),
        (None, _) if settings.leaves_schema_open() && prefers_own => wanted.in_schema(OWN_SCHEMA),
        (None, Some(schema)) => wanted.in_schema(schema),
        _ => wanted.clone(),
    }
}

/// An empty table in place of one that was dropped would let finished work run again.
pub fn lost(table: &TableName) -> Failure {
    Failure::new(format!("has lost the table {table}")).kind(FailureKind::Denied).hint(
        "a migration may have dropped it; restore it from a backup, or accept that what it \
         recorded is forgotten and run `tslock init`",
    )
}
