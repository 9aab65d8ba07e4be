/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef TORUS_RECOGNIZE_H_
#define TORUS_RECOGNIZE_H_

/*
 * Which shape a set of cables makes, or comes nearest to. The distance is the
 * number of cables that are missing plus the number that are stray.
 */

#include "shape.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Two pairs of swapped cables. */
#define TORUS_RECOGNIZE_MAX_DISTANCE 8


typedef struct {
    unsigned hosts[2];
} torus_cable_t;


typedef struct {
    unsigned hosts;
    const torus_cable_t *cables;
    unsigned count;
} torus_cabling_t;


/* Gives a shape, the wanted one if that is not NULL, and the host at each of
 * its nodes. Some cablings are several shapes (a ring of 4 is a 2x2 mesh): all
 * rings or all lines then come first, and then the fewest dimensions. Returns
 * the distance, -ENOENT if a bounded search finds none so near, or -ENOMEM. */
int torus_recognize(const torus_cabling_t *cabling, const torus_shape_t *wanted,
                    torus_shape_t *shape, unsigned *host_at);

#ifdef __cplusplus
}
#endif

#endif
