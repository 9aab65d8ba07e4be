/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef TORUS_STEER_H_
#define TORUS_STEER_H_

/*
 * Routes for the plain addresses: shortest paths over the cables that work.
 */

#include "shape.h"

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TORUS_STEER_NO_PORT UINT8_MAX


/* Gives the port by which node "at" forwards to each node, none for itself.
 * "dead" is NULL, or has a bit for each port of each node; a cable is dead if
 * either end says so. Nodes that agree on it make no loop. A node that is cut
 * off keeps its usual port. Returns 0 or -ENOMEM. */
int torus_steer(const torus_shape_t *shape, unsigned at, const uint8_t *dead,
                uint8_t *ports);

#ifdef __cplusplus
}
#endif

#endif
