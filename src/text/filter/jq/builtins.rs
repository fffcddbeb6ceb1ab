//! The functions that a jq program can call. None of them reads a file or the environment.
//!
//! Most come from jaq. The rest are written in jq in `prelude.jq`, or in Rust here.

use std::io::Write;

use jaq_core::load::{self, parse::Def};
use jaq_core::native::{self, Fun, bome as single_output, unary, v as value_parameters};
use jaq_core::{Error, RunPtr, ValR};
use jaq_json::Val;
use jaq_std::ValT as _;

use super::interpreter::JaqTypes;
use super::value::Json;

/// jaq's functions that are left out because they read the host's variables or its time zone.
const EXCLUDED_FUNCTIONS: &[&str] = &["env", "localtime", "strflocaltime"];

/// Returns the functions that are written in jq. A later definition hides an earlier one.
pub fn definitions() -> impl Iterator<Item = Def<&'static str>> {
    let prelude =
        load::parse(include_str!("prelude.jq"), |parser| parser.defs()).unwrap_or_default();
    jaq_core::defs().chain(jaq_std::defs()).chain(prelude)
}

/// Returns the functions that are written in Rust.
pub fn native_functions() -> impl Iterator<Item = Fun<JaqTypes>> {
    // Each has a name, parameters and a body. A body takes jaq's context and the input value.
    let custom: [native::Filter<RunPtr<JaqTypes>>; _] = [
        ("length", value_parameters(0), |(_, input)| {
            single_output(length(input))
        }),
        ("type_name", value_parameters(0), |(_, input)| {
            single_output(Ok(input.type_name().to_owned().into()))
        }),
        ("tojson", value_parameters(0), |(_, input)| {
            single_output(Ok(input.to_string().into()))
        }),
        ("fromjson", value_parameters(0), |(_, input)| {
            single_output(from_json(&input))
        }),
        ("has", value_parameters(1), |call| unary(call, has)),
        ("contains", value_parameters(1), |call| {
            unary(call, contains)
        }),
        ("join_strings", value_parameters(1), |call| {
            unary(call, join_strings)
        }),
        ("nan_value", value_parameters(0), |_| {
            single_output(Ok(f64::NAN.into()))
        }),
        ("write_stderr", value_parameters(0), |(_, input)| {
            single_output(write_stderr(input))
        }),
    ];
    let standard = jaq_std::funs().filter(|(name, ..)| !EXCLUDED_FUNCTIONS.contains(name));
    let input_functions = jaq_std::input::funs::<JaqTypes>().into_vec();
    let additional = custom
        .into_iter()
        .chain(input_functions)
        .map(native::run::<JaqTypes>);
    jaq_core::funs().chain(standard).chain(additional)
}

/// Writes a string to stderr, and passes it on.
fn write_stderr(value: Json) -> ValR<Json> {
    let bytes = value.as_bytes().unwrap_or_default();
    std::io::stderr().write_all(bytes).map_err(Error::str)?;
    Ok(value)
}

/// As in jq, the length of a number is its absolute value.
fn length(value: Json) -> ValR<Json> {
    Ok(match &value.0 {
        Val::Null => 0_usize.into(),
        Val::Bool(_) => return Err(Error::str(format_args!("boolean ({value}) has no length"))),
        Val::Num(_) if value < 0_usize.into() => return -value,
        Val::Num(_) => value,
        Val::TStr(_) | Val::BStr(_) => value.as_text().unwrap_or_default().chars().count().into(),
        Val::Arr(items) => items.len().into(),
        Val::Obj(object) => object.len().into(),
    })
}

fn from_json(value: &Json) -> ValR<Json> {
    let text = value
        .as_text()
        .ok_or_else(|| Error::typ(value.clone(), "string"))?;
    Json::parse(&text)
        .map_err(|reason| Error::str(format_args!("{reason} (while parsing '{text}')")))
}

/// Joins an array of strings. Doing that with `+` in jq would copy the result once for every item.
fn join_strings(items: Json, separator: Json) -> ValR<Json> {
    let items: Vec<Json> = items
        .into_seq()
        .map_err(|value| Error::typ(value, "array"))?;
    let texts: Option<Vec<_>> = items.iter().map(Json::as_text).collect();
    match (texts, separator.as_text()) {
        (Some(texts), Some(separator)) => Ok(texts.join(&separator).into()),
        _ => Err(Error::str("only strings can be joined")),
    }
}

fn has(value: Json, key: Json) -> ValR<Json> {
    match (&value.0, key.as_f64()) {
        (Val::Null, _) => Ok(false.into()),
        (Val::Obj(object), _) if key.is_utf8_str() => Ok(object.contains_key(&key.0).into()),
        (Val::Arr(items), Some(index)) => Ok((0.0..items.len() as f64).contains(&index).into()),
        _ => Err(Error::str(format_args!(
            "Cannot check whether {} has a {} key",
            value.type_name(),
            key.type_name()
        ))),
    }
}

fn contains(whole: Json, part: Json) -> ValR<Json> {
    if whole.type_name() != part.type_name() {
        return Err(Error::str(format_args!(
            "{} and {} cannot have their containment checked",
            whole.type_name(),
            part.type_name()
        )));
    }
    Ok(contains_value(&whole.0, &part.0).into())
}

/// A string contains its substrings. An array or object contains another if each member of that
/// one is contained in one of its own, under the same key for an object.
fn contains_value(whole: &Val, part: &Val) -> bool {
    match (whole, part) {
        (Val::TStr(whole), Val::TStr(part)) => memchr::memmem::find(whole, part).is_some(),
        (Val::Arr(whole), Val::Arr(part)) => part
            .iter()
            .all(|member| whole.iter().any(|item| contains_value(item, member))),
        (Val::Obj(whole), Val::Obj(part)) => part.iter().all(|(key, member)| {
            whole
                .get(key)
                .is_some_and(|value| contains_value(value, member))
        }),
        _ => whole == part,
    }
}
