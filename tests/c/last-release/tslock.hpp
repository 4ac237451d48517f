// tslock for C++17: RAII, std::chrono, lambdas and exceptions, over tslock.h.
// SPDX-License-Identifier: Apache-2.0
//
// Threads may share any object here through its const members.

#ifndef TSLOCK_HPP
#define TSLOCK_HPP

#include <chrono>
#include <climits>
#include <cmath>
#include <cstdint>
#include <exception>
#include <forward_list>
#include <functional>
#include <memory>
#include <new>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "tslock.h"

namespace tslock {

/// Any std::chrono::duration converts to this. It is rounded up to a millisecond.
using Duration = std::chrono::duration<double, std::milli>;

/// What went wrong. More kinds may come.
enum class ErrorKind : std::int32_t {
    /// The call was skipped. Error::reason says why, and Error::holder names the holder.
    Unavailable = TSLOCK_UNAVAILABLE,
    /// The lock ran out, changed hands or was unlocked.
    Lost = TSLOCK_LOST,
    /// An argument was refused. Nothing was stored.
    InvalidInput = TSLOCK_INVALID_INPUT,
    /// The store failed or did not answer in time. This never means that the lock is held.
    Store = TSLOCK_STORE_ERROR,
    /// The client was closed.
    Closed = TSLOCK_CLOSED,
    /// A bug in tslock.
    Internal = TSLOCK_INTERNAL_ERROR,
};

/// What every failure is thrown as.
class Error : public std::runtime_error {
public:
    Error(ErrorKind kind, const std::string &message, std::string holder = {},
          std::string reason = {})
        : std::runtime_error(message), kind_(kind), holder_(std::move(holder)),
          reason_(std::move(reason)) {}

    ErrorKind kind() const noexcept { return kind_; }

    /// Who has the lock, for ErrorKind::Unavailable, or else empty.
    const std::string &holder() const noexcept { return holder_; }

    /// Why the call was skipped, for ErrorKind::Unavailable, or else empty; see tslock_last_reason.
    const std::string &reason() const noexcept { return reason_; }

private:
    ErrorKind kind_;
    std::string holder_, reason_;
};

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
    /// Whether the work is left undone: the task of run returned something other than 0, or the
    /// skip is one that tslock_last_skip_is_failure tells of.
    bool is_failure = false;
};

template <class T> struct Outcome : Outcome<void> {
    /// What the task returned, if it ran.
    std::optional<T> value;
};

