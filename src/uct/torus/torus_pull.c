/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "torus_pull.h"

#include <uct/base/uct_iov.inl>

#include <sys/uio.h>

/* The kernel moves no more than this in one call. */
#define UCT_TORUS_PULL_MAX UCS_GBYTE


int uct_torus_pull(uct_torus_peer_t *peer, const uct_iov_t *iov, size_t iovcnt,
                   size_t length, uint64_t remote_addr,
                   const uct_torus_rkey_t *rkey)
{
    struct iovec to[UCT_TORUS_MAX_IOV + 1];
    uint64_t key        = 0;
    struct iovec from[] = {{(void *)remote_addr, length},
                           {(void *)rkey->key_address, sizeof(key)}};
    size_t i;

    /* A stream of pulls hardly polls, and must still notice the crowd's end */
    torus_crowd_update(&peer->iface->seat->crowd, torus_clock_now());
    if (length > UCT_TORUS_PULL_MAX) {
        return 0;
    }

    for (i = 0; i < iovcnt; ++i) {
        to[i] = (struct iovec){iov[i].buffer, uct_iov_get_length(&iov[i])};
    }

    /* The key is read last. If it is there, this is the right process, and the
     * registration lasted through the copy. If not, the peer may be in another
     * PID namespace or forbid tracing. */
    to[iovcnt] = (struct iovec){&key, sizeof(key)};
    if ((process_vm_readv(rkey->pid, to, iovcnt + 1, from, 2, 0) !=
         (ssize_t)(length + sizeof(key))) ||
        (key != rkey->key)) {
        peer->cannot_pull = 1;
        return 0;
    }

    peer->iface->counters.direct_bytes += length;
    return 1;
}
