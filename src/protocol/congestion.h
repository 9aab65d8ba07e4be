/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef TORUS_CONGESTION_H_
#define TORUS_CONGESTION_H_

/*
 * One path's window. It follows delay rather than loss, so that every path
 * keeps an equally short queue and a slow one holds little of the stream.
 * Only the delay on the way out counts: were it the round trip's, traffic that
 * comes the other way would shrink the window and leave our direction idle.
 * Each round trip is judged by its quickest sample, since a busy host can only
 * add to a sample.
 */

#include "wire.h"

#include <base/clock.h>

#include <stdbool.h>
#include <stdint.h>


#define TORUS_CONGESTION_TICK (TORUS_WIRE_TICK_USEC * TORUS_USEC)

typedef struct {
    uint32_t window;     /* Bytes that may be in flight */
    uint32_t round_left; /* Bytes to be accounted for before the next verdict */
    uint32_t base_rtt;   /* The quickest ever; this and the next three in ns */
    uint32_t round_queue; /* The shortest wait of this round */
    uint32_t round_peak;  /* The longest */
    uint32_t smooth_rtt;
    uint32_t rtt_deviation;
    uint16_t base_transit; /* What transit would be with no queue */
    bool limited;          /* The window held the sender back in this round */
    bool crowded; /* Set by the owner: too many streams share it to double */
    bool lost;    /* Packets were lost in this round */
} torus_congestion_t;


void torus_congestion_init(torus_congestion_t *congestion);

/* After all that was in flight has been given up. */
void torus_congestion_restart(torus_congestion_t *congestion,
                              uint32_t packet_size);

/* The transit is a packet's time of arrival by the receiver's clock, less its
 * time of sending by ours, in wrapping ticks. */
void torus_congestion_sample(torus_congestion_t *congestion, uint64_t rtt,
                             uint16_t transit);

/* Accounts for bytes that have left the path, with in_flight still on it. */
void torus_congestion_update(torus_congestion_t *congestion, uint32_t arrived,
                             uint32_t lost, uint32_t in_flight,
                             uint32_t packet_size);

/* How long an acknowledgement may take before the path is probed. */
uint64_t torus_congestion_patience(const torus_congestion_t *congestion);

#endif
