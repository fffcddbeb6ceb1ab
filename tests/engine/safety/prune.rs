//! A prune removes exactly what the docker CLI's prune removes.
//!
//! Each command is run by both, on the same objects.

use std::collections::BTreeSet;
use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::{Value, json};

use crate::support::{BUSYBOX, Case, Lab, wait_until, yes};

/// Only the build cache, since the containerd store fails a full report if a snapshot is removed
/// while it is measured.
const CACHE: &str = "/system/df?type=build-cache";

type Inventory = BTreeSet<String>;

/// Checks that docker and dtool leave the same objects, and that dtool listed those it removed.
///
/// `fill` creates the objects again, and returns the time that replaces `@time`.
#[track_caller]
fn assert_prunes_alike(case: &Case, lines: &[&str], fill: impl Fn() -> String) {
    let mut mcp = case.mcp();
    for line in lines {
        let by_docker = line.replace("@time", &fill());
        let before = inventory(case.lab());
        case.docker(&format!("{by_docker} -f"));
        let expected = inventory(case.lab());

        let by_dtool = line.replace("@time", &fill());
        assert_eq!(inventory(case.lab()), before, "the objects are not alike");
        let answer = mcp.bash_answering(&format!("docker {by_dtool}"), |_| yes());
        assert_eq!(inventory(case.lab()), expected, "{line}\n{}", answer.text);
        answer.assert_ok();

        let Some(question) = answer.questions.first() else {
            assert_eq!(before, expected, "nobody was asked about {line}");
            answer.assert_has("nothing to remove");
            continue;
        };
        assert_ne!(before, expected, "{line} asked about nothing");
        for name in before.iter().filter(|name| !name.starts_with('(')) {
            let mut listed = question
                .message
                .lines()
                .filter(|row| !row.contains("stay behind"));
            let is_listed = listed.any(|row| names_in(row).contains(name));
            assert_eq!(
                is_listed,
                !expected.contains(name),
                "{name} in:\n{}",
                question.message
            );
        }
    }
}

/// Returns the words of a preview's line, except those in parentheses.
fn names_in(line: &str) -> Vec<String> {
    let outside = regex::Regex::new(r"\([^)]*\)")
        .unwrap()
        .replace_all(line, "");
    outside.split([' ', ',']).map(String::from).collect()
}

fn items(list: &Value) -> Vec<Value> {
    list.as_array().cloned().unwrap_or_default()
}

fn text(value: &Value) -> String {
    value
        .as_str()
        .unwrap_or_default()
        .trim_start_matches('/')
        .into()
}

/// Lists every object by name. One with a generated name is described in parentheses instead.
fn inventory(lab: &Lab) -> Inventory {
    let usage = lab.api_get(CACHE);
    let mut found = Inventory::new();
    found.extend(
        items(&lab.api_get("/containers/json?all=1"))
            .iter()
            .map(|container| text(&container["Names"][0])),
    );
    found.extend(
        items(&lab.api_get("/networks"))
            .iter()
            .map(|network| text(&network["Name"]))
            .filter(|name| name != "host"),
    );
    found.extend(
        items(&lab.api_get("/volumes")["Volumes"])
            .iter()
            .map(|volume| match text(&volume["Name"]) {
                name if name.len() == 64 => format!("(volume {})", volume["Labels"]["role"]),
                name => name,
            }),
    );
    for image in items(&lab.api_get("/images/json?all=1")) {
        found.insert(format!("(image {})", image["Labels"]["role"]));
        found.extend(
            items(&image["RepoTags"])
                .iter()
                .map(text)
                .filter(|tag| !tag.starts_with('<')),
        );
    }
    let describe = |record: &Value| format!("{} {}", record["Type"], record["Description"]);
    let cache: Vec<String> = items(&usage["BuildCache"]).iter().map(describe).collect();
    let count = |record| cache.iter().filter(|other| *other == record).count();
    found.extend(
        cache
            .iter()
            .map(|record| format!("({} x {record})", count(record))),
    );
    found
}

fn now() -> String {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap();
    format!("{}.{:09}", now.as_secs(), now.subsec_nanos())
}

fn post(lab: &Lab, path: &str, body: Value) -> Value {
    serde_json::from_str(&lab.api("POST", path, body.to_string().as_bytes())).unwrap()
}

