// tslock for C++17: RAII, std::chrono, lambdas and exceptions, over tslock.h.
// SPDX-License-Identifier: Apache-2.0
//
// Threads may share any object here through its const members.

#ifndef TSLOCK_HPP
#define TSLOCK_HPP

#include <chrono>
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

#include "tslock.h"

namespace tslock {

/// Any std::chrono::duration converts to this. It is rounded up to a millisecond.
using Duration = std::chrono::duration<double, std::milli>;

/// What went wrong. More kinds may come.
enum class ErrorKind : std::int32_t {
    /// Another holder has the lock; Error::holder names it.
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
    Error(ErrorKind kind, const std::string &message, std::string holder = {})
        : std::runtime_error(message), kind_(kind), holder_(std::move(holder)) {}

    ErrorKind kind() const noexcept { return kind_; }

    /// Who has the lock, for ErrorKind::Unavailable, or else empty.
    const std::string &holder() const noexcept { return holder_; }

private:
    ErrorKind kind_;
    std::string holder_;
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
};

/// A held lock, as the store shows it. A time is empty if the store doesn't tell it.
struct Status {
    using Time = std::chrono::time_point<std::chrono::system_clock, std::chrono::milliseconds>;

    std::string name;
    std::string holder;
    std::optional<Time> acquired_at;
    std::optional<Time> expires_at;
};

template <class T> struct Outcome;

/// How execute_with_lock went.
template <> struct Outcome<void> {
    /// Whether the task ran.
    bool executed = false;
    /// Who had the lock or the tick, if the task was skipped.
    std::optional<std::string> holder;
    /// Whether the lock was lost before the task ended, so that another run may have overlapped.
    bool lock_lost = false;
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
        throw Error(static_cast<ErrorKind>(result), tslock_last_error(), tslock_last_holder());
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

inline std::int64_t nonzero_ms(const char *what, Duration duration) {
    const std::int64_t count = ms(what, duration);
    if (count == 0)
        refuse(what, "is 0, but must be more than zero");
    return count;
}

inline std::optional<std::string> unless_null(const char *string) {
    return string ? std::optional<std::string>(string) : std::nullopt;
}

template <class T> std::optional<T> unless_negative(std::int64_t count) {
    return count < 0 ? std::nullopt : std::optional<T>(std::chrono::milliseconds(count));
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
    Options &retry_interval(Duration ceiling) {
        raw_.retry_interval_ms = detail::nonzero_ms("retry_interval", ceiling);
        return *this;
    }
    Options &tick(Duration period) {
        raw_.tick_ms = detail::nonzero_ms("tick", period);
        return *this;
    }

private:
    friend class Client;
    tslock_options raw_ = TSLOCK_OPTIONS_INIT;
};

/// A held lock. Its destructor unlocks, and logs a failure. It may outlive its client.
class [[nodiscard]] Lock {
public:
    Lock(Lock &&) noexcept = default;
    Lock &operator=(Lock &&) noexcept = default;

    std::string_view name() const noexcept { return raw() ? tslock_lock_name(raw()) : ""; }

    /// Whether the lock is ours right now, from local knowledge and with no I/O.
    bool is_held() const noexcept { return tslock_is_held(raw()); }

    /// Whether exclusivity was ever in doubt. Once true it stays true.
    bool is_lost() const noexcept { return tslock_is_lost(raw()); }

    /// Calls `callback` on a thread of tslock's when the lock is first lost, or here and now if it
    /// already is. What it throws is dropped. What it refers to must last until the lock is
    /// destroyed, which waits for it; for a task's lock, until execute_with_lock returns.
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
    /// from here. Inside a task for the same name and client, this just runs `task`.
    template <class Task>
    auto execute_with_lock(std::string_view name, const Options &options, Task &&task) const {
        auto run = [&](Lock &lock) {
            if constexpr (std::is_invocable_v<Task, Lock &>)
                return std::invoke(std::forward<Task>(task), lock);
            else
                return std::invoke(std::forward<Task>(task));
        };
        using Value = std::invoke_result_t<decltype(run), Lock &>;
        Outcome<Value> outcome;
        execute(name, options, outcome, [&](Lock &lock) {
            if constexpr (std::is_void_v<Value>)
                run(lock);
            else
                outcome.value.emplace(run(lock));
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
                      detail::unless_negative<Status::Time>(info->expires_at_ms)};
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
        return tslock_try_lock(raw(), checked.c_str(), &options.raw_, &into.raw);
    }

    void execute(std::string_view name, const Options &options, Outcome<void> &outcome,
                 const std::function<void(Lock &)> &task) const {
        struct Run {
            const std::function<void(Lock &)> &task;
            // Kept here, since lost callbacks may run until the C call returns.
            std::shared_ptr<Lock::State> state;
            std::exception_ptr thrown;
        } run{task, std::make_shared<Lock::State>(), nullptr};

        auto call = [](tslock_lock *borrowed, void *user_data) noexcept {
            Run &self = *static_cast<Run *>(user_data);
            self.state->raw = borrowed;
            try {
                Lock lock(self.state);
                self.task(lock);
            } catch (...) {
                self.thrown = std::current_exception();
            }
        };
        const std::string checked = detail::text("lock name", name);
        const tslock_result result =
            tslock_execute_with_lock(raw(), checked.c_str(), &options.raw_, call, &run);
        // The task may have moved its Lock somewhere that lives on.
        run.state->raw = nullptr;
        if (run.thrown)
            std::rethrow_exception(run.thrown);

        outcome.lock_lost = result == TSLOCK_LOST;
        outcome.executed = outcome.lock_lost || detail::succeeded(result, TSLOCK_UNAVAILABLE);
        if (!outcome.executed)
            outcome.holder = tslock_last_holder();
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
        options.env = env_ ? env_->c_str() : nullptr;
        options.holder = holder_ ? holder_->c_str() : nullptr;
        options.timeout_ms = timeout_ms_;
        if (on_event_) {
            state->on_event = std::make_shared<std::function<void(Event)>>(on_event_);
            options.on_event = deliver;
            options.user_data = &state->on_event;
        }
        detail::check(tslock_connect(url_ ? url_->c_str() : nullptr, &options, &state->raw));
        return Client(std::move(state));
    }

private:
    static void deliver(const tslock_event *event, void *user_data) noexcept {
        try {
            detail::call_back(
                user_data,
                Event{static_cast<EventKind>(event->kind), event->kind_name, event->name,
                      detail::unless_null(event->holder), detail::unless_null(event->error),
                      detail::unless_negative<std::chrono::milliseconds>(event->elapsed_ms)});
        } catch (const std::bad_alloc &) {
            // Losing an event is better than ending the process.
        }
    }

    std::optional<std::string> url_, env_, holder_;
    std::int64_t timeout_ms_ = 0;
    std::function<void(const Event &)> on_event_;
};

inline Builder Client::builder() { return {}; }
inline Client Client::connect() { return builder().connect(); }
inline Client Client::connect(std::string_view url) { return builder().url(url).connect(); }

} // namespace tslock

#endif // TSLOCK_HPP
