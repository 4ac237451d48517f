// The terms of a call, and how they reach C. Programs include <tslock.hpp>.
// SPDX-License-Identifier: Apache-2.0

#ifndef TSLOCK_OPTIONS_HPP
#define TSLOCK_OPTIONS_HPP

#include <chrono>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "error.hpp"

namespace tslock {

/// Any std::chrono::duration converts to this. It is rounded up to a millisecond.
using Duration = std::chrono::duration<double, std::milli>;

namespace detail {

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

inline std::int64_t ms_or_zero(const char *what, Duration duration) {
    const std::int64_t count = ms(what, duration);
    return count == 0 ? TSLOCK_ZERO : count;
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

} // namespace detail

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
        raw_.wait_ms = detail::ms_or_zero("wait", longest);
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
        raw_.grace_ms = detail::ms_or_zero("grace", length);
        return *this;
    }
    Options &due(std::string_view time) {
        due_ = detail::text("due", time);
        return *this;
    }
    Options &next_due(std::string_view time) {
        next_due_ = detail::text("next_due", time);
        return *this;
    }
    Options &attempt_delay(Duration delay) {
        raw_.attempt_delay_ms = detail::ms_or_zero("attempt_delay", delay);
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
        whole.due = detail::or_null(due_);
        whole.next_due = detail::or_null(next_due_);
        return whole;
    }

    tslock_options raw_ = TSLOCK_OPTIONS_INIT;
    std::optional<std::string> schedule_, timezone_, once_, due_, next_due_;
};

/// When Client::check calls a job overdue; see tslock_check_options. The setters chain.
class CheckOptions {
public:
    CheckOptions &late_after(Duration delay) {
        raw_.late_after_ms = detail::ms_or_zero("late_after", delay);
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

} // namespace tslock

#endif // TSLOCK_OPTIONS_HPP