namespace detail {

[[noreturn]] inline void refuse(const char *what, const char *problem) {
    throw Error(ErrorKind::InvalidInput, std::string(what) + ' ' + problem);
}

inline void check(tslock_result result) {
    if (result != TSLOCK_OK)
        throw Error(static_cast<ErrorKind>(result), tslock_last_error(), tslock_last_holder(),
                    tslock_last_reason());
}

/// True for TSLOCK_OK, and false for the one other result that is no error.
inline bool succeeded(tslock_result result, tslock_result tolerated) {
    if (result != tolerated)
        check(result);
    return result == TSLOCK_OK;
}

// C would stop at a NUL, and lock another name.
inline std::string text(const char *what, std::string_view given) {
    if (given.find('\0') != given.npos)
        refuse(what, "has a NUL character");
    return std::string(given);
}

// Rounds away from zero, so that nothing turns into C's "default". The library checks the range.
inline std::int64_t ms(const char *what, Duration duration) {
    const double count = duration.count();
    if (!(std::fabs(count) < 9e18))
        refuse(what, "is not a number, or is over the limit of 365 days");
    return static_cast<std::int64_t>(count < 0 ? std::floor(count) : std::ceil(count));
}

inline std::int64_t nonzero_count(const char *what, std::int64_t count) {
    if (count == 0)
        refuse(what, "is 0, but must be more than zero");
    return count;
}

inline std::int64_t nonzero_ms(const char *what, Duration duration) {
    return nonzero_count(what, ms(what, duration));
}

inline tslock_flag flag(bool is_on) { return is_on ? TSLOCK_ON : TSLOCK_OFF; }

inline const char *or_null(const std::optional<std::string> &string) {
    return string ? string->c_str() : nullptr;
}

inline std::optional<std::string> unless_null(const char *string) {
    return string ? std::optional<std::string>(string) : std::nullopt;
}

template <class T> std::optional<T> unless_negative(std::int64_t count) {
    return count < 0 ? std::nullopt : std::optional<T>(std::chrono::milliseconds(count));
}

template <class T> std::optional<T> unless_zero(T number) {
    return number == 0 ? std::nullopt : std::optional<T>(number);
}

inline Run copy(const tslock_run_record &run) {
    return {unless_null(run.occurrence),
            run.attempt,
            run.holder,
            Time(std::chrono::milliseconds(run.started_at_ms)),
            unless_negative<Time>(run.finished_at_ms),
            run.result,
            unless_null(run.detail)};
}

inline std::optional<Run> unless_null(const tslock_run_record *run) {
    return run ? std::optional<Run>(copy(*run)) : std::nullopt;
}

inline Listing copy(const tslock_listing &lock) {
    return {lock.name,
            lock.held,
            unless_null(lock.holder),
            unless_negative<Time>(lock.acquired_at_ms),
            unless_negative<Time>(lock.expires_at_ms),
            lock.slots_held,
            unless_null(lock.last_run),
            unless_null(lock.error)};
}

inline Health copy(const tslock_health &job) {
    return {job.name,
            job.state,
            job.is_healthy,
            unless_null(job.last_run),
            unless_negative<Time>(job.last_success_at_ms),
            unless_negative<Time>(job.next_due_at_ms),
            unless_null(job.error)};
}

/// Copies a result's items, and frees it.
template <class Result> auto take_items(Result *result, void (*free_result)(Result *)) {
    const std::unique_ptr<Result, void (*)(Result *)> owner(result, free_result);
    std::vector<decltype(copy(**result->items))> items;
    for (std::size_t i = 0; i < result->count; i++)
        items.push_back(copy(*result->items[i]));
    return items;
}

template <class... Args> using Callback = std::shared_ptr<std::function<void(Args...)>>;

// Holds a copy, since a callback may destroy the object that owns it. A callback's failure must not
// touch a lock, and has no caller to reach.
template <class... Args> void call_back(void *user_data, Args... args) noexcept {
    try {
        const Callback<Args...> callback = *static_cast<Callback<Args...> *>(user_data);
        (*callback)(args...);
    } catch (...) {
    }
}

} // namespace detail

/// The library's version, such as "0.1.0".
inline std::string_view version() noexcept { return tslock_version(); }

/// Reads a duration such as "500ms", "1h30m", "5 minutes" or "PT5M".
inline std::chrono::milliseconds parse_duration(std::string_view text) {
    std::int64_t count = 0;
    detail::check(tslock_parse_duration(detail::text("duration", text).c_str(), &count));
    return std::chrono::milliseconds(count);
}

/// The terms of a lock, for any number of calls; see tslock_options. The setters chain.
class Options {
public:
    Options &lock_at_most_for(Duration limit) {
        raw_.lock_at_most_for_ms = detail::nonzero_ms("lock_at_most_for", limit);
        return *this;
    }
    Options &lock_at_least_for(Duration minimum) {
        raw_.lock_at_least_for_ms = detail::ms("lock_at_least_for", minimum);
        return *this;
    }
    Options &lease(Duration length) {
        raw_.lease_ms = detail::nonzero_ms("lease", length);
        return *this;
    }
    Options &wait(Duration longest) {
        raw_.wait_ms = detail::ms("wait", longest);
        return *this;
    }
    Options &wait_forever() {
        raw_.wait_ms = TSLOCK_FOREVER;
        return *this;
    }
    Options &retry_interval(Duration ceiling) {
        raw_.retry_interval_ms = detail::nonzero_ms("retry_interval", ceiling);
        return *this;
    }
    Options &tick(Duration period) {
        raw_.tick_ms = detail::nonzero_ms("tick", period);
        return *this;
    }
    Options &schedule(std::string_view expression) {
        schedule_ = detail::text("schedule", expression);
        return *this;
    }
    Options &timezone(std::string_view zone) {
        timezone_ = detail::text("timezone", zone);
        return *this;
    }
    Options &once(std::string_view key) {
        once_ = detail::text("once", key);
        return *this;
    }
    Options &attempts(std::int64_t count) {
        raw_.attempts = detail::nonzero_count("attempts", count);
        return *this;
    }
    Options &again(bool is_on = true) {
        raw_.again = detail::flag(is_on);
        return *this;
    }
    Options &keep_for(Duration length) {
        raw_.keep_for_ms = detail::nonzero_ms("keep_for", length);
        return *this;
    }
    Options &retry_errors(bool is_on = true) {
        raw_.retry_errors = detail::flag(is_on);
        return *this;
    }
    Options &fence(bool is_on = true) {
        raw_.fence = detail::flag(is_on);
        return *this;
    }
    Options &slots(std::int64_t count) {
        raw_.slots = detail::nonzero_count("slots", count);
        return *this;
    }
    Options &fair(bool is_on = true) {
        raw_.fair = detail::flag(is_on);
        return *this;
    }
    Options &grace(Duration length) {
        raw_.grace_ms = detail::ms("grace", length);
        return *this;
    }

private:
    friend class Client;

