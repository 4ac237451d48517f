/* A plugin for loader.c, which unloads it while its lock is renewing. */

#include <stddef.h>

#include <tslock.h>

tslock_lock *lock_for_good(void) {
    tslock_client *client;
    tslock_lock *lock = NULL;
    tslock_options options = TSLOCK_OPTIONS_INIT;
    options.lease_ms = 1500;
    if (tslock_connect(NULL, NULL, &client) == TSLOCK_OK) {
        tslock_try_lock(client, "job", &options, &lock);
        tslock_client_free(client);
    }
    return lock;
}

bool give_back(tslock_lock *lock) { return tslock_unlock(lock) == TSLOCK_OK; }
