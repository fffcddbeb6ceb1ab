//! The proof that a script only reads. It also rules out what a read-only transaction lets through:
//! the client's own commands, files, other connections, and the functions that steer the server.

use sqlparser::ast::{CopyTarget, Statement};
use sqlparser::dialect::{Dialect, MySqlDialect, PostgreSqlDialect, SQLiteDialect};
use sqlparser::keywords::Keyword;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::{Token, Tokenizer};

use super::SqlDialect;
use crate::program::options::{is_among, matches_any};

/// The parser's time and stack grow with these.
const MAX_TOKENS: usize = 2000;
const MAX_PARENTHESES: usize = 10;
/// Within a query, each of these makes it write.
const WRITING: [Keyword; 5] = [
    Keyword::INSERT,
    Keyword::UPDATE,
    Keyword::DELETE,
    Keyword::MERGE,
    Keyword::INTO,
];
/// They act outside the transaction, read files, or run SQL that is given as text.
const ACTING: &str = "set_config nextval setval dblink* lo_* query_to_xml* cursor_to_xml* ts_stat ts_rewrite crosstab* \
    connectby http http_* pg_terminate_* pg_cancel_* load_file get_lock sys_exec sys_eval load_extension writefile readfile \
    edit fsdir zipfile";
/// PostgreSQL's own functions that only tell. Any other of that prefix may steer the server.
const TELLING: &str = "pg_get_* pg_*_size pg_size_* pg_typeof pg_is_* pg_*_is_visible pg_has_role pg_current_* pg_last_* \
    pg_stat_get_* pg_backend_pid pg_blocking_pids pg_postmaster_start_time pg_conf_load_time pg_encoding_to_char \
    pg_client_encoding pg_wal_lsn_diff pg_sleep pg_tablespace_location pg_relation_filepath pg_partition_*";
const SETTINGS: &str = "search_path statement_timeout lock_timeout timezone time names work_mem datestyle client_encoding enable_*";
const PSQL_COMMANDS: &str = "l l+ list list+ z x t a timing conninfo echo pset sf sf+ sv sv+ q";
const SQLITE_COMMANDS: &str = "tables schema fullschema indexes indices databases dump dbinfo headers header mode width nullvalue separator quit exit";
const PRAGMAS: &str = "table_info table_xinfo table_list index_list index_info foreign_key_list foreign_key_check integrity_check quick_check";
/// These tell a setting only when they are given no value.
const BARE_PRAGMAS: &str = "journal_mode foreign_keys user_version schema_version page_count page_size database_list encoding";

pub fn only_reads(script: &str, flavour: SqlDialect) -> bool {
    // Whatever the quoting, since a client may read that otherwise than the parser does.
    if script.trim().is_empty()
        || ["\\!", "/*!", "/*M!", "\0", "u&\"", "U&\""]
            .iter()
            .any(|it| script.contains(it))
    {
        return false;
    }
    let mark = if flavour == SqlDialect::Sqlite {
        '.'
    } else {
        '\\'
    };
    let mut sql = String::new();
    for line in script.lines() {
        match line
            .trim_start()
            .strip_prefix(mark)
            .filter(|_| flavour != SqlDialect::Mysql)
        {
            // Text that ends within a string does not parse, so this line is the client's.
            Some(command)
                if statements_read(&std::mem::take(&mut sql), flavour, true)
                    && command_reads(command, flavour) => {}
            Some(_) => return false,
            None => sql += &format!("{line}\n"),
        }
    }
    statements_read(&sql, flavour, false)
}

fn command_reads(command: &str, flavour: SqlDialect) -> bool {
    let (name, rest) = command
        .split_once(char::is_whitespace)
        .unwrap_or((command, ""));
    let name = name.trim_end_matches(';');
    let is_inert = !rest.contains(['`', '\\', '|']) && !name.contains(['`', '\\']);
    match flavour {
        SqlDialect::Sqlite => is_among(SQLITE_COMMANDS, name),
        _ if name == "copy" => is_inert && statements_read(&format!("copy {rest}"), flavour, false),
        _ => is_inert && (name.starts_with('d') || is_among(PSQL_COMMANDS, name)),
    }
}

