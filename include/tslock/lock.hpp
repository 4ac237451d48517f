// A held lock. Programs include <tslock.hpp>.
// SPDX-License-Identifier: Apache-2.0

#ifndef TSLOCK_LOCK_HPP
#define TSLOCK_LOCK_HPP

#include <cstdint>
#include <forward_list>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "copy.hpp"
#include "options.hpp"

namespace tslock {

namespace detail {

class TaskCall;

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

    /// The task's due time, in its schedule's zone.
    std::optional<DueTime> due() const { return detail::unless_null(tslock_lock_due(raw())); }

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

    /// Whether exclusivity was ever in doubt, or Client::stop has reached the run. Once true it
    /// stays true, and a task that has read it as true has not done its occurrence.
    bool is_lost() const noexcept { return tslock_is_lost(raw()); }

    /// Calls `callback` on a thread of tslock's when is_lost turns true, or here and now if it
    /// already has. What it throws is dropped. What it refers to must last until the lock is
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
    friend class detail::TaskCall;

    struct State {
        tslock_lock *raw = nullptr;
        std::forward_list<detail::Callback<>> callbacks;
        ~State() { tslock_lock_free(raw); }
    };

    explicit Lock(std::shared_ptr<State> state) : state_(std::move(state)) {}
    tslock_lock *raw() const noexcept { return state_ ? state_->raw : nullptr; }

    std::shared_ptr<State> state_;
};

} // namespace tslock

#endif // TSLOCK_LOCK_HPP
