/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "torus_access.h"
#include "torus_progress.h"
#include "torus_pull.h"


#define UCT_TORUS_CHECK_ACCESS(_rkey, _remote_addr, _length, _right) \
    UCT_TORUS_TRACE_ACCESS(_right, _remote_addr, _length); \
    if (ucs_unlikely( \
                uct_torus_access_check(_rkey, _remote_addr, _length, \
                                       UCT_MD_MEM_ACCESS_REMOTE_##_right) != \
                UCS_OK)) { \
        return UCS_ERR_INVALID_PARAM; \
    }


static UCS_F_ALWAYS_INLINE uct_iov_t uct_torus_iov(const void *buffer,
                                                   size_t length)
{
    return (uct_iov_t){.buffer = (void *)buffer, .length = length, .count = 1};
}

static UCS_F_ALWAYS_INLINE ucs_status_t uct_torus_put_copy(
        uct_torus_iface_t *iface, uct_torus_ep_t *ep, const void *buffer,
        size_t length, uint64_t remote_addr, uct_rkey_t rkey)
{
    void *mapped = uct_torus_access_mapped(iface, rkey, remote_addr);
    uct_torus_access_t *put;
    ucs_status_t status;

    if (mapped != NULL) {
        status = uct_torus_access_admit_mapped(iface, ep, length);
        if (ucs_likely(status == UCS_OK)) {
            memcpy(mapped, buffer, length);
        }
        return status;
    }

    status = uct_torus_access_reserve(iface, ep, sizeof(*put) + length,
                                      (void **)&put);
    if (ucs_likely(status == UCS_OK)) {
        *put = uct_torus_access(ep, rkey, remote_addr);
        memcpy(put + 1, buffer, length);
        uct_torus_access_post(iface, ep, UCT_TORUS_RECORD_PUT,
                              sizeof(*put) + length);
    }

    return status;
}

ucs_status_t uct_torus_ep_put_short(uct_ep_h tl_ep, const void *buffer,
                                    unsigned length, uint64_t remote_addr,
                                    uct_rkey_t rkey)
{
    uct_torus_iface_t *iface = uct_torus_iface(tl_ep->iface);
    uct_torus_ep_t *ep       = uct_torus_ep(tl_ep);
    ucs_status_t status;

    UCT_TORUS_CHECK_LENGTH(length, iface->seg_size, "put_short");
    UCT_SKIP_ZERO_LENGTH(length);
    UCT_TORUS_CHECK_ACCESS(rkey, remote_addr, length, PUT);

    uct_torus_iface_lock(iface);
    status = uct_torus_put_copy(iface, ep, buffer, length, remote_addr, rkey);
    uct_torus_iface_unlock(iface);

    UCT_TL_EP_STAT_OP_IF_SUCCESS(status, &ep->super, PUT, SHORT, length);
    return status;
}

/* The length is known only after packing, so near the end of the memory the
 * data must be packed elsewhere. */
static ssize_t uct_torus_put_pack_mapped(uct_torus_iface_t *iface,
                                         uct_pack_callback_t pack, void *arg,
                                         uint64_t remote_addr, uct_rkey_t rkey)
{
    void *mapped = uct_torus_access_mapped(iface, rkey, remote_addr);
    char buffer[UCT_TORUS_MAX_RECORD];
    size_t length;

    if (uct_torus_extent_permits(&((const uct_torus_rkey_t *)rkey)->extent,
                                 remote_addr, iface->seg_size,
                                 UCT_MD_MEM_ACCESS_REMOTE_PUT)) {
        length = pack(mapped, arg);
        UCT_TORUS_TRACE_ACCESS(PUT, remote_addr, length);
    } else {
        length = pack(buffer, arg);
        UCT_TORUS_CHECK_ACCESS(rkey, remote_addr, length, PUT);
        memcpy(mapped, buffer, length);
    }

    iface->counters.direct_bytes += length;
    return (ssize_t)length;
}

static ssize_t uct_torus_put_pack(uct_torus_iface_t *iface, uct_torus_ep_t *ep,
                                  uct_pack_callback_t pack, void *arg,
                                  uint64_t remote_addr, uct_rkey_t rkey)
{
    int valid = (rkey != UCT_INVALID_RKEY) && (rkey != 0);
    uct_torus_access_t *put;
    ucs_status_t status;
    size_t length;

    if (valid && (uct_torus_access_mapped(iface, rkey, remote_addr) != NULL)) {
        status = uct_torus_ep_admit(ep, 1);
        return (status != UCS_OK)
                       ? status
                       : uct_torus_put_pack_mapped(iface, pack, arg,
                                                   remote_addr, rkey);
    }

    status = uct_torus_access_reserve(iface, ep, sizeof(*put) + iface->seg_size,
                                      (void **)&put);
    if (ucs_unlikely(status != UCS_OK)) {
        return status;
    }

    length = pack(put + 1, arg);
    ucs_assertv_always(length <= iface->seg_size, "packed %zu bytes", length);
    UCT_SKIP_ZERO_LENGTH(length);
    UCT_TORUS_CHECK_ACCESS(rkey, remote_addr, length, PUT);
    *put = uct_torus_access(ep, rkey, remote_addr);
    uct_torus_access_post(iface, ep, UCT_TORUS_RECORD_PUT,
                          sizeof(*put) + length);
    return (ssize_t)length;
}

ssize_t uct_torus_ep_put_bcopy(uct_ep_h tl_ep, uct_pack_callback_t pack,
                               void *arg, uint64_t remote_addr, uct_rkey_t rkey)
{
    uct_torus_iface_t *iface = uct_torus_iface(tl_ep->iface);
    uct_torus_ep_t *ep       = uct_torus_ep(tl_ep);
    ssize_t length;

    uct_torus_iface_lock(iface);
    length = uct_torus_put_pack(iface, ep, pack, arg, remote_addr, rkey);
    uct_torus_iface_unlock(iface);

    if (length >= 0) {
        UCT_TL_EP_STAT_OP(&ep->super, PUT, BCOPY, length);
    }

    return length;
}

static ucs_status_t uct_torus_put_stream(uct_torus_ep_t *ep,
                                         const uct_iov_t *iov, size_t iovcnt,
                                         uint64_t remote_addr, uct_rkey_t rkey,
                                         uct_completion_t *comp)
{
    uct_torus_access_t put = uct_torus_access(ep, rkey, remote_addr);
    uct_torus_peer_t *peer = ep->peer;
    ucs_status_t status;

    status = uct_torus_access_request(ep, UCT_TORUS_OP_PUT, &put, sizeof(put),
                                      iov, iovcnt, comp, &peer->streaming);
    if (status == UCS_INPROGRESS) {
        peer->gate |= UCT_TORUS_PEER_STREAMING;
        uct_torus_peer_pump(peer);
    }

    return status;
}

ucs_status_t uct_torus_ep_put_zcopy(uct_ep_h tl_ep, const uct_iov_t *iov,
                                    size_t iovcnt, uint64_t remote_addr,
                                    uct_rkey_t rkey, uct_completion_t *comp)
{
    uct_torus_iface_t *iface = uct_torus_iface(tl_ep->iface);
    uct_torus_ep_t *ep       = uct_torus_ep(tl_ep);
    ucs_status_t status;
    size_t length;
    void *mapped;

    UCT_TORUS_CHECK_IOV(iovcnt, "put_zcopy");
    length = uct_iov_total_length(iov, iovcnt);
    UCT_SKIP_ZERO_LENGTH(length);
    UCT_TORUS_CHECK_ACCESS(rkey, remote_addr, length, PUT);
    mapped = uct_torus_access_mapped(iface, rkey, remote_addr);

    uct_torus_iface_lock(iface);
    status = (mapped != NULL) ? uct_torus_access_admit_mapped(iface, ep, length)
                              : uct_torus_put_stream(ep, iov, iovcnt,
                                                     remote_addr, rkey, comp);
    uct_torus_iface_unlock(iface);

    if (status == UCS_OK) {
        uct_torus_iov_gather(mapped, iov, iovcnt);
    }

    UCT_TL_EP_STAT_OP_IF_SUCCESS(status, &ep->super, PUT, ZCOPY, length);
    return status;
}

static UCS_F_ALWAYS_INLINE ucs_status_t
uct_torus_get(uct_torus_ep_t *ep, const uct_iov_t *iov, size_t iovcnt,
              size_t length, uint64_t remote_addr, uct_rkey_t rkey,
              uct_completion_t *comp, uct_torus_op_t **op_p)
{
    uct_torus_access_t get = uct_torus_access(ep, rkey, remote_addr);

    get.length = length;
    return uct_torus_access_request(ep, UCT_TORUS_OP_GET, &get, sizeof(get),
                                    iov, iovcnt, comp, op_p);
}

/* UCT gives it no completion, so it waits for the reply. */
static ucs_status_t
uct_torus_get_now(uct_torus_iface_t *iface, uct_torus_ep_t *ep, void *buffer,
                  size_t length, uint64_t remote_addr, uct_rkey_t rkey)
{
    uct_iov_t iov = uct_torus_iov(buffer, length);
    ucs_status_t status;
    uct_torus_op_t *op;

    /* A device cannot be polled from the handler of one of its messages */
    if (iface->receiving) {
        return uct_torus_ep_refuse(ep);
    }

    status = uct_torus_get(ep, &iov, 1, length, remote_addr, rkey, NULL, &op);
    if (status != UCS_INPROGRESS) {
        return status;
    }

    uct_torus_iface_await(iface, &op->status);
    return uct_torus_op_collect(iface, op);
}

ucs_status_t uct_torus_ep_get_short(uct_ep_h tl_ep, void *buffer,
                                    unsigned length, uint64_t remote_addr,
                                    uct_rkey_t rkey)
{
    uct_torus_iface_t *iface = uct_torus_iface(tl_ep->iface);
    uct_torus_ep_t *ep       = uct_torus_ep(tl_ep);
    ucs_status_t status;
    void *mapped;

    UCT_TORUS_CHECK_LENGTH(length, iface->seg_size, "get_short");
    UCT_SKIP_ZERO_LENGTH(length);
    UCT_TORUS_CHECK_ACCESS(rkey, remote_addr, length, GET);
    mapped = uct_torus_access_mapped(iface, rkey, remote_addr);

    uct_torus_iface_lock(iface);
    status = (mapped != NULL) ? uct_torus_access_admit_mapped(iface, ep, length)
                              : uct_torus_get_now(iface, ep, buffer, length,
                                                  remote_addr, rkey);
    uct_torus_iface_unlock(iface);

    if ((status == UCS_OK) && (mapped != NULL)) {
        memcpy(buffer, mapped, length);
    }

    UCT_TL_EP_STAT_OP_IF_SUCCESS(status, &ep->super, GET, SHORT, length);
    return status;
}

/* The reply may come to the service thread, which must not call unpack. */
static ucs_status_t
uct_torus_get_bounce(uct_torus_ep_t *ep, uct_unpack_callback_t unpack,
                     void *arg, size_t length, uint64_t remote_addr,
                     uct_rkey_t rkey, uct_completion_t *comp)
{
    uct_iov_t iov = uct_torus_iov(ucs_malloc(length, "torus_get"), length);
    ucs_status_t status;
    uct_torus_op_t *op;

    if (iov.buffer == NULL) {
        return uct_torus_ep_refuse(ep);
    }

    status = uct_torus_get(ep, &iov, 1, length, remote_addr, rkey, comp, &op);
    if (status != UCS_INPROGRESS) {
        ucs_free(iov.buffer);
        return status;
    }

    op->unpack     = unpack;
    op->unpack_arg = arg;
    op->bounce     = (struct iovec){iov.buffer, length};
    return status;
}

ucs_status_t uct_torus_ep_get_bcopy(uct_ep_h tl_ep,
                                    uct_unpack_callback_t unpack, void *arg,
                                    size_t length, uint64_t remote_addr,
                                    uct_rkey_t rkey, uct_completion_t *comp)
{
    uct_torus_iface_t *iface = uct_torus_iface(tl_ep->iface);
    uct_torus_ep_t *ep       = uct_torus_ep(tl_ep);
    ucs_status_t status;
    void *mapped;

    UCT_TORUS_CHECK_LENGTH(length, iface->seg_size, "get_bcopy");
    UCT_SKIP_ZERO_LENGTH(length);
    UCT_TORUS_CHECK_ACCESS(rkey, remote_addr, length, GET);
    mapped = uct_torus_access_mapped(iface, rkey, remote_addr);

    uct_torus_iface_lock(iface);
    status = (mapped != NULL) ? uct_torus_access_admit_mapped(iface, ep, length)
                              : uct_torus_get_bounce(ep, unpack, arg, length,
                                                     remote_addr, rkey, comp);
    uct_torus_iface_unlock(iface);

    if (status == UCS_OK) {
        unpack(arg, mapped, length);
    }

    UCT_TL_EP_STAT_OP_IF_SUCCESS(status, &ep->super, GET, BCOPY, length);
    return status;
}

ucs_status_t uct_torus_ep_get_zcopy(uct_ep_h tl_ep, const uct_iov_t *iov,
                                    size_t iovcnt, uint64_t remote_addr,
                                    uct_rkey_t rkey, uct_completion_t *comp)
{
    uct_torus_iface_t *iface = uct_torus_iface(tl_ep->iface);
    uct_torus_ep_t *ep       = uct_torus_ep(tl_ep);
    ucs_status_t status;
    uct_torus_op_t *op;
    size_t length;
    void *mapped;

    UCT_TORUS_CHECK_IOV(iovcnt, "get_zcopy");
    length = uct_iov_total_length(iov, iovcnt);
    UCT_SKIP_ZERO_LENGTH(length);
    UCT_TORUS_CHECK_ACCESS(rkey, remote_addr, length, GET);
    mapped = uct_torus_access_mapped(iface, rkey, remote_addr);

    uct_torus_iface_lock(iface);
    if (mapped != NULL) {
        status = uct_torus_access_admit_mapped(iface, ep, length);
    } else if (uct_torus_pull_is_worthwhile(iface, ep, length) &&
               uct_torus_pull(ep->peer, iov, iovcnt, length, remote_addr,
                              (const void *)rkey)) {
        status = UCS_OK;
    } else {
        status = uct_torus_get(ep, iov, iovcnt, length, remote_addr, rkey, comp,
                               &op);
    }
    uct_torus_iface_unlock(iface);

    if ((status == UCS_OK) && (mapped != NULL)) {
        uct_torus_iov_scatter(iov, iovcnt, mapped);
    }

    UCT_TL_EP_STAT_OP_IF_SUCCESS(status, &ep->super, GET, ZCOPY, length);
    return status;
}
