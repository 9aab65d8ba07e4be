/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef UCT_TORUS_GAUGE_H_
#define UCT_TORUS_GAUGE_H_

/* A fabric interface's counters, where "torusctl status" can read them. */

#include <base/gauge.h>
#include <protocol/protocol.h>


typedef struct {
    torus_gauge_t *shown; /* NULL if there is none; the job runs all the same */
    int fd;
    uint64_t paths_due;
} uct_torus_gauge_t;


void uct_torus_gauge_open(uct_torus_gauge_t *gauge, uint64_t fabric_id);

/* May be repeated. */
void uct_torus_gauge_close(uct_torus_gauge_t *gauge);

/* For the service thread's ticks, and not for the fast path. */
void uct_torus_gauge_update(uct_torus_gauge_t *gauge, torus_proto_t *proto,
                            uint64_t tx_bytes, uint64_t rx_bytes, uint64_t now);

#endif
