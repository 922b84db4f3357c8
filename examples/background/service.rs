//! The part to copy: what stands between a server's threads and its pool.

use std::sync::{Arc, RwLock};
use std::time::Duration;

use workcrew::{BuildError, JobContext, Limit, PerKey, Pool, Stats, Task};

const WORKERS: usize = 8;
/// Requests that one tenant may have running.
pub(crate) const PER_TENANT: usize = 3;
/// Requests that may wait, for all tenants together. It bounds both memory and delay.
pub(crate) const BACKLOG: usize = 64;

/// An account's requests run one at a time, in the order in which they were accepted.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Account {
    pub(crate) tenant: u32,
    pub(crate) number: u32,
}

/// Why a request was not accepted.
#[derive(Debug, PartialEq)]
pub(crate) enum Refusal {
    Overloaded,
    ShuttingDown,
}

/// Each thread keeps a clone. Any of them can shut the service down.
#[derive(Clone)]
pub(crate) struct Service {
    pool: Arc<Pool>,
    tenants: PerKey<u32, Limit>,
    accounts: PerKey<Account, Limit>,
    /// Read for the whole of a submit, so that no request slips in behind the shutdown.
    open: Arc<RwLock<bool>>,
}

impl Service {
    pub(crate) fn start() -> Result<Self, BuildError> {
        Ok(Self {
            pool: Arc::new(Pool::builder().workers(WORKERS).queue_capacity(BACKLOG).build()?),
            tenants: PerKey::new(|_| Limit::new(PER_TENANT)),
            accounts: PerKey::new(|_| Limit::new(1)),
            open: Arc::new(RwLock::new(true)),
        })
    }

    /// Accepts or refuses `request` at once. Dropping the task lets the request go on.
    pub(crate) fn submit<T: Send + 'static>(
        &self,
        account: Account,
        request: impl FnOnce(&JobContext) -> T + Send + 'static,
    ) -> Result<Task<T>, Refusal> {
        let open = self.open.read().unwrap();
        if !*open {
            return Err(Refusal::ShuttingDown);
        }
        self.pool
            .job(request)
            .limit(&self.tenants.get(account.tenant))
            .limit(&self.accounts.get(account))
            .try_submit()
            .map_err(|_| Refusal::Overloaded)
    }

    /// Calls `report` once in each `period`, until the shutdown.
    pub(crate) fn report_every(&self, period: Duration, report: impl Fn(Stats) + Send + 'static) {
        _ = self.pool.every(period, move |ctx| report(ctx.pool().stats()));
    }

    /// Refuses new requests, gives the accepted ones `grace` to finish, and cancels what is left.
    /// Returns whether all had finished.
    pub(crate) fn shut_down(&self, grace: Duration) -> bool {
        *self.open.write().unwrap() = false;
        let finished = self.pool.wait_idle_timeout(grace);
        self.pool.cancel_all();
        finished
    }
}
