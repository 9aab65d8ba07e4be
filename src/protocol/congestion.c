/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "congestion.h"

#include <base/clock.h>
#include <ucs/sys/math.h>

#include <stdlib.h>

/* Small enough that dozens of senders can start on one cable at once. */
#define TORUS_WINDOW_INITIAL (32 * UCS_KBYTE)

/* Half the stream's window, so that one path cannot take all of it. */
#define TORUS_WINDOW_MAX (4 * UCS_MBYTE)

/* The queue to keep: enough to feed a cable while its sender is descheduled. */
#define TORUS_TARGET_DELAY (4 * TORUS_MSEC)

/* Above the delay of an acknowledgement and the service thread's tick. */
#define TORUS_PATIENCE_MIN (3 * TORUS_MSEC)

/* Four probes at this pace find a cut within 100 ms. */
#define TORUS_PATIENCE_MAX (20 * TORUS_MSEC)


void torus_congestion_init(torus_congestion_t *congestion)
{
    *congestion = (torus_congestion_t){.window    = TORUS_WINDOW_INITIAL,
                                       .base_rtt  = UINT32_MAX,
                                       .round_rtt = UINT32_MAX,
                                       .starting  = true};
}

void torus_congestion_sample(torus_congestion_t *congestion, uint64_t rtt)
{
    int64_t sample = (int64_t)ucs_min(rtt, TORUS_SEC);
    int64_t error  = sample - congestion->smooth_rtt;

    if (congestion->base_rtt == UINT32_MAX) {
        congestion->smooth_rtt    = sample;
        congestion->rtt_deviation = sample / 2;
    } else {
        /* The gains of RFC 6298 */
        congestion->smooth_rtt += error / 8;
        congestion->rtt_deviation += (labs(error) - congestion->rtt_deviation) /
                                     4;
    }

    congestion->base_rtt  = ucs_min(congestion->base_rtt, sample);
    congestion->round_rtt = ucs_min(congestion->round_rtt, sample);
}

static uint64_t torus_congestion_verdict(torus_congestion_t *congestion,
                                         uint32_t packet_size)
{
    uint64_t window = congestion->window;
    uint64_t queue  = (congestion->round_rtt == UINT32_MAX)
                              ? 0
                              : (congestion->round_rtt - congestion->base_rtt);

    if (congestion->lost || (queue > (TORUS_TARGET_DELAY / 2))) {
        congestion->starting = false;
    }

    if (queue > TORUS_TARGET_DELAY) {
        /* Half the way to the window that would meet the target */
        return (window + (window * TORUS_TARGET_DELAY / queue)) / 2;
    }

    if (congestion->lost) {
        /* With no queue to show for it, this is a shallow buffer or noise */
        return window - (window / ((queue > (TORUS_TARGET_DELAY / 4)) ? 4 : 8));
    }

    if (!congestion->limited) {
        return window;
    }

    return window + (congestion->starting
                             ? window
                             : ((packet_size / 2) + (window / 16)));
}

void torus_congestion_update(torus_congestion_t *congestion, uint32_t arrived,
                             uint32_t lost, uint32_t in_flight,
                             uint32_t packet_size)
{
    uint64_t window;

    congestion->lost |= (lost > 0);
    if (congestion->round_left > (arrived + lost)) {
        congestion->round_left -= arrived + lost;
        return;
    }

    window = torus_congestion_verdict(congestion, packet_size);
    window = ucs_max(window, 2 * (uint64_t)packet_size);

    congestion->window     = ucs_min(window, TORUS_WINDOW_MAX);
    congestion->round_left = in_flight;
    congestion->round_rtt  = UINT32_MAX;
    congestion->limited    = false;
    congestion->lost       = false;
}

uint64_t torus_congestion_patience(const torus_congestion_t *congestion)
{
    uint64_t patience = congestion->smooth_rtt +
                        (4 * (uint64_t)congestion->rtt_deviation);

    patience = ucs_min(patience, TORUS_PATIENCE_MAX);
    return ucs_max(patience, TORUS_PATIENCE_MIN);
}
