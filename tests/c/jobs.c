/* Jobs that get done, what the store remembers of them, and the other kinds of lock. */

#include "check.h"

typedef struct {
    int status, runs;
    uint32_t attempt;
    char occurrence[40];
} job;

static int work(tslock_lock *lock, void *user_data) {
    job *it = user_data;
    const char *occurrence = tslock_lock_occurrence(lock);
    strcpy(it->occurrence, occurrence ? occurrence : "none");
    it->attempt = tslock_lock_attempt(lock);
    it->runs++;
    return it->status;
}

static tslock_options once(const char *key) {
    tslock_options options = TSLOCK_OPTIONS_INIT;
    options.once = key;
    return options;
}

static void skipped(tslock_result result, const char *reason, const char *holder, bool is_failure) {
    CHECK(result == TSLOCK_UNAVAILABLE && tslock_last_skip_is_failure() == is_failure);
    SAME(tslock_last_reason(), reason);
    SAME(tslock_last_holder(), holder);
}

CASE(a_key_is_run_until_it_succeeds_and_again_only_on_request) {
    tslock_options options = once("v42");
    job it = {.status = 3};
    ENDS(tslock_run(a, "job", &options, work, &it), TSLOCK_TASK_FAILED, "returned 3");
    SAME(tslock_last_reason(), "");
    it.status = 0;
    OK(tslock_run(b, "job", &options, work, &it));
    SAME(it.occurrence, "v42");
    skipped(tslock_run(a, "job", &options, work, &it), "done", "b", false);
    CHECK(it.runs == 2 && it.attempt == 2);

    options.again = true;
    OK(tslock_run(a, "job", &options, work, &it));
    OK(tslock_run(a, "job", NULL, work, &it));
    CHECK(it.runs == 4 && it.attempt == 0);
    SAME(it.occurrence, "none");
}

CASE(a_due_time_is_in_its_zone_and_running_out_of_attempts_is_a_failure) {
    tslock_options options = TSLOCK_OPTIONS_INIT;
    options.schedule = "0 9 1 1 *";
    options.timezone = "Asia/Kolkata";
    options.attempts = 2;
    job it = {.status = -1};
    CHECK(tslock_run(a, "job", &options, work, &it) == TSLOCK_TASK_FAILED);
    CHECK(tslock_run(b, "job", &options, work, &it) == TSLOCK_TASK_FAILED);
    skipped(tslock_run(a, "job", &options, work, &it), "exhausted", "b", true);
    CHECK(it.runs == 2);
    SAME(it.occurrence + 4, "-01-01T03:30:00Z");
}

static int meet_rivals(tslock_lock *lock, void *it) {
    (void)lock;
    tslock_options options = once("v1");
    options.wait_ms = 50;
    skipped(tslock_run(b, "job", &options, work, it), "running", "a", true);
    tslock_lock *other;
    skipped(tslock_try_lock(b, "job", NULL, &other), "held", "a", false);
    return 0;
}

CASE(a_wait_that_ends_before_the_work_is_done_is_a_failure) {
    tslock_options options = once("v1");
    job it = {0};
    OK(tslock_run(a, "job", &options, meet_rivals, &it));
    CHECK(it.runs == 0);
}

static int lose_and_return(tslock_lock *lock, void *status) {
    lose(b, lock);
    return *(int *)status;
}

CASE(a_task_that_failed_is_not_reported_as_merely_lost) {
    int status = 0;
    CHECK(tslock_run(a, "job", NULL, lose_and_return, &status) == TSLOCK_LOST);
    status = 1;
    ENDS(tslock_run(a, "job", NULL, lose_and_return, &status), TSLOCK_TASK_FAILED, "was lost");
}

static int free_text(tslock_lock *lock, void *text) {
    free(text);
    SAME(tslock_lock_occurrence(lock), "job");
    return 1;
}

CASE(a_task_may_free_its_name_and_its_options) {
    char *text = strdup("job");
    tslock_options options = once(text);
    ENDS(tslock_run(a, text, &options, free_text, text), TSLOCK_TASK_FAILED, "\"job\"");
}

