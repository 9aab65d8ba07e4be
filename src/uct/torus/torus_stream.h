/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef UCT_TORUS_STREAM_H_
#define UCT_TORUS_STREAM_H_

/* Records in the fabric's byte streams: each is its tag, then its payload. */

#include "torus_peer.h"

/* The protocol's deliver callback. */
void uct_torus_stream_deliver(torus_conn_t *conn, void *data, size_t length);

/* The device's write_data. */
size_t uct_torus_stream_write_data(uct_torus_peer_t *peer, unsigned kind,
                                   void *data, size_t length,
                                   torus_lender_t *lender);

static UCS_F_ALWAYS_INLINE uct_torus_peer_t *
uct_torus_conn_peer(torus_conn_t *conn)
{
    return ucs_container_of(conn, uct_torus_peer_t, conn);
}

#endif
