/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

/* The promises of torus_nic.h, one trial each. */

#include "tester.h"

#include <nic/adapter.h>

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <string.h>
#include <sys/param.h>
#include <sys/wait.h>
#include <unistd.h>

#define TORUSCTL_TRIAL_SLOTS 8

/* Far more than any queue on the way should hold. */
#define TORUSCTL_FLOOD_BYTES (32 << 20)

/* Half of the packets come before "arm". One of them may come just as a sleep
 * times out, and so a single miss proves nothing. */
#define TORUSCTL_WAKE_ROUNDS 8
#define TORUSCTL_WAKE_MISSES 2

#define torusctl_trial_pass(_tester, ...) \
    (torusctl_finding(&(_tester)->findings, TORUSCTL_LEVEL_OK, __VA_ARGS__), \
     true)


/* Returns NULL, or what is wrong with the paths to a node. */
static const char *torusctl_paths_fault(const torus_nic_path_t *paths,
                                        unsigned count, bool is_here)
{
    unsigned i, planes = 0;

    if ((count == 0) || (count > (is_here ? 1 : TORUS_NIC_MAX_PATHS))) {
        return is_here ? "there must be one" : "there must be one to six";
    }

    for (i = 0; i < count; ++i) {
        if (MAX(paths[i].plane, paths[i].port) >= TORUS_NIC_MAX_PATHS) {
            return "a plane or a port is out of range";
        } else if (planes & (1 << paths[i].plane)) {
            return "a plane is listed twice";
        } else if ((paths[i].hops == 0) != is_here) {
            return "only the path to this node has no hops";
        } else if ((i > 0) && (paths[i].hops < paths[i - 1].hops)) {
            return "the shortest must come first";
        }

        planes |= 1 << paths[i].plane;
    }

    return NULL;
}

static bool torusctl_trial_paths(torusctl_tester_t *tester)
{
    unsigned node, count, nodes = torus_shape_nodes(&tester->driver.shape);
    torus_nic_path_t paths[TORUS_NIC_MAX_PATHS];
    torus_nic_t *nic = tester->nic;
    const char *fault;

    for (node = 0; node < nodes; ++node) {
        torusctl_tester_calling(tester, "paths");
        count = nic->ops->paths(nic, node, paths);
        fault = torusctl_paths_fault(paths, count, node == nic->attr.addr.node);
        if (fault != NULL) {
            return torusctl_tester_fail(tester, "'paths' to node %u: %s", node,
                                        fault);
        }
    }

    if (nic->ops->paths(nic, nodes, paths) != 0) {
        return torusctl_tester_fail(
                tester, "'paths' lists some to node %u, which does not exist",
                nodes);
    }

    tester->path_count = nic->ops->paths(nic, tester->mirror.addr.node, paths);
    return torusctl_trial_pass(tester,
                               "paths: to all %u nodes, and %u to the peer",
                               nodes, tester->path_count);
}

unsigned torusctl_count_descriptors(void)
{
    DIR *folder    = opendir("/proc/self/fd");
    unsigned count = 0;

    if (folder != NULL) {
        while (readdir(folder) != NULL) {
            ++count;
        }

        closedir(folder);
    }

    return count;
}

static bool torusctl_trial_slots(torusctl_tester_t *tester)
{
    torus_nic_t *nics[TORUSCTL_TRIAL_SLOTS] = {tester->nic};
    unsigned descriptors                    = torusctl_count_descriptors();
    char error[TORUS_DRIVER_ERROR_MAX];
    unsigned i, count;

    torusctl_tester_calling(tester, "open");
    for (count = 1; (count < TORUSCTL_TRIAL_SLOTS) &&
                    !torus_driver_open(&tester->driver, nics[0]->attr.addr.node,
                                       0, &nics[count], error);
         ++count) {
        for (i = 0; i < count; ++i) {
            if (nics[i]->attr.addr.slot == nics[count]->attr.addr.slot) {
                torusctl_tester_fail(tester, "'open' gave out slot %u twice",
                                     nics[i]->attr.addr.slot);
            }
        }
    }

    torusctl_tester_calling(tester, "close");
    for (i = 1; i < count; ++i) {
        nics[i]->ops->close(nics[i]);
    }

    if (torusctl_count_descriptors() > descriptors) {
        torusctl_tester_fail(tester, "'close' leaves descriptors open");
    }

    return torusctl_tester_is_well(tester) &&
           torusctl_trial_pass(tester, "slots: %u NICs at once on a node%s%s",
                               count,
                               (count < TORUSCTL_TRIAL_SLOTS) ? ", then " : "",
                               (count < TORUSCTL_TRIAL_SLOTS) ? error : "");
}