fn create(lab: &Lab, name: &str, image: &str, labels: &Value, host: Value) {
    let body = json!({"Image": image, "Cmd": ["true"], "Labels": labels, "HostConfig": host});
    post(lab, &format!("/containers/create?name={name}"), body);
}

/// Creates a container, volumes and optionally a network for each set of labels.
///
/// Returns a time that only the objects of the set `old` precede.
fn fill_objects(case: &Case, with_networks: bool) -> String {
    let lab = case.lab();
    for kind in ["containers", "networks", "volumes"] {
        lab.api("POST", &format!("/{kind}/prune"), b"");
    }
    let sets = [
        ("old", json!({"a": "1"})),
        ("both", json!({"a": "2", "b": "1"})),
        ("bare", json!({})),
    ];
    let mut times = Vec::new();
    for (role, labels) in sets {
        let mut anonymous = labels.clone();
        anonymous["role"] = json!(role);
        post(lab, "/volumes/create", json!({"Labels": anonymous}));
        for name in [format!("free-{role}"), format!("held-{role}")] {
            post(
                lab,
                "/volumes/create",
                json!({"Name": name, "Labels": labels}),
            );
        }
        let mut host = json!({"Binds": [format!("held-{role}:/data")]});
        if with_networks {
            host["NetworkMode"] = json!(format!("net-{role}"));
            post(
                lab,
                "/networks/create",
                json!({"Name": host["NetworkMode"], "Labels": labels, "Internal": true}),
            );
        }
        create(lab, &format!("box-{role}"), BUSYBOX, &labels, host);
        times.push(now());
    }
    times.swap_remove(0)
}

/// Starts an engine with objects that are in use, which no prune removes.
fn busy_engine() -> Case {
    let case = Lab::private().case();
    case.docker("network create busy");
    case.container(
        "running",
        "--network busy -v busy-data:/data -l a=1",
        "sleep 3600",
    );
    let paused = case.container("paused", "--network none", "sleep 3600");
    case.docker(&format!("pause {paused}"));
    case.docker("volume create -o type=tmpfs -o device=tmpfs with-options");
    case
}

#[test]
#[ignore = "needs a throwaway engine"]
fn containers_and_volumes() {
    let case = busy_engine();
    let mut lines = vec![
        "container prune",
        "container prune --filter label=a",
        "container prune --filter label=a=2 --filter label=b",
        "container prune --filter label!=a --filter label!=b",
        "container prune --filter until=@time",
        "container prune --filter until=1h",
        "volume prune",
        "volume prune --filter label=a=1",
        "volume prune --filter label!=b",
    ];
    if case.lab().api_get("/version")["ApiVersion"] != "1.41" {
        lines.extend([
            "volume prune -a",
            "volume prune --filter all=1 --filter label=b",
        ]);
    }
    assert_prunes_alike(&case, &lines, || fill_objects(&case, false));

    case.write(
        case.home().join(".docker/config.json"),
        r#"{"pruneFilters": ["label!=b"]}"#,
    );
    let lines = [
        "container prune --filter label=a",
        "container prune --filter label=b",
    ];
    assert_prunes_alike(&case, &lines, || fill_objects(&case, false));
    // This is not compared, since the CLI of Docker 28.2 ignores `pruneFilters` if no filter is
    // typed.
    fill_objects(&case, false);
    super::run_approved(&case, "docker container prune").assert_has("box-old");
    assert!(case.exists("container", "box-both"));
}

#[test]
#[ignore = "needs a throwaway engine"]
fn networks_and_the_whole_system() {
    let case = busy_engine();
    let lines = [
        "network prune",
        "network prune --filter label!=a=1",
        "network prune --filter until=@time",
        "system prune --filter until=1h",
        "system prune --volumes --filter label=b",
        "system prune -a --volumes",
    ];
    assert_prunes_alike(&case, &lines, || fill_objects(&case, true));
}

