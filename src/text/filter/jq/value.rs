//! jaq's value, with jq's behaviour where the two differ.
//!
//! In jq, `null` can be sliced and assigned into, deleting a key keeps the others in order,
//! `4 / 2` is an integer, and indexing with the wrong type or dividing by zero is an error.

use std::borrow::Cow;
use std::fmt;
use std::ops::{Add, Div, Mul, Neg, Rem, Sub};

use jaq_core::path::Opt;
use jaq_core::val::Range;
use jaq_core::{Error, Exn, ValR, ValT, ValX};
use jaq_json::{Map, Num, Rc, Val};
use jaq_std::ValT as _;

use super::print::Layout;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Json(pub Val);

impl Json {
    /// Each value in `text` and the offset of its end, up to the first error.
    pub fn parse_many(text: &str) -> impl Iterator<Item = Result<(Self, usize), String>> {
        // jaq reads a superset of JSON, in which `2024-01-02` is three numbers, so serde judges.
        let mut strict = serde_json::Deserializer::from_str(text).into_iter::<serde_json::Value>();
        let mut failed = false;
        std::iter::from_fn(move || {
            let start = strict.byte_offset();
            let checked = if failed { None } else { strict.next() }?.map(drop);
            failed = checked.is_err();
            let end = strict.byte_offset();
            Some(checked.map_err(|error| error.to_string()).and_then(|()| {
                let value = jaq_json::read::parse_single(
                    text.as_bytes().get(start..end).unwrap_or_default(),
                );
                Ok((Self(value.map_err(|error| error.to_string())?), end))
            }))
        })
    }

    pub fn parse(text: &str) -> Result<Self, String> {
        let mut values = Self::parse_many(text);
        match (values.next().transpose()?, values.next()) {
            (Some((value, _)), None) => Ok(value),
            _ => Err("expected exactly one JSON value".to_owned()),
        }
    }

    pub fn text(&self) -> Option<Cow<'_, str>> {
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

    fn cannot_index(&self, index: &Self) -> Error<Self> {
        let index = if index.text().is_some() {
            index.to_string()
        } else {
            index.type_name().to_owned()
        };
        Error::str(format_args!(
            "Cannot index {} with {index}",
            self.type_name()
        ))
    }

    fn cannot_iterate(&self) -> Error<Self> {
        Error::str(format_args!(
            "Cannot iterate over {} ({self})",
            self.type_name()
        ))
    }

    /// A number made whole by `round`, as indices and the operands of `%` are.
    fn whole(&self, round: fn(f64) -> f64) -> Val {
        match self.0.as_f64() {
            Some(number) if !self.0.is_int() => Self::from(round(number)).0,
            _ => self.0.clone(),
        }
    }

    fn divided(self, divisor: Self, divide: fn(Val, Val) -> ValR<Val>) -> ValR<Self> {
        if divisor.0.as_f64() == Some(0.0) {
            return Err(Error::str(format_args!(
                "{self} and {divisor} cannot be divided because the divisor is zero"
            )));
        }
        wrap(divide(self.0, divisor.0))
    }
}

fn wrap(result: ValR<Val>) -> ValR<Json> {
    match result {
        Ok(Val::Num(Num::Float(number))) => Ok(number.into()),
        Ok(value) => Ok(Json(value)),
        Err(error) => Err(Error::new(Json(error.into_val()))),
    }
}

impl ValT for Json {
    fn from_num(text: &str) -> ValR<Self> {
        wrap(Val::from_num(text))
    }

    fn from_map<I: IntoIterator<Item = (Self, Self)>>(members: I) -> ValR<Self> {
        let member = |(key, value): (Self, Self)| match key.0 {
            Val::TStr(_) => Ok((key.0, value.0)),
            _ => Err(Error::str(format_args!(
                "Cannot use {} ({key}) as object key",
                key.type_name()
            ))),
        };
        Ok(Self(Val::obj(
            members.into_iter().map(member).collect::<Result<_, _>>()?,
        )))
    }

