//! Runs each of dtool's own subcommands.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use clap::CommandFactory;

use super::args::{ApproveArguments, Arguments, AskArguments, Command, DockerizeArguments};
use super::{approve, audit, doctor, plain_lines, status, stored_approvals, trash};
use crate::base::{Error, Result, join_lines, join_words, one_line, plain_line};
use crate::dockerize::Dockerize;
use crate::frontend::ask::{Agent, Endpoint, Step};
use crate::frontend::shim::shell;
use crate::frontend::shim::shell_info::ShellInfo;
use crate::frontend::{clients, mcp, session_id, terminal, worker};
use crate::gate::Verdict;
use crate::job::{Job, Reply};
use crate::model::AgentSession;
use crate::render::trash::overview;
use crate::session::{Dtool, Request, Session, Settings, existing_dir};
use crate::syntax::TrashVerb;
use crate::syntax::quote;
use crate::text::mask::Masker;

/// Runs a subcommand, and returns what to print and the exit status.
pub fn run(arguments: Arguments) -> Result<Reply> {
    let settings = Settings {
        policy: arguments.policy,
        roots: arguments.root,
        ssh_config: arguments.ssh_config,
        binary: clients::binary::invocation_path(),
    };
    // `hook` and `shell` run before each of an agent's commands, so they save the start of a runtime.
    match arguments.command {
        Command::Hook { client } => clients::hook::respond(client, &settings).map(success),
        Command::Shell {
            mark: Some(pid), ..
        } => Ok(success(shell::shell_info_for(pid, &settings))),
        Command::Shell { line, program, .. } => {
            // This replaces the process, so it returns only an error.
            match shell::exec_shell(&settings, line, program)? {}
        }
        command => terminal::block_on(true, run_async(command, &settings)),
    }
}

async fn run_async(command: Command, settings: &Settings) -> Result<Reply> {
    let open = || Dtool::open(settings);
    match command {
        // `run` has handled these.
        Command::Hook { .. } | Command::Shell { .. } => Ok(success(String::new())),
        Command::HookCheckpoint => run_hook_checkpoint(&open()?).await,
        Command::Setup {
            client,
            remove: false,
            dry_run,
        } => clients::setup::install(client, dry_run, settings).map(success),
        Command::Setup {
            client,
            remove: true,
            dry_run,
        } => clients::setup::remove(client, dry_run).map(success),
        Command::Bash { line, .. } if worker::is_needed(&line) => worker::run_in_worker().await,
        Command::Bash { line, host, cwd } => {
            let request = Request {
                command: line,
                host,
                cwd: cwd.map(absolute).transpose()?,
            };
            run_line(&open()?, request).await
        }
        Command::Undo { id, names } => run_line(&open()?, undo_request(id, names)).await,
        Command::Trash {
            id: Some(id),
            export: Some(name),
            ..
        } => trash::export(&*open()?, &id, &name).map(|()| success(String::new())),
        Command::Trash { id, empty, .. } => run_trash(&open()?, id, empty).await,
        Command::Check { line, shell } => check(settings, &line, shell).map(success),
        Command::Mcp { http, allow_host } => serve_mcp(&open()?, http, &allow_host).await,
        Command::Approve(arguments) => run_approve(&open()?, arguments).map(success),
        Command::Status { sessions, host } => {
            let session = cli_session(&open()?);
            let filter = sessions.into_filter();
            Ok(success(
                status::describe(&session, host.as_deref(), &filter).await,
            ))
        }
        Command::Clean { sessions, host } => {
            let dtool = open()?;
            let job = cli_session(&dtool).clean(host, sessions.into_filter());
            run_job(&dtool, job).await
        }
        Command::Audit { last, sessions } => {
            audit::print_log(last, &sessions.into_filter()).map(success)
        }
        Command::Policy => Ok(success(open()?.gate.policy.to_string())),
        Command::Doctor => Ok(doctor::diagnose(settings).await),
        Command::Hosts => list_hosts(settings).await.map(success),
        Command::Analyze { path, json } => analyze(settings, &path, json).map(success),
        Command::Dockerize(arguments) => dockerize(&open()?, arguments).await,
        Command::Ask(arguments) => {
            let dtool = open()?;
            terminal::until_interrupted(&dtool, ask(&dtool, arguments)).await
        }
        Command::Completions { shell } => Ok(success(completion_script(shell))),
    }
}

fn success(text: String) -> Reply {
    Reply { text, status: 0 }
}

fn absolute(path: PathBuf) -> Result<PathBuf> {
    std::path::absolute(path).map_err(Error::failed)
}

/// Returns the session of whoever has run dtool: an agent, or the user at a terminal.
fn caller_session(dtool: &Arc<Dtool>) -> Session {
    let id = if terminal::has_user() {
        Some(AgentSession::terminal_id())
    } else {
        session_id::current()
    };
    dtool.session().with_id(id)
}

fn cli_session(dtool: &Arc<Dtool>) -> Session {
    caller_session(dtool).for_cli()
}

async fn run_line(dtool: &Arc<Dtool>, request: Request) -> Result<Reply> {
    let reply = run_job(dtool, cli_session(dtool).bash(request)).await?;
    Ok(worker::send_reply_and_wait(dtool, reply).await)
}

async fn run_job(dtool: &Arc<Dtool>, job: Job) -> Result<Reply> {
    let work = async { Ok(terminal::run_interactively(job).await) };
    terminal::until_interrupted(dtool, work).await
}

