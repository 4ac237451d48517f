/*
 * tslock: gets a job on many replicas done once.
 * SPDX-License-Identifier: Apache-2.0
 *
 * These rules hold for every function.
 *
 * Results   Anything but TSLOCK_OK leaves a message for tslock_last_error. Out-parameters come
 *           last, and are written only on TSLOCK_OK.
 * Pointers  A NULL that is not said to be allowed gets TSLOCK_INVALID_INPUT. Freeing NULL does
 *           nothing. Any other pointer must be valid, and a handle must not be freed while another
 *           thread of yours uses it.
 * Text      Strings are UTF-8 and end in NUL. Strings and option structs that you pass stay
 *           yours, and are not used once the call has returned.
 * Structs   Each starts with its size, and may grow at its end. An option struct from an older
 *           header works. So does one from a newer header, unless it sets a field that this library
 *           lacks. Results are tslock's to allocate, and their arrays hold pointers.
 * Time      Durations are in milliseconds, from 0 to 365 days.
 * Threads   Calls do their I/O on the calling thread. None is async-signal-safe, and none is a
 *           cancellation point: pthread_cancel takes effect after the call, its task included.
 * Callbacks Tasks and callbacks may call tslock. They must return: no longjmp, pthread_exit or C++
 *           exception may leave them. Freeing a handle waits for a callback of its that is running
 *           on another thread, so hold no mutex then that the callback needs.
 * Signals   tslock's threads block every signal but those of faults, and a process that a callback
 *           starts inherits that, so SIGTERM would not stop it. Start it with posix_spawn, with
 *           POSIX_SPAWN_SETSIGMASK and an empty set, or call sigprocmask with SIG_SETMASK and an
 *           empty set between fork and exec. Tasks run on your thread, with your mask.
 * fork      A child may use and free an inherited client. An inherited lock holds nothing there,
 *           and no call on it touches the parent's lock.
 */

#ifndef TSLOCK_H
#define TSLOCK_H

/* Generated from tslock-ffi/src by `make header`. */

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/// Initializes a tslock_options to the defaults.
#define TSLOCK_OPTIONS_INIT \
    {sizeof(tslock_options), 0, 0, 0, 0, 0, 0, NULL, NULL, NULL, 0, 0, 0, 0, 0, 0, 0, 0, NULL, NULL, 0}

/// Initializes a tslock_client_options to the defaults.
#define TSLOCK_CLIENT_OPTIONS_INIT {sizeof(tslock_client_options), NULL, NULL, 0, NULL, NULL, 0}

/// Initializes a tslock_check_options to the defaults.
#define TSLOCK_CHECK_OPTIONS_INIT {sizeof(tslock_check_options), 0, 0}

/// A duration of zero, for a field in which 0 means the default. As wait_ms, it tries only once.
#define TSLOCK_ZERO 9223372036854775805

/// The wait_ms that has no end. It is not INT64_MAX, which an overflow may give by accident.
#define TSLOCK_FOREVER 9223372036854775806

/// How a call ended. Errors are below 0, and more of them may come.
enum tslock_result
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : int32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
    /// The call did what it says.
    TSLOCK_OK = 0,
    /// The call was skipped. tslock_last_reason says why, and tslock_last_holder names the holder.
    TSLOCK_UNAVAILABLE = 1,
    /// The lock ran out, changed hands or was unlocked.
    TSLOCK_LOST = 2,
    /// An argument was refused. Nothing was stored.
    TSLOCK_INVALID_INPUT = -1,
    /// The store failed or did not answer in time. This never means that the lock is held.
    TSLOCK_STORE_ERROR = -2,
    /// The client was closed.
    TSLOCK_CLOSED = -3,
    /// A bug in tslock.
    TSLOCK_INTERNAL_ERROR = -4,
    /// The task ran, but its work is not done: it returned something other than 0, or it had been
    /// told that its lock was lost or that it should stop.
    TSLOCK_TASK_FAILED = -5,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum tslock_result tslock_result;
#else
typedef int32_t tslock_result;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

