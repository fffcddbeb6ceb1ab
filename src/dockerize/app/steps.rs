//! The programs that a command line runs, also through the scripts that it calls.

use super::folder::Folder;
use super::path::{file_name, join};
use crate::base::byte_prefix;

const MAX_STEPS: usize = 500;
const MAX_DEPTH: usize = 8;
const MAX_LINE_BYTES: usize = 32 << 10;

const KEYWORDS: [&str; 14] = [
    "!", "{", "}", "do", "done", "elif", "else", "env", "exec", "fi", "if", "nohup", "then", "time",
];

/// These run the command that follows their options.
const WRAPPERS: [&str; 8] = [
    "bunx",
    "cross-env",
    "dotenv",
    "dotenvx",
    "dumb-init",
    "npx",
    "pnpx",
    "tini",
];

/// One simple command.
#[derive(Debug, Clone)]
pub struct Step {
    /// Where it runs, within the app's folder.
    pub folder: String,
    pub program: String,
    pub arguments: Vec<String>,
    /// False in a shell script, where a first word may be anything, and where a failure is allowed for.
    pub is_certain: bool,
    /// Whether `npx` or its like would download a missing program.
    pub is_fetched: bool,
}

impl Step {
    pub fn line(&self) -> String {
        format!("{} {}", self.program, self.arguments.join(" "))
            .trim_end()
            .to_owned()
    }

    /// The file that the program's name is a path to.
    pub fn file(&self) -> Option<String> {
        (self.program.contains('/') && !self.program.starts_with('/'))
            .then(|| join(&self.folder, &self.program))
    }

    /// The shell script that it runs, if it runs one.
    pub fn shell_script(&self, app: &Folder) -> Option<String> {
        match self.program.as_str() {
            "sh" | "bash" => {
                let script = self.arguments.iter().find(|it| !it.starts_with('-'))?;
                Some(join(&self.folder, script)).filter(|it| app.has_file(it))
            }
            _ => self.file().filter(|file| {
                app.has_file(file)
                    && interpreter(&app.skim(file)).is_none_or(|it| it.ends_with("sh"))
            }),
        }
    }
}

/// The program that a script's first line names.
pub fn interpreter(script: &str) -> Option<&str> {
    pattern!(r"^#!\s*(?:\S*/env\s+(?:-S\s+)?)?(\S+)")
        .first(script)
        .map(file_name)
}

/// The lines that a step runs in its turn, each with its folder, as `npm run` does.
pub type Expand<'a> = &'a dyn Fn(&Step) -> Vec<(String, String)>;

/// Each step comes before those that it leads to.
pub fn of(app: &Folder, line: &str, expand: Expand) -> Vec<Step> {
    let mut walk = Walk {
        app,
        expand,
        steps: Vec::new(),
    };
    walk.line(line, "", true, 0);
    walk.steps
}

struct Walk<'a> {
    app: &'a Folder,
    expand: Expand<'a>,
    steps: Vec<Step>,
}

impl Walk<'_> {
    fn line(&mut self, line: &str, folder: &str, is_certain: bool, depth: usize) {
        let mut folder = folder.to_owned();
        for (words, may_fail) in commands(byte_prefix(line, MAX_LINE_BYTES))
            .into_iter()
            .take(MAX_STEPS)
        {
            if let [program, target] = words.as_slice()
                && program == "cd"
            {
                // The app is at /app in the image, and a script that computes a folder seldom leaves it.
                if !target.contains(['$', '`']) {
                    folder = match target.strip_prefix("/app") {
                        Some(inside) => join("", inside),
                        None => join(&folder, target),
                    };
                }
                continue;
            }
            let mut words = words.as_slice();
            let mut is_fetched = false;
            let is_lead = |word: &String| {
                KEYWORDS.contains(&word.as_str()) || pattern!(r"^\w+=").is_match(word)
            };
            while let Some(start) = words.iter().position(|it| !is_lead(it))
                && let [program, arguments @ ..] = &words[start..]
            {
                let step = Step {
                    folder: folder.clone(),
                    program: pattern!(r"^(?:\./)?node_modules/\.bin/").replace(program, ""),
                    arguments: arguments.to_vec(),
                    is_certain: is_certain && !may_fail,
                    is_fetched,
                };
                if !self.step(step, depth) {
                    return;
                }
                is_fetched = program.ends_with('x') && !program.starts_with("dotenv");
                words = wrapped(program, arguments);
            }
        }
    }

    /// Returns whether there is room for more.
    fn step(&mut self, step: Step, depth: usize) -> bool {
        if self.steps.len() >= MAX_STEPS || depth > MAX_DEPTH {
            return false;
        }
        self.steps.push(step.clone());
        if let Some(script) = step.shell_script(self.app) {
            self.line(&self.app.skim(&script), &step.folder, false, depth + 1);
        } else if let Some(file) = step.file()
            && let Some(program) = interpreter(&self.app.skim(&file))
        {
            let line = shell_words::join([program, &step.program]);
            self.line(&line, &step.folder, step.is_certain, depth + 1);
        } else if let ("sh" | "bash", [flag, line, ..]) = (step.program.as_str(), &*step.arguments)
            && flag == "-c"
        {
            self.line(line, &step.folder, step.is_certain, depth + 1);
        }
        for (folder, line) in (self.expand)(&step) {
            self.line(&line, &folder, step.is_certain, depth + 1);
        }
        true
    }
}

/// The command that a wrapper runs, or nothing.
fn wrapped<'a>(program: &str, arguments: &'a [String]) -> &'a [String] {
    if !WRAPPERS.contains(&program) {
        return &[];
    }
    let start = match arguments.iter().position(|it| it == "--") {
        Some(dashes) if program.starts_with("dotenv") => Some(dashes + 1),
        // Without the dashes, an option's value cannot be told from the command.
        None if program.starts_with("dotenv") => None,
        _ => arguments.iter().position(|it| !it.starts_with('-')),
    };
    start.and_then(|it| arguments.get(it..)).unwrap_or_default()
}

/// The words of each simple command, and whether `||` follows it. A substitution stays in its word.
fn commands(line: &str) -> Vec<(Vec<String>, bool)> {
    let token = pattern!(
        r#"(?xs) \#[^\n]* | \\\n | ( \|\| | [;&|()\n] )
        | ( (?: "(?:[^"\\]|\\.)*" | '[^']*' | `[^`]*` | \$\((?:[^()]|\([^()]*\))*\) | \$\{[^}]*\}
            | \\[^\n] | [<>]& | [^\s;&|()"'`\\] )+ )"#
    );
    let (mut commands, mut words) = (Vec::new(), Vec::new());
    for [separator, word] in token.groups(line).chain([[";", ""]]) {
        if !word.is_empty() {
            let unquoted = shell_words::split(word).map(|parts| parts.join(" "));
            words.push(unquoted.unwrap_or(word.to_owned()));
        } else if !separator.is_empty() && !words.is_empty() {
            commands.push((std::mem::take(&mut words), separator == "||"));
        }
    }
    commands
}
