/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef UCT_TORUS_ACCESS_H_
#define UCT_TORUS_ACCESS_H_

/*
 * What every one-sided operation does to reach a peer's memory: check the key,
 * then use a mapping of it, post a record, or send a request. All but the check
 * are called with the interface's lock held.
 */

#include "torus_op.h"
#include "torus_rkey.h"
#include "torus_send.h"

#define UCT_TORUS_TRACE_ACCESS(_kind, _remote_addr, _length) \
    ucs_trace_data("TX: %s of %zu bytes at 0x%lx", #_kind, (size_t)(_length), \
                   (unsigned long)(_remote_addr))


/* Logs why an access is refused. */
void uct_torus_access_refuse(uct_rkey_t tl_rkey, uint64_t remote_addr,
                             size_t length, unsigned right);

/* The target checks again; this gives the caller the error at once. */
static UCS_F_ALWAYS_INLINE ucs_status_t uct_torus_access_check(
        uct_rkey_t tl_rkey, uint64_t remote_addr, size_t length, unsigned right)
{
    const uct_torus_rkey_t *rkey = (const void *)tl_rkey;

    if (ucs_likely((tl_rkey != UCT_INVALID_RKEY) && (rkey != NULL) &&
                   uct_torus_extent_permits(&rkey->extent, remote_addr, length,
                                            right))) {
        return UCS_OK;
    }

    uct_torus_access_refuse(tl_rkey, remote_addr, length, right);
    return UCS_ERR_INVALID_PARAM;
}

/* The address in this process, or NULL if it takes a record to get there. */
static UCS_F_ALWAYS_INLINE void *
uct_torus_access_mapped(const uct_torus_iface_t *iface, uct_rkey_t tl_rkey,
                        uint64_t remote_addr)
{
    const uct_torus_rkey_t *rkey = (const void *)tl_rkey;

    return ((rkey->mapped != NULL) && iface->is_local)
                   ? uct_torus_rkey_address(rkey, remote_addr)
                   : NULL;
}

/* Admits an access to mapped memory, and counts it. */
static UCS_F_ALWAYS_INLINE ucs_status_t uct_torus_access_admit_mapped(
        uct_torus_iface_t *iface, uct_torus_ep_t *ep, size_t length)
{
    ucs_status_t status = uct_torus_ep_admit(ep, 1);

    if (ucs_likely(status == UCS_OK)) {
        iface->counters.direct_bytes += length;
    }

    return status;
}

static UCS_F_ALWAYS_INLINE uct_torus_access_t uct_torus_access(
        const uct_torus_ep_t *ep, uct_rkey_t tl_rkey, uint64_t remote_addr)
{
    return (uct_torus_access_t){.key = ((const uct_torus_rkey_t *)tl_rkey)->key,
                                .address = remote_addr,
                                .ep_id   = ep->id};
}

/* As uct_torus_ep_reserve, but a peer that does not poll will be made to make
 * room. */
static UCS_F_ALWAYS_INLINE ucs_status_t
uct_torus_access_reserve(uct_torus_iface_t *iface, uct_torus_ep_t *ep,
                         size_t length, void **payload_p)
{
    ucs_status_t status = uct_torus_ep_reserve(iface, ep, length, payload_p);

    if (ucs_unlikely(status == UCS_ERR_NO_RESOURCE) && !ep->peer->end) {
        uct_torus_peer_activate(ep->peer);
    }

    return status;
}

/* Sends a reserved record that nothing answers. */
static UCS_F_ALWAYS_INLINE void
uct_torus_access_post(uct_torus_iface_t *iface, uct_torus_ep_t *ep,
                      unsigned kind, size_t length)
{
    uct_torus_ep_commit(iface, ep, kind, length);
    torus_list_join(&iface->dirty, &ep->peer->dirty);
    if (iface->is_local) {
        /* Neither side may ever poll again */
        uct_torus_peer_activate(ep->peer);
        torus_service_hurry(&iface->client);
    }
}

/* Sends the record that starts an operation, whose data goes to or comes from
 * the buffers. Returns UCS_INPROGRESS and sets *op_p, or returns an error. */
ucs_status_t
uct_torus_access_request(uct_torus_ep_t *ep, uct_torus_op_kind_t kind,
                         const void *record, size_t record_length,
                         const uct_iov_t *iov, size_t iovcnt,
                         uct_completion_t *comp, uct_torus_op_t **op_p);

#endif
