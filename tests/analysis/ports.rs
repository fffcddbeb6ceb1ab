//! Detection of the port that an app listens on.

use super::*;

#[test]
fn the_apps_own_port_is_found() {
    for code in [
        "app.run(debug=True,\n  port=5050)",
        "app.run(port=int(os.environ.get('WEB', '5050')))",
        "port = int(os.getenv('PORT', 5050))",
        "db = connect(port=5432)\n# app.run(port=1234)\napp.run('0.0.0.0', 5050)",
    ] {
        let app = App::flask().with("app.py", format!("{FLASK}{code}"));
        assert_eq!(app.analysis().port, Some(5050), "{code}");
    }
    for code in [
        "app.listen(5050, () => console.log('up'))",
        "const port = Number(process.env.PORT ?? '5050');",
        "const db = {\n  port: 5432,\n};\nconst PORT = 5050;\napp.listen(PORT, () => { open({port: 99}) })",
        "server.listen({ host, port: 5050 })",
    ] {
        let app = App::express().with("server.js", code);
        assert_eq!(app.analysis().port, Some(5050), "{code}");
    }
    let code = "port := os.Getenv(\"PORT\")\nif port == \"\" {\n\tport = \"5050\"\n}";
    let go = App::new(&[("go.mod", "module a")]).with("main.go", format!("{GO_MAIN}{code}"));
    assert_eq!(go.analysis().port, Some(5050));
}

#[test]
fn the_port_argument_overrides_the_apps_port_or_says_why_it_cannot() {
    let flask = App::flask().with("app.py", format!("{FLASK}app.run(port=5050)"));
    let analysis = app::analyze(&flask.root, &flask.root, Some(9000)).unwrap();
    assert_has(&dockerfile(&analysis), "0.0.0.0:9000");
    assert!(analysis.notes.is_empty());
    let fixed = App::express().with("server.js", "app.listen(5050)");
    let analysis = app::analyze(&fixed.root, &fixed.root, Some(9000)).unwrap();
    assert_has(&analysis.to_string(), "server.js always listens on 5050");
}

#[test]
fn only_the_final_stages_tcp_port_is_exposed() {
    for (text, port) in [
        ("FROM a\r\nexpose 53/udp \\\r\n 81/tcp 82\r\n", Some(81)),
        ("FROM a AS b\nEXPOSE 1\nFROM c\n# EXPOSE 2", None),
        (
            "FROM a AS Base\nEXPOSE 81\nFROM --platform=x base",
            Some(81),
        ),
        (
            "ARG P=81\nFROM a\nARG P\nENV PORT=$P\nEXPOSE ${PORT}",
            Some(81),
        ),
        ("FROM a\nEXPOSE ${PORT:-81}", Some(81)),
        ("FROM a\nEXPOSE 9229 7000", Some(7000)),
        ("FROM a\nEXPOSE 443\nEXPOSE 5005 80", Some(80)),
        ("FROM a\nEXPOSE 5678", Some(5678)),
        ("FROM a\nENV PORT=82\nEXPOSE 81 82", Some(82)),
        ("FROM a\nEXPOSE 81 82\nCMD serve --port 82", Some(82)),
        (
            "FROM a\nEXPOSE 81 82\nCMD [\"node\", \"--inspect=0.0.0.0:81\"]",
            Some(82),
        ),
        (
            "FROM a\nEXPOSE 81 82\nCMD python -m debugpy --listen 0.0.0.0:81 a.py",
            Some(82),
        ),
        ("FROM a\nEXPOSE 0 70000 $UNSET", None),
    ] {
        assert_eq!(app::exposed_port(text), port, "{text}");
    }
}

#[test]
fn an_existing_dockerfile_gives_the_port_despite_a_broken_manifest() {
    let app = App::new(&[
        ("package.json", "{"),
        ("Dockerfile", "FROM a\nCMD [\"a\", \"--port\", \"81\"]"),
    ]);
    let analysis = app.analysis();
    assert_eq!(
        analysis.existing_dockerfile,
        Some(app.root.join("Dockerfile"))
    );
    assert_eq!(
        (analysis.app_type, analysis.port),
        (AppType::Unknown, Some(81))
    );
}

#[test]
fn other_exposed_ports_are_named() {
    let text = App::new(&[("Dockerfile", "FROM a\nEXPOSE 9229 7000")])
        .analysis()
        .to_string();
    assert_has(&text, "port 7000");
    assert_has(&text, "also exposes 9229");
}
