//! Drives admission and a rate window with random options and events on a fake clock, beside a
//! model that works every answer out from scratch.

use std::cmp::Reverse;
use std::collections::VecDeque;
use std::time::{Duration, Instant};

use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

use super::{Admission, Claims, Graph, KeyId, Lease, Limits, Tag};
use crate::runtime::rate::Window;
use crate::value::GraphError;

const KEYS: usize = 4;
const TICK: Duration = Duration::from_millis(1);

#[derive(Clone, Debug)]
struct Item {
    key: usize,
    cost: u64,
    rank: u8,
    /// An item needs only items of a lower level, so there is no cycle.
    level: u8,
    needs: Vec<Index>,
    /// The delay after each attempt that is retried, in ticks.
    backoffs: Vec<u32>,
    succeeds: bool,
}

#[derive(Clone, Debug)]
struct Options {
    workers: usize,
    per_key: Option<usize>,
    budget: Option<u64>,
    rate: Option<(u32, u32)>,
    ranked: bool,
    dependent: bool,
}

#[derive(Clone, Copy, Debug)]
enum Event {
    Read,
    /// A free worker asks for a run of at most this many items.
    Claim(usize),
    FinishItem(Index),
    Recall(Index),
    Tick(u32),
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Status {
    Unread,
    Waiting { from: Instant },
    Leased,
    Settled { succeeded: bool },
}

/// Its first item is running.
struct Run {
    lease: Lease,
    items: VecDeque<Tag>,
    /// What the lease was granted for, and keeps until it is narrowed.
    covers: Vec<Claims>,
}

struct World {
    options: Options,
    items: Vec<Item>,
    needs: Vec<Vec<usize>>,
    /// Each item's place in the order of starts.
    places: Vec<usize>,
    admission: Admission<usize>,
    rate: Option<Window>,
    now: Instant,
    is_open: bool,
    status: Vec<Status>,
    runs: Vec<Run>,
    starts: Vec<Instant>,
    attempts: Vec<usize>,
    freed: [usize; KEYS],
}

impl World {
    fn new(options: Options, items: Vec<Item>) -> Self {
        let indices: Vec<usize> = (0..items.len()).collect();
        let needs_of = |item: &Item| {
            let needs = item.needs.iter().map(|need| need.index(items.len()));
            needs.filter(|&need| options.dependent && items[need].level < item.level).collect()
        };
        let needs: Vec<Vec<usize>> = items.iter().map(needs_of).collect();
        let order = |index: usize| (Reverse(items[index].rank * u8::from(options.ranked)), index);
        let place = |&index: &usize| indices.iter().filter(|&&i| order(i) < order(index)).count();
        let graph = options.dependent.then(|| Graph::new(&indices, |i| needs[i].clone()).unwrap());
        let Options { per_key, budget, ranked, .. } = options;
        Self {
            admission: Admission::new(Limits { per_key, budget, ranked, graph }),
            rate: options.rate.map(|(starts, ticks)| Window::new(starts, TICK * ticks)),
            now: Instant::now(),
            is_open: true,
            status: vec![Status::Unread; items.len()],
            runs: Vec::new(),
            starts: Vec::new(),
            attempts: vec![0; items.len()],
            freed: [0; KEYS],
            places: indices.iter().map(place).collect(),
            needs,
            options,
            items,
        }
    }

    fn apply(&mut self, event: Event) {
        let pick = |index: Index, runs: &[Run]| (!runs.is_empty()).then(|| index.index(runs.len()));
        match event {
            Event::Read => self.read(),
            Event::Claim(most) => self.claim(most),
            Event::FinishItem(run) => {
                pick(run, &self.runs).into_iter().for_each(|r| self.finish(r))
            }
            Event::Recall(run) => pick(run, &self.runs).into_iter().for_each(|r| self.recall(r)),
            Event::Tick(ticks) => self.now += TICK * ticks,
        }
        self.admission.advance(self.now);
        self.check();
    }

    fn claims(&self, index: usize) -> Claims {
        let Item { key, cost, .. } = self.items[index];
        let key = self.options.per_key.map(|_| KeyId(key));
        Claims { key, cost: self.options.budget.map_or(0, |_| cost) }
    }

    fn read(&mut self) {
        if let Some(index) = self.status.iter().position(|&status| status == Status::Unread) {
            self.status[index] = Status::Waiting { from: self.now };
            self.admission.arrive((Tag { index, attempts: 0, claims: self.claims(index) }, index));
        } else if std::mem::take(&mut self.is_open) {
            self.admission.open(if self.options.ranked { self.places.clone() } else { Vec::new() });
        }
    }

