/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef TORUS_GAUGE_H_
#define TORUS_GAUGE_H_

/*
 * What a fabric interface shows "torusctl status" while it is open. It is the
 * whole of a memfd, which torusctl finds by its name among /proc/PID/fd, and so
 * leaves nothing behind. A reader may see some counters a tick before others.
 */

#include <stdint.h>

#define TORUS_GAUGE_FILE "ucx-torus-gauge"

/* "torusga1". Change it whenever the layout changes. */
#define TORUS_GAUGE_MAGIC 0x3161677375726f74ULL


typedef struct {
    uint64_t magic;
    uint64_t fabric_id;
    char job[96]; /* The launcher's name for it, the same in all ranks */
    char program[32];

    uint64_t tx_bytes;
    uint64_t rx_bytes;
    uint64_t resent_bytes;
    uint64_t paths; /* To the peers that it has talked to */
    uint64_t live_paths;
} torus_gauge_t;

#endif
