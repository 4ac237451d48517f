/* Each call, used as intended. */

#include "check.h"

CASE(a_held_lock_refuses_everyone_and_names_its_holder) {
    tslock_lock *lock = take(a, NULL), *untouched = lock;
    CHECK(tslock_is_held(lock) && !tslock_is_lost(lock));
    SAME(tslock_lock_name(lock), "job");
    ENDS(tslock_try_lock(b, "job", NULL, &untouched), TSLOCK_UNAVAILABLE, "held by a");
    ENDS(tslock_acquire(a, "job", NULL, &untouched), TSLOCK_UNAVAILABLE, "held by a");
    CHECK(untouched == lock);
    OK(tslock_unlock(lock));
    SAME(tslock_last_holder(), "a");

    OK(tslock_acquire(b, "job", NULL, &lock));
    REFUSED(tslock_extend(lock, 0), "duration");
    SAME(tslock_last_holder(), "");
    tslock_lock_free(lock);
    CHECK(!is_taken(a));
}

CASE(release_keeps_the_handle_and_repeats_its_answer) {
    tslock_lock *lock = take(a, NULL);
    OK(tslock_release(lock));
    CHECK(!tslock_is_held(lock) && !tslock_is_lost(lock));
    tslock_lock *successor = take(b, NULL);
    ENDS(tslock_extend(lock, HOUR), TSLOCK_LOST, "unlocked");
    OK(tslock_unlock(lock));
    OK(tslock_unlock(successor));
}

CASE(status_shows_the_holder_and_force_unlock_evicts_it) {
    tslock_lock *lock = take(a, NULL);
    tslock_info *info;
    OK(tslock_status(b, "job", &info));
    SAME(info->name, "job");
    SAME(info->holder, "a");
    CHECK(info->size >= sizeof *info && info->expires_at_ms == -1);
    CHECK(llabs(info->acquired_at_ms / 1000 - time(NULL)) < 60);
    tslock_info_free(info);

    bool was_held = false;
    OK(tslock_force_unlock(b, "job", &was_held));
    CHECK(was_held);
    OK(tslock_force_unlock(b, "job", &was_held));
    CHECK(!was_held);
    ENDS(tslock_unlock(lock), TSLOCK_LOST, "was lost");
}

CASE(status_gives_the_expiry_where_the_store_tells) {
    tslock_client *local;
    OK(tslock_connect("memory:", NULL, &local));
    tslock_options options = TSLOCK_OPTIONS_INIT;
    options.lock_at_most_for_ms = HOUR;
    tslock_lock *lock = take(local, &options);
    tslock_info *info;
    OK(tslock_status(local, "job", &info));
    CHECK(llabs(info->expires_at_ms - info->acquired_at_ms - HOUR) < 60000);
    tslock_info_free(info);
    OK(tslock_unlock(lock));
    tslock_client_free(local);
}

CASE(envs_keep_locks_apart) {
    tslock_client_options options = patient("c");
    options.env = "staging";
    tslock_client *staging;
    OK(tslock_connect(NULL, &options, &staging));
    tslock_lock *lock = take(staging, NULL);
    CHECK(is_taken(staging) && !is_taken(a));
    OK(tslock_unlock(lock));
    tslock_client_free(staging);
}

CASE(awkward_names_and_long_limits_exclude) {
    char longest[1025] = {0};
    memset(longest, 'x', 1024);
    const char *names[] = {"nightly report", "tâche", "../x", "Job", "job", "'; --", longest};
    tslock_lock *locks[7], *rival;
    tslock_options options = TSLOCK_OPTIONS_INIT;
    OK(tslock_parse_duration("31d", &options.lock_at_most_for_ms));
    for (int i = 0; i < 7; i++) {
        OK(tslock_try_lock(a, names[i], &options, &locks[i]));
        CHECK(tslock_try_lock(b, names[i], &options, &rival) == TSLOCK_UNAVAILABLE);
    }
    for (int i = 0; i < 7; i++)
        OK(tslock_unlock(locks[i]));
}

CASE(an_overrunning_holder_is_told_and_leaves_its_successor_alone) {
    tslock_options brief = TSLOCK_OPTIONS_INIT, waiting = TSLOCK_OPTIONS_INIT;
    brief.lock_at_most_for_ms = 2000;
    waiting.wait_ms = 30000;
    waiting.retry_interval_ms = 50;
    tslock_lock *late = take(a, &brief), *successor = take(b, &waiting);
    CHECK(tslock_is_lost(late) && !tslock_is_held(late));
    CHECK(tslock_unlock(late) == TSLOCK_LOST);
    OK(tslock_unlock(successor));
}