    fn claim(&mut self, most: usize) {
        let Some(named) = self.admission.next() else { return };
        if self.runs.len() == self.options.workers || !self.pass_rate() {
            return;
        }
        let mut lease = self.admission.lease();
        assert!(self.admission.take(&mut lease, |_| false).is_none());
        let taken = std::iter::from_fn(|| self.admission.take(&mut lease, |_| true)).take(most);
        let items: VecDeque<Tag> =
            taken.inspect(|(tag, item)| assert_eq!(tag.index, *item)).map(|(tag, _)| tag).collect();
        assert_eq!(items[0].index, named.index);
        for tag in &items {
            assert!(self.may_run(tag.index), "item {} was leased too soon", tag.index);
            self.status[tag.index] = Status::Leased;
        }
        self.runs.push(Run { lease, covers: items.iter().map(|tag| tag.claims).collect(), items });
    }

    /// A start is refused exactly while the window is full, and the refusal says when that ends.
    fn pass_rate(&mut self) -> bool {
        let (Some(window), Some((most, ticks))) = (&mut self.rate, self.options.rate) else {
            return true;
        };
        let blocker = self.starts.iter().rev().nth(most as usize - 1);
        let free_at = blocker.map(|&start| start + TICK * ticks).filter(|&at| at > self.now);
        assert_eq!(window.try_start(self.now).err(), free_at);
        self.starts.extend(free_at.is_none().then_some(self.now));
        free_at.is_none()
    }

    fn finish(&mut self, run: usize) {
        let tag = self.runs[run].items.pop_front().unwrap();
        assert_eq!(self.attempts[tag.index], tag.attempts as usize);
        self.attempts[tag.index] += 1;
        let item = &self.items[tag.index];
        match item.backoffs.get(tag.attempts as usize) {
            Some(&ticks) => {
                self.put_back(Tag { attempts: tag.attempts + 1, ..tag }, Some(TICK * ticks));
            }
            None => self.settle(tag, item.succeeds),
        }
        if self.runs[run].items.is_empty() || !self.pass_rate() {
            let Run { lease, items, .. } = self.runs.swap_remove(run);
            items.into_iter().rev().for_each(|tag| self.put_back(tag, None));
            self.admission.release(lease);
        }
    }

    fn recall(&mut self, run: usize) {
        let unstarted = self.runs[run].items.split_off(1);
        unstarted.into_iter().rev().for_each(|tag| self.put_back(tag, None));
        let Run { lease, items, covers } = &mut self.runs[run];
        *covers = vec![items[0].claims];
        self.admission.narrow(lease, covers[0]);
    }

    fn put_back(&mut self, tag: Tag, delay: Option<Duration>) {
        self.status[tag.index] = Status::Waiting { from: self.now + delay.unwrap_or_default() };
        self.admission.put_back((tag, tag.index), delay.map(|delay| self.now + delay));
    }

    fn settle(&mut self, tag: Tag, succeeded: bool) {
        let Self { admission, status, needs, .. } = self;
        assert_eq!(status[tag.index], Status::Leased);
        status[tag.index] = Status::Settled { succeeded };
        admission.settle(tag, succeeded, |(_, index), blamed| {
            assert!(matches!(status[index], Status::Waiting { .. }), "{index} settled twice");
            assert!(needs[index].contains(&blamed));
            assert_eq!(status[blamed], Status::Settled { succeeded: false });
            status[index] = Status::Settled { succeeded: false };
        });
    }

    /// Whether only a key or the budget could hold the item back.
    fn may_run(&self, index: usize) -> bool {
        let has_succeeded =
            |&need: &usize| self.status[need] == Status::Settled { succeeded: true };
        matches!(self.status[index], Status::Waiting { from } if from <= self.now)
            && !(self.is_open && (self.options.ranked || self.options.dependent))
            && self.needs[index].iter().all(has_succeeded)
    }

    /// How many runs may have an item of `key` running.
    fn holders(&self, key: usize) -> usize {
        let holds = |run: &&Run| run.covers.iter().any(|claims| claims.key == Some(KeyId(key)));
        self.runs.iter().filter(holds).count()
    }

    fn waiting(&self) -> impl Iterator<Item = (usize, Instant)> {
        self.status.iter().enumerate().filter_map(|(index, status)| match status {
            Status::Waiting { from } => Some((index, *from)),
            _ => None,
        })
    }

