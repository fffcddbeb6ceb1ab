//! The common programs that only look, with the options that keep them so.

use std::sync::LazyLock;

use regex::Regex;

use super::Examiner;
use super::options::{Options, Order, has_letter, is_among};

/// No option makes one of these write, run a program, or print what a file holds.
const BLIND: &str = "ls stat du df wc id whoami groups pwd uname arch uptime free nproc ps pgrep pidof top vmstat lscpu \
    lsof netstat which type whereis readlink realpath basename dirname getconf locale nslookup host md5sum sha1sum \
    sha256sum sha512sum cksum echo true false : test [ sleep seq exit wait pg_isready";
/// These print what files hold, and do nothing else.
const READERS: &str = "cat tac nl head tail strings zcat diff cmp comm column cut tr";
const GREPS: &str = "grep egrep fgrep zgrep";
const FIND_ACTIONS: &str = "-delete -exec -execdir -ok -okdir -fprint -fprint0 -fprintf -fls";
const SORT_OPTIONS: &str =
    "b d f g h n r s u V M z k|key= t|field-separator= reverse unique numeric-sort";
const JQ_OPTIONS: &str = "r|raw-output c|compact-output e s|slurp S M C j tab";

/// Prints or drops lines by number or pattern, or substitutes with no flag that writes or runs.
static PLAIN_SED: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let (text, place) = (
        r"(?:[^/\\\[\n]|\\.)*",
        r"(?:\d+|\$|\+\d+|/(?:[^/\\\[\n]|\\.)*/)",
    );
    let command = format!(r" *(?:{place}(?:,{place})?)? *(?:[pdq]|s/{text}/{text}/[gpiI]*) *");
    Regex::new(&format!("^{command}(?:;{command})*$")).ok()
});

