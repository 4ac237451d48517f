/* Makes one kind of call many times, for callgrind to count the instructions of `measured`.
 *
 *     instructions URL pair|run|skip
 */

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <tslock.h>

/* The first calls connect, and fill the job's history. */
enum { WARM_UP = 30, CALLS = 200 };

static tslock_client *client;

static void expect(tslock_result result, tslock_result expected) {
    if (result != expected) {
        fprintf(stderr, "got %d, not %d. %s\n", result, expected, tslock_last_error());
        exit(1);
    }
}

static int task(tslock_lock *lock, void *data) {
    (void)lock, (void)data;
    return 0;
}

static void pair(int number) {
    (void)number;
    tslock_options options = TSLOCK_OPTIONS_INIT;
    options.lock_at_most_for_ms = 60000;
    tslock_lock *lock;
    expect(tslock_try_lock(client, "pair", &options, &lock), TSLOCK_OK);
    expect(tslock_unlock(lock), TSLOCK_OK);
}

/* Each call is for the next minute of one day. */
static tslock_result call_for_minute(const char *name, int minute) {
    char due[32];
    snprintf(due, sizeof due, "2026-03-03T%02d:%02d:00Z", minute / 60, minute % 60);
    tslock_options options = TSLOCK_OPTIONS_INIT;
    options.schedule = "* * * * *";
    options.timezone = "UTC";
    options.due = due;
    return tslock_run(client, name, &options, task, NULL);
}

static void run(int number) { expect(call_for_minute("run", number), TSLOCK_OK); }

static void skip(int number) {
    expect(call_for_minute("skip", 0), number == 0 ? TSLOCK_OK : TSLOCK_UNAVAILABLE);
}

__attribute__((noinline)) void measured(void (*call)(int)) {
    for (int number = WARM_UP; number < WARM_UP + CALLS; number++)
        call(number);
}

int main(int argc, char **argv) {
    if (argc != 3)
        return 2;
    tslock_client_options options = TSLOCK_CLIENT_OPTIONS_INIT;
    options.holder = "bench";
    options.timeout_ms = 60000;
    expect(tslock_connect(argv[1], &options, &client), TSLOCK_OK);
    void (*call)(int) = !strcmp(argv[2], "pair") ? pair : !strcmp(argv[2], "run") ? run : skip;
    for (int number = 0; number < WARM_UP; number++)
        call(number);
    measured(call);
    printf("%d\n", CALLS);
    return 0;
}
