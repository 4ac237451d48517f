/* Start this on every machine at 02:00, and one of them builds the report. If that fails,
 * another takes over, up to three attempts in all.
 *
 *     cc nightly_report.c $(pkg-config --cflags --libs tslock) -o nightly_report
 *     TSLOCK_URL=memcached://cache:11211 ./nightly_report
 */

#include <stdio.h>

#include <tslock.h>

static int build_report(tslock_lock *lock, void *user_data) {
    int *pages = user_data;
    /* A long job checks between its steps that it is still alone, and still wanted. */
    while (*pages < 3 && !tslock_is_lost(lock))
        ++*pages;
    return *pages == 3 ? 0 : 1;
}

int main(void) {
    tslock_client *client;
    if (tslock_connect(NULL, NULL, &client) != TSLOCK_OK) {
        fprintf(stderr, "%s\n", tslock_last_error());
        return 2;
    }

    tslock_options options = TSLOCK_OPTIONS_INIT;
    options.schedule = "0 2 * * *";
    options.attempts = 3;

    int pages = 0, status = 0;
    switch (tslock_run(client, "nightly-report", &options, build_report, &pages)) {
    case TSLOCK_OK:
        printf("built %d pages\n", pages);
        break;
    case TSLOCK_UNAVAILABLE:
        printf("left to %s\n", tslock_last_holder());
        status = tslock_last_skip_is_failure();
        break;
    default:
        fprintf(stderr, "%s\n", tslock_last_error());
        status = 1;
    }
    tslock_client_free(client);
    return status;
}
