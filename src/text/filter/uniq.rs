//! `uniq`: prints one line for each *run* of adjacent lines that compare equal.

use super::bytes::{push_line, skip_bytes, skip_fields, without_newline};
use super::options::{self, FlagSpec};
use super::stage::{CONTINUE, Flow, LineStage, Outcome};

const FLAGS: &[FlagSpec] = &[
    FlagSpec::switch('c', "count"),
    FlagSpec::switch('d', "repeated"),
    FlagSpec::switch('u', "unique"),
    FlagSpec::switch('i', "ignore-case"),
    FlagSpec::with_value('f', "skip-fields"),
    FlagSpec::with_value('s', "skip-chars"),
    FlagSpec::with_value('w', "check-chars"),
];

#[derive(Clone, Debug, Default)]
pub struct Uniq {
    show_counts: bool,
    only_repeated: bool,
    only_unique: bool,
    ignore_case: bool,
    skipped_fields: usize,
    skipped_bytes: usize,
    max_compared_bytes: Option<usize>,
    /// The first line of the current run.
    run_line: Vec<u8>,
    /// The number of lines in the current run. It is 0 only before the first line.
    run_length: usize,
}

impl Uniq {
    pub fn parse(args: &[String]) -> Result<Self, String> {
        let parsed = options::parse(args, FLAGS)?;
        options::reject_files(&parsed.operands)?;
        let mut uniq = Self::default();
        for flag in parsed.flags {
            match flag.key {
                'c' => uniq.show_counts = true,
                'd' => uniq.only_repeated = true,
                'u' => uniq.only_unique = true,
                'i' => uniq.ignore_case = true,
                'f' => uniq.skipped_fields = options::parse_count(flag.value)?,
                's' => uniq.skipped_bytes = options::parse_count(flag.value)?,
                'w' => uniq.max_compared_bytes = Some(options::parse_count(flag.value)?),
                _ => {}
            }
        }
        Ok(uniq)
    }

    /// Returns the part of a line that is compared.
    fn key<'a>(&self, line: &'a [u8]) -> &'a [u8] {
        let after_fields = skip_fields(line, self.skipped_fields);
        let key = skip_bytes(after_fields, self.skipped_bytes);
        match self.max_compared_bytes {
            Some(max) => key.get(..max).unwrap_or(key),
            None => key,
        }
    }

    fn continues_run(&self, line: &[u8]) -> bool {
        if self.run_length == 0 {
            return false;
        }
        let run_key = self.key(&self.run_line);
        let key = self.key(line);
        run_key == key || (self.ignore_case && run_key.eq_ignore_ascii_case(key))
    }

    /// Whether a run can be printed only once it has ended. Otherwise it is printed as it starts.
    fn needs_run_length(&self) -> bool {
        self.show_counts || self.only_repeated || self.only_unique
    }

    fn end_run(&self, out: &mut Vec<u8>) {
        let is_dropped = match self.run_length {
            0 => true,
            1 => self.only_repeated,
            _ => self.only_unique,
        };
        if is_dropped || !self.needs_run_length() {
            return;
        }
        if self.show_counts {
            out.extend(format!("{:>7} ", self.run_length).bytes());
        }
        push_line(out, &self.run_line);
    }
}

impl LineStage for Uniq {
    fn write_line(&mut self, line: &[u8], out: &mut Vec<u8>) -> Flow {
        let line = without_newline(line);
        if self.continues_run(line) {
            self.run_length += 1;
            return CONTINUE;
        }
        self.end_run(out);
        line.clone_into(&mut self.run_line);
        self.run_length = 1;
        if !self.needs_run_length() {
            push_line(out, line);
        }
        CONTINUE
    }

    fn finish(self, out: &mut Vec<u8>) -> Outcome {
        self.end_run(out);
        Outcome::SUCCESS
    }
}