/// What happened. More kinds may come.
enum tslock_event_kind
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : int32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
    /// A call began trying for the lock. A wait is one attempt.
    TSLOCK_EVENT_ATTEMPT = 1,
    /// The lock was taken; elapsed_ms is how long that took.
    TSLOCK_EVENT_ACQUIRED = 2,
    /// The call was skipped, for reason; elapsed_ms is how long it tried.
    TSLOCK_EVENT_SKIPPED = 3,
    /// The lock was extended, by hand or in the background.
    TSLOCK_EVENT_RENEWED = 4,
    /// Exclusivity can no longer be vouched for; error says why.
    TSLOCK_EVENT_LOST = 5,
    /// The lock was given back; elapsed_ms is how long it was held.
    TSLOCK_EVENT_RELEASED = 6,
    /// A task began, for occurrence.
    TSLOCK_EVENT_TASK_STARTED = 7,
    /// A task ended, with result; elapsed_ms is how long it ran.
    TSLOCK_EVENT_TASK_FINISHED = 8,
    /// The store failed; see error.
    TSLOCK_EVENT_ERROR = 9,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum tslock_event_kind tslock_event_kind;
#else
typedef int32_t tslock_event_kind;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

/// Takes locks in one store. Any number of threads may share it.
typedef struct tslock_client tslock_client;

/// One acquisition of a lock. Any number of threads may share it.
typedef struct tslock_lock tslock_lock;

/// One step in a lock's life.
typedef struct {
    /// The size of this struct in the running library. Fields may be added at its end.
    size_t size;
    /// What happened.
    tslock_event_kind kind;
    /// The kind as text, for logs: "attempt", "task_started" and so on.
    const char *kind_name;
    /// The lock's name.
    const char *name;
    /// Who has the lock, when acquired or skipped, or else NULL.
    const char *holder;
    /// The cause of a loss or failure, or else NULL.
    const char *error;
    /// How long the step took, or -1 if that does not apply.
    int64_t elapsed_ms;
    /// Why the call was skipped, as tslock_last_reason gives it, or else NULL.
    const char *reason;
    /// The occurrence of a task that has one, as tslock_lock_occurrence gives it, or else NULL.
    const char *occurrence;
    /// Which attempt at its occurrence the task is, counted from 1, or else 0.
    int64_t attempt;
    /// How the task ended, as in a tslock_run_record, or else NULL.
    const char *result;
} tslock_event;

/// Called on a thread of tslock's, for one event at a time. Its delay never touches a lock. The
/// event and its strings last until it returns.
typedef void (*tslock_event_callback)(const tslock_event *event, void *user_data);

/// An option that is TSLOCK_ON (or true), TSLOCK_OFF, or 0 for its default.
typedef int64_t tslock_flag;

/// A client's settings, which win over its URL's. Start from TSLOCK_CLIENT_OPTIONS_INIT. In any
/// field, 0 or NULL means the default.
typedef struct {
    /// Set by TSLOCK_CLIENT_OPTIONS_INIT, so that the struct can grow.
    size_t size;
    /// Keeps these locks apart from those of other envs. The default is "default".
    const char *env;
    /// The name that others see as the holder. The default is "host:pid".
    const char *holder;
    /// How long one call to the store may take, connecting included. The default is 2 seconds.
    int64_t timeout_ms;
    /// Gets every event, in order, until the client is freed.
    tslock_event_callback on_event;
    /// Passed to on_event. It must last until the client is freed.
    void *user_data;
    /// Refuses to connect with no URL. It is on by default. With TSLOCK_OFF, locks then go in a
    /// local folder, with a warning, and exclude no other machine.
    tslock_flag require_url;
} tslock_client_options;

