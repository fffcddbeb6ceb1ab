//! No command is denied merely for being unknown.
//!
//! Each command in docker's own help either is in dtool's table with all of its flags, or needs
//! approval.

use std::os::unix::fs::symlink;
use std::path::Path;

use dtool::command::{FlagSpec, Invocation, Verb};
use regex::Regex;

use super::{approve, read};
use crate::support::{Case, Lab, Run, tools};

struct HelpWalk<'a> {
    case: &'a Case,
    path: String,
    command: Regex,
    flag: Regex,
    /// The commands that are not in the table, and so must need approval.
    unknown_commands: Vec<String>,
    faults: Vec<String>,
    flags_seen: usize,
}

impl HelpWalk<'_> {
    fn visit(&mut self, verb: &str) {
        let mut docker = self.case.command("docker");
        let help = docker
            .env("PATH", &self.path)
            .args(verb.split_whitespace())
            .arg("--help")
            .run()
            .text;
        let lists_commands = |section: &&str| {
            let heading = section.trim_start().lines().next();
            heading.is_some_and(|heading| heading.ends_with("Commands:"))
        };
        let subcommands: Vec<_> = help
            .split("\n\n")
            .filter(lists_commands)
            .flat_map(|section| self.command.captures_iter(section))
            .map(|found| format!("{verb} {}", &found[1]))
            .collect();
        let row = Verb::named(verb.trim());
        if verb == " compose" {
            self.check_project_flags(&help);
        }
        if !subcommands.is_empty() {
            for subcommand in &subcommands {
                // `builder` is buildx under another name.
                if subcommand != " builder" {
                    self.visit(subcommand);
                }
            }
        } else if let Some(row) = row {
            self.check_flags(verb, row, &help);
        } else {
            self.unknown_commands.push(verb.into());
        }
    }

    /// Checks that dtool can parse each flag that goes between `compose` and its verb.
    fn check_project_flags(&mut self, help: &str) {
        for found in self.flag.captures_iter(help) {
            let value = found.get(3).map_or("", |_| "=1");
            let argv = [
                "docker",
                "compose",
                &format!("--{}{value}", &found[2]),
                "ps",
            ]
            .map(String::from);
            self.faults.extend(
                Invocation::parse(&argv)
                    .err()
                    .map(|error| error.to_string()),
            );
        }
    }

    fn check_flags(&mut self, verb: &str, row: &Verb, help: &str) {
        for found in self.flag.captures_iter(help) {
            let letter = found
                .get(1)
                .and_then(|letter| letter.as_str().chars().next());
            let takes_value = found.get(3).is_some();
            let fits = |spec: &FlagSpec| {
                spec.takes_value == takes_value && (letter.is_none() || letter == spec.letter)
            };
            self.flags_seen += 1;
            match row
                .flag_specs()
                .iter()
                .find(|spec| spec.has_name(&found[2]))
            {
                Some(spec) if fits(spec) => {}
                Some(spec) => self.faults.push(format!(
                    "{verb}: {} is {spec:?} in the table",
                    found[0].trim()
                )),
                None => self
                    .faults
                    .push(format!("{verb}: the table lacks --{}", &found[2])),
            }
        }
    }
}

fn walk(case: &Case, first_on_path: &Path) {
    let mut walk = HelpWalk {
        case,
        path: format!(
            "{}:{}",
            first_on_path.display(),
            std::env::var("PATH").unwrap()
        ),
        command: Regex::new(r"(?m)^  ([a-z][\w-]*)\*? ").unwrap(),
        flag: Regex::new(r"(?m)^  (?:-(\w), |    )--([\w-]+)( \S+)?(?:  |$)").unwrap(),
        unknown_commands: Vec::new(),
        faults: Vec::new(),
        flags_seen: 0,
    };
    walk.visit("");
    assert!(
        walk.flags_seen > 800 && walk.unknown_commands.len() > 40,
        "too little was read from the help"
    );
    for line in &walk.unknown_commands {
        let reply = case
            .dtool(&["shell", "-c", &format!("docker{line}")])
            .env("PATH", &walk.path)
            .run();
        if reply.status != 77
            || !reply.text.contains("dtool cannot tell what")
            || !reply.text.starts_with("not confirmed")
        {
            walk.faults
                .push(format!("docker{line} did not ask: {}", reply.text));
        }
    }
    assert!(walk.faults.is_empty(), "{}", walk.faults.join("\n"));
}

