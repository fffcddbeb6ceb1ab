//! What masking must hide, and must leave alone, in the output of real programs.

use crate::support::real::{POSTGRES, REDIS};
use crate::support::{BUSYBOX, Case, Lab};

fn allow_exec(case: &Case) {
    case.write_policy("version = 1\n[exec]\ncontainers = [\"*\"]");
}

const SOURCE: &str = r#"auth = f"Authorization: Bearer {key}"
dsn = f"postgresql://{user}:{pw}@{host}:{port}/{name}"
password = os.environ["DB_PASSWORD"]
SECRET_KEY = config("SECRET_KEY")
api_key = settings.api_key
def login(user: str, password: str) -> Token:
    access_token = create_access_token(data={"sub": user.email})
    return {"access_token": access_token, "token_type": "bearer"}
const secret = process.env.JWT_SECRET;
password: z.string().min(8),
conn = connect(host=host, password=db_password)
cursor.execute("SELECT 1 FROM sessions WHERE token = $1")
{ user: 'app', password: undefined }
FALLBACK_PASSWORD = "Plum-47-orchard"
"#;

#[test]
fn source_code_stays_whole_but_for_a_literal_secret() {
    let case = Lab::shared().case();
    allow_exec(&case);
    let file = case.write("conf.py", SOURCE);
    let name = case.container("app", "", "sleep 600");
    case.docker(&format!("cp {} {name}:/conf.py", file.display()));
    let line = format!("docker exec {name} cat /conf.py");
    for reply in [case.bash(&line), case.shell(&line)] {
        assert_eq!(
            reply.text.trim(),
            SOURCE.replace("Plum-47-orchard", "***").trim()
        );
    }
}

#[test]
#[ignore = "needs a throwaway engine"]
fn real_programs_give_away_no_secret_in_errors_and_traces() {
    let case = Lab::real().case();
    allow_exec(&case);
    let client = case.name("client");
    case.try_docker(&format!(
        "run --name {client} --network none --entrypoint sh -e 'DATABASE_URL=postgres://app:Big@Harbor7@db/shop' \
         {POSTGRES} -c 'psql $DATABASE_URL'"
    ));
    case.try_docker(&format!("logs {client}"))
        .assert_has("\"Harbor7@db\"");
    for line in [
        format!("docker logs {client}"),
        format!("docker why {client}"),
    ] {
        for reply in [case.bash(&line), case.shell(&line)] {
            reply.assert_has("***@db").assert_lacks("Harbor");
        }
    }

    let cache = case.name("cache");
    case.write(
        "trace.sh",
        "redis-server --daemonize yes --save '' >/dev/null\n\
         until redis-cli ping >/dev/null 2>&1; do sleep 0.1; done\n\
         redis-cli monitor >/tmp/trace &\n\
         until grep -qs HSET /tmp/trace; do redis-cli HSET ann password Sw0rdfish >/dev/null; sleep 0.1; done\n\
         cat /tmp/trace\n",
    );
    case.sh(&format!(
        "docker run -i --name {cache} --network none --entrypoint sh {REDIS} <trace.sh"
    ))
    .assert_has("\"password\" \"Sw0rdfish\"");
    case.bash(&format!("docker logs {cache}"))
        .assert_has("\"password\" \"***\"")
        .assert_lacks("Sw0rdfish");
}

#[test]
fn a_secret_on_the_line_after_its_label_is_masked_in_logs() {
    let case = Lab::shared().case();
    case.write(
        "log.txt",
        "Your generated admin password is:\n\n    Xk29vLq8Hd73\n\n\
         DETAIL:  Key (api_key)=(Zr48mWp2Kd91) already exists.\n\
         1700000000.1 [0 10.0.0.2:4000] \"AUTH\" \"app\" \"swordfish\"\n\
         sent https://shop.test/reset-password/Jq7Lw2Xv9Kz4Pm6Rt8Yb\n",
    );
    let name = case.name("app");
    case.sh(&format!(
        "docker run -i --name {name} --network none {BUSYBOX} cat <log.txt"
    ))
    .assert_status(0);
    let line = format!("docker logs {name}");
    for reply in [case.bash(&line), case.shell(&line)] {
        reply
            .assert_lacks("Xk29vLq8Hd73")
            .assert_has("Key (api_key)=(***) already")
            .assert_has("\"AUTH\" \"app\" \"***\"")
            .assert_has("/reset-password/***");
    }
}