/// The terms of a lock, for any number of calls. Start from TSLOCK_OPTIONS_INIT. In any field, 0
/// or NULL means the default, and TSLOCK_ZERO is a duration of zero.
///
/// By default a lock is held while its process lives, and is free about 40 seconds after a crash.
typedef struct {
    /// Set by TSLOCK_OPTIONS_INIT, so that the struct can grow.
    size_t size;
    /// The limit: the lock ends then, even if its holder is hung or dead. Reaching it is a loss.
    int64_t lock_at_most_for_ms;
    /// The minimum: an earlier unlock or crash leaves the lock taken until then.
    int64_t lock_at_least_for_ms;
    /// Stores the lock for only this long, and extends it in the background until unlock or the
    /// limit. The default is 30 seconds, or up to 2 minutes for the last attempt at a due time. A
    /// plain lock with a limit has none.
    int64_t lease_ms;
    /// Keeps trying for this long, or TSLOCK_FOREVER, while the lock is held or the occurrence is
    /// running. By default, a call with once waits until its key is done or out of attempts, a
    /// scheduled call until the next due time, and a plain lock not at all. TSLOCK_ZERO tries once.
    int64_t wait_ms;
    /// The longest pause between attempts while waiting. The default is 500 ms, which a long wait
    /// for an occurrence slows down to 5 seconds.
    int64_t retry_interval_ms;
    /// The shortest gap in the job's schedule. With it, the job runs once per tick of that
    /// schedule, even if the machines' clocks are minutes apart.
    int64_t tick_ms;
    /// For tasks: the job's cron expression, such as "0 9 * * *". The call is for the latest due
    /// time, and is skipped if a run for that time has succeeded.
    const char *schedule;
    /// For tasks: the schedule's IANA zone, such as "Europe/Paris". The default is the machine's.
    const char *timezone;
    /// For tslock_run: a key, such as "v42". The task runs until it has succeeded for that key.
    const char *once;
    /// For tslock_run: how many calls may start an occurrence before one succeeds, up to 1,000. The
    /// default is 1, or no limit with once.
    int64_t attempts;
    /// For tasks: runs even if the occurrence is done or out of attempts.
    tslock_flag again;
    /// For tasks: keeps a history of runs for this long. With tick, schedule or once there is one
    /// anyway, for 30 days or three gaps.
    int64_t keep_for_ms;
    /// Goes on waiting while the store is failing. The default is on with schedule, once, attempts
    /// or an endless wait.
    tslock_flag retry_errors;
    /// Gives the lock a fencing token; see tslock_lock_fence.
    tslock_flag fence;
    /// How many may hold the lock at once, up to 1,000; see tslock_lock_slot. The default is 1.
    int64_t slots;
    /// Waits in a queue, and is served in order of arrival.
    tslock_flag fair;
    /// Has the store keep the lock this much longer than the holder counts on, so that a holder
    /// whose lease ran out has time to stop before a rival starts. With a lease, the default is a
    /// third of it, and at most 10 seconds.
    int64_t grace_ms;
    /// For tasks: the due time that the call is for, in place of the latest. It is an instant, as
    /// in "2026-03-03T08:00:00Z", or a local date that has just one, as in "2026-03-03".
    const char *due;
    /// For tasks: the due time after that one. A call that gives both needs no schedule.
    const char *next_due;
    /// For tslock_run: how long a call that was already waiting pauses before it takes over a run
    /// that failed. The default is 10 seconds, and it doubles with each attempt.
    int64_t attempt_delay_ms;
} tslock_options;

/// A pause that is in force.
typedef struct {
    /// The size of this struct in the running library. Fields may be added at its end.
    size_t size;
    /// When it ends, in Unix time.
    int64_t until_ms;
    /// The reason that was given, or NULL.
    const char *reason;
    /// Who paused the job.
    const char *holder;
} tslock_pause_record;

/// One run of a task.
typedef struct {
    /// The size of this struct in the running library. Fields may be added at its end.
    size_t size;
    /// Its once key, or its due time or tick as in "2026-03-03T08:00:00Z", or else NULL.
    const char *occurrence;
    /// Which attempt at the occurrence it was, counted from 1.
    int64_t attempt;
    /// Who ran it.
    const char *holder;
    /// When it started, in Unix time by its holder's clock.
    int64_t started_at_ms;
    /// When it ended, or -1 while it runs and after a crash.
    int64_t finished_at_ms;
    /// "running", "succeeded", "failed", "lost" or "crashed", or a word that a later release stored.
    const char *result;
    /// The exit status or the error's type, or else NULL.
    const char *detail;
} tslock_run_record;

/// What became of one due time.
typedef struct {
    /// The size of this struct in the running library. Fields may be added at its end.
    size_t size;
    /// The due time, in Unix time.
    int64_t at_ms;
    /// "succeeded", "failed", "crashed", "running", "missed" or "paused". More states may come.
    const char *state;
} tslock_due_state;