impl Examiner<'_> {
    /// Whether the program is known to only look. What it reads is judged on the way.
    pub(super) fn looks(&mut self, name: &str, arguments: &[String]) -> bool {
        let mixed = |known| {
            Some(Options::parse(known, arguments, Order::Mixed)).filter(|it| !it.has_unknown)
        };
        let operands = Vec::from_iter(
            arguments
                .iter()
                .map(String::as_str)
                .filter(|it| !it.starts_with('-')),
        );
        let has_long = |start: &str| arguments.iter().any(|word| word.starts_with(start));
        // An option such as --files0-from prints a file in its complaints.
        let named = arguments.iter().filter(|word| word.starts_with("--"));
        self.reads(
            &Vec::from_iter(named.filter_map(|it| Some(it.split_once('=')?.1))),
            false,
        );
        let files = match name {
            _ if is_among(BLIND, name) => Some(Vec::new()),
            "printf" => (!has_long("-v")).then(Vec::new),
            "set" => (!arguments.is_empty() && operands.iter().all(|it| *it == "pipefail"))
                .then(Vec::new),
            "cd" => {
                self.workdir = self.path(operands.first().unwrap_or(&"~/"));
                Some(Vec::new())
            }
            "printenv" => {
                self.shows_environment |= operands.is_empty();
                operands.iter().for_each(|name| self.shows_variable(name));
                Some(Vec::new())
            }
            "getent" => Some(Vec::from_iter(
                operands
                    .iter()
                    .any(|it| it.ends_with("shadow"))
                    .then_some("/etc/shadow"),
            )),
            _ if is_among(READERS, name) => {
                let by_character =
                    has_letter(arguments, &['c', 'b']) || has_long("--by") || has_long("--ch");
                self.reshapes |= by_character || name == "tr" && operands != ["\\0", "\\n"];
                self.reads(&operands, name == "diff");
                Some(Vec::new())
            }
            _ if is_among(GREPS, name) => return self.grep(arguments, &operands),
            "find" => (!arguments.iter().any(|word| is_among(FIND_ACTIONS, word))).then(Vec::new),
            "file" | "tree" => {
                (!has_letter(arguments, &['C', 'o', 'R']) && !has_long("--c")).then(Vec::new)
            }
            "sort" => mixed(SORT_OPTIONS).map(|it| it.operands),
            "uniq" => mixed("c d u i")
                .map(|it| it.operands)
                .filter(|files| files.len() < 2),
            "jq" => mixed(JQ_OPTIONS).and_then(|it| {
                self.filtered(it.operands, |program| {
                    !program.contains("env") && !program.contains("ENV")
                })
            }),
            "sed" => mixed("n E r").and_then(|it| {
                self.filtered(it.operands, |script| {
                    PLAIN_SED.as_ref().is_some_and(|it| it.is_match(script))
                })
            }),
            "awk" => mixed("F=").and_then(|it| self.filtered(it.operands, is_plain_awk)),
            "gzip" | "gunzip" => mixed("c|stdout d 1 2 3 4 5 6 7 8 9 n")
                .filter(|it| it.has("c") || it.operands.is_empty())
                .map(|it| it.operands),
            "pg_restore" => mixed("l|list")
                .filter(|it| it.has("l"))
                .map(|it| it.operands),
            "tar" => return self.tar(arguments),
            "date" => mixed("u|utc R I? iso-8601 rfc-3339= d|date= r=")
                .filter(|it| it.operands.iter().all(|it| it.starts_with('+')))
                .map(|_| Vec::new()),
            "hostname" => mixed("i I f s d")
                .filter(|it| it.operands.is_empty())
                .map(|_| Vec::new()),
            "ss" => mixed("t u l n p a x e m o s i r H 4 6").map(|_| Vec::new()),
            "dig" => (!has_letter(arguments, &['f'])).then(Vec::new),
            "ifconfig" | "mount" | "route" => {
                (operands.is_empty() && arguments.iter().all(|it| it == "-n")).then(Vec::new)
            }
            "ip" => {
                let shows = operands
                    .get(1)
                    .is_none_or(|it| is_among("show list ls get", it));
                let is_table = operands
                    .first()
                    .is_some_and(|it| is_among("a addr address r route l link n neigh", it));
                (is_table
                    && shows
                    && !arguments
                        .iter()
                        .any(|it| it == "-b" || it.starts_with("-ba")))
                .then(Vec::new)
            }
            _ => return self.is_fetch(name, arguments),
        };
        files.map(|files| self.reads(&files, false)).is_some()
    }

    /// The files of a program whose first operand is a script that reshapes them.
    fn filtered<'a>(
        &mut self,
        operands: Vec<&'a str>,
        is_plain: impl Fn(&str) -> bool,
    ) -> Option<Vec<&'a str>> {
        self.reshapes = true;
        let (script, files) = operands.split_first()?;
        is_plain(script).then(|| files.to_vec())
    }

    fn grep(&mut self, arguments: &[String], operands: &[&str]) -> bool {
        let has_long = |start: &str| arguments.iter().any(|word| word.starts_with(start));
        self.reshapes |= has_letter(arguments, &['o']) || has_long("--o");
        let is_deep =
            has_letter(arguments, &['r', 'R', 'd']) || has_long("--rec") || has_long("--d");
        let names_pattern =
            has_letter(arguments, &['e', 'f']) || has_long("--reg") || has_long("--file=");
        let files = operands
            .get(usize::from(!names_pattern)..)
            .unwrap_or_default();
        self.reads(
            if is_deep && files.len() < 2 && !files.iter().any(|it| it.contains('/')) {
                &["."]
            } else {
                files
            },
            is_deep,
        );
        self.reads(files, is_deep);
        true
    }

    /// A listing, or an archive on stdout.
    fn tar(&mut self, arguments: &[String]) -> bool {
        let mut words = arguments.to_vec();
        if let Some(first) = words.first_mut().filter(|it| !it.starts_with('-')) {
            first.insert(0, '-');
        }
        let options = Options::parse("c t z j J v f= C= exclude=", &words, Order::Mixed);
        let folder = self.path(options.values("C").last().unwrap_or("."));
        let members = Vec::from_iter(
            options
                .operands
                .iter()
                .map(|it| folder.join(it).to_string_lossy().into_owned()),
        );
        self.reads(&Vec::from_iter(members.iter().map(String::as_str)), true);
        let is_harmless = |file: &str| file == "-" || !options.has("c") && !file.contains(':');
        !options.has_unknown
            && (options.has("c") || options.has("t"))
            && options.values("f").all(is_harmless)
    }
}

/// With no way to run a program, or to read or write another file.
fn is_plain_awk(program: &str) -> bool {
    let prints_to_a_file = program
        .split("print")
        .skip(1)
        .any(|rest| rest.contains('>'));
    let ways_out = ["system", "getline", "|", "@", "ENVIRON", "ARG"];
    !prints_to_a_file && !ways_out.iter().any(|word| program.contains(word))
}
