//! Reads settings from the config files of JavaScript tools. Those files are code, which is only
//! searched and never run.

use super::SOURCE_EXTENSIONS;
use crate::dockerize::app::DeclineReason;
use crate::dockerize::app::app_dir::AppDir;
use crate::dockerize::app::path::normalize;
use crate::dockerize::app::text::strip_comment_lines;

/// The code of `TOOL.config.js`, with any of the extensions. Empty if there is no such file.
pub fn read(app: &AppDir, tool: &str) -> String {
    SOURCE_EXTENSIONS
        .iter()
        .map(|extension| app.read_or_empty(&format!("{tool}.config{extension}")))
        .map(|code| strip_comment_lines(&code))
        .collect()
}

/// The URL path in the `base` or `baseUrl` setting, without its leading slash.
pub fn base_path(config: &str) -> Option<String> {
    let base = pattern!(r#"\bbase(?:Url)?\s*:\s*["']/([\w-][\w./-]*)["']"#).first_capture(config);
    base.map(str::to_owned)
}

/// The `output` setting of Next.js or Expo.
pub fn output_mode(config: &str) -> Option<&str> {
    pattern!(r#"\boutput["']?\s*:\s*["'](\w+)"#).first_capture(config)
}

pub struct PathSetting {
    pub path: String,
    /// Whether a call such as `resolve(__dirname, "dist")` ties it to the config's own directory.
    pub is_relative_to_config: bool,
}

/// The path that the config sets for `key`, as one string or as strings joined by a call.
///
/// Declines the app if the path is computed in any other way.
pub fn path_setting(config: &str, key: &str) -> Result<Option<PathSetting>, DeclineReason> {
    // `name: value`, where the value may have two levels of nested parentheses.
    let setting = pattern!(r#"\b(\w+)\s*:\s*((?:[^,(){}\[\]\n]|\((?:[^()]|\([^()]*\))*\))+)"#);
    let Some([_, value]) = setting.groups(config).find(|[name, _]| *name == key) else {
        return Ok(None);
    };
    let strings: Vec<&str> = pattern!(r#"["'`]([^"'`$]+)["'`]"#)
        .all_captures(value)
        .collect();
    if strings.is_empty() || value.contains('?') {
        return Err(format!(
            "the config computes {key}, so where the build writes the site is unknown"
        ));
    }
    Ok(Some(PathSetting {
        path: normalize(&strings.join("/")),
        is_relative_to_config: value.contains('('),
    }))
}
