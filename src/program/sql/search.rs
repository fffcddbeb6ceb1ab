//! Finds the statements that destroy in a script of any size, in one pass and in constant memory.
//! A dump is far too large for a parser, and holds much that none knows.

use std::io::BufRead;

use super::SqlDialect;
use crate::program::destructive::phrase;
use crate::program::options::is_among;

/// This much of a statement is kept, not counting its strings.
const MAX_STATEMENT_BYTES: usize = 16 << 10;
/// After these, `update` names an event or a lock.
const BEFORE_NO_UPDATE: &str = "on for do key then before after or of no";
/// What `alter table` can drop without losing a value.
const NO_DATA: &str = "constraint default not index key foreign primary check identity expression";

pub enum Sighting<'a> {
    Destroys(&'a str),
    /// Another script, by its path.
    Includes(&'a str),
    /// A line for the shell.
    Runs(&'a str),
}

struct Scanner<R> {
    script: R,
    flavour: SqlDialect,
    /// The statement at hand, without its comments.
    text: Vec<u8>,
    /// The same, with nothing left in its strings.
    bare: Vec<u8>,
    /// The quote of the `do` block at hand, whose text is code.
    block: Option<Vec<u8>>,
}

pub fn search(script: impl BufRead, flavour: SqlDialect, found: &mut dyn FnMut(Sighting<'_>)) {
    let (text, bare, block) = Default::default();
    let mut scanner = Scanner {
        script,
        flavour,
        text,
        bare,
        block,
    };
    if scanner
        .script
        .fill_buf()
        .is_ok_and(|start| start.starts_with("\u{feff}".as_bytes()))
    {
        scanner.script.consume(3);
    }
    while let Some(byte) = scanner.next() {
        scanner.take(byte, found);
    }
    scanner.end_statement(found);
}

impl<R: BufRead> Scanner<R> {
    fn peek(&mut self) -> Option<u8> {
        self.script.fill_buf().ok()?.first().copied()
    }

    fn next(&mut self) -> Option<u8> {
        self.peek().inspect(|_| self.script.consume(1))
    }

    fn eat(&mut self, byte: u8) -> bool {
        self.peek() == Some(byte) && self.next().is_some()
    }

    fn keep(&mut self, byte: u8, is_code: bool) {
        if self.bare.is_empty() && byte.is_ascii_whitespace() {
            return;
        }
        self.text
            .extend((self.text.len() < MAX_STATEMENT_BYTES).then_some(byte));
        self.bare
            .extend((is_code && self.bare.len() < MAX_STATEMENT_BYTES).then_some(byte));
    }

    fn line(&mut self) -> String {
        let mut line = Vec::new();
        while let Some(byte) = self.next().filter(|byte| *byte != b'\n') {
            line.extend((line.len() < MAX_STATEMENT_BYTES).then_some(byte));
        }
        String::from_utf8_lossy(&line).trim().into()
    }

    fn take(&mut self, byte: u8, found: &mut dyn FnMut(Sighting<'_>)) {
        let is_mysql = self.flavour == SqlDialect::Mysql;
        match byte {
            b';' => self.end_statement(found),
            b'\'' | b'"' => self.string(byte, byte),
            b'`' if self.flavour != SqlDialect::Postgres => self.string(byte, byte),
            b'[' if self.flavour == SqlDialect::Sqlite => self.string(byte, b']'),
            b'$' if self.flavour == SqlDialect::Postgres => self.dollar_quoted(),
            b'-' if self.eat(b'-') => self.dashes(),
            b'#' if is_mysql => self.line_comment(),
            b'#' if self.flavour == SqlDialect::Sqlite && self.bare.is_empty() => {
                self.line_comment()
            }
            b'/' if self.eat(b'*') => self.comment(),
            b'\\' if is_mysql && (self.eat(b'G') || self.eat(b'g')) => self.end_statement(found),
            b'\\' => self.command(found),
            b'.' if self.flavour == SqlDialect::Sqlite && self.bare.is_empty() => {
                self.command(found)
            }
            b' ' if is_mysql
                && [b"source", b"system"]
                    .iter()
                    .any(|it| self.bare.eq_ignore_ascii_case(*it)) =>
            {
                let line = format!(
                    "{} {}",
                    String::from_utf8_lossy(&self.bare).to_lowercase(),
                    self.line()
                );
                self.end_statement(found);
                client_command(&line, found);
            }
            _ => self.keep(byte, true),
        }
    }

    /// Within a statement, MySQL takes `--` for a comment only before a blank.
    fn dashes(&mut self) {
        while self.eat(b'-') {}
        let is_before_blank = self.peek().is_none_or(|byte| byte <= b' ');
        if self.flavour != SqlDialect::Mysql || self.bare.is_empty() || is_before_blank {
            self.line_comment();
        } else {
            self.keep(b'-', true);
            self.keep(b'-', true);
        }
    }

    fn line_comment(&mut self) {
        let ends: &[u8] = match self.flavour {
            SqlDialect::Postgres => b"\n\r",
            SqlDialect::Mysql | SqlDialect::Sqlite => b"\n",
        };
        while self.next().is_some_and(|byte| !ends.contains(&byte)) {}
        self.keep(b' ', true);
    }

    /// MySQL runs what stands in `/*!50000 … */`. PostgreSQL's comments nest.
    fn comment(&mut self) {
        if self.flavour == SqlDialect::Mysql && (self.eat(b'!') || self.eat(b'M') && self.eat(b'!'))
        {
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
            } else if byte == b'/' && self.flavour == SqlDialect::Postgres && self.eat(b'*') {
                depth += 1;
            }
        }
        self.keep(b' ', true);
    }

    /// A string or a quoted name.
    fn string(&mut self, open: u8, close: u8) {
        let has_escapes = match self.flavour {
            SqlDialect::Mysql => open != b'`',
            SqlDialect::Postgres => {
                open == b'\''
                    && matches!(self.text.as_slice(), [.., before, b'E' | b'e'] if !is_in_name(*before))
            }
            SqlDialect::Sqlite => false,
        };
        self.keep(open, true);
        while let Some(byte) = self.next() {
            self.keep(byte, false);
            if byte == close && open == close && self.eat(close) {
                self.keep(close, false);
            } else if byte == close {
                break;
            } else if byte == b'\\'
                && has_escapes
                && let Some(escaped) = self.next()
            {
                self.keep(escaped, false);
            }
        }
    }

    fn dollar_quoted(&mut self) {
        let is_in_a_name = self.bare.last().is_some_and(|byte| is_in_name(*byte));
        let is_block = self
            .bare
            .get(..2)
            .is_some_and(|it| it.eq_ignore_ascii_case(b"do"));
        let mut tag = vec![b'$'];
        while tag.len() < 64
            && self
                .peek()
                .is_some_and(|byte| is_in_name(byte) && byte != b'$')
        {
            tag.extend(self.next());
        }
        if is_in_a_name && !is_block && self.block.is_none() || !self.eat(b'$') {
            return tag.into_iter().for_each(|byte| self.keep(byte, true));
        }
        tag.push(b'$');
        self.keep(b' ', true);
        if self.block.take_if(|open| *open == tag).is_some() {
            return;
        } else if is_block && self.block.is_none() {
            self.block = Some(tag);
            return;
        }
        let mut matched = 0;
        while matched < tag.len()
            && let Some(byte) = self.next()
        {
            self.keep(byte, false);
            matched = if tag.get(matched) == Some(&byte) {
                matched + 1
            } else {
                usize::from(byte == b'$')
            };
        }
    }

    fn command(&mut self, found: &mut dyn FnMut(Sighting<'_>)) {
        let line = self.line();
        // It runs each row of the result as a statement.
        if line.starts_with("gexec")
            && let Some(words) = phrase(&String::from_utf8_lossy(&self.text))
        {
            found(Sighting::Destroys(words));
        }
        self.end_statement(found);
        client_command(&line, found);
    }

    fn end_statement(&mut self, found: &mut dyn FnMut(Sighting<'_>)) {
        let (text, bare) = (
            String::from_utf8_lossy(&self.text),
            String::from_utf8_lossy(&self.bare),
        );
        let bare = bare
            .to_lowercase()
            .replace('(', " ( ")
            .replace(')', " ) ")
            .replace('=', " = ")
            .replace('>', " > ")
            .replace("*/", " ");
        let words = Vec::from_iter(bare.split_whitespace());
        if destroys(&words) || words.contains(&"execute") && phrase(&text).is_some() {
            found(Sighting::Destroys(text.trim_end_matches("*/")));
        }
        let has_rows =
            words.first() == Some(&"copy") && words.windows(2).any(|it| it == ["from", "stdin"]);
        self.text.clear();
        self.bare.clear();
        // The rows of a `copy` are data, up to a line that says `\.`.
        while has_rows && self.script.skip_until(b'\n').is_ok_and(|count| count > 0) {
            if self.eat(b'\\') && self.eat(b'.') {
                break;
            }
        }
    }
}

/// Whether PostgreSQL allows this byte within a name that has no quotes.
fn is_in_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || !byte.is_ascii() || b"_$".contains(&byte)
}

fn client_command(line: &str, found: &mut dyn FnMut(Sighting<'_>)) {
    let (name, rest) = line.split_once(' ').unwrap_or((line, ""));
    if let Some(line) = line
        .strip_prefix('!')
        .or(is_among("system shell", name).then_some(rest))
    {
        found(Sighting::Runs(line));
    } else if is_among("i ir include include_relative . source read", name) && !rest.is_empty() {
        found(Sighting::Includes(rest.trim_matches([' ', ';', '\'', '"'])));
    }
}

fn destroys(words: &[&str]) -> bool {
    let mut pairs = words.iter().zip(words.iter().skip(1));
    match words {
        ["drop" | "truncate", ..] | ["create", "or", "replace", "table" | "database", ..] => true,
        ["alter", "table", ..] => {
            pairs.any(|(word, next)| is_among("drop truncate", word) && !is_among(NO_DATA, next))
        }
        [
            "create" | "alter" | "grant" | "revoke" | "comment" | "insert",
            ..,
        ] => false,
        ["explain", rest @ ..] if !rest.iter().any(|it| it.starts_with("analy")) => false,
        _ => (0..words.len()).any(|at| match words.split_at(at) {
            // The first statement of a block, or of one of its branches.
            (
                [.., "begin" | "then" | "else" | "loop"],
                rest @ ["drop" | "truncate" | "alter", ..],
            ) => destroys(rest),
            ([.., before], ["update", ..])
                if is_among(BEFORE_NO_UPDATE, before)
                    && (*before != "then" || words.get(at + 1) == Some(&"set")) =>
            {
                false
            }
            (_, ["delete", "from", rest @ ..] | ["update", rest @ ..])
            | ([], ["delete", rest @ ..]) => takes_every_row(rest),
            _ => false,
        }),
    }
}

/// For the words that follow `delete` or `update`.
fn takes_every_row(words: &[&str]) -> bool {
    let (mut depth, mut own) = (0, Vec::new());
    for word in words {
        depth += i32::from(*word == "(") - i32::from(*word == ")");
        match (depth, *word) {
            (..0, _) | (0, "returning") => break,
            (0, "limit") => return false,
            _ => own.push((depth, *word)),
        }
    }
    let Some(start) = own.iter().position(|word| *word == (0, "where")) else {
        return true;
    };
    let condition = Vec::from_iter(
        own.iter()
            .skip(start + 1)
            .map(|it| it.1)
            .filter(|it| !is_among("( )", it)),
    );
    condition
        .split(|word| *word == "or")
        .any(|part| match part {
            [left, "=", right] => left == right,
            _ => matches!(
                part,
                ["true" | "1"]
                    | ["id", "is", "not", "null"]
                    | ["id", ">", "0"]
                    | ["id", ">", "=", "0" | "1"]
            ),
        })
}
