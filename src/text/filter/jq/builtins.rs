//! The functions that a program can call. None of them reads a file or the environment.

use std::io::Write;

use jaq_core::load::{self, parse::Def};
use jaq_core::native::{self, Fun, bome, unary, v};
use jaq_core::{Error, RunPtr, ValR};
use jaq_json::Val;
use jaq_std::ValT as _;

use super::value::Json;
use super::worker::Kind;

/// jaq's functions that consult the host: its variables and its time zone.
const WITHHELD: &[&str] = &["env", "localtime", "strflocaltime"];

/// Later definitions hide earlier ones.
pub fn definitions() -> impl Iterator<Item = Def<&'static str>> {
    let ours = load::parse(include_str!("prelude.jq"), |parser| parser.defs()).unwrap_or_default();
    jaq_core::defs().chain(jaq_std::defs()).chain(ours)
}

pub fn natives() -> impl Iterator<Item = Fun<Kind>> {
    let ours: [native::Filter<RunPtr<Kind>>; _] = [
        ("length", v(0), |cv| bome(length(cv.1))),
        ("type_name", v(0), |cv| {
            bome(Ok(cv.1.type_name().to_owned().into()))
        }),
        ("tojson", v(0), |cv| bome(Ok(cv.1.to_string().into()))),
        ("fromjson", v(0), |cv| bome(from_json(&cv.1))),
        ("has", v(1), |cv| unary(cv, has)),
        ("contains", v(1), |cv| unary(cv, contains)),
        ("join_strings", v(1), |cv| unary(cv, join_strings)),
        ("nan_value", v(0), |_| bome(Ok(f64::NAN.into()))),
        ("write_stderr", v(0), |cv| {
            let written = std::io::stderr().write_all(cv.1.as_bytes().unwrap_or_default());
            bome(written.map(|()| cv.1).map_err(Error::str))
        }),
    ];
    let standard = jaq_std::funs().filter(|(name, ..)| !WITHHELD.contains(name));
    let inputs = jaq_std::input::funs::<Kind>().into_vec();
    jaq_core::funs()
        .chain(standard)
        .chain(ours.into_iter().chain(inputs).map(native::run::<Kind>))
}

fn length(value: Json) -> ValR<Json> {
    Ok(match &value.0 {
        Val::Null => 0_usize.into(),
        Val::Bool(_) => return Err(Error::str(format_args!("boolean ({value}) has no length"))),
        Val::Num(_) if value < 0_usize.into() => return -value,
        Val::Num(_) => value,
        Val::TStr(_) | Val::BStr(_) => value.text().unwrap_or_default().chars().count().into(),
        Val::Arr(items) => items.len().into(),
        Val::Obj(object) => object.len().into(),
    })
}

fn from_json(value: &Json) -> ValR<Json> {
    let text = value
        .text()
        .ok_or_else(|| Error::typ(value.clone(), "string"))?;
    Json::parse(&text)
        .map_err(|reason| Error::str(format_args!("{reason} (while parsing '{text}')")))
}

/// Joining with `+` would copy the result once for every item.
fn join_strings(items: Json, separator: Json) -> ValR<Json> {
    let items: Vec<Json> = items
        .into_seq()
        .map_err(|value| Error::typ(value, "array"))?;
    let texts: Option<Vec<_>> = items.iter().map(Json::text).collect();
    match (texts, separator.text()) {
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
        let (whole, part) = (whole.type_name(), part.type_name());
        return Err(Error::str(format_args!(
            "{whole} and {part} cannot have their containment checked"
        )));
    }
    Ok(holds(&whole.0, &part.0).into())
}

fn holds(whole: &Val, part: &Val) -> bool {
    match (whole, part) {
        (Val::TStr(whole), Val::TStr(part)) => memchr::memmem::find(whole, part).is_some(),
        (Val::Arr(whole), Val::Arr(part)) => part
            .iter()
            .all(|wanted| whole.iter().any(|item| holds(item, wanted))),
        (Val::Obj(whole), Val::Obj(part)) => part
            .iter()
            .all(|(key, wanted)| whole.get(key).is_some_and(|value| holds(value, wanted))),
        _ => whole == part,
    }
}
