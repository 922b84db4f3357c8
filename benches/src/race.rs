//! One workload: its contenders, interleaved rounds, and medians.

use std::time::{Duration, Instant};

use cpu_time::ProcessTime;

use crate::answer::Answer;

/// Long enough for the last contender's threads to stop spinning.
const SETTLE: Duration = Duration::from_millis(3);

/// Times the part of a contender that counts.
#[derive(Clone, Copy, Default)]
pub struct Stopwatch {
    wall: Duration,
    cpu: Duration,
}

impl Stopwatch {
    pub fn time<T>(&mut self, run: impl FnOnce() -> T) -> T {
        std::thread::sleep(SETTLE);
        let (cpu, wall) = (ProcessTime::now(), Instant::now());
        let value = run();
        *self = Self { wall: wall.elapsed(), cpu: cpu.elapsed() };
        value
    }
}

/// A contender's median times, in nanoseconds for each item.
pub struct Times {
    pub name: &'static str,
    pub wall: f64,
    pub cpu: f64,
}

/// What a race found.
pub struct Standings {
    pub ours: Times,
    /// The fastest first.
    pub peers: Vec<Times>,
    /// Contenders that are shown, but that the target is not held against.
    pub unranked: Vec<Times>,
    /// The speed over the fastest peer that is asked of us.
    pub target: Option<f64>,
}

struct Contender<'a> {
    name: &'static str,
    /// Does the work, and returns the fingerprint of its answer.
    run: Box<dyn FnMut(&mut Stopwatch) -> u64 + 'a>,
    samples: Vec<Stopwatch>,
}

impl Contender<'_> {
    /// The first sample only warms up.
    fn times(&self, items: f64) -> Times {
        let median = |clock: fn(&Stopwatch) -> Duration| {
            let mut times: Vec<_> = self.samples[1..].iter().map(clock).collect();
            times.sort_unstable();
            times[times.len() / 2].as_nanos() as f64 / items
        };
        Times { name: self.name, wall: median(|watch| watch.wall), cpu: median(|watch| watch.cpu) }
    }
}

/// How long each race goes on.
#[derive(Clone, Copy)]
pub struct Rounds(pub usize);

impl Rounds {
    /// For work that takes long, or that mostly sleeps and so hardly varies.
    pub fn few(self) -> Self {
        Self(self.0.div_ceil(5))
    }

    /// Starts a race whose times are divided by `items`.
    pub fn race<'a>(self, items: usize) -> Race<'a> {
        Race {
            rounds: self.0.max(1),
            items: items.max(1) as f64,
            target: None,
            allowance: Duration::ZERO,
            contenders: Vec::new(),
            unranked: 0,
        }
    }
}

/// The first contender is ours, and the unranked ones come last.
pub struct Race<'a> {
    rounds: usize,
    items: f64,
    target: Option<f64>,
    allowance: Duration,
    contenders: Vec<Contender<'a>>,
    unranked: usize,
}

impl<'a> Race<'a> {
    /// Asks for this speed over the fastest peer's.
    pub fn target(self, ratio: f64) -> Self {
        Self { target: Some(ratio), ..self }
    }

    /// Lets us take this much longer than the target would.
    pub fn plus(self, allowance: Duration) -> Self {
        Self { allowance, ..self }
    }

    /// Asks for a time, whatever the peers take.
    pub fn within(self, time: Duration) -> Self {
        self.target(f64::INFINITY).plus(time)
    }

    pub fn ours<A: Answer>(self, run: impl FnMut() -> A + 'a) -> Self {
        self.peer("workcrew", run)
    }

    pub fn peer<A: Answer>(self, name: &'static str, mut run: impl FnMut() -> A + 'a) -> Self {
        self.prepared(name, move |watch| watch.time(&mut run))
    }

    pub fn unranked<A: Answer>(mut self, name: &'static str, run: impl FnMut() -> A + 'a) -> Self {
        self.unranked += 1;
        self.peer(name, run)
    }

    /// Adds a contender that has work to do outside its time.
    pub fn prepared<A: Answer>(
        mut self,
        name: &'static str,
        mut run: impl FnMut(&mut Stopwatch) -> A + 'a,
    ) -> Self {
        let run = Box::new(move |watch: &mut Stopwatch| run(watch).fingerprint());
        self.contenders.push(Contender { name, run, samples: Vec::new() });
        self
    }

    /// Runs the contenders in an order that is drawn anew for each round.
    pub fn run(mut self) -> Standings {
        let (mut order, mut expected): (Vec<_>, _) = ((0..self.contenders.len()).collect(), None);
        for _ in 0..=self.rounds {
            fastrand::shuffle(&mut order);
            for &index in &order {
                let Contender { name, run, samples } = &mut self.contenders[index];
                let mut watch = Stopwatch::default();
                let answer = run(&mut watch);
                assert_eq!(answer, *expected.get_or_insert(answer), "{name} has another answer");
                samples.push(watch);
            }
        }
        self.standings()
    }

    fn standings(&self) -> Standings {
        let mut peers: Vec<_> = self.contenders.iter().map(|c| c.times(self.items)).collect();
        let (unranked, ours) = (peers.split_off(peers.len() - self.unranked), peers.remove(0));
        peers.sort_by(|a, b| a.wall.total_cmp(&b.wall));
        let (best, allowance) = (peers[0].wall, self.allowance.as_nanos() as f64 / self.items);
        let target = self.target.map(|ratio| best / (best / ratio + allowance));
        Standings { ours, peers, unranked, target }
    }
}
