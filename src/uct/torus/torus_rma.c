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

/* Ends a UCT operation, with its functions NAME_copy and NAME_send. */
#define UCT_TORUS_RETURN_RMA(_rma, _op, _method, _name) \
    do { \
        ucs_status_t _status; \
\
        UCT_SKIP_ZERO_LENGTH((_rma).length); \
        UCT_TORUS_CHECK_ACCESS((_rma).rkey, (_rma).remote_addr, (_rma).length, \
                               _op); \
        _status = uct_torus_rma_run(_rma, _name##_copy, _name##_send); \
        UCT_TL_EP_STAT_OP_IF_SUCCESS(_status, &(_rma).ep->super, _op, _method, \
                                     (_rma).length); \
        return _status; \
    } while (0)


/* A put or a get whose length is known. */
typedef struct {
    uct_torus_ep_t *ep;
    uint64_t remote_addr;
    uct_rkey_t rkey;
    size_t length;
    uct_completion_t *comp;

    /* The local side: one buffer, several, or a callback with its argument */
    void *buffer;
    const uct_iov_t *iov;
    size_t iovcnt;
    uct_unpack_callback_t unpack;
} uct_torus_rma_t;

/* These take it by value, which keeps it in registers on the mapped way. */
typedef void (*uct_torus_rma_copy_t)(uct_torus_rma_t rma, void *mapped);
typedef ucs_status_t (*uct_torus_rma_send_t)(uct_torus_iface_t *iface,
                                             uct_torus_rma_t rma);


/* Copies where the memory is mapped, and otherwise sends under the lock. */
static UCS_F_ALWAYS_INLINE ucs_status_t
uct_torus_rma_run(uct_torus_rma_t rma, uct_torus_rma_copy_t copy,
                  uct_torus_rma_send_t send)
{
    uct_torus_iface_t *iface = uct_torus_iface(rma.ep->super.super.iface);
    void *mapped = uct_torus_access_mapped(iface, rma.rkey, rma.remote_addr);
    ucs_status_t status;

    uct_torus_iface_lock(iface);
    status = (mapped != NULL)
                     ? uct_torus_access_admit_mapped(iface, rma.ep, rma.length)
                     : send(iface, rma);
    uct_torus_iface_unlock(iface);

    if ((mapped != NULL) && ucs_likely(status == UCS_OK)) {
        copy(rma, mapped);
    }

    return status;
}

static inline void uct_torus_put_short_copy(uct_torus_rma_t rma, void *mapped)
{
    memcpy(mapped, rma.buffer, rma.length);
}

static inline ucs_status_t uct_torus_put_short_send(uct_torus_iface_t *iface,
                                                    uct_torus_rma_t rma)
{
    size_t length = sizeof(uct_torus_access_t) + rma.length;
    uct_torus_access_t *put;
    ucs_status_t status;

    status = uct_torus_access_reserve(iface, rma.ep, length, (void **)&put);
    if (ucs_likely(status == UCS_OK)) {
        *put = uct_torus_access(rma.ep, rma.rkey, rma.remote_addr);
        memcpy(put + 1, rma.buffer, rma.length);
        uct_torus_access_post(iface, rma.ep, UCT_TORUS_RECORD_PUT, length);
    }

    return status;
}

ucs_status_t uct_torus_ep_put_short(uct_ep_h tl_ep, const void *buffer,
                                    unsigned length, uint64_t remote_addr,
                                    uct_rkey_t rkey)
{
    uct_torus_rma_t rma = {uct_torus_ep(tl_ep), remote_addr, rkey, length,
                           .buffer = (void *)buffer};

    UCT_TORUS_CHECK_LENGTH(length, uct_torus_iface(tl_ep->iface)->seg_size,
                           "put_short");
    UCT_TORUS_RETURN_RMA(rma, PUT, SHORT, uct_torus_put_short);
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

static inline void uct_torus_put_zcopy_copy(uct_torus_rma_t rma, void *mapped)
{
    uct_torus_iov_gather(mapped, rma.iov, rma.iovcnt);
}

static inline ucs_status_t uct_torus_put_zcopy_send(uct_torus_iface_t *iface,
                                                    uct_torus_rma_t rma)
{
    uct_torus_access_t put = uct_torus_access(rma.ep, rma.rkey,
                                              rma.remote_addr);
    uct_torus_peer_t *peer = rma.ep->peer;
    ucs_status_t status;

    status = uct_torus_access_request(rma.ep, UCT_TORUS_OP_PUT, &put,
                                      sizeof(put), rma.iov, rma.iovcnt,
                                      rma.comp, &peer->streaming);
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
    uct_torus_rma_t rma = {uct_torus_ep(tl_ep), remote_addr, rkey,
                           .comp = comp,        .iov = iov,  .iovcnt = iovcnt};

    UCT_TORUS_CHECK_IOV(iovcnt, "put_zcopy");
    rma.length = uct_iov_total_length(iov, iovcnt);
    UCT_TORUS_RETURN_RMA(rma, PUT, ZCOPY, uct_torus_put_zcopy);
}

static UCS_F_ALWAYS_INLINE ucs_status_t
uct_torus_get_request(uct_torus_rma_t rma, const uct_iov_t *iov, size_t iovcnt,
                      uct_torus_op_t **op_p)
{
    uct_torus_access_t get = uct_torus_access(rma.ep, rma.rkey,
                                              rma.remote_addr);

    get.length = rma.length;
    return uct_torus_access_request(rma.ep, UCT_TORUS_OP_GET, &get, sizeof(get),
                                    iov, iovcnt, rma.comp, op_p);
}

static inline void uct_torus_get_short_copy(uct_torus_rma_t rma, void *mapped)
{
    memcpy(rma.buffer, mapped, rma.length);
}

/* UCT gives it no completion, so it waits for the reply. */
static inline ucs_status_t uct_torus_get_short_send(uct_torus_iface_t *iface,
                                                    uct_torus_rma_t rma)
{
    uct_iov_t iov = {.buffer = rma.buffer, .length = rma.length, .count = 1};
    ucs_status_t status;
    uct_torus_op_t *op;

    /* A device cannot be polled from the handler of one of its messages */
    if (iface->receiving) {
        return uct_torus_ep_refuse(rma.ep);
    }

    status = uct_torus_get_request(rma, &iov, 1, &op);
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
    uct_torus_rma_t rma = {uct_torus_ep(tl_ep), remote_addr, rkey, length,
                           .buffer = buffer};

    UCT_TORUS_CHECK_LENGTH(length, uct_torus_iface(tl_ep->iface)->seg_size,
                           "get_short");
    UCT_TORUS_RETURN_RMA(rma, GET, SHORT, uct_torus_get_short);
}

static inline void uct_torus_get_bcopy_copy(uct_torus_rma_t rma, void *mapped)
{
    rma.unpack(rma.buffer, mapped, rma.length);
}

/* The reply may come to the service thread, which must not call unpack. */
static inline ucs_status_t uct_torus_get_bcopy_send(uct_torus_iface_t *iface,
                                                    uct_torus_rma_t rma)
{
    uct_iov_t iov = {.buffer = ucs_malloc(rma.length, "torus_get"),
                     .length = rma.length,
                     .count  = 1};
    ucs_status_t status;
    uct_torus_op_t *op;

    if (iov.buffer == NULL) {
        return uct_torus_ep_refuse(rma.ep);
    }

    status = uct_torus_get_request(rma, &iov, 1, &op);
    if (status != UCS_INPROGRESS) {
        ucs_free(iov.buffer);
        return status;
    }

    op->unpack     = rma.unpack;
    op->unpack_arg = rma.buffer;
    op->bounce     = (struct iovec){iov.buffer, rma.length};
    return status;
}

ucs_status_t uct_torus_ep_get_bcopy(uct_ep_h tl_ep,
                                    uct_unpack_callback_t unpack, void *arg,
                                    size_t length, uint64_t remote_addr,
                                    uct_rkey_t rkey, uct_completion_t *comp)
{
    uct_torus_rma_t rma = {
            uct_torus_ep(tl_ep), remote_addr,     rkey, length, comp,
            .buffer = arg,       .unpack = unpack};

    UCT_TORUS_CHECK_LENGTH(length, uct_torus_iface(tl_ep->iface)->seg_size,
                           "get_bcopy");
    UCT_TORUS_RETURN_RMA(rma, GET, BCOPY, uct_torus_get_bcopy);
}

static inline void uct_torus_get_zcopy_copy(uct_torus_rma_t rma, void *mapped)
{
    uct_torus_iov_scatter(rma.iov, rma.iovcnt, mapped);
}

static inline ucs_status_t uct_torus_get_zcopy_send(uct_torus_iface_t *iface,
                                                    uct_torus_rma_t rma)
{
    uct_torus_op_t *op;

    if (uct_torus_pull_is_worthwhile(iface, rma.ep, rma.length) &&
        uct_torus_pull(rma.ep->peer, rma.iov, rma.iovcnt, rma.length,
                       rma.remote_addr, (const void *)rma.rkey)) {
        return UCS_OK;
    }

    return uct_torus_get_request(rma, rma.iov, rma.iovcnt, &op);
}

ucs_status_t uct_torus_ep_get_zcopy(uct_ep_h tl_ep, const uct_iov_t *iov,
                                    size_t iovcnt, uint64_t remote_addr,
                                    uct_rkey_t rkey, uct_completion_t *comp)
{
    uct_torus_rma_t rma = {uct_torus_ep(tl_ep), remote_addr, rkey,
                           .comp = comp,        .iov = iov,  .iovcnt = iovcnt};

    UCT_TORUS_CHECK_IOV(iovcnt, "get_zcopy");
    rma.length = uct_iov_total_length(iov, iovcnt);
    UCT_TORUS_RETURN_RMA(rma, GET, ZCOPY, uct_torus_get_zcopy);
}
