//! Finds the host and port that a container connects to, in an error, a command or a variable.

use std::cmp::Reverse;
use std::net::IpAddr;

use super::Variable;

/// The default port for each URL scheme that starts with this name. A longer name comes first.
const DEFAULT_PORTS: [(&str, u16); 11] = [
    ("https", 443),
    ("http", 80),
    ("postgres", 5432),
    ("mysql", 3306),
    ("mariadb", 3306),
    ("redis", 6379),
    ("amqps", 5671),
    ("amqp", 5672),
    ("mongodb", 27017),
    ("smtps", 465),
    ("smtp", 25),
];

/// An address that a container connects to.
#[derive(Clone, Debug, PartialEq)]
pub struct Endpoint {
    /// A name in lower case, or an IP address.
    pub host: String,
    pub port: Option<u16>,
    /// The name of the environment variable that holds the address, if one does.
    pub variable: Option<String>,
}

impl Endpoint {
    pub fn is_loopback(&self) -> bool {
        let is_local = |address: IpAddr| address.is_loopback() || address.is_unspecified();
        self.host == "localhost" || self.host.parse().is_ok_and(is_local)
    }

    pub fn is_ip_address(&self) -> bool {
        self.host.parse::<IpAddr>().is_ok()
    }

    /// Returns the endpoints that these environment variables tell a container to connect to.
    pub fn find_in_variables(variables: &[Variable]) -> Vec<Self> {
        // These name no server that the program needs: they hold its own address, as others see it or
        // as it binds it, or the settings of a proxy.
        let not_a_server = pattern!(
            r"(?i-u)PUBLIC|ALLOWED|BIND|LISTEN|ORIGIN|PROXY(_|$)|ADVERTIS|VIRTUAL|^HOST(NAME)?$"
        );
        let to_endpoint = |variable: &Variable| {
            let (host, port) = parse_host_and_port(variable, variables)?;
            if not_a_server.is_match(&variable.name) || host == "0.0.0.0" {
                return None;
            }
            Some(Self {
                host: host.to_lowercase(),
                port,
                variable: Some(variable.name.clone()),
            })
        };
        variables.iter().filter_map(to_endpoint).collect()
    }

    /// Returns the endpoint that an error message or a command is most likely about.
    ///
    /// A name that `is_known` rejects counts only in a URL, or if `is_unresolved` is set, which
    /// means that the text reports a failed name lookup.
    pub fn find_in_text(
        text: &str,
        is_unresolved: bool,
        is_known: impl Fn(&str) -> bool,
    ) -> Option<Self> {
        // This matches every word. The groups are the fields of `Mention`.
        let word = pattern!(
            r#"(?x) ( (?:client:|from|referrer:)\ "? | [/\\] )?
            ( (?i-u:\b(?:host|upstream|to|at|on|for|lookup|address|name|ENOTFOUND|EAI_AGAIN)) [:=]?\ ?["'(]* \b | ["'] )?
            (?: ([a-z][a-z0-9+]*):// (?:[^\ /@]*@)? )?
            \[? ( ::1 | [A-Za-z0-9_][A-Za-z0-9_.-]* ) \]? (?: :([0-9]{1,5}) )?"#
        );
        let scored = word
            .groups(text)
            .filter_map(|[excluding_prefix, cue, scheme, host, port]| {
                let mention = Mention {
                    excluding_prefix,
                    cue,
                    scheme,
                    host,
                    port,
                };
                let endpoint = mention.endpoint();
                let score = mention.score(&endpoint, is_unresolved, &is_known)?;
                Some((score, endpoint))
            });
        // Unlike `max_by_key`, this picks the first of those with the highest score.
        let (_, best) = scored.min_by_key(|(score, _)| Reverse(*score))?;
        Some(Self {
            port: best.port.or(find_separate_port(text)),
            ..best
        })
    }
}

impl std::fmt::Display for Endpoint {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.port {
            Some(port) if self.host.contains(':') => write!(out, "[{}]:{port}", self.host),
            Some(port) => write!(out, "{}:{port}", self.host),
            None => out.write_str(&self.host),
        }
    }
}

/// A word that may be a host, with the text around it. A part that is absent is empty.
struct Mention<'a> {
    /// Text before the word that marks it as a client's address or as part of a path.
    excluding_prefix: &'a str,
    /// Text before the word that often introduces a host, such as `to ` or `host="`.
    cue: &'a str,
    scheme: &'a str,
    host: &'a str,
    port: &'a str,
}

impl Mention<'_> {
    fn endpoint(&self) -> Endpoint {
        Endpoint {
            host: self.host.trim_end_matches('.').to_lowercase(),
            port: self.port.parse().ok().or(default_port(self.scheme)),
            variable: None,
        }
    }

    /// Rates from 1 to 4 how likely the text is about this endpoint. `None` rules it out.
    fn score(
        &self,
        endpoint: &Endpoint,
        is_unresolved: bool,
        is_known: impl Fn(&str) -> bool,
    ) -> Option<u8> {
        let is_address = endpoint.is_ip_address() || endpoint.is_loopback();
        // The address in an error about a name lookup is that of the name server.
        if !self.excluding_prefix.is_empty() || (is_unresolved && is_address) {
            return None;
        }
        // A word with a capital is a product or an HTTP method.
        let is_name = !is_address
            && endpoint.host.contains(char::is_alphabetic)
            && !self.host.starts_with(char::is_uppercase);
        let has_cue = !self.cue.is_empty();
        let is_known_name = is_name && is_known(&endpoint.host);
        let is_unresolved_name = is_name && is_unresolved && has_cue;

        let is_certain = !self.scheme.is_empty()
            || endpoint.host == "localhost"
            || (!self.port.is_empty() && (is_known_name || is_address || is_unresolved_name))
            || (is_known_name && has_cue);
        if is_certain {
            Some(4)
        } else if is_address {
            Some(3)
        } else if is_unresolved_name && self.has_strong_cue() {
            Some(2)
        } else if is_known_name {
            Some(1)
        } else {
            None
        }
    }