#[test]
#[ignore = "needs a throwaway engine"]
fn images_with_several_tags_and_parents() {
    let case = Lab::private().case();
    let lab = case.lab();
    let none = json!({});
    let mut saved = Vec::new();
    let mut commit = |role: &str, parent: &str, tags: &[&str]| {
        create(lab, "source", parent, &none, json!({}));
        let made = post(
            lab,
            "/commit?container=source",
            json!({"Labels": {"role": role}}),
        );
        lab.api("DELETE", "/containers/source", b"");
        let id = text(&made["Id"]);
        saved.push(id.clone());
        for tag in tags {
            case.docker(&format!("tag {id} {tag}"));
            saved.push(tag.to_string());
        }
        id
    };
    let base = commit("base", BUSYBOX, &["base:1"]);
    let middle = commit("middle", &base, &[]);
    commit("child", &middle, &["child:1", "child:2", "other/child:1"]);
    let time = now();
    let step = commit("step", BUSYBOX, &[]);
    commit("dangling", &step, &[]);
    let parent = commit("parent", BUSYBOX, &["parent:1"]);
    commit("used", &parent, &["used:1", "used:2", "a.example/used:1"]);
    let nameless = commit("nameless", BUSYBOX, &[]);
    case.docker(&format!("save -o images.tar {BUSYBOX} {}", saved.join(" ")));
    let archive = std::fs::read(case.dir().join("images.tar")).unwrap();
    create(lab, "user", "used:1", &none, json!({}));
    create(lab, "user-by-id", &nameless, &none, json!({}));

    let lines = [
        "image prune",
        "image prune --filter label=role=child",
        "image prune -a --filter label=role=child",
        "image prune -a --filter label=role=base",
        "image prune -a --filter label!=role=child",
        "image prune -a",
        // This is last, since the containerd store treats a reloaded image as new.
        "image prune -a --filter until=@time",
    ];
    assert_prunes_alike(&case, &lines, || {
        lab.api("POST", "/images/load", &archive);
        time.clone()
    });
}

#[test]
#[ignore = "needs a throwaway engine"]
fn images_whose_names_are_newer_than_they_are() {
    let case = Lab::private().case();
    let lab = case.lab();
    let none = json!({});
    create(lab, "keeper", BUSYBOX, &none, json!({}));
    let commit = |role: &str, tag: &str| {
        create(lab, "source", BUSYBOX, &none, json!({}));
        post(
            lab,
            &format!("/commit?container=source&repo={tag}"),
            json!({"Labels": {"role": role}}),
        );
        lab.api("DELETE", "/containers/source", b"");
    };
    let fill = || {
        case.try_docker("rm user");
        lab.api("POST", "/images/prune?filters=%7B%22dangling%22%3A%5B%22false%22%5D%2C%22label%22%3A%5B%22role%22%5D%7D", b"");
        commit("first", "app");
        create(lab, "user", "app", &none, json!({}));
        commit("second", "app");
        commit("old", "old");
        let time = now();
        case.docker("tag old renamed");
        time
    };
    assert_prunes_alike(
        &case,
        &["image prune -a --filter until=@time", "image prune -a"],
        fill,
    );
}

#[test]
#[ignore = "needs a throwaway engine"]
fn build_cache() {
    let case = Lab::private().case();
    case.write(
        "Dockerfile",
        format!(
            "FROM {BUSYBOX} AS first\nCOPY Dockerfile /a\n\
             RUN --mount=type=cache,target=/cache cp /a /b\n\
             FROM {BUSYBOX}\nCOPY --from=first /b /c\n"
        ),
    );
    let fill = || {
        case.try_docker("rmi built:1");
        case.lab().api("POST", "/build/prune?all=1", b"");
        case.docker("buildx build -q -t built:1 .");
        wait_until("the builder has let go", || {
            let records = items(&case.lab().api_get(CACHE)["BuildCache"]);
            records.iter().all(|record| record["InUse"] == false)
        });
        now()
    };
    let lines = [
        "builder prune",
        "builder prune -a",
        "builder prune -a --filter until=1h",
        "builder prune --filter type=exec.cachemount",
        "system prune --filter label=a",
    ];
    assert_prunes_alike(&case, &lines, fill);
}

#[test]
fn a_filter_that_docker_rejects_prunes_nothing() {
    let case = Lab::shared().case();
    let mut mcp = case.mcp();
    for filter in ["label!", "name=x", "until=yesterday", "unused-for=1h"] {
        let answer = mcp.bash(&format!("docker container prune -f --filter {filter}"));
        assert!(answer.assert_error().questions.is_empty(), "{filter}");
    }
}
