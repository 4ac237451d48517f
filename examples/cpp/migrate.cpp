// Every replica runs this as it starts. They take turns, so no two migrate at once.
//
//     cmake -B build && cmake --build build
//     TSLOCK_URL=memcached://cache:11211 build/migrate

#include <chrono>
#include <iostream>

#include <tslock.hpp>

using namespace std::chrono_literals;

int main() try {
    const auto client = tslock::Client::connect();
    const auto lock = client.acquire("migrations", tslock::Options().lease(10s).wait(2min));

    for (const char *step : {"create tables", "add indexes"}) {
        if (!lock.is_held())
            break;
        std::cout << step << '\n';
    }
    return lock.unlock() ? 0 : 1;
} catch (const tslock::Error &error) {
    std::cerr << error.what() << '\n';
    return 1;
}
