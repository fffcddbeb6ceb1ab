//! The main job through the official client.

use serde_json::json;

use crate::support::Lab;

#[test]
fn the_official_client_gets_the_same_text_as_the_command_line_in_both_eras() {
    let case = Lab::shared().case();
    let name = case.name("idle");
    case.docker(&format!("create --name {name} lab/busybox:1"));
    let line = format!("docker ps -a -f name={name}");
    let call = |arguments| json!({"tool": "docker_bash", "arguments": arguments});
    for era in ["legacy", "2026-07-28"] {
        let steps = json!([call(json!({"command": line})), call(json!({"command": "sudo docker ps"})), call(json!({"cmd": 1})), {"list": "tools"}]);
        let steps = &case.python_client(json!({"era": era, "steps": steps}))["steps"];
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
