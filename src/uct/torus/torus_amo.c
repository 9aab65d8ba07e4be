/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "torus_access.h"
#include "torus_atomic.h"


static UCS_F_ALWAYS_INLINE ucs_status_t
uct_torus_amo_start(uct_torus_iface_t *iface, uct_torus_ep_t *ep,
                    const uct_torus_atomic_t *atomic, void *mapped,
                    void *result, uct_completion_t *comp)
{
    uct_iov_t iov = {.buffer = result, .length = atomic->size, .count = 1};
    ucs_status_t status;
    uct_torus_op_t *op;
    uint64_t previous;
    void *payload;

    if (mapped != NULL) {
        status = uct_torus_access_admit_mapped(iface, ep, atomic->size);
        if (ucs_likely(status == UCS_OK)) {
            /* It may be a spin for a lock, which must give way in a crowd */
            iface->issued += atomic->size;
            previous = uct_torus_atomic_run(atomic, mapped);
            if (result != NULL) {
                memcpy(result, &previous, atomic->size);
            }
        }
        return status;
    }

    if (result != NULL) {
        return uct_torus_access_request(ep, UCT_TORUS_OP_FETCH, atomic,
                                        sizeof(*atomic), &iov, 1, comp, &op);
    }

    status = uct_torus_access_reserve(iface, ep, sizeof(*atomic), &payload);
    if (ucs_likely(status == UCS_OK)) {
        memcpy(payload, atomic, sizeof(*atomic));
        uct_torus_access_post(iface, ep, UCT_TORUS_RECORD_ATOMIC,
                              sizeof(*atomic));
    }

    return status;
}

/* Posts the operation if result is NULL, and otherwise fetches. */
static UCS_F_ALWAYS_INLINE ucs_status_t
uct_torus_ep_amo(uct_ep_h tl_ep, unsigned opcode, size_t size, uint64_t value,
                 uint64_t compare, void *result, uint64_t remote_addr,
                 uct_rkey_t rkey, uct_completion_t *comp)
{
    uct_torus_iface_t *iface  = uct_torus_iface(tl_ep->iface);
    uct_torus_ep_t *ep        = uct_torus_ep(tl_ep);
    uct_torus_atomic_t atomic = {.value   = value,
                                 .compare = compare,
                                 .opcode  = opcode,
                                 .size    = size};
    ucs_status_t status;

    UCT_TORUS_TRACE_ACCESS(ATOMIC, remote_addr, size);
    status = uct_torus_access_check(rkey, remote_addr, size,
                                    UCT_MD_MEM_ACCESS_REMOTE_ATOMIC);
    if (ucs_unlikely(status != UCS_OK)) {
        return status;
    }

    atomic.access = uct_torus_access(ep, rkey, remote_addr);
    UCT_TORUS_CHECK(
            uct_torus_atomic_is_valid(&atomic),
            "torus: atomic operation %u on %zu bytes at 0x%lx is unknown "
            "or misaligned",
            opcode, size, (unsigned long)remote_addr);

    uct_torus_iface_lock(iface);
    status = uct_torus_amo_start(iface, ep, &atomic,
                                 uct_torus_access_mapped(iface, rkey,
                                                         remote_addr),
                                 result, comp);
    uct_torus_iface_unlock(iface);

    if (status >= UCS_OK) {
        UCT_TL_EP_STAT_ATOMIC(&ep->super);
    }

    return status;
}

#define UCT_TORUS_AMO_DEFINE(_bits) \
    ucs_status_t uct_torus_ep_atomic##_bits##_post(uct_ep_h tl_ep, \
                                                   unsigned opcode, \
                                                   uint##_bits##_t value, \
                                                   uint64_t remote_addr, \
                                                   uct_rkey_t rkey) \
    { \
        return uct_torus_ep_amo(tl_ep, opcode, sizeof(value), value, 0, NULL, \
                                remote_addr, rkey, NULL); \
    } \
\
    ucs_status_t uct_torus_ep_atomic##_bits##_fetch( \
            uct_ep_h tl_ep, uct_atomic_op_t opcode, uint##_bits##_t value, \
            uint##_bits##_t *result, uint64_t remote_addr, uct_rkey_t rkey, \
            uct_completion_t *comp) \
    { \
        return uct_torus_ep_amo(tl_ep, opcode, sizeof(value), value, 0, \
                                result, remote_addr, rkey, comp); \
    } \
\
    ucs_status_t uct_torus_ep_atomic_cswap##_bits( \
            uct_ep_h tl_ep, uint##_bits##_t compare, uint##_bits##_t swap, \
            uint64_t remote_addr, uct_rkey_t rkey, uint##_bits##_t *result, \
            uct_completion_t *comp) \
    { \
        return uct_torus_ep_amo(tl_ep, UCT_ATOMIC_OP_CSWAP, sizeof(swap), \
                                swap, compare, result, remote_addr, rkey, \
                                comp); \
    }

UCT_TORUS_AMO_DEFINE(32)
UCT_TORUS_AMO_DEFINE(64)
