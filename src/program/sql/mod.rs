//! Analyses SQL scripts as their command-line clients read them.
//!
//! `read_only` parses a short script to prove that it only reads. For any other script, `scanner`
//! splits it into statements, and `destructive` decides which of those destroy data.

mod destructive;
mod read_only;
mod scanner;

pub use read_only::is_read_only;
pub use scanner::{Finding, scan};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SqlDialect {
    Postgres,
    Mysql,
    Sqlite,
}
