// What the C++ test programs share.

#ifndef CHECK_HPP
#define CHECK_HPP

#include <tslock.hpp>

#include "check.h"

using namespace std::chrono_literals;
using tslock::Client;
using tslock::ErrorKind;
using tslock::Lock;

static Client client_as(const char *holder) {
    return Client::builder().holder(holder).timeout(20s).connect();
}

template <class Call> static tslock::Error error_of(Call call) {
    try {
        static_cast<void>(call());
    } catch (const tslock::Error &error) {
        return error;
    }
    CHECK(!"it throws");
}

#define THROWS(call, expected, words)                                                              \
    do {                                                                                           \
        const auto error = error_of([&] { return call; });                                         \
        CHECK(error.kind() == ErrorKind::expected && strstr(error.what(), words));                 \
    } while (0)

#endif
