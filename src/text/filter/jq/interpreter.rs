//! Compiles a jq program with jaq and runs it on an input, with jq's messages and exit statuses.

use std::cell::Cell;
use std::io::{self, Write};

use jaq_core::data::HasLut;
use jaq_core::load::{self, Arena, File, Loader};
use jaq_core::{Compiler, Ctx, DataT, Exn, Lut, ValT as _, Vars, compile};
use jaq_std::input::{HasInputs, Inputs, RcIter};

use super::value::Json;
use super::{Jq, builtins, print};
use crate::text::filter::bytes::count_newlines;

const EXIT_SUCCESS: u8 = 0;
/// With `-e`, the last output was `false` or `null`.
const EXIT_FALSY_OUTPUT: u8 = 1;
pub const EXIT_BAD_INPUT: u8 = 2;
const EXIT_BAD_PROGRAM: u8 = 3;
/// With `-e`, there was no output.
const EXIT_NO_OUTPUT: u8 = 4;
pub const EXIT_RUNTIME_ERROR: u8 = 5;

/// Tells jaq which types to use for values and for global data.
pub struct JaqTypes;

/// The data that jaq passes to every function of a running program.
#[derive(Clone)]
pub struct Globals<'a> {
    /// jaq's look-up table, which holds the compiled program.
    lut: &'a Lut<JaqTypes>,
    /// The values that have not been read yet, for `input` and `inputs`.
    inputs: Inputs<'a, Json>,
}

impl DataT for JaqTypes {
    type V<'a> = Json;
    type Data<'a> = Globals<'a>;
}

impl<'a> HasLut<'a, JaqTypes> for Globals<'a> {
    fn lut(&self) -> &'a Lut<JaqTypes> {
        self.lut
    }
}

impl<'a> HasInputs<'a, Json> for Globals<'a> {
    fn inputs(&self) -> Inputs<'a, Json> {
        self.inputs
    }
}

type CompiledProgram = jaq_core::Filter<JaqTypes>;

/// A stream of input values. An error says why the input could not be parsed.
type InputValues<'a> = Box<dyn Iterator<Item = Result<Json, String>> + 'a>;

/// Runs a jq command on `input`, and returns its exit status.
///
/// An error in the program or in the input is printed to stderr and shows in that status.
pub fn run(jq: &Jq, input: &[u8], out: &mut impl Write) -> io::Result<u8> {
    match compile_program(jq) {
        Ok(program) => run_program(jq, &program, &String::from_utf8_lossy(input), out),
        Err(message) => {
            print_error(&format!("error: {message}"));
            Ok(EXIT_BAD_PROGRAM)
        }
    }
}

pub fn print_error(message: &str) {
    // If stderr fails, there is nowhere to report that.
    let _ = io::stderr().write_all(format!("jq: {message}\n").as_bytes());
}

/// Fails with a message about the first error in the program.
fn compile_program(jq: &Jq) -> Result<CompiledProgram, String> {
    let arena = Arena::default();
    let variable_names: Vec<String> = jq
        .variables
        .iter()
        .map(|variable| format!("${}", variable.name))
        .collect();
    let file = File {
        code: jq.program.as_str(),
        path: (),
    };
    let loader = Loader::new(builtins::definitions());
    let modules = loader.load(&arena, file).map_err(|errors| {
        let message = errors
            .first()
            .and_then(|(_, error)| describe_load_error(error));
        message.unwrap_or_default()
    })?;
    let compiler = Compiler::default()
        .with_funs(builtins::native_functions())
        .with_global_vars(variable_names.iter().map(String::as_str));
    compiler.compile(modules).map_err(|errors| {
        let first_undefined = errors.first().and_then(|(_, undefined)| undefined.first());
        match first_undefined {
            Some((name, compile::Undefined::Filter(arity))) => {
                format!("{name}/{arity} is not defined")
            }
            Some((name, _)) => format!("{name} is not defined"),
            None => "cannot compile the program".to_owned(),
        }
    })
}

fn describe_load_error(error: &load::Error<&str>) -> Option<String> {
    match error {
        load::Error::Io(_) => Some("modules are not available".to_owned()),
        load::Error::Lex(errors) => {
            let (expected, found) = errors.first()?;
            Some(describe_syntax_error(expected.as_str(), found))
        }
        load::Error::Parse(errors) => {
            let (expected, found) = errors.first()?;
            Some(describe_syntax_error(expected.as_str(), found))
        }
    }
}

fn describe_syntax_error(expected: &str, found: &str) -> String {
    match found.lines().next() {
        Some(found) => format!("syntax error: expected {expected} at '{found}'"),
        None => format!("syntax error: expected {expected} at the end"),
    }
}

