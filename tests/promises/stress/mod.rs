//! Every interface and option at once, from several threads, with panics, cancels, pauses and drops
//! at random. A failure or a hang names its seed. For a long run, or to begin at a seed:
//!
//! ```text
//! STRESS_SECONDS=600 STRESS_SEED=1234 cargo test --test promises stress
//! ```

mod books;
mod moves;

use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{env, thread};

use books::Books;
use fastrand::Rng;
use moves::Player;
use workcrew::RateLimit;

use crate::support::*;

const ROUNDS: u64 = 150;
const PLAYERS: usize = 3;
const MOVES: usize = 6;

#[test]
fn every_job_settles_once_and_every_value_is_dropped_once() {
    let setting = |name| env::var(name).map_or(0, |value| value.parse().expect(name));
    let first = setting("STRESS_SEED");
    let end = Instant::now() + Duration::from_secs(setting("STRESS_SECONDS"));
    let seeds = (first..).take_while(|&seed| seed < first + ROUNDS || Instant::now() < end);
    let play = |&seed: &u64| {
        let named = thread::Builder::new().name(format!("stress, seed {seed}"));
        assert!(named.spawn(move || round(seed)).unwrap().join().is_ok(), "seed {seed}");
    };
    println!("{} rounds", seeds.inspect(play).count());
}

fn round(seed: u64) {
    let _watch = watch();
    let mut random = Rng::with_seed(seed);
    let workers = [1, 2, 3, 7, 64][seed as usize % 5];
    let pool = pool_with_queue(workers, [1, 2, 5, 4096][random.usize(..4)]);
    let (books, rate) = (Arc::new(Books::default()), RateLimit::new(40, MS / 2));
    thread::scope(|threads| {
        for _ in 0..PLAYERS {
            let mut player = Player::new(random.fork(), &books, &rate);
            let pool = &pool;
            threads.spawn(move || (0..MOVES).for_each(|_| player.play(pool)));
        }
    });
    match random.u8(..3) {
        0 => drop(pool),
        1 => _ = pool.shutdown_timeout(random.u32(..3) * MS / 4),
        _ => {
            pool.wait_idle();
            books.check_totals(pool.stats());
        }
    }
    // A reader thread may still be dropping the input of a cancelled batch.
    until(|| Arc::strong_count(&books) == 1 && books.is_at_rest());
    books.check();
}
