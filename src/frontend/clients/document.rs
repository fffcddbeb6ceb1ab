//! Edits to a file of settings that leave its comments, order and layout as they are.

use std::path::Path;

use jsonc_parser::cst::{CstInputValue, CstObject, CstRootNode};
use serde_json::Value;
use toml_edit::{DocumentMut, Item, TableLike};

use super::transaction::{read, unusable};
use crate::base;

#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub enum Patch {
    Set {
        path: Vec<String>,
        value: Value,
    },
    /// Set only where the user has no value of their own.
    Default {
        path: Vec<String>,
        value: Value,
    },
    /// An entry of a list, known again by how its command ends.
    Add {
        path: Vec<String>,
        entry: Value,
        ending: String,
    },
    /// The whole text of a file that is dtool's alone.
    Whole(String),
}

type Edited<T> = Result<T, String>;

impl Patch {
    /// In the first line of a file that dtool may replace.
    pub const WHOLE_FILE_MARK: &str = "Written by dtool setup.";

    pub fn set(path: &[&str], value: impl Into<Value>) -> Self {
        Self::Set {
            path: path.iter().copied().map(String::from).collect(),
            value: value.into(),
        }
    }

    pub fn set_default(path: &[&str], value: impl Into<Value>) -> Self {
        Self::Default {
            path: path.iter().copied().map(String::from).collect(),
            value: value.into(),
        }
    }
}

impl std::fmt::Display for Patch {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Set { path, value } | Self::Default { path, value } => {
                write!(f, "{} = {value}", path.join("."))
            }
            Self::Add { path, entry, .. } => write!(f, "{} += {entry}", path.join(".")),
            Self::Whole(_) => f.write_str("a script that puts the shim on the shell's PATH"),
        }
    }
}

pub struct Document {
    body: Content,
    has_mark: bool,
    has_crlf: bool,
}

enum Content {
    Json(CstRootNode),
    Toml(DocumentMut),
    /// Lines of `NAME=value`.
    Variables(Vec<String>),
    Text(String),
}

impl Document {
    /// A file that does not exist is an empty document.
    pub fn open(file: &Path) -> base::Result<Self> {
        Self::of(file, read(file)?.as_deref())
    }

    /// `text` as the content of `file`, whose name tells the format.
    pub fn of(file: &Path, text: Option<&str>) -> base::Result<Self> {
        Self::parse(file, text.unwrap_or_default()).map_err(|cause| unusable(file, cause))
    }

    fn parse(file: &Path, text: &str) -> Edited<Self> {
        let plain = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        let body = match file.extension().and_then(|it| it.to_str()) {
            Some("json" | "jsonc") => Content::Json(
                CstRootNode::parse(&plain, &Default::default()).map_err(|it| it.to_string())?,
            ),
            Some("toml") => Content::Toml(
                plain
                    .parse()
                    .map_err(|it: toml_edit::TomlError| it.message().to_owned())?,
            ),
            None => Content::Variables(plain.lines().map(String::from).collect()),
            Some(_) => Content::Text(plain),
        };
        Ok(Self {
            body,
            has_mark: text.starts_with('\u{feff}'),
            has_crlf: text.contains("\r\n"),
        })
    }

    pub fn get(&self, path: &[impl AsRef<str>]) -> Option<Value> {
        let whole = match &self.body {
            Content::Json(root) => root.value()?.to_serde_value()?,
            Content::Toml(document) => toml::from_str(&document.to_string()).ok()?,
            Content::Variables(lines) => {
                Value::from_iter(lines.iter().filter_map(|it| variable(it)))
            }
            Content::Text(text) => Some(text.as_str()).filter(|it| !it.is_empty())?.into(),
        };
        path.iter()
            .try_fold(&whole, |value, key| value.get(key.as_ref()))
            .cloned()
    }

    pub fn has(&self, patch: &Patch) -> bool {
        match patch {
            Patch::Set { path, value } => self.get(path).as_ref() == Some(value),
            Patch::Default { path, .. } => self.get(path).is_some(),
            Patch::Add { path, entry, .. } => self
                .get(path)
                .is_some_and(|it| it.as_array().is_some_and(|it| it.contains(entry))),
            Patch::Whole(text) => matches!(&self.body, Content::Text(own) if own == text),
        }
    }

    pub fn apply(&mut self, patch: &Patch) -> Edited<()> {
        match patch {
            _ if self.has(patch) => {}
            Patch::Set { path, value } | Patch::Default { path, value } => {
                self.put(path, Some(value))?;
            }
            Patch::Add {
                path,
                entry,
                ending,
            } => self.list(path, ending, Some(entry))?,
            Patch::Whole(_) if self.is_users_own_text() => {
                return Err("dtool did not write it, and would replace it".into());
            }
            Patch::Whole(text) => self.body = Content::Text(text.clone()),
        }
        Ok(())
    }

    fn is_users_own_text(&self) -> bool {
        let Content::Text(text) = &self.body else {
            return false;
        };
        let first_line = text.lines().next();
        first_line.is_some_and(|line| !line.contains(Patch::WHOLE_FILE_MARK))
    }

