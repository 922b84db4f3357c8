//! The optional integrations.

#[cfg(feature = "indicatif")]
mod bar {
    use indicatif::ProgressBar;
    use workcrew::{CancelToken, Pool};

    use crate::support::*;

    #[test]
    fn a_bar_gets_its_length_and_is_finished_under_every_ending() {
        let _watch = watch();
        let pool = Pool::new(2);
        for (ending, length) in Ending::with_lengths() {
            let (bar, reports) = (ProgressBar::hidden(), Count::new());
            let batch = pool.batch(length.of(0..500), |n, _| n).progress_bar(bar.clone());
            ending.run(&pool, batch.on_progress(move |_| _ = reports.bump()));
            assert_eq!((bar.position(), bar.length(), bar.is_finished()), (500, Some(500), true));
            assert!(reports.get() > 0);
        }
    }

    #[test]
    fn the_bar_of_a_stopped_batch_is_abandoned_where_it_stands() {
        let _watch = watch();
        let (pool, bar, token) = (Pool::new(1), ProgressBar::hidden(), CancelToken::new());
        let batch = pool.batch(0..500, |n, _| (n == 6).then(|| token.cancel()));
        batch.cancel_on(&token).progress_bar(bar.clone()).all_settled();
        assert_eq!((bar.position(), bar.length(), bar.is_finished()), (7, Some(500), true));
    }
}

#[cfg(feature = "tracing")]
mod spans {
    use std::io::{self, Write};

    use tracing::{info, info_span};
    use workcrew::Pool;

    use crate::support::*;

    struct Lines(Log<String>);

    impl Write for Lines {
        fn write(&mut self, line: &[u8]) -> io::Result<usize> {
            self.0.push(String::from_utf8_lossy(line).trim().to_owned());
            Ok(line.len())
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    /// What a pool logs while it runs the work that `submit` gives it inside a span.
    fn logged(submit: impl FnOnce(&Pool)) -> Vec<String> {
        let (pool, log) = (Pool::new(1), Log::new());
        let subscriber = tracing_subscriber::fmt().without_time().with_writer(move || Lines(log));
        tracing::subscriber::with_default(subscriber.with_target(false).finish(), || {
            info_span!("request").in_scope(|| submit(&pool));
        });
        pool.wait_idle();
        log.get()
    }

    #[test]
    fn a_job_runs_inside_the_span_that_submitted_it() {
        let _watch = watch();
        let lines = logged(|pool| {
            pool.execute(|| info!("job"));
            drop(pool.submit(|| info!("job")));
            pool.scope(|s| s.execute(|| info!("job")));
            pool.map([()], |()| info!("job"));
        });
        assert_eq!(lines, ["INFO request: job"; 4]);
    }

    #[test]
    fn retries_timeouts_and_panics_are_events() {
        let _watch = watch();
        for way in Way::each() {
            let options =
                Options { retry: Some(at_once(3)), timeout: Some(50 * MS), ..Options::default() };
            let lines = logged(|pool| {
                way.run(pool, 1, &options, |_, ctx| match ctx.attempt() {
                    1 | 2 => ctx.sleep(HOUR).or(Err("late")),
                    _ => Ok(()),
                });
                way.run(pool, 1, &Options::default(), |_, _| -> Result<(), _> {
                    std::panic::resume_unwind(Box::new("broken"))
                });
            });
            let timeout = "WARN request: job timed out index=0 attempt=1";
            let retry = "INFO request: job will be retried index=0 attempt=1 delay=0ns";
            assert_eq!(lines[..2], [timeout, retry]);
            assert!(lines.iter().any(|line| {
                line.starts_with("ERROR request: job panicked") && line.contains("broken")
            }));
        }
    }

    #[test]
    fn events_carry_the_items_name() {
        let _watch = watch();
        let lines = logged(|pool| {
            let batch = pool.try_batch([7], |n, ctx| fails_once(n, ctx).map(|n| boom(n)));
            batch.retry(at_once(2)).name_by(|n| format!("page {n}")).all_settled();
        });
        assert_eq!(lines.len(), 2, "{lines:?}");
        assert!(lines.iter().all(|line| line.contains("page 7")), "{lines:?}");
    }
}
