/* A host that knows nothing of tslock but loads a plugin that uses it. */

#include <assert.h>
#include <dlfcn.h>
#include <stdbool.h>
#include <unistd.h>

int main(int argc, char **argv) {
    assert(argc == 2);
    void *(*lock_for_good)(void);
    bool (*give_back)(void *);

    void *plugin = dlopen(argv[1], RTLD_NOW);
    assert(plugin);
    *(void **)&lock_for_good = dlsym(plugin, "lock_for_good");
    void *lock = lock_for_good();
    assert(lock);
    assert(dlclose(plugin) == 0);

    sleep(2);
    plugin = dlopen(argv[1], RTLD_NOW);
    assert(plugin);
    *(void **)&give_back = dlsym(plugin, "give_back");
    assert(give_back(lock));
    return dlclose(plugin);
}
