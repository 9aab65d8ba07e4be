/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

/* Trials of sending and receiving: sizes, bursts and floods. */

#include "trials.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

/* Far more than any queue on the way should hold. */
#define TORUSCTL_FLOOD_BYTES (32 << 20)


/* Every size up to a few words, for alignment, and then ever fewer. */
bool torusctl_trial_packets(torusctl_tester_t *tester)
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

bool torusctl_trial_long_packets(torusctl_tester_t *tester)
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

bool torusctl_trial_bursts(torusctl_tester_t *tester)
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

bool torusctl_trial_floods(torusctl_tester_t *tester)
{
    return torusctl_flood(tester, 1) &&
           torusctl_flood(tester, TORUSCTL_TESTER_MAX_EVENTS);
}

static void *torusctl_trial_thread(void *tester)
{
    torusctl_trial_burst(tester, TORUS_NIC_MIN_PACKET, 1);
    return NULL;
}

bool torusctl_trial_threads(torusctl_tester_t *tester)
{
    pthread_t thread;

    if (pthread_create(&thread, NULL, torusctl_trial_thread, tester) != 0) {
        return torusctl_tester_fail(tester, "cannot start a thread");
    }

    pthread_join(thread, NULL);
    return torusctl_tester_is_well(tester) &&
           torusctl_trial_pass(tester, "threads: another one can take over");
}
