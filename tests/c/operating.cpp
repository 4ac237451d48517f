// tslock.hpp's calls for operating a job, and what its outcomes say of a loss.

#include <tslock.hpp>

#include "check.hpp"

using tslock::Options;

CASE(a_wait_of_zero_is_not_the_default) {
    client_as("c").run("job", Options().once("v1"), [] {
        const auto second = client_as("d").run("job", Options().once("v2").wait(0s), [] {});
        CHECK(!second.executed && second.is_failure && second.reason == "held");
    });
}

CASE(only_a_task_that_was_told_of_its_loss_has_failed) {
    const Client client = client_as("c");
    const auto told = client.run("job", Options().once("v1"), [&](const Lock &lock) {
        client.force_unlock("job");
        THROWS(lock.extend(1h), Lost, "was lost");
    });
    CHECK(told.executed && told.lock_lost && told.is_failure && told.value == 0);

    const Options limited = Options().once("v1").lock_at_most_for(3s).attempt_delay(0s);
    const auto unaware = client.run("job", limited, [] { pause_ms(3100); });
    CHECK(unaware.executed && unaware.lock_lost && !unaware.is_failure);
    CHECK(client.describe("job", "v1").key_state == "succeeded");
}

CASE(catch_up_gives_each_outcome_and_stops_at_an_exception) {
    const Client client = client_as("c");
    CHECK(client.catch_up("job", {}, 5min, true, [] { abort(); }).empty());
    tslock::Time last;
    client.run("job", Options().schedule("* * * * * *"),
               [&](const Lock &lock) { last = lock.due()->at; });
    pause_ms(4100);

    std::vector<Lock> kept;
    const auto outcomes = client.catch_up("job", {}, 5min, true, [&](Lock &lock) {
        CHECK(lock.due()->at == (last += 1s));
        kept.push_back(std::move(lock));
        return kept.size() == 2 ? 7 : 0;
    });
    CHECK(outcomes.size() == 2 && !outcomes[0].is_failure && outcomes[0].value == 0);
    CHECK(outcomes[1].is_failure && outcomes[1].value == 7 && !kept[0].due() && !kept[1].due());
    THROWS(client.catch_up("job", {}, 5min, false, [] { tslock::parse_duration("soon"); }),
           InvalidInput, "soon");
    THROWS(client.catch_up("job", Options().once("v1"), 1h, false, [] {}), InvalidInput, "once");
}

CASE(a_job_is_described_paused_resumed_and_stopped) {
    std::vector<tslock::Event> events;
    {
        auto keep = [&](const tslock::Event &event) {
            if (event.result)
                events.push_back(event);
        };
        const Client client = Client::builder().holder("c").timeout(20s).on_event(keep).connect();
        client.run("job", Options().schedule("@yearly").timezone("Asia/Tokyo"), [] { return 1; });
        const tslock::Time until = client.pause("job", 1h, "disk full");
        const tslock::Description job = client.describe("job");
        CHECK(job.state == "paused" && job.timezone == "Asia/Tokyo" && job.next_due_at >= until);
        CHECK(job.pause->until == until && job.pause->reason == "disk full" && !job.key_state);
        CHECK(job.due.size() == 1 && job.due[0].state == "failed" && job.last_run->holder == "c");
        CHECK(client.check()[0].consecutive_failures == 1 && !client.check()[0].missed_total);
        CHECK(client.list()[0].recent == std::vector<std::string>{"failed"});
        CHECK(client.resume("job") && !client.resume("job") && !client.stop("job"));
    }
    CHECK(events.size() == 1 && events[0].result == "failed" && events[0].attempt == 1);

    const Client client = client_as("d");
    client.run("job", Options().due("2020-01-01").again(), [&](const Lock &lock) {
        CHECK(lock.due()->text == "2020-01-01T00:00:00+09:00" && lock.due()->date == "2020-01-01");
        CHECK(client.stop("job"));
    });
    CHECK(client.history("job").size() == 2);
}

CASE(a_key_that_is_missing_never_erases_the_whole_job) {
    const Client client = client_as("c");
    client.run("job", Options().once("v1"), [] { return 1; });
    THROWS(client.forget("job", std::nullopt), InvalidInput, "once has no value");
    CHECK(client.describe("job").unfinished_keys == std::vector<std::string>{"v1"});
}
