/* Lock plus unlock from C, beside a bare socket and libmemcached doing add and delete.
 *
 *     c PORT      with a memcached on that loopback port
 */

#define _POSIX_C_SOURCE 200809L

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <time.h>

#include <libmemcached/memcached.h>
#include <tslock.h>

enum { ROUNDS = 15, TURNS = 150, HEADER = 24, ADD = 0x02, DELETE = 0x04, TTL = 62 };
static const double TURN_SECONDS = 0.002;

/* What tslock stores, so that every contender moves as many bytes. */
static const char KEY[] = "shedlock:default:bench";
static const char VALUE[] =
    "ADDED:2026-01-01T00:00:00.000Z@bench:00000000-0000-4000-8000-000000000000";

static tslock_client *client;
static memcached_st *peer;
static int bare;

static void require(bool is_so, const char *what) {
    if (!is_so) {
        fprintf(stderr, "%s failed. %s\n", what, tslock_last_error());
        exit(1);
    }
}

static void tslock_pair(void) {
    tslock_options options = TSLOCK_OPTIONS_INIT;
    options.lock_at_most_for_ms = 60000;
    tslock_lock *lock;
    require(tslock_try_lock(client, "bench", &options, &lock) == TSLOCK_OK, "lock");
    require(tslock_unlock(lock) == TSLOCK_OK, "unlock");
}

static void libmemcached_pair(void) {
    memcached_return_t added =
        memcached_add(peer, KEY, sizeof KEY - 1, VALUE, sizeof VALUE - 1, TTL, 0);
    require(added == MEMCACHED_SUCCESS, "memcached_add");
    memcached_return_t deleted = memcached_delete(peer, KEY, sizeof KEY - 1, 0);
    require(deleted == MEMCACHED_SUCCESS, "memcached_delete");
}

/* One request in memcached's binary protocol, and its reply. */
static void exchange(unsigned char opcode) {
    const size_t key = sizeof KEY - 1;
    const size_t extras = opcode == ADD ? 8 : 0, value = opcode == ADD ? sizeof VALUE - 1 : 0;
    const size_t body = extras + key + value;
    unsigned char packet[256] = {0x80, opcode, 0, key, extras, [11] = body, [HEADER + 7] = TTL};
    memcpy(packet + HEADER + extras, KEY, key);
    memcpy(packet + HEADER + extras + key, VALUE, value);
    require(send(bare, packet, HEADER + body, 0) == (ssize_t)(HEADER + body), "send");
    require(recv(bare, packet, sizeof packet, 0) == HEADER && !packet[6] && !packet[7], "recv");
}

static void bare_pair(void) {
    exchange(ADD);
    exchange(DELETE);
}

static void connect_all(uint16_t port) {
    char url[40];
    snprintf(url, sizeof url, "memcached://127.0.0.1:%d", port);
    tslock_client_options options = TSLOCK_CLIENT_OPTIONS_INIT;
    options.holder = "bench";
    require(tslock_connect(url, &options, &client) == TSLOCK_OK, "tslock_connect");

    peer = memcached_create(NULL);
    memcached_behavior_set(peer, MEMCACHED_BEHAVIOR_TCP_NODELAY, 1);
    require(memcached_server_add(peer, "127.0.0.1", port) == MEMCACHED_SUCCESS, "libmemcached");

    const struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    bare = socket(AF_INET, SOCK_STREAM, 0);
    setsockopt(bare, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    require(connect(bare, (const struct sockaddr *)&address, sizeof address) == 0, "connect");
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

struct contender {
    const char *name;
    void (*pair)(void);
    double pairs[ROUNDS], seconds[ROUNDS];
};

static void take_turn(struct contender *contender, int round) {
    const double started = now();
    do {
        contender->pair();
        contender->pairs[round]++;
    } while (now() < started + TURN_SECONDS);
    contender->seconds[round] += now() - started;
}

static void print_rates(const char *key, const struct contender *contender) {
    printf(", \"%s\": [", key);
    for (int round = 0; round < ROUNDS; round++)
        printf("%s%.0f", round ? ", " : "", contender->pairs[round] / contender->seconds[round]);
    printf("]");
}

int main(int argc, char **argv) {
    require(argc == 2, "reading the port");
    connect_all(atoi(argv[1]));
    struct contender all[] = {{.name = "tslock", .pair = tslock_pair},
                              {.name = "a bare socket", .pair = bare_pair},
                              {.name = "libmemcached", .pair = libmemcached_pair}};
    const int count = sizeof all / sizeof *all;
    for (int i = 0; i < count; i++)
        all[i].pair();

    /* Turns are short, so that a change in the machine's load falls on every contender. */
    for (int round = 0; round < ROUNDS; round++)
        for (int turn = 0; turn < TURNS * count; turn++)
            take_turn(&all[turn % count], round);

    for (int i = 1; i < count; i++) {
        printf("{\"case\": \"C, memcached\", \"beside\": \"%s\"", all[i].name);
        print_rates("ours", &all[0]);
        print_rates("theirs", &all[i]);
        puts("}");
    }
    return 0;
}