    // The pointers are filled in last, so that a copy never points into the original.
    tslock_options raw() const noexcept {
        tslock_options whole = raw_;
        whole.schedule = detail::or_null(schedule_);
        whole.timezone = detail::or_null(timezone_);
        whole.once = detail::or_null(once_);
        return whole;
    }

    tslock_options raw_ = TSLOCK_OPTIONS_INIT;
    std::optional<std::string> schedule_, timezone_, once_;
};

/// When Client::check calls a job overdue; see tslock_check_options. The setters chain.
class CheckOptions {
public:
    CheckOptions &late_after(Duration delay) {
        const std::int64_t count = detail::ms("late_after", delay);
        raw_.late_after_ms = count == 0 ? 1 : count; // In C, 0 would be the default.
        return *this;
    }
    CheckOptions &max_age(Duration age) {
        raw_.max_age_ms = detail::nonzero_ms("max_age", age);
        return *this;
    }

private:
    friend class Client;
    tslock_check_options raw_ = TSLOCK_CHECK_OPTIONS_INIT;
};

/// A held lock. Its destructor unlocks, and logs a failure. It may outlive its client.
class [[nodiscard]] Lock {
public:
    Lock(Lock &&) noexcept = default;
    Lock &operator=(Lock &&) noexcept = default;

    std::string_view name() const noexcept { return raw() ? tslock_lock_name(raw()) : ""; }

    /// The task's once key, due time or tick; see tslock_lock_occurrence.
    std::optional<std::string> occurrence() const {
        return detail::unless_null(tslock_lock_occurrence(raw()));
    }

    /// Which attempt at its occurrence the task is, counted from 1.
    std::optional<std::uint32_t> attempt() const noexcept {
        return detail::unless_zero(tslock_lock_attempt(raw()));
    }

    /// The fencing token, with Options::fence.
    std::optional<std::uint64_t> fence() const noexcept {
        return detail::unless_zero(tslock_lock_fence(raw()));
    }

    /// Which slot this holder has, counted from 0.
    std::uint32_t slot() const noexcept { return tslock_lock_slot(raw()); }

    /// Whether the lock is ours right now, from local knowledge and with no I/O.
    bool is_held() const noexcept { return tslock_is_held(raw()); }

    /// Whether exclusivity was ever in doubt. Once true it stays true.
    bool is_lost() const noexcept { return tslock_is_lost(raw()); }

    /// Calls `callback` on a thread of tslock's when the lock is first lost, or here and now if it
    /// already is. What it throws is dropped. What it refers to must last until the lock is
    /// destroyed, which waits for it; for a task's lock, until the call that runs it returns.
    void on_lost(std::function<void()> callback) {
        if (!state_ || !callback)
            detail::refuse(state_ ? "callback" : "lock", "is empty");
        auto shared = std::make_shared<std::function<void()>>(std::move(callback));
        auto &kept = state_->callbacks.emplace_front(std::move(shared));
        auto call = [](tslock_lock *, void *user_data) { detail::call_back(user_data); };
        detail::check(tslock_on_lost(raw(), call, &kept));
    }

    /// Stops renewal and releases the lock if it is still ours. True if it was ours without a
    /// break. A second call repeats the answer.
    bool unlock() const { return detail::succeeded(tslock_release(raw()), TSLOCK_LOST); }