CASE(calls_that_cannot_record_a_failure_refuse_what_needs_one) {
    int runs = 0;
    tslock_lock *lock;
    tslock_options options = once("v1");
    REFUSED(tslock_execute_with_lock(a, "job", &options, count_call, &runs), "once needs a task");
    REFUSED(tslock_try_lock(a, "job", &options, &lock), "once is for tasks");
    options.once = NULL;
    options.schedule = "@yearly";
    OK(tslock_execute_with_lock(a, "job", &options, count_call, &runs));
    skipped(tslock_execute_with_lock(b, "job", &options, count_call, &runs), "done", "a", false);
    options.attempts = 2;
    REFUSED(tslock_execute_with_lock(a, "job", &options, count_call, &runs), "attempts needs a");
    CHECK(runs == 1);
}

static void keep_reason(const tslock_event *event, void *kept) {
    CHECK(!event->reason == (event->kind != TSLOCK_EVENT_SKIPPED));
    if (event->reason)
        strcat(kept, event->reason);
}

static void keep_message(const char *message, void *kept) { strncat(kept, message, 100); }

CASE(a_skip_gives_its_reason_to_the_event_and_the_info_logger_but_is_no_warning) {
    char reasons[100] = "", info[400] = "", warnings[400] = "";
    tslock_client_options options = patient("c");
    options.on_event = keep_reason;
    options.user_data = reasons;
    tslock_client *client;
    OK(tslock_connect(NULL, &options, &client));
    tslock_set_logger(keep_message, warnings);
    tslock_set_info_logger(keep_message, info);
    tslock_lock *held = take(a, NULL), *lock;
    CHECK(tslock_try_lock(client, "job", NULL, &lock) == TSLOCK_UNAVAILABLE);
    tslock_client_free(client);
    tslock_set_info_logger(NULL, NULL);
    CHECK(tslock_try_lock(b, "job", NULL, &lock) == TSLOCK_UNAVAILABLE);
    tslock_set_logger(NULL, NULL);
    SAME(reasons, "held");
    SAME(info, "skipped \"job\": held (a)");
    SAME(warnings, "");
    OK(tslock_unlock(held));
}

static void run_jobs(void) {
    tslock_options options = once("v1");
    job good = {0}, bad = {.status = 7};
    CHECK(tslock_run(a, "good", &options, work, &bad) == TSLOCK_TASK_FAILED);
    OK(tslock_run(b, "good", &options, work, &good));
    CHECK(tslock_run(a, "bad", &options, work, &bad) == TSLOCK_TASK_FAILED);
}

CASE(history_gives_runs_newest_first_until_they_are_forgotten) {
    run_jobs();
    tslock_history_result *runs;
    OK(tslock_history(a, "good", &runs));
    CHECK(runs->size == sizeof *runs && runs->count == 2);
    const tslock_run_record *last = runs->items[0], *first = runs->items[1];
    CHECK(last->size == sizeof *last && last->attempt == 2 && !last->detail);
    CHECK(first->started_at_ms <= last->finished_at_ms &&
          last->started_at_ms / 1000 > time(NULL) - 600);
    SAME(last->occurrence, "v1");
    SAME(last->holder, "b");
    SAME(last->result, "succeeded");
    SAME(first->result, "failed");
    SAME(first->detail, "returned 7");
    tslock_history_free(runs);

    bool existed;
    OK(tslock_forget(a, "good", "v2", &existed));
    CHECK(!existed);
    OK(tslock_forget(a, "good", "v1", &existed));
    CHECK(existed);
    OK(tslock_forget(a, "good", NULL, NULL));
    OK(tslock_history(a, "good", &runs));
    CHECK(runs->count == 0);
    tslock_history_free(runs);
}

