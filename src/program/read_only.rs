//! The common Unix tools that only read, and the options with which that stays true.
//!
//! Each `check_…` method returns whether the command is read-only. It also checks the files that
//! the command prints, since one of them may be a secret.

use std::sync::LazyLock;

use regex::Regex;

use super::Classifier;
use super::options::{Options, Order, has_option_prefix, has_short_option, list_contains};
use super::secrets::ReadDepth;

/// No option makes one of these write, run a program, or print the content of a file.
const ALWAYS_SAFE_TOOLS: &str = "ls stat du df wc id whoami groups pwd uname arch uptime free nproc ps pgrep pidof top vmstat lscpu \
    lsof netstat which type whereis readlink realpath basename dirname getconf locale nslookup host md5sum sha1sum \
    sha256sum sha512sum cksum echo true false : test [ sleep seq exit wait pg_isready";
/// These print the content of files, and do nothing else.
const FILE_PRINTERS: &str = "cat tac nl head tail strings zcat diff cmp comm column cut tr";
const GREPS: &str = "grep egrep fgrep zgrep";
/// The actions of `find` that write or run a program.
const FIND_ACTIONS: &str = "-delete -exec -execdir -ok -okdir -fprint -fprint0 -fprintf -fls";
const SORT_OPTIONS: &str =
    "b d f g h n r s u V M z k|key= t|field-separator= reverse unique numeric-sort";
const JQ_OPTIONS: &str = "r|raw-output c|compact-output e s|slurp S M C j tab";

/// Matches a sed script that only prints, deletes or substitutes text in its output, or quits.
/// The commands and flags that write a file or run a program, `w` and `e`, do not match.
static READ_ONLY_SED: LazyLock<Option<Regex>> = LazyLock::new(|| {
    // The text between two slashes. A bracket expression could hide a slash, so it is not allowed.
    let text = r"(?:[^/\\\[\n]|\\.)*";
    // A line number, `$`, `+N` or `/regex/`.
    let address = format!(r"(?:\d+|\$|\+\d+|/{text}/)");
    let command = format!(r" *(?:{address}(?:,{address})?)? *(?:[pdq]|s/{text}/{text}/[gpiI]*) *");
    Regex::new(&format!("^{command}(?:;{command})*$")).ok()
});

