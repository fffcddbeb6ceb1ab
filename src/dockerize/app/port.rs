//! Finds the port that an app listens on.

use std::collections::HashMap;

use super::folder::Folder;

/// Debuggers (Node's two, Java's, debugpy, Delve's two, Xdebug, Ruby's), SSH, TLS, metrics and databases.
const SELDOM_THE_APP: [u16; 17] = [
    9229, 5858, 5005, 5678, 2345, 40000, 9003, 1234, 22, 2222, 443, 8443, 9464, 3306, 5432, 6379,
    27017,
];

/// The first of these that may serve the app's pages, else the first.
pub fn likeliest(ports: &[u16]) -> Option<u16> {
    ports
        .iter()
        .copied()
        .min_by_key(|port| SELDOM_THE_APP.contains(port))
}

/// The app's own among the TCP ports that the Dockerfile exposes.
pub fn exposed_port(dockerfile: &str) -> Option<u16> {
    let (mut ports, setting) = exposed(dockerfile);
    let debugger = pattern!(
        r#"(?:--inspect[\w-]*|jdwp\S*address|debugpy\W+listen)[="',\s]+(?:[\w.*]*:)?(\d+)\b"#
    );
    let debugged: Vec<u16> = debugger.all(dockerfile).filter_map(parse).collect();
    let first = ports.first().copied();
    ports.retain(|port| !debugged.contains(port));
    let mut named = setting.into_iter().chain(in_settings(dockerfile));
    (named.find(|port| ports.contains(port)))
        .or(likeliest(&ports))
        .or(first)
}

/// Names the exposed ports that were passed over.
pub fn others(dockerfile: &str) -> Option<String> {
    let chosen = exposed_port(dockerfile)?;
    let others = exposed(dockerfile)
        .0
        .into_iter()
        .filter(|port| *port != chosen);
    let others: Vec<String> = others.map(|port| port.to_string()).collect();
    (!others.is_empty()).then(|| {
        format!(
            "the Dockerfile also exposes {}; pass a port to use another than {chosen}",
            others.join(" ")
        )
    })
}

/// The TCP ports that the final stage exposes, itself or through a stage that it builds on, and its `PORT`.
fn exposed(dockerfile: &str) -> (Vec<u16>, Option<u16>) {
    #[derive(Default, Clone)]
    struct Stage {
        ports: Vec<u16>,
        variables: HashMap<String, u16>,
    }
    let code = without_comments(dockerfile.trim_start_matches('\u{feff}'));
    let mut named: HashMap<String, Stage> = HashMap::new();
    let mut global = None;
    let mut name = None;
    let mut stage = Stage::default();
    for line in pattern!(r"\\[ \t]*\n").replace(&code, " ").lines() {
        let words: Vec<&str> = line.split_whitespace().collect();
        let Some((instruction, arguments)) = words.split_first() else {
            continue;
        };
        match instruction.to_ascii_uppercase().as_str() {
            "FROM" => {
                let mut words = arguments.iter().filter(|word| !word.starts_with("--"));
                let global = global.get_or_insert_with(|| stage.clone());
                named.extend(name.take().map(|name| (name, stage.clone())));
                let base = words.next().and_then(|it| named.get(&it.to_lowercase()));
                stage = base.unwrap_or(global).clone();
                name = words.nth(1).map(|name| name.to_lowercase());
            }
            "ARG" | "ENV" => {
                let assignments: Vec<(&str, &str)> = match arguments {
                    [name, value] if !name.contains('=') => vec![(name, value)],
                    _ => arguments
                        .iter()
                        .filter_map(|it| it.split_once('='))
                        .collect(),
                };
                for (name, value) in assignments {
                    if let Some(port) = expand(value, &stage.variables)
                        && stage.variables.len() < MAX_VARIABLES
                    {
                        stage.variables.insert(name.to_owned(), port);
                    }
                }
            }
            "EXPOSE" => {
                for port in arguments
                    .iter()
                    .filter_map(|it| expand(it, &stage.variables))
                {
                    if !stage.ports.contains(&port) && stage.ports.len() < MAX_PORTS {
                        stage.ports.push(port);
                    }
                }
            }
            _ => {}
        }
    }
    (stage.ports, stage.variables.get("PORT").copied())
}

/// The exposed port, else the one that the Dockerfile's command names.
pub fn in_dockerfile(dockerfile: &str) -> Option<u16> {
    exposed_port(dockerfile).or_else(|| in_settings(dockerfile))
}

fn in_settings(dockerfile: &str) -> Option<u16> {
    let settings = pattern!(r"(?mi)^\s*(?:CMD|ENTRYPOINT|ENV)(\s.*)").all(dockerfile);
    let mut lines = settings.map(|line| line.replace(['"', ',', '[', ']'], " "));
    lines.find_map(|line| in_command(&line))
}

/// Every stage starts with a copy of its base's variables and ports.
const MAX_VARIABLES: usize = 64;
const MAX_PORTS: usize = 16;

