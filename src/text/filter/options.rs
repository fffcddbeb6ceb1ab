//! GNU-style arguments: clustered short flags, long flags, and operands anywhere.

/// The key of the bare number in `head -5`.
pub const NUMBER: char = '#';

/// A flag: its letter, and its long name with a trailing `=` if it takes a value, or `=?` if it
/// may. A flag with no short form has a key that is no letter.
pub type Flag = (char, &'static str);

#[derive(Debug, Default, PartialEq)]
pub struct Arguments<'a> {
    /// Each flag's key and value, in the order given.
    pub flags: Vec<(char, &'a str)>,
    pub operands: Vec<&'a str>,
}

pub fn parse<'a>(args: &'a [String], known: &[Flag]) -> Result<Arguments<'a>, String> {
    let mut parsed = Arguments::default();
    let mut args = args.iter().map(String::as_str);
    while let Some(arg) = args.next() {
        let mut value = || args.next().ok_or_else(|| format!("{arg} needs a value"));
        if arg == "--" {
            parsed.operands.extend(args.by_ref());
        } else if let Some(long) = arg.strip_prefix("--") {
            parsed.flags.push(long_flag(long, known, value)?);
        } else if let Some(mut cluster) = arg.strip_prefix('-').filter(|rest| !rest.is_empty()) {
            while let Some(letter) = cluster.chars().next() {
                let key = if letter.is_ascii_digit() {
                    NUMBER
                } else {
                    letter
                };
                let flag = known
                    .iter()
                    .find(|flag| flag.0 == key && letter.is_ascii_alphanumeric());
                let (_, long) = flag.ok_or_else(|| unknown(&format!("-{letter}"), known))?;
                let rest = cluster.get(1..).unwrap_or_default();
                let (text, rest) = match key {
                    NUMBER => split_digits(cluster),
                    _ if !long.ends_with('=') => ("", rest),
                    _ if rest.is_empty() => (value()?, ""),
                    _ => (rest, ""),
                };
                parsed.flags.push((key, text));
                cluster = rest;
            }
        } else {
            parsed.operands.push(arg);
        }
    }
    Ok(parsed)
}

fn long_flag<'a>(
    arg: &'a str,
    known: &[Flag],
    next: impl FnOnce() -> Result<&'a str, String>,
) -> Result<(char, &'a str), String> {
    let (name, attached) = arg
        .split_once('=')
        .map_or((arg, None), |(name, value)| (name, Some(value)));
    let flag = known
        .iter()
        .find(|(_, long)| !name.is_empty() && long.trim_end_matches(['=', '?']) == name);
    let &(key, long) = flag.ok_or_else(|| unknown(&format!("--{name}"), known))?;
    match attached {
        Some(_) if !long.contains('=') => Err(format!("--{name} takes no value")),
        Some(value) => Ok((key, value)),
        None if long.ends_with('=') => Ok((key, next()?)),
        None => Ok((key, "")),
    }
}

fn unknown(flag: &str, known: &[Flag]) -> String {
    let mut letters: Vec<char> = known.iter().map(|flag| flag.0).collect();
    letters.retain(char::is_ascii_alphabetic);
    letters.dedup();
    let list: String = letters
        .iter()
        .flat_map(|&letter| [' ', '-', letter])
        .collect();
    format!("{flag} is not supported; use{list}")
}

/// Refuses operands other than `-`, the name of the pipe itself.
pub fn no_files(operands: &[&str]) -> Result<(), String> {
    match operands {
        [] | ["-"] => Ok(()),
        [file, ..] => Err(format!(
            "reads only the pipe, not a file such as '{file}'; for a container's file use docker exec NAME cat FILE"
        )),
    }
}

pub fn split_digits(text: &str) -> (&str, &str) {
    let length = text.bytes().take_while(u8::is_ascii_digit).count();
    text.split_at_checked(length).unwrap_or((text, ""))
}

/// A count in decimal. One too large to store means "all", so it saturates.
pub fn count(text: &str) -> Result<usize, String> {
    match split_digits(text) {
        (digits, "") if !digits.is_empty() => Ok(digits.parse().unwrap_or(usize::MAX)),
        _ => Err(format!(
            "'{text}' is not a count; use a whole number such as 10"
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const KNOWN: &[Flag] = &[
        ('i', "ignore"),
        ('n', "lines="),
        ('~', "color=?"),
        (NUMBER, ""),
    ];

    fn words(line: &str) -> Vec<String> {
        line.split(' ').map(str::to_owned).collect()
    }

    #[test]
    fn every_spelling_of_a_flag_is_read() {
        let args = words("-in5 a -n -3 --lines=7 --lines 8 -12i --color b --color=never -- -i");
        let flags = vec![
            ('i', ""),
            ('n', "5"),
            ('n', "-3"),
            ('n', "7"),
            ('n', "8"),
            (NUMBER, "12"),
            ('i', ""),
            ('~', ""),
            ('~', "never"),
        ];
        let operands = vec!["a", "b", "-i"];
        assert_eq!(parse(&args, KNOWN), Ok(Arguments { flags, operands }));
    }

    #[test]
    fn mistakes_are_named() {
        for (line, message) in [
            ("-é", "-é is not supported; use -i -n"),
            ("-~", "-~ is not supported; use -i -n"),
            ("--=1", "-- is not supported; use -i -n"),
            ("-n", "-n needs a value"),
            ("--ignore=1", "--ignore takes no value"),
        ] {
            assert_eq!(parse(&words(line), KNOWN), Err(message.to_owned()));
        }
    }
}