/// What tslock_describe gives.
typedef struct {
    /// The size of this struct in the running library. Fields may be added at its end.
    size_t size;
    /// The job's name.
    const char *name;
    /// What tslock_check makes of it.
    const char *state;
    /// Its stored schedule, or NULL.
    const char *schedule;
    /// The zone of its due times, or NULL.
    const char *timezone;
    /// The coming due time or the first one after its pause, in Unix time, or -1.
    int64_t next_due_at_ms;
    /// The pause that is in force, or NULL.
    const tslock_pause_record *pause;
    /// Who holds its lock, or NULL.
    const char *holder;
    /// Its latest run, or NULL.
    const tslock_run_record *last_run;
    /// How many items due has.
    size_t due_count;
    /// Its last 20 due times, newest first.
    const tslock_due_state *const *due;
    /// How many items unfinished_keys has.
    size_t unfinished_keys_count;
    /// Its once keys that have failed or crashed, and are not done.
    const char *const *unfinished_keys;
    /// The once key that was asked about, or NULL.
    const char *key;
    /// What became of that key, as for a due time, or NULL if it was never started.
    const char *key_state;
} tslock_description;

/// A task, or a callback for a lost lock.
typedef void (*tslock_lock_callback)(tslock_lock *lock, void *user_data);

/// The due time that a task is for, in its schedule's zone.
typedef struct {
    /// The size of this struct in the running library. Fields may be added at its end.
    size_t size;
    /// The instant, in Unix time.
    int64_t at_ms;
    /// The instant with the zone's offset, as in "2026-03-03T09:00:00+01:00".
    const char *text;
    /// The local date, as in "2026-03-03".
    const char *date;
    /// The zone's IANA name, or NULL if it is a machine's zone that has none.
    const char *timezone;
    /// How many seconds the zone is ahead of UTC at that instant.
    int64_t offset_seconds;
} tslock_due_time;

/// Gets a message, on any thread and perhaps on several at once. The message has no final newline,
/// and lasts until the callback returns.
typedef void (*tslock_log_callback)(const char *message, void *user_data);

/// A held lock, as the store shows it. With slots, it shows the lowest one that is held.
typedef struct {
    /// The size of this struct in the running library. Fields may be added at its end.
    size_t size;
    /// The lock's name.
    const char *name;
    /// Who holds it, or "unknown" if what is stored doesn't say.
    const char *holder;
    /// When it was taken, in Unix time, or -1 if what is stored doesn't say.
    int64_t acquired_at_ms;
    /// When it ends unless it is extended, in Unix time, or -1 if the store doesn't tell.
    int64_t expires_at_ms;
    /// How many of its slots are held, which is 1 for a plain lock.
    int64_t slots_held;
} tslock_info;

/// A task that returns 0 if it succeeded. Any other number goes into the history as "returned N",
/// except that INT_MIN, which is for wrappers in other languages, goes in as "exception".
typedef int (*tslock_task)(tslock_lock *lock, void *user_data);

/// How one of tslock_catch_up's calls went.
typedef struct {
    /// The size of this struct in the running library. Fields may be added at its end.
    size_t size;
    /// Whether the task ran.
    bool executed;
    /// What the task returned, or 0 if it was skipped.
    int value;
    /// Who had the lock or the occurrence, if the task was skipped, or else NULL.
    const char *holder;
    /// Why it was skipped, as tslock_last_reason gives it, or else NULL.
    const char *reason;
    /// Whether the lock was lost before the task ended, so that another run may have overlapped it.
    bool lock_lost;
    /// Whether the work is left undone, with nobody known to do it.
    bool is_failure;
} tslock_outcome;

/// Called on the calling thread. The outcome and its strings last until it returns.
typedef void (*tslock_outcome_callback)(const tslock_outcome *outcome, void *user_data);

/// What tslock_history gives.
typedef struct {
    /// The size of this struct in the running library. Fields may be added at its end.
    size_t size;
    /// How many items there are.
    size_t count;
    /// The runs, newest first.
    const tslock_run_record *const *items;
} tslock_history_result;

/// A held lock, or a job with a history.
typedef struct {
    /// The size of this struct in the running library. Fields may be added at its end.
    size_t size;
    /// The lock's name.
    const char *name;
    /// Whether it is held now.
    bool held;
    /// Who holds it or its lowest held slot, or NULL if it is free.
    const char *holder;
    /// When it was taken, in Unix time, or -1 if it is free or what is stored doesn't say.
    int64_t acquired_at_ms;
    /// When it ends unless it is extended, or -1 if it is free or the store doesn't tell.
    int64_t expires_at_ms;
    /// How many of its slots are held.
    int64_t slots_held;
    /// Its latest run, or NULL.
    const tslock_run_record *last_run;
    /// What is wrong with its lock or its history, if one of them can't be read, or else NULL.
    const char *error;
    /// How many items recent has.
    size_t recent_count;
    /// The results of its recent runs, with "missed" and "paused" due times, newest first.
    const char *const *recent;
} tslock_listing;

