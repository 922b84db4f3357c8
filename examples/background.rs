//! A program with a loop of its own, which keeps a long computation in the background. Type
//! `pause`, `resume` or `cancel` while it runs.
//!
//! ```text
//! cargo run --release --example background -- 200000000
//! ```

use std::io::Write;
use std::sync::mpsc;
use std::time::Duration;
use std::{io, thread};

use clap::Parser;
use workcrew::{Handle, Pool};

const BLOCK: u64 = 10_000;
const FRAME: Duration = Duration::from_millis(200);

/// Counts primes in the background. Reads `pause`, `resume` and `cancel` from standard input.
#[derive(Parser)]
struct Args {
    /// Count the primes below this.
    limit: u64,
}

/// Owns a pool and the work on it. Only `finish` blocks for long.
struct PrimeCount {
    pool: Pool,
    blocks: Handle<usize>,
}

impl PrimeCount {
    fn start(limit: u64) -> Self {
        let pool = Pool::default();
        let count = move |block: u64, _: &_| {
            (block * BLOCK..limit).take(BLOCK as usize).filter(|&n| is_prime(n)).count()
        };
        Self { blocks: pool.batch(0..limit.div_ceil(BLOCK), count).spawn(), pool }
    }

    fn obey(&self, command: &str) -> io::Result<()> {
        match command {
            "pause" => self.blocks.pause(),
            "resume" => self.blocks.resume(),
            "cancel" => self.blocks.cancel(),
            _ => return writeln!(io::stdout(), "{command:?} is not pause, resume or cancel"),
        }
        writeln!(io::stdout(), "{command} at {}", self.blocks.progress())
    }

    /// The count, unless it was cancelled.
    fn finish(self) -> Option<usize> {
        let counts = self.blocks.try_join_all();
        self.pool.shutdown_timeout(Duration::from_secs(1));
        counts.ok().map(|counts| counts.into_iter().sum())
    }
}

fn main() -> io::Result<()> {
    let Args { limit } = Args::parse();
    let (keyboard, commands) = mpsc::channel();
    thread::spawn(move || {
        // With nobody left to type, a pause would never end.
        let typed = io::stdin().lines().map_while(Result::ok).map(Some);
        typed.chain([None]).try_for_each(|command| keyboard.send(command))
    });

    let (count, mut shown) = (PrimeCount::start(limit), 0);
    while !count.blocks.wait_timeout(FRAME) {
        for command in commands.try_iter() {
            match command {
                Some(command) => {
                    count.obey(command.trim()).inspect_err(|_| count.blocks.cancel())?
                }
                None => count.blocks.resume(),
            }
        }
        let progress = count.blocks.progress();
        if std::mem::replace(&mut shown, progress.finished) != progress.finished {
            writeln!(io::stderr(), "{progress}").inspect_err(|_| count.blocks.cancel())?;
        }
    }
    match count.finish() {
        Some(primes) => writeln!(io::stdout(), "{primes} primes below {limit}"),
        None => writeln!(io::stdout(), "cancelled"),
    }
}

fn is_prime(n: u64) -> bool {
    n >= 2 && (2..=n.isqrt()).all(|divisor| n % divisor != 0)
}
