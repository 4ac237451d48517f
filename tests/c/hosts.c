/* What programs do around the library: threads, fork, signals and exit. */

#include <signal.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

static int inside, turns;

static void take_turn(tslock_lock *lock, void *unused) {
    (void)unused;
    CHECK(bump(&inside) == 1 && tslock_is_held(lock));
    turns++;
    pause_ms(1);
    __atomic_sub_fetch(&inside, 1, __ATOMIC_SEQ_CST);
}

static void *contend(void *client) {
    SAME(tslock_last_error(), "");
    tslock_options options = TSLOCK_OPTIONS_INIT;
    options.wait_ms = 60000;
    options.retry_interval_ms = 20;
    for (int i = 0; i < 10; i++)
        OK(tslock_execute_with_lock(client, "job", &options, take_turn, NULL));
    REFUSED(tslock_close(NULL), "client is NULL");
    return NULL;
}

CASE(threads_never_overlap_and_each_has_its_own_last_error) {
    REFUSED(tslock_unlock(NULL), "lock is NULL");
    pthread_t threads[16];
    for (int i = 0; i < 16; i++)
        pthread_create(&threads[i], NULL, contend, i % 2 ? a : b);
    for (int i = 0; i < 16; i++)
        pthread_join(threads[i], NULL);
    CHECK(turns == 160);
    SAME(tslock_last_error(), "lock is NULL");
}

static void cancel_self(tslock_lock *lock, void *runs) {
    pthread_cancel(pthread_self());
    pause_ms(1);
    count_call(lock, runs);
}

static void *run_until_cancelled(void *runs) {
    OK(tslock_execute_with_lock(a, "job", NULL, cancel_self, runs));
    pthread_testcancel();
    return NULL;
}

CASE(a_cancelled_thread_finishes_its_call_first) {
    int runs = 0;
    pthread_t thread;
    void *ending;
    pthread_create(&thread, NULL, run_until_cancelled, &runs);
    pthread_join(thread, &ending);
    CHECK(ending == PTHREAD_CANCELED && runs == 1 && !is_taken(b));
}

/* A child that passes ends by exec, since valgrind would count what the parent's threads own as
 * the child's leaks. */
static bool in_child(void) {
    pid_t child = fork();
    CHECK(child >= 0);
    if (child == 0) {
        alarm(60);
        return true;
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    return false;
}

static void pass(void) {
    execlp("true", "true", (char *)NULL);
    abort();
}

CASE(a_child_has_locks_of_its_own_and_cannot_touch_its_parents) {
    tslock_lock *lock = take(a, NULL);
    if (in_child()) {
        tslock_lock *own;
        CHECK(!tslock_is_held(lock));
        ENDS(tslock_renew(lock, HOUR), TSLOCK_LOST, "parent process");
        CHECK(tslock_unlock(lock) == TSLOCK_LOST);
        CHECK(tslock_try_lock(a, "job", NULL, &own) == TSLOCK_UNAVAILABLE);

        tslock_options leased = TSLOCK_OPTIONS_INIT;
        leased.lease_ms = 6000;
        OK(tslock_try_lock(a, "child's", &leased, &own));
        pause_ms(6200);
        OK(tslock_unlock(own));
        OK(tslock_close(a));
        tslock_client_free(a);
        pass();
    }
    CHECK(is_taken(b));
    OK(tslock_unlock(lock));
}

static void *do_nothing(void *unused) { return unused; }

static void forbid_threads(void) {
    const struct rlimit none = {0, 0};
    const uid_t nobody = 65534;
    /* The limit does not bind root. */
    CHECK(geteuid() != 0 || setuid(nobody) == 0);
    CHECK(setrlimit(RLIMIT_NPROC, &none) == 0);
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, do_nothing, NULL) != 0);
}

CASE(with_no_thread_to_be_had_the_acquisition_fails_or_the_loss_is_delivered) {
    if (in_child()) {
        forbid_threads();
        tslock_lock *lock;
        ENDS(tslock_try_lock(a, "job", NULL, &lock), TSLOCK_STORE_ERROR, "thread");
        pass();
    }
    CHECK(!is_taken(b));
    if (in_child()) {
        int calls = 0;
        tslock_lock *lock = take(a, NULL);
        OK(tslock_on_lost(lock, count_call, &calls));
        forbid_threads();
        lose(b, lock);
        EVENTUALLY(load(&calls) == 1);

        tslock_options brief = TSLOCK_OPTIONS_INIT;
        brief.lock_at_most_for_ms = 4000;
        OK(tslock_on_lost(take(a, &brief), count_call, &calls));
        EVENTUALLY(load(&calls) == 2);
        pass();
    }
}