/// With `must_end`, the last statement may not go on in later text.
fn statements_read(sql: &str, flavour: SqlDialect, must_end: bool) -> bool {
    let dialect: &dyn Dialect = match flavour {
        SqlDialect::Postgres => &PostgreSqlDialect {},
        SqlDialect::Mysql => &MySqlDialect {},
        SqlDialect::Sqlite => &SQLiteDialect {},
    };
    let Ok(all) = Tokenizer::new(dialect, sql).tokenize() else {
        return false;
    };
    let (mut tokens, mut all) = (Vec::new(), all.into_iter().peekable());
    while let Some(token) = all.next() {
        let ends_one = |next: &Token| {
            flavour == SqlDialect::Mysql && next.to_string().eq_ignore_ascii_case("g")
        };
        match token {
            Token::Whitespace(_) => {}
            Token::Backslash if all.next_if(ends_one).is_some() => tokens.push(Token::SemiColon),
            Token::Backslash => return false,
            token => tokens.push(token),
        }
    }
    let has_ended = tokens.last().is_none_or(|last| *last == Token::SemiColon);
    let mut statements = tokens.split(|token| *token == Token::SemiColon);
    (has_ended || !must_end)
        && statements.all(|it| it.is_empty() || is_inert(it) && reads(it, dialect))
}

fn is_inert(tokens: &[Token]) -> bool {
    let mut depth = 0_usize;
    let nexts = tokens.iter().skip(1).chain([&Token::EOF]);
    tokens.len() <= MAX_TOKENS
        && tokens.iter().zip(nexts).all(|(token, next)| {
            depth = (depth + usize::from(*token == Token::LParen))
                .saturating_sub(usize::from(*token == Token::RParen));
            let Token::Word(word) = token else {
                return depth <= MAX_PARENTHESES;
            };
            let name = word.value.to_lowercase();
            let steers = name.starts_with("pg_") && !matches_any(TELLING, &name);
            let acts = match *next == Token::LParen {
                true => steers || matches_any(ACTING, &name),
                // PostgreSQL also takes `argument.function`.
                false => name.starts_with("pg_") && matches_any(ACTING, &name),
            };
            !acts && !WRITING.contains(&word.keyword)
        })
}

fn reads(tokens: &[Token], dialect: &dyn Dialect) -> bool {
    let words = Vec::from_iter(
        tokens
            .iter()
            .take(4)
            .map(|it| it.to_string().to_lowercase()),
    );
    match Vec::from_iter(words.iter().map(String::as_str)).as_slice() {
        // Each server has forms of these that the parser lacks, and none that writes.
        ["show", ..] | ["table" | "use", _] => return true,
        ["pragma", name] => return is_among(PRAGMAS, name) || is_among(BARE_PRAGMAS, name),
        ["pragma", name, "(", _] => return is_among(PRAGMAS, name),
        ["set", name, ..] => {
            return matches_any(SETTINGS, name)
                && !tokens.iter().any(|it| {
                    matches!(it, Token::Eq | Token::Comma) && dialect.is::<MySqlDialect>()
                });
        }
        _ => {}
    }
    fn is_read(statement: &Statement) -> bool {
        match statement {
            Statement::Query(query) => query.locks.is_empty(),
            Statement::Explain { statement, .. } => is_read(statement),
            Statement::ExplainTable { .. } => true,
            Statement::Copy { to, target, .. } => *to && *target == CopyTarget::Stdout,
            _ => false,
        }
    }
    let parsed = Parser::new(dialect)
        .with_tokens(tokens.to_vec())
        .parse_statements();
    matches!(parsed.as_deref(), Ok([statement]) if is_read(statement))
}
