// Copies C's results into records that own their contents. Programs include <tslock.hpp>.
// SPDX-License-Identifier: Apache-2.0

#ifndef TSLOCK_COPY_HPP
#define TSLOCK_COPY_HPP

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "records.hpp"

namespace tslock {

namespace detail {

inline Time moment(std::int64_t unix_ms) { return Time(std::chrono::milliseconds(unix_ms)); }

inline std::optional<std::string> unless_null(const char *string) {
    return string ? std::optional<std::string>(string) : std::nullopt;
}

template <class T> std::optional<T> unless_negative(std::int64_t count) {
    return count < 0 ? std::nullopt : std::optional<T>(std::chrono::milliseconds(count));
}

template <class T> std::optional<T> unless_zero(T number) {
    return number == 0 ? std::nullopt : std::optional<T>(number);
}

inline std::string copy(const char &text) { return &text; }

inline Event copy(const tslock_event &event) {
    return {static_cast<EventKind>(event.kind),
            event.kind_name,
            event.name,
            unless_null(event.holder),
            unless_null(event.error),
            unless_negative<std::chrono::milliseconds>(event.elapsed_ms),
            unless_null(event.reason),
            unless_null(event.occurrence),
            unless_zero(event.attempt),
            unless_null(event.result)};
}

inline Outcome<int> copy(const tslock_outcome &outcome) {
    return {{outcome.executed, unless_null(outcome.holder), outcome.lock_lost,
             unless_null(outcome.reason), outcome.is_failure},
            outcome.executed ? std::optional<int>(outcome.value) : std::nullopt};
}

inline Status copy(const tslock_info &info) {
    return {info.name, info.holder, unless_negative<Time>(info.acquired_at_ms),
            unless_negative<Time>(info.expires_at_ms), info.slots_held};
}

inline Run copy(const tslock_run_record &run) {
    return {unless_null(run.occurrence),
            run.attempt,
            run.holder,
            moment(run.started_at_ms),
            unless_negative<Time>(run.finished_at_ms),
            run.result,
            unless_null(run.detail)};
}

inline DueTime copy(const tslock_due_time &due) {
    return {moment(due.at_ms), due.text, due.date, unless_null(due.timezone), due.offset_seconds};
}

inline Pause copy(const tslock_pause_record &pause) {
    return {moment(pause.until_ms), unless_null(pause.reason), pause.holder};
}

inline DueState copy(const tslock_due_state &due) { return {moment(due.at_ms), due.state}; }

// These have parts, which the templates below copy.
inline Listing copy(const tslock_listing &lock);
inline Health copy(const tslock_health &job);

template <class Record> auto unless_null(const Record *record) {
    return record ? std::optional(copy(*record)) : std::nullopt;
}

template <class Item> auto copy_all(const Item *const *items, std::size_t count) {
    std::vector<decltype(copy(**items))> copies;
    for (std::size_t i = 0; i < count; i++)
        copies.push_back(copy(*items[i]));
    return copies;
}

inline Listing copy(const tslock_listing &lock) {
    return {lock.name,
            lock.held,
            unless_null(lock.holder),
            unless_negative<Time>(lock.acquired_at_ms),
            unless_negative<Time>(lock.expires_at_ms),
            lock.slots_held,
            unless_null(lock.last_run),
            unless_null(lock.error),
            copy_all(lock.recent, lock.recent_count)};
}

inline Health copy(const tslock_health &job) {
    return {job.name,
            job.state,
            job.is_healthy,
            unless_null(job.last_run),
            unless_negative<Time>(job.last_success_at_ms),
            unless_negative<Time>(job.next_due_at_ms),
            unless_null(job.error),
            job.consecutive_failures,
            job.missed_total};
}

inline Description copy(const tslock_description &job) {
    return {job.name,
            job.state,
            unless_null(job.schedule),
            unless_null(job.timezone),
            unless_negative<Time>(job.next_due_at_ms),
            unless_null(job.pause),
            unless_null(job.holder),
            unless_null(job.last_run),
            copy_all(job.due, job.due_count),
            copy_all(job.unfinished_keys, job.unfinished_keys_count),
            unless_null(job.key),
            unless_null(job.key_state)};
}

/// Frees a result at the end of the expression or scope.
template <class Result> auto own(Result *result, void (*free_result)(Result *)) {
    return std::unique_ptr<Result, void (*)(Result *)>(result, free_result);
}

/// Copies a result's items, and frees it.
template <class Result> auto take_items(Result *result, void (*free_result)(Result *)) {
    const auto owner = own(result, free_result);
    return copy_all(owner->items, owner->count);
}

} // namespace detail

} // namespace tslock

#endif // TSLOCK_COPY_HPP
