//! Splits an SQL script of any size into statements, in one pass and in constant memory.
//!
//! A dump is far too large for a parser, and contains much that no parser knows. So the scanner
//! only understands what can hide a semicolon or a keyword: strings, comments, the client's own
//! commands, and the rows of a `COPY`.

use std::io::BufRead;

use super::SqlDialect;
use super::destructive::{is_destructive, normalize};
use crate::program::destructive::find_destructive_code;
use crate::program::options::list_contains;

/// Only this much of a statement is examined. The contents of its strings do not count.
const MAX_STATEMENT_BYTES: usize = 16 << 10;
/// The limit for the `$tag` that opens a dollar-quoted string.
const MAX_TAG_BYTES: usize = 64;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

pub enum Finding<'a> {
    /// A statement that destroys data.
    Destructive(&'a str),
    /// The path of another script that this one runs.
    Include(&'a str),
    /// A line that the client passes to the shell.
    ShellCommand(&'a str),
}

struct Scanner<'a, R> {
    script: R,
    dialect: SqlDialect,
    report: &'a mut dyn FnMut(Finding<'_>),
    /// The current statement, without its comments.
    text: Vec<u8>,
    /// The current statement, without its comments and the contents of its strings.
    code: Vec<u8>,
    /// The `$tag$` that opened the current `DO` block, whose body is code instead of a string.
    block_tag: Option<Vec<u8>>,
}