    /// Moves the limit to `duration` from now. Throws ErrorKind::Lost if the lock is not held.
    void extend(Duration duration) const {
        detail::check(tslock_extend(raw(), detail::ms("duration", duration)));
    }

    /// Like extend, but takes the lock again if it ran out and is free.
    void renew(Duration duration) const {
        detail::check(tslock_renew(raw(), detail::ms("duration", duration)));
    }

    /// Makes the duration last asked for a lease, renewed every `interval` for `max_lifetime`.
    void auto_renew(Duration interval, Duration max_lifetime) const {
        detail::check(tslock_auto_renew(raw(), detail::ms("interval", interval),
                                        detail::ms("max_lifetime", max_lifetime)));
    }

private:
    friend class Client;

    struct State {
        tslock_lock *raw = nullptr;
        std::forward_list<detail::Callback<>> callbacks;
        ~State() { tslock_lock_free(raw); }
    };

    explicit Lock(std::shared_ptr<State> state) : state_(std::move(state)) {}
    tslock_lock *raw() const noexcept { return state_ ? state_->raw : nullptr; }

    std::shared_ptr<State> state_;
};

namespace detail {

template <class Task> auto call_task(Task &&task, [[maybe_unused]] Lock &lock) {
    if constexpr (std::is_invocable_v<Task, Lock &>)
        return std::invoke(std::forward<Task>(task), lock);
    else
        return std::invoke(std::forward<Task>(task));
}

} // namespace detail

class Builder;

/// Takes locks, doing its I/O on the calling thread. Copies share connections and locks.
class Client {
public:
    /// Checks `url` and makes a client. It does no I/O, so it works while the store is down.
    static Client connect(std::string_view url);

    /// The same, with the URL from TSLOCK_URL.
    static Client connect();

    /// Starts a client with more settings.
    static Builder builder();

    /// Takes the lock, or gives nothing if it is held, by this client or any other.
    [[nodiscard]] std::optional<Lock> try_lock(std::string_view name,
                                               const Options &options = {}) const {
        auto state = std::make_shared<Lock::State>();
        if (!detail::succeeded(take(name, options, *state), TSLOCK_UNAVAILABLE))
            return std::nullopt;
        return Lock(std::move(state));
    }

    /// Takes the lock, or throws ErrorKind::Unavailable, which names the holder.
    Lock acquire(std::string_view name, const Options &options = {}) const {
        auto state = std::make_shared<Lock::State>();
        detail::check(take(name, options, *state));
        return Lock(std::move(state));
    }

    /// Runs `task(Lock &)` or `task()` under the lock, or skips it if the lock is held, and gives
    /// an Outcome. The lock is released however the task ends, and what the task throws is thrown
    /// from here. Inside a task for the same name and client, this just runs `task`. It refuses
    /// Options::once and Options::attempts, which are for run.
    template <class Task>
    auto execute_with_lock(std::string_view name, const Options &options, Task &&task) const {
        using Value = decltype(detail::call_task(std::forward<Task>(task), std::declval<Lock &>()));
        refuse_what_needs_run(name, options);
        Outcome<Value> outcome;
        execute(name, options, outcome, [&](Lock &lock) {
            if constexpr (std::is_void_v<Value>)
                detail::call_task(std::forward<Task>(task), lock);
            else
                outcome.value.emplace(detail::call_task(std::forward<Task>(task), lock));
            return 0;
        });
        return outcome;
    }

    /// Like execute_with_lock, but takes Options::once and Options::attempts too. The task returns
    /// nothing or an int, and fails by throwing or by returning something other than 0.
    template <class Task>
    Outcome<int> run(std::string_view name, const Options &options, Task &&task) const {
        using Value = decltype(detail::call_task(std::forward<Task>(task), std::declval<Lock &>()));
        static_assert(std::is_void_v<Value> || std::is_same_v<Value, int>,
                      "the task must return nothing, or an int that is 0 for success");
        Outcome<int> outcome;
        execute(name, options, outcome, [&](Lock &lock) {
            if constexpr (std::is_void_v<Value>) {
                detail::call_task(std::forward<Task>(task), lock);
                return outcome.value.emplace(0);
            } else {
                return outcome.value.emplace(detail::call_task(std::forward<Task>(task), lock));
            }
        });
        return outcome;
    }

