//! Values that stand for a secret without being one: variables, parameters, templates and redactions.

use super::ascii::{at, is_listed};
use super::{ascii, code, keys};

/// What opens and closes a slot of a template. An unquoted value may be cut at the space after the first.
const DELIMITERS: [(&str, &str); 8] = [
    ("${{", "}}"),
    ("{{", "}}"),
    ("{%", "%}"),
    ("<%=", "%>"),
    ("<?=", "?>"),
    ("#{", "}"),
    ("%{", "}"),
    ("%env(", ")%"),
];

/// These begin the address of a secret in a store, or a secret that is encrypted.
const STORES: &str = "op:// vault: vault:// ref+ secretref: secret:// sm:// ssm: env: env:// \
    arn:aws: projects/ ENC[ ENC( @Microsoft.KeyVault( $ANSIBLE_VAULT $__file{ $__env{ os.environ/";

/// The tags of YAML that fetch a value.
const TAGS: &str = "!env !env_var !secret !vault !include !ref !sub !getatt !importvalue";

/// Whether `value` only says where a secret comes from, or that one was left out.
pub fn is_reference(value: &[u8]) -> bool {
    if !value.is_empty() && value.iter().all(u8::is_ascii_alphanumeric) {
        return is_filler(value);
    }
    let starts_with = |prefix: &str| value.starts_with(prefix.as_bytes());
    let is_slot = |(opener, closer): &(&str, &str)| {
        let rest = ascii::from(value, opener.len());
        let is_cut = rest.is_empty() || opener.len() > 2 && code::is_wordy(rest);
        starts_with(opener) && (is_cut || ascii::find(rest, closer).is_some() && is_prosaic(rest))
    };
    if DELIMITERS.iter().any(is_slot) || STORES.split(' ').any(starts_with) || is_redacted(value) {
        return true;
    }
    match value {
        []
        | [b'?' | b'_']
        | [b'{', b'}']
        | [b'{', b'0'..=b'9' | b'?', b'}']
        | b"{:?}"
        | b"{}:{}" => true,
        [b'%', b's' | b'v' | b'q' | b'd' | b'r' | b'w' | b'@'] | b"%+v" => true,
        // Go's complaint about an argument of a format.
        [b'%', b'!', b'a'..=b'z', b'(', ..] => true,
        [b'$', b'$', rest @ ..] | [b'$', rest @ ..] => follows_dollar(rest),
        [b'%', b'(', name @ .., b')', b's'] | [b'%', name @ .., b'%'] => is_variable_name(name),
        [b'\\', b'(', name @ .., b')'] | [b'_', b'_', name @ .., b'_', b'_'] => {
            code::is_wordy(name)
        }
        [b'{', inner @ .., b'}'] => {
            is_prosaic(inner) && !inner.iter().any(|byte| b":\n".contains(byte))
        }
        [b'<', inner @ .., b'>'] | [b'[', inner @ .., b']'] | [b'(', inner @ .., b')'] => {
            code::is_wordy(inner) && !inner.iter().any(|byte| b"\"'".contains(byte))
        }
        [b'?', b'1'..=b'9'] | b"%s:%s" => true,
        [b'`', program @ ..] => program.iter().all(u8::is_ascii_lowercase),
        [b'!', ..] => is_listed(ascii::upto(value, ascii::word_end(value, 0)), TAGS),
        _ => is_instruction(value) || is_path(value),
    }
}

/// Words and brackets, with nothing that looks generated.
fn is_prosaic(text: &[u8]) -> bool {
    text.iter().any(u8::is_ascii_alphabetic) && code::is_wordy(text)
}

/// `$UPER5ECRET` is a password, but `$DB_PW` and `$password` are variables.
fn is_variable_name(name: &[u8]) -> bool {
    let is_name = name.iter().all(|&byte| ascii::is_name(byte));
    let is_constant = name.contains(&b'_') && !name.iter().any(u8::is_ascii_lowercase);
    let is_about_secret = keys::least_secret(name).is_some() || name.contains(&b'_');
    is_name && (is_constant || is_about_secret && code::is_wordy(name))
}

