/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef TORUS_CROWD_H_
#define TORUS_CROWD_H_

/*
 * Whether the polling thread has to share its core, as when a job has more
 * ranks than the machine has cores. Spinning and pipelining with a peer pay
 * only while both run; in a crowd it is better to yield, and to copy alone.
 */

#include <stdbool.h>
#include <stdint.h>


typedef struct {
    uint64_t due;
    uint64_t ran; /* The thread's totals at the last look, in ns */
    uint64_t waited;
    bool crowded;
} torus_crowd_t;


/* Looks again if it is time to. Takes a zeroed structure the first time. */
void torus_crowd_update(torus_crowd_t *crowd, uint64_t now);

#endif