    /// Who holds the lock, or nothing if it is free. Other libraries' locks show too.
    [[nodiscard]] std::optional<Status> status(std::string_view name) const {
        tslock_info *info = nullptr;
        detail::check(tslock_status(raw(), detail::text("lock name", name).c_str(), &info));
        const std::unique_ptr<tslock_info, void (*)(tslock_info *)> owner(info, tslock_info_free);
        if (!info)
            return std::nullopt;
        return Status{info->name, info->holder,
                      detail::unless_negative<Status::Time>(info->acquired_at_ms),
                      detail::unless_negative<Status::Time>(info->expires_at_ms), info->slots_held};
    }

    /// The job's last 20 runs, newest first.
    [[nodiscard]] std::vector<Run> history(std::string_view name) const {
        tslock_history_result *result = nullptr;
        detail::check(tslock_history(raw(), detail::text("lock name", name).c_str(), &result));
        return detail::take_items(result, tslock_history_free);
    }

    /// Each held lock and each job with a history whose name starts with `prefix`. Where the server
    /// can't list its keys, there are only the jobs.
    [[nodiscard]] std::vector<Listing> list(std::string_view prefix = {}) const {
        tslock_list_result *result = nullptr;
        detail::check(tslock_list(raw(), detail::text("prefix", prefix).c_str(), &result));
        return detail::take_items(result, tslock_list_free);
    }

    /// Whether each of these jobs is getting done. No names stand for every job with a history.
    [[nodiscard]] std::vector<Health> check(const std::vector<std::string> &names = {},
                                            const CheckOptions &options = {}) const {
        std::forward_list<std::string> copies;
        std::vector<const char *> pointers;
        for (const std::string &name : names)
            pointers.push_back(copies.emplace_front(detail::text("lock name", name)).c_str());
        tslock_check_result *result = nullptr;
        detail::check(tslock_check(raw(), names.empty() ? nullptr : pointers.data(), names.size(),
                                   &options.raw_, &result));
        return detail::take_items(result, tslock_check_free);
    }

    /// Erases a retired job's records, or just the key `once`. True if there was anything to erase.
    bool forget(std::string_view name, std::optional<std::string_view> once = {}) const {
        const std::string checked = detail::text("lock name", name),
                          key = detail::text("once", once.value_or(""));
        bool existed = false;
        detail::check(
            tslock_forget(raw(), checked.c_str(), once ? key.c_str() : nullptr, &existed));
        return existed;
    }

    /// Deletes tslock's own expired rows and files, and tells how many.
    std::uint64_t prune() const {
        std::uint64_t deleted = 0;
        detail::check(tslock_prune(raw(), &deleted));
        return deleted;
    }

    /// For operators: frees the lock whoever holds it. True if it was held.
    bool force_unlock(std::string_view name) const {
        bool held = false;
        detail::check(tslock_force_unlock(raw(), detail::text("lock name", name).c_str(), &held));
        return held;
    }

    /// Ends waits and refuses new locks, in every copy. A running task keeps its lock until it
    /// ends; other locks are lost and released.
    void close() const { detail::check(tslock_close(raw())); }

    /// The same, but first gives the holders up to `drain` to finish.
    void close(Duration drain) const {
        detail::check(tslock_drain(raw(), detail::ms("drain", drain)));
    }

private:
    friend class Builder;

    struct State {
        tslock_client *raw = nullptr;
        detail::Callback<Event> on_event;
        ~State() { tslock_client_free(raw); }
    };

    explicit Client(std::shared_ptr<State> state) : state_(std::move(state)) {}
    tslock_client *raw() const noexcept { return state_ ? state_->raw : nullptr; }

    tslock_result take(std::string_view name, const Options &options, Lock::State &into) const {
        const std::string checked = detail::text("lock name", name);
        const tslock_options terms = options.raw();
        return tslock_try_lock(raw(), checked.c_str(), &terms, &into.raw);
    }

    // Every task goes through tslock_run, so that an exception is recorded as a failure. The C call
    // that would have refused these options still gives the error.
    void refuse_what_needs_run(std::string_view name, const Options &options) const {
        const tslock_options terms = options.raw();
        if (terms.once || terms.attempts)
            detail::check(tslock_execute_with_lock(
                raw(), detail::text("lock name", name).c_str(), &terms,
                [](tslock_lock *, void *) {}, nullptr));
    }

