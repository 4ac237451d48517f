// Lets C call a C++ task. Programs include <tslock.hpp>.
// SPDX-License-Identifier: Apache-2.0

#ifndef TSLOCK_TASK_HPP
#define TSLOCK_TASK_HPP

#include <climits>
#include <exception>
#include <functional>
#include <memory>
#include <type_traits>
#include <utility>
#include <vector>

#include "lock.hpp"

namespace tslock {

namespace detail {

template <class Task> auto call_task(Task &&task, [[maybe_unused]] Lock &lock) {
    if constexpr (std::is_invocable_v<Task, Lock &>)
        return std::invoke(std::forward<Task>(task), lock);
    else
        return std::invoke(std::forward<Task>(task));
}

/// Calls a task that returns nothing or an int, and gives 0 if it succeeded.
template <class Task> int status_of(Task &&task, Lock &lock) {
    using Value = decltype(call_task(std::forward<Task>(task), lock));
    static_assert(std::is_void_v<Value> || std::is_same_v<Value, int>,
                  "the task must return nothing, or an int that is 0 for success");
    if constexpr (std::is_void_v<Value>) {
        call_task(std::forward<Task>(task), lock);
        return 0;
    } else {
        return call_task(std::forward<Task>(task), lock);
    }
}

/// The user data of one C call that runs a task, once or several times.
class TaskCall {
public:
    explicit TaskCall(std::function<int(Lock &)> task) : task_(std::move(task)) {}
    TaskCall(const TaskCall &) = delete;
    TaskCall &operator=(const TaskCall &) = delete;

    /// A tslock_task.
    static int run(tslock_lock *borrowed, void *user_data) noexcept {
        TaskCall &self = *static_cast<TaskCall *>(user_data);
        try {
            self.lent_ = std::make_shared<Lock::State>();
            self.lent_->raw = borrowed;
            Lock lock(self.lent_);
            return self.task_(lock);
        } catch (...) {
            self.thrown_ = std::current_exception();
            return INT_MIN;
        }
    }

    /// A tslock_outcome_callback.
    static void keep(const tslock_outcome *outcome, void *user_data) noexcept {
        TaskCall &self = *static_cast<TaskCall *>(user_data);
        self.take_back();
        try {
            self.outcomes.push_back(copy(*outcome));
        } catch (...) {
            self.thrown_ = std::current_exception();
        }
    }

    /// For when the C call has returned. Throws what the task threw.
    void finish() {
        take_back();
        if (thrown_)
            std::rethrow_exception(thrown_);
    }

    std::vector<Outcome<int>> outcomes;

private:
    // The task may have moved its Lock somewhere that lives on.
    void take_back() noexcept {
        if (lent_)
            lent_->raw = nullptr;
    }

    std::function<int(Lock &)> task_;
    // Kept here, since lost callbacks may run for a moment after the task has returned.
    std::shared_ptr<Lock::State> lent_;
    std::exception_ptr thrown_;
};

} // namespace detail

} // namespace tslock

#endif // TSLOCK_TASK_HPP
