//! Commands that only print information: a version, a list of packages, or a configuration check.

use super::options::list_contains;

/// These programs obey `--version`. A project's own script might ignore it and run.
const RUNTIMES: &str = "python pip uv poetry pipenv pytest gunicorn uvicorn celery flask node npm npx yarn pnpm bun deno \
    ruby gem bundle php composer perl java mvn gradle dotnet cargo rustc gcc make git bash curl wget postgres psql \
    pg_dump mysql mysqld mariadb mariadbd sqlite redis-server redis-cli mongod mongosh";

/// Each entry has program names, and then the argument lists that are allowed, separated by commas.
/// A final `…` allows any further operands, but no further options.
#[rustfmt::skip]
const INFO_COMMANDS: [(&str, &str); 21] = [
    ("python", "-V, -m pip list, -m pip freeze, -m pip check, -m pip show …, -m pip --version"),
    ("pip", "-V, list, freeze, check, show …, list --format=freeze, list --format=json"),
    ("uv", "pip list, pip freeze, pip show …"),
    ("node npm yarn pnpm bun ruby gem bundle perl php redis-server redis-cli", "-v"),
    ("npm pnpm", "ls …, list …, ls --depth=0, list --depth=0, ls -g, list -g, ls -g --depth=0, list -g --depth=0"),
    ("gem", "list …"),
    ("php", "-m, -i, --ini"),
    ("java ffmpeg", "-version"),
    ("go openssl caddy traefik", "version"),
    ("postgres psql mysql mysqld mariadb mariadbd", "-V"),
    ("dpkg dpkg-query", "-l …, -L …, -s …, -S …, -W …, --list …, --get-selections"),
    ("apt", "list …, list --installed …"),
    ("apt-cache", "policy …, show …"),
    ("apk", "info …, info -v, list …, list -I, list --installed, version …"),
    ("rpm", "-qa …, -q …, -ql …, -qi …"),
    ("nginx", "-t, -T, -v, -V, -t -q, -tq"),
    ("httpd apachectl apache2ctl", "-t, -v, -V, -S, -M, configtest"),
    ("php-fpm", "-t, -tt, -v"),
    ("supervisorctl", "status …"),
    ("crontab", "-l"),
    ("ulimit", "-a, -n, -u"),
];

pub fn is_runtime(name: &str) -> bool {
    list_contains(RUNTIMES, without_version(name))
}

pub fn is_info_command(name: &str, arguments: &[String]) -> bool {
    if is_runtime(name) && matches_form(arguments, "--version") {
        return true;
    }
    INFO_COMMANDS
        .iter()
        .filter(|(programs, _)| list_contains(programs, without_version(name)))
        .flat_map(|(_, forms)| forms.split(", "))
        .any(|form| matches_form(arguments, form))
}

/// Turns `python3.12` into `python`.
fn without_version(name: &str) -> &str {
    name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.')
}

/// Whether the arguments match one argument list of [`INFO_COMMANDS`].
fn matches_form(arguments: &[String], form: &str) -> bool {
    let allows_operands = form.ends_with(" …");
    let required = form.strip_suffix(" …").unwrap_or(form);
    let mut remaining = arguments.iter();
    for expected in required.split(' ') {
        if remaining.next().is_none_or(|word| word != expected) {
            return false;
        }
    }
    remaining.all(|word| allows_operands && !word.starts_with('-'))
}
