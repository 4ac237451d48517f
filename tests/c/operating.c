/* Waiting by default, named due times, catching up, pausing, stopping and describing. */

#include "check.h"

static int end_with(tslock_lock *lock, void *status) {
    (void)lock;
    return *(int *)status;
}

static int SUCCESS = 0, FAILURE = 1;

static tslock_options once(const char *key) {
    tslock_options options = TSLOCK_OPTIONS_INIT;
    options.once = key;
    return options;
}

static tslock_options scheduled(const char *schedule) {
    tslock_options options = TSLOCK_OPTIONS_INIT;
    options.schedule = schedule;
    options.timezone = "Asia/Kolkata";
    return options;
}

static void skipped(tslock_result result, const char *reason, bool is_failure) {
    CHECK(result == TSLOCK_UNAVAILABLE && tslock_is_failure(result) == is_failure);
    SAME(tslock_last_reason(), reason);
}

static tslock_description *describe(const char *key) {
    tslock_description *job;
    OK(tslock_describe(b, "job", key, &job));
    CHECK(job->size == sizeof *job);
    return job;
}

static void *run_second_key(void *unused) {
    tslock_options options = once("v2");
    OK(tslock_run(b, "job", &options, end_with, &SUCCESS));
    return unused;
}

static int meet_a_second_key(tslock_lock *lock, void *thread) {
    (void)lock;
    tslock_options options = once("v2");
    options.wait_ms = TSLOCK_ZERO;
    skipped(tslock_run(b, "job", &options, end_with, &SUCCESS), "held", true);
    pthread_create(thread, NULL, run_second_key, NULL);
    pause_ms(300);
    return 0;
}

CASE(a_second_key_waits_its_turn_unless_the_wait_is_zero) {
    tslock_options options = once("v1");
    pthread_t thread;
    OK(tslock_run(a, "job", &options, meet_a_second_key, &thread));
    pthread_join(thread, NULL);
    CHECK(!tslock_is_failure(TSLOCK_OK) && !tslock_is_failure(TSLOCK_LOST));
    CHECK(tslock_is_failure(TSLOCK_STORE_ERROR) && tslock_is_failure(TSLOCK_TASK_FAILED));
}

static int return_once_lost(tslock_lock *lock, void *unused) {
    (void)unused;
    lose(b, lock);
    CHECK(tslock_is_lost(lock));
    return 0;
}

static int never_look(tslock_lock *lock, void *unused) {
    (void)lock, (void)unused;
    pause_ms(3100);
    return 0;
}

CASE(a_task_that_was_told_of_its_loss_is_not_done_but_one_that_never_looked_is) {
    tslock_options options = once("v1");
    ENDS(tslock_run(a, "job", &options, return_once_lost, NULL), TSLOCK_TASK_FAILED, "was told");
    CHECK(tslock_last_lock_lost());
    CHECK(tslock_run(a, "job", &options, end_with, &FAILURE) == TSLOCK_TASK_FAILED);
    CHECK(!tslock_last_lock_lost());

    options.lock_at_most_for_ms = 3000;
    CHECK(tslock_run(a, "job", &options, never_look, NULL) == TSLOCK_LOST);
    skipped(tslock_run(b, "job", &options, end_with, &SUCCESS), "done", false);
}

static int work_until_stopped(tslock_lock *lock, void *unused) {
    (void)unused;
    bool was_running;
    OK(tslock_stop(b, "job", &was_running));
    CHECK(was_running);
    EVENTUALLY(tslock_is_lost(lock));
    CHECK(tslock_is_held(lock) && is_taken(b));
    return 0;
}

CASE(a_stopped_task_keeps_its_lock_and_has_failed) {
    REFUSED(tslock_stop(b, "job", NULL), "no history");
    tslock_options options = once("v1");
    options.lease_ms = 9000;
    ENDS(tslock_run(a, "job", &options, work_until_stopped, NULL), TSLOCK_TASK_FAILED, "to stop");
    CHECK(!tslock_last_lock_lost());

    tslock_description *job = describe("v1");
    SAME(job->last_run->detail, "stopped");
    SAME(job->key, "v1");
    SAME(job->key_state, "failed");
    CHECK(job->unfinished_keys_count == 1 && !job->schedule && !job->pause && !job->due_count);
    SAME(job->unfinished_keys[0], "v1");
    tslock_description_free(job);
    bool was_running;
    OK(tslock_stop(b, "job", &was_running));
    CHECK(!was_running);
}

static int expect_new_year(tslock_lock *lock, void *unused) {
    (void)unused;
    const tslock_due_time *due = tslock_lock_due(lock);
    CHECK(due->size == sizeof *due && due->at_ms == 1577817000000 && due->offset_seconds == 19800);
    SAME(due->text, "2020-01-01T00:00:00+05:30");
    SAME(due->date, "2020-01-01");
    SAME(due->timezone, "Asia/Kolkata");
    return 0;
}

CASE(a_task_knows_the_due_time_that_its_call_named) {
    tslock_options options = scheduled("@yearly");
    options.due = "2020-01-02";
    options.again = true;
    REFUSED(tslock_run(a, "job", &options, expect_new_year, NULL), "2020-01-02");
    options.due = "2020-01-01";
    OK(tslock_run(a, "job", &options, expect_new_year, NULL));

    options.schedule = NULL;
    options.due = "2019-12-31T18:30:00Z";
    options.next_due = "2020-01-05T00:00:00Z";
    OK(tslock_run(a, "other", &options, expect_new_year, NULL));

    tslock_lock *lock = take(a, NULL);
    CHECK(!tslock_lock_due(lock) && !tslock_lock_due(NULL));
    OK(tslock_unlock(lock));
}

