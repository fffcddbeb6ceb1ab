//! What each of dtool's own commands does.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use clap::CommandFactory;

use super::args::{Arguments, AskArguments, Command, DockerizeArguments};
use super::{approvals, audit, doctor, trash};
use crate::base::{Error, Result, join_lines, join_words, one_line, plain_line};
use crate::dockerize::Dockerize;
use crate::frontend::ask::{Agent, Endpoint, Step};
use crate::frontend::shim::mark::Mark;
use crate::frontend::shim::shell;
use crate::frontend::terminal::until_interrupted;
use crate::frontend::{clients, terminal, worker};
use crate::job::Reply;
use crate::render::trash::overview;
use crate::session::{Dtool, Request, Settings, existing_dir};
use crate::syntax::quote;

fn done(text: String) -> Reply {
    Reply { text, status: 0 }
}

pub fn run(arguments: Arguments) -> Result<Reply> {
    let settings = Settings {
        policy: arguments.policy,
        roots: arguments.root,
        ssh_config: arguments.ssh_config,
        binary: clients::binary::as_started(),
    };
    // These come before each of an agent's commands, and need no runtime.
    match arguments.command {
        Command::Hook { client } => Ok(done(clients::hook::answer(client, &settings)?)),
        Command::Shell {
            mark: Some(pid), ..
        } => Ok(done(shell::mark(pid, &settings))),
        Command::Shell { line, program, .. } => {
            match shell::become_shell(&settings, line, program)? {}
        }
        command => terminal::on_runtime(true, serve(command, settings)),
    }
}

async fn serve(command: Command, settings: Settings) -> Result<Reply> {
    let open = || Dtool::open(&settings);
    Ok(match command {
        Command::Hook { .. } | Command::Shell { .. } => done(String::new()),
        Command::Setup {
            client,
            remove: false,
            dry_run,
        } => done(clients::setup::install(client, dry_run, &settings)?),
        Command::Setup {
            client, dry_run, ..
        } => done(clients::setup::remove(client, dry_run)?),
        Command::Bash { line, .. } if worker::is_needed(&line) => worker::delegate().await?,
        Command::Bash { line, host, cwd } => {
            let cwd = cwd.map(absolute).transpose()?;
            bash(
                &open()?,
                Request {
                    command: line,
                    host,
                    cwd,
                },
            )
            .await?
        }
        Command::Undo { id, names } => {
            let words = ["docker", "undo"].map(String::from).into_iter();
            let line = quote(Vec::from_iter(words.chain(id).chain(names)));
            bash(&open()?, Request::line(line)).await?
        }
        Command::Trash { id, empty: true } => done(trash::empty(&*open()?, id).await?),
        Command::Trash { id: Some(id), .. } => {
            bash(&open()?, Request::line(quote(["docker", "trash", &id]))).await?
        }
        Command::Trash { .. } => {
            let dtool = open()?;
            done(overview(&dtool.trash(), &dtool.gate.policy))
        }
        Command::Check { line, shell } => {
            let decision = match shell {
                true => Dtool::open_in_shell(&Mark::fresh(&settings, |folder| folder).settings())?
                    .check_in_shell(&line),
                false => open()?.check(&line),
            };
            done(format!(
                "{}\n{}",
                decision.verdict,
                one_line(&crate::text::mask::Masker::default().text(&decision.reason))
            ))
        }
        Command::Mcp { http, allow_host } => {
            let dtool = open()?;
            let serve = async {
                match http {
                    Some(address) => {
                        crate::frontend::mcp::http::serve(&dtool, address, &allow_host).await
                    }
                    None => crate::frontend::mcp::serve_stdio(&dtool).await,
                }
            };
            let served =
                tokio::select! { served = serve => served, () = terminal::interrupted() => Ok(()) };
            dtool.close().await;
            served.map(|()| done(String::new()))?
        }
        Command::Approve { list: true, .. } => done(approvals::list(&open()?.gate)),
        Command::Approve {
            revoke: Some(names),
            ..
        } => done(approvals::revoke(&open()?.gate, &names)?),
        Command::Approve { watch, .. } => done(terminal::approve(&*open()?, watch)?),
        Command::Audit { last } => done(audit::show(last)?),
        Command::Policy => done(open()?.gate.policy.to_string()),
        Command::Doctor => doctor::doctor(&settings).await,
        Command::Hosts => {
            let states = open()?.host_states().await.into_iter();
            done(join_lines(
                states.map(|(host, state)| join_words([host, state])),
            ))
        }
        Command::Analyze { path, json } => {
            done(analyze(&*open()?, &path, !settings.roots.is_empty(), json)?)
        }
        Command::Dockerize(arguments) => {
            let (dtool, request) = (open()?, dockerize_request(arguments)?);
            until_interrupted(&dtool, async {
                Ok(terminal::attend(dtool.session().dockerize(request)).await)
            })
            .await?
        }
        Command::Ask(arguments) => {
            let dtool = open()?;
            until_interrupted(&dtool, ask(&dtool, arguments)).await?
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "dtool", &mut script);
            done(String::from_utf8_lossy(&script).into_owned())
        }
    })
}

