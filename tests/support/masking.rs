//! Scores the masker on the sets in `tests/cases`. The head of `masking.txt` explains their marks.

use dtool::mask::{LineMasker, Masker, PLACEHOLDER};

pub const CORPUS: &str = include_str!("../cases/masking.txt");
pub const FEWEST_OF_EACH: usize = 300;
pub const LEAST_SECRETS_MASKED: f64 = 97.0;
pub const MOST_ORDINARY_MASKED: f64 = 3.0;

/// The half of a second set to which the rules may be fitted.
pub const FITTED: &str = include_str!("../cases/masking-fitted.txt");
/// The other half. It is private, so that only its totals can be printed.
const HELD_OUT: &str = include_str!("../cases/masking-held-out.txt");

/// How many cases a set has, and how many of them the masker gets wrong.
pub struct Totals {
    pub secrets: usize,
    pub secrets_shown: usize,
    pub ordinary: usize,
    pub ordinary_hidden: usize,
}

impl Totals {
    pub fn of(outcomes: &[Outcome]) -> Totals {
        let secrets = outcomes.iter().filter(|case| case.is_secret);
        let ordinary = outcomes.iter().filter(|case| !case.is_secret);
        Totals {
            secrets: secrets.clone().count(),
            secrets_shown: secrets.filter(|case| !case.is_right).count(),
            ordinary: ordinary.clone().count(),
            ordinary_hidden: ordinary.filter(|case| !case.is_right).count(),
        }
    }

    pub fn held_out() -> Totals {
        Totals::of(&outcomes(HELD_OUT))
    }

    pub fn percent_shown(&self) -> f64 {
        100.0 * self.secrets_shown as f64 / self.secrets as f64
    }

    pub fn percent_hidden(&self) -> f64 {
        100.0 * self.ordinary_hidden as f64 / self.ordinary as f64
    }
}

pub struct Outcome {
    /// As the corpus has it.
    pub case: &'static str,
    pub shown: String,
    pub is_secret: bool,
    /// No part of a secret shows, or all of an ordinary value does.
    pub is_right: bool,
    /// And nothing beside a secret is masked.
    pub is_exact: bool,
    pub is_known_miss: bool,
}

pub fn outcomes(corpus: &'static str) -> Vec<Outcome> {
    let is_case = |line: &&str| !line.is_empty() && !line.starts_with("# ");
    corpus.lines().filter(is_case).map(outcome).collect()
}

/// How many secrets or ordinary values there are, and the percentage of them that is masked.
pub fn rate(outcomes: &[Outcome], of_secrets: bool) -> (usize, f64) {
    let all = outcomes
        .iter()
        .filter(|outcome| outcome.is_secret == of_secrets);
    let masked = all
        .clone()
        .filter(|outcome| outcome.is_right == of_secrets)
        .count();
    let count = all.count();
    (count, 100.0 * masked as f64 / count as f64)
}

fn outcome(line: &'static str) -> Outcome {
    let case = line.strip_prefix("✗ ").unwrap_or(line);
    let marked = filled(case).replace('⏎', "\n");
    let text = marked.replace(['«', '»'], "");
    let open: Vec<&str> = marked.split(['«', '»']).step_by(2).collect();
    let expected = open.join(PLACEHOLDER);
    let masker = Masker::default();
    let mut views = vec![masker.text(&text).into_owned()];
    // A lone variable is also judged as `inspect` sees it.
    if let Some((name, value)) = text.split_once('=')
        && name.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_')
        && name.contains(|c: char| c.is_ascii_uppercase())
        && !value.contains([' ', ';', '"'])
    {
        views.push(format!("{name}={}", masker.pair(name, value)));
    }
    // Several lines are also judged as `logs` sees them, one at a time.
    if text.contains('\n') {
        let mut log = LineMasker::new(Default::default());
        let lines = text.split('\n').map(|line| log.line(line).into_owned());
        views.push(lines.collect::<Vec<_>>().join("\n"));
    }
    let is_secret = open.len() > 1;
    let is_exact = views.iter().all(|view| *view == expected);
    Outcome {
        case,
        is_secret,
        is_right: is_exact || is_secret && views.iter().all(|view| shows_only(view, &expected)),
        is_exact,
        is_known_miss: case != line,
        shown: views
            .into_iter()
            .find(|view| *view != expected)
            .unwrap_or(expected),
    }
}

/// Whether `view` is `expected` with yet more masked.
fn shows_only(view: &str, expected: &str) -> bool {
    let mut rest = expected;
    view.contains(PLACEHOLDER)
        && view.split(PLACEHOLDER).all(|piece| {
            let found = rest.split_once(piece);
            found.map(|(_, after)| rest = after).is_some()
        })
}

/// Draws the random text of a case, seeded by the case itself.
fn filled(case: &str) -> String {
    const ALL: &str = "abcdefghijklmnopqrstuvwxyz0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";
    let mut state = case.bytes().fold(0u64, |seed, byte| {
        seed.wrapping_mul(131).wrapping_add(byte.into())
    });
    let mut draw = |alphabet: &str, count: usize| -> String {
        let mut next = || {
            state = state
                .wrapping_mul(6364136223846793005)
                .wrapping_add(1442695040888963407);
            char::from(alphabet.as_bytes()[(state >> 33) as usize % alphabet.len()])
        };
        (0..count).map(|_| next()).collect()
    };
    let mut fill = |(index, part): (usize, &str)| {
        if index % 2 == 0 {
            return part.to_owned();
        }
        let hex = "0123456789abcdef";
        let count = || part[1..].parse().unwrap();
        match &part[..1] {
            "a" => draw(ALL, count()),
            "b" => draw(&format!("{ALL}+/"), count()),
            "s" => draw(&format!("{ALL}!#$%^&*()-_=+"), count()),
            "l" => draw(&ALL[..36], count()),
            "U" => draw(&ALL[26..], count()),
            "d" => draw(&ALL[26..36], count()),
            "h" => draw(hex, count()),
            "u" => [8, 4, 4, 4, 12].map(|count| draw(hex, count)).join("-"),
            other => panic!("no alphabet {other} in {case}"),
        }
    };
    case.split(['⟨', '⟩']).enumerate().map(&mut fill).collect()
}
