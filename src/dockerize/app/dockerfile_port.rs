//! Finds the port that an app listens on in a Dockerfile that its author wrote.

use std::collections::HashMap;

use super::port;
use super::text::strip_comment_lines;

/// Ports of debuggers (Node's two, Java's, debugpy, Delve's two, Xdebug, Ruby's), SSH, TLS, metrics
/// and databases.
const UNLIKELY_APP_PORTS: [u16; 17] = [
    9229, 5858, 5005, 5678, 2345, 40000, 9003, 1234, 22, 2222, 443, 8443, 9464, 3306, 5432, 6379,
    27017,
];

// Every stage starts with a copy of its base's variables and ports, so both are limited.
const MAX_VARIABLES: usize = 64;
const MAX_PORTS: usize = 16;

/// The first of these ports that may serve the app's pages, or else the first of all.
pub fn likeliest_port(ports: &[u16]) -> Option<u16> {
    let likely = ports.iter().find(|port| !UNLIKELY_APP_PORTS.contains(port));
    likely.or(ports.first()).copied()
}

/// The app's own port among the TCP ports that the Dockerfile exposes.
pub fn exposed_port(dockerfile: &str) -> Option<u16> {
    let stage = parse_final_stage(dockerfile);
    // The port that Node's `--inspect`, Java's JDWP agent or debugpy is told to listen on.
    let debugger_option = pattern!(
        r#"(?:--inspect[\w-]*|jdwp\S*address|debugpy\W+listen)[="',\s]+(?:[\w.*]*:)?(\d+)\b"#
    );
    let debugger_ports: Vec<u16> = debugger_option
        .all_captures(dockerfile)
        .filter_map(port::parse)
        .collect();
    let mut candidates = stage.ports.clone();
    candidates.retain(|port| !debugger_ports.contains(port));

    let port_variable = stage.variables.get("PORT").copied();
    let configured = [port_variable, port_in_cmd_or_env(dockerfile)];
    configured
        .into_iter()
        .flatten()
        .find(|port| candidates.contains(port))
        .or(likeliest_port(&candidates))
        .or(stage.ports.first().copied())
}

/// A note that lists the exposed ports besides [`exposed_port`], if there are any.
pub fn other_ports(dockerfile: &str) -> Option<String> {
    let chosen = exposed_port(dockerfile)?;
    let others: Vec<String> = parse_final_stage(dockerfile)
        .ports
        .into_iter()
        .filter(|port| *port != chosen)
        .map(|port| port.to_string())
        .collect();
    if others.is_empty() {
        return None;
    }
    Some(format!(
        "the Dockerfile also exposes {}; pass a port to use another than {chosen}",
        others.join(" ")
    ))
}

/// The exposed port, or else the one that the Dockerfile's command or environment names.
pub fn port_in_dockerfile(dockerfile: &str) -> Option<u16> {
    exposed_port(dockerfile).or_else(|| port_in_cmd_or_env(dockerfile))
}

fn port_in_cmd_or_env(dockerfile: &str) -> Option<u16> {
    pattern!(r"(?mi)^\s*(?:CMD|ENTRYPOINT|ENV)(\s.*)")
        .all_captures(dockerfile)
        // Turns the JSON form into a plain command line.
        .map(|arguments| arguments.replace(['"', ',', '[', ']'], " "))
        .find_map(|command| port::in_command(&command))
}

/// What a build stage says about ports, including what it inherits from the stage it builds on.
#[derive(Default, Clone)]
struct Stage {
    /// The exposed TCP ports, in order.
    ports: Vec<u16>,
    /// The `ARG` and `ENV` variables whose values could be ports.
    variables: HashMap<String, u16>,
}

fn parse_final_stage(dockerfile: &str) -> Stage {
    let code = strip_comment_lines(dockerfile.trim_start_matches('\u{feff}'));
    let line_continuation = pattern!(r"\\[ \t]*\n");
    let mut parser = StageParser::default();
    for line in line_continuation.replace(&code, " ").lines() {
        let tokens: Vec<&str> = line.split_whitespace().collect();
        let Some((instruction, arguments)) = tokens.split_first() else {
            continue;
        };
        match instruction.to_ascii_uppercase().as_str() {
            "FROM" => parser.start_stage(arguments),
            "ARG" | "ENV" => parser.current.set_variables(arguments),
            "EXPOSE" => parser.current.expose(arguments),
            _ => {}
        }
    }
    parser.current
}

#[derive(Default)]
struct StageParser {
    /// What comes before the first `FROM`. A stage that builds on an image starts from this.
    preamble: Option<Stage>,
    /// The finished stages that have a name, by that name in lower case.
    named_stages: HashMap<String, Stage>,
    current: Stage,
    current_name: Option<String>,
}

impl StageParser {
    /// Takes the arguments of `FROM [--flag] BASE [AS NAME]`.
    fn start_stage(&mut self, arguments: &[&str]) {
        let preamble = self.preamble.get_or_insert_with(|| self.current.clone());
        if let Some(name) = self.current_name.take() {
            self.named_stages.insert(name, self.current.clone());
        }
        let mut positional = arguments
            .iter()
            .filter(|argument| !argument.starts_with("--"));
        let base = positional
            .next()
            .and_then(|base| self.named_stages.get(&base.to_lowercase()));
        self.current = base.unwrap_or(preamble).clone();
        self.current_name = positional.nth(1).map(|name| name.to_lowercase());
    }
}

impl Stage {
    /// Takes the arguments of `ARG` or `ENV`: either `NAME value`, or any number of `NAME=value`.
    fn set_variables(&mut self, arguments: &[&str]) {
        if let [name, value] = arguments
            && !name.contains('=')
        {
            self.set_variable(name, value);
            return;
        }
        for argument in arguments {
            if let Some((name, value)) = argument.split_once('=') {
                self.set_variable(name, value);
            }
        }
    }

    fn set_variable(&mut self, name: &str, value: &str) {
        if let Some(port) = self.resolve_port(value)
            && self.variables.len() < MAX_VARIABLES
        {
            self.variables.insert(name.to_owned(), port);
        }
    }

    fn expose(&mut self, arguments: &[&str]) {
        for argument in arguments {
            if let Some(port) = self.resolve_port(argument)
                && !self.ports.contains(&port)
                && self.ports.len() < MAX_PORTS
            {
                self.ports.push(port);
            }
        }
    }

    /// The TCP port that a number, a variable or a range (its first port) stands for.
    fn resolve_port(&self, value: &str) -> Option<u16> {
        let value = value.trim_matches(['"', '\'']).trim_end_matches("/tcp");
        // `$NAME`, `${NAME}` or `${NAME:-80}`.
        let variable = pattern!(r"^\$\{?(\w+)(?::?-(\d+))?\}?$");
        if let Some([name, fallback]) = variable.groups(value).next() {
            return self.variables.get(name).copied().or(port::parse(fallback));
        }
        let has_other_protocol = value.contains('/');
        if has_other_protocol {
            return None;
        }
        port::parse(value.split('-').next()?)
    }
}
