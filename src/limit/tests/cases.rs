//! Cases that random events seldom reach: places that pass from item to item or from ticket to
//! ticket, and long runs of starts.

use std::sync::{Arc, Weak};

use super::tickets::Inbox;
use super::{LONG_TIME, TICK};
use crate::limit::keys::LimitRef;
use crate::limit::shared::Wakeups;
use crate::limit::ticket::{Allowance, LineId, Owner, Ticket};
use crate::primitive::sync::{fake_clock, now};
use crate::runtime::work::{Signal, Signaller};
use crate::tuning::MAX_PASSES;
use crate::value::Priority;

fn limit(allowance: Allowance) -> LimitRef<'static> {
    fake_clock::advance(TICK);
    LimitRef::new(allowance)
}

fn ticket(limit: &LimitRef<'static>, cost: u64, priority: Priority) -> Ticket<'static> {
    let mut ticket = Ticket::default();
    ticket.set_priority(priority);
    ticket.add(limit.clone(), cost, true);
    ticket
}

fn as_owner<R>(f: impl FnOnce(&Owner<'_>) -> R) -> R {
    let wake = || Signaller(Weak::<Inbox>::new(), Signal::Wake(0));
    let line = LineId { owner: 0, is_nested: false };
    f(&Owner { line, timers: &Arc::default(), wake: &wake })
}

/// After a refusal the ticket waits in line.
fn starts(ticket: &mut Ticket<'_>) -> bool {
    as_owner(|owner| ticket.try_start(owner, true, &mut Wakeups::default())).is_ok()
}

fn running(limit: &LimitRef<'static>, cost: u64) -> Ticket<'static> {
    let mut ticket = ticket(limit, cost, Priority::Normal);
    assert!(!ticket.renew() && starts(&mut ticket));
    ticket
}

#[test]
fn a_place_is_kept_under_a_count_or_a_budget_but_not_under_a_queue_or_a_rate() {
    let renews = |allowance, cost| running(&limit(allowance), cost).renew();
    assert!(renews(Allowance::count(2), 1) && renews(Allowance::adaptive(1), 1));
    assert!(renews(Allowance::budget(5), 9));
    assert!(!renews(Allowance::count(1), 1) && !renews(Allowance::rate(9, LONG_TIME), 1));
}

#[test]
fn a_place_is_not_kept_through_a_hold_or_above_a_lowered_limit() {
    let limit = limit(Allowance::count(3));
    let [mut first, _second, third] = [(); 3].map(|()| running(&limit, 1));
    assert!(first.renew());
    limit.shared().set(2, None);
    assert!(!first.renew());
    drop(third);
    assert!(first.renew());
    limit.shared().hold_for(TICK);
    assert!(!first.renew());
}

#[test]
fn a_place_is_not_kept_from_higher_work() {
    for (priority, is_kept) in [(Priority::Low, true), (Priority::High, false)] {
        let limit = limit(Allowance::count(2));
        let [mut first, _second] = [(); 2].map(|()| running(&limit, 1));
        let mut waiter = ticket(&limit, 1, priority);
        assert!(!starts(&mut waiter));
        assert_eq!(first.renew(), is_kept);
    }
}

#[test]
fn a_ticket_that_takes_anothers_place_in_line_starts_in_its_turn() {
    let limit = limit(Allowance::count(1));
    let holder = running(&limit, 1);
    let [mut first, mut second, mut late] = [(); 3].map(|()| ticket(&limit, 1, Priority::Normal));
    assert!(!starts(&mut first) && !starts(&mut second));
    drop(holder);
    late.swap_places(&mut first);
    assert!(!starts(&mut second) && starts(&mut late));
    drop(late);
    assert!(!starts(&mut first) && starts(&mut second));
}

#[test]
fn a_duplicate_remembers_since_when_its_item_has_failed() {
    let fail = |ticket: &mut Ticket<'_>, attempt| {
        let has_started = starts(ticket);
        ticket.note_attempt(attempt, false, has_started);
        ticket.release(false, &mut Wakeups::default());
        has_started
    };
    for has_success_between in [true, false] {
        let limit = limit(Allowance::adaptive(1));
        let mut common = ticket(&limit, 1, Priority::Normal);
        assert!(common.is_adaptive() && fail(&mut common, 1));
        let mut own = common.duplicate();
        if has_success_between {
            running(&limit, 1).note_attempt(1, true, false);
        }
        // The clock stands still, so a pause would refuse the later ones.
        assert_eq!((2..9).all(|attempt| fail(&mut own, attempt)), has_success_between);
    }
}

#[test]
fn lower_work_goes_first_once_higher_work_has_passed_it_often_enough() {
    for passes in [MAX_PASSES - 1, MAX_PASSES] {
        let limit = limit(Allowance::budget(1));
        let (mut holder, mut low) = (running(&limit, 1), ticket(&limit, 1, Priority::Low));
        assert!(!starts(&mut low));
        for _ in 0..passes {
            drop(holder);
            holder = running(&limit, 1);
        }
        let mut next = ticket(&limit, 1, Priority::Normal);
        assert!(!starts(&mut next));
        drop(holder);
        assert_eq!(starts(&mut low), passes == MAX_PASSES);
    }
}

#[test]
fn a_ticket_that_is_tried_before_its_time_does_not_start() {
    let mut ticket = ticket(&limit(Allowance::count(2)), 1, Priority::Normal);
    assert!(as_owner(|owner| ticket.wait_until(now() + TICK, owner)));
    assert!(!starts(&mut ticket));
    fake_clock::advance(TICK);
    assert!(starts(&mut ticket));
}
