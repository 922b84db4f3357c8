//! A small service under more load than it can take. Client threads make deposits; `service.rs`
//! limits each tenant, keeps each account's order and sheds the excess. Ctrl-C or `SIGTERM` lets the
//! accepted deposits finish.
//!
//! ```text
//! cargo run --example background
//! cargo run --release --example background -- 200000000
//! ```

mod service;
#[path = "../support"]
mod support {
    pub(crate) mod signals;
}

use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::Duration;

use clap::Parser;
use service::{Account, Refusal, Service};
use support::signals;
use workcrew::{CancelToken, Cancelled, JobContext};

const TENANTS: u32 = 4;
const ACCOUNTS_PER_TENANT: u32 = 10;
/// How long accepted deposits have to finish at the shutdown.
const GRACE: Duration = Duration::from_secs(10);

/// Runs a service, and a client thread for each of its tenants.
#[derive(Parser)]
struct Args {
    /// How many deposits each client makes.
    #[arg(default_value_t = 1000)]
    deposits: u32,
}

#[derive(Default)]
struct Totals {
    accepted: AtomicU64,
    shed: AtomicU64,
    applied: AtomicU64,
}

fn main() -> anyhow::Result<ExitCode> {
    let Args { deposits } = Args::parse();
    let interrupt = signals::token(2 * GRACE)?;
    let (service, totals) = (Service::start()?, Arc::new(Totals::default()));
    service.report_every(Duration::from_millis(500), |stats| {
        // A service outlives a broken log. The last write, below, reports it.
        _ = writeln!(io::stdout(), "{} running, {} waiting", stats.running, stats.queued);
    });

    thread::scope(|threads| {
        for tenant in 0..TENANTS {
            let (service, totals, interrupt) = (service.clone(), &totals, &interrupt);
            threads.spawn(move || client(&service, tenant, deposits, totals, interrupt));
        }
    });
    let finished = service.shut_down(GRACE);
    drop(service); // The last clone waits for what still runs.

    let Totals { accepted, shed, applied } = &*totals;
    let [accepted, shed, applied] = [accepted, shed, applied].map(|count| count.load(Relaxed));
    writeln!(io::stdout(), "{accepted} accepted, {applied} applied, {shed} shed")?;
    Ok(signals::status(&interrupt, finished))
}

/// Stands for a thread that serves one tenant's connection.
fn client(service: &Service, tenant: u32, deposits: u32, totals: &Arc<Totals>, stop: &CancelToken) {
    for number in (0..deposits).map(|n| n % ACCOUNTS_PER_TENANT) {
        let ledger = Arc::clone(totals);
        match service.submit(Account { tenant, number }, move |ctx| deposit(&ledger, ctx)) {
            Ok(_task) => totals.accepted.fetch_add(1, Relaxed),
            Err(Refusal::Overloaded) => totals.shed.fetch_add(1, Relaxed),
            Err(Refusal::ShuttingDown) => return,
        };
        if stop.wait_timeout(Duration::from_millis(2)) {
            return;
        }
    }
}

/// Stands for a write to a database.
fn deposit(totals: &Totals, ctx: &JobContext) -> Result<(), Cancelled> {
    ctx.sleep(Duration::from_millis(10))?;
    totals.applied.fetch_add(1, Relaxed);
    Ok(())
}