CASE(a_lease_extend_and_auto_renew_each_keep_a_lock) {
    tslock_options leased = TSLOCK_OPTIONS_INIT, brief = TSLOCK_OPTIONS_INIT;
    /* Long enough for a first renewal under valgrind, on a busy machine. */
    leased.lease_ms = brief.lock_at_most_for_ms = 8000;
    tslock_lock *locks[4];
    OK(tslock_try_lock(a, "extended", &brief, &locks[0]));
    OK(tslock_extend(locks[0], HOUR));
    OK(tslock_try_lock(a, "auto", &brief, &locks[1]));
    REFUSED(tslock_auto_renew(locks[1], 8000, HOUR), "interval");
    OK(tslock_auto_renew(locks[1], 1000, HOUR));
    OK(tslock_try_lock(a, "leased", &leased, &locks[2]));
    OK(tslock_try_lock(a, "left alone", &brief, &locks[3]));
    pause_ms(8500);
    for (int i = 0; i < 4; i++)
        CHECK(tslock_unlock(locks[i]) == (i < 3 ? TSLOCK_OK : TSLOCK_LOST));
}

CASE(renew_takes_a_lost_lock_again_unless_another_has_it) {
    tslock_lock *lock = take(a, NULL);
    lose(b, lock);
    tslock_lock *rival = take(b, NULL);
    CHECK(tslock_renew(lock, HOUR) == TSLOCK_UNAVAILABLE);
    SAME(tslock_last_holder(), "b");
    OK(tslock_unlock(rival));
    OK(tslock_renew(lock, HOUR));
    CHECK(tslock_is_held(lock) && tslock_is_lost(lock) && is_taken(b));
    CHECK(tslock_unlock(lock) == TSLOCK_LOST && !is_taken(b));
}

CASE(the_minimum_outlasts_the_task) {
    tslock_options options = TSLOCK_OPTIONS_INIT;
    options.lock_at_least_for_ms = HOUR;
    int runs = 0;
    OK(tslock_execute_with_lock(a, "job", &options, count_call, &runs));
    ENDS(tslock_execute_with_lock(b, "job", NULL, count_call, &runs), TSLOCK_UNAVAILABLE, "by a");
    CHECK(runs == 1);
}

CASE(a_tick_runs_once) {
    tslock_options options = TSLOCK_OPTIONS_INIT;
    options.tick_ms = HOUR;
    int runs = 0;
    OK(tslock_execute_with_lock(a, "job", &options, count_call, &runs));
    CHECK(!is_taken(b));
    CHECK(tslock_execute_with_lock(b, "job", &options, count_call, &runs) == TSLOCK_UNAVAILABLE);
    SAME(tslock_last_holder(), "a");
    CHECK(runs == 1);
}

static void nest(tslock_lock *lock, void *runs) {
    OK(tslock_execute_with_lock(a, "job", NULL, count_call, runs));
    CHECK(tslock_execute_with_lock(b, "job", NULL, count_call, runs) == TSLOCK_UNAVAILABLE);
    CHECK(tslock_is_held(lock));
}

CASE(a_nested_task_shares_its_clients_lock) {
    int runs = 0;
    OK(tslock_execute_with_lock(a, "job", NULL, nest, &runs));
    CHECK(runs == 1 && !is_taken(b));
}

static void lose_it(tslock_lock *lock, void *client) { lose(client, lock); }

CASE(a_task_that_loses_its_lock_ends_in_lost) {
    ENDS(tslock_execute_with_lock(a, "job", NULL, lose_it, b), TSLOCK_LOST, "\"job\" was lost");
}

CASE(a_frozen_or_dead_server_is_an_error_and_the_task_does_not_run) {
    tslock_client_options options = patient("c");
    options.timeout_ms = 300;
    tslock_client *hasty;
    OK(tslock_connect(NULL, &options, &hasty));
    int runs = 0;
    tell("freeze");
    ENDS(tslock_execute_with_lock(hasty, "job", NULL, count_call, &runs), TSLOCK_STORE_ERROR,
         "within 300ms");
    tell("kill");
    ENDS(tslock_execute_with_lock(hasty, "job", NULL, count_call, &runs), TSLOCK_STORE_ERROR,
         "memcached at 127.0.0.1");
    CHECK(runs == 0);
    tslock_client_free(hasty);
}

static void *wait_for_the_lock(void *client) {
    tslock_options options = TSLOCK_OPTIONS_INIT;
    options.wait_ms = HOUR;
    tslock_lock *lock;
    ENDS(tslock_acquire(client, "job", &options, &lock), TSLOCK_CLOSED, "closed");
    return NULL;
}

CASE(close_ends_waits_and_gives_up_locks) {
    tslock_lock *lock = take(a, NULL);
    pthread_t waiter;
    pthread_create(&waiter, NULL, wait_for_the_lock, b);
    pause_ms(100);
    OK(tslock_close(b));
    pthread_join(waiter, NULL);
    OK(tslock_close(a));
    CHECK(tslock_is_lost(lock) && !is_taken(b));
    CHECK(tslock_unlock(lock) == TSLOCK_LOST);
}

CASE(durations_are_read_as_people_type_them) {
    int64_t ms = 0;
    OK(tslock_parse_duration(" 1H30M\n", &ms));
    CHECK(ms == 5400000);
    OK(tslock_parse_duration("10us", &ms));
    REFUSED(tslock_parse_duration("30", &ms), "no unit\n  hint: ");
    CHECK(ms == 1);
}
