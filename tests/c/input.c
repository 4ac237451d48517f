/* Bad input gets a code and a message, and stores nothing. */

#include <stddef.h>

#include "check.h"

CASE(null_is_refused_wherever_it_is_not_allowed) {
    tslock_lock *lock;
    tslock_info *info;
    int64_t ms;
    REFUSED(tslock_connect("memory:", NULL, NULL), "client is NULL");
    REFUSED(tslock_try_lock(NULL, "job", NULL, &lock), "client is NULL");
    REFUSED(tslock_try_lock(a, NULL, NULL, &lock), "name is NULL");
    REFUSED(tslock_try_lock(a, "job", NULL, NULL), "lock is NULL");
    REFUSED(tslock_acquire(a, "job", NULL, NULL), "lock is NULL");
    REFUSED(tslock_execute_with_lock(NULL, "job", NULL, count_call, NULL), "client is NULL");
    REFUSED(tslock_execute_with_lock(a, NULL, NULL, count_call, NULL), "name is NULL");
    REFUSED(tslock_execute_with_lock(a, "job", NULL, NULL, NULL), "task is NULL");
    REFUSED(tslock_status(NULL, "job", &info), "client is NULL");
    REFUSED(tslock_status(a, NULL, &info), "name is NULL");
    REFUSED(tslock_status(a, "job", NULL), "info is NULL");
    REFUSED(tslock_force_unlock(NULL, "job", NULL), "client is NULL");
    REFUSED(tslock_force_unlock(a, NULL, NULL), "name is NULL");
    REFUSED(tslock_close(NULL), "client is NULL");
    REFUSED(tslock_parse_duration(NULL, &ms), "duration is NULL");
    REFUSED(tslock_parse_duration("1s", NULL), "milliseconds is NULL");
    REFUSED(tslock_unlock(NULL), "lock is NULL");
    REFUSED(tslock_release(NULL), "lock is NULL");
    REFUSED(tslock_extend(NULL, 1), "lock is NULL");
    REFUSED(tslock_renew(NULL, 1), "lock is NULL");
    REFUSED(tslock_auto_renew(NULL, 1, 2), "lock is NULL");
    REFUSED(tslock_on_lost(NULL, count_call, NULL), "lock is NULL");
    tslock_history_result *runs;
    tslock_check_result *jobs;
    const char *no_name = NULL;
    REFUSED(tslock_run(a, "job", NULL, NULL, NULL), "task is NULL");
    REFUSED(tslock_history(a, NULL, &runs), "name is NULL");
    REFUSED(tslock_history(a, "job", NULL), "result is NULL");
    REFUSED(tslock_list(a, NULL, NULL), "result is NULL");
    REFUSED(tslock_check(a, NULL, 1, NULL, &jobs), "names is NULL");
    REFUSED(tslock_check(a, &no_name, 1, NULL, &jobs), "name is NULL");
    REFUSED(tslock_forget(a, NULL, NULL, NULL), "name is NULL");
    REFUSED(tslock_prune(NULL, NULL), "client is NULL");
    REFUSED(tslock_describe(a, "job", NULL, NULL), "description is NULL");
    REFUSED(tslock_pause(a, NULL, HOUR, NULL, NULL), "name is NULL");
    REFUSED(tslock_resume(NULL, "job", NULL), "client is NULL");
    REFUSED(tslock_stop(a, NULL, NULL), "name is NULL");
    CHECK(!tslock_lock_occurrence(NULL) && !tslock_lock_attempt(NULL));
    CHECK(!tslock_lock_fence(NULL) && !tslock_lock_slot(NULL));
    CHECK(!tslock_is_held(NULL) && tslock_is_lost(NULL) && !tslock_lock_name(NULL));

    lock = take(a, NULL);
    REFUSED(tslock_on_lost(lock, NULL, NULL), "callback is NULL");
    tslock_lock_free(lock);
    tslock_lock_free(NULL);
    tslock_client_free(NULL);
    tslock_info_free(NULL);
    tslock_history_free(NULL);
    tslock_list_free(NULL);
    tslock_check_free(NULL);
    tslock_description_free(NULL);
    SAME(tslock_last_error(), "callback is NULL");
}

CASE(bad_text_is_refused_and_no_password_is_shown) {
    tslock_lock *lock;
    REFUSED(tslock_try_lock(a, "t\xe2 che", NULL, &lock), "lock name is not valid UTF-8");
    REFUSED(tslock_try_lock(a, "", NULL, &lock), "lock name is empty");
    REFUSED(tslock_try_lock(a, "a\r\nflush_all", NULL, &lock), "control character");

    tslock_client *client = NULL;
    REFUSED(tslock_connect("", NULL, &client), "URL is empty");
    REFUSED(tslock_connect("memory:?colour=red", NULL, &client), "colour");
    REFUSED(tslock_connect("memcached://app:s3cret\xff@127.0.0.1", NULL, &client), "url is not");
    CHECK(!strstr(tslock_last_error(), "s3cret"));
    tslock_client_options options = patient("\xff");
    REFUSED(tslock_connect("memory:", &options, &client), "holder is not valid UTF-8");
    options.env = "\xff";
    REFUSED(tslock_connect("memory:", &options, &client), "env is not valid UTF-8");
    CHECK(client == NULL);
}

