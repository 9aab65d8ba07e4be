/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef TORUS_PEER_END_H_
#define TORUS_PEER_END_H_

/* How a connection ended, on either device. */
typedef enum {
    TORUS_END_NONE,     /* It has not */
    TORUS_END_LEFT,     /* The peer said goodbye */
    TORUS_END_DIED,     /* The peer is gone and did not say goodbye */
    TORUS_END_CUT_OFF,  /* The peer's node has not answered for too long */
    TORUS_END_REJECTED, /* The peer gave up on us, or is not who it was */
    TORUS_END_ABORTED,  /* We gave up on it: bad data, or out of resources */
    TORUS_END_LAST
} torus_end_t;

#endif
