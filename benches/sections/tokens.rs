//! Tokens per answer, against full JSON, curated JSON and the docker CLI.

use std::{env, fs};

use crate::measure::{Misses, Table, chart};
use crate::support::savings::{MANIFEST_LIMIT, Savings};
use crate::support::tokens::{Encoding, Tokens};
use crate::support::{Lab, tools};

const CHART: &str = "docs/savings.svg";

pub fn run() -> Misses {
    println!("Building the reference scene...\n");
    let savings = Savings::on_the_scene();
    print(&savings, true);
    if env::args().any(|argument| argument == "--chart") {
        fs::write(tools::project_file(CHART), chart::draw(&savings.rows)).unwrap();
        println!("Drew {CHART}");
    }
    savings.misses().into()
}

pub fn run_on_any_engine() -> Misses {
    println!("These are reads of your own engine, to which the scene's targets do not apply.\n");
    let savings = Savings::on_any_engine(Lab::shared());
    print(&savings, false);
    let failed = savings.rows.iter().filter(|row| row.answer.is_error);
    let misses = failed.map(|row| format!("{}: {}", row.command, row.answer.text));
    misses.collect::<Vec<_>>().into()
}

fn print(savings: &Savings, has_ceilings: bool) {
    for encoding in Encoding::BOTH {
        let mut table = Table::new(&[
            encoding.name(),
            "dtool",
            "Ceiling",
            "Full JSON (saved)",
            "Curated JSON (saved)",
            "docker CLI (saved)",
        ]);
        let compare = |dtool: Tokens, baseline: Option<Tokens>| {
            let cell = |baseline: Tokens| {
                let saving = dtool.saving(baseline, encoding).floor();
                format!("{} ({saving}%)", baseline.get(encoding))
            };
            baseline.map(cell).unwrap_or_default()
        };
        let ceiling = |tokens: usize| match encoding {
            Encoding::O200k if has_ceilings => tokens.to_string(),
            _ => String::new(),
        };
        for row in &savings.rows {
            table.row(&[
                &format!("`{}`", row.command),
                &row.dtool.get(encoding),
                &ceiling(row.ceiling()),
                &compare(row.dtool, row.full),
                &compare(row.dtool, row.curated),
                &compare(row.dtool, row.cli),
            ]);
        }
        let (dtool, full) = savings.reads_together();
        let total = dtool.get(encoding);
        let saved = compare(dtool, Some(full));
        table.row(&[&"All reads but logs", &total, &"", &saved, &"", &""]);
        let manifest = savings.manifest.get(encoding);
        let limit = ceiling(MANIFEST_LIMIT - 1);
        table.row(&[
            &"tools/list and instructions",
            &manifest,
            &limit,
            &"",
            &"",
            &"",
        ]);
        table.print();
    }
}
