// The client. Programs include <tslock.hpp>.
// SPDX-License-Identifier: Apache-2.0

#ifndef TSLOCK_CLIENT_HPP
#define TSLOCK_CLIENT_HPP

#include <chrono>
#include <cstdint>
#include <forward_list>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "task.hpp"

namespace tslock {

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
        Outcome<int> outcome;
        execute(name, options, outcome, [&](Lock &lock) {
            return outcome.value.emplace(detail::status_of(std::forward<Task>(task), lock));
        });
        return outcome;
    }

    /// Calls run for what the job owes from the last `within`: its latest due time, or with `each`
    /// all of them, oldest first. It stops after the first outcome that is a failure; see
    /// tslock_catch_up.
    template <class Task>
    std::vector<Outcome<int>> catch_up(std::string_view name, const Options &options,
                                       Duration within, bool each, Task &&task) const {
        const std::string checked = detail::text("lock name", name);
        const tslock_options terms = options.raw();
        detail::TaskCall call([&](Lock &lock) { return detail::status_of(task, lock); });
        const tslock_result result =
            tslock_catch_up(raw(), checked.c_str(), &terms, detail::ms("within", within), each,
                            call.run, call.keep, &call);
        call.finish();
        if (result != TSLOCK_TASK_FAILED && result != TSLOCK_UNAVAILABLE)
            detail::check(result);
        return std::move(call.outcomes);
    }

    /// Who holds the lock, or nothing if it is free. Other libraries' locks show too.
    [[nodiscard]] std::optional<Status> status(std::string_view name) const {
        tslock_info *info = nullptr;
        detail::check(tslock_status(raw(), detail::text("lock name", name).c_str(), &info));
        return detail::unless_null(detail::own(info, tslock_info_free).get());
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

    /// Why the job did or didn't run. With `once`, it also tells what became of that key.
    [[nodiscard]] Description describe(std::string_view name,
                                       std::optional<std::string_view> once = {}) const {
        const std::string checked = detail::text("lock name", name),
                          key = detail::text("once", once.value_or(""));
        tslock_description *job = nullptr;
        detail::check(tslock_describe(raw(), checked.c_str(), once ? key.c_str() : nullptr, &job));
        return detail::copy(*detail::own(job, tslock_description_free));
    }

    /// Lets no run of the job start, on any replica, for `duration`, and tells when that ends.
    Time pause(std::string_view name, Duration duration = std::chrono::hours(24),
               std::string_view reason = {}) const {
        std::int64_t until = 0;
        detail::check(tslock_pause(raw(), detail::text("lock name", name).c_str(),
                                   detail::ms("duration", duration),
                                   detail::text("reason", reason).c_str(), &until));
        return detail::moment(until);
    }

    /// Ends the job's pause. True if it had one.
    bool resume(std::string_view name) const { return ask(tslock_resume, name); }

    /// Asks the job's current run to stop; see tslock_stop. True if there was a run to ask.
    bool stop(std::string_view name) const { return ask(tslock_stop, name); }

    /// Erases all of a retired job's records. True if there was anything to erase.
    bool forget(std::string_view name) const { return erase(name, nullptr); }

    /// Erases just the key `once`. An empty optional is refused.
    bool forget(std::string_view name, std::optional<std::string_view> once) const {
        if (!once)
            detail::refuse("once", "has no value; to erase the whole job, leave it out");
        return erase(name, detail::text("once", *once).c_str());
    }

    /// Deletes tslock's own expired rows and files, and tells how many.
    std::uint64_t prune() const {
        std::uint64_t deleted = 0;
        detail::check(tslock_prune(raw(), &deleted));
        return deleted;
    }

    /// For operators: frees the lock whoever holds it. True if it was held.
    bool force_unlock(std::string_view name) const { return ask(tslock_force_unlock, name); }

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

    bool ask(decltype(tslock_stop) *question, std::string_view name) const {
        bool answer = false;
        detail::check(question(raw(), detail::text("lock name", name).c_str(), &answer));
        return answer;
    }

    bool erase(std::string_view name, const char *once) const {
        bool existed = false;
        detail::check(
            tslock_forget(raw(), detail::text("lock name", name).c_str(), once, &existed));
        return existed;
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
                 std::function<int(Lock &)> task) const {
        const std::string checked = detail::text("lock name", name);
        const tslock_options terms = options.raw();
        detail::TaskCall call(std::move(task));
        const tslock_result result = tslock_run(raw(), checked.c_str(), &terms, call.run, &call);
        call.finish();

        outcome.executed = result == TSLOCK_LOST || result == TSLOCK_TASK_FAILED ||
                           detail::succeeded(result, TSLOCK_UNAVAILABLE);
        outcome.lock_lost = result != TSLOCK_OK && tslock_last_lock_lost();
        outcome.is_failure = tslock_is_failure(result);
        if (!outcome.executed) {
            outcome.holder = tslock_last_holder();
            outcome.reason = tslock_last_reason();
        }
    }

    std::shared_ptr<State> state_;
};

} // namespace tslock

#endif // TSLOCK_CLIENT_HPP