/// What tslock_list gives.
typedef struct {
    /// The size of this struct in the running library. Fields may be added at its end.
    size_t size;
    /// How many items there are.
    size_t count;
    /// The locks and jobs, in order of name.
    const tslock_listing *const *items;
    /// False if the server can't list its keys, so that only jobs with a history are here.
    bool has_plain_locks;
} tslock_list_result;

/// When tslock_check calls a job overdue. Start from TSLOCK_CHECK_OPTIONS_INIT. In any field, 0
/// means the default.
typedef struct {
    /// Set by TSLOCK_CHECK_OPTIONS_INIT, so that the struct can grow.
    size_t size;
    /// How long after a due time a job that has not started is overdue. The default is 5 minutes.
    int64_t late_after_ms;
    /// A job whose last success is older than this is overdue. The default is no limit.
    int64_t max_age_ms;
} tslock_check_options;

/// Whether a job is getting done.
typedef struct {
    /// The size of this struct in the running library. Fields may be added at its end.
    size_t size;
    /// The job's name.
    const char *name;
    /// "ok", "running", "failed", "overdue", "paused", or "unknown" with no history. More may come.
    const char *state;
    /// Whether that state is no cause for alarm.
    bool is_healthy;
    /// Its latest run, or NULL.
    const tslock_run_record *last_run;
    /// When a run last succeeded, in Unix time, or -1.
    int64_t last_success_at_ms;
    /// The first due time of its schedule that has had no run, or -1.
    int64_t next_due_at_ms;
    /// What is wrong with its history, if that can't be read, or else NULL.
    const char *error;
    /// How many runs in a row have failed, crashed or lost their lock.
    uint64_t consecutive_failures;
    /// How many due times have had no run by the time that the next one came.
    uint64_t missed_total;
} tslock_health;

/// What tslock_check gives.
typedef struct {
    /// The size of this struct in the running library. Fields may be added at its end.
    size_t size;
    /// How many items there are.
    size_t count;
    /// The jobs.
    const tslock_health *const *items;
} tslock_check_result;

/// Turns a tslock_flag on.
#define TSLOCK_ON 1

/// Turns a tslock_flag off, even where its default is on.
#define TSLOCK_OFF -1

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

/// The library's version, such as "0.1.0".
///
/// The string is static. Any thread may call this.
const char *tslock_version(void);

/// Why this thread's last call that did not end in TSLOCK_OK ended so, or "" if there was none or
/// the thread is exiting. A second line may give a hint.
///
/// The string is tslock's, and lasts until the next such call on this thread. Each thread has its
/// own.
const char *tslock_last_error(void);

/// Who had the lock, if the call that tslock_last_error tells of ended in TSLOCK_UNAVAILABLE, or
/// else "".
///
/// The string is tslock's, and lasts as long as that message. Each thread has its own.
const char *tslock_last_holder(void);

/// Why that call was skipped, if it ended in TSLOCK_UNAVAILABLE, or else "". More reasons may come.
///
/// - "held"       someone else has the lock
/// - "running"    this occurrence is running elsewhere
/// - "done"       this occurrence has succeeded
/// - "exhausted"  every allowed attempt at it has failed or crashed
/// - "missed"     the lock was still held when the next due time came
/// - "paused"     the job is paused
///
/// The string is tslock's, and lasts as long as that call's message. Each thread has its own.
const char *tslock_last_reason(void);

/// Whether that call skipped a task whose work is left undone, which a program should report as a
/// failure: its attempts are exhausted, say, or its wait ended before the occurrence was done.
///
/// Each thread has its own answer.
bool tslock_last_skip_is_failure(void);

/// Whether that call ran a task whose lock was lost, so that another run may have overlapped it.
///
/// Each thread has its own answer.
bool tslock_last_lock_lost(void);

/// Whether a program should report this result as a failure: it is an error, a failed task, or a
/// skip that leaves the work undone. Pass what tslock_run, tslock_execute_with_lock or
/// tslock_catch_up has just returned.
///
/// Call it on the thread that made that call.
bool tslock_is_failure(int32_t result);

/// Checks the URL and makes a client. It does no I/O, so it works while the store is down.
///
/// A NULL url reads TSLOCK_URL, and without that too the call is refused; see require_url. NULL
/// options are the defaults.
///
/// You own the client: pass it to tslock_client_free. Any thread may call this.
tslock_result tslock_connect(const char *url,
                             const tslock_client_options *options,
                             tslock_client **out_client);

