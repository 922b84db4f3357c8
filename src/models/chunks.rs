//! The two ends of a chunk. Under loom, its buffers report any two accesses that are not ordered.

use super::{explore, in_parallel};
use crate::batch::buffer::{
    self, Fence, Monitor, Outputs, Runner, Slots, Stopped, Unstarted, Vacant,
};

const ITEMS: [usize; 4] = [0, 1, 2, 3];

type ItemRunner = Runner<usize, usize, (), ()>;
type ItemMonitor = Monitor<usize, usize, (), ()>;

/// Appends the new outputs, which must follow the earlier ones.
fn take_outputs(monitor: &mut ItemMonitor, outputs: &mut Vec<usize>) {
    if let Some((from, Outputs::Values(values))) = monitor.take_outputs() {
        assert_eq!(from, outputs.len());
        outputs.extend(values);
    }
}

fn items(unstarted: Unstarted<usize, usize, ()>) -> Vec<usize> {
    let Some((from, items, slots)) = unstarted else { return Vec::new() };
    assert_eq!((items.as_slice()[0], items.len()), (from, slots.len()));
    items.collect()
}

/// Interrupts a chunk at any point of `run`, whose outputs are its inputs. Each item must then be in
/// one place: the outputs, the one slot that was left empty, or the items that came back.
fn interrupt_during(run: fn(&mut ItemRunner, &mut Vec<usize>)) {
    explore(6, move || {
        let slots = Slots::Values(Vacant::new(ITEMS.len()));
        let (mut runner, mut monitor) =
            buffer::start(ITEMS.to_vec().into(), slots, Fence::Runner, ());
        let run = move || -> (Stopped<_, _, _, _>, _) {
            let mut started = Vec::new();
            run(&mut runner, &mut started);
            (runner.stop(), started)
        };
        let mut outputs = Vec::new();
        let ((runner, started), taken_back) = in_parallel(run, || {
            take_outputs(&mut monitor, &mut outputs);
            let taken_back = items(monitor.interrupt());
            take_outputs(&mut monitor, &mut outputs);
            taken_back
        });
        take_outputs(&mut monitor, &mut outputs);
        let (empty_slot, left) = monitor.finish(runner);
        assert_eq!(outputs, started[..started.len() - usize::from(empty_slot.is_some())]);
        assert_eq!([started, items(left), taken_back].concat(), ITEMS);
    });
}

/// Runs items until `stop_at`, which is left without an output.
fn drive(runner: &mut ItemRunner, started: &mut Vec<usize>, stop_at: Option<usize>) -> bool {
    let step = |_, item, _: &()| {
        started.push(item);
        if stop_at == Some(item) { Err(()) } else { Ok(item) }
    };
    runner.drive::<false, ()>(ITEMS.len(), || false, step).is_err()
}

#[test]
fn each_item_is_either_run_or_taken_back() {
    interrupt_during(|runner, started| assert!(!drive(runner, started, None)));
}

#[test]
fn an_output_that_is_put_in_later_is_published_like_any_other() {
    interrupt_during(|runner, started| {
        if drive(runner, started, Some(1)) {
            runner.put(Ok(1)).unwrap();
            drive(runner, started, None);
        }
    });
}

#[test]
fn the_item_at_which_a_runner_gives_up_is_not_taken_back() {
    interrupt_during(|runner, started| _ = drive(runner, started, Some(2)));
}
