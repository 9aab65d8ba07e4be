/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "torus_access.h"

#include <inttypes.h>


void uct_torus_access_refuse(uct_rkey_t tl_rkey, uint64_t remote_addr,
                             size_t length, unsigned right)
{
    const uct_torus_rkey_t *rkey = (const void *)tl_rkey;

    if ((tl_rkey == UCT_INVALID_RKEY) || (rkey == NULL)) {
        ucs_error("torus: a remote access needs a remote key");
    } else if (!(rkey->extent.rights & right)) {
        ucs_error("torus: the remote key does not permit this kind of access");
    } else {
        ucs_error("torus: %zu bytes at 0x%" PRIx64 " are outside the remote "
                  "key's %" PRIu64 " bytes at 0x%" PRIx64,
                  length, remote_addr, rkey->extent.length,
                  rkey->extent.address);
    }
}

ucs_status_t
uct_torus_access_request(uct_torus_ep_t *ep, uct_torus_op_kind_t kind,
                         const void *record, size_t record_length,
                         const uct_iov_t *iov, size_t iovcnt,
                         uct_completion_t *comp, uct_torus_op_t **op_p)
{
    static const uint8_t record_kinds[] = {
            [UCT_TORUS_OP_GET]   = UCT_TORUS_RECORD_GET,
            [UCT_TORUS_OP_FETCH] = UCT_TORUS_RECORD_FETCH,
            [UCT_TORUS_OP_PUT]   = UCT_TORUS_RECORD_PUT};
    uct_torus_iface_t *iface = ep->peer->iface;
    ucs_status_t status;
    uct_torus_op_t *op;
    void *payload;
    size_t i;

    status = uct_torus_access_reserve(iface, ep, record_length, &payload);
    if (ucs_unlikely(status != UCS_OK)) {
        return status;
    }

    op = uct_torus_op_create(ep->peer, kind);
    if (ucs_unlikely(op == NULL)) {
        return uct_torus_ep_refuse(ep);
    }

    memcpy(payload, record, record_length);
    uct_torus_ep_commit(iface, ep, record_kinds[kind], record_length);

    for (i = 0; i < iovcnt; ++i) {
        op->iov[i] = (struct iovec){iov[i].buffer, uct_iov_get_length(&iov[i])};
        op->left += op->iov[i].iov_len;
    }

    uct_torus_op_start(ep->peer, op, ep, comp);
    *op_p = op;
    return UCS_INPROGRESS;
}
