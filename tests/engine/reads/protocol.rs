//! The MCP protocol: the official client, the tool schemas and the tool annotations.

use serde_json::json;

use crate::support::{Lab, Mcp};

#[test]
fn the_official_client_gets_the_same_text_as_the_cli_in_both_protocol_versions() {
    let case = Lab::shared().case();
    let name = case.name("idle");
    case.docker(&format!("create --name {name} lab/busybox:1"));
    let line = format!("docker ps -a -f name={name}");
    let call = |arguments| json!({"tool": "docker_bash", "arguments": arguments});
    for protocol in ["legacy", "2026-07-28"] {
        let steps = json!([call(json!({"command": line})), call(json!({"command": "sudo docker ps"})), call(json!({"cmd": 1})), {"list": "tools"}]);
        let steps = &case.python_client(json!({"era": protocol, "steps": steps}))["steps"];
        assert_eq!(
            (&steps[0]["text"], &steps[0]["is_error"]),
            (
                &json!(format!("{name} lab/busybox:1 created")),
                &json!(false)
            )
        );
        assert_eq!(steps[0]["text"], case.bash(&line).text);
        assert!(steps[0]["result"].get("structuredContent").is_none());
        assert!(
            steps[1]["is_error"] == true && steps[2]["is_error"] == true,
            "{steps}"
        );
        assert_eq!(steps[3]["result"]["tools"].as_array().unwrap().len(), 2);
    }
}

#[test]
fn the_tool_schemas_change_only_on_purpose() {
    let tools = Lab::shared().case().mcp().request("tools/list", json!({}));
    insta::assert_snapshot!(serde_json::to_string_pretty(&tools["tools"]).unwrap());
}

/// Returns the annotations that are true, for `docker_bash` and for `dockerize`.
fn hints(mcp: &mut Mcp) -> [String; 2] {
    let listing = mcp.request("tools/list", json!({}));
    [0, 1].map(|tool| {
        let given = &listing["tools"][tool]["annotations"];
        let mut names = vec!["readOnly", "destructive", "idempotent", "openWorld"];
        names.retain(|name| given[format!("{name}Hint")].as_bool().unwrap());
        names.join(" ")
    })
}

#[test]
fn the_annotations_follow_the_policy() {
    const ANYTHING: &str = "destructive openWorld";
    const READS: &str = "readOnly idempotent openWorld";
    const READS_LOCALLY: &str = "readOnly idempotent";
    const NO_FLAG: &str = "\n[flags]\ndeny = ['compose config --output']";
    let case = Lab::shared().case();
    #[rustfmt::skip]
    let policies = [
        ("", "", [ANYTHING, ANYTHING]),
        ("deny = ['rm', 'rmi', 'volume rm', 'system prune', 'compose down']", "", [ANYTHING, ANYTHING]),
        ("deny = ['build']", "", [ANYTHING, READS_LOCALLY]),
        ("deny = ['changes']", NO_FLAG, [READS, READS_LOCALLY]),
        ("deny = ['changes', 'compose config']", "", [READS, READS_LOCALLY]),
        ("deny = ['changes']\nconfirm = ['unknown']", NO_FLAG, [READS, READS_LOCALLY]),
        ("deny = ['changes']\nconfirm = ['exec']", NO_FLAG, [ANYTHING, READS_LOCALLY]),
        ("deny = ['changes']\nallow = ['volume create']", NO_FLAG, ["openWorld", READS_LOCALLY]),
        ("deny = ['*']\nallow = ['ps', 'logs']", "", [READS_LOCALLY, READS_LOCALLY]),
        ("deny = ['*']\nconfirm = ['rm']", "", ["destructive", READS_LOCALLY]),
    ];
    for (verbs, flags, expected) in policies {
        case.write_policy(&format!("version = 1\n[verbs]\n{verbs}{flags}"));
        assert_eq!(hints(&mut case.mcp()), expected, "{verbs}{flags}");
    }
}

#[test]
fn a_tool_is_marked_read_only_exactly_if_it_cannot_write_a_file() {
    let case = Lab::shared().case();
    case.write("compose.yaml", "services: {web: {image: lab/busybox:1}}");
    let page = case.write("site/index.html", "hello");
    let site = page.parent().unwrap();
    let writes = ["docker compose config -o flag", "docker ps > redirection"];
    let tries = |mut mcp: Mcp| {
        for line in writes {
            mcp.bash(line);
        }
        mcp.call(
            "dockerize",
            json!({"appPath": site, "stopAfter": "dockerfile"}),
        );
        let files = ["flag", "redirection", "site/Dockerfile"].into_iter();
        let written = files.filter(|file| std::fs::remove_file(case.dir().join(file)).is_ok());
        (
            hints(&mut mcp).map(|names| names.contains("readOnly")),
            written.collect::<Vec<_>>(),
        )
    };
    let read_only = Mcp::start(case.dtool(&["--policy", "read-only", "mcp"]));
    assert_eq!(tries(read_only), ([true, true], vec![]));
    let no_flag = "[flags]\ndeny = ['compose config --output']";
    for (rest, are_read_only, file) in [
        (String::new(), [false, true], "flag"),
        (
            format!("allow = ['cp']\n{no_flag}"),
            [false, true],
            "redirection",
        ),
        (
            format!("allow = ['build']\n{no_flag}"),
            [false, false],
            "site/Dockerfile",
        ),
    ] {
        case.write_policy(&format!("version = 1\n[verbs]\ndeny = ['changes']\n{rest}"));
        assert_eq!(tries(case.mcp()), (are_read_only, vec![file]));
    }
}
