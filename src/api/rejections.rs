//! Programs that must not compile. Each has a twin that does, and differs only in `value`, so it
//! cannot fail for some other reason.

macro_rules! twins {
    ($group:ident: $good:literal, $bad:literal; $($name:ident: $code:literal,)+) => {
        mod $group {
            $(
                #[doc = twins!(@doc "no_run", $good, $code)]
                #[doc = twins!(@doc "compile_fail", $bad, $code)]
                mod $name {}
            )+
        }
    };
    (@doc $kind:literal, $value:literal, $code:literal) => {
        concat!(
            "```", $kind, "\n",
            "use std::{cell::Cell, rc::Rc, sync::{Arc, Mutex}};\n",
            "let (pool, local) = (workcrew::Pool::new(1), 1_u8);\n",
            "macro_rules! value { ($($inner:expr)?) => { ", $value, " } }\n",
            $code, ";\n```"
        )
    };
}

twins! {
    detached_work_cannot_borrow: "&1_u8", "&local";
    execute: "let v = value!(); pool.execute(move || drop(v))",
    submit: "let v = value!(); pool.submit(move || *v)",
    try_submit: "let v = value!(); pool.try_submit(move || *v)",
    job: "let v = value!(); pool.job(move |_| *v).submit()",
    job_option: "let v = value!(); pool.try_job(|_| Err::<(), u8>(1)).retry_if(move |e| e == v).submit()",
    spawn_job: "let v = value!(); pool.batch([1], move |n, _| n + *v).spawn()",
    spawn_item: "pool.batch([value!()], |n, _| *n).spawn()",
    spawn_callback: "let v = value!(); pool.batch([1], |n, _| n).on_progress(move |_| drop(v)).spawn()",
    stream_job: "let v = value!(); pool.batch([1], move |n, _| n + *v).stream()",
    stream_key: "let v = value!(); pool.batch([1], |n, _| n).limit_by(1, move |_| *v).stream()",
    token_hook: "let v = value!(); workcrew::CancelToken::new().on_cancel(move || drop(v))",
}

twins! {
    scoped_work_cannot_borrow_from_the_body: "&local", "$($inner)?";
    execute: "pool.scope(|s| { let own = 1_u8; let v = value!(&own); s.execute(move || drop(v)) })",
    submit: "pool.scope(|s| { let own = 1_u8; let v = value!(&own); s.submit(move || *v); })",
    submit_in: "pool.scope(|s| { let own = 1_u8; let v = value!(&own); pool.job(move |_| *v).submit_in(s); })",
    spawn_in: "pool.scope(|s| { let own = 1_u8; pool.batch([value!(&own)], |n, _| *n).spawn_in(s); })",
    stream_in: "pool.scope(|s| { let own = 1_u8; pool.batch([value!(&own)], |n, _| *n).stream_in(s); })",
    nested: "pool.scope(|s| s.execute(|| { let own = 1_u8; let v = value!(&own); s.execute(move || drop(v)) }))",
    task: "let t = { let own = 1_u8; let v = value!(&own); pool.scope(|s| s.submit(move || v)) }; t.join()",
    handle: "let h = { let own = 1_u8; pool.scope(|s| pool.batch([value!(&own)], |n, _| n).spawn_in(s)) }; h.race()",
}

twins! {
    a_borrow_cannot_escape: "drop($($inner)?)", "$($inner)?";
    scope: "pool.scope(|s| value!(s))",
    stream: "pool.scope(|s| value!(pool.batch([1], |n, _| n).stream_in(s)))",
    context: "pool.job(|ctx| value!(ctx)).submit()",
    state: "pool.try_batch_with([1], || 0, |state, _, _| Ok::<_, ()>(value!(state))).all()",
}

twins! {
    what_changes_threads_is_send: "Arc::new(1)", "Rc::new(1)";
    capture: "let v = value!(); pool.submit(move || drop(v))",
    scoped_capture: "let v = value!(); pool.scope(|s| s.execute(move || drop(v)))",
    job_capture: "let v = value!(); pool.job(move |_| drop(v)).submit()",
    result: "pool.submit(|| value!())",
    error: "pool.try_job(|_| Err::<(), _>(value!())).submit()",
    map_result: "pool.map([1], |_| value!())",
    map_input: "let v = value!(); pool.map((0..1).map(move |_| *v), |n| n)",
    stream_input: "let v = value!(); pool.batch((0..1).map(move |_| *v), |n, _| n).stream()",
    sink_item: "pool.batch([value!()], |_, _| ()).try_for_each(|outcome| outcome)",
    sink: "let v = value!(); pool.batch([1], |n, _| n).try_for_each(move |_| Err(*v))",
    state: "pool.try_batch_with([1], || value!(), |_, n, _| Ok::<_, ()>(n)).all()",
    callback: "let v = value!(); pool.batch([1], |n, _| n).on_progress(move |_| _ = v.clone()).all()",
}

twins! {
    what_workers_share_is_sync: "Mutex::new(1)", "Cell::new(1)";
    map: "let v = value!(); pool.map([1], move |_| size_of_val(&v))",
    batch: "let v = value!(); pool.batch([1], move |_, _| size_of_val(&v)).all()",
    retry_if: "let v = value!(); pool.try_batch([1], |n, _| Err::<(), _>(n)).retry_if(move |_| size_of_val(&v) > 0).all()",
}

twins! {
    what_is_retried_is_clone: "Arc::new(1)", "Mutex::new(1)";
    job: "let v = value!(); pool.try_job(move |_| Err::<(), _>(drop(v))).retry(Default::default())",
    item: "pool.try_batch([value!()], |_, _| Err::<(), _>(())).retry(Default::default())",
}
