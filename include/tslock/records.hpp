// What calls report. Programs include <tslock.hpp>.
// SPDX-License-Identifier: Apache-2.0

#ifndef TSLOCK_RECORDS_HPP
#define TSLOCK_RECORDS_HPP

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "../tslock.h"

namespace tslock {

/// What happened; see tslock_event_kind. More kinds may come.
enum class EventKind : std::int32_t {
    Attempt = TSLOCK_EVENT_ATTEMPT,
    Acquired = TSLOCK_EVENT_ACQUIRED,
    Skipped = TSLOCK_EVENT_SKIPPED,
    Renewed = TSLOCK_EVENT_RENEWED,
    Lost = TSLOCK_EVENT_LOST,
    Released = TSLOCK_EVENT_RELEASED,
    TaskStarted = TSLOCK_EVENT_TASK_STARTED,
    TaskFinished = TSLOCK_EVENT_TASK_FINISHED,
    Error = TSLOCK_EVENT_ERROR,
};

/// One step in a lock's life; see tslock_event.
struct Event {
    EventKind kind;
    std::string kind_name;
    std::string name;
    std::optional<std::string> holder;
    std::optional<std::string> error;
    std::optional<std::chrono::milliseconds> elapsed;
    std::optional<std::string> reason = {};
    std::optional<std::string> occurrence = {};
    std::optional<std::int64_t> attempt = {};
    std::optional<std::string> result = {};
};

/// A moment, by the wall clock.
using Time = std::chrono::time_point<std::chrono::system_clock, std::chrono::milliseconds>;

/// A held lock, as the store shows it. A time is empty if the store doesn't tell it.
struct Status {
    using Time = tslock::Time;

    std::string name;
    std::string holder;
    std::optional<Time> acquired_at;
    std::optional<Time> expires_at;
    std::int64_t slots_held = 1;
};

/// One run of a task; see tslock_run_record.
struct Run {
    std::optional<std::string> occurrence;
    std::int64_t attempt;
    std::string holder;
    Time started_at;
    std::optional<Time> finished_at;
    std::string result;
    std::optional<std::string> detail;
};

/// A held lock, or a job with a history; see tslock_listing.
struct Listing {
    std::string name;
    bool held;
    std::optional<std::string> holder;
    std::optional<Time> acquired_at;
    std::optional<Time> expires_at;
    std::int64_t slots_held;
    std::optional<Run> last_run;
    std::optional<std::string> error;
    std::vector<std::string> recent = {};
};

/// Whether a job is getting done; see tslock_health.
struct Health {
    std::string name;
    std::string state;
    bool is_healthy;
    std::optional<Run> last_run;
    std::optional<Time> last_success_at;
    std::optional<Time> next_due_at;
    std::optional<std::string> error;
    std::uint64_t consecutive_failures = 0;
    std::uint64_t missed_total = 0;
};

/// The due time that a task is for, in its schedule's zone; see tslock_due_time.
struct DueTime {
    Time at;
    std::string text;
    std::string date;
    std::optional<std::string> timezone;
    std::int64_t offset_seconds;
};

/// A pause that is in force; see tslock_pause_record.
struct Pause {
    Time until;
    std::optional<std::string> reason;
    std::string holder;
};

/// What became of one due time; see tslock_due_state.
struct DueState {
    Time at;
    std::string state;
};

/// Why a job did or didn't run; see tslock_description.
struct Description {
    std::string name;
    std::string state;
    std::optional<std::string> schedule;
    std::optional<std::string> timezone;
    std::optional<Time> next_due_at;
    std::optional<Pause> pause;
    std::optional<std::string> holder;
    std::optional<Run> last_run;
    std::vector<DueState> due;
    std::vector<std::string> unfinished_keys;
    std::optional<std::string> key;
    std::optional<std::string> key_state;
};

template <class T> struct Outcome;

/// How run or execute_with_lock went.
template <> struct Outcome<void> {
    /// Whether the task ran.
    bool executed = false;
    /// Who had the lock or the occurrence, if the task was skipped.
    std::optional<std::string> holder;
    /// Whether the lock was lost before the task ended, so that another run may have overlapped.
    bool lock_lost = false;
    /// Why the task was skipped, if it was; see tslock_last_reason.
    std::optional<std::string> reason = {};
    /// Whether the work is left undone, with nobody known to do it; see tslock_is_failure.
    bool is_failure = false;
};

template <class T> struct Outcome : Outcome<void> {
    /// What the task returned, if it ran.
    std::optional<T> value;
};

} // namespace tslock

#endif // TSLOCK_RECORDS_HPP
