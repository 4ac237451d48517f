/* Callbacks, and handles that are freed at awkward moments. */

#include "check.h"

static tslock_client *listen_with(tslock_event_callback on_event, void *user_data) {
    tslock_client_options options = patient("c");
    options.on_event = on_event;
    options.user_data = user_data;
    tslock_client *client;
    OK(tslock_connect(NULL, &options, &client));
    return client;
}

static void write_down(const tslock_event *event, void *story) {
    CHECK(event->size >= sizeof *event);
    SAME(event->name, "job");
    sprintf(strchr(story, 0), "%d %s%s%s%s%s, ", (int)event->kind, event->kind_name,
            event->holder ? " by " : "", event->holder ? event->holder : "",
            event->elapsed_ms >= 0 ? " timed" : "", event->error ? " with cause" : "");
    pause_ms(5);
}

static void extend_it(tslock_lock *lock, void *unused) {
    (void)unused;
    OK(tslock_extend(lock, HOUR));
}

CASE(every_event_arrives_in_order_before_the_client_is_freed) {
    char story[1000] = "";
    tslock_client *client = listen_with(write_down, story);
    OK(tslock_execute_with_lock(client, "job", NULL, extend_it, NULL));
    tslock_lock *lock = take(client, NULL), *other;
    CHECK(tslock_try_lock(client, "job", NULL, &other) == TSLOCK_UNAVAILABLE);
    lose(b, lock);
    CHECK(tslock_unlock(lock) == TSLOCK_LOST);
    tell("kill");
    CHECK(tslock_force_unlock(client, "job", NULL) == TSLOCK_STORE_ERROR);
    tslock_client_free(client);
    SAME(story, "1 attempt, 2 acquired by c timed, 7 task_started, 4 renewed, "
                "8 task_finished timed, 6 released timed, 1 attempt, 2 acquired by c timed, "
                "1 attempt, 3 skipped by c timed, 5 lost with cause, 9 error with cause, ");
}

static void count_event(const tslock_event *event, void *count) {
    (void)event;
    bump(count);
}

CASE(a_lock_outlives_its_client_but_the_events_do_not) {
    int events = 0;
    tslock_client *client = listen_with(count_event, &events);
    tslock_lock *lock = take(client, NULL);
    tslock_client_free(client);
    CHECK(tslock_is_held(lock) && is_taken(b));
    OK(tslock_extend(lock, HOUR));
    OK(tslock_unlock(lock));
    pause_ms(200);
    CHECK(load(&events) == 2 && !is_taken(b));
}

static void dawdle(int *stage) {
    bump(stage);
    pause_ms(500);
    bump(stage);
}

static void dawdle_on_event(const tslock_event *event, void *stage) {
    (void)event;
    dawdle(stage);
}

CASE(freeing_a_client_waits_for_its_callback_even_past_the_timeout) {
    int stage = 0;
    tslock_client_options options = patient("c");
    options.timeout_ms = 1;
    options.on_event = dawdle_on_event;
    options.user_data = &stage;
    tslock_client *client;
    OK(tslock_connect("memory:", &options, &client));
    tslock_lock *lock = NULL;
    tslock_try_lock(client, "job", NULL, &lock);
    tslock_lock_free(lock);
    EVENTUALLY(load(&stage) > 0);
    tslock_client_free(client);
    int when_freed = load(&stage);
    pause_ms(200);
    CHECK(when_freed % 2 == 0 && load(&stage) == when_freed);
}

static tslock_client *doomed;

static void free_own_client(const tslock_event *event, void *calls) {
    (void)event;
    CHECK(is_taken(doomed));
    tslock_client_free(doomed);
    bump(calls);
}

CASE(an_event_callback_may_call_and_free_its_client) {
    int calls = 0;
    tslock_lock *held = take(a, NULL), *lock;
    doomed = listen_with(free_own_client, &calls);
    CHECK(tslock_try_lock(doomed, "job", NULL, &lock) == TSLOCK_UNAVAILABLE);
    EVENTUALLY(load(&calls) > 0);
    pause_ms(100);
    CHECK(load(&calls) == 1);
    OK(tslock_unlock(held));
}

static void free_client_in_task(tslock_lock *lock, void *client) {
    tslock_client_free(client);
    CHECK(tslock_is_held(lock));
}

CASE(a_task_may_free_its_client) {
    tslock_client *client = connect_as("c");
    OK(tslock_execute_with_lock(client, "job", NULL, free_client_in_task, client));
    CHECK(!is_taken(b));
}

