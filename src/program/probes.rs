//! Questions that change nothing: a version, a list of packages, a check of a configuration, a plain GET.

use std::net::IpAddr;

use super::options::{Options, Order, is_among};
use super::{Examiner, ExecRisk};

/// These heed `--version`, which a script of the project's own may not.
const RUNTIMES: &str = "python pip uv poetry pipenv pytest gunicorn uvicorn celery flask node npm npx yarn pnpm bun deno \
    ruby gem bundle php composer perl java mvn gradle dotnet cargo rustc gcc make git bash curl wget postgres psql \
    pg_dump mysql mysqld mariadb mariadbd sqlite redis-server redis-cli mongod mongosh";
/// Programs, then the ways in which their arguments may go. `…` stands for operands.
#[rustfmt::skip]
const QUESTIONS: [(&str, &str); 21] = [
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
const CURL_OPTIONS: &str = "s|silent S|show-error f|fail fail-with-body i|include I|head L|location k|insecure v|verbose \
    N|no-buffer 4 6 G|get g|globoff compressed http1.1 http2 no-progress-meter m|max-time= connect-timeout= retry= retry-delay= \
    retry-connrefused max-redirs= H|header= A|user-agent= u|user= b|cookie= X|request= o|output= D|dump-header= w|write-out= url=";
const WGET_OPTIONS: &str = "q|quiet S|server-response spider no-verbose no-check-certificate T|timeout= t|tries= header= \
    U|user-agent= O|output-document= 4 6";

/// Without a version at its end, as in `python3.12`.
fn stem(name: &str) -> &str {
    name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.')
}

pub fn is_runtime(name: &str) -> bool {
    is_among(RUNTIMES, stem(name))
}

impl Examiner<'_> {
    pub(super) fn is_probe(&self, name: &str, arguments: &[String]) -> bool {
        let fits = |way: &str| {
            let (start, takes_operands) =
                way.strip_suffix(" …").map_or((way, false), |it| (it, true));
            let mut given = arguments.iter();
            start
                .split(' ')
                .all(|word| given.next().is_some_and(|it| it == word))
                && given.all(|word| takes_operands && !word.starts_with('-'))
        };
        let mut questions = QUESTIONS.iter().filter(|it| is_among(it.0, stem(name)));
        is_runtime(name) && fits("--version") || questions.any(|it| it.1.split(", ").any(fits))
    }

    /// Whether it only asks a server for a page, or for a sign of life.
    pub(super) fn is_fetch(&mut self, name: &str, arguments: &[String]) -> bool {
        let known = match name {
            "curl" => CURL_OPTIONS,
            "wget" => WGET_OPTIONS,
            "ping" => "c= W= w= q n 4 6",
            "nc" => "z v n w= 4 6",
            _ => return false,
        };
        let options = Options::parse(known, arguments, Order::Mixed);
        let is_plain = |(option, value): &(&str, &str)| match (name, *option) {
            ("curl", "X") => ["GET", "HEAD"].contains(value),
            ("curl", "o" | "D") | ("wget", "O") => {
                ["-", "/dev/null", "/dev/stdout"].contains(value)
            }
            ("curl", "b") => value.contains('='),
            ("curl", "w") => !value.starts_with('@') && !value.contains("%output"),
            ("curl", "H") | ("wget", "header") => {
                !value.starts_with('@') && !value.to_lowercase().contains("method")
            }
            _ => true,
        };
        let leaves_nothing = match name {
            "wget" => options.has("O") || options.has("spider"),
            "nc" => options.has("z"),
            _ => true,
        };
        let places = options
            .operands
            .iter()
            .copied()
            .chain(options.values("url"));
        let places = places.take(if name == "nc" { 1 } else { usize::MAX });
        let hosts: Option<Vec<String>> = places.map(web_host).collect();
        hosts.iter().flatten().for_each(|host| self.dials(host));
        !options.has_unknown
            && leaves_nothing
            && hosts.is_some()
            && options.given.iter().all(is_plain)
    }

    /// A path is a socket of the container's own.
    pub(super) fn dials(&mut self, host: &str) {
        let host = host.trim_matches(['[', ']']).to_lowercase();
        let is_own = match host.parse::<IpAddr>() {
            Ok(address) => address.is_loopback() || address.is_unspecified(),
            Err(_) => matches!(host.as_str(), "" | "localhost") || host.starts_with('/'),
        };
        let is_peer = match self.interior.is_known {
            true => (self.interior.peers.iter()).any(|it| it.eq_ignore_ascii_case(&host)),
            false => !host.contains(['.', ':']) && host.contains(char::is_alphabetic),
        };
        self.dialed.extend((!is_own).then(|| host.clone()));
        if !is_own && !is_peer {
            self.raise(ExecRisk::Connects(host));
        }
    }
}

/// `None` for any scheme but HTTP's.
fn web_host(url: &str) -> Option<String> {
    match url
        .split_once("://")
        .filter(|(scheme, _)| !scheme.contains(['/', '?']))
    {
        Some(("http" | "https", rest)) => Some(host_in(rest)),
        Some(_) => None,
        None => Some(host_in(url)),
    }
}

/// The host in what follows a URL's scheme.
pub fn host_in(rest: &str) -> String {
    let authority = rest.split(['/', '?', '#']).next().unwrap_or_default();
    let place = authority.rsplit('@').next().unwrap_or_default();
    let is_port =
        |(_, port): &(&str, &str)| port.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    (place.rsplit_once(':').filter(is_port))
        .map_or(place, |(host, _)| host)
        .into()
}