#[test]
#[ignore = "needs a throwaway engine and micromamba"]
fn each_verb_and_flag_of_the_newest_cli_has_a_row_or_asks() {
    let lab = Lab::private();
    let programs = tools::fetched("newest-cli");
    let case = lab.case();
    let compose = case.home().join(".docker/cli-plugins/docker-compose");
    std::fs::remove_file(&compose).unwrap();
    symlink(programs.join("docker-compose"), compose).unwrap();
    walk(&case, &programs);
}

#[test]
fn after_approval_the_real_docker_runs_what_dtool_does_not_know() {
    let case = Lab::shared().case();
    let create = "docker context create other --docker host=unix:///none.sock";
    case.shell(create)
        .assert_status(77)
        .assert_lacks("docker_bash");
    approve(&case);
    case.shell(create).assert_status(0);
    assert!(case.docker("context ls -q").contains("other"));

    let data = case.docker(&format!("volume create {}", case.name("data")));
    for odd in ["-v", "--help", "--", "--frobnicate"] {
        case.shell(&format!(
            "docker -H {} {odd} volume rm {data} >f",
            case.lab().host()
        ))
        .assert_status(77);
    }
    // The rest of a command with such a flag is judged as usual.
    let web = case.container("web", "--network none --label dtool.protect", "sleep 600");
    case.shell(&format!("docker rm --link -f {web}"))
        .assert_status(77)
        .assert_has("protects");
    case.write(
        "compose.yaml",
        "services: {a: {image: none, privileged: true}}",
    );
    case.shell("docker compose --verbose up -d")
        .assert_status(77)
        .assert_has("--verbose")
        .assert_has("all privileges");
    case.write_policy("version = 1\n[verbs]\ndeny = ['unknown']");
    case.shell("docker context rm other")
        .assert_status(77)
        .assert_has("denied");
}

#[test]
fn help_lists_dtools_own_commands_only_if_the_agent_reads_it() {
    let case = Lab::shared().case();
    for line in [
        "docker help",
        "docker --help",
        "docker",
        "docker help 2>&1 | cat",
    ] {
        let reply = case.shell(line);
        for verb in [
            "Usage:",
            "docker why [",
            "docker undo [",
            "docker snapshot [",
        ] {
            reply.assert_has(verb);
        }
    }
    assert!(
        !case
            .shell("docker compose --help")
            .text
            .contains("docker why")
    );
    case.shell("docker help >f").assert_status(0);
    assert!(read(&case, "f").contains("Usage:") && !read(&case, "f").contains("docker why"));
}

#[test]
fn harmless_reads_help_and_typos_need_no_approval() {
    let case = Lab::shared().case();
    case.shell("docker buildx ls >f").assert_status(0);
    assert!(read(&case, "f").contains("default"));
    case.bash("docker buildx ls")
        .assert_status(0)
        .assert_has("default");
    case.shell("docker-compose --version")
        .assert_has("Compose version");
    case.shell("docker swarm init --help")
        .assert_status(0)
        .assert_has("--advertise-addr");
    for line in [
        "docker search 127.0.0.1:1/x",
        "docker manifest inspect 127.0.0.1:1/x",
        "docker lgos x",
        "docker compose upp",
        "docker volume remvoe x",
        "docker stop --tiem 1 x",
    ] {
        let ours = case.shell(line);
        let theirs = case.sh(line);
        assert_eq!(
            (ours.status, ours.text.lines().next()),
            (theirs.status, theirs.text.lines().next()),
            "{line}"
        );
    }
    assert!(!case.state_dir().join("waiting").exists());
}
