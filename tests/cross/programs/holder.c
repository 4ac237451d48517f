/* A holder in C. ../holders.py gives the protocol. It leaves SIGPIPE at its default, which kills.
 */

#define _POSIX_C_SOURCE 200809L

#include <inttypes.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include <tslock.h>

static tslock_client *client;
static tslock_lock *lock;
static sem_t told;

static void fail(void) {
    fprintf(stderr, "%s\n", tslock_last_error());
    exit(1);
}

static void on_lost(tslock_lock *lost, void *semaphore) {
    (void)lost;
    sem_post(semaphore);
}

static void answer(tslock_result result, const char *if_ok) {
    if (result == TSLOCK_OK)
        puts(if_ok);
    else if (result == TSLOCK_UNAVAILABLE)
        printf("refused %s\n", tslock_last_holder());
    else if (result == TSLOCK_LOST)
        puts("lost");
    else if (result == TSLOCK_STORE_ERROR)
        puts("failed");
    else
        fail();
}

static void take(const char *line) {
    char name[100];
    tslock_options options = TSLOCK_OPTIONS_INIT;
    options.retry_interval_ms = 25;
    sscanf(line, "take %99s %" SCNd64 " %" SCNd64 " %" SCNd64 " %" SCNd64 " %" SCNd64 " %" SCNd64,
           name, &options.lease_ms, &options.lock_at_most_for_ms, &options.wait_ms,
           &options.tick_ms, &options.fence, &options.slots);
    tslock_result result = tslock_try_lock(client, name, &options, &lock);
    if (result == TSLOCK_OK) {
        sem_init(&told, 0, 0);
        tslock_on_lost(lock, on_lost, &told);
        printf("won %" PRIu64 " %" PRIu32 "\n", tslock_lock_fence(lock), tslock_lock_slot(lock));
    } else {
        answer(result, "");
    }
}

static int task(tslock_lock *own, void *unused) {
    (void)unused;
    char ending[20];
    printf("started %s %" PRIu32 "\n", tslock_lock_occurrence(own), tslock_lock_attempt(own));
    return !fgets(ending, sizeof ending, stdin) || strcmp(ending, "succeed\n") != 0;
}

static void run(const char *line) {
    char name[100], option[20], text[100];
    tslock_options options = TSLOCK_OPTIONS_INIT;
    options.retry_interval_ms = 25;
    sscanf(line, "run %99s %" SCNd64 " %" SCNd64 " %" SCNd64 " %19s %99[^\n]", name,
           &options.lease_ms, &options.wait_ms, &options.attempts, option, text);
    *(strcmp(option, "once") == 0 ? &options.once : &options.schedule) = text;
    tslock_result result = tslock_run(client, name, &options, task, NULL);
    if (result == TSLOCK_UNAVAILABLE)
        printf("skipped %s\n", tslock_last_reason());
    else
        answer(result == TSLOCK_TASK_FAILED ? TSLOCK_OK : result, "ended");
}

static void check(void) {
    if (tslock_is_held(lock)) {
        puts("held");
        return;
    }
    while (sem_wait(&told) != 0)
        continue;
    sem_post(&told); /* For the next check. */
    puts("lost");
}

static void unlock(void) {
    answer(tslock_unlock(lock), "unbroken");
    sem_destroy(&told);
}

/* Unlocks as if the server's reset came just before the write, which then fails with EPIPE. A test
 * could never time a real one so. */
static void unlock_severed(void) {
    for (int fd = 3; fd < 100; fd++) {
        struct sockaddr_storage address;
        socklen_t size = sizeof address;
        if (getpeername(fd, (struct sockaddr *)&address, &size) == 0 &&
            address.ss_family == AF_INET)
            shutdown(fd, SHUT_WR);
    }
    unlock();
}

int main(int argc, char **argv) {
    tslock_client_options options = TSLOCK_CLIENT_OPTIONS_INIT;
    if (argc != 3)
        return 2;
    options.holder = argv[1];
    options.timeout_ms = atoi(argv[2]);
    if (tslock_connect(NULL, &options, &client) != TSLOCK_OK)
        fail();

    setvbuf(stdout, NULL, _IOLBF, 0);
    puts("ready");
    for (char line[200]; fgets(line, sizeof line, stdin);) {
        if (strcmp(line, "check\n") == 0)
            check();
        else if (strcmp(line, "unlock\n") == 0)
            unlock();
        else if (strcmp(line, "unlock severed\n") == 0)
            unlock_severed();
        else if (strncmp(line, "run ", 4) == 0)
            run(line);
        else
            take(line);
    }
    tslock_client_free(client);
    return 0;
}