/* Every size up to a few words, for alignment, and then ever fewer. */
static bool torusctl_trial_packets(torusctl_tester_t *tester)
{
    size_t size, safe = tester->nic->attr.safe_packet;
    torusctl_volley_t volley;

    for (size = sizeof(torusctl_packet_t); size < safe;
         size += 1 + (size / 40)) {
        volley       = torusctl_tester_volley(tester, size, 1);
        volley.flags = TORUSCTL_PACKET_LEADS;
        if (!torusctl_tester_trip(tester, &volley)) {
            return false;
        }
    }

    volley = torusctl_tester_volley(tester, safe, 1);
    for (; volley.path < tester->path_count; ++volley.path) {
        if (!torusctl_tester_trip(tester, &volley)) {
            return false;
        }
    }

    volley.path = 0;
    volley.dest = tester->nic->attr.addr;
    return torusctl_tester_trip(tester, &volley) &&
           torusctl_trial_pass(tester,
                               "packets: up to %zu bytes, on every path and to "
                               "the NIC itself",
                               safe);
}

static bool torusctl_trial_long_packets(torusctl_tester_t *tester)
{
    size_t longest           = MIN(tester->nic->attr.max_packet, UINT16_MAX);
    torusctl_volley_t volley = torusctl_tester_volley(tester, longest, 1);

    tester->best_packet = tester->nic->attr.safe_packet;
    if (longest == tester->best_packet) {
        return true;
    }

    if (torusctl_tester_try_trip(tester, &volley, tester->timeout / 5) == 0) {
        tester->best_packet = longest;
        return torusctl_trial_pass(tester, "long packets: %zu bytes", longest);
    }

    torusctl_finding(&tester->findings, TORUSCTL_LEVEL_NOTE,
                     "long packets: %zu bytes do not pass on the shortest path",
                     longest);
    return torusctl_tester_is_well(tester);
}

/* The last packet is whole, and then as short as can be. */
static bool torusctl_trial_burst(torusctl_tester_t *tester, size_t packet_size,
                                 unsigned pieces)
{
    torusctl_volley_t volley = torusctl_tester_volley(tester, packet_size,
                                                      UINT_MAX);

    volley.pieces = pieces;
    if (!torusctl_tester_trip(tester, &volley)) {
        return false;
    }

    volley.length -= packet_size - sizeof(torusctl_packet_t);
    return torusctl_tester_trip(tester, &volley);
}

static bool torusctl_trial_bursts(torusctl_tester_t *tester)
{
    static const unsigned pieces[] = {1, 2, 7, TORUS_NIC_MAX_IOV};
    size_t i;

    for (i = 0; i < TORUSCTL_ARRAY_SIZE(pieces); ++i) {
        if (!torusctl_trial_burst(tester, TORUS_NIC_MIN_PACKET - 1,
                                  pieces[i]) ||
            !torusctl_trial_burst(tester, tester->nic->attr.safe_packet,
                                  pieces[i])) {
            return false;
        }
    }

    return torusctl_trial_pass(tester,
                               "bursts: the longest, from 1 to %d pieces%s",
                               TORUS_NIC_MAX_IOV,
                               torusctl_tester_has(tester, TORUS_NIC_GATHER)
                                       ? ""
                                       : ", copied");
}

/* Sends without polling until the NIC stays full, or far too much is sent. */
static bool torusctl_flood_fill(torusctl_tester_t *tester, bool *full_p)
{
    torusctl_volley_t volley = torusctl_tester_volley(
            tester, tester->nic->attr.safe_packet, UINT_MAX);
    uint64_t taken = torus_clock_now(), enough = taken + tester->timeout;
    size_t bytes = 0;
    int error;

    *full_p = false;
    while (!*full_p && (bytes < TORUSCTL_FLOOD_BYTES) && (taken < enough)) {
        error = torusctl_tester_send(tester, &volley);
        if (error == 0) {
            bytes += volley.length;
            taken = torus_clock_now();
        } else if (error == -EAGAIN) {
            *full_p = torus_clock_now() > (taken + TORUSCTL_TESTER_RETRY);
            usleep(100);
        } else {
            return torusctl_tester_fail(
                    tester, "a full NIC must say -EAGAIN, and 'send' fails: %s",
                    strerror(-error));
        }
    }

    return true;
}

/* Reads it back so many events at a time. */
static bool torusctl_flood(torusctl_tester_t *tester, unsigned max_events)
{
    bool reliable     = torusctl_tester_has(tester, TORUS_NIC_RELIABLE), full;
    uint64_t patience = reliable ? tester->timeout : TORUSCTL_TESTER_RETRY;
    torusctl_volley_t after = torusctl_tester_volley(tester,
                                                     TORUS_NIC_MIN_PACKET, 1);
    uint32_t sent = tester->sent, returned = tester->returned;

    if (!torusctl_flood_fill(tester, &full)) {
        return false;
    }

    sent               = tester->sent - sent;
    tester->max_events = max_events;
    while (((tester->returned - returned) < sent) &&
           torusctl_tester_await(tester) &&
           (torus_clock_now() < (tester->last_traffic + patience))) {
    }

    returned           = tester->returned - returned;
    tester->max_events = TORUSCTL_TESTER_MAX_EVENTS;
    if (reliable && (returned < sent)) {
        return torusctl_tester_fail(tester,
                                    "%u of %u packets were lost in a flood, "
                                    "despite TORUS_NIC_RELIABLE",
                                    sent - returned, sent);
    }

    return torusctl_tester_trip(tester, &after) &&
           torusctl_trial_pass(tester,
                               "flood, polled by %u: %u packets taken%s, %u "
                               "back%s",
                               max_events, sent, full ? " until -EAGAIN" : "",
                               returned,
                               torusctl_tester_has(tester, TORUS_NIC_ORDERED)
                                       ? " in order"
                                       : "");
}

