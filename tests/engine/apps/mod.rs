//! Dockerize and `dtool ask`.

mod ask;
mod endpoint;
mod examples;
mod failures;
mod files;
mod second_run;

use std::path::PathBuf;

use serde_json::Value;

use crate::support::{BUSYBOX, Case, Mcp, Reply, Run};

/// Returns a Dockerfile whose container runs a shell script. Each test uses a different port.
fn dockerfile(port: u16, script: &str) -> String {
    let command = serde_json::json!(["sh", "-c", script]);
    format!("FROM {BUSYBOX}\nCOPY . /www\nEXPOSE {port}\nCMD {command}\n")
}

fn serve(address: impl ToString) -> String {
    format!("exec httpd -f -h /www -p {}", address.to_string())
}

/// Writes an app, whose container runs a shell script, to the project directory.
fn script_app(case: &Case, port: u16, script: &str) -> PathBuf {
    case.write("index.html", "hello");
    case.write("Dockerfile", dockerfile(port, script))
}

fn web_app(case: &Case, port: u16) -> PathBuf {
    script_app(case, port, &serve(port))
}

/// Returns the name that dockerize gives the container and the image of the project directory.
fn default_name(case: &Case) -> String {
    format!("dtool-{}", case.name("app"))
}

/// Runs `dtool dockerize` in the engine's network namespace, where published ports are reachable.
fn dockerize(case: &Case, arguments: &[&str]) -> Reply {
    case.dtool_inside(&["dockerize"]).args(arguments).run()
}

fn mcp(case: &Case) -> Mcp {
    Mcp::start(case.dtool_inside(&["mcp"]))
}

#[track_caller]
fn json_of(reply: &Reply) -> Value {
    serde_json::from_str(&reply.stdout).unwrap_or_else(|_| panic!("not JSON:\n{}", reply.text))
}

/// Fetches the page at the URL in dockerize's output.
#[track_caller]
fn page(case: &Case, answer: &str) -> String {
    let url = answer
        .split([' ', '\n', '"'])
        .find(|word| word.starts_with("http://"));
    let url = url.unwrap_or_else(|| panic!("no URL in:\n{answer}"));
    case.inside("curl")
        .args(["-fsS", "--noproxy", "*", url])
        .succeed()
}
