//! `uniq`.

use super::options;
use super::options::Flag;
use super::stage::{
    End, Flow, LineStage, MORE, push_line, skip_fields, split_at_most, without_newline,
};

const FLAGS: &[Flag] = &[
    ('c', "count"),
    ('d', "repeated"),
    ('u', "unique"),
    ('i', "ignore-case"),
    ('f', "skip-fields="),
    ('s', "skip-chars="),
    ('w', "check-chars="),
];

#[derive(Clone, Debug, Default)]
pub struct Uniq {
    counts: bool,
    drops_single: bool,
    drops_repeated: bool,
    ignores_case: bool,
    skipped_fields: usize,
    skipped_bytes: usize,
    compared_bytes: Option<usize>,
    /// The first line of the current run, and the run's length.
    first: Vec<u8>,
    repeats: usize,
}

impl Uniq {
    pub fn parse(args: &[String]) -> Result<Self, String> {
        let parsed = options::parse(args, FLAGS)?;
        options::no_files(&parsed.operands)?;
        let mut uniq = Self::default();
        for (key, value) in parsed.flags {
            match key {
                'c' => uniq.counts = true,
                'd' => uniq.drops_single = true,
                'u' => uniq.drops_repeated = true,
                'i' => uniq.ignores_case = true,
                'f' => uniq.skipped_fields = options::count(value)?,
                's' => uniq.skipped_bytes = options::count(value)?,
                _ => uniq.compared_bytes = Some(options::count(value)?),
            }
        }
        Ok(uniq)
    }

    fn key<'a>(&self, line: &'a [u8]) -> &'a [u8] {
        let rest = split_at_most(skip_fields(line, self.skipped_fields), self.skipped_bytes).1;
        split_at_most(rest, self.compared_bytes.unwrap_or(usize::MAX)).0
    }

    fn continues_run(&self, line: &[u8]) -> bool {
        let (first, line) = (self.key(&self.first), self.key(line));
        self.repeats > 0
            && (first == line || (self.ignores_case && first.eq_ignore_ascii_case(line)))
    }

    /// Whether a run's line can be printed before its length is known.
    fn prints_at_once(&self) -> bool {
        !(self.counts || self.drops_single || self.drops_repeated)
    }

    fn end_run(&self, out: &mut Vec<u8>) {
        let is_dropped = match self.repeats {
            0 => true,
            1 => self.drops_single,
            _ => self.drops_repeated,
        };
        if is_dropped || self.prints_at_once() {
            return;
        }
        if self.counts {
            out.extend(format!("{:>7} ", self.repeats).bytes());
        }
        push_line(out, &self.first);
    }
}

impl LineStage for Uniq {
    fn line(&mut self, line: &[u8], out: &mut Vec<u8>) -> Flow {
        let line = without_newline(line);
        if self.continues_run(line) {
            self.repeats += 1;
            return MORE;
        }
        self.end_run(out);
        line.clone_into(&mut self.first);
        self.repeats = 1;
        if self.prints_at_once() {
            push_line(out, line);
        }
        MORE
    }

    fn finish(self, out: &mut Vec<u8>) -> End {
        self.end_run(out);
        End::SUCCESS
    }
}