CASE(durations_out_of_range_are_refused_by_name) {
    tslock_options options = TSLOCK_OPTIONS_INIT;
    struct {
        int64_t *field;
        const char *name;
    } fields[] = {{&options.lock_at_most_for_ms, "lock_at_most_for is"},
                  {&options.lock_at_least_for_ms, "lock_at_least_for is"},
                  {&options.lease_ms, "lease is"},
                  {&options.wait_ms, "wait is"},
                  {&options.retry_interval_ms, "retry_interval is"},
                  {&options.tick_ms, "tick is"},
                  {&options.grace_ms, "grace is"},
                  {&options.slots, "slots is"}};
    const int64_t bad[] = {-1, INT64_MIN, INT64_MAX, 366LL * 24 * HOUR};
    tslock_lock *lock = take(a, NULL), *other;
    for (int i = 0; i < 4; i++) {
        for (int f = 0; f < 8; f++) {
            *fields[f].field = bad[i];
            REFUSED(tslock_try_lock(a, "other", &options, &other), fields[f].name);
            *fields[f].field = 0;
        }
        REFUSED(tslock_drain(a, bad[i]), "drain is");
        REFUSED(tslock_extend(lock, bad[i]), "duration is");
        REFUSED(tslock_renew(lock, bad[i]), "duration is");
        REFUSED(tslock_auto_renew(lock, bad[i], HOUR), "interval is");
        REFUSED(tslock_auto_renew(lock, 1000, bad[i]), "max_lifetime is");

        tslock_client_options settings = patient("c");
        settings.timeout_ms = bad[i];
        tslock_client *client;
        REFUSED(tslock_connect("memory:", &settings, &client), "timeout is");
    }
    OK(tslock_unlock(lock));
}

/* On the heap, so that valgrind sees any read past the size field. */
CASE(a_struct_of_an_unknown_size_is_refused_unread) {
    const size_t sizes[] = {0, sizeof(size_t), sizeof(tslock_options) - 1, SIZE_MAX};
    for (int i = 0; i < 4; i++) {
        void *volatile given = malloc(sizeof(size_t));
        memcpy(given, &sizes[i], sizeof(size_t));
        tslock_client *client;
        tslock_lock *lock;
        REFUSED(tslock_try_lock(a, "job", given, &lock), "TSLOCK_OPTIONS_INIT");
        REFUSED(tslock_connect("memory:", given, &client), "TSLOCK_CLIENT_OPTIONS_INIT");
        tslock_check_result *jobs;
        REFUSED(tslock_check(a, NULL, 0, given, &jobs), "TSLOCK_CHECK_OPTIONS_INIT");
        free(given);
    }
    CHECK(!is_taken(a));
}

CASE(an_older_struct_is_read_only_as_far_as_its_size) {
    tslock_options options = TSLOCK_OPTIONS_INIT;
    options.size = offsetof(tslock_options, due);
    memset((char *)&options + options.size, 0x5a, sizeof options - options.size);
    options.lock_at_least_for_ms = HOUR;
    OK(tslock_unlock(take(a, &options)));
    CHECK(is_taken(b));
}

CASE(a_newer_struct_works_unless_it_sets_a_field_that_is_unknown) {
    struct {
        tslock_options known;
        int64_t unknown[2];
    } newer = {TSLOCK_OPTIONS_INIT, {0, 1}};
    newer.known.size = sizeof newer;
    newer.known.fence = true;
    tslock_lock *lock;
    REFUSED(tslock_try_lock(a, "job", &newer.known, &lock), "as new as the header");
    newer.unknown[1] = 0;
    lock = take(a, &newer.known);
    CHECK(tslock_lock_fence(lock) > 0);
    OK(tslock_unlock(lock));
}

static int never_run(tslock_lock *lock, void *unused) {
    (void)lock, (void)unused;
    abort();
}

CASE(bad_options_for_a_job_are_refused_by_name) {
    tslock_options options = TSLOCK_OPTIONS_INIT;
    options.schedule = "0 25 * * *";
    REFUSED(tslock_run(a, "job", &options, never_run, NULL), "schedule");
    options.schedule = "@daily";
    options.timezone = "Mars/Olympus";
    REFUSED(tslock_run(a, "job", &options, never_run, NULL), "Mars/Olympus");
    options.timezone = "\xff";
    REFUSED(tslock_run(a, "job", &options, never_run, NULL), "timezone is not valid UTF-8");
    options.timezone = options.schedule = NULL;
    options.once = "";
    REFUSED(tslock_run(a, "job", &options, never_run, NULL), "once is empty");
    options.once = NULL;
    options.lease_ms = TSLOCK_FOREVER;
    REFUSED(tslock_run(a, "job", &options, never_run, NULL), "lease");
}