/// Takes the lock. TSLOCK_UNAVAILABLE means that it is held, by this client or any other. NULL
/// options are the defaults, and those that are for tasks are refused.
///
/// You own the lock: pass it to tslock_unlock or tslock_lock_free. It may outlive the client. Any
/// thread may call this.
tslock_result tslock_try_lock(const tslock_client *client,
                              const char *name,
                              const tslock_options *options,
                              tslock_lock **out_lock);

/// The same as tslock_try_lock. In languages with exceptions, this is the one that throws.
///
/// You own the lock. Any thread may call this.
tslock_result tslock_acquire(const tslock_client *client,
                             const char *name,
                             const tslock_options *options,
                             tslock_lock **out_lock);

/// For shutting down: ends waits and refuses new locks, with TSLOCK_CLOSED. A running task keeps
/// its lock until it ends; other locks are lost and released.
///
/// The client and its locks stay yours to free. Any thread may call this.
tslock_result tslock_close(const tslock_client *client);

/// Like tslock_close, but after refusing new locks it gives the holders up to drain_ms to finish.
/// It returns as soon as they have.
///
/// The client and its locks stay yours to free. Any thread may call this.
tslock_result tslock_drain(const tslock_client *client, int64_t drain_ms);

/// Frees the client. Its locks stay held, and go on renewing, until they are unlocked.
///
/// Events so far are delivered first, for at most the client's timeout, and none after this has
/// returned. Any thread may call this, from the client's own callback or task too.
void tslock_client_free(tslock_client *client);

/// Lets no run of the job start, on any replica, for duration_ms. A run in progress goes on. A job
/// with no history is refused. reason is for tslock_describe to show, and may be NULL.
/// out_until_ms tells when the pause ends, in Unix time, and may be NULL.
///
/// There is nothing to free. Any thread may call this.
tslock_result tslock_pause(const tslock_client *client,
                           const char *name,
                           int64_t duration_ms,
                           const char *reason,
                           int64_t *out_until_ms);

/// Ends the job's pause. out_was_paused may be NULL.
///
/// There is nothing to free. Any thread may call this.
tslock_result tslock_resume(const tslock_client *client, const char *name, bool *out_was_paused);

/// Asks the job's current run to stop, wherever it is. Within one renewal, its tslock_is_lost turns
/// true, but it keeps its lock until its task returns. Nobody takes it over. out_was_running may be
/// NULL.
///
/// There is nothing to free. Any thread may call this.
tslock_result tslock_stop(const tslock_client *client, const char *name, bool *out_was_running);

/// Tells why a job did or didn't run. If once is not NULL, it also tells what became of that key.
///
/// You own the description: pass it to tslock_description_free. Any thread may call this.
tslock_result tslock_describe(const tslock_client *client,
                              const char *name,
                              const char *once,
                              tslock_description **out_description);

/// Frees what tslock_describe gave, with all that it points to. Any thread may call this.
void tslock_description_free(tslock_description *description);

/// Stops renewal, releases the lock if it is still ours, and frees the handle.
///
/// TSLOCK_OK means that the lock was ours without a break, and TSLOCK_LOST that it was not. After
/// TSLOCK_STORE_ERROR, the release is retried in the background.
///
/// The handle is freed whatever the result, and none of its callbacks runs after this has returned.
/// A task's lock is released, but stays valid until the task returns; with schedule, once or
/// attempts, its release waits for the task's result. Any thread may call this, from the lock's own
/// callback too.
tslock_result tslock_unlock(tslock_lock *lock);

/// Like tslock_unlock, but keeps the handle, for a lock that other threads may still be using. A
/// second call repeats the answer.
///
/// The handle stays yours to free. Any thread may call this.
tslock_result tslock_release(const tslock_lock *lock);

/// Like tslock_unlock, for clean-up code: a failure is logged, and tslock_last_error stays as it
/// was.
///
/// The handle is freed, unless it is a task's. Any thread may call this.
void tslock_lock_free(tslock_lock *lock);

/// Moves the limit to duration_ms from now, never below the minimum. A lease goes on renewing up
/// to it, and a lock with no limit is only confirmed. TSLOCK_LOST means that the lock ran out,
/// changed hands or was released.
///
/// The handle stays yours. Any thread may call this.
tslock_result tslock_extend(const tslock_lock *lock, int64_t duration_ms);