impl Classifier<'_> {
    /// Returns whether the command is a known tool with arguments that keep it read-only.
    pub(super) fn check_read_only_tool(&mut self, name: &str, arguments: &[String]) -> bool {
        // An option such as `--files0-from=FILE` prints the file in its error messages.
        let option_values: Vec<&str> = arguments
            .iter()
            .filter(|word| word.starts_with("--"))
            .filter_map(|option| option.split_once('='))
            .map(|(_, value)| value)
            .collect();
        self.check_file_reads(&option_values, ReadDepth::FileOnly);

        let operands: Vec<&str> = arguments
            .iter()
            .map(String::as_str)
            .filter(|word| !word.starts_with('-'))
            .collect();
        match name {
            _ if list_contains(ALWAYS_SAFE_TOOLS, name) => {}
            _ if list_contains(FILE_PRINTERS, name) => {
                self.note_file_printer(name, arguments, &operands)
            }
            _ if list_contains(GREPS, name) => self.note_grep(arguments, &operands),
            "cd" => self.workdir = self.resolve_path(operands.first().unwrap_or(&"~/")),
            "printenv" => self.note_printenv(&operands),
            "getent" => {
                if operands.iter().any(|database| database.ends_with("shadow")) {
                    self.check_file_reads(&["/etc/shadow"], ReadDepth::FileOnly);
                }
            }
            "tar" => return self.check_tar(arguments),
            "jq" => return self.check_scripted_filter(JQ_OPTIONS, arguments, is_safe_jq),
            "sed" => return self.check_scripted_filter("n E r", arguments, is_safe_sed),
            "awk" => return self.check_scripted_filter("F=", arguments, is_safe_awk),
            "sort" | "uniq" | "gzip" | "gunzip" | "pg_restore" => {
                return self.check_file_filter(name, arguments);
            }
            _ => {
                return has_read_only_arguments(name, arguments, &operands)
                    || self.check_network_read(name, arguments);
            }
        }
        true
    }

    /// Records what one of [`FILE_PRINTERS`] could reveal.
    fn note_file_printer(&mut self, name: &str, arguments: &[String], operands: &[&str]) {
        let cuts_characters = has_short_option(arguments, &['c', 'b'])
            || has_option_prefix(arguments, "--by")
            || has_option_prefix(arguments, "--ch");
        // `tr '\0' '\n'` only puts each variable of an `environ` file on its own line.
        let translates = name == "tr" && operands != ["\\0", "\\n"];
        if cuts_characters || translates {
            self.transforms_text = true;
        }
        let depth = if name == "diff" {
            ReadDepth::Recursive
        } else {
            ReadDepth::FileOnly
        };
        self.check_file_reads(operands, depth);
    }

    /// Records what grep could reveal.
    fn note_grep(&mut self, arguments: &[String], operands: &[&str]) {
        if has_short_option(arguments, &['o']) || has_option_prefix(arguments, "--o") {
            self.transforms_text = true;
        }
        let is_recursive = has_short_option(arguments, &['r', 'R', 'd'])
            || has_option_prefix(arguments, "--rec")
            || has_option_prefix(arguments, "--d");
        let has_pattern_option = has_short_option(arguments, &['e', 'f'])
            || has_option_prefix(arguments, "--reg")
            || has_option_prefix(arguments, "--file=");
        let files = if has_pattern_option {
            operands
        } else {
            operands.get(1..).unwrap_or_default()
        };
        if !is_recursive {
            self.check_file_reads(files, ReadDepth::FileOnly);
            return;
        }

        // Without a file, grep searches the working directory. A single word without a slash may
        // be the pattern or an option's value instead of a file.
        if files.len() < 2 && !files.iter().any(|file| file.contains('/')) {
            self.check_file_reads(&["."], ReadDepth::Recursive);
        }
        self.check_file_reads(files, ReadDepth::Recursive);
    }

    fn note_printenv(&mut self, variables: &[&str]) {
        if variables.is_empty() {
            self.prints_environment = true;
        }
        for name in variables {
            self.check_printed_variable(name);
        }
    }

    /// Checks a tool whose operands are files, and which writes only with certain arguments.
    fn check_file_filter(&mut self, name: &str, arguments: &[String]) -> bool {
        let parse = |known| parse_if_known(known, arguments);
        let read_only_options = match name {
            "sort" => parse(SORT_OPTIONS),
            // A second operand is the output file.
            "uniq" => parse("c d u i").filter(|options| options.operands.len() < 2),
            "gzip" | "gunzip" => parse("c|stdout d 1 2 3 4 5 6 7 8 9 n")
                .filter(|options| options.has("c") || options.operands.is_empty()),
            "pg_restore" => parse("l|list").filter(|options| options.has("l")),
            _ => None,
        };
        let Some(options) = read_only_options else {
            return false;
        };
        self.check_file_reads(&options.operands, ReadDepth::FileOnly);
        true
    }

    /// Checks a tool whose first operand is a script that transforms the files after it.
    fn check_scripted_filter(
        &mut self,
        known_options: &'static str,
        arguments: &[String],
        is_safe_script: fn(&str) -> bool,
    ) -> bool {
        let Some(options) = parse_if_known(known_options, arguments) else {
            return false;
        };
        self.transforms_text = true;
        match options.operands.split_first() {
            Some((script, files)) if is_safe_script(script) => {
                self.check_file_reads(files, ReadDepth::FileOnly);
                true
            }
            _ => false,
        }
    }

    /// tar is read-only if it lists an archive, or writes one to stdout.
    fn check_tar(&mut self, arguments: &[String]) -> bool {
        // tar accepts its first options without a dash, as in `tar cf -`.
        let mut arguments = arguments.to_vec();
        if let Some(first) = arguments.first_mut()
            && !first.starts_with('-')
        {
            first.insert(0, '-');
        }
        let options = Options::parse("c t z j J v f= C= exclude=", &arguments, Order::Mixed);
        let dir = self.resolve_path(options.values("C").last().unwrap_or("."));
        for member in &options.operands {
            self.check_file_reads(&[&dir.join(member).to_string_lossy()], ReadDepth::Recursive);
        }

        let creates = options.has("c");
        // An archive name with a colon is on a remote host.
        let is_harmless_archive = |file: &str| file == "-" || (!creates && !file.contains(':'));
        !options.has_unknown
            && (creates || options.has("t"))
            && options.values("f").all(is_harmless_archive)
    }
}

