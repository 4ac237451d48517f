/* What the test programs share, in C and C++. Each runs the cases named in its arguments, against
 * the memcached in TSLOCK_URL. */

#ifndef CHECK_H
#define CHECK_H

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <tslock.h>

#define HOUR 3600000

#define CHECK(condition)                                                                           \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            fprintf(stderr, "%s:%d: not so: %s\nlast error: %s\n", __FILE__, __LINE__, #condition, \
                    tslock_last_error());                                                          \
            abort();                                                                               \
        }                                                                                          \
    } while (0)

#define OK(call) CHECK((call) == TSLOCK_OK)
#define SAME(left, right) CHECK(strcmp(left, right) == 0)
#define ENDS(call, result, words) CHECK((call) == (result) && strstr(tslock_last_error(), words))
#define REFUSED(call, words) ENDS(call, TSLOCK_INVALID_INPUT, words)

#define EVENTUALLY(condition)                                                                      \
    for (int tries = 0; !(condition); tries++, pause_ms(10))                                       \
    CHECK(tries < 3000)

static struct {
    const char *name;
    void (*run)(void);
} cases[64];
static int case_count;

#define CASE(title)                                                                                \
    static void title(void);                                                                       \
    __attribute__((constructor)) static void list_##title(void) {                                  \
        cases[case_count].name = #title;                                                           \
        cases[case_count++].run = title;                                                           \
    }                                                                                              \
    static void title(void)

static inline void pause_ms(long ms) {
    struct timespec time = {ms / 1000, ms % 1000 * 1000000};
    nanosleep(&time, NULL);
}

static inline int load(int *shared) { return __atomic_load_n(shared, __ATOMIC_SEQ_CST); }
static inline int bump(int *shared) { return __atomic_add_fetch(shared, 1, __ATOMIC_SEQ_CST); }

/* Has the driver call a method of the harness's server, such as "freeze". */
static inline void tell(const char *method) {
    puts(method);
    fflush(stdout);
    CHECK(getchar() == '\n');
}

/* Only tests of the timeout should meet it, even under valgrind. */
static inline tslock_client_options patient(const char *holder) {
    tslock_client_options options = TSLOCK_CLIENT_OPTIONS_INIT;
    options.holder = holder;
    options.timeout_ms = 20000;
    return options;
}

static inline tslock_client *connect_as(const char *holder) {
    tslock_client_options options = patient(holder);
    tslock_client *client;
    OK(tslock_connect(NULL, &options, &client));
    return client;
}

static inline tslock_lock *take(tslock_client *client, const tslock_options *options) {
    tslock_lock *lock;
    OK(tslock_try_lock(client, "job", options, &lock));
    return lock;
}

static inline bool is_taken(tslock_client *client) {
    tslock_info *info;
    OK(tslock_status(client, "job", &info));
    bool taken = info != NULL;
    tslock_info_free(info);
    return taken;
}

/* Makes a loss happen now, with no clock involved. */
static inline void lose(tslock_client *client, tslock_lock *lock) {
    OK(tslock_force_unlock(client, "job", NULL));
    CHECK(tslock_extend(lock, HOUR) == TSLOCK_LOST);
}

static inline void count_call(tslock_lock *lock, void *calls) {
    CHECK(lock);
    bump((int *)calls);
}

/* Rivals, made afresh for each case. */
static tslock_client *a, *b;

int main(int argc, char **argv) {
    for (int i = 1; i < argc; i++) {
        int found = 0;
        while (strcmp(cases[found].name, argv[i]) != 0)
            CHECK(++found < case_count);
        if (i > 1)
            tell("restart");
        a = connect_as("a");
        b = connect_as("b");
        cases[found].run();
        tslock_client_free(a);
        tslock_client_free(b);
    }
    return 0;
}

#endif