fn run_approve(dtool: &Arc<Dtool>, arguments: ApproveArguments) -> Result<String> {
    let gate = &dtool.gate;
    if arguments.list {
        Ok(stored_approvals::list(gate))
    } else if let Some(names) = &arguments.revoke {
        stored_approvals::revoke(gate, names)
    } else if let Some(lifetime) = arguments.unattended {
        approve::approve_unattended(&caller_session(dtool), lifetime)
    } else if arguments.watch {
        approve::watch(gate).map(|()| String::new())
    } else {
        approve::answer_waiting(gate)
    }
}

fn undo_request(id: Option<String>, names: Vec<String>) -> Request {
    let mut argv = vec!["docker".to_owned(), "undo".to_owned()];
    argv.extend(id);
    argv.extend(names);
    Request::line(quote(argv))
}

/// Nobody has typed this command, so it must leave no request and no refusal behind.
async fn run_hook_checkpoint(dtool: &Arc<Dtool>) -> Result<Reply> {
    if dtool.gate.policy.verdict_on(TrashVerb::Snapshot) != Verdict::Allow {
        return Ok(success(String::new()));
    }
    let job = cli_session(dtool).bash(Request::line("docker snapshot --auto"));
    terminal::until_interrupted(dtool, async { Ok(job.unattended().await) }).await
}

async fn run_trash(dtool: &Arc<Dtool>, id: Option<String>, empty: bool) -> Result<Reply> {
    if empty {
        return trash::empty(&caller_session(dtool), id).await.map(success);
    }
    match id {
        Some(id) => run_line(dtool, Request::line(quote(["docker", "trash", &id]))).await,
        None => Ok(success(overview(&dtool.trash(), &dtool.gate.policy, true))),
    }
}

/// Returns the policy's verdict on a line, and below it the reason.
fn check(settings: &Settings, line: &str, as_shell_line: bool) -> Result<String> {
    let decision = if as_shell_line {
        let shell_settings = ShellInfo::new(settings, |cwd| cwd).settings();
        Dtool::open_in_shell(&shell_settings)?.check_in_shell(line)
    } else {
        Dtool::open(settings)?.check(line)
    };
    let reason = one_line(&Masker::default().text(&decision.reason));
    Ok(format!("{}\n{reason}", decision.verdict))
}

async fn serve_mcp(
    dtool: &Arc<Dtool>,
    http_address: Option<SocketAddr>,
    allowed_hosts: &[String],
) -> Result<Reply> {
    let server = async {
        match http_address {
            Some(address) => mcp::http::serve(dtool, address, allowed_hosts).await,
            None => mcp::serve_stdio(dtool).await,
        }
    };
    let result = tokio::select! {
        result = server => result,
        () = terminal::wait_for_interrupt() => Ok(()),
    };
    dtool.close().await;
    result?;
    Ok(success(String::new()))
}

async fn list_hosts(settings: &Settings) -> Result<String> {
    let states = Dtool::open(settings)?.host_states().await;
    let rows = states
        .into_iter()
        .map(|(host, state)| join_words([host, state]));
    Ok(join_lines(rows))
}

fn analyze(settings: &Settings, path: &Path, as_json: bool) -> Result<String> {
    let dtool = Dtool::open(settings)?;
    let dir = existing_dir(path)?;
    let root = match crate::dockerize::root_of(&dtool, &dir) {
        Ok(root) => root,
        // The user may analyze any directory, unless they have set the roots themselves.
        Err(_) if settings.roots.is_empty() => &dir,
        Err(error) => return Err(error),
    };
    let analysis = crate::dockerize::app::analyze(&dir, root, None).map_err(Error::failed)?;
    if as_json {
        serde_json::to_string(&analysis).map_err(Error::failed)
    } else {
        Ok(analysis.to_string())
    }
}

async fn dockerize(dtool: &Arc<Dtool>, arguments: DockerizeArguments) -> Result<Reply> {
    let request = Dockerize {
        app_path: absolute(arguments.path)?,
        port: arguments.port,
        stop_after: arguments.stop_after,
        dockerfile: None,
        tag: arguments.tag,
        name: arguments.name,
        base_image: arguments.base_image,
        copyright: arguments.copyright,
        json: arguments.json,
    };
    run_job(dtool, caller_session(dtool).dockerize(request)).await
}

async fn ask(dtool: &Arc<Dtool>, arguments: AskArguments) -> Result<Reply> {
    let base_url = arguments
        .base_url
        .or_else(|| std::env::var("OPENAI_API_BASE").ok())
        .filter(|url| !url.is_empty());
    let Some(base_url) = base_url else {
        return Err(Error::failed(
            "name an OpenAI-compatible endpoint with --base-url or OPENAI_BASE_URL, such as http://localhost:11434/v1; nothing was sent",
        ));
    };
    let agent = Agent {
        session: dtool.session(),
        endpoint: Endpoint {
            base_url,
            model: arguments.model,
            api_key: std::env::var("OPENAI_API_KEY").ok(),
            timeout: Duration::from_secs(arguments.timeout),
        },
        max_steps: arguments.max_steps,
    };
    let show = |step: Step<'_>| {
        if !arguments.quiet {
            print_step(step);
        }
    };
    let answer = agent
        .run(&arguments.text, terminal::run_interactively, show)
        .await?;
    Ok(success(plain_lines(&answer)))
}

fn print_step(step: Step<'_>) {
    let (prefix, text) = match step {
        Step::Thought(text) => ("", text),
        Step::Call(text) => ("> ", text),
        Step::Result(text) => ("  ", text),
    };
    for line in text.lines() {
        eprintln!("{prefix}{}", plain_line(line));
    }
}

fn completion_script(shell: clap_complete::Shell) -> String {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "dtool", &mut script);
    String::from_utf8_lossy(&script).into_owned()
}