    /// Gives what the patch set the value that it had `before`. What the user has set since then stays.
    pub fn revert(&mut self, patch: &Patch, before: &Self) -> Edited<()> {
        let path = match patch {
            Patch::Add { path, ending, .. } if self.get(path).is_some() => {
                self.list(path, ending, None).map(|()| path)?
            }
            _ if !self.has(patch) => return Ok(()),
            Patch::Default { path, value } if self.get(path).as_ref() != Some(value) => {
                return Ok(());
            }
            Patch::Set { path, .. } | Patch::Default { path, .. } | Patch::Add { path, .. } => {
                self.put(path, before.get(path).as_ref()).map(|()| path)?
            }
            Patch::Whole(_) => {
                self.body = Content::Text(before.to_string());
                return Ok(());
            }
        };
        for above in (1..=path.len())
            .rev()
            .filter_map(|length| path.get(..length))
        {
            if self.get(above).is_some_and(|it| is_hollow(&it)) && before.get(above).is_none() {
                self.put(above, None)?;
            }
        }
        Ok(())
    }

    /// `None` removes the key.
    fn put(&mut self, path: &[String], value: Option<&Value>) -> Edited<()> {
        let (key, above) = path.split_last().ok_or("no key")?;
        match &mut self.body {
            Content::Json(root) => {
                let object = object_at(root, above)?;
                match (object.get(key), value.map(to_json)) {
                    (Some(old), Some(new)) => old.set_value(new),
                    (Some(old), None) => old.remove(),
                    (None, new) => drop(new.map(|new| object.append(key, new))),
                }
            }
            Content::Toml(document) => {
                let table = table_at(document, above)?;
                match (table.get_mut(key), value.map(to_toml).transpose()?) {
                    (Some(Item::Value(old)), Some(mut new)) => {
                        new.decor_mut().clone_from(old.decor());
                        *old = new;
                    }
                    (_, Some(new)) => drop(table.insert(key, new.into())),
                    (_, None) => drop(table.remove(key)),
                }
            }
            Content::Variables(lines) => {
                lines.retain(|line| variable(line).is_none_or(|(name, _)| name != key));
                lines.extend(
                    value
                        .and_then(Value::as_str)
                        .map(|value| format!("{key}='{value}'")),
                );
            }
            Content::Text(_) => return Err("it holds no settings".into()),
        }
        Ok(())
    }

    /// Takes dtool's entries out of a list, and adds `entry`.
    fn list(&mut self, path: &[String], ending: &str, entry: Option<&Value>) -> Edited<()> {
        let (Content::Json(root), Some((key, above))) = (&self.body, path.split_last()) else {
            return Err("it holds no list".into());
        };
        let list = object_at(root, above)?
            .array_value_or_create(key)
            .ok_or(format!("{} is not a list", path.join(".")))?;
        let runs_hook = |it: &Value| {
            it["command"]
                .as_str()
                .is_some_and(|it| it.ends_with(ending) && it.contains("dtool"))
        };
        let is_ours = |it: Value| {
            runs_hook(&it)
                || it["hooks"]
                    .as_array()
                    .is_some_and(|all| !all.is_empty() && all.iter().all(runs_hook))
        };
        for element in list.elements() {
            if element.to_serde_value().is_some_and(is_ours) {
                element.remove();
            }
        }
        entry.map(|entry| list.append(to_json(entry)));
        Ok(())
    }
}

impl std::fmt::Display for Document {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let text = match &self.body {
            Content::Json(root) => root.to_string(),
            Content::Toml(document) => document.to_string(),
            Content::Variables(lines) => lines.iter().map(|line| format!("{line}\n")).collect(),
            Content::Text(text) => text.clone(),
        };
        let mark = base::text_if(self.has_mark, "\u{feff}");
        write!(
            f,
            "{mark}{}",
            text.replace('\n', if self.has_crlf { "\r\n" } else { "\n" })
        )
    }
}

fn is_hollow(value: &Value) -> bool {
    value.as_object().is_some_and(|it| it.is_empty()) || value.as_array().is_some_and(Vec::is_empty)
}

fn variable(line: &str) -> Option<(&str, &str)> {
    let (name, value) = line.trim().trim_start_matches("export ").split_once('=')?;
    Some((name.trim(), value.trim().trim_matches(['"', '\''])))
}

fn object_at(root: &CstRootNode, path: &[String]) -> Edited<CstObject> {
    let top = root.object_value_or_create().ok_or("it is not an object")?;
    path.iter().try_fold(top, |object, key| {
        object
            .object_value_or_create(key)
            .ok_or(format!("{key} is not an object"))
    })
}

fn table_at<'a>(document: &'a mut DocumentMut, path: &[String]) -> Edited<&'a mut dyn TableLike> {
    let mut table: &mut dyn TableLike = document.as_table_mut();
    for key in path {
        if !table.contains_key(key) {
            let mut new = toml_edit::Table::new();
            new.set_implicit(true);
            table.insert(key, new.into());
        }
        table = table
            .get_mut(key)
            .and_then(Item::as_table_like_mut)
            .ok_or(format!("{key} is not a table"))?;
    }
    Ok(table)
}

fn to_json(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(switch) => (*switch).into(),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => text.into(),
        Value::Array(items) => CstInputValue::Array(items.iter().map(to_json).collect()),
        Value::Object(fields) => CstInputValue::Object(
            fields
                .iter()
                .map(|(key, it)| (key.clone(), to_json(it)))
                .collect(),
        ),
    }
}

fn to_toml(value: &Value) -> Edited<toml_edit::Value> {
    let text = toml::Value::try_from(value)
        .map_err(|it| it.to_string())?
        .to_string();
    text.parse()
        .map_err(|it: toml_edit::TomlError| it.to_string())
}
