//! SQL scripts as their clients take them: the proof that one only reads, and the search for what destroys.

mod reading;
mod search;

pub use reading::only_reads;
pub use search::{Sighting, search};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SqlDialect {
    Postgres,
    Mysql,
    Sqlite,
}
