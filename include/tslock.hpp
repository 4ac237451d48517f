// tslock for C++17: RAII, std::chrono, lambdas and exceptions, over tslock.h.
// SPDX-License-Identifier: Apache-2.0
//
// Threads may share any object here through its const members.

#ifndef TSLOCK_HPP
#define TSLOCK_HPP

#include <string_view>

#include "tslock/builder.hpp"
#include "tslock/client.hpp"
#include "tslock/error.hpp"
#include "tslock/lock.hpp"
#include "tslock/options.hpp"
#include "tslock/records.hpp"

namespace tslock {

/// The library's version, such as "0.1.0".
inline std::string_view version() noexcept { return tslock_version(); }

} // namespace tslock

#endif // TSLOCK_HPP
