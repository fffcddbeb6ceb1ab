//! What other tools would answer to the same command, made from the same engine at the same time.
//!
//! *Full* is the engine's JSON as sent, with no indentation added. *Curated* is indented JSON with
//! `success` and a handful of fields per object. *CLI* is what `docker` prints.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::super::Case;
use super::super::tokens::Tokens;

/// The containers of the compose project `shop`.
const PROJECT: &str =
    "/containers/json?filters=%7B%22label%22:%5B%22com.docker.compose.project=shop%22%5D%7D";

/// Where the answer to a command comes from.
pub enum Source {
    Containers,
    Images,
    Networks,
    Volumes,
    Stats,
    Container,
    Image,
    Network,
    Volume,
    Info,
    Version,
    Project,
    Logs {
        of: &'static str,
    },
    Change,
    /// Docker has no such command.
    Nothing,
}

#[derive(Default)]
pub struct Baselines {
    pub full: Option<Tokens>,
    pub curated: Option<Tokens>,
    pub cli: Option<Tokens>,
}

impl Source {
    /// Whether this is a read that names nothing of the scene.
    pub fn is_general(&self) -> bool {
        use Source::*;
        matches!(
            self,
            Containers | Images | Networks | Volumes | Stats | Info | Version
        )
    }

    pub fn baselines(&self, case: &Case, command: &str) -> Baselines {
        if let Source::Nothing = self {
            return Baselines::default();
        }
        let printed = case.try_docker(command).assert_status(0).text.clone();
        let cli = Tokens::of(&printed);
        let (verb, name) = command.rsplit_once(' ').unwrap_or((command, ""));
        let read = |path: &str, key: &str, curate: &dyn Fn(&Value) -> Value| {
            let raw = case.lab().api("GET", path, b"");
            let fields = curate(&serde_json::from_str(&raw).unwrap());
            (Some(Tokens::of(&raw)), json!({key: fields}))
        };
        let (full, mut curated) = match self {
            Source::Containers => read("/containers/json?all=1", "containers", &each(container)),
            Source::Project => read(PROJECT, "containers", &each(container)),
            Source::Images => read("/images/json", "images", &each(image)),
            Source::Networks => read("/networks", "networks", &each(network)),
            Source::Volumes => read("/volumes", "volumes", &|list| {
                each(volume)(&list["Volumes"])
            }),
            Source::Container => read(&format!("/containers/{name}/json"), "container", &details),
            Source::Image => read(&format!("/images/{name}/json"), "image", &image_details),
            Source::Network => read(&format!("/networks/{name}"), "network", &network_details),
            Source::Volume => read(&format!("/volumes/{name}"), "volume", &volume),
            Source::Info => read("/info", "info", &info),
            Source::Version => read("/version", "version", &version),
            Source::Stats => stats(case),
            // The engine has no endpoint for a project's logs; a container's are the CLI's text.
            Source::Logs { of } => (
                (verb != "compose").then_some(cli),
                json!({"name": of, "logs": printed}),
            ),
            Source::Change => {
                let done = verb.replace("stop", "stopp") + "ed";
                let message = format!("Container {name} {done}");
                (None, json!({"container": name, "message": message}))
            }
            Source::Nothing => unreachable!(),
        };
        curated["success"] = json!(true);
        Baselines {
            full,
            curated: Some(Tokens::of(&format!("{curated:#}"))),
            cli: Some(cli),
        }
    }
}

fn each(curate: fn(&Value) -> Value) -> impl Fn(&Value) -> Value {
    move |list| list.as_array().into_iter().flatten().map(curate).collect()
}

fn short_id(object: &Value) -> &str {
    &object["Id"].as_str().unwrap().trim_start_matches("sha256:")[..12]
}

/// A date to the second. Lists give Unix time, and `inspect` gives nanoseconds.
fn created(object: &Value) -> String {
    let time = match &object["Created"] {
        Value::String(text) => text.parse(),
        seconds => Timestamp::from_second(seconds.as_i64().unwrap()),
    };
    format!("{:.0}", time.unwrap())
}

