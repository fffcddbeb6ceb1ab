//! Recognizes values that refer to a secret without being one: variables, query parameters,
//! template slots, paths, and text that is already redacted.

use super::ascii::{self, byte_at, is_listed};
use super::keys;
use super::spelling::is_wordy;

/// The opening and closing delimiters of a slot in common template languages.
const TEMPLATE_DELIMITERS: [(&str, &str); 8] = [
    ("${{", "}}"),
    ("{{", "}}"),
    ("{%", "%}"),
    ("<%=", "%>"),
    ("<?=", "?>"),
    ("#{", "}"),
    ("%{", "}"),
    ("%env(", ")%"),
];

/// These begin the address of a secret in a secret store, or an encrypted secret.
const STORE_PREFIXES: &str = "op:// vault: vault:// ref+ secretref: secret:// sm:// ssm: env: env:// \
    arn:aws: projects/ ENC[ ENC( @Microsoft.KeyVault( $ANSIBLE_VAULT $__file{ $__env{ os.environ/";

/// The YAML tags that fetch a value from elsewhere.
const YAML_TAGS: &str = "!env !env_var !secret !vault !include !ref !sub !getatt !importvalue";

/// Whether `value` only says where a secret comes from, or that one was left out.
pub fn is_reference(value: &[u8]) -> bool {
    if !value.is_empty() && value.iter().all(u8::is_ascii_alphanumeric) {
        return is_filler(value);
    }
    let is_in_store = || {
        STORE_PREFIXES
            .split(' ')
            .any(|prefix| value.starts_with(prefix.as_bytes()))
    };
    if is_template_slot(value) || is_in_store() || is_redacted(value) {
        return true;
    }
    match value {
        [] | [b'?' | b'_'] | [b'?', b'1'..=b'9'] => true,
        // The slots of a format string.
        b"{}" | [b'{', b'0'..=b'9' | b'?', b'}'] | b"{:?}" | b"{}:{}" => true,
        [b'%', b's' | b'v' | b'q' | b'd' | b'r' | b'w' | b'@'] | b"%+v" | b"%s:%s" => true,
        // Go's error for a bad format argument: `%!s(MISSING)`.
        [b'%', b'!', b'a'..=b'z', b'(', ..] => true,
        [b'$', b'$', rest @ ..] | [b'$', rest @ ..] => is_dollar_expansion(rest),
        [b'%', b'(', name @ .., b')', b's'] | [b'%', name @ .., b'%'] => is_variable_name(name),
        [b'\\', b'(', name @ .., b')'] | [b'_', b'_', name @ .., b'_', b'_'] => is_wordy(name),
        [b'{', inner @ .., b'}'] => has_only_words(inner) && !ascii::has_any_byte(inner, b":\n"),
        [b'<', inner @ .., b'>'] | [b'[', inner @ .., b']'] | [b'(', inner @ .., b')'] => {
            is_wordy(inner) && !ascii::has_any_byte(inner, b"\"'")
        }
        [b'`', program @ ..] => program.iter().all(u8::is_ascii_lowercase),
        [b'!', ..] => is_listed(ascii::slice_to(value, ascii::word_end(value, 0)), YAML_TAGS),
        _ => is_sample_placeholder(value) || is_path(value),
    }
}

fn is_template_slot(value: &[u8]) -> bool {
    TEMPLATE_DELIMITERS.iter().any(|(opening, closing)| {
        let Some(rest) = value.strip_prefix(opening.as_bytes()) else {
            return false;
        };
        // An unquoted value ends at the first space, so the closing delimiter may be missing.
        let is_cut_off = rest.is_empty() || (opening.len() > 2 && is_wordy(rest));
        is_cut_off || (ascii::contains(rest, closing) && has_only_words(rest))
    })
}

/// Whether text has at least one word, and nothing that looks generated. Punctuation is ignored.
fn has_only_words(text: &[u8]) -> bool {
    text.iter().any(u8::is_ascii_alphabetic) && is_wordy(text)
}

/// `$DB_PW` and `$password` are variables, but `$UPER5ECRET` is a password.
fn is_variable_name(name: &[u8]) -> bool {
    if !name.iter().copied().all(ascii::is_name_byte) {
        return false;
    }
    let has_underscore = name.contains(&b'_');
    let is_constant = has_underscore && !ascii::has_lowercase(name);
    is_constant || ((has_underscore || keys::threshold(name).is_some()) && is_wordy(name))
}