/// Calls `report` for each finding in the script. A read error counts as the end of the script.
pub fn scan(mut script: impl BufRead, dialect: SqlDialect, report: &mut dyn FnMut(Finding<'_>)) {
    if script
        .fill_buf()
        .is_ok_and(|start| start.starts_with(BYTE_ORDER_MARK))
    {
        script.consume(BYTE_ORDER_MARK.len());
    }
    let mut scanner = Scanner {
        script,
        dialect,
        report,
        text: Vec::new(),
        code: Vec::new(),
        block_tag: None,
    };
    while let Some(byte) = scanner.next() {
        scanner.scan_from(byte);
    }
    scanner.end_statement();
}

impl<R: BufRead> Scanner<'_, R> {
    fn peek(&mut self) -> Option<u8> {
        self.script.fill_buf().ok()?.first().copied()
    }

    fn next(&mut self) -> Option<u8> {
        let byte = self.peek()?;
        self.script.consume(1);
        Some(byte)
    }

    /// Consumes `byte` if it comes next, and returns whether it did.
    fn eat(&mut self, byte: u8) -> bool {
        self.peek() == Some(byte) && self.next().is_some()
    }

    /// Adds a byte that is outside any string to the statement.
    fn push_code(&mut self, byte: u8) {
        self.push_text(byte);
        if !self.is_leading_whitespace(byte) && self.code.len() < MAX_STATEMENT_BYTES {
            self.code.push(byte);
        }
    }

    /// Adds a byte to the statement's text only, as for the contents of a string.
    fn push_text(&mut self, byte: u8) {
        if !self.is_leading_whitespace(byte) && self.text.len() < MAX_STATEMENT_BYTES {
            self.text.push(byte);
        }
    }

    fn is_leading_whitespace(&self, byte: u8) -> bool {
        self.code.is_empty() && byte.is_ascii_whitespace()
    }

    fn read_rest_of_line(&mut self) -> String {
        let mut line = Vec::new();
        while let Some(byte) = self.next()
            && byte != b'\n'
        {
            if line.len() < MAX_STATEMENT_BYTES {
                line.push(byte);
            }
        }
        String::from_utf8_lossy(&line).trim().into()
    }

    /// Handles a byte of code, and consumes the string, comment or command that it may start.
    fn scan_from(&mut self, byte: u8) {
        let is_postgres = self.dialect == SqlDialect::Postgres;
        let is_mysql = self.dialect == SqlDialect::Mysql;
        let is_sqlite = self.dialect == SqlDialect::Sqlite;
        match byte {
            b';' => self.end_statement(),
            b'\'' | b'"' => self.scan_quoted(byte, byte),
            b'`' if !is_postgres => self.scan_quoted(byte, byte),
            b'[' if is_sqlite => self.scan_quoted(byte, b']'),
            b'$' if is_postgres => self.scan_dollar(),
            b'-' if self.eat(b'-') => self.scan_dashes(),
            b'#' if is_mysql || (is_sqlite && self.code.is_empty()) => self.skip_line_comment(),
            b'/' if self.eat(b'*') => self.skip_block_comment(),
            b'\\' if is_mysql && (self.eat(b'G') || self.eat(b'g')) => self.end_statement(),
            b'\\' => self.scan_client_command(),
            b'.' if is_sqlite && self.code.is_empty() => self.scan_client_command(),
            b' ' if is_mysql && self.is_mysql_command_name() => self.scan_mysql_command(),
            _ => self.push_code(byte),
        }
    }

    /// Handles what follows `--`. Inside a statement, MySQL starts a comment only before a blank.
    fn scan_dashes(&mut self) {
        while self.eat(b'-') {}
        let is_before_blank = self.peek().is_none_or(|byte| byte <= b' ');
        if self.dialect != SqlDialect::Mysql || self.code.is_empty() || is_before_blank {
            self.skip_line_comment();
        } else {
            self.push_code(b'-');
            self.push_code(b'-');
        }
    }

    fn skip_line_comment(&mut self) {
        let line_ends: &[u8] = match self.dialect {
            SqlDialect::Postgres => b"\n\r",
            SqlDialect::Mysql | SqlDialect::Sqlite => b"\n",
        };
        while self.next().is_some_and(|byte| !line_ends.contains(&byte)) {}
        self.push_code(b' ');
    }

    /// Skips what follows `/*`. PostgreSQL's comments nest.
    fn skip_block_comment(&mut self) {
        // MySQL runs the contents of `/*!50000 … */`, so only the version number is skipped.
        let is_executable = self.dialect == SqlDialect::Mysql
            && (self.eat(b'!') || (self.eat(b'M') && self.eat(b'!')));
        if is_executable {
            while self.peek().is_some_and(|byte| byte.is_ascii_digit()) {
                self.next();
            }
            return;
        }
        let mut depth = 1_usize;
        while depth > 0
            && let Some(byte) = self.next()
        {
            if byte == b'*' && self.eat(b'/') {
                depth -= 1;
            } else if byte == b'/' && self.dialect == SqlDialect::Postgres && self.eat(b'*') {
                depth += 1;
            }
        }
        self.push_code(b' ');
    }

    /// Scans a string or a quoted identifier, whose opening quote has been read.
    fn scan_quoted(&mut self, open: u8, close: u8) {
        let has_backslash_escapes = match self.dialect {
            SqlDialect::Mysql => open != b'`',
            SqlDialect::Postgres => open == b'\'' && self.is_after_escape_prefix(),
            SqlDialect::Sqlite => false,
        };
        self.push_code(open);
        while let Some(byte) = self.next() {
            self.push_text(byte);
            if byte == close {
                // A doubled quote stands for the quote itself.
                let is_doubled = open == close && self.eat(close);
                if !is_doubled {
                    break;
                }
                self.push_text(close);
            } else if byte == b'\\'
                && has_backslash_escapes
                && let Some(escaped) = self.next()
            {
                self.push_text(escaped);
            }
        }
    }

    /// Whether the text ends with the `E` of PostgreSQL's `E'…'` strings.
    fn is_after_escape_prefix(&self) -> bool {
        matches!(self.text.as_slice(), [.., before, b'E' | b'e'] if !is_identifier_byte(*before))
    }

    /// Handles what follows `$`, which may start one of PostgreSQL's `$tag$` quotes.
    fn scan_dollar(&mut self) {
        let follows_identifier = self
            .code
            .last()
            .is_some_and(|byte| is_identifier_byte(*byte));
        let is_do_statement = self
            .code
            .get(..2)
            .is_some_and(|start| start.eq_ignore_ascii_case(b"do"));
        let mut tag = vec![b'$'];
        while tag.len() < MAX_TAG_BYTES
            && self
                .peek()
                .is_some_and(|byte| is_identifier_byte(byte) && byte != b'$')
        {
            tag.extend(self.next());
        }

        let is_part_of_identifier =
            follows_identifier && !is_do_statement && self.block_tag.is_none();
        if is_part_of_identifier || !self.eat(b'$') {
            for byte in tag {
                self.push_code(byte);
            }
            return;
        }
        tag.push(b'$');
        self.push_code(b' ');
        if self.block_tag.as_ref() == Some(&tag) {
            self.block_tag = None;
        } else if is_do_statement && self.block_tag.is_none() {
            self.block_tag = Some(tag);
        } else {
            self.scan_dollar_quoted_string(&tag);
        }
    }

    /// Scans up to the end of the next occurrence of `tag`.
    fn scan_dollar_quoted_string(&mut self, tag: &[u8]) {
        let mut matched_bytes = 0;
        while matched_bytes < tag.len()
            && let Some(byte) = self.next()
        {
            self.push_text(byte);
            if tag.get(matched_bytes) == Some(&byte) {
                matched_bytes += 1;
            } else if byte == b'$' {
                matched_bytes = 1;
            } else {
                matched_bytes = 0;
            }
        }
    }

    /// Handles a command such as `\i FILE` or `.read FILE`, whose first byte has been read.
    fn scan_client_command(&mut self) {
        let command = self.read_rest_of_line();
        // `\gexec` runs each row of the query's result as a statement, so its strings are code.
        if command.starts_with("gexec")
            && let Some(code) = find_destructive_code(&String::from_utf8_lossy(&self.text))
        {
            (self.report)(Finding::Destructive(code));
        }
        self.end_statement();
        self.report_client_command(&command);
    }

    /// Whether the statement so far is one of the MySQL client's commands that need no backslash.
    fn is_mysql_command_name(&self) -> bool {
        self.code.eq_ignore_ascii_case(b"source") || self.code.eq_ignore_ascii_case(b"system")
    }

    fn scan_mysql_command(&mut self) {
        let name = String::from_utf8_lossy(&self.code).to_lowercase();
        let arguments = self.read_rest_of_line();
        self.end_statement();
        self.report_client_command(&format!("{name} {arguments}"));
    }

    /// Reports a client's command if it runs a shell or another script.
    fn report_client_command(&mut self, command: &str) {
        let (name, arguments) = command.split_once(' ').unwrap_or((command, ""));
        let is_include = list_contains("i ir include include_relative . source read", name);
        if let Some(line) = command.strip_prefix('!') {
            (self.report)(Finding::ShellCommand(line));
        } else if matches!(name, "system" | "shell") {
            (self.report)(Finding::ShellCommand(arguments));
        } else if is_include && !arguments.is_empty() {
            let path = arguments.trim_matches([' ', ';', '\'', '"']);
            (self.report)(Finding::Include(path));
        }
    }

    /// Reports the current statement if it is destructive, and starts the next one.
    fn end_statement(&mut self) {
        let text = String::from_utf8_lossy(&self.text);
        let code = normalize(&String::from_utf8_lossy(&self.code));
        let words: Vec<&str> = code.split_whitespace().collect();
        // `EXECUTE` runs a string as a statement.
        let runs_strings = words.contains(&"execute");
        if is_destructive(&words) || (runs_strings && find_destructive_code(&text).is_some()) {
            (self.report)(Finding::Destructive(text.trim_end_matches("*/")));
        }
        self.text.clear();
        self.code.clear();

        let is_copy = words.first() == Some(&"copy");
        if is_copy && words.windows(2).any(|pair| pair == ["from", "stdin"]) {
            self.skip_copy_rows();
        }
    }

    /// Skips the data after `COPY … FROM stdin`, which ends at a line that starts with `\.`.
    fn skip_copy_rows(&mut self) {
        while self
            .script
            .skip_until(b'\n')
            .is_ok_and(|skipped| skipped > 0)
        {
            if self.eat(b'\\') && self.eat(b'.') {
                break;
            }
        }
    }
}

/// Whether PostgreSQL allows this byte in an identifier that has no quotes.
fn is_identifier_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || !byte.is_ascii() || b"_$".contains(&byte)
}