    fn key_values(self) -> Box<dyn Iterator<Item = ValR<(Self, Self), Self>>> {
        match self.0 {
            Val::Arr(_) | Val::Obj(_) => Box::new(
                self.0
                    .key_values()
                    .flatten()
                    .map(|(key, value)| Ok((Self(key), Self(value)))),
            ),
            _ => Box::new(std::iter::once(Err(self.cannot_iterate()))),
        }
    }

    fn values(self) -> Box<dyn Iterator<Item = ValR<Self>>> {
        match self.0 {
            Val::Arr(_) | Val::Obj(_) => {
                Box::new(self.0.values().flatten().map(|value| Ok(Self(value))))
            }
            _ => Box::new(std::iter::once(Err(self.cannot_iterate()))),
        }
    }

    fn index(self, index: &Self) -> ValR<Self> {
        match (&self.0, &index.0) {
            (Val::Null, _)
            | (Val::Obj(_), Val::TStr(_))
            | (Val::Arr(_), Val::Num(_) | Val::Arr(_) | Val::Obj(_))
            | (Val::TStr(_), Val::Obj(_)) => wrap(self.0.index(&index.whole(f64::floor))),
            _ => Err(self.cannot_index(index)),
        }
    }

    fn range(self, range: Range<&Self>) -> ValR<Self> {
        if self.0 == Val::Null {
            return Ok(self);
        }
        let start = range.start.map(|start| start.whole(f64::floor));
        let end = range.end.map(|end| end.whole(f64::ceil));
        wrap(self.0.range(start.as_ref()..end.as_ref()))
    }

    fn map_values<'a, I: Iterator<Item = ValX<'a, Self>>>(
        self,
        opt: Opt,
        update: impl Fn(Self) -> I,
    ) -> ValX<'a, Self> {
        match self.0 {
            Val::Arr(items) => Rc::unwrap_or_clone(items)
                .into_iter()
                .filter_map(|item| update(Self(item)).next())
                .collect(),
            Val::Obj(object) => {
                let members = Rc::unwrap_or_clone(object)
                    .into_iter()
                    .filter_map(|(key, value)| {
                        Some(update(Self(value)).next()?.map(|value| (key, value.0)))
                    });
                Ok(Self(Val::obj(members.collect::<Result<_, _>>()?)))
            }
            _ => opt.fail(self, |value| value.cannot_iterate().into()),
        }
    }

    fn map_index<'a, I: Iterator<Item = ValX<'a, Self>>>(
        mut self,
        index: &Self,
        opt: Opt,
        update: impl Fn(Self) -> I,
    ) -> ValX<'a, Self> {
        let updated = |old: Val| update(Self(old)).next().transpose();
        match (&mut self.0, &index.0) {
            (Val::Null, Val::TStr(_)) => {
                if let Some(new) = updated(Val::Null)? {
                    self.0 = Val::obj(Map::from_iter([(index.0.clone(), new.0)]));
                }
            }
            (Val::Null, Val::Num(_)) => return Self::from_iter([]).map_index(index, opt, update),
            (Val::Obj(object), key @ Val::TStr(_)) => {
                let object = Rc::make_mut(object);
                match updated(object.get_mut(key).map(std::mem::take).unwrap_or_default())? {
                    Some(new) => object.insert(key.clone(), new.0),
                    None => object.shift_remove(key),
                };
            }
            (Val::Arr(items), Val::Num(_)) => {
                let items = Rc::make_mut(items);
                let position = index.whole(f64::floor).as_isize().and_then(|position| {
                    usize::try_from(position)
                        .ok()
                        .or_else(|| items.len().checked_add_signed(position))
                });
                let position =
                    position.ok_or_else(|| Exn::from(Error::str("Out of bounds array index")))?;
                match (
                    updated(
                        items
                            .get_mut(position)
                            .map(std::mem::take)
                            .unwrap_or_default(),
                    )?,
                    items.get_mut(position),
                ) {
                    (Some(new), Some(slot)) => *slot = new.0,
                    (Some(new), None) => {
                        items.resize(position, Val::Null);
                        items.push(new.0);
                    }
                    (None, Some(_)) => drop(items.remove(position)),
                    (None, None) => {}
                }
            }
            (Val::Arr(_), Val::Obj(bounds)) => {
                let bound = |name: &str| bounds.get(&Val::from(name.to_owned())).cloned().map(Self);
                return self.map_range(bound("start").as_ref()..bound("end").as_ref(), opt, update);
            }
            _ => return opt.fail(self, |value| value.cannot_index(index).into()),
        }
        Ok(self)
    }

    fn map_range<'a, I: Iterator<Item = ValX<'a, Self>>>(
        self,
        range: Range<&Self>,
        opt: Opt,
        update: impl Fn(Self) -> I,
    ) -> ValX<'a, Self> {
        let Val::Arr(items) = &self.0 else {
            return opt.fail(self, |value| Error::typ(value, "array").into());
        };
        let count = |value: &Self| {
            if let Val::Arr(items) = &value.0 {
                items.len()
            } else {
                0
            }
        };
        let old = self.clone().range(range.clone())?;
        let start = items.len() - count(&self.clone().range(range.start..None)?);
        let after = items.iter().skip(start + count(&old));
        let new: Vec<Self> = match update(old).next().transpose()? {
            Some(new) => new.into_seq().map_err(|value| Error::typ(value, "array"))?,
            None => Vec::new(),
        };
        let before = items.iter().take(start).cloned().map(Self);
        Ok(before.chain(new).chain(after.cloned().map(Self)).collect())
    }

    fn as_bool(&self) -> bool {
        self.0.as_bool()
    }

    fn into_string(self) -> Self {
        if self.0.is_utf8_str() {
            self
        } else {
            self.to_string().into()
        }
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
        formatter.write_str(&Layout::COMPACT.render(&self.0))
    }
}

