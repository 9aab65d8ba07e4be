/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef UCT_TORUS_PULL_H_
#define UCT_TORUS_PULL_H_

/*
 * A get that the kernel copies straight out of a local peer. That is slower
 * than two cores copying through a ring, but does not wait for the peer to be
 * scheduled, so it is the way in a crowd. There is no such put: a key can be
 * checked after a read, but not before a write.
 */

#include "torus_ep.h"
#include "torus_rkey.h"

/* Below this, a request costs less than the system call. */
#define UCT_TORUS_PULL_MIN (8 * UCS_KBYTE)


/* With the lock held: whether to try it. */
static UCS_F_ALWAYS_INLINE int
uct_torus_pull_is_worthwhile(uct_torus_iface_t *iface, uct_torus_ep_t *ep,
                             size_t length)
{
    const uct_torus_peer_t *peer = ep->peer;

    /* It must not overtake a record that writes */
    return ucs_unlikely(iface->seat->crowd.crowded) && iface->is_local &&
           (length >= UCT_TORUS_PULL_MIN) && !peer->cannot_pull &&
           ((ep->gate | peer->gate) == 0) &&
           !torus_list_is_linked(&peer->dirty) &&
           (peer->request_count == peer->get_count);
}

/* With the lock held. Returns 0 if the caller must ask the peer after all. */
int uct_torus_pull(uct_torus_peer_t *peer, const uct_iov_t *iov, size_t iovcnt,
                   size_t length, uint64_t remote_addr,
                   const uct_torus_rkey_t *rkey);

#endif
