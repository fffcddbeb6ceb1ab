//! The child process: reads one job from stdin, runs it and exits with jq's status.

use std::cell::Cell;
use std::io::{self, BufWriter, Read, Write};
use std::process::ExitCode;

use jaq_core::data::HasLut;
use jaq_core::load::{self, Arena, File, Loader};
use jaq_core::{Compiler, Ctx, DataT, Lut, Vars, compile};
use jaq_std::input::{HasInputs, Inputs, RcIter};

use super::child::COMPLETE;
use super::value::Json;
use super::{Jq, builtins, print};

const STACK_SIZE: usize = 64 << 20;

const FALSY_OUTPUT: u8 = 1;
const BAD_INPUT: u8 = 2;
const BAD_PROGRAM: u8 = 3;
const NO_OUTPUT: u8 = 4;
const FAILED: u8 = 5;

/// The whole of `dtool jq-worker`.
pub fn jq_worker() -> ExitCode {
    limit_resources();
    end_with_parent();
    let thread = std::thread::Builder::new()
        .stack_size(STACK_SIZE)
        .spawn(serve);
    match thread.and_then(|thread| {
        thread
            .join()
            .unwrap_or_else(|_| Err(io::Error::other("internal error")))
    }) {
        Ok(status) => ExitCode::from(status),
        Err(error) => {
            complain(&error.to_string());
            ExitCode::from(BAD_INPUT)
        }
    }
}

/// A killed parent can neither keep its deadline nor end the worker.
fn end_with_parent() {
    #[cfg(unix)]
    {
        let parent = rustix::process::getppid();
        let _ = std::thread::Builder::new().spawn(move || {
            while rustix::process::getppid() == parent {
                std::thread::sleep(std::time::Duration::from_millis(50));
            }
            std::process::exit(FAILED.into())
        });
    }
}

/// The parent's deadline comes first; the CPU limit is for a worker whose parent died before it began.
#[cfg(unix)]
fn limit_resources() {
    use super::child::{DEADLINE, MEMORY_LIMIT};
    use rustix::process::{Resource, Rlimit, setrlimit};

    for (resource, most) in [
        (Resource::As, MEMORY_LIMIT),
        (Resource::Cpu, DEADLINE.as_secs() + 2),
        (Resource::Core, 0),
    ] {
        let limit = Rlimit {
            current: Some(most),
            maximum: Some(most),
        };
        // This fails where the limit is lower already, or where the system has no such limit.
        let _ = setrlimit(resource, limit);
    }
}

#[cfg(not(unix))]
fn limit_resources() {}

fn complain(message: &str) {
    // There is nowhere to report a failure to report.
    let _ = io::stderr().write_all(format!("jq: {message}\n").as_bytes());
}

fn serve() -> io::Result<u8> {
    let mut header = String::new();
    io::stdin().read_line(&mut header)?;
    let args: Vec<String> = serde_json::from_str(&header)?;
    let jq = Jq::parse(&args).map_err(io::Error::other)?;
    let mut input = Vec::new();
    io::stdin().read_to_end(&mut input)?;

    let mut out = BufWriter::with_capacity(64 << 10, io::stdout().lock());
    let status = match compile(&jq) {
        Ok(filter) => run(&jq, &filter, &String::from_utf8_lossy(&input), &mut out)?,
        Err(message) => {
            complain(&format!("error: {message}"));
            BAD_PROGRAM
        }
    };
    out.write_all(COMPLETE)?;
    out.flush()?;
    Ok(status)
}

/// Tells jaq what our programs run on.
pub struct Kind;

#[derive(Clone)]
pub struct Globals<'a> {
    lut: &'a Lut<Kind>,
    inputs: Inputs<'a, Json>,
}

impl DataT for Kind {
    type V<'a> = Json;
    type Data<'a> = Globals<'a>;
}

impl<'a> HasLut<'a, Kind> for Globals<'a> {
    fn lut(&self) -> &'a Lut<Kind> {
        self.lut
    }
}

impl<'a> HasInputs<'a, Json> for Globals<'a> {
    fn inputs(&self) -> Inputs<'a, Json> {
        self.inputs
    }
}

fn compile(jq: &Jq) -> Result<jaq_core::Filter<Kind>, String> {
    let arena = Arena::default();
    let names: Vec<String> = jq
        .variables
        .iter()
        .map(|(name, _)| format!("${name}"))
        .collect();
    let file = File {
        code: jq.program.as_str(),
        path: (),
    };
    let modules = Loader::new(builtins::definitions())
        .load(&arena, file)
        .map_err(|errors| {
            errors
                .first()
                .and_then(|(_, error)| syntax_error(error))
                .unwrap_or_default()
        })?;
    Compiler::default()
        .with_funs(builtins::natives())
        .with_global_vars(names.iter().map(String::as_str))
        .compile(modules)
        .map_err(
            |errors| match errors.first().and_then(|(_, undefined)| undefined.first()) {
                Some((name, compile::Undefined::Filter(arity))) => {
                    format!("{name}/{arity} is not defined")
                }
                Some((name, _)) => format!("{name} is not defined"),
                None => "cannot compile the program".to_owned(),
            },
        )
}

