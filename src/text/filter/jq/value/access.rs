//! How a jq program builds, indexes, slices and updates values: jaq's core trait for [`Json`].
//!
//! The `map_` methods implement updates such as `.a |= f`. Their `update` function gets the old
//! value and yields a stream, whose first item is the new value. An empty stream deletes the old
//! one. `opt` says whether the path ends in `?`, which turns a type error into no change.

use jaq_core::path::Opt;
use jaq_core::val::Range;
use jaq_core::{Error, Exn, ValR, ValT, ValX};
use jaq_json::{Map, Rc, Val};
use jaq_std::ValT as _;

use super::{Json, wrap_result};

impl ValT for Json {
    fn from_num(text: &str) -> ValR<Self> {
        wrap_result(Val::from_num(text))
    }

    fn from_map<I: IntoIterator<Item = (Self, Self)>>(members: I) -> ValR<Self> {
        let mut object = Map::default();
        for (key, value) in members {
            if !matches!(key.0, Val::TStr(_)) {
                return Err(Error::str(format_args!(
                    "Cannot use {} ({key}) as object key",
                    key.type_name()
                )));
            }
            object.insert(key.0, value.0);
        }
        Ok(Self(Val::obj(object)))
    }

    fn key_values(self) -> Box<dyn Iterator<Item = ValR<(Self, Self), Self>>> {
        if !self.is_iterable() {
            return Box::new(std::iter::once(Err(self.cannot_iterate())));
        }
        let members = self.0.key_values().flatten();
        Box::new(members.map(|(key, value)| Ok((Self(key), Self(value)))))
    }

    fn values(self) -> Box<dyn Iterator<Item = ValR<Self>>> {
        if !self.is_iterable() {
            return Box::new(std::iter::once(Err(self.cannot_iterate())));
        }
        let values = self.0.values().flatten();
        Box::new(values.map(|value| Ok(Self(value))))
    }

    fn index(self, index: &Self) -> ValR<Self> {
        // An array as the index searches for its items, and an object gives the bounds of a slice.
        match (&self.0, &index.0) {
            (Val::Null, _)
            | (Val::Obj(_), Val::TStr(_))
            | (Val::Arr(_), Val::Num(_) | Val::Arr(_) | Val::Obj(_))
            | (Val::TStr(_), Val::Obj(_)) => wrap_result(self.0.index(&index.rounded(f64::floor))),
            _ => Err(self.cannot_index(index)),
        }
    }

    fn range(self, range: Range<&Self>) -> ValR<Self> {
        if self.0 == Val::Null {
            return Ok(self);
        }
        let start = range.start.map(|start| start.rounded(f64::floor));
        let end = range.end.map(|end| end.rounded(f64::ceil));
        wrap_result(self.0.range(start.as_ref()..end.as_ref()))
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
                let mut updated = Map::default();
                for (key, old) in Rc::unwrap_or_clone(object) {
                    if let Some(new) = apply_update(&update, old)? {
                        updated.insert(key, new);
                    }
                }
                Ok(Self(Val::obj(updated)))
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
        match (&mut self.0, &index.0) {
            (Val::Null, Val::TStr(_)) => {
                if let Some(new) = apply_update(&update, Val::Null)? {
                    let mut object = Map::default();
                    object.insert(index.0.clone(), new);
                    self.0 = Val::obj(object);
                }
            }
            (Val::Null, Val::Num(_)) => {
                let empty_array: Self = std::iter::empty().collect();
                return empty_array.map_index(index, opt, update);
            }
            (Val::Obj(object), key @ Val::TStr(_)) => {
                update_member(Rc::make_mut(object), key, &update)?
            }
            (Val::Arr(items), Val::Num(_)) => update_item(Rc::make_mut(items), index, &update)?,
            (Val::Arr(_), Val::Obj(bounds)) => {
                let bound = |name: &str| bounds.get(&Val::from(name.to_owned())).cloned().map(Self);
                let start = bound("start");
                let end = bound("end");
                return self.map_range(start.as_ref()..end.as_ref(), opt, update);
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
        // A bound may be negative or out of range, so the positions are taken from actual slices.
        let old_slice = self.clone().range(range.clone())?;
        let from_start = self.clone().range(range.start..None)?;
        let start = items.len() - from_start.array_length();
        let end = start + old_slice.array_length();

        let new_items: Vec<Self> = match update(old_slice).next().transpose()? {
            Some(new) => new.into_seq().map_err(|value| Error::typ(value, "array"))?,
            None => Vec::new(),
        };
        let before = items.iter().take(start).cloned().map(Self);
        let after = items.iter().skip(end).cloned().map(Self);
        Ok(before.chain(new_items).chain(after).collect())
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

impl Json {
    fn is_iterable(&self) -> bool {
        matches!(self.0, Val::Arr(_) | Val::Obj(_))
    }

    /// Returns 0 for anything but an array.
    fn array_length(&self) -> usize {
        match &self.0 {
            Val::Arr(items) => items.len(),
            _ => 0,
        }
    }

    fn cannot_index(&self, index: &Self) -> Error<Self> {
        let index = if index.as_text().is_some() {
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
}

/// Returns the value that replaces `old`, or `None` if it is to be deleted.
fn apply_update<'a, I: Iterator<Item = ValX<'a, Json>>>(
    update: &impl Fn(Json) -> I,
    old: Val,
) -> Result<Option<Val>, Exn<'a, Json>> {
    let new = update(Json(old)).next().transpose()?;
    Ok(new.map(|Json(value)| value))
}

/// Updates a member of an object. A missing one counts as `null`.
fn update_member<'a, I: Iterator<Item = ValX<'a, Json>>>(
    object: &mut Map,
    key: &Val,
    update: &impl Fn(Json) -> I,
) -> Result<(), Exn<'a, Json>> {
    let old = object.get_mut(key).map(std::mem::take).unwrap_or_default();
    match apply_update(update, old)? {
        Some(new) => object.insert(key.clone(), new),
        None => object.shift_remove(key),
    };
    Ok(())
}

/// Updates an item of an array. Setting one past the end fills the gap with `null`.
fn update_item<'a, I: Iterator<Item = ValX<'a, Json>>>(
    items: &mut Vec<Val>,
    index: &Json,
    update: &impl Fn(Json) -> I,
) -> Result<(), Exn<'a, Json>> {
    let Some(position) = resolve_index(index, items.len()) else {
        return Err(Error::str("Out of bounds array index").into());
    };
    let Some(slot) = items.get_mut(position) else {
        if let Some(new) = apply_update(update, Val::Null)? {
            items.resize(position, Val::Null);
            items.push(new);
        }
        return Ok(());
    };
    match apply_update(update, std::mem::take(slot))? {
        Some(new) => *slot = new,
        None => {
            items.remove(position);
        }
    }
    Ok(())
}

/// Returns the position that an index names in an array of this length. A negative index counts
/// from the end. Returns `None` if it lies before the start, or does not fit an integer.
fn resolve_index(index: &Json, length: usize) -> Option<usize> {
    let index = index.rounded(f64::floor).as_isize()?;
    if index < 0 {
        length.checked_add_signed(index)
    } else {
        usize::try_from(index).ok()
    }
}