/// Like tslock_extend, but takes the lock again if it ran out and is free. TSLOCK_UNAVAILABLE means
/// that another holds it.
///
/// The handle stays yours. Any thread may call this.
tslock_result tslock_renew(const tslock_lock *lock, int64_t duration_ms);

/// Makes the duration last asked for a lease, renewed in the background every interval_ms for
/// max_lifetime_ms from now. The interval must be shorter than that duration.
///
/// The handle stays yours. Any thread may call this.
tslock_result tslock_auto_renew(const tslock_lock *lock,
                                int64_t interval_ms,
                                int64_t max_lifetime_ms);

/// Whether the lock is ours right now, from local knowledge and with no I/O. False for NULL.
///
/// The handle stays yours. Any thread may call this.
bool tslock_is_held(const tslock_lock *lock);

/// Whether exclusivity was ever in doubt: the deadline passed, or the store showed the lock gone or
/// another's. It is also true once tslock_stop has reached the run. Once true it stays true, and a
/// task that has read it as true has not done its occurrence. A normal release is not a loss. True
/// for NULL.
///
/// The handle stays yours. Any thread may call this.
bool tslock_is_lost(const tslock_lock *lock);

/// Adds a callback for when tslock_is_lost turns true. It runs on a thread of tslock's, or here and
/// now if that is already so, and the task has then not done its occurrence. A loss that
/// tslock_unlock finds is told by its result alone.
///
/// user_data must last until the handle is freed; for a task's lock, until the call that runs the
/// task returns. Any thread may call this.
tslock_result tslock_on_lost(tslock_lock *lock, tslock_lock_callback callback, void *user_data);

/// The lock's name, or NULL for NULL.
///
/// The string is the handle's, and lasts as long. Any thread may call this.
const char *tslock_lock_name(const tslock_lock *lock);

/// The occurrence that this task is for: its once key, or its due time or tick, as in
/// "2026-03-03T08:00:00Z". NULL if it has none, and for NULL.
///
/// The string is the handle's, and lasts as long. Any thread may call this.
const char *tslock_lock_occurrence(const tslock_lock *lock);

/// The due time that this task is for. NULL if it has none, and for NULL.
///
/// It is the handle's, and lasts as long. Any thread may call this.
const tslock_due_time *tslock_lock_due(const tslock_lock *lock);

/// Which attempt at its occurrence this task is, counted from 1. 0 if it has none, and for NULL.
///
/// The handle stays yours. Any thread may call this.
uint32_t tslock_lock_attempt(const tslock_lock *lock);

/// The fencing token, which is higher than that of every earlier fenced holder of this name. 0
/// without the option fence, and for NULL.
///
/// The handle stays yours. Any thread may call this.
uint64_t tslock_lock_fence(const tslock_lock *lock);

/// Which slot this holder has, counted from 0. 0 without the option slots, and for NULL.
///
/// The handle stays yours. Any thread may call this.
uint32_t tslock_lock_slot(const tslock_lock *lock);

/// Sends the process's warnings to a callback: lost locks, failures in the background, and having
/// no URL. NULL restores the default, which is standard error.
///
/// user_data must last until the next call to this, after which the callback no longer runs. Any
/// thread may call this.
void tslock_set_logger(tslock_log_callback callback, void *user_data);

/// Sends the process's info-level messages to a callback: each skip, with its reason. NULL restores
/// the default, which drops them.
///
/// user_data must last until the next call to this, after which the callback no longer runs. Any
/// thread may call this.
void tslock_set_info_logger(tslock_log_callback callback, void *user_data);

/// Tells who holds the lock, or gives NULL if it is free. Other libraries' locks show too.
///
/// You own the info: pass it to tslock_info_free. Any thread may call this.
tslock_result tslock_status(const tslock_client *client, const char *name, tslock_info **out_info);

/// Frees what tslock_status gave, with its strings. Any thread may call this.
void tslock_info_free(tslock_info *info);

/// For operators: frees the lock and all of its slots whoever holds them, and forgets its last
/// tick. A holder that is still running finds out only at its next renewal. out_was_held may be
/// NULL.
///
/// No handle is freed. Any thread may call this.
tslock_result tslock_force_unlock(const tslock_client *client,
                                  const char *name,
                                  bool *out_was_held);

