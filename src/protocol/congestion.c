/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "congestion.h"

#include <ucs/sys/math.h>

#include <stdlib.h>

/* Small enough that dozens of senders can start on one cable at once. */
#define TORUS_WINDOW_INITIAL (16 * UCS_KBYTE)

/* Half the stream's window, so that one path cannot take all of it. */
#define TORUS_WINDOW_MAX (4 * UCS_MBYTE)

/* The queue to keep: enough to feed a cable while its sender is descheduled. */
#define TORUS_TARGET_DELAY (3 * TORUS_MSEC)

/* Above the delay of an acknowledgement and the service thread's tick. */
#define TORUS_PATIENCE_MIN (3 * TORUS_MSEC)

/* Four probes at this pace find a cut within 100 ms, unless the round trip is
 * itself as long. */
#define TORUS_PATIENCE_MAX (20 * TORUS_MSEC)


void torus_congestion_init(torus_congestion_t *congestion)
{
    *congestion = (torus_congestion_t){.window      = TORUS_WINDOW_INITIAL,
                                       .base_rtt    = UINT32_MAX,
                                       .round_queue = UINT32_MAX};
}

void torus_congestion_restart(torus_congestion_t *congestion,
                              uint32_t packet_size)
{
    congestion->window     = 2 * packet_size;
    congestion->round_left = 0;
}

/* The wait on the way out lies between none and the whole round trip's. Moving
 * the base to keep it there also follows the drift between the two clocks. */
static uint32_t torus_congestion_queue(torus_congestion_t *congestion,
                                       uint32_t rtt, uint16_t transit)
{
    int16_t ticks = (int16_t)(transit - congestion->base_transit);
    uint32_t most = (rtt - congestion->base_rtt) / TORUS_CONGESTION_TICK;
    uint32_t wait = ucs_min((uint32_t)ucs_max(ticks, 0), most);

    congestion->base_transit = transit - wait;
    return wait * TORUS_CONGESTION_TICK;
}

void torus_congestion_sample(torus_congestion_t *congestion, uint64_t rtt,
                             uint16_t transit)
{
    int64_t sample = (int64_t)ucs_min(rtt, TORUS_SEC);
    int64_t error  = sample - congestion->smooth_rtt;
    uint32_t queue;

    if (congestion->base_rtt == UINT32_MAX) {
        congestion->smooth_rtt    = sample;
        congestion->rtt_deviation = sample / 2;
    } else {
        /* The gains of RFC 6298 */
        congestion->smooth_rtt += error / 8;
        congestion->rtt_deviation += (labs(error) - congestion->rtt_deviation) /
                                     4;
    }

    congestion->base_rtt = ucs_min(congestion->base_rtt, sample);
    queue                = torus_congestion_queue(congestion, sample, transit);
    congestion->round_queue = ucs_min(congestion->round_queue, queue);
    congestion->round_peak  = ucs_max(congestion->round_peak, queue);
}

static uint64_t torus_congestion_verdict(torus_congestion_t *congestion,
                                         uint32_t packet_size)
{
    uint64_t window = congestion->window;
    uint64_t queue  = (congestion->round_queue == UINT32_MAX)
                              ? 0
                              : congestion->round_queue;

    if (queue > TORUS_TARGET_DELAY) {
        /* Half the way to the window that would meet the target */
        return (window + (window * TORUS_TARGET_DELAY / queue)) / 2;
    }

    if (congestion->lost) {
        /* With no queue to show for it, this is a shallow buffer or noise */
        return window - (window / ((queue > (TORUS_TARGET_DELAY / 4)) ? 4 : 8));
    }

    /* Acknowledgements that wait behind data come in bunches. The queue then
     * swings from empty to full, and its shortest wait says too little. */
    if (!congestion->limited ||
        (((queue + congestion->round_peak) / 2) > TORUS_TARGET_DELAY)) {
        return window;
    }

    if (!congestion->crowded &&
        (congestion->round_peak < (TORUS_TARGET_DELAY / 3))) {
        return 2 * window;
    }

    return window + (packet_size / 2) + (window / 16);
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
    window = ucs_max(window, packet_size);

    congestion->window = ucs_min(window, TORUS_WINDOW_MAX);
    /* Long enough to see what a larger window does */
    congestion->round_left  = ucs_max(in_flight, congestion->window);
    congestion->round_queue = UINT32_MAX;
    congestion->round_peak  = 0;
    congestion->limited     = false;
    congestion->lost        = false;
}

uint64_t torus_congestion_patience(const torus_congestion_t *congestion)
{
    uint64_t patience = congestion->smooth_rtt +
                        (4 * (uint64_t)congestion->rtt_deviation);

    if (congestion->base_rtt == UINT32_MAX) {
        return TORUS_PATIENCE_MAX;
    }

    /* Probes sooner than the round trip would only add to a crowd */
    patience = ucs_min(patience, ucs_max(TORUS_PATIENCE_MAX,
                                         congestion->smooth_rtt * 3ULL / 2));
    return ucs_max(patience, TORUS_PATIENCE_MIN);
}