fn expand(word: &str, variables: &HashMap<String, u16>) -> Option<u16> {
    let word = word.trim_matches(['"', '\'']).trim_end_matches("/tcp");
    match pattern!(r"^\$\{?(\w+)(?::?-(\d+))?\}?$")
        .groups(word)
        .next()
    {
        Some([name, fallback]) => variables.get(name).copied().or(parse(fallback)),
        None => parse(word.split('-').next()?).filter(|_| !word.contains('/')),
    }
}

pub fn parse(digits: &str) -> Option<u16> {
    digits.parse().ok().filter(|port| *port != 0)
}

/// The port in the first of these source files that names one.
pub fn in_sources<'a>(app: &Folder, files: impl IntoIterator<Item = &'a str>) -> Option<u16> {
    files.into_iter().find_map(|file| in_code(&app.skim(file)))
}

/// The port in a source file that gives the environment no say.
pub fn fixed_in(app: &Folder, file: &str) -> Option<u16> {
    let code = app.skim(file);
    in_code(&code).filter(|_| !pattern!(r#"(?i)env[^\n]*PORT\b|PORT\b[^\n]*env"#).is_match(&code))
}

/// Reads the usual ways to listen in Python, JavaScript, Go and Rust. A bare `port: 5432` does
/// not count, since it is as likely a database's.
fn in_code(source: &str) -> Option<u16> {
    let code = without_comments(source);
    let listen_call = pattern!(
        r"(?x) \b (?: run | run_app | listen | serve | bind | Run | Listen | ListenAndServe | Start
            | HTTPServer | ThreadingHTTPServer | TCPServer | make_server | SocketAddr::from
            | SocketAddr::new | launch )
        \( ( (?: [^()] | \( (?: [^()] | \( [^()]* \) )* \) )* )"
    );
    let in_arguments = pattern!(
        r#"(?x) \b port \s* [=:] \s* (?: [\w.(]+ ["'] \w+ ["'] , \s* )? ["']? (\d{2,5}) \b
        | ["'] [\w.\[\]:]* : (\d{2,5}) ["']
        | ^ \s* (\d{2,5}) \s* (?: , | $ )
        | (?: ["'] [\d.]* ["'] | "localhost" | \] ) \s* , \s* (\d{2,5}) \b"#
    );
    let from_environment = pattern!(
        r#"(?x) (?: env\.PORT\b | ["']PORT["'] ) [^\d\n;]{0,60}? (?: \n [^\d\n;]{0,60}? ){0,2}?
            (?: \|\| | \?\? | , | \b or \b | = | \( | \| ) \s* ["']? :? (\d{2,5}) \b"#
    );
    let assigned = pattern!(
        r#"(?xm) ^ [\ \t]* (?: (?: export | const | let | var | static ) \s+ )*
            (?i: (?: app_? | http_? | server_? )? port ) (?: \s* : \s* \w+ )? \s* :?= \s*
            ["']? :? (\d{2,5}) ["']? \s* (?: ; | $ | // | \# )"#
    );
    let address = pattern!(
        r#"(?i)\b(?:addr|address|bind)\b[^\n"']{0,30}["'](?:0\.0\.0\.0|\[::\])?:(\d{2,5})["']"#
    );
    let literal = |arguments: &str| {
        // What follows is a callback's body, where a port may be anyone's.
        let arguments = arguments.split("=>").next()?.split("function").next()?;
        in_arguments
            .groups::<4>(arguments)
            .flatten()
            .find_map(parse)
    };
    (listen_call.all(&code).find_map(literal))
        .or_else(|| from_environment.all(&code).find_map(parse))
        .or_else(|| assigned.all(&code).find_map(parse))
        .or_else(|| address.all(&code).find_map(parse))
}

/// The port in a command line or a server's settings file.
pub fn in_command(command: &str) -> Option<u16> {
    pattern!(
        r#"(?x) (?: --port | --server\.port | \s-p | \bPORT ) [=\s]+ (\d{2,5}) \b
        | (?: --bind | \s-b | \bbind | --listen | runserver ) [=\s\["']+ (?: \S* : )? (\d{2,5}) (?: [\s"'] | $ )
        | \$\{PORT:-(\d{2,5})\}"#
    )
    .groups::<3>(command)
    .flatten()
    .find_map(parse)
}

/// The port in the app's template of settings. The real `.env` is never read.
pub fn in_env_template(app: &Folder) -> Option<u16> {
    let setting = pattern!(r#"(?m)^(?:export )?(?:FLASK_RUN_)?PORT\s*=\s*["']?(\d+)"#);
    [".flaskenv", ".env.example", ".env.sample"]
        .iter()
        .find_map(|name| parse(setting.first(&app.skim(name))?))
}

pub fn without_comments(source: &str) -> String {
    let is_comment = |line: &&str| {
        ["#", "//"]
            .iter()
            .any(|it| line.trim_start().starts_with(it))
    };
    let code = source.lines().filter(|line| !is_comment(line));
    code.flat_map(|line| [line, "\n"]).collect()
}