/// Erases a retired job's records or, if once is not NULL, that one key. It never touches a held
/// lock. out_existed tells whether there was anything to erase, and may be NULL.
///
/// There is nothing to free. Any thread may call this.
tslock_result tslock_forget(const tslock_client *client,
                            const char *name,
                            const char *once,
                            bool *out_existed);

/// Deletes tslock's own expired rows and files, in the stores that keep them. out_deleted tells how
/// many, and may be NULL.
///
/// There is nothing to free. Any thread may call this.
tslock_result tslock_prune(const tslock_client *client, uint64_t *out_deleted);

/// Reads a duration such as "500ms", "1h30m", "1.5h", "5 minutes" or "PT5M", rounding up to a
/// millisecond. Text with no unit is refused, except "0".
///
/// There is nothing to free. Any thread may call this.
tslock_result tslock_parse_duration(const char *text, int64_t *out_ms);

/// Runs the task under the lock, records how it ended if the options keep a history, and releases
/// the lock; a failure to record or release is logged. Inside a task for the same name and client,
/// this just runs the task. NULL options are the defaults.
///
/// TSLOCK_OK means that the task succeeded, and TSLOCK_LOST that it succeeded but that another run
/// may have overlapped it. TSLOCK_TASK_FAILED means that it returned something other than 0, or
/// that it has an occurrence and was told of a loss or a stop. With any other result it did not
/// run. tslock_is_failure tells whether to report the result.
///
/// The task runs on the calling thread, and only borrows its lock, until it returns. Any thread may
/// call this.
tslock_result tslock_run(const tslock_client *client,
                         const char *name,
                         const tslock_options *options,
                         tslock_task task,
                         void *user_data);

/// Like tslock_run, for a task that counts as returning 0. It refuses once and attempts, which need
/// to know of a failure.
///
/// The task runs on the calling thread, and only borrows its lock, until it returns. Any thread may
/// call this.
tslock_result tslock_execute_with_lock(const tslock_client *client,
                                       const char *name,
                                       const tslock_options *options,
                                       tslock_lock_callback task,
                                       void *user_data);

/// Calls tslock_run for what the job owes from the last within_ms: its latest due time, or with
/// each all of them, oldest first. A due time is owed if it was missed, or failed or crashed with an
/// attempt left. A job with no history owes nothing. If the options have no schedule, the job's
/// stored one applies.
///
/// It stops at the first call that is a failure, and returns that call's result. Otherwise it
/// returns TSLOCK_OK. on_outcome may be NULL, and is told of each run and each skip. It gets the
/// same user_data as the task.
///
/// The task runs on the calling thread, and only borrows its lock, until it returns. Any thread may
/// call this.
tslock_result tslock_catch_up(const tslock_client *client,
                              const char *name,
                              const tslock_options *options,
                              int64_t within_ms,
                              bool each,
                              tslock_task task,
                              tslock_outcome_callback on_outcome,
                              void *user_data);

/// Gives a job's last 20 runs. Tasks with tick, schedule, once or keep_for have a history.
///
/// You own the result: pass it to tslock_history_free. Any thread may call this.
tslock_result tslock_history(const tslock_client *client,
                             const char *name,
                             tslock_history_result **out_result);

/// Frees what tslock_history gave, with all that it points to. Any thread may call this.
void tslock_history_free(tslock_history_result *result);

/// Gives each held lock and each job with a history in the client's env, if its name starts with
/// the prefix. A NULL prefix gives them all.
///
/// You own the result: pass it to tslock_list_free. Any thread may call this.
tslock_result tslock_list(const tslock_client *client,
                          const char *prefix,
                          tslock_list_result **out_result);

/// Frees what tslock_list gave, with all that it points to. Any thread may call this.
void tslock_list_free(tslock_list_result *result);

/// Tells whether each of these jobs is getting done. NULL names, with a count of 0, stand for every
/// job with a history. NULL options are the defaults. TSLOCK_OK only says that the store answered:
/// look at each item's is_healthy.
///
/// You own the result: pass it to tslock_check_free. Any thread may call this.
tslock_result tslock_check(const tslock_client *client,
                           const char *const *names,
                           size_t name_count,
                           const tslock_check_options *options,
                           tslock_check_result **out_result);

/// Frees what tslock_check gave, with all that it points to. Any thread may call this.
void tslock_check_free(tslock_check_result *result);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* TSLOCK_H */
