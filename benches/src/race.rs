//! Interleaved rounds, medians, and the table.

use std::time::{Duration, Instant};

use cpu_time::ProcessTime;

/// Long enough for the last contender's threads to stop spinning.
const SETTLE: Duration = Duration::from_millis(3);

/// Does the work, and returns a way to fingerprint its answer once the clock has stopped.
type Contender<'a> = Box<dyn FnMut() -> Box<dyn FnOnce() -> u64 + 'a> + 'a>;

/// One workload. The first contender is ours.
pub struct Race<'a> {
    name: String,
    items: usize,
    target: Option<f64>,
    contenders: Vec<(&'static str, Contender<'a>)>,
}

/// What a contender returns.
pub trait Answer {
    fn fingerprint(self) -> u64;
}

impl Answer for u64 {
    fn fingerprint(self) -> u64 {
        self
    }
}

impl Answer for String {
    fn fingerprint(self) -> u64 {
        crate::work::digest(self.bytes().map(u64::from))
    }
}

impl<const N: usize> Answer for [u64; N] {
    fn fingerprint(self) -> u64 {
        crate::work::digest(self)
    }
}

impl<T: Answer, E> Answer for Result<T, E> {
    fn fingerprint(self) -> u64 {
        self.ok().expect("nothing fails").fingerprint()
    }
}

impl<T: Answer> Answer for Vec<T> {
    fn fingerprint(self) -> u64 {
        crate::work::digest(self.into_iter().map(T::fingerprint))
    }
}

impl<'a> Race<'a> {
    /// Times are divided by `items`.
    pub fn new(name: impl Into<String>, items: usize) -> Self {
        Self { name: name.into(), items, target: None, contenders: Vec::new() }
    }

    pub fn target(self, ratio: f64) -> Self {
        Self { target: Some(ratio), ..self }
    }

    pub fn ours<A: Answer + 'a>(self, run: impl FnMut() -> A + 'a) -> Self {
        self.peer("workcrew", run)
    }

    pub fn peer<A: Answer + 'a>(
        mut self,
        name: &'static str,
        mut run: impl FnMut() -> A + 'a,
    ) -> Self {
        let contender = move || -> Box<dyn FnOnce() -> u64> {
            let answer = run();
            Box::new(|| answer.fingerprint())
        };
        self.contenders.push((name, Box::new(contender)));
        self
    }

    /// Each contender's median times. The order is drawn anew for each round, after one to warm up.
    fn measure(&mut self, rounds: usize) -> Vec<Times> {
        let mut samples = vec![Vec::new(); self.contenders.len()];
        let (mut order, mut expected): (Vec<_>, _) = ((0..samples.len()).collect(), None);
        for _ in 0..=rounds {
            fastrand::shuffle(&mut order);
            for &index in &order {
                let (name, run) = &mut self.contenders[index];
                std::thread::sleep(SETTLE);
                let (cpu, wall) = (ProcessTime::now(), Instant::now());
                let answer = run();
                samples[index].push([wall.elapsed(), cpu.elapsed()]);
                let answer = answer();
                assert_eq!(
                    answer,
                    *expected.get_or_insert(answer),
                    "{name} disagrees on {}",
                    self.name
                );
            }
        }
        let median = |samples: &[[Duration; 2]], clock: usize| {
            let mut times: Vec<_> = samples[1..].iter().map(|sample| sample[clock]).collect();
            times.sort_unstable();
            times[times.len() / 2].as_nanos() as f64 / self.items.max(1) as f64
        };
        let times = |(&(name, _), s): (&(_, _), &Vec<_>)| Times {
            name,
            wall: median(s, 0),
            cpu: median(s, 1),
        };
        self.contenders.iter().zip(&samples).map(times).collect()
    }
}

/// Nanoseconds for each item.
struct Times {
    name: &'static str,
    wall: f64,
    cpu: f64,
}

impl std::fmt::Display for Times {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let decimals = usize::from(self.wall < 100.0);
        write!(f, "{:.decimals$} ({:.decimals$})", self.wall, self.cpu)
    }
}

/// A row's result: our speed over the fastest peer's.
pub struct Line {
    pub name: String,
    pub peer: &'static str,
    pub ratio: f64,
}

pub struct Table {
    filters: Vec<String>,
    rounds: usize,
    lists_all: bool,
    lines: Vec<Line>,
}

impl Table {
    pub fn new(filters: Vec<String>, rounds: usize, lists_all: bool) -> Self {
        println!("| Work | Ours, ns (CPU) | Fastest peer | Its ns (CPU) | Speed | Target |");
        println!("|---|--:|---|--:|--:|--:|");
        Self { filters, rounds: rounds.max(1), lists_all, lines: Vec::new() }
    }

    pub fn wants(&self, name: &str) -> bool {
        self.filters.is_empty() || self.filters.iter().any(|filter| name.contains(filter))
    }

    pub fn run(&mut self, mut race: Race<'_>) {
        if !self.wants(&race.name) {
            return;
        }
        let times = race.measure(self.rounds);
        let (ours, peers) = times.split_first().expect("we take part");
        let best = peers.iter().min_by(|a, b| a.wall.total_cmp(&b.wall)).expect("there is a peer");
        let ratio = best.wall / ours.wall;
        let verdict = |target| format!("{target}{}", if ratio < target { ", missed" } else { "" });
        let target = race.target.map(verdict).unwrap_or_default();
        println!("| {} | {ours} | {} | {best} | {ratio:.2}× | {target} |", race.name, best.name);
        for peer in peers.iter().filter(|peer| self.lists_all && peer.name != best.name) {
            println!("| | | {} | {peer} | {:.2}× | |", peer.name, peer.wall / ours.wall);
        }
        self.lines.push(Line { name: race.name, peer: best.name, ratio });
    }

    pub fn lines(&self) -> &[Line] {
        &self.lines
    }
}