static void unlock_early(tslock_lock *lock, void *successor) {
    OK(tslock_unlock(lock));
    *(tslock_lock **)successor = take(b, NULL);
    tslock_lock_free(lock);
    CHECK(!tslock_is_held(lock));
}

CASE(a_task_that_unlocks_its_borrowed_lock_only_releases_it) {
    tslock_lock *successor;
    OK(tslock_execute_with_lock(a, "job", NULL, unlock_early, &successor));
    OK(tslock_unlock(successor));
}

CASE(the_lost_callback_fires_once_on_loss_and_never_on_release) {
    int calls = 0;
    tslock_lock *lock = take(a, NULL);
    OK(tslock_on_lost(lock, count_call, &calls));
    OK(tslock_release(lock));
    tslock_lock *lost = take(a, NULL);
    OK(tslock_on_lost(lost, count_call, &calls));
    lose(b, lost);
    EVENTUALLY(load(&calls) > 0);
    OK(tslock_on_lost(lost, count_call, &calls));
    CHECK(load(&calls) == 2);
    tslock_lock_free(lock);
    tslock_lock_free(lost);
}

static void dawdle_on_loss(tslock_lock *lock, void *stage) {
    dawdle(stage);
    CHECK(tslock_is_lost(lock));
}

static void lose_with_two_slow_callbacks(tslock_lock *lock, void *stage) {
    OK(tslock_on_lost(lock, dawdle_on_loss, stage));
    OK(tslock_on_lost(lock, dawdle_on_loss, stage));
    lose(b, lock);
    EVENTUALLY(load(stage) > 0);
}

CASE(unlock_and_the_end_of_a_task_wait_for_a_lost_callback_and_start_no_more) {
    int owned = 0, borrowed = 0;
    tslock_lock *lock = take(a, NULL);
    lose_with_two_slow_callbacks(lock, &owned);
    CHECK(tslock_unlock(lock) == TSLOCK_LOST);
    int owned_then = load(&owned);
    CHECK(tslock_execute_with_lock(a, "job", NULL, lose_with_two_slow_callbacks, &borrowed) ==
          TSLOCK_LOST);
    int borrowed_then = load(&borrowed);
    pause_ms(200);
    CHECK(owned_then % 2 == 0 && load(&owned) == owned_then);
    CHECK(borrowed_then % 2 == 0 && load(&borrowed) == borrowed_then);
}

static void unlock_own_lock(tslock_lock *lock, void *calls) {
    CHECK(tslock_unlock(lock) == TSLOCK_LOST);
    bump(calls);
}

CASE(a_lost_callback_may_free_its_lock) {
    int calls = 0;
    tslock_lock *lock = take(a, NULL);
    OK(tslock_on_lost(lock, unlock_own_lock, &calls));
    lose(b, lock);
    EVENTUALLY(load(&calls) == 1);

    lock = take(a, NULL);
    lose(b, lock);
    OK(tslock_on_lost(lock, unlock_own_lock, &calls));
    CHECK(load(&calls) == 2);
}

static void keep_message(const char *message, void *kept) {
    strncat(kept, message, 400);
    strcat(kept, "|");
}

CASE(warnings_go_to_the_logger_until_it_is_replaced) {
    char kept[4000] = "";
    tslock_set_logger(keep_message, kept);
    tslock_lock *lock = take(a, NULL);
    lose(b, lock);
    tslock_lock_free(lock);
    lock = take(a, NULL);
    tell("kill");
    tslock_lock_free(lock);
    tslock_set_logger(NULL, NULL);
    CHECK(strstr(kept, "lock \"job\" was lost: the store no longer has it for this holder|"));
    CHECK(strstr(kept, "releasing lock \"job\" failed"));

    kept[0] = 0;
    tell("restart");
    lock = take(b, NULL);
    lose(b, lock);
    tslock_lock_free(lock);
    SAME(kept, "");
}

static int blocked, may_return;

static void block(tslock_lock *lock, void *unused) {
    (void)lock, (void)unused;
    bump(&blocked);
    EVENTUALLY(load(&may_return));
}

CASE(lost_callbacks_that_block_hold_up_no_other_loss) {
    tslock_lock *locks[8];
    for (int i = 0; i < 8; i++) {
        locks[i] = take(a, NULL);
        OK(tslock_on_lost(locks[i], block, NULL));
        lose(b, locks[i]);
        EVENTUALLY(load(&blocked) == i + 1);
    }
    bump(&may_return);
    for (int i = 0; i < 8; i++)
        tslock_lock_free(locks[i]);
}