typedef struct {
    int64_t last_due_ms;
    int status, runs, outcomes, failures;
} backlog;

static int follow_the_last(tslock_lock *lock, void *user_data) {
    backlog *it = user_data;
    CHECK(!it->last_due_ms || tslock_lock_due(lock)->at_ms == it->last_due_ms + 1000);
    it->last_due_ms = tslock_lock_due(lock)->at_ms;
    it->runs++;
    return it->status;
}

static void count_outcome(const tslock_outcome *outcome, void *user_data) {
    backlog *it = user_data;
    CHECK(outcome->size == sizeof *outcome && outcome->executed && outcome->value == it->status);
    CHECK(!outcome->holder && !outcome->reason && !outcome->lock_lost);
    it->outcomes++;
    it->failures += outcome->is_failure;
}

static tslock_result catch_up(backlog *it) {
    return tslock_catch_up(b, "job", NULL, 300000, true, follow_the_last, count_outcome, it);
}

CASE(catching_up_runs_what_was_missed_in_order_and_stops_at_a_failure) {
    backlog it = {0};
    OK(catch_up(&it));
    CHECK(it.runs == 0);

    tslock_options options = scheduled("* * * * * *");
    OK(tslock_run(a, "job", &options, follow_the_last, &it));
    pause_ms(4100);
    it.status = 5;
    ENDS(catch_up(&it), TSLOCK_TASK_FAILED, "returned 5");
    CHECK(it.runs == 2 && it.outcomes == 1 && it.failures == 1);
    it.status = 0;
    OK(catch_up(&it));
    CHECK(it.runs >= 4 && it.outcomes == it.runs - 1 && it.failures == 1);

    REFUSED(tslock_catch_up(a, "job", NULL, -1, false, end_with, NULL, NULL), "within is");
    REFUSED(tslock_catch_up(a, "job", NULL, HOUR, false, NULL, NULL, NULL), "task is NULL");
}

CASE(a_paused_job_is_skipped_and_healthy_until_it_is_resumed) {
    REFUSED(tslock_pause(a, "job", HOUR, NULL, NULL), "no history");
    tslock_options options = scheduled("@yearly");
    options.attempts = 2;
    CHECK(tslock_run(a, "job", &options, end_with, &FAILURE) == TSLOCK_TASK_FAILED);
    REFUSED(tslock_pause(a, "job", 0, NULL, NULL), "duration is");
    int64_t until_ms;
    OK(tslock_pause(a, "job", HOUR, "disk full", &until_ms));
    skipped(tslock_run(b, "job", &options, end_with, &SUCCESS), "paused", false);

    tslock_description *job = describe(NULL);
    SAME(job->state, "paused");
    SAME(job->timezone, "Asia/Kolkata");
    SAME(job->pause->reason, "disk full");
    SAME(job->pause->holder, "a");
    SAME(job->due[0]->state, "failed");
    CHECK(job->schedule && job->pause->until_ms == until_ms && job->next_due_at_ms >= until_ms);
    CHECK(job->due_count == 1 && job->due[0]->at_ms < until_ms && !job->holder && !job->key);
    tslock_description_free(job);
    tslock_check_result *jobs;
    OK(tslock_check(a, NULL, 0, NULL, &jobs));
    CHECK(jobs->items[0]->is_healthy && jobs->items[0]->consecutive_failures == 1);
    tslock_check_free(jobs);

    bool was_paused;
    OK(tslock_resume(b, "job", &was_paused));
    CHECK(was_paused);
    OK(tslock_run(b, "job", &options, end_with, &SUCCESS));
}

CASE(a_due_time_that_was_missed_is_no_failure_but_is_counted) {
    tslock_options options = scheduled("* * * * * *");
    OK(tslock_run(a, "job", &options, end_with, &SUCCESS));
    tslock_lock *lock = take(a, NULL);
    pause_ms(2100);
    skipped(tslock_run(b, "job", &options, end_with, &SUCCESS), "missed", false);
    OK(tslock_unlock(lock));

    tslock_check_result *jobs;
    OK(tslock_check(a, NULL, 0, NULL, &jobs));
    CHECK(jobs->items[0]->missed_total > 0 && jobs->items[0]->consecutive_failures == 0);
    tslock_check_free(jobs);
    tslock_list_result *all;
    OK(tslock_list(a, NULL, &all));
    CHECK(all->items[0]->recent_count > 1);
    SAME(all->items[0]->recent[0], "missed");
    tslock_list_free(all);
}

static void keep_run(const tslock_event *event, void *kept) {
    if (event->occurrence)
        sprintf(strchr(kept, 0), "%s %s %d %s;", event->kind_name, event->occurrence,
                (int)event->attempt, event->result ? event->result : "-");
}

CASE(events_name_the_occurrence_and_its_result) {
    char kept[200] = "";
    tslock_client_options settings = patient("c");
    settings.on_event = keep_run;
    settings.user_data = kept;
    tslock_client *client;
    OK(tslock_connect(NULL, &settings, &client));
    tslock_options options = once("v1");
    options.attempt_delay_ms = TSLOCK_ZERO;
    CHECK(tslock_run(client, "job", &options, end_with, &FAILURE) == TSLOCK_TASK_FAILED);
    tslock_client_free(client);
    SAME(kept, "task_started v1 1 -;task_finished v1 1 failed;");
}