async fn bash(dtool: &Arc<Dtool>, request: Request) -> Result<Reply> {
    let job = dtool.session().for_a_shell().bash(request);
    let reply = until_interrupted(dtool, async { Ok(terminal::attend(job).await) }).await?;
    Ok(worker::deliver(dtool, reply).await)
}

fn absolute(path: PathBuf) -> Result<PathBuf> {
    std::path::absolute(path).map_err(Error::failed)
}

/// A person may analyze any folder, unless they have set roots themselves.
fn analyze(dtool: &Dtool, path: &Path, has_given_roots: bool, json: bool) -> Result<String> {
    let folder = existing_dir(path)?;
    let boundary = match crate::dockerize::root_of(dtool, &folder) {
        Err(_) if !has_given_roots => &folder,
        root => root?,
    };
    let analysis =
        crate::dockerize::app::analyze(&folder, boundary, None).map_err(Error::failed)?;
    if json {
        serde_json::to_string(&analysis).map_err(Error::failed)
    } else {
        Ok(analysis.to_string())
    }
}

fn dockerize_request(arguments: DockerizeArguments) -> Result<Dockerize> {
    Ok(Dockerize {
        app_path: absolute(arguments.path)?,
        port: arguments.port,
        stop_after: arguments.stop_after,
        dockerfile: None,
        tag: arguments.tag,
        name: arguments.name,
        base_image: arguments.base_image,
        copyright: arguments.copyright,
        json: arguments.json,
    })
}

async fn ask(dtool: &Arc<Dtool>, arguments: AskArguments) -> Result<Reply> {
    let base_url = arguments
        .base_url
        .or_else(|| std::env::var("OPENAI_API_BASE").ok())
        .filter(|url| !url.is_empty());
    let base_url = base_url.ok_or(Error::failed("name an OpenAI-compatible endpoint with --base-url or OPENAI_BASE_URL, such as http://localhost:11434/v1; nothing was sent"))?;
    let endpoint = Endpoint {
        base_url,
        model: arguments.model,
        api_key: std::env::var("OPENAI_API_KEY").ok(),
        timeout: Duration::from_secs(arguments.timeout),
    };
    let agent = Agent {
        session: dtool.session(),
        endpoint,
        max_steps: arguments.max_steps,
    };
    let show = |step: Step<'_>| {
        let (mark, text) = match step {
            Step::Thought(text) => ("", text),
            Step::Call(text) => ("> ", text),
            Step::Result(text) => ("  ", text),
        };
        text.lines()
            .filter(|_| !arguments.quiet)
            .for_each(|line| eprintln!("{mark}{}", plain_line(line)));
    };
    let answer = agent.run(&arguments.text, terminal::attend, show).await?;
    Ok(done(
        answer
            .lines()
            .map(plain_line)
            .collect::<Vec<_>>()
            .join("\n"),
    ))
}
