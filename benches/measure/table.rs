//! Markdown tables, aligned so that they also read well in a terminal.

use std::fmt::Display;

pub struct Table {
    rows: Vec<Vec<String>>,
}

impl Table {
    pub fn new(headings: &[&str]) -> Table {
        let headings = headings.iter().map(ToString::to_string).collect();
        Table {
            rows: vec![headings],
        }
    }

    pub fn row(&mut self, cells: &[&dyn Display]) {
        assert_eq!(cells.len(), self.rows[0].len());
        self.rows
            .push(cells.iter().map(ToString::to_string).collect());
    }

    /// The first column is aligned left, and the figures right.
    pub fn print(&self) {
        let width = |column: usize| self.rows.iter().map(|row| row[column].len()).max().unwrap();
        let widths: Vec<_> = (0..self.rows[0].len()).map(width).collect();
        let rule = widths.iter().enumerate().map(|(column, width)| {
            let alignment = if column == 0 { '-' } else { ':' };
            format!("{}{alignment}", "-".repeat(width - 1))
        });
        let rule: Vec<_> = rule.collect();
        for row in [&self.rows[0], &rule].into_iter().chain(&self.rows[1..]) {
            print!("| {:<1$} |", row[0], widths[0]);
            for (cell, width) in row.iter().zip(&widths).skip(1) {
                print!(" {cell:>width$} |");
            }
            println!();
        }
        println!();
    }
}