/// Whether a value is a query parameter such as `:password` or `@p1`, or a YAML alias such as
/// `*db_password`.
///
/// [`is_reference`] does not accept these, because as a variable's value they are passwords.
pub fn is_parameter(value: &[u8]) -> bool {
    match value {
        [b':', b'0'..=b'9'] | [b':' | b'@', b'p' | b'P', b'0'..=b'9'] => true,
        [b':' | b'@' | b'*', name @ ..] => {
            is_variable_name(name.strip_suffix(b"@").unwrap_or(name))
        }
        _ => false,
    }
}

/// Whether the text after a `$` is a positional parameter, a variable or a command substitution.
fn is_dollar_expansion(text: &[u8]) -> bool {
    match text {
        [b'0'..=b'9' | b'@'] | [b'1'..=b'9', b'0'..=b'9'] | [b'1'..=b'9', b':', b':', ..] => true,
        [b'{', inner @ ..] => !has_literal_text(inner),
        [b'(', command @ ..] => {
            let program = ascii::slice_to(command, ascii::word_end(command, 0));
            program.starts_with(b"<") || (program.len() > 1 && is_wordy(program))
        }
        _ => {
            // PowerShell writes `$env:NAME`. There may be several variables, as in `$DB_USER:$DB_PW`.
            let text = text.strip_prefix(b"env:").unwrap_or(text);
            let mut names = text
                .split(|byte| b":$".contains(byte))
                .filter(|name| !name.is_empty())
                .peekable();
            names.peek().is_some() && names.all(is_variable_name)
        }
    }
}

/// Whether the text after `${` is more than a reference, as it is in `${PASSWORD:-hunter22}`.
fn has_literal_text(inner: &[u8]) -> bool {
    let name = ascii::leading(inner, |byte| ascii::is_name_byte(byte) && byte != b'-');
    if ascii::has_lowercase(name) && !is_wordy(name) {
        return true;
    }
    // In `${env:NAME}` the colon follows a source, and is no default.
    if is_listed(name, "env file ssm vault secret sys localenv") {
        return false;
    }
    let default = match ascii::slice_from(inner, name.len()) {
        [b'-', ..] if byte_at(name, 0).is_ascii_lowercase() => return false,
        [b':', b'?' | b'+', ..] => return false,
        [b':', b'-' | b'=', rest @ ..] | [b':' | b'-' | b'=', rest @ ..] => rest,
        _ => return false,
    };
    !matches!(default, [] | [b'}', ..] | [b'$', ..] | [b'#', b'{', ..])
}

/// Whether a program has already masked the value: `********`, `xxxx`, `sk-…a1b2`.
fn is_redacted(value: &[u8]) -> bool {
    let has_gap = ["****", "…", "•••"]
        .iter()
        .any(|gap| ascii::contains(value, gap));
    let is_abbreviated =
        value.len() <= 16 && (value.ends_with(b"...") || ascii::contains(value, "-..."));
    is_filler(value) || has_gap || is_abbreviated
}

fn is_filler(value: &[u8]) -> bool {
    value.len() >= 3 && value.iter().all(|byte| b"*xX.#-_".contains(byte))
}

/// Whether a value is what a sample file has in a secret's place: `YOUR_API_KEY`, `paste-token-here`.
fn is_sample_placeholder(value: &[u8]) -> bool {
    let is_instruction = ascii::starts_with_any(value, &["YOUR_", "REPLACE_"])
        || ascii::ends_with_ignore_case(value, "_here")
        || ascii::ends_with_ignore_case(value, "-here");
    is_instruction && is_wordy(value)
}

fn is_path(value: &[u8]) -> bool {
    const ROOTS: &[&str] = &["/", "./", "../", "~/", "file:", "classpath:"];
    const EXTENSIONS: &[&str] = &[
        ".pem", ".crt", ".json", ".p12", ".pub", ".txt", ".yml", ".yaml",
    ];

    // Base64 may begin with a slash too, but it is full of capitals.
    let capitals = value
        .iter()
        .filter(|byte| byte.is_ascii_uppercase())
        .count();
    let is_path_byte = |&byte: &u8| ascii::is_name_byte(byte) || b"/~:".contains(&byte);
    if capitals * 8 > value.len() || !value.iter().all(is_path_byte) {
        return false;
    }
    let is_nested = ascii::slice_from(value, 1).contains(&b'/');
    // Without a directory, `my.secret.key` may be a passphrase.
    let is_key_file = value.contains(&b'/') && ascii::ends_with_any(value, &[".key", ".jks"]);
    (is_nested && ascii::starts_with_any(value, ROOTS))
        || ascii::ends_with_any(value, EXTENSIONS)
        || is_key_file
}