static void start_sleeper(tslock_lock *lock, void *pid) {
    (void)lock;
    sigset_t signals;
    CHECK(pthread_sigmask(SIG_BLOCK, NULL, &signals) == 0 && sigismember(&signals, SIGTERM));
    posix_spawnattr_t attributes;
    sigemptyset(&signals);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &signals);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    char *arguments[] = {"sleep", "20", NULL}, *environment[] = {NULL};
    pid_t child;
    CHECK(posix_spawnp(&child, "sleep", NULL, &attributes, arguments, environment) == 0);
    __atomic_store_n((int *)pid, child, __ATOMIC_SEQ_CST);
}

CASE(a_process_that_a_callback_starts_as_the_header_says_can_be_stopped) {
    int child = 0, status;
    tslock_lock *lock = take(a, NULL);
    OK(tslock_on_lost(lock, start_sleeper, &child));
    lose(b, lock);
    EVENTUALLY(load(&child));
    CHECK(kill(child, SIGTERM) == 0 && waitpid(child, &status, 0) == child);
    CHECK(WIFSIGNALED(status) && WTERMSIG(status) == SIGTERM);
    tslock_lock_free(lock);
}

static int stuck, may_go_on;

static void get_stuck(void) {
    bump(&stuck);
    EVENTUALLY(load(&may_go_on));
}

static void stuck_on_event(const tslock_event *event, void *unused) {
    (void)event, (void)unused;
    get_stuck();
}

static void stuck_on_loss(tslock_lock *lock, void *unused) {
    (void)lock, (void)unused;
    get_stuck();
}

CASE(a_child_frees_handles_whose_callbacks_were_running_at_the_fork) {
    tslock_client_options options = patient("c");
    options.on_event = stuck_on_event;
    tslock_client *client;
    OK(tslock_connect(NULL, &options, &client));
    tslock_lock *lock = take(client, NULL);
    OK(tslock_on_lost(lock, stuck_on_loss, NULL));
    lose(b, lock);
    EVENTUALLY(load(&stuck) == 2);
    if (in_child()) {
        tslock_lock_free(lock);
        tslock_client_free(client);
        pass();
    }
    bump(&may_go_on);
    tslock_lock_free(lock);
    tslock_client_free(client);
}

static void fork_in_task(tslock_lock *lock, void *is_child) {
    *(bool *)is_child = in_child();
    if (!*(bool *)is_child)
        CHECK(tslock_is_held(lock) && is_taken(b));
}

CASE(a_child_that_returns_from_its_parents_task_releases_nothing) {
    bool is_child;
    tslock_result result = tslock_execute_with_lock(a, "job", NULL, fork_in_task, &is_child);
    if (is_child)
        pass();
    OK(result);
}

CASE(a_server_that_hangs_up_raises_no_sigpipe) {
    signal(SIGPIPE, SIG_DFL);
    /* Couchbase's SDK keeps trying a dead server until the timeout. */
    tslock_client_options options = patient("a");
    options.timeout_ms = 4000;
    tslock_client_free(a);
    OK(tslock_connect(NULL, &options, &a));
    tslock_lock *lock = take(a, NULL);
    tell("kill");
    for (int i = 0; i < 5; i++)
        CHECK(tslock_extend(lock, HOUR) == TSLOCK_STORE_ERROR);
    CHECK(tslock_unlock(lock) == TSLOCK_STORE_ERROR);
    tell("restart");
    OK(tslock_try_lock(a, "next", NULL, &lock));
    OK(tslock_unlock(lock));
}

CASE(warnings_go_to_standard_error_and_raise_no_sigpipe_if_its_reader_is_gone) {
    signal(SIGPIPE, SIG_DFL);
    int ends[2], saved = dup(2);
    char line[200] = "";
    tslock_lock *first = take(a, NULL);
    CHECK(pipe(ends) == 0 && dup2(ends[1], 2) == 2);
    lose(b, first);
    CHECK(read(ends[0], line, sizeof line - 1) > 0);
    close(ends[0]);
    tslock_lock *second = take(a, NULL);
    lose(b, second);
    dup2(saved, 2);
    SAME(line, "tslock: lock \"job\" was lost: the store no longer has it for this holder\n");
    tslock_lock_free(first);
    tslock_lock_free(second);
    close(ends[1]);
    close(saved);
}

static tslock_client *last_client;
static tslock_lock *last_lock;

static void ignore_event(const tslock_event *event, void *unused) { (void)event, (void)unused; }

static void clean_up(void) {
    int runs = 0;
    CHECK(tslock_extend(last_lock, -1) == TSLOCK_INVALID_INPUT);
    OK(tslock_execute_with_lock(last_client, "farewell", NULL, count_call, &runs));
    OK(tslock_unlock(last_lock));
    OK(tslock_close(last_client));
    tslock_client_free(last_client);
}

CASE(calls_work_from_atexit_when_thread_locals_are_gone) {
    tslock_client_options options = patient("c");
    options.on_event = ignore_event;
    OK(tslock_connect("memory:", &options, &last_client));
    last_lock = take(last_client, NULL);
    REFUSED(tslock_extend(last_lock, -1), "negative");
    atexit(clean_up);
}