CASE(list_and_check_tell_jobs_apart) {
    run_jobs();
    tslock_lock *lock;
    OK(tslock_try_lock(b, "bad", NULL, &lock));
    tslock_list_result *all;
    OK(tslock_list(a, NULL, &all));
    CHECK(all->count == 2 && !all->has_plain_locks && !all->items[1]->held &&
          !all->items[1]->holder);
    tslock_list_free(all);
    OK(tslock_list(a, "ba", &all));
    const tslock_listing *bad = all->items[0];
    CHECK(all->count == 1 && bad->held && bad->slots_held == 1 && bad->acquired_at_ms > 0 &&
          !bad->error);
    SAME(bad->holder, "b");
    SAME(bad->last_run->result, "failed");
    tslock_list_free(all);
    OK(tslock_unlock(lock));

    const char *names[] = {"bad", "good", "never"};
    tslock_check_result *jobs;
    OK(tslock_check(a, names, 3, NULL, &jobs));
    CHECK(jobs->count == 3 && !jobs->items[0]->is_healthy && jobs->items[1]->is_healthy);
    CHECK(jobs->items[1]->last_success_at_ms > 0 && !jobs->items[2]->last_run);
    SAME(jobs->items[0]->state, "failed");
    SAME(jobs->items[1]->state, "ok");
    SAME(jobs->items[2]->state, "unknown");
    tslock_check_free(jobs);

    tslock_check_options strict = TSLOCK_CHECK_OPTIONS_INIT;
    strict.max_age_ms = 1;
    pause_ms(10);
    OK(tslock_check(a, NULL, 0, &strict, &jobs));
    CHECK(jobs->count == 2);
    SAME(jobs->items[1]->state, "overdue");
    tslock_check_free(jobs);

    uint64_t deleted = 1;
    OK(tslock_prune(a, &deleted));
    CHECK(deleted == 0);
    tell("kill");
    CHECK(tslock_list(a, NULL, &all) == TSLOCK_STORE_ERROR);
}

CASE(fences_rise_and_slots_run_out) {
    tslock_options options = TSLOCK_OPTIONS_INIT;
    options.fence = TSLOCK_ON;
    tslock_lock *first = take(a, &options);
    uint64_t fence = tslock_lock_fence(first);
    OK(tslock_unlock(first));
    tslock_lock *second = take(b, &options), *third;
    CHECK(fence > 0 && tslock_lock_fence(second) > fence);
    OK(tslock_unlock(second));

    options.slots = 2;
    REFUSED(tslock_try_lock(a, "job", &options, &third), "slots can't be used with fence");
    options.fence = TSLOCK_OFF;
    first = take(a, &options);
    second = take(b, &options);
    CHECK(tslock_lock_slot(first) + tslock_lock_slot(second) == 1 && !tslock_lock_fence(first));
    CHECK(tslock_try_lock(a, "job", &options, &third) == TSLOCK_UNAVAILABLE);
    tslock_info *info;
    OK(tslock_status(a, "job", &info));
    CHECK(info->slots_held == 2);
    tslock_info_free(info);
    OK(tslock_unlock(first));
    OK(tslock_unlock(second));
}

static void *unlock_soon(void *lock) {
    pause_ms(300);
    OK(tslock_unlock(lock));
    return NULL;
}

CASE(a_standby_waits_for_a_leader_that_drains) {
    tslock_options options = TSLOCK_OPTIONS_INIT;
    options.wait_ms = TSLOCK_FOREVER;
    options.fair = true;
    options.grace_ms = 1000;
    pthread_t thread;
    pthread_create(&thread, NULL, unlock_soon, take(a, NULL));
    tslock_lock *lock = take(b, &options);
    pthread_join(thread, NULL);

    /* With no drain the lock would be lost, and that thread's unlock would say so. */
    pthread_create(&thread, NULL, unlock_soon, lock);
    OK(tslock_drain(b, HOUR));
    pthread_join(thread, NULL);
    CHECK(tslock_try_lock(b, "job", NULL, &lock) == TSLOCK_CLOSED && !is_taken(a));

    tell("kill");
    options.retry_errors = TSLOCK_OFF;
    CHECK(tslock_try_lock(a, "job", &options, &lock) == TSLOCK_STORE_ERROR);
}