fn syntax_error(error: &load::Error<&str>) -> Option<String> {
    let (expected, found) = match error {
        load::Error::Io(_) => return Some("modules are not available".to_owned()),
        load::Error::Lex(errors) => errors
            .first()
            .map(|(expected, found)| (expected.as_str(), *found))?,
        load::Error::Parse(errors) => errors
            .first()
            .map(|(expected, found)| (expected.as_str(), *found))?,
    };
    Some(match found.lines().next() {
        Some(found) => format!("syntax error: expected {expected} at '{found}'"),
        None => format!("syntax error: expected {expected} at the end"),
    })
}

type Values<'a> = Box<dyn Iterator<Item = Result<Json, String>> + 'a>;

/// The program's inputs. `consumed` follows how many bytes of `text` they took.
fn read_inputs<'a>(jq: &Jq, text: &'a str, consumed: &'a Cell<usize>) -> Values<'a> {
    let string = |text: &str| Ok(Json::from(text.to_owned()));
    let values: Values = match (jq.raw_input, jq.slurps) {
        (true, true) => return Box::new(std::iter::once(string(text))),
        (true, false) => Box::new(text.split_terminator('\n').map(move |line| {
            consumed.set(consumed.get() + line.len() + 1);
            string(line)
        })),
        (false, _) => Box::new(Json::parse_many(text).map(|parsed| {
            parsed.map(|(value, end)| {
                consumed.set(end + 1);
                value
            })
        })),
    };
    if jq.slurps {
        Box::new(std::iter::once_with(|| values.collect()))
    } else {
        values
    }
}

fn run(
    jq: &Jq,
    filter: &jaq_core::Filter<Kind>,
    text: &str,
    out: &mut impl Write,
) -> io::Result<u8> {
    let consumed = Cell::new(0);
    let inputs = RcIter::new(read_inputs(jq, text, &consumed));
    let inputs: Inputs<Json> = &inputs;
    let variables: Result<Vec<Json>, String> = jq
        .variables
        .iter()
        .map(|(_, json)| Json::parse(json))
        .collect();
    let variables = Vars::new(variables.map_err(io::Error::other)?);
    let context = Ctx::<Kind>::new(
        Globals {
            lut: &filter.lut,
            inputs,
        },
        variables,
    );
    let subjects: Values = if jq.null_input {
        Box::new(std::iter::once(Ok(Json::default())))
    } else {
        Box::new(inputs)
    };

    let mut lines = LineCounter::default();
    // As in jq, the last input decides the status.
    let mut failed = false;
    let mut last_truth = None;
    for subject in subjects {
        let subject = match subject {
            Ok(subject) => subject,
            Err(reason) => {
                complain(&format!(
                    "parse error: {reason}; ask docker for --format json, or skip other lines with jq -R 'fromjson?'"
                ));
                return Ok(BAD_INPUT);
            }
        };
        failed = false;
        for result in filter.id.run((context.clone(), subject)) {
            match result.map_err(jaq_core::Exn::get_err) {
                Ok(value) => {
                    last_truth = Some(jaq_core::ValT::as_bool(&value));
                    write_output(jq, &value, out)?;
                }
                Err(Ok(error)) => {
                    let line = lines.up_to(text, consumed.get());
                    complain(&format!(
                        "error (at <stdin>:{line}): {}",
                        print::brief(&error.into_val())
                    ));
                    failed = true;
                    break;
                }
                Err(Err(halt)) => return Ok(halt.get_halt().map_or(FAILED, |status| status as u8)),
            }
        }
    }
    Ok(match last_truth {
        _ if failed => FAILED,
        None if jq.status_from_output => NO_OUTPUT,
        Some(false) if jq.status_from_output => FALSY_OUTPUT,
        _ => 0,
    })
}

fn write_output(jq: &Jq, value: &Json, out: &mut impl Write) -> io::Result<()> {
    match value
        .text()
        .filter(|_| jq.raw_output && !jq.layout.ascii_only)
    {
        Some(text) => out.write_all(text.as_bytes())?,
        None => out.write_all(jq.layout.render(&value.0).as_bytes())?,
    }
    if jq.joins_output {
        Ok(())
    } else {
        out.write_all(b"\n")
    }
}

/// Counts newlines from where it last stopped, since every line may fail.
#[derive(Default)]
struct LineCounter {
    offset: usize,
    lines: usize,
}

impl LineCounter {
    fn up_to(&mut self, text: &str, end: usize) -> usize {
        let end = end.min(text.len());
        let fresh = text.as_bytes().get(self.offset..end).unwrap_or_default();
        self.lines += memchr::memchr_iter(b'\n', fresh).count();
        self.offset = end;
        self.lines
    }
}
