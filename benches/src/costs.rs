//! What a pool costs while it has little or nothing to do.

use std::thread::sleep;
use std::time::Duration;

use cpu_time::ProcessTime;
use workcrew::Pool;

use crate::table::Table;
use crate::work::WORKERS;

fn cpu_of(work: impl FnOnce()) -> Duration {
    sleep(Duration::from_millis(100));
    let start = ProcessTime::now();
    work();
    start.elapsed()
}

pub fn report(table: &Table) {
    if !table.wants("costs") {
        return;
    }
    let pool = Pool::new(WORKERS);
    let idle = cpu_of(|| sleep(Duration::from_secs(1)));
    let trickle = cpu_of(|| {
        for _ in 0..200 {
            pool.submit(|| ()).join().unwrap();
            sleep(Duration::from_millis(5));
        }
    });
    println!(
        "\nCPU time: {idle:.0?} for an idle second, {:.0?} for a job every 5 ms.",
        trickle / 200
    );
}