macro_rules! from_plain {
    ($($source:ty),*) => {$(
        impl From<$source> for Json {
            fn from(value: $source) -> Self {
                Self(value.into())
            }
        }
    )*};
}
from_plain!(bool, isize, usize, String);

impl From<f64> for Json {
    fn from(number: f64) -> Self {
        let is_exact_integer = number.fract() == 0.0 && number.abs() < f64::from(i32::MAX);
        Self(if is_exact_integer {
            (number as isize).into()
        } else {
            number.into()
        })
    }
}

impl From<Range<Self>> for Json {
    fn from(range: Range<Self>) -> Self {
        Self((range.start.map(|start| start.0)..range.end.map(|end| end.0)).into())
    }
}

impl FromIterator<Self> for Json {
    fn from_iter<I: IntoIterator<Item = Self>>(items: I) -> Self {
        Self(items.into_iter().map(|item| item.0).collect())
    }
}

macro_rules! operators {
    ($($name:ident $method:ident $apply:expr;)*) => {$(
        impl $name for Json {
            type Output = ValR<Self>;

            fn $method(self, other: Self) -> ValR<Self> {
                let apply: fn(Self, Self) -> ValR<Self> = $apply;
                apply(self, other)
            }
        }
    )*};
}
operators! {
    Add add |left, right| wrap(left.0 + right.0);
    Sub sub |left, right| wrap(left.0 - right.0);
    Mul mul |left, right| wrap(left.0 * right.0);
    Div div |left, right| left.divided(right, Val::div);
    Rem rem |left, right| Json(left.whole(f64::trunc)).divided(Json(right.whole(f64::trunc)), Val::rem);
}

impl Neg for Json {
    type Output = ValR<Self>;

    fn neg(self) -> ValR<Self> {
        wrap(-self.0)
    }
}
