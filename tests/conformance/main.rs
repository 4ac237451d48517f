//! One suite, run on every store in every mode. A new store joins it with one line below.

mod faults;
mod jobs;
mod locking;
mod sharing;
mod subject;
#[path = "../support/mod.rs"]
mod support;
mod timing;

use subject::Subject;

/// `local` stores get the tests that need no server; `remote` ones get the faults too. A `variant`
/// differs from one of those only in how it connects or logs in, and gets what that can break. An
/// attribute after the subject goes on each of its tests.
macro_rules! stores {
    ($($(#[$attribute:meta])* $name:ident: $reach:ident $subject:expr $(, $mark:meta)?;)*) => {
        $($(#[$attribute])* mod $name {
            use super::*;
            suite!($reach, ($subject $(, $mark)?));
        })*

        #[cfg(feature = "full")]
        #[test]
        fn no_kind_of_server_is_left_out() {
            let listed = concat!($(stringify!($subject)),*);
            let kinds = support::harness().output().unwrap().stdout;
            for kind in serde_json::from_slice::<Vec<String>>(&kinds).unwrap() {
                assert!(listed.contains(&format!("{kind:?}")), "{kind} is not in the suite");
            }
        }
    };
}

macro_rules! suite {
    (local, $subject:tt) => {
        tests!($subject, locking:
            a_held_lock_refuses_everyone_until_it_is_unlocked,
            status_shows_the_holder_and_force_unlock_evicts_it,
            a_holder_whose_lock_changed_hands_cannot_harm_its_successor,
            awkward_names_are_ordinary_distinct_locks,
            locks_of_thirty_days_and_more_exclude,
            renew_takes_a_vanished_lock_again_unless_another_has_it,
            contenders_never_overlap,
            async_contenders_never_overlap,
            a_tick_runs_once
        );
        tests!($subject, jobs:
            an_occurrence_is_taken_over_until_it_is_done_or_exhausted,
            history_list_and_check_show_each_job_until_it_is_forgotten,
            a_job_is_paused_stopped_and_caught_up,
            keys_share_the_slots_and_a_failed_one_stays_in_sight
        );
        tests!($subject, sharing:
            fences_rise_and_slots_admit_only_their_count,
            fair_waiters_are_served_in_order_of_arrival
        );
        tests!($subject, timing:
            a_short_lock_is_never_free_early_and_soon_free_after,
            an_overrunning_holder_is_told_and_leaves_its_successor_alone,
            the_minimum_outlasts_the_unlock_each_time_the_options_are_used,
            a_lease_is_kept_through_ten_of_its_lengths,
            extend_and_auto_renew_outlast_the_first_limit
        );
    };
    (variant, $subject:tt) => {
        tests!($subject, locking:
            a_held_lock_refuses_everyone_until_it_is_unlocked,
            awkward_names_are_ordinary_distinct_locks,
            locks_of_thirty_days_and_more_exclude,
            async_contenders_never_overlap
        );
        tests!($subject, jobs: history_list_and_check_show_each_job_until_it_is_forgotten);
        tests!($subject, sharing: fair_waiters_are_served_in_order_of_arrival);
        tests!($subject, faults:
            a_dead_or_frozen_server_is_an_error_and_the_task_does_not_run,
            a_restart_between_runs_goes_unnoticed,
            a_connection_that_died_while_idle_is_replaced,
            a_lost_reply_is_settled_by_the_token
        );
    };
    (remote, $subject:tt) => {
        suite!(local, $subject);
        tests!($subject, jobs: a_run_survives_lost_replies_and_costs_few_round_trips);
        tests!($subject, faults:
            a_dead_or_frozen_server_is_an_error_and_the_task_does_not_run,
            a_restart_between_runs_goes_unnoticed,
            a_holder_from_before_a_restart_cannot_harm_its_successor,
            a_connection_that_died_while_idle_is_replaced,
            a_lost_reply_is_settled_by_the_token,
            a_take_that_gave_up_leaves_no_orphan,
            a_take_that_lands_late_leaves_no_orphan,
            an_extension_that_lands_after_the_unlock_does_not_prolong_the_minimum,
            a_cancelled_take_leaves_no_orphan,
            a_grant_that_arrives_after_its_deadline_is_an_error,
            a_dropped_renewal_is_retried,
            a_holder_cut_off_past_its_lease_is_told,
            a_failed_release_is_retried_in_the_background,
            lock_and_unlock_are_two_round_trips
        );
    };
}

macro_rules! tests {
    (($subject:expr), $module:ident: $($test:ident),*) => {
        $(#[test] fn $test() { $module::$test(&$subject) })*
    };
    (($subject:expr, $mark:meta), $module:ident: $($test:ident),*) => {
        $(#[test] #[$mark] fn $test() { $module::$test(&$subject) })*
    };
}

stores! {
    memory: local Subject::memory();
    file: local Subject::folder();

    memcached_binary: remote Subject::server("memcached");
    memcached_text: remote Subject::server("memcached-text");
    memcached_three: remote Subject::server("memcached-three");
    memcached_spymemcached: variant Subject::server("memcached-three-spymemcached");
    memcached_unix: variant Subject::server("memcached-unix");
    memcached_tls: variant Subject::server("memcached-tls");
    memcached_sasl: variant Subject::server("memcached-sasl");
    memcached_text_login: variant Subject::server("memcached-text-login");
    memcached_proxy: remote Subject::server("memcached-proxy");
    // Timeouts and reconnection are the application's pool's, so the faults are not ours to pass.
    memcache_crate_binary: local Subject::memcache_crate("binary");
    memcache_crate_ascii: local Subject::memcache_crate("ascii");

    #[cfg(feature = "redis")] redis: remote Subject::server("redis");
    #[cfg(feature = "redis")] redis_acl: variant Subject::server("redis-acl");
    #[cfg(feature = "redis")] redis_tls: variant Subject::server("redis-tls");
    #[cfg(feature = "redis")] redis_sentinel: remote Subject::server("redis-sentinel");
    #[cfg(feature = "redis")] redis_cluster: remote Subject::server("redis-cluster");

    #[cfg(feature = "couchbase")] couchbase: remote Subject::server("couchbase");
    #[cfg(feature = "couchbase")] couchbase_named: variant Subject::server("couchbase-collection");
    #[cfg(feature = "couchbase")] couchbase_tls: variant Subject::server("couchbase-tls");
    // A real cluster can't be killed or relayed.
    #[cfg(feature = "couchbase")] couchbase_cluster: local Subject::couchbase_cluster();

    #[cfg(feature = "postgres")] postgres: remote Subject::server("postgres");
    #[cfg(feature = "postgres")] postgres_tls: variant Subject::server("postgres-tls");
    #[cfg(feature = "postgres")] postgres_pgbouncer: remote Subject::server("postgres-pgbouncer");
    #[cfg(feature = "postgres")] postgres_replicated: remote Subject::server("postgres-replicated");

    #[cfg(feature = "mysql")] mysql: remote Subject::server("mysql");
    #[cfg(feature = "mysql")]
    mysql_cluster: local Subject::server("mysql-cluster"), ignore = "make soak";
    #[cfg(feature = "etcd")] etcd: remote Subject::server("etcd");
    #[cfg(feature = "kubernetes")]
    kubernetes: remote Subject::server("kubernetes"), ignore = "make test-kubernetes";
    #[cfg(feature = "mongodb")]
    mongodb: remote Subject::server("mongodb"), ignore = "make test-mongodb";
    #[cfg(feature = "dynamodb")]
    dynamodb: remote Subject::server("dynamodb"), ignore = "make test-dynamodb";
}