fn bare_name(name: &Value) -> &str {
    name.as_str().unwrap().trim_start_matches('/')
}

fn keys(object: &Value) -> Vec<&String> {
    object
        .as_object()
        .into_iter()
        .flat_map(|map| map.keys())
        .collect()
}

fn container(object: &Value) -> Value {
    let ports = object["Ports"].as_array().into_iter().flatten();
    let published = ports.filter(|port| !port["PublicPort"].is_null());
    let mut ports: Vec<_> = published
        .map(|port| format!("{}:{}", port["PublicPort"], port["PrivatePort"]))
        .collect();
    // The engine lists each port for IPv4 and again for IPv6.
    ports.dedup();
    json!({
        "id": short_id(object),
        "name": bare_name(&object["Names"][0]),
        "image": object["Image"],
        "status": object["Status"],
        "ports": ports,
        "created": created(object),
    })
}

fn image(object: &Value) -> Value {
    json!({
        "id": short_id(object),
        "tags": object["RepoTags"],
        "size": object["Size"],
        "created": created(object),
    })
}

fn network(object: &Value) -> Value {
    json!({"id": short_id(object), "name": object["Name"], "driver": object["Driver"], "scope": object["Scope"]})
}

fn volume(object: &Value) -> Value {
    // The lab's data directory has a longer name than a real engine's, which would flatter dtool.
    let name = object["Name"].as_str().unwrap();
    json!({
        "name": name,
        "driver": object["Driver"],
        "mountpoint": format!("/var/lib/docker/volumes/{name}/_data"),
        "created": object["CreatedAt"],
    })
}

fn details(object: &Value) -> Value {
    json!({
        "id": short_id(object),
        "name": bare_name(&object["Name"]),
        "image": object["Config"]["Image"],
        "status": object["State"]["Status"],
        "created": created(object),
        "ports": keys(&object["NetworkSettings"]["Ports"]),
        "networks": keys(&object["NetworkSettings"]["Networks"]),
    })
}

fn image_details(object: &Value) -> Value {
    let mut fields = image(object);
    fields["os"] = object["Os"].clone();
    fields["architecture"] = object["Architecture"].clone();
    fields
}

fn network_details(object: &Value) -> Value {
    let members = object["Containers"].as_object().unwrap().values();
    let mut fields = network(object);
    fields["subnet"] = object["IPAM"]["Config"][0]["Subnet"].clone();
    fields["containers"] = members.map(|member| member["Name"].clone()).collect();
    fields
}

fn info(object: &Value) -> Value {
    json!({
        "version": object["ServerVersion"],
        "os": object["OperatingSystem"],
        "containers": object["Containers"],
        "running": object["ContainersRunning"],
        "images": object["Images"],
        "cpus": object["NCPU"],
        "memory": object["MemTotal"],
    })
}

fn version(object: &Value) -> Value {
    json!({
        "version": object["Version"],
        "apiVersion": object["ApiVersion"],
        "goVersion": object["GoVersion"],
        "os": object["Os"],
        "arch": object["Arch"],
        "kernel": object["KernelVersion"],
    })
}

fn stats(case: &Case) -> (Option<Tokens>, Value) {
    let running = case.docker("ps --quiet");
    let raw = running.lines().map(|id| {
        let path = format!("/containers/{id}/stats?stream=false&one-shot=true");
        Tokens::of(&case.lab().api("GET", &path, b""))
    });
    let curate = |line: &str| {
        let object: Value = serde_json::from_str(line).unwrap();
        json!({
            "name": object["Name"],
            "cpu": object["CPUPerc"],
            "memory": object["MemUsage"],
            "memoryPercent": object["MemPerc"],
            "network": object["NetIO"],
            "pids": object["PIDs"],
        })
    };
    let rows = case.docker("stats --no-stream --format '{{json .}}'");
    let curated: Value = rows.lines().map(curate).collect();
    (Some(raw.sum()), json!({"stats": curated}))
}
