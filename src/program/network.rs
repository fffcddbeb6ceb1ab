//! Network requests that change nothing, such as a plain GET or a ping, and the hosts they reach.

use std::net::IpAddr;

use super::options::{Options, Order, ParsedOption};
use super::{Classifier, ExecRisk};

const CURL_OPTIONS: &str = "s|silent S|show-error f|fail fail-with-body i|include I|head L|location k|insecure v|verbose \
    N|no-buffer 4 6 G|get g|globoff compressed http1.1 http2 no-progress-meter m|max-time= connect-timeout= retry= retry-delay= \
    retry-connrefused max-redirs= H|header= A|user-agent= u|user= b|cookie= X|request= o|output= D|dump-header= w|write-out= url=";
const WGET_OPTIONS: &str = "q|quiet S|server-response spider no-verbose no-check-certificate T|timeout= t|tries= header= \
    U|user-agent= O|output-document= 4 6";

impl Classifier<'_> {
    /// Returns whether the command only fetches a page or tests a connection, and records its hosts.
    pub(super) fn check_network_read(&mut self, name: &str, arguments: &[String]) -> bool {
        let known_options = match name {
            "curl" => CURL_OPTIONS,
            "wget" => WGET_OPTIONS,
            "ping" => "c= W= w= q n 4 6",
            "nc" => "z v n w= 4 6",
            _ => return false,
        };
        let options = Options::parse(known_options, arguments, Order::Mixed);

        // The other operands of `nc` are ports.
        let max_targets = if name == "nc" { 1 } else { usize::MAX };
        let targets = options
            .operands
            .iter()
            .copied()
            .chain(options.values("url"));
        let hosts: Option<Vec<String>> = targets.take(max_targets).map(http_host).collect();
        let Some(hosts) = hosts else {
            return false;
        };
        for host in &hosts {
            self.record_connection(host);
        }

        // By default, wget saves a file and nc sends its stdin.
        let is_in_read_mode = match name {
            "wget" => options.has("O") || options.has("spider"),
            "nc" => options.has("z"),
            _ => true,
        };
        !options.has_unknown
            && is_in_read_mode
            && options
                .parsed
                .iter()
                .all(|option| has_harmless_value(name, option))
    }

    /// Records a connection, and raises the risk if the host is outside the container's networks.
    pub(super) fn record_connection(&mut self, host: &str) {
        let host = host.trim_matches(['[', ']']).to_lowercase();
        if is_local(&host) {
            return;
        }
        self.contacted_hosts.push(host.clone());
        if !self.environment.is_peer(&host) {
            self.raise(ExecRisk::Connects(host));
        }
    }
}

/// Whether the option neither changes the request's method nor reads or writes a file.
fn has_harmless_value(program: &str, option: &ParsedOption<'_>) -> bool {
    let value = option.value;
    match (program, option.name) {
        ("curl", "X") => ["GET", "HEAD"].contains(&value),
        ("curl", "o" | "D") | ("wget", "O") => ["-", "/dev/null", "/dev/stdout"].contains(&value),
        // A cookie without `=` is the name of a file, and so is a value that starts with `@`.
        ("curl", "b") => value.contains('='),
        ("curl", "w") => !value.starts_with('@') && !value.contains("%output"),
        // A header such as X-HTTP-Method-Override can turn a GET into a write.
        ("curl", "H") | ("wget", "header") => {
            !value.starts_with('@') && !value.to_lowercase().contains("method")
        }
        _ => true,
    }
}

/// Whether the host is the container itself. A path is a Unix socket in the container.
pub fn is_local(host: &str) -> bool {
    match host.parse::<IpAddr>() {
        Ok(address) => address.is_loopback() || address.is_unspecified(),
        Err(_) => matches!(host, "" | "localhost") || host.starts_with('/'),
    }
}

/// Returns the host of a URL, or `None` if it has a scheme other than HTTP or HTTPS.
fn http_host(url: &str) -> Option<String> {
    match url.split_once("://") {
        Some(("http" | "https", rest)) => Some(host_after_scheme(rest)),
        // The `://` is in the path or the query of a URL that has no scheme.
        Some((before, _)) if before.contains(['/', '?']) => Some(host_after_scheme(url)),
        Some(_) => None,
        None => Some(host_after_scheme(url)),
    }
}

/// Returns the host in `user@host:port/path`, the part of a URL after its scheme.
pub fn host_after_scheme(rest: &str) -> String {
    let authority = rest.split(['/', '?', '#']).next().unwrap_or_default();
    let host_and_port = authority.rsplit('@').next().unwrap_or_default();
    // A port may be the placeholder for a variable.
    let is_port = |text: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    match host_and_port.rsplit_once(':') {
        Some((host, port)) if is_port(port) => host.into(),
        _ => host_and_port.into(),
    }
}
