//! The recent pace of a batch, from which its time left is estimated.
//!
//! The pace is an average over the last quarter of the batch's time. Where items finish in bursts
//! or after long gaps, that may be too short a span to be fair, so it is stretched to hold several
//! of the longest gap. It never holds the first quarter, where instant and resumed items are.

use std::collections::VecDeque;
use std::time::Duration;

/// How many times the span should hold the longest gap.
const GAPS_IN_SPAN: u32 = 8;
/// Samples are apart by the time so far divided by this, which keeps their number under 50.
const SAMPLE_DIVISOR: u32 = 32;
/// A batch that ends sooner takes no sample, and so allocates nothing.
const FIRST_SAMPLE: Duration = Duration::from_millis(1);

#[derive(Clone, Copy, Debug, Default)]
struct Sample {
    active: Duration,
    finished: usize,
}

/// All times are `active`: since the batch's start, without its pauses. They never go back.
#[derive(Debug, Default)]
pub(crate) struct Pace {
    latest: Sample,
    /// Oldest first. Each was `latest` when a sample fell due, so one lies before every long gap.
    samples: VecDeque<Sample>,
    next_sample: Duration,
    /// The longest time in which nothing finished, of those that followed a sample.
    longest_gap: Duration,
}

impl Pace {
    /// Notes that `finished` items have an outcome by now.
    #[inline]
    pub(crate) fn record(&mut self, active: Duration, finished: usize) {
        if finished > self.latest.finished {
            if active >= self.next_sample.max(FIRST_SAMPLE) {
                self.sample(active);
            }
            self.latest = Sample { active, finished };
        }
    }

    #[cold]
    fn sample(&mut self, active: Duration) {
        self.longest_gap = self.longest_gap.max(active.saturating_sub(self.latest.active));
        self.next_sample = active + active / SAMPLE_DIVISOR;
        self.samples.push_back(self.latest);
        while self.samples.get(1).is_some_and(|second| second.active <= active / 4) {
            self.samples.pop_front();
        }
    }

    /// Seconds for each item, once one has finished.
    pub(crate) fn per_item(&self, active: Duration, finished: usize) -> Option<f64> {
        let latest = self.latest.active;
        let span = (self.longest_gap * GAPS_IN_SPAN).clamp(latest / 4, latest - latest / 4);
        let start = self.samples.iter().rfind(|sample| sample.active <= latest - span);
        let start = start.copied().unwrap_or_default();
        // The gap since the latest item says nothing until it is longer than those before it.
        let end = latest.max(active.saturating_sub(self.longest_gap));
        let items = finished.saturating_sub(start.finished);
        (items > 0).then(|| (end - start.active).as_secs_f64() / items as f64)
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;

    /// Runs `instant` items of 3 µs, and then jobs on each worker, whose seconds `job` draws.
    /// From `settled` seconds after the instant items, the pace must be within a factor of two of
    /// the jobs' own, both before and after each of them ends.
    fn check(instant: usize, workers: usize, settled: f64, job: impl Fn(&mut Rng) -> f64) {
        let time = Duration::from_secs_f64;
        let start = instant as f64 * 3e-6;
        for mut rng in (0..20).map(Rng::with_seed) {
            let mut pace = Pace::default();
            (1..=instant).step_by(100).for_each(|n| pace.record(time(n as f64 * 3e-6), n));
            pace.record(time(start), instant);

            let (mut ends, length) = (Vec::new(), 4.0 * settled);
            for _ in 0..workers {
                let all = std::iter::successors(Some(0.0), |end| Some(end + job(&mut rng)));
                ends.extend(all.skip(1).take_while(|&end| end < length));
            }
            ends.sort_by(f64::total_cmp);
            let truth = (0..10_000).map(|_| job(&mut rng)).sum::<f64>() / 1e4 / workers as f64;
            for (finished, end) in (instant..).zip(ends) {
                let now = time(start + end);
                let before = pace.per_item(now, finished);
                pace.record(now, finished + 1);
                for estimate in [before, pace.per_item(now, finished + 1)] {
                    let ratio = estimate.unwrap_or(0.0) / truth;
                    assert!(end < settled || (0.5..=2.0).contains(&ratio), "{ratio} at {end} s");
                }
            }
            assert!(pace.samples.len() < 50);
        }
    }

    #[test]
    fn instant_items_at_the_start_soon_stop_counting() {
        check(900, 1, 0.016, |_| 0.005);
        check(900, 1, 1.5, |_| 1.0);
        check(1_000_000, 4, 1.2, |rng| 0.02 * rng.f64());
        check(1_000_000, 1, 10.0, |_| 1.0);
    }

    #[test]
    fn bursts_from_parallel_jobs_are_averaged() {
        for instant in [0, 900] {
            check(instant, 64, 10.2, |rng| 10.0 + 0.1 * rng.f64());
            check(instant, 64, 60.0, |rng| 10.0 + 0.1 * rng.f64());
            check(instant, 1000, 3.5, |_| 1.0);
        }
    }

    #[test]
    fn uneven_jobs_are_averaged() {
        check(900, 4, 3.0, |rng| -0.1 * rng.f64().ln());
        check(900, 16, 3.0, |rng| if rng.u8(..200) == 0 { 1.0 } else { 0.01 });
        check(900, 1, 100.0, |rng| if rng.u8(..10) == 0 { 1.0 } else { 0.01 });
    }

    #[test]
    fn a_stall_slows_the_pace() {
        let mut pace = Pace::default();
        assert_eq!(pace.per_item(Duration::from_secs(1), 0), None);
        (1..=10).for_each(|n| pace.record(Duration::from_secs(n), n as usize));
        assert_eq!(pace.per_item(Duration::from_secs(11), 10), Some(1.0));
        // Failed attempts are recorded too, though they finish nothing.
        (11..100).for_each(|n| pace.record(Duration::from_secs(n), 10));
        assert!(pace.per_item(Duration::from_secs(100), 10) > Some(10.0));
    }
}
