//! Finds the port that an app listens on in its source code, start command or settings.

use super::app_dir::AppDir;
use super::text::strip_comment_lines;

/// Parses a port number, which cannot be zero.
pub fn parse(digits: &str) -> Option<u16> {
    digits.parse().ok().filter(|port| *port != 0)
}

/// The port in the first of these source files that names one.
pub fn in_sources<'a>(app: &AppDir, files: impl IntoIterator<Item = &'a str>) -> Option<u16> {
    files
        .into_iter()
        .find_map(|file| in_code(&app.read_or_empty(file)))
}

/// The port in a source file, unless the file also reads a `PORT` variable from the environment.
pub fn hardcoded_in(app: &AppDir, file: &str) -> Option<u16> {
    let code = app.read_or_empty(file);
    let port = in_code(&code)?;
    let reads_variable = pattern!(r#"(?i)env[^\n]*PORT\b|PORT\b[^\n]*env"#);
    if reads_variable.is_match(&code) {
        return None;
    }
    Some(port)
}

/// Recognizes the usual ways to listen in Python, JavaScript, Go and Rust. A bare `port: 5432` does
/// not count, since it is as likely a database's.
fn in_code(source: &str) -> Option<u16> {
    let code = strip_comment_lines(source);
    // A call that starts a server. Captures its arguments, with two levels of nested parentheses.
    let listen_call = pattern!(
        r"(?x) \b (?: run | run_app | listen | serve | bind | Run | Listen | ListenAndServe | Start
            | HTTPServer | ThreadingHTTPServer | TCPServer | make_server | SocketAddr::from
            | SocketAddr::new | launch )
        \( ( (?: [^()] | \( (?: [^()] | \( [^()]* \) )* \) )* )"
    );
    // The fallback in `process.env.PORT || 3000` or `getenv("PORT", 8000)`, up to two lines later.
    let variable_default = pattern!(
        r#"(?x) (?: env\.PORT\b | ["']PORT["'] ) [^\d\n;]{0,60}? (?: \n [^\d\n;]{0,60}? ){0,2}?
            (?: \|\| | \?\? | , | \b or \b | = | \( | \| ) \s* ["']? :? (\d{2,5}) \b"#
    );
    // A whole statement such as `const PORT = 3000;` or `httpPort := ":8080"`.
    let assignment = pattern!(
        r#"(?xm) ^ [\ \t]* (?: (?: export | const | let | var | static ) \s+ )*
            (?i: (?: app_? | http_? | server_? )? port ) (?: \s* : \s* \w+ )? \s* :?= \s*
            ["']? :? (\d{2,5}) ["']? \s* (?: ; | $ | // | \# )"#
    );
    // An address on all interfaces, such as `Addr: ":8080"`.
    let address = pattern!(
        r#"(?i)\b(?:addr|address|bind)\b[^\n"']{0,30}["'](?:0\.0\.0\.0|\[::\])?:(\d{2,5})["']"#
    );
    if let Some(port) = listen_call
        .all_captures(&code)
        .find_map(in_listen_arguments)
    {
        return Some(port);
    }
    [variable_default, assignment, address]
        .into_iter()
        .find_map(|pattern| pattern.all_captures(&code).find_map(parse))
}

/// The port among the arguments of a call that starts a server.
fn in_listen_arguments(arguments: &str) -> Option<u16> {
    // One form per line: `port=80`, `"host:80"`, `80` as the first argument, and `"host", 80`.
    let port_argument = pattern!(
        r#"(?x) \b port \s* [=:] \s* (?: [\w.(]+ ["'] \w+ ["'] , \s* )? ["']? (\d{2,5}) \b
        | ["'] [\w.\[\]:]* : (\d{2,5}) ["']
        | ^ \s* (\d{2,5}) \s* (?: , | $ )
        | (?: ["'] [\d.]* ["'] | "localhost" | \] ) \s* , \s* (\d{2,5}) \b"#
    );
    // A port in a callback's body may belong to another service.
    let before_callback = arguments.split("=>").next()?.split("function").next()?;
    port_argument
        .groups::<4>(before_callback)
        .flatten()
        .find_map(parse)
}

/// The port in a command line or in a server's settings file.
pub fn in_command(command: &str) -> Option<u16> {
    // One form per line: `--port 80`, `--bind host:80`, and `${PORT:-80}`.
    let port_option = pattern!(
        r#"(?x) (?: --port | --server\.port | \s-p | \bPORT ) [=\s]+ (\d{2,5}) \b
        | (?: --bind | \s-b | \bbind | --listen | runserver ) [=\s\["']+ (?: \S* : )? (\d{2,5}) (?: [\s"'] | $ )
        | \$\{PORT:-(\d{2,5})\}"#
    );
    port_option.groups::<3>(command).flatten().find_map(parse)
}

/// The port in the app's template for `.env`. The real `.env` is never read.
pub fn in_env_template(app: &AppDir) -> Option<u16> {
    let setting = pattern!(r#"(?m)^(?:export )?(?:FLASK_RUN_)?PORT\s*=\s*["']?(\d+)"#);
    [".flaskenv", ".env.example", ".env.sample"]
        .iter()
        .find_map(|name| parse(setting.first_capture(&app.read_or_empty(name))?))
}
