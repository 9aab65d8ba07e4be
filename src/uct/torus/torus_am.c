/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "torus_send.h"

#define UCT_TORUS_CHECK_AM_ID(_id) \
    UCT_TORUS_CHECK((_id) < UCT_AM_ID_MAX, \
                    "Invalid active message id (valid range: 0..%d)", \
                    (int)UCT_AM_ID_MAX - 1)


/* Takes the lock, and keeps it only on success. */
static UCS_F_ALWAYS_INLINE ucs_status_t
uct_torus_am_begin(uct_torus_iface_t *iface, uct_torus_ep_t *ep, size_t length,
                   void **payload_p)
{
    ucs_status_t status;

    uct_torus_iface_lock(iface);
    status = uct_torus_ep_reserve(iface, ep, length, payload_p);
    if (ucs_unlikely(status != UCS_OK)) {
        uct_torus_iface_unlock(iface);
    }

    return status;
}

static UCS_F_ALWAYS_INLINE void
uct_torus_am_end(uct_torus_iface_t *iface, uct_torus_ep_t *ep, uint8_t id,
                 const void *payload, size_t length)
{
    uct_iface_trace_am(&iface->super, UCT_AM_TRACE_TYPE_SEND, id, payload,
                       length, "TX:");
    uct_torus_ep_commit(iface, ep, id, length);

    /* A message in a ring has arrived; one on the fabric may yet be lost */
    if (!iface->is_local) {
        torus_list_join(&iface->dirty, &ep->peer->dirty);
    }

    uct_torus_iface_unlock(iface);
}

ucs_status_t uct_torus_ep_am_short(uct_ep_h tl_ep, uint8_t id, uint64_t header,
                                   const void *payload, unsigned length)
{
    uct_torus_iface_t *iface = uct_torus_iface(tl_ep->iface);
    uct_torus_ep_t *ep       = uct_torus_ep(tl_ep);
    size_t total             = sizeof(header) + length;
    ucs_status_t status;
    void *buffer;

    UCT_TORUS_CHECK_AM_ID(id);
    UCT_TORUS_CHECK_LENGTH(total, iface->seg_size, "am_short");

    status = uct_torus_am_begin(iface, ep, total, &buffer);
    if (ucs_unlikely(status != UCS_OK)) {
        return uct_torus_ep_refuse_short(ep, status);
    }

    memcpy(buffer, &header, sizeof(header));
    if (length > 0) {
        memcpy(UCS_PTR_BYTE_OFFSET(buffer, sizeof(header)), payload, length);
    }

    uct_torus_am_end(iface, ep, id, buffer, total);
    UCT_TL_EP_STAT_OP(&ep->super, AM, SHORT, total);
    return UCS_OK;
}

ssize_t uct_torus_ep_am_bcopy(uct_ep_h tl_ep, uint8_t id,
                              uct_pack_callback_t pack, void *arg,
                              unsigned flags)
{
    uct_torus_iface_t *iface = uct_torus_iface(tl_ep->iface);
    uct_torus_ep_t *ep       = uct_torus_ep(tl_ep);
    ucs_status_t status;
    size_t length;
    void *buffer;

    UCT_TORUS_CHECK_AM_ID(id);

    status = uct_torus_am_begin(iface, ep, iface->seg_size, &buffer);
    if (ucs_unlikely(status != UCS_OK)) {
        return status;
    }

    ep->checked |= !!(flags & UCT_SEND_FLAG_PEER_CHECK);
    length = pack(buffer, arg);
    ucs_assertv_always(length <= iface->seg_size, "packed %zu bytes", length);
    uct_torus_am_end(iface, ep, id, buffer, length);
    UCT_TL_EP_STAT_OP(&ep->super, AM, BCOPY, length);
    return (ssize_t)length;
}

/* Copying at once is quicker than a completion that waits for the peer. */
static ssize_t uct_torus_ep_am_gather(uct_ep_h tl_ep, uint8_t id,
                                      const void *header, size_t header_length,
                                      const uct_iov_t *iov, size_t iovcnt,
                                      const char *name)
{
    uct_torus_iface_t *iface = uct_torus_iface(tl_ep->iface);
    uct_torus_ep_t *ep       = uct_torus_ep(tl_ep);
    ucs_status_t status;
    size_t length;
    void *buffer;

    UCT_TORUS_CHECK_AM_ID(id);
    UCT_TORUS_CHECK_IOV(iovcnt, name);
    length = header_length + uct_iov_total_length(iov, iovcnt);
    UCT_TORUS_CHECK_LENGTH(length, iface->seg_size, name);

    status = uct_torus_am_begin(iface, ep, length, &buffer);
    if (ucs_unlikely(status != UCS_OK)) {
        return status;
    }

    if (header_length > 0) {
        memcpy(buffer, header, header_length);
    }

    uct_torus_iov_gather(UCS_PTR_BYTE_OFFSET(buffer, header_length), iov,
                         iovcnt);
    uct_torus_am_end(iface, ep, id, buffer, length);
    return (ssize_t)length;
}

ucs_status_t uct_torus_ep_am_short_iov(uct_ep_h tl_ep, uint8_t id,
                                       const uct_iov_t *iov, size_t iovcnt)
{
    ssize_t length = uct_torus_ep_am_gather(tl_ep, id, NULL, 0, iov, iovcnt,
                                            "am_short_iov");

    if (length < 0) {
        return (ucs_status_t)length;
    }

    UCT_TL_EP_STAT_OP(&uct_torus_ep(tl_ep)->super, AM, SHORT, length);
    return UCS_OK;
}

ucs_status_t uct_torus_ep_am_zcopy(uct_ep_h tl_ep, uint8_t id,
                                   const void *header, unsigned header_length,
                                   const uct_iov_t *iov, size_t iovcnt,
                                   unsigned flags, uct_completion_t *comp)
{
    ssize_t length;

    UCT_TORUS_CHECK_LENGTH(header_length, UCT_TORUS_MAX_AM_HEADER,
                           "am_zcopy header");
    length = uct_torus_ep_am_gather(tl_ep, id, header, header_length, iov,
                                    iovcnt, "am_zcopy");
    if (length < 0) {
        return (ucs_status_t)length;
    }

    UCT_TL_EP_STAT_OP(&uct_torus_ep(tl_ep)->super, AM, ZCOPY, length);
    return UCS_OK;
}
