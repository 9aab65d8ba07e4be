/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef TORUSCTL_TRIP_H_
#define TORUSCTL_TRIP_H_

/*
 * Round trips that need no help at the far end. On cables they are ICMP echoes
 * from this node; on an emulated torus we open a NIC at each end.
 */

#include "view.h"

typedef struct {
    unsigned from;
    unsigned to;
    unsigned out; /* The planes of the two ways */
    unsigned back;
} torusctl_trip_t;


/* Out by a port's cable, and back by the same. */
torusctl_trip_t torusctl_trip_across(const torus_shape_t *shape, unsigned node,
                                     unsigned port);

/* Through the neighbour on a port to a node beyond, straight on if it can, and
 * back through that neighbour. Returns false if no planes run so. */
bool torusctl_trip_through(const torus_shape_t *shape, unsigned node,
                           unsigned port, torusctl_trip_t *trip);

/* On cables they need root, or a group within net.ipv4.ping_group_range. */
bool torusctl_trips_are_allowed(const torusctl_view_t *view);

/* Seconds, or a negative number if the probe is lost. */
double torusctl_trip_time(const torusctl_view_t *view, torusctl_trip_t trip);

/* Whether one of a few probes comes back. */
bool torusctl_trip_works(const torusctl_view_t *view, torusctl_trip_t trip);

/* Fills the path for a moment. Bytes a second, of the slower direction. */
double torusctl_trip_rate(const torusctl_view_t *view, torusctl_trip_t trip);

#endif
