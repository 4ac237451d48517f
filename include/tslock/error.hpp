// How a failure is thrown. Programs include <tslock.hpp>.
// SPDX-License-Identifier: Apache-2.0

#ifndef TSLOCK_ERROR_HPP
#define TSLOCK_ERROR_HPP

#include <cstdint>
#include <stdexcept>
#include <string>
#include <utility>

#include "../tslock.h"

namespace tslock {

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

} // namespace detail

} // namespace tslock

#endif // TSLOCK_ERROR_HPP
