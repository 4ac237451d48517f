// A client's settings. Programs include <tslock.hpp>.
// SPDX-License-Identifier: Apache-2.0

#ifndef TSLOCK_BUILDER_HPP
#define TSLOCK_BUILDER_HPP

#include <cstdint>
#include <functional>
#include <memory>
#include <new>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "client.hpp"

namespace tslock {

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

    /// With false, a client with no URL locks in a local folder, and excludes no other machine.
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
            detail::call_back(user_data, detail::copy(*event));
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

#endif // TSLOCK_BUILDER_HPP
