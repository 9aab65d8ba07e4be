/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef TORUS_ROUTE_H_
#define TORUS_ROUTE_H_

/*
 * The 2n routing planes. Within a plane, a packet's next cable depends only on
 * where it is and where it is going, so that static routes can forward it.
 */

#include "shape.h"

#include <nic/torus_nic.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The port by which node "at" forwards to another node "dest" in a plane
 * (below 2 * ndims). Every plane leads from every node to every other. */
unsigned torus_route_port(const torus_shape_t *shape, unsigned plane,
                          unsigned at, unsigned dest);

/* The same for hardware with one route: the short way along the first
 * dimension in which the two nodes differ. */
unsigned torus_route_in_order(const torus_shape_t *shape, unsigned at,
                              unsigned dest);

/* The plane in which a node reaches its neighbour by the cable on this port. */
unsigned torus_route_plane(const torus_shape_t *shape, unsigned at,
                           unsigned port);

/* The paths worth sending on, as the NIC operation "paths" lists them. */
unsigned torus_route_paths(const torus_shape_t *shape, unsigned source,
                           unsigned dest,
                           torus_nic_path_t paths[TORUS_NIC_MAX_PATHS]);

#ifdef __cplusplus
}
#endif

#endif
