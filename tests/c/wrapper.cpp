// tslock.hpp's locks, tasks and callbacks.

#include <atomic>
#include <limits>
#include <vector>

#include <tslock.hpp>

#include "check.hpp"

using namespace std::string_literals;
using tslock::Options;

static_assert(!std::is_copy_constructible_v<Lock> && std::is_nothrow_move_constructible_v<Lock>);

static void evict(const Lock &lock) {
    CHECK(client_as("operator").force_unlock("job"));
    THROWS(lock.extend(1h), Lost, "was lost");
}

CASE(a_lock_excludes_until_it_is_destroyed) {
    const Client client = client_as("c"), rival = client_as("d");
    {
        const std::optional<Lock> lock = client.try_lock("job", Options().lock_at_most_for(5min));
        CHECK(lock && lock->is_held() && !lock->is_lost() && lock->name() == "job");
        CHECK(!rival.try_lock("job"));
        const auto refusal = error_of([&] { return rival.acquire("job", Options().wait(20ms)); });
        CHECK(refusal.kind() == ErrorKind::Unavailable && refusal.holder() == "c");

        const auto status = rival.status("job").value();
        CHECK(status.name == "job" && status.holder == "c" && !status.expires_at);
        CHECK(std::chrono::abs(std::chrono::system_clock::now() - *status.acquired_at) < 1min);
    }
    CHECK(!rival.status("job") && !rival.force_unlock("job"));
}

CASE(a_lock_moves_and_outlives_its_client) {
    Lock first = client_as("c").acquire("job");
    Lock second = std::move(first);
    CHECK(!first.is_held() && first.name().empty() && second.is_held() && is_taken(b));
    THROWS(first.unlock(), InvalidInput, "lock is NULL");
    second = client_as("c").acquire("other");
    CHECK(!is_taken(b));
    CHECK(second.unlock() && second.unlock() && !second.is_held());
}

CASE(a_lost_lock_says_so_and_can_be_renewed) {
    std::atomic<int> calls = 0;
    Lock lock = client_as("c").acquire("job", Options().lock_at_most_for(1h));
    lock.on_lost([] { throw std::runtime_error("dropped"); });
    lock.on_lost([&] { calls++; });
    evict(lock);
    EVENTUALLY(calls == 1);
    lock.renew(1min);
    THROWS(lock.auto_renew(1min, 1h), InvalidInput, "interval");
    lock.auto_renew(10s, 1h);
    CHECK(lock.is_held() && lock.is_lost() && !lock.unlock());
}

CASE(a_task_gives_its_value_or_is_skipped) {
    const Client client = client_as("c");
    const Options hourly = Options().tick(1h).lease(1min).retry_interval(1s);
    auto ran = client.execute_with_lock(
        "job", hourly, [](const Lock &lock) { return std::make_unique<std::string>(lock.name()); });
    CHECK(ran.executed && **ran.value == "job" && !ran.holder && !ran.lock_lost);

    auto skipped = client_as("d").execute_with_lock("job", hourly, [] { return 1; });
    CHECK(!skipped.executed && !skipped.value && skipped.holder == "c");

    auto lost = client.execute_with_lock("job", {}, evict);
    CHECK(lost.executed && lost.lock_lost);

    CHECK(client.execute_with_lock("job", Options().lock_at_least_for(1h), [] {}).executed);
    CHECK(is_taken(b));
}

CASE(an_exception_in_a_task_releases_the_lock_and_reaches_the_caller) {
    struct Trouble {
        int number;
    };
    const Client client = client_as("c");
    int caught = 0;
    try {
        client.execute_with_lock(
            "job", {}, [&] { client.execute_with_lock("job", {}, [] { throw Trouble{7}; }); });
    } catch (const Trouble &trouble) {
        caught = trouble.number;
    }
    CHECK(caught == 7 && !is_taken(b));
}

CASE(a_lock_moved_out_of_its_task_ends_with_the_task) {
    auto outcome =
        client_as("c").execute_with_lock("job", {}, [](Lock &lock) { return std::move(lock); });
    CHECK(!outcome.value->is_held() && !is_taken(b));
}

CASE(events_arrive_though_the_callback_throws) {
    std::vector<tslock::Event> events;
    {
        auto builder = Client::builder().holder("c").env("staging").timeout(20s);
        builder.on_event([&](const tslock::Event &event) {
            events.push_back(event);
            throw 1;
        });
        const Client client = builder.connect();
        const Lock lock = client.acquire("job");
        CHECK(!is_taken(b));
    }
    CHECK(events.size() == 3 && !events[0].holder && !events[0].elapsed && !events[0].error);
    CHECK(events[1].kind == tslock::EventKind::Acquired && events[1].holder == "c");
    CHECK(events[2].kind_name == "released" && events[2].name == "job" && events[2].elapsed);
}

CASE(a_callback_may_destroy_its_owner) {
    std::atomic<int> done = 0;
    std::optional<Lock> lock = client_as("c").try_lock("job");
    std::optional<Client> client;
    std::atomic<bool> is_unused = false;
    // The strings are on the heap, so that valgrind sees a callback that is freed while it runs.
    client = Client::builder()
                 .on_event([&, text = std::string(100, 'x')](const tslock::Event &) {
                     EVENTUALLY(is_unused);
                     client.reset();
                     done += text.back() == 'x';
                 })
                 .connect();
    lock->on_lost([&, text = std::string(100, 'x')] {
        EVENTUALLY(is_unused);
        lock.reset();
        done += text.back() == 'x';
    });
    CHECK(!client->try_lock("job"));
    evict(*lock);
    is_unused = true;
    EVENTUALLY(done == 2);
}

CASE(bad_input_is_refused_and_never_taken_for_the_default) {
    const Client client = Client::connect("memory:");
    using Seconds = std::chrono::duration<double>;
    THROWS(Options().lock_at_most_for(0s), InvalidInput, "lock_at_most_for is 0");
    THROWS(Options().lease(Seconds(std::numeric_limits<double>::quiet_NaN())), InvalidInput,
           "lease is not a number");
    THROWS(Options().wait(std::chrono::hours::max()), InvalidInput, "365 days");
    THROWS(client.try_lock("job", Options().tick(-1ns)), InvalidInput, "tick is -1 ms");
    THROWS(client.try_lock("job\0b"s), InvalidInput, "NUL");
    THROWS(Client::connect(""), InvalidInput, "URL is empty");
    THROWS(tslock::parse_duration("1M"), InvalidInput, "minutes or months");
    THROWS(client.try_lock("job", Options().lock_at_most_for(1ns).lock_at_least_for(Seconds(1.5))),
           InvalidInput, "(1s 500ms) is longer than lock_at_most_for (1ms)");
    CHECK(tslock::parse_duration("1.5h") == 90min && tslock::version() == tslock_version());
}

CASE(a_failed_store_or_a_closed_client_throws_but_a_destructor_does_not) {
    const Client client = client_as("c");
    const Lock dropped = client.acquire("dropped"), lock = client.acquire("job");
    tell("kill");
    THROWS(lock.unlock(), Store, "memcached at");
    THROWS(client.try_lock("other"), Store, "memcached at");
    THROWS(client.execute_with_lock("other", {}, [] { abort(); }), Store, "memcached at");
    const Client closed = Client::connect();
    closed.close();
    THROWS(closed.try_lock("job"), Closed, "closed");
}
