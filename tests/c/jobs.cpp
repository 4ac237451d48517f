// tslock.hpp's jobs, views and other kinds of lock.

#include <tslock.hpp>

#include "check.hpp"

using tslock::Options;

CASE(run_fails_by_a_status_or_an_exception_until_it_succeeds) {
    const Client client = client_as("c");
    std::optional<Options> original = Options().once(std::string(30, 'v')).attempts(3);
    const Options options = *original;
    original.reset();

    const auto failed = client.run("job", options, [] { return 4; });
    CHECK(failed.executed && failed.is_failure && failed.value == 4 && !failed.reason);
    THROWS(client.run("job", options, [] { tslock::parse_duration("soon"); }), InvalidInput,
           "soon");
    const auto done = client.run("job", options, [](const Lock &lock) {
        CHECK(lock.occurrence() == std::string(30, 'v') && lock.attempt() == 3u && !lock.fence());
    });
    CHECK(done.executed && !done.is_failure && !done.lock_lost && done.value == 0);
    const auto skipped = client.run("job", options, [] { abort(); });
    CHECK(!skipped.executed && !skipped.is_failure && skipped.reason == "done" && !skipped.value);

    const auto runs = client.history("job");
    CHECK(runs.size() == 3 && runs[0].result == "succeeded" && runs[0].attempt == 3);
    CHECK(runs[0].holder == "c" && runs[0].finished_at >= runs[2].started_at && !runs[0].detail);
    CHECK(runs[1].detail == "exception" && runs[2].detail == "returned 4");
    CHECK(client.run("job", Options(options).again(), [] {}).executed);

    CHECK(!client.forget("job", "other") && client.forget("job") && client.history("job").empty());
}

CASE(execute_with_lock_records_an_exception_as_a_failure_and_refuses_what_is_for_run) {
    const Client client = client_as("c");
    const Options yearly = Options().schedule("@yearly").timezone("UTC");
    THROWS(client.execute_with_lock("job", yearly, [] { tslock::parse_duration(""); }),
           InvalidInput, "");
    const auto skipped = client.execute_with_lock("job", yearly, [] { abort(); });
    CHECK(!skipped.executed && skipped.reason == "exhausted" && skipped.is_failure);

    THROWS(client.execute_with_lock("job", Options().once("v1"), [] { abort(); }), InvalidInput,
           "use run");
    THROWS(client.execute_with_lock("job", Options(yearly).attempts(2), [] { abort(); }),
           InvalidInput, "use run");
    THROWS(Options().attempts(0), InvalidInput, "attempts is 0");
    THROWS(Options().once(std::string("v1\0b", 4)), InvalidInput, "NUL");
}

CASE(list_and_check_tell_jobs_apart) {
    const Client client = client_as("c");
    client.run("bad", Options().keep_for(1h), [] { return 1; });
    client.run("good", Options().schedule("@yearly"), [] {});

    const auto listed = client.list("go");
    CHECK(client.list().size() == 2 && listed.size() == 1 && listed[0].name == "good");
    CHECK(!listed[0].held && !listed[0].holder && listed[0].last_run->result == "succeeded");

    const auto all = client.check(),
               some = client.check({"good", "never"},
                                   tslock::CheckOptions().late_after(0s).max_age(1h));
    CHECK(all.size() == 2 && all[0].state == "failed" && !all[0].is_healthy);
    CHECK(some[0].is_healthy && some[0].next_due_at > some[0].last_success_at);
    CHECK(some[1].state == "unknown" && !some[1].last_run && client.prune() == 0);
}

CASE(a_lock_has_a_fence_or_a_slot) {
    const Client client = client_as("c");
    const Options standby = Options().fence().fair().wait_forever().grace(1s).retry_errors(false);
    const auto earlier = client.acquire("job", standby).fence();
    CHECK(earlier && client.acquire("job", standby).fence() > earlier);

    const Options pair = Options().slots(2);
    const Lock first = client.acquire("job", pair), second = client.acquire("job", pair);
    CHECK(first.slot() + second.slot() == 1 && client.status("job")->slots_held == 2);
    CHECK(error_of([&] { return client.acquire("job", pair); }).reason() == "held");
    client.close(10ms);
    CHECK(first.is_lost() && !is_taken(b));

    const std::string url = getenv("TSLOCK_URL");
    unsetenv("TSLOCK_URL");
    THROWS(Client::connect(), InvalidInput, "TSLOCK_URL");
    setenv("TSLOCK_URL", url.c_str(), 1);
}