    void execute(std::string_view name, const Options &options, Outcome<void> &outcome,
                 const std::function<int(Lock &)> &task) const {
        struct Context {
            const std::function<int(Lock &)> &task;
            // Kept here, since lost callbacks may run until the C call returns.
            std::shared_ptr<Lock::State> state;
            std::exception_ptr thrown;
            bool is_lost;
        } context{task, std::make_shared<Lock::State>(), nullptr, false};

        auto call = [](tslock_lock *borrowed, void *user_data) noexcept {
            Context &self = *static_cast<Context *>(user_data);
            self.state->raw = borrowed;
            try {
                Lock lock(self.state);
                const int status = self.task(lock);
                self.is_lost = tslock_is_lost(borrowed);
                return status;
            } catch (...) {
                self.thrown = std::current_exception();
                return INT_MIN;
            }
        };
        const std::string checked = detail::text("lock name", name);
        const tslock_options terms = options.raw();
        const tslock_result result = tslock_run(raw(), checked.c_str(), &terms, call, &context);
        // The task may have moved its Lock somewhere that lives on.
        context.state->raw = nullptr;
        if (context.thrown)
            std::rethrow_exception(context.thrown);

        outcome.lock_lost = result == TSLOCK_LOST || context.is_lost;
        outcome.is_failure = result == TSLOCK_TASK_FAILED;
        outcome.executed = result == TSLOCK_LOST || outcome.is_failure ||
                           detail::succeeded(result, TSLOCK_UNAVAILABLE);
        if (!outcome.executed) {
            outcome.holder = tslock_last_holder();
            outcome.reason = tslock_last_reason();
            outcome.is_failure = tslock_last_skip_is_failure();
        }
    }

    std::shared_ptr<State> state_;
};

/// A client's settings, which win over its URL's; see tslock_client_options. The setters chain.
class Builder {
public:
    Builder &url(std::string_view text) {
        url_ = detail::text("url", text);
        return *this;
    }
    Builder &env(std::string_view text) {
        env_ = detail::text("env", text);
        return *this;
    }
    Builder &holder(std::string_view text) {
        holder_ = detail::text("holder", text);
        return *this;
    }
    Builder &timeout(Duration longest) {
        timeout_ms_ = detail::nonzero_ms("timeout", longest);
        return *this;
    }
    Builder &require_url(bool is_required = true) {
        require_url_ = detail::flag(is_required);
        return *this;
    }

    /// Gets every event, in order, on a thread of tslock's. What it throws is dropped. The
    /// destructor of the client's last copy waits for it.
    Builder &on_event(std::function<void(const Event &)> callback) {
        on_event_ = std::move(callback);
        return *this;
    }

    /// Checks the settings and makes a client. It does no I/O.
    Client connect() const {
        auto state = std::make_shared<Client::State>();
        tslock_client_options options = TSLOCK_CLIENT_OPTIONS_INIT;
        options.env = detail::or_null(env_);
        options.holder = detail::or_null(holder_);
        options.timeout_ms = timeout_ms_;
        options.require_url = require_url_;
        if (on_event_) {
            state->on_event = std::make_shared<std::function<void(Event)>>(on_event_);
            options.on_event = deliver;
            options.user_data = &state->on_event;
        }
        detail::check(tslock_connect(detail::or_null(url_), &options, &state->raw));
        return Client(std::move(state));
    }

private:
    static void deliver(const tslock_event *event, void *user_data) noexcept {
        try {
            detail::call_back(
                user_data,
                Event{static_cast<EventKind>(event->kind), event->kind_name, event->name,
                      detail::unless_null(event->holder), detail::unless_null(event->error),
                      detail::unless_negative<std::chrono::milliseconds>(event->elapsed_ms),
                      detail::unless_null(event->reason)});
        } catch (const std::bad_alloc &) {
            // Losing an event is better than ending the process.
        }
    }

    std::optional<std::string> url_, env_, holder_;
    std::int64_t timeout_ms_ = 0;
    tslock_flag require_url_ = 0;
    std::function<void(const Event &)> on_event_;
};

inline Builder Client::builder() { return {}; }
inline Client Client::connect() { return builder().connect(); }
inline Client Client::connect(std::string_view url) { return builder().url(url).connect(); }

} // namespace tslock

#endif // TSLOCK_HPP