/// Runs the program once for each input value, and returns the exit status.
fn run_program(
    jq: &Jq,
    program: &CompiledProgram,
    text: &str,
    out: &mut impl Write,
) -> io::Result<u8> {
    let bytes_read = Cell::new(0);
    let shared_inputs = RcIter::new(read_inputs(jq, text, &bytes_read));
    let inputs: Inputs<Json> = &shared_inputs;
    let globals = Globals {
        lut: &program.lut,
        inputs,
    };
    let context = Ctx::<JaqTypes>::new(globals, parse_variables(jq)?);
    let main_inputs: InputValues = if jq.null_input {
        Box::new(std::iter::once(Ok(Json::default())))
    } else {
        Box::new(inputs)
    };

    let mut line_counter = LineCounter::default();
    let mut last_input_failed = false;
    let mut last_output_is_truthy = None;
    for input in main_inputs {
        let input = match input {
            Ok(input) => input,
            Err(reason) => {
                print_parse_error(&reason);
                return Ok(EXIT_BAD_INPUT);
            }
        };
        last_input_failed = false;
        for result in program.id.run((context.clone(), input)) {
            match result.map_err(Exn::get_err) {
                Ok(value) => {
                    last_output_is_truthy = Some(value.as_bool());
                    write_output(jq, &value, out)?;
                }
                Err(Ok(error)) => {
                    let line = line_counter.count_up_to(text, bytes_read.get());
                    let message = print::error_message(&error.into_val());
                    print_error(&format!("error (at <stdin>:{line}): {message}"));
                    last_input_failed = true;
                    break;
                }
                // An exception that is not an error comes from `halt`.
                Err(Err(halt)) => {
                    return Ok(halt
                        .get_halt()
                        .map_or(EXIT_RUNTIME_ERROR, |status| status as u8));
                }
            }
        }
    }
    Ok(exit_status(jq, last_input_failed, last_output_is_truthy))
}

/// As in jq, only an error on the last input counts. `last_output_is_truthy` is `None` if there was
/// no output.
fn exit_status(jq: &Jq, last_input_failed: bool, last_output_is_truthy: Option<bool>) -> u8 {
    if last_input_failed {
        return EXIT_RUNTIME_ERROR;
    }
    if !jq.status_from_output {
        return EXIT_SUCCESS;
    }
    match last_output_is_truthy {
        Some(true) => EXIT_SUCCESS,
        Some(false) => EXIT_FALSY_OUTPUT,
        None => EXIT_NO_OUTPUT,
    }
}

fn parse_variables(jq: &Jq) -> io::Result<Vars<Json>> {
    let values: Result<Vec<Json>, String> = jq
        .variables
        .iter()
        .map(|variable| Json::parse(&variable.json))
        .collect();
    values.map(Vars::new).map_err(io::Error::other)
}

/// Splits `text` into input values, lazily. `bytes_read` tracks how far that has got, so that an
/// error can name its line.
fn read_inputs<'a>(jq: &Jq, text: &'a str, bytes_read: &'a Cell<usize>) -> InputValues<'a> {
    if jq.raw_input && jq.slurp {
        return Box::new(std::iter::once(Ok(Json::from(text.to_owned()))));
    }
    // The newline after a value counts as read.
    let values: InputValues = if jq.raw_input {
        Box::new(text.split_terminator('\n').map(move |line| {
            bytes_read.set(bytes_read.get() + line.len() + 1);
            Ok(Json::from(line.to_owned()))
        }))
    } else {
        Box::new(Json::parse_many(text).map(move |parsed| {
            let parsed = parsed?;
            bytes_read.set(parsed.end_offset + 1);
            Ok(parsed.value)
        }))
    };
    if jq.slurp {
        Box::new(std::iter::once_with(|| values.collect()))
    } else {
        values
    }
}

fn print_parse_error(reason: &str) {
    print_error(&format!(
        "parse error: {reason}; ask docker for --format json, or skip other lines with jq -R 'fromjson?'"
    ));
}

fn write_output(jq: &Jq, value: &Json, out: &mut impl Write) -> io::Result<()> {
    // As in jq, `-a` prints a string as JSON even with `-r`.
    let is_raw = jq.raw_output && !jq.format.ascii_only;
    if is_raw && let Some(text) = value.as_text() {
        out.write_all(text.as_bytes())?;
    } else {
        out.write_all(jq.format.render(&value.0).as_bytes())?;
    }
    if !jq.join_output {
        out.write_all(b"\n")?;
    }
    Ok(())
}

/// Counts the lines before an offset. It resumes where it last stopped, since every line may fail.
#[derive(Default)]
struct LineCounter {
    offset: usize,
    lines: usize,
}

impl LineCounter {
    fn count_up_to(&mut self, text: &str, end: usize) -> usize {
        let end = end.min(text.len());
        let uncounted = text.as_bytes().get(self.offset..end).unwrap_or_default();
        self.lines += count_newlines(uncounted);
        self.offset = end;
        self.lines
    }
}
