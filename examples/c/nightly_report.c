/* Start this on every machine at the same time, and one of them builds the report.
 *
 *     cc nightly_report.c $(pkg-config --cflags --libs tslock) -o nightly_report
 *     TSLOCK_URL=memcached://cache:11211 ./nightly_report
 */

#include <stdio.h>

#include <tslock.h>

static void build_report(tslock_lock *lock, void *user_data) {
    int *pages = user_data;
    /* A long job checks between its steps that it is still alone. */
    while (*pages < 3 && tslock_is_held(lock))
        ++*pages;
}

int main(void) {
    tslock_client *client;
    if (tslock_connect(NULL, NULL, &client) != TSLOCK_OK) {
        fprintf(stderr, "%s\n", tslock_last_error());
        return 2;
    }

    tslock_options options = TSLOCK_OPTIONS_INIT;
    options.tick_ms = 24 * 60 * 60 * 1000;

    int pages = 0, status = 0;
    switch (tslock_execute_with_lock(client, "nightly-report", &options, build_report, &pages)) {
    case TSLOCK_OK:
        printf("built %d pages\n", pages);
        break;
    case TSLOCK_UNAVAILABLE:
        printf("left to %s\n", tslock_last_holder());
        break;
    default:
        fprintf(stderr, "%s\n", tslock_last_error());
        status = 1;
    }
    tslock_client_free(client);
    return status;
}
