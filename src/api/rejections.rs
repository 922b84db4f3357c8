//! Programs that must not compile. Each has a twin that does, and differs only in `value`, so it
//! cannot fail for some other reason.

macro_rules! twins {
    ($group:ident: $good:literal, $bad:literal; $($(#[$cfg:meta])? $name:ident: $code:literal,)+) => {
        mod $group {
            $(
                $(#[$cfg])?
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
            "use workcrew::{Limit, PerKey, RateLimit};\n",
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
    every: "let v = value!(); pool.every(std::time::Duration::MAX, move |_| drop(v))",
    per_key: "let v = value!(); PerKey::new(move |_: &u8| Limit::new(usize::from(*v)))",
    per_key_key: "PerKey::new(|_| Limit::new(1)).get(value!())",
    spawn_crawl: "let v = value!(); pool.try_crawl([1], move |n, _, _| Ok::<_, ()>(n + *v)).spawn()",
    spawn_limit_with: "let v = value!(); pool.batch([1], |n, _| n).limit_with(move |_| Limit::new(usize::from(*v))).spawn()",
    spawn_unique_by: "let v = value!(); pool.batch([1], |n, _| n).unique_by(move |_| v).spawn()",
    spawn_name_by: "let v = value!(); pool.batch([1], |n, _| n).name_by(move |_| v.to_string()).spawn()",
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
    found: "pool.try_crawl([&local], |_, found, _| { let own = 1_u8; found.push(value!(&own)); Ok::<_, ()>(()) }).all()",
}

twins! {
    a_borrow_cannot_escape: "drop($($inner)?)", "$($inner)?";
    scope: "pool.scope(|s| value!(s))",
    stream: "pool.scope(|s| value!(pool.batch([1], |n, _| n).stream_in(s)))",
    context: "pool.job(|ctx| value!(ctx)).submit()",
    state: "pool.try_batch_with([1], || 0, |state, _, _| Ok::<_, ()>(value!(state))).all()",
    join: "pool.join(|| (), || { let own = 1_u8; value!(&own) })",
    found_list: "pool.try_crawl([1], |_, found, _| Ok::<_, ()>(value!(found))).all()",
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
    join_first: "let v = value!(); pool.join(move || drop(v), || ())",
    join_second: "let v = value!(); pool.join(|| (), move || drop(v))",
    join_first_result: "pool.join(|| value!(), || ())",
    join_second_result: "pool.join(|| (), || value!())",
    for_each_item: "pool.for_each([value!()], drop)",
    fold_item: "pool.fold_unordered([value!()], || 0, |sum, n| sum + *n, |a, b| a + b)",
    fold_accumulator: "pool.fold_unordered([1], || value!(), |a, _| a, |a, _| a)",
    every: "let v = value!(); pool.every(std::time::Duration::MAX, move |_| _ = v.clone())",
    found: "pool.try_crawl([], |_, found, _| Ok::<_, ()>(found.push(value!()))).all()",
    per_key_key: "PerKey::new(|_| Limit::new(1)).get(value!())",
    limit_with: "let v = value!(); pool.batch([1], |n, _| n).limit_with(move |_| Limit::new(*v)).all()",
    rate_with: "let v = value!(); pool.batch([1], |n, _| n).rate_with(move |_| RateLimit::per_second(*v)).all()",
    unique_by_key: "pool.batch([1], |n, _| n).unique_by(|_| value!()).all()",
}

twins! {
    what_workers_share_is_sync: "Mutex::new(1)", "Cell::new(1)";
    map: "let v = value!(); pool.map([1], move |_| size_of_val(&v))",
    batch: "let v = value!(); pool.batch([1], move |_, _| size_of_val(&v)).all()",
    retry_if: "let v = value!(); pool.try_batch([1], |n, _| Err::<(), _>(n)).retry_if(move |_| size_of_val(&v) > 0).all()",
    join: "let v = value!(); pool.join(|| size_of_val(&v), || size_of_val(&v))",
    for_each: "let v = value!(); pool.for_each([1], move |_| _ = size_of_val(&v))",
    fold_init: "let v = value!(); pool.fold_unordered([1], move || size_of_val(&v), |a, _| a, |a, _| a)",
    fold_step: "let v = value!(); pool.fold_unordered([1], || 0, move |_, _| size_of_val(&v), |a, _| a)",
    crawl: "let v = value!(); pool.try_crawl([1], move |_, _, _| Ok::<_, ()>(size_of_val(&v))).all()",
    per_key: "let v = value!(); PerKey::new(move |_: &u8| Limit::new(size_of_val(&v)))",
}

twins! {
    what_is_retried_is_clone: "Arc::new(1)", "Mutex::new(1)";
    job: "let v = value!(); pool.try_job(move |_| Err::<(), _>(drop(v))).retry(Default::default())",
    item: "pool.try_batch([value!()], |_, _| Err::<(), _>(())).retry(Default::default())",
}

twins! {
    the_closures_of_a_join_share_no_mutable_borrow: "&mut 1_u8", "$($inner)?";
    join: "let mut own = 1_u8; pool.join(|| *value!(&mut own) += 1, || *value!(&mut own) += 1)",
}

twins! {
    per_key_makes_only_limits: "Limit::new(1)", "1_u8";
    new: "PerKey::new(|_: &u8| value!())",
}

twins! {
    a_crawl_has_no_fixed_list_of_items:
        "pool.try_batch([1_u8], |n, _| std::io::Result::Ok(n))",
        "pool.try_crawl([1_u8], |n, _, _| std::io::Result::Ok(n))";
    dependencies: "value!().dependencies(|&n| n, |_| [])",
    #[cfg(feature = "journal")]
    resume: "value!().resume(workcrew::Journal::open(\"journal\").unwrap(), u8::to_string)",
}

twins! {
    numbered_items_cannot_be_dropped:
        "$($inner)?.unique_by(|&n| n).dependencies(|&n| n, |_| []).unwrap()",
        "$($inner)?.dependencies(|&n| n, |_| []).unwrap().unique_by(|&n| n)";
    unique_by: "value!(pool.batch([1_u8], |n, _| n))",
}