static bool torusctl_trial_floods(torusctl_tester_t *tester)
{
    return torusctl_flood(tester, 1) &&
           torusctl_flood(tester, TORUSCTL_TESTER_MAX_EVENTS);
}

static void *torusctl_trial_thread(void *tester)
{
    torusctl_trial_burst(tester, TORUS_NIC_MIN_PACKET, 1);
    return NULL;
}

static bool torusctl_trial_threads(torusctl_tester_t *tester)
{
    pthread_t thread;

    if (pthread_create(&thread, NULL, torusctl_trial_thread, tester) != 0) {
        return torusctl_tester_fail(tester, "cannot start a thread");
    }

    pthread_join(thread, NULL);
    return torusctl_tester_is_well(tester) &&
           torusctl_trial_pass(tester, "threads: another one can take over");
}

/* A child that kept a descriptor would make a dead parent seem alive. */
static bool torusctl_trial_fork(torusctl_tester_t *tester)
{
    int status = 0;
    pid_t child;

    torusctl_tester_calling(tester, "disown");
    child = fork();
    if (child == 0) {
        torus_adapter_disown(tester->nic);
        _exit(torusctl_count_descriptors() > tester->other_descriptors);
    }

    if ((child < 0) || (waitpid(child, &status, 0) < 0)) {
        return torusctl_tester_fail(tester, "cannot fork: %m");
    } else if (status != 0) {
        return torusctl_tester_fail(
                tester,
                "the child of a fork keeps descriptors, which 'disown' must close");
    }

    return torusctl_trial_burst(tester, TORUS_NIC_MIN_PACKET, 1) &&
           torusctl_trial_pass(
                   tester, "fork: the child lets go, and the parent goes on");
}

/* Sleeps as the transport does, and returns whether that lasted all the time.
 */
static bool torusctl_wake_sleep(torusctl_tester_t *tester, uint64_t time)
{
    struct pollfd news = {.fd = tester->nic->attr.fd, .events = POLLIN};
    uint64_t now       = torus_clock_now(), due;
    struct timespec span;

    torusctl_tester_calling(tester, "arm");
    due  = tester->nic->ops->arm(tester->nic, now);
    span = torus_clock_until(MIN(due, now + time), now);
    return (ppoll(&news, 1, &span, NULL) == 0) && (due >= (now + time));
}

/* Returns whether the packet was slept through; it may also have been lost. */
static bool torusctl_wake_misses(torusctl_tester_t *tester, bool before_arm)
{
    torusctl_volley_t volley = torusctl_tester_volley(tester,
                                                      TORUS_NIC_MIN_PACKET, 1);
    uint64_t nap = tester->timeout / 5, give_up = torus_clock_now() + nap;
    uint32_t number = tester->sent;
    bool slept      = false;

    volley.flags = before_arm ? 0 : TORUSCTL_PACKET_SLOW;
    if (torusctl_tester_send(tester, &volley) != 0) {
        return false;
    } else if (before_arm) {
        usleep(TORUSCTL_TESTER_RETRY / TORUS_USEC / 4);
    }

    while (!tester->seen[number] && (torus_clock_now() < give_up)) {
        slept = torusctl_wake_sleep(tester, nap);
        torusctl_tester_poll(tester);
    }

    return slept && tester->seen[number];
}

static bool torusctl_trial_wakeups(torusctl_tester_t *tester)
{
    uint64_t give_up = torus_clock_now() + tester->timeout;
    unsigned round, misses = 0;

    if (!torusctl_tester_has(tester, TORUS_NIC_WAKEUP)) {
        return true;
    }

    while (!torusctl_wake_sleep(tester, TORUS_USEC)) {
        torusctl_tester_poll(tester);
        if (torus_clock_now() > give_up) {
            return torusctl_tester_fail(
                    tester, "'arm' and 'fd' never let an idle process sleep");
        }
    }

    for (round = 0; round < TORUSCTL_WAKE_ROUNDS; ++round) {
        misses += torusctl_wake_misses(tester, round % 2);
        if (misses == TORUSCTL_WAKE_MISSES) {
            return torusctl_tester_fail(tester,
                                        "a packet did not wake a sleeper, "
                                        "despite TORUS_NIC_WAKEUP");
        }
    }

    return torusctl_tester_is_well(tester) &&
           torusctl_trial_pass(tester,
                               "wake-ups: by packets before and after 'arm'");
}

const torusctl_trial_t torusctl_conformance_trials[] = {
        torusctl_trial_paths,   torusctl_trial_slots,
        torusctl_trial_packets, torusctl_trial_long_packets,
        torusctl_trial_bursts,  torusctl_trial_floods,
        torusctl_trial_threads, torusctl_trial_wakeups,
        torusctl_trial_fork,    NULL};
