//! The values that a jq program works on: jaq's, wrapped to behave like jq's where the two differ.
//!
//! In jq, `null` can be sliced and assigned into, deleting a key keeps the others in order,
//! `4 / 2` is an integer, and indexing with the wrong type or dividing by zero is an error.

mod access;
mod arithmetic;

use std::borrow::Cow;
use std::fmt;

use jaq_core::val::Range;
use jaq_core::{Error, ValR};
use jaq_json::{Num, Rc, Val};
use jaq_std::ValT as _;

use super::print::JsonFormat;

/// A JSON value. The default is `null`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Json(pub Val);

/// One value out of a text that may have several.
pub struct ParsedValue {
    pub value: Json,
    /// The offset in the text just past the value.
    pub end_offset: usize,
}

impl Json {
    /// Parses the values in `text` one by one, up to and including the first error.
    pub fn parse_many(text: &str) -> impl Iterator<Item = Result<ParsedValue, String>> {
        // jaq reads a superset of JSON, in which `2024-01-02` is three numbers. So serde validates
        // each value and finds its end, and only then does jaq parse it.
        let mut validator =
            serde_json::Deserializer::from_str(text).into_iter::<serde_json::Value>();
        let mut has_failed = false;
        std::iter::from_fn(move || {
            if has_failed {
                return None;
            }
            let start_offset = validator.byte_offset();
            if let Err(error) = validator.next()? {
                has_failed = true;
                return Some(Err(error.to_string()));
            }
            let end_offset = validator.byte_offset();
            let source = text
                .as_bytes()
                .get(start_offset..end_offset)
                .unwrap_or_default();
            Some(match jaq_json::read::parse_single(source) {
                Ok(value) => Ok(ParsedValue {
                    value: Self(value),
                    end_offset,
                }),
                Err(error) => Err(error.to_string()),
            })
        })
    }

    /// Parses a text that must be exactly one value.
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut values = Self::parse_many(text);
        let first = values.next().transpose()?;
        let has_more = values.next().is_some();
        match first {
            Some(parsed) if !has_more => Ok(parsed.value),
            _ => Err("expected exactly one JSON value".to_owned()),
        }
    }

    /// Returns the content of a string, or `None` for any other type.
    pub fn as_text(&self) -> Option<Cow<'_, str>> {
        self.0.as_bytes().map(String::from_utf8_lossy)
    }

    pub fn type_name(&self) -> &'static str {
        match self.0 {
            Val::Null => "null",
            Val::Bool(_) => "boolean",
            Val::Num(_) => "number",
            Val::TStr(_) | Val::BStr(_) => "string",
            Val::Arr(_) => "array",
            Val::Obj(_) => "object",
        }
    }

    /// Makes a number an integer with `round`, as jq does with an index and the operands of `%`.
    /// Any other value is returned unchanged.
    fn rounded(&self, round: fn(f64) -> f64) -> Val {
        match self.0.as_f64() {
            Some(number) if !self.0.is_int() => Self::from(round(number)).0,
            _ => self.0.clone(),
        }
    }
}

/// Converts the result of one of jaq's own operations. A whole float becomes an integer.
fn wrap_result(result: ValR<Val>) -> ValR<Json> {
    match result {
        Ok(Val::Num(Num::Float(number))) => Ok(number.into()),
        Ok(value) => Ok(Json(value)),
        Err(error) => Err(Error::new(Json(error.into_val()))),
    }
}

impl jaq_std::ValT for Json {
    fn into_seq<S: FromIterator<Self>>(self) -> Result<S, Self> {
        match self.0 {
            Val::Arr(items) => Ok(Rc::unwrap_or_clone(items).into_iter().map(Self).collect()),
            _ => Err(self),
        }
    }

    fn is_int(&self) -> bool {
        self.0.is_int()
    }

    fn as_isize(&self) -> Option<isize> {
        self.0.as_isize()
    }

    fn as_f64(&self) -> Option<f64> {
        self.0.as_f64()
    }

    fn is_utf8_str(&self) -> bool {
        self.0.is_utf8_str()
    }

    fn as_bytes(&self) -> Option<&[u8]> {
        self.0.as_bytes()
    }

    fn as_sub_str(&self, part: &[u8]) -> Self {
        Self(self.0.as_sub_str(part))
    }

    fn from_utf8_bytes(bytes: impl AsRef<[u8]> + Send + 'static) -> Self {
        Self(Val::from_utf8_bytes(bytes))
    }
}

impl fmt::Display for Json {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&JsonFormat::COMPACT.render(&self.0))
    }
}

/// Implements `From` for the types that jaq converts as jq does.
macro_rules! impl_from_via_val {
    ($($source:ty),*) => {$(
        impl From<$source> for Json {
            fn from(value: $source) -> Self {
                Self(value.into())
            }
        }
    )*};
}
impl_from_via_val!(bool, isize, usize, String);

impl From<f64> for Json {
    fn from(number: f64) -> Self {
        let is_exact_integer = number.fract() == 0.0 && number.abs() < f64::from(i32::MAX);
        if is_exact_integer {
            Self((number as isize).into())
        } else {
            Self(number.into())
        }
    }
}

impl From<Range<Self>> for Json {
    fn from(range: Range<Self>) -> Self {
        let start = range.start.map(|Self(start)| start);
        let end = range.end.map(|Self(end)| end);
        Self(Val::from(start..end))
    }
}

impl FromIterator<Self> for Json {
    fn from_iter<I: IntoIterator<Item = Self>>(items: I) -> Self {
        Self(items.into_iter().map(|Self(item)| item).collect())
    }
}
