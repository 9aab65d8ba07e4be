/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

/* The trial of TORUS_NIC_WAKEUP. */

#include "trials.h"

#include <poll.h>
#include <sys/param.h>
#include <unistd.h>

/* Half of the packets come before "arm". One of them may come just as a sleep
 * times out, and so a single miss proves nothing. */
#define TORUSCTL_WAKE_ROUNDS 8
#define TORUSCTL_WAKE_MISSES 2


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

bool torusctl_trial_wakeups(torusctl_tester_t *tester)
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