/// Whether this is a tool that prints no file, with none of the arguments that make it write.
fn has_read_only_arguments(name: &str, arguments: &[String], operands: &[&str]) -> bool {
    let parse = |known| parse_if_known(known, arguments);
    match name {
        // `-v` assigns to a variable.
        "printf" => !has_option_prefix(arguments, "-v"),
        // Without arguments, `set` prints all variables.
        "set" => !arguments.is_empty() && operands.iter().all(|operand| *operand == "pipefail"),
        "find" => !arguments
            .iter()
            .any(|word| list_contains(FIND_ACTIONS, word)),
        "file" | "tree" => {
            !has_short_option(arguments, &['C', 'o', 'R']) && !has_option_prefix(arguments, "--c")
        }
        // An operand other than `+FORMAT` sets the clock.
        "date" => parse("u|utc R I? iso-8601 rfc-3339= d|date= r=").is_some_and(|options| {
            options
                .operands
                .iter()
                .all(|operand| operand.starts_with('+'))
        }),
        "hostname" => parse("i I f s d").is_some_and(|options| options.operands.is_empty()),
        "ss" => parse("t u l n p a x e m o s i r H 4 6").is_some(),
        // `-f` reads the queries from a file.
        "dig" => !has_short_option(arguments, &['f']),
        "ifconfig" | "mount" | "route" => arguments.iter().all(|word| word == "-n"),
        "ip" => is_ip_query(arguments, operands),
        _ => false,
    }
}

/// Whether `ip` only shows addresses, routes, links or neighbours.
fn is_ip_query(arguments: &[String], operands: &[&str]) -> bool {
    let is_known_object = operands
        .first()
        .is_some_and(|object| list_contains("a addr address r route l link n neigh", object));
    let only_shows = operands
        .get(1)
        .is_none_or(|action| list_contains("show list ls get", action));
    let runs_batch_file = arguments
        .iter()
        .any(|word| word == "-b" || word.starts_with("-ba"));
    is_known_object && only_shows && !runs_batch_file
}

/// Parses the arguments, or returns `None` if one of the options is unknown.
fn parse_if_known<'a>(known: &'static str, arguments: &'a [String]) -> Option<Options<'a>> {
    let options = Options::parse(known, arguments, Order::Mixed);
    (!options.has_unknown).then_some(options)
}

/// Whether the jq program cannot read the environment.
fn is_safe_jq(program: &str) -> bool {
    !program.contains("env") && !program.contains("ENV")
}

fn is_safe_sed(script: &str) -> bool {
    READ_ONLY_SED
        .as_ref()
        .is_some_and(|pattern| pattern.is_match(script))
}

/// Whether the awk program cannot run a program, read the environment, or open another file.
fn is_safe_awk(program: &str) -> bool {
    let prints_to_file = program
        .split("print")
        .skip(1)
        .any(|rest| rest.contains('>'));
    let unsafe_features = ["system", "getline", "|", "@", "ENVIRON", "ARG"];
    !prints_to_file
        && !unsafe_features
            .iter()
            .any(|feature| program.contains(feature))
}
