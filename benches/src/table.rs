//! Picks the rows to run, and prints them.

use std::fmt;

use crate::race::{Rounds, Standings, Times};

/// A row's result: our speed over the fastest peer's.
pub struct Line {
    pub name: String,
    pub peer: &'static str,
    pub ratio: f64,
}

pub struct Table {
    filters: Vec<String>,
    rounds: Rounds,
    lists_all: bool,
    lines: Vec<Line>,
}

impl Table {
    pub fn new(filters: Vec<String>, rounds: Rounds, lists_all: bool) -> Self {
        println!("| Work | Ours, ns (CPU) | Fastest peer | Its ns (CPU) | Speed | Target |");
        println!("|---|--:|---|--:|--:|--:|");
        let filters = filters.iter().map(|filter| filter.replace('`', "")).collect();
        Self { filters, rounds, lists_all, lines: Vec::new() }
    }

    /// Backticks need not be typed.
    pub fn wants(&self, name: &str) -> bool {
        let name = name.replace('`', "");
        self.filters.is_empty() || self.filters.iter().any(|filter| name.contains(filter))
    }

    /// Sets up and runs a race, if its row is wanted.
    pub fn row(&mut self, name: impl Into<String>, race: impl FnOnce(Rounds) -> Standings) {
        let name = name.into();
        if !self.wants(&name) {
            return;
        }
        let Standings { ours, peers, unranked, target } = race(self.rounds);
        let (best, others) = peers.split_first().expect("there is a peer");
        let ratio = best.wall / ours.wall;
        let verdict =
            |target| format!("{target:.2}{}", if ratio < target { ", missed" } else { "" });
        let target = target.map(verdict).unwrap_or_default();
        println!("| {name} | {ours} | {} | {best} | {ratio:.2}× | {target} |", best.name);
        for peer in others.iter().filter(|_| self.lists_all).chain(&unranked) {
            println!("| | | {} | {peer} | {:.2}× | |", peer.name, peer.wall / ours.wall);
        }
        self.lines.push(Line { name, peer: best.name, ratio });
    }

    pub fn lines(&self) -> &[Line] {
        &self.lines
    }
}

impl fmt::Display for Times {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let decimals = usize::from(self.wall < 100.0);
        write!(f, "{:.decimals$} ({:.decimals$})", self.wall, self.cpu)
    }
}
