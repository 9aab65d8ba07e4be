/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef TORUS_PLACEMENT_H_
#define TORUS_PLACEMENT_H_

/*
 * Places an application's Cartesian grid on a torus, for a halo exchange: each
 * rank sends one message to each of its neighbours in the grid.
 */

#include "shape.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
    torus_shape_t grid; /* Its nodes are the ranks; a side may be 1 */
    torus_shape_t torus;
    const unsigned *nodes; /* Those to use, in a launcher's order */
    unsigned node_count;
    unsigned per_node; /* Enough for all ranks */
} torus_placement_t;


/* A rank's place. Neighbours on one node get slots close together. */
typedef struct {
    unsigned node;
    unsigned slot;
} torus_place_t;


typedef struct {
    double mean_hops; /* Of a message; 0 within a node */
    double busiest;   /* Messages on one link, spread over shortest paths */
    unsigned node;    /* The link leaves this node by this port */
    unsigned port;
} torus_placement_cost_t;


/* What a launcher does unaided: it fills the nodes in turn. */
void torus_placement_in_order(const torus_placement_t *placement,
                              torus_place_t *places);

/* Never has more hops than that. These two return 0 or -ENOMEM. */
int torus_placement_find(const torus_placement_t *placement,
                         torus_place_t *places);

int torus_placement_cost(const torus_placement_t *placement,
                         const torus_place_t *places,
                         torus_placement_cost_t *cost);

#ifdef __cplusplus
}
#endif

#endif