/// A query's `:password` or `@p1`, or YAML's `*db_password`. As a variable's value, these are passwords.
pub fn is_parameter(value: &[u8]) -> bool {
    match value {
        [b':', b'0'..=b'9'] | [b':' | b'@', b'p' | b'P', b'0'..=b'9'] => true,
        [b':' | b'@' | b'*', name @ ..] => {
            is_variable_name(name.strip_suffix(b"@").unwrap_or(name))
        }
        _ => false,
    }
}

fn follows_dollar(rest: &[u8]) -> bool {
    match rest {
        [b'0'..=b'9' | b'@'] | [b'1'..=b'9', b'0'..=b'9'] | [b'1'..=b'9', b':', b':', ..] => true,
        [b'{', inner @ ..] => !has_literal_default(inner),
        [b'(', command @ ..] => {
            let program = ascii::upto(command, ascii::word_end(command, 0));
            program.starts_with(b"<") || program.len() > 1 && code::is_wordy(program)
        }
        _ => {
            let name = rest.strip_prefix(b"env:").unwrap_or(rest);
            name.split(|byte| b":$".contains(byte))
                .filter(|part| !part.is_empty())
                .map(is_variable_name)
                .reduce(|all, next| all && next)
                .unwrap_or(false)
        }
    }
}

/// Whether what follows `${` holds text of its own, as `${PASSWORD:-hunter22}` does.
fn has_literal_default(inner: &[u8]) -> bool {
    let name_end = ascii::run_end(inner, 0, |byte| ascii::is_name(byte) && byte != b'-');
    let name = ascii::upto(inner, name_end);
    if name.iter().any(u8::is_ascii_lowercase) && !code::is_wordy(name) {
        return true;
    }
    let default = match ascii::from(inner, name_end) {
        _ if is_listed(name, "env file ssm vault secret sys localenv") => return false,
        [b'-', ..] if at(name, 0).is_ascii_lowercase() => return false,
        [b':', b'?' | b'+', ..] => return false,
        [b':', b'-' | b'=', rest @ ..] | [b':' | b'-' | b'=', rest @ ..] => rest,
        _ => return false,
    };
    !matches!(default, [] | [b'}', ..] | [b'$', ..] | [b'#', b'{', ..])
}

/// `********`, `xxxx`, or the `sk-…a1b2` of a program that masks for itself.
fn is_redacted(value: &[u8]) -> bool {
    let has_gap = ["****", "…", "•••"]
        .iter()
        .any(|gap| ascii::find(value, gap).is_some());
    is_filler(value)
        || has_gap
        || value.len() <= 16 && (value.ends_with(b"...") || ascii::find(value, "-...").is_some())
}

fn is_filler(value: &[u8]) -> bool {
    value.len() >= 3 && value.iter().all(|byte| b"*xX.#-_".contains(byte))
}

/// `YOUR_API_KEY` or `paste-token-here`, which a sample file has where the secret is to go.
fn is_instruction(value: &[u8]) -> bool {
    let is_order = value.starts_with(b"YOUR_")
        || value.starts_with(b"REPLACE_")
        || ["_here", "-here"]
            .iter()
            .any(|end| ascii::ends_with_word(value, end));
    is_order && code::is_wordy(value)
}

fn is_path(value: &[u8]) -> bool {
    let has_any = |list: &str, has: fn(&[u8], &[u8]) -> bool| {
        list.split(' ').any(|part| has(value, part.as_bytes()))
    };
    let is_nested = ascii::from(value, 1).contains(&b'/');
    // Base64 may begin with a slash too, but it is full of capitals.
    let capitals = value.iter().filter(|b| b.is_ascii_uppercase()).count();
    let is_spelled_so = capitals * 8 <= value.len()
        && value
            .iter()
            .all(|&b| ascii::is_name(b) || b"/~:".contains(&b));
    is_spelled_so
        && (is_nested && has_any("/ ./ ../ ~/ file: classpath:", <[u8]>::starts_with)
            || has_any(".pem .crt .json .p12 .pub .txt .yml .yaml", <[u8]>::ends_with)
            // Alone, `my.secret.key` may be a passphrase.
            || value.contains(&b'/') && has_any(".key .jks", <[u8]>::ends_with))
}
