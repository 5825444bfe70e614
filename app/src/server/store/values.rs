//! What goes into a query and what comes out, for either database.

use sqlx::error::BoxDynError;
use sqlx::postgres::PgRow;
use sqlx::query::Query;
use sqlx::sqlite::SqliteRow;
use sqlx::{Database, Decode, Postgres, Row as _, Sqlite, Type};
use std::borrow::Cow;

/// PostgreSQL wants to know the type even of a null.
#[derive(Clone, Debug)]
pub(super) enum Value<'a> {
    Integer(Option<i64>),
    Real(f64),
    Truth(bool),
    Text(Option<Cow<'a, str>>),
    Bytes(Option<Cow<'a, [u8]>>),
}

type Bound<'q, Kind> = Query<'q, Kind, <Kind as Database>::Arguments>;

impl Value<'_> {
    pub fn bind_in_sqlite<'q>(&self, query: Bound<'q, Sqlite>) -> Bound<'q, Sqlite> {
        match self {
            Self::Integer(number) => query.bind(*number),
            Self::Real(number) => query.bind(*number),
            Self::Truth(truth) => query.bind(*truth),
            Self::Text(text) => query.bind(text.as_deref()),
            Self::Bytes(bytes) => query.bind(bytes.as_deref()),
        }
    }

    pub fn bind_in_postgres<'q>(&self, query: Bound<'q, Postgres>) -> Bound<'q, Postgres> {
        match self {
            Self::Integer(number) => query.bind(*number),
            Self::Real(number) => query.bind(*number),
            Self::Truth(truth) => query.bind(*truth),
            Self::Text(text) => query.bind(text.as_deref().map(without_nul)),
            Self::Bytes(bytes) => query.bind(bytes.as_deref()),
        }
    }
}

/// PostgreSQL's text cannot hold one. Events lose none, as JSON escapes it.
pub(super) fn without_nul(text: &str) -> String {
    text.replace('\0', "\u{fffd}")
}

macro_rules! values_from {
    ($($kind:ty => $make:expr,)*) => {
        $(impl<'a> From<$kind> for Value<'a> {
            fn from(value: $kind) -> Self {
                $make(value)
            }
        })*
    };
}

values_from! {
    i64 => |number| Value::Integer(Some(number)),
    Option<i64> => Value::Integer,
    f64 => Value::Real,
    bool => Value::Truth,
    &'a str => |text| Value::Text(Some(Cow::Borrowed(text))),
    &'a String => |text| Value::Text(Some(Cow::from(text))),
    String => |text| Value::Text(Some(Cow::Owned(text))),
    Option<&'a str> => |text: Option<_>| Value::Text(text.map(Cow::Borrowed)),
    Option<String> => |text: Option<_>| Value::Text(text.map(Cow::Owned)),
    &'a [u8] => |bytes| Value::Bytes(Some(Cow::Borrowed(bytes))),
    Option<Vec<u8>> => |bytes: Option<_>| Value::Bytes(bytes.map(Cow::Owned)),
}

pub(super) enum Row {
    Sqlite(SqliteRow),
    Postgres(PgRow),
}

impl Row {
    pub fn get<T>(&self, column: usize) -> sqlx::Result<T>
    where
        T: for<'r> Decode<'r, Sqlite> + for<'r> Decode<'r, Postgres>,
    {
        match self {
            Self::Sqlite(row) => row.try_get_unchecked(column),
            Self::Postgres(row) => row.try_get_unchecked(column),
        }
    }
}

/// A text as its bytes, so that a damaged one fails no query.
pub(super) struct Raw(pub Vec<u8>);

impl<Kind: Database> Type<Kind> for Raw
where
    String: Type<Kind>,
{
    fn type_info() -> Kind::TypeInfo {
        String::type_info()
    }

    fn compatible(_: &Kind::TypeInfo) -> bool {
        true
    }
}

impl<'r, Kind: Database> Decode<'r, Kind> for Raw
where
    Vec<u8>: Decode<'r, Kind>,
{
    fn decode(value: Kind::ValueRef<'r>) -> Result<Self, BoxDynError> {
        <Vec<u8> as Decode<Kind>>::decode(value).map(Self)
    }
}