    fn check(&mut self) {
        // No limit is exceeded, whichever of their items the runs are at.
        let places = self.options.per_key.unwrap_or(usize::MAX);
        assert!((0..KEYS).all(|key| self.holders(key) <= places));
        let dearest = |run: &Run| run.covers.iter().map(|claims| u128::from(claims.cost)).max();
        let spent: u128 = self.runs.iter().filter_map(dearest).sum();
        let total = self.options.budget.map_or(u128::MAX, u128::from);
        assert!(spent <= total || self.runs.len() == 1);

        // Nothing that may start is left waiting.
        let first = (0..self.items.len())
            .filter(|&index| self.may_run(index) && self.holders(self.items[index].key) < places)
            .min_by_key(|&index| self.places[index]);
        let fits = |&i: &usize| spent + u128::from(self.claims(i).cost) <= total;
        let expected = first.filter(|index| self.runs.is_empty() || fits(index));
        assert_eq!(self.admission.next().map(|tag| tag.index), expected);
        assert_eq!(self.admission.waiting(), self.waiting().count());
        let due = self.waiting().map(|(_, from)| from).filter(|&from| from > self.now).min();
        assert_eq!(self.admission.next_due(), due);

        // A key is freed as soon as nothing has it, and no sooner.
        self.admission.take_freed_keys().iter().for_each(|f| self.freed[f.key.0] += f.items);
        for key in (0..KEYS).filter(|_| self.options.per_key.is_some()) {
            let read = self.items.iter().zip(&self.status).filter(|(item, _)| item.key == key);
            let mut read = read.map(|(_, status)| status).filter(|&&s| s != Status::Unread);
            let all_freed = self.freed[key] == read.clone().count();
            let all_settled = read.all(|status| matches!(status, Status::Settled { .. }));
            assert_eq!(all_freed, all_settled && self.holders(key) == 0);
        }
    }
}

fn world() -> impl Strategy<Value = (Options, Vec<Item>, Vec<Event>)> {
    let amount = || prop_oneof![20 => 0..12_u64, 1 => Just(u64::MAX)];
    let rate = option::of((1..4_u32, 0..6_u32));
    let options =
        (1..6_usize, option::of(1..4_usize), option::of(amount()), rate, any::<[bool; 2]>())
            .prop_map(|(workers, per_key, budget, rate, [ranked, dependent])| Options {
                workers,
                per_key,
                budget,
                rate,
                ranked,
                dependent,
            });
    let (needs, backoffs) = (vec(any::<Index>(), 0..4), vec(0..5_u32, 0..3));
    let item = (0..KEYS, amount(), 0..4_u8, 0..5_u8, needs, backoffs, prop::bool::weighted(0.85))
        .prop_map(|(key, cost, rank, level, needs, backoffs, succeeds)| Item {
            key,
            cost,
            rank,
            level,
            needs,
            backoffs,
            succeeds,
        });
    let event = prop_oneof![
        5 => Just(Event::Read),
        4 => (1..5_usize).prop_map(Event::Claim),
        4 => any::<Index>().prop_map(Event::FinishItem),
        1 => any::<Index>().prop_map(Event::Recall),
        2 => (0..3_u32).prop_map(Event::Tick),
    ];
    (options, vec(item, 0..24), vec(event, 0..250))
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 400,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn no_limit_breaks_nothing_waits_in_vain_and_every_item_settles_once(
        (options, items, events) in world(),
    ) {
        let mut world = World::new(options, items);
        events.into_iter().for_each(|event| world.apply(event));
        // Each item takes at most three attempts, and each waits at most five ticks.
        for _ in 0..=4 * world.items.len() {
            [Event::Read, Event::Tick(5), Event::Claim(1)].into_iter().for_each(|e| world.apply(e));
            while !world.runs.is_empty() {
                world.finish(0);
            }
        }
        for (index, item) in world.items.iter().enumerate() {
            let ran = world.needs[index].iter().all(|&need| {
                world.status[need] == Status::Settled { succeeded: true }
            });
            assert_eq!(world.status[index], Status::Settled { succeeded: ran && item.succeeds });
            assert_eq!(world.attempts[index], if ran { item.backoffs.len() + 1 } else { 0 });
        }
    }

    #[test]
    fn a_graph_is_refused_exactly_if_it_has_a_cycle_and_that_is_named(
        needs in vec(prop_oneof![vec(0..8_usize, 0..2), vec(0..8_usize, 0..3)], 8),
    ) {
        let keys: Vec<usize> = (0..needs.len()).collect();
        let mut done = Vec::new();
        while let Some(&next) = keys.iter().find(|&key| {
            !done.contains(key) && needs[*key].iter().all(|need| done.contains(need))
        }) {
            done.push(next);
        }
        match Graph::new(&keys, |key| needs[key].clone()) {
            Ok(_) => assert_eq!(done.len(), keys.len()),
            Err(GraphError::Cycle { keys }) => {
                let cycle: Vec<usize> = keys.iter().map(|key| key.parse().unwrap()).collect();
                let mut steps = cycle.iter().zip(cycle.iter().cycle().skip(1));
                assert!(!cycle.is_empty() && steps.all(|(&key, next)| needs[key].contains(next)));
            }
            Err(other) => panic!("{other}"),
        }
    }

    #[test]
    fn a_stop_takes_every_waiting_item_in_input_order((options, items, events) in world()) {
        let mut world = World::new(options, items);
        events.into_iter().take(80).for_each(|event| world.apply(event));
        let drained = world.admission.drain().into_iter().map(|(_, index)| index);
        assert!(drained.eq(world.waiting().map(|(index, _)| index)));
        assert_eq!((world.admission.waiting(), world.admission.next_due()), (0, None));
        assert!(world.admission.next().is_none());
    }
}
