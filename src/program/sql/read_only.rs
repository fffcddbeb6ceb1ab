//! Proves that an SQL script only reads.
//!
//! The proof also rules out what a read-only transaction would allow: the client's own commands,
//! access to files, other connections, and the functions that control the server.

use sqlparser::ast::{CopyTarget, Statement};
use sqlparser::dialect::{Dialect, MySqlDialect, PostgreSqlDialect, SQLiteDialect};
use sqlparser::keywords::Keyword;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::{Token, Tokenizer};

use super::SqlDialect;
use crate::program::options::{list_contains, list_matches};

/// The limits for one statement. The parser's time and stack use grow with both.
const MAX_TOKENS: usize = 2000;
const MAX_PARENTHESIS_DEPTH: usize = 10;
/// A shell escape, MySQL's executable comments, a NUL, and names written with Unicode escapes.
/// These are refused even inside quotes, since a client may read quotes differently from the parser.
const FORBIDDEN_TEXT: [&str; 6] = ["\\!", "/*!", "/*M!", "\0", "u&\"", "U&\""];
/// Each of these makes a query write.
const WRITE_KEYWORDS: [Keyword; 5] = [
    Keyword::INSERT,
    Keyword::UPDATE,
    Keyword::DELETE,
    Keyword::MERGE,
    Keyword::INTO,
];
/// Functions that act outside the transaction, read files, or run SQL that is given as text.
const UNSAFE_FUNCTIONS: &str = "set_config nextval setval dblink* lo_* query_to_xml* cursor_to_xml* ts_stat ts_rewrite crosstab* \
    connectby http http_* pg_terminate_* pg_cancel_* load_file get_lock sys_exec sys_eval load_extension writefile readfile \
    edit fsdir zipfile";
/// The `pg_` functions that only return information. Any other may control the server.
const SAFE_PG_FUNCTIONS: &str = "pg_get_* pg_*_size pg_size_* pg_typeof pg_is_* pg_*_is_visible pg_has_role pg_current_* pg_last_* \
    pg_stat_get_* pg_backend_pid pg_blocking_pids pg_postmaster_start_time pg_conf_load_time pg_encoding_to_char \
    pg_client_encoding pg_wal_lsn_diff pg_sleep pg_tablespace_location pg_relation_filepath pg_partition_*";
/// What `SET` may change.
const SAFE_SETTINGS: &str = "search_path statement_timeout lock_timeout timezone time names work_mem datestyle client_encoding enable_*";
/// The backslash commands that only read, apart from `\copy` and those that start with `\d`.
const PSQL_COMMANDS: &str = "l l+ list list+ z x t a timing conninfo echo pset sf sf+ sv sv+ q";
/// The dot commands that only read.
const SQLITE_COMMANDS: &str = "tables schema fullschema indexes indices databases dump dbinfo headers header mode width nullvalue separator quit exit";
/// The pragmas that only read, with or without an argument.
const READ_PRAGMAS: &str = "table_info table_xinfo table_list index_list index_info foreign_key_list foreign_key_check integrity_check quick_check";
/// These pragmas read a setting only if they are given no value.
const SETTING_PRAGMAS: &str = "journal_mode foreign_keys user_version schema_version page_count page_size database_list encoding";

/// Whether the script is proved to only read. An empty script is not.
pub fn is_read_only(script: &str, dialect: SqlDialect) -> bool {
    if script.trim().is_empty() || FORBIDDEN_TEXT.iter().any(|text| script.contains(text)) {
        return false;
    }
    let mut sql = String::new();
    for line in script.lines() {
        let Some(command) = client_command(line, dialect) else {
            sql.push_str(line);
            sql.push('\n');
            continue;
        };
        // SQL that ends inside a string does not tokenize. So if the SQL before this line passes,
        // the line really is a command for the client.
        if !is_read_only_sql(&sql, dialect, Ending::MustBeComplete)
            || !is_read_only_command(command, dialect)
        {
            return false;
        }
        sql.clear();
    }
    is_read_only_sql(&sql, dialect, Ending::MayBeOpen)
}

/// Whether the last statement in a piece of SQL needs its semicolon.
#[derive(Clone, Copy, PartialEq)]
enum Ending {
    /// Without one, the statement would continue in later text.
    MustBeComplete,
    MayBeOpen,
}

/// Returns the command on a line such as `\dt` or `.tables`, without its first character.
fn client_command(line: &str, dialect: SqlDialect) -> Option<&str> {
    match dialect {
        SqlDialect::Postgres => line.trim_start().strip_prefix('\\'),
        SqlDialect::Sqlite => line.trim_start().strip_prefix('.'),
        SqlDialect::Mysql => None,
    }
}

fn is_read_only_command(command: &str, dialect: SqlDialect) -> bool {
    let (name, arguments) = command
        .split_once(char::is_whitespace)
        .unwrap_or((command, ""));
    let name = name.trim_end_matches(';');
    if dialect == SqlDialect::Sqlite {
        return list_contains(SQLITE_COMMANDS, name);
    }
    // In psql, a backquote or a pipe runs a shell, and a backslash starts another command.
    if arguments.contains(['`', '\\', '|']) || name.contains(['`', '\\']) {
        return false;
    }
    if name == "copy" {
        return is_read_only_sql(&format!("copy {arguments}"), dialect, Ending::MayBeOpen);
    }
    name.starts_with('d') || list_contains(PSQL_COMMANDS, name)
}

