/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef UCT_TORUS_SEND_H_
#define UCT_TORUS_SEND_H_

/* UCT's data operations. */

#include "torus_ep.h"

#include <uct/base/uct_iov.inl>

/* Holds UCP's headers and a user's, and leaves most of a segment for data. */
#define UCT_TORUS_MAX_AM_HEADER 512


static UCS_F_ALWAYS_INLINE void
uct_torus_iov_gather(void *buffer, const uct_iov_t *iov, size_t iovcnt)
{
    size_t i, length;

    for (i = 0; i < iovcnt; ++i) {
        length = uct_iov_get_length(&iov[i]);
        if (length > 0) {
            buffer = mempcpy(buffer, iov[i].buffer, length);
        }
    }
}

static UCS_F_ALWAYS_INLINE void
uct_torus_iov_scatter(const uct_iov_t *iov, size_t iovcnt, const void *buffer)
{
    size_t i, length;

    for (i = 0; i < iovcnt; ++i) {
        length = uct_iov_get_length(&iov[i]);
        if (length > 0) {
            memcpy(iov[i].buffer, buffer, length);
            buffer = UCS_PTR_BYTE_OFFSET(buffer, length);
        }
    }
}

/* torus_am.c */

ucs_status_t uct_torus_ep_am_short(uct_ep_h tl_ep, uint8_t id, uint64_t header,
                                   const void *payload, unsigned length);

ucs_status_t uct_torus_ep_am_short_iov(uct_ep_h tl_ep, uint8_t id,
                                       const uct_iov_t *iov, size_t iovcnt);

ssize_t uct_torus_ep_am_bcopy(uct_ep_h tl_ep, uint8_t id,
                              uct_pack_callback_t pack, void *arg,
                              unsigned flags);

ucs_status_t uct_torus_ep_am_zcopy(uct_ep_h tl_ep, uint8_t id,
                                   const void *header, unsigned header_length,
                                   const uct_iov_t *iov, size_t iovcnt,
                                   unsigned flags, uct_completion_t *comp);

/* torus_rma.c */

ucs_status_t uct_torus_ep_put_short(uct_ep_h tl_ep, const void *buffer,
                                    unsigned length, uint64_t remote_addr,
                                    uct_rkey_t rkey);

ssize_t uct_torus_ep_put_bcopy(uct_ep_h tl_ep, uct_pack_callback_t pack,
                               void *arg, uint64_t remote_addr,
                               uct_rkey_t rkey);

ucs_status_t uct_torus_ep_put_zcopy(uct_ep_h tl_ep, const uct_iov_t *iov,
                                    size_t iovcnt, uint64_t remote_addr,
                                    uct_rkey_t rkey, uct_completion_t *comp);

ucs_status_t uct_torus_ep_get_short(uct_ep_h tl_ep, void *buffer,
                                    unsigned length, uint64_t remote_addr,
                                    uct_rkey_t rkey);

ucs_status_t uct_torus_ep_get_bcopy(uct_ep_h tl_ep,
                                    uct_unpack_callback_t unpack, void *arg,
                                    size_t length, uint64_t remote_addr,
                                    uct_rkey_t rkey, uct_completion_t *comp);

ucs_status_t uct_torus_ep_get_zcopy(uct_ep_h tl_ep, const uct_iov_t *iov,
                                    size_t iovcnt, uint64_t remote_addr,
                                    uct_rkey_t rkey, uct_completion_t *comp);

/* torus_amo.c */

#define UCT_TORUS_AMO_DECLARE(_bits) \
    ucs_status_t uct_torus_ep_atomic##_bits##_post(uct_ep_h tl_ep, \
                                                   unsigned opcode, \
                                                   uint##_bits##_t value, \
                                                   uint64_t remote_addr, \
                                                   uct_rkey_t rkey); \
    ucs_status_t uct_torus_ep_atomic##_bits##_fetch( \
            uct_ep_h tl_ep, uct_atomic_op_t opcode, uint##_bits##_t value, \
            uint##_bits##_t *result, uint64_t remote_addr, uct_rkey_t rkey, \
            uct_completion_t *comp); \
    ucs_status_t uct_torus_ep_atomic_cswap##_bits( \
            uct_ep_h tl_ep, uint##_bits##_t compare, uint##_bits##_t swap, \
            uint64_t remote_addr, uct_rkey_t rkey, uint##_bits##_t *result, \
            uct_completion_t *comp)

UCT_TORUS_AMO_DECLARE(32);
UCT_TORUS_AMO_DECLARE(64);

#endif