    /// Whether the cue is more than a plain word: a quote, a label, an error code or `lookup`.
    fn has_strong_cue(&self) -> bool {
        self.cue.ends_with(['"', '\'', ':', '='])
            || self.cue.ends_with(": ")
            || self.cue.starts_with('E')
            || self.cue.starts_with("lookup")
    }
}

/// Parses a URL, a connection string such as `host=db port=5432`, or a bare `host[:port]`.
///
/// The last form counts only in a variable with a name such as `PGHOST`. Its port may then come
/// from the matching variable, such as `PGPORT`.
fn parse_host_and_port<'a>(
    variable: &'a Variable,
    all_variables: &[Variable],
) -> Option<(&'a str, Option<u16>)> {
    let value = &variable.value;
    let url = pattern!(r"([a-z][a-z0-9+]*)://(?:[^ ]*@)?([A-Za-z0-9_.-]+)(?::([0-9]+))?");
    if let Some([scheme, host, port]) = url.groups(value).next() {
        return Some((host, port.parse().ok().or(default_port(scheme))));
    }
    if let Some(host) = pattern!(r"(?i-u)\b(?:host|server)=([\w.-]+)").first_capture(value) {
        return Some((host, find_separate_port(value)));
    }

    let bare = pattern!(r"^([A-Za-z0-9_.-]*[A-Za-z.][A-Za-z0-9_.-]*)(?::([0-9]+))?$");
    let [host, port] = bare.groups(value).next()?;
    let prefix = pattern!(r"^(.*?)(?:HOST(?:NAME)?|ADDR(?:ESS)?|SERVER|UPSTREAM|BACKEND)$")
        .first_capture(&variable.name)?;
    let port_variable = format!("{prefix}PORT");
    let separate_port = all_variables
        .iter()
        .find(|other| other.name == port_variable)
        .and_then(|other| other.value.parse().ok());
    Some((host, port.parse().ok().or(separate_port)))
}

fn default_port(scheme: &str) -> Option<u16> {
    let (_, port) = DEFAULT_PORTS
        .iter()
        .find(|(name, _)| scheme.starts_with(name))?;
    Some(*port)
}

/// Finds a port that is not attached to its host: `port 80`, `port=80`, `-p 80` or `('db', 80)`.
fn find_separate_port(text: &str) -> Option<u16> {
    let port = pattern!(r#"(?:(?i-u:\bport)[":= ]{1,3}| -p ?|["'], ?)([0-9]{2,5})(?-u:\b)"#);
    port.first_capture(text)?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_server_and_not_the_client() {
        for (text, is_unresolved, expected) in [
            (
                r#"connection to server at "db" (172.18.0.2), port 5432 failed"#,
                false,
                "db:5432",
            ),
            (
                "10:15:02 Error: connect ECONNREFUSED ::1:6379 at app.js:12",
                false,
                "[::1]:6379",
            ),
            (
                r#"connect() failed, client: 10.0.0.9, upstream: "http://10.0.0.3:3000/", host: "localhost:80""#,
                false,
                "10.0.0.3:3000",
            ),
            (
                "HTTPConnectionPool(host='db', port=81): refused",
                false,
                "db:81",
            ),
            ("Error: getaddrinfo ENOTFOUND kache", true, "kache"),
            (
                "Error -2 connecting to kache:6379. Name or service not known.",
                true,
                "kache:6379",
            ),
            (
                r#"could not translate host name "pg" to address: unknown"#,
                true,
                "pg",
            ),
            (
                r#"host not found in upstream "web:80" in /etc/a.conf:3"#,
                true,
                "web:80",
            ),
            (
                "dial tcp: lookup pg on 127.0.0.11:53: no such host",
                true,
                "pg",
            ),
            ("curl: (6) Could not resolve host: pg", true, "pg"),
            (
                r#"db could not be resolved, request: "GET / HTTP/1.1""#,
                true,
                "db",
            ),
            ("gaierror: [Errno -2] Name or service not known", true, ""),
            ("cannot connect, see /srv/db at 12:30", false, ""),
        ] {
            let found = Endpoint::find_in_text(text, is_unresolved, |name| name == "db");
            assert_eq!(
                found
                    .map(|endpoint| endpoint.to_string())
                    .unwrap_or_default(),
                expected,
                "{text}"
            );
        }
    }

    #[test]
    fn reads_urls_pairs_and_connection_strings() {
        let variables = [
            ("A_URL", "postgresql://u:p@ss@db/app"),
            ("PGHOST", "pg"),
            ("PGPORT", "5433"),
            ("DSN", "host=x port=99 user=u"),
            ("HOST", "localhost"),
            ("PUBLIC_URL", "http://localhost:3000"),
            ("NAME", "db"),
        ];
        let variables = variables.map(|(name, value)| Variable {
            name: name.into(),
            value: value.into(),
        });
        let endpoints = Endpoint::find_in_variables(&variables);
        let endpoints: Vec<_> = endpoints.iter().map(Endpoint::to_string).collect();
        assert_eq!(endpoints, ["db:5432", "pg:5433", "x:99"]);
    }
}
