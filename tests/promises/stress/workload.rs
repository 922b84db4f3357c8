//! What the jobs of a stress round do.

use std::sync::Arc;
use std::thread;

use fastrand::Rng;
use workcrew::{CancelToken, JobContext, Outcome};

use super::client::Client;
use super::micros;
use super::records::{Record, Value};
use crate::support::*;

pub(super) const KEYS: usize = 5;

/// What the jobs of one operation do. Each choice follows from the seed, the item and the attempt.
#[derive(Clone)]
pub(super) struct Workload {
    pub(super) client: Client,
    pub(super) record: Arc<Record>,
    pub(super) items: usize,
    pub(super) token: CancelToken,
    /// In how many of 1,000 attempts each kind of fault happens.
    pub(super) fault_rate: u32,
    pub(super) concurrency: usize,
    pub(super) per_key: usize,
    /// Whether every attempt runs under the shared limit of one.
    pub(super) is_queued: bool,
}

impl Workload {
    fn random(&self, index: usize, attempt: u32) -> Rng {
        let seed = self.client.random.get_seed();
        Rng::with_seed(seed ^ (index as u64) << 20 ^ u64::from(attempt) << 50)
    }

    pub(super) fn item(&self, index: usize) -> Value {
        Value::new(&self.record, index, self.random(index, 0).u32(..1000) < self.fault_rate)
    }

    pub(super) fn run(
        &self,
        item: Value,
        attempt: u32,
        ctx: Option<&JobContext>,
    ) -> Result<Value, Value> {
        let (index, record) = (item.index, &self.record);
        let _running = record.run(index, attempt);
        let _in_queue = self.is_queued.then(|| self.client.limits.in_queue.hold(1));
        record.expect(record.running(|_| true) <= self.concurrency);
        record.expect(record.running(|other| other % KEYS == index % KEYS) <= self.per_key);
        let mut random = self.random(index, attempt);
        match (random.u32(..1000).checked_div(self.fault_rate), ctx) {
            (Some(0), _) => boom(index),
            (Some(1..=3), _) => return Err(item),
            (Some(4), _) => thread::sleep(micros(&mut random, 600)),
            (Some(5), Some(ctx)) => _ = ctx.sleep(micros(&mut random, 600)),
            (Some(6), Some(ctx)) => drop(ctx.token().on_cancel(|| boom(0))),
            (Some(7), _) if random.bool() => self.token.cancel(),
            (Some(8), Some(ctx)) if !self.client.is_nested => {
                Client { random, is_nested: true, ..self.client.clone() }.operate(ctx.pool());
            }
            _ => {}
        }
        Ok(item)
    }

    /// Checks a whole list of outcomes.
    pub(super) fn check_outcomes(&self, outcomes: &[Outcome<Value, Value>]) {
        let unread = outcomes.iter().enumerate().filter(|(i, o)| self.record.report(*i, o));
        match unread.map(|(index, _)| index).collect::<Vec<_>>()[..] {
            [] => self.record.expect(outcomes.len() == self.items),
            [index] => self.record.expect(index + 1 == outcomes.len()),
            _ => self.record.expect(false),
        }
    }
}