fn is_read_only_sql(sql: &str, dialect: SqlDialect, ending: Ending) -> bool {
    let Some(tokens) = tokenize(sql, dialect) else {
        return false;
    };
    let is_complete = tokens.last().is_none_or(|last| *last == Token::SemiColon);
    if ending == Ending::MustBeComplete && !is_complete {
        return false;
    }
    tokens
        .split(|token| *token == Token::SemiColon)
        .filter(|statement| !statement.is_empty())
        .all(|statement| has_only_safe_tokens(statement) && is_read_statement(statement, dialect))
}

fn parser_dialect(dialect: SqlDialect) -> &'static dyn Dialect {
    match dialect {
        SqlDialect::Postgres => &PostgreSqlDialect {},
        SqlDialect::Mysql => &MySqlDialect {},
        SqlDialect::Sqlite => &SQLiteDialect {},
    }
}

/// Returns the tokens without whitespace and comments, and with MySQL's `\G` as a semicolon.
///
/// Returns `None` if the SQL is malformed, or has any other backslash command.
fn tokenize(sql: &str, dialect: SqlDialect) -> Option<Vec<Token>> {
    let raw_tokens = Tokenizer::new(parser_dialect(dialect), sql)
        .tokenize()
        .ok()?;
    let mut raw_tokens = raw_tokens.into_iter();
    let mut tokens = Vec::new();
    while let Some(token) = raw_tokens.next() {
        match token {
            Token::Whitespace(_) => {}
            Token::Backslash => {
                let command = raw_tokens.next()?.to_string();
                if dialect != SqlDialect::Mysql || !command.eq_ignore_ascii_case("g") {
                    return None;
                }
                tokens.push(Token::SemiColon);
            }
            token => tokens.push(token),
        }
    }
    Some(tokens)
}

/// Whether a statement is within the limits, and has no keyword or function that could write.
fn has_only_safe_tokens(statement: &[Token]) -> bool {
    if statement.len() > MAX_TOKENS {
        return false;
    }
    let mut depth = 0_usize;
    for (index, token) in statement.iter().enumerate() {
        match token {
            Token::LParen if depth == MAX_PARENTHESIS_DEPTH => return false,
            Token::LParen => depth += 1,
            Token::RParen => depth = depth.saturating_sub(1),
            Token::Word(word) => {
                let is_call = statement.get(index + 1) == Some(&Token::LParen);
                if is_unsafe_function(&word.value, is_call)
                    || WRITE_KEYWORDS.contains(&word.keyword)
                {
                    return false;
                }
            }
            _ => {}
        }
    }
    true
}

/// `is_call` says that a parenthesis follows the name.
fn is_unsafe_function(name: &str, is_call: bool) -> bool {
    let name = name.to_lowercase();
    let has_pg_prefix = name.starts_with("pg_");
    if !is_call {
        // PostgreSQL also calls a function that is written `argument.function`.
        return has_pg_prefix && list_matches(UNSAFE_FUNCTIONS, &name);
    }
    let may_control_server = has_pg_prefix && !list_matches(SAFE_PG_FUNCTIONS, &name);
    may_control_server || list_matches(UNSAFE_FUNCTIONS, &name)
}

fn is_read_statement(statement: &[Token], dialect: SqlDialect) -> bool {
    let first_words: Vec<String> = statement
        .iter()
        .take(4)
        .map(|token| token.to_string().to_lowercase())
        .collect();
    let first_words: Vec<&str> = first_words.iter().map(String::as_str).collect();
    match first_words.as_slice() {
        // Each server has forms of these that the parser lacks, and none that writes.
        ["show", ..] | ["table" | "use", _] => true,
        ["pragma", name] => {
            list_contains(READ_PRAGMAS, name) || list_contains(SETTING_PRAGMAS, name)
        }
        ["pragma", name, "(", _] => list_contains(READ_PRAGMAS, name),
        ["set", name, ..] => {
            // One `SET` of MySQL's can assign further variables after the first.
            let may_set_others = dialect == SqlDialect::Mysql
                && statement
                    .iter()
                    .any(|token| matches!(token, Token::Eq | Token::Comma));
            list_matches(SAFE_SETTINGS, name) && !may_set_others
        }
        _ => {
            let parsed = Parser::new(parser_dialect(dialect))
                .with_tokens(statement.to_vec())
                .parse_statements();
            matches!(parsed.as_deref(), Ok([parsed]) if is_query(parsed))
        }
    }
}

/// Whether a parsed statement only returns rows, and takes no locks on them.
fn is_query(statement: &Statement) -> bool {
    match statement {
        Statement::Query(query) => query.locks.is_empty(),
        Statement::Explain { statement, .. } => is_query(statement),
        Statement::ExplainTable { .. } => true,
        Statement::Copy { to, target, .. } => *to && *target == CopyTarget::Stdout,
        _ => false,
    }
}
