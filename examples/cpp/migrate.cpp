// Every replica runs this as it starts. One of them migrates, and if it fails or dies, another
// takes over. Each exits 0 only when the migration has succeeded somewhere.
//
//     cmake -B build && cmake --build build
//     TSLOCK_URL=postgres://app@db/shop build/migrate

#include <iostream>

#include <tslock.hpp>

int main() try {
    const auto client = tslock::Client::connect();
    const auto options = tslock::Options().once("v42");

    const auto outcome = client.run("migrations", options, [](const tslock::Lock &lock) {
        for (const char *step : {"create tables", "add indexes"}) {
            if (lock.is_lost())
                return 1;
            std::cout << step << '\n';
        }
        return 0;
    });
    return outcome.is_failure ? 1 : 0;
} catch (const tslock::Error &error) {
    std::cerr << error.what() << '\n';
    return 1;
}
